//! The few A64 instructions that are needed, as words. Offsets and distances are in bytes.

pub(super) const SCRATCH1: u8 = 8;
pub(super) const SCRATCH2: u8 = 9;
pub(super) const THREAD: u8 = 28;
pub(super) const FP: u8 = 29;
pub(super) const LR: u8 = 30;
/// Each instruction takes the number 31 for one of these two.
pub(super) const SP: u8 = 31;
pub(super) const ZERO: u8 = 31;

pub(super) const NOP: u32 = 0xd503_201f;
pub(super) const RET: u32 = 0xd65f_03c0;
pub(super) const BREAK: u32 = 0xd420_0000;
pub(super) const SYSTEM_CALL: u32 = 0xd400_0001;
/// `stp x29, x30, [sp, #-16]!` and `ldp x29, x30, [sp], #16`
pub(super) const PUSH_LINK: u32 = 0xa9bf_7bfd;
pub(super) const POP_LINK: u32 = 0xa8c1_7bfd;

/// What a conditional branch tests.
#[derive(Clone, Copy)]
pub(super) enum Condition {
    Equal = 0,
    NotEqual = 1,
    Higher = 8,
}

const fn with_registers(opcode: u32, target: u8, source: u8) -> u32 {
    opcode | (source as u32) << 5 | target as u32
}

/// `add`, which with 0 is the `mov` to or from sp.
pub(super) const fn add(target: u8, source: u8, bytes: u32) -> u32 {
    with_registers(0x9100_0000 | bytes << 10, target, source)
}

pub(super) const fn sub(target: u8, source: u8, bytes: u32) -> u32 {
    with_registers(0xd100_0000 | bytes << 10, target, source)
}

/// `ldr` of 64 bits.
pub(super) const fn load(target: u8, base: u8, offset: u32) -> u32 {
    with_registers(0xf940_0000 | (offset / 8) << 10, target, base)
}

/// `ldr` of 32 bits.
pub(super) const fn load_half(target: u8, base: u8, offset: u32) -> u32 {
    with_registers(0xb940_0000 | (offset / 4) << 10, target, base)
}

/// `stp x29, x30, [sp, #offset]`
pub(super) const fn store_link(offset: u32) -> u32 {
    0xa900_7bfd | (offset / 8) << 15
}

/// `ldp x29, x30, [sp, #offset]`
pub(super) const fn load_link(offset: u32) -> u32 {
    0xa940_7bfd | (offset / 8) << 15
}

/// `movz`
pub(super) const fn set(target: u8, value: u16) -> u32 {
    0xd280_0000 | (value as u32) << 5 | target as u32
}

/// `movk`, of the 16 bits that are so many times 16 up.
pub(super) const fn set_part(target: u8, value: u16, part: u32) -> u32 {
    0xf280_0000 | part << 21 | (value as u32) << 5 | target as u32
}

/// The three instructions that build an address of 48 bits.
pub(super) const fn set_address(target: u8, address: u64) -> [u32; 3] {
    let (middle, high) = ((address >> 16) as u16, (address >> 32) as u16);
    [set(target, address as u16), set_part(target, middle, 1), set_part(target, high, 2)]
}

/// `b`
pub(super) const fn jump(distance: i32) -> u32 {
    0x1400_0000 | (distance / 4) as u32 & 0x03ff_ffff
}

/// `bl`
pub(super) const fn call(distance: i32) -> u32 {
    0x8000_0000 | jump(distance)
}

/// `b.cond`
pub(super) const fn branch(condition: Condition, distance: u32) -> u32 {
    0x5400_0000 | (distance / 4) << 5 | condition as u32
}

/// `br`
pub(super) const fn jump_to(register: u8) -> u32 {
    with_registers(0xd61f_0000, 0, register)
}

/// `blr`
pub(super) const fn call_to(register: u8) -> u32 {
    with_registers(0xd63f_0000, 0, register)
}

/// `ldr` of the 32 bits that lie so far ahead.
pub(super) const fn load_half_ahead(target: u8, distance: u32) -> u32 {
    0x1800_0000 | (distance / 4) << 5 | target as u32
}

/// `ldr` of the 64 bits that lie so far ahead.
pub(super) const fn load_ahead(target: u8, distance: u32) -> u32 {
    0x4000_0000 | load_half_ahead(target, distance)
}

pub(super) fn bytes_of(instructions: &[u32]) -> Vec<u8> {
    instructions.iter().flat_map(|instruction| instruction.to_le_bytes()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_are_what_an_assembler_makes() {
        for (found, expected) in [
            (add(FP, SP, 0), 0x9100_03fd),                  // mov x29, sp
            (sub(SP, SP, 48), 0xd100_c3ff),                 // sub sp, sp, #48
            (load(8, THREAD, 40), 0xf940_1788),             // ldr x8, [x28, #40]
            (load_half(ZERO, 8, 0), 0xb940_011f),           // ldr wzr, [x8]
            (store_link(32), 0xa902_7bfd),                  // stp x29, x30, [sp, #32]
            (load_link(32), 0xa942_7bfd),                   // ldp x29, x30, [sp, #32]
            (set_address(8, 0xffff << 32)[2], 0xf2df_ffe8), // movk x8, #0xffff, lsl #32
            (call(-4), 0x97ff_ffff),                        // bl .-4
            (branch(Condition::Higher, 8), 0x5400_0048),    // b.hi .+8
            (call_to(8), 0xd63f_0100),                      // blr x8
            (load_ahead(8, 8), 0x5800_0048),                // ldr x8, .+8
        ] {
            assert_eq!(found, expected);
        }
    }
}
