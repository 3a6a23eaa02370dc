//! The roots: the slots outside the heap from which the JVM's own histogram starts.

pub(super) mod code;
mod handles;
mod statics;
mod storages;

use std::sync::Arc;

pub(crate) use storages::all as all_storages;

use super::Universe;
use crate::damage::DamageLog;
use crate::report::{Generation, Phase, RootKind};
use crate::space::Address;
use crate::zgc::Pointer;

/// A slot outside the heap that keeps an object reachable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Root {
    /// Address of the slot. A register of a running thread has an odd, made-up one.
    pub slot: Address,
    /// What holds the slot.
    pub kind: RootKind,
    /// Address of the object.
    pub object: Address,
    pub(crate) holder: Holder,
}

/// Whose slot a root is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Holder {
    /// An OopStorage, by its name.
    Storage(Arc<str>),
    /// A `ClassLoaderData`, by its address.
    LoaderData(Address),
    /// A static variable of the VM.
    Static,
    /// A thread, by its `java.lang.Thread`, and for a slot of a Java frame that frame's index.
    Thread { thread: Option<Address>, depth: Option<u32> },
    /// An nmethod, by its address.
    Code(Address),
}

/// Gathers roots, and the damage met on the way.
pub(crate) struct RootSet<'a> {
    pub universe: &'a Universe,
    pub roots: Vec<Root>,
    pub log: &'a mut DamageLog,
}

impl RootSet<'_> {
    /// Adds the root in `slot`, which holds a coloured pointer.
    pub(crate) fn add_slot(&mut self, slot: Address, kind: RootKind, holder: &Holder) {
        if let Some(word) = self.log.salvage(self.universe.process.space.u64(slot)) {
            self.add(slot, Pointer(word), kind, holder);
        }
    }

    /// Adds the root in `slot`, given its pointer with the right colour. Null adds nothing.
    pub(crate) fn add(&mut self, slot: Address, pointer: Pointer, kind: RootKind, holder: &Holder) {
        match self.universe.object_for(pointer) {
            Ok(None) => {}
            Ok(Some(object)) => {
                self.roots.push(Root { slot, kind, object: object.address, holder: holder.clone() })
            }
            Err(_) if kind == RootKind::Weak && self.is_clearing_weak_slots() => {}
            Err(damage) => self.log.record(damage.in_slot(slot)),
        }
    }

    /// Between mark end and their clearing, weak slots can name objects that are gone.
    fn is_clearing_weak_slots(&self) -> bool {
        self.universe.heap.generation(Generation::Old).phase == Phase::MarkComplete
    }
}

/// Every root, in the order of the slots. Of several `jobs`, one walks the stacks.
pub(crate) fn find(universe: &Universe, jobs: usize, log: &mut DamageLog) -> Vec<Root> {
    let (mut set, hotspot) =
        (RootSet { universe, roots: Vec::new(), log }, &universe.process.profile.hotspot);
    let mut outcomes = std::thread::scope(|scope| {
        if jobs > 1 {
            // If it cannot be started, the stacks are walked when they are asked for.
            _ = std::thread::Builder::new().spawn_scoped(scope, || _ = universe.stacks());
        }
        vec![storages::add(&mut set), handles::add(&mut set)]
    });
    if let Some(exported) = &hotspot.static_oops {
        statics::add(&mut set, exported);
    }
    if !hotspot.unloads_classes {
        outcomes.push(code::add_all(&mut set));
    }
    let RootSet { mut roots, log, .. } = set;
    roots.extend_from_slice(&universe.stacks().roots);
    log.merge(&universe.stacks().damage);
    for damage in outcomes.into_iter().filter_map(Result::err) {
        log.record(damage.context("some roots are lost"));
    }
    roots.sort_by_key(|root| root.slot);
    roots.dedup_by_key(|root| root.slot);
    roots
}
