//! Finds the hard states that a heap is in.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::HardState::{self, *};
use crate::heap::{
    Forwarding, Generation, GenerationState, Heap, ObjectSet, Offset, PageKind, Phase, Pointer,
    Relocation, RootKind, Stale, Step, colour,
};
use crate::layout::{GRANULE, Header};

pub(super) struct Survey<'a> {
    heap: &'a Heap,
    found: [AtomicBool; HardState::ALL.len()],
}

impl<'a> Survey<'a> {
    pub fn new(heap: &'a Heap) -> Self {
        Self { heap, found: [const { AtomicBool::new(false) }; _] }
    }

    fn has(&self, state: HardState) -> bool {
        self.found[state as usize].load(Relaxed)
    }

    pub fn note_if(&self, condition: bool, state: HardState) {
        // Only the first find is stored, so that threads do not fight over the line.
        if condition && !self.has(state) {
            self.found[state as usize].store(true, Relaxed);
        }
    }

    /// Runs a test that costs a lookup, unless the state has been found already.
    fn look_for(&self, state: HardState, test: impl FnOnce() -> bool) {
        self.note_if(!self.has(state) && test(), state);
    }

    pub fn note_object(&self, object: Offset) {
        self.look_for(AboveTop, || object >= self.heap.pages[object].top);
        self.look_for(LockedObject, || self.heap.memory.word(object) & 1 == 0);
    }

    /// Looks at a pointer that holds `held`, and whose object is at `current`.
    pub fn note_pointer(
        &self,
        pointer: Pointer,
        held: Offset,
        current: Offset,
        if_moved: HardState,
    ) {
        let (heap, stale) = (self.heap, self.heap.colours.staleness(pointer));
        let generational = heap.profile.is_generational();
        let finalizable =
            if generational { colour::FINALIZABLE } else { heap.colours.finalizable_bit() };
        self.note_if(pointer.0 & finalizable != 0, FinalizablePointer);
        if stale == Stale::No {
            self.look_for(FalseHit, || heap.generations.iter().any(|state| redirects(state, held)));
        }
        let Some((generation, position)) = heap.table_for(pointer, held) else { return };
        let state = heap.generation(generation);
        let table = &state.tables.all[position];
        if held == current {
            return self.look_for(NotYetCopied, || table.find(held).is_none());
        }
        self.note_if(true, if_moved);
        self.note_if(state.phase() == Phase::Mark, StaleWhileMarking);
        self.note_if(table.kind == PageKind::Medium, MediumMoved);
        self.look_for(ProbeWrap, || table.wraps(held));
        self.look_for(ChainedEntry, || redirects(state, current));
        self.note_if(stale == Stale::Young, StaleForYoung);
        self.note_if(stale == Stale::Old, StaleForOld);
        let is_young = generation == Generation::Young;
        self.note_if(
            stale == Stale::Both,
            if is_young { StaleForBothYoung } else { StaleForBothOld },
        );
    }

    pub fn finish(&self, reachable: &ObjectSet) -> BTreeSet<HardState> {
        self.tables();
        self.pages();
        self.classes();
        super::stack_states::survey(self.heap, reachable, |state| self.note_if(true, state));
        self.values(reachable);
        self.look_for(WeaklyReachable, || self.has_weakly_reachable(reachable));
        HardState::ALL.iter().copied().filter(|&state| self.has(state)).collect()
    }

    fn tables(&self) {
        let heap = self.heap;
        for state in &heap.generations {
            self.note_if(state.step == Step::Select && !state.tables.all.is_empty(), EmptyTables);
            for table in &state.tables.all {
                self.table(table, heap.generation(state.id.other()));
            }
        }
        if let [young, old] = &heap.generations[..] {
            let is_relocating = |state: &GenerationState| {
                let unfinished =
                    state.tables.all.iter().any(|table| table.relocation != Relocation::Done);
                state.phase() == Phase::Relocate && unfinished
            };
            self.note_if(young.step != Step::Idle && old.step != Step::Idle, OverlappingCycles);
            self.note_if(is_relocating(young) && is_relocating(old), BothRelocating);
        }
    }

    fn table(&self, table: &Forwarding, other: &GenerationState) {
        let heap = self.heap;
        let granules = || (0..table.size / GRANULE).map(|granule| table.start + granule * GRANULE);
        match (table.relocation, table.in_place) {
            (Relocation::Pending, false) => {
                let live = heap.pages[table.start].live.objects as usize;
                self.note_if((1..live).contains(&table.moved.len()), HalfEvacuated);
            }
            (Relocation::Done, false) => {
                self.note_if(granules().any(|at| heap.pages.get(at).is_some()), ReusedPage);
            }
            (Relocation::Done, true) if heap.profile.relocates_in_place() => {
                self.note_if(true, CompactedPage)
            }
            _ => self.note_if(!heap.profile.relocates_in_place(), PinnedPage),
        }
        let shared = || granules().any(|at| other.tables.get(at).is_some());
        self.note_if(heap.profile.is_generational() && shared(), BothTables);
    }

    fn pages(&self) {
        let heap = self.heap;
        for page in heap.pages.sorted() {
            let is_short = Some(page.size) < heap.profile.medium_page_size(heap.max_capacity);
            self.note_if(page.kind == PageKind::Medium && is_short, ShortMediumPage);
            self.note_if(page.kind == PageKind::Large, LargePage);
            self.note_if(page.top.0 == heap.offset_max, FullPageAtEnd);
            self.note_if(page.flip_promoted, FlipPromoted);
            self.look_for(RememberedField, || page.remembered.iter().any(|bits| !bits.is_empty()));
        }
        let has_freed = heap.cached_pages().next().is_some();
        self.note_if(heap.profile.forwards_through_pages() && has_freed, FreedPageInTable);
        self.note_if(heap.partitions.iter().filter(|p| p.used > 0).count() > 1, SeveralPartitions);
        self.note_if(heap.colours.offset_bits() > 42, WideOffsets);
        self.note_if(heap.header == Header::Compact, CompactHeaders);
        self.note_if(heap.used() == 0, EmptyHeap);
    }

    fn classes(&self) {
        let mut names = BTreeSet::new();
        for class in &self.heap.classes {
            let Some(instance) = class.instance() else { continue };
            self.note_if(instance.size > 64 * 8, WideClass);
            self.note_if(instance.hidden, HiddenClass);
            self.note_if(!names.insert(&class.name), DuplicateClassName);
        }
    }

    fn values(&self, reachable: &ObjectSet) {
        let heap = self.heap;
        if heap.classes.iter().all(|class| class.value().is_none()) {
            return;
        }
        let classes: BTreeSet<_> = reachable.iter().map(|id| heap.type_of(id).0).collect();
        for class in classes {
            let array = heap.class(class).array();
            self.note_if(array.is_some_and(|array| array.flat().is_some()), FlatArray);
            self.note_if(heap.instance_fields(class).any(|(_, it)| it.flat.is_some()), FlatField);
        }
    }

    fn has_weakly_reachable(&self, reachable: &ObjectSet) -> bool {
        let heap = self.heap;
        let has_references =
            heap.classes.iter().any(|c| c.instance().is_some_and(|i| i.reference_kind.is_some()));
        let has_weak = has_references || heap.roots.iter().any(|root| root.kind == RootKind::Weak);
        has_weak && heap.strongly_reachable([]).len() < reachable.len()
    }
}

/// Whether a generation's tables would send a pointer to `offset` somewhere else.
fn redirects(state: &GenerationState, offset: Offset) -> bool {
    let table = state.tables.get(offset);
    table.and_then(|table| table.find(offset)).is_some_and(|to| to != offset)
}
