//! The code cache: its heaps and their segment maps, the interpreter, and the stubs.

use super::memory::{Access, BLOCK, Mapping};
use super::nmethods::NmethodPlace;
use super::process::Process;
use crate::code::{Compiler, OopMap, Stub};
use crate::heap::UPCALL_WORDS;

/// Positions in the code cache: where the call stub resumes, which marks an entry frame; the
/// return barrier of continuations; the interpreter; and where an interpreted caller resumes.
const CALL_STUB_RETURN: u64 = 0x4c6;
const RETURN_BARRIER: u64 = 0xa40;
const INTERPRETER: std::ops::Range<u64> = BLOCK..4 * BLOCK;
const INTERPRETER_RETURN: u64 = INTERPRETER.start + 0x1a40;

/// The address range of each heap, and the unit in which it is committed.
const RESERVED: u64 = 512 << 20;
const COMMITTED: u64 = 64 << 10;
const SEGMENT_SHIFT: u32 = 7;
const CODE_ALIGNMENT: u64 = 32;
/// Bytes of code in a stub, and the offset in them that its one call returns to.
const STUB_CODE: (u64, u32) = (160, 100);
/// The offset of an upcall stub's `FrameData` from its stack pointer.
pub(super) const FRAME_DATA: u64 = 48;

/// The addresses in generated code that frames return to.
#[derive(Clone, Debug, Default)]
pub(crate) struct CodePlaces {
    pub call_stub: u64,
    pub interpreter: u64,
    pub return_barrier: u64,
    pub upcall: u64,
    /// The start of a vtable stub.
    pub dispatch: u64,
    /// In the order of [`Stub::ALL`].
    stubs: Vec<u64>,
    pub nmethods: Vec<NmethodPlace>,
}

impl CodePlaces {
    pub(super) fn stub(&self, stub: Stub) -> u64 {
        self.stubs[stub as usize]
    }

    /// The first instruction of a stub.
    pub(super) fn stub_entry(&self, stub: Stub) -> u64 {
        self.stub(stub) - u64::from(STUB_CODE.1)
    }
}

/// A `CodeHeap` while it is filled.
pub(super) struct CodeHeap {
    low: u64,
    /// For each segment in use, how far back to go towards the start of its block.
    map: Vec<u8>,
}

/// A `CodeBlob` to write.
#[derive(Default)]
pub(super) struct Blob<'a> {
    /// Its C++ class, its `CodeBlobKind`, and its name.
    pub names: [&'static str; 3],
    pub frame_words: u32,
    pub frame_complete: Option<u32>,
    pub oop_maps: &'a [(u32, OopMap)],
    /// Where they are not kept outside the blob.
    pub relocations: &'a [u8],
    pub code_bytes: u64,
    pub data_bytes: u64,
    pub is_free: bool,
}

/// Where a blob, its code and its data start.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BlobPlace {
    pub address: u64,
    pub code: u64,
    pub data: u64,
}

impl CodeHeap {
    fn end(&self) -> u64 {
        self.low + ((self.map.len() as u64) << SEGMENT_SHIFT)
    }

    /// Takes a block of so many segments.
    fn take(&mut self, segments: u64) {
        const LONGEST_STEP: u64 = 254;
        self.map.push(0);
        self.map.extend((0..segments - 1).map(|index| (index % LONGEST_STEP + 1) as u8));
    }
}

impl Process<'_> {
    /// Writes all generated code. Until something is compiled, the cache has no heaps.
    pub(super) fn write_code(&mut self) {
        let base = self.heap.bases.code;
        self.write_interpreter(base);
        let heap = self.heap;

        let mut heaps = Vec::new();
        if !heap.nmethods.is_empty() || heap.has_upcalls() {
            let [mut stubs, mut profiled, mut optimised] =
                [0, 1, 2].map(|index| CodeHeap { low: base + index * RESERVED, map: Vec::new() });
            self.write_stubs(&mut stubs);
            for (code, id) in heap.nmethods.iter().zip(1..) {
                let is_profiled = code.compilation.compiler == Compiler::C1;
                let home = if is_profiled { &mut profiled } else { &mut optimised };
                let place = self.write_nmethod(home, code, id);
                self.places.code.nmethods.push(place);
            }
            heaps = [optimised, profiled, stubs].map(|it| self.new_code_heap(&it)).into();
        } else {
            self.map_code(base..base + INTERPRETER.end);
        }
        let (list, array) = (self.new_struct("GrowableArray<int>"), self.new_words(&heaps));
        for member in [
            ["GrowableArrayBase::_len", "GenericGrowableArray::_len", ""],
            [
                "GrowableArrayBase::_capacity",
                "GrowableArrayBase::_max",
                "GenericGrowableArray::_max",
            ],
        ] {
            self.set_any(list, &member, heaps.len() as u64);
        }
        self.set(list, "GrowableArray<int>::_data", if heaps.is_empty() { 0 } else { array });
        self.set_static("CodeCache::_heaps", list);
        self.set_static("CodeCache::_low_bound", base);
        let size = INTERPRETER.end.max(heaps.len() as u64 * RESERVED);
        self.set_static("CodeCache::_high_bound", base + size);
    }

    fn map_code(&mut self, range: std::ops::Range<u64>) {
        let mapping = Mapping { access: Access::ReadExecute, ..Mapping::anonymous(range) };
        self.memory.mappings.push(mapping);
    }

    /// The interpreter, which is one codelet, and the call stub hold no instructions.
    fn write_interpreter(&mut self, base: u64) {
        let code = &mut self.places.code;
        [code.call_stub, code.interpreter, code.return_barrier] =
            [CALL_STUB_RETURN, INTERPRETER_RETURN, RETURN_BARRIER].map(|offset| base + offset);
        // It starts where the code of its blob does.
        let header = self.tables.size("HeapBlock") + self.tables.size("BufferBlob");
        let start =
            INTERPRETER.start - (1 << SEGMENT_SHIFT) + header.next_multiple_of(CODE_ALIGNMENT);
        let (queue, size) = (self.new_struct("StubQueue"), INTERPRETER.end.saturating_sub(start));
        self.set(queue, "StubQueue::_stub_buffer", base + start);
        self.set(queue, "StubQueue::_buffer_limit", size);
        self.set(queue, "StubQueue::_queue_end", size);
        self.set_static("AbstractInterpreter::_code", queue);
        if self.tables.has("InterpreterCodelet::_size") {
            let (codelet, name) = (base + start, self.library.string("return entry points"));
            self.set(queue, "StubQueue::_number_of_stubs", 1_u32);
            self.set(codelet, "InterpreterCodelet::_size", size);
            self.set(codelet, "InterpreterCodelet::_description", name);
            self.set(codelet, "InterpreterCodelet::_bytecode", u32::MAX);
        }
        self.set_static("StubRoutines::_call_stub_return_address", base + CALL_STUB_RETURN);
        self.set_static_if_present("StubRoutines::_cont_returnBarrier", base + RETURN_BARRIER);
        // Once `enterSpecial` is compiled, this leads into it.
        self.set_static_if_present("ContinuationEntry::_return_pc", base + RETURN_BARRIER + 0x100);
        let registers = self.heap.arch.registers.first_stack_slot.at(self.profile);
        self.set_static("VMRegImpl::stack0", registers);
        // The mask is what is left of a word whose signature was stripped.
        let signs = self.heap.signs_returns();
        let mask = if signs { !(self.heap.signature_bits() | 1 << 55) } else { 0 };
        self.set_static_if_present("VM_Version::_rop_protection", signs);
        self.set_static_if_present("VM_Version::_pac_mask", mask);
    }

    fn write_stubs(&mut self, heap: &mut CodeHeap) {
        // The first is so long that the header of the second ends just before the interpreter.
        for (name, code_bytes) in [
            ("StubRoutines (initial stubs)", INTERPRETER.start - 288),
            ("Interpreter", INTERPRETER.end - INTERPRETER.start + 32),
        ] {
            let names = ["BufferBlob", "Buffer", name];
            self.new_blob(heap, &Blob { names, code_bytes, ..Blob::default() });
        }
        let (code_bytes, pc) = STUB_CODE;
        for stub in Stub::ALL {
            let runtime = |name| ["RuntimeStub", "RuntimeStub", name];
            let blob = Blob {
                names: match stub {
                    Stub::Safepoint => ["SafepointBlob", "Safepoint", "SafepointBlob"],
                    Stub::Resolve => runtime("resolve_static_call"),
                    Stub::C1Runtime => runtime("new_instance Runtime1 stub"),
                    Stub::C2Runtime => runtime("_new_instance_Java"),
                },
                frame_words: stub.frame_words(&self.heap.arch.registers),
                frame_complete: (stub == Stub::Resolve).then_some(pc / 2),
                oop_maps: &[(pc, OopMap::of_stub(stub, self.profile))],
                code_bytes,
                ..Blob::default()
            };
            let place = self.new_blob(heap, &blob);
            let names =
                ["CodeBlob", "RuntimeStub"].map(|it| format!("{it}::_caller_must_gc_arguments"));
            self.set_any(place.address, &[&names[0], &names[1]], stub == Stub::Resolve);
            self.places.code.stubs.push(place.code + u64::from(pc));
        }
        let names = ["BufferBlob", "Vtable", "vtable chunks"];
        self.places.code.dispatch =
            self.new_blob(heap, &Blob { names, code_bytes, ..Blob::default() }).code;
        self.memory.put(self.places.code.dispatch, &self.heap.arch.instructions.dispatch());
        if self.heap.has_upcalls() {
            let names = ["UpcallStub", "Upcall", "upcall_stub_(L)V"];
            let frame_words = UPCALL_WORDS as u32;
            let place =
                self.new_blob(heap, &Blob { names, frame_words, code_bytes, ..Blob::default() });
            self.set(place.address, "UpcallStub::_frame_data_offset", FRAME_DATA);
            self.places.code.upcall = place.code + u64::from(pc);
        }
    }

    /// Whether blobs hold their relocations and debug information themselves, and their sections
    /// are given by addresses.
    pub(super) fn has_whole_blobs(&self) -> bool {
        self.tables.has("CodeBlob::_code_begin")
    }

    /// Writes the header and the relocations of a blob, in a new block.
    pub(super) fn new_blob(&mut self, heap: &mut CodeHeap, blob: &Blob) -> BlobPlace {
        let ([class, kind, name], block) = (blob.names, heap.end());
        let this = block + self.tables.size("HeapBlock");
        let relocations = this + self.tables.size(class);
        let relocations_end = relocations + blob.relocations.len() as u64;
        let code = relocations_end.next_multiple_of(CODE_ALIGNMENT);
        let data = code + blob.code_bytes;
        let end = data + blob.data_bytes;
        let segments = (end - block).div_ceil(1 << SEGMENT_SHIFT);
        heap.take(segments);
        self.set(block, "HeapBlock::Header::_length", segments);
        self.set(block, "HeapBlock::Header::_used", !blob.is_free);
        self.memory.put(relocations, blob.relocations);

        let maps = OopMap::encode_set(blob.oop_maps, self.profile, &self.tables);
        let maps = if blob.oop_maps.is_empty() { 0 } else { self.new_bytes(&maps) };
        let name = self.library.string(name);
        for (member, value) in [
            ("_name", name),
            ("_size", end - this),
            ("_header_size", relocations - this),
            ("_frame_complete_offset", blob.frame_complete.map_or(u64::MAX, u64::from)),
            ("_data_offset", data - this),
            ("_frame_size", blob.frame_words.into()),
            ("_oop_maps", maps),
            ("_content_offset", code - this),
            ("_code_offset", code - this),
            ("_content_begin", code),
            ("_code_begin", code),
            ("_code_end", data),
            ("_data_end", end),
            ("_relocation_begin", relocations),
            ("_relocation_end", relocations_end),
        ] {
            self.set_if_present(this, &format!("CodeBlob::{member}"), value);
        }
        if self.tables.has("CodeBlob::_kind") {
            let kind = self.tables.int(&format!("CodeBlobKind::{kind}")) as u32;
            self.set(this, "CodeBlob::_kind", kind);
        } else {
            self.set_vtable(this, class);
        }
        BlobPlace { address: this, code, data }
    }

    fn new_code_heap(&mut self, heap: &CodeHeap) -> u64 {
        const UNUSED: u8 = 0xff;
        let committed = (heap.end() - heap.low).next_multiple_of(COMMITTED).max(COMMITTED);
        self.map_code(heap.low..heap.low + committed);
        self.reserve(heap.low + committed..heap.low + RESERVED);
        let mut map = heap.map.clone();
        map.resize((committed >> SEGMENT_SHIFT) as usize, UNUSED);
        let (this, map) = (self.new_struct("CodeHeap"), self.new_bytes(&map));
        for (member, low, shift) in
            [("CodeHeap::_memory", heap.low, 0), ("CodeHeap::_segmap", map, SEGMENT_SHIFT)]
        {
            let space = self.at(this, member);
            self.set(space, "VirtualSpace::_low_boundary", low);
            self.set(space, "VirtualSpace::_high_boundary", low + (RESERVED >> shift));
            self.set(space, "VirtualSpace::_low", low);
            self.set(space, "VirtualSpace::_high", low + (committed >> shift));
        }
        if self.tables.offset("CodeHeap::_memory") > 0 {
            self.set_vtable(this, "CodeHeap");
        }
        self.set(this, "CodeHeap::_log2_segment_size", SEGMENT_SHIFT);
        this
    }
}
