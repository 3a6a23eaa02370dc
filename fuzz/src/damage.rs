//! A valid fixture under structured damage, so that every input gets past the ELF header.

use std::cell::OnceCell;

use arbitrary::Arbitrary;
use zgc_sim::Scenario;

use crate::victim::{Victim, scenarios};

/// More wounds would mostly hide each other.
const MAX_WOUNDS: usize = 8;

thread_local! {
    /// Each is made when an input first asks for it.
    static VICTIMS: Vec<(Scenario, OnceCell<Victim>)> =
 scenarios().into_iter().map(|scenario| (scenario, OnceCell::new())).collect();
}

/// Which fixture to damage, how, and what to ask of it.
#[derive(Arbitrary, Debug)]
pub struct Damage {
    victim: u16,
    question: u8,
    /// Most values stand for no fault, since there are far fewer faults than wounds.
    fault: u8,
    fault_seed: u8,
    wounds: Vec<(u16, u16, u32)>,
}

impl Damage {
    /// Does the damage, and holds the agent to what it owes.
    pub fn examine(&self) {
        VICTIMS.with(|victims| {
            let (scenario, victim) = &victims[usize::from(self.victim) % victims.len()];
            let victim = victim.get_or_init(|| Victim::new(scenario));
            let wound = |&(part, place, change): &(u16, u16, u32)| {
                victim.anatomy.wound(part.into(), place.into(), change)
            };
            let wounds: Vec<_> = self.wounds.iter().take(MAX_WOUNDS).filter_map(wound).collect();
            let fault = (self.fault.wrapping_sub(1).into(), self.fault_seed % 4);
            victim.examine(fault, &wounds, self.question % 16);
        });
    }
}
