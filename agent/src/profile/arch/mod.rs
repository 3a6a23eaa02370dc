//! What differs between CPU architectures: pointers, registers, frames, and machine code.

mod aarch64;
mod machine;
mod name;
mod x86_64;

pub(crate) use machine::{Context, Flow, Machine, SignalFrame};
pub use name::{Architecture, UnknownArchitecture};

use super::Layout;
use crate::error::Error;
use crate::space::{Address, AddressSpace};

/// The note, and the register set, of the floating-point registers on every architecture.
pub(crate) const NT_FPREGSET: u32 = 2;

/// One architecture.
#[derive(Debug)]
pub(crate) struct Arch {
    pub name: Architecture,
    pub elf: Elf,
    pub pointers: PointerFormat,
    /// The first release that has ZGC on it.
    pub(super) first_release: u32,
    /// The numbers of offset bits that pointers can have, the likeliest first.
    pub offset_bits: fn(Layout) -> Vec<u32>,
    /// The rows that take the place of those in `unexported.txt`.
    pub(super) unexported: &'static str,
    pub registers: RegisterFile,
    pub frame: FrameSlots,
    /// Whether a C function keeps its caller's frame pointer and its return address at the end of
    /// its frame, as Java code does. If not, they are at the start.
    pub links_end_c_frames: bool,
    signs_return_addresses: bool,
    /// Every value in an nmethod's code that may be the guard of its entry barrier, in order.
    pub entry_guards: fn(&[u8]) -> Vec<u32>,
    /// Every word in an nmethod's code that may be a reference, with its offset.
    pub immediates: fn(&[u8]) -> Vec<(u64, u64)>,
    /// The signal frame whose `ucontext_t` is at this address, if one is.
    pub signal_frame: fn(&AddressSpace, Address) -> Option<SignalFrame>,
    /// Bytes to that from where the stack pointer stands when the handler has returned.
    signal_context: u64,
    /// These three are behind the methods of a [`Machine`].
    step: fn(&mut Machine<'_>) -> Flow,
    return_at_once: fn(&mut Machine<'_>) -> Option<()>,
    follows_call: fn(&AddressSpace, Address) -> bool,
}

/// Its numbers in ELF files.
#[derive(Debug)]
pub(crate) struct Elf {
    pub machine: u16,
    /// The type of the relocation that adds a library's load address.
    pub relative_relocation: u64,
    /// The notes that a thread can have besides its general and floating-point registers.
    #[allow(dead_code, reason = "only Linux has snapshots")]
    pub more_registers: &'static [u32],
    /// The notes that hold the vector registers, the fullest first.
    vectors: &'static [u32],
}

/// How generational ZGC joins an address to the 16 bits of its colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PointerFormat {
    /// Whether the one Remapped bit that counts is clear and the other three are set.
    pub has_inverted_remap_bits: bool,
    /// The address lies just above the Remapped bit that counts, but is shifted by at least this.
    pub least_shift: u8,
}

/// A register, by HotSpot's numbering, which counts 32-bit halves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Register(pub u32);

/// The registers that the agent has to know.
#[derive(Debug)]
pub(crate) struct RegisterFile {
    /// Indexes among those that the kernel saves for a thread.
    pub pc: usize,
    pub sp: usize,
    pub fp: usize,
    /// Generated code keeps the `JavaThread` in it.
    pub thread: usize,
    /// The interpreter keeps the address of the current bytecode in it.
    pub bytecode: usize,
    /// At the entry of an interpreted method, one of these has the caller's stack pointer.
    pub sender_sp: &'static [usize],
    /// On the way to an exception's handler, it has the return address of the call that threw.
    pub throwing_pc: usize,
    /// How many of those, from the first on, can hold a reference.
    pub general: usize,
    /// The frame pointer. Every frame saves it, and compiled code uses it like any other register.
    pub frame_pointer: Register,
    /// Where compiled Java code passes arguments.
    pub arguments: &'static [Register],
    /// How many floating-point arguments it passes in registers of their own.
    pub float_arguments: usize,
    /// The first word of each vector register, from the kernel's record of them. Compiled code
    /// keeps references there when it runs out of general registers.
    pub vectors: fn(&[u8]) -> Vec<u64>,
}

/// Where frames keep what, in words from the frame pointer.
#[derive(Debug)]
pub(crate) struct FrameSlots {
    pub sender_sp: i64,
    /// The top of the operand stack during a call to Java code; else 0.
    pub last_sp: i64,
    pub method: i64,
    pub mirror: i64,
    pub locals: i64,
    pub bytecode: i64,
    /// The monitors lie below this slot, and the operands below them.
    pub monitor_top: i64,
    /// Of a native method: its class if it is static, and later its result. If releases differ,
    /// those that do not use one of these have 0 or an address of code there.
    pub oop_temp: &'static [i64],
    /// Of an entry frame: the address of its `JavaCallWrapper`.
    pub call_wrapper: i64,
}

impl Arch {
    /// That of the core.
    pub(crate) fn of(space: &AddressSpace) -> Result<&'static Self, Error> {
        let mut all = Architecture::ALL.iter().copied().map(Self::named);
        let known = all.find(|arch| arch.elf.machine == space.machine());
        known.ok_or_else(|| Error::Architecture(format!("ELF machine {}", space.machine())))
    }

    pub(crate) fn named(name: Architecture) -> &'static Self {
        match name {
            Architecture::X86_64 => &x86_64::ARCH,
            Architecture::Aarch64 => &aarch64::ARCH,
        }
    }

    /// The one that the agent runs on.
    #[allow(dead_code, reason = "only Linux has snapshots")]
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    pub(crate) fn host() -> &'static Self {
        if cfg!(target_arch = "x86_64") { &x86_64::ARCH } else { &aarch64::ARCH }
    }

    /// The address in a word that holds a return address. A signature takes the bits above the
    /// address space, whose top the main thread's stack shows even where no note does.
    pub(crate) fn return_address(&self, space: &AddressSpace, word: u64) -> Address {
        Address(if self.signs_return_addresses { word & space.address_mask() } else { word })
    }
}
