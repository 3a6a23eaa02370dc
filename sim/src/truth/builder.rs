//! Builds the truth of ZGC's structures and the object graph, an item at a time.

use std::collections::BTreeSet;

use super::survey::Survey;
use super::{
    Cycle, Forwarding, HardState, Link, Move, Object, Page, Reference, Root, Totals, Truth,
};
use crate::heap::{
    self, ClassId, Generation, GenerationState, Heap, ObjectId, ObjectSet, Pointer, RootId,
    RootKind,
};

pub(super) struct TruthBuilder<'a> {
    pub heap: &'a Heap,
    pub reachable: ObjectSet,
    inactive: BTreeSet<RootId>,
    root_slots: &'a [u64],
    survey: Survey<'a>,
}

impl<'a> TruthBuilder<'a> {
    pub fn new(heap: &'a Heap, root_slots: &'a [u64]) -> Self {
        let mut inactive = heap.inactive_roots();
        inactive.extend(super::leeway::doubtful_roots(heap));
        let all = heap.root_pointers().into_iter();
        let roots = all.filter(|(id, ..)| !inactive.contains(id)).map(|(id, ..)| heap.root(id));
        let targets = roots.filter(|root| counts(heap, root.kind)).filter_map(|root| root.target);
        let reachable = heap.graph.reach(targets, |_, _| true);
        Self { heap, reachable, inactive, root_slots, survey: Survey::new(heap) }
    }

    /// The truth without its objects, forwarding tables and states.
    pub fn outline(&self) -> Truth {
        let names = self.heap.graph.names.iter();
        Truth {
            arch: self.heap.arch(),
            pages: self.pages(),
            roots: self.roots(),
            types: self.types(),
            threads: self.threads(),
            locks: Some(self.locks()),
            leeway: self.leeway(),
            names: names.map(|(name, id)| (id.get(), name.clone())).collect(),
            ..Truth::new(self.heap.layout, self.heap.recipe.clone(), self.totals())
        }
    }

    /// The hard states. Those of pointers count only once their root or object has been built.
    pub fn states(&self) -> BTreeSet<HardState> {
        let mut states = self.survey.finish(&self.reachable);
        states.extend(self.lock_states());
        states
    }

    pub fn address(&self, id: ObjectId) -> u64 {
        self.heap.colours.address(self.heap.graph.offset(id))
    }

    fn totals(&self) -> Totals {
        let heap = self.heap;
        let cycles = heap.generations.iter().map(|state| Cycle {
            generation: state.id,
            step: state.step,
            phase: state.recorded_phase(heap.profile),
            seqnum: state.seqnum,
        });
        Totals {
            base: heap.colours.heap_base(),
            used: heap.used(),
            capacity: heap.capacity(),
            max_capacity: heap.max_capacity,
            good_mask: heap.good_mask(),
            generations: cycles.collect(),
            allocated_objects: heap.graph.len() as u64,
        }
    }

    fn pages(&self) -> Vec<Page> {
        let heap = self.heap;
        let pages = heap.pages.sorted().into_iter().map(|page| Page {
            start: page.start.0,
            size: page.size,
            top: page.top.0,
            kind: page.kind,
            generation: page.generation,
            age: heap.profile.is_generational().then_some(page.age),
            seqnum: page.seqnum,
            live_objects: heap.is_marked(page).then_some(page.live.objects),
        });
        pages.collect()
    }

    /// Every forwarding table, with its generation.
    pub fn tables(&self) -> Vec<(Generation, &'a heap::Forwarding)> {
        let of =
            |state: &'a GenerationState| state.tables.all.iter().map(|table| (state.id, table));
        self.heap.generations.iter().flat_map(of).collect()
    }

    pub fn forwarding((generation, table): (Generation, &heap::Forwarding)) -> Forwarding {
        table.preload();
        let mut entries = Vec::with_capacity(table.moved.len());
        entries.extend(table.moved.iter().filter_map(|&(index, id)| {
            let from = table.offset(index);
            Some(Move { id: id.get(), from: from.0, to: table.find(from)?.0 })
        }));
        Forwarding { generation, start: table.start.0, size: table.size, entries }
    }

    fn roots(&self) -> Vec<Root> {
        let heap = self.heap;
        let roots = heap.root_pointers().into_iter().filter_map(|(id, pointer, thread)| {
            let root = heap.root(id);
            // The frames of a running thread are in the leeway.
            let is_loose =
                root.kind == RootKind::Frame && thread.is_some_and(|it| it.running_at().is_some());
            let is_listed = counts(heap, root.kind) && !is_loose && !self.inactive.contains(&id);
            let target = root.target.filter(|_| is_listed)?;
            let moved = match thread {
                _ if heap.generations.iter().any(|state| state.is_in_pause) => {
                    HardState::InsidePause
                }
                None if root.kind == RootKind::Code => HardState::StaleCodeRoot,
                None => HardState::StaleRoot,
                Some(_) => HardState::StaleStackSlot,
            };
            let link = Link { raw: root.raw, ..self.link(pointer, target, moved) };
            let thread = thread.and_then(|thread| heap.threads.element_offset(thread));
            let slot = self.root_slots[id.index()];
            Some(Root {
                slot,
                kind: root.kind,
                thread: thread.map(|position| position as u32),
                link,
            })
        });
        roots.collect()
    }

    /// `if_moved` is the state that the pointer is in if it does not hold its object's address.
    fn link(&self, pointer: Pointer, target: ObjectId, if_moved: HardState) -> Link {
        let (colours, current) = (self.heap.colours, self.heap.graph.offset(target));
        let held = colours.target(pointer).unwrap_or_default();
        self.survey.note_pointer(pointer, held, current, if_moved);
        Link {
            id: target.get(),
            object: colours.address(current),
            raw: pointer.0,
            points_at: colours.address(held),
            stale: colours.staleness(pointer),
        }
    }

    /// An object without its references.
    pub fn object(&self, id: ObjectId) -> Object {
        let (class, length) = self.heap.type_of(id);
        self.survey.note_object(self.heap.graph.offset(id));
        Object {
            id: id.get(),
            address: self.address(id),
            class: class.0,
            mirror_of: (class == ClassId::CLASS).then_some(length),
            size: self.heap.size_of((class, length)),
            references: Vec::new(),
        }
    }

    pub fn references(&self, id: ObjectId) -> impl Iterator<Item = Reference> {
        let heap = self.heap;
        let (object, slots) = (heap.graph.offset(id), heap.slots_of(heap.type_of(id)));
        let chunk = heap.chunk(heap.type_of(id));
        heap.graph.edges(id).iter().enumerate().filter_map(move |(slot, target)| {
            let offset = heap.slot_offset(slots, slot);
            let pointer = heap.pointer_at(object + offset);
            self.survey.note_if(target.is_none() && pointer.0 != 0, HardState::ColouredNull);
            let fresh = chunk.filter(|chunk| slot >= slots.fields && !chunk.is_visited);
            let moved = fresh.map_or(HardState::StaleField, |_| HardState::StaleFreshChunk);
            let link = self.link(pointer, (*target)?, moved);
            let raw = fresh.map_or(link.raw, |_| heap.frozen_bits(id, slot));
            Some(Reference { offset, link: Link { raw, ..link } })
        })
    }
}

fn counts(heap: &Heap, kind: RootKind) -> bool {
    kind != RootKind::Weak || heap.profile.has_storage_set()
}
