//! The cache of a constant pool, in which the interpreter keeps what it has linked.

use serde::Serialize;

use super::pool::{Pool, bad, tag};
use crate::damage::{DamageLog, Decoded};
use crate::space::Address;

/// The arrays that took over from the inline entries in JDK 21 and 22, with their entries' types.
const ARRAYS: [(&str, &str, &str); 3] = [
    ("fields", "ConstantPoolCache::_resolved_field_entries", "ResolvedFieldEntry"),
    ("methods", "ConstantPoolCache::_resolved_method_entries", "ResolvedMethodEntry"),
    ("call sites", "ConstantPoolCache::_resolved_indy_entries", "ResolvedIndyEntry"),
];
const CACHED_TAGS: &[u8] = &[tag::FIELD, tag::METHOD, tag::INTERFACE_METHOD, tag::INVOKE_DYNAMIC];

/// One table of a constant pool's cache. Rewritten bytecodes index these instead of the pool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CacheTable {
    /// `entries` for the one table of older JDKs; else `fields`, `methods` or `call sites`.
    pub name: &'static str,
    /// The pool index that each of its entries stands for.
    pub pool_indexes: Vec<u16>,
}

impl Pool<'_> {
    /// Those tables of the cache that this JDK has and that are not empty.
    pub(crate) fn cache_tables(&self, log: &mut DamageLog) -> Vec<CacheTable> {
        if self.cache.is_null() || self.salvage(self.check_cache(), log).is_none() {
            return Vec::new();
        }
        let arrays = ARRAYS.map(|(name, member, entry)| (name, self.array_entries(member, entry)));
        let tables = [("entries", self.inline_entries())].into_iter().chain(arrays);
        let sound = tables.filter_map(|(name, indexes)| {
            let indexes = indexes.map_err(|damage| damage.context("the cache"));
            Some(CacheTable { name, pool_indexes: self.salvage(indexes, log)? })
        });
        sound.filter(|table| !table.pool_indexes.is_empty()).collect()
    }

    fn check_cache(&self) -> Decoded<()> {
        match self.pointer(self.cache, "ConstantPoolCache::_constant_pool")? {
            pool if pool == self.address => Ok(()),
            other => Err(bad(format!("its cache belongs to {other}"))),
        }
    }

    fn inline_entries(&self) -> Decoded<Vec<u16>> {
        let vm = &self.runtime.vm;
        if !vm.has_field("ConstantPoolCache::_length") {
            return Ok(Vec::new());
        }
        let count = vm.space.u32(self.cache + vm.offset("ConstantPoolCache::_length")?)?;
        let first = self.cache + vm.size_of("ConstantPoolCache")?;
        let index = vm.offset("ConstantPoolCacheEntry::_indices")?;
        self.pool_indexes(first + index, count, vm.size_of("ConstantPoolCacheEntry")?)
    }

    fn array_entries(&self, member: &str, entry: &str) -> Decoded<Vec<u16>> {
        /// The entries hold pointers, so they start a word after the array's length.
        const DATA: u64 = 8;
        let vm = &self.runtime.vm;
        let array = vm.has_field(member).then(|| self.pointer(self.cache, member)).transpose()?;
        let Some(array) = array.and_then(Address::non_null) else { return Ok(Vec::new()) };
        let index = vm.offset(&format!("{entry}::_cpool_index"))?;
        self.pool_indexes(array + DATA + index, vm.space.u32(array)?, vm.size_of(entry)?)
    }

    fn pool_indexes(&self, first: Address, count: u32, stride: u64) -> Decoded<Vec<u16>> {
        let index = |entry: u32| {
            self.budget.spend(stride)?;
            self.expect(
                self.runtime.vm.space.u16(first.element(entry.into(), stride))?,
                CACHED_TAGS,
            )
        };
        (0..count).map(index).collect()
    }
}
