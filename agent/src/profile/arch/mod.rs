//! What differs between CPU architectures: registers, the slots of frames, and machine code.

mod machine;
mod x86_64;

pub(crate) use machine::{Context, Flow, Machine, SignalFrame};

use crate::error::Error;
use crate::space::{Address, AddressSpace};

/// One architecture.
#[derive(Debug)]
pub(crate) struct Arch {
    /// Its `e_machine` in an ELF header.
    machine: u16,
    pub registers: RegisterFile,
    pub frame: FrameSlots,
    /// Every value in an nmethod's code that may be the guard of its entry barrier, in order.
    pub entry_guards: fn(&[u8]) -> Vec<u32>,
    /// Every word in an nmethod's code that may be a reference, with its offset.
    pub immediates: fn(&[u8]) -> Vec<(u64, u64)>,
    /// The signal frame whose `ucontext_t` is at this address, if one is. That is where the stack
    /// pointer stands when the handler has returned.
    pub signal_frame: fn(&AddressSpace, Address) -> Option<SignalFrame>,
    /// These three are behind the methods of a [`Machine`].
    step: fn(&mut Machine<'_>) -> Flow,
    return_at_once: fn(&mut Machine<'_>) -> Option<()>,
    follows_call: fn(&AddressSpace, Address) -> bool,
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
    /// At the entry of an interpreted method, it has the caller's stack pointer.
    pub sender_sp: usize,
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
    /// Of a native method: its class if it is static, and later its result.
    pub oop_temp: i64,
    /// Of an entry frame: the address of its `JavaCallWrapper`.
    pub call_wrapper: i64,
}

impl Arch {
    pub(super) fn of(machine: u16) -> Result<&'static Self, Error> {
        let known = [&x86_64::ARCH].into_iter().find(|arch| arch.machine == machine);
        known.ok_or_else(|| Error::Architecture(format!("ELF machine {machine}")))
    }
}
