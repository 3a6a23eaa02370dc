//! What the agent knows of ZGC beyond its report, and damage too subtle for the catalogue.

use std::collections::BTreeSet;

use zgc_agent::{Error, Jvm, Options};
use zgc_conformance::Case;
use zgc_sim::fault::Fault;
use zgc_sim::fixture::Fixture;
use zgc_sim::{Layout, Scenario, Step, Truth};

fn decode(scenario: &Scenario) -> (Jvm, Truth) {
    let heap = scenario.run().unwrap();
    let fixture = Fixture::new(&heap, &scenario.fixture).unwrap();
    (Jvm::from_bytes(fixture.core(), &Options::default()).unwrap(), fixture.truth())
}

/// What `verify` finds after `change` to the word that `fault` would hit.
fn diagnose(scenario: &Scenario, fault: Fault, change: impl Fn(u64) -> u64) -> String {
    let heap = scenario.run().unwrap();
    let fixture = Fixture::new(&heap, &scenario.fixture).unwrap();
    let at = fixture.damage(&[fault], 0).unwrap().record.injuries[0].file_offset as usize;
    let mut core = fixture.core();
    let word = core[at..].first_chunk_mut().unwrap();
    *word = change(u64::from_le_bytes(*word)).to_le_bytes();
    match Jvm::from_bytes(core, &Options::default()).and_then(|jvm| jvm.verify()) {
        Ok(log) | Err(Error::Damaged(log)) => log.iter().map(|it| format!("{it}\n")).collect(),
        Err(error) => panic!("{error}"),
    }
}

fn list(layout: Layout, step: Step) -> Scenario {
    let garbage = Scenario::new(layout).array("garbage", "byte[]", 5000);
    garbage.object("a", "Node").object("b", "Node").link("a", "next", "b").root("a").run_to(step)
}

#[test]
fn live_maps_mark_just_the_reachable_objects() {
    for &layout in Layout::ALL {
        let (jvm, truth) = decode(&list(layout, Step::MarkEnd));
        let heap = jvm.heap();
        let maps: Vec<_> =
            heap.pages().iter().filter_map(|it| heap.live_map(it).unwrap()).collect();
        let marks = maps.iter().flat_map(|map| map.marks());
        let marked: BTreeSet<_> = marks.map(|mark| heap.address_of(mark.offset).0).collect();
        assert_eq!(marked, truth.objects.iter().map(|object| object.address).collect(), "{layout}");
    }
}

#[test]
fn only_a_pinned_page_counts_as_pinned() {
    let is_pinned = |case| {
        let (jvm, _) = decode(&Case::find(case).unwrap().scenario());
        jvm.heap().forwarding().any(|table| table.is_in_place)
    };
    assert!(is_pinned("jdk11/pinned"));
    assert!(!is_pinned("jdk11/medium-moved"));
}

#[test]
fn a_good_mask_with_a_stray_bit_is_damage() {
    let found = diagnose(&list(Layout::Jdk25, Step::Idle), Fault::BadGoodMask, |good| good | 1);
    assert!(found.contains("is no good mask"), "{found}");
}

#[test]
fn the_mark_colour_must_suit_the_sequence_number() {
    let other_mark = |good| good ^ 3 << 42;
    let found = diagnose(&list(Layout::Jdk17, Step::MarkEnd), Fault::BadGoodMask, other_mark);
    assert!(found.contains("sequence number 2 of the single generation contradict"), "{found}");
}

#[test]
fn totals_are_whole_granules() {
    let found = diagnose(&list(Layout::Jdk17, Step::Idle), Fault::WildTotals, |used| used - 8);
    assert!(found.starts_with("bad-totals") && found.contains("cannot all be right"), "{found}");
}
