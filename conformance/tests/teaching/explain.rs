//! `explain` and `pages --map`.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use zgc_agent::{Jvm, Pointer};
use zgc_sim::{Layout, Scenario, Stale, Truth, scenario};

use crate::workshop::{Workshop, stdout};

fn explained(jvm: &Jvm, pointer: u64) -> Value {
    serde_json::to_value(jvm.explain(Pointer(pointer))).unwrap()
}

fn step<'a>(explanation: &'a Value, name: &str) -> Option<&'a Value> {
    explanation["steps"].as_array().unwrap().iter().find(|step| step["step"] == name)
}

fn hex(value: u64) -> Value {
    json!(format!("{value:#x}"))
}

#[test]
fn every_pointer_is_led_to_its_true_object() {
    let names = ["half-evacuated", "probe-wrap", "in-place", "both-tables", "wide-offsets"];
    let (workshop, mut seen) = (Workshop::new(), BTreeSet::new());
    for (name, &layout) in
        names.iter().flat_map(|name| Layout::ALL.iter().map(move |it| (name, it)))
    {
        let mut scenario: Scenario = scenario::find(name).unwrap().scenario;
        if !scenario.suits(layout) {
            continue;
        }
        scenario.layout = layout;
        scenario.generate(workshop.path("heap")).unwrap();
        let truth = Truth::read(workshop.path("heap")).unwrap();
        let jvm = Jvm::open(workshop.path("heap/core")).unwrap();
        for link in truth.objects.iter().flat_map(|it| &it.references).map(|it| it.link) {
            let told = explained(&jvm, link.raw);
            let class = truth.class_name(truth.object(link.id).unwrap());
            assert_eq!(told["address"], hex(link.object), "{name} on {layout}: {told:#}");
            assert_eq!(told["verdict"] == "stale", link.stale != Stale::No, "{told:#}");
            assert_eq!(step(&told, "object").unwrap()["class"], class);
            let steps = told["steps"].as_array().unwrap().iter();
            seen.extend(steps.map(|step| step["step"].as_str().unwrap().to_owned()));
        }
    }
    let all = "address entry from-index generation granule hash heal mask not-moved object probe";
    assert_eq!(Vec::from_iter(seen).join(" "), all);
}

#[test]
fn the_healed_pointer_is_the_one_that_a_load_then_writes() {
    for layout in ["jdk17", "jdk25"] {
        let workshop = Workshop::new();
        let truths = workshop.explore_trace(layout, "tour");
        let next = |step: usize| truths[step].named("a").unwrap().references[0].link;
        let is_healed =
            |&step: &usize| next(step).stale == Stale::No && next(step - 1).stale != Stale::No;
        let load = (1..truths.len()).find(is_healed).unwrap();
        let jvm = Jvm::open(workshop.path(&format!("trace/{:03}/core", load - 1))).unwrap();
        let told = explained(&jvm, next(load - 1).raw);
        assert_eq!(step(&told, "heal").unwrap()["pointer"], hex(next(load).raw), "{layout}");
    }
}

#[test]
fn a_pointer_may_be_pasted_in_any_form() {
    let workshop = Workshop::new();
    let expected = workshop.run("zgc-agent explain 0x0400030005788620");
    for form in
        ["400030005788620", "0X0400_0300_0578_8620", "0400 0300 0578 8620", "'04000300`05788620'"]
    {
        assert_eq!(workshop.run(&format!("zgc-agent explain {form}")), expected);
    }
    assert!(workshop.refusal("zgc-agent explain core").contains("expected a hex number"));
    assert!(workshop.refusal("zgc-agent explain 1 --layout jdk9").contains("jdk21-single"));
}

#[test]
fn a_pointer_that_leads_nowhere_is_a_finding() {
    let workshop = Workshop::new();
    let foreign = workshop.attempt("zgc-agent explain 0x100000000050").code(1);
    assert!(String::from_utf8_lossy(&foreign.get_output().stderr).contains("--layout jdk17"));

    workshop.run("zgc-sim generate -o heap --layout jdk17 --scenario tour");
    let dangling = workshop.attempt("zgc-agent explain 0x100070000000 --core heap/core").code(1);
    assert!(stdout(dangling).contains("is in no page"));
}

#[test]
fn the_map_has_a_column_for_each_granule_of_each_page() {
    let workshop = Workshop::new();
    for scenario in ["tour", "end-of-range", "large-pages"] {
        workshop.run(&format!("zgc-sim generate -o heap --scenario {scenario}"));
        let truth = Truth::read(workshop.path("heap")).unwrap();
        let mut drawn = Vec::new();
        for line in workshop.run("zgc-agent pages --map heap/core").lines() {
            let [start, "type", cells] = line.split_whitespace().collect::<Vec<_>>()[..] else {
                continue;
            };
            let start = u64::from_str_radix(&start[2..], 16).unwrap();
            let granules = (start..).step_by(2 << 20).zip(cells.chars());
            drawn.extend(
                granules.filter(|&(_, cell)| cell != '.').map(|(at, cell)| (at, cell != '-')),
            );
        }
        let granules = truth.pages.iter().flat_map(|page| {
            (page.start..page.start + page.size).step_by(2 << 20).map(|at| (at, at == page.start))
        });
        assert_eq!(drawn, granules.collect::<Vec<_>>(), "{scenario}");
    }
}
