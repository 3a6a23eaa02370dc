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

/// One in so many of the named cases is taken, which gives each scenario a few layouts.
const STRIDE: usize = 5;

/// The named scenarios, on every layout and architecture in turn.
pub fn scenarios() -> Vec<Scenario> {
    let mut selection = Selection::default();
    (selection.edition, selection.random) = (Some(Edition::LATEST), 0);
    selection.architectures = Arch::ALL.to_vec();
    let mut cases = selection.cases().expect("there are cases");
    cases.sort_by_cached_key(|case| case.name().split('/').next_back().map(str::to_owned));
    cases.iter().step_by(STRIDE).map(Case::scenario).collect()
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

pub struct Victim {
    scenario: Scenario,
    heap: Heap,
    core: Vec<u8>,
    pub anatomy: Anatomy,
    injuries: RefCell<Injuries>,
}

impl Victim {
    /// It panics unless the agent reads the truth from the undamaged core.
    pub fn new(scenario: &Scenario) -> Self {
        let heap = scenario.run().expect("it is shipped");
        let fixture = Fixture::new(&heap, &scenario.fixture).expect("it is shipped");
        let core = fixture.core();
        let Outcome { report, damage } = exercise(core.clone(), u8::MAX);
        assert!(damage.is_empty(), "verify finds damage in a sound core: {damage:?}");
        let wrong = mismatches(&fixture.truth(), report.expect("the core is sound"));
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
        drop(fixture);
        let (scenario, anatomy) = (scenario.clone(), Anatomy::of(&core));
        Self { scenario, heap, core, anatomy, injuries: RefCell::default() }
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

    /// Does the damage, and holds the agent to what it owes.
    pub fn examine(&self, (fault, seed): (usize, u8), wounds: &[Wound], question: u8) {
        let (mut core, injury) = (self.core.clone(), self.injury(fault, seed));
        if let Some(injury) = &injury {
            core.resize(injury.len, 0);
            injury.words.iter().for_each(|&(at, word)| core.as_chunks_mut().0[at] = word);
        }
        wounds.iter().for_each(|wound| wound.inflict(&mut core));
        let Outcome { report, damage } = exercise(core, question);

        // After a wound, the core may be a sound one of another heap.
        let Some(injury) = injury.filter(|_| wounds.is_empty()) else { return };
        let Injury { fault, recoverable, .. } = &*injury;
        let is_named = damage.iter().any(|it| fault.diagnoses().contains(&it.kind().name()));
        assert!(is_named, "verify does not name {fault}: {damage:?}");
        let objects = report.and_then(|report| report.objects).unwrap_or_default();
        for address in recoverable {
            let is_listed = objects.binary_search_by_key(address, |it| it.address.0).is_ok();
            assert!(is_listed, "{address:#x} can be recovered after {fault}, and is not listed");
        }
    }
}
