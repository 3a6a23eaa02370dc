//! Damage: the simulator's catalogued faults, wounds, and blind noise.

use std::fs;
use std::path::Path;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde::Serialize;
use zgc_agent::report::Hex;
use zgc_sim::fault::{self, Fault, Record};
use zgc_sim::fixture::{CORE, Fixture};
use zgc_sim::scenario::Scenario;
use zgc_sim::{HardState, Layout, Op};

use super::noise::Noise;
use super::random_stacks::has_virtual_threads;
use super::{Anatomy, Case, Wound, random, wound};
use crate::{Edition, Error, files};

/// The files that record damage in a fixture folder, and what it did to a decoder.
pub(super) const FILES: [&str; 4] = [RECORD, Noise::FILE, wound::FILE, Damage::FINDING];
const RECORD: &str = "damage.json";

/// What to do to a fixture.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Damage {
    faults: Vec<Fault>,
    seed: u64,
    wounds: Vec<Wound>,
    noise: Noise,
    /// Whether a fault that finds nothing to hit is left out. Otherwise that is an error.
    is_lenient: bool,
}

/// What was done to a fixture.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Harm {
    /// Each piece, for people.
    pub done: Vec<String>,
    /// The objects that the damage has not cut off. Nobody knows them after noise or wounds.
    pub recoverable: Option<Vec<Hex>>,
    /// The faults that found something to hit.
    #[serde(skip)]
    pub faults: Vec<Fault>,
    #[serde(skip)]
    pub wounds: Vec<Wound>,
}

/// A heap to damage: its name as a case, its scenario, and each fault that is done to it, alone.
type Victim = (&'static str, Scenario, Vec<(Fault, Damage)>);

/// The faults that need a state of the runtime which the heap with the stacks is not in.
const OF_RUNTIME: [Fault; 5] = [
    Fault::WildSignalFrame,
    Fault::DanglingDiscovered,
    Fault::ArchivedClassPointer,
    Fault::UnloadedClassPointer,
    Fault::WildObsoletePool,
];

/// Each fault of `edition` that the layout can have. Those after edition 1 have heaps of their own.
pub(super) fn catalogue(edition: Edition, layout: Layout) -> Vec<Victim> {
    let has_chunks = has_virtual_threads(layout);
    let faults = edition.faults().iter().copied().filter(|fault| match fault {
        Fault::HugePartitionCount => layout.max_partitions() > 1,
        Fault::ThreadListCycle => layout.jdk() < 17,
        Fault::HugeThreadCount | Fault::ArchivedClassPointer => layout.jdk() >= 17,
        Fault::UnloadedClassPointer => layout.jdk() >= 13,
        Fault::HugeLockStack => HardState::LockStack.applies_to(layout),
        Fault::HugeChunk | Fault::WildChunkSp | Fault::WildChunkPc => has_chunks,
        _ => true,
    });
    let alone = faults.map(|fault| (fault, Damage { faults: vec![fault], ..Damage::default() }));
    let (first, later): (Vec<_>, _) = alone.partition(|it| Edition::FIRST.faults().contains(&it.0));
    let read = |text| {
        let mut scenario = Scenario::from_toml(text).expect("it is tested");
        scenario.layout = layout;
        scenario
    };
    let mut victims = vec![("undamaged", read(include_str!("victim.toml")), first)];
    if edition > Edition::FIRST {
        let mut stacks = read(include_str!("stacks.toml"));
        // Without virtual threads, `main` keeps the frames that would have been parked.
        let is_virtual = |op: &Op| matches!(op, Op::VirtualThread { .. } | Op::Park { .. });
        stacks.ops.retain(|op| has_chunks || !is_virtual(op));
        let (of_runtime, of_stacks) = later.into_iter().partition(|it| OF_RUNTIME.contains(&it.0));
        victims.push(("undamaged-stacks", stacks, of_stacks));
        victims.push(("undamaged-runtime", read(include_str!("runtime.toml")), of_runtime));
    }
    victims
}

/// Up to three faults, or noise, or both.
pub(super) fn random(edition: Edition, layout: Layout, seed: u64, index: u64) -> Damage {
    let faults = || vec(select(edition.faults()), 1..4);
    let mix = prop_oneof![
        2 => (faults(), Just(0)),
        2 => (Just(Vec::new()), 1..40u32),
        1 => (faults(), 1..10u32),
    ];
    // Not the stream that the heap is drawn from.
    let ((faults, words), seed) = random::sample(&(mix, any::<u32>()), layout, !seed, index);
    let seed = seed.into();
    Damage { noise: Noise::new(words, seed), is_lenient: true, faults, seed, wounds: Vec::new() }
}

impl Case {
    /// A case with `damage` done to its fixture.
    pub(crate) fn damaged(name: String, scenario: Scenario, damage: Damage) -> Self {
        Self { damage, ..Self::new(name, scenario) }
    }

    /// How many faults and wounds it has.
    pub(crate) fn pieces(&self) -> usize {
        self.damage.faults.len() + self.damage.wounds.len()
    }

    pub(crate) fn renamed(self, name: String) -> Self {
        Self { name, ..self }
    }
}

impl Damage {
    /// The file in which a campaign says what it found with a saved case.
    pub const FINDING: &str = "finding.txt";

    /// Each of the `faults` must have something to hit.
    pub fn new(faults: Vec<Fault>, seed: u64, wounds: Vec<Wound>) -> Self {
        Self { faults, seed, wounds, ..Self::default() }
    }

    pub fn is_none(&self) -> bool {
        self.faults.is_empty() && self.wounds.is_empty() && self.noise.is_none()
    }

    /// With one fault or wound fewer, or with less noise. Never none at all.
    pub fn smaller(&self) -> Vec<Self> {
        let fewer = less_one(&self.faults).map(|faults| Self { faults, ..self.clone() });
        let fewer =
            fewer.chain(less_one(&self.wounds).map(|wounds| Self { wounds, ..self.clone() }));
        let quieter = self.noise.smaller().into_iter().map(|noise| Self { noise, ..self.clone() });
        fewer.chain(quieter).filter(|damage| !damage.is_none()).collect()
    }

    /// Writes `fixture` into `dir`, damaged.
    pub fn write(&self, fixture: &Fixture, dir: &Path) -> Result<(), String> {
        let (mut faults, mut noise) = (self.faults.clone(), self.noise.clone());
        let written = loop {
            if faults.is_empty() {
                break fixture.write(dir).map_err(|error| error.to_string());
            }
            match fixture.damage(&faults, self.seed) {
                Err(fault::Error::NoTarget(idle)) if self.is_lenient => {
                    faults.retain(|fault| *fault != idle);
                }
                Err(error) => break Err(error.to_string()),
                Ok(damaged) => break damaged.write(dir).map_err(|error| error.to_string()),
            }
        };
        if faults.is_empty() && noise.is_none() && self.is_lenient {
            noise = Noise::new(1, self.seed);
        }
        written?;
        self.inflict_wounds(fixture, dir)?;
        noise.inflict(dir).map_err(|error| error.to_string())
    }

    /// The wounds may be those of a larger heap, which this one was cut down from.
    fn inflict_wounds(&self, fixture: &Fixture, dir: &Path) -> Result<(), String> {
        if self.wounds.is_empty() {
            return Ok(());
        }
        let anatomy = Anatomy::of(&fixture.core());
        let wounds = self.wounds.iter().map(|wound| anatomy.counterpart(wound));
        let wounds: Vec<_> = wounds.collect::<Option<_>>().ok_or("a wound has nothing to hit")?;
        let path = dir.join(CORE);
        let written = fs::read(&path).map_err(Error::io(&path)).and_then(|mut core| {
            wounds.iter().for_each(|wound| wound.inflict(&mut core));
            files::write(&path, core)?;
            wound::record(wounds, dir)
        });
        written.map_err(|error| error.to_string())
    }

    /// The damage that a saved fixture has had.
    pub fn recorded_in(dir: &Path) -> Result<Self, String> {
        let injuries = record(dir)?.map(|record| record.injuries).unwrap_or_default();
        Ok(Self {
            faults: injuries.iter().map(|injury| injury.fault).collect(),
            seed: injuries.first().map_or(0, |injury| injury.seed),
            wounds: wound::recorded_in(dir)?,
            noise: Noise::recorded_in(dir)?,
            is_lenient: false,
        })
    }
}

/// The list without each of its items in turn.
fn less_one<T: Clone>(items: &[T]) -> impl Iterator<Item = Vec<T>> {
    (0..items.len()).map(|at| [&items[..at], &items[at + 1..]].concat())
}

fn record(dir: &Path) -> Result<Option<Record>, String> {
    let record = dir.join(RECORD).exists().then(|| Record::read(dir));
    record.transpose().map_err(|error| error.to_string())
}

impl Harm {
    pub(super) fn recorded_in(dir: &Path) -> Result<Option<Self>, String> {
        let (record, noise) = (record(dir)?, Noise::recorded_in(dir)?);
        let wounds = wound::recorded_in(dir)?;
        let injuries = record.iter().flat_map(|record| &record.injuries);
        let faults = injuries.clone().map(|injury| injury.fault).collect();
        let mut done: Vec<_> = injuries.map(ToString::to_string).collect();
        done.extend(wounds.iter().map(Wound::to_string));
        done.extend((!noise.is_none()).then(|| noise.to_string()));
        let recoverable = record.filter(|_| noise.is_none() && wounds.is_empty());
        let recoverable = recoverable.map(|it| it.recoverable.into_iter().map(Hex).collect());

        Ok((!done.is_empty()).then_some(Self { done, recoverable, faults, wounds }))
    }

    /// Whether it is one wound and no more, so that any change in an answer is due to that.
    pub fn is_one_wound(&self) -> bool {
        self.done.len() == 1 && self.wounds.len() == 1
    }

    /// The faults and the wounded parts, without the places and values that a seed decides.
    pub fn names(&self) -> Vec<String> {
        let parts = self.wounds.iter().map(|wound| wound.part().to_owned());
        self.faults.iter().map(Fault::to_string).chain(parts).collect()
    }
}
