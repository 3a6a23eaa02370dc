//! A valid fixture under structured damage, so that every input gets past the ELF header.

use std::cell::OnceCell;

use arbitrary::Arbitrary;
use zgc_sim::Scenario;

use crate::victim::{Victim, scenarios};

/// More wounds would mostly hide each other.
const MAX_WOUNDS: usize = 8;
const RANDOM_CASES: usize = 150;
/// One in so many of the cases is taken, which gives each scenario a few layouts.
const STRIDE: usize = 5;

thread_local! {
    /// Each is made when an input first asks for it.
    static VICTIMS: Vec<(Scenario, OnceCell<Option<Victim>>)> =
        scenarios(RANDOM_CASES).into_iter().step_by(STRIDE).map(|it| (it.1, OnceCell::new())).collect();
}

/// How to damage a fixture, and what to ask of it.
#[derive(Arbitrary, Debug)]
pub struct Damage {
    /// Half of the values ask for no more than the report and `verify`.
    pub question: u8,
    /// Most values stand for no fault, since there are far fewer faults than wounds.
    pub fault: u8,
    /// Chooses among the fault's targets.
    pub fault_seed: u8,
    /// Each chooses a part of the core, a place in that, and a wrong value.
    pub wounds: Vec<(u16, u16, u32)>,
}

impl Damage {
    /// Does the damage, and holds the agent to what it owes. False if it left the core as it was.
    pub fn examine(&self, victim: &Victim) -> bool {
        let wound = |&(part, place, change): &(u16, u16, u32)| {
            victim.anatomy.wound(part.into(), place.into(), change)
        };
        let wounds: Vec<_> = self.wounds.iter().take(MAX_WOUNDS).filter_map(wound).collect();
        let fault = (self.fault.wrapping_sub(1).into(), self.fault_seed % 4);
        victim.examine(fault, &wounds, self.question % 16)
    }

    /// As [`Self::examine`], on the case that `number` chooses.
    pub fn examine_case(&self, number: u16) {
        VICTIMS.with(|victims| {
            let (scenario, victim) = &victims[usize::from(number) % victims.len()];
            if let Some(victim) = victim.get_or_init(|| Victim::new(scenario)) {
                self.examine(victim);
            }
        });
    }
}
