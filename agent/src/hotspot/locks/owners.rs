//! From the many ways in which the JVM names the owner of a lock, to a thread.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::LockState;
use crate::hotspot::threads::Thread;
use crate::space::Address;

/// The owner of a lock, as the JVM names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Owner {
    Nobody,
    /// Only the lock stacks and the frames can tell.
    Unnamed,
    /// A `java.lang.Thread`.
    Object(Address),
    /// A `Thread.tid`.
    Id(u64),
    /// A `JavaThread`, or a place on its stack.
    Pointer(Address),
}

/// A `JavaThread`, as far as locks go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Runner {
    pub address: Address,
    pub stack: Range<Address>,
    pub is_at_rest: bool,
    /// The objects that it has locked without a monitor.
    pub lock_stack: Vec<Address>,
}

impl Runner {
    pub(super) fn is_at(&self, pointer: Address) -> bool {
        pointer == self.address || self.stack.contains(&pointer)
    }
}

/// Gives each wait its owner, if that is among `threads`.
pub(crate) fn name_owners(threads: &mut [Thread]) {
    let index = Index::of(threads);
    let owners: Vec<_> = threads.iter().map(|thread| index.owner_for(thread)).collect();
    for (thread, owner) in threads.iter_mut().zip(owners) {
        if let Some(wait) = &mut thread.wait {
            // A thread that has just got its lock has yet to record that it no longer waits.
            wait.owner = owner.filter(|&owner| Some(owner) != thread.object);
        }
    }
}

#[derive(Default)]
struct Index<'a> {
    by_id: FxHashMap<u64, &'a Thread>,
    /// By the address of each `JavaThread`, and by the start of its stack.
    by_place: BTreeMap<Address, &'a Thread>,
    by_lock_stack: FxHashMap<Address, &'a Thread>,
    /// By the objects that their frames hold.
    by_frames: FxHashMap<Address, &'a Thread>,
}

impl<'a> Index<'a> {
    fn of(threads: &'a [Thread]) -> Self {
        let mut index = Self::default();
        for thread in threads {
            index.by_id.extend(thread.id.map(|id| (id, thread)));
            if let Some(runner) = &thread.runner {
                index.by_place.extend([(runner.address, thread), (runner.stack.start, thread)]);
                index.by_lock_stack.extend(runner.lock_stack.iter().map(|&it| (it, thread)));
            }
            let given_up = thread.wait.as_ref().map(|wait| &wait.lock).filter(|lock| {
                matches!(lock.state, LockState::WaitingOn | LockState::WaitingToRelock)
            });
            let given_up = given_up.and_then(|lock| lock.object);
            let locks = thread.frames.iter().flat_map(|frame| &frame.locks);
            let held = locks.filter(|it| it.state == LockState::Locked && it.object != given_up);
            index.by_frames.extend(held.filter_map(|lock| Some((lock.object?, thread))));
        }
        index
    }

    fn owner_for(&self, waiter: &Thread) -> Option<Address> {
        let wait = waiter.wait.as_ref()?;
        let object = wait.lock.object?;
        let holder = self.by_frames.get(&object);
        match wait.held_by {
            Owner::Nobody => None,
            Owner::Object(thread) => Some(thread),
            Owner::Id(id) => self.by_id.get(&id)?.object,
            Owner::Unnamed => self.by_lock_stack.get(&object).or(holder)?.object,
            Owner::Pointer(pointer) => {
                let (_, thread) = self.by_place.range(..=pointer).next_back()?;
                thread.runner.as_ref().filter(|runner| runner.is_at(pointer))?;
                // A carrier shares its `JavaThread` with the thread that it carries.
                holder.filter(|holder| holder.object == thread.carrier).unwrap_or(thread).object
            }
        }
    }
}
