//! The forwarding tables of one step.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::note_cut;
use super::pool::{Pool, Shared};
use crate::damage::DamageLog;
use crate::report::Generation;
use crate::zgc::{Forwarding, Heap, Offset, Relocation, RelocationState};

/// The share of a step's room that the tables may take.
const PERCENT: usize = 15;
/// Entries listed in all tables together, and in one.
const MAX_ENTRIES: usize = 16_000;
const MAX_ENTRIES_PER_TABLE: usize = 128;

/// Every table, with its entries read.
pub(super) struct Tables<'a> {
    heap: &'a Heap,
    /// By generation, and then in address order.
    tables: Vec<Table<'a>>,
}

struct Table<'a> {
    forwarding: &'a Forwarding,
    /// In the order of their old offsets.
    entries: Vec<Relocation>,
    is_unfinished: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TableView {
    generation: Generation,
    start: u64,
    size: u64,
    slots: u64,
    count: usize,
    unfinished: bool,
    in_place: bool,
    /// Slot, from-index, old offset and new offset.
    entries: Vec<[u64; 4]>,
}

impl<'a> Tables<'a> {
    pub(super) fn read(heap: &'a Heap, log: &mut DamageLog) -> Self {
        let tables = heap.forwarding().map(|forwarding| {
            let entries = heap.relocations(forwarding, log);
            Table { forwarding, is_unfinished: is_unfinished(heap, forwarding, &entries), entries }
        });
        Self { heap, tables: tables.collect() }
    }

    fn covering(&self, offset: Offset) -> impl Iterator<Item = &Table<'a>> {
        let key = |table: &Forwarding| (table.generation, table.start);
        self.heap.generations().iter().filter_map(move |state| {
            let wanted = key(self.heap.forwarding_at(state.generation, offset)?);
            let index = self.tables.binary_search_by_key(&wanted, |table| key(table.forwarding));
            Some(&self.tables[index.ok()?])
        })
    }

    /// Whether the page at `offset` is in a relocation set, and has yet to be emptied.
    pub(super) fn is_being_emptied(&self, offset: Offset) -> bool {
        self.covering(offset).any(|table| table.is_unfinished)
    }

    /// Where the tables say that an object at `from` went. They may mean an earlier one.
    pub(super) fn departures(&self, from: Offset) -> impl Iterator<Item = (Generation, Offset)> {
        self.covering(from).filter_map(move |table| {
            let index = table.entries.binary_search_by_key(&from, |entry| entry.from).ok()?;
            Some((table.forwarding.generation, table.entries[index].to))
        })
    }

    /// The old offset of each of `objects` that has an entry.
    pub(super) fn origins(&self, objects: &[Offset]) -> FxHashMap<Offset, Offset> {
        let objects: FxHashSet<_> = objects.iter().collect();
        let entries = self.tables.iter().flat_map(|table| &table.entries);
        entries.filter(|entry| objects.contains(&entry.to)).map(|it| (it.to, it.from)).collect()
    }

    pub(super) fn describe(&self, pool: &mut Pool, left_out: &mut Vec<String>) -> Vec<Shared> {
        let per_table = (MAX_ENTRIES / self.tables.len().max(1)).min(MAX_ENTRIES_PER_TABLE);
        let views = pool.list(PERCENT, self.tables.iter().map(|table| table.view(per_table)));
        let counts = self.tables.iter().map(|table| table.entries.len());
        let listed = counts.clone().take(views.len()).map(|count| count.min(per_table)).sum();
        note_cut(left_out, views.len(), self.tables.len() as u64, "forwarding tables are shown");
        note_cut(left_out, listed, counts.sum::<usize>() as u64, "forwarding entries are listed");
        views
    }
}

impl Table<'_> {
    fn view(&self, max_entries: usize) -> TableView {
        let table = self.forwarding;
        let entries =
            self.entries.iter().take(max_entries).map(|&Relocation { from, to, slot }| {
                [slot, from.since(table.start) >> table.alignment_shift, from.0, to.0]
            });
        TableView {
            generation: table.generation,
            start: table.start.0,
            size: table.size,
            slots: table.slot_count,
            count: self.entries.len(),
            unfinished: self.is_unfinished,
            in_place: table.is_in_place,
            entries: entries.collect(),
        }
    }
}

fn is_unfinished(heap: &Heap, table: &Forwarding, entries: &[Relocation]) -> bool {
    if heap.records_progress() || table.progress() == RelocationState::Done {
        return table.progress() != RelocationState::Done;
    }
    // JDK 11 counts a reference again when it pins or reuses the page, so ask the entries.
    if !heap.colours.is_after_relocate_start(table.generation) {
        return entries.is_empty();
    }
    let marks = heap.page_at(table.start).and_then(|page| heap.live_map(page).ok()?);
    marks.is_some_and(|marks| entries.len() < marks.count() as usize)
}
