//! Relocation, by the collector's workers and by whoever loads a pointer first.

use super::{Collector, count};
use crate::heap::{Forwarding, Generation, OLD_AGE, Offset, OpenPage, Relocation};

/// Names a forwarding table: its generation, and its position there.
type Table = (Generation, usize);

impl Collector<'_> {
    fn table(&self, (generation, position): Table) -> &Forwarding {
        &self.heap.generation(generation).tables.all[position]
    }

    fn table_mut(&mut self, (generation, position): Table) -> &mut Forwarding {
        &mut self.heap.generation_mut(generation).tables.all[position]
    }

    pub(super) fn relocate_start(&mut self, generation: Generation) -> String {
        if generation == Generation::Old {
            self.remap_young_roots();
        }
        self.heap.colours.flip_relocate(generation);
        self.heal_roots_in_pause();
        let flip = match generation {
            Generation::Single => "A pause makes Remapped the good colour",
            Generation::Young => "A pause flips the young half of the remap colour",
            Generation::Old => {
                "Roots and remembered fields are remapped, so that none of them falls two flips \
                 behind. Then a pause flips the old half of the remap colour"
            }
        };
        format!(
            "{flip}. Every pointer in the heap is now stale, and a load must check whether its object moves."
        )
    }

    pub(super) fn relocate_some(
        &mut self,
        generation: Generation,
        is_first: bool,
        work: Option<usize>,
    ) -> String {
        self.install_base_pointers();
        let tables = &self.heap.generation(generation).tables.all;
        let (total, first) = (tables.len(), self.heap.generation(generation).relocating);
        let half = || {
            let pending = tables.iter().filter(|table| table.relocation != Relocation::Done);
            let left =
                |t: &Forwarding| self.heap.pages[t.start].live.objects as usize - t.moved.len();
            pending.map(left).sum::<usize>().div_ceil(2)
        };
        let work = work.unwrap_or_else(|| if is_first { half() } else { usize::MAX });
        let (mut position, mut moved) = (first, 0);
        while position < total && moved < work {
            if self.relocate_next((generation, position)) {
                moved += 1;
            } else {
                position += 1;
            }
        }
        self.heap.generation_mut(generation).relocating = position;
        let touched = &self.heap.generation(generation).tables.all[first..total.min(position + 1)];
        let how = match (touched.iter().any(|t| t.in_place), self.heap.profile.relocates_in_place())
        {
            (false, _) => "A finished page is freed at once, though its table stays.",
            (true, true) => "With no target page to be had, a page is compacted into itself.",
            (true, false) => {
                "With no target page to be had, a page is pinned and its objects stay."
            }
        };
        format!(
            "Workers relocate {} and enter each in its page's forwarding table. {position} of {} \
             done. {how}",
            count(moved, "object"),
            count(total, "page"),
        )
    }

    /// Where the object at `from` goes, for a barrier that cannot wait for the workers.
    pub(super) fn relocate_on_demand(
        &mut self,
        generation: Generation,
        position: usize,
        from: Offset,
    ) -> Offset {
        let table = (generation, position);
        if let Some(to) = self.table(table).find(from) {
            return to;
        }
        let Forwarding { kind, to_age: age, in_place, .. } = *self.table(table);
        let size = self.heap.size_of(self.heap.type_at(from));
        if !in_place
            && let Some(to) = self.heap.allocate_in(OpenPage { kind, age, worker: false }, size)
        {
            self.move_object(table, from, to, size);
        } else if self.heap.profile.relocates_in_place() {
            // Only a worker may compact a page, so the thread waits for that.
            self.finish_table(generation, position);
        } else {
            self.go_in_place(table);
            self.move_object(table, from, from, size);
        }
        self.table(table).find(from).expect("a reachable object is marked, and so is relocated")
    }

    /// Has a worker relocate all that is left of one page.
    pub(super) fn finish_table(&mut self, generation: Generation, position: usize) {
        self.install_base_pointers();
        while self.relocate_next((generation, position)) {}
    }

    /// Relocates the next object of a page. If there is none, it releases the page and says so.
    fn relocate_next(&mut self, table: Table) -> bool {
        let forwarding = self.table(table);
        if forwarding.relocation == Relocation::Done {
            return false;
        }
        let (page, step) = (&self.heap.pages[forwarding.start], 1 << forwarding.alignment_shift);
        let mut next = page.next_live(forwarding.cursor);
        while let Some(from) = next.filter(|&from| forwarding.find(from).is_some()) {
            next = page.next_live(from + step);
        }
        let Some(from) = next else {
            self.release(table);
            return false;
        };
        self.table_mut(table).cursor = from + step;
        let size = self.heap.size_of(self.heap.type_at(from));
        let to = self.worker_target(table, size).unwrap_or_else(|| {
            self.go_in_place(table);
            let compacts = self.heap.profile.relocates_in_place();
            compacts.then(|| self.heap.pages[from].bump(size)).flatten().unwrap_or(from)
        });
        self.move_object(table, from, to, size);
        true
    }

    fn worker_target(&mut self, table: Table, size: u64) -> Option<Offset> {
        let Forwarding { kind, to_age: age, in_place, .. } = *self.table(table);
        let open = OpenPage { kind, age, worker: true };
        match (in_place, self.heap.config.in_place) {
            (true, _) => None,
            (false, true) => self.heap.bump_open_page(open, size),
            (false, false) => self.heap.allocate_in(open, size),
        }
    }

    /// Gives up on evacuating a page: it becomes its own target, or before JDK 17 is pinned.
    fn go_in_place(&mut self, table: Table) {
        if std::mem::replace(&mut self.table_mut(table).in_place, true) {
            return;
        }
        let Forwarding { start, to_age, .. } = *self.table(table);
        if self.heap.profile.relocates_in_place() {
            self.table_mut(table).relocation = Relocation::Compacting;
            self.heap.reset_page(start, to_age);
            self.heap.pages[start].top = start;
            self.heap.pages[start].flip_promoted = false;
        } else {
            self.heap.pages[start].pinned = true;
        }
    }

    fn move_object(&mut self, table: Table, from: Offset, to: Offset, size: u64) {
        let id = self.heap.id_at(from);
        if from != to {
            self.heap.memory.copy(from, to, size);
        }
        self.table_mut(table).insert(from, to, id);
        self.heap.graph.record_move(id, to);
        match table.0 {
            Generation::Old => self.move_remembered(from, to, size),
            Generation::Young if self.table(table).to_age == OLD_AGE => self.remember_promoted(to),
            _ => {}
        }
    }

    fn release(&mut self, table: Table) {
        let Forwarding { start, kind, to_age: age, old_top, relocation, in_place, .. } =
            *self.table(table);
        self.table_mut(table).relocation = Relocation::Done;
        if relocation == Relocation::Compacting {
            // The room that compaction made is where the next page's objects go.
            let top = self.heap.pages[start].top;
            self.heap.vacate(top, old_top - top);
            self.heap.open_pages.insert(OpenPage { kind, age, worker: true }, start);
        } else if !in_place {
            self.heap.free_page(start);
        }
    }
}
