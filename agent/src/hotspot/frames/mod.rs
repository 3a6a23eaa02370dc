//! Walks the frames of a stack, from the newest to the oldest.

mod chunk;
mod compiled;
mod interpreted;
mod interrupted;
mod lookahead;
mod native;
mod stack;
mod walk;

use std::sync::Arc;

pub(crate) use chunk::{ChunkFields, StackChunk};
pub(crate) use interrupted::Interruption;
pub(crate) use native::Anchor;
pub(crate) use stack::{Place, Stack};
pub(crate) use walk::Walk;

use super::code::{Blob, Location, Method, Scope};
use crate::damage::{Damage, DamageKind};
use crate::profile::arch::Register;
use crate::space::Address;

/// The return address and the saved frame pointer, which lie just below a caller's stack pointer.
const LINK_BYTES: u64 = 16;

/// The registers that place a frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Position {
    pub pc: Address,
    pub sp: Address,
    pub fp: Address,
    /// The stack pointer as the frame's own code knows it. An interpreted callee moves `sp` down
    /// to make room for its locals.
    pub unextended_sp: Address,
}

impl Position {
    fn new(pc: Address, sp: Address, fp: Address) -> Self {
        Self { pc, sp, fp, unextended_sp: sp }
    }
}

/// One frame of the machine's stack.
#[derive(Debug)]
pub(crate) struct MachineFrame {
    pub sp: Address,
    /// The registers that it was read by, unless it was interrupted.
    pub position: Option<Position>,
    pub content: Content,
    pub slots: Vec<Slot>,
}

impl MachineFrame {
    fn bare(sp: Address, content: Content) -> Self {
        Self { sp, position: None, content, slots: Vec::new() }
    }
}

#[derive(Debug)]
pub(crate) enum Content {
    Interpreted(Scope),
    Compiled {
        blob: Arc<Blob>,
        method: Arc<Method>,
        /// `None` between the places at which the compiler records what is inlined.
        pc: Option<Address>,
    },
    /// Native code called into Java, and put its JNI locals aside in this block.
    Entry {
        handles: Address,
    },
    /// The frames above this one are of the continuation whose `ContinuationEntry` is at its `sp`.
    ContinuationEntry,
    Stub,
    /// Frames of a running thread that cannot be told from stale ones. That is no damage.
    Missing,
    /// The walk goes on at the next frame that can be found.
    Unreadable(Damage),
}

/// A word of a frame that holds a reference, or may.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    pub address: Address,
    /// If not, it is a reference only if it leads to an object.
    pub is_certain: bool,
    pub role: Role,
}

/// What a slot is to its frame, as far as its locks depend on that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// A local of the interpreter that is known to hold a reference.
    Local,
    /// The object of one of the interpreter's monitors. They are listed from the newest.
    Monitor,
    /// An entry of an oop map.
    Mapped(Location),
    Other,
}

impl Slot {
    pub(crate) fn certain(address: Address) -> Self {
        Self { address, is_certain: true, role: Role::Other }
    }

    pub(crate) fn possible(address: Address) -> Self {
        Self { address, is_certain: false, role: Role::Other }
    }

    fn of(role: Role, address: Address) -> Self {
        Self { role, ..Self::certain(address) }
    }
}

/// What a frame needs to know of the one that it called.
#[derive(Debug, Default)]
struct Callee {
    /// Words of arguments that it has taken over.
    parameter_words: u16,
    /// Where it saved the caller's frame pointer, and any other registers.
    saved_fp: Option<Address>,
    saved: Vec<(Register, Address)>,
    /// It was interrupted, so the caller's registers and the arguments could be anywhere.
    is_interrupted: bool,
    /// It links the call, so the arguments are still the caller's.
    is_linking: bool,
    /// It has moved to the stack or to another chunk, and left a stale copy of its arguments.
    is_elsewhere: bool,
}

/// A frame as read, and where its caller is.
struct Unwound {
    content: Content,
    slots: Vec<Slot>,
    caller: Option<Position>,
    as_callee: Callee,
}

impl Unwound {
    fn bare(content: Content, caller: Option<Position>) -> Self {
        Self { content, slots: Vec::new(), caller, as_callee: Callee::default() }
    }
}

fn bad(message: impl Into<String>) -> Damage {
    DamageKind::BadFrame.because(message)
}
