//! Faults of threads and their frames.

use super::injector::{Hit, Injector};
use crate::heap::{Class, Frame, Thread};

impl Injector<'_> {
    /// Gives up the roots of the lowest `frames` frames, and the JNI locals below them.
    fn lose_frames(&mut self, thread: &Thread, frames: usize) {
        self.loss.roots.extend(thread.frames[..frames].iter().flat_map(Frame::roots));
        self.loss.roots.extend(&thread.jni_locals);
    }

    /// Gives up each frame of a method of `class`, with its callers.
    pub(super) fn lose_frames_of(&mut self, class: &Class) {
        let heap = self.heap;
        for thread in &heap.threads {
            let is_own = |frame: &Frame| heap.class(frame.class).address == class.address;
            if let Some(index) = thread.frames.iter().rposition(is_own) {
                self.lose_frames(thread, index + 1);
            }
        }
    }

    /// Overwrites the word `slot` words below a frame's pointer with what `value` makes of that
    /// pointer. The frame and its callers are given up.
    fn set_in_frame(
        &mut self,
        slot: u64,
        what: &str,
        value: impl FnOnce(u64) -> u64,
    ) -> Option<Hit> {
        let threads = self.heap.threads.iter().zip(&self.places.threads);
        let frames = threads.flat_map(|(thread, native)| {
            native.frames.iter().enumerate().map(move |(index, &fp)| (thread, index, fp))
        });
        let (thread, index, fp) = self.pick(frames.collect())?;
        self.lose_frames(thread, index + 1);
        let depth = thread.frames.len() - 1 - index;
        let what = format!("{what} of frame {depth} of the thread {:?}", thread.name);
        self.patch(fp - 8 * slot, 8, value(fp), &what)
    }
}

pub(super) fn thread_list_cycle(injector: &mut Injector<'_>) -> Option<Hit> {
    injector.tables.find("JavaThread::_next")?;
    let (oldest, newest) = injector.heap.threads.first().zip(injector.heap.threads.last())?;
    let owner = format!("the thread {:?}", oldest.name);
    injector.set(oldest.address, "JavaThread::_next", newest.address, &owner)
}

pub(super) fn huge_thread_count(injector: &mut Injector<'_>) -> Option<Hit> {
    let (heap, list, count) = (injector.heap, injector.places.thread_list?, injector.huge());
    for thread in &heap.threads {
        injector.lose_frames(thread, thread.frames.len());
        injector.loss.roots.extend(thread.own_roots(heap));
    }
    injector.set(list, "ThreadsList::_length", count, "the list of threads")
}

pub(super) fn wild_method(injector: &mut Injector<'_>) -> Option<Hit> {
    let method = injector.unmapped();
    injector.set_in_frame(injector.heap.arch.interpreted.method, "the method", |_| method)
}

pub(super) fn wild_bytecode(injector: &mut Injector<'_>) -> Option<Hit> {
    let bytecode = injector.unmapped();
    injector
        .set_in_frame(injector.heap.arch.interpreted.bytecode, "the bytecode pointer", |_| bytecode)
}

pub(super) fn frame_cycle(injector: &mut Injector<'_>) -> Option<Hit> {
    injector.set_in_frame(0, "the saved frame pointer", |fp| fp)
}
