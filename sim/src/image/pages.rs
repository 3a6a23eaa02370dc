//! The page table, and each `ZPage` with its live map and remembered set.

use super::memory::BLOCK;
use super::process::Process;
use crate::heap::{Bits, Generation, Offset, Page, PageKind};
use crate::layout::profile::{Allocator, LiveBitmap};
use crate::layout::{GRANULE, GRANULE_SHIFT};

/// JDK 25 shares the page table among its workers in so many parts, and so makes it no shorter.
const SHORTEST_PAGE_TABLE: u64 = 4096;

const LIVE_MAP_SEGMENTS: u64 = 64;
/// What a live map holds outside its live segments, which ZGC never clears.
const JUNK: u64 = 0x5555_5555_5555_5555;

impl<'a> Process<'a> {
    /// The granules that the heap's offsets span.
    pub(super) fn granules(&self) -> u64 {
        self.heap.offset_max >> GRANULE_SHIFT
    }

    /// The address of a new array with a word for each of `granules`.
    pub(super) fn new_granule_array(&mut self, granules: u64) -> u64 {
        self.bulk.take_aligned(8 * granules, BLOCK)
    }

    /// Puts `value` into each slot of `array` for the range from `start`.
    pub(super) fn fill_granules(&mut self, array: u64, start: Offset, size: u64, value: u64) {
        let slots = vec![value; (size / GRANULE) as usize];
        self.memory.put_words(array + 8 * (start.0 >> GRANULE_SHIFT), &slots);
    }

    /// Writes the `ZPageTable` at `table`, and every page in it.
    pub(super) fn write_page_table(&mut self, table: u64) {
        let slots = match self.profile.allocator {
            Allocator::Single => self.granules(),
            Allocator::Partitioned => self.granules().next_power_of_two().max(SHORTEST_PAGE_TABLE),
        };
        let array = self.new_granule_array(slots);
        self.places.page_table = array;
        self.set(table, "ZPageTable::_map._map", array);
        self.set_if_present(table, "ZPageTable::_map._size", slots);
        if self.profile.forwards_through_pages() {
            self.heap.cached_pages().for_each(|page| self.write_page(page, 0));
        }
        self.heap.pages.sorted().into_iter().for_each(|page| self.write_page(page, 1));
    }

    /// Fills in the `ZVirtualMemory` at `range`.
    pub(super) fn write_range(&mut self, range: u64, start: Offset, size: u64) {
        self.set(range, "ZVirtualMemory::_start", start.0);
        self.set_if_present(range, "ZVirtualMemory::_end", start.0 + size);
        self.set_if_present(range, "ZVirtualMemory::_size", size);
    }

    /// `references` is the reference count of JDK 11, where 0 marks a freed page.
    fn write_page(&mut self, page: &'a Page, references: u32) {
        let this = self.new_struct("ZPage");
        self.places.pages.insert(page.start, this);
        self.fill_granules(self.places.page_table, page.start, page.size, this);
        self.set(this, "ZPage::_type", page.kind as u8);
        self.set(this, "ZPage::_seqnum", page.seqnum);
        self.write_range(self.at(this, "ZPage::_virtual"), page.start, page.size);
        self.set(this, "ZPage::_top", page.top.0);
        self.set_if_present(this, "ZPage::_refcount", references);
        self.set_if_present(this, "ZPage::_pinned", page.pinned);
        self.set_if_present(this, "ZPage::_generation_id", page.generation == Generation::Old);
        self.set_if_present(this, "ZPage::_age", page.age);
        self.set_if_present(this, "ZPage::_seqnum_other", page.seqnum_other);
        self.write_live_map(self.at(this, "ZPage::_livemap"), page);
        if page.generation == Generation::Old {
            let set = self.at(this, "ZPage::_remembered_set");
            for (index, bits) in page.remembered.iter().enumerate() {
                let bitmap = self.at(set, &format!("ZRememberedSet::_bitmap[{index}]"));
                self.write_bitmap(bitmap, bits, page.size / 8);
            }
        }
    }

    /// Fills in the `BitMap` at `bitmap` with `size` bits, and gives the address of their words.
    fn write_bitmap(&mut self, bitmap: u64, bits: &'a Bits, size: u64) -> u64 {
        let words = self.bulk.take(size / 8);
        self.memory.lend_words(words, bits.words());
        self.set(bitmap, "BitMap::_map", words);
        self.set(bitmap, "BitMap::_size", size);
        words
    }

    fn write_live_map(&mut self, this: u64, page: &'a Page) {
        let live = &page.live;
        let size = match page.kind {
            PageKind::Large => 2 * LIVE_MAP_SEGMENTS,
            _ => 2 * (page.size >> page.alignment_shift),
        };
        let segment_size = size / LIVE_MAP_SEGMENTS;
        self.set_if_present(this, "ZLiveMap::_segment_size", segment_size);
        if live.seqnum == 0 && self.profile.live_bitmap == LiveBitmap::OnFirstMark {
            return;
        }
        let is_live = |index: &u64| {
            live.bits.first_in(index * segment_size..(index + 1) * segment_size).is_some()
        };
        let segments: u64 = (0..LIVE_MAP_SEGMENTS).filter(is_live).map(|index| 1 << index).sum();
        let bitmap = self.write_bitmap(self.at(this, "ZLiveMap::_bitmap"), &live.bits, size);
        let live_end = u64::from(u64::BITS - segments.leading_zeros()) * segment_size;
        let dead_word = live_end.div_ceil(64).max(live.bits.words().len() as u64);
        if segments != 0 && dead_word < size / 64 {
            self.memory.put_u64(bitmap + 8 * dead_word, JUNK);
        }
        self.set(this, "ZLiveMap::_seqnum", live.seqnum);
        self.set(this, "ZLiveMap::_live_objects", live.objects);
        self.set(this, "ZLiveMap::_live_bytes", live.bytes);
        self.set(this, "ZLiveMap::_segment_live_bits", segments);
        self.set(this, "ZLiveMap::_segment_claim_bits", segments);
    }
}
