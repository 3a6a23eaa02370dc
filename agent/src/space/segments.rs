//! Which file bytes stand for which addresses.

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::elf::{PT_LOAD, ProgramHeader};
use super::{Address, FileOffset};
use crate::damage::{DamageKind, DamageLog};

/// Index of the core among the files of an address space.
pub(super) const CORE_FILE: usize = 0;

/// Addresses whose bytes lie together in one file.
#[derive(Clone, Copy, Debug)]
pub(super) struct Segment {
    pub start: Address,
    pub len: u64,
    pub file: usize,
    pub offset: FileOffset,
}

impl Segment {
    pub(super) fn end(&self) -> Address {
        self.start + self.len
    }

    fn part(&self, range: Range<Address>) -> Self {
        let offset = self.offset + range.start.since(self.start);
        Self { start: range.start, len: range.end.since(range.start), file: self.file, offset }
    }
}

/// Segments in address order, none empty, none overlapping, and all inside their files.
#[derive(Debug, Default)]
pub(super) struct Segments {
    present: Vec<Segment>,
    /// Addresses that the core meant to hold, but past the point where it is cut.
    cut_off: Vec<Range<Address>>,
    hints: Hints,
}

/// What the last search near each address found. A hint is checked before it is used.
#[derive(Debug)]
struct Hints([AtomicU32; 256]);

impl Default for Hints {
    fn default() -> Self {
        Self([const { AtomicU32::new(0) }; _])
    }
}

impl Hints {
    #[inline]
    fn near(&self, Address(address): Address) -> &AtomicU32 {
        &self.0[(address >> 14 ^ address >> 26) as usize % self.0.len()]
    }
}

impl Segments {
    pub(super) fn of_core(headers: &[ProgramHeader], file_len: u64, log: &mut DamageLog) -> Self {
        let mut segments = Self::default();
        for header in headers.iter().filter(|header| header.kind == PT_LOAD) {
            let ends = header.address.0.checked_add(header.memory_size).is_some();
            if !ends || header.file_size > header.memory_size {
                let message = format!(
                    "a segment stores {} bytes of {}; it is left out",
                    header.file_size, header.memory_size
                );
                log.record(DamageKind::BadElfHeader.at(header.address, message));
                continue;
            }
            let start = header.address;
            let len = header.file_size.min(file_len.saturating_sub(header.offset.0));
            if len > 0 {
                segments.present.push(Segment {
                    start,
                    len,
                    file: CORE_FILE,
                    offset: header.offset,
                });
            }
            if len < header.file_size {
                segments.cut_off.push(start + len..start + header.file_size);
            }
        }
        segments.report_truncation(headers, file_len, log);
        segments.settle(log);
        segments
    }

    fn report_truncation(&self, headers: &[ProgramHeader], file_len: u64, log: &mut DamageLog) {
        let stored = headers.iter().filter(|header| header.file_size > 0);
        let expected = stored.map(|header| (header.offset + header.file_size).0).max();
        let Some(expected) = expected.filter(|&expected| expected > file_len) else { return };
        let lengths = self.cut_off.iter().map(|range| range.end.since(range.start));
        let lost = match self.cut_off.iter().map(|range| range.start).min() {
            Some(first) => format!(
                "{} bytes of memory in {} segments, the first at {first}",
                lengths.fold(0, u64::saturating_add),
                self.cut_off.len()
            ),
            None => "its notes".to_owned(),
        };
        log.record(DamageKind::Truncated.because(format!(
            "the core should have {expected} bytes but has {file_len}, and so lacks {lost}; \
             raise `ulimit -c`, or ProcessSizeMax and ExternalSizeMax in systemd's coredump.conf, \
             and check the free disk space"
        )));
    }

    /// Sorts the segments, cuts overlaps from the later one, and joins neighbours.
    fn settle(&mut self, log: &mut DamageLog) {
        self.present.sort_by_key(|segment| segment.start);
        self.present.dedup_by(|next, last| {
            if next.start < last.end() {
                let message = "two segments hold this address; the first is used";
                log.record(DamageKind::OverlappingSegments.at(next.start, message));
                *next = next.part(last.end().min(next.end())..next.end());
            }
            let continues = next.start == last.end() && next.offset == last.offset + last.len;
            if continues {
                last.len += next.len;
            }
            continues || next.len == 0
        });
    }

    /// The segments that end after `address`.
    #[inline]
    pub(super) fn from(&self, address: Address) -> &[Segment] {
        let hint = self.hints.near(address).load(Relaxed) as usize;
        match self.present.get(hint..) {
            Some(rest @ [first, ..]) if address.since(first.start) < first.len => rest,
            _ => self.search(address),
        }
    }

    #[inline(never)]
    fn search(&self, address: Address) -> &[Segment] {
        let position = self.present.partition_point(|segment| segment.end() <= address);
        self.hints.near(address).store(position as u32, Relaxed);
        &self.present[position..]
    }

    pub(super) fn is_cut_off(&self, range: &Range<Address>) -> bool {
        self.cut_off.iter().any(|lost| lost.start < range.end && range.start < lost.end)
    }

    /// Adds the parts of `filler` that no segment covers yet.
    pub(super) fn fill_gaps(&mut self, filler: Segment) {
        let Some(end) = filler.start.0.checked_add(filler.len).map(Address) else { return };
        let mut gaps = Vec::new();
        let mut next = filler.start;
        for present in self.from(filler.start).iter().take_while(|segment| segment.start < end) {
            gaps.push(next..present.start);
            next = present.end();
        }
        gaps.push(next..end);
        let gaps = gaps.into_iter().filter(|gap| gap.start < gap.end);
        self.present.extend(gaps.map(|gap| filler.part(gap)));
        self.present.sort_by_key(|segment| segment.start);
    }
}
