//! A damaged frame is marked, and costs no other frame.

use zgc_agent::{DamageKind, Frame, FrameKind, Jvm, Threads};
use zgc_conformance::Case;
use zgc_sim::fault::Fault;
use zgc_sim::fixture::{Fixture, Options};
use zgc_sim::{Layout, Scenario, Step};

fn threads_in(core: Vec<u8>) -> Threads {
    Jvm::from_bytes(core, &zgc_agent::Options::default()).unwrap().threads().unwrap()
}

fn frames(threads: &Threads) -> Vec<&Frame> {
    threads.iter().flat_map(|thread| &thread.frames).collect()
}

#[test]
fn the_walk_goes_on_past_a_damaged_frame() {
    for layout in [Layout::Jdk11, Layout::Jdk25] {
        let heap = Scenario::new(layout).populate(300, 30).run_to(Step::Relocate).run().unwrap();
        let fixture = Fixture::new(&heap, &Options::default()).unwrap();
        let sound = threads_in(fixture.core());
        assert!(sound.damage().is_empty());
        for fault in [Fault::WildFrameMethod, Fault::WildBytecodePointer, Fault::FrameCycle] {
            for seed in 0..8 {
                let found = threads_in(fixture.damage(&[fault], seed).unwrap().core);
                let kinds: Vec<_> = found.damage().iter().map(|damage| damage.kind()).collect();
                assert_eq!(kinds, [DamageKind::BadFrame], "{layout} {fault} {seed}");

                let (marked, read): (Vec<_>, Vec<_>) = frames(&found)
                    .into_iter()
                    .partition(|frame| frame.kind == FrameKind::Unreadable);
                let mut expected = frames(&sound);
                expected.retain(|frame| frame.address != marked[0].address);
                assert_eq!((marked.len(), read), (1, expected), "{layout} {fault} {seed}");
            }
        }
    }
}

/// On AArch64 the call stub's wrapper and an interpreted frame's locals are in the same slot. And
/// only their values tell operands, and the arguments of a call that is being linked.
#[test]
fn faults_among_untyped_slots_are_seen() {
    assert_seen("jdk17-aarch64/linking", &[Fault::FrameCycle, Fault::BadClassPointer]);
    assert_seen("jdk26/stale-stack", &[Fault::BadClassPointer]);
}

/// A new object lies at the address that the oldest frame still holds.
#[test]
fn a_damaged_object_is_not_mistaken_for_the_one_that_took_its_old_address() {
    assert_seen("jdk26/half-processed-stack", &[Fault::BadClassPointer]);
}

fn assert_seen(case: &str, faults: &[Fault]) {
    let scenario = Case::find(case).unwrap().scenario();
    let heap = scenario.run().unwrap();
    let fixture = Fixture::new(&heap, &scenario.fixture).unwrap();
    for &fault in faults {
        for seed in 0..16 {
            let core = fixture.damage(&[fault], seed).unwrap().core;
            let found = Jvm::from_bytes(core, &Default::default()).unwrap().verify().unwrap();
            let is_named = found.iter().any(|it| fault.diagnoses().contains(&it.kind().name()));
            assert!(is_named, "{case} {fault} {seed}: {found:?}");
        }
    }
}
