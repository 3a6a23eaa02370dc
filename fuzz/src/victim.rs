//! A sound fixture, with all that each run on it would otherwise work out again.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use zgc_conformance::fuzz::{Anatomy, Wound, mismatches};
use zgc_conformance::{Arch, Case, Edition, Selection};
use zgc_sim::fault::Fault;
use zgc_sim::fixture::Fixture;
use zgc_sim::{Heap, Scenario};

use crate::exercise::{Outcome, exercise};

const MOST_REFERENCE_BYTES: u64 = 64 << 10;

/// The names and scenarios of the named cases and of `random` others, on all layouts and architectures.
pub fn scenarios(random: usize) -> Vec<(String, Scenario)> {
    let mut selection = Selection::default();
    (selection.edition, selection.random) = (Some(Edition::LATEST), random);
    selection.architectures = Arch::ALL.to_vec();
    let mut cases = selection.cases().expect("there are cases");
    cases.sort_by_cached_key(|case| case.name().split('/').next_back().map(str::to_owned));
    let abridged = |case: &Case| {
        let mut scenario = case.scenario();
        scenario.fixture.abridged_tables = true;
        (case.name().to_owned(), scenario)
    };
    cases.iter().map(abridged).collect()
}

/// What a catalogued fault does to a core. Doing it again takes longer than decoding the core.
struct Injury {
    fault: Fault,
    len: usize,
    words: Vec<(usize, [u8; 8])>,
    recoverable: Vec<u64>,
}

/// By the number of the fault, and its seed.
type Injuries = HashMap<(usize, u8), Option<Rc<Injury>>>;

/// A fixture to damage again and again.
pub struct Victim {
    scenario: Scenario,
    heap: Heap,
    core: Vec<u8>,
    pub(crate) anatomy: Anatomy,
    injuries: RefCell<Injuries>,
}

impl Victim {
    /// It panics unless the agent reads the truth from the undamaged core. It gives `None` for a heap
    /// with so many references that one run would take as long as dozens of others.
    pub fn new(scenario: &Scenario) -> Option<Self> {
        let heap = scenario.run().expect("it is shipped");
        let fixture = Fixture::new(&heap, &scenario.fixture).expect("it is shipped");
        let core = fixture.core();
        let Outcome { report, damage } = exercise(core.clone(), u8::MAX);
        assert!(damage.is_empty(), "verify finds damage in a sound core: {damage:?}");
        let report = report.expect("the core is sound");
        let arrays = report
            .objects
            .iter()
            .flatten()
            .filter(|it| it.class.starts_with("[L") || it.class.starts_with("[["));
        let is_small = arrays.map(|array| array.size.0).sum::<u64>() <= MOST_REFERENCE_BYTES;
        let wrong = mismatches(&fixture.truth(), report);
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
        drop(fixture);
        let (scenario, anatomy) = (scenario.clone(), is_small.then(|| Anatomy::of(&core))?);
        Some(Self { scenario, heap, core, anatomy, injuries: RefCell::default() })
    }

    /// `None` if there is no fault of that number, or nothing for it to hit.
    fn injury(&self, number: usize, seed: u8) -> Option<Rc<Injury>> {
        let fault = *Fault::ALL.get(number)?;
        let make = || {
            let fixture = Fixture::new(&self.heap, &self.scenario.fixture).expect("it is shipped");
            let damaged = fixture.damage(&[fault], seed.into()).ok()?;
            let (old, new) = (self.core.as_chunks().0, damaged.core.as_chunks().0);
            let words = new.iter().copied().enumerate().filter(|(at, it)| old.get(*at) != Some(it));
            let (len, words) = (damaged.core.len(), words.collect());
            Some(Rc::new(Injury { fault, len, words, recoverable: damaged.record.recoverable }))
        };
        self.injuries.borrow_mut().entry((number, seed)).or_insert_with(make).clone()
    }

    /// Does the damage, and holds the agent to what it owes. False if no byte was to be changed.
    pub(crate) fn examine(
        &self,
        (fault, seed): (usize, u8),
        wounds: &[Wound],
        question: u8,
    ) -> bool {
        let (mut core, injury) = (self.core.clone(), self.injury(fault, seed));
        if let Some(injury) = &injury {
            core.resize(injury.len, 0);
            injury.words.iter().for_each(|&(at, word)| core.as_chunks_mut().0[at] = word);
        }
        wounds.iter().for_each(|wound| wound.inflict(&mut core));
        let Outcome { report, damage } = exercise(core, question);

        // After a wound, the core may be a sound one of another heap.
        let Some(injury) = injury.filter(|_| wounds.is_empty()) else { return !wounds.is_empty() };
        let Injury { fault, recoverable, .. } = &*injury;
        let is_named = damage.iter().any(|it| fault.diagnoses().contains(&it.kind().name()));
        assert!(is_named, "verify does not name {fault}: {damage:?}");
        let objects = report.and_then(|report| report.objects).unwrap_or_default();
        for address in recoverable {
            let is_listed = objects.binary_search_by_key(address, |it| it.address.0).is_ok();
            assert!(is_listed, "{address:#x} can be recovered after {fault}, and is not listed");
        }
        true
    }
}
