//! The few functions outside generated code in which a thread can be caught.

use super::memory::{Access, BLOCK, Mapping};
use super::process::Process;

/// `push rbp` and `mov rbp, rsp`, with which each starts.
const PROLOGUE: [u8; 4] = [0x55, 0x48, 0x89, 0xe5];
/// `sub rsp, 0x100`
const MAKE_ROOM: [u8; 7] = [0x48, 0x81, 0xec, 0, 1, 0, 0];
/// What [`MAKE_ROOM`] takes.
pub(super) const LOCALS_BYTES: u64 = 0x100;

/// The rest of a function that Java code calls without leaving an anchor, as ZGC's barriers do.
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

/// Places in those functions.
pub(super) struct NativeCode {
    /// The `rt_sigreturn` that a signal handler returns to.
    pub restorer: u64,
    /// Just after the leaf function's prologue.
    pub in_leaf: u64,
    /// Where the handler's call of the function that aborts would return.
    pub in_handler: u64,
    /// Just after that function's system call.
    pub in_abort: u64,
}

impl Process<'_> {
    /// Maps the functions, unless another thread has needed them already.
    pub(super) fn native_code(&mut self) -> NativeCode {
        let start = self.heap.bases.code - 16 * BLOCK;
        // `mov rax, 15` and `syscall`
        let mut code = vec![0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05];
        let mut add = |parts: &[&[u8]]| {
            code.extend(parts.concat());
            start + code.len() as u64
        };
        let in_leaf = add(&[&PROLOGUE]);
        add(LEAF);
        // The `call` goes past `leave` and `ret`, and after the `syscall` comes `ud2`.
        let in_handler = add(&[&PROLOGUE, &MAKE_ROOM, &[0xe8, 2, 0, 0, 0]]);
        let in_abort = add(&[&[0xc9, 0xc3], &PROLOGUE, &MAKE_ROOM, &[0x0f, 0x05]]);
        add(&[&[0x0f, 0x0b]]);
        if self.memory.word(start) == 0 {
            self.memory.put(start, &code);
            let mapping = Mapping::anonymous(start..start + BLOCK);
            self.memory.mappings.push(Mapping { access: Access::ReadExecute, ..mapping });
        }
        NativeCode { restorer: start, in_leaf, in_handler, in_abort }
    }
}
