//! The live set: every object that the roots reach through the load barrier.
//!
//! Neither of the shortcuts works under ZGC. Pages cannot be walked from start to top, because they
//! hold garbage and unparsable gaps; and live maps say nothing of pages newer than the last marking.

use std::sync::{Arc, OnceLock};

use super::loaders::Unloadable;
use super::stencil::{self, Stencil, Stencils};
use super::trace::{self, Count, OnProgress, marks};
use crate::damage::DamageLog;
use crate::hotspot::Universe;
use crate::hotspot::oop::Oop;
use crate::hotspot::roots::{self, Root};
use crate::report::RootKind;
use crate::space::Address;
use crate::zgc::{Offset, Page};

/// A core smaller than this is traced sooner than a thread is started.
const MIN_BYTES_PER_WORKER: usize = 4 << 20;

/// The objects that are reachable from the roots, by strong or weak references: the set that
/// `jcmd GC.class_histogram -all` counts.
#[derive(Debug)]
pub(crate) struct Graph {
    pub(crate) universe: Arc<Universe>,
    roots: Vec<Root>,
    stencils: Vec<Stencil>,
    /// For each page, a bit for each position at which an object can start.
    pub(super) bitmaps: Vec<Vec<u64>>,
    /// By class.
    pub(crate) counts: Vec<Count>,
    /// How many threads may work on it.
    pub(super) jobs: usize,
    damage: DamageLog,
    unloadable: OnceLock<Unloadable>,
}

impl Graph {
    /// `damage` is what was met before, and is carried along.
    pub(crate) fn trace(
        universe: Arc<Universe>,
        jobs: usize,
        mut damage: DamageLog,
        on_progress: OnProgress<'_>,
    ) -> Self {
        let workers = jobs.min(universe.process.space.core().len() / MIN_BYTES_PER_WORKER);
        let roots = roots::find(&universe, workers, &mut damage);
        let stencils = stencil::of_all(&universe);
        let by_class = Stencils::new(&universe, &stencils);
        let (bitmaps, counts) =
            trace::run(&universe, by_class, &roots, workers, &mut damage, on_progress);
        let unloadable = OnceLock::new();
        Self { universe, roots, stencils, bitmaps, counts, jobs, damage, unloadable }
    }

    pub(crate) fn stencils(&self) -> Stencils<'_> {
        Stencils::new(&self.universe, &self.stencils)
    }

    /// All the damage met so far, from opening the core to the end of the trace. If there is any,
    /// the set may lack objects.
    pub(crate) fn damage(&self) -> &DamageLog {
        &self.damage
    }

    /// The roots, in the order of their slots.
    pub(crate) fn roots(&self) -> &[Root] {
        &self.roots
    }

    /// The class loaders that can become garbage.
    pub(super) fn unloadable(&self) -> &Unloadable {
        self.unloadable.get_or_init(|| Unloadable::find(&self.universe))
    }

    /// Whether `root` keeps its object alive by itself.
    pub(crate) fn is_strong(&self, root: &Root) -> bool {
        root.kind != RootKind::Weak && self.unloadable().holder_of_root(root).is_none()
    }

    /// How many objects there are.
    pub(crate) fn object_count(&self) -> u64 {
        self.counts.iter().map(|count| count.instances).sum()
    }

    /// Their total size.
    pub(crate) fn byte_count(&self) -> u64 {
        self.counts.iter().map(|count| count.bytes).sum()
    }

    /// Whether a reachable object starts at `address`.
    pub(crate) fn contains(&self, address: Address) -> bool {
        self.universe.heap.offset_of(address).is_some_and(|offset| self.contains_offset(offset))
    }

    /// The address of every object, in order.
    pub(crate) fn addresses(&self) -> impl Iterator<Item = Address> {
        let offsets = (0..self.bitmaps.len()).flat_map(|index| self.offsets_in(index).1);
        offsets.map(|offset| self.universe.heap.address_of(offset))
    }

    #[inline]
    pub(crate) fn contains_offset(&self, offset: Offset) -> bool {
        self.universe.heap.page_of_object(offset).is_ok_and(|(index, page)| {
            let (word, bit) = marks::position(page, offset);
            self.bitmaps[index].get(word).is_some_and(|word| word & bit != 0)
        })
    }

    pub(super) fn offsets_in(&self, index: usize) -> (&Page, impl Iterator<Item = Offset>) {
        (&self.universe.heap.pages()[index], self.groups_in(index).flatten())
    }

    /// The objects of the page at `index` among the heap's pages, in address order.
    pub(crate) fn objects_in(&self, index: usize) -> impl Iterator<Item = Oop<'_>> {
        let (page, offsets) = self.offsets_in(index);
        // The trace has read each of these, so none fails.
        offsets.filter_map(
            #[inline(always)]
            move |offset| self.universe.object_in(page, offset).ok(),
        )
    }

    /// The objects of the page at `index`, in address order and a few at a time.
    #[inline(always)]
    pub(crate) fn groups_in(
        &self,
        index: usize,
    ) -> impl Iterator<Item = impl Iterator<Item = Offset>> {
        let page = &self.universe.heap.pages()[index];
        let words = self.bitmaps[index].iter().enumerate();
        words.map(move |(word, &bits)| marks::offsets(page, word, bits))
    }

    /// Every object, in address order.
    pub(crate) fn objects(&self) -> impl Iterator<Item = Oop<'_>> {
        (0..self.bitmaps.len()).flat_map(|index| self.objects_in(index))
    }

    /// Visits the references from `object` to objects of the set, with the offset of each slot.
    /// Any other reference is null, or is among the damage already.
    #[inline]
    pub(crate) fn for_each_reference(&self, object: &Oop<'_>, mut visit: impl FnMut(u64, Address)) {
        let heap = &self.universe.heap;
        object.try_each_slot(&mut DamageLog::default(), |slot, pointer| {
            if let Ok(Some(target)) = heap.barrier().resolve(pointer)
                && self.contains_offset(target)
            {
                visit(slot, heap.address_of(target));
            }
            Ok(())
        });
    }
}
