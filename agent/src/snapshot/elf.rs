//! The headers of an ELF core.

use super::PAGE;
use super::maps::Mapping;
use crate::profile::arch::Arch;

const IDENT: [u8; 16] = *b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0";
const ET_CORE: u16 = 4;
const EV_CURRENT: u32 = 1;
const PT_LOAD: u32 = 1;
const PT_NOTE: u32 = 4;
/// In place of the number of segments: the real one is in the first section header.
const PN_XNUM: u16 = 0xffff;
const FILE_HEADER: u16 = 64;
const PROGRAM_HEADER: u16 = 56;
const SECTION_HEADER: u16 = 64;
const SH_INFO: usize = 44;
const SH_SIZE: usize = 32;

/// Appends each value in little-endian order, at the width of its type.
macro_rules! put {
    ($bytes:expr, $($value:expr),+ $(,)?) => {{
        $($bytes.extend_from_slice(&$value.to_le_bytes());)+
    }};
}
pub(super) use put;

/// A `PT_LOAD` segment.
#[derive(Clone, Default)]
pub(super) struct Segment {
    address: u64,
    size: u64,
    flags: u32,
    /// Where its bytes start in the core.
    pub position: u64,
    /// How many of its bytes the core has.
    pub stored: u64,
}

impl Segment {
    pub fn absent(mapping: &Mapping, position: u64) -> Self {
        let flags = u32::from(mapping.readable) << 2
            | u32::from(mapping.writable) << 1
            | u32::from(mapping.executable);
        Self { address: mapping.addresses.start, size: mapping.size(), flags, position, stored: 0 }
    }
}

/// The most that [`head`] takes.
pub(super) fn head_size(segments: usize, notes: usize) -> u64 {
    notes_position(segments) + notes as u64 + u64::from(SECTION_HEADER)
}

fn notes_position(segments: usize) -> u64 {
    u64::from(FILE_HEADER) + u64::from(PROGRAM_HEADER) * (segments as u64 + 1)
}

/// Everything that comes before the memory.
pub(super) fn head(segments: &[Segment], notes: &[u8]) -> Vec<u8> {
    let headers = segments.len() + 1;
    let count = u16::try_from(headers).unwrap_or(PN_XNUM);
    let (notes_at, notes_size) = (notes_position(segments.len()), notes.len() as u64);
    let (section_at, section_size, sections) = match count {
        PN_XNUM => (notes_at + notes_size, SECTION_HEADER, 1u16),
        _ => (0, 0, 0),
    };

    let mut bytes = IDENT.to_vec();
    let machine = Arch::host().elf.machine;
    put!(bytes, ET_CORE, machine, EV_CURRENT, 0u64, u64::from(FILE_HEADER), section_at, 0u32);
    put!(bytes, FILE_HEADER, PROGRAM_HEADER, count, section_size, sections, 0u16);
    put!(bytes, PT_NOTE, 0u32, notes_at, 0u64, 0u64, notes_size, 0u64, 4u64);
    for s in segments {
        put!(bytes, PT_LOAD, s.flags, s.position, s.address, 0u64, s.stored, s.size, *PAGE);
    }
    bytes.extend_from_slice(notes);
    if count == PN_XNUM {
        let mut section = [0; SECTION_HEADER as usize];
        section[SH_SIZE] = 1;
        section[SH_INFO..SH_INFO + 4].copy_from_slice(&(headers as u32).to_le_bytes());
        bytes.extend_from_slice(&section);
    }
    bytes
}

#[cfg(test)]
mod tests {
    use object::LittleEndian;
    use object::elf::FileHeader64;
    use object::read::elf::FileHeader;

    use super::*;

    #[test]
    fn counts_segments_on_both_sides_of_the_16_bit_limit() {
        for loads in [0, 65_533, 65_534, 65_535, 70_000] {
            let bytes = head(&vec![Segment::default(); loads], &[0; 12]);
            assert!(bytes.len() as u64 <= head_size(loads, 12));
            let header = FileHeader64::<LittleEndian>::parse(&*bytes).unwrap();
            assert_eq!(header.program_headers(LittleEndian, &*bytes).unwrap().len(), loads + 1);
        }
    }
}
