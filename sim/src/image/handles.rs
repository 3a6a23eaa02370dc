//! A thread's JNI handle blocks, and its handle area.

use super::process::Process;
use crate::heap::RootId;

const JNI_BLOCK_SLOTS: usize = 32;
/// The slots in each chunk of a handle area.
const HANDLE_CHUNK_SLOTS: usize = 27;

impl Process<'_> {
    /// The first block of the newest chain. A new chain starts at each position in `frames`.
    pub(super) fn new_jni_handles(&mut self, roots: &[RootId], frames: &[usize]) -> u64 {
        let ends = frames.iter().copied().chain([roots.len()]);
        let (_, newest) = ends.fold((0, 0), |(start, earlier), end| {
            let first = self.new_jni_chain(&roots[start..end]);
            self.set(first, "JNIHandleBlock::_pop_frame_link", earlier);
            (end, first)
        });
        newest
    }

    fn new_jni_chain(&mut self, roots: &[RootId]) -> u64 {
        let spare = self.new_jni_block(&[], 0);
        // A block that is not full ends the chain, so nobody clears those behind it.
        if self.litter.is_some() && !roots.len().is_multiple_of(JNI_BLOCK_SLOTS) {
            self.set(spare, "JNIHandleBlock::_top", JNI_BLOCK_SLOTS as u64 / 2);
        }
        roots
            .chunks(JNI_BLOCK_SLOTS)
            .rev()
            .fold(spare, |next, roots| self.new_jni_block(roots, next))
    }

    fn new_jni_block(&mut self, roots: &[RootId], next: u64) -> u64 {
        let block = self.new_struct("JNIHandleBlock");
        let slots = self.at(block, "JNIHandleBlock::_handles");
        self.strew(slots..slots + 8 * JNI_BLOCK_SLOTS as u64, true);
        self.put_roots(slots, roots);
        self.set(block, "JNIHandleBlock::_top", roots.len() as u64);
        self.set(block, "JNIHandleBlock::_next", next);
        // Once a thread has run out of room, the slots that were deleted link to one another.
        let (tag, mut free) = (u64::from(self.profile.execution.tags_free_handles), 0);
        for (slot, &root) in (slots..).step_by(8).zip(roots) {
            if self.litter.is_some() && self.heap.root(root).target.is_none() {
                self.memory.put_u64(slot, std::mem::replace(&mut free, slot) | tag);
            }
        }
        block
    }

    pub(super) fn new_handle_area(&mut self, roots: &[RootId]) -> u64 {
        const LENGTH: u64 = 8 * HANDLE_CHUNK_SLOTS as u64;
        let data = self.tables.size("Chunk");
        let count = roots.len().div_ceil(HANDLE_CHUNK_SLOTS).max(1);
        let chunks: Vec<_> = (0..count).map(|_| self.c_heap.take(data + LENGTH)).collect();
        for (index, &chunk) in chunks.iter().enumerate() {
            self.set(chunk, "Chunk::_next", chunks.get(index + 1).copied().unwrap_or(0));
            self.set(chunk, "Chunk::_len", LENGTH);
            self.strew(chunk + data..chunk + data + LENGTH, true);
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
}
