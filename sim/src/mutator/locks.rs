//! Locking. The heap's bytes keep each mark word unlocked, and the image writes the locked one.

use super::{Hold, Mutator, Result};
use crate::heap::{ObjectId, RootId, RootKind, ThreadState};
use crate::layout::profile::Locking;

const LOCK_STACK_SLOTS: usize = 8;

impl Mutator {
    /// Whether `thread` would get the lock of `object` at once.
    pub(super) fn can_lock(&self, thread: usize, object: ObjectId) -> bool {
        let owner = self.heap.locks.get(&object).and_then(|lock| lock.owner);
        owner.is_none_or(|owner| owner == self.heap.owner_on(thread))
    }

    pub(super) fn lock(&mut self, thread: usize, object: ObjectId) {
        let owner = self.heap.owner_on(thread);
        let lock = self.heap.locks.entry(object).or_default();
        (lock.owner, lock.entries) = (Some(owner), lock.entries + 1);
        let is_reentry = lock.entries > 1;
        if lock.is_inflated || self.heap.profile.locking == Locking::Displacing {
            return;
        }
        let stack = &self.heap.threads[thread].lock_stack;
        let held: Vec<_> = stack.iter().filter_map(|&root| self.heap.root(root).target).collect();
        // The lock stack can count only reentries that follow one another.
        if is_reentry && (held.last() != Some(&object) || held == [object; LOCK_STACK_SLOTS]) {
            return self.inflate(object, Some(thread));
        }
        if held.len() == LOCK_STACK_SLOTS {
            self.inflate(held[0], Some(thread));
        }
        let root = self.new_root(RootKind::Thread, object);
        self.heap.threads[thread].lock_stack.push(root);
    }

    /// Leaves the monitor of the object in a slot of a frame that is being popped.
    pub(super) fn unlock(&mut self, thread: usize, slot: RootId) {
        let object = self.heap.root(slot).target;
        let Some((object, lock)) = object.and_then(|it| Some((it, self.heap.locks.get_mut(&it)?)))
        else {
            return;
        };
        lock.entries -= 1;
        lock.owner = lock.owner.filter(|_| lock.entries > 0);
        if lock.owner.is_none() && !lock.is_inflated {
            self.heap.locks.remove(&object);
        }
        let stack = &mut self.heap.threads[thread].lock_stack;
        let is_its = |root: &RootId| self.heap.roots[root.index()].target == Some(object);
        stack.iter().rposition(is_its).map(|position| stack.remove(position));
    }

    /// Gives an object a monitor. Only its `owner` may take it off the lock stack.
    fn inflate(&mut self, object: ObjectId, owner: Option<usize>) {
        let needs_handle = self.heap.profile.has_storage_set()
            && self.heap.locks.get(&object).is_none_or(|lock| lock.handle.is_none());
        let handle = needs_handle.then(|| self.new_root(RootKind::Weak, object));
        self.heap.storages.monitors.extend(handle);
        let lock = self.heap.locks.entry(object).or_default();
        (lock.is_inflated, lock.handle) = (true, lock.handle.or(handle));
        if let Some(thread) = owner {
            let is_other = |root: &RootId| self.heap.roots[root.index()].target != Some(object);
            self.heap.threads[thread].lock_stack.retain(is_other);
        }
    }

    /// Has a thread wait at the monitor of `object`: in `Object.wait` if it owns that, and else to
    /// enter it. It gives the thread's new state.
    pub fn block(&mut self, thread: usize, object: ObjectId) -> Result<ThreadState> {
        /// `threadStatus` in `Object.wait`.
        const IN_OBJECT_WAIT: u32 = 0x191;
        self.check_root_limit(2)?;
        self.run_on(thread);
        let owner = self.heap.locks.get(&object).and_then(|lock| lock.owner);
        let is_owner = owner == Some(self.heap.owner_on(thread));
        self.inflate(object, is_owner.then_some(thread));
        // The VM has a handle for it meanwhile, which the program cannot drop.
        self.hold_on(thread, object, Hold::Handle);
        let state = if is_owner { ThreadState::Waiting } else { ThreadState::Blocked };
        self.set_state(thread, state, if is_owner { IN_OBJECT_WAIT } else { state.in_java().1 });
        self.heap.threads[thread].awaits = Some(object);
        Ok(state)
    }
}
