//! The fake JVM while it is being built: its memory, and how to fill in C++ structures by name.

use std::borrow::Cow;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rustc_hash::FxHashMap;

use super::library::Library;
use super::memory::{Arena, Memory};
use super::{Options, Places, ResolvedReferences};
use crate::heap::{Heap, ObjectId};
use crate::layout::{Profile, Tables};

/// vmStructs gives no length for a static array. This is room for any but the VM's symbols.
const STATIC_ARRAY_SLOTS: u64 = 16;

pub(super) struct Process<'a> {
    pub heap: &'a Heap,
    pub profile: &'static Profile,
    pub tables: Cow<'static, Tables>,
    pub memory: Memory<'a>,
    pub c_heap: Arena,
    /// For bitmaps and granule maps, which are mostly zeros.
    pub bulk: Arena,
    pub library: Library,
    pub places: Places,
    pub symbols: FxHashMap<&'a str, u64>,
    /// The names of injected fields, in the order of the VM's own table of symbols.
    pub vm_symbols: Vec<&'a str>,
    /// The `BasicLock` of the oldest frame that has locked each object.
    pub basic_locks: FxHashMap<ObjectId, u64>,
    /// The source of stale words, if the fixture has surroundings.
    pub litter: Option<ChaCha8Rng>,
}

impl<'a> Process<'a> {
    pub(super) fn new(heap: &'a Heap, options: &Options, seed: u64) -> Self {
        let mut tables = Cow::Borrowed(match options.abridged_tables {
            true => heap.layout.abridged_tables_on(heap.arch.id),
            false => heap.tables,
        });
        if heap.like.is_some() {
            // What it lacks is noted for this fixture alone.
            tables.to_mut();
        }
        if options.resolved_references == ResolvedReferences::Pool {
            tables.to_mut().rehome("ConstantPoolCache::_resolved_references", "ConstantPool");
            tables.to_mut().rehome("ConstantPoolCache::_reference_map", "ConstantPool");
        }
        if options.shuffle_offsets {
            // An upcall's anchor is followed by members that vmStructs leaves out.
            let kept: &[_] = if heap.has_upcalls() { &["JavaFrameAnchor"] } else { &[] };
            tables = Cow::Owned(tables.shuffled(seed, kept));
        }
        let mut library = Library::new(heap.bases.library);
        let statics = tables.fields.iter().map(|field| match (field.offset, field.name) {
            (Some(_), _) => 0,
            (None, "_symbols[0]" | "_vm_symbols[0]") => {
                library.variable(8 * tables.int("vmSymbols::SID_LIMIT") as u64)
            }
            (None, name) if name.ends_with("[0]") => library.variable(8 * STATIC_ARRAY_SLOTS),
            (None, _) => library.variable(field.bytes),
        });
        Self {
            heap,
            profile: heap.profile,
            places: Places::new(heap, statics.collect()),
            tables,
            memory: Memory::default(),
            c_heap: Arena::at(heap.bases.c_heap),
            library,
            bulk: Arena::at(heap.bases.bulk),
            symbols: FxHashMap::default(),
            vm_symbols: Vec::new(),
            basic_locks: FxHashMap::default(),
            litter: options.surroundings.then(|| ChaCha8Rng::seed_from_u64(seed)),
        }
    }

    /// The address of a new, zeroed instance of the type `name`.
    pub(super) fn new_struct(&mut self, name: &str) -> u64 {
        self.c_heap.take(self.tables.size(name))
    }

    /// As [`Self::new_struct`], for a class with virtual methods.
    pub(super) fn new_object(&mut self, name: &str) -> u64 {
        let address = self.new_struct(name);
        self.set_vtable(address, name);
        address
    }

    /// The address of a copy of `bytes`.
    pub(super) fn new_bytes(&mut self, bytes: &[u8]) -> u64 {
        let address = self.c_heap.take(bytes.len() as u64);
        self.memory.put(address, bytes);
        address
    }

    /// The address of a copy of `words`.
    pub(super) fn new_words(&mut self, words: &[u64]) -> u64 {
        let address = self.c_heap.take(8 * words.len() as u64);
        self.memory.put_words(address, words);
        address
    }

    /// The address of a new `Array<T>`, whose length is followed by elements of `SIZE` bytes.
    pub(super) fn new_array<const SIZE: usize>(&mut self, elements: &[[u8; SIZE]]) -> u64 {
        let data = SIZE.clamp(4, 8) as u64;
        let address = self.c_heap.take(data + size_of_val(elements) as u64);
        self.memory.put_u32(address, elements.len() as u32);
        self.memory.put(address + data, elements.as_flattened());
        address
    }

    /// The address of a new `Array<u2>`.
    pub(super) fn new_short_array(&mut self, elements: &[u16]) -> u64 {
        self.new_array(&elements.iter().map(|short| short.to_le_bytes()).collect::<Vec<_>>())
    }

    /// The address of a new `Array<T*>`.
    pub(super) fn new_pointer_array(&mut self, elements: &[u64]) -> u64 {
        self.new_array(&elements.iter().map(|word| word.to_le_bytes()).collect::<Vec<_>>())
    }

    /// The address of a new variable of libjvm.so that holds `value`.
    pub(super) fn new_variable(&mut self, value: u64) -> u64 {
        let address = self.library.variable(8);
        self.memory.put_u64(address, value);
        address
    }

    pub(super) fn set_vtable(&mut self, object: u64, class: &str) {
        let vtable = self.library.vtable(&self.tables.respell(class));
        self.memory.put_u64(object, vtable);
    }

    /// The address of `Type::_member` in the structure at `base`.
    pub(super) fn at(&self, base: u64, member: &str) -> u64 {
        base + self.tables.offset(member)
    }

    /// Sets `Type::_member` in the structure at `base`, at the member's own width.
    pub(super) fn set(&mut self, base: u64, member: &str, value: impl Into<u64>) {
        let (offset, width) = self.tables.number(member);
        let offset = offset.unwrap_or_else(|| self.tables.offset(member));
        self.memory.put_int(base + offset, width, value.into());
    }

    /// Sets a member that some releases lack.
    pub(super) fn set_if_present(&mut self, base: u64, member: &str, value: impl Into<u64>) {
        if self.tables.has(member) {
            self.set(base, member, value);
        }
    }

    /// The name by which this release knows a member that was renamed or moved.
    pub(super) fn spelling<'n>(&self, names: &[&'n str]) -> &'n str {
        names.iter().find(|name| self.tables.find(name).is_some()).unwrap_or(&names[0])
    }

    /// Sets a member that was renamed or moved between releases.
    pub(super) fn set_any(&mut self, base: u64, names: &[&str], value: impl Into<u64>) {
        self.set(base, self.spelling(names), value);
    }

    /// The address of the static `Type::_member`.
    pub(super) fn static_address(&self, member: &str) -> u64 {
        self.places.static_address(&self.tables, member)
    }

    pub(super) fn set_static(&mut self, member: &str, value: impl Into<u64>) {
        let (_, width) = self.tables.number(member);
        self.memory.put_int(self.static_address(member), width, value.into());
    }

    /// Sets a static that some releases lack.
    pub(super) fn set_static_if_present(&mut self, member: &str, value: impl Into<u64>) {
        if self.tables.has(member) {
            self.set_static(member, value);
        }
    }
}
