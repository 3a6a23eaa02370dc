//! Where Java frames border on native ones, which are skipped.

use super::{Content, Place, Position, Step, Walk, bad};
use crate::damage::Decoded;
use crate::hotspot::code::Blob;
use crate::space::Address;
use crate::vmstructs::Vm;

/// Bytes below an entry frame's frame pointer: the address of its `JavaCallWrapper`.
const CALL_WRAPPER: u64 = 48;
/// In a `JavaCallWrapper`. vmStructs has only the anchor.
const WRAPPER_HANDLES: u64 = 8;
/// In the data of an upcall's frame, which starts with an anchor.
const UPCALL_THREAD: u64 = 24;
const UPCALL_HANDLES: u64 = 32;

/// A `JavaFrameAnchor`, which records the last Java frame when a thread leaves Java code.
pub(crate) struct Anchor(pub Address);

impl Anchor {
    /// `None` if there is no Java frame.
    pub(crate) fn frame(&self, vm: &Vm) -> Decoded<Option<Position>> {
        let field = |name| -> Decoded<Address> { Ok(vm.space.pointer(self.0 + vm.offset(name)?)?) };
        let Some(sp) = field("JavaFrameAnchor::_last_Java_sp")?.non_null() else { return Ok(None) };
        let pc = match field("JavaFrameAnchor::_last_Java_pc")?.non_null() {
            Some(pc) => pc,
            None => vm.space.pointer(sp - 8)?,
        };
        Ok(Some(Position::new(pc, sp, field("JavaFrameAnchor::_last_Java_fp")?)))
    }
}

impl Walk<'_> {
    /// The frame by which the VM calls a Java method.
    pub(super) fn entry(&self, at: Position) -> Decoded<Step> {
        let vm = &self.runtime.vm;
        let wrapper = self.space.pointer(at.fp - CALL_WRAPPER)?;
        if !(at.sp..self.stack.end).contains(&wrapper) {
            return Err(bad(format!("its call wrapper at {wrapper} is not further up the stack")));
        }
        let handles = self.space.pointer(wrapper + WRAPPER_HANDLES)?;
        let caller = Anchor(wrapper + vm.offset("JavaCallWrapper::_anchor")?).frame(vm)?;
        Ok(Step::bare(Content::Entry { handles }, caller))
    }

    /// The frame by which a foreign function calls a Java method.
    pub(super) fn upcall(&self, at: Position, blob: &Blob) -> Decoded<Step> {
        let vm = &self.runtime.vm;
        // Before JDK 24 the field is not exported, and is the stub's second or third own word.
        let own_fields = vm.size_of("CodeBlob")?;
        let fields = match vm.offset("UpcallStub::_frame_data_offset") {
            Ok(exported) => vec![exported],
            Err(_) => vec![own_fields + 8, own_fields + 16],
        };
        let offsets = fields.into_iter().flat_map(|field| self.space.u32(blob.address + field));
        let data = offsets.map(|offset| at.own_sp + offset.into()).find(|&data| {
            let owner = self.space.pointer(data + UPCALL_THREAD);
            matches!(self.place, Place::Thread { thread, .. } if owner == Ok(thread))
        });
        let data = data.ok_or_else(|| bad("it is an upcall that does not name its thread"))?;
        let handles = self.space.pointer(data + UPCALL_HANDLES)?;
        Ok(Step::bare(Content::Entry { handles }, Anchor(data).frame(vm)?))
    }
}
