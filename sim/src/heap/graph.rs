//! The object graph as the program sees it: who refers to whom, whatever the pointers say.
//!
//! The collector works from the heap's bytes alone, and only reports its moves here. So the graph
//! is a second opinion, from which the invariants are checked and the truth is told.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Bits, ClassId, Offset};

/// The number of an object, from 1 in order of allocation. It is also its identity hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ObjectId(pub std::num::NonZeroU32);

impl ObjectId {
    pub fn get(self) -> u32 {
        self.0.get()
    }

    fn index(self) -> usize {
        self.get() as usize - 1
    }
}

#[derive(Clone, Copy, Debug)]
#[repr(C, packed(4))]
pub(crate) struct Node {
    /// Where its current copy is, or last was.
    pub offset: Offset,
    pub class: ClassId,
    /// An array's length, the [`ClassId`] that a mirror stands for, or the number of a stack chunk.
    pub length: u32,
    first_edge: u32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Graph {
    nodes: Vec<Node>,
    edges: Vec<Option<ObjectId>>,
    /// The names that a scenario gave.
    pub names: BTreeMap<String, ObjectId>,
}

impl Graph {
    /// How many objects were ever allocated.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Whether writing it out is worth more threads than one.
    pub fn is_large(&self) -> bool {
        self.len() >= 100_000
    }

    /// How many reference slots they have.
    pub fn edge_count(&self) -> usize {
        self.edges.len()
    }

    /// Adds an object with `slots` null references.
    pub fn add(&mut self, offset: Offset, class: ClassId, length: u32, slots: usize) -> ObjectId {
        let id = ObjectId(std::num::NonZeroU32::MIN.saturating_add(self.nodes.len() as u32));
        self.nodes.push(Node { offset, class, length, first_edge: self.edges.len() as u32 });
        self.edges.resize(self.edges.len() + slots, None);
        id
    }

    pub fn node(&self, id: ObjectId) -> Node {
        self.nodes[id.index()]
    }

    pub fn offset(&self, id: ObjectId) -> Offset {
        self.node(id).offset
    }

    /// Loads the nodes of `ids` into the cache. The misses of so tight a loop overlap, where those
    /// of the work that follows would come one after another.
    pub fn preload(&self, ids: impl IntoIterator<Item = ObjectId>) {
        std::hint::black_box(ids.into_iter().fold(0, |sum, id| sum ^ self.offset(id).0));
    }

    pub fn record_move(&mut self, id: ObjectId, to: Offset) {
        self.nodes[id.index()].offset = to;
    }

    /// What each reference slot of an object refers to.
    pub fn edges(&self, id: ObjectId) -> &[Option<ObjectId>] {
        let end =
            self.nodes.get(id.index() + 1).map_or(self.edges.len(), |n| n.first_edge as usize);
        &self.edges[self.node(id).first_edge as usize..end]
    }

    pub fn set_edge(&mut self, id: ObjectId, slot: usize, target: Option<ObjectId>) {
        let first = self.node(id).first_edge as usize;
        self.edges[first + slot] = target;
    }

    /// What `roots` lead to, over the slots that `follows` accepts.
    pub fn reach(
        &self,
        roots: impl IntoIterator<Item = ObjectId>,
        follows: impl Fn(ObjectId, usize) -> bool,
    ) -> ObjectSet {
        let mut seen = ObjectSet::default();
        let mut stack: Vec<_> = roots.into_iter().filter(|&id| seen.insert(id)).collect();
        while let Some(id) = stack.pop() {
            for (slot, edge) in self.edges(id).iter().enumerate() {
                stack.extend(edge.filter(|&target| follows(id, slot) && seen.insert(target)));
            }
        }
        seen
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ObjectSet(Bits);

impl ObjectSet {
    /// Adds an object, and says whether it is new.
    pub fn insert(&mut self, id: ObjectId) -> bool {
        self.0.set(id.get().into())
    }

    pub fn contains(&self, id: ObjectId) -> bool {
        self.0.get(id.get().into())
    }

    pub fn len(&self) -> usize {
        self.0.words().iter().map(|word| word.count_ones() as usize).sum()
    }

    /// The objects, in order of allocation.
    pub fn iter(&self) -> impl Iterator<Item = ObjectId> + '_ {
        self.iter_from(0)
    }

    /// The objects with these numbers.
    pub fn iter_in(&self, ids: Range<u32>) -> impl Iterator<Item = ObjectId> + '_ {
        let bits = self.0.ones_in(ids.start.into()..ids.end.into());
        bits.filter_map(|bit| std::num::NonZeroU32::new(bit as u32).map(ObjectId))
    }

    /// The objects from the number `first` on.
    pub fn iter_from(&self, first: u32) -> impl Iterator<Item = ObjectId> + '_ {
        self.iter_in(first..u32::MAX)
    }
}
