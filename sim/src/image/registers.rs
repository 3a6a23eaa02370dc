//! The registers of a running thread, and the signal frame that holds those of a crashed one.

use super::frames::Link;
use super::native_code::LOCALS_BYTES;
use super::process::Process;
use super::stack::{SIGNAL_FRAMES, Stack};
use crate::code::{Register, Site};
use crate::heap::{
    Activation, Frame, Interruption, Offset, Place, Point, RootKind, SignalStack, Thread,
};

/// The bytes below the stack pointer that a signal leaves alone.
const RED_ZONE: u64 = 128;

/// The registers of x86-64, by number. Of a vector register only the lowest word is used.
#[derive(Clone, Debug, Default)]
pub(crate) struct Registers {
    pub pc: u64,
    pub general: [u64; 16],
    vector: [u64; 16],
}

impl Registers {
    /// Those of a thread that is outside generated code.
    pub(super) fn native(pc: u64, sp: u64) -> Self {
        let mut registers = Self { pc, ..Self::default() };
        registers.set(Register::RSP, sp);
        registers
    }

    pub(super) fn set(&mut self, register: Register, value: u64) {
        *self.slot(register) = value;
    }

    fn slot(&mut self, register: Register) -> &mut u64 {
        match register {
            Register::General(number) => &mut self.general[usize::from(number)],
            Register::Vector(number) => &mut self.vector[usize::from(number)],
        }
    }

    fn sp(&mut self) -> u64 {
        *self.slot(Register::RSP)
    }

    /// Puts `value` into the first of `choices` that holds nothing, if there is one.
    fn lend(&mut self, choices: impl IntoIterator<Item = Register>, value: u64) {
        let free = choices.into_iter().find(|&register| *self.slot(register) == 0);
        free.into_iter().for_each(|register| self.set(register, value));
    }

    /// The vector registers as `fxsave` stores them.
    pub(crate) fn floating_point(&self) -> Vec<u8> {
        const XMM0: usize = 160;
        let mut bytes = vec![0; 512];
        for (slot, value) in bytes[XMM0..].chunks_mut(16).zip(self.vector) {
            slot[..8].copy_from_slice(&value.to_le_bytes());
        }
        bytes
    }
}

impl Process<'_> {
    /// The registers of a running top frame, but for those that hold its slots.
    pub(super) fn registers_at(
        &mut self,
        thread: &Thread,
        frame: &Frame,
        at: &Activation,
        point: Point,
        caller: Link,
    ) -> Registers {
        let mut registers = Registers::native(self.places.code.interpreter + 0x100, at.sp);
        registers.set(Register::R15, thread.address);
        let Some(code) = frame.code() else {
            // The frame's own copy of the bytecode pointer is only brought up to date for a call.
            let slot = at.fp - 8 * self.heap.arch.interpreted.bytecode;
            self.memory.put_u64(slot, self.bytecode_pointer(frame, Site::Elsewhere));
            registers.set(Register::R13, self.bytecode_pointer(frame, at.site));
            registers.set(Register::R14, at.locals);
            registers.set(Register::RBP, at.fp);
            let is_cached = at.slots.contains(&Place::Register(Register::RAX));
            registers.set(Register::RSP, at.sp + 8 * u64::from(is_cached));
            return registers;
        };
        let place = &self.places.code.nmethods[code.0];
        let (pc, sp) = match point {
            Point::Body | Point::Leaf => (place.pc(place.machine.between_sites), at.sp),
            Point::Prologue => (place.pc(place.machine.pushed_rbp), at.fp),
            Point::Epilogue => (place.pc(place.machine.popped_rbp), at.fp + 8),
            Point::Dispatch => (self.places.code.dispatch, at.fp + 8),
        };
        registers.pc = pc;
        registers.set(Register::RSP, sp);
        registers.set(Register::RBP, caller.fp);
        registers
    }

    /// The registers that the kernel records for a thread.
    pub(super) fn last_registers(&mut self, thread: &Thread, stack: &Stack) -> Registers {
        let native = Registers::native(self.native_pc(), stack.native_sp());
        let Some(interruption) = &thread.interruption else { return native };
        let mut registers = stack.registers.clone().unwrap_or(native);
        if let Some((top, at)) = stack.frames.last().zip(interruption.point) {
            if !at.has_frame() {
                // The caller's rbp is still there, or back already.
                registers.set(Register::RBP, self.memory.word(top.fp));
            }
            if at == Point::Leaf {
                let leaf = self.native_code().in_leaf;
                self.call_native(&mut registers, leaf, 0);
            }
            self.add_leftovers(thread, interruption, &mut registers);
        }
        let end = match interruption.crash {
            None => return registers,
            Some(SignalStack::Own) => registers.sp() - RED_ZONE,
            Some(SignalStack::Alternate) => {
                self.c_heap.take_aligned(SIGNAL_FRAMES, 16) + SIGNAL_FRAMES
            }
        };
        let alternate = (interruption.crash == Some(SignalStack::Alternate)).then_some(end);
        let frame = self.write_signal_frame(end, alternate, &registers);
        // The kernel has made it look as if the restorer had called the handler.
        let code = self.native_code();
        let mut handler = Registers::native(code.restorer, frame + 8);
        handler.set(Register::RBP, *registers.slot(Register::RBP));
        self.call_native(&mut handler, code.in_handler, LOCALS_BYTES);
        self.call_native(&mut handler, code.in_abort, LOCALS_BYTES);
        handler
    }

    /// Pushes the frame of a C function that has got to `pc`.
    fn call_native(&mut self, registers: &mut Registers, pc: u64, locals: u64) {
        let fp = registers.sp() - 16;
        let caller = [std::mem::replace(registers.slot(Register::RBP), fp), registers.pc];
        self.memory.put_words(fp, &caller);
        registers.set(Register::RSP, fp - locals);
        registers.pc = pc;
    }

    /// Adds the addresses that no slot of a frame holds: of dead objects, and of work in hand.
    fn add_leftovers(&mut self, thread: &Thread, what: &Interruption, registers: &mut Registers) {
        let heap = self.heap;
        let bits = |offset: Offset| heap.root_bits(heap.is_plain(RootKind::Frame), Some(offset));
        // No slot is ever put into r10 or r12.
        let general = || [10, 12].into_iter().chain(Register::ALLOCATABLE).map(Register::General);
        if let Some(unfinished) = what.unfinished {
            for offset in [unfinished.offset].into_iter().chain(unfinished.original) {
                registers.lend(general(), bits(offset));
            }
            if unfinished.original.is_none() {
                let (tlab, start) =
                    (self.at(thread.address, "Thread::_tlab"), bits(unfinished.offset));
                self.set(tlab, "ThreadLocalAllocBuffer::_start", start);
                self.set(tlab, "ThreadLocalAllocBuffer::_top", start + unfinished.size);
                self.set(tlab, "ThreadLocalAllocBuffer::_end", start + unfinished.size);
            }
        }
        for (index, &object) in what.dead.iter().enumerate() {
            let value = bits(heap.graph.offset(object));
            match index % 3 {
                0 => registers.lend(general(), value),
                1 => registers.lend((0..Register::VECTORS).map(Register::Vector), value),
                _ => self.memory.put_u64(registers.sp() - 64, value),
            }
        }
    }

    /// Writes what the kernel pushes below `end` for a SIGSEGV, and gives the address of that.
    fn write_signal_frame(
        &mut self,
        end: u64,
        alternate: Option<u64>,
        registers: &Registers,
    ) -> u64 {
        /// The general registers in the order of a `sigcontext`.
        const ORDER: [usize; 16] = [8, 9, 10, 11, 12, 13, 14, 15, 7, 6, 5, 3, 2, 0, 1, 4];
        const FRAME_BYTES: u64 = 440;
        const CONTEXT_FLAGS: u64 = 6;
        const CPU_FLAGS: u64 = 0x1_0246;
        const SEGMENTS: u64 = 0x002b_0000_0000_0033;
        /// A read by a user of a page that is not there.
        const PAGE_FAULT: [u64; 2] = [4, 14];
        const FAULT_ADDRESS: u64 = 0x10;
        /// `si_signo` and `si_code`: SIGSEGV and SEGV_MAPERR.
        const SIGNAL: [u64; 2] = [11, 1];

        let restorer = self.native_code().restorer;
        let floating_point = (end - 512) & !63;
        self.memory.put(floating_point, &registers.floating_point());
        let frame = ((floating_point - FRAME_BYTES) & !15) - 8;
        let stack = alternate.map_or([0, 2, 0], |end| [end - SIGNAL_FRAMES, 0, SIGNAL_FRAMES]);
        let words = [
            &[restorer, CONTEXT_FLAGS, 0][..],
            &stack,
            &ORDER.map(|number| registers.general[number]),
            &[registers.pc, CPU_FLAGS, SEGMENTS],
            &PAGE_FAULT,
            &[0, FAULT_ADDRESS, floating_point],
            // Reserved words, and the mask of signals.
            &[0; 9],
            &SIGNAL,
            &[FAULT_ADDRESS],
        ];
        self.memory.put_words(frame, &words.concat());
        frame
    }
}
