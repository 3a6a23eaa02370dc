//! `zgc-agent reduce` on fixtures, whose truth says what a reduced core must still hold.

use std::fs;

use zgc_agent::reduce::{Original, Reduced, Reducer, Verdict};
use zgc_agent::report::{Report, Section};
use zgc_agent::{Error, Jvm, Options};
use zgc_conformance::{Arch, Case, Edition, Layout, Selection};
use zgc_sim::fault::Fault;
use zgc_sim::fixture::Fixture;

fn core_of(case: &Case, fault: Option<Fault>) -> Option<Vec<u8>> {
    let scenario = case.scenario();
    let heap = scenario.run().unwrap();
    let fixture = Fixture::new(&heap, &scenario.fixture).unwrap();
    fault.map_or_else(|| Some(fixture.core()), |it| Some(fixture.damage(&[it], 0).ok()?.core))
}

fn open(core: &[u8]) -> Jvm {
    Jvm::from_bytes(core.to_vec(), &Options::default()).unwrap()
}

fn cases(malformed: bool, random: usize) -> Vec<Case> {
    let mut selection = Selection::default();
    (selection.edition, selection.random) = (Some(Edition::LATEST), random);
    (selection.malformed, selection.architectures) = (malformed, Arch::ALL.to_vec());
    selection.cases().unwrap()
}

/// Runs `check` on each case, and lists all that fail.
fn for_all(cases: impl Iterator<Item = Case>, check: impl Fn(&Case) -> Result<(), String>) {
    let failure = |case: Case| check(&case).err().map(|why| format!("{}: {why:.300}", case.name()));
    let failures: Vec<_> = cases.filter_map(failure).collect();
    assert!(failures.is_empty(), "{} failed:\n{}", failures.len(), failures.join("\n"));
}

fn sound_report(reduced: &Reduced) -> Result<Report, String> {
    reduced.new_damage.iter().next().map_or(Ok(()), |new| Err(new.to_string()))?;
    Ok(open(&reduced.core).report(Section::ALL).unwrap())
}

fn same<T: PartialEq>(what: &str, old: T, new: T) -> Result<(), String> {
    if old == new { Ok(()) } else { Err(format!("{what} changed")) }
}

fn keeps_all_but_the_values(case: &Case) -> Result<(), String> {
    let core = core_of(case, None).unwrap();
    let (old, original) =
        (open(&core).report(Section::ALL).unwrap(), Original::of(open(&core)).unwrap());
    let objects = old.objects.as_deref().unwrap();

    let mut reducer = Reducer::new(&original);
    let last = objects.last().map(|object| object.address);
    last.inspect(|last| reducer.keep_object(last.0).unwrap());
    let small = sound_report(&reducer.reduce()).map_err(|why| format!("with one object: {why}"))?;
    same("the heap", (&old.heap, &old.pages), (&small.heap, &small.pages))?;
    same("the forwarding", &old.forwarding, &small.forwarding)?;
    same("the last object", last, small.objects.unwrap().last().map(|it| it.address))?;

    objects.iter().for_each(|object| reducer.keep_object(object.address.0).unwrap());
    reducer.keep_threads();
    let reduced = reducer.reduce();
    let new = sound_report(&reduced)?;
    same("the objects", &old.objects, &new.objects)?;
    let frames = |report: &Report| -> Vec<_> {
        let threads = report.threads.iter().flatten();
        threads.map(|it| (it.object, it.state.clone(), it.frames.clone())).collect()
    };
    same("the threads", true, reduced.inventory.stopped_threads > 0 || frames(&old) == frames(&new))
}

/// Shrinks for as long as `verify` names the fault.
fn keeps_the_fault(case: &Case) -> Result<(), String> {
    let Some((_, name)) = case.name().split_once("/fault-") else { return Ok(()) };
    let (fault, file) = (name.parse::<Fault>().unwrap(), tempfile::NamedTempFile::new().unwrap());
    fs::write(&file, core_of(case, Some(fault)).unwrap()).unwrap();
    // A signal frame is made of registers, which are never copied.
    if fault == Fault::WildSignalFrame {
        return Ok(());
    }
    let original = match Original::open(&file, &Options::default()) {
        // These leave no memory to copy from.
        Err(_) if matches!(fault, Fault::TruncatedHeaders | Fault::WildSegmentCount) => {
            return Ok(());
        }
        opened => opened.map_err(|error| error.to_string())?,
    };
    let is_named = |core: &[u8]| match Jvm::from_bytes(core.to_vec(), &Options::default())
        .and_then(|jvm| jvm.verify())
    {
        Ok(log) | Err(Error::Damaged(log)) => {
            log.iter().any(|piece| fault.diagnoses().contains(&piece.kind().name()))
        }
        Err(_) => false,
    };
    let test =
        |_, it: &Reduced| if is_named(&it.core) { Verdict::Interesting } else { Verdict::Dull };
    let best = Reducer::new(&original).shrink(test).ok_or("no reduced core has the fault")?;
    best.new_damage.iter().next().map_or(Ok(()), |new| Err(format!("new damage: {new}")))
}

#[test]
fn a_sound_core_keeps_all_but_its_values() {
    for_all(cases(false, 0).into_iter().step_by(47), keeps_all_but_the_values);
}

#[test]
fn a_damaged_core_keeps_its_fault() {
    for_all(cases(true, 0).into_iter().step_by(127), keeps_the_fault);
}

#[test]
fn a_shrink_ends_with_what_the_test_needs_and_stops_when_told() {
    let case = Case::find(format!("{}/undamaged", Layout::Jdk25)).unwrap();
    let original = Original::of(open(&core_of(&case, None).unwrap())).unwrap();
    let reducer = Reducer::new(&original);
    let has_order = |it: &Reduced| {
        let jvm = open(&it.core);
        jvm.live_set().unwrap().histogram().iter().any(|row| row.class == "shop.Order")
    };
    let verdict = |it: &Reduced| if has_order(it) { Verdict::Interesting } else { Verdict::Dull };

    let best = reducer.shrink(|_, it| verdict(it)).unwrap();
    let others = best.inventory.objects - best.inventory.classes;
    assert!(has_order(&best) && others <= 2 && best.inventory.threads == 0, "{:?}", best.inventory);

    let stop =
        |stage, it: &Reduced| if stage == "nothing yet" { verdict(it) } else { Verdict::Stop };
    let early = reducer.shrink(stop).unwrap();
    assert!(has_order(&early) && early.inventory.objects > best.inventory.objects);
    assert!(reducer.shrink(|_, _| Verdict::Dull).is_none());
}

/// The default run of CI skips what has `::long::` in its name.
mod every {
    mod long {
        use crate::*;

        #[test]
        #[ignore = "takes minutes"]
        fn sound_core() {
            for_all(cases(false, 100).into_iter(), keeps_all_but_the_values);
        }

        #[test]
        #[ignore = "takes minutes"]
        fn fault() {
            for_all(cases(true, 0).into_iter(), keeps_the_fault);
        }
    }
}
