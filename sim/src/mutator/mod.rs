//! The mutator: the Java program and the VM's runtime, which reach the heap through its barriers.

mod allocate;
mod classes;
mod constants;
mod continuations;
mod field_layout;
mod frames;
mod held;
mod interrupt;
mod invoke;
mod library;
mod locks;
mod methods;
mod random;
mod system;
mod threads;
mod values;

pub(crate) use classes::{ClassSpec, Declaration};
pub(crate) use frames::Call;
use held::Held;
pub(crate) use held::HeldRoot;
pub use interrupt::Task;
pub use invoke::Tier;
pub(crate) use invoke::{Invoke, Objects};
use library::Names;
pub use random::Graph;
pub(crate) use random::Random;
pub use threads::Hold;

use crate::collector::Collector;
use crate::heap::{
    ClassId, Heap, ObjectId, ObjectSet, Offset, ReferenceKind, Root, RootId, RootKind, Size,
};

/// Why an operation cannot be carried out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// No page could be had.
    #[error("the heap of {0} is full; raise `max-heap`, collect first, or set `stop-when-full`")]
    HeapFull(Size),
    /// A name stands for nothing.
    #[error("there is no {what} {name:?}; {advice}")]
    #[non_exhaustive]
    Unknown {
        /// What kind of thing it should name.
        what: &'static str,
        /// The name.
        name: String,
        /// What to write instead.
        advice: String,
    },
    /// The program cannot get at an object any more.
    #[error("{0:?} is not strongly reachable; give it a root before the collector's step")]
    Unreachable(String),
    /// The operation makes no sense, or passes a limit.
    #[error("{0}")]
    Invalid(String),
}

impl Refusal {
    /// `name` is none of `known`.
    pub(crate) fn unknown<'a>(
        what: &'static str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        Self::Unknown { what, name: name.to_owned(), advice: advice(name, known) }
    }
}

/// What to write in place of `name`: the nearest of `known`, or else some of them.
pub(crate) fn advice<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MOST_LISTED: usize = 24;
    let known: Vec<_> = known.into_iter().collect();
    let typed: String = name.to_lowercase().chars().take(200).collect();
    let distances =
        known.iter().map(|k| (strsim::damerau_levenshtein(&typed, &k.to_lowercase()), k));
    match distances.min().filter(|(distance, _)| *distance <= typed.len().div_ceil(3)) {
        Some((_, nearest)) => format!("did you mean {nearest:?}?"),
        None if known.is_empty() => "there are none at this point".to_owned(),
        None if known.len() > MOST_LISTED => {
            format!("choose from {}, ...", known[..MOST_LISTED].join(", "))
        }
        None => format!("choose from {}", known.join(", ")),
    }
}

pub(crate) type Result<T> = std::result::Result<T, Refusal>;

/// What the program wants an object for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Purpose {
    Any,
    StoreInto,
    LoadFrom,
    /// To lock it or make it a referent, which a value object does not allow.
    Identity,
}

/// A heap, and what the program knows about it.
pub(crate) struct Mutator {
    pub heap: Heap,
    names: Names,
    /// The classes whose instances the program may allocate and store into.
    pub program_classes: Vec<ClassId>,
    /// Those of them that a random class may extend.
    extensible: Vec<ClassId>,
    pub held: Held,
    /// The objects that belong to the VM: the program does not pick them at random.
    vm_objects: ObjectSet,
    /// What the program has allocated or loaded since the last safepoint, and so has in registers.
    in_registers: ObjectSet,
    /// Whether `in_registers` has been extended by all that is strongly reachable.
    knows_reachable: bool,
    /// For each [`Purpose`], the objects that suit it, and the id from which none has been tried.
    candidates: [(Vec<ObjectId>, u32); 4],
    /// The class `Node` and the offset of its `id`, which holds the object's number.
    node_id: Option<(ClassId, u32)>,
    booted: bool,
    /// Whether a thread is between two safepoints.
    has_interruptions: bool,
}

impl Mutator {
    pub fn new(heap: Heap) -> Result<Self> {
        let mut mutator = Self {
            heap,
            names: Names::default(),
            program_classes: Vec::new(),
            extensible: Vec::new(),
            held: Held::default(),
            vm_objects: ObjectSet::default(),
            in_registers: ObjectSet::default(),
            knows_reachable: false,
            candidates: Default::default(),
            node_id: None,
            booted: false,
            has_interruptions: false,
        };
        mutator.load_first_classes()?;
        Ok(mutator)
    }

    /// The barriers, and the collector behind them.
    pub fn collector(&mut self) -> Collector<'_> {
        Collector::of(&mut self.heap)
    }

    /// Forgets the registers, as the collector is about to take a step.
    pub fn safepoint(&mut self) {
        self.end_interruptions();
        (self.in_registers, self.knows_reachable) = Default::default();
    }

    /// The objects that the program can get at.
    pub fn usable(&mut self) -> &ObjectSet {
        if !std::mem::replace(&mut self.knows_reachable, true) {
            self.in_registers = self.heap.strongly_reachable(self.in_registers.iter());
            self.candidates = Default::default();
        }
        &self.in_registers
    }

    /// The usable objects that an index may pick for `purpose`, in order of allocation.
    pub fn candidates(&mut self, purpose: Purpose) -> &[ObjectId] {
        self.usable();
        let (mut found, untried) = std::mem::take(&mut self.candidates[purpose as usize]);
        let suits = |&id: &ObjectId| match purpose {
            _ if self.vm_objects.contains(id) => false,
            Purpose::Any => true,
            Purpose::Identity => self.heap.has_identity(id),
            Purpose::StoreInto => !self.writable_slots(id).is_empty(),
            Purpose::LoadFrom => !self.heap.graph.edges(id).is_empty(),
        };
        found.extend(self.in_registers.iter_from(untried).filter(suits));
        self.candidates[purpose as usize] = (found, self.heap.graph.len() as u32 + 1);
        &self.candidates[purpose as usize].0
    }

    /// The reference slots of an object that the program may store into.
    pub fn writable_slots(&self, object: ObjectId) -> std::ops::Range<usize> {
        let slots = self.heap.slots_of(self.heap.type_of(object));
        let own_fields = self.program_classes.binary_search(&slots.class).is_ok();
        match self.vm_objects.contains(object) {
            true => 0..0,
            false if own_fields => 0..slots.len,
            false => slots.fields..slots.len,
        }
    }

    pub fn store(&mut self, holder: ObjectId, slot: usize, value: Option<ObjectId>) {
        self.collector().prepare_to_store();
        let (field, start) = (self.field(holder, slot), self.heap.graph.offset(holder));
        let target = value.map(|value| self.collector().acquire(value));
        self.collector().store_field(start, field, target);
        self.heap.graph.set_edge(holder, slot, value);
    }

    /// Loads a reference. As in Java, the referent of a final or phantom reference reads as null.
    pub fn load(&mut self, holder: ObjectId, slot: usize) -> Option<ObjectId> {
        let field = self.field(holder, slot);
        if !self.heap.is_referent(holder, slot) {
            return self
                .collector()
                .heal(field, Collector::load_barrier)
                .map(|object| self.heap.id_at(object));
        }
        let kind = self.heap.reference_kind(self.heap.graph.node(holder).class);
        if matches!(kind, Some(ReferenceKind::Final | ReferenceKind::Phantom)) {
            return None;
        }
        let pointer = self.heap.pointer_at(field);
        let healed = self.collector().weak_load_barrier(pointer)?;
        self.collector().heal(field, |_, _| healed).map(|object| self.regain(object))
    }

    /// Puts into a register an object that a weak pointer led to, and with it all that it reaches.
    fn regain(&mut self, object: Offset) -> ObjectId {
        let id = self.heap.id_at(object);
        self.knows_reachable &= !self.in_registers.insert(id);
        id
    }

    /// Where a slot is, once its holder has been relocated if it is due to be.
    pub fn field(&mut self, holder: ObjectId, slot: usize) -> Offset {
        let slots = self.heap.slots_of(self.heap.type_of(holder));
        self.collector().acquire(holder) + self.heap.slot_offset(slots, slot)
    }

    /// Makes a root slot. The caller lists it where it belongs.
    fn new_root(&mut self, kind: RootKind, object: impl Into<Option<ObjectId>>) -> RootId {
        let id = RootId(self.heap.roots.len() as u32);
        self.heap.roots.push(Root { kind, raw: 0, target: None });
        self.collector().store_root(id, object.into());
        id
    }

    pub fn load_root(&mut self, HeldRoot { root, thread, .. }: HeldRoot) -> Option<ObjectId> {
        if let Some(thread) = thread {
            self.collector().process_stack(thread, 1);
            return self.heap.root(root).target;
        }
        if self.heap.root(root).kind != RootKind::Weak {
            return self
                .collector()
                .heal_root(root, Collector::load_barrier)
                .map(|object| self.heap.id_at(object));
        }
        let pointer = self.heap.root_pointer(root, 0);
        let healed = self.collector().weak_load_barrier(pointer)?;
        self.collector().heal_root(root, |_, _| healed).map(|object| self.regain(object))
    }

    /// Clears a root, and forgets it.
    pub fn drop_root(&mut self, HeldRoot { root, thread, .. }: HeldRoot) {
        self.held.remove(root);
        if let Some(thread) = thread {
            self.collector().process_stack(thread, 1);
        }
        self.collector().store_root(root, None);
    }
}
