//! The registers of x86-64, and where stubs save them.

use crate::layout::{Arch, Profile};

/// A register, by its number in machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Register {
    General(u8),
    Vector(u8),
}

impl Register {
    pub const RAX: Self = Self::General(0);
    pub const RSP: Self = Self::General(4);
    /// The one register that a Java method saves for its caller.
    pub const RBP: Self = Self::General(5);
    /// The interpreter's bytecode pointer and its locals.
    pub const R13: Self = Self::General(13);
    pub const R14: Self = Self::General(14);
    /// The current `JavaThread`.
    pub const R15: Self = Self::General(15);
    /// Those that compiled Java code takes its arguments in.
    pub const ARGUMENTS: [u8; 6] = [6, 2, 1, 8, 9, 7];
    /// Those that the compilers here keep values in.
    pub const ALLOCATABLE: [u8; 11] = [3, 14, 0, 11, 6, 13, 1, 9, 2, 7, 8];
    pub const VECTORS: u8 = 16;

    /// Its `VMReg`, which counts in halves of a word.
    pub fn vm_reg(self, profile: &Profile) -> u32 {
        const HALVES_IN_A_VECTOR: u32 = 16;
        match self {
            Self::General(number) => 2 * u32::from(number),
            Self::Vector(number) => {
                profile.execution.first_vector + HALVES_IN_A_VECTOR * u32::from(number)
            }
        }
    }
}

/// Where a compiled frame keeps a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    /// So many words above its stack pointer. Its stack arguments lie past its end.
    Stack(u32),
    Register(Register),
}

impl Location {
    pub fn vm_reg(self, profile: &Profile) -> u32 {
        match self {
            Self::Stack(word) => Arch::X86_64.first_stack_slot(profile.version.feature) + 2 * word,
            Self::Register(register) => register.vm_reg(profile),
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
    /// C2's way into the VM, which saves rbp alone.
    C2Runtime,
}

impl Stub {
    pub const ALL: [Self; 4] = [Self::Safepoint, Self::Resolve, Self::C1Runtime, Self::C2Runtime];

    /// The words of its frame, with the return address.
    pub fn frame_words(self) -> u32 {
        match self {
            Self::Safepoint | Self::Resolve => 356,
            Self::C1Runtime => 144,
            Self::C2Runtime => 2,
        }
    }

    /// The word of its frame in which it saves `register`. As in any frame, rbp is not listed.
    pub fn saves(self, register: Register) -> Option<u32> {
        let (rax, xmm0, stride) = match self {
            Self::Safepoint | Self::Resolve => (351, 20, 2),
            Self::C1Runtime => (141, 0, 1),
            Self::C2Runtime => return None,
        };
        match register {
            Register::RSP | Register::RBP => None,
            Register::General(number) => Some(rax - u32::from(number)),
            Register::Vector(number) => Some(xmm0 + stride * u32::from(number)),
        }
    }

    /// Each register that it saves, with its word.
    pub fn saved(self) -> impl Iterator<Item = (Register, u32)> {
        let all =
            (0..16).map(Register::General).chain((0..Register::VECTORS).map(Register::Vector));
        all.filter_map(move |register| Some((register, self.saves(register)?)))
    }
}
