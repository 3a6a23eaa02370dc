//! `zgc-agent summary`

use std::io::{self, Write};

use serde::Serialize;
use zgc_agent::report::{Generation, Hex, PageKind, Phase};
use zgc_agent::{Architecture, Crash, Heap, Jvm, Layout, Partition, Printable, RelocationState};

use super::crash;
use super::locks::DeadlockRow;
use super::outcome::{Outcome, conclude, write_json};
use super::source::Source;

/// Show the JDK, the heap's totals, where the collector stands, and any deadlock or crash
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: Source,
}

#[derive(Serialize)]
struct Summary<'a> {
    version: String,
    layout: Layout,
    arch: Architecture,
    /// The totals are absent if they are damaged.
    used: Option<u64>,
    capacity: Option<u64>,
    max_capacity: Option<u64>,
    partitions: &'a [Partition],
    good_mask: Hex,
    generations: Vec<GenerationSummary>,
    /// Among the threads on stacks. Absent if those cannot be read, or damage may hide one.
    deadlocks: Option<Vec<DeadlockRow>>,
    #[serde(serialize_with = "crash::serialize")]
    crash: Option<Crash>,
}

#[derive(Serialize)]
struct GenerationSummary {
    generation: Generation,
    phase: Phase,
    seqnum: u32,
    small_pages: usize,
    medium_pages: usize,
    large_pages: usize,
    used: u64,
    forwarding_tables: usize,
    /// Pages of the relocation set that are not done. JDK 11 does not record that.
    unfinished_tables: Option<usize>,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Outcome {
        let jvm = self.source.open()?;
        let summary = Summary::of(&jvm);
        if self.source.reading.json {
            write_json(out, &summary)?;
        } else {
            summary.write(out)?;
        }
        Ok(conclude(jvm.damage()))
    }
}

impl<'a> Summary<'a> {
    fn of(jvm: &'a Jvm) -> Self {
        let heap = jvm.heap();
        let totals = heap.totals().ok();
        Self {
            version: jvm.version(),
            layout: heap.layout(),
            arch: heap.architecture(),
            used: totals.map(|totals| totals.used),
            capacity: totals.map(|totals| totals.capacity),
            max_capacity: totals.map(|totals| totals.max_capacity),
            partitions: totals.map_or(&[], |totals| &totals.partitions),
            good_mask: Hex(heap.good_mask()),
            generations: GenerationSummary::all(heap),
            deadlocks: deadlocks(jvm),
            crash: jvm.crash(),
        }
    }

    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        write!(out, "JDK {}, ZGC layout {}", Printable(&self.version), self.layout)?;
        if self.arch != Architecture::default() {
            write!(out, " on {}", self.arch)?;
        }
        writeln!(out)?;
        if let (Some(used), Some(capacity), Some(max)) =
            (self.used, self.capacity, self.max_capacity)
        {
            writeln!(
                out,
                "ZHeap used {}M, capacity {}M, max capacity {}M",
                used >> 20,
                capacity >> 20,
                max >> 20
            )?;
        }
        if self.partitions.len() > 1 {
            for (node, part) in self.partitions.iter().enumerate() {
                writeln!(
                    out,
                    "  partition {node}: used {}M, capacity {}M",
                    part.used >> 20,
                    part.capacity >> 20
                )?;
            }
        }
        let mask = if self.layout.is_generational() { "Store-good" } else { "Good" };
        writeln!(out, "{mask} mask {}", self.good_mask)?;
        self.generations.iter().try_for_each(|generation| generation.write(out))?;
        for deadlock in self.deadlocks.iter().flatten() {
            writeln!(out, "{deadlock}; `zgc-agent threads` shows their locks")?;
        }
        self.crash.iter().try_for_each(|crash| crash::write(out, crash))
    }
}

fn deadlocks(jvm: &Jvm) -> Option<Vec<DeadlockRow>> {
    let threads = jvm.threads_on_stacks().ok()?;
    let found: Vec<_> = threads.deadlocks().iter().map(Into::into).collect();
    (!found.is_empty() || threads.damage().is_empty()).then_some(found)
}

impl GenerationSummary {
    fn all(heap: &Heap) -> Vec<Self> {
        let summaries = heap.generations().iter().map(|state| {
            let pages = || heap.pages().iter().filter(|page| page.generation == state.generation);
            let count = |kind| pages().filter(|page| page.kind == kind).count();
            let tables = || heap.forwarding().filter(|table| table.generation == state.generation);
            let unfinished =
                tables().filter(|table| table.progress() != RelocationState::Done).count();
            Self {
                generation: state.generation,
                phase: state.phase,
                seqnum: state.seqnum,
                small_pages: count(PageKind::Small),
                medium_pages: count(PageKind::Medium),
                large_pages: count(PageKind::Large),
                used: pages().map(|page| page.size).sum(),
                forwarding_tables: tables().count(),
                unfinished_tables: heap.records_progress().then_some(unfinished),
            }
        });
        summaries.collect()
    }

    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let doing = match (self.phase, self.unfinished_tables) {
            (Phase::Mark, _) => "marking",
            (Phase::MarkComplete, _) => "marked, not yet relocating",
            (Phase::Relocate, None) => "relocating or idle",
            (Phase::Relocate, Some(0)) => "idle",
            (Phase::Relocate, Some(_)) => "relocating",
        };
        writeln!(
            out,
            "Generation {}: {doing} (phase {}, sequence number {})",
            self.generation, self.phase, self.seqnum
        )?;
        writeln!(
            out,
            "  pages: {} small, {} medium, {} large, {}M in all",
            self.small_pages,
            self.medium_pages,
            self.large_pages,
            self.used >> 20
        )?;
        match self.unfinished_tables {
            Some(unfinished @ 1..) => writeln!(
                out,
                "  forwarding tables: {}, of which {unfinished} unfinished",
                self.forwarding_tables
            ),
            _ => writeln!(out, "  forwarding tables: {}", self.forwarding_tables),
        }
    }
}
