//! The walk itself.
//!
//! A worker owns one page at a time. It follows references within that page at once, and only notes
//! those to other pages in their bitmaps. So the heap is read a page at a time however random its
//! links are, which suits both the cache and a core that is larger than memory; and nothing grows
//! with the length of a list or of an array.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::marks::{PageMarks, offsets, position};
use super::queue::PageQueue;
use super::{Count, OnProgress};
use crate::damage::{DamageLog, Decoded};
use crate::hotspot::Universe;
use crate::hotspot::class::{BasicType, Shape};
use crate::hotspot::oop::Oop;
use crate::limits::{BITMAP_ALLOWANCE, HEAP_ALLOWANCE, REFERENCE_ALLOWANCE};
use crate::space::{Address, Budget, prefetch};
use crate::zgc::{Lookup, Offset, Page, Pointer, Started};

/// A worker settles with the shared budgets after this many bytes.
const BYTES_PER_SETTLEMENT: u64 = 256 << 10;

/// References that are gathered before their memory is prefetched.
const BATCH: usize = 128;

/// What the workers share.
pub(super) struct Trace<'a> {
    universe: &'a Universe,
    pub marks: Vec<OnceLock<Decoded<PageMarks>>>,
    queue: PageQueue,
    bitmaps: Budget,
    objects: Budget,
    references: Budget,
    bytes_visited: AtomicU64,
    on_progress: OnProgress<'a>,
}

/// What one worker found.
pub(super) struct Findings {
    /// By class.
    pub counts: Vec<Count>,
    /// Offsets that were taken on, and hold no object that counts.
    pub rejected: Vec<Offset>,
    pub damage: DamageLog,
}

impl<'a> Trace<'a> {
    pub(super) fn new(universe: &'a Universe, on_progress: OnProgress<'a>) -> Self {
        let space = &universe.process.space;
        Self {
            universe,
            marks: universe.heap.pages().iter().map(|_| OnceLock::new()).collect(),
            queue: PageQueue::default(),
            bitmaps: space.budget("page bitmaps", BITMAP_ALLOWANCE),
            objects: space.budget("reachable objects", HEAP_ALLOWANCE),
            references: space.budget("references", REFERENCE_ALLOWANCE),
            bytes_visited: AtomicU64::new(0),
            on_progress,
        }
    }

    #[inline]
    fn marks_of(&self, index: usize, page: &Page) -> Decoded<&PageMarks> {
        let make = || {
            self.bitmaps.spend(2 * 8 * PageMarks::words(page) as u64).map(|()| PageMarks::new(page))
        };
        self.marks[index].get_or_init(make).as_ref().map_err(Clone::clone)
    }

    /// Leaves the object at `offset` to whoever owns its page next.
    pub(super) fn mark(&self, offset: Offset) -> Decoded<()> {
        self.remote_mark(offset).map(|remote_mark| self.deliver(&remote_mark))
    }

    #[inline(always)]
    fn remote_mark(&self, offset: Offset) -> Decoded<RemoteMark<'_>> {
        let (index, page) = self.universe.heap.page_of_object(offset)?;
        Ok(RemoteMark {
            index,
            marks: self.marks_of(index, page)?,
            position: position(page, offset),
        })
    }

    #[inline]
    fn deliver(&self, remote_mark: &RemoteMark<'_>) {
        if remote_mark.marks.mark(remote_mark.position) {
            self.queue.push(remote_mark.index);
        }
    }

    /// Works until nothing is left to visit.
    pub(super) fn work(&self) -> Findings {
        let counts = vec![Count::default(); self.universe.classes.all().len()];
        let findings = Findings { counts, rejected: Vec::new(), damage: DamageLog::default() };
        let mut worker = Worker {
            trace: self,
            findings,
            waiting: Waiting::default(),
            unsettled: Unsettled::default(),
        };
        self.queue.drain(|index| worker.visit_page(index));
        worker.findings
    }
}

/// A reference to another page: its index, its marks, and the place in them.
struct RemoteMark<'a> {
    index: usize,
    marks: &'a PageMarks,
    position: (usize, u64),
}

struct Worker<'a> {
    trace: &'a Trace<'a>,
    findings: Findings,
    waiting: Waiting<'a>,
    unsettled: Unsettled,
}

/// The page that a worker owns.
struct OwnedPage<'a> {
    trace: &'a Trace<'a>,
    page: &'a Page,
    stored: &'a [u8],
    marks: &'a PageMarks,
}

impl OwnedPage<'_> {
    /// Starts loading the object at `offset`, if it is in this page.
    #[inline]
    fn prefetch(&self, offset: Offset) {
        self.stored.get(offset.since(self.page.start) as usize).map(prefetch);
    }
}

/// Work found in the page in hand. Whatever would miss the cache waits here, for a prefetch.
#[derive(Default)]
struct Waiting<'a> {
    /// Objects of this page that are taken on but not yet visited.
    objects: Vec<Offset>,
    /// The lookups of stale pointers, with their slots.
    stale: Vec<(Address, Lookup<'a>)>,
    remote_marks: Vec<RemoteMark<'a>>,
}

/// Bytes visited since the last settlement.
#[derive(Default)]
struct Unsettled {
    objects: u64,
    references: u64,
}

impl<'a> Waiting<'a> {
    #[inline(always)]
    fn add_pointer(
        &mut self,
        owned: &OwnedPage<'a>,
        slot: Address,
        pointer: Pointer,
    ) -> Decoded<()> {
        let heap = &owned.trace.universe.heap;
        match heap.barrier().start(pointer)? {
            Started::Resolved(None) => Ok(()),
            Started::Resolved(Some(target)) => self.add_target(owned, target),
            // An array can hold any number of them, and the wait must not outgrow the cache.
            Started::Pending(lookup) if self.stale.len() < 4 * BATCH => {
                self.stale.push((slot, lookup));
                Ok(())
            }
            Started::Pending(lookup) => self.finish(owned, lookup),
        }
    }

    fn finish(&mut self, owned: &OwnedPage<'a>, lookup: Lookup<'_>) -> Decoded<()> {
        let target = owned.trace.universe.heap.barrier().finish(lookup)?;
        owned.prefetch(target);
        self.add_target(owned, target)
    }

    #[inline(always)]
    fn add_target(&mut self, owned: &OwnedPage<'a>, target: Offset) -> Decoded<()> {
        let page = owned.page;
        if (page.start..page.limit).contains(&target)
            && target.0.trailing_zeros() >= page.alignment_shift
        {
            if owned.marks.take(position(page, target)) {
                self.objects.push(target);
            }
            return Ok(());
        }
        if self.remote_marks.len() == BATCH {
            self.deliver(owned.trace);
        }
        self.remote_marks.push(owned.trace.remote_mark(target)?);
        Ok(())
    }

    fn resolve_stale(&mut self, owned: &OwnedPage<'a>, log: &mut DamageLog) {
        let mut stale = std::mem::take(&mut self.stale);
        stale.iter().for_each(|(_, lookup)| lookup.prefetch());
        for (slot, lookup) in stale.drain(..) {
            log.salvage(self.finish(owned, lookup).map_err(|damage| damage.in_slot(slot)));
        }
        self.stale = stale;
    }

    fn deliver(&mut self, trace: &Trace<'_>) {
        self.remote_marks.iter().for_each(|mark| mark.marks.prefetch(mark.position));
        self.remote_marks.drain(..).for_each(|remote_mark| trace.deliver(&remote_mark));
    }
}

impl<'a> Worker<'a> {
    fn visit_page(&mut self, index: usize) {
        let (trace, heap) = (self.trace, &self.trace.universe.heap);
        let page = &heap.pages()[index];
        let Ok(marks) = trace.marks_of(index, page) else { return };
        let owned = OwnedPage { trace, page, stored: heap.stored_bytes(page), marks };
        for offset in marks.take_marked().flat_map(|(word, bits)| offsets(page, word, bits)) {
            owned.prefetch(offset);
            self.waiting.objects.push(offset);
            if self.waiting.objects.len() == BATCH {
                self.visit_waiting(&owned);
            }
        }
        while !self.waiting.objects.is_empty() || !self.waiting.stale.is_empty() {
            self.waiting.resolve_stale(&owned, &mut self.findings.damage);
            self.visit_waiting(&owned);
        }
        self.waiting.deliver(trace);
        if marks.release() {
            trace.queue.push(index);
        }
    }

    /// Visits the waiting objects, and what they reach within the page, short of a batch of lookups.
    /// Those wait for company, since a list that is followed alone misses the cache at every hop.
    fn visit_waiting(&mut self, owned: &OwnedPage<'a>) {
        while let Some(offset) = self.waiting.objects.pop() {
            if let Err(damage) = self.visit_object(owned, offset) {
                self.findings.damage.record(damage);
                self.findings.rejected.push(offset);
            }
            if self.waiting.stale.len() >= BATCH {
                self.waiting.resolve_stale(owned, &mut self.findings.damage);
            }
        }
    }

    #[inline(always)]
    fn visit_object(&mut self, owned: &OwnedPage<'a>, offset: Offset) -> Decoded<()> {
        let universe = self.trace.universe;
        let object = Oop::read(universe, owned.page, owned.stored, offset)?;
        self.charge(&object)?;
        let count = &mut self.findings.counts[object.class.id.0 as usize];
        count.instances += 1;
        count.bytes += object.size;
        object.try_each_slot(
            &mut self.findings.damage,
            #[inline(always)]
            |at, pointer| self.waiting.add_pointer(owned, object.address + at, pointer),
        );
        Ok(())
    }

    /// Objects can overlap and segments can repeat, so the file's size does not bound the work
    /// unless it is counted.
    #[inline]
    fn charge(&mut self, object: &Oop<'_>) -> Decoded<()> {
        let has_references = match object.class.shape {
            Shape::Array { element, .. } => element == BasicType::Reference,
            Shape::Instance { .. } | Shape::Flat { .. } => true,
        };
        self.unsettled.objects += object.size;
        self.unsettled.references += if has_references { object.size } else { 0 };
        if self.unsettled.objects < BYTES_PER_SETTLEMENT {
            return Ok(());
        }
        self.settle()
    }

    #[cold]
    fn settle(&mut self) -> Decoded<()> {
        let trace = self.trace;
        // On failure the debt stays, so every later object fails here too and the trace runs dry.
        trace.references.spend(self.unsettled.references)?;
        trace.objects.spend(self.unsettled.objects)?;
        let settled = std::mem::take(&mut self.unsettled).objects;
        (trace.on_progress)(trace.bytes_visited.fetch_add(settled, Relaxed) + settled);
        Ok(())
    }
}
