//! The live set: every object that the roots reach through the load barrier.
//!
//! Neither of the shortcuts works under ZGC. Pages cannot be walked from start to top, because they
//! hold garbage and unparsable gaps; and live maps say nothing of pages newer than the last marking.

mod marks;
mod queue;
pub(crate) mod shortest;
mod worker;

use std::sync::Arc;

use worker::Trace;

use crate::damage::{DamageLog, Decoded};
use crate::hotspot::Runtime;
use crate::hotspot::object::Object;
use crate::hotspot::roots::Root;
use crate::space::Address;
use crate::zgc::{Offset, Page};

/// A heap smaller than this is traced sooner than a thread is started.
const MIN_BYTES_PER_WORKER: u64 = 4 << 20;

/// Is told now and then how many bytes of objects have been visited.
pub(crate) type OnProgress<'a> = &'a (dyn Fn(u64) + Sync);

/// Instances and their bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Count {
    pub instances: u64,
    pub bytes: u64,
}

/// The objects that are reachable from the roots, by strong or weak references: the set that
/// `jcmd GC.class_histogram -all` counts.
#[derive(Debug)]
pub struct LiveSet {
    pub(crate) runtime: Arc<Runtime>,
    roots: Vec<Root>,
    /// For each page, a bit for each position at which an object can start.
    bitmaps: Vec<Vec<u64>>,
    /// By class.
    pub(crate) counts: Vec<Count>,
    damage: DamageLog,
}

impl LiveSet {
    /// `damage` is what was met before, and is carried along.
    pub(crate) fn trace(
        runtime: Arc<Runtime>,
        jobs: usize,
        mut damage: DamageLog,
        on_progress: OnProgress<'_>,
    ) -> Self {
        let heap = &runtime.heap;
        let roots = runtime.roots(&mut damage);
        let trace = Trace::new(&runtime, on_progress);
        for offset in roots.iter().filter_map(|root| heap.offset_of(root.object)) {
            damage.salvage(trace.announce(offset));
        }
        let jobs = jobs.min((runtime.vm.space.core().len() as u64 / MIN_BYTES_PER_WORKER) as usize);
        let findings = std::thread::scope(|scope| {
            // A thread that cannot be started just leaves its share to the others.
            let start = |_| std::thread::Builder::new().spawn_scoped(scope, || trace.work()).ok();
            let helpers: Vec<_> = (1..jobs).filter_map(start).collect();
            let own = trace.work();
            let joined = helpers.into_iter().map(|helper| {
                helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            joined.chain([own]).collect::<Vec<_>>()
        });

        let visited = |marks: std::sync::OnceLock<Decoded<marks::PageMarks>>| {
            marks.into_inner()?.ok().map(marks::PageMarks::into_visited)
        };
        let bitmaps =
            trace.marks.into_iter().map(|marks| visited(marks).unwrap_or_default()).collect();
        let counts = vec![Count::default(); runtime.classes.all().len()];
        let mut live = Self { runtime, roots, bitmaps, counts, damage };
        findings.iter().for_each(|findings| live.add(findings));
        live
    }

    fn add(&mut self, findings: &worker::Findings) {
        self.damage.merge(&findings.damage);
        for (total, count) in self.counts.iter_mut().zip(&findings.counts) {
            total.instances += count.instances;
            total.bytes += count.bytes;
        }
        for &offset in &findings.rejected {
            if let Ok((index, page)) = self.runtime.heap.page_of_object(offset) {
                let (word, bit) = marks::position(page, offset);
                self.bitmaps[index][word] &= !bit;
            }
        }
    }

    /// All the damage met so far, from opening the core to the end of the trace. If there is any,
    /// the set may lack objects.
    pub fn damage(&self) -> &DamageLog {
        &self.damage
    }

    /// The roots, in the order of their slots.
    pub(crate) fn roots(&self) -> &[Root] {
        &self.roots
    }

    /// How many objects there are.
    pub fn object_count(&self) -> u64 {
        self.counts.iter().map(|count| count.instances).sum()
    }

    /// Their total size.
    pub fn byte_count(&self) -> u64 {
        self.counts.iter().map(|count| count.bytes).sum()
    }

    /// Whether a reachable object starts at `address`.
    pub fn contains(&self, address: Address) -> bool {
        self.runtime.heap.offset_of(address).is_some_and(|offset| self.contains_offset(offset))
    }

    /// The address of every object, in order.
    pub fn addresses(&self) -> impl Iterator<Item = Address> {
        let offsets = (0..self.bitmaps.len()).flat_map(|index| self.offsets_in(index).1);
        offsets.map(|offset| self.runtime.heap.address_of(offset))
    }

    #[inline]
    pub(crate) fn contains_offset(&self, offset: Offset) -> bool {
        self.runtime.heap.page_of_object(offset).is_ok_and(|(index, page)| {
            let (word, bit) = marks::position(page, offset);
            self.bitmaps[index].get(word).is_some_and(|word| word & bit != 0)
        })
    }

    fn offsets_in(&self, index: usize) -> (&Page, impl Iterator<Item = Offset>) {
        let page = &self.runtime.heap.pages()[index];
        let words = self.bitmaps[index].iter().enumerate();
        (page, words.flat_map(move |(word, &bits)| marks::offsets(page, word, bits)))
    }

    /// The objects of the page at `index` among the heap's pages, in address order.
    pub(crate) fn objects_in(&self, index: usize) -> impl Iterator<Item = Object<'_>> {
        let (page, offsets) = self.offsets_in(index);
        // The trace has read each of these, so none fails.
        offsets.filter_map(move |offset| self.runtime.object_in(page, offset).ok())
    }

    /// Every object, in address order.
    pub(crate) fn objects(&self) -> impl Iterator<Item = Object<'_>> {
        (0..self.bitmaps.len()).flat_map(|index| self.objects_in(index))
    }

    /// Visits the references from `object` to objects of the set, with the offset of each slot.
    /// Any other reference is null, or is among the damage already.
    #[inline]
    pub(crate) fn for_each_reference(
        &self,
        object: &Object<'_>,
        mut visit: impl FnMut(u64, Address),
    ) {
        let heap = &self.runtime.heap;
        self.runtime.try_each_slot(object, &mut DamageLog::default(), |slot, pointer| {
            if let Ok(Some(target)) = heap.resolve_offset(pointer)
                && self.contains_offset(target)
            {
                visit(slot, heap.address_of(target));
            }
            Ok(())
        });
    }
}
