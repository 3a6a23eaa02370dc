//! The VM's side of a platform thread: the `JavaThread`, and the list of them.

use std::ops::Range;

use rustc_hash::FxHashSet;

use crate::damage::{Damage, DamageKind, DamageLog, Decoded};
use crate::hotspot::frames::{Anchor, Position};
use crate::hotspot::lists::ListWalker;
use crate::profile::{Activity, Process, ThreadList};
use crate::space::{Address, words};

#[derive(Debug)]
pub(super) struct JavaThread<'a> {
    pub process: &'a Process,
    pub address: Address,
    pub activity: Activity,
    pub stack: Range<Address>,
}

/// The address of each `JavaThread`, the oldest first.
pub(super) fn list(process: &Process, log: &mut DamageLog) -> Decoded<Vec<Address>> {
    if process.profile.hotspot.thread_list == ThreadList::Linked {
        let mut walker =
            ListWalker::new(&process.space, "threads", process.offset("JavaThread::_next")?);
        let newest_first = walker.walk(process.address("Threads::_thread_list")?, log);
        return Ok(newest_first.into_iter().rev().collect());
    }
    let list = process.static_pointer("ThreadsSMRSupport::_java_thread_list")?;
    let length = process.space.u32(list + process.offset("ThreadsList::_length")?)?;
    let array = process.space.pointer(list + process.offset("ThreadsList::_threads")?)?;
    let (mut threads, mut seen) = (Vec::new(), FxHashSet::default());
    for slot in (0..length).map(|index| array.word(index.into())) {
        match process.space.pointer(slot).ok().and_then(Address::non_null) {
            Some(thread) if seen.insert(thread) => threads.push(thread),
            Some(thread) => {
                let message = format!("the list of threads names {thread} twice");
                log.record(DamageKind::Cycle.at(slot, message));
                if slot.since(array) / 8 > 2 * threads.len() as u64 {
                    break;
                }
            }
            None => {
                let message = format!("the list of threads ends before its length of {length}");
                log.record(DamageKind::BadThread.at(list, message));
                break;
            }
        }
    }
    Ok(threads)
}

impl<'a> JavaThread<'a> {
    pub(super) fn read(process: &'a Process, address: Address) -> Decoded<Self> {
        let state = process.space.u32(address + process.offset("JavaThread::_thread_state")?)?;
        let states = process.profile.hotspot.thread_states.as_ref().map_err(Damage::clone)?;
        let Some(&(_, activity)) = states.iter().find(|known| known.0 == state) else {
            return Err(DamageKind::BadThread.because(format!("its state is {state}")));
        };
        let base = process.space.pointer(address + process.offset("JavaThread::_stack_base")?)?;
        let size = process.space.u64(address + process.offset("JavaThread::_stack_size")?)?;
        Ok(Self { process, address, activity, stack: Address(base.0.saturating_sub(size))..base })
    }

    /// The address of one of its fields.
    pub(super) fn field(&self, name: &str) -> Decoded<Address> {
        Ok(self.address + self.process.offset(name)?)
    }

    pub(super) fn pointer(&self, name: &str) -> Decoded<Address> {
        self.process.pointer(self.address, name)
    }

    /// All its words, in which to look for the fields that are not exported.
    pub(super) fn words(&self) -> Decoded<Vec<Address>> {
        let bytes = self.process.space.bytes(self.address, self.process.size_of("JavaThread")?)?;
        Ok(words(&bytes).map(Address).collect())
    }

    /// Its newest Java frame, if it has left Java code and has one.
    pub(super) fn last_frame(&self) -> Decoded<Option<Position>> {
        match Anchor(self.field("JavaThread::_anchor")?).frame(self.process)? {
            Some(top) if !self.stack.contains(&top.sp) => Err(DamageKind::BadThread
                .because(format!("its last frame at {} is not on its stack", top.sp))),
            top => Ok(top),
        }
    }

    /// Whether it is replacing a compiled frame with interpreted ones.
    pub(super) fn is_deoptimising(&self) -> bool {
        self.pointer("JavaThread::_vframe_array_head").is_ok_and(|array| !array.is_null())
    }
}

/// The kernel's id for any `Thread`, once it has been started.
pub(super) fn os_id(process: &Process, thread: Address) -> Decoded<Option<u32>> {
    let Some(os_thread) = process.pointer(thread, "JavaThread::_osthread")?.non_null() else {
        return Ok(None);
    };
    Ok(Some(process.space.u32(os_thread + process.offset("OSThread::_thread_id")?)?))
}

/// The part of a thread's allocation buffer that it has yet to use, where old objects may still show.
pub(super) fn unallocated(process: &Process, thread: Address) -> Decoded<Range<Address>> {
    let buffer = thread + process.offset("JavaThread::_tlab")?;
    let bound = |name| process.pointer(buffer, name);
    Ok(bound("ThreadLocalAllocBuffer::_top")?..bound("ThreadLocalAllocBuffer::_end")?)
}
