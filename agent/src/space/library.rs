//! A shared library as the process had it loaded: its data and its dynamic symbols.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::elf::{self, PT_DYNAMIC, PT_LOAD, ProgramHeader};
use super::{Address, AddressSpace};
use crate::damage::{DamageKind, Decoded};
use crate::limits::{MAX_DYNAMIC_ENTRIES, MAX_LIBRARY_DATA};

const E_PHOFF: u64 = 32;
const HEADER_BYTES: u64 = 64;
const ENTRY_BYTES: u64 = 56;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_STRSZ: u64 = 10;
const DYNAMIC_ENTRY_BYTES: u64 = 16;
const SYMBOL_BYTES: u64 = 24;
const SYMBOL_VALUE: u64 = 8;

/// The prefix of every symbol through which HotSpot describes itself.
const EXPORT_PREFIX: &[u8] = b"gHotSpotVM";

/// libjvm.so in the dumped process.
#[derive(Debug)]
pub(crate) struct Library {
    /// Its writable segments, with bss.
    pub data: Vec<Range<Address>>,
    /// All its segments. The first starts with its ELF header.
    pub segments: Vec<Range<Address>>,
    /// The bytes by which its exports are found: headers, dynamic entries, symbols and their names.
    pub directory: Vec<Range<Address>>,
    exports: FxHashMap<String, Address>,
}

impl Library {
    /// Reads the library whose ELF header is at `base`. It needs no `.symtab`.
    pub(super) fn read(space: &AddressSpace, base: Address) -> Decoded<Self> {
        let headers =
            elf::program_headers(space.run(base)?).map_err(|damage| damage.context("libjvm.so"))?;
        let bias = load_bias(&headers, base);
        let loads = headers.iter().filter(|header| header.kind == PT_LOAD);
        let range = |header: &ProgramHeader| {
            let start = header.address + bias;
            start..start + header.memory_size.min(MAX_LIBRARY_DATA)
        };
        let dynamic = headers
            .iter()
            .find(|header| header.kind == PT_DYNAMIC)
            .ok_or_else(|| DamageKind::BadElfHeader.at(base, "libjvm.so has no dynamic segment"))?;
        let table = base + space.u64(base + E_PHOFF)?;
        let mut directory = vec![
            base..base + HEADER_BYTES,
            table..table.element(headers.len() as u64, ENTRY_BYTES),
        ];
        let whole = |it: &ProgramHeader| it.address + bias..it.address + bias + it.memory_size;
        Ok(Self {
            segments: loads.clone().take(24).map(whole).collect(),
            // Linkers make two at most, and patchelf adds a few.
            data: loads.filter(|header| header.writable).take(8).map(range).collect(),
            exports: read_exports(space, dynamic.address + bias, bias, &mut directory)?,
            directory,
        })
    }

    /// The address of one of HotSpot's `gHotSpotVM…` variables.
    pub(crate) fn export(&self, name: &str) -> Option<Address> {
        self.exports.get(name).copied()
    }
}

/// What to add to the library's own addresses. It differs from `base` if the library is prelinked.
pub(super) fn load_bias(headers: &[ProgramHeader], base: Address) -> u64 {
    let first = headers.iter().find(|header| header.kind == PT_LOAD);
    base.since(first.map_or(Address::NULL, |header| header.address - header.offset.0))
}

fn read_exports(
    space: &AddressSpace,
    dynamic: Address,
    bias: u64,
    directory: &mut Vec<Range<Address>>,
) -> Decoded<FxHashMap<String, Address>> {
    let (mut symbols, mut strings, mut string_bytes) = (Address::NULL, Address::NULL, u64::MAX);
    for index in 0..MAX_DYNAMIC_ENTRIES {
        let entry = dynamic.element(index, DYNAMIC_ENTRY_BYTES);
        let value = space.u64(entry.word(1))?;
        directory.push(entry..entry + DYNAMIC_ENTRY_BYTES);
        // glibc makes these addresses absolute as it loads the library; musl leaves them alone.
        let absolute = if value < bias { Address(value) + bias } else { Address(value) };
        match space.u64(entry)? {
            0 => break,
            DT_SYMTAB => symbols = absolute,
            DT_STRTAB => strings = absolute,
            DT_STRSZ => string_bytes = value,
            _ => {}
        }
    }
    space.require(symbols, SYMBOL_BYTES)?;
    space.require(strings, 1)?;
    // The table's length is recorded nowhere, so read on until an entry is no symbol.
    let mut exports = FxHashMap::default();
    for symbol in (1..MAX_DYNAMIC_ENTRIES).map(|index| symbols.element(index, SYMBOL_BYTES)) {
        let name = space.u32(symbol).map(u64::from).ok().filter(|&name| name < string_bytes);
        let Some(name) = name.filter(|_| symbol != strings).map(|name| strings + name) else {
            break;
        };
        if space.bytes(name, EXPORT_PREFIX.len() as u64).is_ok_and(|start| start == EXPORT_PREFIX) {
            let address = space.pointer(symbol + SYMBOL_VALUE)? + bias;
            let text = space.c_string(name)?;
            directory.extend([symbol..symbol + SYMBOL_BYTES, name..name + text.len() as u64]);
            exports.entry(text).or_insert(address);
        }
    }
    Ok(exports)
}
