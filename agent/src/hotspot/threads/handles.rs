//! The slots that a thread has outside its frames.

use rustc_hash::FxHashSet;

use super::java_thread::JavaThread;
use crate::damage::{DamageKind, Decoded};
use crate::space::{Address, Budget};

const LOCK_STACK_SLOTS: u64 = 8;

/// The slots of one thread.
pub(super) struct Handles<'a> {
    pub thread: &'a JavaThread<'a>,
    pub budget: &'a Budget,
}

impl Handles<'_> {
    /// The fields that hold a reference themselves, and not through an `OopHandle`.
    pub(super) fn reference_fields(&self) -> Decoded<Vec<Address>> {
        self.thread
            .process
            .profile
            .hotspot
            .thread_oops
            .iter()
            .map(|name| self.thread.field(name))
            .collect()
    }

    /// The objects that it has locked without a monitor.
    pub(super) fn lock_stack(&self) -> Decoded<Vec<Address>> {
        if !self.thread.process.profile.hotspot.has_lock_stack {
            return Ok(Vec::new());
        }
        let locks = self.thread.field("JavaThread::_lock_stack")?;
        let base = locks + self.thread.process.offset("LockStack::_base[0]")?;
        // The top counts from the start of the thread.
        let top = self
            .thread
            .process
            .space
            .u32(locks + self.thread.process.offset("LockStack::_top")?)?;
        match (self.thread.address + top.into()).since(base) / 8 {
            count @ ..=LOCK_STACK_SLOTS => Ok((0..count).map(|index| base.word(index)).collect()),
            _ => Err(DamageKind::BadThread.because(format!("its lock stack ends at offset {top}"))),
        }
    }

    /// The handles of the VM's C++ code, which lie in an arena.
    pub(super) fn handle_area(&self) -> Decoded<Vec<Address>> {
        let (process, space) = (self.thread.process, &self.thread.process.space);
        let arena = self.thread.pointer("JavaThread::_handle_area")?;
        let data = process.size_of("Chunk")?;
        let (last, top) =
            (process.pointer(arena, "Arena::_chunk")?, process.pointer(arena, "Arena::_hwm")?);
        let (mut slots, mut seen) = (Vec::new(), FxHashSet::default());
        let mut chunk = process.pointer(arena, "Arena::_first")?;
        while !chunk.is_null() {
            let length = space.u64(chunk + process.offset("Chunk::_len")?)?;
            let used = if chunk == last { top.since(chunk + data) } else { length };
            if used > length || !seen.insert(chunk) {
                let message = format!("the chunk of its handle area at {chunk} is impossible");
                return Err(DamageKind::BadThread.because(message));
            }
            self.budget.spend(used.saturating_add(data))?;
            slots.extend((0..used / 8).map(|index| (chunk + data).word(index)));
            chunk = if chunk == last {
                Address::NULL
            } else {
                process.pointer(chunk, "Chunk::_next")?
            };
        }
        Ok(slots)
    }

    /// The JNI local references in the blocks from `first` on, without the deleted ones.
    pub(super) fn jni_locals(&self, first: Address) -> Decoded<Vec<Address>> {
        let (process, space) = (self.thread.process, &self.thread.process.space);
        let (top, next) =
            (process.offset("JNIHandleBlock::_top")?, process.offset("JNIHandleBlock::_next")?);
        // The slots come first.
        let capacity = top as u32 / 8;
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
            if used > capacity {
                let message = format!("a block of {capacity} JNI locals claims {used}");
                return Err(DamageKind::BadRoots.at(block, message));
            }
            self.budget.spend(next)?;
            slots.extend((0..used).map(|index| block.word(index.into())));
            // What follows a block that is not full is left over from earlier calls.
            if used == capacity {
                waiting.push((space.pointer(block + next)?, false));
            }
            if starts_chain {
                waiting.push((process.pointer(block, "JNIHandleBlock::_pop_frame_link")?, true));
            }
        }
        // Deleted slots are linked to each other, and in later releases tagged as well.
        let links: FxHashSet<_> = slots.iter().copied().chain([Address::NULL]).collect();
        let is_deleted = |word: Address| links.contains(&Address(word.0 & !1));
        slots.retain(|&slot| !space.pointer(slot).is_ok_and(is_deleted));
        Ok(slots)
    }
}
