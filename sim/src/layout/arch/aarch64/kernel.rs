//! Notes, signal frames and C functions on AArch64.

use std::ops::Range;

use super::encoding::{self, *};
use super::{Aarch64, MACHINE};
use crate::layout::arch::kernel::{FAULT_ADDRESS, SIGNAL_INFO, bytes_of, signal_stack, widened};
use crate::layout::arch::{Kernel, LOCALS_BYTES, NativeCode, Registers, SignalFrame};

/// The zero and carry flags, as a comparison of equals leaves them.
const PSTATE: u64 = 0x6000_1000;

impl Kernel for Aarch64 {
    fn general(&self, registers: &Registers) -> Vec<u64> {
        [&registers.general[..], &[registers.pc, PSTATE]].concat()
    }

    /// The status and control registers follow the vectors.
    fn floating_point(&self, registers: &Registers) -> Vec<u8> {
        bytes_of(&[&widened(&registers.vector)[..], &[0, 0]].concat())
    }

    fn more_notes(&self, signature: u64) -> Vec<(u32, Vec<u64>)> {
        const NT_ARM_TLS: u32 = 0x401;
        /// The bits that sign a pointer to data, and those that sign one to code.
        const NT_ARM_PAC_MASK: u32 = 0x406;
        let masks = (signature != 0).then(|| (NT_ARM_PAC_MASK, vec![signature; 2]));
        [(NT_ARM_TLS, vec![0, 0])].into_iter().chain(masks).collect()
    }

    fn capabilities(&self, signature: u64) -> Option<u64> {
        const FLOATS_AND_VECTORS: u64 = 3;
        const ADDRESS_AUTHENTICATION: u64 = 1 << 30;
        (signature != 0).then_some(FLOATS_AND_VECTORS | ADDRESS_AUTHENTICATION)
    }

    fn signal_room(&self) -> u64 {
        8192
    }

    fn signal_frame(
        &self,
        registers: &Registers,
        alternate: Option<Range<u64>>,
        restorer: u64,
    ) -> SignalFrame {
        /// A `siginfo_t` and a `ucontext_t`, which ends in 4 KiB for records of any kind.
        const FRAME_BYTES: u64 = 4688;
        const SAVED_SP: u64 = 560;
        /// The magic number of a record, with its size above it.
        const VECTOR_RECORD: u64 = 528 << 32 | 0x4650_8001;
        const SYNDROME_RECORD: u64 = 16 << 32 | 0x4553_5201;
        /// A read by a user of a page that is not there.
        const DATA_ABORT: u64 = 0x9200_0004;

        let link = [FP, LR].map(|number| registers.general[usize::from(number)]);
        // There is no red zone. A frame record comes first, so that a chain of them goes through.
        let end = alternate.as_ref().map_or(registers[MACHINE.registers.sp], |stack| stack.end);
        let record = (end - 16) & !15;
        let address = record - FRAME_BYTES;
        let words = [
            &SIGNAL_INFO[..],
            // The rest of that, and the context's flags and link.
            &[0; 15],
            &signal_stack(&alternate),
            // The mask of signals, and padding.
            &[0; 17],
            &[FAULT_ADDRESS],
            &self.general(registers),
            &[0, VECTOR_RECORD, 0],
            &widened(&registers.vector),
            &[SYNDROME_RECORD, DATA_ABORT],
        ];
        let mut bytes = bytes_of(&words.concat());
        bytes.resize(FRAME_BYTES as usize, 0);
        bytes.extend(bytes_of(&link));
        let mut caller = MACHINE.registers.at(restorer, address);
        caller[MACHINE.registers.fp] = record;
        SignalFrame { address, bytes, saved_sp: address + SAVED_SP, caller }
    }

    fn native_code(&self, signs: bool) -> NativeCode {
        const RT_SIGRETURN: u16 = 139;
        // `paciasp` and `autiasp`
        let [sign, check] = if signs { [0xd503_233f, 0xd503_23bf] } else { [NOP; 2] };
        let prologue = [sign, PUSH_LINK, add(FP, SP, 0), sub(SP, SP, LOCALS_BYTES as u32)];
        let mut code = vec![set(SCRATCH1, RT_SIGRETURN), SYSTEM_CALL];
        let mut append = |parts: &[&[u32]]| {
            code.extend(parts.concat());
            4 * code.len() as u64
        };
        // The leaf leaves the stack alone, so only x30 leads to its caller.
        let in_leaf = append(&[&[load(SCRATCH1, THREAD, 0x20)]]);
        append(&[&[add(SCRATCH2, SCRATCH1, 8), jump(4), RET]]);
        let in_handler = append(&[&prologue, &[call(20)]]);
        let in_abort =
            append(&[&[add(SP, FP, 0), POP_LINK, check, RET], &prologue, &[SYSTEM_CALL]]);
        append(&[&[BREAK]]);
        NativeCode { bytes: encoding::bytes_of(&code), in_leaf, in_handler, in_abort }
    }
}
