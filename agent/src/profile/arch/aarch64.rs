//! AArch64.

mod signal;
mod step;

use super::{Arch, Architecture, Elf, FrameSlots, PointerFormat, Register, RegisterFile};
use crate::profile::Layout;
use crate::space::words;

const NT_ARM_TLS: u32 = 0x401;
const NT_ARM_PAC_MASK: u32 = 0x406;

/// A core lists x0 to x30 in order, and then these two.
const SP: usize = 31;
const PC: usize = 32;
const FP: usize = 29;
/// The link register, in which a call leaves its return address.
const LR: usize = 30;

const fn x(number: u32) -> Register {
    Register(2 * number)
}

pub(super) static ARCH: Arch = Arch {
    name: Architecture::Aarch64,
    elf: Elf {
        machine: 183,
        relative_relocation: 1027,
        more_registers: &[NT_ARM_TLS, NT_ARM_PAC_MASK],
        vectors: &[super::NT_FPREGSET],
    },
    pointers: PointerFormat { has_inverted_remap_bits: true, least_shift: 16 },
    first_release: 13,
    offset_bits,
    unexported: include_str!("aarch64/unexported.txt"),
    registers: RegisterFile {
        pc: PC,
        sp: SP,
        fp: FP,
        thread: 28,
        bytecode: 22,
        // JDK 20 moved it to a register that C functions preserve.
        sender_sp: &[13, 19],
        throwing_pc: 3,
        general: 31,
        frame_pointer: x(FP as u32),
        arguments: &[x(1), x(2), x(3), x(4), x(5), x(6), x(7), x(0)],
        float_arguments: 8,
        vectors,
    },
    frame: FrameSlots {
        sender_sp: -1,
        last_sp: -2,
        method: -3,
        mirror: -6,
        locals: -8,
        bytecode: -9,
        monitor_top: -10,
        oop_temp: &[2, 3],
        call_wrapper: -8,
    },
    links_end_c_frames: false,
    signs_return_addresses: true,
    entry_guards,
    // Every reference in an instruction is a copy of one in the nmethod's table.
    immediates: |_| Vec::new(),
    signal_frame: signal::frame_at,
    signal_context: signal::CONTEXT,
    step: step::step,
    return_at_once: step::return_at_once,
    follows_call: step::follows_call,
};

/// ZGC probes how far the address space reaches, and stays some bits below that. A kernel has from
/// 36 to 52 bits, and most have 48.
fn offset_bits(layout: Layout) -> Vec<u32> {
    let usual = if layout == Layout::Jdk17 { 43..=45 } else { 42..=44 };
    let (below, above) = (32..*usual.start(), usual.end() + 1..=45);
    usual.chain(above).chain(below.rev()).collect()
}

/// `area` starts with v0 to v31.
fn vectors(area: &[u8]) -> Vec<u64> {
    words(area).step_by(2).take(32).collect()
}

/// The guard is a word of data among the instructions, which `ldr w8, label` loads.
fn entry_guards(code: &[u8]) -> Vec<u32> {
    let (code, _) = code.as_chunks();
    let word = |index: usize| code.get(index).copied().map(u32::from_le_bytes);
    let guard = |index: usize| {
        let load = word(index).filter(|load| load & 0xff00_001f == 0x1800_0008)?;
        word(index.checked_add_signed(step::Word(load).signed(5, 19) as isize)?)
    };
    (0..code.len()).filter_map(guard).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guard_is_found_on_either_side_of_its_load() {
        // `ldr w8` of the word before, of the second after, and of one outside the code.
        let code: [u32; 5] = [0xb510, 0x18ff_ffe8, 0x1800_0048, 0x1800_1008, 0xe620];
        assert_eq!(entry_guards(code.map(u32::to_le_bytes).as_flattened()), [0xb510, 0xe620]);
    }
}
