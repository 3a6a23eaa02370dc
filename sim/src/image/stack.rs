//! A thread's stack: one entry frame, and interpreted frames above it.

use std::ops::Range;

use super::memory::{Arena, BLOCK};
use super::process::Process;
use super::runtime::{CALL_STUB_RETURN, INTERPRETER_RETURN};
use crate::heap::{Frame, Local, Thread};

/// The slots of an interpreted frame, in words below its frame pointer.
pub(crate) mod slot {
    pub const SENDER_SP: u64 = 1;
    pub const LAST_SP: u64 = 2;
    pub const METHOD: u64 = 3;
    pub const MIRROR: u64 = 4;
    pub const CACHE: u64 = 6;
    pub const LOCALS: u64 = 7;
    pub const BYTECODE: u64 = 8;
    pub const MONITOR_TOP: u64 = 9;
}

/// Words below an entry frame's frame pointer: its call wrapper, and its end.
const ENTRY_WRAPPER: u64 = 6;
const ENTRY_WORDS: u64 = 12;
/// Room for the C++ frames below the entry frame, and for those above the top Java frame.
const NATIVE_FRAMES: u64 = 512;
/// What a `BasicLock` holds: the mark word of an unlocked object.
const DISPLACED_MARK: u64 = 1;

/// A frame's pointers. `sp` is the unextended one: a callee's locals lie below it.
#[derive(Clone, Copy)]
pub(super) struct Activation {
    pub fp: u64,
    pub sp: u64,
}

/// Where a stack was written.
pub(super) struct Stack {
    pub range: Range<u64>,
    /// Its Java frames, from the bottom.
    pub frames: Vec<Activation>,
    /// How many of the thread's JNI locals only the entry frame leads to.
    pub saved_jni_locals: usize,
}

impl Stack {
    /// The thread's real stack pointer, which is below every Java frame.
    pub(super) fn native_sp(&self) -> u64 {
        self.frames.last().map_or(self.range.end, |top| top.sp) - NATIVE_FRAMES / 2
    }
}

/// The words that a frame takes, with its return address and saved frame pointer.
fn frame_words(frame: &Frame) -> u64 {
    (frame.locals.len() + 2 + 2 * frame.monitors.len() + frame.operands.len()) as u64
        + slot::MONITOR_TOP
}

impl Process<'_> {
    pub(super) fn write_stack(&mut self, thread: &Thread, stacks: &mut Arena) -> Stack {
        let words = ENTRY_WORDS + thread.frames.iter().map(frame_words).sum::<u64>();
        let size = (2 * NATIVE_FRAMES + 8 * words).next_multiple_of(BLOCK);
        let start = stacks.take(size);
        let mut stack =
            Stack { range: start..start + size, frames: Vec::new(), saved_jni_locals: 0 };
        let Some(bottom) = thread.frames.first() else { return stack };
        // Saved handles are processed with their frame, but the model gives all the thread's colour.
        if bottom.colour == thread.colour {
            stack.saved_jni_locals = thread.jni_locals.len() / 2;
        }
        let mut caller = self.write_entry_frame(thread, &stack);
        for (index, frame) in thread.frames.iter().enumerate() {
            let pc = if index == 0 { CALL_STUB_RETURN } else { INTERPRETER_RETURN };
            caller = self.write_frame(frame, caller, pc, index + 1 < thread.frames.len());
            stack.frames.push(caller);
        }
        self.memory.put_u64(caller.sp - 8, INTERPRETER_RETURN);
        stack
    }

    /// The wrapper's anchor stays null, which ends the stack.
    fn write_entry_frame(&mut self, thread: &Thread, stack: &Stack) -> Activation {
        let fp = stack.range.end - NATIVE_FRAMES;
        let wrapper = fp + NATIVE_FRAMES / 4;
        let handles = self.new_jni_handles(&thread.jni_locals[..stack.saved_jni_locals]);
        self.memory.put_u64(wrapper, thread.address);
        self.set(wrapper, "JavaCallWrapper::_handles", handles);
        self.memory.put_u64(fp - 8 * ENTRY_WRAPPER, wrapper);
        Activation { fp, sp: fp - 8 * ENTRY_WORDS }
    }

    fn write_frame(
        &mut self,
        frame: &Frame,
        caller: Activation,
        return_pc: u64,
        calls: bool,
    ) -> Activation {
        let locals = caller.sp - 8;
        let fp = caller.sp - 8 * (frame.locals.len() as u64 + 2);
        let monitor_top = fp - 8 * slot::MONITOR_TOP - 16 * frame.monitors.len() as u64;
        let sp = monitor_top - 8 * frame.operands.len() as u64;
        for (index, local) in (0..).zip(&frame.locals) {
            match *local {
                Local::Reference(root) => self.put_root(locals - 8 * index, root),
                Local::Bits(bits) => self.memory.put_u64(locals - 8 * index, bits),
            }
        }
        self.memory.put_words(fp, &[caller.fp, return_pc]);
        self.put_root(fp - 8 * slot::MIRROR, frame.mirror);
        for (lock, &object) in (monitor_top..).step_by(16).zip(frame.monitors.iter().rev()) {
            self.memory.put_u64(lock, DISPLACED_MARK);
            self.put_root(self.at(lock, "BasicObjectLock::_obj"), object);
        }
        for (depth, &operand) in (1..).zip(&frame.operands) {
            self.put_root(monitor_top - 8 * depth, operand);
        }

        // Later releases store links as words from the frame pointer, so that frames can move.
        let jdk = self.layout.jdk();
        let link = |address: u64, relative_since| match jdk >= relative_since {
            true => (address.wrapping_sub(fp) as i64 / 8) as u64,
            false => address,
        };
        let pool = &self.places.pools[&self.heap.class(frame.class).address];
        let method = pool.methods[frame.method];
        for (slot, value) in [
            (slot::SENDER_SP, caller.sp),
            (slot::LAST_SP, if calls { link(sp, 25) } else { 0 }),
            (slot::METHOD, method.address),
            (slot::CACHE, pool.cache),
            (slot::LOCALS, link(locals, 21)),
            (slot::BYTECODE, method.call),
            (slot::MONITOR_TOP, link(monitor_top, 25)),
        ] {
            self.memory.put_u64(fp - 8 * slot, value);
        }
        Activation { fp, sp }
    }
}
