//! The machine code of an nmethod.
//!
//! It never runs. But the prologue, the entry barrier, the calls and the epilogue are those of a
//! real one, since decoders read them.

use std::ops::Range;

use super::{Compilation, Compiler, Signature, Site, Stub, relocations};
use crate::layout::Profile;
use crate::layout::arch::{Assembly, Hole, Relocation, Shape, Stage};

/// Machine code, and the places in it that matter. Every `u32` counts from its start.
#[derive(Clone, Debug, Default)]
pub(crate) struct MachineCode {
    code: Assembly,
    /// Where a caller enters that knows the receiver's class.
    pub verified_entry: u32,
    /// In the prologue, and in the epilogue.
    pub entering: Stage,
    pub leaving: Stage,
    pub frame_complete: u32,
    pub sites: Vec<(u32, Site)>,
    /// An instruction of the body that has no oop map. It follows the call of a leaf function.
    pub between_sites: u32,
    pub stubs: u32,
    /// What a deoptimised frame returns to. A wrapper has none.
    pub deopt_handler: Option<u32>,
}

impl MachineCode {
    /// The code of a method with so much `work` in it. It loads an oop for each of `oops`, which
    /// are their positions in its table if instructions cannot be their home.
    pub fn new(plan: &Compilation, oops: Range<usize>, work: usize, shape: Shape) -> Self {
        let (profile, isa) = (shape.profile, shape.profile.arch.instructions);
        let mut this = Self::default();
        if !plan.signature.is_static() {
            isa.check_receiver(&mut this.code);
        }
        this.verified_entry = this.len();
        this.entering = isa.prologue(&mut this.code, shape);
        // `Continuation.enterSpecial` has no oops, and no barrier.
        if profile.execution.has_entry_barriers && plan.signature != Signature::ENTER_SPECIAL {
            isa.entry_barrier(&mut this.code, shape);
        }
        this.frame_complete = this.len();
        for (number, position) in oops.enumerate() {
            let index = if profile.arch.has_immediate_oops { 0 } else { position as u32 + 1 };
            this.code.relocate(Relocation::Oop(index));
            isa.load(&mut this.code, Hole::Oop(number));
        }
        let is_wrapper = plan.compiler == Compiler::Wrapper;
        match is_wrapper {
            true => this.call(Stub::C2Runtime, Site::Stop, profile),
            false => this.body(plan, work, profile),
        }
        this.leaving = isa.epilogue(&mut this.code, shape);
        this.stubs = this.len();
        this.deopt_handler = (!is_wrapper).then(|| isa.handlers(&mut this.code, shape));
        isa.finish(&mut this.code);
        this
    }

    pub fn len(&self) -> u32 {
        self.code.here()
    }

    /// The 32 bits that the entry barrier compares with the thread's.
    pub fn guard(&self) -> Option<u32> {
        self.code.guard
    }

    /// Where each embedded oop is filled in.
    pub fn oops(&self) -> impl Iterator<Item = u32> {
        self.code.holes.iter().filter(|(_, hole)| matches!(hole, Hole::Oop(_))).map(|&(at, _)| at)
    }

    /// The pc offset of `site`. A wrapper has one for all.
    pub fn pc_of(&self, site: Site) -> u32 {
        self.sites.iter().find(|&&(_, known)| known == site).unwrap_or(&self.sites[0]).0
    }

    /// What the nop behind the site at `pc` holds, in code that lies `header` bytes into its blob.
    pub fn way_back(&self, pc: u32, header: u32) -> u32 {
        let map = self.sites.iter().take_while(|&&(at, _)| at != pc).count();
        (map as u32) << 24 | (header + pc)
    }

    pub fn relocations(&self, profile: &Profile) -> Vec<u8> {
        relocations::encode(&self.code.relocations, profile)
    }

    /// The bytes for the address `start`, with each hole filled.
    pub fn link(&self, start: u64, profile: &Profile, value: impl Fn(Hole) -> u64) -> Vec<u8> {
        let (mut bytes, isa) = (self.code.bytes.clone(), profile.arch.instructions);
        for &(at, hole) in &self.code.holes {
            isa.fill(&mut bytes[at as usize..], start + u64::from(at), hole, value(hole));
        }
        bytes
    }

    fn body(&mut self, plan: &Compilation, work: usize, profile: &Profile) {
        let isa = profile.arch.instructions;
        self.code.relocate(Relocation::Metadata);
        isa.load(&mut self.code, Hole::Method);
        self.call(Stub::Resolve, Site::Elsewhere, profile);
        (0..=work).for_each(|_| isa.work(&mut self.code));
        if plan.stub == Stub::Safepoint {
            self.sites.push((isa.poll(&mut self.code), Site::Stop));
        } else {
            self.call(plan.stub, Site::Stop, profile);
        }
        isa.call(&mut self.code, Stub::C2Runtime);
        self.between_sites = self.len();
        isa.work(&mut self.code);
        for signature in Signature::all() {
            self.call(Stub::Resolve, Site::Call(signature), profile);
        }
        self.call(Stub::Resolve, Site::Elsewhere, profile);
    }

    fn call(&mut self, target: Stub, site: Site, profile: &Profile) {
        profile.arch.instructions.call(&mut self.code, target);
        self.sites.push((self.len(), site));
        if profile.execution.has_virtual_threads() {
            self.code.relocate(Relocation::PostCallNop);
            profile.arch.instructions.post_call_nop(&mut self.code);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Arch, Layout};

    fn code(layout: Layout, arch: Arch, compiler: Compiler) -> MachineCode {
        let profile = layout.profile_on(arch);
        let plan =
            Compilation::new(profile.arch, compiler, Signature::EMPTY, Stub::Safepoint, &[], 0);
        MachineCode::new(&plan, 0..0, 0, plan.shape(profile, false))
    }

    #[test]
    fn the_comparison_on_x86_lies_where_hotspot_looks_for_it() {
        let distance = |layout, compiler| {
            let code = code(layout, Arch::X86_64, compiler);
            code.guard().map(|guard| (code.frame_complete - (guard - 4), guard % 4))
        };
        assert_eq!(distance(Layout::Jdk11, Compiler::C2), None);
        assert_eq!(distance(Layout::Jdk17, Compiler::C2), Some((19, 0)));
        assert_eq!(distance(Layout::Jdk25, Compiler::C2), Some((14, 0)));
        assert_eq!(distance(Layout::Jdk25, Compiler::C1), Some((15, 0)));
        assert_eq!(distance(Layout::Jdk21, Compiler::Wrapper), Some((15, 0)));
    }

    #[test]
    fn the_load_of_the_guard_on_aarch64_lies_where_hotspot_looks_for_it() {
        for (layout, compiler, distance) in [
            (Layout::Jdk17, Compiler::C2, 44),
            (Layout::Jdk21Single, Compiler::C2, 20),
            (Layout::Jdk21, Compiler::Wrapper, 64),
            (Layout::Jdk25, Compiler::C1, 64),
            (Layout::Jdk25, Compiler::C2, 40),
        ] {
            let code = code(layout, Arch::Aarch64, compiler);
            let at = code.frame_complete - distance;
            let load = u32::from_le_bytes(code.code.bytes.as_chunks().0[at as usize / 4]);
            assert_eq!(load & 0xff00_001f, 0x1800_0008, "{layout} {compiler:?}");
            assert_eq!(code.guard(), Some(at + 4 * (load >> 5 & 0x7_ffff)));
        }
    }
}
