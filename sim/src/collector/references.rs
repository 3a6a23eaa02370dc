//! `Reference` objects and weak roots, which old and single-generation cycles process.

use super::count;
use crate::heap::{ClassId, Generation, Heap, Offset, ReferenceKind, reference_slot};

impl Heap {
    /// Whether the current old or single-generation cycle takes an object for live.
    pub(super) fn is_live(&self, object: Offset, strongly: bool) -> bool {
        let page = &self.pages[object];
        page.generation == Generation::Young
            || self.is_allocating(page)
            || self.is_marked(page)
                && page.live.bits.get(page.live_bit(object) + u64::from(strongly))
    }

    fn reference_field(&self, reference: Offset, slot: usize) -> Offset {
        reference + self.slot_offset(self.slots_of(self.type_at(reference)), slot)
    }

    /// Puts off the referent of `object` until marking ends, if it is a `Reference` that may be
    /// cleared or enqueued. It says whether it did.
    pub(super) fn discover(&mut self, object: Offset, class: ClassId) -> bool {
        let Some(kind) = self.reference_kind(class) else { return false };
        let next = self.pointer_at(self.reference_field(object, reference_slot::NEXT));
        if kind == ReferenceKind::Soft || self.colours.target(next).is_some() {
            return false;
        }
        let field = self.reference_field(object, reference_slot::REFERENT);
        if self.remap(self.pointer_at(field)).is_none_or(|referent| self.is_live(referent, true)) {
            return false;
        }
        if kind == ReferenceKind::Final {
            self.heal(field, |heap, pointer| heap.mark_barrier(pointer, true));
        }
        self.generation_mut(Generation::Old).marking.discovered.push(object);
        true
    }

    pub(super) fn process_references(&mut self, generation: Generation) -> String {
        let discovered = std::mem::take(&mut self.generation_mut(generation).marking.discovered);
        let references = discovered.into_iter().filter(|&object| self.process(object)).count();
        let mut roots = 0;
        for root in self.weak_roots() {
            let kept = self.heal_root(root, |heap, pointer| {
                let target = heap.remap(pointer).filter(|&target| heap.is_live(target, false));
                heap.colours.paint(target, heap.mark_colour(false))
            });
            if kept.is_none() && self.roots[root.index()].target.take().is_some() {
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
        let (id, kind) = (self.id_at(reference), self.reference_kind(self.type_at(reference).0));
        let field = self.reference_field(reference, reference_slot::REFERENT);
        let referent = self.heal(field, |heap, pointer| {
            let strongly = kind == Some(ReferenceKind::Weak);
            let target = heap.remap(pointer).filter(|&target| heap.is_live(target, strongly));
            heap.colours.paint(target, heap.mark_colour(false))
        });
        match referent {
            None => self.graph.set_edge(id, reference_slot::REFERENT, None),
            // A FinalReference keeps its referent for the finalizer, and points to itself instead.
            Some(referent)
                if kind == Some(ReferenceKind::Final) && !self.is_live(referent, true) =>
            {
                let next = self.reference_field(reference, reference_slot::NEXT);
                self.heal(next, |heap, _| {
                    heap.colours.paint(Some(reference), heap.mark_colour(false))
                });
                self.graph.set_edge(id, reference_slot::NEXT, Some(id));
            }
            Some(_) => {}
        }
        referent.is_none()
    }
}
