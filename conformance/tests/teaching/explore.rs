//! What `explore` writes, as far as that can be checked without a browser.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;
use zgc_sim::Truth;

use crate::workshop::Workshop;

/// The data in a page.
struct Data(Value);

impl Data {
    fn of(page: &str) -> Self {
        let (_, rest) = page.split_once(r#"type="application/json">"#).unwrap();
        Self(serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap())
    }

    /// The number of each object that a step shows, by its offset.
    fn numbers(&self, step: usize) -> BTreeMap<u64, u64> {
        let indexes = self.0["steps"][step]["objects"].as_array().unwrap().iter();
        let objects = indexes.map(|index| &self.0["shared"][index.as_u64().unwrap() as usize]);
        objects.map(|it| (it["offset"].as_u64().unwrap(), it["id"].as_u64().unwrap())).collect()
    }
}

#[test]
fn an_object_keeps_its_number_through_every_kind_of_move() {
    let cases = [
        ("jdk11", "tour"),
        ("jdk11", "pinned"),
        ("jdk11", "reused-page"),
        ("jdk13", "chained-entry"),
        ("jdk17", "compacted"),
        ("jdk21-single", "reused-page"),
        ("jdk21", "both-relocating"),
        ("jdk25", "both-tables"),
        ("jdk25", "compacted"),
        ("jdk25", "random --objects 200"),
    ];
    for (layout, scenario) in cases {
        let workshop = Workshop::new();
        let truths = workshop.explore_trace(layout, scenario);
        let data = Data::of(&workshop.read("page.html"));
        let (mut number_of, mut bearer_of) = (BTreeMap::new(), BTreeMap::new());
        for (step, truth) in truths.iter().enumerate() {
            let numbers = data.numbers(step);
            assert_eq!(numbers.len(), truth.objects.len(), "{scenario} on {layout}, step {step}");
            for object in &truth.objects {
                let number = numbers[&(object.address - truth.totals.base)];
                let first = (
                    *number_of.entry(object.id).or_insert(number),
                    *bearer_of.entry(number).or_insert(object.id),
                );
                assert_eq!(first, (number, object.id), "{scenario} on {layout}, step {step}");
            }
        }
    }
}

#[test]
fn contents_are_left_out_unless_asked_for() {
    let workshop = Workshop::new();
    let scenario = r#"ops = [{ op = "string", text = "open sesame", hold = "jni-global" }]"#;
    fs::write(workshop.path("secret.toml"), scenario).unwrap();
    workshop.run("zgc-sim generate -o heap --scenario secret.toml");
    workshop.run("zgc-agent explore heap -o shared.html");
    workshop.run("zgc-agent explore heap/core -o private.html --contents");
    for secret in ["open sesame", r#""name":"[0]","value":"111""#] {
        assert!(workshop.read("private.html").contains(secret), "{secret}");
        assert!(!workshop.read("shared.html").contains(secret), "{secret}");
    }
}

#[test]
fn a_large_heap_is_abridged_and_says_so() {
    let workshop = Workshop::new();
    workshop.run("zgc-sim generate -o heap --objects 100000");
    let truth = Truth::read(workshop.path("heap")).unwrap();
    let wanted = truth.objects.last().unwrap().address;
    let told = workshop.run(&format!(
        "zgc-agent explore heap -o page.html --objects 99999 --include {wanted:x} --json"
    ));
    let page = workshop.read("page.html");
    let numbers = Data::of(&page).numbers(0);
    let remark = format!("{} of {} reachable objects", numbers.len(), truth.objects.len());
    assert!(page.len() < 10_000_000, "{} bytes", page.len());
    assert!(told.contains(&remark) && page.contains(&remark), "{told}");
    assert!(numbers.contains_key(&(wanted - truth.totals.base)));
}

#[test]
fn bad_input_is_named_and_nothing_is_lost() {
    let workshop = Workshop::new();
    workshop.explore_trace("jdk25", "stale-field");
    let (page, index) = (workshop.read("page.html"), workshop.read("trace/trace.json"));
    let refusal = |arguments| workshop.refusal(&format!("zgc-agent explore {arguments}"));
    assert!(refusal(". -o page.html").contains("holds neither trace.json nor core"));
    assert!(refusal("trace -o trace/trace.json").contains("it is an input"));
    assert!(
        refusal("trace -o page.html --include 8").contains("no reachable object starts at 0x8")
    );
    assert_eq!(workshop.read("trace/trace.json"), index);

    for (index, complaint) in [
        (r#"{"version":2}"#, "version 2"),
        (r#"{"version":1,"steps":[]}"#, "no steps"),
        (r#"{"version":1,"steps":[{"fixture":"../x"}]}"#, "no folder beside it"),
        (r#"{"version":1,"steps":[{"fixture":"000"},{"fixture":"lost"}]}"#, "lost/core"),
    ] {
        fs::write(workshop.path("trace/trace.json"), index).unwrap();
        assert!(refusal("trace -o page.html").contains(complaint), "{index}");
    }
    assert!(workshop.read("page.html") == page);
}

#[test]
fn a_damaged_core_gives_a_page_that_lists_the_damage() {
    let workshop = Workshop::new();
    workshop
        .run("zgc-sim generate -o heap && zgc-sim corrupt heap -o bad --fault dangling-pointer");
    workshop.attempt("zgc-agent explore bad -o page.html").code(1);
    let Data(data) = Data::of(&workshop.read("page.html"));
    assert!(data["steps"][0]["damage"][0].as_str().unwrap().contains("dangling-pointer"));
}
