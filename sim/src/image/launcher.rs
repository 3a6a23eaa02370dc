//! The `java` executable and the dynamic loader, through which debuggers find libjvm.so.

use super::elf::{self, Append, Section, Segment, Stub};
use super::library::{self, Library};
use super::memory::{Access, BLOCK, Mapping, Memory};
use crate::layout::Machine;

const JAVA_PATH: &str = "./java";
const LOADER_PATH: &str = "./ld.so";
const JAVA_BASE: u64 = 0x40_0000;
/// How far below libjvm.so the dynamic loader claims to be.
const LOADER_DISTANCE: u64 = 1 << 32;

/// The executable's second page holds its dynamic section, and then what the loader fills in.
const DYNAMIC: u64 = JAVA_BASE + BLOCK;
const DEBUG: u64 = DYNAMIC + 0x40;
const JAVA_LINK: u64 = DYNAMIC + 0x80;
const LIBJVM_LINK: u64 = DYNAMIC + 0xc0;
const EMPTY_NAME: u64 = DYNAMIC + 0x100;
const LIBJVM_NAME: u64 = EMPTY_NAME + 8;

/// Maps the executable into `memory` with its list of libraries, and gives its file.
pub(super) fn load_java(
    arch: &'static Machine,
    library: &Library,
    memory: &mut Memory<'_>,
) -> Vec<u8> {
    let file = java(arch);
    memory.put(JAVA_BASE, &file[..BLOCK as usize]);
    memory.put_words(DYNAMIC, &[elf::DT_DEBUG, DEBUG, 0, 0]);
    // r_debug: version, first link, breakpoint, state, the loader's base.
    memory.put_words(DEBUG, &[1, JAVA_LINK, 0, 0, library.base - LOADER_DISTANCE]);
    // link_map: load bias, name, dynamic section, next, previous.
    memory.put_words(JAVA_LINK, &[0, EMPTY_NAME, DYNAMIC, LIBJVM_LINK, 0]);
    memory.put_words(LIBJVM_LINK, &[library.base, LIBJVM_NAME, library.dynamic(), 0, JAVA_LINK]);
    memory.put(LIBJVM_NAME, library::PATH.as_bytes());
    let page = |access, offset| Mapping {
        access,
        file: Some((JAVA_PATH, offset)),
        ..Mapping::anonymous(JAVA_BASE + offset..JAVA_BASE + offset + BLOCK)
    };
    memory.mappings.extend([page(Access::ReadExecute, 0), page(Access::ReadWrite, BLOCK)]);
    file
}

fn java(arch: &'static Machine) -> Vec<u8> {
    const DYNSTR_SECTION: u32 = 2;
    let mut stub = Stub::new(arch, 4, JAVA_BASE);
    let interp = stub.add(".interp", elf::SHT_PROGBITS, 0, Vec::new().c_string(LOADER_PATH));
    let dynstr = stub.add(".dynstr", elf::SHT_STRTAB, 0, &[0]);
    let text = stub.add_text();
    stub.align(BLOCK);
    let entries = Vec::new().words(&[elf::DT_DEBUG, 0, 0, 0]).clone();
    let dynamic = stub.add(".dynamic", elf::SHT_DYNAMIC, elf::SHF_WRITE, &entries);
    let dynamic = Section { link: DYNSTR_SECTION, entry_size: elf::DYNAMIC_ENTRY_SIZE, ..dynamic };
    let segments = [
        Segment::around(elf::PT_INTERP, &interp),
        Segment::load(Access::ReadExecute, 0, JAVA_BASE, BLOCK),
        Segment::load(Access::ReadWrite, BLOCK, DYNAMIC, dynamic.size),
        Segment::around(elf::PT_DYNAMIC, &dynamic),
    ];
    stub.finish(elf::ET_EXEC, text.address, &segments, &[interp, dynstr, text, dynamic])
}

/// The loader's file. jhsdb insists on opening it, and can crash if it has a second segment.
pub(super) fn loader(arch: &'static Machine) -> Vec<u8> {
    let mut stub = Stub::new(arch, 1, 0);
    let text = stub.add_text();
    let segment = Segment::load(Access::ReadExecute, 0, 0, text.offset + text.size);
    stub.finish(elf::ET_DYN, text.address, &[segment], &[text])
}
