//! All that depends on the processor: colour bits, registers, frames, instructions, and what the
//! kernel writes.
//!
//! Each architecture is one [`Machine`]. The rest of the simulator asks that, and never compares
//! architectures or knows a register by name.

mod aarch64;
mod assembly;
mod kernel;
mod registers;
mod x86_64;

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use super::Profile;
pub(crate) use assembly::{Assembly, Compiler, Hole, Instructions, Relocation, Shape, Stage};
pub(crate) use kernel::{Kernel, LOCALS_BYTES, NativeCode, SignalFrame};
pub(crate) use registers::{Register, RegisterFile, Registers, SaveArea, Stub};

/// A processor architecture, under Linux.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
)]
#[serde(into = "&'static str", try_from = "String")]
#[non_exhaustive]
pub enum Arch {
    /// x86-64, which the JVM calls amd64.
    #[default]
    X86_64,
    /// AArch64, which Linux calls arm64.
    Aarch64,
}

impl Arch {
    /// Every architecture, the default first.
    pub const ALL: &[Self] = &[Self::X86_64, Self::Aarch64];

    /// Its name on the command line and in files.
    pub fn name(self) -> &'static str {
        self.machine().names[0]
    }

    /// One line on what sets it apart.
    pub fn description(self) -> &'static str {
        self.machine().description
    }

    /// The widths in bits that its kernels can give a process's addresses, the default first.
    pub fn address_bits(self) -> &'static [u32] {
        self.machine().address_bits
    }

    pub(crate) fn of_elf_machine(number: u16) -> Option<Self> {
        Self::ALL.iter().copied().find(|arch| arch.machine().elf_machine == number)
    }

    pub(crate) const fn machine(self) -> &'static Machine {
        match self {
            Self::X86_64 => &x86_64::MACHINE,
            Self::Aarch64 => &aarch64::MACHINE,
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The text names no [`Arch`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no architecture {0:?}; choose from {all}", all = arch_names())]
pub struct UnknownArch(String);

fn arch_names() -> String {
    Arch::ALL.iter().map(|arch| arch.name()).collect::<Vec<_>>().join(", ")
}

impl FromStr for Arch {
    type Err = UnknownArch;

    fn from_str(text: &str) -> Result<Self, UnknownArch> {
        let wanted = text.trim().to_ascii_lowercase().replace('_', "-");
        let found = Self::ALL.iter().find(|arch| arch.machine().names.contains(&wanted.as_str()));
        found.copied().ok_or_else(|| UnknownArch(text.to_owned()))
    }
}

impl TryFrom<String> for Arch {
    type Error = UnknownArch;

    fn try_from(text: String) -> Result<Self, UnknownArch> {
        text.parse()
    }
}

impl From<Arch> for &'static str {
    fn from(arch: Arch) -> Self {
        arch.name()
    }
}

/// All that the simulator knows of one architecture.
#[derive(Debug)]
pub(crate) struct Machine {
    pub id: Arch,
    /// Our name for it, and then those that other tools have.
    names: &'static [&'static str],
    description: &'static str,
    /// Its name in the VM's version string.
    pub vm_name: &'static str,
    pub elf_machine: u16,
    /// All the machine code that a stub has: breakpoints. gdb refuses a library without any.
    pub breakpoints: [u8; 16],
    /// The oldest release that is simulated on it.
    pub first_jdk: u32,
    /// The rows by which its tables differ from those in `tables/jdk*.txt`.
    pub exported: &'static str,
    /// The rows that take the place of those in `tables/unexported.txt`.
    pub unexported: &'static str,

    address_bits: &'static [u32],
    /// How many bits of a pointer can hold the heap offset, given those of an address.
    pub offset_bits: fn(&Profile, u32) -> RangeInclusive<u32>,
    pub remap_bits: RemapBits,
    /// The first release that can sign return addresses.
    pub signs_since: Option<u32>,

    pub registers: RegisterFile,
    pub interpreted: InterpretedFrame,
    pub entry: EntryFrame,
    /// Whether an instruction can be the only home of an oop. If not, it holds a copy.
    pub has_immediate_oops: bool,
    /// The bits of a `relocInfo` that say how its instruction holds the operand, for each of
    /// [`RelocationBits`](super::execution::RelocationBits).
    pub relocation_format_bits: [u32; 2],
    pub instructions: &'static dyn Instructions,
    pub kernel: &'static dyn Kernel,
}

/// A value for each release on from which it holds, oldest first.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Since<T: 'static>(&'static [(u32, T)]);

impl<T: Copy> Since<T> {
    pub fn at(self, profile: &Profile) -> T {
        let row = self.0.iter().rfind(|(since, _)| *since <= profile.version.feature);
        row.unwrap_or(&self.0[0]).1
    }
}

/// How generational ZGC writes the four remap bits of a pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RemapBits {
    /// One is set, and the address starts right above it. One shift tests and removes the colour.
    OneSet,
    /// One is clear, and the address always starts at bit 16. A branch on that bit is the test.
    OneClear,
}

/// The slots of an interpreted frame, in words below its frame pointer.
#[derive(Debug)]
pub(crate) struct InterpretedFrame {
    pub sender_sp: u64,
    pub last_sp: u64,
    pub method: u64,
    pub method_data: u64,
    pub mirror: u64,
    pub cache: u64,
    pub locals: u64,
    pub bytecode: u64,
    /// The last of the fixed slots. Monitors start below it.
    pub monitor_top: u64,
    /// A native method's slot for its mirror or its result, in words above the frame pointer.
    pub oop_temp: Since<u64>,
    /// Present where the processor's stack pointer is not the top of the operands.
    pub aligned: Option<AlignedStack>,
}

/// An interpreter that keeps the stack pointer aligned to 16 bytes, below all the operands that a
/// method can have. Their top has a register of its own.
#[derive(Debug)]
pub(crate) struct AlignedStack {
    pub operand_top: Register,
    /// The slot that can record the stack pointer, and whether it does. If not, it is padding.
    pub extended_sp: u64,
    pub is_recorded: Since<bool>,
    /// The words that it reserves beyond a method's `max_stack`.
    pub spare_words: Since<u64>,
}

/// The frame of the call stub, in words below its frame pointer.
#[derive(Debug)]
pub(crate) struct EntryFrame {
    pub call_wrapper: u64,
    pub end: Since<u64>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_names_of_other_tools_parse_too() {
        for name in ["x86-64", "x86_64", "AMD64", "x64"] {
            assert_eq!(name.parse(), Ok(Arch::X86_64), "{name}");
        }
        for name in ["aarch64", " AArch64", "arm64"] {
            assert_eq!(name.parse(), Ok(Arch::Aarch64), "{name}");
        }
        assert!("arm".parse::<Arch>().unwrap_err().to_string().ends_with("x86-64, aarch64"));
    }
}
