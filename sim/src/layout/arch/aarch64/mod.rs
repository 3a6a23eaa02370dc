//! AArch64.

mod encoding;
mod instructions;
mod kernel;

use std::ops::RangeInclusive;

use super::Register::{General, Vector};
use super::{
    AlignedStack, Arch, EntryFrame, InterpretedFrame, Machine, Register, RegisterFile, RemapBits,
    SaveArea, Since,
};
use crate::layout::Profile;
use encoding::{FP, LR, SCRATCH1, SCRATCH2, SP, THREAD};

pub(super) static MACHINE: Machine = Machine {
    id: Arch::Aarch64,
    names: &["aarch64", "arm64"],
    description: "One remap bit is clear, and the address starts at bit 16 (from jdk17 on)",
    vm_name: "aarch64",
    elf_machine: 183,
    // `brk #0`
    breakpoints: [0, 0, 0x20, 0xd4, 0, 0, 0x20, 0xd4, 0, 0, 0x20, 0xd4, 0, 0, 0x20, 0xd4],
    first_jdk: 17,
    exported: concat!(include_str!("exported.txt"), include_str!("rest.txt")),
    unexported: include_str!("unexported.txt"),
    address_bits: &[48, 42, 39],
    offset_bits,
    remap_bits: RemapBits::OneClear,
    signs_since: Some(21),
    registers: RegisterFile {
        sp: General(SP),
        fp: General(FP),
        link: Some(General(LR)),
        result: General(0),
        thread: General(THREAD),
        bytecode: General(22),
        locals: General(24),
        // Shifted by one against C's, so that a JNI call has room for its environment.
        arguments: &[1, 2, 3, 4, 5, 6, 7, 0],
        allocatable: &[19, 0, 13, 24, 2, 16, 21, 5, 11, 27, 1, 14, 20, 7, 17, 22, 3, 12],
        scratch: [SCRATCH1, SCRATCH2],
        vectors: 32,
        vector_numbers: Since(&[(17, (64, 8)), (21, (64, 4))]),
        first_stack_slot: Since(&[(17, 344), (21, 216)]),
        full_save: SaveArea { words: 64, word_of: |register| saved(register, FP) },
        c1_save: SaveArea { words: 64, word_of: |register| saved(register, 18) },
        mapped_halves: 1,
    },
    interpreted: InterpretedFrame {
        sender_sp: 1,
        last_sp: 2,
        method: 3,
        method_data: 4,
        mirror: 6,
        cache: 7,
        locals: 8,
        bytecode: 9,
        monitor_top: 10,
        oop_temp: Since(&[(17, 3), (24, 2)]),
        aligned: Some(AlignedStack {
            operand_top: General(20),
            extended_sp: 5,
            is_recorded: Since(&[(17, false), (20, true)]),
            spare_words: Since(&[(17, 4), (20, 3)]),
        }),
    },
    entry: EntryFrame { call_wrapper: 8, end: Since(&[(17, 26), (21, 28)]) },
    has_immediate_oops: false,
    relocation_format_bits: [1, 2],
    instructions: &Aarch64,
    kernel: &Aarch64,
};

#[derive(Debug)]
struct Aarch64;

/// The JVM probes for the highest address that it can map, and leaves room for three views.
fn offset_bits(profile: &Profile, address_bits: u32) -> RangeInclusive<u32> {
    let most = address_bits.min(Since(&[(17, 48), (21, 47)]).at(profile)) - 3;
    most - 2..=most
}

/// A word of each vector register comes first, and then the general ones up to `last`.
fn saved(register: Register, last: u8) -> Option<u32> {
    match register {
        General(SCRATCH1 | SCRATCH2) => None,
        General(number) => (number <= last).then_some(32 + u32::from(number)),
        Vector(number) => Some(number.into()),
    }
}
