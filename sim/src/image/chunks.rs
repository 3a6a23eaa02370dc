//! The frames in stack chunks, which are written over the heap's own bytes.

use super::frames::{Home, Link};
use super::process::Process;
use crate::heap::{Chunk, ObjectId, ObjectSet};

const HAS_INTERPRETED_FRAMES: u64 = 1;
/// It is claimed for relativizing derived pointers, and in GC mode.
const VISITED: u64 = 2 | 8;
const HAS_LOCK_STACK: u64 = 32;

impl Process<'_> {
    /// Only a reachable chunk is sure to be still where it was.
    pub(super) fn write_chunks(&mut self, reachable: &ObjectSet) {
        for chunk in &self.heap.chunks {
            if let Some(object) = chunk.object.filter(|&object| reachable.contains(object)) {
                self.write_chunk(object, chunk);
            }
        }
    }

    fn write_chunk(&mut self, object: ObjectId, chunk: &Chunk) {
        let heap = self.heap;
        let (this, kind) = (heap.colours.address(heap.graph.offset(object)), heap.type_of(object));
        let area = this + heap.class(kind.0).instance().map_or(0, |it| u64::from(it.size));
        let bottom = area + 8 * u64::from(chunk.bottom);
        let placed = heap.place(&chunk.frames, bottom, Chunk::OUTSIDE);
        let mut home = Home::Chunk { object, is_visited: chunk.is_visited };
        let (mut link, mut top) = (Link::default(), (bottom, 0));
        for (index, (frame, at)) in chunk.frames.iter().zip(&placed).enumerate() {
            link = self.write_frame(frame, at, (link, true), &home);
            if index < chunk.frozen().len() {
                top = (at.extended_sp, link.pc);
            }
        }
        placed.last().into_iter().for_each(|at| self.write_link(at.sp - 16, link, &home));
        self.write_slots(&chunk.frames, &placed, &mut home);

        self.places.chunks.extend((top.0 < bottom).then_some((object, top.0)));
        let fields = heap.slots_of(kind).fields;
        let locks: Vec<_> =
            (0..chunk.locks).map(|it| heap.frozen_bits(object, fields + it)).collect();
        self.memory.put_words(area, &locks);
        if self.profile.is_generational() {
            self.memory.put_u64(area + 8 * u64::from(chunk.size), chunk.colour);
        }
        let flags = [
            (chunk.frames.iter().any(|frame| frame.code().is_none()), HAS_INTERPRETED_FRAMES),
            (chunk.is_visited, VISITED),
            (chunk.locks > 0, HAS_LOCK_STACK),
        ];
        for (_, field) in heap.instance_fields(kind.0) {
            let value = match field.name.as_str() {
                "sp" => (top.0 - area) / 8,
                "pc" => top.1,
                "bottom" => chunk.bottom.into(),
                "maxSize" => (bottom - top.0) / 8,
                "lockStackSize" => chunk.locks as u64,
                "flags" => flags.iter().filter(|(is_set, _)| *is_set).map(|(_, bit)| bit).sum(),
                _ => continue,
            };
            let width = field.basic_type().size().into();
            self.memory.put_int(this + u64::from(field.offset), width, value);
        }
    }
}
