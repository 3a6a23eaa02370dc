//! Program headers, of a core or of a library.

use object::LittleEndian as LE;
use object::elf::{FileHeader64, ProgramHeader64, SectionHeader64};
use object::pod::{from_bytes, slice_from_bytes};

use super::{Address, FileOffset};
use crate::damage::{DamageKind, Decoded};

pub(super) const PT_LOAD: u32 = 1;
pub(super) const PT_DYNAMIC: u32 = 2;
pub(super) const PT_NOTE: u32 = 4;
pub(super) const PT_GNU_RELRO: u32 = 0x6474_e552;
const PF_W: u32 = 2;
/// In `e_phnum`: the count does not fit, and is in the first section header.
const PN_XNUM: u16 = 0xffff;

/// One program header.
#[derive(Clone, Copy, Debug)]
pub(super) struct ProgramHeader {
    pub kind: u32,
    pub writable: bool,
    pub offset: FileOffset,
    pub address: Address,
    pub file_size: u64,
    pub memory_size: u64,
}

/// The program headers of the ELF file that `bytes` starts.
pub(super) fn program_headers(bytes: &[u8]) -> Decoded<Vec<ProgramHeader>> {
    const ENTRY_BYTES: usize = size_of::<ProgramHeader64<LE>>();
    let bad = |message: String| DamageKind::BadElfHeader.because(message);
    let from = |offset: u64| bytes.get(usize::try_from(offset).ok()?..);

    let (header, _) = from_bytes::<FileHeader64<LE>>(bytes)
        .ok()
        .filter(|_| bytes.starts_with(b"\x7fELF"))
        .ok_or_else(|| bad("there is no ELF header".into()))?;
    let entry_bytes = header.e_phentsize.get(LE);
    if usize::from(entry_bytes) != ENTRY_BYTES {
        return Err(bad(format!("program headers have {entry_bytes} bytes, not {ENTRY_BYTES}")));
    }
    let table_offset = header.e_phoff.get(LE);
    let table = from(table_offset)
        .ok_or_else(|| bad(format!("the program headers start past the end, at {table_offset}")))?;
    let count = match header.e_phnum.get(LE) {
        PN_XNUM => from(header.e_shoff.get(LE))
            .filter(|_| header.e_shoff.get(LE) != 0)
            .and_then(|sections| from_bytes::<SectionHeader64<LE>>(sections).ok())
            .map(|(section, _)| section.sh_info.get(LE) as usize)
            .or_else(|| count_before_notes(table, table_offset))
            .ok_or_else(|| bad("the section header with the segment count is missing".into()))?,
        count => usize::from(count),
    };
    let (entries, _) = slice_from_bytes::<ProgramHeader64<LE>>(table, count).map_err(|()| {
        bad(format!(
            "{count} program headers do not fit in the file's {} bytes: it is cut short, \
             or the count is wrong",
            bytes.len()
        ))
    })?;
    Ok(entries.iter().map(ProgramHeader::from).collect())
}

/// How long the ELF file that `bytes` starts says it is, if `bytes` has all its program headers.
pub(super) fn file_size(bytes: &[u8]) -> Option<u64> {
    let (header, _) = from_bytes::<FileHeader64<LE>>(bytes).ok()?;
    let sections = u64::from(header.e_shnum.get(LE)) * size_of::<SectionHeader64<LE>>() as u64;
    let segments = program_headers(bytes).ok()?.into_iter().map(|it| (it.offset.0, it.file_size));
    let parts = segments.chain([(header.e_shoff.get(LE), sections)]);
    parts.map(|(offset, size)| offset.saturating_add(size)).max()
}

/// The kernel puts the real count last in the file, where truncation loses it first. It also puts
/// the notes right after the program headers, which gives the count back.
fn count_before_notes(table: &[u8], table_offset: u64) -> Option<usize> {
    let first = ProgramHeader::from(from_bytes::<ProgramHeader64<LE>>(table).ok()?.0);
    let table_bytes = usize::try_from(first.offset.0.checked_sub(table_offset)?).ok()?;
    let count = table_bytes / size_of::<ProgramHeader64<LE>>();
    (first.kind == PT_NOTE && count >= usize::from(PN_XNUM)).then_some(count)
}

impl From<&ProgramHeader64<LE>> for ProgramHeader {
    fn from(raw: &ProgramHeader64<LE>) -> Self {
        Self {
            kind: raw.p_type.get(LE).0,
            writable: raw.p_flags.get(LE).0 & PF_W != 0,
            offset: FileOffset(raw.p_offset.get(LE)),
            address: Address(raw.p_vaddr.get(LE)),
            file_size: raw.p_filesz.get(LE),
            memory_size: raw.p_memsz.get(LE),
        }
    }
}
