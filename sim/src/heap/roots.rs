//! Root slots, and the storages and threads that hold them.

use serde::{Deserialize, Serialize};

use super::{Frame, Heap, ObjectId, ObjectSet, Offset, Pointer};

/// Where the `JavaThread` structures start, and the room that each has.
pub(crate) const JAVA_THREADS: (u64, u64) = (0x7e08_0000_0000, 4096);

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
    /// A slot of an interpreted frame.
    Frame,
    /// A JNI local reference.
    JniLocal,
    /// A field or the handle area of a thread.
    Thread,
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
}

/// A `java.lang.Thread.State`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ThreadState {
    /// Running, but stopped at a safepoint.
    #[default]
    Runnable,
    /// Waiting to enter a monitor.
    Blocked,
    /// Parked.
    Waiting,
    /// Sleeping.
    TimedWaiting,
}

impl ThreadState {
    /// Its name in Java, and the JVMTI bits that `threadStatus` holds for it.
    pub(crate) fn in_java(self) -> (&'static str, u32) {
        match self {
            Self::Runnable => ("RUNNABLE", 0x005),
            Self::Blocked => ("BLOCKED", 0x401),
            Self::Waiting => ("WAITING", 0x291),
            Self::TimedWaiting => ("TIMED_WAITING", 0x0e1),
        }
    }
}

/// A `JavaThread`.
#[derive(Clone, Debug)]
pub(crate) struct Thread {
    pub address: u64,
    pub name: String,
    pub state: ThreadState,
    /// Its `java.lang.Thread`: a slot of [`Storages::threads`], or else its own `_threadObj`.
    pub object: RootId,
    /// Its frames, from the bottom.
    pub frames: Vec<Frame>,
    pub jni_locals: Vec<RootId>,
    /// The slots of its handle area.
    pub handles: Vec<RootId>,
    pub pending_exception: Option<RootId>,
    /// The good mask when processing of its stack last began. In generational ZGC it is the colour
    /// of the plain addresses outside frames. Processing is done if every frame has it too.
    pub colour: u64,
}

impl Thread {
    /// Its slots outside frames.
    pub fn own_roots(&self, heap: &Heap) -> Vec<RootId> {
        let object = (!heap.profile.has_storage_set()).then_some(self.object);
        let lists = self.jni_locals.iter().chain(&self.handles).copied();
        lists.chain(self.pending_exception).chain(object).collect()
    }
}

impl Heap {
    pub(crate) fn root(&self, id: RootId) -> &Root {
        &self.roots[id.index()]
    }

    /// Whether slots of this kind hold plain addresses.
    pub(crate) fn is_plain(&self, kind: RootKind) -> bool {
        kind.is_thread_local() && self.profile.is_generational()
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
        let handles = self.loaders.iter().flat_map(|loader| &loader.handles);
        jni_global.iter().chain(vm_global).chain(threads).chain(handles).copied().collect()
    }

    pub(crate) fn weak_roots(&self) -> Vec<RootId> {
        [&self.storages.jni_weak[..], &self.storages.vm_weak].concat()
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
        let roots = self.root_pointers().into_iter().map(|(id, ..)| self.root(id));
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
        all
    }
}
