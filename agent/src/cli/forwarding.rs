//! `zgc-agent forwarding`

use std::io::{self, Write};

use serde::Serialize;
use zgc_agent::report::{Generation, Hex};
use zgc_agent::{Address, Forwarding, Offset, Relocation, RelocationState};

use super::outcome::{Outcome, conclude, write_json};
use super::source::Source;

/// List the forwarding tables
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// List each table's entries too, as --json always does
    #[arg(long)]
    entries: bool,
}

#[derive(Serialize)]
struct Tables {
    forwarding: Vec<Table>,
}

#[derive(Serialize)]
struct Table {
    generation: Generation,
    start: Offset,
    size: Hex,
    address: Address,
    alignment_shift: u32,
    slot_count: u64,
    ref_count: i32,
    progress: RelocationState,
    in_place: bool,
    entries: Vec<Relocation>,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Outcome {
        let jvm = self.source.open()?;
        let (heap, mut damage) = (jvm.heap(), jvm.damage().clone());
        let tables =
            heap.forwarding().map(|table| Table::new(table, heap.relocations(table, &mut damage)));
        if self.source.reading.json {
            write_json(out, &Tables { forwarding: tables.collect() })?;
        } else {
            writeln!(
                out,
                "{:<10} {:>14} {:>5} {:>8} {:>8}  state",
                "generation", "offset", "size", "slots", "entries"
            )?;
            { tables }.try_for_each(|table| table.write(out, self.entries))?;
        }
        Ok(conclude(&damage))
    }
}

impl Table {
    fn new(table: &Forwarding, entries: Vec<Relocation>) -> Self {
        Self {
            generation: table.generation,
            start: table.start,
            size: Hex(table.size),
            address: table.descriptor,
            alignment_shift: table.alignment_shift,
            slot_count: table.slot_count,
            ref_count: table.ref_count,
            progress: table.progress(),
            in_place: table.is_in_place,
            entries,
        }
    }

    fn write(&self, out: &mut dyn Write, with_entries: bool) -> io::Result<()> {
        let state = match self.progress {
            RelocationState::Done => "done",
            RelocationState::Compacting => "compacting",
            _ => "pending",
        };
        writeln!(
            out,
            "{:<10} {:>14} {:>4}M {:>8} {:>8}  {state}{}",
            self.generation,
            self.start,
            self.size.0 >> 20,
            self.slot_count,
            self.entries.len(),
            if self.in_place { ", in place" } else { "" },
        )?;
        let mut shown = self.entries.iter().filter(|_| with_entries);
        shown.try_for_each(|entry| {
            writeln!(out, "{:>25} -> {} (slot {})", entry.from, entry.to, entry.slot)
        })
    }
}
