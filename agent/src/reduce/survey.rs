//! What is read from the original once, however many reductions are made of it.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::classes::Loaders;
use super::forest::Forest;
use super::kept::Part;
use super::recipe::Recipe;
use crate::damage::{DamageKind, DamageLog};
use crate::graph::Graph;
use crate::hotspot::class::{Shape, Tail};
use crate::hotspot::frames::StackChunk;
use crate::hotspot::oop::Oop;
use crate::hotspot::roots::Root;
use crate::hotspot::threads::Outline;
use crate::limits::MAX_DAMAGE_LISTED;
use crate::space::Address;

/// The Java side of the original.
pub(super) struct Survey<'a> {
    pub live: &'a Graph,
    pub loaders: Option<Loaders>,
    /// By `JavaThread`, the oldest first.
    pub threads: Vec<(Address, Recipe)>,
    pub is_thread_list_damaged: bool,
    pub running: FxHashSet<Address>,
    /// The position of each thread, by its address and by each of its slots.
    thread_of: FxHashMap<Address, usize>,
    /// The addresses at which `verify` finds damage.
    pub sites: BTreeSet<Address>,
    /// Those of them that should be objects.
    pub broken: Vec<Address>,
    forest: OnceCell<Forest>,
    chunks: RefCell<FxHashMap<Address, Rc<Recipe>>>,
}

impl<'a> Survey<'a> {
    pub(super) fn new(live: &'a Graph, damage: &DamageLog) -> Self {
        let (universe, mut of_list) = (&*live.universe, DamageLog::default());
        let sites = damage.iter().filter_map(|piece| piece.address()).collect();
        let outlines = Outline::all(universe, &mut of_list);
        let threads: Vec<_> = outlines
            .iter()
            .map(|it| (it.address, Recipe::of_thread(universe, it, &sites)))
            .collect();
        let mut thread_of = FxHashMap::default();
        for (position, (thread, recipe)) in threads.iter().enumerate() {
            thread_of.extend(recipe.slots.iter().chain([thread]).map(|&at| (at, position)));
        }
        let kinds = [DamageKind::BadClassPointer, DamageKind::BadObjectSize];
        let broken = damage.iter().filter(|piece| kinds.contains(&piece.kind()));
        Self {
            live,
            loaders: Loaders::read(&universe.process),
            threads,
            is_thread_list_damaged: !of_list.is_empty(),
            running: outlines.iter().filter(|it| it.is_running).map(|it| it.address).collect(),
            thread_of,
            sites,
            broken: broken.filter_map(|it| it.address()).filter(|&it| !live.contains(it)).collect(),
            forest: OnceCell::new(),
            chunks: RefCell::default(),
        }
    }

    pub(super) fn forest(&self) -> &Forest {
        self.forest.get_or_init(|| Forest::grow(self.live))
    }

    pub(super) fn root_in(&self, slot: Address) -> Option<&'a Root> {
        let roots = self.live.roots();
        roots.get(roots.binary_search_by_key(&slot, |root| root.slot).ok()?)
    }

    /// The thread at this address, or that has a slot there.
    pub(super) fn thread_at(&self, address: Address) -> Option<&(Address, Recipe)> {
        self.threads.get(*self.thread_of.get(&address)?)
    }

    /// The recipe for the frames in `object`, if it is a stack chunk.
    pub(super) fn chunk(&self, object: &Oop<'_>) -> Option<Rc<Recipe>> {
        let Shape::Instance { tail: Tail::Frames, .. } = object.class.shape else { return None };
        let frames = || StackChunk(*object).frames().unwrap_or_default();
        let recipe = || Rc::new(Recipe::of_chunk(&self.live.universe, &frames()));
        Some(self.chunks.borrow_mut().entry(object.address).or_insert_with(recipe).clone())
    }

    /// The objects that are damaged or that refer to damage, and the threads and classes that are.
    pub(super) fn damaged_parts(&self) -> Vec<Part> {
        if self.sites.is_empty() {
            return Vec::new();
        }
        let (heap, is_site) = (&self.live.universe.heap, |at| self.sites.contains(&at));
        let is_damaged = |object: &Oop<'_>| {
            let (mut found, mut log) = (is_site(object.address), DamageLog::default());
            object.try_each_slot(&mut log, |offset, pointer| {
                found |=
                    is_site(object.address + offset) || heap.resolve(pointer)?.is_some_and(is_site);
                Ok(())
            });
            found || !log.is_empty()
        };
        let objects = self.live.objects().filter(is_damaged).take(MAX_DAMAGE_LISTED);
        let mut parts: Vec<_> = objects.map(|object| Part::Object(object.address)).collect();
        parts.extend(self.broken.iter().copied().map(Part::Broken));
        let is_listed =
            |part: &Part| matches!(*part, Part::Class(at) | Part::Loader(at) if is_site(at));
        parts.extend(self.threads.iter().filter(|it| it.1.is_damaged).map(|it| Part::Thread(it.0)));
        parts.extend(self.classes().filter(is_listed));
        parts
    }

    /// Every loader and every class, with those that cannot be read.
    pub(super) fn classes(&self) -> impl Iterator<Item = Part> {
        let lists = self.loaders.iter().flat_map(|loaders| &loaders.classes);
        lists.flat_map(|(&loader, list)| {
            list.nodes.iter().copied().map(Part::Class).chain([Part::Loader(loader)])
        })
    }
}
