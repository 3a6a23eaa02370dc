//! The slots that a thread has outside its frames.

use rustc_hash::FxHashSet;

use super::java_thread::JavaThread;
use crate::damage::{DamageKind, Decoded};
use crate::space::{Address, Budget};

const JNI_BLOCK_SLOTS: u32 = 32;
/// Bytes after `JNIHandleBlock::_next`: the chain that `PushLocalFrame` has put aside.
const JNI_OUTER_FRAME: u64 = 16;
/// Bytes before `_stack_base`: the address of the thread's `HandleArea`.
const HANDLE_AREA: u64 = 16;
/// In a chunk of an arena, after the link to the next.
const CHUNK_LENGTH: u64 = 8;
/// Bytes before `_current_pending_monitor`: the result of a call into the VM, where not exported.
const VM_RESULT: u64 = 32;
const LOCK_STACK_SLOTS: u64 = 8;

impl JavaThread<'_> {
    /// The fields that hold a reference themselves, and not through an `OopHandle`.
    pub(super) fn reference_fields(&self) -> Decoded<Vec<Address>> {
        let names = [
            "JavaThread::_threadObj",
            "JavaThread::_vm_result",
            "JavaThread::_exception_oop",
            "JavaThread::_pending_async_exception",
            "ThreadShadow::_pending_exception",
        ];
        let direct = names.into_iter().filter(|name| self.vm.type_of(name) == Some("oop"));
        let mut slots = direct.map(|name| self.field(name)).collect::<Decoded<Vec<_>>>()?;
        if !self.vm.has_field("JavaThread::_vm_result") {
            slots.push(self.field("JavaThread::_current_pending_monitor")? - VM_RESULT);
        }
        Ok(slots)
    }

    /// The objects that it has locked without a monitor.
    pub(super) fn lock_stack(&self) -> Decoded<Vec<Address>> {
        if !self.vm.has_field("JavaThread::_lock_stack") {
            return Ok(Vec::new());
        }
        let locks = self.field("JavaThread::_lock_stack")?;
        let base = locks + self.vm.offset("LockStack::_base[0]")?;
        // The top counts from the start of the thread.
        let top = self.vm.space.u32(locks + self.vm.offset("LockStack::_top")?)?;
        match (self.address + top.into()).since(base) / 8 {
            count @ ..=LOCK_STACK_SLOTS => Ok((0..count).map(|index| base.word(index)).collect()),
            _ => Err(DamageKind::BadThread.because(format!("its lock stack ends at offset {top}"))),
        }
    }

    /// The handles of the VM's C++ code, which lie in an arena that vmStructs leaves out.
    pub(super) fn handle_area(&self, budget: &Budget) -> Decoded<Vec<Address>> {
        let space = &self.vm.space;
        let arena = space.pointer(self.field("JavaThread::_stack_base")? - HANDLE_AREA)?;
        // JDK 24 put one more word in front of an arena's pointers, and 25 of a chunk's data.
        let pointers = arena + if self.vm.release < 24 { 8 } else { 16 };
        let data = if self.vm.release < 25 { 16 } else { 24 };
        let (last, top) = (space.pointer(pointers.word(1))?, space.pointer(pointers.word(2))?);
        let (mut slots, mut seen) = (Vec::new(), FxHashSet::default());
        let mut chunk = space.pointer(pointers)?;
        while !chunk.is_null() {
            let length = space.u64(chunk + CHUNK_LENGTH)?;
            let used = if chunk == last { top.since(chunk + data) } else { length };
            if used > length || !seen.insert(chunk) {
                let message = format!("the chunk of its handle area at {chunk} is impossible");
                return Err(DamageKind::BadThread.because(message));
            }
            budget.spend(used.saturating_add(data))?;
            slots.extend((0..used / 8).map(|index| (chunk + data).word(index)));
            chunk = if chunk == last { Address::NULL } else { space.pointer(chunk)? };
        }
        Ok(slots)
    }

    /// The JNI local references in the blocks from `first` on, without the deleted ones.
    pub(super) fn jni_locals(&self, first: Address, budget: &Budget) -> Decoded<Vec<Address>> {
        let (vm, space) = (self.vm, &self.vm.space);
        let (top, next) = (vm.offset("JNIHandleBlock::_top")?, vm.offset("JNIHandleBlock::_next")?);
        let (mut slots, mut blocks) = (Vec::new(), FxHashSet::default());
        let mut waiting = vec![(first, true)];
        while let Some((block, starts_chain)) = waiting.pop() {
            if block.is_null() {
                continue;
            }
            if !blocks.insert(block) {
                return Err(DamageKind::Cycle.at(block, "a chain of JNI locals leads back here"));
            }
            let used = space.u32(block + top)?;
            if used > JNI_BLOCK_SLOTS {
                let message = format!("a block of {JNI_BLOCK_SLOTS} JNI locals claims {used}");
                return Err(DamageKind::BadRoots.at(block, message));
            }
            budget.spend(next)?;
            slots.extend((0..used).map(|index| block.word(index.into())));
            // What follows a block that is not full is left over from earlier calls.
            if used == JNI_BLOCK_SLOTS {
                waiting.push((space.pointer(block + next)?, false));
            }
            if starts_chain {
                waiting.push((space.pointer(block + next + JNI_OUTER_FRAME)?, true));
            }
        }
        // Deleted slots are linked to each other, and in later releases tagged as well.
        let links: FxHashSet<_> = slots.iter().copied().chain([Address::NULL]).collect();
        let is_deleted = |word: Address| links.contains(&Address(word.0 & !1));
        slots.retain(|&slot| !space.pointer(slot).is_ok_and(is_deleted));
        Ok(slots)
    }
}
