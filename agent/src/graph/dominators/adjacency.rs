//! The heap as a graph of numbers: which references count towards retained sizes.
//!
//! The rules are those of Eclipse MAT. A thread holds its locals, and an instance its class, where
//! that can be unloaded. `Reference.discovered` is left out, since it tells only how far a
//! collection has come: it would make the answer depend on the moment of the core.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Referents;
use super::immediate::{Adjacency, NOWHERE};
use crate::damage::DamageLog;
use crate::graph::edges::{Holding, is_discovered};
use crate::graph::index::{Entry, Index};
use crate::hotspot::oop::Oop;
use crate::hotspot::roots::Holder;
use crate::space::Address;
use crate::zgc::{Lookup, Offset, Started};

/// References that are gathered before their memory is prefetched.
const BATCH: usize = 128;
/// Fewer objects than this are read sooner than a thread is started.
const MIN_OBJECTS_PER_WORKER: u32 = 100_000;

struct Rules<'a> {
    index: &'a Index<'a>,
    referents: Referents,
    holding: Holding<'a>,
    /// What each thread's frames and handles hold, by the number of its object, in order.
    locals: Vec<(u32, Vec<Address>)>,
}

/// The graph, or `None` if it has more references than 32 bits can count.
pub(super) fn read(index: &Index<'_>, referents: Referents) -> Option<Adjacency> {
    let live = index.live;
    let (mut roots, mut locals) = (Vec::new(), FxHashMap::<_, Vec<_>>::default());
    for root in live.roots().iter().filter(|root| live.is_strong(root)) {
        let thread = match root.holder {
            Holder::Thread { thread: Some(thread), .. } => index.number(thread),
            _ => None,
        };
        if let Some(thread) = thread {
            locals.entry(thread).or_default().push(root.object);
        }
        roots.extend(thread.or_else(|| index.number(root.object)));
    }
    let mut locals = Vec::from_iter(locals);
    locals.sort_unstable_by_key(|&(thread, _)| thread);
    let rules = Rules { index, referents, holding: Holding::new(live), locals };

    let mut parts = in_parallel(index, |pages| rules.read_pages(pages)).into_iter();
    let (mut ends, mut targets) = parts.next().unwrap_or_default();
    for (more_ends, more_targets) in parts {
        let before = targets.len() as u32;
        ends.extend(more_ends.iter().map(|end| end.wrapping_add(before)));
        targets.extend(more_targets);
    }
    u32::try_from(targets.len()).is_ok().then_some(Adjacency { roots, ends, targets })
}

/// Shares the pages out in runs of about as many objects, and gives the results in page order.
fn in_parallel<T: Send>(index: &Index<'_>, work: impl Fn(Range<usize>) -> T + Sync) -> Vec<T> {
    let pages = index.live.bitmaps.len();
    let jobs = index.live.jobs.min((index.len() / MIN_OBJECTS_PER_WORKER) as usize).max(1);
    let first_page = |job: usize| {
        let objects = u64::from(index.len()) * job as u64 / jobs as u64;
        (0..pages).find(|&page| u64::from(index.before_page(page)) >= objects).unwrap_or(pages)
    };
    let run = |job| work(first_page(job)..first_page(job + 1));
    std::thread::scope(|scope| {
        let start = |job| (job, std::thread::Builder::new().spawn_scoped(scope, move || run(job)));
        let helpers: Vec<_> = (1..jobs).map(start).collect();
        let mut results = vec![run(0)];
        results.extend(helpers.into_iter().map(|(job, helper)| match helper {
            Ok(helper) => helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => run(job),
        }));
        results
    })
}

impl Rules<'_> {
    /// The `ends` and `targets` of the objects in `pages`.
    fn read_pages(&self, pages: Range<usize>) -> (Vec<u32>, Vec<u32>) {
        let (index, live) = (self.index, self.index.live);
        let (first, last) = (index.before_page(pages.start), index.before_page(pages.end));
        let mut ends = Vec::with_capacity((last - first) as usize);
        let mut targets =
            Targets { index, numbers: Vec::new(), stale: Vec::new(), found: Vec::new() };
        let mut threads = self.locals.iter().skip_while(|&&(thread, _)| thread < first).peekable();
        // The trace has reported whatever damage there is.
        let mut ignored = DamageLog::default();
        for (page, offsets) in pages.map(|page| live.offsets_in(page)) {
            let stored = live.universe.heap.stored_bytes(page);
            for offset in offsets {
                if let Ok(object) = Oop::read(&live.universe, page, stored, offset) {
                    self.add_references(&object, &mut targets, &mut ignored);
                }
                let number = first + ends.len() as u32;
                if let Some((_, locals)) = threads.next_if(|&&(thread, _)| thread == number) {
                    locals.iter().for_each(|&local| targets.add_address(local));
                }
                ends.push(targets.numbers.len() as u32);
            }
        }
        targets.settle();
        (ends, targets.numbers)
    }

    #[inline(always)]
    fn add_references<'a>(&self, object: &Oop<'_>, targets: &mut Targets<'a>, log: &mut DamageLog) {
        let barrier = targets.index.live.universe.heap.barrier();
        object.try_each_slot(
            log,
            #[inline(always)]
            |offset, pointer| {
                let is_left_out = object.class.is_weak_slot(offset)
                    && (self.referents == Referents::Ignored || is_discovered(object, offset));
                match barrier.start(pointer)? {
                    Started::Resolved(Some(target)) if !is_left_out => targets.add(target),
                    Started::Pending(lookup) if !is_left_out => targets.add_stale(lookup),
                    _ => {}
                }
                Ok(())
            },
        );
        self.holding.for_each_implied(object, |_, target| targets.add_address(target));
    }
}

/// The numbers of the objects that references lead to. Each is filled in with a batch of others.
struct Targets<'a> {
    index: &'a Index<'a>,
    numbers: Vec<u32>,
    /// Places in `numbers` that wait for a forwarding table.
    stale: Vec<(usize, Lookup<'a>)>,
    /// Places that wait for the index.
    found: Vec<(usize, Entry<'a>)>,
}

impl<'a> Targets<'a> {
    #[inline(always)]
    fn add(&mut self, target: Offset) {
        let place = self.next_place();
        self.found.extend(self.index.entry(target).map(|entry| (place, entry)));
    }

    fn add_address(&mut self, target: Address) {
        if let Some(offset) = self.index.live.universe.heap.offset_of(target) {
            self.add(offset);
        }
    }

    #[inline]
    fn add_stale(&mut self, lookup: Lookup<'a>) {
        let place = self.next_place();
        self.stale.push((place, lookup));
    }

    #[inline(always)]
    fn next_place(&mut self) -> usize {
        if self.numbers.len().is_multiple_of(BATCH) {
            self.settle();
        }
        self.numbers.push(NOWHERE);
        self.numbers.len() - 1
    }

    fn settle(&mut self) {
        let barrier = self.index.live.universe.heap.barrier();
        self.stale.iter().for_each(|(_, lookup)| lookup.prefetch());
        for (place, lookup) in self.stale.drain(..) {
            let entry = barrier.finish(lookup).ok().and_then(|target| self.index.entry(target));
            self.found.extend(entry.map(|entry| (place, entry)));
        }
        self.found.iter().for_each(|(_, entry)| entry.prefetch());
        for (place, entry) in self.found.drain(..) {
            self.numbers[place] = entry.number().unwrap_or(NOWHERE);
        }
    }
}
