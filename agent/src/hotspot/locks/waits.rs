//! What a thread waits for.

use std::cell::OnceCell;

use super::monitors::{Mark, MonitorReader};
use super::owners::{Owner, Runner};
use super::{LockState, Synchronizers, Wait};
use crate::damage::Decoded;
use crate::hotspot::Universe;
use crate::hotspot::oop::Oop;
use crate::hotspot::threads::{Thread, ThreadState};
use crate::profile::Monitors;
use crate::space::Address;

/// Finds what threads wait for, once their frames are listed.
pub(crate) struct Waits<'a> {
    universe: &'a Universe,
    monitors: MonitorReader<'a>,
    synchronizers: OnceCell<Synchronizers>,
}

impl<'a> Waits<'a> {
    pub(crate) fn new(universe: &'a Universe) -> Self {
        Self { universe, monitors: MonitorReader::new(universe), synchronizers: OnceCell::new() }
    }

    /// For the thread that `runner` runs. `words` are those of that `JavaThread`.
    pub(crate) fn add_running(
        &self,
        thread: &mut Thread,
        runner: Runner,
        words: &[Address],
    ) -> Decoded<()> {
        let (address, is_at_rest) = (runner.address, runner.is_at_rest);
        thread.runner = Some(runner);
        let mut wait = if is_at_rest { self.for_class(address, words) } else { None };
        if wait.is_none() {
            wait = self.at_monitor(thread, address)?;
        }
        // A thread spins for a while before it records the monitor that it is entering. The mark
        // word is changing just then, so it is no damage if that leads nowhere.
        if wait.is_none() && !is_at_rest {
            wait = self.entering(thread).unwrap_or_default();
        }
        self.settle(thread, wait)
    }

    /// For a virtual thread that is not mounted, whose newest method was called on `receiver`.
    pub(crate) fn add_unmounted(
        &self,
        thread: &mut Thread,
        receiver: impl FnOnce() -> Option<Oop<'a>>,
    ) -> Decoded<()> {
        let newest = thread.frames.first().and_then(|frame| frame.method.as_ref());
        let is_waiting = matches!(thread.state, ThreadState::Waiting | ThreadState::TimedWaiting);
        let wait = match newest.filter(|method| method.is_object_wait()).and_then(|_| receiver()) {
            Some(object) => {
                let state =
                    if is_waiting { LockState::WaitingOn } else { LockState::WaitingToRelock };
                let monitor = self.monitors.mark(&object)?.monitor();
                Some(self.wait_at(state, &object, monitor)?)
            }
            None if is_waiting => None,
            None => self.entering(thread)?,
        };
        self.settle(thread, wait)
    }

    /// Gives a thread its wait, or else its blocker's, and tells that in its newest frame.
    fn settle(&self, thread: &mut Thread, wait: Option<Wait>) -> Decoded<()> {
        thread.wait = if wait.is_some() { wait } else { self.parked(thread)? };
        if let (Some(Wait { lock, .. }), Some(newest)) = (&thread.wait, thread.frames.first_mut()) {
            // A frame lists a monitor before it has it.
            let listed = newest.locks.iter_mut().find(|it| it.object == lock.object);
            match listed.filter(|_| lock.state == LockState::WaitingToLock) {
                Some(listed) => listed.state = lock.state,
                None => newest.locks.insert(0, lock.clone()),
            }
        }
        Ok(())
    }

    /// The wait at a monitor that the `JavaThread` at `runner` has recorded.
    fn at_monitor(&self, thread: &Thread, runner: Address) -> Decoded<Option<Wait>> {
        let process = &self.universe.process;
        if process.profile.locking.monitors == Monitors::Undescribed {
            return Ok(None);
        }
        let recorded = |name| process.pointer(runner, name).map(Address::non_null);
        let waiting = recorded("JavaThread::_current_waiting_monitor")?;
        let (monitor, state) = match (waiting, recorded("JavaThread::_current_pending_monitor")?) {
            (Some(monitor), _) if thread.state == ThreadState::Blocked => {
                (monitor, LockState::WaitingToRelock)
            }
            (Some(monitor), _) => (monitor, LockState::WaitingOn),
            (None, Some(monitor)) => (monitor, LockState::WaitingToLock),
            (None, None) => return Ok(None),
        };
        let Some(object) = self.monitors.object(monitor)? else { return Ok(None) };
        let from_java = process.offset("JavaThread::_current_pending_monitor_is_from_java")?;
        let in_jni =
            state == LockState::WaitingToLock && process.space.u8(runner + from_java)? == 0;
        Ok(Some(Wait { in_jni, ..self.wait_at(state, &object, Some(monitor))? }))
    }

    /// The wait for the innermost monitor of a thread's newest frame, if the thread lacks that.
    fn entering(&self, thread: &Thread) -> Decoded<Option<Wait>> {
        let innermost = thread.frames.first().and_then(|frame| frame.locks.first());
        let innermost = innermost.filter(|lock| lock.state == LockState::Locked);
        let Some(address) = innermost.and_then(|lock| lock.object) else { return Ok(None) };
        let object = self.universe.object(address)?;
        let mark = self.monitors.mark(&object)?;
        let wait = self.wait_at(LockState::WaitingToLock, &object, mark.monitor())?;
        let has_it = match (mark, wait.held_by, &thread.runner) {
            (Mark::Unlocked, ..) | (_, Owner::Nobody, _) => false,
            (_, Owner::Id(id), _) => thread.id == Some(id),
            (_, _, Some(runner)) if runner.lock_stack.contains(&address) => true,
            (Mark::Locked(pointer) | Mark::Biased(pointer), _, Some(runner))
            | (_, Owner::Pointer(pointer), Some(runner)) => runner.is_at(pointer),
            _ => thread.state != ThreadState::Blocked,
        };
        Ok((!has_it).then_some(wait))
    }

    fn wait_at(
        &self,
        state: LockState,
        object: &Oop<'_>,
        monitor: Option<Address>,
    ) -> Decoded<Wait> {
        let owner = match monitor {
            _ if state == LockState::WaitingOn => Owner::Nobody,
            Some(monitor) => self.monitors.owner(monitor)?,
            None => Owner::Unnamed,
        };
        Ok(Wait { monitor, ..Wait::new(state, object, owner) })
    }

    /// The member that names the class is not exported. But nothing else in a `JavaThread` leads to
    /// a class that another thread is initializing.
    fn for_class(&self, runner: Address, words: &[Address]) -> Option<Wait> {
        let universe = self.universe;
        let classes = words.iter().filter_map(|&word| universe.classes.at(word));
        classes.filter(|class| !class.is_array()).find_map(|class| {
            let other = universe.process.pointer(class.address, "InstanceKlass::_init_thread");
            let other = other.ok()?.non_null().filter(|&other| other != runner)?;
            let mirror = universe.mirror(class).ok()??;
            Some(Wait::new(LockState::WaitingForClass, &mirror, Owner::Pointer(other)))
        })
    }

    fn parked(&self, thread: &Thread) -> Decoded<Option<Wait>> {
        let Some(object) = thread.object else { return Ok(None) };
        let Some(blocker) = self.universe.object(object)?.object_field("parkBlocker")? else {
            return Ok(None);
        };
        let synchronizers = self.synchronizers.get_or_init(|| Synchronizers::find(self.universe));
        let owner = synchronizers.owner(&blocker)?.map_or(Owner::Nobody, Owner::Object);
        Ok(Some(Wait::new(LockState::Parking, &blocker, owner)))
    }
}
