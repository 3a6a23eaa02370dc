//! Virtual threads, and the stack chunks that hold their frames while they are off their carrier.

use super::{ClassId, Frame, Heap, ObjectId, Outside};
use crate::code::Signature;

#[derive(Clone, Debug)]
pub(crate) struct VirtualThread {
    pub name: String,
    /// Its `java.lang.VirtualThread`, and that one's `Continuation`.
    pub object: ObjectId,
    pub continuation: ObjectId,
    /// Positions in [`Heap::chunks`], from the oldest frames to the continuation's `tail`.
    pub chunks: Vec<usize>,
    pub has_ended: bool,
    /// What it waits for while it is not mounted.
    pub awaits: Option<super::Wait>,
}

/// The stack area of a `jdk.internal.vm.StackChunk`.
///
/// The heap's bytes hold its references as coloured pointers, like any fields. The image adds the
/// other words of the frames, and takes the colour off again if the collector has not been here.
#[derive(Clone, Debug)]
pub(crate) struct Chunk {
    /// Unless it is just being allocated.
    pub object: Option<ObjectId>,
    /// All that were frozen into it, from the bottom. The bytes of a thawed one stay behind.
    pub frames: Vec<Frame>,
    pub thawed: usize,
    /// Words in the stack area, and those below the bottom frame's arguments.
    pub size: u32,
    pub bottom: u32,
    /// How many words at the start of the area hold the lock stack.
    pub locks: usize,
    /// The offset in the object of each reference in the area, the lock stack's first.
    pub references: Vec<u32>,
    /// The good mask when it was allocated.
    pub colour: u64,
    /// HotSpot's GC mode: its references have colour, and derived pointers are offsets.
    pub is_visited: bool,
}

impl Chunk {
    /// What lies around its frames: the last was about to yield.
    pub const OUTSIDE: Outside = Outside::Chunk { callee: Signature::DO_YIELD };

    /// The frames that are still in it.
    pub fn frozen(&self) -> &[Frame] {
        &self.frames[..self.frames.len() - self.thawed]
    }

    /// Bytes behind its fields: the stack area, and a bit for each word of that.
    pub fn tail_bytes(&self) -> u64 {
        8 * u64::from(self.size + self.size.div_ceil(64))
    }
}

impl Heap {
    /// The chunk of an object of that class and [`Node::length`](super::Node::length), if it is one.
    pub(crate) fn chunk(&self, (class, length): (ClassId, u32)) -> Option<&Chunk> {
        (Some(class) == self.chunk_class).then(|| &self.chunks[length as usize])
    }

    /// What a core shows in the reference `slot` of the stack area of the chunk `object`.
    pub(crate) fn frozen_bits(&self, object: ObjectId, slot: usize) -> u64 {
        let kind = self.type_of(object);
        let field = self.graph.offset(object) + self.slot_offset(self.slots_of(kind), slot);
        let pointer = self.pointer_at(field);
        match self.profile.is_generational() && self.chunk(kind).is_some_and(|it| !it.is_visited) {
            true => self.root_bits(true, self.colours.target(pointer)),
            false => pointer.0,
        }
    }

    /// The frames of a virtual thread that are in chunks, from the bottom.
    pub(crate) fn frozen_frames(&self, thread: usize) -> impl DoubleEndedIterator<Item = &Frame> {
        self.virtual_threads[thread].chunks.iter().flat_map(|&chunk| self.chunks[chunk].frozen())
    }
}
