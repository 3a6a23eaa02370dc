//! The instructions of an nmethod on AArch64.

use super::Aarch64;
use super::encoding::Condition::{Equal, Higher, NotEqual};
use super::encoding::*;
use crate::layout::arch::assembly::Label;
use crate::layout::arch::{
    Assembly, Compiler, Hole, Instructions, Relocation, Shape, Since, Stage, Stub,
};
use crate::layout::execution::DeoptHandler;

/// The register that constants are loaded into.
const CONSTANT: u8 = 10;
/// Offsets in the thread: what a guard is compared with, and the words of the two polls.
const DISARMED: Since<u32> = Since(&[(17, 0x24), (21, 0x20)]);
const POLLING_WORD: u32 = 0x28;
const POLLING_PAGE: u32 = 0x30;
/// The largest frame that is made by one subtraction, since `stp` reaches no further.
const SMALL_FRAME: u32 = 512;

/// The instructions that sign x30, and that check it: `pacia` and `autia` with x29, and later
/// `paciaz` and `autiaz`, which hold for a frame that has moved too.
const SIGNING: Since<[u32; 2]> =
    Since(&[(21, [0xdac1_03be, 0xdac1_13be]), (22, [0xd503_231f, 0xd503_239f])]);

fn emit(code: &mut Assembly, instructions: &[u32]) {
    code.bytes.extend(bytes_of(instructions));
}

/// An instruction whose distance to `label` is filled in once that is known.
fn emit_towards(code: &mut Assembly, label: Label, instruction: u32) {
    code.forward.push((code.here(), label));
    emit(code, &[instruction]);
}

/// Makes the instructions that lead to `label` lead here.
fn bind(code: &mut Assembly, label: Label) {
    let here = code.here();
    for (at, _) in code.forward.extract_if(.., |(_, wanted)| *wanted == label) {
        let shift = if matches!(label, Label::Trampoline(_)) { 0 } else { 5 };
        let distance = (((here - at) / 4) << shift).to_le_bytes();
        code.bytes[at as usize..].iter_mut().zip(distance).for_each(|(byte, bits)| *byte |= bits);
    }
}

/// Moves sp by a frame's size, with an instruction that takes 12 bits or through a register.
fn move_sp(code: &mut Assembly, bytes: u32, is_down: bool) {
    if bytes < 1 << 12 {
        return emit(code, &[if is_down { sub(SP, SP, bytes) } else { add(SP, SP, bytes) }]);
    }
    emit(code, &[set(SCRATCH1, bytes as u16)]);
    if bytes >> 16 != 0 {
        emit(code, &[set_part(SCRATCH1, (bytes >> 16) as u16, 1)]);
    }
    // `sub sp, sp, x8` or `add sp, sp, x8`
    emit(code, &[if is_down { 0xcb28_63ff } else { 0x8b28_63ff }]);
}

/// The slow path of an entry barrier, whose last instruction goes on to `resume`, and its guard.
fn slow_path(code: &mut Assembly, resume: Option<u32>) {
    bind(code, Label::EntrySlowPath);
    code.leave(Hole::Target(Stub::C2Runtime));
    emit(code, &set_address(SCRATCH1, 0));
    emit(code, &[call_to(SCRATCH1)]);
    emit(code, &[jump(resume.map_or(8, |resume| resume as i32 - code.here() as i32))]);
    if resume.is_some() {
        code.relocate(Relocation::EntryGuard);
    }
    bind(code, Label::Guard);
    code.guard = Some(code.here());
    emit(code, &[0]);
}

impl Instructions for Aarch64 {
    fn check_receiver(&self, code: &mut Assembly) {
        // The classes of the receiver and of the cache, and `cmp w8, w10`.
        emit(code, &[load_half(SCRATCH1, 1, 8), load_half(10, SCRATCH2, 8), 0x6b0a_011f]);
        emit(code, &[branch(Equal, 8), BREAK]);
        emit(code, &[NOP; 11]);
    }

    fn prologue(&self, code: &mut Assembly, shape: Shape) -> Stage {
        // Room for the jump that makes it not entrant, `sub x9, sp, #0x14000` and `str xzr, [x9]`.
        emit(code, &[NOP, 0xd140_53e9, 0xf900_013f]);
        if shape.signs {
            emit(code, &SIGNING.at(shape.profile)[..1]);
        }
        let bytes = 8 * shape.frame_words;
        if bytes <= SMALL_FRAME && shape.compiler != Compiler::Wrapper {
            move_sp(code, bytes, true);
            let lowered = Stage { is_unsaved: true, ..code.stage(shape.frame_words) };
            emit(code, &[store_link(bytes - 16)]);
            return lowered;
        }
        emit(code, &[PUSH_LINK]);
        let pushed = code.stage(2);
        if shape.compiler == Compiler::Wrapper {
            emit(code, &[add(FP, SP, 0)]);
        }
        move_sp(code, bytes - 16, true);
        pushed
    }

    fn entry_barrier(&self, code: &mut Assembly, shape: Shape) {
        let disarmed = DISARMED.at(shape.profile);
        emit_towards(code, Label::Guard, load_half_ahead(SCRATCH1, 0));
        if shape.profile.is_generational() {
            // The collector patches instructions too, so the guard is joined with the epoch of
            // that: `orr x9, x9, x8, lsr #32`, the load, `orr x8, x8, x9, lsl #32`, `cmp x8, x9`.
            emit(code, &set_address(SCRATCH2, 0));
            emit(code, &[0xaa48_8129, load_half(SCRATCH2, SCRATCH2, 0), 0xaa09_8108]);
            emit(code, &[load(SCRATCH2, THREAD, disarmed), 0xeb09_011f]);
        } else {
            // `dmb ishld`, the load, and `cmp w8, w9`
            emit(code, &[0xd503_39bf, load_half(SCRATCH2, THREAD, disarmed), 0x6b09_011f]);
        }
        if shape.compiler == Compiler::C2 && Since(&[(17, false), (20, true)]).at(shape.profile) {
            return emit_towards(code, Label::EntrySlowPath, branch(NotEqual, 0));
        }
        emit(code, &[branch(Equal, 28)]);
        slow_path(code, None);
    }

    fn load(&self, code: &mut Assembly, constant: Hole) {
        code.leave(constant);
        emit(code, &set_address(CONSTANT, 0));
    }

    fn work(&self, code: &mut Assembly) {
        emit(code, &[add(15, 15, 1)]);
    }

    fn poll(&self, code: &mut Assembly) -> u32 {
        emit(code, &[load(SCRATCH1, THREAD, POLLING_PAGE)]);
        code.relocate(Relocation::Poll);
        emit(code, &[load_half(ZERO, SCRATCH1, 0)]);
        code.here() - 4
    }

    /// A `bl` reaches 128 MiB, and the stubs are further off.
    fn call(&self, code: &mut Assembly, target: Stub) {
        code.relocate(Relocation::of_call(target));
        emit_towards(code, Label::Trampoline(target), call(0));
    }

    fn post_call_nop(&self, code: &mut Assembly) {
        let site = Hole::Site(code.here());
        emit(code, &[NOP]);
        code.leave(site);
        emit(code, &[set_part(ZERO, 0, 0); 2]);
    }

    fn epilogue(&self, code: &mut Assembly, shape: Shape) -> Stage {
        let bytes = 8 * shape.frame_words;
        if shape.compiler == Compiler::Wrapper {
            emit(code, &[add(SP, FP, 0), POP_LINK]);
        } else if bytes <= SMALL_FRAME {
            emit(code, &[load_link(bytes - 16)]);
            move_sp(code, bytes, false);
        } else {
            move_sp(code, bytes - 16, false);
            emit(code, &[POP_LINK]);
        }
        let left = code.stage(0);
        if shape.signs {
            emit(code, &SIGNING.at(shape.profile)[1..]);
        }
        if shape.compiler != Compiler::Wrapper {
            code.relocate(Relocation::PollReturn);
            // The second is `cmp sp, x8`.
            emit(code, &[load(SCRATCH1, THREAD, POLLING_WORD), 0xeb28_63ff, branch(Higher, 8)]);
        }
        emit(code, &[RET]);
        left
    }

    fn handlers(&self, code: &mut Assembly, shape: Shape) -> u32 {
        // The slow path of the poll at the return.
        emit_towards(code, Label::Trampoline(Stub::Safepoint), jump(0));
        let start = code.here();
        match shape.profile.execution.deopt_handler {
            DeoptHandler::AtCall => {
                // `adr x30, .`
                emit(code, &[0x1000_001e]);
                emit_towards(code, Label::Trampoline(Stub::C2Runtime), jump(0));
                start
            }
            DeoptHandler::AfterCall => {
                self.call(code, Stub::C2Runtime);
                emit(code, &[jump(-4)]);
                start + 4
            }
        }
    }

    fn finish(&self, code: &mut Assembly) {
        let source = |code: &Assembly, label| code.forward.iter().find(|it| it.1 == label).copied();
        if let Some((branch, _)) = source(code, Label::EntrySlowPath) {
            slow_path(code, Some(branch + 4));
        }
        if !code.here().is_multiple_of(8) {
            emit(code, &[NOP]);
        }
        for stub in Stub::ALL {
            if source(code, Label::Trampoline(stub)).is_some() {
                bind(code, Label::Trampoline(stub));
                emit(code, &[load_ahead(SCRATCH1, 8), jump_to(SCRATCH1)]);
                code.leave(Hole::Target(stub));
                emit(code, &[0, 0]);
            }
        }
    }

    fn fill(&self, code: &mut [u8], _: u64, hole: Hole, value: u64) {
        let bytes = match (hole, code[..4].try_into().map_or(0, u32::from_le_bytes)) {
            // The last word of a trampoline is data.
            (Hole::Target(_), 0) => value.to_le_bytes().into(),
            (Hole::Target(_), _) => bytes_of(&set_address(SCRATCH1, value)),
            (Hole::Method | Hole::Oop(_), _) => bytes_of(&set_address(CONSTANT, value)),
            (Hole::Site(_), _) => {
                bytes_of(&[value, value >> 16].map(|half| set_part(ZERO, half as u16, 0)))
            }
        };
        code[..bytes.len()].copy_from_slice(&bytes);
    }

    fn dispatch(&self) -> Vec<u8> {
        bytes_of(&[load(12, 16, 0x1c0), load(SCRATCH1, 12, 0x40), jump_to(SCRATCH1)])
    }
}
