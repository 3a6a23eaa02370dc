//! The VM's side of a platform thread: the `JavaThread`, and the list of them.

use std::ops::Range;

use rustc_hash::FxHashSet;

use crate::damage::{DamageKind, DamageLog, Decoded};
use crate::hotspot::frames::{Anchor, Position};
use crate::hotspot::loaders::ListWalker;
use crate::space::{Address, words};
use crate::vmstructs::Vm;

/// What a thread was doing when the core was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Activity {
    /// Blocked, or in native code: its Java frames stand still.
    AtRest,
    /// In the VM or between states, where it may be in the middle of changing its frames.
    InVm,
    /// In Java code, at any instruction.
    InJava,
}

#[derive(Debug)]
pub(super) struct JavaThread<'a> {
    pub vm: &'a Vm,
    pub address: Address,
    pub activity: Activity,
    pub stack: Range<Address>,
}

/// The address of each `JavaThread`, the oldest first.
pub(super) fn list(vm: &Vm, log: &mut DamageLog) -> Decoded<Vec<Address>> {
    if vm.has_field("Threads::_thread_list") {
        let mut walker = ListWalker::new(&vm.space, "threads", vm.offset("JavaThread::_next")?);
        let newest_first = walker.walk(vm.address("Threads::_thread_list")?, log);
        return Ok(newest_first.into_iter().rev().collect());
    }
    let list = vm.static_pointer("ThreadsSMRSupport::_java_thread_list")?;
    let length = vm.space.u32(list + vm.offset("ThreadsList::_length")?)?;
    let array = vm.space.pointer(list + vm.offset("ThreadsList::_threads")?)?;
    let (mut threads, mut seen) = (Vec::new(), FxHashSet::default());
    for slot in (0..length).map(|index| array.word(index.into())) {
        match vm.space.pointer(slot).ok().and_then(Address::non_null) {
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
    pub(super) fn read(vm: &'a Vm, address: Address) -> Decoded<Self> {
        const UNINITIALISED: u32 = 0;
        const NEW: u32 = 2;
        const IN_NATIVE: u32 = 4;
        const IN_JAVA: u32 = 8;
        const BLOCKED: u32 = 10;
        // An odd state is the way out of the even one before it.
        let activity = match vm.space.u32(address + vm.offset("JavaThread::_thread_state")?)? {
            IN_NATIVE | BLOCKED => Activity::AtRest,
            state if state & !1 == IN_JAVA => Activity::InJava,
            state if state == UNINITIALISED || (NEW..=BLOCKED + 1).contains(&state) => {
                Activity::InVm
            }
            state => return Err(DamageKind::BadThread.because(format!("its state is {state}"))),
        };
        let base = vm.space.pointer(address + vm.offset("JavaThread::_stack_base")?)?;
        let size = vm.space.u64(address + vm.offset("JavaThread::_stack_size")?)?;
        Ok(Self { vm, address, activity, stack: Address(base.0.saturating_sub(size))..base })
    }

    /// The address of one of its fields.
    pub(super) fn field(&self, name: &str) -> Decoded<Address> {
        Ok(self.address + self.vm.offset(name)?)
    }

    pub(super) fn pointer(&self, name: &str) -> Decoded<Address> {
        Ok(self.vm.space.pointer(self.field(name)?)?)
    }

    /// All its words, in which to look for the fields that are not exported.
    pub(super) fn words(&self) -> Decoded<Vec<Address>> {
        let bytes = self.vm.space.bytes(self.address, self.vm.size_of("JavaThread")?)?;
        Ok(words(&bytes).map(Address).collect())
    }

    /// Its newest Java frame, if it has left Java code and has one.
    pub(super) fn last_frame(&self) -> Decoded<Option<Position>> {
        match Anchor(self.field("JavaThread::_anchor")?).frame(self.vm)? {
            Some(top) if !self.stack.contains(&top.sp) => Err(DamageKind::BadThread
                .because(format!("its last frame at {} is not on its stack", top.sp))),
            top => Ok(top),
        }
    }

    /// The kernel's id for it, once it has been started.
    pub(super) fn os_id(&self) -> Decoded<Option<u32>> {
        let Some(os_thread) = self.pointer("JavaThread::_osthread")?.non_null() else {
            return Ok(None);
        };
        Ok(Some(self.vm.space.u32(os_thread + self.vm.offset("OSThread::_thread_id")?)?))
    }
}
