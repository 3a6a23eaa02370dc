//! The named scenarios do what they say, on every layout that they suit.

use std::collections::BTreeSet;

use zgc_sim::fixture::Fixture;
use zgc_sim::scenario::{self, Named};
use zgc_sim::{Arch, HardState, Layout, Scenario, Truth};

fn on_each_layout() -> impl Iterator<Item = (&'static str, Scenario)> {
    scenario::named().into_iter().flat_map(|Named { name, scenario, .. }| {
        // Two layouts stand for the rest on AArch64, one of each design.
        let arch = scenario.arch;
        let own = Layout::ALL.iter().map(move |&layout| (layout, arch));
        let foreign = [Layout::Jdk17, Layout::Jdk25].map(|layout| (layout, Arch::Aarch64));
        own.chain(foreign).filter_map(move |(layout, arch)| {
            let mut scenario = scenario.clone().on(arch);
            scenario.layout = layout;
            scenario.suits(layout).then_some((name, scenario))
        })
    })
}

fn truth(name: &str, layout: Layout) -> Truth {
    let mut scenario = scenario::find(name).unwrap().scenario;
    scenario.layout = layout;
    Fixture::new(&scenario.run().unwrap(), &scenario.fixture).unwrap().truth()
}

#[test]
fn each_keeps_the_invariants_after_every_step_and_reaches_its_states() {
    let mut failures = Vec::new();
    for (name, scenario) in on_each_layout() {
        let layout = scenario.layout;
        let heap = scenario.watch(|heap, moment| {
            heap.check().unwrap_or_else(|error| panic!("{name} on {layout}, {moment:?}: {error}"));
            Ok(())
        });
        let states =
            heap.unwrap_or_else(|error| panic!("{name} on {layout}: {error}")).hard_states();
        let missed =
            scenario.reaches.iter().filter(|s| s.applies_to(layout) && !states.contains(s));
        failures.extend(missed.map(|state| format!("{name} on {layout} misses {state}")));
        let foreign = states.iter().filter(|state| !state.applies_to(layout));
        failures.extend(foreign.map(|state| format!("{name} on {layout} cannot be in {state}")));
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn every_hard_state_has_a_scenario_on_every_layout_that_can_be_in_it() {
    let claimed: BTreeSet<_> = on_each_layout()
        .flat_map(|(_, scenario)| {
            scenario.reaches.into_iter().map(move |state| (scenario.layout, state))
        })
        .collect();
    for &layout in Layout::ALL {
        for &state in HardState::ALL.iter().filter(|state| state.applies_to(layout)) {
            assert!(claimed.contains(&(layout, state)), "none is for {state} on {layout}");
        }
    }
}

#[test]
fn each_is_listed_suits_its_own_layout_and_survives_being_saved() {
    let named = scenario::named();
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios")).unwrap();
    assert_eq!(files.count(), named.len());
    for Named { name, scenario, .. } in named {
        assert!(scenario.suits(scenario.layout) && !scenario.description.is_empty(), "{name}");
        assert_eq!(Scenario::from_toml(&scenario.to_toml()).unwrap(), scenario, "{name}");
    }
}

#[test]
fn walkable_pages_hold_reachable_objects_and_nothing_else() {
    for &layout in Layout::ALL {
        let truth = truth("walkable", layout);
        let filled: u64 = truth.pages.iter().map(|page| page.top - page.start).sum();
        assert_eq!(filled, truth.objects.iter().map(|object| object.size).sum::<u64>(), "{layout}");
    }
}

#[test]
fn references_are_cleared_by_their_strength() {
    for &layout in Layout::ALL {
        let reachable =
            |truth: Truth| ["w", "p", "f", "kept"].map(|name| truth.named(name).is_some());
        assert_eq!(reachable(truth("references", layout)), [true; 4], "{layout}");
        assert_eq!(
            reachable(truth("references-cleared", layout)),
            [false, false, true, true],
            "{layout}"
        );
    }
}

#[test]
fn dead_slots_keep_nothing_alive() {
    let truth = truth("dead-slots", Layout::Jdk25);
    assert_eq!(
        ["a", "gone", "number"].map(|name| truth.named(name).is_some()),
        [true, false, false]
    );
}

#[test]
fn the_truth_explains_a_stale_field() {
    let truth = truth("stale-field", Layout::Jdk17);
    let [a, b, c] = ["a", "b", "c"].map(|name| truth.named(name).unwrap());
    let (stale, healed) = (b.references[0], a.references[1]);
    assert_eq!(
        [truth.field_name(b, stale.offset), truth.field_name(a, healed.offset)],
        ["next", "link"]
    );
    assert_eq!(truth.old_copies(c.id), [stale.link.points_at]);
    assert_eq!([stale.link.object, healed.link.points_at], [c.address; 2]);
    let rest = truth.reachable_without(&[b.id]);
    assert!(rest.contains(&c.id) && !rest.contains(&b.id));
    assert!(!truth.reachable_without(&[a.id]).contains(&c.id));
}

#[test]
fn the_user_loader_is_found_below_the_plumbing() {
    for &layout in Layout::ALL {
        let truth = truth("threads", layout);
        let task = truth.types.iter().find(|class| class.name == "plugin.Task").unwrap();
        let loader = task.class.as_ref().unwrap().loader;
        assert!(loader.is_some());
        assert_eq!([truth.threads[0].user_loader, truth.threads[1].user_loader], [loader, None]);
    }
}
