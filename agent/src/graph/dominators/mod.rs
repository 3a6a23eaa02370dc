//! The dominator tree: for each object, the one that every path from the roots passes last.

mod adjacency;
mod forest;
mod immediate;

use std::ops::Range;

use immediate::{Dominance, START, UNREACHED};

use super::Graph;
use super::index::Index;
use crate::damage::{DamageKind, Decoded};
use crate::hotspot::class::ClassId;
use crate::hotspot::oop::Oop;
use crate::space::Address;

/// Whether a `java.lang.ref.Reference` counts as holding its referent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Referents {
    /// It does, as in Eclipse MAT. So a cache of soft references retains what is in it.
    Followed,
    /// It does not. So an object retains all that it alone holds strongly.
    Ignored,
}

/// A position in a [`Tree`].
pub(crate) type Node = u32;

/// The node above the objects that no other object dominates. It is no object.
pub(crate) const TOP: Node = 0;

/// The tree in preorder, so that what a node retains is a run of nodes that starts with it.
///
/// The objects that no strong root holds come last. They are outside the tree, and each retains
/// only itself.
pub(crate) struct Tree<'a> {
    index: Index<'a>,
    /// By number in the index.
    node: Vec<Node>,
    /// The rest is by node.
    number: Vec<u32>,
    parent: Vec<Node>,
    end: Vec<Node>,
    class: Vec<ClassId>,
    /// The sizes of the nodes before it, with one more entry for all.
    bytes_before: Vec<u64>,
}

/// What the instances of one class come to, within some run of nodes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Share {
    pub instances: u64,
    pub bytes: u64,
    /// What they retain. One that another retains is not counted again.
    pub retained: u64,
}

impl<'a> Tree<'a> {
    pub(crate) fn new(live: &'a Graph, referents: Referents) -> Decoded<Self> {
        let too_many = |what| {
            let message =
                format!("retained sizes are limited to {what}; `histo` has no such limit");
            DamageKind::LimitExceeded.because(message)
        };
        if live.object_count() + 2 > forest::MAX_VERTICES.into() {
            return Err(too_many("2 billion objects"));
        }
        let index = Index::new(live);
        let graph = adjacency::read(&index, referents);
        let graph = graph.ok_or_else(|| too_many("4 billion references"))?;
        let (node, parent, end) = in_preorder(immediate::dominators(graph));

        let mut number = vec![0; parent.len()];
        (0..).zip(&node).for_each(|(each, &node)| number[node as usize] = each);
        let mut class = vec![ClassId(0); parent.len()];
        let mut bytes_before = vec![0; parent.len() + 1];
        for_each_object(&index, |number, object| {
            let node = node[number as usize] as usize;
            (class[node], bytes_before[node + 1]) = (object.class.id, object.size);
        });
        let mut sum = 0;
        for bytes in &mut bytes_before {
            sum += *bytes;
            *bytes = sum;
        }
        Ok(Self { index, node, number, parent, end, class, bytes_before })
    }

    pub(crate) fn live(&self) -> &'a Graph {
        self.index.live
    }

    /// The nodes of all objects.
    pub(crate) fn all(&self) -> Range<Node> {
        TOP + 1..self.parent.len() as Node
    }

    /// The nodes of the objects that no strong root holds.
    pub(crate) fn unheld(&self) -> Range<Node> {
        self.below(TOP).end..self.all().end
    }

    /// The nodes that `node` dominates, without itself.
    #[inline]
    pub(crate) fn below(&self, node: Node) -> Range<Node> {
        node + 1..self.end[node as usize]
    }

    /// The nodes that `node` dominates immediately.
    pub(crate) fn children(&self, node: Node) -> impl Iterator<Item = Node> + Clone {
        let below = self.below(node);
        let within = move |child| (child < below.end).then_some(child);
        std::iter::successors(within(below.start), move |&child| within(self.end[child as usize]))
    }

    /// The immediate dominator, which is [`TOP`] too for an object outside the tree.
    #[inline]
    pub(crate) fn parent(&self, node: Node) -> Node {
        self.parent[node as usize]
    }

    #[inline]
    pub(crate) fn node_at(&self, address: Address) -> Option<Node> {
        self.index.number(address).map(|number| self.node[number as usize])
    }

    pub(crate) fn address(&self, node: Node) -> Address {
        self.index.address(self.number[node as usize])
    }

    #[inline]
    pub(crate) fn class(&self, node: Node) -> ClassId {
        self.class[node as usize]
    }

    /// The sum of the sizes of `nodes`.
    #[inline]
    pub(crate) fn bytes(&self, nodes: Range<Node>) -> u64 {
        self.bytes_before[nodes.end as usize] - self.bytes_before[nodes.start as usize]
    }

    #[inline]
    pub(crate) fn size(&self, node: Node) -> u64 {
        self.bytes(node..node + 1)
    }

    #[inline]
    pub(crate) fn retained(&self, node: Node) -> u64 {
        self.bytes(node..self.end[node as usize])
    }

    /// Visits each object with its node, in address order.
    pub(crate) fn for_each_object(&self, mut visit: impl FnMut(Node, &Oop<'a>)) {
        for_each_object(&self.index, |number, object| visit(self.node[number as usize], object));
    }

    /// Sums `nodes`, which must be in order, by the `group` of each. That is below `groups`.
    pub(crate) fn shares(
        &self,
        nodes: impl Iterator<Item = Node>,
        groups: usize,
        group: impl Fn(Node) -> usize,
    ) -> Vec<Share> {
        let mut shares = vec![(Share::default(), TOP); groups];
        nodes.for_each(|node| {
            let (share, counted_to) = &mut shares[group(node)];
            share.instances += 1;
            share.bytes += self.size(node);
            if node >= *counted_to {
                share.retained += self.retained(node);
                *counted_to = self.below(node).end;
            }
        });
        shares.into_iter().map(|(share, _)| share).collect()
    }

    /// As [`Self::shares`], by class.
    pub(crate) fn class_shares(&self, nodes: impl Iterator<Item = Node>) -> Vec<Share> {
        self.shares(nodes, self.live().counts.len(), |node| self.class(node).0 as usize)
    }

    /// The `limit` of `nodes` that retain most, largest first, and then in address order.
    pub(crate) fn largest(&self, nodes: impl Iterator<Item = Node>, limit: usize) -> Vec<Node> {
        let key = |&node: &Node| (u64::MAX - self.retained(node), self.number[node as usize]);
        let (mut kept, mut worst) = (Vec::new(), (u64::MAX, u32::MAX));
        nodes.for_each(|node| {
            if key(&node) < worst {
                kept.push(node);
                if kept.len() / 2 > limit {
                    worst = key(kept.select_nth_unstable_by_key(limit, key).1);
                    kept.truncate(limit);
                }
            }
        });
        kept.sort_unstable_by_key(key);
        kept.truncate(limit);
        kept
    }
}

#[inline]
fn for_each_object<'a>(index: &Index<'a>, mut visit: impl FnMut(u32, &Oop<'a>)) {
    let live = index.live;
    for position in 0..live.bitmaps.len() {
        let (page, offsets) = live.offsets_in(position);
        let (stored, mut number) =
            (live.universe.heap.stored_bytes(page), index.before_page(position));
        offsets.for_each(|offset| {
            if let Ok(object) = Oop::read(&live.universe, page, stored, offset) {
                visit(number, &object);
            }
            number += 1;
        });
    }
}

/// The node of each object, and the parent and the end of each node.
fn in_preorder(
    Dominance { mut vertex, dominator }: Dominance,
) -> (Vec<Node>, Vec<Node>, Vec<Node>) {
    let vertices = START as usize + 1..dominator.len();
    // At first each vertex's count of nodes; once it has a node, the next free one below that.
    let mut room = vec![1; dominator.len()];
    for each in vertices.clone().rev() {
        room[dominator[each] as usize] += room[each];
    }
    let (mut parent, mut end) = (vec![TOP; vertex.len() + 1], vec![0; vertex.len() + 1]);
    let mut unheld = std::mem::replace(&mut room[START as usize], TOP + 1);
    end[TOP as usize] = unheld;
    // A vertex's dominator is not needed again, so its node takes that place.
    let mut node_of = dominator;
    node_of[START as usize] = TOP;
    for each in vertices {
        let above = node_of[each] as usize;
        let node = room[above];
        room[above] += room[each];
        (parent[node as usize], end[node as usize]) = (node_of[above], room[above]);
        (node_of[each], room[each]) = (node, node + 1);
    }
    for each in &mut vertex {
        if *each == UNREACHED {
            (*each, end[unheld as usize]) = (unheld, unheld + 1);
            unheld += 1;
        } else {
            *each = node_of[*each as usize];
        }
    }
    (vertex, parent, end)
}
