//! The barriers that the mutator's loads and stores go through.

use super::Collector;
use crate::heap::{Generation, ObjectId, Offset, Phase, Pointer, Relocation, RootId, Step, colour};

impl Collector<'_> {
    /// Passes the pointer in `field` through `barrier`, and writes back what that makes of it.
    pub(crate) fn heal(
        &mut self,
        field: Offset,
        barrier: impl FnOnce(&mut Self, Pointer) -> Pointer,
    ) -> Option<Offset> {
        let pointer = self.heap.pointer_at(field);
        let healed = barrier(self, pointer);
        if healed != pointer {
            self.heap.memory.set_word(field, healed.0);
        }
        self.heap.colours.target(healed)
    }

    /// The same for a root that holds a coloured pointer.
    pub(crate) fn heal_root(
        &mut self,
        root: RootId,
        barrier: impl FnOnce(&mut Self, Pointer) -> Pointer,
    ) -> Option<Offset> {
        let healed = barrier(self, Pointer(self.heap.root(root).raw));
        self.heap.roots[root.index()].raw = healed.0;
        self.heap.colours.target(healed)
    }

    /// The current place of the object behind `pointer`. One that is due to move moves now.
    pub(super) fn remap(&mut self, pointer: Pointer) -> Option<Offset> {
        let target = self.heap.colours.target(pointer)?;
        Some(match self.heap.table_for(pointer, target) {
            Some((generation, table)) => self.relocate_on_demand(generation, table, target),
            None => target,
        })
    }

    /// The load barrier.
    pub(crate) fn load_barrier(&mut self, pointer: Pointer) -> Pointer {
        if !self.heap.profile.is_generational() {
            return self.mark_barrier(pointer, false);
        }
        if pointer.0 & colour::REMAPPED & !self.heap.colours.load_good() == 0 {
            return pointer;
        }
        let target = self.remap(pointer);
        self.paint_loaded(target, pointer)
    }

    /// What a load heals `previous` to: the current remap bit, with the mark bits that it had.
    pub(super) fn paint_loaded(&self, target: Option<Offset>, previous: Pointer) -> Pointer {
        let marks = previous.0 & (colour::FINALIZABLE | colour::MARKED_YOUNG | colour::MARKED_OLD);
        let bits = if target.is_some() {
            self.heap.colours.load_good() | marks
        } else {
            self.heap.colours.good()
        };
        self.heap.colours.paint(target, bits | colour::REMEMBERED)
    }

    /// The barrier for a referent or a weak root, which keeps alive what it hands out. It hands out
    /// nothing that marking has just left for dead.
    pub(crate) fn weak_load_barrier(&mut self, pointer: Pointer) -> Option<Pointer> {
        let target = self.remap(pointer)?;
        let blocked = self.heap.generation(Generation::Old).step == Step::MarkEnd;
        if blocked && !self.is_live(target, true) {
            return None;
        }
        self.mark(target, false);
        Some(self.load_barrier(pointer))
    }

    /// The store barrier of generational ZGC marks what is overwritten, so that marking sees the
    /// heap as it was at the start. It says whether it took that slow path.
    fn store_barrier(&mut self, previous: Pointer) -> bool {
        let slow = self.heap.profile.is_generational()
            && previous.0 & colour::ALL != self.heap.colours.good();
        if slow && let Some(target) = self.remap(previous) {
            self.mark(target, false);
        }
        slow
    }

    /// Stores into `field` of the object at `holder`.
    pub(crate) fn store_field(&mut self, holder: Offset, field: Offset, value: Option<Offset>) {
        if self.buffers_stores() {
            self.buffer_store(holder, field);
        } else if self.store_barrier(self.heap.pointer_at(field)) {
            self.remember(field);
        }
        self.heap.memory.set_word(field, self.heap.colours.paint_good(value).0);
    }

    /// Stores into a root. One that belongs to a thread must be up to date.
    pub(crate) fn store_root(&mut self, id: RootId, value: Option<ObjectId>) {
        let (root, target) = (*self.heap.root(id), value.map(|value| self.acquire(value)));
        if !self.heap.is_plain(root.kind) {
            self.store_barrier(Pointer(root.raw));
        }
        self.heap.roots[id.index()].raw =
            self.heap.root_bits(self.heap.is_plain(root.kind), target);
        self.heap.roots[id.index()].target = value;
    }

    /// Gets hold of a strongly reachable object, with the effects of loading it from a spare root:
    /// it is relocated if it is due to be, and marked if single-generation ZGC is marking.
    pub(crate) fn acquire(&mut self, id: ObjectId) -> Offset {
        let offset = self.heap.graph.offset(id);
        if let Some((generation, table)) = self.awaiting_relocation(offset) {
            return self.relocate_on_demand(generation, table, offset);
        }
        if !self.heap.profile.is_generational() {
            self.mark(offset, false);
        }
        offset
    }

    /// The table in which the object whose current copy is at `offset` is still to be entered.
    pub(crate) fn awaiting_relocation(&self, offset: Offset) -> Option<(Generation, usize)> {
        self.heap.generations.iter().filter(|state| state.phase() == Phase::Relocate).find_map(
            |state| {
                let position = state.tables.position(offset)?;
                let awaits = match state.tables.all[position].relocation {
                    Relocation::Pending => true,
                    Relocation::Compacting => offset >= self.heap.pages[offset].top,
                    Relocation::Done => false,
                };
                awaits.then_some((state.id, position))
            },
        )
    }
}
