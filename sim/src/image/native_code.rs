//! The few functions outside generated code in which a thread can be caught.

use super::memory::{Access, BLOCK, Mapping};
use super::process::Process;
use crate::layout::arch::NativeCode;

impl Process<'_> {
    /// Maps the functions, unless another thread has needed them already, and gives their start.
    pub(super) fn native_code(&mut self) -> (u64, NativeCode) {
        let start = self.heap.bases.code - 16 * BLOCK;
        let code = self.heap.arch.kernel.native_code(self.heap.signs_returns());
        if self.memory.word(start) == 0 {
            self.memory.put(start, &code.bytes);
            let mapping = Mapping::anonymous(start..start + BLOCK);
            self.memory.mappings.push(Mapping { access: Access::ReadExecute, ..mapping });
        }
        (start, code)
    }
}
