//! Copies memory into the core on several threads, leaving holes for pages of zeros.

use std::io::IoSliceMut;
use std::os::unix::fs::FileExt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{panic, thread};

use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};

use super::SnapshotError;
use super::output::Output;
use super::plan::{Piece, Source};
use super::process::Process;

/// Linux can cache a write of this size and alignment as one huge page, which whoever reads the
/// core next then maps with one fault and one entry of the TLB.
const CHUNK: u64 = 2 << 20;
/// Writes to one file take turns in the kernel, so more threads gain nothing.
const MOST_WORKERS: usize = 4;
/// The smallest page of any kernel, and the smallest hole in a file.
const PAGE: u64 = 4096;
static ZERO_PAGE: [u8; PAGE as usize] = [0; PAGE as usize];

#[derive(Default)]
pub(super) struct Progress {
    done: AtomicU64,
    total: AtomicU64,
}

impl Progress {
    /// Bytes done, and bytes in all.
    pub fn get(&self) -> (u64, u64) {
        (self.done.load(Relaxed), self.total.load(Relaxed))
    }

    pub fn expect(&self, pieces: &[Piece]) {
        self.total.fetch_add(pieces.iter().map(|p| p.from.end - p.from.start).sum(), Relaxed);
    }
}

#[derive(Default)]
pub(super) struct Copied {
    pub stored: u64,
    /// Positions in the core, in order, at which a read failed.
    pub unreadable: Vec<u64>,
}

impl Copied {
    pub fn add(&mut self, other: Self) {
        self.stored += other.stored;
        self.unreadable.extend(other.unreadable);
        self.unreadable.sort_unstable();
    }
}

pub(super) fn run(
    process: &Process,
    pieces: &[Piece],
    output: &Output,
    progress: &Progress,
) -> Result<Copied, SnapshotError> {
    let queue = Mutex::new(pieces.iter().flat_map(chunks));
    let work = || {
        let mut copied = Copied::default();
        let mut room = vec![0; (CHUNK + PAGE) as usize];
        let buffer = page_aligned(&mut room);
        while let Some(chunk) = queue.lock().ok().and_then(|mut queue| queue.next()) {
            let wanted = (chunk.from.end - chunk.from.start) as usize;
            let length = read(process, &chunk, &mut buffer[..wanted])?;
            if length < wanted {
                copied.unreadable.push(chunk.to + length as u64);
            }
            copied.stored += write_sparse(output, &buffer[..length], chunk.to)?;
            progress.done.fetch_add(wanted as u64, Relaxed);
        }
        Ok(copied)
    };
    let workers = thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_WORKERS));
    thread::scope(|scope| {
        let helpers: Vec<_> = (1..workers).map(|_| scope.spawn(work)).collect();
        let mut all: Copied = work()?;
        for helper in helpers {
            all.add(helper.join().unwrap_or_else(|payload| panic::resume_unwind(payload))?);
        }
        Ok(all)
    })
}

/// On AMD's processors the kernel copies more slowly to a place just past the start of a page,
/// which is where malloc puts a large block.
fn page_aligned(room: &mut [u8]) -> &mut [u8] {
    let skipped = room.as_ptr().addr().wrapping_neg() % PAGE as usize;
    &mut room[skipped..]
}

fn chunks(piece: &Piece) -> impl Iterator<Item = Piece> {
    let end = piece.to + (piece.from.end - piece.from.start);
    let source = |to| piece.from.start + (to - piece.to);
    (piece.to / CHUNK..end.div_ceil(CHUNK)).map(move |number| {
        let to = piece.to.max(number * CHUNK);
        let from = source(to)..source(end.min((number + 1) * CHUNK));
        Piece { source: piece.source.clone(), from, to }
    })
}

/// Fills `buffer` up to the first page that cannot be read, and returns the length.
fn read(process: &Process, chunk: &Piece, buffer: &mut [u8]) -> Result<usize, SnapshotError> {
    match &chunk.source {
        Source::File(file) => file
            .read_at(buffer, chunk.from.start)
            .map_err(|cause| process.error("mapped files", cause)),
        Source::Memory => {
            let remote = RemoteIoVec { base: chunk.from.start as usize, len: buffer.len() };
            match process_vm_readv(process.thread, &mut [IoSliceMut::new(buffer)], &[remote]) {
                Err(Errno::EFAULT) => Ok(0),
                result => result.map_err(|cause| process.error("memory", cause)),
            }
        }
    }
}

/// Writes the pages that are not all zeros, and returns their size.
fn write_sparse(output: &Output, bytes: &[u8], position: u64) -> Result<u64, SnapshotError> {
    let leading = |bytes: &[u8], zero: bool| -> usize {
        let pages = bytes.chunks(ZERO_PAGE.len());
        pages.take_while(|page| ZERO_PAGE.starts_with(page) == zero).map(<[u8]>::len).sum()
    };
    let (mut start, mut stored) = (0, 0);
    while start < bytes.len() {
        start += leading(&bytes[start..], true);
        let run = &bytes[start..start + leading(&bytes[start..], false)];
        let written = output.file().write_all_at(run, position + start as u64);
        written.map_err(|cause| output.error(cause))?;
        start += run.len();
        stored += run.len() as u64;
    }
    Ok(stored)
}
