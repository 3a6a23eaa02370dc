//! Reads that mostly stay within one segment, without a search for each.

use std::cell::Cell;

use super::{Absent, Address, AddressSpace};
use crate::limits::MAX_C_STRING;

/// An address space that remembers the segment of the last read.
#[derive(Clone)]
pub(crate) struct Cursor<'a> {
    space: &'a AddressSpace,
    segment: Cell<(Address, &'a [u8])>,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(space: &'a AddressSpace) -> Self {
        Self { space, segment: Cell::default() }
    }

    /// The bytes from `at` to the end of its segment. There are none if the core lacks `at`.
    #[inline]
    fn run(&self, at: Address) -> &'a [u8] {
        let (start, bytes) = self.segment.get();
        let within = bytes.get(at.since(start) as usize..).filter(|rest| !rest.is_empty());
        within.unwrap_or_else(|| self.seek(at))
    }

    #[cold]
    fn seek(&self, at: Address) -> &'a [u8] {
        let Some((start, bytes)) = self.space.segment_at(at) else { return &[] };
        self.segment.set((start, bytes));
        &bytes[at.since(start) as usize..]
    }

    #[inline]
    pub(crate) fn u64(&self, at: Address) -> Result<u64, Absent> {
        let word = self.run(at).first_chunk().copied().map(u64::from_le_bytes);
        word.map_or_else(|| self.space.u64(at), Ok)
    }

    #[inline]
    pub(crate) fn i32(&self, at: Address) -> Result<i32, Absent> {
        let int = self.run(at).first_chunk().copied().map(i32::from_le_bytes);
        int.map_or_else(|| self.space.i32(at), Ok)
    }

    /// Appends the bytes of the string that [`AddressSpace::c_string`] gives.
    #[inline]
    pub(crate) fn append_c_string(&self, at: Address, text: &mut Vec<u8>) -> Result<(), Absent> {
        let run = self.run(at);
        match memchr::memchr(0, &run[..run.len().min(MAX_C_STRING)]) {
            Some(end) => text.extend_from_slice(&run[..end]),
            None => text.extend(self.space.c_string(at)?.bytes()),
        }
        Ok(())
    }
}
