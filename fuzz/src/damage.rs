//! A valid fixture under structured damage, so that every input gets past the ELF header.

use arbitrary::Arbitrary;
use zgc_sim::fault::Fault;
use zgc_sim::fixture::{Fixture, Options};
use zgc_sim::{Heap, Layout, Scenario, scenario};

/// Between them, these have every structure that the agent reads.
const SCENARIOS: [&str; 7] = [
    "half-evacuated",
    "in-place",
    "half-processed-stack",
    "constant-pools",
    "references",
    "medium-moved",
    "threads",
];

/// A heap to damage, with what every input would otherwise work out again.
struct Victim {
    heap: Heap,
    options: Options,
    core: Vec<u8>,
    /// The words of the core that are neither zero nor text.
    targets: Vec<usize>,
}

thread_local! {
    static VICTIMS: Vec<Victim> = victims();
}

fn victims() -> Vec<Victim> {
    let mut victims = Vec::new();
    for name in SCENARIOS {
        let mut scenario = scenario::find(name).expect("it is shipped").scenario;
        for &layout in Layout::ALL {
            scenario.layout = layout;
            if scenario.suits(layout) {
                victims.push(Victim::new(&scenario));
            }
        }
    }
    victims
}

impl Victim {
    fn new(scenario: &Scenario) -> Self {
        let (heap, options) = (scenario.run().expect("it is shipped"), scenario.fixture.clone());
        let core = Fixture::new(&heap, &options).expect("it is shipped").core();
        let is_worthy = |word: &[u8; 8]| *word != [0; 8] && !word.iter().all(u8::is_ascii_graphic);
        let words = core.as_chunks().0;
        let targets = (0..words.len()).filter(|&at| is_worthy(&words[at])).collect();
        Self { heap, options, core, targets }
    }

    fn with_fault(&self, (fault, seed): (u8, u8)) -> Option<Vec<u8>> {
        let fault = Fault::ALL[usize::from(fault) % Fault::ALL.len()];
        let fixture = Fixture::new(&self.heap, &self.options).ok()?;
        Some(fixture.damage(&[fault], seed.into()).ok()?.core)
    }
}

/// Which fixture to damage, and how.
#[derive(Arbitrary, Debug)]
pub struct Damage {
    victim: u8,
    fault: Option<(u8, u8)>,
    hits: Vec<Hit>,
}

/// A change to one of the words of the core that are not zero, or to a neighbour.
#[derive(Arbitrary, Debug)]
struct Hit {
    word: u16,
    beside: u8,
    change: Change,
}

#[derive(Arbitrary, Debug)]
enum Change {
    Set(u64),
    SetHalf(bool, u32),
    SetByte(u8, u8),
    Add(i16),
    /// Makes a pointer to the wrong thing, and so cycles and confused types.
    CopyFrom(u16),
}

impl Damage {
    /// The bytes of the damaged core.
    pub fn core(&self) -> Vec<u8> {
        VICTIMS.with(|victims| {
            let victim = &victims[usize::from(self.victim) % victims.len()];
            let faulty = self.fault.and_then(|fault| victim.with_fault(fault));
            let mut core = faulty.unwrap_or_else(|| victim.core.clone());
            self.hits.iter().for_each(|hit| hit.strike(core.as_chunks_mut().0, &victim.targets));
            core
        })
    }
}

impl Hit {
    fn strike(&self, words: &mut [[u8; 8]], targets: &[usize]) {
        let count = words.len();
        let target = |index: u16| targets[usize::from(index) % targets.len()] % count;
        let at = (target(self.word) + usize::from(self.beside / 64)) % count;
        match self.change {
            Change::Set(value) => words[at] = value.to_le_bytes(),
            Change::SetHalf(high, value) => {
                words[at].as_chunks_mut().0[usize::from(high)] = value.to_le_bytes()
            }
            Change::SetByte(byte, value) => words[at][usize::from(byte % 8)] = value,
            Change::Add(delta) => {
                words[at] = i64::from_le_bytes(words[at]).wrapping_add(delta.into()).to_le_bytes()
            }
            Change::CopyFrom(other) => words[at] = words[target(other)],
        }
    }
}
