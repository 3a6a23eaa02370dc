//! The frames of code in the code cache: compiled methods, native wrappers and stubs.

use std::sync::Arc;

use super::{Callee, Content, LINK_BYTES, Place, Position, Slot, Unwound, Walk, bad};
use crate::damage::Decoded;
use crate::hotspot::code::{Blob, BlobKind, Location, Method, OopMap};
use crate::space::Address;

impl Walk<'_> {
    pub(super) fn generated(&mut self, at: Position) -> Decoded<Unwound> {
        let blob = self.universe.code.blob_at(at.pc)?;
        match &blob.kind {
            BlobKind::Upcall => self.upcall(at, &blob),
            // While older frames wait in a chunk, a continuation returns to a stub that fetches them.
            BlobKind::Stub { .. } if blob.frame_bytes == 0 => self.continuation_entry(at),
            BlobKind::Stub { holds_arguments } => self.stub(at, &blob, *holds_arguments),
            BlobKind::Method { method, deopt_handlers, original_pc } => {
                let method = self.universe.methods.at(*method)?;
                if method.name == "enterSpecial" && method.class == "jdk.internal.vm.Continuation" {
                    return self.continuation_entry(at);
                }
                let pc = match deopt_handlers.contains(&at.pc) && !method.is_native {
                    true => self.space.pointer(at.unextended_sp + *original_pc)?,
                    false => at.pc,
                };
                self.compiled(Position { pc, ..at }, blob.clone(), method)
            }
        }
    }

    fn compiled(&mut self, at: Position, blob: Arc<Blob>, method: Arc<Method>) -> Decoded<Unwound> {
        let map = match self.is_interrupted {
            true => Arc::default(),
            false => self.universe.code.oop_map(&blob, at.pc)?,
        };
        let mut step = self.mapped(at, &blob, &map)?;
        step.as_callee.parameter_words = method.parameter_words;
        Ok(Unwound { content: Content::Compiled { blob, method, pc: at.pc }, ..step })
    }

    fn stub(&mut self, at: Position, blob: &Blob, holds_arguments: bool) -> Decoded<Unwound> {
        let mut step = self.mapped(at, blob, &*self.universe.code.oop_map(blob, at.pc)?)?;
        if holds_arguments {
            let saved = step.as_callee.saved.iter();
            let arguments =
                saved.filter(|(register, _)| self.arch.registers.arguments.contains(register));
            step.slots.extend(arguments.map(|&(_, address)| Slot::possible(address)));
        }
        Ok(step)
    }

    /// A frame of fixed size, whose references `map` lists.
    fn mapped(&mut self, at: Position, blob: &Blob, map: &OopMap) -> Decoded<Unwound> {
        self.claim(map.references.len() as u64)?;
        let slots = map.references.iter().map(|&location| self.locate(at, location));
        let slots = slots.map(|address| address.map(Slot::certain)).collect::<Decoded<_>>()?;

        let mut caller_sp = at.unextended_sp + blob.frame_bytes;
        if blob.needs_stack_repair {
            // The word below the links has the frame's size without them, with any room for arguments.
            caller_sp = at.unextended_sp + self.space.u64(caller_sp - LINK_BYTES - 8)? + LINK_BYTES;
        }
        let is_last =
            matches!(self.place, Place::Chunk) && caller_sp + LINK_BYTES >= self.stack.end;
        let caller = if is_last { None } else { Some(self.caller_at(caller_sp)?) };
        // Every frame saves the frame pointer, which compiled code uses as it does any other register.
        let mut saved = vec![(self.arch.registers.frame_pointer, caller_sp - LINK_BYTES)];
        saved.extend(
            map.saved.iter().map(|(&register, &offset)| (register, at.unextended_sp + offset)),
        );
        let as_callee = Callee { parameter_words: 0, saved };
        Ok(Unwound { content: Content::Stub, slots, caller, as_callee })
    }

    fn locate(&self, at: Position, location: Location) -> Decoded<Address> {
        match location {
            Location::Stack(offset) => Ok(at.unextended_sp + offset),
            Location::Register(wanted) => {
                let saved = self.callee.saved.iter().find(|(register, _)| *register == wanted);
                let below_newest =
                    (wanted == self.arch.registers.frame_pointer).then_some(at.sp - LINK_BYTES);
                let address = saved.map(|&(_, address)| address).or(below_newest);
                address.ok_or_else(|| bad("it has a reference in a register that nothing saved"))
            }
        }
    }

    fn continuation_entry(&self, at: Position) -> Decoded<Unwound> {
        let entry = match &self.place {
            Place::Thread { continuations, .. } => continuations.last(),
            Place::Chunk => None,
        };
        let entry = *entry.ok_or_else(|| bad(format!("the code at {} has no frame", at.pc)))?;
        // The frame of `Continuation.enterSpecial` is the entry, padded, and the links.
        let entry_bytes = self.universe.process.size_of("ContinuationEntry")?.next_multiple_of(16);
        let caller = self.caller_at(entry + entry_bytes + LINK_BYTES)?;
        let mut step = Unwound::bare(Content::ContinuationEntry, Some(caller));
        // The continuation, and two flags.
        step.as_callee.parameter_words = 3;
        Ok(step)
    }
}
