//! Frames: the method that each runs, and what its slots hold.

use super::{ClassId, Heap, Method, NmethodId, RootId};
use crate::code::Signature;

/// An activation of a Java method. The collector and the truth see only its slots and its nmethod.
#[derive(Clone, Debug)]
pub(crate) struct Frame {
    pub kind: FrameKind,
    pub method: MethodId,
    pub entry: Entry,
    pub slots: Vec<FrameSlot>,
    /// The signature of the call that it waits for the VM to link.
    pub linking: Option<Signature>,
    /// The good mask when it was last processed, which is the colour of its plain addresses. From
    /// the top of a stack down, it changes at most three times.
    pub colour: u64,
}

/// A class, and a position in its methods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct MethodId {
    pub class: ClassId,
    pub position: usize,
}

/// How a frame is laid out on its stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FrameKind {
    Interpreted,
    /// Its first slots are the values of the nmethod's compilation, in order.
    Compiled {
        code: NmethodId,
        deoptimised: bool,
    },
}

/// What called a frame's method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entry {
    /// The frame below it.
    Java,
    /// The VM or JNI, through the call stub.
    CallStub,
    /// Foreign code, through an upcall stub.
    Upcall,
}

/// A word of a frame that holds a reference, or looks as if it did.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FrameSlot {
    pub role: SlotRole,
    pub value: SlotValue,
}

/// What a slot is to its method. Slots of one role are numbered in the order of the frame's list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SlotRole {
    /// The mirror of the method's class. The interpreter passes a static native method a second.
    Mirror,
    Local,
    /// On the expression stack.
    Operand,
    /// An object that the frame has locked.
    Monitor,
    /// A parameter of the call that is being linked.
    Outgoing,
    /// A JNI local reference that the frame's [`Entry`] has put aside.
    SavedHandle,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum SlotValue {
    Reference(RootId),
    /// A reference in a stack chunk, by its position among that object's reference slots.
    Frozen(usize),
    /// A pointer so many bytes into the object that the slot before it refers to.
    Derived(u64),
    /// A primitive or a dead slot, which may well look like a pointer, or an argument that is null.
    Bits(u64),
}

impl Frame {
    /// The slots that the collector keeps up to date.
    pub fn roots(&self) -> impl Iterator<Item = RootId> + '_ {
        self.slots.iter().filter_map(|slot| slot.value.root())
    }

    /// What the slots of one role hold, in order.
    pub fn values(&self, role: SlotRole) -> impl DoubleEndedIterator<Item = SlotValue> + '_ {
        self.slots.iter().filter(move |slot| slot.role == role).map(|slot| slot.value)
    }

    /// How many slots have that role.
    pub fn count(&self, role: SlotRole) -> u64 {
        self.values(role).count() as u64
    }

    pub fn code(&self) -> Option<NmethodId> {
        match self.kind {
            FrameKind::Interpreted => None,
            FrameKind::Compiled { code, .. } => Some(code),
        }
    }
}

impl SlotValue {
    pub fn root(self) -> Option<RootId> {
        if let Self::Reference(root) = self { Some(root) } else { None }
    }
}

impl Heap {
    pub(crate) fn method(&self, id: MethodId) -> &Method {
        let instance = self.class(id.class).instance();
        &instance.expect("an array class has no methods").methods[id.position]
    }

    pub(crate) fn has_upcalls(&self) -> bool {
        let mut frames = self.threads.iter().flat_map(|thread| &thread.frames);
        frames.any(|frame| frame.entry == Entry::Upcall)
    }

    /// The methods that a frame stands for, from its own to the innermost that is inlined.
    pub(crate) fn methods_of(&self, frame: &Frame) -> impl DoubleEndedIterator<Item = MethodId> {
        let inlined = frame.code().into_iter().flat_map(|code| &self.nmethod(code).inlined);
        std::iter::once(frame.method).chain(inlined.copied())
    }
}
