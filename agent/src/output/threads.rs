//! The thread dump.

use rustc_hash::FxHashSet;

use crate::damage::DamageLog;
use crate::error::Error;
use crate::hotspot::threads::{Describer, Thread};
use crate::jvm::Jvm;
use crate::report;
use crate::trace::LiveSet;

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

    pub(super) fn section(&self) -> Vec<report::Thread> {
        let thread = |thread: &Thread| {
            let frames = thread.frames.iter().filter_map(|frame| {
                let method = frame.method.as_ref()?;
                let (class, method) = (method.class.clone(), method.name.clone());
                Some(report::Frame { class, method, line: frame.line })
            });
            Some(report::Thread {
                object: thread.object?.into(),
                name: thread.name.clone(),
                state: thread.state.to_string(),
                frames: frames.collect(),
                user_loader: thread.user_loader().map(Into::into),
            })
        };
        self.iter().filter_map(thread).collect()
    }
}

impl Jvm {
    /// Every live thread. Only the heap knows of virtual threads that are not mounted, so this
    /// traces it if the JVM can have any.
    pub fn threads(&self) -> Result<Threads, Error> {
        let mut all = self.threads_on_stacks()?;
        let Some(class) = self.runtime()?.0.classes.well_known("java.lang.VirtualThread") else {
            return Ok(all);
        };
        let live = self.live_set()?;
        all.damage.merge(live.damage());
        if live.counts[class.id.0 as usize].instances == 0 {
            return Ok(all);
        }
        let mounted: FxHashSet<_> = all.iter().filter_map(|thread| thread.object).collect();
        let mut describer = Describer::new(&live.runtime);
        let mut unmounted: Vec<_> = live
            .objects()
            .filter(|object| object.class.id == class.id && !mounted.contains(&object.address))
            .filter_map(|object| describer.unmounted(&object, &mut all.damage))
            .collect();
        unmounted.sort_by_key(|thread| thread.id);
        all.threads.append(&mut unmounted);
        Ok(all)
    }

    /// The platform threads and the virtual threads that they carry. This needs no trace.
    pub fn threads_on_stacks(&self) -> Result<Threads, Error> {
        let (runtime, mut damage) = self.runtime()?;
        damage.merge(&runtime.stacks().damage);
        Ok(Threads { threads: runtime.stacks().threads.clone(), damage })
    }
}

impl LiveSet {
    /// The platform threads that were caught running, whose stacks were scanned conservatively.
    /// If there are any, the set may hold a few objects that had just died.
    pub fn running_threads(&self) -> impl Iterator<Item = &Thread> {
        let threads = self.runtime.stacks().threads.iter();
        threads.filter(|thread| thread.is_running && !thread.is_virtual)
    }
}
