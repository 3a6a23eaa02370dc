//! The bytes of a file, mapped or in memory.

use std::fs::File;
use std::io;
use std::ops::Deref;
use std::path::Path;

use memmap2::Mmap;

use super::FileOffset;

/// A whole file.
#[derive(Debug)]
pub(crate) enum FileBytes {
    Mapped(Mmap),
    Owned(Vec<u8>),
}

impl FileBytes {
    /// Maps a regular file. A core names the paths of its libraries, and opening a pipe or a
    /// device there could block for ever.
    pub(crate) fn open_regular(path: &Path) -> io::Result<Self> {
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        Self::map(&File::open(path)?)
    }

    #[allow(unsafe_code)]
    pub(crate) fn map(file: &File) -> io::Result<Self> {
        // SAFETY: the mapping is read-only and every read of it is bounds-checked. Another process
        // could still change or shorten the file; like every debugger we accept that, because a
        // core may be larger than memory.
        unsafe { Mmap::map(file) }.map(Self::Mapped)
    }

    /// Asks Linux to read and map the file in pieces of 2 MiB, which is also the size of a small page.
    pub(crate) fn expect_long_reads(&self) {
        #[cfg(target_os = "linux")]
        if let Self::Mapped(map) = self {
            // A kernel that cannot do so is only slower.
            _ = map.advise(memmap2::Advice::HugePage);
        }
    }

    /// Up to `len` bytes from `offset`: fewer where the file ends.
    #[inline]
    pub(crate) fn clipped(&self, offset: FileOffset, len: u64) -> &[u8] {
        let clip = |position: FileOffset| position.0.min(self.len() as u64) as usize;
        &self[clip(offset)..clip(offset + len)]
    }
}

impl Deref for FileBytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(map) => map,
            Self::Owned(bytes) => bytes,
        }
    }
}
