//! The interpreter's frames.

use super::{Callee, Content, LINK_BYTES, Place, Position, Slot, Unwound, Walk, bad};
use crate::damage::Decoded;
use crate::hotspot::code::{Locals, Scope};
use crate::space::Address;

impl Walk<'_> {
    pub(super) fn interpreted(&mut self, at: Position) -> Decoded<Unwound> {
        if !(at.sp.slot(-self.arch.frame.monitor_top)..self.stack.end).contains(&at.fp) {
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
            Err(damage) => return Ok(Unwound::bare(self.unreadable(at, damage), caller)),
        };
        let as_callee = Callee {
            parameter_words: scope.method.parameter_words,
            saved: vec![(self.arch.registers.frame_pointer, at.fp)],
        };
        Ok(Unwound { content: Content::Interpreted(scope), slots, caller, as_callee })
    }

    /// The method and bytecode of the frame at `fp`.
    pub(super) fn activation(&self, fp: Address) -> Decoded<Scope> {
        let method =
            self.universe.methods.at(self.space.pointer(fp.slot(self.arch.frame.method))?)?;
        let pointer = self.space.pointer(fp.slot(self.arch.frame.bytecode))?;
        let bci = method.bci_of(pointer);
        if bci.is_none() && !method.is_native {
            return Err(bad(format!("its bytecode pointer {pointer} is outside its method")));
        }
        Ok(Scope { method, bci })
    }

    fn interpreted_caller(&self, fp: Address) -> Decoded<Option<Position>> {
        let is_last = matches!(self.place, Place::Chunk)
            && self.link(fp, self.arch.frame.locals)? + 8 >= self.stack.end;
        if is_last {
            return Ok(None);
        }
        let unextended_sp = self.link(fp, self.arch.frame.sender_sp)?;
        Ok(Some(Position { unextended_sp, ..self.caller_at(fp + LINK_BYTES)? }))
    }

    /// A link into the stack. Release by release these became counts of words from the frame
    /// pointer, and no stack lies at an address as small as such a count.
    fn link(&self, fp: Address, slot: i64) -> Decoded<Address> {
        let value = self.space.u64(fp.slot(slot))?;
        let is_count = value != 0 && i32::try_from(value as i64).is_ok();
        Ok(if is_count { fp.word(value) } else { Address(value) })
    }

    fn slots(&mut self, at: Position, scope: &Scope) -> Decoded<Vec<Slot>> {
        let mut slots = vec![Slot::certain(at.fp.slot(self.arch.frame.mirror))];
        self.add_locals(at.fp, scope, &mut slots)?;

        let monitors =
            self.link(at.fp, self.arch.frame.monitor_top)?..at.fp.slot(self.arch.frame.monitor_top);
        if !(at.sp..=monitors.end).contains(&monitors.start) {
            return Err(bad(format!("its monitors at {} are outside it", monitors.start)));
        }
        let process = &self.universe.process;
        let (stride, locked) =
            (process.size_of("BasicObjectLock")?, process.offset("BasicObjectLock::_obj")?);
        let count = monitors.end.since(monitors.start) / stride;
        self.claim(count)?;
        let object = |index| monitors.start.element(index, stride) + locked;
        slots.extend((0..count).map(object).map(Slot::certain));

        if scope.method.is_native {
            slots.push(Slot::possible(at.fp.slot(self.arch.frame.oop_temp)));
            return Ok(slots);
        }
        let top = self.top_operand(at, scope)?;
        let count = monitors.start.0.saturating_sub(top.0) / 8;
        self.claim(count)?;
        slots.extend((0..count).map(|index| Slot::possible(top.word(index))));
        Ok(slots)
    }

    fn add_locals(&mut self, fp: Address, scope: &Scope, slots: &mut Vec<Slot>) -> Decoded<()> {
        let (first, count) =
            (self.link(fp, self.arch.frame.locals)?, scope.method.local_words.into());
        // In a chunk, the oldest frame's arguments lie beyond the bottom.
        let reach = self.stack.end.word(scope.method.parameter_words.into());
        if count > 0 && !(fp.word(count) + 8..=reach).contains(&first) {
            return Err(bad(format!("its {count} locals cannot be at {first}")));
        }
        self.claim(count)?;
        let addresses = (0..count).map(|index| first - 8 * index);
        match &*self.universe.methods.locals(&scope.method, scope.bci.unwrap_or(0))? {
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
        let Some(last_sp) = self.link(at.fp, self.arch.frame.last_sp)?.non_null() else {
            return Ok(at.sp);
        };
        if !(self.stack.start - LINK_BYTES..at.fp).contains(&last_sp) {
            return Err(bad(format!("its operands at {last_sp} are outside it")));
        }
        // A lambda form passes one argument more than its target takes: the target itself.
        let arguments =
            u64::from(self.callee.parameter_words) + u64::from(scope.method.is_lambda_form());
        Ok(last_sp.word(arguments))
    }
}
