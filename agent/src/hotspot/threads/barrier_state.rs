//! What each thread keeps for ZGC's barriers: its store barrier buffer, its stack watermark, and
//! the colour of each frame on its stack or in its stack chunks.

use rustc_hash::{FxHashMap, FxHashSet};

use super::describe::continuation_of;
use super::java_thread::{self, JavaThread};
use super::watermark::Watermark;
use super::{Outline, Thread};
use crate::damage::{DamageKind, DamageLog};
use crate::hotspot::Universe;
use crate::hotspot::class::{Shape, Tail};
use crate::hotspot::frames::{MachineFrame, StackChunk};
use crate::hotspot::oop::Oop;
use crate::space::Address;
use crate::zgc::{Colour, StoreBuffer};

/// Each store barrier buffer, with the platform thread that owns it if that could be read.
pub(crate) fn store_buffers<'a>(
    universe: &'a Universe,
    log: &mut DamageLog,
) -> Vec<(Option<&'a Thread>, StoreBuffer)> {
    let threads = universe.stacks().threads.iter();
    let by_id: FxHashMap<_, _> = threads.filter_map(|it| Some((it.os_id?, it))).collect();
    let list = java_thread::list(&universe.process, log);
    let list = log.salvage(list).unwrap_or_default();
    let read = |address| {
        let buffer = StoreBuffer::of(&universe.heap, address);
        let buffer =
            log.salvage(buffer.map_err(|it| it.blame(DamageKind::BadThread, address)))??;
        let id = java_thread::os_id(&universe.process, address).ok().flatten();
        Some((id.and_then(|id| by_id.get(&id).copied()), buffer))
    };
    list.into_iter().filter_map(read).collect()
}

/// The machine frames of the platform threads, with their watermarks. The scan of the threads has
/// told of any damage to these.
#[derive(Debug, Default)]
pub(crate) struct MachineStacks {
    /// By stack pointer, each with its colour under generational ZGC.
    frames: FxHashMap<Address, (MachineFrame, Option<Colour>)>,
    /// By the kernel's id for the thread: the colour, and whether every frame has it.
    watermarks: FxHashMap<u32, (Colour, bool)>,
}

impl MachineStacks {
    pub(crate) fn read(universe: &Universe) -> Self {
        let (process, colours, mut all) =
            (&universe.process, universe.heap.colours, Self::default());
        for outline in Outline::all(universe, &mut DamageLog::default()) {
            let thread = JavaThread::read(process, outline.address).ok();
            let thread = thread.filter(|_| colours.is_generational());
            let watermark = thread.and_then(|thread| Watermark::find(&thread, colours).ok());
            let id = java_thread::os_id(process, outline.address).ok().flatten();
            all.watermarks.extend(id.zip(watermark.as_ref().map(|it| (it.colour, it.is_done()))));
            for frame in outline.frames {
                let colour = watermark.as_ref().map(|it| it.colour_at(frame.sp));
                all.frames.insert(frame.sp, (frame, colour));
            }
        }
        all
    }

    /// The frame whose stack pointer is `sp`, and its colour.
    pub(crate) fn frame(&self, sp: Address) -> Option<(&MachineFrame, Option<Colour>)> {
        self.frames.get(&sp).map(|(frame, colour)| (frame, *colour))
    }

    /// The colour that the processing of a platform thread's stack last began for, and whether it
    /// has finished.
    pub(crate) fn watermark(&self, thread: &Thread) -> Option<(Colour, bool)> {
        self.watermarks.get(&thread.os_id?).copied()
    }
}

/// The stack chunks of the virtual thread `object`, the newest first. The list ends at a chunk
/// that is in `seen`, or that damage hides.
pub(crate) fn chunks<'a>(object: &Oop<'a>, seen: &mut FxHashSet<Address>) -> Vec<StackChunk<'a>> {
    let follow = |object: &Oop<'a>, name| object.object_field(name).ok().flatten();
    let newest = continuation_of(object).ok().flatten().and_then(|it| follow(&it, "tail"));
    let is_new_chunk = |chunk: &Oop<'a>| {
        matches!(chunk.class.shape, Shape::Instance { tail: Tail::Frames, .. })
            && seen.insert(chunk.address)
    };
    let all = std::iter::successors(newest, |chunk| follow(chunk, "parent"));
    all.take_while(is_new_chunk).map(StackChunk).collect()
}
