//! One piece of generated code: a compiled method, which HotSpot calls an nmethod, or a stub.

use std::ops::Range;

use crate::damage::Decoded;
use crate::hotspot::Runtime;
use crate::space::Address;
use crate::vmstructs::Vm;
use crate::zgc::pointer::Colours;

/// A `CodeBlob`.
#[derive(Debug)]
pub(crate) struct Blob {
    pub address: Address,
    pub kind: BlobKind,
    /// Bytes in its frames, with the return address. 0 for code that builds no frame of its own.
    pub frame_bytes: u64,
    size: u64,
    pub(super) code: Address,
}

#[derive(Debug)]
pub(crate) enum BlobKind {
    /// A compiled method, or the wrapper of a native one.
    Method {
        method: Address,
        /// Deoptimising a frame sends its return address to one of these.
        deopt_handlers: [Address; 2],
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

/// Reads the fields of a blob. Up to JDK 22 many are addresses that later became offsets.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a> {
    pub vm: &'a Vm,
    pub blob: Address,
}

impl Fields<'_> {
    pub(super) fn pointer(self, name: &str) -> Decoded<Address> {
        Ok(self.vm.space.pointer(self.blob + self.vm.offset(name)?)?)
    }

    /// A size or offset, of whichever width this JDK gives it.
    pub(super) fn number(self, name: &str) -> Decoded<u64> {
        let at = self.blob + self.vm.offset(name)?;
        Ok(match self.vm.type_of(name) {
            Some("u2" | "int16_t") => self.vm.space.u16(at)?.into(),
            _ => self.vm.space.u32(at)?.into(),
        })
    }

    /// The place that an offset from the blob's start names.
    pub(super) fn within(self, name: &str) -> Decoded<Address> {
        Ok(self.blob + self.number(name)?)
    }

    fn place(self, as_address: &str, as_offset: &str) -> Decoded<Address> {
        if self.vm.has_field(as_address) {
            self.pointer(as_address)
        } else {
            self.within(as_offset)
        }
    }

    /// An nmethod's table of references.
    fn constants(self) -> Decoded<Range<Address>> {
        if self.vm.has_field("nmethod::_oops_offset") {
            return Ok(self.within("nmethod::_oops_offset")?..self.metadata()?);
        }
        let end = match self.vm.has_field("nmethod::_metadata_offset") {
            true => self.metadata()?,
            false => self.within("CodeBlob::_size")?,
        };
        Ok(self.within("CodeBlob::_data_offset")?..end)
    }

    /// An nmethod's table of methods and classes.
    pub(super) fn metadata(self) -> Decoded<Address> {
        Ok(if self.vm.has_field("nmethod::_oops_offset") {
            self.within("nmethod::_metadata_offset")?
        } else if self.vm.has_field("nmethod::_metadata_offset") {
            self.within("CodeBlob::_data_offset")? + self.number("nmethod::_metadata_offset")?
        } else {
            self.pointer("CodeBlob::_mutable_data")? + self.number("CodeBlob::_relocation_size")?
        })
    }
}

impl Blob {
    pub(super) fn read(vm: &Vm, address: Address) -> Decoded<Self> {
        let fields = Fields { vm, blob: address };
        let kind = match vm.space.c_string(fields.pointer("CodeBlob::_name")?)?.as_str() {
            "nmethod" | "native nmethod" => BlobKind::Method {
                method: fields.pointer("nmethod::_method")?,
                deopt_handlers: [
                    fields
                        .place("nmethod::_deopt_handler_begin", "nmethod::_deopt_handler_offset")?,
                    fields.place(
                        "nmethod::_deopt_mh_handler_begin",
                        "nmethod::_deopt_mh_handler_offset",
                    )?,
                ],
                original_pc: fields.number("nmethod::_orig_pc_offset")?,
            },
            name if name.starts_with("upcall_stub") => BlobKind::Upcall,
            _ => {
                let flag = address + vm.offset("RuntimeStub::_caller_must_gc_arguments")?;
                BlobKind::Stub { holds_arguments: vm.space.u8(flag)? != 0 }
            }
        };
        let frame_words = fields.number("CodeBlob::_frame_size")? as i32;
        Ok(Self {
            address,
            kind,
            frame_bytes: 8 * u64::try_from(frame_words).unwrap_or(0),
            size: fields.number("CodeBlob::_size")?,
            code: fields.place("CodeBlob::_code_begin", "CodeBlob::_code_offset")?,
        })
    }

    pub(super) fn contains(&self, pc: Address) -> bool {
        pc.since(self.address) < self.size
    }
}

impl Runtime {
    pub(super) fn blob_fields(&self, blob: &Blob) -> Fields<'_> {
        Fields { vm: &self.vm, blob: blob.address }
    }

    /// The slots of the references that the code of an nmethod uses.
    pub(crate) fn code_constants(&self, blob: &Blob) -> Decoded<impl Iterator<Item = Address>> {
        let Range { start, end } = self.blob_fields(blob).constants()?;
        let words = self.metered_bytes(start, end.since(start))?.len() as u64 / 8;
        Ok((0..words).map(move |index| start.word(index)))
    }

    /// The colour of an nmethod's references under generational ZGC. Its entry barrier compares
    /// the thread's good colour with the one it was last healed for, and so holds that.
    pub(crate) fn code_colour(&self, blob: &Blob) -> Decoded<Option<u64>> {
        /// `cmp dword [r15 + disp8], imm32`
        const COMPARE: [u8; 3] = [0x41, 0x81, 0x7f];
        let end = blob.address + blob.size;
        let code = self.metered_bytes(blob.code, end.since(blob.code))?;
        let colour = |at: usize| {
            let good = u32::from_le_bytes(*code.get(at + COMPARE.len() + 1..)?.first_chunk()?);
            Colours { good: good.into(), ..self.heap.colours }.is_possible().then_some(good.into())
        };
        Ok(memchr::memmem::find_iter(&code, &COMPARE).find_map(colour))
    }

    /// Whether the collector of JDK 11 still visits this nmethod: it is no zombie.
    pub(crate) fn is_alive(&self, blob: &Blob) -> Decoded<bool> {
        const NOT_ENTRANT: u8 = 2;
        Ok(self.vm.space.u8(blob.address + self.vm.offset("nmethod::_state")?)? <= NOT_ENTRANT)
    }
}
