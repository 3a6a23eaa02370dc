//! Builds the truth of threads, platform and virtual.

use super::builder::TruthBuilder;
use super::{Frame, Thread};
use crate::heap::{self, ObjectId, ThreadState, WaitKind};

impl TruthBuilder<'_> {
    pub fn threads(&self) -> Vec<Thread> {
        let heap = self.heap;
        let platform = heap.threads.iter().map(|thread| {
            // `enterSpecial` lies between a carrier's frames and those of its virtual thread.
            let own = thread.mount.map_or(thread.frames.len(), |mount| mount.frame);
            let object = self.held_by(Some(thread.object));
            self.thread(object, &thread.name, thread.state, thread.frames[..own].iter())
        });
        let virtuals = self.listed_virtual_threads().map(|position| {
            let thread = &heap.virtual_threads[position];
            let mounted = heap.threads.iter().find_map(|carrier| {
                let mount = carrier.mount.filter(|mount| mount.thread == position)?;
                Some((carrier.state, &carrier.frames[mount.frame + 1..]))
            });
            let is_blocked = thread.awaits.is_some_and(|it| it.kind == WaitKind::Entering);
            let at_rest = if is_blocked { ThreadState::Blocked } else { ThreadState::Waiting };
            let (state, on_stack) = mounted.unwrap_or((at_rest, &[]));
            let frames = heap.frozen_frames(position).chain(on_stack);
            self.thread(Some(thread.object), &thread.name, state, frames)
        });
        platform.chain(virtuals).collect()
    }

    /// The positions of the virtual threads that are alive and reachable.
    pub fn listed_virtual_threads(&self) -> impl Iterator<Item = usize> {
        let all = self.heap.virtual_threads.iter().enumerate();
        all.filter(|(_, it)| !it.has_ended && self.reachable.contains(it.object)).map(|it| it.0)
    }

    /// `frames` are from the bottom.
    fn thread<'f>(
        &self,
        object: Option<ObjectId>,
        name: &str,
        state: ThreadState,
        frames: impl DoubleEndedIterator<Item = &'f heap::Frame>,
    ) -> Thread {
        let heap = self.heap;
        let methods: Vec<_> = frames.rev().flat_map(|frame| heap.methods_of(frame).rev()).collect();
        let users = methods.iter().find(|method| self.loader_of(method.class).is_user_defined());
        let frames = methods.iter().map(|&id| Frame {
            class: heap.class(id.class).name.clone(),
            method: heap.method(id).name.clone(),
            line: heap.method(id).line.map(u32::from),
        });
        Thread {
            object: object.map_or(0, |id| self.address(id)),
            name: name.to_owned(),
            state: state.in_java().0.to_owned(),
            frames: frames.collect(),
            user_loader: users.and_then(|method| self.loader_address(method.class)),
        }
    }
}
