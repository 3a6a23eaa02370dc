//! Scenario files: the ways in which people write them, and what a mistake is told.

use zgc_sim::{Layout, Scenario, Step};

const PLAIN: &str = r#"layout = "jdk17"
ops = [
  { op = "new", name = "A", hold = "jni-global" },
  { op = "run-to", step = "mark-end" },
]

[heap]
max-heap = "64m"
"#;

fn complaint(text: &str) -> String {
    let error = Scenario::from_toml(text).and_then(|scenario| scenario.run()).unwrap_err();
    error.in_source(text).to_string()
}

#[test]
fn byte_order_marks_line_ends_and_letter_case_make_no_difference() {
    let loud = PLAIN.replace("jdk17", "JDK17").replace("op =", "Op =").replace("run-to", "RUN_TO");
    let variants = [
        format!("\u{feff}{PLAIN}"),
        PLAIN.replace('\n', "\r\n"),
        loud.replace("jni-global", "JniGlobal")
            .replace("max-heap", "Max_Heap")
            .replace("64m", "64 MB"),
    ];
    for text in variants {
        assert_eq!(
            Scenario::from_toml(&text).unwrap(),
            Scenario::from_toml(PLAIN).unwrap(),
            "{text}"
        );
    }
}

#[test]
fn layouts_may_be_ranges() {
    let layouts = |list| Scenario::from_toml(&format!("layouts = {list}")).unwrap().layouts;
    assert_eq!(layouts(r#"["..JDK13", "jdk21"]"#), [Layout::Jdk11, Layout::Jdk13, Layout::Jdk21]);
    assert_eq!(layouts(r#"["jdk13.."]"#), Layout::ALL[1..]);
    assert!(complaint(r#"layouts = ["jdk8.."]"#).starts_with("line 1: there is no layout"));
}

#[test]
fn a_mistake_gets_its_line_and_a_suggestion() {
    for (right, wrong, expected) in [
        ("run-to", "runto", r#"line 4: unknown value "runto"; did you mean "run-to"?"#),
        ("hold", "hodl", r#"line 3: unknown key "hodl"; did you mean "hold"?"#),
        ("mark-end", "mark-ends", r#"line 4: unknown value "mark-ends"; did you mean "mark-end"?"#),
        ("max-heap", "maxheap", r#"line 8: unknown key "maxheap"; did you mean "max-heap"?"#),
        ("64m", "1m", r#"line 8: `max-heap` must be from "8m" to "4t""#),
        (
            "max-heap = \"64m\"",
            "header = \"compact\"",
            "line 8: `header` does not suit jdk17; choose",
        ),
        (
            "name = \"A\"",
            "class = \"Nod\"",
            r#"line 3: there is no class "Nod"; did you mean "Node"?"#,
        ),
        (", step = \"mark-end\"", "", "line 4: missing key `step`"),
        ("jdk17", "jdk8", r#"line 1: there is no layout "jdk8"; choose from jdk11"#),
        ("layout", "version = 2\nlayout", "line 1: this release reads `version = 1`"),
    ] {
        let said = complaint(&PLAIN.replace(right, wrong));
        assert!(said.starts_with(expected), "{said}");
    }
}

#[test]
fn a_mistake_in_a_long_form_operation_gets_the_line_of_its_key() {
    let said = complaint("[[ops]]\nop = \"new\"\n\n[[ops]]\nop = \"new\"\nLenght = 3\n");
    assert_eq!(said, r#"line 6: unknown key "lenght"; did you mean "length"?"#);
}

#[test]
fn an_empty_file_and_what_pasting_leaves_are_named() {
    assert!(complaint("# nothing\n").contains("the scenario is empty"));
    assert!(complaint("```toml\nseed = 1").contains("Markdown fence"));
    assert!(complaint("seed\u{a0}= 1").contains("non-breaking space"));
}

#[test]
fn an_object_without_a_root_is_gone_after_a_step() {
    let scenario =
        Scenario::new(Layout::Jdk25).object("a", "Node").run_to(Step::MarkStart).root("a");
    let said = scenario.run().unwrap_err().to_string();
    assert!(said.starts_with(r#"operation 3: "a" is not strongly reachable"#), "{said}");
}

#[test]
fn absurd_sizes_are_refused_before_they_are_built() {
    for (op, expected) in [
        (r#"op = "populate", objects = 9_000_000_000_000_000_000"#, "use at most 100000000"),
        (r#"op = "populate", objects = 9, garbage = 100"#, "use at most 99"),
        (r#"op = "new", class = "Object[]", length = 4_000_000_000"#, "use at most"),
        (r#"op = "new", class = "long[]", length = 2_000_000_000"#, "the heap of 256m is full"),
        (r#"op = "class", name = "A", fields = ["int f*99999999"]"#, "a count of at most 4000"),
        (r#"op = "class", name = "A", constants = 70_000"#, "use at most 2000"),
    ] {
        let said = complaint(&format!("ops = [{{ {op} }}]"));
        assert!(said.starts_with("line 1: ") && said.contains(expected), "{said}");
    }
    assert!(Scenario::from_toml(&format!("ops = {}", "[".repeat(100_000))).is_err());
}

#[test]
fn a_full_heap_can_end_a_scenario_early() {
    let mut scenario =
        Scenario::new(Layout::Jdk25).object("a", "Node").array("big", "byte[]", 1 << 30);
    scenario.heap.stop_when_full = true;
    assert_eq!(scenario.run().unwrap().used(), 2 << 20);
}

#[test]
fn the_builder_and_the_file_say_the_same() {
    let text = r#"ops = [
      { op = "new", name = "a" },
      { op = "store", object = "a", field = "next", value = "a" },
      { op = "root", object = "a" },
      { op = "run-to", step = "relocate" },
    ]"#;
    let built = Scenario::new(Layout::Jdk25).object("a", "Node").link("a", "next", "a").root("a");
    assert_eq!(built.run_to(Step::Relocate), Scenario::from_toml(text).unwrap());
}

#[test]
fn the_examples_in_the_manual_run() {
    // The manual is not part of the published crate, so it is read when the test runs.
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/scenarios.md");
    let manual = std::fs::read_to_string(manual).unwrap();
    let examples: Vec<_> =
        manual.split("```toml").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(!examples.is_empty());
    for example in examples {
        Scenario::from_toml(example).unwrap().run().unwrap().check().unwrap();
    }
    for named in zgc_sim::scenario::named() {
        assert!(manual.contains(&format!("| `{}` |", named.name)), "{} is not listed", named.name);
    }
}
