//! A temporary copy of a core, in which zeros take no room.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};

use super::file::FileBytes;
use crate::error::Error;

/// How much to append at a time.
pub(super) const PIECE_BYTES: usize = 256 << 10;
/// Blocks of zeros this large become holes.
const HOLE_BYTES: usize = 4096;

/// A file without a name, so that nothing is left of it however the process ends.
pub(super) struct SparseCopy {
    file: File,
    len: u64,
}

impl SparseCopy {
    pub(super) fn new() -> Result<Self, Error> {
        Ok(Self { file: tempfile::tempfile().map_err(no_room)?, len: 0 })
    }

    pub(super) fn len(&self) -> u64 {
        self.len
    }

    pub(super) fn append(&mut self, mut bytes: &[u8]) -> Result<(), Error> {
        let is_hole: Vec<bool> = bytes.chunks(HOLE_BYTES).map(super::is_zero).collect();
        for blocks in is_hole.chunk_by(|a, b| a == b) {
            let (run, rest) = bytes.split_at(bytes.len().min(blocks.len() * HOLE_BYTES));
            if !blocks[0] {
                self.file.seek(SeekFrom::Start(self.len)).map_err(no_room)?;
                self.file.write_all(run).map_err(no_room)?;
            }
            self.len += run.len() as u64;
            bytes = rest;
        }
        Ok(())
    }

    pub(super) fn map(self) -> Result<FileBytes, Error> {
        self.file.set_len(self.len).and_then(|()| FileBytes::map(&self.file)).map_err(no_room)
    }
}

fn no_room(source: io::Error) -> Error {
    Error::io("copy the core (set TMPDIR to use another folder) to", std::env::temp_dir(), source)
}
