//! x86-64.

mod signal;
mod step;

use super::{Arch, Architecture, Elf, FrameSlots, PointerFormat, Register, RegisterFile};
use crate::profile::Layout;

/// All that XSAVE saves. Only this holds xmm16 to xmm31, which C2 uses too.
const NT_X86_XSTATE: u32 = 0x202;

const RCX: Register = Register(2);
const RDX: Register = Register(4);
const RBP: Register = Register(10);
const RSI: Register = Register(12);
const RDI: Register = Register(14);
const R8: Register = Register(16);
const R9: Register = Register(18);

pub(super) static ARCH: Arch = Arch {
    name: Architecture::X86_64,
    elf: Elf {
        machine: 62,
        relative_relocation: 8,
        more_registers: &[NT_X86_XSTATE],
        vectors: &[NT_X86_XSTATE, super::NT_FPREGSET],
    },
    pointers: PointerFormat { has_inverted_remap_bits: false, least_shift: 13 },
    first_release: 11,
    offset_bits: |layout| if layout == Layout::Jdk11 { vec![42] } else { vec![42, 43, 44] },
    unexported: "",
    registers: RegisterFile {
        pc: 16,
        sp: 19,
        fp: 4,
        thread: 0,
        bytecode: 2,
        sender_sp: &[2],
        throwing_pc: 12,
        general: 15,
        frame_pointer: RBP,
        arguments: &[RSI, RDX, RCX, R8, R9, RDI],
        float_arguments: 8,
        vectors,
    },
    frame: FrameSlots {
        sender_sp: -1,
        last_sp: -2,
        method: -3,
        mirror: -4,
        locals: -7,
        bytecode: -8,
        monitor_top: -9,
        oop_temp: &[2],
        call_wrapper: -6,
    },
    links_end_c_frames: true,
    signs_return_addresses: false,
    entry_guards,
    immediates,
    signal_frame: signal::frame_at,
    signal_context: 0,
    step: step::step,
    return_at_once: step::return_at_once,
    follows_call: step::follows_call,
};

/// `area` is as `fxsave` or `xsave` writes it.
fn vectors(area: &[u8]) -> Vec<u64> {
    let xmm0_to_15 = (160..416).step_by(16);
    // AMD has these at 1408 and Intel at 1664, so a few other words come along.
    let zmm16_to_31 = (1408..2688).step_by(64);
    xmm0_to_15.chain(zmm16_to_31).map_while(|at| word_at(area, at)).collect()
}

fn word_at(bytes: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// The operands of `mov r64, imm64`, which is a REX.W prefix and then 0xb8 plus the register.
fn immediates(code: &[u8]) -> Vec<(u64, u64)> {
    let prefixes = memchr::memchr2_iter(0x48, 0x49, code);
    let moves = prefixes.filter(|&at| matches!(code.get(at + 1), Some(0xb8..=0xbf)));
    let live = moves.filter(|&at| !is_patch_copy(code, at));
    live.filter_map(|at| Some((at as u64 + 2, word_at(code, at + 2)?))).collect()
}

/// C1 links a call site by writing its appendix into a stub's copy of the move, and then copying
/// that into place. The collector never heals the stub's, which soon points at anything.
fn is_patch_copy(code: &[u8], at: usize) -> bool {
    const MOVE_BYTES: u8 = 10;
    /// The stub's record of where the copy starts, ends and how long it is, and then a call.
    const AFTER_COPY: [u8; 6] = [0xb8, 0, MOVE_BYTES + 5, 5, MOVE_BYTES, 0xe8];
    code.get(at + usize::from(MOVE_BYTES)..).is_some_and(|rest| rest.starts_with(&AFTER_COPY))
}

/// The guard is the immediate of `cmp dword [r15 + disp8], imm32`.
fn entry_guards(code: &[u8]) -> Vec<u32> {
    const COMPARE: [u8; 3] = [0x41, 0x81, 0x7f];
    let immediate =
        |at| Some(u32::from_le_bytes(*code.get(at + COMPARE.len() + 1..)?.first_chunk()?));
    memchr::memmem::find_iter(code, &COMPARE).filter_map(immediate).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_copy_in_a_patching_stub_is_no_constant() {
        let load = |word: u64| [&[0x48, 0xb9][..], &word.to_le_bytes()].concat();
        let stub = [load(0x2000), vec![0xb8, 0, 15, 5, 10, 0xe8, 0, 0, 0, 0]].concat();
        let code = [load(0x1000), stub, load(0x3000)].concat();
        assert_eq!(immediates(&code), [(2, 0x1000), (32, 0x3000)]);
    }
}
