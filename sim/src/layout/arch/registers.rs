//! Registers: what each is for, what a thread has in them, and where stubs save them.

use super::Since;
use crate::layout::Profile;

/// A register, by its number in machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Register {
    General(u8),
    Vector(u8),
}

/// What HotSpot uses each register for.
#[derive(Debug)]
pub(crate) struct RegisterFile {
    pub sp: Register,
    /// The one register that a Java method saves for its caller.
    pub fp: Register,
    /// Where a call leaves the return address, unless that is on the stack.
    pub link: Option<Register>,
    /// A method's result, and the interpreter's top operand.
    pub result: Register,
    /// The current `JavaThread`.
    pub thread: Register,
    /// The interpreter's bytecode pointer and its locals.
    pub bytecode: Register,
    pub locals: Register,
    /// Those that compiled Java code takes its arguments in.
    pub arguments: &'static [u8],
    /// Those that the compilers here keep values in, and two that they never do.
    pub allocatable: &'static [u8],
    pub scratch: [u8; 2],
    pub vectors: u8,
    /// The `VMReg` of the first vector register, and how many each takes.
    pub vector_numbers: Since<(u32, u32)>,
    /// `VMRegImpl::stack0`: the `VMReg` of the first stack slot.
    pub first_stack_slot: Since<u32>,
    /// What the stubs save that stop at a safepoint or link a call, and what C1's do.
    pub full_save: SaveArea,
    pub c1_save: SaveArea,
    /// How many halves of a saved register an oop map lists.
    pub mapped_halves: u32,
}

/// The frame of a stub that saves registers.
#[derive(Debug)]
pub(crate) struct SaveArea {
    /// With the return address.
    pub words: u32,
    /// The word that its oop map gives for a register, if any.
    pub word_of: fn(Register) -> Option<u32>,
}

impl Register {
    /// Its `VMReg`, which counts in halves of a word.
    pub fn vm_reg(self, profile: &Profile) -> u32 {
        let (first, each) = profile.arch.registers.vector_numbers.at(profile);
        match self {
            Self::General(number) => 2 * u32::from(number),
            Self::Vector(number) => first + each * u32::from(number),
        }
    }
}

/// What a thread has in its registers. Of a vector register only the lowest word is used.
#[derive(Clone, Debug, Default)]
pub(crate) struct Registers {
    pub pc: u64,
    pub(super) general: [u64; 32],
    pub(super) vector: [u64; 32],
}

impl RegisterFile {
    /// The registers of a thread that has nothing in them but its place.
    pub fn at(&self, pc: u64, sp: u64) -> Registers {
        let mut registers = Registers { pc, ..Registers::default() };
        registers[self.sp] = sp;
        registers
    }
}

impl std::ops::Index<Register> for Registers {
    type Output = u64;

    fn index(&self, register: Register) -> &u64 {
        match register {
            Register::General(number) => &self.general[usize::from(number)],
            Register::Vector(number) => &self.vector[usize::from(number)],
        }
    }
}

impl std::ops::IndexMut<Register> for Registers {
    fn index_mut(&mut self, register: Register) -> &mut u64 {
        match register {
            Register::General(number) => &mut self.general[usize::from(number)],
            Register::Vector(number) => &mut self.vector[usize::from(number)],
        }
    }
}

/// Generated code between a compiled method and the VM.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stub {
    /// The handler of a safepoint poll.
    Safepoint,
    /// Links a call, whose arguments wait in the registers that it saves.
    Resolve,
    /// C1's way into the VM.
    C1Runtime,
    /// C2's way into the VM, which saves the frame pointer alone.
    C2Runtime,
}

impl Stub {
    pub const ALL: [Self; 4] = [Self::Safepoint, Self::Resolve, Self::C1Runtime, Self::C2Runtime];

    fn area(self, file: &RegisterFile) -> &SaveArea {
        match self {
            Self::Safepoint | Self::Resolve => &file.full_save,
            Self::C1Runtime => &file.c1_save,
            Self::C2Runtime => &SaveArea { words: 2, word_of: |_| None },
        }
    }

    /// The words of its frame, with the return address.
    pub fn frame_words(self, file: &RegisterFile) -> u32 {
        self.area(file).words
    }

    /// The word of its frame that its oop map gives for `register`.
    pub fn saves(self, file: &RegisterFile, register: Register) -> Option<u32> {
        (self.area(file).word_of)(register)
    }

    /// Each register in its oop map, with its word.
    pub fn saved(self, file: &RegisterFile) -> impl Iterator<Item = (Register, u32)> {
        let all = (0..32).map(Register::General).chain((0..file.vectors).map(Register::Vector));
        all.filter_map(move |register| Some((register, self.saves(file, register)?)))
    }
}
