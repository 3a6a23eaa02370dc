//! Constant pools, with their operands and caches.

use super::places::PoolPlace;
use super::process::Process;
use crate::heap::{Constant, ConstantPool, Instance, tag};

const MEMBER_TAGS: &[u8] = &[tag::FIELD_REF, tag::METHOD_REF, tag::INTERFACE_METHOD_REF];
/// The cache's arrays in later releases: the member, the type of its entries, and their tags.
const ENTRY_ARRAYS: [(&str, &str, &[u8]); 3] = [
    ("_resolved_field_entries", "ResolvedFieldEntry", &[tag::FIELD_REF]),
    (
        "_resolved_method_entries",
        "ResolvedMethodEntry",
        &[tag::METHOD_REF, tag::INTERFACE_METHOD_REF],
    ),
    ("_resolved_indy_entries", "ResolvedIndyEntry", &[tag::INVOKE_DYNAMIC]),
];

impl<'a> Process<'a> {
    /// Writes a class's pool, and its methods, which name it.
    pub(super) fn write_pool(&mut self, klass: u64, instance: &'a Instance) {
        let pool = &instance.pool;
        let is_redefined = instance.methods.iter().any(|method| method.is_obsolete);
        let old = if is_redefined { self.new_pool(klass, pool).address } else { 0 };
        let mut place = self.new_pool(klass, pool);
        self.set(klass, "InstanceKlass::_constants", place.address);
        place.methods = self.write_methods(klass, [place.address, old], &instance.methods);
        self.places.pools.insert(klass, place);
    }

    fn new_pool(&mut self, klass: u64, pool: &'a ConstantPool) -> PoolPlace {
        let header = self.tables.size("ConstantPool");
        let this = self.c_heap.take(header + 8 * pool.entries.len() as u64);
        self.set_vtable(this, "ConstantPool");

        self.set(this, "ConstantPool::_pool_holder", klass);
        self.set(this, "ConstantPool::_length", pool.entries.len() as u64);
        // Class files of JDK 1.2 have version 46.
        let version = ["ConstantPool::_major_version", "InstanceKlass::_major_version"];
        let holder = if self.tables.has(version[0]) { this } else { klass };
        self.set_any(holder, &version, self.profile.version.feature + 44);

        let mut klasses = Vec::new();
        let slots: Vec<_> =
            pool.entries.iter().map(|entry| self.slot(entry, &mut klasses)).collect();
        self.memory.put_words(this + header, &slots);
        let klasses = self.new_pointer_array(&klasses);
        self.set(this, "ConstantPool::_resolved_klasses", klasses);
        let tags =
            self.new_array(&pool.entries.iter().map(|entry| [entry.tag()]).collect::<Vec<_>>());
        self.set(this, "ConstantPool::_tags", tags);
        if !pool.bootstrap_methods.is_empty() {
            self.write_bootstrap_methods(this, &pool.bootstrap_methods);
        }
        let cache = self.write_cache(this, pool);

        let tags = self.at(tags, "Array<u1>::_data");
        PoolPlace { address: this, tags, cache, methods: Vec::new() }
    }

    /// The specifiers and their positions, in one array or from JDK 26 on in two.
    fn write_bootstrap_methods(&mut self, pool: u64, methods: &[(u16, Vec<u16>)]) {
        let (mut positions, mut specifiers) = (Vec::new(), Vec::new());
        for (method, arguments) in methods {
            positions.push(specifiers.len() as u32);
            specifiers.extend([*method, arguments.len() as u16].iter().chain(arguments));
        }
        // An update of a release can have the newer kind too.
        if !self.tables.has("ConstantPool::_bsm_entries") {
            let behind = positions.iter().map(|position| position + 2 * methods.len() as u32);
            let halves = behind.flat_map(|position| [position as u16, (position >> 16) as u16]);
            let operands = self.new_short_array(&halves.chain(specifiers).collect::<Vec<_>>());
            return self.set(pool, "ConstantPool::_operands", operands);
        }
        let positions: Vec<_> = positions.into_iter().map(u32::to_le_bytes).collect();
        let (positions, specifiers) =
            (self.new_array(&positions), self.new_short_array(&specifiers));
        let entries = self.at(pool, "ConstantPool::_bsm_entries");
        self.set(entries, "BSMAttributeEntries::_offsets", positions);
        self.set(entries, "BSMAttributeEntries::_bootstrap_methods", specifiers);
    }

    /// The word for `entry`. A class takes the next place in `klasses`.
    fn slot(&mut self, entry: &'a Constant, klasses: &mut Vec<u64>) -> u64 {
        match *entry {
            Constant::Unused => 0,
            Constant::Utf8(ref text) | Constant::String(ref text) => self.symbol(text),
            Constant::Number { bits, .. } => bits,
            Constant::Class { name, resolved, .. } => {
                klasses.push(self.klass(resolved));
                u64::from(name) << 16 | (klasses.len() as u64 - 1)
            }
            Constant::Pair { low, high, .. } => u64::from(high) << 16 | u64::from(low),
            Constant::MethodType { descriptor, .. } => descriptor.into(),
        }
    }

    fn write_cache(&mut self, pool_address: u64, pool: &ConstantPool) -> u64 {
        let cache = self.new_cache(pool);
        self.set(pool_address, "ConstantPool::_cache", cache);
        self.set(cache, "ConstantPoolCache::_constant_pool", pool_address);
        for (member, entry_type, tags) in ENTRY_ARRAYS {
            let indexes = indexes_of(pool, tags);
            let member = format!("ConstantPoolCache::{member}");
            if !indexes.is_empty() && self.tables.has(&member) {
                let array = self.new_entry_array(entry_type, &indexes);
                self.set(cache, &member, array);
            }
        }
        let holder = match self.tables.has("ConstantPool::_reference_map") {
            true => pool_address,
            false => cache,
        };
        let handle =
            ["ConstantPoolCache::_resolved_references", "ConstantPool::_resolved_references"];
        self.set_any(holder, &handle, self.handle(pool.resolved_references));
        if !pool.reference_map.is_empty() {
            let map = self.new_short_array(&pool.reference_map);
            let member = ["ConstantPoolCache::_reference_map", "ConstantPool::_reference_map"];
            self.set_any(holder, &member, map);
        }
        cache
    }

    /// Up to JDK 21, an entry for each member reference follows the cache's header.
    fn new_cache(&mut self, pool: &ConstantPool) -> u64 {
        if !self.tables.has("ConstantPoolCache::_length") {
            return self.new_struct("ConstantPoolCache");
        }
        let mut indexes = indexes_of(pool, MEMBER_TAGS);
        if !self.tables.has("ConstantPoolCache::_resolved_indy_entries") {
            indexes.extend(indexes_of(pool, &[tag::INVOKE_DYNAMIC]));
        }
        let header = self.tables.size("ConstantPoolCache");
        let stride = self.tables.size("ConstantPoolCacheEntry");
        let cache = self.c_heap.take(header + stride * indexes.len() as u64);
        self.set(cache, "ConstantPoolCache::_length", indexes.len() as u64);
        for (entry, index) in (cache + header..).step_by(stride as usize).zip(indexes) {
            self.set(entry, "ConstantPoolCacheEntry::_indices", index);
        }
        cache
    }

    fn new_entry_array(&mut self, entry_type: &str, indexes: &[u16]) -> u64 {
        let data = self.tables.offset(&format!("Array<{entry_type}>::_data"));
        let (stride, member) =
            (self.tables.size(entry_type), format!("{entry_type}::_cpool_index"));
        let array = self.c_heap.take(data + stride * indexes.len() as u64);
        self.memory.put_u32(array, indexes.len() as u32);
        for (entry, &index) in (array + data..).step_by(stride as usize).zip(indexes) {
            self.set(entry, &member, index);
        }
        array
    }
}

fn indexes_of(pool: &ConstantPool, tags: &[u8]) -> Vec<u16> {
    let entries = pool.entries.iter().enumerate();
    entries
        .filter(|(_, entry)| tags.contains(&entry.tag()))
        .map(|(index, _)| index as u16)
        .collect()
}
