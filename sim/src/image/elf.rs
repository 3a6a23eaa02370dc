//! The records of a 64-bit little-endian ELF file.

use super::memory::{Access, BLOCK};
use crate::layout::Machine;

pub(crate) const HEADER_SIZE: u64 = 64;
pub(crate) const SEGMENT_SIZE: u64 = 56;
pub(crate) const SECTION_SIZE: u64 = 64;

pub(crate) const ET_EXEC: u16 = 2;
pub(crate) const ET_DYN: u16 = 3;
pub(crate) const ET_CORE: u16 = 4;

pub(crate) const PT_LOAD: u32 = 1;
pub(crate) const PT_DYNAMIC: u32 = 2;
pub(crate) const PT_INTERP: u32 = 3;
pub(crate) const PT_NOTE: u32 = 4;

pub(crate) const SHT_PROGBITS: u32 = 1;
pub(crate) const SHT_STRTAB: u32 = 3;
pub(crate) const SHT_HASH: u32 = 5;
pub(crate) const SHT_DYNAMIC: u32 = 6;
pub(crate) const SHT_NOTE: u32 = 7;
pub(crate) const SHT_NOBITS: u32 = 8;
pub(crate) const SHT_DYNSYM: u32 = 11;

pub(crate) const SHF_WRITE: u64 = 1;
pub(crate) const SHF_ALLOC: u64 = 2;
pub(crate) const SHF_EXECINSTR: u64 = 4;

pub(crate) const DT_HASH: u64 = 4;
pub(crate) const DT_STRTAB: u64 = 5;
pub(crate) const DT_SYMTAB: u64 = 6;
pub(crate) const DT_STRSZ: u64 = 10;
pub(crate) const DT_SYMENT: u64 = 11;
pub(crate) const DT_DEBUG: u64 = 21;
pub(crate) const DYNAMIC_ENTRY_SIZE: u64 = 16;

/// In `e_phnum`: the real count is in the first section header.
const PN_XNUM: u16 = 0xffff;
const PF_X: u32 = 1;
const PF_W: u32 = 2;
const PF_R: u32 = 4;

/// Appends little-endian values to a buffer.
pub(crate) trait Append {
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self;
    /// Pads with zeros to a multiple of `alignment`, and gives the new length.
    fn align(&mut self, alignment: u64) -> u64;

    fn u16(&mut self, value: u16) -> &mut Self {
        self.bytes(&value.to_le_bytes())
    }

    fn u32(&mut self, value: u32) -> &mut Self {
        self.bytes(&value.to_le_bytes())
    }

    fn u64(&mut self, value: u64) -> &mut Self {
        self.bytes(&value.to_le_bytes())
    }

    fn words(&mut self, words: &[u64]) -> &mut Self {
        words.iter().fold(self, |out, &word| out.u64(word))
    }

    fn c_string(&mut self, text: &str) -> &mut Self {
        self.bytes(text.as_bytes()).bytes(&[0])
    }

    fn note(&mut self, owner: &str, kind: u32, body: &[u8]) -> &mut Self {
        self.u32(owner.len() as u32 + 1).u32(body.len() as u32).u32(kind).c_string(owner).align(4);
        self.bytes(body).align(4);
        self
    }
}

impl Append for Vec<u8> {
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.extend_from_slice(bytes);
        self
    }

    fn align(&mut self, alignment: u64) -> u64 {
        self.resize(self.len().next_multiple_of(alignment as usize), 0);
        self.len() as u64
    }
}

/// A program header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Segment {
    pub kind: u32,
    pub flags: u32,
    pub offset: u64,
    pub address: u64,
    pub file_size: u64,
    pub memory_size: u64,
    pub alignment: u64,
}

impl Segment {
    pub(crate) fn load(access: Access, offset: u64, address: u64, size: u64) -> Self {
        let flags = match access {
            Access::None => 0,
            Access::ReadExecute => PF_R | PF_X,
            Access::ReadWrite => PF_R | PF_W,
        };
        let (file_size, memory_size) = (size, size);
        Self { kind: PT_LOAD, flags, offset, address, file_size, memory_size, alignment: BLOCK }
    }

    /// A segment that holds exactly `section`.
    pub(crate) fn around(kind: u32, section: &Section) -> Self {
        let flags = PF_R | if section.flags & SHF_WRITE != 0 { PF_W } else { 0 };
        let Section { offset, address, size, alignment, .. } = *section;
        Self { kind, flags, offset, address, file_size: size, memory_size: size, alignment }
    }

    pub(crate) fn append_to(&self, out: &mut Vec<u8>) {
        out.u32(self.kind).u32(self.flags).u64(self.offset).u64(self.address).u64(0);
        out.u64(self.file_size).u64(self.memory_size).u64(self.alignment);
    }
}

/// A section header.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Section {
    pub name: &'static str,
    pub kind: u32,
    pub flags: u64,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    pub link: u32,
    pub info: u32,
    pub alignment: u64,
    pub entry_size: u64,
}

impl Section {
    pub(crate) fn append_to(&self, out: &mut Vec<u8>, name: u32) {
        out.u32(name).u32(self.kind).words(&[self.flags, self.address, self.offset, self.size]);
        out.u32(self.link).u32(self.info).u64(self.alignment).u64(self.entry_size);
    }
}

/// Where a file's section headers are.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SectionTable {
    pub offset: u64,
    pub count: u16,
}

/// Whether `e_phnum` is too narrow for `segments`.
pub(crate) fn overflows_header(segments: usize) -> bool {
    segments >= usize::from(PN_XNUM)
}

/// The file header, and the program headers right behind it. The last section names the others.
pub(crate) fn headers(
    arch: &Machine,
    kind: u16,
    entry: u64,
    segments: &[Segment],
    table: SectionTable,
) -> Vec<u8> {
    const IDENTITY: [u8; 16] = *b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0";
    let mut out = IDENTITY.to_vec();
    out.u16(kind).u16(arch.elf_machine).u32(1).words(&[entry, HEADER_SIZE, table.offset]).u32(0);
    out.u16(HEADER_SIZE as u16).u16(SEGMENT_SIZE as u16);
    out.u16(u16::try_from(segments.len()).unwrap_or(PN_XNUM));
    out.u16(SECTION_SIZE as u16).u16(table.count).u16(table.count.saturating_sub(1));
    segments.iter().for_each(|segment| segment.append_to(&mut out));
    out
}

/// An executable or a library, built section by section.
pub(crate) struct Stub {
    arch: &'static Machine,
    file: Vec<u8>,
    /// What to add to a file offset to get the address of the next section.
    pub displacement: u64,
}

impl Stub {
    pub(crate) fn new(arch: &'static Machine, segments: u64, address: u64) -> Self {
        Self {
            arch,
            file: vec![0; (HEADER_SIZE + segments * SEGMENT_SIZE) as usize],
            displacement: address,
        }
    }

    /// Pads the file to a multiple of `alignment`, and gives its length.
    pub(crate) fn align(&mut self, alignment: u64) -> u64 {
        self.file.align(alignment)
    }

    /// Appends a section that the loader maps.
    pub(crate) fn add(
        &mut self,
        name: &'static str,
        kind: u32,
        flags: u64,
        body: &[u8],
    ) -> Section {
        let offset = self.file.align(8);
        self.file.bytes(body);
        Section {
            name,
            kind,
            flags: flags | SHF_ALLOC,
            address: offset + self.displacement,
            offset,
            size: body.len() as u64,
            alignment: if kind == SHT_NOTE { 4 } else { 8 },
            ..Section::default()
        }
    }

    /// Appends the code.
    pub(crate) fn add_text(&mut self) -> Section {
        self.add(".text", SHT_PROGBITS, SHF_EXECINSTR, &self.arch.breakpoints)
    }

    /// The whole file. `sections` are numbered from 1.
    pub(crate) fn finish(
        self,
        kind: u16,
        entry: u64,
        segments: &[Segment],
        sections: &[Section],
    ) -> Vec<u8> {
        let mut file = self.file;
        let (mut names, mut table) = (vec![0], vec![0; SECTION_SIZE as usize]);
        for section in sections {
            section.append_to(&mut table, names.len() as u32);
            names.c_string(section.name);
        }
        let own_name = names.len() as u32;
        let (offset, size) = (file.len() as u64, names.c_string(".shstrtab").len() as u64);
        Section { kind: SHT_STRTAB, offset, size, alignment: 1, ..Section::default() }
            .append_to(&mut table, own_name);
        let position =
            SectionTable { offset: file.bytes(&names).align(8), count: sections.len() as u16 + 2 };
        file.bytes(&table);
        let headers = headers(self.arch, kind, entry, segments, position);
        file[..headers.len()].copy_from_slice(&headers);
        file
    }
}
