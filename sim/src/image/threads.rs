//! Java threads: the list, each `JavaThread`, its handles and its stack watermark.

use super::memory::Arena;
use super::process::Process;
use super::runtime::{INTERPRETER_RETURN, NATIVE_PC};
use super::stack::Stack;
use super::{NativeThread, PROCESS_ID};
use crate::heap::{JAVA_THREADS, RootId, Thread, ThreadState};

const STACKS: u64 = 0x7f30_0000_0000;
const JNI_BLOCK_SLOTS: usize = 32;
/// The slots in each chunk of a handle area.
const HANDLE_CHUNK_SLOTS: usize = 27;

impl Process<'_> {
    pub(super) fn write_threads(&mut self) {
        let threads = &self.heap.threads;
        let mut stacks = Arena::at(STACKS);
        for (thread, id) in threads.iter().zip(PROCESS_ID + 1..) {
            let stack = self.write_stack(thread, &mut stacks);
            self.write_thread(thread, id, &stack);
            let frames = stack.frames.clone();
            self.places.threads.push(NativeThread {
                id,
                pc: NATIVE_PC,
                sp: stack.native_sp(),
                frames,
            });
        }
        let addresses: Vec<_> = threads.iter().map(|thread| thread.address).collect();
        self.write_thread_list(&addresses);
        let structs = addresses.iter().map(|&address| address..address + JAVA_THREADS.1);
        self.memory.map_anonymous(structs.chain([stacks.used()]));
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
            self.set_if_present(this, "JavaThread::_vthread", object);
        } else {
            self.put_root(self.at(this, "JavaThread::_threadObj"), thread.object);
        }
        if let Some(exception) = thread.pending_exception {
            self.put_root(self.at(this, "ThreadShadow::_pending_exception"), exception);
        }
        self.set(this, "JavaThread::_thread_state", self.tables.int("_thread_blocked") as u32);
        self.set(
            this,
            "JavaThread::_terminated",
            self.tables.int("JavaThread::_not_terminated") as u32,
        );
        self.set(this, "JavaThread::_stack_base", stack.range.end);
        self.set(this, "JavaThread::_stack_size", stack.range.end - stack.range.start);
        self.write_anchor(self.at(this, "JavaThread::_anchor"), stack, id);
        self.write_os_thread(thread, id);

        let handles = self.new_jni_handles(&thread.jni_locals[stack.saved_jni_locals..]);
        self.set_any(this, &["JavaThread::_active_handles", "Thread::_active_handles"], handles);
        let area = self.new_handle_area(&thread.handles);
        self.set(this, "JavaThread::_handle_area", area);
        if self.tables.has("JavaThread::_lock_stack") {
            // The top counts from the start of the thread. This stack is empty.
            let locks = self.at(this, "JavaThread::_lock_stack");
            self.set(locks, "LockStack::_top", self.at(locks, "LockStack::_base[0]") - this);
        }
        if self.profile.is_generational() {
            let watermark = self.new_watermark(thread, stack);
            self.set(this, "JavaThread::_stack_watermarks", watermark);
        }
    }

    fn write_anchor(&mut self, anchor: u64, stack: &Stack, id: u32) {
        let Some(top) = stack.frames.last() else { return };
        self.set(anchor, "JavaFrameAnchor::_last_Java_sp", top.sp);
        self.set(anchor, "JavaFrameAnchor::_last_Java_fp", top.fp);
        // HotSpot often leaves the pc out, since it is the word below sp too.
        if id.is_multiple_of(2) {
            self.set(anchor, "JavaFrameAnchor::_last_Java_pc", INTERPRETER_RETURN);
        }
    }

    fn write_os_thread(&mut self, thread: &Thread, id: u32) {
        let state = match thread.state {
            ThreadState::Runnable => "RUNNABLE",
            ThreadState::Blocked => "MONITOR_WAIT",
            ThreadState::Waiting | ThreadState::TimedWaiting => "CONDVAR_WAIT",
        };
        let os_thread = self.new_struct("OSThread");
        self.set(os_thread, "OSThread::_thread_id", id);
        self.set(os_thread, "OSThread::_state", self.tables.int(state) as u32);
        self.set_any(thread.address, &["JavaThread::_osthread", "Thread::_osthread"], os_thread);
    }

    /// The first of a new chain of `JNIHandleBlock`s.
    pub(super) fn new_jni_handles(&mut self, roots: &[RootId]) -> u64 {
        let spare = self.new_struct("JNIHandleBlock");
        roots.chunks(JNI_BLOCK_SLOTS).rev().fold(spare, |next, roots| {
            let block = self.new_struct("JNIHandleBlock");
            self.put_roots(self.at(block, "JNIHandleBlock::_handles"), roots);
            self.set(block, "JNIHandleBlock::_top", roots.len() as u64);
            self.set(block, "JNIHandleBlock::_next", next);
            block
        })
    }

    fn new_handle_area(&mut self, roots: &[RootId]) -> u64 {
        const LENGTH: u64 = 8 * HANDLE_CHUNK_SLOTS as u64;
        let data = self.tables.size("Chunk");
        let count = roots.len().div_ceil(HANDLE_CHUNK_SLOTS).max(1);
        let chunks: Vec<_> = (0..count).map(|_| self.c_heap.take(data + LENGTH)).collect();
        for (index, &chunk) in chunks.iter().enumerate() {
            self.set(chunk, "Chunk::_next", chunks.get(index + 1).copied().unwrap_or(0));
            self.set(chunk, "Chunk::_len", LENGTH);
        }
        for (chunk, roots) in chunks.iter().zip(roots.chunks(HANDLE_CHUNK_SLOTS)) {
            self.put_roots(chunk + data, roots);
        }
        let (first, last) = (chunks[0], chunks[count - 1]);
        let in_last = roots.len() - (count - 1) * HANDLE_CHUNK_SLOTS;
        let area = self.new_struct("HandleArea");
        self.set(area, "HandleArea::_first", first);
        self.set(area, "HandleArea::_chunk", last);
        self.set(area, "HandleArea::_hwm", last + data + 8 * in_last as u64);
        self.set(area, "HandleArea::_max", last + data + LENGTH);
        area
    }

    fn new_watermark(&mut self, thread: &Thread, stack: &Stack) -> u64 {
        let this = self.new_object("ZStackWatermark");
        self.set(this, "ZStackWatermark::_jt", thread.address);
        // Each run of frames of one colour, from the bottom, with the stack pointer of its oldest.
        let mut runs: Vec<_> = thread
            .frames
            .iter()
            .zip(&stack.frames)
            .map(|(frame, at)| [frame.colour, at.sp])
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
