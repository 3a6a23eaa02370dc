//! Frames: the method that each runs, and what its slots hold.

use super::{ClassId, RootId};

/// An activation of a Java method. The collector and the truth see only its slots, so only the
/// image needs to tell one kind from another.
#[derive(Clone, Debug)]
pub(crate) struct Frame {
    pub kind: FrameKind,
    pub class: ClassId,
    /// A position in the class's methods.
    pub method: usize,
    pub slots: Vec<FrameSlot>,
    /// The good mask when it was last processed, which is the colour of its plain addresses. From
    /// the top of a stack down, it changes at most three times.
    pub colour: u64,
}

/// How a frame is laid out on its stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FrameKind {
    Interpreted,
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
    /// The mirror of the method's class.
    Mirror,
    Local,
    /// On the expression stack.
    Operand,
    /// An object that the frame has locked.
    Monitor,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum SlotValue {
    Reference(RootId),
    /// A primitive or a dead slot, which may well look like a pointer.
    Bits(u64),
}

impl Frame {
    /// The slots that the collector keeps up to date.
    pub fn roots(&self) -> impl Iterator<Item = RootId> + '_ {
        self.slots.iter().filter_map(|slot| match slot.value {
            SlotValue::Reference(root) => Some(root),
            SlotValue::Bits(_) => None,
        })
    }

    /// What the slots of one role hold, in order.
    pub fn values(&self, role: SlotRole) -> impl DoubleEndedIterator<Item = SlotValue> + '_ {
        self.slots.iter().filter(move |slot| slot.role == role).map(|slot| slot.value)
    }

    /// How many slots have that role.
    pub fn count(&self, role: SlotRole) -> u64 {
        self.values(role).count() as u64
    }
}
