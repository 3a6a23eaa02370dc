//! The instructions of an nmethod on x86-64.

use super::X86_64;
use crate::layout::arch::{
    Assembly, Compiler, Hole, Instructions, Relocation, Shape, Since, Stage, Stub,
};
use crate::layout::execution::DeoptHandler;

const NOP: u8 = 0x90;
const RET: u8 = 0xc3;

/// The comparison of an entry barrier. `disarmed` is the offset in the thread of what it reads.
#[derive(Clone, Copy)]
enum Barrier {
    /// Aligned to 8 bytes, and followed by a long jump.
    Long { disarmed: u8 },
    /// Aligned to 4 bytes, and followed by a jump that depends on the compiler.
    Short { disarmed: u8 },
}

const BARRIER: Since<Barrier> =
    Since(&[(13, Barrier::Long { disarmed: 0x24 }), (21, Barrier::Short { disarmed: 0x20 })]);

/// `sub rsp` or `add rsp`, by the ModRM byte.
fn adjust_rsp(code: &mut Assembly, operation: u8, shape: Shape) {
    let bytes = 8 * (shape.frame_words - 2);
    match i8::try_from(bytes) {
        Ok(short) => code.bytes.extend([0x48, 0x83, operation, short as u8]),
        Err(_) => code.bytes.extend([0x48, 0x81, operation].iter().chain(&bytes.to_le_bytes())),
    }
}

/// An opcode, and an operand of so many bytes that is still to be filled in.
fn with_hole(code: &mut Assembly, opcode: &[u8], hole: Hole, bytes: usize) {
    code.bytes.extend(opcode);
    code.leave(hole);
    code.bytes.resize(code.bytes.len() + bytes, 0);
}

impl Instructions for X86_64 {
    fn check_receiver(&self, code: &mut Assembly) {
        // `mov r10d, [rsi + 8]`, `cmp r10d, [rax + 8]` and `jne`
        code.bytes.extend([0x44, 0x8b, 0x56, 8, 0x44, 0x3b, 0x50, 8, 0x0f, 0x85, 0, 0, 0, 0]);
        code.bytes.resize(64, NOP);
    }

    fn prologue(&self, code: &mut Assembly, shape: Shape) -> Stage {
        // `mov [rsp - 0x14000], eax` and `push rbp`
        code.bytes.extend([0x89, 0x84, 0x24, 0x00, 0xc0, 0xfe, 0xff, 0x55]);
        let pushed = code.stage(2);
        if shape.compiler == Compiler::Wrapper {
            // `mov rbp, rsp`
            code.bytes.extend([0x48, 0x8b, 0xec]);
        }
        adjust_rsp(code, 0xec, shape);
        pushed
    }

    fn entry_barrier(&self, code: &mut Assembly, shape: Shape) {
        let barrier = BARRIER.at(shape.profile);
        let (alignment, disarmed) = match barrier {
            Barrier::Long { disarmed } => (8, disarmed),
            Barrier::Short { disarmed } => (4, disarmed),
        };
        code.bytes.resize(code.bytes.len().next_multiple_of(alignment), NOP);
        // `cmp dword [r15 + disarmed], imm32`
        code.bytes.extend([0x41, 0x81, 0x7f, disarmed, 0, 0, 0, 0]);
        code.guard = Some(code.here() - 4);
        match (barrier, shape.compiler) {
            (Barrier::Long { .. }, _) => code.bytes.extend([0x0f, 0x84, 5, 0, 0, 0]),
            // C2 jumps to a call that is out of line.
            (_, Compiler::C2) => return code.bytes.extend([0x0f, 0x85, 0, 0, 0, 0]),
            _ => code.bytes.extend([0x74, 5]),
        }
        self.call(code, Stub::C2Runtime);
    }

    fn load(&self, code: &mut Assembly, constant: Hole) {
        // `mov r10, imm64`
        with_hole(code, &[0x49, 0xba], constant, 8);
    }

    fn work(&self, code: &mut Assembly) {
        // `add r11, 1`
        code.bytes.extend([0x49, 0x83, 0xc3, 0x01]);
    }

    fn poll(&self, code: &mut Assembly) -> u32 {
        code.relocate(Relocation::Poll);
        // `test [r10], eax`
        code.bytes.extend([0x41, 0x85, 0x02]);
        code.here() - 3
    }

    fn call(&self, code: &mut Assembly, target: Stub) {
        code.relocate(Relocation::of_call(target));
        with_hole(code, &[0xe8], Hole::Target(target), 4);
    }

    fn post_call_nop(&self, code: &mut Assembly) {
        // `nop [rax + rax + disp32]`
        with_hole(code, &[0x0f, 0x1f, 0x84, 0], Hole::Site(code.here()), 4);
    }

    fn epilogue(&self, code: &mut Assembly, shape: Shape) -> Stage {
        if shape.compiler == Compiler::Wrapper {
            // `leave`
            code.bytes.push(0xc9);
            let left = code.stage(1);
            code.bytes.push(RET);
            return left;
        }
        adjust_rsp(code, 0xc4, shape);
        // `pop rbp`
        code.bytes.push(0x5d);
        let popped = code.stage(1);
        code.relocate(Relocation::PollReturn);
        // `cmp rsp, [r15 + 0x28]` and `ja`
        code.bytes.extend([0x49, 0x3b, 0x67, 0x28, 0x0f, 0x87, 1, 0, 0, 0, RET]);
        popped
    }

    fn handlers(&self, code: &mut Assembly, shape: Shape) -> u32 {
        self.call(code, Stub::C2Runtime);
        let start = code.here();
        self.call(code, Stub::C2Runtime);
        let end = code.here();
        // `jmp` back to the call
        code.bytes.extend([0xeb, 0xf9]);
        match shape.profile.execution.deopt_handler {
            DeoptHandler::AtCall => start,
            DeoptHandler::AfterCall => end,
        }
    }

    fn finish(&self, code: &mut Assembly) {
        // `hlt`
        code.bytes.resize(code.bytes.len().next_multiple_of(8), 0xf4);
    }

    fn fill(&self, code: &mut [u8], address: u64, hole: Hole, value: u64) {
        let (value, bytes) = match hole {
            Hole::Target(_) => (value.wrapping_sub(address + 4), 4),
            Hole::Site(_) => (value, 4),
            Hole::Method | Hole::Oop(_) => (value, 8),
        };
        code[..bytes].copy_from_slice(&value.to_le_bytes()[..bytes]);
    }

    fn dispatch(&self) -> Vec<u8> {
        // `mov rbx, [rax + 0x1c0]` and `jmp [rbx + 0x40]`
        vec![0x48, 0x8b, 0x98, 0xc0, 1, 0, 0, 0xff, 0x63, 0x40]
    }
}
