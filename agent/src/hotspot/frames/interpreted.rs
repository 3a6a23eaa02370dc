//! The interpreter's frames.

use super::{Callee, Content, LINK_BYTES, Place, Position, Slot, Step, Walk, bad};
use crate::damage::Decoded;
use crate::hotspot::code::{Locals, Register, Scope};
use crate::space::Address;

/// The fixed part of a frame, in bytes below its frame pointer.
mod below {
    pub const CALLER_SP: u64 = 8;
    /// The top of the operand stack during a call to Java code; else 0.
    pub const LAST_SP: u64 = 16;
    pub const METHOD: u64 = 24;
    pub const MIRROR: u64 = 32;
    pub const LOCALS: u64 = 56;
    pub const BYTECODE: u64 = 64;
    /// The monitors lie below this slot, and the operands below them.
    pub const NEWEST_MONITOR: u64 = 72;
}

/// Above a native method's frame pointer: its class if it is static, and later its result.
const NATIVE_TEMPORARY: u64 = 16;
/// A `BasicObjectLock` is a lock word and then the object.
const MONITOR_BYTES: u64 = 16;
const MONITOR_OBJECT: u64 = 8;

impl Walk<'_> {
    pub(super) fn interpreted(&mut self, at: Position) -> Decoded<Step> {
        if !(at.sp + below::NEWEST_MONITOR..self.stack.end).contains(&at.fp) {
            return Err(bad(format!(
                "its frame pointer {} is not on its part of the stack",
                at.fp
            )));
        }
        let caller = self.interpreted_caller(at.fp)?;
        let read = self.activation(at.fp).and_then(|scope| Ok((self.slots(at, &scope)?, scope)));
        let (slots, scope) = match read {
            Ok(read) => read,
            // The links may well be sound, and `step` checks them.
            Err(damage) => return Ok(Step::bare(self.unreadable(at, damage), caller)),
        };
        let as_callee = Callee {
            parameter_words: scope.method.parameter_words,
            saved: vec![(Register::RBP, at.fp)],
        };
        Ok(Step { content: Content::Interpreted(scope), slots, caller, as_callee })
    }

    /// The method and bytecode of the frame at `fp`.
    pub(super) fn activation(&self, fp: Address) -> Decoded<Scope> {
        let method = self.runtime.method(self.space.pointer(fp - below::METHOD)?)?;
        let pointer = self.space.pointer(fp - below::BYTECODE)?;
        let bci = method.bci_of(pointer);
        if bci.is_none() && !method.is_native {
            return Err(bad(format!("its bytecode pointer {pointer} is outside its method")));
        }
        Ok(Scope { method, bci })
    }

    fn interpreted_caller(&self, fp: Address) -> Decoded<Option<Position>> {
        let is_last = matches!(self.place, Place::Chunk)
            && self.link(fp, below::LOCALS)? + 8 >= self.stack.end;
        if is_last {
            return Ok(None);
        }
        let own_sp = self.link(fp, below::CALLER_SP)?;
        Ok(Some(Position { own_sp, ..self.caller_at(fp + LINK_BYTES)? }))
    }

    /// A link into the stack. Release by release these became counts of words from the frame
    /// pointer, and no stack lies at an address as small as such a count.
    fn link(&self, fp: Address, slot: u64) -> Decoded<Address> {
        let value = self.space.u64(fp - slot)?;
        let is_count = value != 0 && i32::try_from(value as i64).is_ok();
        Ok(if is_count { fp.word(value) } else { Address(value) })
    }

    fn slots(&mut self, at: Position, scope: &Scope) -> Decoded<Vec<Slot>> {
        let mut slots = vec![Slot::certain(at.fp - below::MIRROR)];
        self.add_locals(at.fp, scope, &mut slots)?;

        let monitors = self.link(at.fp, below::NEWEST_MONITOR)?..at.fp - below::NEWEST_MONITOR;
        if !(at.sp..=monitors.end).contains(&monitors.start) {
            return Err(bad(format!("its monitors at {} are outside it", monitors.start)));
        }
        let count = monitors.end.since(monitors.start) / MONITOR_BYTES;
        self.claim(count)?;
        let object = |index| monitors.start.element(index, MONITOR_BYTES) + MONITOR_OBJECT;
        slots.extend((0..count).map(object).map(Slot::certain));

        if scope.method.is_native {
            slots.push(Slot::possible(at.fp + NATIVE_TEMPORARY));
            return Ok(slots);
        }
        let top = self.top_operand(at, scope)?;
        let count = monitors.start.0.saturating_sub(top.0) / 8;
        self.claim(count)?;
        slots.extend((0..count).map(|index| Slot::possible(top.word(index))));
        Ok(slots)
    }

    fn add_locals(&mut self, fp: Address, scope: &Scope, slots: &mut Vec<Slot>) -> Decoded<()> {
        let (first, count) = (self.link(fp, below::LOCALS)?, scope.method.local_words.into());
        // In a chunk, the oldest frame's arguments lie beyond the bottom.
        let reach = self.stack.end.word(scope.method.parameter_words.into());
        if count > 0 && !(fp.word(count) + 8..=reach).contains(&first) {
            return Err(bad(format!("its {count} locals cannot be at {first}")));
        }
        self.claim(count)?;
        let addresses = (0..count).map(|index| first - 8 * index);
        match &*self.runtime.locals(&scope.method, scope.bci.unwrap_or(0))? {
            Locals::Unknown => slots.extend(addresses.map(Slot::possible)),
            Locals::Known(are_references) => {
                let references = addresses.zip(are_references).filter(|local| *local.1);
                slots.extend(references.map(|local| Slot::certain(local.0)));
            }
        }
        Ok(())
    }

    /// The newest operand that is still this frame's. The arguments of a call are the callee's,
    /// which may have overwritten them or let them go stale.
    fn top_operand(&self, at: Position, scope: &Scope) -> Decoded<Address> {
        let Some(last_sp) = self.link(at.fp, below::LAST_SP)?.non_null() else { return Ok(at.sp) };
        if !(self.stack.start - LINK_BYTES..at.fp).contains(&last_sp) {
            return Err(bad(format!("its operands at {last_sp} are outside it")));
        }
        // A lambda form passes one argument more than its target takes: the target itself.
        let arguments =
            u64::from(self.callee.parameter_words) + u64::from(scope.method.is_lambda_form());
        Ok(last_sp.word(arguments))
    }
}
