//! From each frame to its caller.

use super::compiled::{CompiledFrame, continuation_entry};
use super::interpreted::InterpretedFrame;
use super::native::EntryFrame;
use super::{Callee, Content, MachineFrame, Position, Stack, Unwound, bad};
use crate::damage::Decoded;
use crate::space::Address;

/// An iterator over frames. Each step goes up the stack, so it ends whatever the links say.
pub(crate) struct Walk<'a> {
    stack: Stack<'a>,
    next: Option<Position>,
    callee: Callee,
}

impl Iterator for Walk<'_> {
    type Item = MachineFrame;

    fn next(&mut self) -> Option<MachineFrame> {
        let at = self.next.take()?;
        let step = self.step(at).unwrap_or_else(|damage| {
            Unwound::bare(self.stack.unreadable(at, damage), self.search_above(at.sp))
        });
        (self.next, self.callee) = (step.caller, step.as_callee);
        let is_entry = matches!(step.content, Content::ContinuationEntry);
        let sp = is_entry.then(|| self.stack.continuation_entry(at.sp)).flatten();
        let Unwound { content, slots, .. } = step;
        Some(MachineFrame { sp: sp.unwrap_or(at.sp), position: Some(at), content, slots })
    }
}

impl<'a> Walk<'a> {
    /// The frames from `top` on.
    pub(crate) fn new(stack: Stack<'a>, top: Option<Position>) -> Self {
        Self { stack, next: top, callee: Callee::default() }
    }

    /// The frames from `top` on, whose callee has moved away.
    pub(super) fn below_thawed(stack: Stack<'a>, top: Position) -> Self {
        Self { stack, next: Some(top), callee: Callee { is_elsewhere: true, ..Callee::default() } }
    }

    /// The frames from `top` on, whose callee was interrupted.
    pub(super) fn below_interruption(stack: Stack<'a>, top: Option<Position>) -> Self {
        Self { stack, next: top, callee: Callee { is_interrupted: true, ..Callee::default() } }
    }

    /// The frames from `sp` up that are sure to be on the chain, where its start is not known.
    pub(super) fn searching(stack: Stack<'a>, sp: Address) -> Self {
        /// Only the frames that a continuation has left behind can fail.
        const TRIES: usize = 8;
        // Frames that were frozen stay on the stack, and look just as they did.
        if let Some(entry) = stack.continuation_entry(sp) {
            let caller = continuation_entry(&stack, entry).ok().and_then(|entry| entry.caller);
            return Self::below_interruption(stack, caller);
        }
        let walk = |top| Self::below_interruption(stack.clone(), top);
        let calling = positions_above(&stack, sp).filter(|&at| is_calling(&stack, at));
        walk(calling.take(TRIES).find(|&at| walk(Some(at)).reads_soundly(usize::MAX)))
    }

    /// Whether its first `count` frames can be read.
    pub(super) fn reads_soundly(self, count: usize) -> bool {
        self.take(count).all(|frame| !matches!(frame.content, Content::Unreadable(_)))
    }

    /// Where the words end that the next frame shares with its callee.
    pub(super) fn end_of_arguments(&self) -> Option<Address> {
        let at = self.next?;
        if self.stack.is_interpreter(at.pc) || at.pc == self.stack.fixed.call_stub_return {
            return Some(at.fp).filter(|fp| self.stack.range.contains(fp));
        }
        let step = Self::below_interruption(self.stack.clone(), None).step(at).ok()?;
        step.caller.map(|caller| caller.sp)
    }

    fn step(&self, at: Position) -> Decoded<Unwound> {
        let (stack, callee) = (&self.stack, &self.callee);
        let step = if stack.is_interpreter(at.pc) {
            InterpretedFrame { stack, at }.unwind(callee)?
        } else if at.pc == stack.fixed.call_stub_return {
            EntryFrame { stack, at }.unwind_call_stub()?
        } else {
            CompiledFrame { stack, at, callee }.unwind()?
        };
        match step.caller {
            Some(caller) if caller.sp <= at.sp || !stack.range.contains(&caller.sp) => {
                Err(bad(format!("its caller at {} is not further up the stack", caller.sp)))
            }
            _ => Ok(step),
        }
    }

    /// With the links broken, looks for the next return address into a frame that proves itself.
    /// Compiled frames cannot, since nothing tells a live return address from a stale one.
    fn search_above(&self, sp: Address) -> Option<Position> {
        let stack = Some(&self.stack).filter(|stack| !stack.is_chunk())?;
        positions_above(stack, sp).find(|&at| {
            is_calling(stack, at)
                || at.pc == stack.fixed.call_stub_return
                    && EntryFrame { stack, at }.unwind_call_stub().is_ok()
        })
    }
}

/// Every pair of words above `sp` that could link to a frame with a frame pointer.
fn positions_above(stack: &Stack<'_>, sp: Address) -> impl Iterator<Item = Position> {
    let above = (1..stack.range.end.since(sp) / 8).map(move |index| sp.word(index));
    let positions = above.map_while(|sp| stack.caller_at(sp).ok());
    positions.filter(|at| (at.sp..stack.range.end).contains(&at.fp))
}

/// Whether `at` is an interpreted frame in the middle of a call, as none is that has returned.
fn is_calling(stack: &Stack<'_>, at: Position) -> bool {
    let frame = InterpretedFrame { stack, at };
    stack.is_interpreter(at.pc) && frame.is_calling() && frame.activation().is_ok()
}
