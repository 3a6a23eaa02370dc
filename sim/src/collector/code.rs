//! The oops of nmethods. Those of one without a frame are weak, except to young marking.

use super::Collector;
use crate::heap::{CodeState, NmethodId, RootId, colour};

impl Collector<'_> {
    /// The entry barrier, which heals and marks the oops of an nmethod that is to run.
    pub(crate) fn enter_code(&mut self, id: NmethodId) {
        let good = self.heap.colours.good();
        let colour = std::mem::replace(&mut self.heap.nmethods[id.0].colour, good);
        if colour != good {
            self.process_slots(self.code_slots(id), colour);
        }
    }

    pub(super) fn enter_all_code(&mut self) {
        self.heap.code_in_cache().into_iter().for_each(|id| self.enter_code(id));
    }

    /// Keeps alive the code of frames in stack chunks. ZGC does that as it meets each chunk.
    pub(super) fn enter_frozen_code(&mut self) {
        self.heap.code_in_chunks().into_iter().for_each(|id| self.enter_code(id));
    }

    /// Young marking heals every nmethod, but leaves its barrier armed for the old generation.
    pub(super) fn mark_young_code(&mut self) {
        for id in self.heap.code_in_cache() {
            let previous = self.heap.nmethod(id).colour;
            if previous == self.heap.colours.good() {
                continue;
            }
            for slot in self.code_slots(id) {
                let healed = self.mark_young_barrier(self.heap.root_pointer(slot, previous));
                let target = self.heap.colours.target(healed);
                self.heap.roots[slot.index()].raw = self.heap.root_bits(true, target);
            }
            let colour =
                self.mark_colour(false) & !colour::MARKED_OLD | previous & colour::MARKED_OLD;
            self.heap.nmethods[id.0].colour = colour;
        }
    }

    /// Frees each nmethod that has a dead oop, and heals the rest.
    pub(super) fn unload_code(&mut self) {
        for id in self.heap.code_in_cache() {
            match self.has_dead(&self.code_slots(id), self.heap.nmethod(id).colour) {
                true => self.heap.nmethods[id.0].state = CodeState::Freed,
                false => self.enter_code(id),
            }
        }
    }

    fn code_slots(&self, id: NmethodId) -> Vec<RootId> {
        self.heap.nmethod(id).roots().collect()
    }
}
