//! Remembered sets: the fields of old objects that may point to young ones.

use super::Collector;
use crate::heap::{Bits, Generation, Offset, Phase, Stale, colour};

impl Collector<'_> {
    /// Enters `field` in the current remembered set, if it is in the old generation.
    pub(super) fn remember(&mut self, field: Offset) {
        let current = self.heap.colours.current_remset();
        let page = &mut self.heap.pages[field];
        if page.generation == Generation::Old {
            let bit = page.remset_bit(field);
            page.remembered[current].set(bit);
        }
    }

    /// The pages that have bits in one of the two remembered sets.
    fn remembering_pages(&self, set: usize) -> Vec<Offset> {
        let pages = self.heap.pages.sorted().into_iter();
        pages.filter(|page| !page.remembered[set].is_empty()).map(|page| page.start).collect()
    }

    /// Drains the previous remembered set into young marking. Fields that still point to young
    /// objects go into the current one.
    pub(super) fn scan_remembered(&mut self) {
        let previous = 1 - self.heap.colours.current_remset();
        if self.is_in(Generation::Old, Phase::Relocate) {
            // A field must not move while it is healed, so its page is relocated first.
            for start in self.remembering_pages(previous) {
                if let Some(table) = self.heap.generation(Generation::Old).tables.position(start) {
                    self.finish_table(Generation::Old, table);
                }
            }
        }
        for start in self.remembering_pages(previous) {
            for bit in std::mem::take(&mut self.heap.pages[start].remembered[previous]).ones() {
                self.scan_field(start + bit * 8);
            }
        }
    }

    pub(super) fn scan_field(&mut self, field: Offset) {
        if self.heal(field, Self::mark_young_barrier).is_some_and(|to| self.is_young(to)) {
            self.remember(field);
        }
    }

    /// Brings everything that can point to a young object up to the current remap colour.
    pub(super) fn remap_young_roots(&mut self) {
        for root in [self.heap.strong_global_roots(), self.heap.weak_roots()].concat() {
            self.heal_root(root, Self::load_barrier);
        }
        self.process_all_stacks();
        self.enter_all_code();
        let current = self.heap.colours.current_remset();
        for start in self.remembering_pages(current) {
            for bit in self.heap.pages[start].remembered[current].clone().ones() {
                self.heal(start + bit * 8, Self::load_barrier);
            }
        }
    }

    /// Heals the fields of an object that has just become old as far as that moves nothing, and
    /// remembers those that young marking must look at.
    pub(super) fn remember_promoted(&mut self, object: Offset) {
        let slots = self.heap.slots_of(self.heap.type_at(object));
        for slot in 0..slots.len {
            let field = object + self.heap.slot_offset(slots, slot);
            let pointer = self.heap.pointer_at(field);
            let Some(target) = self.heap.colours.target(pointer) else {
                // Old objects have no plain nulls, which would let a store skip its barrier.
                self.heal(field, |collector, _| collector.paint_loaded(None, pointer));
                continue;
            };
            let current = match self.heap.table_for(pointer, target) {
                Some((generation, table)) => {
                    self.heap.generation(generation).tables.all[table].find(target)
                }
                None => Some(target),
            };
            if current.is_some() && self.heap.colours.staleness(pointer) != Stale::No {
                self.heal(field, |collector, _| collector.paint_loaded(current, pointer));
            }
            // A single remembered bit promises the store barrier that the field is in the set.
            let promised = self.heap.pointer_at(field).0 & colour::REMEMBERED != colour::REMEMBERED;
            if promised || current.is_none_or(|current| self.is_young(current)) {
                self.remember(field);
            }
        }
    }

    /// Takes an old object's bits along to its new place.
    pub(super) fn move_remembered(&mut self, from: Offset, to: Offset, size: u64) {
        let (source, target) =
            (self.heap.pages[from].remset_bit(from), self.heap.pages[to].remset_bit(to));
        for set in 0..2 {
            let mut rest = source..source + size / 8;
            while let Some(bit) = self.heap.pages[from].remembered[set].first_in(rest.clone()) {
                self.heap.pages[from].remembered[set].clear(bit);
                self.heap.pages[to].remembered[set].set(target + (bit - source));
                rest.start = bit + 1;
            }
        }
    }

    /// Drops the bits of a selected page's dead objects, which compaction may overwrite.
    pub(super) fn forget_dead_fields(&mut self, start: Offset) {
        let page = &self.heap.pages[start];
        if page.remembered.iter().all(Bits::is_empty) {
            return;
        }
        let mut kept = <[Bits; 2]>::default();
        for object in page.live_objects() {
            let first = page.remset_bit(object);
            let end = first + self.heap.size_of(self.heap.type_at(object)) / 8;
            for (bits, kept) in page.remembered.iter().zip(&mut kept) {
                let next = |bit: &u64| bits.first_in(bit + 1..end);
                for bit in std::iter::successors(bits.first_in(first..end), next) {
                    kept.set(bit);
                }
            }
        }
        self.heap.pages[start].remembered = kept;
    }
}
