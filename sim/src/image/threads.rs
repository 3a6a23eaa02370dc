//! Java threads: the list, each `JavaThread`, and its stack watermark.

use super::memory::Arena;
use super::process::Process;

use super::stack::Stack;
use super::{NativeThread, PROCESS_ID};
use crate::heap::{
    Activation, Frame, MethodKind, SlotRole, THREAD_BYTES, Thread, ThreadField, ThreadState,
    WaitKind,
};

impl Process<'_> {
    pub(super) fn write_threads(&mut self) {
        let threads = &self.heap.threads;
        let mut stacks = Arena::at(self.heap.bases.stacks);
        let mut ranges = Vec::new();
        for (thread, id) in threads.iter().zip(PROCESS_ID + 1..) {
            let stack = self.write_stack(thread, id, &mut stacks);
            self.write_thread(thread, id, &stack);
            let registers = self.last_registers(thread, &stack);
            let has_crashed = thread.interruption.as_ref().is_some_and(|it| it.crash.is_some());
            ranges.push(stack.range);
            self.places.threads.push(NativeThread {
                id,
                registers,
                has_crashed,
                frames: stack.frames,
            });
        }
        let stack = self.c_heap.take_aligned(64, 16);
        let registers = self.heap.arch.registers.at(self.native_pc(), stack);
        self.places.launcher_thread =
            NativeThread { id: PROCESS_ID, registers, ..NativeThread::default() };
        let addresses: Vec<_> = threads.iter().map(|thread| thread.address).collect();
        self.write_thread_list(&addresses);
        let structs = addresses.iter().map(|&address| address..address + THREAD_BYTES);
        self.memory.map_anonymous(structs.chain(ranges));
    }

    /// Where threads wait. It stands for the C library, and so is in no file: jhsdb would want that
    /// file's unwinding tables.
    pub(super) fn native_pc(&self) -> u64 {
        self.library.base - 0x140
    }

    fn write_thread_list(&mut self, threads: &[u64]) {
        self.set_static("Threads::_number_of_threads", threads.len() as u64);
        if self.tables.has("Threads::_thread_list") {
            let newest = threads.iter().fold(0, |next, &thread| {
                self.set(thread, "JavaThread::_next", next);
                thread
            });
            return self.set_static("Threads::_thread_list", newest);
        }
        let (list, array) =
            (self.new_struct("ThreadsList"), self.new_words(&[threads, &[0]].concat()));
        self.set(list, "ThreadsList::_length", threads.len() as u64);
        self.set(list, "ThreadsList::_threads", array);
        self.set_static("ThreadsSMRSupport::_java_thread_list", list);
        self.places.thread_list = Some(list);
    }

    fn write_thread(&mut self, thread: &Thread, id: u32, stack: &Stack) {
        let this = thread.address;
        self.set_vtable(this, "JavaThread");
        if self.profile.has_storage_set() {
            let object = self.handle(Some(thread.object));
            self.set(this, "JavaThread::_threadObj", object);
            self.set_if_present(
                this,
                "JavaThread::_vthread",
                self.handle(thread.current.or(Some(thread.object))),
            );
        } else {
            self.put_root(self.at(this, "JavaThread::_threadObj"), thread.object);
        }
        for &(field, root) in &thread.fields {
            let member = self.spelling(match field {
                ThreadField::PendingException => &["ThreadShadow::_pending_exception"],
                ThreadField::Unwinding => &["JavaThread::_exception_oop"],
                ThreadField::VmResult => &["JavaThread::_vm_result", "JavaThread::_vm_result_oop"],
            });
            self.put_root(self.at(this, member), root);
        }
        let state = match thread.frames.last().map(|top| self.heap.method(top.method).kind) {
            _ if thread.running_at().is_some() => "_thread_in_Java",
            Some(MethodKind::Native) if thread.state == ThreadState::Runnable => {
                "_thread_in_native"
            }
            _ => "_thread_blocked",
        };
        self.set(this, "JavaThread::_thread_state", self.tables.int(state) as u32);
        self.set(
            this,
            "JavaThread::_terminated",
            self.tables.int("JavaThread::_not_terminated") as u32,
        );
        self.set(this, "JavaThread::_stack_base", stack.range.end);
        self.set(this, "JavaThread::_stack_size", stack.range.end - stack.range.start);
        self.write_anchor(self.at(this, "JavaThread::_anchor"), stack.anchor);
        self.write_os_thread(thread, id);

        let handles = self
            .new_jni_handles(&thread.jni_locals[stack.saved_jni_locals..], &thread.local_frames);
        self.set_any(this, &["JavaThread::_active_handles", "Thread::_active_handles"], handles);
        let area = self.new_handle_area(&thread.handles);
        self.set(this, "JavaThread::_handle_area", area);
        if self.tables.has("JavaThread::_lock_stack") {
            // The top counts from the start of the thread.
            let locks = self.at(this, "JavaThread::_lock_stack");
            let base = self.at(locks, "LockStack::_base[0]");
            self.put_roots(base, &thread.lock_stack);
            self.set(locks, "LockStack::_top", base - this + 8 * thread.lock_stack.len() as u64);
        }
        let owner = self.heap.owner_on((id - PROCESS_ID - 1) as usize);
        self.set_if_present(this, "JavaThread::_monitor_owner_id", self.heap.id_of(owner));
        if self.profile.is_generational() {
            let watermark = self.new_watermark(thread, stack);
            self.set(this, "JavaThread::_stack_watermarks", watermark);
        }
        if self.heap.has_store_buffers() {
            self.write_store_buffer(thread);
        }
    }

    fn write_os_thread(&mut self, thread: &Thread, id: u32) {
        let state = match thread.state {
            ThreadState::Runnable => "RUNNABLE",
            ThreadState::Blocked => "MONITOR_WAIT",
            _ if thread.awaits.is_some_and(|it| it.kind == WaitKind::Notification) => "OBJECT_WAIT",
            ThreadState::Waiting | ThreadState::TimedWaiting => "CONDVAR_WAIT",
        };
        let os_thread = self.new_struct("OSThread");
        self.set(os_thread, "OSThread::_thread_id", id);
        self.set(os_thread, "OSThread::_state", self.tables.int(state) as u32);
        self.set_any(thread.address, &["JavaThread::_osthread", "Thread::_osthread"], os_thread);
    }

    fn new_watermark(&mut self, thread: &Thread, stack: &Stack) -> u64 {
        let this = self.new_object("ZStackWatermark");
        self.set(this, "ZStackWatermark::_jt", thread.address);
        // Each run of frames of one colour, from the bottom, with the stack pointer of its oldest.
        let mut runs: Vec<_> = thread
            .frames
            .iter()
            .zip(&stack.frames)
            .map(|(frame, at)| [frame.colour, self.watermark_of(frame, at)])
            .collect();
        runs.dedup_by_key(|[colour, _]| *colour);
        let processed = runs.pop_if(|[colour, _]| *colour == thread.colour);
        let is_done = runs.is_empty();
        self.set(this, "ZStackWatermark::_state", (thread.colour as u32) << 1 | u32::from(is_done));
        if let Some([_, bound]) = runs.first_mut() {
            // The oldest colour holds down to the bottom.
            *bound = 0;
            let limit = processed.map_or(stack.native_sp(), |[_, sp]| sp);
            let iterator = self.new_frames_iterator(thread, limit);
            self.set(this, "ZStackWatermark::_iterator", iterator);
            let old = self.at(this, "ZStackWatermark::_old_watermarks");
            self.memory.put_words(old, runs.as_flattened());
            self.set(this, "ZStackWatermark::_old_watermarks_newest", runs.len() as u32 - 1);
        }
        this
    }

    /// The stack pointer that a watermark has once it has passed a frame, and the frame that
    /// called it from outside Java. For a minimal method it is the unextended one.
    fn watermark_of(&self, frame: &Frame, at: &Activation) -> u64 {
        match at.entry {
            _ if self.heap.method(frame.method).kind == MethodKind::Minimal
                && frame.count(SlotRole::SavedHandle) == 0 =>
            {
                at.sp
            }
            Some(_) => at.fp + 16,
            None => at.extended_sp,
        }
    }

    /// The start of a `StackWatermarkFramesIterator` that has processed the frames up to `sp`.
    fn new_frames_iterator(&mut self, thread: &Thread, sp: u64) -> u64 {
        let this =
            self.c_heap.take(self.tables.offset("StackWatermarkFramesIterator::_callee") + 8);
        self.set(this, "StackWatermarkFramesIterator::_jt", thread.address);
        self.set(this, "StackWatermarkFramesIterator::_caller", sp);
        self.set(this, "StackWatermarkFramesIterator::_callee", sp);
        this
    }
}
