//! The interpreter's frames.

use std::sync::Arc;

use super::{Callee, Content, LINK_BYTES, Position, Role, Slot, Stack, Unwound, bad};
use crate::damage::Decoded;
use crate::hotspot::code::{Locals, Method, Scope};
use crate::space::Address;

/// Few frames have more, and growing a list takes a lock that the workers of a trace may share.
const USUAL_SLOTS: usize = 16;

/// A frame of the interpreter.
pub(super) struct InterpretedFrame<'s, 'a> {
    pub stack: &'s Stack<'a>,
    pub at: Position,
}

impl InterpretedFrame<'_, '_> {
    pub(super) fn unwind(self, callee: &Callee) -> Decoded<Unwound> {
        let Self { stack, at } = self;
        if !(at.sp.slot(-stack.arch.frame.monitor_top)..stack.range.end).contains(&at.fp) {
            return Err(bad(format!(
                "its frame pointer {} is not on its part of the stack",
                at.fp
            )));
        }
        let caller = self.caller()?;
        let read = self.activation().and_then(|scope| Ok((self.slots(&scope, callee)?, scope)));
        let (slots, scope) = match read {
            Ok(read) => read,
            // The links may well be sound, and the walk checks them.
            Err(damage) => return Ok(Unwound::bare(stack.unreadable(at, damage), caller)),
        };
        let as_callee = Callee {
            parameter_words: scope.method.parameter_words,
            saved_fp: Some(at.fp),
            ..Callee::default()
        };
        Ok(Unwound { content: Content::Interpreted(scope), slots, caller, as_callee })
    }

    fn word(&self, slot: i64) -> Decoded<Address> {
        Ok(Address(self.stack.words.u64(self.at.fp.slot(slot))?))
    }

    /// A link into the stack. Release by release these became counts of words from the frame
    /// pointer, and no stack lies at an address as small as such a count.
    fn link(&self, slot: i64) -> Decoded<Address> {
        let Address(value) = self.word(slot)?;
        let is_count = value != 0 && i32::try_from(value as i64).is_ok();
        Ok(if is_count { self.at.fp.word(value) } else { Address(value) })
    }

    pub(super) fn method(&self) -> Decoded<Arc<Method>> {
        self.stack.universe.methods.at(self.word(self.stack.arch.frame.method)?)
    }

    /// Its method, and the bytecode of its last call.
    pub(super) fn activation(&self) -> Decoded<Scope> {
        let (method, pointer) = (self.method()?, self.word(self.stack.arch.frame.bytecode)?);
        let bci = method.bci_of(pointer);
        if bci.is_none() && !method.is_native {
            return Err(bad(format!("its bytecode pointer {pointer} is outside its method")));
        }
        Ok(Scope { method, bci })
    }

    /// Whether it is in a call to Java code.
    pub(super) fn is_calling(&self) -> bool {
        self.word(self.stack.arch.frame.last_sp).is_ok_and(|last_sp| !last_sp.is_null())
    }

    pub(super) fn caller(&self) -> Decoded<Option<Position>> {
        let (stack, frame) = (self.stack, &self.stack.arch.frame);
        if stack.is_chunk() && self.link(frame.locals)? + 8 >= stack.range.end {
            return Ok(None);
        }
        let unextended_sp = self.link(frame.sender_sp)?;
        Ok(Some(Position { unextended_sp, ..stack.caller_at(self.at.fp + LINK_BYTES)? }))
    }

    fn slots(&self, scope: &Scope, callee: &Callee) -> Decoded<Vec<Slot>> {
        let (&Self { stack, at }, frame) = (self, &self.stack.arch.frame);
        let mut slots = Vec::with_capacity(USUAL_SLOTS);
        slots.push(Slot::certain(at.fp.slot(frame.mirror)));
        self.add_locals(scope, &mut slots)?;

        let monitors = self.link(frame.monitor_top)?..at.fp.slot(frame.monitor_top);
        if !(at.sp..=monitors.end).contains(&monitors.start) {
            return Err(bad(format!("its monitors at {} are outside it", monitors.start)));
        }
        let process = &stack.universe.process;
        let (stride, locked) =
            (process.size_of("BasicObjectLock")?, process.offset("BasicObjectLock::_obj")?);
        let count = monitors.end.since(monitors.start) / stride;
        stack.claim(count)?;
        let object = |index| monitors.start.element(index, stride) + locked;
        slots.extend((0..count).map(|index| Slot::of(Role::Monitor, object(index))));

        if scope.method.is_native {
            slots.extend(frame.oop_temp.iter().map(|&slot| Slot::possible(at.fp.slot(slot))));
        } else if !callee.is_interrupted {
            let top = self.top_operand(scope, callee)?;
            let count = monitors.start.0.saturating_sub(top.0) / 8;
            stack.claim(count)?;
            slots.extend((0..count).map(|index| Slot::possible(top.word(index))));
        }
        Ok(slots)
    }

    fn add_locals(&self, scope: &Scope, slots: &mut Vec<Slot>) -> Decoded<()> {
        let stack = self.stack;
        let (first, count) = (self.link(stack.arch.frame.locals)?, scope.method.local_words.into());
        // In a chunk, the oldest frame's arguments lie beyond the bottom.
        let reach = stack.range.end.word(scope.method.parameter_words.into());
        if count > 0 && !(self.at.fp.word(count) + 8..=reach).contains(&first) {
            return Err(bad(format!("its {count} locals cannot be at {first}")));
        }
        stack.claim(count)?;
        let addresses = (0..count).map(|index| first - 8 * index);
        match &*stack.universe.methods.locals(&scope.method, scope.bci.unwrap_or(0))? {
            Locals::Unknown => slots.extend(addresses.map(Slot::possible)),
            Locals::Known(are_references) => {
                let references = addresses.zip(are_references).filter(|local| *local.1);
                slots.extend(references.map(|local| Slot::of(Role::Local, local.0)));
            }
        }
        Ok(())
    }

    /// The newest operand that is still this frame's. The arguments of a call are the callee's,
    /// which may have overwritten them or let them go stale.
    fn top_operand(&self, scope: &Scope, callee: &Callee) -> Decoded<Address> {
        let Some(last_sp) = self.link(self.stack.arch.frame.last_sp)?.non_null() else {
            return Ok(self.at.sp);
        };
        if !(self.stack.range.start - LINK_BYTES..self.at.fp).contains(&last_sp) {
            return Err(bad(format!("its operands at {last_sp} are outside it")));
        }
        if callee.is_elsewhere {
            let call = self.stack.universe.methods.call(scope);
            return Ok(last_sp.word(call.map_or(0, |call| call.words())));
        }
        // A lambda form passes one argument more than its target takes: the target itself.
        let arguments =
            u64::from(callee.parameter_words) + u64::from(scope.method.is_lambda_form());
        Ok(last_sp.word(arguments))
    }
}
