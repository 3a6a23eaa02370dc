//! Forwarding tables, and a generation's map from granules to them.

use super::memory::GranuleMap;
use super::{ObjectId, Offset, Page, PageKind};
use crate::layout::{EntryFormat, probe_sequence};

/// How far the relocation of a page has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Relocation {
    /// The page still holds objects that have no entry. Its reference count is 1.
    Pending,
    /// It is being compacted into itself. Its reference count is -1.
    Compacting,
    /// Every live object has an entry. Its reference count is 0.
    Done,
}

/// A `ZForwarding`: where the objects of one page went.
#[derive(Clone, Debug)]
pub(crate) struct Forwarding {
    pub start: Offset,
    pub size: u64,
    pub kind: PageKind,
    pub alignment_shift: u32,
    /// The hash table as HotSpot stores it, empty slots included.
    pub slots: Vec<u64>,
    pub relocation: Relocation,
    /// Whether the page was compacted into itself, or pinned before JDK 17.
    pub in_place: bool,
    pub from_age: u8,
    pub to_age: u8,
    /// The top of the page when it was selected.
    pub old_top: Offset,
    /// The worker has dealt with every object below this.
    pub cursor: Offset,
    /// The index and identity of each object with an entry. The collector never reads it.
    pub moved: Vec<(u32, ObjectId)>,
    format: EntryFormat,
}

impl Forwarding {
    /// An empty table for the live objects of `page`.
    pub fn new(page: &Page, to_age: u8, format: EntryFormat) -> Self {
        let live = page.live.objects as usize;
        Self {
            start: page.start,
            size: page.size,
            kind: page.kind,
            alignment_shift: page.alignment_shift,
            slots: vec![format.empty(); (2 * live).next_power_of_two()],
            relocation: Relocation::Pending,
            in_place: false,
            from_age: page.age,
            to_age,
            old_top: page.top,
            cursor: page.start,
            moved: Vec::with_capacity(live),
            format,
        }
    }

    fn index(&self, from: Offset) -> u32 {
        ((from - self.start) >> self.alignment_shift) as u32
    }

    /// The offset that `index` stands for.
    pub fn offset(&self, index: u32) -> Offset {
        self.start + (u64::from(index) << self.alignment_shift)
    }

    /// The slot that holds the entry for `from`, or would.
    pub fn slot_of(&self, from: Offset) -> usize {
        let index = self.index(from);
        let ends =
            |&slot: &usize| self.format.decode(self.slots[slot]).is_none_or(|e| e.0 == index);
        probe_sequence(index, self.slots.len()).find(ends).expect("a table is at most half full")
    }

    /// Whether the search for `from` runs off the end of the table and on from its start.
    pub fn wraps(&self, from: Offset) -> bool {
        let first = probe_sequence(self.index(from), self.slots.len()).next().unwrap_or(0);
        // From the end, which is in the cache and mostly settles it.
        let is_blocked = self.slots[first..].iter().rev().all(|&slot| slot != self.format.empty());
        is_blocked && self.slot_of(from) < first
    }

    /// Reads the table in order, which brings it into the cache far sooner than lookups would.
    pub fn preload(&self) {
        const SLOTS_PER_LINE: usize = 8;
        std::hint::black_box(self.slots.iter().step_by(SLOTS_PER_LINE).max());
    }

    pub fn find(&self, from: Offset) -> Option<Offset> {
        self.format.decode(self.slots[self.slot_of(from)]).map(|(_, to)| Offset(to))
    }

    pub fn insert(&mut self, from: Offset, to: Offset, object: ObjectId) {
        let (slot, index) = (self.slot_of(from), self.index(from));
        self.slots[slot] = self.format.encode(index, to.0);
        self.moved.push((index, object));
    }
}

/// The tables of one relocation set, in the order in which workers take them.
#[derive(Clone, Debug, Default)]
pub(crate) struct ForwardingTables {
    pub all: Vec<Forwarding>,
    by_granule: GranuleMap<Option<u32>>,
}

impl ForwardingTables {
    /// The position in `all` of the table that covers `offset`.
    pub fn position(&self, offset: Offset) -> Option<usize> {
        Some((*self.by_granule.get(offset)?)? as usize)
    }

    /// The table that covers `offset`.
    pub fn get(&self, offset: Offset) -> Option<&Forwarding> {
        Some(&self.all[self.position(offset)?])
    }

    pub fn insert(&mut self, table: Forwarding) {
        self.by_granule.fill(table.start, table.size, Some(self.all.len() as u32));
        self.all.push(table);
    }
}
