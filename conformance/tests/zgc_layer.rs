//! What the agent knows of ZGC beyond its report.

use std::collections::BTreeSet;

use zgc_agent::{Jvm, Options};
use zgc_conformance::Case;
use zgc_sim::fixture::Fixture;
use zgc_sim::{Layout, Scenario, Step, Truth};

fn decode(scenario: &Scenario) -> (Jvm, Truth) {
    let heap = scenario.run().unwrap();
    let fixture = Fixture::new(&heap, &scenario.fixture).unwrap();
    (Jvm::from_bytes(fixture.core(), &Options::default()).unwrap(), fixture.truth())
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
