//! The stack that is being walked, and what reading any of its frames needs.

use std::cell::Cell;
use std::ops::Range;

use super::{Content, LINK_BYTES, Position, bad};
use crate::damage::{Damage, DamageKind, Decoded};
use crate::hotspot::Universe;
use crate::hotspot::code::FixedCode;
use crate::profile::arch::{Arch, Machine};
use crate::space::{Address, AddressSpace, Budget, Cursor, words};

/// Where the frames are.
#[derive(Clone, Debug)]
pub(crate) enum Place {
    /// On the stack of a `JavaThread`, with its `ContinuationEntry`s, the outermost first.
    Thread { thread: Address, continuations: Vec<Address> },
    /// In a stack chunk, where every link is a distance, since the chunk can move.
    Chunk,
}

/// A thread's stack, or the frames in a stack chunk.
#[derive(Clone)]
pub(crate) struct Stack<'a> {
    pub(super) universe: &'a Universe,
    pub(super) space: &'a AddressSpace,
    /// For the words of the stack itself, which lie in one segment.
    pub(super) words: Cursor<'a>,
    pub(super) fixed: &'a FixedCode,
    pub(super) arch: &'static Arch,
    pub(super) place: Place,
    /// From the newest frame to the bottom.
    pub(super) range: Range<Address>,
    /// Damaged frames can overlap, so the stack's size bounds their slots only if they are counted.
    slots_left: Cell<u64>,
}

impl<'a> Stack<'a> {
    pub(crate) fn new(
        universe: &'a Universe,
        place: Place,
        range: Range<Address>,
    ) -> Decoded<Self> {
        Ok(Self {
            universe,
            space: &universe.process.space,
            words: Cursor::new(&universe.process.space),
            fixed: universe.code.fixed.as_ref().map_err(Damage::clone)?,
            arch: universe.process.profile.arch,
            place,
            slots_left: Cell::new(range.end.since(range.start) / 4 + LINK_BYTES),
            range,
        })
    }

    pub(super) fn is_chunk(&self) -> bool {
        matches!(self.place, Place::Chunk)
    }

    pub(super) fn is_interpreter(&self, pc: Address) -> bool {
        self.fixed.interpreter.contains(&pc)
    }

    /// Whether it has the return address of a call from the VM, which may be stale.
    pub(crate) fn has_called_java(&self, budget: &Budget) -> bool {
        let start = Address(self.range.start.0 & !7);
        let bytes = self.space.metered(budget, start, self.range.end.since(start));
        bytes.is_ok_and(|bytes| self.returns_to_call_stub(&bytes))
    }

    pub(super) fn returns_to_call_stub(&self, bytes: &[u8]) -> bool {
        let mut addresses = words(bytes).map(|word| self.arch.return_address(self.space, word));
        addresses.any(|address| address == self.fixed.call_stub_return)
    }

    /// The innermost `ContinuationEntry` from `sp` up.
    pub(super) fn continuation_entry(&self, sp: Address) -> Option<Address> {
        let Place::Thread { continuations, .. } = &self.place else { return None };
        continuations[..continuations.partition_point(|&entry| entry >= sp)].last().copied()
    }

    /// Generated code keeps its `JavaThread` in a register.
    pub(super) fn set_thread(&self, machine: &mut Machine<'_>) {
        if let Place::Thread { thread, .. } = self.place {
            machine.set_register(self.arch.registers.thread, thread);
        }
    }

    /// Accounts for `count` slots, before they are listed.
    pub(super) fn claim(&self, count: u64) -> Decoded<()> {
        let left = self.slots_left.get().checked_sub(count);
        self.slots_left
            .set(left.ok_or_else(|| bad("it has more slots than the stack has room for"))?);
        Ok(())
    }

    /// The caller of a frame whose return address lies just below `sp`.
    pub(super) fn caller_at(&self, sp: Address) -> Decoded<Position> {
        let pc = self.arch.return_address(self.space, self.words.u64(sp - 8)?);
        let fp = Address(self.words.u64(sp - LINK_BYTES)?);
        let is_distance = self.is_chunk() && self.is_interpreter(pc);
        Ok(Position::new(pc, sp, if is_distance { (sp - LINK_BYTES).word(fp.0) } else { fp }))
    }

    pub(super) fn unreadable(&self, at: Position, damage: Damage) -> Content {
        let is_framed = self.is_interpreter(at.pc) && self.range.contains(&at.fp);
        let address = if is_framed { at.fp } else { at.sp };
        let damage = damage.context("a frame and its references are lost");
        Content::Unreadable(damage.blame(DamageKind::BadFrame, address))
    }
}
