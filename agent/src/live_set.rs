//! The reachable objects, and the questions that can be asked of them.

use std::ops::Range;

use rustc_hash::FxHashSet;

use crate::damage::{DamageKind, DamageLog};
use crate::error::Error;
use crate::graph::{self, Graph, Object, Referents, Root};
use crate::hotspot::threads::Thread;
use crate::output::histogram::{self, ClassCount};
use crate::output::inspect::{self, Inspection};
use crate::output::path::{self, RootPath};
use crate::output::query::{self, QueryError};
use crate::output::referrers::{self, Referrers};
use crate::output::remembered::{self, Remembered};
use crate::output::retained::DominatorTree;
use crate::space::Address;

/// The objects that are reachable from the roots, by strong or weak references: the set that
/// `jcmd GC.class_histogram -all` counts.
#[derive(Debug)]
pub struct LiveSet(Graph);

impl LiveSet {
    pub(crate) fn new(graph: Graph) -> Self {
        Self(graph)
    }

    pub(crate) fn graph(&self) -> &Graph {
        &self.0
    }

    /// All the damage met so far, from opening the core to the end of the trace. If there is any,
    /// the set may lack objects.
    pub fn damage(&self) -> &DamageLog {
        self.0.damage()
    }

    /// How many objects there are.
    pub fn object_count(&self) -> u64 {
        self.0.object_count()
    }

    /// Their total size.
    pub fn byte_count(&self) -> u64 {
        self.0.byte_count()
    }

    /// Whether a reachable object starts at `address`.
    pub fn contains(&self, address: Address) -> bool {
        self.0.contains(address)
    }

    /// The address of every object, in order.
    pub fn addresses(&self) -> impl Iterator<Item = Address> {
        self.0.addresses()
    }

    /// Every object, in address order.
    pub fn objects(&self) -> impl Iterator<Item = Object<'_>> {
        self.0.objects().map(Object)
    }

    /// The reachable object that starts at `address`.
    pub fn object(&self, address: Address) -> Option<Object<'_>> {
        self.contains(address).then(|| self.0.universe.object(address))?.ok().map(Object)
    }

    /// The roots, in the order of their slots.
    pub fn roots(&self) -> impl Iterator<Item = Root<'_>> {
        self.0.roots().iter().filter_map(|root| {
            let (object, is_strong) = (self.object(root.object)?, self.0.is_strong(root));
            Some(Root { slot: root.slot, kind: root.kind, is_strong, object })
        })
    }

    /// One row for each class with an instance, in the order of `jcmd GC.class_histogram`: most
    /// bytes first, then arrays, then by name.
    pub fn histogram(&self) -> Vec<ClassCount> {
        histogram::rows(&self.0)
    }

    /// The address of each instance of the classes called `name`, in order. The name may be spelled
    /// as `jcmd`, a class file or Java source spells it.
    pub fn instances_of(
        &self,
        name: &str,
    ) -> Result<impl Iterator<Item = Address> + use<'_>, QueryError> {
        let classes = query::classes_named(&self.0.universe, name)?;
        let classes: FxHashSet<_> = classes.iter().map(|class| class.id).collect();
        let instances = self.0.objects().filter(move |object| classes.contains(&object.class.id));
        Ok(instances.map(|object| object.address))
    }

    /// The reachable object that `word` stands for: its address, or a coloured pointer to it.
    ///
    /// The error says what `word` is instead, such as an address inside an object.
    pub fn identify(&self, word: u64) -> Result<Address, QueryError> {
        query::identify(&self.0, word)
    }

    /// The contents of the object at `address`, or of an array the range `elements`. Damage to it
    /// is added to `log`.
    pub fn inspect(
        &self,
        address: Address,
        elements: Range<u32>,
        log: &mut DamageLog,
    ) -> Result<Inspection, QueryError> {
        let object = self.0.universe.object(self.identify(address.0)?).map_err(Error::from)?;
        Ok(inspect::inspect(&object, elements, log))
    }

    /// A shortest chain to the object at `address`, with at most `max_steps` of it spelled out.
    /// Damage that hides a name is added to `log`.
    ///
    /// A chain of strong references is preferred, however long. Next comes one from a strong root
    /// through a `Reference`, and last one from a weak root.
    pub fn path(
        &self,
        address: Address,
        max_steps: u64,
        log: &mut DamageLog,
    ) -> Result<RootPath, QueryError> {
        let target = self.identify(address.0)?;
        let found = graph::path::to(&self.0, target, max_steps).ok_or_else(|| {
            let cut =
                DamageKind::DanglingPointer.at(target, "damage cuts every chain to this object");
            Error::from(cut).after(self.damage())
        })?;
        Ok(path::spell_out(&self.0.universe, found, log).map_err(Error::from)?)
    }

    /// Up to `limit` of the roots, and of the references, that lead to the object at `address`.
    /// Damage that hides a name is added to `log`.
    pub fn referrers(
        &self,
        address: Address,
        limit: usize,
        log: &mut DamageLog,
    ) -> Result<Referrers, QueryError> {
        Ok(referrers::list(&self.0, self.identify(address.0)?, limit, log).map_err(Error::from)?)
    }

    /// The remembered sets and store barrier buffers, with up to `limit` fields of old objects
    /// spelled out. It is `None` for single-generation ZGC. The damage met is added to `log`.
    pub fn remembered(
        &self,
        limit: usize,
        log: &mut DamageLog,
    ) -> Result<Option<Remembered>, Error> {
        Ok(remembered::list(&self.0, (limit, limit), log)?)
    }

    /// Works out what each object keeps alive. It fails past 2³¹ objects or 2³² references.
    pub fn dominator_tree(&self, referents: Referents) -> Result<DominatorTree<'_>, Error> {
        DominatorTree::new(&self.0, referents)
    }

    /// The platform threads that were caught running, whose stacks were scanned conservatively.
    /// If there are any, the set may hold a few objects that had just died.
    pub fn running_threads(&self) -> impl Iterator<Item = &Thread> {
        let threads = self.0.universe.stacks().threads.iter();
        threads.filter(|thread| thread.is_running && !thread.is_virtual)
    }
}
