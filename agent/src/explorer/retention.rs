//! What retains the memory of one step: its piles, its classes and the top of its dominator tree.

use std::collections::BinaryHeap;
use std::iter::{from_fn, successors};

use serde::Serialize;

use super::note_cut;
use super::pool::{Pool, Shared, shown};
use crate::damage::DamageLog;
use crate::graph::dominators::{Node, TOP, Tree};
use crate::graph::piles::{self, Pile};
use crate::graph::{Graph, Referents};
use crate::hotspot::class::{Class, ClassId};
use crate::output::histogram::{self, ClassCount};
use crate::output::retained;
use crate::space::Address;

/// The share of a step's room that the classes may take, and that of the piles.
const CLASSES_PERCENT: usize = 6;
const PILES_PERCENT: usize = 2;
/// Of each of the biggest classes, so many instances are picked at even distances.
const SAMPLED_CLASSES: usize = 15;
const SAMPLE: u64 = 6;
/// Children that are offered of the top of the tree, and of an object.
const TOP_CHILDREN: usize = 40;
const CHILDREN: usize = 6;
/// The way down ends at this depth, or where a class has recurred this often, as in a linked list.
const DEEPEST: usize = 24;
const MOST_REPEATS: usize = 4;

pub(super) struct Retention<'a> {
    live: &'a Graph,
    /// Absent if retained sizes are not wanted, or the heap is too large for them.
    tree: Option<Tree<'a>>,
    piles: Vec<Pile>,
    /// The biggest first.
    classes: Vec<ClassCount>,
    /// By class.
    examples: Vec<Examples>,
}

/// Instances of one class. The first by address are often the VM's own, and say little.
#[derive(Clone, Default)]
struct Examples {
    /// The one that retains most, after its retained size.
    largest: (u64, Address),
    sample: Vec<Address>,
    seen: u64,
}

/// What one object, or all the roots together, keep alive.
#[derive(Debug, Serialize)]
pub(super) struct RetainedView {
    pub bytes: u64,
    objects: usize,
    /// How many objects it dominates immediately.
    children: usize,
    /// The offset of the nearest object that dominates it.
    #[serde(skip_serializing_if = "Option::is_none")]
    dominator: Option<u64>,
    /// No strong root leads to it, so it is outside the tree.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unheld: bool,
}

#[derive(Serialize)]
struct ClassView {
    class: String,
    instances: u64,
    bytes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    retained: Option<u64>,
    /// The offsets of instances from all over the heap.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sample: Vec<u64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PileView {
    bytes: u64,
    /// The offsets of what keeps it alive, and of a typical object in it.
    holder: Option<u64>,
    member: Option<u64>,
    member_class: String,
    classes: Vec<ClassView>,
}

impl<'a> Retention<'a> {
    pub(super) fn new(live: &'a Graph, has_tree: bool, log: &mut DamageLog) -> Self {
        let tree = has_tree.then(|| log.salvage(Tree::new(live, Referents::Followed))).flatten();
        let piles = tree.as_ref().map(piles::find).unwrap_or_default();
        let examples = find_examples(live, tree.as_ref());
        Self { live, tree, piles, classes: histogram::rows(live), examples }
    }

    /// What the object at `address` retains.
    pub(super) fn of(&self, address: Address) -> Option<RetainedView> {
        self.tree.as_ref().and_then(|tree| Some(view(tree, tree.node_at(address)?)))
    }

    /// What the strong roots retain.
    pub(super) fn of_roots(&self) -> Option<RetainedView> {
        self.tree.as_ref().map(|tree| view(tree, TOP))
    }

    /// How many classes have an instance.
    pub(super) fn class_count(&self) -> usize {
        self.classes.len()
    }

    /// The holder and a member of each pile.
    pub(super) fn pile_objects(&self) -> impl Iterator<Item = Address> {
        let nodes = self.piles.iter().flat_map(|pile| [pile.holder, pile.member]);
        nodes.filter(|&node| node != TOP).filter_map(|node| Some(self.tree.as_ref()?.address(node)))
    }

    /// Up to `limit` instances of `classes`: those that retain most, if that is known.
    pub(super) fn instances(&self, classes: &[&Class], limit: usize) -> Vec<Address> {
        let is_wanted = |id: ClassId| classes.iter().any(|class| class.id == id);
        let Some(tree) = &self.tree else {
            let instances = self.live.objects().filter(|object| is_wanted(object.class.id));
            return instances.take(limit).map(|object| object.address).collect();
        };
        let largest = tree.largest(tree.all().filter(|&node| is_wanted(tree.class(node))), limit);
        largest.into_iter().map(|node| tree.address(node)).collect()
    }

    /// The biggest class first: its instance that retains most, and its sample.
    pub(super) fn examples(&self) -> impl Iterator<Item = Address> {
        self.classes.iter().enumerate().flat_map(|(rank, row)| {
            let largest = self.id_of(row).map(|id| self.examples[id].largest.1);
            largest.into_iter().chain(self.sample(rank).iter().copied())
        })
    }

    fn sample(&self, rank: usize) -> &[Address] {
        let id = self.id_of(&self.classes[rank]).filter(|_| rank < SAMPLED_CLASSES);
        id.map_or(&[], |id| &self.examples[id].sample)
    }

    /// Goes down the dominator tree, always to the object that retains most.
    pub(super) fn largest_first(&self) -> impl Iterator<Item = Address> {
        self.tree.iter().flat_map(|tree| {
            let children = move |node, limit| {
                let largest = tree.largest(tree.children(node), limit);
                largest.into_iter().map(move |child| (tree.retained(child), child))
            };
            let mut waiting: BinaryHeap<_> = children(TOP, TOP_CHILDREN).collect();
            from_fn(move || {
                let (_, node) = waiting.pop()?;
                if is_worth_opening(tree, node) {
                    waiting.extend(children(node, CHILDREN));
                }
                Some(tree.address(node))
            })
        })
    }

    pub(super) fn describe_classes(&self, pool: &mut Pool, cuts: &mut Vec<String>) -> Vec<Shared> {
        let shares = self.tree.as_ref().map(|tree| tree.class_shares(tree.all()));
        let heap = &self.live.universe.heap;
        let rows = self.classes.iter().enumerate().map(|(rank, row)| ClassView {
            class: shown(&row.class),
            instances: row.instances,
            bytes: row.bytes,
            retained: shares.as_ref().zip(self.id_of(row)).map(|(shares, id)| shares[id].retained),
            sample: self
                .sample(rank)
                .iter()
                .filter_map(|&it| Some(heap.offset_of(it)?.0))
                .collect(),
        });
        let rows = pool.list(CLASSES_PERCENT, rows);
        note_cut(cuts, rows.len(), self.classes.len() as u64, "classes are in the histogram");
        rows
    }

    pub(super) fn describe_piles(&self, pool: &mut Pool, cuts: &mut Vec<String>) -> Vec<Shared> {
        let Some(tree) = &self.tree else { return Vec::new() };
        let views = self.piles.iter().map(|pile| {
            let classes = retained::pile_classes(tree, pile).into_iter().map(|row| ClassView {
                class: shown(&row.class),
                instances: row.instances,
                bytes: row.bytes,
                retained: None,
                sample: Vec::new(),
            });
            PileView {
                bytes: pile.bytes,
                holder: offset_of(tree, pile.holder),
                member: offset_of(tree, pile.member),
                member_class: shown(&self.live.universe.classes[tree.class(pile.member)].name),
                classes: classes.collect(),
            }
        });
        let views = pool.list(PILES_PERCENT, views);
        note_cut(cuts, views.len(), self.piles.len() as u64, "piles of memory are listed");
        views
    }

    fn id_of(&self, row: &ClassCount) -> Option<usize> {
        self.live.universe.classes.at(row.address).map(|class| class.id.0 as usize)
    }
}

fn find_examples(live: &Graph, tree: Option<&Tree<'_>>) -> Vec<Examples> {
    let mut all = vec![Examples::default(); live.counts.len()];
    let mut visit = |ClassId(id), address, retained| {
        let (found, count) = (&mut all[id as usize], live.counts[id as usize].instances);
        if retained > found.largest.0 {
            found.largest = (retained, address);
        }
        // The middle of each of so many equal parts.
        let next = (2 * found.sample.len() as u64 + 1) * count / (2 * SAMPLE);
        if count > 2 * SAMPLE && found.seen == next {
            found.sample.push(address);
        }
        found.seen += 1;
    };
    match tree {
        Some(tree) => {
            tree.for_each_object(|node, it| visit(it.class.id, it.address, tree.retained(node)))
        }
        None => live.objects().for_each(|it| visit(it.class.id, it.address, it.size)),
    }
    all
}

fn view(tree: &Tree<'_>, node: Node) -> RetainedView {
    RetainedView {
        bytes: tree.retained(node),
        objects: usize::from(node != TOP) + tree.below(node).len(),
        children: tree.children(node).count(),
        dominator: offset_of(tree, tree.parent(node)),
        unheld: tree.unheld().contains(&node),
    }
}

fn offset_of(tree: &Tree<'_>, node: Node) -> Option<u64> {
    let address = (node != TOP).then(|| tree.address(node))?;
    Some(tree.live().universe.heap.offset_of(address)?.0)
}

fn is_worth_opening(tree: &Tree<'_>, node: Node) -> bool {
    let upwards = successors(Some(node), |&it| Some(tree.parent(it)).filter(|&it| it != TOP));
    let above: Vec<_> = upwards.take(DEEPEST).collect();
    let repeats = above.iter().filter(|&&it| tree.class(it) == tree.class(node)).count();
    above.len() < DEEPEST && repeats < MOST_REPEATS
}
