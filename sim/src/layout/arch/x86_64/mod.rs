//! x86-64.

mod instructions;
mod kernel;

use super::Register::{General, Vector};
use super::{
    Arch, EntryFrame, InterpretedFrame, Machine, Register, RegisterFile, RemapBits, SaveArea, Since,
};

const RSP: Register = General(4);
const RBP: Register = General(5);

pub(super) static MACHINE: Machine = Machine {
    id: Arch::X86_64,
    names: &["x86-64", "amd64", "x64"],
    description: "One remap bit is set, and the address starts right above it",
    vm_name: "amd64",
    elf_machine: 62,
    breakpoints: [0xcc; 16],
    first_jdk: 11,
    exported: "",
    unexported: "",
    address_bits: &[47],
    offset_bits: |profile, _| 42..=Since(&[(11, 42), (13, 44)]).at(profile),
    remap_bits: RemapBits::OneSet,
    signs_since: None,
    registers: RegisterFile {
        sp: RSP,
        fp: RBP,
        link: None,
        result: General(0),
        thread: General(15),
        bytecode: General(13),
        locals: General(14),
        arguments: &[6, 2, 1, 8, 9, 7],
        allocatable: &[3, 14, 0, 11, 6, 13, 1, 9, 2, 7, 8],
        scratch: [10, 12],
        vectors: 16,
        vector_numbers: Since(&[(11, (48, 16)), (23, (80, 16))]),
        first_stack_slot: Since(&[(11, 576), (17, 584), (23, 616)]),
        full_save: SaveArea { words: 356, word_of: |register| saved(register, 351, 20, 2) },
        c1_save: SaveArea { words: 144, word_of: |register| saved(register, 141, 0, 1) },
        mapped_halves: 2,
    },
    interpreted: InterpretedFrame {
        sender_sp: 1,
        last_sp: 2,
        method: 3,
        mirror: 4,
        method_data: 5,
        cache: 6,
        locals: 7,
        bytecode: 8,
        monitor_top: 9,
        oop_temp: Since(&[(11, 2)]),
        aligned: None,
    },
    entry: EntryFrame { call_wrapper: 6, end: Since(&[(11, 12)]) },
    has_immediate_oops: true,
    relocation_format_bits: [2, 3],
    instructions: &X86_64,
    kernel: &X86_64,
};

#[derive(Debug)]
struct X86_64;

/// The general registers are pushed, so they lie downwards from rax.
fn saved(register: Register, rax: u32, xmm0: u32, stride: u32) -> Option<u32> {
    match register {
        RSP | RBP | General(16..) => None,
        General(number) => Some(rax - u32::from(number)),
        Vector(number) => Some(xmm0 + stride * u32::from(number)),
    }
}
