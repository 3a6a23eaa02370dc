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
use crate::hotspot::Runtime;
use crate::hotspot::class::{Element, Shape};
use crate::hotspot::object::Object;
use crate::limits::{BITMAP_ALLOWANCE, HEAP_ALLOWANCE, REFERENCE_ALLOWANCE};
use crate::space::Budget;
use crate::zgc::{Offset, Page, Pointer};

/// A worker settles with the shared budgets after this many bytes.
const BYTES_PER_SETTLEMENT: u64 = 256 << 10;

/// What the workers share.
pub(super) struct Trace<'a> {
    runtime: &'a Runtime,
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
    pub(super) fn new(runtime: &'a Runtime, on_progress: OnProgress<'a>) -> Self {
        let space = &runtime.vm.space;
        Self {
            runtime,
            marks: runtime.heap.pages().iter().map(|_| OnceLock::new()).collect(),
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
    #[inline]
    pub(super) fn announce(&self, offset: Offset) -> Decoded<()> {
        let (index, page) = self.runtime.heap.page_of_object(offset)?;
        if self.marks_of(index, page)?.announce(position(page, offset)) {
            self.queue.push(index);
        }
        Ok(())
    }

    /// Works until nothing is left to visit.
    pub(super) fn work(&self) -> Findings {
        let counts = vec![Count::default(); self.runtime.classes.all().len()];
        let findings = Findings { counts, rejected: Vec::new(), damage: DamageLog::default() };
        let mut worker =
            Worker { trace: self, findings, stack: Vec::new(), unsettled: Unsettled::default() };
        self.queue.drain(|index| worker.visit_page(index));
        worker.findings
    }
}

struct Worker<'a> {
    trace: &'a Trace<'a>,
    findings: Findings,
    /// Objects of the page in hand that are taken on but not yet visited.
    stack: Vec<Offset>,
    unsettled: Unsettled,
}

/// Bytes visited since the last settlement.
#[derive(Default)]
struct Unsettled {
    objects: u64,
    references: u64,
}

impl Worker<'_> {
    fn visit_page(&mut self, index: usize) {
        let trace = self.trace;
        let page = &trace.runtime.heap.pages()[index];
        let Ok(marks) = trace.marks_of(index, page) else { return };
        for (word, bits) in marks.take_news() {
            for announced in offsets(page, word, bits) {
                self.stack.push(announced);
                while let Some(offset) = self.stack.pop() {
                    if let Err(damage) = self.visit_object(page, marks, offset) {
                        self.findings.damage.record(damage);
                        self.findings.rejected.push(offset);
                    }
                }
            }
        }
        if marks.release() {
            trace.queue.push(index);
        }
    }

    #[inline]
    fn visit_object(&mut self, page: &Page, marks: &PageMarks, offset: Offset) -> Decoded<()> {
        let (trace, runtime) = (self.trace, self.trace.runtime);
        let object = runtime.object_in(page, offset)?;
        self.charge(&object)?;
        let count = &mut self.findings.counts[object.class.id.0 as usize];
        count.instances += 1;
        count.bytes += object.size;

        let stack = &mut self.stack;
        let mut follow = |pointer: Pointer| -> Decoded<()> {
            let Some(target) = runtime.heap.resolve_offset(pointer)? else { return Ok(()) };
            let is_near = (page.start..page.limit).contains(&target)
                && target.0.trailing_zeros() >= page.alignment_shift;
            if !is_near {
                return trace.announce(target);
            }
            if marks.take(position(page, target)) {
                stack.push(target);
            }
            Ok(())
        };
        runtime.try_each_slot(&object, &mut self.findings.damage, |_, pointer| follow(pointer));
        Ok(())
    }

    /// Objects can overlap and segments can repeat, so the file's size does not bound the work
    /// unless it is counted.
    #[inline]
    fn charge(&mut self, object: &Object<'_>) -> Decoded<()> {
        let has_references = match object.class.shape {
            Shape::Array { element, .. } => element == Element::Reference,
            Shape::Instance { .. } => true,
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
