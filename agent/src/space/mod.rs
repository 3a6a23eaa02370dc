//! The address space of the dumped process: the only way from an address to bytes.
//!
//! Memory that the core does not hold is an error with its address, never zeros.

mod budget;
mod compression;
mod cursor;
mod elf;
mod file;
mod identify;
mod library;
mod locate;
mod notes;
mod pipe;
mod prefetch;
mod segments;
mod sparse;

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::path::Path;

pub(crate) use budget::Budget;
pub(crate) use cursor::Cursor;
pub(crate) use file::FileBytes;
pub(crate) use library::Library;
pub(crate) use locate::{SearchPaths, attach_libjvm};
pub(crate) use notes::{Notes, Registers};
pub(crate) use prefetch::{prefetch, prefetch_at};
use segments::{CORE_FILE, Segment, Segments};

pub(crate) use crate::address::{Absent, Address, FileOffset};
use crate::damage::{DamageLog, Decoded};
use crate::error::Error;
use crate::limits::{LISTING_ALLOWANCE, LISTING_RATIO, MAX_C_STRING};

/// The memory of the dumped process.
#[derive(Debug)]
pub(crate) struct AddressSpace {
    /// The core, then the libraries that fill its gaps.
    files: Vec<FileBytes>,
    segments: Segments,
    /// The mappings of the process, as the core lists them.
    loads: Vec<elf::ProgramHeader>,
    notes: Notes,
    /// The `e_machine` of the ELF header.
    machine: u16,
    address_mask: u64,
}

macro_rules! integer_readers {
    ($($int:ident),*) => {$(
        #[inline]
        pub(crate) fn $int(&self, at: Address) -> Result<$int, Absent> {
            self.fixed(at).map($int::from_le_bytes)
        }
    )*};
}

impl AddressSpace {
    /// Maps the core at `path`. A pipe is copied to a temporary file first.
    pub(crate) fn map_core(path: &Path) -> Result<FileBytes, Error> {
        if path.is_dir() {
            return Err(Error::NotACore { what: "a folder", advice: "give the core inside it" });
        }
        let unreadable = |source| Error::io("read", path, source);
        let file = File::open(path).map_err(unreadable)?;
        if file.metadata().map_err(unreadable)?.is_file() {
            FileBytes::map(&file).map_err(unreadable)
        } else if is_pipe(&file).map_err(unreadable)? {
            pipe::copy(file, path)
        } else {
            Err(Error::NotACore { what: "a device", advice: "give a file or a pipe" })
        }
    }

    /// Reads the headers of a core, which may be compressed.
    pub(crate) fn new(file: FileBytes, log: &mut DamageLog) -> Result<Self, Error> {
        let core = compression::expand(file, log)?;
        let machine = identify::require_core(&core)?;
        let headers = elf::program_headers(&core)?;
        let segments = Segments::of_core(&headers, core.len() as u64, log);
        let mut notes = Notes::default();
        let budget = Budget::new("notes", core.len() as u64);
        for header in headers.iter().filter(|header| header.kind == elf::PT_NOTE) {
            let bytes = core.clipped(header.offset, header.file_size);
            if log.salvage(budget.spend(bytes.len() as u64)).is_some() {
                notes.add_segment(bytes, log);
            }
        }
        let loads: Vec<_> = headers.into_iter().filter(|it| it.kind == elf::PT_LOAD).collect();
        let highest = loads.iter().map(|load| load.address.0).fold(1, u64::max);
        let address_mask = u64::MAX >> highest.leading_zeros();
        Ok(Self { files: vec![core], segments, loads, notes, machine, address_mask })
    }

    pub(crate) fn machine(&self) -> u16 {
        self.machine
    }

    /// The bits that the addresses of its mappings take.
    pub(crate) fn address_mask(&self) -> u64 {
        self.address_mask
    }

    pub(crate) fn notes(&self) -> &Notes {
        &self.notes
    }

    /// Lets the `parts` of another file stand in for memory that the core lacks.
    fn fill_gaps(
        &mut self,
        bytes: FileBytes,
        parts: impl IntoIterator<Item = (Address, FileOffset, u64)>,
    ) {
        for (start, offset, len) in parts {
            let len = bytes.clipped(offset, len).len() as u64;
            self.segments.fill_gaps(Segment { start, len, file: self.files.len(), offset });
        }
        self.files.push(bytes);
    }

    /// The whole core file, for readers that have looked a position up with [`Self::locate`].
    #[inline]
    pub(crate) fn core(&self) -> &FileBytes {
        &self.files[CORE_FILE]
    }

    /// A budget of the core's size plus `allowance`, for a walk over `what`.
    pub(crate) fn budget(&self, what: &'static str, allowance: u64) -> Budget {
        Budget::new(what, self.core().len() as u64 + allowance)
    }

    /// A budget for an answer that repeats names and inherited fields, and so can outgrow the core.
    pub(crate) fn listing_budget(&self, what: &'static str) -> Budget {
        self.budget(what, LISTING_RATIO * self.core().len() as u64 + LISTING_ALLOWANCE)
    }

    /// Where `at` lies in the core file, and how many bytes follow on there.
    pub(crate) fn locate(&self, at: Address) -> Option<(FileOffset, u64)> {
        let segment = self.segments.from(at).first()?;
        (segment.start <= at && segment.file == CORE_FILE)
            .then(|| (segment.offset + at.since(segment.start), segment.end().since(at)))
    }

    /// The start and the bytes of the segment that holds `at`.
    #[inline]
    fn segment_at(&self, at: Address) -> Option<(Address, &[u8])> {
        let segment = self.segments.from(at).first().filter(|segment| segment.start <= at)?;
        Some((segment.start, self.files[segment.file].clipped(segment.offset, segment.len)))
    }

    /// The bytes from `at` to the end of its segment: at least one.
    #[inline]
    pub(crate) fn run(&self, at: Address) -> Result<&[u8], Absent> {
        let (start, bytes) = self.segment_at(at).ok_or(Absent(at))?;
        Ok(&bytes[at.since(start) as usize..])
    }

    /// The `len` bytes at `at`, in pieces and without copying. It ends after the first error.
    pub(crate) fn runs(
        &self,
        mut at: Address,
        mut len: u64,
    ) -> impl Iterator<Item = Result<&[u8], Absent>> {
        std::iter::from_fn(move || {
            if len == 0 {
                return None;
            }
            let run = self.run(at).map(|run| &run[..len.min(run.len() as u64) as usize]);
            let taken = run.map_or(len, |run| run.len() as u64);
            at += taken;
            len -= taken;
            Some(run)
        })
    }

    /// Whatever the core holds of the `len` bytes at `at`, in pieces with their addresses.
    pub(crate) fn present(&self, at: Address, len: u64) -> impl Iterator<Item = (Address, &[u8])> {
        let end = Address(at.0.saturating_add(len));
        let within = self.segments.from(at).iter().take_while(move |segment| segment.start < end);
        within.map(move |segment| {
            let start = segment.start.max(at);
            let offset = segment.offset + start.since(segment.start);
            (start, self.files[segment.file].clipped(offset, segment.end().min(end).since(start)))
        })
    }

    /// Whether the `len` bytes at `at` are in a mapping that the process never wrote to. The kernel
    /// stores nothing for one, so this is the one case in which absent memory is known to be zeros.
    pub(crate) fn is_untouched(&self, at: Address, len: u64) -> bool {
        let is_empty_mapping = |load: &elf::ProgramHeader| {
            let room = load.memory_size.checked_sub(at.since(load.address));
            load.writable && load.file_size == 0 && room.is_some_and(|room| room >= len)
        };
        self.loads.iter().any(is_empty_mapping)
            && !self.notes.files.iter().any(|file| (file.start..file.end).contains(&at))
    }

    /// Checks that the core holds all `len` bytes at `at`.
    pub(crate) fn require(&self, at: Address, len: u64) -> Result<(), Absent> {
        let mut next = at;
        for segment in self.segments.from(at) {
            if next.since(at) >= len || segment.start > next {
                break;
            }
            next = segment.end();
        }
        if next.since(at) >= len { Ok(()) } else { Err(Absent(next)) }
    }

    /// The `len` bytes at `at`. They are copied only if they span segments, and then no more than
    /// the core's size, so a wild length cannot size an allocation.
    pub(crate) fn bytes(&self, at: Address, len: u64) -> Result<Cow<'_, [u8]>, Absent> {
        const COPY_ALLOWANCE: u64 = crate::limits::TABLE_ALLOWANCE;
        let first = if len == 0 { &[] } else { self.run(at)? };
        if let Some(whole) = first.get(..len as usize) {
            return Ok(Cow::Borrowed(whole));
        }
        self.require(at, len)?;
        if len > self.core().len() as u64 + COPY_ALLOWANCE {
            return Err(Absent(at + first.len() as u64));
        }
        Ok(Cow::Owned(self.runs(at, len).flatten().collect::<Vec<_>>().concat()))
    }

    /// As [`Self::bytes`], for a table whose length the core gave, and which comes out of `budget`.
    pub(crate) fn metered(&self, budget: &Budget, at: Address, len: u64) -> Decoded<Cow<'_, [u8]>> {
        let bytes = self.bytes(at, len)?;
        budget.spend(len)?;
        Ok(bytes)
    }

    #[inline]
    pub(crate) fn fixed<const N: usize>(&self, at: Address) -> Result<[u8; N], Absent> {
        match self.run(at)?.first_chunk() {
            Some(bytes) => Ok(*bytes),
            None => self.bytes(at, N as u64)?.first_chunk().copied().ok_or(Absent(at)),
        }
    }

    integer_readers!(u8, u16, u32, u64, i32);

    /// The integer of `width` bytes at `at`, zero-extended.
    pub(crate) fn unsigned(&self, at: Address, width: u64) -> Result<u64, Absent> {
        Ok(little_endian(&self.bytes(at, width)?))
    }

    /// The address stored at `at`.
    #[inline]
    pub(crate) fn pointer(&self, at: Address) -> Result<Address, Absent> {
        self.u64(at).map(Address)
    }

    /// The NUL-terminated string at `at`, cut at [`MAX_C_STRING`] bytes.
    pub(crate) fn c_string(&self, at: Address) -> Result<String, Absent> {
        let mut text = Vec::new();
        for run in self.runs(at, MAX_C_STRING as u64) {
            let run = run?;
            let end = memchr::memchr(0, run);
            text.extend_from_slice(&run[..end.unwrap_or(run.len())]);
            if end.is_some() {
                break;
            }
        }
        Ok(String::from_utf8(text)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
    }
}

#[cfg(unix)]
fn is_pipe(file: &File) -> io::Result<bool> {
    Ok(std::os::unix::fs::FileTypeExt::is_fifo(&file.metadata()?.file_type()))
}

#[cfg(not(unix))]
fn is_pipe(_: &File) -> io::Result<bool> {
    Ok(false)
}

/// The little-endian 64-bit words of `bytes`.
#[inline]
pub(crate) fn words(bytes: &[u8]) -> impl DoubleEndedIterator<Item = u64> + ExactSizeIterator {
    bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word))
}

/// The integer in up to eight `bytes`.
pub(crate) fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// Whether every byte is zero.
pub(crate) fn is_zero(bytes: &[u8]) -> bool {
    const ZEROS: [u8; 4096] = [0; 4096];
    bytes.chunks(ZEROS.len()).all(|block| block == &ZEROS[..block.len()])
}
