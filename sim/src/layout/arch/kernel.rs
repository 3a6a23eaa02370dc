//! What Linux and its C library leave of a thread: notes, signal frames, and a few functions.

use std::fmt::Debug;
use std::ops::Range;
use std::panic::RefUnwindSafe;

use super::Registers;

/// What each C function that calls another takes for its locals.
pub(crate) const LOCALS_BYTES: u64 = 0x100;
/// The address that a crashed thread has tried to read.
pub(super) const FAULT_ADDRESS: u64 = 0x10;
/// The start of the `siginfo_t` of that: SIGSEGV, SEGV_MAPERR, and the address.
pub(super) const SIGNAL_INFO: [u64; 3] = [11, 1, FAULT_ADDRESS];

/// The few functions outside generated code in which a thread can be caught, and offsets in them.
/// They start with the `rt_sigreturn` that a signal handler returns to.
pub(crate) struct NativeCode {
    pub bytes: Vec<u8>,
    /// In a function that Java code calls without leaving an anchor, as ZGC's barriers do. It has a
    /// frame, unless there is a link register.
    pub in_leaf: u64,
    /// Where the handler's call of the function that aborts would return.
    pub in_handler: u64,
    /// Just after that function's system call.
    pub in_abort: u64,
}

/// What the kernel pushes for a SIGSEGV.
pub(crate) struct SignalFrame {
    pub address: u64,
    pub bytes: Vec<u8>,
    /// The address of the word that has the interrupted stack pointer.
    pub saved_sp: u64,
    /// Those of the restorer, as if it were about to call the handler.
    pub caller: Registers,
}

pub(crate) trait Kernel: Debug + Sync + RefUnwindSafe {
    /// The registers in an `NT_PRSTATUS` note.
    fn general(&self, registers: &Registers) -> Vec<u64>;

    /// An `NT_FPREGSET` note.
    fn floating_point(&self, registers: &Registers) -> Vec<u8>;

    /// A thread's further notes, by type. `signature` has the bits that sign a return address.
    fn more_notes(&self, _signature: u64) -> Vec<(u32, Vec<u64>)> {
        Vec::new()
    }

    /// `AT_HWCAP`, where a debugger needs it to understand those notes.
    fn capabilities(&self, _signature: u64) -> Option<u64> {
        None
    }

    /// Room for a signal frame and for its handler.
    fn signal_room(&self) -> u64;

    /// The frame on a thread's own stack, or at the end of an `alternate` one.
    fn signal_frame(
        &self,
        registers: &Registers,
        alternate: Option<Range<u64>>,
        restorer: u64,
    ) -> SignalFrame;

    fn native_code(&self, signs: bool) -> NativeCode;
}

/// A `stack_t`.
pub(super) fn signal_stack(alternate: &Option<Range<u64>>) -> [u64; 3] {
    const DISABLED: u64 = 2;
    alternate.as_ref().map_or([0, DISABLED, 0], |stack| [stack.start, 0, stack.end - stack.start])
}

pub(super) fn bytes_of(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// Vector registers of 16 bytes each, as words.
pub(super) fn widened(vectors: &[u64]) -> Vec<u64> {
    vectors.iter().flat_map(|&low| [low, 0]).collect()
}
