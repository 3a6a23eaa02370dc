//! x86-64.

use super::{Arch, FrameSlots, Register, RegisterFile};

const RCX: Register = Register(2);
const RDX: Register = Register(4);
const RBP: Register = Register(10);
const RSI: Register = Register(12);
const RDI: Register = Register(14);
const R8: Register = Register(16);
const R9: Register = Register(18);

pub(super) static ARCH: Arch = Arch {
    machine: 62,
    registers: RegisterFile {
        pc: 16,
        sp: 19,
        fp: 4,
        general: 15,
        frame_pointer: RBP,
        arguments: &[RSI, RDX, RCX, R8, R9, RDI],
        first_beyond_general: 64,
    },
    frame: FrameSlots {
        sender_sp: -1,
        last_sp: -2,
        method: -3,
        mirror: -4,
        locals: -7,
        bytecode: -8,
        monitor_top: -9,
        oop_temp: 2,
        call_wrapper: -6,
    },
    entry_guards,
};

/// The guard is the immediate of `cmp dword [r15 + disp8], imm32`.
fn entry_guards(code: &[u8]) -> Vec<u32> {
    const COMPARE: [u8; 3] = [0x41, 0x81, 0x7f];
    let immediate =
        |at| Some(u32::from_le_bytes(*code.get(at + COMPARE.len() + 1..)?.first_chunk()?));
    memchr::memmem::find_iter(code, &COMPARE).filter_map(immediate).collect()
}
