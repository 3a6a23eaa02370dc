//! Faults of ZGC's own structures and pointers.

use rand::Rng;

use super::injector::{Hit, Injector, overlap};
use crate::heap::{Forwarding, ObjectId, Offset, Page, PageKind, colour};
use crate::image::ForwardingPlace;
use crate::layout::{GRANULE, GRANULE_SHIFT};

fn describe(page: &Page) -> String {
    format!("the page at offset {:?}", page.start)
}

impl<'a> Injector<'a> {
    /// A page, which is given up, and its `ZPage`.
    fn pick_page(&mut self) -> Option<(&'a Page, u64)> {
        let page = self.pick(self.heap.pages.sorted())?;
        self.lose_page(page);
        Some((page, self.places.pages[&page.start]))
    }

    fn lose_page(&mut self, page: &Page) {
        self.lose_offsets(page.start, page.size);
        let attached = self.heap.generations[0].tables.get(page.start);
        if let Some(table) = attached.filter(|_| self.heap.profile.forwards_through_pages()) {
            self.lose_table(table);
        }
    }

    fn lose_offsets(&mut self, start: Offset, size: u64) {
        let address = self.heap.colours.address(start);
        self.lose_range(address..address + size);
    }

    /// Gives up whatever a stale pointer could need the table for, moved or not.
    fn lose_table(&mut self, table: &Forwarding) {
        self.lose_offsets(table.start, table.size);
        for &(_, object) in &table.moved {
            self.loss.objects.insert(object);
        }
    }

    fn pick_table(
        &mut self,
        accepts: impl Fn(&Forwarding) -> bool,
    ) -> Option<(&'a Forwarding, ForwardingPlace)> {
        let tables = self.heap.generations.iter().flat_map(|state| &state.tables.all);
        let placed = tables.zip(self.places.forwardings.iter().flatten().copied());
        self.pick(placed.filter(|(table, _)| accepts(table)).collect())
    }

    fn set_table_length(&mut self, length: impl Fn(u64) -> u64) -> Option<Hit> {
        let (table, place) = self.pick_table(|_| true)?;
        self.lose_table(table);
        let what = format!("the length of the forwarding table for offset {:?}", table.start);
        self.patch(place.length, 4, length(table.slots.len() as u64), &what)
    }

    /// Overwrites a reference of a live object with what `damage` makes of it.
    fn set_reference(&mut self, damage: impl FnOnce(u64) -> u64) -> Option<Hit> {
        let heap = self.heap;
        // A decoder may excuse a bad referent, since the collector is about to clear those.
        let is_plain = |id: ObjectId| {
            heap.class(heap.type_of(id).0)
                .instance()
                .is_none_or(|class| class.reference_kind.is_none())
        };
        let holder = self
            .pick_object(|id| is_plain(id) && heap.graph.edges(id).iter().any(Option::is_some))?;
        let edges = heap.graph.edges(holder);
        let slot = self.pick((0..edges.len()).filter(|&slot| edges[slot].is_some()).collect())?;
        self.loss.slots.insert((holder, slot));
        let within = heap.slot_offset(heap.slots_of(heap.type_of(holder)), slot);
        let pointer = damage(heap.memory.word(heap.graph.offset(holder) + within));
        let object = self.address_of(holder);
        self.patch(
            object + within,
            8,
            pointer,
            &format!("the reference at {within} in {object:#x}"),
        )
    }

    /// An offset that no page or forwarding table covers, if there is one.
    fn vacant_offset(&self) -> Option<Offset> {
        let heap = self.heap;
        let is_vacant = |&offset: &Offset| {
            heap.pages.get(offset).is_none()
                && heap.generations.iter().all(|state| state.tables.get(offset).is_none())
        };
        (0..heap.offset_max).step_by(GRANULE as usize).map(Offset).find(is_vacant)
    }
}

pub(super) fn bad_good_mask(injector: &mut Injector<'_>) -> Option<Hit> {
    let colours = injector.heap.colours;
    let every_colour = match injector.heap.profile.is_generational() {
        true => colour::ALL,
        false => colours.good() | colours.bad(),
    };
    let mask = injector.pick(vec![0, every_colour, u64::MAX])?;
    injector.loss.everything = true;
    injector.patch(injector.places.good_mask, 8, mask, "the good mask")
}

pub(super) fn wild_totals(injector: &mut Injector<'_>) -> Option<Hit> {
    let used = injector.pick(vec![2 * injector.heap.max_capacity, u64::MAX])?;
    match injector.places.first_partition {
        Some(partition) => {
            injector.set(partition, "ZPartition::_used", used, "the first partition")
        }
        None => {
            injector.set(injector.places.page_allocator, "ZPageAllocator::_used", used, "the heap")
        }
    }
}

pub(super) fn huge_partition_count(injector: &mut Injector<'_>) -> Option<Hit> {
    let count = injector.huge();
    injector.set_static("ZNUMA::_count", count)
}

pub(super) fn wild_page_pointer(injector: &mut Injector<'_>) -> Option<Hit> {
    let ((page, _), pointer) = (injector.pick_page()?, injector.unmapped());
    let (table, what) = (injector.places.page_table, format!("the slots of {}", describe(page)));
    let granules = (page.start.0 >> GRANULE_SHIFT..page.end().0 >> GRANULE_SHIFT).rev();
    granules.filter_map(|granule| injector.patch(table + 8 * granule, 8, pointer, &what)).last()
}

pub(super) fn bad_page_type(injector: &mut Injector<'_>) -> Option<Hit> {
    let (page, this) = injector.pick_page()?;
    let kind = injector.rng.random_range(PageKind::Large as u64 + 1..256);
    injector.set(this, "ZPage::_type", kind, &describe(page))
}

pub(super) fn top_past_end(injector: &mut Injector<'_>) -> Option<Hit> {
    let (page, this) = injector.pick_page()?;
    let top = page.end().0 + (8 << injector.rng.random_range(0..60));
    injector.set(this, "ZPage::_top", top, &describe(page))
}

pub(super) fn overlapping_pages(injector: &mut Injector<'_>) -> Option<Hit> {
    let pages = injector.heap.pages.sorted();
    // Only a large page can have any size, and none is larger than the heap.
    let fits = |pair: &&[&Page]| pair[1].end() - pair[0].start <= injector.heap.max_capacity;
    let pairs = pages.windows(2).filter(fits).map(|pair| (pair[0], pair[1])).collect();
    let (page, next) = injector.pick(pairs)?;
    let covered = page.start.0..next.end().0;
    let cached = injector
        .heap
        .cached_pages()
        .filter(|freed| overlap(&(freed.start.0..freed.end().0), &covered));
    cached.chain([page, next]).for_each(|page| injector.lose_page(page));

    let (this, owner) = (injector.places.pages[&page.start], describe(page));
    injector.set(this, "ZPage::_type", PageKind::Large as u64, &owner)?;
    let range = this + injector.tables.offset("ZPage::_virtual");
    match injector.tables.has("ZVirtualMemory::_size") {
        true => injector.set(range, "ZVirtualMemory::_size", next.end() - page.start, &owner),
        false => injector.set(range, "ZVirtualMemory::_end", next.end().0, &owner),
    }
}

pub(super) fn bad_live_map(injector: &mut Injector<'_>) -> Option<Hit> {
    let heap = injector.heap;
    let marked = heap.pages.sorted().into_iter().filter(|page| heap.is_marked(page));
    let (page, size) = (injector.pick(marked.collect())?, injector.huge() << 16);
    let map = injector.places.pages[&page.start] + injector.tables.offset("ZPage::_livemap");
    injector.patch(
        map + injector.tables.offset("ZLiveMap::_bitmap") + injector.tables.offset("BitMap::_size"),
        8,
        size,
        &format!("the live map size of {}", describe(page)),
    )
}

pub(super) fn illegal_colour(injector: &mut Injector<'_>) -> Option<Hit> {
    let colours = injector.heap.colours;
    // The bits of which a pointer has exactly one.
    let exclusive = match injector.heap.profile.is_generational() {
        true => colour::MARKED_YOUNG,
        false => (colours.good() | colours.bad()) & !colours.finalizable_bit(),
    };
    let replacement = injector.pick(vec![0, exclusive])?;
    injector.set_reference(|pointer| pointer & !exclusive | replacement)
}

pub(super) fn dangling_pointer(injector: &mut Injector<'_>) -> Option<Hit> {
    let target = injector.vacant_offset()? + 16 * injector.rng.random_range(1..GRANULE / 16);
    let pointer = injector.heap.colours.paint_good(Some(target));
    injector.set_reference(|_| pointer.0)
}

pub(super) fn full_table(injector: &mut Injector<'_>) -> Option<Hit> {
    let (table, place) = injector.pick_table(|_| true)?;
    injector.lose_table(table);
    let format = injector.heap.profile.entry_format();
    // No object starts in the last word of a page.
    let filler = format.encode((table.size >> table.alignment_shift) as u32 - 1, table.start.0);
    let slots = (place.slots..).step_by(8).zip(&table.slots);
    let empty = slots.filter(|&(_, &entry)| entry == format.empty()).map(|(slot, _)| slot);
    let offsets: Option<Vec<_>> = empty.map(|slot| injector.file.file_offset(slot)).collect();
    let what = format!("each empty slot of the forwarding table for offset {:?}", table.start);
    let hit =
        offsets?.into_iter().rev().map(|offset| injector.patch_file(offset, 8, filler, &what));
    Some(Hit { address: Some(place.slots), ..hit.last()? })
}

pub(super) fn odd_length(injector: &mut Injector<'_>) -> Option<Hit> {
    injector.set_table_length(|length| (length - 1).max(3))
}

pub(super) fn huge_length(injector: &mut Injector<'_>) -> Option<Hit> {
    injector.set_table_length(|_| 1 << 31)
}

pub(super) fn wild_entry(injector: &mut Injector<'_>) -> Option<Hit> {
    let (table, place) = injector.pick_table(|table| !table.moved.is_empty())?;
    let entries =
        table.moved.iter().copied().filter(|&(_, id)| !injector.held_by_statics.contains(id));
    let (index, object) = injector.pick(entries.collect())?;
    injector.loss.objects.insert(object);
    let layout = injector.heap.profile;
    // JDK 11's entries have no room for an offset beyond the heap's range.
    let to = match layout.forwards_through_pages() {
        true => injector.vacant_offset()?.0,
        false => injector.heap.colours.heap_base() + 8 * injector.huge(),
    };
    let from = table.offset(index);
    let (slot, entry) = (table.slot_of(from) as u64, layout.entry_format().encode(index, to));
    injector.patch(place.slots + 8 * slot, 8, entry, &format!("the entry for offset {from:?}"))
}
