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

use super::batch::{Batch, Reader, Yield};
use super::mail::{Mail, Outboxes};
use super::marks::{self, position};
use super::stencil::Stencils;
use super::{Count, Trace};
use crate::damage::{DamageLog, Decoded};
use crate::hotspot::Universe;
use crate::hotspot::class::{BasicType, Shape};
use crate::hotspot::oop::Oop;
use crate::space::Address;
use crate::zgc::{Heap, Lookup, Offset, Page, Pointer, Started};

/// A worker settles with the shared budgets after this many bytes.
const BYTES_PER_SETTLEMENT: u64 = 256 << 10;
/// Stale pointers that are gathered before their forwarding slots are prefetched.
const LOOKUPS: usize = 128;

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
        frontier: Frontier {
            heap: &trace.universe.heap,
            visited: Vec::new(),
            objects: Vec::new(),
            stale: Vec::new(),
            outboxes: Outboxes::new(&trace.post, workers),
        },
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

/// Where the references of the page in hand go.
struct Frontier<'a> {
    heap: &'a Heap,
    /// The objects of the page that have been taken on.
    visited: Vec<u64>,
    /// Those of them that are still to be visited.
    objects: Vec<Offset>,
    /// The lookups of stale pointers, with their slots.
    stale: Vec<(Address, Lookup<'a>)>,
    outboxes: Outboxes<'a>,
}

impl<'a> Frontier<'a> {
    fn add_mail(&mut self, page: &Page, mail: Mail) {
        mail.listed.into_iter().for_each(|offset| self.take_on(page, offset));
        // From the top, since the last to be added is the first to be visited.
        for (word, bits) in mail.mapped.into_iter().enumerate().rev() {
            self.objects.extend(marks::offsets(page, word, bits & !self.visited[word]));
            self.visited[word] |= bits;
        }
    }

    #[inline(always)]
    fn take_on(&mut self, page: &Page, offset: Offset) {
        let (word, bit) = position(page, offset);
        let before = self.visited[word];
        self.visited[word] = before | bit;
        // A branch would be guessed wrong half of the time.
        self.objects.push(offset);
        self.objects.truncate(self.objects.len() - usize::from(before & bit != 0));
    }

    #[inline(always)]
    fn add_pointer(
        &mut self,
        page: &Page,
        slot: impl Fn() -> Address,
        pointer: Pointer,
    ) -> Decoded<()> {
        match self.heap.barrier().start(pointer)? {
            Started::Resolved(None) => Ok(()),
            Started::Resolved(Some(target)) => self.add_target(page, target),
            // An array can hold any number of them, and the wait must not outgrow the cache.
            Started::Pending(lookup) if self.stale.len() < 4 * LOOKUPS => {
                self.stale.push((slot(), lookup));
                Ok(())
            }
            Started::Pending(lookup) => self.finish(page, lookup),
        }
    }

    fn finish(&mut self, page: &Page, lookup: Lookup<'_>) -> Decoded<()> {
        self.add_target(page, self.heap.barrier().finish(lookup)?)
    }

    #[inline(always)]
    fn add_target(&mut self, page: &Page, target: Offset) -> Decoded<()> {
        if page.admits(target) {
            self.take_on(page, target);
        } else {
            self.outboxes.send(self.heap.page_of_object(target)?.0, target);
        }
        Ok(())
    }

    fn resolve_stale(&mut self, page: &Page, log: &mut DamageLog) {
        let mut stale = take(&mut self.stale);
        stale.iter().for_each(|(_, lookup)| lookup.prefetch());
        for (slot, lookup) in stale.drain(..) {
            log.salvage(self.finish(page, lookup).map_err(|damage| damage.in_slot(slot)));
        }
        self.stale = stale;
    }
}

impl<'a> Worker<'a> {
    fn visit_page(&mut self, index: usize, found: &mut Yield) {
        let (trace, page) = (self.trace, &self.frontier.heap.pages()[index]);
        let (mail, mut visited) = trace.post.collect(index);
        if visited.is_empty() {
            let words = marks::words(page);
            if self.findings.damage.salvage(trace.bitmaps.spend(2 * 8 * words as u64)).is_none() {
                return trace.post.release(index, visited);
            }
            visited = vec![0; words];
        }
        self.frontier.visited = visited;
        self.frontier.add_mail(page, mail);
        self.visit_waiting(page, found);
        trace.post.release(index, take(&mut self.frontier.visited));
    }

    /// Visits the waiting objects, and what they reach within the page.
    fn visit_waiting(&mut self, page: &'a Page, found: &mut Yield) {
        let (trace, heap) = (self.trace, self.frontier.heap);
        let Universe { header, classes, .. } = trace.universe;
        let stored = heap.stored_bytes(page);
        let reader = Reader {
            stencils: Stencils {
                header: *header,
                guesses: classes.guesses(),
                by_class: &trace.stencils,
            },
            fast_path: heap.barrier().fast_path(),
            page,
            stored: &stored[..stored.len().min(page.limit.since(page.start) as usize)],
        };
        let (mut due, mut next) = (&mut Batch::default(), &mut Batch::default());
        loop {
            swap(&mut due, &mut next);
            next.refill(&mut self.frontier.objects, page.start, reader.stored);
            let (is_idle, lookups) = (due.objects().is_empty(), self.frontier.stale.len());
            // Lookups wait for company, since a list that is followed alone misses at every hop.
            if lookups >= LOOKUPS || is_idle && next.objects().is_empty() {
                if lookups == 0 {
                    return;
                }
                self.frontier.resolve_stale(page, &mut self.findings.damage);
            }
            if !is_idle {
                self.visit_batch(&reader, due, found);
            }
        }
    }

    #[inline(always)]
    fn visit_batch(&mut self, reader: &Reader<'_>, batch: &Batch, found: &mut Yield) {
        let (page, heap) = (reader.page, self.frontier.heap);
        if self.settle().is_err() {
            return batch.objects().iter().for_each(|&offset| self.visit_oop(page, offset));
        }
        reader.visit(batch, &mut self.frontier.visited, &mut self.findings.counts, found);
        self.unsettled.objects += found.bytes;
        self.unsettled.references += found.reference_bytes;
        self.frontier.objects.extend_from_slice(found.fresh());
        for &word in found.slots() {
            let pointer = Pointer(u64::from_le_bytes(reader.stored.as_chunks().0[word]));
            let slot = || heap.address_of(page.start).word(word as u64);
            if let Err(damage) = self.frontier.add_pointer(page, slot, pointer) {
                self.findings.damage.record(damage.in_slot(slot()));
            }
        }
        found.misfits().iter().for_each(|&offset| self.visit_oop(page, offset));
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
