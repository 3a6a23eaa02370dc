//! A thread's stack: one entry frame, and Java frames above it.

use std::ops::Range;

use super::memory::{Arena, BLOCK};
use super::process::Process;
use super::runtime::{CALL_STUB_RETURN, INTERPRETER_RETURN};
use crate::heap::{Frame, FrameKind, Thread};

/// Room for the C++ frames below the entry frame, and for those above the top Java frame.
const NATIVE_FRAMES: u64 = 512;

/// A frame's pointers. `sp` is the unextended one: a callee's locals lie below it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Activation {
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

impl Process<'_> {
    pub(super) fn write_stack(&mut self, thread: &Thread, stacks: &mut Arena) -> Stack {
        let frames = thread.frames.iter().map(|frame| self.frame_words(frame));
        let words = self.heap.arch.entry.end + frames.sum::<u64>();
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
            let calls = index + 1 < thread.frames.len();
            caller = match frame.kind {
                FrameKind::Interpreted => self.write_interpreted_frame(frame, caller, pc, calls),
            };
            stack.frames.push(caller);
        }
        self.memory.put_u64(caller.sp - 8, INTERPRETER_RETURN);
        stack
    }

    /// The words that a frame takes, with its return address and saved frame pointer.
    fn frame_words(&self, frame: &Frame) -> u64 {
        match frame.kind {
            FrameKind::Interpreted => self.interpreted_frame_words(frame),
        }
    }

    /// The wrapper's anchor stays null, which ends the stack.
    fn write_entry_frame(&mut self, thread: &Thread, stack: &Stack) -> Activation {
        let fp = stack.range.end - NATIVE_FRAMES;
        let wrapper = fp + NATIVE_FRAMES / 4;
        let handles = self.new_jni_handles(&thread.jni_locals[..stack.saved_jni_locals]);
        self.set(wrapper, "JavaCallWrapper::_thread", thread.address);
        self.set(wrapper, "JavaCallWrapper::_handles", handles);
        self.memory.put_u64(fp - 8 * self.heap.arch.entry.call_wrapper, wrapper);
        Activation { fp, sp: fp - 8 * self.heap.arch.entry.end }
    }
}
