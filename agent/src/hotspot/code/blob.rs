//! One piece of generated code: a compiled method, which HotSpot calls an nmethod, or a stub.

use std::ops::Range;

use crate::damage::Decoded;
use crate::profile::{NmethodData, Process};
use crate::space::Address;

/// A `CodeBlob`.
#[derive(Clone, Debug)]
pub(crate) struct Blob {
    pub address: Address,
    pub kind: BlobKind,
    /// Bytes in its frames, with the return address. 0 for code that builds no frame of its own.
    pub frame_bytes: u64,
    /// Its frames may be larger than that, and hold their true size.
    pub needs_stack_repair: bool,
    pub(super) end: Address,
    pub code: Address,
}

#[derive(Clone, Debug)]
pub(crate) enum BlobKind {
    /// A compiled method, or the wrapper of a native one.
    Method {
        method: Address,
        /// Deoptimising a frame sends its return address to one of these.
        deopt_handlers: Vec<Address>,
        /// Where in the frame the true return address is then kept.
        original_pc: u64,
    },
    /// The way from native code into Java, for the foreign function API.
    Upcall,
    Stub {
        /// It runs while a call is being linked, and no frame has taken the arguments yet.
        holds_arguments: bool,
    },
}

impl Blob {
    pub(super) fn read(process: &Process, address: Address) -> Decoded<Self> {
        let number = |name| process.number(address, name);
        let kind =
            match process.space.c_string(process.pointer(address, "CodeBlob::_name")?)?.as_str() {
                "nmethod" | "native nmethod" => {
                    let handlers = process.profile.hotspot.deopt_handlers.iter();
                    BlobKind::Method {
                        method: process.pointer(address, "nmethod::_method")?,
                        deopt_handlers: handlers
                            .map(|name| process.place(address, name))
                            .collect::<Decoded<_>>()?,
                        original_pc: number("nmethod::_orig_pc_offset")?,
                    }
                }
                name if name.starts_with("upcall_stub") => BlobKind::Upcall,
                _ => {
                    let flag = address + process.offset("CodeBlob::_caller_must_gc_arguments")?;
                    BlobKind::Stub { holds_arguments: process.space.u8(flag)? != 0 }
                }
            };
        let frame_words = number("CodeBlob::_frame_size")? as i32;
        let needs_stack_repair = match (&kind, process.profile.hotspot.value_objects) {
            (BlobKind::Method { .. }, Some(values)) => {
                process.space.u8(address + process.offset("nmethod::_flags")?)?
                    >> values.stack_repair_bit
                    & 1
                    == 1
            }
            _ => false,
        };
        Ok(Self {
            address,
            kind,
            needs_stack_repair,
            frame_bytes: 8 * u64::try_from(frame_words).unwrap_or(0),
            end: address + number("CodeBlob::_size")?,
            code: process.place(address, "CodeBlob::_code_offset")?,
        })
    }

    /// Where the frame at `sp` ends. `load` gives a word of it.
    pub(crate) fn caller_sp(
        &self,
        sp: Address,
        load: impl FnOnce(Address) -> Option<u64>,
    ) -> Option<Address> {
        /// The return address and the saved frame pointer.
        const LINK_BYTES: u64 = 16;
        let end = sp + self.frame_bytes;
        // The word below the links has the frame's size without them, with any room for arguments.
        let repaired = || Some(sp + load(end - LINK_BYTES - 8)? + LINK_BYTES);
        if self.needs_stack_repair { repaired() } else { Some(end) }
    }

    pub(crate) fn contains(&self, pc: Address) -> bool {
        (self.address..self.end).contains(&pc)
    }

    /// Where the tables of an nmethod are.
    pub(crate) fn tables(&self, process: &Process) -> Decoded<NmethodTables> {
        let place = |name| process.place(self.address, name);
        let number = |name| process.number(self.address, name);
        let pointer = |name| process.pointer(self.address, name);
        let (oops, metadata) = match process.profile.hotspot.nmethod_data {
            NmethodData::Embedded => {
                let metadata = place("nmethod::_metadata_offset")?;
                return Ok(NmethodTables {
                    oops: place("nmethod::_oops_offset")?..metadata,
                    metadata,
                    pc_descs: place("nmethod::_scopes_pcs_offset")?
                        ..place("nmethod::_dependencies_offset")?,
                    scopes: pointer("nmethod::_scopes_data_begin")?,
                });
            }
            NmethodData::ImmutableOutside => {
                let data = place("CodeBlob::_data_offset")?;
                let metadata = data + number("nmethod::_metadata_offset")?;
                (data..metadata, metadata)
            }
            NmethodData::MutableOutside => (
                place("CodeBlob::_data_offset")?..self.end,
                pointer("CodeBlob::_mutable_data")? + number("CodeBlob::_relocation_size")?,
            ),
        };
        let data = pointer("nmethod::_immutable_data")?;
        let scopes = data + number("nmethod::_scopes_data_offset")?;
        let pc_descs = data + number("nmethod::_scopes_pcs_offset")?..scopes;
        Ok(NmethodTables { oops, metadata, pc_descs, scopes })
    }

    /// Whether the collector still visits this nmethod: it is no zombie.
    pub(crate) fn is_alive(&self, process: &Process) -> Decoded<bool> {
        const NOT_ENTRANT: u8 = 2;
        Ok(process.space.u8(self.address + process.offset("nmethod::_state")?)? <= NOT_ENTRANT)
    }
}

/// What an nmethod has besides its code.
pub(crate) struct NmethodTables {
    /// The references that its code uses.
    pub oops: Range<Address>,
    /// The methods and classes that its code uses.
    pub metadata: Address,
    /// They lead from a code offset to a scope.
    pub pc_descs: Range<Address>,
    pub scopes: Address,
}
