//! libjvm.so: its strings, variables and dynamic symbols, in memory and as a stub file.

use rustc_hash::FxHashMap;

use super::elf::{self, Append, Section, Segment, Stub};
use super::memory::{Access, Arena, BLOCK, Mapping, Memory};
use crate::layout::Machine;

/// The name under which the core knows the library. It is relative, so that a fixture can move.
pub(super) const PATH: &str = "./libjvm.so";

/// Positions in the library. They are fixed, so that addresses can be handed out before sizes are
/// known. The strings are all compiled in, and take a few tens of KiB.
const STRINGS: u64 = BLOCK;
const DATA: u64 = 1 << 20;
const VARIABLES: u64 = DATA + DYNAMIC_ENTRIES * elf::DYNAMIC_ENTRY_SIZE;

/// About as many type names as a JVM exports.
const USUAL_TYPES: usize = 890;
const DYNAMIC_ENTRIES: u64 = 6;
const SYMBOL_SIZE: u64 = 24;
const GLOBAL_OBJECT: u8 = 0x11;
const NT_GNU_BUILD_ID: u32 = 3;
/// A vtable pointer leads past the offset to the top and the type information.
const VTABLE_PREFIX: u64 = 16;

/// Section numbers, as [`Library::stub`] orders them.
const DYNSYM_SECTION: u32 = 4;
const DYNSTR_SECTION: u32 = 5;
const BSS_SECTION: u16 = 8;

struct Symbol {
    name: String,
    address: u64,
    size: u64,
}

/// The library while its contents are collected.
pub(super) struct Library {
    /// Where it is loaded.
    pub base: u64,
    strings: Vec<u8>,
    interned: FxHashMap<&'static str, u64>,
    variables: Arena,
    symbols: Vec<Symbol>,
}

impl Library {
    pub(super) fn new(base: u64) -> Self {
        Self {
            base,
            strings: Vec::new(),
            interned: FxHashMap::with_capacity_and_hasher(USUAL_TYPES, Default::default()),
            variables: Arena::at(base + VARIABLES),
            symbols: Vec::new(),
        }
    }

    /// Where its dynamic section is loaded, at the start of the writable segment.
    pub(super) fn dynamic(&self) -> u64 {
        self.base + DATA
    }

    /// The address of `text` among the read-only data.
    pub(super) fn string(&mut self, text: &'static str) -> u64 {
        if let Some(&address) = self.interned.get(text) {
            return address;
        }
        let address = self.own_string(text);
        self.interned.insert(text, address);
        address
    }

    /// As [`Self::string`], for a text that is hardly ever repeated, and so not worth a lookup.
    pub(super) fn own_string(&mut self, text: &str) -> u64 {
        let address = self.base + STRINGS + self.strings.len() as u64;
        self.strings.c_string(text);
        address
    }

    /// The address of a new variable without a symbol.
    pub(super) fn variable(&mut self, size: u64) -> u64 {
        self.variables.take(size)
    }

    /// The address of the variable with the dynamic symbol `name`, which is made on first use.
    pub(super) fn export(&mut self, name: &str, size: u64) -> u64 {
        if let Some(symbol) = self.symbols.iter().find(|symbol| symbol.name == name) {
            return symbol.address;
        }
        let address = self.variable(size);
        self.symbols.push(Symbol { name: name.to_owned(), address, size });
        address
    }

    /// What the first word of an instance of the C++ class `class` holds.
    pub(super) fn vtable(&mut self, class: &str) -> u64 {
        self.export(&format!("_ZTV{}{class}", class.len()), 2 * VTABLE_PREFIX) + VTABLE_PREFIX
    }

    /// Maps the library into `memory`, and gives its file.
    pub(super) fn load(self, arch: &'static Machine, memory: &mut Memory<'_>) -> Vec<u8> {
        let (file, dynamic) = self.stub(arch);
        let data_offset = dynamic.section.offset;
        memory.put(self.base, &file[..data_offset as usize]);
        // glibc makes these addresses absolute as it loads a library.
        memory.put_words(self.dynamic(), &dynamic.entries(self.base));
        memory.mappings.extend([
            Mapping {
                access: Access::ReadExecute,
                file: Some((PATH, 0)),
                ..Mapping::anonymous(self.base..self.base + data_offset)
            },
            Mapping {
                file: Some((PATH, data_offset)),
                ..Mapping::anonymous(self.dynamic()..self.dynamic() + BLOCK)
            },
            // As in a real process, bss runs on into anonymous memory.
            Mapping::anonymous(
                self.dynamic() + BLOCK..self.variables.used().end.max(self.dynamic() + 2 * BLOCK),
            ),
        ]);
        file
    }

    fn stub(&self, arch: &'static Machine) -> (Vec<u8>, Dynamic) {
        let (symbols, names) = self.symbol_table();
        let mut stub = Stub::new(arch, 4, 0);
        let id = build_id(&[&self.strings[..], &symbols].concat());
        let note = Vec::new().note("GNU", NT_GNU_BUILD_ID, &id).clone();
        let note = stub.add(".note.gnu.build-id", elf::SHT_NOTE, 0, &note);
        let text = stub.add_text();
        let hash = stub.add(".hash", elf::SHT_HASH, 0, &self.hash_table());
        let dynsym = stub.add(".dynsym", elf::SHT_DYNSYM, 0, &symbols);
        let dynstr = stub.add(".dynstr", elf::SHT_STRTAB, 0, &names);
        assert_eq!(stub.align(BLOCK), STRINGS, "the symbols fit the first page");
        let rodata = stub.add(".rodata", elf::SHT_PROGBITS, 0, &self.strings);

        let data_offset = stub.align(BLOCK);
        stub.displacement = DATA - data_offset;
        let mut dynamic = Dynamic { section: Section::default(), hash, dynsym, dynstr };
        let entries = Vec::new().words(&dynamic.entries(0)).clone();
        dynamic.section = stub.add(".dynamic", elf::SHT_DYNAMIC, elf::SHF_WRITE, &entries);
        let bss = stub.add(".bss", elf::SHT_NOBITS, elf::SHF_WRITE, &[]);
        let data_size = self.variables.used().end - self.dynamic();

        let data = Segment::load(Access::ReadWrite, data_offset, DATA, dynamic.section.size);
        let segments = [
            Segment::load(Access::ReadExecute, 0, 0, data_offset),
            Segment { memory_size: data_size, ..data },
            Segment::around(elf::PT_DYNAMIC, &dynamic.section),
            Segment::around(elf::PT_NOTE, &note),
        ];
        let sections = [
            note,
            text,
            Section { link: DYNSYM_SECTION, entry_size: 4, ..hash },
            Section { link: DYNSTR_SECTION, info: 1, entry_size: SYMBOL_SIZE, ..dynsym },
            dynstr,
            rodata,
            Section {
                link: DYNSTR_SECTION,
                entry_size: elf::DYNAMIC_ENTRY_SIZE,
                ..dynamic.section
            },
            Section { size: data_size - dynamic.section.size, ..bss },
        ];
        (stub.finish(elf::ET_DYN, 0, &segments, &sections), dynamic)
    }

    fn symbol_table(&self) -> (Vec<u8>, Vec<u8>) {
        let (mut table, mut names) = (vec![0; SYMBOL_SIZE as usize], vec![0]);
        for symbol in &self.symbols {
            table.u32(names.len() as u32).bytes(&[GLOBAL_OBJECT, 0]).u16(BSS_SECTION);
            table.u64(symbol.address - self.base).u64(symbol.size);
            names.c_string(&symbol.name);
        }
        (table, names)
    }

    /// A System V hash table with one bucket, whose chain runs from the last symbol to the first.
    fn hash_table(&self) -> Vec<u8> {
        let last = self.symbols.len() as u32;
        let header = [1, last + 1, last];
        let chain = (0..=last).map(|index| index.saturating_sub(1));
        header.into_iter().chain(chain).flat_map(u32::to_le_bytes).collect()
    }
}

/// The dynamic section, and the sections that it points at.
struct Dynamic {
    section: Section,
    hash: Section,
    dynsym: Section,
    dynstr: Section,
}

impl Dynamic {
    fn entries(&self, base: u64) -> Vec<u64> {
        let entries: [_; DYNAMIC_ENTRIES as usize] = [
            [elf::DT_HASH, base + self.hash.address],
            [elf::DT_STRTAB, base + self.dynstr.address],
            [elf::DT_SYMTAB, base + self.dynsym.address],
            [elf::DT_STRSZ, self.dynstr.size],
            [elf::DT_SYMENT, SYMBOL_SIZE],
            [0, 0],
        ];
        entries.concat()
    }
}

/// FNV-1a by words, which is enough to tell one layout's library from another's.
fn build_id(contents: &[u8]) -> [u8; 16] {
    const OFFSET_BASIS: u128 = 0x6c62272e07bb014262b821756295c58d;
    const PRIME: u128 = 1 << 88 | 0x13b;
    let (words, rest) = contents.as_chunks();
    let words =
        words.iter().copied().map(u64::from_le_bytes).chain(rest.iter().map(|&it| it.into()));
    words
        .fold(OFFSET_BASIS, |hash, word| (hash ^ u128::from(word)).wrapping_mul(PRIME))
        .to_le_bytes()
}
