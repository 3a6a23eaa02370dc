//! Notes, signal frames and C functions on x86-64.

use std::ops::Range;

use super::{MACHINE, RBP, RSP, X86_64};
use crate::layout::arch::kernel::{FAULT_ADDRESS, SIGNAL_INFO, bytes_of, signal_stack, widened};
use crate::layout::arch::{Kernel, NativeCode, Registers, SignalFrame};

/// `push rbp` and `mov rbp, rsp`, with which each function starts.
const PROLOGUE: [u8; 4] = [0x55, 0x48, 0x89, 0xe5];
/// `sub rsp, 0x100`
const MAKE_ROOM: [u8; 7] = [0x48, 0x81, 0xec, 0, 1, 0, 0];

/// The rest of the leaf function.
const LEAF: &[&[u8]] = &[
    &[0x53],                         // push rbx
    &[0x48, 0x83, 0xe4, 0xf0],       // and rsp, -16
    &[0x48, 0x83, 0xec, 0x20],       // sub rsp, 32
    &[0x48, 0x89, 0x7c, 0x24, 0x08], // mov [rsp + 8], rdi
    &[0xc6, 0x04, 0x24, 0x00],       // mov byte [rsp], 0
    &[0x48, 0x8d, 0x44, 0x24, 0x08], // lea rax, [rsp + 8]
    &[0x48, 0x8b, 0x00],             // mov rax, [rax]
    &[0x0f, 0xb6, 0xc8],             // movzx ecx, al
    &[0x00, 0x0c, 0x24],             // add [rsp], cl
    &[0xeb, 0x00],                   // jmp to the next
    &[0x48, 0x8d, 0x65, 0xf8],       // lea rsp, [rbp - 8]
    &[0x5b, 0xc9, 0xc3],             // pop rbx, leave, ret
];

impl Kernel for X86_64 {
    fn general(&self, registers: &Registers) -> Vec<u64> {
        /// The index in a `user_regs_struct` of each general register, and of rip.
        const PLACES: [usize; 16] = [10, 11, 12, 5, 19, 4, 13, 14, 9, 8, 7, 6, 3, 2, 1, 0];
        const RIP: usize = 16;
        let mut words = vec![0; 27];
        PLACES.iter().zip(registers.general).for_each(|(&place, value)| words[place] = value);
        words[RIP] = registers.pc;
        words
    }

    /// As `fxsave` stores them.
    fn floating_point(&self, registers: &Registers) -> Vec<u8> {
        bytes_of(&[&[0; 20][..], &widened(&registers.vector[..16]), &[0; 12]].concat())
    }

    fn signal_room(&self) -> u64 {
        4096
    }

    fn signal_frame(
        &self,
        registers: &Registers,
        alternate: Option<Range<u64>>,
        restorer: u64,
    ) -> SignalFrame {
        /// The bytes below the stack pointer that a signal leaves alone.
        const RED_ZONE: u64 = 128;
        /// The general registers in the order of a `sigcontext`.
        const ORDER: [usize; 16] = [8, 9, 10, 11, 12, 13, 14, 15, 7, 6, 5, 3, 2, 0, 1, 4];
        const FRAME_BYTES: u64 = 440;
        const SAVED_SP: u64 = 168;
        const CONTEXT_FLAGS: u64 = 6;
        const CPU_FLAGS: u64 = 0x1_0246;
        const SEGMENTS: u64 = 0x002b_0000_0000_0033;
        /// A read by a user of a page that is not there.
        const PAGE_FAULT: [u64; 2] = [4, 14];

        let end = alternate.as_ref().map_or(registers[RSP] - RED_ZONE, |stack| stack.end);
        let floating_point = (end - 512) & !63;
        let address = ((floating_point - FRAME_BYTES) & !15) - 8;
        let words = [
            &[restorer, CONTEXT_FLAGS, 0][..],
            &signal_stack(&alternate),
            &ORDER.map(|number| registers.general[number]),
            &[registers.pc, CPU_FLAGS, SEGMENTS],
            &PAGE_FAULT,
            &[0, FAULT_ADDRESS, floating_point],
            // Reserved words, and the mask of signals.
            &[0; 9],
            &SIGNAL_INFO,
        ];
        let mut bytes = bytes_of(&words.concat());
        bytes.resize((floating_point - address) as usize, 0);
        bytes.extend(self.floating_point(registers));
        let mut caller = MACHINE.registers.at(restorer, address + 8);
        caller[RBP] = registers[RBP];
        SignalFrame { address, bytes, saved_sp: address + SAVED_SP, caller }
    }

    fn native_code(&self, _: bool) -> NativeCode {
        // `mov rax, 15` and `syscall`
        let mut bytes = vec![0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05];
        let mut add = |parts: &[&[u8]]| {
            bytes.extend(parts.concat());
            bytes.len() as u64
        };
        let in_leaf = add(&[&PROLOGUE]);
        add(LEAF);
        // The `call` goes past `leave` and `ret`, and after the `syscall` comes `ud2`.
        let in_handler = add(&[&PROLOGUE, &MAKE_ROOM, &[0xe8, 2, 0, 0, 0]]);
        let in_abort = add(&[&[0xc9, 0xc3], &PROLOGUE, &MAKE_ROOM, &[0x0f, 0x05]]);
        add(&[&[0x0f, 0x0b]]);
        NativeCode { bytes, in_leaf, in_handler, in_abort }
    }
}
