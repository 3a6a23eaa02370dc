//! The frames of code in the code cache: compiled methods, native wrappers and stubs.

use std::sync::Arc;

use super::native::EntryFrame;
use super::{Callee, Content, LINK_BYTES, Position, Role, Slot, Stack, Unwound, bad};
use crate::damage::Decoded;
use crate::hotspot::code::{Blob, BlobKind, Location, Method, OopMap};
use crate::space::Address;

/// A frame that is in a call, of any code but the interpreter and the call stub.
pub(super) struct CompiledFrame<'s, 'a> {
    pub stack: &'s Stack<'a>,
    pub at: Position,
    pub callee: &'s Callee,
}

impl CompiledFrame<'_, '_> {
    pub(super) fn unwind(self) -> Decoded<Unwound> {
        let Self { stack, at, .. } = self;
        let blob = stack.universe.code.blob_at(at.pc)?;
        match &blob.kind {
            BlobKind::Upcall => EntryFrame { stack, at }.unwind_upcall(&blob),
            // While older frames wait in a chunk, a continuation returns to a stub that fetches them.
            BlobKind::Stub { .. } if blob.frame_bytes == 0 => self.continuation_entry(),
            BlobKind::Stub { holds_arguments } => self.stub(&blob, *holds_arguments),
            BlobKind::Method { method, deopt_handlers, original_pc } => {
                let method = stack.universe.methods.at(*method)?;
                if method.name == "enterSpecial" && method.class == "jdk.internal.vm.Continuation" {
                    return self.continuation_entry();
                }
                let pc = match deopt_handlers.contains(&at.pc) && !method.is_native {
                    true => stack.space.pointer(at.unextended_sp + *original_pc)?,
                    false => at.pc,
                };
                self.method(blob.clone(), method, pc)
            }
        }
    }

    fn method(&self, blob: Arc<Blob>, method: Arc<Method>, pc: Address) -> Decoded<Unwound> {
        let mut step = self.mapped(&blob, &*self.stack.universe.code.oop_map(&blob, pc)?)?;
        step.as_callee.parameter_words = method.parameter_words;
        if self.callee.is_linking {
            let arguments = self.arguments(&blob, &method, pc).into_iter();
            let addresses = arguments.filter_map(|location| self.locate(location).ok()?);
            step.slots.extend(addresses.map(Slot::possible));
        }
        Ok(Unwound { content: Content::Compiled { blob, method, pc: Some(pc) }, ..step })
    }

    /// Where the call at `pc` may have references. The compiler can have changed the call, and
    /// value objects are passed as their fields, so only the values can tell for sure.
    fn arguments(&self, blob: &Blob, method: &Arc<Method>, pc: Address) -> Vec<Location> {
        let universe = self.stack.universe;
        let scopes = universe.code.scopes(&universe.methods, blob, method, pc);
        let call = scopes.and_then(|scopes| universe.methods.call(&scopes[0]));
        let declared = call.map(|call| call.references(&self.stack.arch.registers));
        let may_differ =
            declared.is_err() || universe.process.profile.hotspot.value_objects.is_some();
        let registers = self.stack.arch.registers.arguments.iter().filter(|_| may_differ);
        declared.into_iter().flatten().chain(registers.copied().map(Location::Register)).collect()
    }

    fn stub(&self, blob: &Blob, is_linking: bool) -> Decoded<Unwound> {
        let step = self.mapped(blob, &*self.stack.universe.code.oop_map(blob, self.at.pc)?)?;
        Ok(Unwound { as_callee: Callee { is_linking, ..step.as_callee }, ..step })
    }

    /// A frame whose references `map` lists.
    fn mapped(&self, blob: &Blob, map: &OopMap) -> Decoded<Unwound> {
        let (stack, sp) = (self.stack, self.at.unextended_sp);
        stack.claim(map.references.len() as u64)?;
        let mut slots = Vec::with_capacity(map.references.len());
        for &at in &map.references {
            slots.extend(self.locate(at)?.map(|address| Slot::of(Role::Mapped(at), address)));
        }

        let caller_sp = blob.caller_sp(sp, |at| stack.space.u64(at).ok());
        let caller_sp = caller_sp.ok_or_else(|| bad("the core does not hold its size"))?;
        let is_last = stack.is_chunk() && caller_sp + LINK_BYTES >= stack.range.end;
        let caller = if is_last { None } else { Some(stack.caller_at(caller_sp)?) };
        // Every frame saves the frame pointer, which compiled code uses as it does any other register.
        let saved_fp = Some(caller_sp - LINK_BYTES);
        let saved = map.saved.iter().map(|(&register, &offset)| (register, sp + offset)).collect();
        let as_callee = Callee { saved_fp, saved, ..Callee::default() };
        Ok(Unwound { content: Content::Stub, slots, caller, as_callee })
    }

    /// `None` for a register that an interrupted callee has.
    fn locate(&self, location: Location) -> Decoded<Option<Address>> {
        match location {
            Location::Stack(offset) => Ok(Some(self.at.unextended_sp + offset)),
            Location::Register(_) if self.callee.is_interrupted => Ok(None),
            Location::Register(wanted) if wanted == self.stack.arch.registers.frame_pointer => {
                // The newest frame has it just below itself.
                Ok(self.callee.saved_fp.or(Some(self.at.sp - LINK_BYTES)))
            }
            Location::Register(wanted) => {
                let saved = self.callee.saved.iter().find(|(register, _)| *register == wanted);
                let unsaved = || bad("it has a reference in a register that nothing saved");
                saved.map(|&(_, address)| Some(address)).ok_or_else(unsaved)
            }
        }
    }

    fn continuation_entry(&self) -> Decoded<Unwound> {
        let entry = self.stack.continuation_entry(self.at.sp);
        let entry = entry.ok_or_else(|| bad(format!("the code at {} has no frame", self.at.pc)))?;
        continuation_entry(self.stack, entry)
    }
}

/// The frame of `Continuation.enterSpecial`: the `ContinuationEntry` at `entry`, padded, and the links.
pub(super) fn continuation_entry(stack: &Stack<'_>, entry: Address) -> Decoded<Unwound> {
    let entry_bytes = stack.universe.process.size_of("ContinuationEntry")?.next_multiple_of(16);
    let caller = stack.caller_at(entry + entry_bytes + LINK_BYTES)?;
    let mut step = Unwound::bare(Content::ContinuationEntry, Some(caller));
    // The continuation, and two flags.
    step.as_callee.parameter_words = 3;
    Ok(step)
}
