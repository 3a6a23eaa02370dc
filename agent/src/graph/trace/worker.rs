//! The walk itself.
//!
//! A worker owns one page at a time. It follows references within that page, and mails those to
//! other pages. So the heap is read a page at a time however random its links are, which suits both
//! the cache and a core that is larger than memory; and nothing grows with the length of a list or
//! of an array.
//!
//! Most of the time would go into waiting for memory. So objects are visited in batches, each of
//! which is prefetched while the one before it is read.

use std::mem::{swap, take};
use std::sync::atomic::Ordering::Relaxed;

use super::batch::{Batch, Stored, Yield};
use super::frontier::{Frontier, LOOKUPS, Source};
use super::mail::Outboxes;
use super::routes::Route;
use super::{Count, Trace, marks};
use crate::damage::{DamageLog, Decoded};
use crate::hotspot::class::{BasicType, Shape};
use crate::hotspot::oop::Oop;
use crate::zgc::{Offset, Page, Places};

/// A worker settles with the shared budgets after this many bytes.
const BYTES_PER_SETTLEMENT: u64 = 256 << 10;
/// Fewer objects than this, as along a list, are visited sooner one by one.
const SMALLEST_BATCH: usize = 4;

/// What one worker found.
pub(super) struct Findings {
    /// By class.
    pub counts: Vec<Count>,
    /// Offsets that were taken on, and hold no object that counts.
    pub rejected: Vec<Offset>,
    pub damage: DamageLog,
}

/// Works until nothing is left to visit.
pub(super) fn work(trace: &Trace<'_>, workers: usize) -> Findings {
    let counts = vec![Count::default(); trace.universe.classes.all().len()];
    let mut worker = Worker {
        trace,
        findings: Findings { counts, rejected: Vec::new(), damage: DamageLog::default() },
        frontier: Frontier::new(
            &trace.universe.heap,
            &trace.routes,
            Outboxes::new(&trace.post, workers),
        ),
        unsettled: Unsettled::default(),
    };
    let mut found = Yield::new();
    trace.post.queue.drain(|page| match page {
        Some(index) => worker.visit_page(index, &mut found),
        None => worker.frontier.outboxes.flush(),
    });
    worker.findings
}

struct Worker<'a> {
    trace: &'a Trace<'a>,
    findings: Findings,
    frontier: Frontier<'a>,
    unsettled: Unsettled,
}

/// Bytes visited since the last settlement.
#[derive(Default)]
struct Unsettled {
    objects: u64,
    references: u64,
}

impl<'a> Worker<'a> {
    fn visit_page(&mut self, index: usize, found: &mut Yield) {
        let (trace, page) = (self.trace, &self.trace.universe.heap.pages()[index]);
        let (mail, mut visited) = trace.post.collect(index);
        if visited.is_empty() {
            let words = marks::words(page);
            if self.findings.damage.salvage(trace.bitmaps.spend(2 * 8 * words as u64)).is_none() {
                return trace.post.release(index, visited);
            }
            visited = vec![0; words];
        }
        self.frontier.visited = visited;
        self.frontier.add_mail(mail);
        // Batches take time to set up, and a list that hops between pages comes here for each link.
        if self.visit_singly(page, SMALLEST_BATCH) {
            match trace.routes.of(index) {
                Some((route, places)) => self.visit_batches(page, route, places, found),
                None => _ = self.visit_singly(page, usize::MAX),
            }
        }
        trace.post.release(index, take(&mut self.frontier.visited));
    }

    /// Visits the waiting objects and what they reach within the page, until `crowd` are waiting at
    /// once. It says whether they are.
    fn visit_singly(&mut self, page: &Page, crowd: usize) -> bool {
        while self.frontier.objects.len() < crowd {
            // Lookups wait for company, since a list that is followed alone misses at every hop.
            match (self.frontier.stale.len(), self.frontier.objects.last()) {
                (0, None) => return false,
                (..LOOKUPS, Some(&position)) => {
                    self.frontier.objects.pop();
                    self.visit_oop(page, position.offset(page));
                }
                _ => self.frontier.resolve_stale(page, &mut self.findings.damage),
            }
        }
        true
    }

    fn visit_batches(&mut self, page: &Page, route: Route, places: &Places, found: &mut Yield) {
        let Trace { universe, stencils, .. } = self.trace;
        let bytes = universe.heap.stored_bytes(page);
        let bytes = &bytes[..bytes.len().min(page.limit.since(page.start) as usize)];
        let stored = Stored { bytes, alignment_shift: page.alignment_shift };
        let source = Source { page, route, places, words: bytes.as_chunks().0 };
        let (mut due, mut next) = (&mut Batch::new(), &mut Batch::new());
        loop {
            swap(&mut due, &mut next);
            if due.starts().is_empty() && !self.visit_singly(page, SMALLEST_BATCH) {
                return;
            }
            next.refill(&mut self.frontier.objects, stored, due.starts().len());
            if self.frontier.stale.len() >= LOOKUPS {
                self.frontier.resolve_stale(page, &mut self.findings.damage);
            }
            let mut singles = due.starts();
            if singles.len() >= SMALLEST_BATCH && self.settle().is_ok() {
                found.read([due, next], stencils, stored, &mut self.findings.counts);
                self.unsettled.objects += found.bytes;
                self.unsettled.references += found.reference_bytes;
                self.frontier.add_slots(&source, found.slots(), &mut self.findings.damage);
                singles = found.misfits();
            }
            singles.iter().for_each(|&start| self.visit_oop(page, page.start + start.into()));
        }
    }

    /// The way for any object.
    #[inline(never)]
    fn visit_oop(&mut self, page: &Page, offset: Offset) {
        let object = self.trace.universe.object_in(page, offset);
        let charged = object.and_then(|object| self.charge(&object).map(|()| object));
        let Some(object) = self.findings.damage.salvage(charged) else {
            return self.findings.rejected.push(offset);
        };
        self.findings.counts[object.class.id.0 as usize].add(object.size);
        object.try_each_slot(
            &mut self.findings.damage,
            #[inline(always)]
            |at, pointer| self.frontier.add_pointer(page, || object.address + at, pointer),
        );
    }

    /// Objects can overlap and segments can repeat, so the file's size does not bound the work
    /// unless it is counted.
    fn charge(&mut self, object: &Oop<'_>) -> Decoded<()> {
        let is_primitive_array = match object.class.shape {
            Shape::Array { element, .. } => element != BasicType::Reference,
            Shape::Instance { .. } | Shape::Flat { .. } => false,
        };
        self.unsettled.objects += object.size;
        self.unsettled.references += if is_primitive_array { 0 } else { object.size };
        self.settle()
    }

    #[inline(always)]
    fn settle(&mut self) -> Decoded<()> {
        if self.unsettled.objects < BYTES_PER_SETTLEMENT {
            return Ok(());
        }
        let trace = self.trace;
        // On failure the debt stays, so every later object fails here too and the trace runs dry.
        trace.references.spend(self.unsettled.references)?;
        trace.objects.spend(self.unsettled.objects)?;
        let settled = take(&mut self.unsettled).objects;
        (trace.on_progress)(trace.bytes_visited.fetch_add(settled, Relaxed) + settled);
        Ok(())
    }
}
