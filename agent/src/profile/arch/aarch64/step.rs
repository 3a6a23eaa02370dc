//! What each instruction does to a [`Machine`].
//!
//! The groups and their fields are those of the A64 encoding index in Arm's manual.

use std::ops::RangeInclusive;

use super::{LR, SP};
use crate::profile::arch::{Flow, Machine};
use crate::space::{Address, AddressSpace};

/// The registers that a C function need not preserve.
const CALLER_SAVED: RangeInclusive<usize> = 0..=18;

/// An instruction.
#[derive(Clone, Copy)]
pub(super) struct Word(pub u32);

impl Word {
    fn field(self, low: u32, width: u32) -> u32 {
        self.0 >> low & ((1 << width) - 1)
    }

    pub(super) fn signed(self, low: u32, width: u32) -> i64 {
        ((self.0 << (32 - low - width)).cast_signed() >> (32 - width)).into()
    }

    fn bit(self, index: u32) -> bool {
        self.field(index, 1) == 1
    }

    fn is(self, mask: u32, pattern: u32) -> bool {
        self.0 & mask == pattern
    }

    /// `bl`, or `blr` with or without authentication.
    fn is_call(self) -> bool {
        self.is(0xfc00_0000, 0x9400_0000) || self.is(0xfeff_0000, 0xd63f_0000)
    }
}

pub(super) fn follows_call(space: &AddressSpace, pc: Address) -> bool {
    pc.0.is_multiple_of(4) && space.u32(pc - 4).is_ok_and(|word| Word(word).is_call())
}

pub(super) fn return_at_once(machine: &mut Machine<'_>) -> Option<()> {
    // From now on it says nothing about the caller's caller.
    let link = machine.registers[LR].take()?;
    machine.pc = machine.return_address(link);
    Some(())
}

pub(super) fn step(machine: &mut Machine<'_>) -> Flow {
    let at = machine.pc;
    let Ok(word) = machine.space.u32(at) else { return Flow::Halt };
    machine.pc = at + 4;
    Step { machine, word: Word(word), at }.run()
}

/// What register number 31 means in one place of an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Last {
    Zero,
    Sp,
}

/// Where the fields for registers start.
const RD: u32 = 0;
const RN: u32 = 5;
const RT2: u32 = 10;
const RM: u32 = 16;

/// One instruction, being carried out.
struct Step<'m, 'a> {
    machine: &'m mut Machine<'a>,
    word: Word,
    at: Address,
}

impl Step<'_, '_> {
    fn run(mut self) -> Flow {
        match self.word.field(25, 4) {
            0b1010 | 0b1011 => return self.control(),
            0b1000 | 0b1001 => self.compute_with_immediate(),
            0b0101 | 0b1101 => self.compute_with_registers(),
            0b0100 | 0b0110 | 0b1100 | 0b1110 => self.transfer(),
            0b0010 | 0b0111 | 0b1111 => self.compute_with_vectors(),
            _ => return Flow::Halt,
        }
        Flow::Next
    }

    fn get(&self, field: u32, last: Last) -> Option<u64> {
        match self.word.field(field, 5) as usize {
            SP if last == Last::Zero => Some(0),
            index => self.machine.registers[index],
        }
    }

    fn set(&mut self, field: u32, last: Last, value: Option<u64>) {
        let index = self.word.field(field, 5) as usize;
        if index != SP || last == Last::Sp {
            self.machine.registers[index] = value;
        }
    }

    /// The result of an instruction whose top bit chooses between 32 bits and 64.
    fn set_result(&mut self, last: Last, value: Option<u64>) {
        let mask = if self.word.bit(31) { u64::MAX } else { u32::MAX.into() };
        self.set(RD, last, value.map(|value| value & mask));
    }

    /// The address that a signed count of instructions leads to.
    fn label(&self, low: u32, width: u32) -> Address {
        Address(self.at.0.wrapping_add_signed(4 * self.word.signed(low, width)))
    }

    fn control(&mut self) -> Flow {
        let word = self.word;
        if word.is_call() {
            self.forget_caller_saved();
            self.machine.registers[LR] = None;
            Flow::Call
        } else if word.is(0xfc00_0000, 0x1400_0000) {
            self.jump(Some(self.label(0, 26)))
        } else if word.is(0xff00_0000, 0x5400_0000) || word.is(0x7e00_0000, 0x3400_0000) {
            Flow::Branch(self.label(5, 19))
        } else if word.is(0x7e00_0000, 0x3600_0000) {
            Flow::Branch(self.label(5, 14))
        } else if word.is(0xfeff_0000, 0xd61f_0000) {
            self.jump(self.get(RN, Last::Zero).map(|target| self.machine.return_address(target)))
        } else if word.is(0xffff_0000, 0xd65f_0000) {
            // `retaa` and `retab` name no register.
            if !word.bit(11) {
                self.machine.registers[LR] = self.get(RN, Last::Zero);
            }
            // The result is that of one path, which the thread need not take.
            self.forget_caller_saved();
            return_at_once(self.machine).map_or(Flow::Halt, |()| Flow::Return)
        } else if word.is(0xffe0_001f, 0xd400_0001) {
            // `svc`
            self.machine.registers[0] = None;
            Flow::Next
        } else if word.is(0xffc0_0000, 0xd500_0000) {
            // Hints, barriers and system registers. Signing an address leaves the bits that count.
            if word.bit(21) {
                self.set(RD, Last::Zero, None);
            }
            Flow::Next
        } else {
            Flow::Halt
        }
    }

    fn jump(&mut self, target: Option<Address>) -> Flow {
        target.map_or(Flow::Away, |target| {
            self.machine.pc = target;
            Flow::Jump
        })
    }

    fn forget_caller_saved(&mut self) {
        self.machine.registers[CALLER_SAVED].fill(None);
    }

    fn compute_with_immediate(&mut self) {
        let word = self.word;
        match word.field(23, 3) {
            // `adr` and `adrp`
            0b000 | 0b001 => {
                let shift = if word.bit(31) { 12 } else { 0 };
                let distance = word.signed(5, 19) << 2 | i64::from(word.field(29, 2));
                let address = (self.at.0 >> shift).wrapping_add_signed(distance) << shift;
                self.set(RD, Last::Zero, Some(address));
            }
            0b010 => {
                let immediate = u64::from(word.field(10, 12)) << (12 * word.field(22, 1));
                self.add(Last::Sp, Some(immediate));
            }
            0b100 => {
                let last = if word.field(29, 2) == 0b11 { Last::Zero } else { Last::Sp };
                self.combine(last, bit_mask(word));
            }
            // `movn`, `movz` and `movk`
            0b101 => {
                let shift = 16 * word.field(21, 2);
                let part = u64::from(word.field(5, 16)) << shift;
                let value = match word.field(29, 2) {
                    0b00 => Some(!part),
                    0b10 => Some(part),
                    _ => self.get(RD, Last::Zero).map(|old| old & !(0xffff << shift) | part),
                };
                self.set_result(Last::Zero, value);
            }
            _ => self.set(RD, Last::Zero, None),
        }
    }

    fn compute_with_registers(&mut self) {
        let (word, operand) = (self.word, self.get(RM, Last::Zero));
        // Only a shift to the left is followed.
        let shifted = operand.filter(|_| word.field(22, 2) == 0).map(|it| it << word.field(10, 6));
        match word.field(24, 5) {
            0b01010 => {
                self.combine(Last::Zero, shifted.map(|it| if word.bit(21) { !it } else { it }))
            }
            0b01011 if word.bit(21) => {
                let extended = operand.map(|it| extend(it, word.field(13, 3)) << word.field(10, 3));
                self.add(Last::Sp, extended);
            }
            0b01011 => self.add(Last::Zero, shifted),
            // `ccmp` and `ccmn` have flags where others have their result.
            _ if word.field(21, 8) == 0b1101_0010 => {}
            // `pacia`, `autia`, `xpaci` and their kin
            _ if word.is(0xffff_0000, 0xdac1_0000) => {}
            _ => self.set(RD, Last::Zero, None),
        }
    }

    /// `add` or `sub`. One that sets the flags cannot write the stack pointer.
    fn add(&mut self, last: Last, operand: Option<u64>) {
        let operation = if self.word.bit(30) { u64::wrapping_sub } else { u64::wrapping_add };
        let result = self.get(RN, last).zip(operand).map(|(left, right)| operation(left, right));
        self.set_result(if self.word.bit(29) { Last::Zero } else { last }, result);
    }

    /// `and`, `orr` or `eor`.
    fn combine(&mut self, last: Last, operand: Option<u64>) {
        let operands = self.get(RN, Last::Zero).zip(operand);
        let result = operands.map(|(left, right)| match self.word.field(29, 2) {
            0b01 => left | right,
            0b10 => left ^ right,
            _ => left & right,
        });
        self.set_result(last, result);
    }

    /// Few of these write a general register.
    fn compute_with_vectors(&mut self) {
        let word = self.word;
        let is_conversion = word.is(0x5f20_fc00, 0x1e20_0000) || word.is(0x5f20_0000, 0x1e00_0000);
        // `scvtf`, `ucvtf`, and `fmov` to a vector register.
        let converts_to_vector = matches!(word.field(16, 3), 2 | 3 | 7);
        let moves_element = word.is(0xbfe0_ec00, 0x0e00_2c00);
        let counts_elements = word.is(0xff20_e000, 0x0420_e000);
        if word.is(0xff20_f000, 0x0420_5000) {
            // `addvl` and `addpl`, by a length that the core does not give.
            self.set(RD, Last::Sp, None);
        } else if is_conversion && !converts_to_vector || moves_element || counts_elements {
            self.set(RD, Last::Zero, None);
        }
    }

    /// Loads and stores.
    fn transfer(&mut self) {
        let word = self.word;
        match (word.field(28, 2), word.bit(26)) {
            (0b11, _) => self.transfer_one(),
            (0b10, _) => self.transfer_pair(),
            (0b01, false) if !word.bit(24) => {
                let is_word = word.field(30, 2) == 1;
                let value = self.machine.load(self.label(5, 19)).filter(|_| is_word);
                self.set(RD, Last::Zero, value);
            }
            (0b01, true) => {}
            (0b00, true) => self.transfer_vectors(),
            // Atomic and ordered accesses build no frames.
            _ => {
                let has_second_result = !word.bit(24) && (word.bit(21) || !word.bit(23));
                self.set(RD, Last::Zero, None);
                if has_second_result {
                    self.set(RM, Last::Zero, None);
                }
            }
        }
    }

    fn transfer_one(&mut self) {
        let word = self.word;
        let (is_vector, size, operation) = (word.bit(26), word.field(30, 2), word.field(22, 2));
        let scale = if is_vector { size | (operation & 2) << 1 } else { size };
        let address = match (word.bit(24), word.bit(21), word.field(10, 2)) {
            (true, ..) => self.address(Some(i64::from(word.field(10, 12)) << scale), Index::None),
            (_, false, mode) => self.address(Some(word.signed(12, 9)), Index::of(mode)),
            (_, true, 0b10) => {
                let shift = scale * word.field(12, 1);
                let index = self.get(RM, Last::Zero).map(|it| extend(it, word.field(13, 3)));
                self.address(index.map(|it| (it << shift).cast_signed()), Index::None)
            }
            // An atomic update, or an authenticated load.
            _ => return self.set(RD, Last::Zero, None),
        };
        let is_prefetch = !is_vector && size == 3 && operation == 2;
        let is_load = if is_vector { word.bit(22) } else { operation != 0 };
        if !is_prefetch {
            self.access(RD, address, 1 << scale, is_load);
        }
    }

    fn transfer_pair(&mut self) {
        let word = self.word;
        let bytes = 4 << if word.bit(26) { word.field(30, 2) } else { word.field(31, 1) };
        let distance = word.signed(15, 7) * i64::from(bytes);
        let address = self.address(Some(distance), Index::of(word.field(23, 2)));
        self.access(RD, address, bytes, word.bit(22));
        self.access(RT2, address.map(|first| first + bytes.into()), bytes, word.bit(22));
    }

    /// `ld1`, `st1` and their kin, by which stubs save the vector registers.
    fn transfer_vectors(&mut self) {
        let word = self.word;
        let count: Option<u32> = match word.field(12, 4) {
            // Single elements.
            _ if word.bit(24) => None,
            0b0000 | 0b0010 => Some(4),
            0b0100 | 0b0110 => Some(3),
            0b1000 | 0b1010 => Some(2),
            _ => Some(1),
        };
        let bytes = count.map(|count| count * (8 << word.field(30, 1)));
        let distance = match word.field(RM, 5) as usize {
            _ if !word.bit(23) => Some(0),
            SP => bytes.map(i64::from),
            _ => self.get(RM, Last::Zero).map(u64::cast_signed),
        };
        let address = self.address(distance, Index::After);
        self.access(RD, address, bytes.unwrap_or(8), word.bit(22));
    }

    /// Where an access at `distance` from the base register goes. It moves the base if `index` says so.
    fn address(&mut self, distance: Option<i64>, index: Index) -> Option<Address> {
        let base = self.get(RN, Last::Sp);
        let moved = base.zip(distance).map(|(base, distance)| base.wrapping_add_signed(distance));
        if index != Index::None {
            self.set(RN, Last::Sp, moved);
        }
        (if index == Index::After { base } else { moved }).map(Address)
    }

    /// Only whole words of general registers are known.
    fn access(&mut self, field: u32, address: Option<Address>, bytes: u32, is_load: bool) {
        let is_general = !self.word.bit(26);
        let is_word = is_general && bytes == 8;
        match (is_load, address) {
            (true, _) if is_general => {
                let value = address.filter(|_| is_word).and_then(|at| self.machine.load(at));
                self.set(field, Last::Zero, value);
            }
            (false, Some(at)) if is_word => self.machine.store(at, self.get(field, Last::Zero)),
            (false, Some(at)) => (0..bytes.div_ceil(8))
                .for_each(|word| self.machine.store(Address(at.0 & !7).word(word.into()), None)),
            _ => {}
        }
    }
}

/// When a load or a store moves its base register.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Index {
    None,
    Before,
    After,
}

impl Index {
    fn of(mode: u32) -> Self {
        match mode {
            0b01 => Self::After,
            0b11 => Self::Before,
            _ => Self::None,
        }
    }
}

/// `option` gives the width of the low part that counts, and whether it has a sign.
fn extend(value: u64, option: u32) -> u64 {
    let unused = 64 - (8 << (option & 3));
    match option & 4 {
        0 => value << unused >> unused,
        _ => ((value << unused).cast_signed() >> unused).cast_unsigned(),
    }
}

/// The immediate of a logical instruction: a run of ones, repeated at some period and rotated.
fn bit_mask(word: Word) -> Option<u64> {
    let period = 1 << (word.field(22, 1) << 6 | word.field(10, 6) ^ 0x3f).checked_ilog2()?;
    let ones = u64::MAX >> (63 - word.field(10, 6) % period);
    let repeated = (0..64).step_by(period as usize).fold(0, |all, at| all | ones << at);
    Some(repeated.rotate_right(word.field(16, 6)))
}
