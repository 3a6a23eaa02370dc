//! The states of a collection that tests catch, and how a core shows each.

use std::path::Path;

use zgc_agent::report::{Generation, Phase};
use zgc_agent::{DamageLog, Forwarding, Heap, Progress};

use super::Caught;

/// Enough marked or moved objects to show that the collector has reached the workload's.
const MANY: usize = 5000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Many objects are marked. In the old or only generation, the last cycle's tables are in use.
    Marking(Generation),
    /// Many objects have moved, and others have not.
    Relocating(Generation),
    /// A page is partly compacted into itself.
    InPlace(Generation),
    /// As `Relocating`, with a thread caught running Java code. In the three above, none is.
    Busy(Generation),
    /// JDK 11 had no page to copy to, and left objects where they were.
    Pinned,
}

pub(super) enum Sighting {
    Seen,
    NotYet,
    Missed,
}

impl State {
    pub(super) fn flags(self) -> &'static [&'static str] {
        match self {
            Self::InPlace(_) => &["-XX:+ZStressRelocateInPlace"],
            _ => &[],
        }
    }

    /// The command of `workload.Main` that passes through it.
    pub(super) fn command(self) -> &'static str {
        match self {
            Self::Pinned => "squeeze",
            Self::Busy(_) => "collect-busily",
            _ => "collect",
        }
    }

    /// Whether this line of `-Xlog:gc+phases` announces its phase.
    pub(super) fn may_begin_at(self, line: &str) -> bool {
        match self {
            Self::Marking(Generation::Old) => line.contains("Pause Mark Start (Major)"),
            Self::Marking(_) => line.contains("Pause Mark Start"),
            Self::Relocating(generation) | Self::InPlace(generation) | Self::Busy(generation) => {
                let is_old = line.contains("O: ");
                line.contains("Pause Relocate Start") && is_old == (generation == Generation::Old)
            }
            Self::Pinned => line.contains("Concurrent Relocate"),
        }
    }

    pub fn holds_in(self, core: &Path) -> bool {
        matches!(self.look_for_in(core), Sighting::Seen)
    }

    pub(super) fn look_for_in(self, core: &Path) -> Sighting {
        let jvm = zgc_agent::Jvm::open(core).unwrap_or_else(|e| panic!("{}: {e}", core.display()));
        let of = |generation| Collector { heap: jvm.heap(), generation };
        let (possible, seen) = match self {
            Self::Marking(generation) => {
                let gc = of(generation);
                let healing =
                    generation == Generation::Young || gc.moved() > Caught::NODES as usize / 2;
                (gc.phase() == Phase::Mark && healing, gc.marked() > MANY)
            }
            Self::Relocating(generation) | Self::Busy(generation) => {
                let gc = of(generation);
                (gc.has_objects_to_move(), gc.moved() > MANY)
            }
            Self::InPlace(generation) => {
                let gc = of(generation);
                let sliding = |table: &Forwarding| {
                    table.progress() == Progress::Compacting
                        && gc.is_unfinished(table)
                        && gc.entries(table) > 0
                };
                (gc.has_objects_to_move(), gc.tables().any(sliding))
            }
            Self::Pinned => {
                let pinned = of(Generation::Single).tables().any(|table| table.is_in_place);
                (pinned, pinned)
            }
        };
        match (possible, possible && seen && self.suits_the_threads(&jvm)) {
            (true, true) => Sighting::Seen,
            (true, false) => Sighting::NotYet,
            (false, _) => Sighting::Missed,
        }
    }

    fn suits_the_threads(self, jvm: &zgc_agent::Jvm) -> bool {
        let any_running = jvm.live_set().unwrap().running_threads().next().is_some();
        self == Self::Pinned || any_running == matches!(self, Self::Busy(_))
    }
}

/// One generation of a heap.
struct Collector<'a> {
    heap: &'a Heap,
    generation: Generation,
}

impl Collector<'_> {
    fn phase(&self) -> Phase {
        self.heap
            .generations()
            .iter()
            .find(|state| state.generation == self.generation)
            .unwrap()
            .phase
    }

    fn tables(&self) -> impl Iterator<Item = &Forwarding> {
        self.heap.forwarding().filter(|table| table.generation == self.generation)
    }

    fn entries(&self, table: &Forwarding) -> usize {
        self.heap.relocations(table, &mut DamageLog::default()).len()
    }

    fn moved(&self) -> usize {
        self.tables().map(|table| self.entries(table)).sum()
    }

    fn marked(&self) -> usize {
        let pages = self.heap.pages().iter().filter(|page| page.generation == self.generation);
        pages
            .filter_map(|page| self.heap.live_map(page).ok()?)
            .map(|map| map.count() as usize)
            .sum()
    }

    /// A finished table is over a quarter full, and JDK 11 has no surer sign.
    fn is_unfinished(&self, table: &Forwarding) -> bool {
        table.progress() != Progress::Done && self.entries(table) as u64 <= table.slot_count / 4
    }

    fn has_objects_to_move(&self) -> bool {
        self.phase() == Phase::Relocate && self.tables().any(|table| self.is_unfinished(table))
    }
}
