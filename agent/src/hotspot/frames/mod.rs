//! Walks the frames of a stack, from the newest to the oldest.

mod chunk;
mod compiled;
mod interpreted;
mod native;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use chunk::{ChunkFields, StackChunk};
pub(crate) use native::Anchor;

use super::Universe;
use super::code::{Blob, FixedCode, Method, Scope};
use crate::damage::{Damage, DamageKind, Decoded};
use crate::profile::arch::{Arch, Register};
use crate::space::{Address, AddressSpace};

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
    unextended_sp: Address,
}

impl Position {
    pub(crate) fn new(pc: Address, sp: Address, fp: Address) -> Self {
        Self { pc, sp, fp, unextended_sp: sp }
    }

    /// The frame that made a call with its stack pointer at `sp`.
    fn calling_from(space: &AddressSpace, sp: Address) -> Decoded<Self> {
        Ok(Self::new(space.pointer(sp - 8)?, sp, space.pointer(sp - LINK_BYTES)?))
    }
}

/// One frame of the machine's stack.
#[derive(Debug)]
pub(crate) struct MachineFrame {
    pub sp: Address,
    pub content: Content,
    pub slots: Vec<Slot>,
}

#[derive(Debug)]
pub(crate) enum Content {
    Interpreted(Scope),
    Compiled {
        blob: Arc<Blob>,
        method: Arc<Method>,
        pc: Address,
    },
    /// Native code called into Java, and put its JNI locals aside in this block.
    Entry {
        handles: Address,
    },
    /// The frames above this one are of the continuation whose `ContinuationEntry` is at its `sp`.
    ContinuationEntry,
    Stub,
    /// The walk goes on at the next frame that can be found.
    Unreadable(Damage),
}

/// A word of a frame that holds a reference, or may.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    pub address: Address,
    /// If not, it is a reference only if it leads to an object.
    pub is_certain: bool,
}

impl Slot {
    pub(crate) fn certain(address: Address) -> Self {
        Self { address, is_certain: true }
    }

    pub(crate) fn possible(address: Address) -> Self {
        Self { address, is_certain: false }
    }
}

/// Where the frames are.
#[derive(Debug)]
pub(crate) enum Place {
    /// On the stack of a `JavaThread`, with its `ContinuationEntry`s, the outermost first.
    Thread { thread: Address, continuations: Vec<Address> },
    /// In a stack chunk, where every link is a distance, since the chunk can move.
    Chunk,
}

/// What a frame needs to know of the one that it called.
#[derive(Debug, Default)]
struct Callee {
    /// Words of arguments that it has taken over.
    parameter_words: u16,
    /// Where it saved the caller's registers.
    saved: Vec<(Register, Address)>,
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

/// An iterator over frames. Each step goes up the stack, so it ends whatever the links say.
pub(crate) struct Walk<'a> {
    universe: &'a Universe,
    space: &'a AddressSpace,
    fixed: &'a FixedCode,
    arch: &'static Arch,
    place: Place,
    /// From the newest frame to the bottom.
    stack: Range<Address>,
    next: Option<Position>,
    callee: Callee,
    /// Damaged frames can overlap, so the stack's size bounds their slots only if they are counted.
    slots_left: u64,
    /// The newest frame is of a running thread, and need not be at a place that has an oop map.
    is_interrupted: bool,
}

impl Iterator for Walk<'_> {
    type Item = MachineFrame;

    fn next(&mut self) -> Option<MachineFrame> {
        let at = self.next.take()?;
        let step = self.step(at).unwrap_or_else(|damage| {
            Unwound::bare(self.unreadable(at, damage), self.search_above(at.sp))
        });
        (self.next, self.callee, self.is_interrupted) = (step.caller, step.as_callee, false);
        let sp = match (&step.content, &mut self.place) {
            (Content::ContinuationEntry, Place::Thread { continuations, .. }) => {
                continuations.pop()
            }
            _ => None,
        };
        Some(MachineFrame { sp: sp.unwrap_or(at.sp), content: step.content, slots: step.slots })
    }
}

impl<'a> Walk<'a> {
    /// The frames from `top` to `bottom`.
    pub(crate) fn new(
        universe: &'a Universe,
        place: Place,
        top: Position,
        bottom: Address,
    ) -> Decoded<Self> {
        Ok(Self {
            universe,
            space: &universe.process.space,
            fixed: universe.code.fixed.as_ref().map_err(Damage::clone)?,
            arch: universe.process.profile.arch,
            place,
            stack: top.sp..bottom,
            next: Some(top),
            callee: Callee::default(),
            slots_left: bottom.since(top.sp) / 4 + LINK_BYTES,
            is_interrupted: false,
        })
    }

    /// For a walk that starts from the registers of a running thread.
    pub(crate) fn interrupted(self) -> Self {
        Self { is_interrupted: true, ..self }
    }

    fn step(&mut self, at: Position) -> Decoded<Unwound> {
        let step = if self.fixed.interpreter.contains(&at.pc) {
            self.interpreted(at)?
        } else if at.pc == self.fixed.call_stub_return {
            self.entry(at)?
        } else {
            self.generated(at)?
        };
        match step.caller {
            Some(caller) if caller.sp <= at.sp || !self.stack.contains(&caller.sp) => {
                Err(bad(format!("its caller at {} is not further up the stack", caller.sp)))
            }
            _ => Ok(step),
        }
    }

    /// Accounts for `count` slots, before they are listed.
    fn claim(&mut self, count: u64) -> Decoded<()> {
        let left = self.slots_left.checked_sub(count);
        self.slots_left =
            left.ok_or_else(|| bad("it has more slots than the stack has room for"))?;
        Ok(())
    }

    fn unreadable(&self, at: Position, damage: Damage) -> Content {
        let is_framed = self.fixed.interpreter.contains(&at.pc) && self.stack.contains(&at.fp);
        let address = if is_framed { at.fp } else { at.sp };
        let damage = damage.context("a frame and its references are lost");
        Content::Unreadable(damage.blame(DamageKind::BadFrame, address))
    }

    /// With the links broken, looks for the next return address into a frame that proves itself.
    /// Compiled frames cannot, since nothing tells a live return address from a stale one.
    fn search_above(&self, sp: Address) -> Option<Position> {
        if matches!(self.place, Place::Chunk) {
            return None;
        }
        let above = (1..self.stack.end.since(sp) / 8).map(|index| sp.word(index));
        above.map_while(|sp| Position::calling_from(self.space, sp).ok()).find(|at| {
            let is_framed = (at.sp..self.stack.end).contains(&at.fp);
            if self.fixed.interpreter.contains(&at.pc) {
                is_framed && self.activation(at.fp).is_ok()
            } else {
                is_framed && at.pc == self.fixed.call_stub_return && self.entry(*at).is_ok()
            }
        })
    }

    /// The caller of a frame whose return address lies just below `sp`.
    fn caller_at(&self, sp: Address) -> Decoded<Position> {
        let mut caller = Position::calling_from(self.space, sp)?;
        if matches!(self.place, Place::Chunk) && self.fixed.interpreter.contains(&caller.pc) {
            caller.fp = (sp - LINK_BYTES).word(caller.fp.0);
        }
        Ok(caller)
    }
}

fn bad(message: impl Into<String>) -> Damage {
    DamageKind::BadFrame.because(message)
}
