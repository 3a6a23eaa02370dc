//! `zgc-conformance tour`: from a scenario to its page in one command.

use std::fs;

use serde_json::Value;

use crate::workshop::Workshop;

const PAIR: &str = r#"ops = [
  { op = "new", name = "a", hold = "jni-global" },
  { op = "store", object = "a", field = "next", value = "a" },
  { op = "run-to", step = "mark-start" },
]"#;

#[test]
fn one_command_shows_the_steps_that_two_would() {
    let workshop = Workshop::new();
    assert!(workshop.run("TMPDIR=. zgc-conformance tour").starts_with("Wrote tour.html"));
    assert_eq!(workshop.run("ls -A"), "tour.html\n");
    workshop.run("zgc-sim trace -o trace --scenario tour");
    workshop.run("zgc-agent explore trace -o two.html --contents");
    let [one, two] = ["tour.html", "two.html"].map(|name| {
        let page = workshop.read(name);
        let (_, rest) = page.split_once(r#"type="application/json">"#).unwrap();
        serde_json::from_str::<Value>(rest.split_once("</script>").unwrap().0).unwrap()
    });
    assert!(one["steps"][19].is_object());
    assert!(["title", "steps", "shared"].iter().all(|part| one[part] == two[part]));
}

#[test]
fn a_scenario_file_is_traced_the_same_way() {
    let workshop = Workshop::new();
    fs::write(workshop.path("pair.toml"), PAIR).unwrap();
    let told =
        workshop.run("zgc-conformance tour pair.toml --layout jdk17 --arch aarch64 --keep t");
    assert!(told.starts_with("Wrote pair.html, with 2 steps"), "{told}");
    let summary = workshop.run("zgc-agent summary t/001/core");
    assert!(summary.contains("jdk17") && summary.contains("aarch64"), "{summary}");
}

#[test]
fn a_mistake_is_named_and_nothing_is_lost() {
    let workshop = Workshop::new();
    fs::write(workshop.path("pair.toml"), PAIR).unwrap();
    fs::write(workshop.path("typo.toml"), PAIR.replace("next", "nxet")).unwrap();
    fs::write(workshop.path("typo.html"), "the last good page").unwrap();
    for (arguments, complaint) in [
        ("typo.toml", "typo.toml: line 3"),
        ("tuor", "did you mean"),
        ("lost.toml", "lost.toml"),
        ("pair.toml -o ./pair.toml", "is the scenario"),
        ("pair.toml --keep .", "a folder of their own"),
        ("both-tables --layout jdk17", "scenario both-tables"),
    ] {
        let refusal = workshop.refusal(&format!("zgc-conformance tour {arguments}"));
        assert!(refusal.contains(complaint), "{arguments}: {refusal}");
    }
    assert_eq!(workshop.read("pair.toml"), PAIR);
    assert_eq!(workshop.read("typo.html"), "the last good page");
    assert_eq!(workshop.run("ls -A"), "pair.toml\ntypo.html\ntypo.toml\n");
}
