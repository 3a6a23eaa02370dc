//! Marking, which also heals every pointer that it follows.

use super::{Collector, count};
use crate::heap::{
    Generation, LiveMap, MarkEntry, OLD_AGE, Offset, Phase, Pointer, Step, colour, reference_slot,
};

impl Collector<'_> {
    pub(super) fn mark_start(&mut self, generation: Generation) -> String {
        self.flip_mark(generation);
        match generation {
            Generation::Single => {
                self.heal_roots_in_pause();
                "A pause makes the other Marked bit the good colour. Every pointer in the heap is \
                 now bad, so whoever loads one will mark its object."
            }
            Generation::Young => {
                "A pause flips the MarkedYoung and Remembered bits and swaps the remembered sets, \
                 so the next store to any field takes the slow path."
            }
            Generation::Old => {
                self.flip_mark(Generation::Young);
                self.heap.generation_mut(Generation::Young).marking.major = true;
                "One pause starts both generations: it flips the MarkedOld, MarkedYoung and \
                 Remembered bits. The young cycle runs first, and gives the old one its roots."
            }
        }
        .to_owned()
    }

    /// Makes every page of the generation a candidate: new objects go to new pages.
    fn flip_mark(&mut self, generation: Generation) {
        let state = self.heap.generation_mut(generation);
        state.step = Step::MarkStart;
        state.seqnum += 1;
        let seqnum = state.seqnum;
        self.heap.colours.flip_mark(generation, seqnum);
        let is_old = generation == Generation::Old;
        self.heap.open_pages.retain(|open, _| (open.age == OLD_AGE) != is_old);
        self.heap.tlab = Default::default();
    }

    pub(super) fn mark_some(
        &mut self,
        generation: Generation,
        is_first: bool,
        work: Option<usize>,
    ) -> String {
        if is_first {
            self.mark_roots(generation);
        }
        let work = work.unwrap_or(if is_first { self.heap.graph.len() / 8 } else { usize::MAX });
        let mut marked = 0;
        while marked < work
            && let Some(entry) = self.heap.generation_mut(generation).marking.stack.pop()
        {
            marked += usize::from(self.mark_and_follow(generation, entry));
        }
        let start = match (is_first, generation) {
            (false, _) => "Marking goes on",
            (true, Generation::Young) => "Marking starts from the roots and the remembered set",
            (true, _) => "Marking starts from the roots",
        };
        format!(
            "{start}. It enters {} in the live maps, and heals each pointer that it follows, so \
             that the last cycle's forwarding tables can go.",
            count(marked, "object")
        )
    }

    fn mark_roots(&mut self, generation: Generation) {
        if generation == Generation::Young {
            // Young cycles leave weak roots to the old generation, and take them for strong.
            for root in [self.heap.strong_global_roots(), self.heap.weak_roots()].concat() {
                self.heal_root(root, Self::mark_young_barrier);
            }
            self.scan_remembered();
            self.mark_young_code();
        } else {
            self.enter_frozen_code();
            for root in self.heap.strong_global_roots() {
                self.heal_root(root, |collector, pointer| collector.mark_barrier(pointer, false));
            }
        }
        self.process_all_stacks();
    }

    pub(super) fn mark_end(&self, generation: Generation) -> String {
        let pages = self.heap.pages.sorted();
        let marked =
            pages.iter().filter(|page| page.generation == generation && self.heap.is_marked(page));
        let objects: usize = marked.clone().map(|page| page.live.objects as usize).sum();
        format!(
            "A pause ends marking, as nothing is left to follow. The live maps hold {} in {}.",
            count(objects, "object"),
            count(marked.count(), "page")
        )
    }

    /// Queues an object for marking, if its generation is marking and it still needs that.
    pub(super) fn mark(&mut self, object: Offset, finalizable: bool) {
        let page = &self.heap.pages[object];
        let generation = page.generation;
        if self.is_in(generation, Phase::Mark) && !self.heap.is_allocating(page) {
            let bit = page.live_bit(object) + u64::from(!finalizable);
            if !(self.heap.is_marked(page) && page.live.bits.get(bit)) {
                let entry = MarkEntry::new(object, finalizable && generation != Generation::Young);
                self.heap.generation_mut(generation).marking.stack.push(entry);
            }
        }
    }

    /// Marks one object and follows its references. It says whether the object is new to the map.
    fn mark_and_follow(&mut self, generation: Generation, entry: MarkEntry) -> bool {
        let (object, finalizable) = (entry.object(), entry.is_finalizable());
        let kind = self.heap.type_at(object);
        let (size, seqnum) = (self.heap.size_of(kind), self.heap.generation(generation).seqnum);
        let page = &mut self.heap.pages[object];
        if page.live.seqnum != seqnum {
            page.live = LiveMap { seqnum, ..LiveMap::default() };
        }
        let bit = page.live_bit(object);
        let is_new = page.live.bits.set(bit);
        let is_stronger = !finalizable && page.live.bits.set(bit + 1);
        if is_new {
            page.live.objects += 1;
            page.live.bytes += page.aligned(size);
        } else if !is_stronger {
            return false;
        }
        if Some(kind.0) == self.heap.chunk_class {
            self.heap.chunks[kind.1 as usize].is_visited = true;
        }
        let slots = self.heap.slots_of(kind);
        let discovered =
            generation != Generation::Young && !finalizable && self.discover(object, slots.class);
        for slot in (0..slots.len).filter(|&slot| !discovered || slot != reference_slot::REFERENT) {
            self.heal(object + self.heap.slot_offset(slots, slot), |collector, pointer| {
                match generation {
                    Generation::Young => collector.mark_young_field_barrier(pointer),
                    _ => collector.mark_barrier(pointer, finalizable),
                }
            });
        }
        is_new
    }

    /// The barrier of old and single-generation marking. The latter's load barrier is the same.
    pub(super) fn mark_barrier(&mut self, pointer: Pointer, finalizable: bool) -> Pointer {
        let is_good = |finalizable| {
            let wanted = self.mark_colour(finalizable);
            if self.heap.profile.is_generational() {
                (pointer.0 ^ wanted) & colour::ALL & !colour::REMEMBERED == 0
            } else {
                (pointer.0 ^ wanted) >> self.heap.colours.offset_bits() == 0
            }
        };
        if pointer.0 == 0 || is_good(false) || finalizable && is_good(true) {
            return pointer;
        }
        let target = self.remap(pointer);
        if let Some(target) = target {
            self.mark(target, finalizable);
        }
        self.heap.colours.paint(target, self.mark_colour(finalizable && target.is_some()))
    }

    /// The colour that old and single-generation marking leave.
    pub(super) fn mark_colour(&self, finalizable: bool) -> u64 {
        match (self.heap.profile.is_generational(), finalizable) {
            (false, false) => self.heap.colours.good(),
            (false, true) => self.heap.colours.good() | self.heap.colours.finalizable_bit(),
            (true, false) => self.heap.colours.mark_good() | colour::REMEMBERED,
            (true, true) => self.heap.colours.finalizable_good() | colour::REMEMBERED,
        }
    }

    /// The barrier of young marking for a field of a young object.
    fn mark_young_field_barrier(&mut self, pointer: Pointer) -> Pointer {
        if pointer.0 == 0 || pointer.0 & colour::ALL == self.heap.colours.good() {
            return pointer;
        }
        let target = self.remap(pointer);
        let major = self.heap.generation(Generation::Young).marking.major;
        if let Some(target) = target.filter(|&target| major || self.is_young(target)) {
            self.mark(target, false);
        }
        self.heap.colours.paint_good(target)
    }

    /// The barrier of young marking for a root or a remembered field. It leaves an old target, and
    /// the pointer's old mark bits, to old marking.
    pub(super) fn mark_young_barrier(&mut self, pointer: Pointer) -> Pointer {
        const OLD_MARKS: u64 = colour::MARKED_OLD | colour::FINALIZABLE;
        let target = self.remap(pointer);
        let mut bits = self.mark_colour(false);
        match target {
            Some(target) if self.is_young(target) => self.mark(target, false),
            Some(_) => bits = bits & !OLD_MARKS | pointer.0 & OLD_MARKS,
            None => {}
        }
        self.heap.colours.paint(target, bits)
    }

    pub(super) fn is_young(&self, object: Offset) -> bool {
        self.heap.pages[object].generation == Generation::Young
    }
}
