//! A core that arrives through a pipe. It has to be copied, and a pipe may have no end.

use std::io::Read;
use std::path::Path;

use super::file::FileBytes;
use super::sparse::{PIECE_BYTES, SparseCopy};
use super::{compression, elf, identify};
use crate::error::Error;

/// Enough to refuse most streams at once, however slowly they come.
const GLANCE_BYTES: u64 = 4096;
/// Enough for the largest block of any compression format, and for 300,000 program headers.
const HEAD_BYTES: u64 = 16 << 20;

/// Copies `pipe` if it starts as a core does, and not much further than that core's headers reach.
pub(super) fn copy(mut pipe: impl Read, path: &Path) -> Result<FileBytes, Error> {
    let mut read = |most: u64| {
        let mut bytes = Vec::with_capacity(PIECE_BYTES);
        let outcome = pipe.by_ref().take(most).read_to_end(&mut bytes);
        outcome.map(|_| bytes).map_err(|source| Error::io("read", path, source))
    };
    let mut head = read(GLANCE_BYTES)?;
    if let Ok(start) = compression::peek(&head, GLANCE_BYTES)
        && start.len() as u64 >= GLANCE_BYTES
    {
        identify::require_core(&start)?;
    }
    head.extend(read(HEAD_BYTES - head.len() as u64)?);
    if (head.len() as u64) < HEAD_BYTES {
        return Ok(FileBytes::Owned(head));
    }
    let size = {
        let start = compression::peek(&head, HEAD_BYTES)?;
        identify::require_core(&start)?;
        elf::file_size(&start).unwrap_or(u64::MAX)
    };
    // Compression makes some data a little longer.
    let limit = size.saturating_add(size / 16);

    let (mut copy, mut piece) = (SparseCopy::new()?, head);
    while !piece.is_empty() {
        copy.append(&piece)?;
        piece = read(limit.saturating_sub(copy.len()).min(PIECE_BYTES as u64))?;
    }
    copy.map()
}
