//! The locals of a virtual thread that lie in its stack chunks.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Thread;
use super::describe::continuation_of;
use crate::damage::DamageLog;
use crate::hotspot::class::{Shape, Tail};
use crate::hotspot::frames::StackChunk;
use crate::hotspot::oop::Oop;
use crate::space::Address;

/// The stack chunks of the virtual thread `object`, the newest first. Damage can make them a cycle.
pub(crate) fn chunks<'a>(object: &Oop<'a>) -> impl Iterator<Item = Oop<'a>> + use<'a> {
    let follow = |object: &Oop<'a>, name| object.object_field(name).ok().flatten();
    let newest = continuation_of(object).ok().flatten().and_then(|it| follow(&it, "tail"));
    std::iter::successors(newest, move |chunk| follow(chunk, "parent"))
        .take_while(|chunk| matches!(chunk.class.shape, Shape::Instance { tail: Tail::Frames, .. }))
}

/// What the frames in the chunks of `thread` refer to, each with the depth of its frame. `object`
/// is the thread's own. A chunk in `seen` is left out, as is whatever damage hides.
pub(crate) fn locals<'a>(
    thread: &Thread,
    object: &Oop<'a>,
    seen: &mut FxHashSet<Address>,
) -> Vec<(Address, Option<u32>)> {
    let depths: FxHashMap<_, _> =
        thread.frames.iter().map(|frame| frame.address).zip(0..).collect();
    let mut locals = Vec::new();
    for chunk in chunks(object) {
        if !seen.insert(chunk.address) {
            break;
        }
        let mut depth_of_slot = FxHashMap::default();
        for frame in StackChunk(chunk).frames().unwrap_or_default() {
            let depth = depths.get(&frame.sp).copied();
            depth_of_slot.extend(frame.slots.iter().map(|slot| (slot.address, depth)));
        }
        StackChunk(chunk).try_each_slot(&mut DamageLog::default(), &mut |offset, pointer| {
            let depth = depth_of_slot.get(&(chunk.bytes.view + offset)).copied().flatten();
            locals.extend(chunk.universe.heap.resolve(pointer)?.map(|local| (local, depth)));
            Ok(())
        });
    }
    locals
}
