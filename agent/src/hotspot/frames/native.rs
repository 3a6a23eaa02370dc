//! Where Java frames border on native ones, which are skipped.

use super::{Content, Place, Position, Stack, Unwound, bad};
use crate::damage::Decoded;
use crate::hotspot::code::Blob;
use crate::profile::Process;
use crate::space::Address;

/// A `JavaFrameAnchor`, which records the last Java frame when a thread leaves Java code.
pub(crate) struct Anchor(pub Address);

impl Anchor {
    /// `None` if there is no Java frame.
    pub(crate) fn frame(&self, process: &Process) -> Decoded<Option<Position>> {
        let field = |name| -> Decoded<Address> {
            Ok(process.space.pointer(self.0 + process.offset(name)?)?)
        };
        let Some(sp) = field("JavaFrameAnchor::_last_Java_sp")?.non_null() else { return Ok(None) };
        let pc = match field("JavaFrameAnchor::_last_Java_pc")?.non_null() {
            Some(pc) => pc.0,
            None => process.space.u64(sp - 8)?,
        };
        let pc = process.profile.arch.return_address(&process.space, pc);
        Ok(Some(Position::new(pc, sp, field("JavaFrameAnchor::_last_Java_fp")?)))
    }
}

/// A frame by which native code calls a Java method.
pub(super) struct EntryFrame<'s, 'a> {
    pub stack: &'s Stack<'a>,
    pub at: Position,
}

impl EntryFrame<'_, '_> {
    /// For a call from the VM.
    pub(super) fn unwind_call_stub(self) -> Decoded<Unwound> {
        let (Self { stack, at }, process) = (&self, &self.stack.universe.process);
        if at.fp < at.sp {
            return Err(bad(format!("its frame pointer {} is below it", at.fp)));
        }
        let wrapper = stack.space.pointer(at.fp.slot(stack.arch.frame.call_wrapper))?;
        if !(at.sp..stack.range.end).contains(&wrapper) {
            return Err(bad(format!("its call wrapper at {wrapper} is not further up the stack")));
        }
        let handles = process.pointer(wrapper, "JavaCallWrapper::_handles")?;
        let caller =
            Anchor(wrapper + process.offset("JavaCallWrapper::_anchor")?).frame(process)?;
        Ok(Unwound::bare(Content::Entry { handles }, caller))
    }

    /// For a call from a foreign function.
    pub(super) fn unwind_upcall(self, blob: &Blob) -> Decoded<Unwound> {
        let (Self { stack, at }, process) = (&self, &self.stack.universe.process);
        let offset =
            stack.space.u32(blob.address + process.offset("UpcallStub::_frame_data_offset")?)?;
        // The data starts with an anchor.
        let data = at.unextended_sp + offset.into();
        let owner = process.pointer(data, "UpcallStub::FrameData::thread")?;
        if !matches!(stack.place, Place::Thread { thread, .. } if owner == thread) {
            return Err(bad("it is an upcall that does not name its thread"));
        }
        let handles = process.pointer(data, "UpcallStub::FrameData::old_handles")?;
        Ok(Unwound::bare(Content::Entry { handles }, Anchor(data).frame(process)?))
    }
}
