//! Cycles of threads that wait for one another.

use rustc_hash::FxHashMap;

use super::{LockState, Wait};
use crate::hotspot::threads::{Thread, ThreadState};

/// Threads of which each waits for a lock that the next one holds, and the last for the first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deadlock<'a>(Vec<(&'a Thread, &'a Wait)>);

impl<'a> Deadlock<'a> {
    /// Its threads, in order. One that only waits for them is not among them.
    pub fn threads(&self) -> impl Iterator<Item = &'a Thread> {
        self.0.iter().map(|&(thread, _)| thread)
    }

    /// Each of its threads, with what that waits for and the thread that holds it.
    pub fn links(&self) -> impl Iterator<Item = (&'a Thread, &'a Wait, &'a Thread)> {
        let owners = self.0.iter().cycle().skip(1);
        self.0.iter().zip(owners).map(|(&(thread, wait), &(owner, _))| (thread, wait, owner))
    }

    /// A thread waits for one other at most, so one walk from each finds every cycle.
    pub(crate) fn all(threads: &'a [Thread]) -> Vec<Self> {
        let stuck: Vec<_> = threads.iter().filter_map(|it| Some((it, lasting_wait(it)?))).collect();
        let mut unvisited: FxHashMap<_, _> = stuck.iter().map(|&it| (it.0.object, it)).collect();
        let mut deadlocks = Vec::new();
        for (first, _) in stuck {
            let (mut path, mut next) = (Vec::new(), first.object);
            while let Some((thread, wait)) = unvisited.remove(&next) {
                path.push((thread, wait));
                next = wait.owner;
            }
            let start = path.iter().position(|(thread, _)| thread.object == next);
            deadlocks.extend(start.map(|start| Self(path.split_off(start))));
        }
        deadlocks
    }
}

/// A core is not taken at a safepoint, so a thread that is on its way in or out does not count.
fn lasting_wait(thread: &Thread) -> Option<&Wait> {
    let wait = thread.wait.as_ref().filter(|wait| wait.owner.is_some())?;
    let has_stopped = match wait.lock.state {
        LockState::WaitingForClass => true,
        LockState::Parking => {
            matches!(thread.state, ThreadState::Waiting | ThreadState::TimedWaiting)
        }
        _ => thread.state == ThreadState::Blocked,
    };
    has_stopped.then_some(wait)
}

#[cfg(test)]
mod tests {
    use super::super::Lock;
    use super::super::owners::Owner;
    use super::*;
    use crate::space::Address;

    /// Thread `n` is blocked by thread `owners[n]`.
    fn blocked_by(owners: impl IntoIterator<Item = u64>) -> Vec<Thread> {
        let thread = |(own, owner)| {
            let (lock, held_by) =
                (Lock::without_object(LockState::WaitingToLock, None), Owner::Unnamed);
            let wait =
                Wait { lock, owner: Some(Address(owner)), monitor: None, in_jni: false, held_by };
            let (object, state) = (Some(Address(own)), ThreadState::Blocked);
            Thread { object, state, wait: Some(wait), ..Thread::default() }
        };
        (0..).zip(owners).map(thread).collect()
    }

    fn cycles(threads: &[Thread]) -> Vec<Vec<u64>> {
        let members = |it: &Deadlock| it.threads().map(|thread| thread.object.unwrap().0).collect();
        Deadlock::all(threads).iter().map(members).collect()
    }

    #[test]
    fn a_cycle_is_found_once_and_without_the_threads_that_lead_to_it() {
        assert_eq!(cycles(&blocked_by([2, 2, 1, 0, 99, 6, 7, 5])), [vec![2, 1], vec![5, 6, 7]]);
    }

    #[test]
    fn a_thread_that_still_runs_closes_no_cycle() {
        let mut threads = blocked_by([1, 0]);
        threads[1].state = ThreadState::Runnable;
        assert!(cycles(&threads).is_empty());
    }

    #[test]
    fn a_long_chain_needs_no_recursion() {
        let found = cycles(&blocked_by((1..50_000).chain([49_998])));
        assert_eq!(found, [[49_998, 49_999]]);
    }
}
