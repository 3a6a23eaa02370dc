//! The `ucontext_t` that Linux gives a signal handler.

use super::ARCH;
use crate::profile::arch::{Context, SignalFrame};
use crate::space::{Address, AddressSpace, words};

/// These count words.
const LINK: usize = 1;
const STACK_START: usize = 2;
const STACK_SIZE: usize = 4;
const FIRST_REGISTER: usize = 5;
const SEGMENTS: usize = 23;
const VECTORS: usize = 28;

/// For each register in it, the index that it has in a core's note.
const ORDER: [usize; 17] = [9, 8, 7, 6, 3, 2, 1, 0, 14, 13, 4, 5, 12, 10, 11, 19, 16];
const USER_CODE_SEGMENT: u16 = 0x33;
/// The vector registers follow the context, the `siginfo_t` and some padding.
const VECTORS_DISTANCE: std::ops::Range<u64> = 432..1024;
const FXSAVE_BYTES: u64 = 512;
/// If this is at its offset among the vector registers, their size is 16 bytes further on.
const XSAVE_MAGIC: (u64, u32) = (464, 0x4650_5853);

pub(super) fn frame_at(space: &AddressSpace, at: Address) -> Option<SignalFrame> {
    let word = |index: usize| space.u64(at.word(index as u64)).ok();
    let vectors = Address(word(VECTORS)?);
    if !VECTORS_DISTANCE.contains(&vectors.since(at))
        || word(SEGMENTS)? as u16 != USER_CODE_SEGMENT
        || word(LINK)? != 0
    {
        return None;
    }
    let saved = space.bytes(at.word(FIRST_REGISTER as u64), 8 * ORDER.len() as u64).ok()?;
    let mut values = [0; 20];
    ORDER.into_iter().zip(words(&saved)).for_each(|(index, value)| values[index] = value);

    let size = match space.u32(vectors + XSAVE_MAGIC.0) == Ok(XSAVE_MAGIC.1) {
        true => space.u16(vectors + XSAVE_MAGIC.0 + 16).ok()?.into(),
        false => FXSAVE_BYTES,
    };
    let interrupted = Context::new(&ARCH, &values, &space.bytes(vectors, size).ok()?)?;
    let start = Address(word(STACK_START)?);
    Some(SignalFrame { interrupted, alternate_stack: start..start + word(STACK_SIZE)? })
}
