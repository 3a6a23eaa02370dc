//! What `explore` writes, as far as that can be checked without a browser.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::{Value, json};
use zgc_sim::Truth;

use crate::workshop::Workshop;

/// The data in a page.
struct Data(Value);

impl Data {
    fn of(page: &str) -> Self {
        let (_, rest) = page.split_once(r#"type="application/json">"#).unwrap();
        Self(serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap())
    }

    /// The values of one of a step's lists.
    fn list(&self, step: usize, name: &str) -> impl Iterator<Item = &Value> {
        self.0["steps"][step][name].as_array().unwrap().iter().map(|index| self.shared(index))
    }

    fn shared(&self, index: &Value) -> &Value {
        &self.0["shared"][index.as_u64().unwrap() as usize]
    }

    /// Each object that a step shows must lead to a root, by references that the truth has. Gives
    /// how many of the paths lack their middle.
    fn check_paths(&self, step: usize, truth: &Truth) -> usize {
        let address = |offset: &Value| truth.totals.base + offset.as_u64().unwrap();
        let true_objects: BTreeMap<_, _> =
            truth.objects.iter().map(|it| (it.address, it)).collect();
        let roots: BTreeMap<_, _> =
            self.list(step, "roots").map(|root| (root["slot"].as_str(), root)).collect();
        let (mut rooted, mut gaps) = (BTreeSet::new(), 0);
        for object in self.list(step, "objects") {
            let (at, via) = (address(&object["offset"]), &object["via"]);
            if let Some(slot) = via["root"].as_str() {
                let root = truth.roots.iter().find(|root| format!("{:#x}", root.slot) == slot);
                assert_eq!(root.unwrap().link.object, at);
                assert_ne!(self.shared(&roots[&Some(slot)]["name"]), "");
            } else {
                let holder = true_objects[&address(&via["holder"])];
                if !rooted.contains(&holder.address) {
                    assert!(rooted.contains(&address(&via["trunk"][1])), "{object}");
                    gaps += 1;
                }
                let name = via["name"].as_str().unwrap();
                let mut references = holder.references.iter().filter(|it| it.link.object == at);
                let is_named = match name {
                    "<class>" | "<loader>" | "<handle>" => true,
                    "<frame>" => references.next().is_some(),
                    _ => references.any(|it| {
                        truth
                            .field_name(holder, it.offset)
                            .ends_with(name.trim_start_matches("static "))
                    }),
                };
                assert!(is_named, "{object}");
            }
            rooted.insert(at);
        }
        gaps
    }

    /// The number of each object that a step shows, by its offset.
    fn numbers(&self, step: usize) -> BTreeMap<u64, u64> {
        let objects = self.list(step, "objects");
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
fn each_object_shown_has_its_path_from_a_root() {
    let workshop = Workshop::new();
    let list = r#"ops = [{ op = "populate", objects = 900, graph = "list" }]"#;
    fs::write(workshop.path("list.toml"), list).unwrap();
    for (scenario, limit) in
        [("random", 150), ("references", 99), ("parked-threads", 30), ("list.toml", 60)]
    {
        workshop.run(&format!("zgc-sim generate -o heap --scenario {scenario}"));
        workshop.run(&format!("zgc-agent explore heap -o page.html --objects {limit}"));
        let data = Data::of(&workshop.read("page.html"));
        let truth = Truth::read(workshop.path("heap")).unwrap();
        assert_eq!(data.numbers(0).len(), truth.objects.len().min(limit), "{scenario}");
        let gaps = data.check_paths(0, &truth);
        assert!(gaps > 0 || scenario != "list.toml");
    }
}

#[test]
fn the_page_knows_the_way_to_its_core_and_not_the_whole_path() {
    let workshop = Workshop::new();
    workshop.run("mkdir pages && zgc-sim generate -o heap --scenario tour");
    workshop.run(r#"zgc-agent explore "$PWD/heap/core" -o pages/page.html --no-retained"#);
    let page = workshop.read("pages/page.html");
    let Data(data) = Data::of(&page);
    assert_eq!(data["command"], json!({ "input": "../heap/core", "options": ["--no-retained"] }));
    assert!(data["steps"][0]["retained"].is_null());
    assert!(!page.contains(workshop.path("").to_str().unwrap()));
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
    let data = Data::of(&page);
    data.check_paths(0, &truth);
    let numbers = data.numbers(0);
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
    assert!(refusal("trace -o page.html --include-class Nod").contains("of the class Nod;"));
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

mod long {
    use super::*;

    #[test]
    #[ignore = "takes a minute"]
    fn all_the_steps_of_a_trace_share_ten_megabytes() {
        let workshop = Workshop::new();
        workshop.run("zgc-sim trace -o trace --objects 6000");
        workshop.run("zgc-agent explore trace -o page.html --objects 99999 --contents");
        let page = workshop.read("page.html");
        assert!((8_000_000..=10_000_000).contains(&page.len()), "{} bytes", page.len());
        let data = Data::of(&page);
        for step in 0..data.0["steps"].as_array().unwrap().len() {
            assert!(data.numbers(step).len() > 20, "step {step}");
            data.check_paths(
                step,
                &Truth::read(workshop.path(&format!("trace/{step:03}"))).unwrap(),
            );
        }
    }
}
