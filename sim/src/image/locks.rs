//! Locked mark words, and `ObjectMonitor`s.

use super::process::Process;
use crate::heap::{
    Lock, MethodKind, ObjectId, ObjectSet, Owner, SlotRole, SlotValue, Thread, WaitKind,
};
use crate::layout::profile::Locking;

const LOCK_BITS: u64 = 0b11;
const UNLOCKED: u64 = 0b01;
const INFLATED: u64 = 0b10;
const BIASED: u64 = 0b101;
/// What a `BasicLock` holds when its object has a monitor.
const UNUSED_MARK: u64 = 0b11;
/// The owner of a monitor that was inflated while its object was on another thread's lock stack.
const ANONYMOUS: u64 = 1;

impl Process<'_> {
    /// Only a reachable object is sure to be still where it was.
    pub(super) fn write_locks(&mut self, reachable: &ObjectSet) {
        let heap = self.heap;
        for (&object, lock) in heap.locks.iter().filter(|&(&object, _)| reachable.contains(object))
        {
            let offset = heap.graph.offset(object);
            let mark = heap.memory.word(offset);
            let basic_lock = self.basic_locks.get(&object).copied();
            let carrier = lock.owner.and_then(|owner| self.thread_of(owner)).map(|it| it.address);
            let can_bias = self.profile.execution.biases_locks && object.get().is_multiple_of(2);
            let (locked, displaced) = match (self.profile.locking, carrier) {
                _ if lock.is_inflated => {
                    let monitor = self.new_monitor(object, lock, mark);
                    let rest =
                        if heap.monitors_displace_marks() { monitor } else { mark & !LOCK_BITS };
                    (rest | INFLATED, UNUSED_MARK)
                }
                (Locking::Displacing, Some(thread)) if can_bias => (thread | BIASED, 0),
                (Locking::Displacing, _) => (basic_lock.unwrap_or(mark), mark),
                _ => (mark & !LOCK_BITS, 0),
            };
            if let Some(address) =
                basic_lock.filter(|_| self.profile.locking == Locking::Displacing)
            {
                self.memory.put_u64(address, displaced);
            }
            // A minimal method's lock is in the heap's bytes already.
            if mark & LOCK_BITS == UNLOCKED {
                self.memory.put_u64(heap.colours.address(offset), locked);
            }
        }
    }

    /// Whether `value` is in the slot of a monitor that its thread has yet to get.
    pub(super) fn is_entering(&self, value: SlotValue) -> bool {
        let is_blocked = |it: &&Thread| it.awaits.is_some_and(|it| it.kind == WaitKind::Entering);
        let tops = self.heap.threads.iter().filter(is_blocked).filter_map(|it| it.frames.last());
        let mut slots = tops.filter_map(|top| top.values(SlotRole::Monitor).next_back()?.root());
        slots.any(|root| Some(root) == value.root())
    }

    /// The thread that `owner` is, or that carries it.
    fn thread_of(&self, owner: Owner) -> Option<&Thread> {
        match owner {
            Owner::Platform(position) => self.heap.threads.get(position),
            Owner::Virtual(position) => {
                self.heap.threads.iter().find(|it| it.mount.is_some_and(|it| it.thread == position))
            }
        }
    }

    fn new_monitor(&mut self, object: ObjectId, lock: &Lock, mark: u64) -> u64 {
        let heap = self.heap;
        let this = self.c_heap.take_aligned(self.tables.size("ObjectMonitor"), 64);
        let [mut waiters, mut contenders] = [0_u32; 2];
        for thread in &heap.threads {
            let Some(wait) = thread.awaits.filter(|wait| wait.object == object) else { continue };
            let (count, member) = match wait.kind {
                WaitKind::Parked => continue,
                WaitKind::Notification => (&mut waiters, "_current_waiting_monitor"),
                _ => (&mut contenders, "_current_pending_monitor"),
            };
            *count += 1;
            self.set_in_thread(thread, member, this);
            let top = thread.frames.last().map(|top| heap.method(top.method).kind);
            let is_from_java = top != Some(MethodKind::Native);
            self.set_in_thread(
                thread,
                "_current_pending_monitor_is_from_java",
                is_from_java.into(),
            );
        }
        let owner = heap.monitor_owner(object).map(|it| self.owner_word(object, it, contenders));
        let direct = heap.colours.paint_good(Some(heap.graph.offset(object))).0;
        let is_counted = owner.is_some_and(|owner| owner != ANONYMOUS);
        for (member, value) in [
            ("_header", mark),
            ("_metadata", if heap.monitors_displace_marks() { mark } else { object.get().into() }),
            ("_object", if lock.handle.is_some() { self.handle(lock.handle) } else { direct }),
            ("_owner", owner.unwrap_or(0)),
            ("_recursions", if is_counted { u64::from(lock.entries) - 1 } else { 0 }),
            ("_waiters", waiters.into()),
            ("_contentions", contenders.into()),
            ("_count", contenders.into()),
        ] {
            self.set_if_present(this, &format!("ObjectMonitor::{member}"), value);
        }
        this
    }

    fn set_in_thread(&mut self, thread: &Thread, member: &str, value: u64) {
        let names = ["JavaThread", "Thread"].map(|owner| format!("{owner}::{member}"));
        self.set_any(thread.address, &[&names[0], &names[1]], value);
    }

    /// A thread that inflates another's lock knows only the `BasicLock`, or nothing of the owner.
    fn owner_word(&self, object: ObjectId, owner: Owner, contenders: u32) -> u64 {
        let (heap, thread) = (self.heap, self.thread_of(owner));
        if self.profile.locking == Locking::Displacing {
            let basic_lock = self.basic_locks.get(&object).filter(|_| contenders > 0);
            return basic_lock.copied().or(thread.map(|thread| thread.address)).unwrap_or(0);
        }
        let mut stack = thread.iter().flat_map(|thread| &thread.lock_stack);
        if stack.any(|&root| heap.root(root).target == Some(object)) {
            ANONYMOUS
        } else {
            heap.id_of(owner)
        }
    }
}
