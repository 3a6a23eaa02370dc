//! Pages, with their live maps and forwarding tables.
//!
//! Those two are kept whole, or thinned to what ZGC would have made had only the kept objects
//! been alive.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Inventory;
use super::copier::Copier;
use super::image::{BLOCK, span};
use super::kept::{Kept, Part};
use crate::damage::DamageLog;
use crate::profile::{ForwardingHome, Process};
use crate::report::Generation;
use crate::space::Address;
use crate::zgc::{EntryFormat, Forwarding, Heap, Mark, Offset, Page};

/// In a page table slot of JDK 11: the page has a forwarding table.
const RELOCATING_TAG: u64 = 1;
/// From a live map's sequence number to its counts of objects and of bytes.
const LIVE_OBJECTS: u64 = 4;
const LIVE_BYTES: u64 = 8;

const PAGE_MEMBERS: [(&str, u64); 7] = [
    ("ZPage::_type", 1),
    ("ZPage::_generation_id", 1),
    ("ZPage::_age", 1),
    ("ZPage::_pinned", 1),
    ("ZPage::_seqnum", 4),
    ("ZPage::_refcount", 4),
    ("ZPage::_top", 8),
];
const RANGE_MEMBERS: [(&str, u64); 3] =
    [("ZVirtualMemory::_start", 8), ("ZVirtualMemory::_end", 8), ("ZVirtualMemory::_size", 8)];
const TABLE_MEMBERS: [(&str, u64); 4] = [
    ("ZForwarding::_object_alignment_shift", 4),
    ("ZForwarding::_ref_count", 4),
    ("ZForwarding::_in_place", 1),
    ("ZForwarding::_page", 8),
];

/// What a forwarding table says.
#[derive(Debug, Default)]
struct Moves {
    /// From each old offset to the new one.
    all: Vec<(Offset, Offset)>,
    /// It lacks the entry of an object that the collector had just slid down.
    is_behind: bool,
    is_damaged: bool,
}

/// The entries of every forwarding table, which are read once.
#[derive(Debug)]
pub(super) struct Entries(FxHashMap<Address, Moves>);

impl Entries {
    pub(super) fn read(heap: &Heap) -> Self {
        let moves = |table: &Forwarding| {
            let mut log = DamageLog::default();
            let entries = heap.relocations(table, &mut log).into_iter();
            let mut all: Vec<_> = entries.map(|it| (it.from, it.to)).collect();
            let slides = heap.slides.get().into_iter().flatten().filter(|_| table.is_in_place);
            let own = slides.filter(|slide| slide.0.since(table.start) < table.size);
            let before = all.len();
            all.extend(own.filter_map(|(from, to)| Some((*from, *to.as_ref().ok()?))));
            let is_damaged = !log.is_empty() || table.slot_count == 0;
            (table.descriptor, Moves { is_behind: all.len() > before, all, is_damaged })
        };
        Self(heap.forwarding().map(moves).collect())
    }
}

pub(super) struct Tables<'a> {
    pub heap: &'a Heap,
    pub entries: Entries,
}

fn is_in_page(process: &Process) -> bool {
    process.profile.zgc.forwarding == ForwardingHome::Page
}

impl Tables<'_> {
    /// Each live map and each table's entries, with about the bytes that it takes if it stays whole.
    pub(super) fn contents(&self) -> Vec<(Part, u64)> {
        let marks = self.heap.pages().iter().filter_map(|page| {
            let marks = u64::from(self.heap.live_map(page).ok()??.count());
            Some((
                Part::Marks(page.start),
                (marks * BLOCK).min(page.size >> page.alignment_shift >> 2),
            ))
        });
        let entries = self.heap.forwarding().map(|table| {
            // Thinning would hide what is wrong with it.
            let is_damaged = self.entries.0.get(&table.descriptor).is_some_and(|it| it.is_damaged);
            (Part::Entries(table.descriptor), if is_damaged { 0 } else { 8 * table.slot_count })
        });
        marks.chain(entries).collect()
    }

    /// The pages and the tables without which `kept` cannot be read.
    pub(super) fn needed_by(&self, kept: &Kept) -> Vec<Part> {
        let heap = self.heap;
        let page_of = |offset| heap.page_at(offset).map(|page| Part::Page(page.start));
        let own_page = |part| match part {
            Part::Object(address) | Part::Broken(address) => page_of(heap.offset_of(address)?),
            Part::Marks(start) => Some(Part::Page(start)),
            _ => None,
        };
        let mut needed: Vec<_> = kept.iter().filter_map(own_page).collect();
        for table in heap.forwarding() {
            let moves = self.entries.0.get(&table.descriptor).map_or(&[][..], |moves| &moves.all);
            let is_whole = kept.has(Part::Entries(table.descriptor));
            let is_used = || moves.iter().any(|moved| kept.holds(heap.address_of(moved.1)));
            if is_whole || kept.has(Part::Table(table.descriptor)) || is_used() {
                needed.extend(
                    page_of(table.start).into_iter().chain([Part::Table(table.descriptor)]),
                );
            }
            if is_whole {
                needed.extend(moves.iter().filter_map(|moved| page_of(moved.1)));
                needed.dedup();
            }
        }
        needed
    }

    pub(super) fn count(&self, kept: &Kept, inventory: &mut Inventory) {
        for part in kept.iter() {
            let whole = match part {
                Part::Page(start) => {
                    inventory.pages += 1;
                    let marks =
                        self.heap.page_at(start).and_then(|it| self.heap.live_map(it).ok()?);
                    marks.map(|_| Part::Marks(start))
                }
                Part::Table(descriptor) => {
                    inventory.forwarding_tables += 1;
                    Some(Part::Entries(descriptor))
                }
                _ => None,
            };
            inventory.thinned_tables += usize::from(whole.is_some_and(|whole| !kept.has(whole)));
        }
    }

    /// Copies the `ZPage` in a slot of the page table, and gives the slot's new value if it is kept.
    /// What the agent could not read is damage, and stays.
    pub(super) fn page_slot(
        &self,
        copier: &mut Copier<'_>,
        kept: &Kept,
        granule: Offset,
        value: u64,
    ) -> Option<u64> {
        let page = self.heap.page_at(granule).map(|page| kept.has(Part::Page(page.start)));
        let table = self.heap.forwarding_at(Generation::Single, granule);
        let table = table.filter(|_| is_in_page(copier.process));
        let table = table.map(|table| kept.has(Part::Table(table.descriptor)));
        let value = match (page, table) {
            (Some(false), None | Some(false)) | (None, Some(false)) => return None,
            (_, Some(false)) => value & !RELOCATING_TAG,
            _ => value,
        };
        page_members(copier, Address(value & !RELOCATING_TAG), table == Some(true));
        Some(value)
    }

    /// Copies the `ZForwarding` in a slot of a forwarding map, if it is kept.
    pub(super) fn table_slot(
        &self,
        copier: &mut Copier<'_>,
        kept: &Kept,
        generation: Generation,
        granule: Offset,
        value: u64,
    ) -> bool {
        let table = self.heap.forwarding_at(generation, granule);
        if table.is_some_and(|table| !kept.has(Part::Table(table.descriptor))) {
            return false;
        }
        let at = Address(value);
        copier.each(at, &TABLE_MEMBERS);
        copier.place(at, "ZForwarding::_virtual").inspect(|&at| copier.each(at, &RANGE_MEMBERS));
        slot_count_at(copier, at).and_then(|(at, width)| copier.number(at, width));
        true
    }

    /// The memory of the kept pages, their marks, and the entries of the kept tables.
    pub(super) fn copy_contents(&self, copier: &mut Copier<'_>, kept: &Kept) {
        let mut vacated = FxHashSet::default();
        for table in self.heap.forwarding().filter(|it| kept.has(Part::Table(it.descriptor))) {
            self.copy_entries(copier, kept, table, &mut vacated);
        }
        for page in self.heap.pages().iter().filter(|page| kept.has(Part::Page(page.start))) {
            self.hold_memory(copier, page);
            // A mark stays where its object was, if that has moved since.
            let is_kept = |mark: &Mark| {
                kept.holds(self.heap.address_of(mark.offset)) || vacated.contains(&mark.offset)
            };
            let is_whole = kept.has(Part::Marks(page.start));
            self.copy_marks(copier, page, (!is_whole).then_some(&is_kept));
        }
    }

    fn hold_memory(&self, copier: &mut Copier<'_>, page: &Page) {
        copier.image.hold(page.view, page.size);
        let base = self.heap.address_of(Offset(0)).0;
        let views = (0..3).map(|colour| Address(base << colour) + page.start.0);
        for view in views.filter(|&it| it != page.view && self.heap.offset_of(it).is_some()) {
            let ranges = copier.image.views.entry(view.since(page.view)).or_default();
            ranges.push(span(page.view, page.size));
        }
    }

    fn copy_entries(
        &self,
        copier: &mut Copier<'_>,
        kept: &Kept,
        table: &Forwarding,
        vacated: &mut FxHashSet<Offset>,
    ) -> Option<()> {
        let moves = self.entries.0.get(&table.descriptor)?;
        let is_whole = kept.has(Part::Entries(table.descriptor));
        let is_kept = |(_, to): &&(Offset, Offset)| kept.holds(self.heap.address_of(*to));
        vacated.extend(moves.all.iter().filter(is_kept).map(|moved| moved.0));
        if is_whole && (moves.is_damaged || !moves.is_behind) {
            return copier.bytes(table.slots, 8 * table.slot_count);
        }
        let entries: Vec<_> = moves.all.iter().filter(|it| is_whole || is_kept(it)).collect();
        let least = (2 * entries.len().max(1) as u64).next_power_of_two();
        let mut new = table.clone();
        new.slot_count = if is_whole { table.slot_count } else { least.min(table.slot_count) };

        let bits = table.format.offset_bits();
        let (empty, in_use) = match table.format {
            EntryFormat::AllOnesEmpty => (u64::MAX, 0),
            EntryFormat::PopulatedBit => (0, 1),
        };
        let mut slots = vec![empty; new.slot_count as usize];
        for &(from, to) in entries {
            let index = new.index_of(from);
            let first = new.first_slot(index).1 as usize;
            let free = (first..slots.len()).chain(0..first).find(|&at| slots[at] == empty)?;
            slots[free] = index << bits.end | to.0 << bits.start | in_use;
        }
        (0..).zip(slots).for_each(|(at, word)| copier.image.put_word(table.slots.word(at), word));
        let (at, width) = slot_count_at(copier, table.descriptor)?;
        copier.image.put_number(at, width, new.slot_count);
        Some(())
    }

    /// The bitmap is built anew, since its untouched segments hold whatever `malloc` left there.
    fn copy_marks(
        &self,
        copier: &mut Copier<'_>,
        page: &Page,
        thinning: Option<&dyn Fn(&Mark) -> bool>,
    ) -> Option<()> {
        let marks = self.heap.live_map(page).ok()??;
        let map = copier.place(page.descriptor, "ZPage::_livemap")?;
        let seqnum = copier.place(map, "ZLiveMap::_seqnum")?;
        let bitmap = copier.pointer(map, "ZLiveMap::_bitmap._map")?;
        let bits = copier.member(map, "ZLiveMap::_bitmap._size", 8)?;
        let (mut words, mut count) = (FxHashMap::<u64, u64>::default(), 0);
        for mark in marks.marks().filter(|mark| thinning.is_none_or(|is_kept| is_kept(mark))) {
            let bit = 2 * (mark.offset.since(page.start) >> page.alignment_shift);
            *words.entry(bit / 64).or_default() |=
                (1 | u64::from(mark.is_strong) << 1) << (bit % 64);
            count += 1;
        }
        if thinning.is_some() {
            copier.image.put_number(seqnum + LIVE_OBJECTS, 4, count);
            if count == 0 {
                // ZGC leaves the map of such a page out of date.
                copier.image.put_number(seqnum, 4, 0);
                return None;
            }
        }
        copier.image.hold(bitmap, bits.div_ceil(64) * 8);
        words.into_iter().for_each(|(index, word)| copier.image.put_word(bitmap.word(index), word));
        copier.member(map, "ZLiveMap::_segment_live_bits", 8).map(drop)
    }
}

/// Where the table at `descriptor` has its length, and in how many bytes.
fn slot_count_at(copier: &Copier<'_>, descriptor: Address) -> Option<(Address, u64)> {
    const LENGTH: &str = "ZAttachedArrayForForwarding::_length";
    if is_in_page(copier.process) {
        return Some((copier.place(descriptor, "ZForwardingTable::_size")?, 8));
    }
    let entries = copier.place(descriptor, "ZForwarding::_entries")?;
    Some((copier.place(entries, LENGTH)?, copier.process.width(LENGTH)))
}

fn page_members(copier: &mut Copier<'_>, page: Address, has_table: bool) -> Option<()> {
    copier.each(page, &PAGE_MEMBERS);
    copier.each(copier.place(page, "ZPage::_virtual")?, &RANGE_MEMBERS);
    let map = copier.place(page, "ZPage::_livemap")?;
    let seqnum = copier.place(map, "ZLiveMap::_seqnum")?;
    // Where the sequence number is not the first member, the size of a segment is.
    for (at, width) in [(map, 4), (seqnum, 4), (seqnum + LIVE_OBJECTS, 4), (seqnum + LIVE_BYTES, 8)]
    {
        copier.number(at, width);
    }
    copier.each(map, &[("ZLiveMap::_bitmap._map", 8), ("ZLiveMap::_bitmap._size", 8)]);
    copier.image.hold(page, seqnum.since(page) + BLOCK);
    let table = copier.place(page, "ZPage::_forwarding").filter(|_| has_table)?;
    copier.each(table, &[("ZForwardingTable::_table", 8), ("ZForwardingTable::_size", 8)]);
    Some(())
}
