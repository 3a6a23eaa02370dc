//! The truth of locks: who holds which, and who waits for whom.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::HardState;
use super::builder::TruthBuilder;
use crate::code::scope_of_monitor;
use crate::heap::{self, Frame, ObjectId, Owner, SlotRole, SlotValue};

/// What one thread holds and waits for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Locks {
    /// The address of its `java.lang.Thread`.
    pub thread: u64,
    /// The monitors that its frames have entered, the latest first.
    pub monitors: Vec<Monitor>,
    /// The address of each `java.util.concurrent` lock that it owns.
    pub synchronizers: Vec<u64>,
    /// What it waits for.
    pub wait: Option<Wait>,
    /// Whether that wait leads, from owner to owner, back to this thread.
    pub is_deadlocked: bool,
}

/// A monitor that a frame has entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Monitor {
    /// How many of the thread's frames are older.
    pub frame: u32,
    /// The address of its object.
    pub object: u64,
}

/// What keeps a thread from running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Wait {
    /// How it waits.
    pub kind: WaitKind,
    /// The address of the monitor's object, or of the synchronizer.
    pub object: u64,
    /// The address of the thread that has that lock, unless the wait is for a notification.
    pub owner: Option<u64>,
}

/// How a thread waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum WaitKind {
    /// To enter a monitor.
    Entering,
    /// In `Object.wait`.
    Waiting,
    /// In `LockSupport.park`.
    Parked,
}

/// A frame, and the stack chunk that it is frozen in.
type Placed<'a> = (&'a Frame, Option<ObjectId>);

impl TruthBuilder<'_> {
    pub fn locks(&self) -> Vec<Locks> {
        let mut all: Vec<_> = self.owners().filter_map(|owner| self.locks_of(owner)).collect();
        all.retain(|it| it.wait.is_some() || it.monitors.len() + it.synchronizers.len() > 0);
        let held_up_by: BTreeMap<_, _> =
            all.iter().filter_map(|it| Some((it.thread, it.wait?.owner?))).collect();
        for locks in &mut all {
            let chain = std::iter::successors(Some(&locks.thread), |it| held_up_by.get(it));
            locks.is_deadlocked =
                chain.skip(1).take(held_up_by.len()).any(|&it| it == locks.thread);
        }
        all
    }

    pub fn lock_states(&self) -> Vec<HardState> {
        let mut states = Vec::new();
        for owner in self.owners() {
            match self.awaited_by(owner).map(|wait| wait.kind) {
                Some(heap::WaitKind::Parked) => states.push(HardState::ParkedAtLock),
                Some(heap::WaitKind::Entering) => {
                    states.push(HardState::EnteringMonitor);
                    states.extend(
                        self.runner(owner).is_none().then_some(HardState::UnmountedAtMonitor),
                    );
                }
                _ => {}
            }
        }
        states
            .extend(self.locks().iter().any(|it| it.is_deadlocked).then_some(HardState::Deadlock));
        states
    }

    fn owners(&self) -> impl Iterator<Item = Owner> {
        let platform = (0..self.heap.threads.len()).map(Owner::Platform);
        platform.chain(self.listed_virtual_threads().map(Owner::Virtual))
    }

    /// The `JavaThread` whose newest frames are those of `owner`.
    fn runner(&self, owner: Owner) -> Option<&heap::Thread> {
        let mut positions = 0..self.heap.threads.len();
        positions.find(|&it| self.heap.owner_on(it) == owner).map(|it| &self.heap.threads[it])
    }

    fn awaited_by(&self, owner: Owner) -> Option<heap::Wait> {
        match (self.runner(owner), owner) {
            (Some(runner), _) => runner.awaits,
            (None, Owner::Virtual(position)) => self.heap.virtual_threads[position].awaits,
            (None, Owner::Platform(_)) => None,
        }
    }

    fn locks_of(&self, owner: Owner) -> Option<Locks> {
        let (object, wait) = (self.heap.object_of(owner)?, self.awaited_by(owner));
        let mut monitors = self.monitors_in(&self.frames_of(owner));
        monitors.pop_if(|_| wait.is_some_and(|wait| wait.kind == heap::WaitKind::Entering));
        monitors.reverse();
        let owned = self.heap.synchronizers.values().filter(|it| it.owner == object);
        Some(Locks {
            thread: self.address(object),
            monitors,
            synchronizers: owned.map(|it| self.address(it.object)).collect(),
            wait: wait.map(|wait| self.wait(wait)),
            is_deadlocked: false,
        })
    }

    fn wait(&self, heap::Wait { kind, object }: heap::Wait) -> Wait {
        let heap = self.heap;
        let (kind, owner) = match kind {
            heap::WaitKind::Notification => (WaitKind::Waiting, None),
            heap::WaitKind::Parked => {
                let lock = heap.synchronizers.values().find(|it| it.object == object);
                (WaitKind::Parked, lock.map(|it| it.owner))
            }
            heap::WaitKind::Entering | heap::WaitKind::EnteringUnlisted => {
                (WaitKind::Entering, heap.monitor_owner(object).and_then(|it| heap.object_of(it)))
            }
        };
        let owner = owner.filter(|&it| self.reachable.contains(it)).map(|it| self.address(it));
        Wait { kind, object: self.address(object), owner }
    }

    /// From the bottom. A carrier holds no monitors.
    fn frames_of(&self, owner: Owner) -> Vec<Placed<'_>> {
        let mut frames = Vec::new();
        if let Owner::Virtual(position) = owner {
            for &chunk in &self.heap.virtual_threads[position].chunks {
                let chunk = &self.heap.chunks[chunk];
                frames.extend(chunk.frozen().iter().map(|frame| (frame, chunk.object)));
            }
        }
        if let Some(runner) = self.runner(owner) {
            let first = runner.mount.map_or(0, |mount| mount.frame + 1);
            frames.extend(runner.frames[first..].iter().map(|frame| (frame, None)));
        }
        frames
    }

    /// The earliest first.
    fn monitors_in(&self, frames: &[Placed<'_>]) -> Vec<Monitor> {
        let (heap, mut monitors, mut older) = (self.heap, Vec::new(), 0);
        for &(frame, chunk) in frames {
            let (count, scopes) = (frame.count(SlotRole::Monitor), heap.methods_of(frame).count());
            for (index, value) in frame.values(SlotRole::Monitor).enumerate() {
                let object = match value {
                    SlotValue::Frozen(slot) => chunk.and_then(|it| heap.graph.edges(it)[slot]),
                    _ => self.held_by(value.root()),
                };
                let frame = (older + scope_of_monitor(index, count as usize, scopes)) as u32;
                monitors.extend(object.map(|it| Monitor { frame, object: self.address(it) }));
            }
            older += scopes;
        }
        monitors
    }
}
