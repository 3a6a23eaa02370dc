//! The `ucontext_t` that Linux gives a signal handler.

use super::{ARCH, PC};
use crate::profile::arch::{Context, SignalFrame};
use crate::space::{Address, AddressSpace, words};

/// Bytes from a handler's stack pointer to the context. The `siginfo_t` lies between.
pub(super) const CONTEXT: u64 = 128;

/// These count words.
const LINK: u64 = 1;
const STACK_START: u64 = 2;
const STACK_SIZE: u64 = 4;
const FIRST_REGISTER: u64 = 23;
/// Records of further state start here, each with a magic number and its size.
const FIRST_RECORD: u64 = 58;
/// That of the vector registers always comes first.
const VECTOR_RECORD: u64 = 528 << 32 | 0x4650_8001;

pub(super) fn frame_at(space: &AddressSpace, at: Address) -> Option<SignalFrame> {
    let word = |index| space.u64(at.word(index)).ok();
    if word(FIRST_RECORD)? != VECTOR_RECORD || word(LINK)? != 0 {
        return None;
    }
    let saved = space.bytes(at.word(FIRST_REGISTER), 8 * (PC as u64 + 1)).ok()?;
    let vectors = space.bytes(at.word(FIRST_RECORD + 2), 32 * 16).ok()?;
    let interrupted = Context::new(&ARCH, &words(&saved).collect::<Vec<_>>(), &vectors)?;
    let start = Address(word(STACK_START)?);
    Some(SignalFrame { interrupted, alternate_stack: start..start + word(STACK_SIZE)? })
}
