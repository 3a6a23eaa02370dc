//! `Reference` objects and weak roots, which old and single-generation cycles process.

use super::{Collector, count};
use crate::heap::{
    ClassId, Generation, LoaderState, Offset, Pointer, ReferenceKind, Root, RootId, RootKind,
    reference_slot,
};

impl Collector<'_> {
    /// Whether the current old or single-generation cycle takes an object for live.
    pub(super) fn is_live(&self, object: Offset, strongly: bool) -> bool {
        let page = &self.heap.pages[object];
        page.generation == Generation::Young
            || self.heap.is_allocating(page)
            || self.heap.is_marked(page)
                && page.live.bits.get(page.live_bit(object) + u64::from(strongly))
    }

    fn reference_field(&self, reference: Offset, slot: usize) -> Offset {
        reference + self.heap.slot_offset(self.heap.slots_of(self.heap.type_at(reference)), slot)
    }

    /// Puts off the referent of `object` until marking ends, if it is a `Reference` that may be
    /// cleared or enqueued. It says whether it did.
    pub(super) fn discover(&mut self, object: Offset, class: ClassId) -> bool {
        let Some(kind) = self.heap.reference_kind(class) else { return false };
        let next = self.heap.pointer_at(self.reference_field(object, reference_slot::NEXT));
        if kind == ReferenceKind::Soft || self.heap.colours.target(next).is_some() {
            return false;
        }
        let field = self.reference_field(object, reference_slot::REFERENT);
        if self
            .remap(self.heap.pointer_at(field))
            .is_none_or(|referent| self.is_live(referent, true))
        {
            return false;
        }
        if kind == ReferenceKind::Final {
            self.heal(field, |collector, pointer| collector.mark_barrier(pointer, true));
        }
        self.heap.generation_mut(Generation::Old).marking.discovered.push(object);
        true
    }

    pub(super) fn process_references(&mut self, generation: Generation) -> String {
        let discovered =
            std::mem::take(&mut self.heap.generation_mut(generation).marking.discovered);
        let references = discovered.into_iter().filter(|&object| self.process(object)).count();
        self.unlink_loaders();
        self.unload_code();
        let mut roots = 0;
        for root in self.heap.weak_roots() {
            let kept = self.heal_root(root, |collector, pointer| {
                let target =
                    collector.remap(pointer).filter(|&target| collector.is_live(target, false));
                collector.heap.colours.paint(target, collector.mark_colour(false))
            });
            if kept.is_none() && self.heap.roots[root.index()].target.take().is_some() {
                roots += 1;
            }
        }
        format!(
            "Marking did not follow weak pointers, so they are dealt with now: {} and {} led to \
             dead objects and are cleared, and the rest are healed.",
            count(references, "Reference"),
            count(roots, "weak root")
        )
    }

    /// Heals, clears or enqueues a discovered reference. It says whether it cleared it.
    fn process(&mut self, reference: Offset) -> bool {
        let (id, kind) =
            (self.heap.id_at(reference), self.heap.reference_kind(self.heap.type_at(reference).0));
        let field = self.reference_field(reference, reference_slot::REFERENT);
        let referent = self.heal(field, |collector, pointer| {
            let strongly = kind == Some(ReferenceKind::Weak);
            let target =
                collector.remap(pointer).filter(|&target| collector.is_live(target, strongly));
            collector.heap.colours.paint(target, collector.mark_colour(false))
        });
        match referent {
            None => {
                self.heap.graph.set_edge(id, reference_slot::REFERENT, None);
                self.make_pending(reference);
            }
            // A FinalReference keeps its referent for the finalizer, and points to itself instead.
            Some(referent)
                if kind == Some(ReferenceKind::Final) && !self.is_live(referent, true) =>
            {
                let next = self.reference_field(reference, reference_slot::NEXT);
                self.heal(next, |collector, _| {
                    collector.heap.colours.paint(Some(reference), collector.mark_colour(false))
                });
                self.heap.graph.set_edge(id, reference_slot::NEXT, Some(id));
                self.make_pending(reference);
            }
            Some(_) => {}
        }
        referent.is_none()
    }

    /// Puts a reference in front of the list that the JVM's reference handler has yet to take.
    fn make_pending(&mut self, reference: Offset) {
        if !self.heap.config.pending_references {
            return;
        }
        let head = *self.heap.storages.pending.get_or_insert_with(|| {
            let slot = RootId(self.heap.roots.len() as u32);
            self.heap.roots.push(Root { kind: RootKind::VmGlobal, raw: 0, target: None });
            self.heap.storages.vm_global.push(slot);
            slot
        });
        let (id, previous) = (self.heap.id_at(reference), *self.heap.root(head));
        let targets = [self.remap(Pointer(previous.raw)), Some(reference)];
        let [next, first] = targets.map(|it| self.heap.colours.paint(it, self.mark_colour(false)));
        self.heal(self.reference_field(reference, reference_slot::DISCOVERED), |_, _| next);
        self.heap.graph.set_edge(id, reference_slot::DISCOVERED, previous.target);
        self.heap.roots[head.index()] = Root { raw: first.0, target: Some(id), ..previous };
    }

    /// Takes each loader off the list that marking has left for dead.
    fn unlink_loaders(&mut self) {
        for position in 0..self.heap.loaders.len() {
            let loader = &self.heap.loaders[position];
            if loader.state == LoaderState::Dying && self.has_dead(&loader.handles.clone(), 0) {
                self.heap.loaders[position].state = LoaderState::Unlinked;
            }
        }
    }

    /// Whether one of `slots` leads to a dead object. `colour` is that of plain addresses.
    pub(super) fn has_dead(&mut self, slots: &[RootId], colour: u64) -> bool {
        slots.iter().any(|&slot| {
            let target = self.remap(self.heap.root_pointer(slot, colour));
            target.is_some_and(|target| !self.is_live(target, false))
        })
    }
}
