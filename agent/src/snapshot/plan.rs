//! Decides what of each mapping goes into the core, and where.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::Arc;

use nix::errno::Errno;
use nix::unistd::{Whence, lseek};

use super::elf::Segment;
use super::libraries::Libraries;
use super::maps::{FileId, Mapping};
use super::process::Process;
use super::{PAGE, SnapshotError};

/// An untouched mapping above this size is a reservation, even if it is readable.
const LARGEST_RUN_OF_ZEROS: u64 = 1 << 30;
const PAGEMAP_PRESENT_OR_SWAPPED: u64 = 0b11 << 62;
/// A guard page made by `madvise`, which also shows as swapped.
const PAGEMAP_GUARD: u64 = 1 << 58;
const PAGEMAP_BATCH: u64 = 1 << 15;

/// Where a piece is read from.
#[derive(Clone)]
pub(super) enum Source {
    Memory,
    /// The file behind a mapping. Reading it maps nothing into the process.
    File(Arc<File>),
}

/// Bytes to copy into the core.
#[derive(Clone)]
pub(super) struct Piece {
    pub source: Source,
    pub from: Range<u64>,
    /// Position in the core.
    pub to: u64,
}

pub(super) struct Plan {
    /// One for each mapping.
    pub segments: Vec<Segment>,
    /// What must be copied while the process stands still.
    pub pieces: Vec<Piece>,
    /// What can wait until it runs again.
    pub later: Vec<Piece>,
    pub file_size: u64,
}

/// What the core keeps of a mapping.
#[derive(Debug, PartialEq)]
enum Keep {
    Nothing,
    Zeros,
    /// Anonymous memory: pages that were never touched are zeros, and are not read.
    TouchedPages,
    Everything,
    /// Shared memory, stored once however many views it has.
    Once,
}

fn keep(mapping: &Mapping) -> Keep {
    match mapping {
        Mapping { readable: false, .. } | Mapping { excluded: true, .. } => Keep::Nothing,
        Mapping { shared: true, .. } if mapping.is_unlinked() => Keep::Once,
        // Data files can dwarf the process, and they are still on the disk.
        Mapping { shared: true, .. } => Keep::Nothing,
        _ if mapping.has_file() || mapping.name == b"[vdso]" => Keep::Everything,
        Mapping { touched: true, .. } => Keep::TouchedPages,
        _ if mapping.size() > LARGEST_RUN_OF_ZEROS => Keep::Nothing,
        _ => Keep::Zeros,
    }
}

impl Plan {
    /// Lays the memory out after `head_size` bytes of headers and notes.
    pub fn new(
        process: &Process,
        mappings: &[Mapping],
        libraries: &Libraries,
        head_size: u64,
    ) -> Result<Self, SnapshotError> {
        let mut plan = Self {
            segments: Vec::with_capacity(mappings.len()),
            pieces: Vec::new(),
            later: Vec::new(),
            file_size: head_size.next_multiple_of(*PAGE),
        };
        let pagemap_error = |cause| process.error("pagemap", cause);
        let pagemap = File::open(process.path("pagemap")).map_err(pagemap_error)?;
        let mut views = BTreeMap::<FileId, Vec<usize>>::new();
        for (index, mapping) in mappings.iter().enumerate() {
            plan.segments.push(Segment::absent(mapping, plan.file_size));
            let runs = match keep(mapping) {
                Keep::Nothing => continue,
                Keep::Once => {
                    views.entry(mapping.file).or_default().push(index);
                    continue;
                }
                Keep::Zeros => Vec::new(),
                Keep::Everything => match libraries.behind(mapping) {
                    Some((file, from)) => {
                        plan.later.push(Piece {
                            source: Source::File(file),
                            from,
                            to: plan.file_size,
                        });
                        Vec::new()
                    }
                    None => vec![mapping.addresses.clone()],
                },
                Keep::TouchedPages => touched_runs(&pagemap, mapping).map_err(pagemap_error)?,
            };
            plan.segments[index].stored = mapping.size();
            plan.append(&Source::Memory, mapping.addresses.clone(), runs);
        }
        let files = open_files(process, |id| views.contains_key(id));
        for (id, mut indexes) in views {
            indexes.sort_by_key(|&index| mappings[index].offset);
            plan.append_views(files.get(&id), mappings, &indexes);
        }
        Ok(plan)
    }

    /// Makes room for `whole` at the end of the core. All but `runs` of it stays a hole.
    fn append(&mut self, source: &Source, whole: Range<u64>, runs: Vec<Range<u64>>) {
        self.pieces.extend(runs.into_iter().map(|from| Piece {
            source: source.clone(),
            to: self.file_size + (from.start - whole.start),
            from,
        }));
        self.file_size += whole.end - whole.start;
    }

    /// Stores the views of one file, given in order of offset, so that they share what overlaps.
    fn append_views(&mut self, file: Option<&Arc<File>>, mappings: &[Mapping], views: &[usize]) {
        let mut stored_to = 0;
        for &index in views {
            let view = &mappings[index];
            let overlap = stored_to.max(view.offset) - view.offset;
            self.segments[index].position = self.file_size - overlap;
            self.segments[index].stored = view.size();
            if overlap >= view.size() {
                continue;
            }
            stored_to = view.offset + view.size();
            if let Some(file) = file {
                let fresh = view.offset + overlap..stored_to;
                self.append(&Source::File(file.clone()), fresh.clone(), data_runs(file, fresh));
            } else {
                let fresh = view.addresses.start + overlap..view.addresses.end;
                self.append(&Source::Memory, fresh.clone(), vec![fresh]);
            }
        }
    }

    /// Ends each segment at the first of these positions in it, so that what could not be read is
    /// absent and does not pass for zeros. Returns the bytes dropped.
    pub fn cut_at(&mut self, sorted_positions: &[u64]) -> u64 {
        let mut dropped = 0;
        for segment in &mut self.segments {
            let first = sorted_positions.partition_point(|&position| position < segment.position);
            if let Some(position) = sorted_positions.get(first) {
                let kept = segment.stored.min(position - segment.position);
                dropped += segment.stored - kept;
                segment.stored = kept;
            }
        }
        dropped
    }
}

fn touched_runs(pagemap: &File, mapping: &Mapping) -> io::Result<Vec<Range<u64>>> {
    const ENTRY: usize = size_of::<u64>();
    let mut runs: Vec<Range<u64>> = Vec::new();
    let mut entries = Vec::new();
    let bytes = *PAGE;
    let pages = mapping.addresses.start / bytes..mapping.addresses.end / bytes;
    for first in pages.clone().step_by(PAGEMAP_BATCH as usize) {
        entries.resize(PAGEMAP_BATCH.min(pages.end - first) as usize * ENTRY, 0);
        pagemap.read_exact_at(&mut entries, first * ENTRY as u64)?;
        for (page, entry) in (first..).zip(entries.as_chunks::<ENTRY>().0) {
            let entry = u64::from_ne_bytes(*entry);
            if entry & PAGEMAP_PRESENT_OR_SWAPPED == 0 || entry & PAGEMAP_GUARD != 0 {
                continue;
            }
            match runs.last_mut() {
                Some(run) if run.end == page * bytes => run.end += bytes,
                _ => runs.push(page * bytes..(page + 1) * bytes),
            }
        }
    }
    Ok(runs)
}

/// The parts of `range` that are no holes in the file.
fn data_runs(file: &File, range: Range<u64>) -> Vec<Range<u64>> {
    let seek = |from: u64, whence| lseek(file, from.cast_signed(), whence).map(i64::cast_unsigned);
    let mut runs = Vec::new();
    let mut position = range.start;
    while position < range.end {
        let start = match seek(position, Whence::SeekData) {
            Ok(start) if start < range.end => start,
            Ok(_) | Err(Errno::ENXIO) => break,
            Err(_) => position,
        };
        let hole = seek(start, Whence::SeekHole).ok().filter(|&hole| hole > start);
        position = hole.map_or(range.end, |hole| hole.min(range.end));
        runs.push(start..position);
    }
    runs
}

/// Opens those of the process's open files that are `wanted`.
fn open_files(process: &Process, wanted: impl Fn(&FileId) -> bool) -> BTreeMap<FileId, Arc<File>> {
    let open = |descriptor: fs::DirEntry| {
        // The link is read first, as asking a network file system about other files could hang.
        let link = descriptor.path();
        fs::read_link(&link)
            .ok()
            .filter(|target| target.as_os_str().as_encoded_bytes().ends_with(b" (deleted)"))?;
        let metadata = fs::metadata(&link).ok().filter(fs::Metadata::is_file)?;
        let id = Some((metadata.dev(), metadata.ino())).filter(&wanted)?;
        Some((id, Arc::new(File::open(link).ok()?)))
    };
    fs::read_dir(process.path("fd")).into_iter().flatten().flatten().filter_map(open).collect()
}
