//! Platform threads: their stacks, their own roots, and the locks that they hold.

use serde::{Deserialize, Serialize};

use super::{ClassId, Frame, Heap, ObjectId, Offset, RootId, StoreBuffer};
use crate::layout::profile::Locking;

/// The room that each `JavaThread` has.
pub(crate) const THREAD_BYTES: u64 = 4096;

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
    /// Its `java.lang.Thread`: a slot of [`Storages::threads`](super::Storages::threads), or else
    /// its own `_threadObj`.
    pub object: RootId,
    /// Its frames, from the bottom.
    pub frames: Vec<Frame>,
    pub jni_locals: Vec<RootId>,
    /// The position in `jni_locals` at each `PushLocalFrame`.
    pub local_frames: Vec<usize>,
    /// The slots of its handle area.
    pub handles: Vec<RootId>,
    pub fields: Vec<(ThreadField, RootId)>,
    /// The objects that it has locked without a monitor, where the layout lists them.
    pub lock_stack: Vec<RootId>,
    /// What it waits for, or the virtual thread that it carries does.
    pub awaits: Option<Wait>,
    /// The handle `_vthread`, once that has been another object than `object`.
    pub current: Option<RootId>,
    pub mount: Option<Mount>,
    pub interruption: Option<Interruption>,
    /// The good mask when processing of its stack last began. In generational ZGC it is the colour
    /// of the plain addresses outside frames. Processing is done if every frame has it too.
    pub colour: u64,
    pub stores: StoreBuffer,
}

/// A reference in the `JavaThread` itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ThreadField {
    PendingException,
    /// The exception for which compiled code is looking for a handler.
    Unwinding,
    /// What a call into the VM is about to return.
    VmResult,
}

/// The virtual thread that a thread carries.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mount {
    /// A position in [`Heap::virtual_threads`].
    pub thread: usize,
    /// The position of the frame of `enterSpecial`, which holds the `ContinuationEntry`.
    pub frame: usize,
    /// That entry's slot for the `Continuation`.
    pub continuation: RootId,
}

/// Where in its code a running thread's top frame was caught.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Point {
    /// At an instruction that has no oop map.
    #[default]
    Body,
    /// Before a compiled frame is complete, with its arguments in registers.
    Prologue,
    /// After a compiled frame is gone, with its result in a register.
    Epilogue,
    /// In a C function that compiled code has called without leaving an anchor.
    Leaf,
    /// In the vtable stub that is about to jump to a compiled method.
    Dispatch,
}

/// What the core catches a thread doing.
#[derive(Clone, Debug)]
pub(crate) struct Interruption {
    /// Where its top frame runs, unless that is a native method's.
    pub point: Option<Point>,
    pub crash: Option<SignalStack>,
    /// Objects whose addresses linger in registers or below its frames.
    pub dead: Vec<ObjectId>,
    pub unfinished: Option<Unfinished>,
}

/// The stack on which the handler of a crash runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SignalStack {
    Own,
    Alternate,
}

/// An object that has its header, and not yet all of its body.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Unfinished {
    pub offset: Offset,
    pub class: ClassId,
    pub size: u64,
    /// Where the original is, if this is a copy that no forwarding table knows yet.
    pub original: Option<Offset>,
}

/// The lock of an object that is held, or was inflated.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Lock {
    pub owner: Option<Owner>,
    /// How often the owner has entered it.
    pub entries: u32,
    pub is_inflated: bool,
    /// Its `ObjectMonitor`'s weak handle, where the layout has a storage for those.
    pub handle: Option<RootId>,
}

/// What keeps a thread from running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Wait {
    pub kind: WaitKind,
    pub object: ObjectId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WaitKind {
    /// At `monitorenter`. Its top frame lists the object already, as its innermost monitor.
    Entering,
    /// At a monitor that the VM or JNI enters, and that no frame lists.
    EnteringUnlisted,
    /// In `Object.wait`.
    Notification,
    /// At a [`Synchronizer`].
    Parked,
}

/// The `Sync` of a `ReentrantLock`, which is never released.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Synchronizer {
    pub object: ObjectId,
    /// The `java.lang.Thread` that has it.
    pub owner: ObjectId,
    pub entries: u32,
}

/// A position in [`Heap::threads`], or in [`Heap::virtual_threads`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    Platform(usize),
    Virtual(usize),
}

impl Thread {
    pub fn new(address: u64, name: &str, state: ThreadState, object: RootId, colour: u64) -> Self {
        Self {
            address,
            name: name.to_owned(),
            state,
            object,
            frames: Vec::new(),
            jni_locals: Vec::new(),
            local_frames: Vec::new(),
            handles: Vec::new(),
            fields: Vec::new(),
            lock_stack: Vec::new(),
            awaits: None,
            current: None,
            mount: None,
            interruption: None,
            colour,
            stores: StoreBuffer::default(),
        }
    }

    /// Its slots outside frames.
    pub fn own_roots(&self, heap: &Heap) -> Vec<RootId> {
        let object = (!heap.profile.has_storage_set()).then_some(self.object);
        let lists = self.jni_locals.iter().chain(&self.handles).chain(&self.lock_stack).copied();
        let fields = self.fields.iter().map(|&(_, root)| root);
        lists.chain(fields).chain(object).chain(self.mount.map(|it| it.continuation)).collect()
    }

    /// Where its top frame was caught, if it runs Java code and so has no anchor.
    pub fn running_at(&self) -> Option<Point> {
        self.interruption.as_ref()?.point
    }
}

impl Point {
    /// Whether the top frame is all there.
    pub(crate) fn has_frame(self) -> bool {
        matches!(self, Self::Body | Self::Leaf)
    }
}

impl Heap {
    /// A thread's `Thread.tid`. Where monitors name their owner by it, 1 and 2 mean other things.
    pub(crate) fn id_of(&self, owner: Owner) -> u64 {
        let first = if self.profile.locking == Locking::Displacing { 1 } else { 3 };
        match owner {
            Owner::Platform(position) => first + position as u64,
            Owner::Virtual(position) => first + (crate::limits::THREADS + position) as u64,
        }
    }

    /// A thread's `java.lang.Thread`.
    pub(crate) fn object_of(&self, owner: Owner) -> Option<ObjectId> {
        match owner {
            Owner::Platform(position) => self.root(self.threads[position].object).target,
            Owner::Virtual(position) => Some(self.virtual_threads[position].object),
        }
    }

    /// Who has the monitor of `object`. An owner that waits on it has given it up meanwhile.
    pub(crate) fn monitor_owner(&self, object: ObjectId) -> Option<Owner> {
        let given_up = Some(Wait { kind: WaitKind::Notification, object });
        self.locks
            .get(&object)?
            .owner
            .filter(|_| self.threads.iter().all(|it| it.awaits != given_up))
    }

    /// Who owns the locks that the thread at `position` takes now.
    pub(crate) fn owner_on(&self, position: usize) -> Owner {
        let mount = self.threads[position].mount;
        mount.map_or(Owner::Platform(position), |mount| Owner::Virtual(mount.thread))
    }
}
