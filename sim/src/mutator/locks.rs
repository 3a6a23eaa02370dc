//! Locking. The heap's bytes keep each mark word unlocked, and the image writes the locked one.

use super::{Hold, Mutator, Result};
use crate::heap::{
    ObjectId, RootId, RootKind, SlotRole, SlotValue, Synchronizer, ThreadState, Wait, WaitKind,
};
use crate::layout::profile::Locking;

const LOCK_STACK_SLOTS: usize = 8;

pub(super) const OWNABLE: &str = "java.util.concurrent.locks.AbstractOwnableSynchronizer";
const QUEUED: &str = "java.util.concurrent.locks.AbstractQueuedSynchronizer";
const SYNC: &str = "java.util.concurrent.locks.ReentrantLock$Sync";
const NONFAIR_SYNC: &str = "java.util.concurrent.locks.ReentrantLock$NonfairSync";

/// The superclass and the fields of a class that a `ReentrantLock` needs.
pub(super) fn library_class(name: &str) -> Option<(&'static str, &'static str)> {
    Some(match name {
        OWNABLE => ("Object", "Thread exclusiveOwnerThread"),
        QUEUED => (OWNABLE, "int state"),
        SYNC => (QUEUED, ""),
        NONFAIR_SYNC => (SYNC, ""),
        _ => return None,
    })
}

impl Mutator {
    /// Whether `thread` would get the lock of `object` at once.
    pub(super) fn can_lock(&self, thread: usize, object: ObjectId) -> bool {
        let owner = self.heap.locks.get(&object).and_then(|lock| lock.owner);
        owner.is_none_or(|owner| owner == self.heap.owner_on(thread))
            && !self.heap.has_locked_header(object)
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
    /// enter it. It gives the thread's new state, unless a minimal method has had the lock.
    pub fn block(&mut self, thread: usize, object: ObjectId) -> Result<Option<ThreadState>> {
        if self.heap.has_locked_header(object) {
            return Ok(None);
        }
        self.check_root_limit(2)?;
        self.run_on(thread);
        let owner = self.heap.locks.get(&object).and_then(|lock| lock.owner);
        let is_owner = owner == Some(self.heap.owner_on(thread));
        self.inflate(object, is_owner.then_some(thread));
        // The VM has a handle for it meanwhile, which the program cannot drop.
        self.hold_on(thread, object, Hold::Handle);
        let kind = if is_owner { WaitKind::Notification } else { WaitKind::EnteringUnlisted };
        Ok(Some(self.begin_wait(thread, Wait { kind, object })))
    }

    /// Blocks a thread at the innermost monitor of its top frame, which another thread has.
    pub(super) fn contend(&mut self, thread: usize, object: ObjectId) {
        self.inflate(object, None);
        self.begin_wait(thread, Wait { kind: WaitKind::Entering, object });
    }

    /// Has a thread take the `ReentrantLock` called `name`, which is made if there is none, or park
    /// if another thread has it. It says whether the thread got it.
    pub fn acquire(&mut self, thread: usize, name: &str) -> Result<bool> {
        self.check_root_limit(1)?;
        self.run_on(thread);
        let Some(own) = self.heap.object_of(self.heap.owner_on(thread)) else { return Ok(false) };
        let mut lock = match self.heap.synchronizers.get(name) {
            Some(&known) => known,
            None => self.new_synchronizer(name, own)?,
        };
        if lock.owner != own {
            self.set_reference(own, "parkBlocker", Some(lock.object));
            self.begin_wait(thread, Wait { kind: WaitKind::Parked, object: lock.object });
            return Ok(false);
        }
        lock.entries += 1;
        self.set_primitive(lock.object, "state", lock.entries.into());
        self.heap.synchronizers.insert(name.to_owned(), lock);
        Ok(true)
    }

    /// It has a root that the program cannot drop.
    fn new_synchronizer(&mut self, name: &str, owner: ObjectId) -> Result<Synchronizer> {
        let class = self.class_named(NONFAIR_SYNC)?;
        let object = self.allocate_for_vm(class, 0)?;
        self.set_reference(object, "exclusiveOwnerThread", Some(owner));
        let root = self.new_root(RootKind::JniGlobal, object);
        self.heap.storages.jni_global.push(root);
        self.heap.graph.names.entry(name.to_owned()).or_insert(object);
        Ok(Synchronizer { object, owner, entries: 0 })
    }

    fn begin_wait(&mut self, thread: usize, wait: Wait) -> ThreadState {
        /// `threadStatus` in `Object.wait`.
        const IN_OBJECT_WAIT: u32 = 0x191;
        let state = match wait.kind {
            WaitKind::Entering | WaitKind::EnteringUnlisted => ThreadState::Blocked,
            WaitKind::Notification | WaitKind::Parked => ThreadState::Waiting,
        };
        let is_in_wait = wait.kind == WaitKind::Notification;
        self.set_state(thread, state, if is_in_wait { IN_OBJECT_WAIT } else { state.in_java().1 });
        self.heap.threads[thread].awaits = Some(wait);
        state
    }

    /// A thread whose top frame is up to date gives up waiting, and goes on without the lock.
    pub(super) fn end_wait(&mut self, thread: usize) {
        let Some(wait) = self.heap.threads[thread].awaits.take() else { return };
        self.set_runnable(thread);
        match wait.kind {
            WaitKind::Entering => {
                let top = self.heap.threads[thread].frames.last();
                let slot = top.and_then(|top| top.values(SlotRole::Monitor).next_back());
                if let Some(root) = slot.and_then(SlotValue::root) {
                    self.collector().store_root(root, None);
                }
            }
            WaitKind::Parked => {
                if let Some(own) = self.heap.object_of(self.heap.owner_on(thread)) {
                    self.set_reference(own, "parkBlocker", None);
                }
            }
            WaitKind::EnteringUnlisted | WaitKind::Notification => {}
        }
    }
}
