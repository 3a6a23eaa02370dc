//! Retained sizes: what would be freed with each object, and where memory piles up.

use std::cmp::Reverse;
use std::fmt;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::growth::{self, Census};
use super::path::{self, Link, RootPath};
use super::query::{self, QueryError};
use super::value::Mention;
use crate::damage::{DamageLog, Decoded};
use crate::error::Error;
use crate::graph::dominators::{Node, TOP, Tree};
use crate::graph::{self, Graph, Referents, piles, referrers};
use crate::hotspot::inheritance::Inheritance;
use crate::hotspot::roots::{Holder, Root};
use crate::space::Address;

/// Classes that are named of what is in a pile.
const PILE_CLASSES: usize = 3;
/// References that are spelled out of the path to a pile.
const PILE_STEPS: u64 = 12;

/// For each reachable object, what keeps it alive and what it keeps alive.
///
/// An object *dominates* another if every path from the roots to that one passes through it. Its
/// *retained size* is its own size and that of all it dominates. As in Eclipse MAT, a thread holds
/// its locals. An object that no strong root leads to is *unheld*, and retains only itself.
pub struct DominatorTree<'a>(Tree<'a>);

/// One object, and what it keeps alive.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RetainedObject {
    /// The object.
    #[serde(flatten)]
    pub object: Mention,
    /// Its own size.
    pub bytes: u64,
    /// Its retained size.
    pub retained: u64,
    /// How many objects that is, with itself.
    pub retained_objects: u64,
    /// The nearest object that dominates it.
    pub dominator: Option<Address>,
    /// In [`Retention::children`], how the dominator refers to it, if it does.
    #[serde(flatten)]
    pub link: Option<Link>,
}

/// The instances of one class, and what they keep alive.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RetainedClass {
    /// The class's name, as `jcmd` spells it.
    pub class: String,
    /// Address of its `Klass`, which tells apart classes of one name.
    pub address: Address,
    /// How many instances.
    pub instances: u64,
    /// Their total size.
    pub bytes: u64,
    /// The size of every object that one of them retains. This is MAT's minimum retained size: it
    /// lacks what only several of them hold together.
    pub retained: u64,
}

/// What the roots, or one object, keep alive. Each list has the largest first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Retention {
    /// The object, unless this is about the whole heap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<RetainedObject>,
    /// How many objects it dominates immediately.
    pub child_count: u64,
    /// The largest of those.
    pub children: Vec<RetainedObject>,
    /// The largest that it dominates at any depth.
    pub objects: Vec<RetainedObject>,
    /// Every class with an instance among all that it dominates, or in the whole heap.
    pub classes: Vec<RetainedClass>,
}

/// A place where at least a twentieth of the heap lies, in objects of which none stands out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Pile {
    /// Its size. No byte is in two piles.
    pub bytes: u64,
    /// The object that keeps it alive, unless several roots or holders share it.
    pub holder: Option<RetainedObject>,
    /// A typical object in it.
    pub member: RetainedObject,
    /// A shortest chain to that.
    pub path: Option<RootPath>,
    /// The classes that have most of its bytes, the member's, and the largest of the program's own.
    pub classes: Vec<RetainedClass>,
}

impl<'a> DominatorTree<'a> {
    pub(crate) fn new(live: &'a Graph, referents: Referents) -> Result<Self, Error> {
        Ok(Self(Tree::new(live, referents)?))
    }

    /// The retained size of the reachable object that starts at `address`.
    pub fn retained_size(&self, address: Address) -> Option<u64> {
        self.0.node_at(address).map(|node| self.0.retained(node))
    }

    /// The nearest object that dominates the one at `address`, if any does.
    pub fn dominator(&self, address: Address) -> Option<Address> {
        self.dominator_of(self.0.node_at(address)?)
    }

    /// Whether a strong root leads to the object at `address`.
    pub fn is_held(&self, address: Address) -> bool {
        self.0.node_at(address).is_some_and(|node| self.0.below(TOP).contains(&node))
    }

    /// The size of all unheld objects.
    pub fn unheld_bytes(&self) -> u64 {
        self.0.bytes(self.0.unheld())
    }

    /// What the object at `address` retains or, without one, the roots. At most `limit` objects
    /// are in each list. Damage that hides a name is added to `log`.
    pub fn retention(
        &self,
        address: Option<Address>,
        limit: usize,
        log: &mut DamageLog,
    ) -> Result<Retention, QueryError> {
        let address = address.map(|it| query::identify(self.0.live(), it.0)).transpose()?;
        let node = address.and_then(|address| self.0.node_at(address));
        Ok(self.retention_of(node, limit, log).map_err(Error::from)?)
    }

    /// The `limit` largest places where memory piles up. Damage that hides a name is added to `log`.
    pub fn piles(&self, limit: usize, log: &mut DamageLog) -> Result<Vec<Pile>, Error> {
        let piles = piles::find(&self.0);
        piles.iter().take(limit).map(|pile| Ok(self.pile(pile, log)?)).collect()
    }

    /// What is needed to compare this heap with another of the same program. Damage that hides a
    /// name is added to `log`.
    pub fn census(&self, log: &mut DamageLog) -> Census {
        growth::census(&self.0, log)
    }

    fn dominator_of(&self, node: Node) -> Option<Address> {
        Some(self.0.parent(node)).filter(|&it| it != TOP).map(|it| self.0.address(it))
    }

    fn retention_of(
        &self,
        node: Option<Node>,
        limit: usize,
        log: &mut DamageLog,
    ) -> Decoded<Retention> {
        let (tree, top) = (&self.0, node.unwrap_or(TOP));
        let mut children = self.objects(tree.largest(tree.children(top), limit), log)?;
        if let Some(node) = node {
            self.add_links(node, &mut children, log)?;
        }
        Ok(Retention {
            object: node.map(|node| self.object(node, log)).transpose()?,
            child_count: tree.children(top).count() as u64,
            children,
            objects: self.objects(tree.largest(tree.below(top), limit), log)?,
            classes: classes(tree, node.map_or(tree.all(), |node| tree.below(node))),
        })
    }

    fn object(&self, node: Node, log: &mut DamageLog) -> Decoded<RetainedObject> {
        let tree = &self.0;
        Ok(RetainedObject {
            object: Mention::of(&tree.live().universe.object(tree.address(node))?, log),
            bytes: tree.size(node),
            retained: tree.retained(node),
            retained_objects: 1 + tree.below(node).len() as u64,
            dominator: self.dominator_of(node),
            link: None,
        })
    }

    fn objects(&self, nodes: Vec<Node>, log: &mut DamageLog) -> Decoded<Vec<RetainedObject>> {
        // An object of 16 bytes can quote a long name.
        let budget = self.0.live().universe.process.space.listing_budget("objects to list");
        let each = nodes.into_iter().map(|node| {
            let listed = self.object(node, log)?;
            budget.spend(listed.object.text_bytes()).map(|()| listed)
        });
        each.collect()
    }

    fn add_links(
        &self,
        parent: Node,
        children: &mut [RetainedObject],
        log: &mut DamageLog,
    ) -> Decoded<()> {
        let (live, universe) = (self.0.live(), &*self.0.live().universe);
        let (from, inheritance) =
            (universe.object(self.0.address(parent))?, Inheritance::new(&universe.classes));
        let mut unnamed: FxHashMap<_, _> =
            children.iter_mut().map(|child| (child.object.address, &mut child.link)).collect();
        referrers::for_each_from(live, &from, |hold, to| {
            if let Some(link) = unnamed.remove(&to) {
                *link = Some(path::link(universe, &inheritance, &from, hold, log));
            }
        });
        let is_local = |root: &&Root| matches!(root.holder, Holder::Thread { thread, .. } if thread == Some(from.address));
        for root in live.roots().iter().filter(is_local) {
            if let Some(link) = unnamed.remove(&root.object) {
                *link = Some(Link::Local);
            }
        }
        Ok(())
    }

    fn pile(&self, pile: &piles::Pile, log: &mut DamageLog) -> Decoded<Pile> {
        let (tree, live) = (&self.0, self.0.live());
        let path = graph::path::to(live, tree.address(pile.member), PILE_STEPS);
        Ok(Pile {
            bytes: pile.bytes,
            holder: (pile.holder != TOP).then(|| self.object(pile.holder, log)).transpose()?,
            member: self.object(pile.member, log)?,
            path: path.map(|path| path::spell_out(&live.universe, path, log)).transpose()?,
            classes: pile_classes(tree, pile),
        })
    }
}

fn classes(tree: &Tree<'_>, nodes: impl Iterator<Item = Node>) -> Vec<RetainedClass> {
    let classes = tree.live().universe.classes.all().iter().zip(tree.class_shares(nodes));
    let mut rows: Vec<_> = classes
        .filter(|(_, share)| share.instances > 0)
        .map(|(class, share)| RetainedClass {
            class: class.name.clone(),
            address: class.address,
            instances: share.instances,
            bytes: share.bytes,
            retained: share.retained,
        })
        .collect();
    rows.sort_by(|a, b| (b.retained, &a.class, a.address).cmp(&(a.retained, &b.class, b.address)));
    rows
}

/// The rows of [`Pile::classes`].
pub(crate) fn pile_classes(tree: &Tree<'_>, pile: &piles::Pile) -> Vec<RetainedClass> {
    let live = tree.live();
    let mut classes = classes(tree, pile.nodes(tree));
    classes.sort_by_key(|row| Reverse(row.bytes));
    let own = live.universe.classes[tree.class(pile.member)].address;
    // Byte arrays and map entries take the room, but the program's own class tells the story.
    let is_programs = |address: &Address| {
        let class = live.universe.classes.at(*address).filter(|class| !class.is_array());
        class.is_some_and(|class| matches!(live.universe.loader(class), Ok(Some(_))))
    };
    let programs = classes.iter().map(|row| row.address).find(is_programs);
    let shown = classes.into_iter().enumerate().filter(|(rank, row)| {
        *rank < PILE_CLASSES || row.address == own || Some(row.address) == programs
    });
    shown.map(|(_, row)| row).collect()
}

impl fmt::Debug for DominatorTree<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DominatorTree")
            .field("objects", &self.0.all().len())
            .finish_non_exhaustive()
    }
}
