//! The x86-64 instructions of an nmethod.
//!
//! They never run. But the prologue, the entry barrier, the calls and the epilogue are those of a
//! real one, since decoders read them.

use super::relocations::{self, Relocation};
use super::{Compilation, Compiler, Signature, Site, Stub};
use crate::layout::Profile;
use crate::layout::execution::{DeoptHandler, EntryBarrier};

const CALL: u8 = 0xe8;
const PUSH_RBP: u8 = 0x55;
const MOV_RBP_RSP: [u8; 3] = [0x48, 0x8b, 0xec];
/// `mov [rsp - 0x14000], eax`
const BANG_STACK: [u8; 7] = [0x89, 0x84, 0x24, 0x00, 0xc0, 0xfe, 0xff];
/// `mov r10d, [rsi + 8]`, `cmp r10d, [rax + 8]` and `jne`: the check of an inline cache.
const CHECK_RECEIVER: [u8; 14] = [0x44, 0x8b, 0x56, 8, 0x44, 0x3b, 0x50, 8, 0x0f, 0x85, 0, 0, 0, 0];
/// `mov r10, imm64`
const MOV_R10: [u8; 2] = [0x49, 0xba];
/// `add r11, 1`
const WORK: [u8; 4] = [0x49, 0x83, 0xc3, 0x01];

/// Machine code, and the places in it that matter. Every `u32` counts from its start.
#[derive(Clone, Debug, Default)]
pub(crate) struct MachineCode {
    bytes: Vec<u8>,
    relocations: Vec<(u32, Relocation)>,
    /// The end of each call whose target is still to be filled in.
    calls: Vec<(u32, Stub)>,
    /// Where a caller enters that knows the receiver's class.
    pub verified_entry: u32,
    /// Just after the prologue's `push rbp`.
    pub pushed_rbp: u32,
    pub frame_complete: u32,
    /// The 32 bits that the entry barrier compares with the thread's.
    pub guard: Option<u32>,
    /// The operand of each instruction that holds an oop, and of the one that holds the `Method`.
    pub immediates: Vec<u32>,
    pub method: Option<u32>,
    pub sites: Vec<(u32, Site)>,
    /// An instruction of the body that has no oop map. It follows the call of a leaf function.
    pub between_sites: u32,
    /// Just after the epilogue's `pop rbp`.
    pub popped_rbp: u32,
    pub stubs: u32,
    /// What a deoptimised frame returns to. A wrapper has none.
    pub deopt_handler: Option<u32>,
}

impl MachineCode {
    /// The code of `compilation`, with room for so many oops, and for so much `work` besides.
    pub fn new(
        compilation: &Compilation,
        immediates: usize,
        work: usize,
        profile: &Profile,
    ) -> Self {
        let mut code = Self::default();
        code.prologue(compilation, profile);
        for _ in 0..immediates {
            let operand = code.load(Relocation::Oop);
            code.immediates.push(operand);
        }
        if compilation.compiler == Compiler::Wrapper {
            code.call(Stub::C2Runtime, Some(Site::Stop), profile);
            // `leave`
            code.bytes.push(0xc9);
            code.popped_rbp = code.here();
            code.bytes.push(0xc3);
            code.stubs = code.here();
        } else {
            code.body(compilation, work, profile);
            code.epilogue(compilation, profile);
        }
        code.bytes.resize(code.bytes.len().next_multiple_of(8), 0xf4);
        code
    }

    pub fn len(&self) -> u32 {
        self.here()
    }

    fn here(&self) -> u32 {
        self.bytes.len() as u32
    }

    /// The pc offset of `site`. A wrapper has one for all.
    pub fn pc_of(&self, site: Site) -> u32 {
        self.sites.iter().find(|&&(_, known)| known == site).unwrap_or(&self.sites[0]).0
    }

    pub fn relocations(&self, profile: &Profile) -> Vec<u8> {
        relocations::encode(&self.relocations, profile)
    }

    /// The bytes for the address `start`, which lies `header` bytes into its blob.
    pub fn link(&self, start: u64, header: u32, target: impl Fn(Stub) -> u64) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        let mut patch = |end: u32, value: u32| {
            bytes[end as usize - 4..end as usize].copy_from_slice(&value.to_le_bytes());
        };
        for &(end, stub) in &self.calls {
            patch(end, target(stub).wrapping_sub(start + u64::from(end)) as u32);
        }
        for (slot, &(pc, _)) in (0..).zip(&self.sites) {
            if self.relocations.contains(&(pc, Relocation::PostCallNop)) {
                patch(pc + 8, slot << 24 | (header + pc));
            }
        }
        bytes
    }

    fn prologue(&mut self, compilation: &Compilation, profile: &Profile) {
        if !compilation.signature.is_static() {
            self.bytes.extend(CHECK_RECEIVER);
            self.bytes.resize(64, 0x90);
        }
        self.verified_entry = self.here();
        self.bytes.extend(BANG_STACK);
        self.bytes.push(PUSH_RBP);
        self.pushed_rbp = self.here();
        if compilation.compiler == Compiler::Wrapper {
            self.bytes.extend(MOV_RBP_RSP);
        }
        self.adjust_rsp(0xec, compilation);
        // `Continuation.enterSpecial` has no oops, and no barrier.
        if compilation.signature != Signature::ENTER_SPECIAL {
            self.entry_barrier(compilation.compiler, profile);
        }
        self.frame_complete = self.here();
    }

    /// `sub rsp` or `add rsp`, by the ModRM byte.
    fn adjust_rsp(&mut self, operation: u8, compilation: &Compilation) {
        let bytes = 8 * (compilation.frame_words - 2);
        match i8::try_from(bytes) {
            Ok(short) => self.bytes.extend([0x48, 0x83, operation, short as u8]),
            Err(_) => self.bytes.extend([0x48, 0x81, operation].iter().chain(&bytes.to_le_bytes())),
        }
    }

    fn entry_barrier(&mut self, compiler: Compiler, profile: &Profile) {
        let (alignment, disarmed) = match profile.execution.entry_barrier {
            EntryBarrier::None => return,
            EntryBarrier::Long { disarmed } => (8, disarmed),
            EntryBarrier::Short { disarmed } => (4, disarmed),
        };
        self.bytes.resize(self.bytes.len().next_multiple_of(alignment), 0x90);
        // `cmp dword [r15 + disarmed], imm32`
        self.bytes.extend([0x41, 0x81, 0x7f, disarmed, 0, 0, 0, 0]);
        self.guard = Some(self.here() - 4);
        match (profile.execution.entry_barrier, compiler) {
            (EntryBarrier::Long { .. }, _) => self.bytes.extend([0x0f, 0x84, 5, 0, 0, 0]),
            // C2 jumps to a call that is out of line.
            (_, Compiler::C2) => return self.bytes.extend([0x0f, 0x85, 0, 0, 0, 0]),
            _ => self.bytes.extend([0x74, 5]),
        }
        self.call(Stub::C2Runtime, None, profile);
    }

    /// An instruction with a 64-bit operand, and where that is.
    fn load(&mut self, relocation: Relocation) -> u32 {
        self.relocations.push((self.here(), relocation));
        self.bytes.extend(MOV_R10.iter().chain(&[0; 8]));
        self.here() - 8
    }

    fn body(&mut self, compilation: &Compilation, work: usize, profile: &Profile) {
        self.method = Some(self.load(Relocation::Metadata));
        self.call(Stub::Resolve, Some(Site::Elsewhere), profile);
        self.bytes.extend(WORK.repeat(1 + work));
        if compilation.stub == Stub::Safepoint {
            // A poll traps, so its pc is that of the instruction itself: `test [r10], eax`.
            self.relocations.push((self.here(), Relocation::Poll));
            self.sites.push((self.here(), Site::Stop));
            self.bytes.extend([0x41, 0x85, 0x02]);
        } else {
            self.call(compilation.stub, Some(Site::Stop), profile);
        }
        self.call(Stub::C2Runtime, None, profile);
        self.between_sites = self.here();
        self.bytes.extend(WORK);
        for signature in Signature::all() {
            self.call(Stub::Resolve, Some(Site::Call(signature)), profile);
        }
        self.call(Stub::Resolve, Some(Site::Elsewhere), profile);
    }

    fn call(&mut self, target: Stub, site: Option<Site>, profile: &Profile) {
        let is_java = target == Stub::Resolve;
        let relocation = if is_java { Relocation::StaticCall } else { Relocation::RuntimeCall };
        self.relocations.push((self.here(), relocation));
        self.bytes.extend([CALL, 0, 0, 0, 0]);
        self.calls.push((self.here(), target));
        self.sites.extend(site.map(|site| (self.here(), site)));
        if site.is_some() && profile.execution.has_virtual_threads() {
            self.relocations.push((self.here(), Relocation::PostCallNop));
            self.bytes.extend([0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0]);
        }
    }

    fn epilogue(&mut self, compilation: &Compilation, profile: &Profile) {
        self.adjust_rsp(0xc4, compilation);
        self.bytes.push(0x5d);
        self.popped_rbp = self.here();
        self.relocations.push((self.here(), Relocation::PollReturn));
        // `cmp rsp, [r15 + 0x28]`, `ja`, `ret`
        self.bytes.extend([0x49, 0x3b, 0x67, 0x28, 0x0f, 0x87, 1, 0, 0, 0, 0xc3]);
        self.stubs = self.here();
        self.call(Stub::C2Runtime, None, profile);
        let start = self.here();
        self.call(Stub::C2Runtime, None, profile);
        self.deopt_handler = Some(match profile.execution.deopt_handler {
            DeoptHandler::AtCall => start,
            DeoptHandler::AfterCall => self.here(),
        });
        // `jmp` back to the call
        self.bytes.extend([0xeb, 0xf9]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::Layout;

    #[test]
    fn the_barrier_lies_where_hotspot_looks_for_it() {
        let distance = |layout: Layout, compiler| {
            let plan = Compilation::new(compiler, Signature::EMPTY, Stub::Safepoint, &[], 0);
            let code = MachineCode::new(&plan, 0, 0, layout.profile());
            code.guard.map(|guard| (code.frame_complete - (guard - 4), guard % 4))
        };
        assert_eq!(distance(Layout::Jdk11, Compiler::C2), None);
        assert_eq!(distance(Layout::Jdk17, Compiler::C2), Some((19, 0)));
        assert_eq!(distance(Layout::Jdk25, Compiler::C2), Some((14, 0)));
        assert_eq!(distance(Layout::Jdk25, Compiler::C1), Some((15, 0)));
        assert_eq!(distance(Layout::Jdk21, Compiler::Wrapper), Some((15, 0)));
    }
}
