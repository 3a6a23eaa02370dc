//! The page allocator: partitions, their address ranges, and the cache of freed pages.

use std::ops::Range;

use super::{Generation, Heap, LiveMap, OLD_AGE, Offset, OpenPage, Page, PageKind};
use crate::layout::profile::Allocator;
use crate::layout::{GRANULE, GRANULE_SHIFT};

/// What poisoned memory holds: HotSpot's `badHeapWordVal`, twice.
pub(crate) const POISON: u64 = 0xbaad_babe_baad_babe;
/// The largest object of a small page.
pub(crate) const SMALL_OBJECT_LIMIT: u64 = GRANULE / 8;

/// One NUMA node's share of the heap. Layouts before JDK 25 have one.
#[derive(Clone, Debug)]
pub(crate) struct Partition {
    /// Bytes in pages.
    pub used: u64,
    /// Bytes in pages, cached ones included.
    pub capacity: u64,
    pub max_capacity: u64,
    /// Freed pages, oldest first. Their memory is still mapped.
    pub cache: Vec<Page>,
    /// The address range that no page has had yet.
    untouched: Range<u64>,
}

impl Partition {
    /// Splits a heap and its address range among `count` partitions.
    pub(super) fn divide(max_capacity: u64, offsets: Range<u64>, count: u64) -> Vec<Self> {
        let bound = |total: u64, index: u64| total / GRANULE * index / count * GRANULE;
        let partition = |index| Self {
            used: 0,
            capacity: 0,
            max_capacity: bound(max_capacity, index + 1) - bound(max_capacity, index),
            cache: Vec::new(),
            untouched: bound(offsets.end, index).max(offsets.start)..bound(offsets.end, index + 1),
        };
        (0..count).map(partition).collect()
    }

    /// The range of the latest cached page that fits exactly, or the front of a larger one.
    fn reuse(&mut self, kind: PageKind, size: u64, may_split: bool) -> Option<Offset> {
        let exact = |page: &Page| page.kind == kind && page.size == size;
        if let Some(index) = self.cache.iter().rposition(exact) {
            return Some(self.cache.remove(index).start);
        }
        let index = self.cache.iter().rposition(|page| may_split && page.size >= size)?;
        let page = &mut self.cache[index];
        let start = page.start;
        (page.start, page.top, page.size) = (start + size, start + size, page.size - size);
        if page.size == 0 {
            self.cache.remove(index);
        }
        Some(start)
    }

    fn extend(&mut self, size: u64, from_end: bool) -> Option<Offset> {
        if self.capacity + size > self.max_capacity
            || size > self.untouched.end - self.untouched.start
        {
            return None;
        }
        self.capacity += size;
        Some(Offset(if from_end {
            self.untouched.end -= size;
            self.untouched.end
        } else {
            self.untouched.start += size;
            self.untouched.start - size
        }))
    }
}

impl Heap {
    /// The size class of the page for an object of `size` bytes.
    pub(crate) fn page_kind_for(&self, size: u64) -> PageKind {
        if size <= SMALL_OBJECT_LIMIT {
            PageKind::Small
        } else if self.profile.medium_page_size(self.max_capacity).is_some_and(|m| size <= m / 8) {
            PageKind::Medium
        } else {
            PageKind::Large
        }
    }

    /// The size and the alignment shift of a new page for an object of `object_size` bytes.
    fn page_shape(&self, kind: PageKind, object_size: u64) -> (u64, u32) {
        let granules = object_size.next_multiple_of(GRANULE);
        let medium = self.profile.medium_page_size(self.max_capacity);
        match (kind, medium.zip(self.profile.medium_alignment_shift(self.max_capacity))) {
            (PageKind::Small, _) => (GRANULE, self.config.alignment.ilog2()),
            (PageKind::Medium, Some((size, shift))) => {
                let short =
                    self.config.short_medium_pages && self.profile.has_variable_medium_pages();
                (if short { granules } else { size }, shift)
            }
            _ => (granules, GRANULE_SHIFT),
        }
    }

    /// Takes `size` bytes from the open page `which`, if there is one and they fit.
    pub(crate) fn bump_open_page(&mut self, which: OpenPage, size: u64) -> Option<Offset> {
        self.pages[*self.open_pages.get(&which)?].bump(size)
    }

    /// Takes `size` bytes from the open page `which`, or from a new one that replaces it.
    pub(crate) fn allocate_in(&mut self, which: OpenPage, size: u64) -> Option<Offset> {
        self.bump_open_page(which, size).or_else(|| {
            let start = self.allocate_page(size, which.age)?;
            self.open_pages.insert(which, start);
            self.pages[start].bump(size)
        })
    }

    /// Allocates a page of the given age for an object of `object_size` bytes.
    fn allocate_page(&mut self, object_size: u64, age: u8) -> Option<Offset> {
        let kind = self.page_kind_for(object_size);
        let (size, alignment_shift) = self.page_shape(kind, object_size);
        // Threads run on every node, so pages come from each in turn.
        let (first, count) = (self.next_partition, self.partitions.len());
        let (partition, start) = (0..count)
            .map(|turn| (first + turn) % count)
            .find_map(|index| Some((index, self.claim_range(index, kind, size)?)))?;
        self.next_partition = partition + 1;
        self.partitions[partition].used += size;
        self.pages.insert(Page {
            kind,
            start,
            size,
            top: start,
            alignment_shift,
            generation: self.generation_of_age(age),
            age,
            seqnum: 0,
            seqnum_other: 0,
            partition,
            pinned: false,
            flip_promoted: false,
            live: LiveMap::default(),
            remembered: Default::default(),
        });
        self.reset_page(start, age);
        Some(start)
    }

    fn claim_range(&mut self, index: usize, kind: PageKind, size: u64) -> Option<Offset> {
        // A freed page of JDK 11 keeps its range for as long as its table hangs off it.
        let keeps_pages = self.profile.forwards_through_pages();
        let from_end = self.config.end_of_range
            || kind != PageKind::Small && self.profile.allocator == Allocator::Single;
        let partition = &mut self.partitions[index];
        if let Some(start) = partition.reuse(kind, size, !keeps_pages) {
            return Some(start);
        }
        if partition.used + size > partition.max_capacity {
            return None;
        }
        while partition.capacity + size > partition.max_capacity {
            let tables = &self.generations[0].tables;
            let may_flush = |page: &Page| !keeps_pages || tables.get(page.start).is_none();
            let page = partition.cache.remove(partition.cache.iter().position(may_flush)?);
            partition.capacity -= page.size;
            self.memory.discard(page.start, page.size);
        }
        partition.extend(size, from_end)
    }

    pub(crate) fn generation_of_age(&self, age: u8) -> Generation {
        match (self.profile.is_generational(), age) {
            (false, _) => Generation::Single,
            (true, OLD_AGE) => Generation::Old,
            (true, _) => Generation::Young,
        }
    }

    /// Gives a page an age, and makes it an allocating page of that age's generation.
    pub(crate) fn reset_page(&mut self, start: Offset, age: u8) {
        let generation = self.generation_of_age(age);
        let seqnums = [generation, generation.other()].map(|which| self.generation(which).seqnum);
        let page = &mut self.pages[start];
        [page.seqnum, page.seqnum_other] = seqnums;
        if page.generation != generation {
            // The other generation's numbers must not make this live map look valid.
            page.live.seqnum = 0;
        }
        (page.generation, page.age) = (generation, age);
    }

    /// Takes the page at `start` out of the table and into the cache.
    pub(crate) fn free_page(&mut self, start: Offset) {
        let Some(mut page) = self.pages.remove(start) else { return };
        self.vacate(start, page.size);
        (page.live.bits, page.remembered) = Default::default();
        let partition = &mut self.partitions[page.partition];
        partition.used -= page.size;
        partition.cache.push(page);
    }

    /// Poisons memory that no object needs any more, if the heap is set to.
    pub(crate) fn vacate(&mut self, start: Offset, size: u64) {
        if self.config.poison {
            self.memory.overwrite(start, size, POISON);
        }
    }
}
