//! Catching a thread between two safepoints.

use super::{Mutator, Purpose, Result};
use crate::heap::{
    Entry, FrameKind, Interruption, MethodKind, ObjectId, OpenPage, Point, SignalStack, SlotRole,
    SlotValue, Unfinished,
};

/// What a running thread is in the middle of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Task {
    /// Nothing that shows in the heap.
    #[default]
    Computing,
    /// It has written the header of a new array, and not yet cleared the elements.
    Allocating,
    /// Its load barrier has copied half of an object that is due to move, if there is one.
    Copying,
}

impl Mutator {
    /// Leaves a thread running, or crashed, until [`Self::end_interruptions`]. It says whether it
    /// did: a thread without frames, or one that is in native code and does not crash, is at rest.
    pub fn interrupt(
        &mut self,
        thread: usize,
        (point, task): (Point, Task),
        crash: Option<SignalStack>,
        dead: Vec<ObjectId>,
    ) -> Result<bool> {
        let is_native = match self.top_method(thread) {
            Some(kind) if kind != MethodKind::Native || crash.is_some() => {
                kind == MethodKind::Native
            }
            _ => return Ok(false),
        };
        self.run_on(thread);
        self.set_runnable(thread);
        let mut interruption = Interruption { point: None, crash, dead, unfinished: None };
        if is_native {
            interruption.dead.clear();
        } else {
            // A frame's caller is up to date before the frame is taken down or built.
            self.collector().process_stack(thread, 2);
            let point = self.prepare_frames(thread, point);
            interruption.point = Some(point);
            interruption.dead.iter().for_each(|&id| _ = self.collector().acquire(id));
            interruption.unfinished = match (point.has_frame(), task) {
                (true, Task::Allocating) => Some(self.start_allocation()?),
                (true, Task::Copying) => self.start_copy(),
                _ => None,
            };
        }
        // A process dies of one signal.
        for other in self.heap.threads.iter_mut().filter(|_| crash.is_some()) {
            other.interruption.iter_mut().for_each(|other| other.crash = None);
        }
        self.heap.threads[thread].interruption = Some(interruption);
        self.has_interruptions = true;
        Ok(true)
    }

    /// Lets every interrupted thread run on to a safepoint, and a pause to its end.
    pub fn end_interruptions(&mut self) {
        self.collector().end_pause();
        if std::mem::take(&mut self.has_interruptions) {
            self.heap.threads.iter_mut().for_each(|thread| thread.interruption = None);
        }
    }

    /// Clears what a thread's frames hold besides references, since the truth must know all that a
    /// scan of them can find. It gives the point nearest to `wanted` at which the top one can be.
    fn prepare_frames(&mut self, thread: usize, wanted: Point) -> Point {
        let owner = &self.heap.threads[thread];
        let is_thawed = owner.mount.is_some_and(|mount| mount.frame + 2 == owner.frames.len());
        let has_compiled_caller =
            owner.frames.iter().nth_back(1).is_some_and(|it| it.code().is_some());
        let frames = &mut self.heap.threads[thread].frames;
        for slot in frames.iter_mut().flat_map(|frame| &mut frame.slots) {
            if let SlotValue::Bits(bits) = &mut slot.value {
                *bits = 0;
            }
        }
        let Some(top) = frames.last_mut() else { return Point::Body };
        let FrameKind::Compiled { code, deoptimised } = &mut top.kind else { return Point::Body };
        // It gets back to the interpreter when it next stops.
        *deoptimised = false;
        let code = &self.heap.nmethods[code.0];
        // Nothing leads from a vtable stub to the nmethod's oops, and only compiled code calls one.
        let can_dispatch = code.roots().count() == 0
            && top.entry == Entry::Java
            && has_compiled_caller
            && !is_thawed;
        let wanted =
            if wanted == Point::Dispatch && !can_dispatch { Point::Prologue } else { wanted };
        let registers = match wanted {
            Point::Body | Point::Leaf => return wanted,
            _ if top.count(SlotRole::Monitor) > 0 || !code.inlined.is_empty() => {
                return Point::Body;
            }
            Point::Prologue | Point::Dispatch => self.heap.arch.registers.arguments.len(),
            Point::Epilogue => 1,
        };
        let values = top.slots[..code.compilation.values.len()].iter_mut().map(|it| &mut it.value);
        let mut kept = 0;
        for value in values {
            kept += usize::from(value.root().is_some());
            if kept > registers || value.root().is_none() {
                *value = SlotValue::Bits(0);
            }
        }
        wanted
    }

    fn start_allocation(&mut self) -> Result<Unfinished> {
        const LENGTH: u32 = 6;
        let class = self.class_named("Object[]")?;
        let size = self.heap.size_of((class, LENGTH));
        let offset = self.claim_shared(size)?;
        // No word of this noise has a legal colour.
        for word in (0..size).step_by(8) {
            self.heap.memory.set_word(offset + word, 0xdead_beef_0bad_f00d);
        }
        self.heap.write_header(offset, self.heap.class(class).address, 0);
        self.heap.memory.set_value(offset + self.heap.header.size().into(), 4, LENGTH.into());
        Ok(Unfinished { offset, class, size, original: None })
    }

    fn start_copy(&mut self) -> Option<Unfinished> {
        /// The header and an array's length, and a word that is still to come.
        const SHORTEST: u64 = 32;
        const LONGEST: u64 = 4096;
        let (original, kind, open) =
            self.candidates(Purpose::Any).to_vec().into_iter().find_map(|id| {
                let (offset, kind) = (self.heap.graph.offset(id), self.heap.type_of(id));
                let (generation, position) = self.collector().awaiting_relocation(offset)?;
                let table = &self.heap.generation(generation).tables.all[position];
                let suits =
                    (SHORTEST..LONGEST).contains(&self.heap.size_of(kind)) && !table.in_place;
                let open = OpenPage { kind: table.kind, age: table.to_age, worker: false };
                suits.then_some((offset, kind, open))
            })?;
        let size = self.heap.size_of(kind);
        let offset = self.heap.allocate_in(open, size)?;
        self.heap.memory.overwrite(offset, size, 0);
        self.heap.memory.copy(original, offset, (size / 16 * 8).max(SHORTEST - 8));
        Some(Unfinished { offset, class: kind.0, size, original: Some(original) })
    }
}
