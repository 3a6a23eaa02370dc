//! Turns units of work into blocks of bytes on several threads, and writes the blocks in order.
//!
//! Where a block ends depends on its unit alone, so the file is the same for any number of threads.

use std::io::{self, ErrorKind, Write};
use std::mem::{replace, take};
use std::sync::mpsc::{channel, sync_channel};

use flate2::{Compression, GzBuilder};

use super::format::{FILE_HEADER, Put, RECORD_HEADER, record};

/// A block is passed on once it has this many bytes, which stay in the CPU's cache.
pub(super) const BLOCK_BYTES: usize = 256 << 10;
/// The most that one gzip member expands to, as in the JVM's own compressed dumps.
const MEMBER_BYTES: usize = 1 << 20;
/// Blocks that a thread may get ahead of the file: enough for a small page.
const BLOCKS_AHEAD: usize = 16;
/// More threads than this outrun any disk, and would hold too many blocks.
const MAX_THREADS: usize = 8;

/// Gathers one unit's bytes, and passes them on a block at a time.
pub(super) struct Blocks<'a> {
    buffer: Vec<u8>,
    /// The buffer starts with the header of a heap segment, whose length is still to be filled in.
    in_segment: bool,
    is_compressed: bool,
    starts_file: bool,
    pass_on: PassOn<'a>,
}

/// Takes a block, and leaves an empty buffer in its place.
pub(super) type PassOn<'a> = &'a mut dyn FnMut(&mut Vec<u8>) -> io::Result<()>;

impl<'a> Blocks<'a> {
    /// Gives `pass_on` all the blocks that `fill` makes, the first of them in the empty `buffer`.
    pub(super) fn fill(
        buffer: &mut Vec<u8>,
        is_compressed: bool,
        pass_on: PassOn<'a>,
        fill: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut blocks = Self {
            buffer: take(buffer),
            in_segment: false,
            is_compressed,
            starts_file: false,
            pass_on,
        };
        fill(&mut blocks).and_then(|()| blocks.flush()).map(|()| *buffer = blocks.buffer)
    }

    /// Puts the header of the file. Call it before anything else is put.
    pub(super) fn start_file(&mut self) {
        self.buffer.bytes(FILE_HEADER);
        self.starts_file = true;
    }

    /// Where to put whole records, or the next piece of one that is larger than a block.
    pub(super) fn raw(&mut self) -> io::Result<&mut Vec<u8>> {
        if self.in_segment || self.buffer.len() >= BLOCK_BYTES {
            self.flush()?;
        }
        Ok(&mut self.buffer)
    }

    /// Where to put one whole item of a heap segment.
    #[inline]
    pub(super) fn item(&mut self) -> io::Result<&mut Vec<u8>> {
        if !self.has_room_for_item() {
            self.start_segment()?;
        }
        Ok(&mut self.buffer)
    }

    /// Whether the next item will join the block in hand.
    #[inline]
    pub(super) fn has_room_for_item(&self) -> bool {
        self.in_segment && self.buffer.len() < BLOCK_BYTES
    }

    /// The bytes that have not been passed on, and so can still be changed.
    pub(super) fn unsent(&mut self) -> &mut [u8] {
        &mut self.buffer
    }

    #[cold]
    fn start_segment(&mut self) -> io::Result<()> {
        self.flush()?;
        // The item that fills a block usually overshoots by little.
        self.buffer.reserve(BLOCK_BYTES + BLOCK_BYTES / 16);
        self.buffer.record(record::HEAP_SEGMENT, 0);
        self.in_segment = true;
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        if take(&mut self.in_segment) {
            let length = (self.buffer.len() - RECORD_HEADER) as u32;
            self.buffer[RECORD_HEADER - 4..RECORD_HEADER].copy_from_slice(&length.to_be_bytes());
        }
        if self.buffer.is_empty() {
            return Ok(());
        }
        if self.is_compressed {
            let block = take(&mut self.buffer);
            self.buffer = self.compress(&block)?;
        }
        (self.pass_on)(&mut self.buffer)
    }

    fn compress(&mut self, block: &[u8]) -> io::Result<Vec<u8>> {
        block.chunks(MEMBER_BYTES).try_fold(Vec::new(), |members, piece| {
            let mut header = GzBuilder::new();
            if take(&mut self.starts_file) {
                // By this Eclipse MAT knows that it can seek, and how large a buffer a member needs.
                header = header.comment(format!("HPROF BLOCKSIZE={MEMBER_BYTES}"));
            }
            let mut member = header.write(members, Compression::fast());
            member.write_all(piece)?;
            member.finish()
        })
    }
}

/// Runs `encode` for each of `units`, and gives `write` each block with its unit, in order.
pub(super) fn in_order(
    units: usize,
    threads: usize,
    is_compressed: bool,
    encode: impl Fn(usize, &mut Blocks<'_>) -> io::Result<()> + Sync,
    mut write: impl FnMut(usize, &[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let run = |unit, buffer: &mut Vec<u8>, pass_on: PassOn<'_>| {
        Blocks::fill(buffer, is_compressed, pass_on, |blocks| encode(unit, blocks))
    };
    let threads = threads.clamp(1, MAX_THREADS);
    std::thread::scope(|scope| {
        // Each thread takes every nth unit, and ends each with `None`.
        let start = |first| {
            // Written blocks come back, since fresh memory would cost a page fault for every 4 KiB.
            let ((sender, receiver), (returns, spare)) = (sync_channel(BLOCKS_AHEAD), channel());
            let send = move |block| sender.send(block).map_err(|_| ErrorKind::BrokenPipe.into());
            let work = move || {
                let mut pass_on = |block: &mut Vec<u8>| {
                    send(Some(replace(block, spare.try_recv().unwrap_or_default())))
                };
                let mut buffer = Vec::new();
                (first..units).step_by(threads).try_for_each(|unit| {
                    run(unit, &mut buffer, &mut pass_on).and_then(|()| send(None))
                })
            };
            std::thread::Builder::new().spawn_scoped(scope, work).ok().map(|_| (receiver, returns))
        };
        let lanes: Vec<_> = (0..threads).map(|lane| (threads > 1).then(|| start(lane))?).collect();
        let mut buffer = Vec::new();
        for (unit, lane) in (0..units).zip(lanes.iter().cycle()) {
            let mut pass_on = |block: &mut Vec<u8>| write(unit, block).map(|()| block.clear());
            let Some((blocks, returns)) = lane else {
                run(unit, &mut buffer, &mut pass_on)?;
                continue;
            };
            while let Some(mut block) = blocks.recv().map_err(io::Error::other)? {
                pass_on(&mut block)?;
                _ = returns.send(block);
            }
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode(unit: usize, blocks: &mut Blocks<'_>) -> io::Result<()> {
        (0..unit * 100).try_for_each(|_| blocks.item().map(|item| item.extend([unit as u8; 4000])))
    }

    #[test]
    fn any_number_of_threads_writes_the_same_blocks() {
        let blocks = |threads| {
            let mut blocks = Vec::new();
            let keep = |unit, block: &[u8]| {
                blocks.push((unit, block.to_vec()));
                Ok(())
            };
            in_order(7, threads, false, encode, keep).unwrap();
            blocks
        };
        assert!(blocks(1).len() > 7);
        assert!(blocks(1) == blocks(3));
    }

    #[test]
    fn no_member_is_larger_than_the_first_one_announces() {
        let mut file = Vec::new();
        let fill = |blocks: &mut Blocks<'_>| {
            blocks.start_file();
            blocks.item().map(|item| item.extend(vec![7; 3 << 20]))
        };
        Blocks::fill(&mut Vec::new(), true, &mut |block| file.write_all(&take(block)), fill)
            .unwrap();
        let (mut rest, mut members) = (&file[..], Vec::new());
        while !rest.is_empty() {
            let mut member = flate2::bufread::GzDecoder::new(&mut rest);
            let size = io::copy(&mut member, &mut io::sink()).unwrap();
            members.push((size, member.header().unwrap().comment().map(<[u8]>::to_vec)));
        }
        assert_eq!(members[0].1.as_deref(), Some(&b"HPROF BLOCKSIZE=1048576"[..]));
        assert_eq!(members.iter().map(|member| member.0).max(), Some(1 << 20));
    }

    #[test]
    fn a_failed_write_stops_threads_that_are_ahead() {
        let full = |_, _: &[u8]| Err(ErrorKind::StorageFull.into());
        assert_eq!(
            in_order(99, 4, false, encode, full).unwrap_err().kind(),
            ErrorKind::StorageFull
        );
    }
}
