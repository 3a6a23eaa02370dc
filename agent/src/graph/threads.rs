//! Every thread, with the virtual ones that only the heap knows of.

use rustc_hash::FxHashSet;

use super::Graph;
use crate::damage::DamageLog;
use crate::hotspot::Universe;
use crate::hotspot::class::Class;
use crate::hotspot::threads::{Describer, Thread};

/// Java threads, and the damage met in reading them.
#[derive(Clone, Debug)]
pub struct Threads {
    threads: Vec<Thread>,
    damage: DamageLog,
}

impl Threads {
    /// The platform threads, the oldest first and each followed by the virtual thread that it
    /// carries; then the other virtual threads, by id.
    pub fn iter(&self) -> impl Iterator<Item = &Thread> {
        self.threads.iter()
    }

    /// The damage met so far. If there is any, threads or frames may be missing.
    pub fn damage(&self) -> &DamageLog {
        &self.damage
    }

    /// The platform threads and the virtual threads that they carry. `damage` was met before.
    pub(crate) fn on_stacks(universe: &Universe, mut damage: DamageLog) -> Self {
        damage.merge(&universe.stacks().damage);
        Self { threads: universe.stacks().threads.clone(), damage }
    }

    /// Adds the virtual threads that are not mounted, which are the other instances of `class`.
    pub(crate) fn add_unmounted(&mut self, live: &Graph, class: &Class) {
        self.damage.merge(live.damage());
        if live.counts[class.id.0 as usize].instances == 0 {
            return;
        }
        let mounted: FxHashSet<_> = self.iter().filter_map(|thread| thread.object).collect();
        let mut describer = Describer::new(&live.universe);
        let mut unmounted: Vec<_> = live
            .objects()
            .filter(|object| object.class.id == class.id && !mounted.contains(&object.address))
            .filter_map(|object| describer.unmounted(&object, &mut self.damage))
            .collect();
        unmounted.sort_by_key(|thread| thread.id);
        self.threads.append(&mut unmounted);
    }
}
