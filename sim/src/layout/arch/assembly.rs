//! The code of an nmethod while it is assembled, and the instructions that a machine must have.

use std::fmt::Debug;
use std::panic::RefUnwindSafe;

use super::Stub;
use crate::layout::Profile;

/// What made an nmethod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compiler {
    C1,
    C2,
    /// The wrapper of a native method.
    Wrapper,
}

/// HotSpot's `relocType`s, as far as they are used here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Relocation {
    /// An instruction that holds the oop with this index in the table, from 1, or with 0 one that
    /// is in no table.
    Oop(u32),
    StaticCall,
    RuntimeCall,
    Poll,
    PollReturn,
    /// An instruction that holds a copy of the first entry of the metadata.
    Metadata,
    PostCallNop,
    /// The guard of an entry barrier, where it is out of line.
    EntryGuard,
}

/// What code has room for until its place is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hole {
    /// The address of a stub.
    Target(Stub),
    /// The address of the `Method`.
    Method,
    /// One of the embedded oops, by its position among them.
    Oop(usize),
    /// What leads from the return address at this offset to the blob and to its oop map.
    Site(u32),
}

/// What the start and the end of a method depend on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape<'a> {
    pub profile: &'a Profile,
    pub compiler: Compiler,
    /// With the return address and the saved frame pointer.
    pub frame_words: u32,
    /// Whether it signs its return address.
    pub signs: bool,
}

/// An instruction at which a frame is not whole.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Stage {
    pub pc: u32,
    /// How far the stack pointer is below the frame's end.
    pub words: u32,
    /// Whether the return address has not been stored yet.
    pub is_unsaved: bool,
}

/// Machine code, and the places in it that matter. Every `u32` counts from its start.
#[derive(Clone, Debug, Default)]
pub(crate) struct Assembly {
    pub bytes: Vec<u8>,
    pub relocations: Vec<(u32, Relocation)>,
    pub holes: Vec<(u32, Hole)>,
    /// The 32 bits that the entry barrier compares with the thread's.
    pub guard: Option<u32>,
    /// Instructions that lead to a place which comes later.
    pub(super) forward: Vec<(u32, Label)>,
}

/// A place behind the body of a method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Label {
    Guard,
    EntrySlowPath,
    Trampoline(Stub),
}

impl Assembly {
    pub fn here(&self) -> u32 {
        self.bytes.len() as u32
    }

    /// Gives the next instruction a relocation.
    pub fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push((self.here(), relocation));
    }

    /// Notes that `hole` starts here.
    pub(super) fn leave(&mut self, hole: Hole) {
        self.holes.push((self.here(), hole));
    }

    pub(super) fn stage(&self, words: u32) -> Stage {
        Stage { pc: self.here(), words, is_unsaved: false }
    }
}

/// The instructions that HotSpot generates. Each function appends to `code`.
pub(crate) trait Instructions: Debug + Sync + RefUnwindSafe {
    /// The check of an inline cache, up to the verified entry.
    fn check_receiver(&self, code: &mut Assembly);

    /// Builds the frame, and gives a stage on the way.
    fn prologue(&self, code: &mut Assembly, shape: Shape) -> Stage;

    fn entry_barrier(&self, code: &mut Assembly, shape: Shape);

    /// Puts a constant into a scratch register.
    fn load(&self, code: &mut Assembly, constant: Hole);

    /// An instruction of no consequence.
    fn work(&self, code: &mut Assembly);

    /// A safepoint poll. It traps, so its pc is that of the instruction itself, which is given.
    fn poll(&self, code: &mut Assembly) -> u32;

    /// Calls a stub, with a relocation. The return address is the end of the code so far.
    fn call(&self, code: &mut Assembly, target: Stub);

    /// What follows a call at which a continuation can be frozen.
    fn post_call_nop(&self, code: &mut Assembly);

    /// Takes the frame down and returns, and gives a stage on the way.
    fn epilogue(&self, code: &mut Assembly, shape: Shape) -> Stage;

    /// The handlers of a method that is no wrapper. It gives what a deoptimised frame returns to.
    fn handlers(&self, code: &mut Assembly, shape: Shape) -> u32;

    /// Whatever else lies behind the body. The code then ends on a whole word.
    fn finish(&self, code: &mut Assembly);

    /// Writes `value` into the hole with which `code` starts, at the address `address`.
    fn fill(&self, code: &mut [u8], address: u64, hole: Hole, value: u64);

    /// A vtable stub, from where it has the receiver's class.
    fn dispatch(&self) -> Vec<u8>;
}

impl Relocation {
    pub(super) fn of_call(target: Stub) -> Self {
        if target == Stub::Resolve { Self::StaticCall } else { Self::RuntimeCall }
    }
}
