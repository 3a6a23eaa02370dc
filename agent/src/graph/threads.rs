//! Every thread, with the virtual ones that only the heap knows of.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Graph;
use crate::damage::DamageLog;
use crate::hotspot::Universe;
use crate::hotspot::class::Class;
use crate::hotspot::locks::{self, Deadlock, Lock, LockState, Synchronizers};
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

    /// Each cycle of threads that wait for one another's locks.
    pub fn deadlocks(&self) -> Vec<Deadlock<'_>> {
        Deadlock::all(&self.threads)
    }

    /// The platform threads and the virtual threads that they carry. `damage` was met before.
    pub(crate) fn on_stacks(universe: &Universe, mut damage: DamageLog) -> Self {
        damage.merge(&universe.stacks().damage);
        let mut threads = universe.stacks().threads.clone();
        locks::name_owners(&mut threads);
        Self { threads, damage }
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
        locks::name_owners(&mut self.threads);
    }

    /// Gives each thread the `java.util.concurrent` locks that name it as their owner.
    pub(crate) fn add_synchronizers(&mut self, live: &Graph) {
        self.damage.merge(live.damage());
        let mut owned = FxHashMap::<_, Vec<_>>::default();
        let synchronizers = Synchronizers::find(&live.universe);
        let counts = synchronizers.classes().map(|class| live.counts[class.0 as usize].instances);
        let objects = live.objects().filter(|object| synchronizers.includes(object));
        for object in objects.take(counts.sum::<u64>() as usize) {
            if let Some(owner) = self.damage.salvage(synchronizers.owner(&object)).flatten() {
                owned.entry(owner).or_default().push(Lock::of(LockState::Locked, &object));
            }
        }
        for thread in &mut self.threads {
            let own = thread.object.and_then(|object| owned.remove(&object));
            thread.synchronizers = Some(own.unwrap_or_default());
        }
    }
}
