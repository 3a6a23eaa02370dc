//! Faults: what they change, what they record, and how they combine.

use std::collections::BTreeSet;
use std::fs;

use zgc_sim::fault::{Error, Fault, Record, corrupt};
use zgc_sim::fixture::{CORE, Fixture, Options};
use zgc_sim::{Heap, Layout, Op, Scenario, Step};

/// A heap with something for every fault to hit.
fn scenario(layout: Layout) -> Scenario {
    let stack = r#"ops = [
        { op = "new", name = "lock", hold = "local-frame" },
        { op = "thread", name = "clerk" },
        { op = "virtual-thread", name = "task", thread = "clerk" },
        { op = "park", thread = "clerk" },
        { op = "invoke", thread = "clerk", monitors = ["lock"] },
        { op = "invoke", thread = "clerk", tier = "c2" },
        { op = "thread", name = "rival" },
        { op = "invoke", thread = "rival", enters = "lock" },
    ]"#;
    let mut ops = Scenario::from_toml(stack).unwrap().ops;
    ops.retain(|op| {
        layout.jdk() >= 21 || !matches!(op, Op::VirtualThread { .. } | Op::Park { .. })
    });
    let runtime = r#"ops = [
        { op = "new", name = "item", hold = "jni-global" },
        { op = "reference", kind = "weak", referent = "item", hold = "jni-global" },
        { op = "reference", kind = "weak", referent = "item", hold = "jni-global" },
        { op = "reference", kind = "weak", referent = "item", hold = "jni-global" },
        { op = "abandon-loader" },
        { op = "collect" },
        { op = "drop", root = "item" },
        { op = "collect", generation = "old" },
        { op = "invoke" },
        { op = "redefine" },
    ]
    heap = { pending-references = true, shared-archive = true, tenuring-threshold = 0 }"#;
    let mut scenario = Scenario::from_toml(runtime).unwrap().populate(300, 30);
    scenario.layout = layout;
    let scenario = ops.into_iter().fold(scenario, Scenario::op).run_to(Step::Relocate);
    let crash = r#"ops = [
        { op = "thread", name = "doomed" },
        { op = "invoke", thread = "doomed", tier = "c2" },
        { op = "interrupt", thread = "doomed", crash = true },
    ]"#;
    Scenario::from_toml(crash).unwrap().ops.into_iter().fold(scenario, Scenario::op)
}

fn fixture(heap: &Heap) -> Fixture<'_> {
    Fixture::new(heap, &Options::default()).unwrap()
}

fn applies(fault: Fault, layout: Layout) -> bool {
    match fault {
        Fault::HugeChunk | Fault::WildChunkSp | Fault::WildChunkPc => layout.jdk() >= 21,
        Fault::HugePartitionCount | Fault::HugeLockStack => layout.jdk() >= 25,
        Fault::ThreadListCycle => layout.jdk() < 17,
        Fault::HugeThreadCount | Fault::ArchivedClassPointer => layout.jdk() >= 17,
        Fault::UnloadedClassPointer => layout.jdk() >= 13,
        _ => true,
    }
}

#[test]
fn every_fault_changes_the_core_where_its_record_says() {
    for &layout in Layout::ALL {
        let heap = scenario(layout).run().unwrap();
        let fixture = fixture(&heap);
        let clean = fixture.core();
        let live: BTreeSet<_> =
            fixture.truth().objects.iter().map(|object| object.address).collect();
        for &fault in Fault::ALL {
            let damaged = fixture.damage(&[fault], 1);
            assert_eq!(damaged.is_ok(), applies(fault, layout), "{layout} {fault}");
            let Ok(damaged) = damaged else { continue };
            let at = damaged.record.injuries[0].file_offset as usize;
            assert_ne!(damaged.core.get(at..at + 8), clean.get(at..at + 8), "{layout} {fault}");
            assert!(damaged.record.recoverable.iter().all(|address| live.contains(address)));
        }
    }
}

#[test]
fn a_bad_object_costs_exactly_what_hangs_from_it() {
    let heap = scenario(Layout::Jdk25).run().unwrap();
    let fixture = fixture(&heap);
    let truth = fixture.truth();
    for seed in 0..20 {
        let record = fixture.damage(&[Fault::BadClassPointer], seed).unwrap().record;
        let is_hit = |address| Some(address + 8) == record.injuries[0].address;
        let victim = truth.objects.iter().find(|object| is_hit(object.address)).unwrap();
        let survivors = truth.reachable_without(&[victim.id]);
        let addresses = survivors.iter().map(|&id| truth.object(id).unwrap().address);
        assert!(addresses.collect::<BTreeSet<_>>().iter().eq(&record.recoverable));
    }
}

#[test]
fn a_fault_hits_the_same_target_alone_as_among_all_others() {
    let heap = scenario(Layout::Jdk21).run().unwrap();
    let fixture = fixture(&heap);
    let all: Vec<_> =
        Fault::ALL.iter().copied().filter(|&fault| applies(fault, Layout::Jdk21)).collect();
    for injury in fixture.damage(&all, 5).unwrap().record.injuries {
        assert_eq!(fixture.damage(&[injury.fault], 5).unwrap().record.injuries, [injury]);
    }
}

#[test]
fn seeds_and_repeats_choose_other_targets() {
    let heap = scenario(Layout::Jdk17).run().unwrap();
    let fixture = fixture(&heap);
    let twice = |seed| fixture.damage(&[Fault::IllegalColour; 2], seed).unwrap().record.injuries;
    let targets: BTreeSet<_> = [1, 2].into_iter().flat_map(twice).map(|hit| hit.address).collect();
    assert_eq!(targets.len(), 4);
}

#[test]
fn no_fault_panics_on_an_empty_heap() {
    for &layout in Layout::ALL {
        let heap = Scenario::new(layout).run().unwrap();
        for &fault in Fault::ALL {
            let outcome = fixture(&heap).damage(&[fault], 0).map(|damaged| damaged.record);
            assert!(matches!(outcome, Ok(_) | Err(Error::NoTarget(_))), "{layout} {fault}");
        }
    }
}

#[test]
fn corrupting_twice_is_corrupting_once_with_both() {
    let dir = tempfile::tempdir().unwrap();
    let [clean, first, second, both] = ["a", "b", "c", "d"].map(|name| dir.path().join(name));
    let mut scenario = scenario(Layout::Jdk11);
    scenario.fixture.shuffle_offsets = true;
    scenario.generate(&clean).unwrap();
    corrupt(&clean, &first, &[Fault::Truncated], 3).unwrap();
    corrupt(&first, &second, &[Fault::TopPastEnd], 3).unwrap();
    let record = corrupt(&clean, &both, &[Fault::Truncated, Fault::TopPastEnd], 3).unwrap();
    assert_eq!(Record::read(&second).unwrap(), record);
    assert!(fs::read(second.join(CORE)).unwrap() == fs::read(both.join(CORE)).unwrap());
}

#[test]
fn a_stored_fixture_takes_the_damage_that_one_in_memory_does() {
    let dir = tempfile::tempdir().unwrap();
    let (clean, out) = (dir.path().join("clean"), dir.path().join("out"));
    let heap = scenario(Layout::Jdk25).generate(&clean).unwrap();
    let all: Vec<_> =
        Fault::ALL.iter().copied().filter(|&fault| applies(fault, Layout::Jdk25)).collect();
    for faults in all.chunks(6) {
        let fixture = fixture(&heap);
        let damaged = fixture.damage(faults, 2).unwrap();
        assert_eq!(corrupt(&clean, &out, faults, 2).unwrap(), damaged.record);
        assert!(fs::read(out.join(CORE)).unwrap() == damaged.core);
    }
}

#[test]
fn a_damaged_truth_is_an_error_and_no_panic() {
    let dir = tempfile::tempdir().unwrap();
    let (clean, out) = (dir.path().join("clean"), dir.path().join("out"));
    scenario(Layout::Jdk17).generate(&clean).unwrap();
    let sound = fs::read(clean.join("truth.bin")).unwrap();
    let targets = sound.windows(8).position(|name| name == b"\x07targets").unwrap();
    let all: Vec<_> =
        Fault::ALL.iter().copied().filter(|&fault| applies(fault, Layout::Jdk17)).collect();
    let mut refused = 0;
    for at in (targets..sound.len()).step_by(29) {
        let mut bytes = sound.clone();
        bytes[at] ^= 0xa5;
        fs::write(clean.join("truth.bin"), bytes).unwrap();
        refused += usize::from(corrupt(&clean, &out, &all, 0).is_err());
    }
    assert!(refused > 0);
}

#[test]
fn the_input_is_never_replaced_and_an_edited_core_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    let (clean, out) = (dir.path().join("clean"), dir.path().join("out"));
    scenario(Layout::Jdk25).generate(&clean).unwrap();
    let onto_itself = corrupt(&clean, clean.join("../clean"), &[Fault::BadNote], 0);
    assert!(matches!(onto_itself, Err(Error::SameFolder(_))));
    let mut core = fs::read(clean.join(CORE)).unwrap();
    let raw = zgc_sim::Truth::read(&clean).unwrap().roots[0].link.raw.to_le_bytes();
    core.as_chunks_mut().0.iter_mut().filter(|word| **word == raw).for_each(|word| word[3] ^= 1);
    fs::write(clean.join(CORE), core).unwrap();
    assert!(matches!(corrupt(&clean, &out, &[Fault::BadNote], 0), Err(Error::NotReproducible(_))));
    assert!(!out.exists());
}

#[test]
fn names_parse_loosely_and_a_mistake_gets_a_suggestion() {
    for &fault in Fault::ALL {
        assert_eq!(fault.name().to_uppercase().replace('-', "_").parse(), Ok(fault));
    }
    let error = "top-past-and".parse::<Fault>().unwrap_err();
    assert!(error.to_string().contains("top-past-end"));
}

#[test]
fn the_manual_lists_every_fault() {
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/faults.md");
    let manual = fs::read_to_string(manual).unwrap();
    for fault in Fault::ALL {
        let diagnoses = fault.diagnoses().join("` or `");
        let row = format!("| `{fault}` | {} | `{diagnoses}` |", fault.description());
        assert!(manual.contains(&row), "{row}");
    }
}

#[cfg(feature = "cli")]
#[test]
fn the_command_says_what_it_did_or_why_it_did_nothing() {
    let dir = tempfile::tempdir().unwrap();
    scenario(Layout::Jdk17).generate(dir.path().join("clean")).unwrap();
    let run = |faults| {
        let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_zgc-sim"));
        command.current_dir(&dir).args(["corrupt", "clean", "-o", "out", "--fault", faults]);
        command.output().unwrap()
    };
    let refused = run("bad-note,huge-partition-count");
    assert_eq!(refused.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("nothing that huge-partition-count"));
    assert!(!dir.path().join("out").exists());

    let done = run("bad-note,TOP_PAST_END");
    let record = Record::read(dir.path().join("out")).unwrap();
    assert_eq!(String::from_utf8_lossy(&done.stdout), format!("{record}\n"));
    assert_eq!((record.injuries.len(), done.status.code()), (2, Some(0)));
}
