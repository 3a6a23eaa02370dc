//! An [`Image`] as an ELF core.
//!
//! Nearly all of a reduced core's memory is zeros. Segments may share file bytes, so those zeros
//! are stored once, and the file is small without being sparse or compressed.

use std::ops::Range;

use super::image::{BLOCK, Image, span};
use super::library::extent;
use super::ranges::Ranges;
use crate::damage::{DamageKind, DamageLog};
use crate::space::{Address, AddressSpace, Library};

const ET_CORE: u16 = 4;
const PT_LOAD: u32 = 1;
const PT_NOTE: u32 = 4;
const PF_RW: u32 = 6;
const NT_FILE: u32 = 0x4649_4c45;
const FILE_HEADER: u16 = 64;
const PROGRAM_HEADER: u16 = 56;
const SECTION_HEADER: u16 = 64;
/// In place of the number of segments: the real one is in the first section header.
const PN_XNUM: u16 = 0xffff;
/// Gaps cost less stored than as two more headers. The wider ones serve to stay below `PN_XNUM`.
const GAPS: [u64; 4] = [128, 512, 2048, 8192];
const MAX_ZEROS: u64 = 256 << 20;

/// Appends each value in little-endian order, at the width of its type.
macro_rules! put {
    ($bytes:expr, $($value:expr),+) => {{ $($bytes.extend_from_slice(&$value.to_le_bytes());)+ }};
}

/// What a core has besides its memory.
#[derive(Clone, Debug)]
pub(super) struct Envelope {
    /// The `e_machine` of the ELF header.
    machine: [u8; 2],
    libjvm: Range<Address>,
    /// That of the original. Damage to the file itself is made again.
    damage: DamageLog,
}

impl Envelope {
    pub(super) fn of(space: &AddressSpace, library: &Library, damage: &DamageLog) -> Self {
        const E_MACHINE: usize = 18;
        let machine = space.core().get(E_MACHINE..).and_then(<[u8]>::first_chunk).copied();
        Self {
            machine: machine.unwrap_or_default(),
            libjvm: extent(library),
            damage: damage.clone(),
        }
    }
}

/// Where the bytes of a segment are.
#[derive(Clone, Copy)]
enum Bytes {
    Zeros,
    /// This far into the stored memory.
    Stored(u64),
    PastTheEnd,
}

#[derive(Clone)]
struct Segment {
    addresses: Range<u64>,
    bytes: Bytes,
}

fn len(range: &Range<u64>) -> u64 {
    range.end - range.start
}

/// The segments of an image.
struct Layout {
    stored: Ranges,
    /// In address order. One of zeros may be longer than the zeros in the file.
    segments: Vec<Segment>,
}

impl Layout {
    fn new(image: &Image, possible: &Ranges, gap: u64) -> Self {
        let blocks = image.blocks.keys().map(|&at| span(Address(at), BLOCK));
        let stored = blocks.collect::<Ranges>().bridged(gap).and(possible);
        let zeros = Ranges::from_iter(image.held.clone()).and(possible).without(&stored);
        let mut segments: Vec<_> =
            zeros.iter().map(|addresses| Segment { addresses, bytes: Bytes::Zeros }).collect();
        let mut position = 0;
        for addresses in stored.iter() {
            let bytes = Bytes::Stored(position);
            position += len(&addresses);
            segments.push(Segment { addresses, bytes });
        }
        let mut views = Vec::new();
        for (&distance, ranges) in &image.views {
            let ranges = Ranges::from_iter(ranges.clone());
            for Segment { addresses, bytes } in &segments {
                let moved = |it: Range<u64>| span(Address(it.start) + distance, len(&it));
                let parts =
                    ranges.within(addresses.clone()).flat_map(|it| possible.within(moved(it)));
                views.extend(parts.map(|part| {
                    let skipped = part.start.wrapping_sub(distance) - addresses.start;
                    let bytes = match *bytes {
                        Bytes::Stored(position) => Bytes::Stored(position + skipped),
                        other => other,
                    };
                    Segment { addresses: part, bytes }
                }));
            }
        }
        segments.append(&mut views);
        segments.sort_by_key(|segment| segment.addresses.start);
        Self { stored, segments }
    }

    /// How many zeros to store, so that they and the headers that repeat them take the least room.
    fn zero_bytes(&self) -> u64 {
        let zeros = self.segments.iter().filter(|it| matches!(it.bytes, Bytes::Zeros));
        let total = zeros.map(|it| len(&it.addresses)).fold(0, u64::saturating_add);
        let best = total.saturating_mul(PROGRAM_HEADER.into()).isqrt();
        best.max(total / u64::from(PN_XNUM / 4)).clamp(1, MAX_ZEROS).next_multiple_of(4096)
    }
}

/// The file. It is padded to `least_bytes`.
pub(super) fn write(image: &Image, envelope: &Envelope, least_bytes: u64) -> Vec<u8> {
    let possible = Ranges::from_iter(image.possible.clone());
    let mut layout = Layout::new(image, &possible, GAPS[0]);
    for gap in &GAPS[1..] {
        if layout.segments.len() > usize::from(PN_XNUM / 4 * 3) {
            layout = Layout::new(image, &possible, *gap);
        }
    }
    let zero_bytes = layout.zero_bytes().max(least_bytes);
    let mut segments = Vec::new();
    for Segment { addresses, bytes } in layout.segments {
        let step = if matches!(bytes, Bytes::Zeros) { zero_bytes } else { len(&addresses) };
        let piece = |start| span(Address(start), step.min(addresses.end - start));
        let pieces = addresses.clone().step_by(step as usize).map(piece);
        segments.extend(pieces.map(|addresses| Segment { addresses, bytes }));
    }
    let impossible = add_flaws(image, &possible, &envelope.damage, &mut segments);
    let notes = notes(envelope);

    let count = (1 + segments.len() + impossible.len()) as u64;
    let notes_at = u64::from(FILE_HEADER) + count * u64::from(PROGRAM_HEADER);
    let section_at = (notes_at + notes.len() as u64).next_multiple_of(8);
    let zeros_at = (section_at + u64::from(SECTION_HEADER)).next_multiple_of(BLOCK);
    let stored_at = zeros_at + zero_bytes;
    let end = stored_at + layout.stored.iter().map(|it| len(&it)).sum::<u64>();

    let mut file = Vec::with_capacity(end as usize);
    let short_count = u16::try_from(count).unwrap_or(PN_XNUM);
    let sections = u16::from(short_count == PN_XNUM);
    file.extend(b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0");
    put!(file, ET_CORE, u16::from_le_bytes(envelope.machine), 1_u32, 0_u64);
    put!(file, u64::from(FILE_HEADER), section_at * u64::from(sections), 0_u32, FILE_HEADER);
    put!(file, PROGRAM_HEADER, short_count, SECTION_HEADER * sections, sections, 0_u16);
    put!(file, PT_NOTE, 0_u32, notes_at, 0_u64, 0_u64, notes.len() as u64, 0_u64, 4_u64);
    for Segment { addresses, bytes } in &segments {
        let position = match bytes {
            Bytes::Zeros => zeros_at,
            Bytes::Stored(position) => stored_at + position,
            Bytes::PastTheEnd => end,
        };
        let size = len(addresses);
        put!(file, PT_LOAD, PF_RW, position, addresses.start, 0_u64, size, size, 1_u64);
    }
    for address in impossible {
        put!(file, PT_LOAD, PF_RW, zeros_at, address.0, 0_u64, BLOCK, 0_u64, 1_u64);
    }
    file.extend(notes);
    file.resize(section_at as usize + 32, 0);
    if sections > 0 {
        put!(file, 1_u64, 0_u32, count as u32);
    }
    file.resize(stored_at as usize, 0);
    for range in layout.stored.iter() {
        for start in (range.start / BLOCK * BLOCK..range.end).step_by(BLOCK as usize) {
            let block = image.blocks.get(&start).unwrap_or(&[0; _]);
            let (from, to) = (range.start.saturating_sub(start), BLOCK.min(range.end - start));
            file.extend(&block[from as usize..to as usize]);
        }
    }
    file
}

/// Adds segments that overlap or are cut off as the original's are. Gives the addresses of those
/// whose sizes are impossible.
fn add_flaws(
    image: &Image,
    possible: &Ranges,
    damage: &DamageLog,
    segments: &mut Vec<Segment>,
) -> Vec<Address> {
    let of = |kind| damage.iter().filter(move |piece| piece.kind() == kind);
    for address in of(DamageKind::OverlappingSegments).filter_map(|piece| piece.address()) {
        let covers = |segment: &&Segment| segment.addresses.contains(&address.0);
        let held = segments.iter().filter(covers).count();
        let byte = Segment { addresses: span(address, 1), bytes: Bytes::Zeros };
        segments.extend(std::iter::repeat_n(byte, 2_usize.saturating_sub(held)));
    }
    if of(DamageKind::Truncated).next().is_some() {
        let lost = Ranges::from_iter(image.held.clone()).without(possible);
        let lost = lost.iter().chain([span(image.vacancy(), BLOCK)]);
        segments.extend(lost.map(|addresses| Segment { addresses, bytes: Bytes::PastTheEnd }));
    }
    of(DamageKind::BadElfHeader).filter_map(|piece| piece.address()).collect()
}

/// The only note says where libjvm.so is, and not in which folder it was.
fn notes(Envelope { libjvm, damage, .. }: &Envelope) -> Vec<u8> {
    const PATH: &[u8; 12] = b"/libjvm.so\0\0";
    let mut notes = Vec::new();
    put!(notes, 5_u32, 5 * 8 + PATH.len() as u32 - 1, NT_FILE);
    notes.extend(b"CORE\0\0\0\0");
    put!(notes, 1_u64, 4096_u64, libjvm.start.0, libjvm.end.0, 0_u64);
    notes.extend(PATH);
    if damage.iter().any(|piece| piece.kind() == DamageKind::BadNote) {
        put!(notes, 0_u32, u32::MAX, 0_u32);
    }
    notes
}
