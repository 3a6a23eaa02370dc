//! `remembered` and `frames`, held to the simulator's truth.

use std::collections::{BTreeMap, BTreeSet};

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use zgc_agent::{DamageLog, Jvm, Remembered};
use zgc_conformance::scenarios_on;
use zgc_sim::fixture::Fixture;
use zgc_sim::scenario::{Op, Scenario};
use zgc_sim::{Arch, Generation, Layout, Step, Truth};

use crate::workshop::Workshop;

/// How often the random heaps were in each state that the comparison is there for.
#[derive(Debug, Default)]
struct Seen {
    previous: u64,
    only_buffered: u64,
    moved_entries: u64,
    moved_slots: u64,
    frozen_slots: u64,
}

fn compare_fields(found: &Remembered, truth: &Truth, seen: &mut Seen) {
    let is_in = |generation, address: u64| {
        let mut pages = truth.pages.iter().filter(|page| page.generation == generation);
        pages.any(|page| {
            (page.start..page.start + page.size).contains(&(address - truth.totals.base))
        })
    };
    let old = truth.objects.iter().filter(|it| is_in(Generation::Old, it.address));
    let expected = old.flat_map(|holder| {
        let to_young =
            holder.references.iter().filter(|it| is_in(Generation::Young, it.link.object));
        to_young.map(|it| holder.address + it.offset)
    });
    let fields = found.pages.iter().flat_map(|page| &page.fields);
    let to_young = fields.filter(|field| field.is_to_young).map(|field| field.address.0);
    assert_eq!(BTreeSet::from_iter(to_young), expected.collect());

    let is_promoting = |step| matches!(step, Step::Select | Step::RelocateStart | Step::Relocate);
    for page in &found.pages {
        assert!(page.has_bitmaps, "{page:?}");
        assert!(page.unrecorded == 0 || is_promoting(truth.totals.generations[0].step), "{page:?}");
        seen.previous += page.previous_bits;
        seen.only_buffered += page.only_buffered;
    }
    let entries = found.buffers.iter().flat_map(|buffer| &buffer.entries);
    let moved = entries.filter(|it| it.recorded != it.address && it.place.is_some());
    seen.moved_entries += moved.count() as u64;
}

fn compare_slots(jvm: &Jvm, truth: &Truth, log: &mut DamageLog, seen: &mut Seen) {
    let in_roots = truth.roots.iter().map(|root| (root.slot, root.link));
    let in_objects = truth.objects.iter().flat_map(|holder| {
        holder.references.iter().map(|it| (holder.address + it.offset, it.link))
    });
    let links: BTreeMap<_, _> = in_roots.chain(in_objects).collect();
    for frame in jvm.frames(|it| !it.is_running, log).unwrap().iter().flat_map(|it| &it.frames) {
        for slot in frame.slots.as_ref().unwrap() {
            let link = links[&slot.address.0];
            let expected = (link.object, link.points_at != link.object);
            assert_eq!((slot.object.address.0, slot.has_moved), expected, "{frame:?}");
            seen.moved_slots += u64::from(slot.has_moved);
            seen.frozen_slots += u64::from(frame.chunk.is_some());
        }
    }
}

/// The simulator checks itself after every step, and the agent reads every `stride`-th.
fn compare_steps(scenario: &Scenario, stride: usize, seen: &mut Seen) {
    let mut turns = (0..stride).cycle();
    let watched = scenario.watch(|heap, moment| {
        assert_eq!(heap.check(), Ok(()), "{moment:?} in\n{}", scenario.to_toml());
        if turns.next() != Some(0) {
            return Ok(());
        }
        let fixture = Fixture::new(heap, &scenario.fixture).unwrap();
        let (truth, mut log) = (fixture.truth(), DamageLog::default());
        let jvm = Jvm::from_bytes(fixture.core(), &zgc_agent::Options::default()).unwrap();
        let live = jvm.live_set().unwrap();
        // A running thread's stack is scanned conservatively, which can add objects.
        if live.running_threads().next().is_none() {
            compare_fields(&live.remembered(usize::MAX, &mut log).unwrap().unwrap(), &truth, seen);
            compare_slots(&jvm, &truth, &mut log, seen);
        }
        assert!(log.is_empty(), "{log:?} after {moment:?} in\n{}", scenario.to_toml());
        Ok(())
    });
    watched.unwrap();
}

fn compare_random_heaps(count: usize) -> Seen {
    let (mut runner, mut seen) = (TestRunner::deterministic(), Seen::default());
    let layouts = Layout::ALL.iter().filter(|layout| layout.is_generational());
    for (&layout, &arch) in layouts.cycle().zip(Arch::ALL.iter().cycle()).take(count) {
        let mut scenario = scenarios_on(arch, layout).new_tree(&mut runner).unwrap().current();
        scenario.heap.store_barrier_buffers = true;
        let storer = Op::Thread { name: "storer".into(), state: Default::default() };
        // Stores at every point of the cycle leave entries for each kind of flip to find.
        let with_stores = |(op, seed)| {
            let is_step = matches!(op, Op::Step { .. } | Op::RunTo { .. } | Op::Collect { .. });
            [Some(op), is_step.then_some(Op::Churn { count: 20, seed })]
        };
        let ops = scenario.ops.into_iter().zip(0..).flat_map(with_stores).flatten();
        scenario.ops = std::iter::once(storer).chain(ops).collect();
        compare_steps(&scenario, 7, &mut seen);
    }
    seen
}

#[test]
fn remembered_fields_and_frame_slots_are_those_of_the_truth() {
    let mut seen = compare_random_heaps(2);
    for name in ["remembered-set", "stack-watermark", "stack-chunk"] {
        compare_steps(&zgc_sim::scenario::find(name).unwrap().scenario, 1, &mut seen);
    }
    let Seen { previous, only_buffered, moved_slots, frozen_slots, .. } = seen;
    assert!(![previous, only_buffered, moved_slots, frozen_slots].contains(&0), "{seen:?}");
}

mod long {
    #[test]
    #[ignore = "takes 20 seconds"]
    fn so_they_are_in_many_random_heaps() {
        let seen = super::compare_random_heaps(120);
        assert!(seen.moved_entries > 0, "{seen:?}");
    }
}

/// A worker installs base pointers in its first step. Until then only the live map has the base.
#[test]
fn a_buffered_field_is_followed_through_a_relocation() {
    const SCENARIO: &str = r#"heap = { store-barrier-buffers = true, poison = true }
ops = [
  { op = "thread", name = "main" },
  { op = "new", name = "a", hold = "jni-global" },
  { op = "store", object = "a", field = "link", value = "a" },
  { op = "collect" },
  { op = "collect", generation = "old" },
  { op = "run-to", generation = "old", step = "references" },
  { op = "store", object = "a", field = "link" },
  { op = "run-to", generation = "old", step = "relocate-start" },
  { op = "load-root", root = "a" },
]"#;
    for more in [0, 3] {
        let scenario = Scenario::from_toml(SCENARIO).unwrap();
        let step = Op::Step { generation: Generation::Old, work: None };
        let scenario = (0..more).fold(scenario, |it, _| it.op(step.clone()));
        let heap = scenario.run().unwrap();
        let fixture = Fixture::new(&heap, &scenario.fixture).unwrap();
        let jvm = Jvm::from_bytes(fixture.core(), &zgc_agent::Options::default()).unwrap();
        let found = jvm.live_set().unwrap().remembered(0, &mut DamageLog::default());
        let [entry] = &found.unwrap().unwrap().buffers.remove(0).entries[..] else { panic!() };
        let place = entry.place.as_ref().unwrap();
        assert_ne!(entry.recorded, entry.address);
        assert_eq!(place.holder.address.0, fixture.truth().named("a").unwrap().address);
        assert_eq!(place.link.to_string(), ".link");
    }
}

#[test]
fn what_a_core_cannot_answer_is_said() {
    let workshop = Workshop::new();
    workshop.run("zgc-sim generate -o single --scenario stack-watermark --layout jdk17");
    assert!(workshop.refusal("zgc-agent remembered single/core").contains("single-generation"));
    let refusal = workshop.refusal("zgc-agent frames single/core --thread mian");
    assert!(refusal.contains("no thread has the name or id \"mian\""), "{refusal}");
    let frames = workshop.run("zgc-agent frames single/core --thread main");
    assert!(frames.contains("Session") && !frames.contains("Watermark"), "{frames}");

    workshop.run("zgc-sim generate -o heap --scenario remembered-set");
    workshop.run("zgc-agent reduce heap/core -o small --keep Cache");
    let outcome = workshop.attempt("zgc-agent remembered small").code(1);
    let warning = String::from_utf8_lossy(&outcome.get_output().stderr);
    assert!(warning.contains("lacks the remembered") && !warning.contains("damaged"), "{warning}");
    workshop.run("zgc-agent explore small -o small.html");
}
