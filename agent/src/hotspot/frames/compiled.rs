//! The frames of code in the code cache: compiled methods, native wrappers and stubs.

use std::sync::Arc;

use super::{Callee, Content, LINK_BYTES, Place, Position, Slot, Step, Walk, bad};
use crate::damage::Decoded;
use crate::hotspot::code::{Blob, BlobKind, Location, Method, OopMap, Register};
use crate::space::Address;

/// The frame of `Continuation.enterSpecial`: a `ContinuationEntry`, which vmStructs leaves out, and
/// the links.
const CONTINUATION_FRAME_BYTES: u64 = 64 + LINK_BYTES;

impl Walk<'_> {
    pub(super) fn generated(&mut self, at: Position) -> Decoded<Step> {
        let blob = self.runtime.blob_at(at.pc)?;
        match blob.kind {
            BlobKind::Upcall => self.upcall(at, &blob),
            // While older frames wait in a chunk, a continuation returns to a stub that fetches them.
            BlobKind::Stub { .. } if blob.frame_bytes == 0 => self.continuation_entry(at),
            BlobKind::Stub { holds_arguments } => self.stub(at, &blob, holds_arguments),
            BlobKind::Method { method, deopt_handlers, original_pc } => {
                let method = self.runtime.method(method)?;
                if method.name == "enterSpecial" && method.class == "jdk.internal.vm.Continuation" {
                    return self.continuation_entry(at);
                }
                let pc = match deopt_handlers.contains(&at.pc) && !method.is_native {
                    true => self.space.pointer(at.own_sp + original_pc)?,
                    false => at.pc,
                };
                self.compiled(Position { pc, ..at }, blob, method)
            }
        }
    }

    fn compiled(&mut self, at: Position, blob: Arc<Blob>, method: Arc<Method>) -> Decoded<Step> {
        let map = match self.is_interrupted {
            true => Arc::default(),
            false => self.runtime.oop_map(&blob, at.pc)?,
        };
        let mut step = self.mapped(at, &blob, &map)?;
        step.as_callee.parameter_words = method.parameter_words;
        Ok(Step { content: Content::Compiled { blob, method, pc: at.pc }, ..step })
    }

    fn stub(&mut self, at: Position, blob: &Blob, holds_arguments: bool) -> Decoded<Step> {
        let mut step = self.mapped(at, blob, &*self.runtime.oop_map(blob, at.pc)?)?;
        if holds_arguments {
            let saved = step.as_callee.saved.iter();
            let arguments = saved.filter(|(register, _)| Register::ARGUMENTS.contains(register));
            step.slots.extend(arguments.map(|&(_, address)| Slot::possible(address)));
        }
        Ok(step)
    }

    /// A frame of fixed size, whose references `map` lists.
    fn mapped(&mut self, at: Position, blob: &Blob, map: &OopMap) -> Decoded<Step> {
        self.claim(map.references.len() as u64)?;
        let slots = map.references.iter().map(|&location| self.locate(at, location));
        let slots = slots.map(|address| address.map(Slot::certain)).collect::<Decoded<_>>()?;

        let caller_sp = at.own_sp + blob.frame_bytes;
        let is_last =
            matches!(self.place, Place::Chunk) && caller_sp + LINK_BYTES >= self.stack.end;
        let caller = if is_last { None } else { Some(self.caller_at(caller_sp)?) };
        // Every frame saves rbp, which compiled code uses as it does any other register.
        let mut saved = vec![(Register::RBP, caller_sp - LINK_BYTES)];
        saved.extend(map.saved.iter().map(|&(register, offset)| (register, at.own_sp + offset)));
        let as_callee = Callee { parameter_words: 0, saved };
        Ok(Step { content: Content::Stub, slots, caller, as_callee })
    }

    fn locate(&self, at: Position, location: Location) -> Decoded<Address> {
        match location {
            Location::Stack(offset) => Ok(at.own_sp + offset),
            Location::Register(wanted) => {
                let saved = self.callee.saved.iter().find(|(register, _)| *register == wanted);
                let below_newest = (wanted == Register::RBP).then_some(at.sp - LINK_BYTES);
                let address = saved.map(|&(_, address)| address).or(below_newest);
                address.ok_or_else(|| bad("it has a reference in a register that nothing saved"))
            }
        }
    }

    fn continuation_entry(&self, at: Position) -> Decoded<Step> {
        let entry = match &self.place {
            Place::Thread { continuations, .. } => continuations.last(),
            Place::Chunk => None,
        };
        let entry = *entry.ok_or_else(|| bad(format!("the code at {} has no frame", at.pc)))?;
        let caller = self.caller_at(entry + CONTINUATION_FRAME_BYTES)?;
        let mut step = Step::bare(Content::ContinuationEntry, Some(caller));
        // The continuation, and two flags.
        step.as_callee.parameter_words = 3;
        Ok(step)
    }
}
