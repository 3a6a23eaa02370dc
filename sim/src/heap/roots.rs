//! Root slots, and the storages and threads that hold them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Heap, LoaderState, ObjectId, ObjectSet, Offset, Pointer, Thread};

/// A position in [`Heap::roots`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RootId(pub u32);

impl RootId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What holds a root slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RootKind {
    /// The storage of JNI global references.
    JniGlobal,
    /// Another strong storage, or a static field of the VM on `jdk11` and `jdk13`.
    VmGlobal,
    /// A weak storage.
    Weak,
    /// A handle of a class loader's data.
    ClassLoader,
    /// A slot of a frame.
    Frame,
    /// A JNI local reference.
    JniLocal,
    /// A field, the handle area or the lock stack of a thread.
    Thread,
    /// An oop of a compiled method.
    Code,
}

impl RootKind {
    /// Whether the slot belongs to a thread. In generational ZGC those hold plain addresses.
    pub(crate) fn is_thread_local(self) -> bool {
        matches!(self, Self::Frame | Self::JniLocal | Self::Thread)
    }
}

/// A slot outside the heap that the collector keeps up to date.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Root {
    pub kind: RootKind,
    /// What the slot holds: a coloured pointer, or a plain address.
    pub raw: u64,
    /// The object that it stands for. Pointers are never resolved through this.
    pub target: Option<ObjectId>,
}

/// The slots of the VM's global storages. A slot that was dropped stays, holding null.
#[derive(Clone, Debug, Default)]
pub(crate) struct Storages {
    pub jni_global: Vec<RootId>,
    /// Static fields of libjvm where the layout has no storage set.
    pub vm_global: Vec<RootId>,
    /// The handles of `java.lang.Thread` objects, where the layout has a storage set.
    pub threads: Vec<RootId>,
    pub jni_weak: Vec<RootId>,
    /// The string table.
    pub vm_weak: Vec<RootId>,
    /// The objects of inflated monitors.
    pub monitors: Vec<RootId>,
    /// The slot of `vm_global` that leads to the first pending Reference.
    pub pending: Option<RootId>,
}

impl Heap {
    pub(crate) fn root(&self, id: RootId) -> &Root {
        &self.roots[id.index()]
    }

    /// Whether slots of this kind hold plain addresses.
    pub(crate) fn is_plain(&self, kind: RootKind) -> bool {
        (kind.is_thread_local() || kind == RootKind::Code) && self.profile.is_generational()
    }

    /// What an up-to-date root holds for `target`.
    pub(crate) fn root_bits(&self, plain: bool, target: Option<Offset>) -> u64 {
        if plain {
            target.map_or(0, |target| self.colours.address(target))
        } else {
            self.colours.paint_good(target).0
        }
    }

    /// The slots of the strong storages and the class loaders.
    pub(crate) fn strong_global_roots(&self) -> Vec<RootId> {
        let Storages { jni_global, vm_global, threads, .. } = &self.storages;
        let handles = self.handles_of(LoaderState::Live);
        jni_global.iter().chain(vm_global).chain(threads).copied().chain(handles).collect()
    }

    /// The slots of the weak storages and of dying class loaders.
    pub(crate) fn weak_roots(&self) -> Vec<RootId> {
        let Storages { jni_weak, vm_weak, monitors, .. } = &self.storages;
        let stored = jni_weak.iter().chain(vm_weak).chain(monitors).copied();
        stored.chain(self.handles_of(LoaderState::Dying)).collect()
    }

    pub(crate) fn handles_of(&self, state: LoaderState) -> impl Iterator<Item = RootId> {
        let loaders = self.loaders.iter().filter(move |loader| loader.state == state);
        loaders.flat_map(|loader| &loader.handles).copied()
    }

    /// The slots in use that no live set starts from, though their kind is a strong one.
    pub(crate) fn inactive_roots(&self) -> BTreeSet<RootId> {
        self.idle_code_roots().into_iter().chain(self.handles_of(LoaderState::Dying)).collect()
    }

    /// The pointer in a slot. `colour` is that of its thread or frame, if it holds a plain address.
    pub(crate) fn root_pointer(&self, id: RootId, colour: u64) -> Pointer {
        let root = self.root(id);
        if self.is_plain(root.kind) {
            self.colours.paint(self.colours.offset_of(root.raw), colour)
        } else {
            Pointer(root.raw)
        }
    }

    /// What the strong roots and `extra` lead to, other than through a referent.
    pub(crate) fn strongly_reachable(
        &self,
        extra: impl IntoIterator<Item = ObjectId>,
    ) -> ObjectSet {
        let (inactive, all) = (self.inactive_roots(), self.root_pointers().into_iter());
        let roots = all.filter(|(id, ..)| !inactive.contains(id)).map(|(id, ..)| self.root(id));
        let strong =
            roots.filter(|root| root.kind != RootKind::Weak).filter_map(|root| root.target);
        self.graph.reach(strong.chain(extra), |id, slot| !self.is_referent(id, slot))
    }

    /// Every slot in use, with its pointer and the thread that it belongs to.
    pub(crate) fn root_pointers(&self) -> Vec<(RootId, Pointer, Option<&Thread>)> {
        let globals = self.strong_global_roots().into_iter().chain(self.weak_roots());
        let mut all: Vec<_> = globals.map(|id| (id, Pointer(self.root(id).raw), None)).collect();
        for thread in &self.threads {
            let own = thread.own_roots(self).into_iter().map(|id| (id, thread.colour));
            let frames = thread.frames.iter().flat_map(|f| f.roots().map(|id| (id, f.colour)));
            let slots = own.chain(frames);
            all.extend(slots.map(|(id, colour)| (id, self.root_pointer(id, colour), Some(thread))));
        }
        for code in &self.nmethods {
            all.extend(code.roots().map(|id| (id, self.root_pointer(id, code.colour), None)));
        }
        all
    }
}
