//! Asks the agent about a core, and holds its answers to each other.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::io::{self, Write};
use std::num::NonZeroUsize;

use zgc_agent::report::{Problem, Report, Section};
use zgc_agent::{
    Address, Caption, DamageKind, DamageLog, Error, Explorer, Jvm, LiveSet, Options, Pointer,
    Referents,
};

/// Objects and classes looked at one by one. The report and the dump cover them all.
const SAMPLES: usize = 4;

/// The questions besides the report and `verify`.
const QUESTIONS: [fn(&Jvm, &LiveSet, &mut DamageLog); 8] =
    [retain, inspect, follow, explain, list_classes, list_threads, dump, explore];

/// What the agent made of a core.
pub struct Outcome {
    /// It has every section.
    pub report: Option<Report>,
    /// What `verify` found, or what ended it. It is empty if the file was refused for what it is.
    pub damage: DamageLog,
}

/// Takes the report, `verify`, and the other answer that `question` chooses, if it chooses one.
///
/// It panics if an answer has damage that `verify` misses, or if the report claims to be complete
/// and contradicts itself.
pub fn exercise(core: Vec<u8>, question: u8) -> Outcome {
    let refused = |error| match error {
        Error::Damaged(damage) => Outcome { report: None, damage },
        other => {
            show(other);
            Outcome { report: None, damage: DamageLog::default() }
        }
    };
    let jvm = match Jvm::from_bytes(core, &Options::default().jobs(NonZeroUsize::MIN)) {
        Ok(jvm) => jvm,
        Err(error) => return refused(error),
    };
    let (report, damage) = match (jvm.report(Section::ALL), jvm.verify()) {
        (Ok(report), Ok(damage)) => (report, damage),
        (Err(_), Err(error)) => return refused(error),
        (report, damage) => panic!("only one gave up: {:?}, {:?}", report.err(), damage.err()),
    };
    assert_verified(&report.problems, &damage);
    if report.problems.is_empty() {
        assert_consistent(&report);
    }
    if let (Some(ask), Ok(live)) = (QUESTIONS.get(usize::from(question)), jvm.live_set()) {
        let mut met = DamageLog::default();
        ask(&jvm, live, &mut met);
        // One wrong value can be blamed on a class by one answer, and on an instance by another.
        let first = met.iter().find(|it| it.kind() != DamageKind::LimitExceeded);
        assert!(first.is_none() || !damage.is_empty(), "verify missed {first:?}");
    }
    Outcome { report: Some(report), damage }
}

/// `verify` must list damage of the same kind at the same address as each of the `problems`.
fn assert_verified(problems: &[Problem], verified: &DamageLog) {
    let known = verified.iter().map(|it| (it.kind().name(), it.address().map(|at| at.0)));
    let known: BTreeSet<_> = known.collect();
    for problem in problems {
        let (kind, address) = (problem.kind.as_str(), problem.address.map(|at| at.0));
        // A log keeps only the first pieces of each kind, and an answer has limits of its own.
        let is_left_out = verified.is_abridged() && known.iter().any(|it| it.0 == kind);
        let is_excused = is_left_out || kind == DamageKind::LimitExceeded.name();
        assert!(is_excused || known.contains(&(kind, address)), "verify missed {problem}");
    }
}

/// Each root and reference leads to a listed object, and the histogram counts just those.
fn assert_consistent(report: &Report) {
    let (Some(roots), Some(objects), Some(histogram)) =
        (&report.roots, &report.objects, &report.histogram)
    else {
        panic!("a section is absent, yet there is no problem");
    };
    assert!(objects.is_sorted_by(|a, b| a.address < b.address), "an object is listed twice");
    let references = objects.iter().flat_map(|object| &object.references).map(|it| it.object);
    for target in roots.iter().map(|root| root.object).chain(references) {
        let is_listed = objects.binary_search_by_key(&target, |object| object.address).is_ok();
        assert!(is_listed, "{target} is referred to, and is not among the objects");
    }
    let mut balance = BTreeMap::<&str, [i128; 2]>::new();
    let listed = objects.iter().map(|it| (&it.class, 1, i128::from(it.size.0)));
    let counted =
        histogram.iter().map(|it| (&it.class, -i128::from(it.instances), -i128::from(it.bytes.0)));
    for (class, instances, bytes) in listed.chain(counted) {
        let sums = balance.entry(class).or_default();
        *sums = [sums[0] + instances, sums[1] + bytes];
    }
    let odd = balance.iter().find(|(_, sums)| **sums != [0, 0]);
    assert_eq!(odd, None, "the objects and the histogram differ");
}

fn show(answer: impl Display) {
    // A sink would skip the formatting.
    write!(Vec::new(), "{answer}").expect("memory takes anything");
}

fn samples(live: &LiveSet) -> impl Iterator<Item = Address> {
    live.addresses().step_by((live.object_count() as usize / SAMPLES).max(1))
}

fn inspect(_: &Jvm, live: &LiveSet, log: &mut DamageLog) {
    assert_eq!(live.addresses().count() as u64, live.object_count());
    for address in samples(live) {
        live.inspect(address, 0..8, log).expect("a live object can be inspected");
        let _ = live.identify(address.0 + 8).map_err(show);
    }
    for object in live.roots().map(|root| root.object).chain(live.objects()).take(200) {
        let _ = (object.extends("java.lang.Thread"), object.size(), object.length());
        let _ = (object.text(), object.element(0), object.field("value"), object.references());
        object.fields().for_each(|(_, contents)| _ = (contents.integer(), object.class_name()));
    }
}

fn follow(_: &Jvm, live: &LiveSet, log: &mut DamageLog) {
    samples(live).for_each(|address| _ = live.path(address, 8, log).map_err(show));
}

fn retain(_: &Jvm, live: &LiveSet, log: &mut DamageLog) {
    samples(live).for_each(|address| _ = live.referrers(address, 8, log));
    if let Ok(tree) = live.dominator_tree(Referents::Followed) {
        let _ = (tree.retention(None, SAMPLES, log), tree.piles(SAMPLES, log), tree.census(log));
    }
}

fn explain(jvm: &Jvm, live: &LiveSet, _: &mut DamageLog) {
    for (address, colour) in samples(live).zip([0x1510, 0x2620, 0x4930, 0x8a20_u64]) {
        let shift = 1 + (colour >> 12).trailing_zeros() + 12;
        show(jvm.explain(Pointer(address.0 << shift | colour)));
        show(jvm.explain(Pointer(address.0)));
    }
}

fn list_classes(jvm: &Jvm, live: &LiveSet, log: &mut DamageLog) {
    for row in live.histogram().iter().rev().take(SAMPLES) {
        let _ = jvm.class_shapes(&row.class, log).map_err(show);
        let _ = jvm.constant_pools(&row.class, log).map_err(show);
        let _ = live.instances_of(&row.class).map(Iterator::count);
    }
    // `verify` reads no remembered set, so this damage is not held against it.
    let _ = live.remembered(SAMPLES, &mut DamageLog::default());
}

fn list_threads(jvm: &Jvm, live: &LiveSet, log: &mut DamageLog) {
    let threads = jvm.threads().expect("threads need no more than the live set does");
    log.merge(threads.damage());
    threads.iter().chain(live.running_threads()).flat_map(|thread| &thread.frames).for_each(show);
    jvm.crash().into_iter().for_each(show);
    let _ = (jvm.profile(), threads.deadlocks(), jvm.frames(|_| true, log));
}

fn dump(jvm: &Jvm, _: &LiveSet, log: &mut DamageLog) {
    if let Ok(dump) = jvm.heap_dump() {
        log.merge(&dump.write(&mut io::sink(), |_| {}).expect("a sink takes anything").damage);
    }
}

/// It draws remembered sets too, so its damage is not held against `verify`.
fn explore(jvm: &Jvm, _: &LiveSet, _: &mut DamageLog) {
    let mut explorer = Explorer::new("", "").contents(true).object_limit(SAMPLES * SAMPLES);
    explorer.add(jvm, Caption::default()).expect("it needs only the live set");
    explorer.write_html(io::sink()).expect("a sink takes anything");
}
