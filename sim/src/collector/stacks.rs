//! Thread stacks. Since JDK 16 they are brought up to date lazily, from the top down.

use super::Collector;
use crate::heap::RootId;
use crate::layout::profile::PauseRoots;

impl Collector<'_> {
    /// Brings a thread's own roots and its top `frames` frames up to date, as it must before it
    /// runs.
    pub(crate) fn process_stack(&mut self, thread: usize, frames: usize) {
        let good = self.heap.colours.good();
        let colour = std::mem::replace(&mut self.heap.threads[thread].colour, good);
        if colour != good {
            self.process_slots(self.heap.threads[thread].own_roots(self.heap), colour);
            self.drain_stores(thread, colour);
        }
        for position in (0..self.heap.threads[thread].frames.len()).rev().take(frames.max(1)) {
            let frame = &mut self.heap.threads[thread].frames[position];
            let colour = std::mem::replace(&mut frame.colour, good);
            if colour != good {
                let (slots, code) = (frame.roots().collect(), frame.code());
                self.process_slots(slots, colour);
                code.into_iter().for_each(|code| self.enter_code(code));
            }
        }
    }

    pub(super) fn process_all_stacks(&mut self) {
        for thread in 0..self.heap.threads.len() {
            self.process_stack(thread, usize::MAX);
        }
    }

    pub(super) fn process_slots(&mut self, slots: Vec<RootId>, colour: u64) {
        for slot in slots {
            let target = self.remap(self.heap.root_pointer(slot, colour));
            if let Some(target) = target {
                self.mark(target, false);
            }
            self.heap.roots[slot.index()].raw =
                self.heap.root_bits(self.heap.profile.is_generational(), target);
        }
    }

    /// Heals the roots that have no barrier, which early ZGC does in the pause after each flip.
    pub(super) fn heal_roots_in_pause(&mut self) {
        let mut roots = match self.heap.profile.pause_roots {
            PauseRoots::All => self.heap.strong_global_roots(),
            PauseRoots::StaticsAndThreads => self.heap.storages.vm_global.clone(),
            PauseRoots::None => return,
        };
        // A pause that is caught in the middle has got through half of them.
        let is_cut_short = self.heap.generations.iter().any(|state| state.is_in_pause);
        roots.truncate(if is_cut_short { roots.len() / 2 } else { roots.len() });
        for root in roots {
            self.heal_root(root, Self::load_barrier);
        }
        if !is_cut_short {
            self.process_all_stacks();
            if self.heap.profile.execution.keeps_idle_code() {
                self.enter_all_code();
            }
        }
    }
}
