//! Checks a heap against the rules that ZGC keeps, with none of the collector's logic.
//!
//! It follows the program's own graph from the roots, decodes each pointer by the rules that a
//! decoder would use, and demands that the two agree.

use crate::heap::{
    Forwarding, Generation, Heap, OLD_AGE, ObjectId, ObjectSet, Offset, Page, PageKind, Phase,
    Pointer, Relocation, Step,
};
use crate::layout::GRANULE;
use crate::layout::arch::RemapBits;

/// A broken invariant, which is a bug in the simulator.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the simulator broke an invariant: {0}")]
pub struct Violation(String);

macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(Violation(format!($($message)*)));
        }
    };
}

/// Checks the pages, live maps, tables, remembered sets and every reachable pointer.
pub(crate) fn check(heap: &Heap) -> Result<(), Violation> {
    let checker = Checker(heap);
    let roots = heap.root_pointers();
    let targets = roots.iter().filter_map(|&(id, ..)| heap.root(id).target);
    let reachable = heap.graph.reach(targets, |_, _| true);
    checker.pages()?;
    for (id, pointer, _) in roots {
        checker.pointer(pointer, heap.root(id).target).map_err(within(heap.root(id)))?;
    }
    reachable.iter().try_for_each(|id| checker.object(id).map_err(within(id)))?;
    checker.no_overlap(&reachable)?;
    checker.marking_is_complete()
}

fn within(place: impl std::fmt::Debug) -> impl FnOnce(Violation) -> Violation {
    move |Violation(message)| Violation(format!("{place:?}: {message}"))
}

struct Checker<'a>(&'a Heap);

impl Checker<'_> {
    fn pages(&self) -> Result<(), Violation> {
        let (heap, pages) = (self.0, self.0.pages.sorted());
        let mut mapped: Vec<_> = pages.iter().copied().chain(heap.cached_pages()).collect();
        mapped.sort_by_key(|page| page.start);
        for [low, high] in mapped.array_windows() {
            require!(low.end() <= high.start, "pages {:?} and {:?} overlap", low.start, high.start);
        }
        let sum = |pages: &[&Page]| pages.iter().map(|page| page.size).sum::<u64>();
        require!(sum(&pages) == heap.used(), "used is not the sum of the pages");
        require!(sum(&mapped) == heap.capacity(), "capacity is not used plus cached");
        require!(heap.capacity() <= heap.max_capacity, "capacity is above its maximum");
        pages.iter().try_for_each(|page| self.page(page).map_err(within(page.start)))?;
        let mut tables = heap.generations.iter().flat_map(|state| &state.tables.all);
        tables.try_for_each(|table| self.table(table).map_err(within(table.start)))
    }

    fn page(&self, page: &Page) -> Result<(), Violation> {
        require!(
            (page.start.0 | page.size).is_multiple_of(GRANULE),
            "the page is not whole granules"
        );
        require!(page.end().0 <= self.0.offset_max, "the page is outside the offset range");
        require!((page.start..=page.end()).contains(&page.top), "top is outside the page");
        require!(page.kind != PageKind::Large || page.top == page.end(), "a large page has room");
        require!((page.age == OLD_AGE) == (page.generation == Generation::Old), "the age is wrong");
        require!(page.seqnum <= self.0.generation(page.generation).seqnum, "the page is too new");
        if self.0.is_marked(page) {
            let live = page.live.bits.ones().filter(|bit| bit % 2 == 0).count();
            require!(live == page.live.objects as usize, "the live map's count is wrong");
        }
        let remembers = page.remembered.iter().any(|bits| !bits.is_empty());
        require!(!remembers || page.generation == Generation::Old, "a young page remembers");
        Ok(())
    }

    fn table(&self, table: &Forwarding) -> Result<(), Violation> {
        let empty = self.0.profile.entry_format().empty();
        let used = table.slots.iter().filter(|&&slot| slot != empty).count();
        require!(table.slots.len().is_power_of_two(), "the table's length is no power of two");
        require!(used == table.moved.len(), "an object has two entries, or none");
        require!(used * 2 <= table.slots.len(), "the table is over half full");
        Ok(())
    }

    fn object(&self, id: ObjectId) -> Result<(), Violation> {
        let (heap, at) = (self.0, self.0.graph.offset(id));
        let Some(page) = heap.pages.get(at) else {
            return Err(Violation("it is in no page".into()));
        };
        let end = at + heap.size_of(heap.type_of(id));
        let mut tables = heap.generations.iter().filter_map(|state| state.tables.get(at));
        let compacting = tables.find(|table| table.relocation == Relocation::Compacting);
        require!(end <= compacting.map_or(page.top, |table| table.old_top), "it is above top");
        require!(page.aligned(at - page.start) == at - page.start, "it is not aligned");
        require!(heap.read_id(at) == Some(id), "another object's header is in its place");
        require!(heap.read_type(at) == Some(heap.type_of(id)), "its header is wrong");
        let slots = heap.slots_of(heap.type_of(id));
        for (slot, &target) in heap.graph.edges(id).iter().enumerate() {
            let field = at + heap.slot_offset(slots, slot);
            self.pointer(Pointer(heap.memory.word(field)), target).map_err(within(slot))?;
            // What a compaction has not reached yet is still as young as it was.
            if at < page.top {
                self.remembered(page, field, target).map_err(within(slot))?;
            }
        }
        Ok(())
    }

    fn remembered(
        &self,
        page: &Page,
        field: Offset,
        target: Option<ObjectId>,
    ) -> Result<(), Violation> {
        let (heap, young) = (self.0, self.0.generation(Generation::Young));
        let target = target.and_then(|id| heap.pages.get(heap.graph.offset(id)));
        let crosses = page.generation == Generation::Old
            && target.is_some_and(|p| p.generation == Generation::Young);
        let is_put_off = page.flip_promoted && !young.promoted.is_empty();
        let is_set = |set: usize| page.remembered[set].get((field - page.start) / 8);
        let current = heap.colours.current_remset();
        let has_bit = is_set(current) || young.step == Step::MarkStart && is_set(1 - current);
        let is_buffered = || {
            let mut stores = heap.threads.iter().flat_map(|thread| &thread.stores.entries);
            stores.any(|it| heap.graph.offset(it.object) + (it.field - it.holder) == field)
        };
        require!(
            !crosses || is_put_off || has_bit || is_buffered(),
            "an old-to-young field is not remembered"
        );
        Ok(())
    }

    fn pointer(&self, pointer: Pointer, expected: Option<ObjectId>) -> Result<(), Violation> {
        let expected = expected.map(|id| self.0.graph.offset(id));
        let found = self.resolve(pointer)?;
        require!(found == expected, "{pointer:?} leads to {found:?}, not to {expected:?}");
        Ok(())
    }

    fn resolve(&self, pointer: Pointer) -> Result<Option<Offset>, Violation> {
        let heap = self.0;
        let decoded = if heap.profile.is_generational() {
            self.decode_generational(pointer)?
        } else {
            self.decode_single(pointer)?
        };
        let Some((offset, generation)) = decoded else { return Ok(None) };
        let Some(state) = generation.map(|which| heap.generation(which)) else {
            return Ok(Some(offset));
        };
        let Some(table) = state.tables.get(offset) else { return Ok(Some(offset)) };
        let entry = table.find(offset);
        let is_due = state.phase() == Phase::Relocate && table.relocation != Relocation::Done;
        require!(entry.is_some() || is_due, "{pointer:?} is stale and has no entry");
        Ok(entry.or(Some(offset)))
    }

    /// The offset in a pointer that is not null, and the generation whose tables apply to it.
    fn decode_single(
        &self,
        pointer: Pointer,
    ) -> Result<Option<(Offset, Option<Generation>)>, Violation> {
        let bits = self.0.colours.offset_bits();
        let (colour, good) = (pointer.0 >> bits, self.0.good_mask() >> bits);
        require!(pointer.0 == 0 || [1, 2, 4, 9, 10].contains(&colour), "{pointer:?} has no colour");
        let is_stale = colour & 3 & !good != 0;
        let offset = Offset(pointer.0 & ((1 << bits) - 1));
        Ok((pointer.0 != 0).then_some((offset, is_stale.then_some(Generation::Single))))
    }

    fn decode_generational(
        &self,
        pointer: Pointer,
    ) -> Result<Option<(Offset, Option<Generation>)>, Violation> {
        if pointer.0 == 0 {
            return Ok(None);
        }
        let is_inverted = self.0.arch.remap_bits == RemapBits::OneClear;
        let upright = |bits: u64| if is_inverted { bits ^ 0xf000 } else { bits };
        let ones = |mask: u64| (upright(pointer.0) & mask).count_ones();
        let is_legal =
            ones(0xf) == 0 && ones(0x30) > 0 && [0xf000, 0x300, 0xcc0].map(ones) == [1; 3];
        require!(is_legal, "{pointer:?} has an illegal colour");
        let remap = |bits: u64| (upright(bits) >> 12 & 0xf).ilog2();
        let shift = if is_inverted { 16 } else { 13 + remap(pointer.0) };
        let (address, base) = (pointer.0 >> shift, self.0.colours.heap_base());
        require!(address == 0 || address / base == 1, "{pointer:?} lacks the heap base");
        let offset = Offset(address % base);
        let young_covers = self.0.generation(Generation::Young).tables.get(offset).is_some();
        let generation = match remap(pointer.0) ^ remap(self.0.good_mask()) {
            0 => None,
            1 => Some(Generation::Young),
            3 if ones(0x30) == 1 && young_covers => Some(Generation::Young),
            _ => Some(Generation::Old),
        };
        Ok((address != 0).then_some((offset, generation)))
    }

    fn no_overlap(&self, reachable: &ObjectSet) -> Result<(), Violation> {
        let extent = |id| (self.0.graph.offset(id), self.0.size_of(self.0.type_of(id)));
        let mut extents: Vec<_> = reachable.iter().map(extent).collect();
        extents.sort_unstable();
        for &[(low, size), (high, _)] in extents.array_windows() {
            require!(low + size <= high, "the objects at {low:?} and {high:?} overlap");
        }
        Ok(())
    }

    /// Between mark end and relocate start, all that the program can reach is in a live map.
    fn marking_is_complete(&self) -> Result<(), Violation> {
        let heap = self.0;
        for at in heap.strongly_reachable([]).iter().map(|id| heap.graph.offset(id)) {
            let page = &heap.pages[at];
            let is_complete = heap.generation(page.generation).phase() == Phase::MarkComplete;
            let is_marked = heap.is_marked(page) && page.live.bits.get(page.live_bit(at));
            require!(
                !is_complete || heap.is_allocating(page) || is_marked,
                "{at:?} was not marked"
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::heap::{Heap, Offset};
    use crate::scenario::find;

    /// What the checker says of a named scenario's heap after `damage`, which is given object `b`.
    fn verdict(scenario: &str, damage: impl FnOnce(&mut Heap, Offset)) -> String {
        let mut heap = find(scenario).unwrap().scenario.run().unwrap();
        heap.check().unwrap();
        let object = heap.graph.offset(heap.graph.names["b"]);
        damage(&mut heap, object);
        heap.check().unwrap_err().to_string()
    }

    #[test]
    fn it_finds_what_a_broken_collector_would_leave() {
        let lost_tables =
            verdict("stale-field", |heap, _| heap.generations[0].tables = Default::default());
        assert!(lost_tables.contains("leads to"), "{lost_tables}");
        let overwritten = verdict("stale-field", |heap, b| heap.memory.set_word(b, 1));
        assert!(overwritten.contains("header"), "{overwritten}");
        let forgotten =
            verdict("flip-promoted", |heap, b| heap.pages[b].remembered = Default::default());
        assert!(forgotten.contains("not remembered"), "{forgotten}");
        let unmarked = verdict("empty-tables", |heap, b| heap.pages[b].live.seqnum = 0);
        assert!(unmarked.contains("not marked"), "{unmarked}");
        let cut = verdict("stale-field", |heap, b| heap.pages[b].top = b);
        assert!(cut.contains("above top"), "{cut}");
    }
}
