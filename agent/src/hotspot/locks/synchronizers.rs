//! The locks of `java.util.concurrent`, which are plain objects that name their owner.

use rustc_hash::FxHashSet;

use crate::damage::Decoded;
use crate::hotspot::Universe;
use crate::hotspot::class::{Class, ClassId};
use crate::hotspot::oop::Oop;
use crate::space::Address;

const BASE: &str = "java.util.concurrent.locks.AbstractOwnableSynchronizer";
/// Of the hierarchy of a synchronizer's class. The JDK goes three deep.
const MAX_DEPTH: usize = 64;

/// The subclasses of `AbstractOwnableSynchronizer`.
pub(crate) struct Synchronizers(FxHashSet<ClassId>);

impl Synchronizers {
    pub(crate) fn find(universe: &Universe) -> Self {
        let classes = &universe.classes;
        let base = classes.well_known(BASE).map(|base| base.id);
        let extends =
            |class: &&Class| classes.lineage(class).take(MAX_DEPTH).any(|it| Some(it.id) == base);
        Self(classes.all().iter().filter(extends).map(|class| class.id).collect())
    }

    pub(crate) fn classes(&self) -> impl Iterator<Item = ClassId> {
        self.0.iter().copied()
    }

    pub(crate) fn includes(&self, object: &Oop<'_>) -> bool {
        self.0.contains(&object.class.id)
    }

    /// The thread that has `object` to itself, if that is a synchronizer.
    pub(crate) fn owner(&self, object: &Oop<'_>) -> Decoded<Option<Address>> {
        if !self.includes(object) {
            return Ok(None);
        }
        Ok(object.object_field("exclusiveOwnerThread")?.map(|thread| thread.address))
    }
}
