//! nmethods: their code, their oops, and the tables that describe their frames.

use super::code_cache::{Blob, BlobPlace, CodeHeap};
use super::process::Process;
use crate::code::{Compilation, Compiler, DebugInfo, MachineCode, OopMap, Scope, Signature, Site};
use crate::heap::{CodeState, MethodId, Nmethod, RootId};
use crate::layout::arch::Hole;

/// Where an nmethod is.
#[derive(Clone, Debug)]
pub(crate) struct NmethodPlace {
    pub blob: BlobPlace,
    pub machine: MachineCode,
    /// The address of its `PcDesc`s.
    pub pcs: u64,
}

impl NmethodPlace {
    /// The address of an offset in its code.
    pub(super) fn pc(&self, offset: u32) -> u64 {
        self.blob.code + u64::from(offset)
    }
}

/// The sections that describe an nmethod.
struct Sections {
    relocations: Vec<u8>,
    metadata: Vec<u8>,
    scopes: Vec<u8>,
    pcs: Vec<u8>,
}

impl Process<'_> {
    pub(super) fn method_address(&self, id: MethodId) -> u64 {
        self.method_place(id).address
    }

    pub(super) fn write_nmethod(
        &mut self,
        heap: &mut CodeHeap,
        code: &Nmethod,
        id: u32,
    ) -> NmethodPlace {
        /// Instructions enough to fill more than the 254 segments of one step of a segment map.
        const MUCH_WORK: usize = 9000;
        let plan = &code.compilation;
        let work = if code.is_large { MUCH_WORK } else { 0 };
        let embedded = code.constants.len()..code.constants.len() + code.embedded.len();
        let shape = plan.shape(self.profile, self.heap.signs_returns());
        let machine = MachineCode::new(plan, embedded, work, shape);
        let sections = self.sections(code, &machine);
        let maps =
            machine.sites.iter().map(|&(pc, at)| (pc, OopMap::of_site(plan, at, self.profile)));
        // C1 leaves room for a constant that is not resolved yet.
        let oop_bytes =
            8 * (self.oop_table(code).len() + usize::from(plan.compiler == Compiler::C1));
        let Sections { relocations, metadata, scopes, pcs } = &sections;
        let is_whole = self.has_whole_blobs();
        // JDK 23 moves the debug information out of the blob, and JDK 25 the rest.
        let is_mutable_within = !self.tables.has("CodeBlob::_mutable_data");
        let tables = if is_whole { scopes.len() + pcs.len() } else { 0 }
            + if is_mutable_within { metadata.len() } else { 0 };
        let name = if plan.compiler == Compiler::Wrapper { "native nmethod" } else { "nmethod" };
        let blob = Blob {
            names: ["nmethod", "Nmethod", name],
            frame_words: plan.frame_words,
            frame_complete: Some(machine.frame_complete),
            oop_maps: &maps.collect::<Vec<_>>(),
            relocations: if is_mutable_within { relocations } else { &[] },
            code_bytes: machine.len().into(),
            data_bytes: (oop_bytes + tables) as u64,
            is_free: code.state == CodeState::Freed,
        };
        let blob = self.new_blob(heap, &blob);
        let after_oops = blob.data + oop_bytes as u64;
        let pcs = if is_whole {
            self.write_sections_within(blob, after_oops, &sections)
        } else {
            if is_mutable_within {
                self.memory.put(after_oops, metadata);
                self.set(blob.address, "CodeBlob::_relocation_size", relocations.len() as u64);
                self.set(blob.address, "nmethod::_metadata_offset", oop_bytes as u64);
            } else {
                self.write_mutable_data(blob.address, &sections);
            }
            self.write_immutable_data(blob.address, &sections)
        };
        let place = NmethodPlace { blob, machine, pcs };
        self.write_instructions(code, &place);
        self.write_nmethod_header(code, &place, id);
        place
    }

    /// The oops whose home is not an instruction.
    fn oop_table(&self, code: &Nmethod) -> Vec<RootId> {
        let copied = code.embedded.iter().filter(|_| !self.heap.arch.has_immediate_oops);
        code.constants.iter().chain(copied).copied().collect()
    }

    fn sections(&self, code: &Nmethod, machine: &MachineCode) -> Sections {
        let relocations = machine.relocations(self.profile);
        let plan = &code.compilation;
        let methods: Vec<_> = std::iter::once(code.method).chain(code.inlined.clone()).collect();
        if plan.compiler == Compiler::Wrapper {
            return Sections {
                relocations,
                metadata: Vec::new(),
                scopes: Vec::new(),
                pcs: Vec::new(),
            };
        }
        let mut debug = DebugInfo::new(self.profile);
        for &(pc, site) in &machine.sites {
            let depth = if site == Site::Elsewhere { 1 } else { methods.len() };
            let scopes = methods[..depth].iter().zip(1..).map(|(&method, level)| {
                let body = &self.heap.method(method).body;
                let site = if level == depth as u32 { site } else { Site::Call(Signature::EMPTY) };
                Scope { method: level, bci: body.bci(site), max_locals: body.max_locals }
            });
            debug.describe(pc, plan, site, &scopes.collect::<Vec<_>>());
        }
        let (scopes, pcs) = debug.finish(machine.len());
        let metadata = methods.iter().flat_map(|&method| self.method_address(method).to_le_bytes());
        Sections { relocations, metadata: metadata.collect(), scopes, pcs }
    }

    /// Writes the sections from `start`, which is behind the oops, and gives the `PcDesc`s' address.
    fn write_sections_within(&mut self, blob: BlobPlace, start: u64, sections: &Sections) -> u64 {
        let (this, Sections { metadata, scopes, pcs, .. }) = (blob.address, sections);
        self.memory.put(start, &[&metadata[..], scopes, pcs].concat());
        let scopes_start = start + metadata.len() as u64;
        let pcs_start = scopes_start + scopes.len() as u64;
        let end = pcs_start + pcs.len() as u64;
        self.set(this, "CompiledMethod::_scopes_data_begin", scopes_start);
        for (section, address) in [
            ("consts", blob.code),
            ("oops", blob.data),
            ("metadata", start),
            ("scopes_pcs", pcs_start),
            ("dependencies", end),
            ("handler_table", end),
            ("nul_chk_table", end),
            ("nmethod_end", end),
        ] {
            self.set(this, &format!("nmethod::_{section}_offset"), address - this);
        }
        pcs_start
    }

    fn write_mutable_data(&mut self, this: u64, Sections { relocations, metadata, .. }: &Sections) {
        let mutable = self.new_bytes(&[&relocations[..], metadata].concat());
        self.set(this, "CodeBlob::_mutable_data", mutable);
        self.set(this, "CodeBlob::_relocation_size", relocations.len() as u64);
        self.set(this, "CodeBlob::_mutable_data_size", (relocations.len() + metadata.len()) as u64);
    }

    /// Writes the debug information outside the code cache, and gives the `PcDesc`s' address.
    fn write_immutable_data(&mut self, this: u64, Sections { scopes, pcs, .. }: &Sections) -> u64 {
        // The dependencies come first, and later releases end with a count of references.
        let (dependencies, count) = ([0; 8], [1, 0, 0, 0, 0, 0, 0, 0]);
        let is_counted = self.tables.has("nmethod::_immutable_data_ref_count_offset");
        let bytes =
            [&dependencies[..], pcs, scopes, if is_counted { &count } else { &[] }].concat();
        let immutable = self.new_bytes(&bytes);
        let scopes_offset = (dependencies.len() + pcs.len()) as u64;
        self.set(this, "nmethod::_immutable_data", immutable);
        if !pcs.is_empty() {
            for (member, value) in [
                ("_nul_chk_table_offset", dependencies.len() as u64),
                ("_handler_table_offset", dependencies.len() as u64),
                ("_scopes_pcs_offset", dependencies.len() as u64),
                ("_scopes_data_offset", scopes_offset),
                ("_immutable_data_ref_count_offset", scopes_offset + scopes.len() as u64),
                ("_immutable_data_size", bytes.len() as u64),
            ] {
                self.set_if_present(this, &format!("nmethod::{member}"), value);
            }
        }
        immutable + dependencies.len() as u64
    }

    fn write_instructions(&mut self, code: &Nmethod, place: &NmethodPlace) {
        let NmethodPlace { blob, machine, .. } = place;
        let header = (blob.code - blob.address) as u32;
        let bytes = machine.link(blob.code, self.profile, |hole| match hole {
            Hole::Target(stub) => self.places.code.stub_entry(stub),
            Hole::Method => self.method_address(code.method),
            Hole::Oop(number) => self.heap.root(code.embedded[number]).raw,
            Hole::Site(pc) => machine.way_back(pc, header).into(),
        });
        self.memory.put(blob.code, &bytes);
        self.put_roots(blob.data, &self.oop_table(code));
        if self.heap.arch.has_immediate_oops {
            for (operand, &root) in machine.oops().zip(&code.embedded) {
                self.put_root(place.pc(operand), root);
            }
        }
        if let Some(operand) = machine.guard() {
            // A single generation compares the upper half of the bad mask.
            let guard = match self.profile.is_generational() {
                true => code.colour,
                false => self.heap.colours.with_good(code.colour).bad() >> 32,
            };
            self.memory.put_u32(place.pc(operand), guard as u32);
        }
    }

    fn write_nmethod_header(&mut self, code: &Nmethod, place: &NmethodPlace, id: u32) {
        /// `InvocationEntryBci`: it is entered at its start, not in a loop.
        const NOT_OSR: u64 = u64::MAX;
        let NmethodPlace { blob, machine, .. } = place;
        let (this, method) = (blob.address, self.method_address(code.method));
        let handler = machine.deopt_handler.map(|offset| place.pc(offset));
        let stubs = place.pc(machine.stubs) - this;
        let level = match code.compilation.compiler {
            Compiler::Wrapper => 0,
            Compiler::C1 => 3,
            Compiler::C2 => 4,
        };
        // Where there are zombies, there is a state for being replaced before that for not entrant.
        let not_entrant = if self.profile.execution.has_virtual_threads() { 1 } else { 2 };
        for (member, value) in [
            ("CompiledMethod::_method", method),
            ("nmethod::_method", method),
            ("nmethod::_entry_bci", NOT_OSR),
            ("nmethod::_entry_point", blob.code),
            ("nmethod::_verified_entry_point", place.pc(machine.verified_entry)),
            ("nmethod::_verified_entry_offset", machine.verified_entry.into()),
            ("nmethod::_stub_offset", stubs),
            ("nmethod::_exception_offset", stubs),
            ("CompiledMethod::_deopt_handler_begin", handler.unwrap_or(0)),
            ("nmethod::_deopt_handler_offset", handler.map_or(0, |handler| handler - this)),
            ("nmethod::_deopt_handler_entry_offset", handler.map_or(0, |handler| handler - this)),
            ("nmethod::_deopt_mh_handler_offset", u64::MAX),
            ("nmethod::_orig_pc_offset", 8 * u64::from(Compilation::ORIGINAL_PC)),
            ("nmethod::_compile_id", id.into()),
            ("nmethod::_comp_level", level),
            ("nmethod::_state", if code.state == CodeState::InUse { 0 } else { not_entrant }),
        ] {
            self.set_if_present(this, member, value);
        }
        if code.state == CodeState::InUse {
            self.set(method, "Method::_code", this);
        }
        if code.compilation.signature == Signature::ENTER_SPECIAL {
            self.set_static_if_present(
                "ContinuationEntry::_return_pc",
                place.pc(machine.pc_of(Site::Stop)),
            );
        }
    }
}
