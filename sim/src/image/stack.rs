//! A thread's stack: Java frames, and the frames through which they are entered and left.

use std::ops::Range;

use super::code_cache::FRAME_DATA;
use super::frames::{Home, Link};
use super::memory::{Arena, BLOCK};
use super::process::Process;
use crate::code::Stub;
use crate::heap::{
    Activation, Entry, Frame, MethodKind, Mount, NATIVE_FRAMES, Outside, SlotRole, SlotValue,
    Thread,
};
use crate::layout::arch::Registers;

/// Where a stack was written.
pub(super) struct Stack {
    pub range: Range<u64>,
    /// Its Java frames, from the bottom.
    pub frames: Vec<Activation>,
    /// How many of the thread's JNI locals only the first entry frame leads to.
    pub saved_jni_locals: usize,
    pub anchor: Anchor,
    /// Those of its top frame, if that is running.
    pub registers: Option<Registers>,
}

/// A `JavaFrameAnchor`: where Java code was left. It is all zeros if it was not.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Anchor {
    sp: u64,
    fp: u64,
    pc: u64,
}

impl Stack {
    /// The real stack pointer of a thread at rest, which is below every Java frame.
    pub(super) fn native_sp(&self) -> u64 {
        self.frames.last().map_or(self.range.end, Activation::lowest) - NATIVE_FRAMES / 2
    }
}

impl Process<'_> {
    pub(super) fn write_stack(&mut self, thread: &Thread, id: u32, stacks: &mut Arena) -> Stack {
        let mut stack = self.place_stack(thread, stacks);
        let mut home = Home::Stack { registers: None };
        let (mut link, mut anchor) = (Link::default(), Anchor::default());
        for (index, (frame, at)) in thread.frames.iter().zip(&stack.frames).enumerate() {
            if let Some([fp, sp]) = at.entry {
                let mut saved: Vec<_> =
                    frame.values(SlotRole::SavedHandle).filter_map(SlotValue::root).collect();
                saved.extend(
                    &thread.jni_locals[..if index == 0 { stack.saved_jni_locals } else { 0 }],
                );
                let handles = self.new_jni_handles(&saved, &[]);
                link = self.write_entry_frame(thread, frame, [fp, sp], handles, anchor);
            }
            let calls = thread.frames.get(index + 1).is_some_and(|next| next.entry == Entry::Java);
            let caller = link;
            link = self.write_frame(frame, at, (caller, calls), &home);
            if let Some(mount) = thread.mount.filter(|mount| mount.frame == index) {
                link = self.write_continuation_entry(thread, mount, at, link);
            }
            match thread.running_at().filter(|_| index + 1 == thread.frames.len()) {
                Some(point) => {
                    stack.registers = Some(self.registers_at(thread, frame, at, point, caller))
                }
                // HotSpot often leaves the pc out of an anchor, since it is the word below sp too.
                None if !calls => anchor = self.leave_java(frame, at, link, id.is_multiple_of(2)),
                None => {}
            }
        }
        if stack.registers.is_none() {
            stack.anchor = anchor;
        }
        home = Home::Stack { registers: stack.registers.as_mut() };
        self.write_slots(&thread.frames, &stack.frames, &mut home);
        stack
    }

    fn place_stack(&mut self, thread: &Thread, stacks: &mut Arena) -> Stack {
        /// Any end of a stack will do to learn its depth.
        const HIGH: u64 = 1 << 46;
        let continuation = thread.mount.map(|mount| mount.frame);
        let outside = Outside::Thread { continuation, running: thread.running_at() };
        let lowest = self.heap.place(&thread.frames, HIGH, outside).last().map(Activation::lowest);
        let signals =
            if thread.interruption.is_some() { self.heap.arch.kernel.signal_room() } else { 0 };
        let size =
            (lowest.map_or(0, |it| HIGH - it) + NATIVE_FRAMES + signals).next_multiple_of(BLOCK);
        let start = self.new_stack(stacks, size, thread.interruption.is_none());
        // Saved handles are processed with their frame, but the model gives all the thread's colour.
        let can_save = thread.frames.first().is_some_and(|bottom| bottom.colour == thread.colour)
            && thread.local_frames.is_empty();
        Stack {
            range: start..start + size,
            frames: self.heap.place(&thread.frames, start + size, outside),
            saved_jni_locals: if can_save { thread.jni_locals.len() / 2 } else { 0 },
            anchor: Anchor::default(),
            registers: None,
        }
    }

    /// Writes the frame that calls `callee`, with the `anchor` of the Java frames below it.
    fn write_entry_frame(
        &mut self,
        thread: &Thread,
        callee: &Frame,
        [fp, sp]: [u64; 2],
        handles: u64,
        anchor: Anchor,
    ) -> Link {
        if callee.entry == Entry::Upcall {
            let data = sp + FRAME_DATA;
            self.write_anchor(self.at(data, "UpcallStub::FrameData::jfa"), anchor);
            self.set(data, "UpcallStub::FrameData::thread", thread.address);
            self.set(data, "UpcallStub::FrameData::old_handles", handles);
            return Link { pc: self.places.code.upcall, fp, is_interpreted: false };
        }
        let wrapper = fp + NATIVE_FRAMES / 4;
        self.write_anchor(self.at(wrapper, "JavaCallWrapper::_anchor"), anchor);
        self.set(wrapper, "JavaCallWrapper::_thread", thread.address);
        self.set(wrapper, "JavaCallWrapper::_handles", handles);
        self.set(wrapper, "JavaCallWrapper::_callee_method", self.method_address(callee.method));
        self.memory.put_u64(fp - 8 * self.heap.arch.entry.call_wrapper, wrapper);
        Link { pc: self.places.code.call_stub, fp, is_interpreted: false }
    }

    /// Fills the frame of `enterSpecial`. While frames are left in chunks, its callee returns to the
    /// barrier that thaws them.
    fn write_continuation_entry(
        &mut self,
        thread: &Thread,
        mount: Mount,
        at: &Activation,
        link: Link,
    ) -> Link {
        self.set(thread.address, "JavaThread::_cont_entry", at.sp);
        self.memory.put(at.sp, &vec![0; self.tables.size("ContinuationEntry") as usize]);
        self.put_root(self.at(at.sp, "ContinuationEntry::_cont"), mount.continuation);
        self.set(at.sp, "ContinuationEntry::_flags", true);
        let bottom = thread.frames.get(mount.frame + 1).filter(|frame| frame.code().is_some());
        let words = bottom.map_or(0, |frame| self.heap.argument_words(frame));
        self.set(at.sp, "ContinuationEntry::_argsize", words);
        match self.heap.frozen_frames(mount.thread).next() {
            Some(_) => Link { pc: self.places.code.return_barrier, ..link },
            None => link,
        }
    }

    /// Writes what lies on top of a frame that has called the VM or native code.
    fn leave_java(&mut self, frame: &Frame, at: &Activation, link: Link, has_pc: bool) -> Anchor {
        let mut anchor = Anchor { sp: at.sp, fp: 0, pc: link.pc };
        if let Some((stub, sp)) = at.stub {
            self.write_link(at.sp - 16, link, &Home::Stack { registers: None });
            (anchor.sp, anchor.pc) = (sp, self.places.code.stub(stub));
        } else if link.is_interpreted {
            anchor.fp = at.fp;
        }
        // With a link register, only C2's stubs push the pc. Other code always records it.
        let is_pushed = matches!(at.stub, Some((Stub::C2Runtime, _)));
        if self.heap.arch.registers.link.is_some() && !is_pushed {
            return anchor;
        }
        self.memory.put_u64(anchor.sp - 8, anchor.pc);
        let is_native = self.heap.method(frame.method).kind == MethodKind::Native;
        Anchor { pc: if has_pc || is_native { anchor.pc } else { 0 }, ..anchor }
    }

    pub(super) fn write_anchor(&mut self, this: u64, Anchor { sp, fp, pc }: Anchor) {
        self.set(this, "JavaFrameAnchor::_last_Java_sp", sp);
        self.set(this, "JavaFrameAnchor::_last_Java_fp", fp);
        self.set(this, "JavaFrameAnchor::_last_Java_pc", pc);
    }
}
