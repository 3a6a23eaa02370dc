//! Choosing the relocation set, and ageing the young pages that stay where they are.

use super::{Collector, count};
use crate::heap::{
    Forwarding, ForwardingTables, Generation, OLD_AGE, Offset, Page, PageKind, Selection,
};

impl Collector<'_> {
    pub(super) fn select(&mut self, generation: Generation) -> String {
        let state = self.heap.generation_mut(generation);
        (state.tables, state.relocating) = (ForwardingTables::default(), 0);
        state.marking.stack = Vec::new();
        let pages = self.heap.pages.sorted().into_iter();
        let candidates =
            pages.filter(|page| page.generation == generation && !self.heap.is_allocating(page));
        let (mut freed, mut aged) = (0, 0);
        for start in candidates.map(|page| page.start).collect::<Vec<_>>() {
            let page = &self.heap.pages[start];
            if !self.heap.is_marked(page) {
                self.heap.free_page(start);
                freed += 1;
            } else if self.is_worth_relocating(page) {
                let table =
                    Forwarding::new(page, self.next_age(page), self.heap.profile.entry_format());
                self.heap.generation_mut(generation).tables.insert(table);
                self.heap.pages[start].pinned = false;
                self.forget_dead_fields(start);
            } else if generation == Generation::Young {
                self.age_in_place(start);
                aged += 1;
            }
        }
        let mut sentence = format!(
            "No live pointer needs the last cycle's tables now, so they go. The collector frees {} \
             with nothing live, and picks {} to evacuate, each with an empty forwarding table.",
            count(freed, "page"),
            count(self.heap.generation(generation).tables.all.len(), "page"),
        );
        if aged > 0 {
            sentence += &format!(" It ages {} without moving anything.", count(aged, "page"));
        }
        sentence
    }

    fn is_worth_relocating(&self, page: &Page) -> bool {
        let limit_percent = if page.generation == Generation::Old { 5 } else { 25 };
        page.kind != PageKind::Large
            && match self.heap.config.relocate {
                Selection::Fragmented => {
                    (page.size - page.live.bytes) * 100 > page.size * limit_percent
                }
                Selection::All => true,
                Selection::None => false,
            }
    }

    fn next_age(&self, page: &Page) -> u8 {
        match page.generation {
            Generation::Single => 0,
            Generation::Young if page.age < self.heap.config.tenuring_threshold => page.age + 1,
            Generation::Young | Generation::Old => OLD_AGE,
        }
    }

    fn age_in_place(&mut self, start: Offset) {
        let age = self.next_age(&self.heap.pages[start]);
        if age == OLD_AGE {
            let page = &mut self.heap.pages[start];
            self.heap.generations[0].promoted.extend(page.live_objects());
            page.live = Default::default();
            page.flip_promoted = true;
        }
        self.heap.reset_page(start, age);
    }
}
