//! The cases: named scenarios, random ones, and damaged fixtures of both.

mod anatomy;
mod corpus;
mod damage;
mod expected;
mod find;
mod fixture;
mod leeway;
mod noise;
mod random;
mod random_stacks;
mod select;
mod wound;

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use zgc_sim::fixture::ResolvedReferences;
use zgc_sim::scenario::{self, Scenario};
use zgc_sim::{Arch, JvmProfile, Layout};

pub use anatomy::Anatomy;
pub use corpus::{export_corpus, export_corpus_of, export_corpus_on};
pub(crate) use damage::{Damage, Harm};
pub(crate) use expected::report as expected_report;
pub(crate) use fixture::Fixture;
pub(crate) use leeway::{concede, row_sums};
pub(crate) use random::held;
pub use random::{scenarios, scenarios_of, scenarios_on};
pub use select::{Pattern, Selection, Shard};
pub use wound::Wound;

use crate::Edition;

/// How the names of generated cases start, after the layout.
const RANDOM: &str = "random-";
const DAMAGED: &str = "damaged-";

/// A recipe for one fixture.
#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    name: String,
    source: Source,
    damage: Damage,
    like: Option<JvmProfile>,
}

#[derive(Clone, Debug, PartialEq)]
enum Source {
    Scenario(Arc<Scenario>),
    /// Drawn when needed, so that a long run holds no more than the names.
    Random {
        edition: Edition,
        layout: Layout,
        arch: Arch,
        seed: u64,
        index: u64,
    },
    /// Files that are used as they are, and the scenario that they came from.
    Saved {
        dir: PathBuf,
        scenario: Arc<Scenario>,
    },
}

impl Case {
    /// A case of your own.
    pub fn new(name: impl Into<String>, scenario: Scenario) -> Self {
        let source = Source::Scenario(Arc::new(scenario));
        Self { name: name.into(), source, damage: Damage::default(), like: None }
    }

    /// Its name: the layout, a slash, and the scenario, as in `jdk25/stale-root`. Off x86-64 the
    /// architecture follows the layout, as in `jdk25-aarch64/stale-root`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether its fixture is damaged on purpose.
    pub fn is_damaged(&self) -> bool {
        !self.damage.is_none()
    }

    /// The scenario that builds its heap.
    pub fn scenario(&self) -> Scenario {
        let mut scenario = match &self.source {
            Source::Scenario(scenario) | Source::Saved { scenario, .. } => {
                Scenario::clone(scenario)
            }
            &Source::Random { edition, layout, arch, seed, index } => {
                random::moved(random::scenario(edition, layout, seed, index), arch, seed, index)
            }
        };
        if self.like.is_some() {
            // The build says where its fields are.
            scenario.like = self.like;
            scenario.fixture.shuffle_offsets = false;
            scenario.fixture.resolved_references = ResolvedReferences::Cache;
        }
        scenario
    }

    pub(crate) fn is_random(&self) -> bool {
        matches!(self.source, Source::Random { .. })
    }

    pub(crate) fn with_scenario(&self, mut scenario: Scenario) -> Self {
        // What the original said of itself need not hold for this one.
        scenario.description = format!("Cut down from {}", self.name);
        scenario.reaches.clear();
        scenario.layouts.clear();
        Self { damage: self.damage.clone(), ..Self::new(&self.name, scenario) }
    }

    /// The case with one piece of its damage undone, for each piece but a last one.
    pub(crate) fn with_less_damage(&self) -> Vec<Self> {
        let case = |damage| Self { damage, ..self.with_scenario(self.scenario()) };
        self.damage.smaller().into_iter().map(case).collect()
    }

    fn layout(&self) -> Layout {
        match &self.source {
            Source::Scenario(scenario) | Source::Saved { scenario, .. } => scenario.layout,
            Source::Random { layout, .. } => *layout,
        }
    }

    fn arch(&self) -> Arch {
        match &self.source {
            Source::Scenario(scenario) | Source::Saved { scenario, .. } => scenario.arch,
            Source::Random { arch, .. } => *arch,
        }
    }

    /// The counterpart on `arch` of one of the suite's cases, unless that cannot have it.
    pub(crate) fn on(mut self, arch: Arch) -> Option<Self> {
        if !self.layout().runs_on(arch) || ![arch, Arch::default()].contains(&self.arch()) {
            return None;
        }
        if arch == Arch::default() {
            return Some(self);
        }
        match &mut self.source {
            Source::Scenario(scenario) => *scenario = Arc::new(Scenario::clone(scenario).on(arch)),
            Source::Random { arch: own, .. } => *own = arch,
            Source::Saved { .. } => return None,
        }
        Some(Self { name: self.name.replacen('/', &format!("-{arch}/"), 1), ..self })
    }

    /// The case that its name stands for in `edition`. Only random cases differ between editions.
    fn in_edition(&self, edition: Edition) -> Self {
        let Source::Random { layout, arch, seed, index, .. } = self.source else {
            return self.clone();
        };
        let make = if self.is_damaged() { Self::randomly_damaged } else { Self::random };
        let case = make(edition, layout, seed, index).on(arch);
        case.map_or_else(|| self.clone(), |case| Self { like: self.like, ..case })
    }

    /// The named scenarios that suit `layout`, also those that are for one architecture only.
    fn named(edition: Edition, layout: Layout) -> Vec<Self> {
        static NAMED: LazyLock<Vec<scenario::Named>> = LazyLock::new(scenario::named);
        let find = |name: &String| {
            NAMED.iter().find(|named| named.name == name).expect("no scenario is ever removed")
        };
        let suitable: Vec<_> = match edition.scenarios(layout) {
            Some(names) => names.iter().map(find).collect(),
            None => NAMED.iter().filter(|named| named.scenario.suits(layout)).collect(),
        };
        let case = |named: &scenario::Named| {
            let mut scenario = named.scenario.clone();
            scenario.layout = layout;
            Self::new(format!("{layout}/{}", named.name), scenario)
        };
        suitable.into_iter().map(case).collect()
    }

    fn random(edition: Edition, layout: Layout, seed: u64, index: u64) -> Self {
        let (name, damage) = (format!("{layout}/{RANDOM}{seed}-{index}"), Damage::default());
        let source = Source::Random { edition, layout, arch: Arch::default(), seed, index };
        Self { name, source, damage, like: None }
    }

    /// One case for each fault, after the heaps that they start from, undamaged. A decoder that
    /// refuses everything fails those.
    fn catalogued_faults(edition: Edition, layout: Layout) -> Vec<Self> {
        let mut cases = Vec::new();
        for (name, scenario, faults) in damage::catalogue(edition, layout) {
            let sound = Self::new(format!("{layout}/{name}"), scenario);
            let damaged = faults.into_iter().map(|(fault, damage)| Self {
                name: format!("{layout}/fault-{fault}"),
                damage,
                ..sound.clone()
            });
            cases.extend([sound.clone()].into_iter().chain(damaged));
        }
        cases
    }

    fn randomly_damaged(edition: Edition, layout: Layout, seed: u64, index: u64) -> Self {
        Self {
            name: format!("{layout}/{DAMAGED}{seed}-{index}"),
            damage: damage::random(edition, layout, seed, index),
            ..Self::random(edition, layout, seed, index)
        }
    }

    /// The cases on these platforms whose name does not depend on a seed.
    fn fixed(edition: Edition, platforms: &[(Layout, Arch)]) -> Vec<Self> {
        let of = |&(layout, arch)| {
            let cases = [Self::named(edition, layout), Self::catalogued_faults(edition, layout)];
            cases.into_iter().flatten().filter_map(move |case| case.on(arch))
        };
        platforms.iter().flat_map(of).collect()
    }
}
