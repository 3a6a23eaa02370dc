//! The map that `zgc-agent pages --map` draws.

use std::collections::BTreeMap;
use std::io::{self, Write};

use zgc_agent::report::{Generation, PageKind};
use zgc_agent::{Forwarding, Heap, Offset, Page, RelocationState};

const GRANULE_BYTES: u64 = 2 << 20;
const GRANULES_PER_ROW: usize = 64;
const ROW_BYTES: u64 = GRANULE_BYTES * GRANULES_PER_ROW as u64;

/// A row has one line for each of these that says something: its label, and its key.
const LINES: [(&str, &str); 4] = [
    ("type", "s small, M medium, L large, - the same page goes on, . no page"),
    ("age", "e eden, 1 to 9 survivor, + older survivor, O old"),
    ("fill", "tenths of the granule below the page's top, # for all"),
    ("table", "^ a forwarding table, * one that is known to be unfinished"),
];
const TYPE: usize = 0;
const AGE: usize = 1;
const FILL: usize = 2;
const TABLE: usize = 3;

type Row = [[u8; GRANULES_PER_ROW]; LINES.len()];

/// The rows that hold anything, by their first offset.
#[derive(Default)]
struct Map(BTreeMap<u64, Row>);

impl Map {
    fn cell(&mut self, line: usize, offset: u64) -> &mut u8 {
        let row = self.0.entry(offset - offset % ROW_BYTES).or_insert_with(|| {
            std::array::from_fn(|line| [if line == TYPE { b'.' } else { b' ' }; GRANULES_PER_ROW])
        });
        &mut row[line][(offset % ROW_BYTES / GRANULE_BYTES) as usize]
    }

    fn add_page(&mut self, page: &Page) {
        for offset in granules(page.start, page.size) {
            *self.cell(TYPE, offset) = match page.kind {
                _ if offset > page.start.0 => b'-',
                PageKind::Small => b's',
                PageKind::Medium => b'M',
                PageKind::Large => b'L',
            };
            *self.cell(AGE, offset) = match page.age {
                None => b' ',
                Some(_) if page.generation == Generation::Old => b'O',
                Some(0) => b'e',
                Some(age @ 1..=9) => b'0' + age,
                Some(_) => b'+',
            };
            *self.cell(FILL, offset) = match page.top.0.saturating_sub(offset) {
                GRANULE_BYTES.. => b'#',
                used => b'0' + (used * 10 / GRANULE_BYTES) as u8,
            };
        }
    }

    fn add_table(&mut self, table: &Forwarding, heap: &Heap) {
        let is_unfinished = table.progress() != RelocationState::Done && heap.records_progress();
        for offset in granules(table.start, table.size) {
            // Both generations can have a table here, and the unfinished one matters more.
            let cell = self.cell(TABLE, offset);
            *cell = if is_unfinished || *cell == b'*' { b'*' } else { b'^' };
        }
    }
}

fn granules(start: Offset, size: u64) -> impl Iterator<Item = u64> {
    (start.0..(start + size).0).step_by(GRANULE_BYTES as usize)
}

pub fn write_map(out: &mut dyn Write, heap: &Heap) -> io::Result<()> {
    let mut map = Map::default();
    heap.pages().iter().for_each(|page| map.add_page(page));
    heap.forwarding().for_each(|table| map.add_table(table, heap));
    if map.0.is_empty() {
        return writeln!(out, "The heap has no pages.");
    }
    let mut is_used = [false; LINES.len()];
    let width = map.0.keys().map(|&start| Offset(start).to_string().len()).max().unwrap_or(0);
    for (&start, row) in &map.0 {
        for (line, cells) in row.iter().map(|cells| cells.trim_ascii_end()).enumerate() {
            if !cells.is_empty() {
                is_used[line] = true;
                let offset = if line == TYPE { Offset(start).to_string() } else { String::new() };
                let cells = String::from_utf8_lossy(cells);
                writeln!(out, "{offset:>width$} {:<5} {cells}", LINES[line].0)?;
            }
        }
        writeln!(out)?;
    }
    let mut keys = LINES.iter().zip(is_used).filter(|&(_, is_used)| is_used);
    keys.try_for_each(|((label, key), _)| writeln!(out, "{label:<5}  {key}"))
}
