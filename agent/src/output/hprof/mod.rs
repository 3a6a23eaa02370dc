//! A heap dump in HPROF, the format of `jcmd GC.heap_dump`.
//!
//! Names, classes, stack traces and roots come first, and then the objects in address order. An
//! object's id is its address. Every id that the dump mentions has a record in it.

mod blocks;
mod classes;
mod format;
mod ids;
mod objects;
mod plain;
mod roots;
mod strings;
mod traces;

use std::io::{self, Write};

use blocks::{BLOCK_BYTES, Blocks};
use classes::ClassTable;
use format::{Put, max_array_length, record};
use serde::Serialize;
use strings::Strings;
use traces::DumpedThread;

use crate::damage::DamageLog;
use crate::error::Error;
use crate::graph::{Graph, Threads};
use crate::hotspot::class::{BasicType, Shape};

use crate::limits::DUMP_ALLOWANCE;
use crate::space::Address;

/// Fewer bytes of objects than this are written sooner than a thread is started.
const MIN_BYTES_PER_THREAD: u64 = 1 << 20;

/// A heap dump that is ready to be written.
///
/// ```no_run
/// let jvm = zgc_agent::Jvm::open("core")?;
/// let mut file = std::fs::File::create("heap.hprof.gz")?;
/// let written = jvm.heap_dump()?.gzip(true).write(&mut file, |_| {})?;
/// assert!(written.damage.is_empty() && written.truncated.is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct HeapDump<'a> {
    live: &'a Graph,
    threads: Threads,
    jobs: usize,
    is_compressed: bool,
}

/// What [`HeapDump::write`] wrote.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DumpSummary {
    /// Bytes written.
    pub file_bytes: u64,
    /// The arrays that were too long for the format.
    pub truncated: Vec<TruncatedArray>,
    /// The trace's damage, and whatever hid a class's fields or a thread's frames.
    pub damage: DamageLog,
}

/// An array of which a heap dump has only the start, since a record holds at most 4 GiB.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TruncatedArray {
    /// Its address.
    pub address: Address,
    /// The name of its class.
    pub class: String,
    /// How many elements it has.
    pub length: u32,
    /// How many of them the dump has.
    pub written: u32,
}

impl<'a> HeapDump<'a> {
    pub(crate) fn new(live: &'a Graph, threads: Threads, jobs: usize) -> Result<Self, Error> {
        live.universe
            .process
            .space
            .budget("objects to dump", DUMP_ALLOWANCE)
            .spend(live.byte_count())?;
        Ok(Self { live, threads, jobs, is_compressed: false })
    }

    /// Whether to compress the dump with gzip.
    #[must_use]
    pub fn gzip(self, is_compressed: bool) -> Self {
        Self { is_compressed, ..self }
    }

    /// Writes the dump, telling `on_progress` now and then how many bytes of the heap's pages are
    /// done. `out` gets large writes, and needs no buffer.
    pub fn write(
        &self,
        out: &mut dyn Write,
        on_progress: impl FnMut(u64),
    ) -> io::Result<DumpSummary> {
        let (mut damage, mut file_bytes) = (self.live.damage().clone(), 0);
        damage.merge(self.threads.damage());
        let mut write = |block: &[u8]| {
            file_bytes += block.len() as u64;
            out.write_all(block)
        };
        let classes = ClassTable::new(self.live, &mut damage);
        self.write_part(&mut write, |out| self.write_preamble(&classes, out, &mut damage))?;
        self.write_objects(&classes, &mut write, on_progress)?;
        self.write_part(&mut write, |out| {
            out.raw().map(|out| _ = out.record(record::HEAP_END, 0))
        })?;
        Ok(DumpSummary { file_bytes, truncated: self.truncated_arrays(), damage })
    }

    fn write_part(
        &self,
        write: &mut dyn FnMut(&[u8]) -> io::Result<()>,
        fill: impl FnOnce(&mut Blocks<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut pass_on = |block: &mut Vec<u8>| write(block).map(|()| block.clear());
        Blocks::fill(&mut Vec::new(), self.is_compressed, &mut pass_on, fill)
    }

    /// Names are written as they turn up, and all else is held back until the last of them is out.
    fn write_preamble(
        &self,
        classes: &ClassTable<'_>,
        out: &mut Blocks<'_>,
        log: &mut DamageLog,
    ) -> io::Result<()> {
        let (mut strings, mut records, threads) = (Strings::default(), Vec::new(), self.threads());
        out.start_file();
        classes.put_names(&mut records, &mut strings, out)?;
        traces::put(&threads, &mut records, &mut strings, out)?;
        let class_items = classes.items(&mut strings, out, log)?;
        for piece in records.chunks(BLOCK_BYTES) {
            out.raw()?.bytes(piece);
        }
        for item in class_items {
            out.item()?.bytes(&item);
        }
        roots::write(self.live, classes, &threads, out)
    }

    fn write_objects(
        &self,
        classes: &ClassTable<'_>,
        write: &mut dyn FnMut(&[u8]) -> io::Result<()>,
        mut on_progress: impl FnMut(u64),
    ) -> io::Result<()> {
        let pages = self.live.universe.heap.pages();
        let encode =
            |page, out: &mut Blocks<'_>| objects::write_page(self.live, classes, page, out);
        let threads = self.jobs.min((self.live.byte_count() / MIN_BYTES_PER_THREAD) as usize);
        let (mut pages_done, mut bytes_done, mut within_page) = (0, 0, 0);
        blocks::in_order(pages.len(), threads, self.is_compressed, encode, |page, block| {
            for done in &pages[pages_done..page] {
                (pages_done, bytes_done, within_page) = (page, bytes_done + done.size, 0);
            }
            within_page = pages[page].size.min(within_page + BLOCK_BYTES as u64);
            on_progress(bytes_done + within_page);
            write(block)
        })
    }

    fn threads(&self) -> Vec<DumpedThread<'_>> {
        let with_objects = self.threads.iter().filter_map(|thread| Some((thread, thread.object?)));
        let dumped = with_objects.filter(|&(_, object)| self.live.contains(object)).zip(1..);
        dumped.map(|((thread, object), serial)| DumpedThread { thread, object, serial }).collect()
    }

    fn truncated_arrays(&self) -> Vec<TruncatedArray> {
        let pages = self.live.universe.heap.pages().iter().enumerate();
        let huge = pages.filter(|(_, page)| page.size > (u32::MAX / 8).into());
        let arrays = huge.flat_map(|(index, _)| self.live.objects_in(index)).filter_map(|array| {
            let element = match array.class.shape {
                Shape::Array { element, .. } => element,
                Shape::Flat { .. } => BasicType::Reference,
                Shape::Instance { .. } => return None,
            };
            let (address, length, written) =
                (array.address, array.length, max_array_length(element));
            let class = array.class.name.clone();
            (length > written).then_some(TruncatedArray { address, class, length, written })
        });
        arrays.collect()
    }
}
