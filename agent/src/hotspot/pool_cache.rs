//! The cache of a constant pool, in which the interpreter keeps what it has linked.

use serde::Serialize;

use super::pool::{Pool, bad, tag};
use crate::damage::{DamageLog, Decoded};
use crate::space::Address;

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

/// The `ConstantPoolCache` of a pool.
pub(crate) struct Cache<'a>(pub &'a Pool<'a>);

impl Cache<'_> {
    /// Those tables of the cache that this JDK has and that are not empty.
    pub(crate) fn tables(&self, log: &mut DamageLog) -> Vec<CacheTable> {
        if self.0.cache.is_null() || self.0.salvage(self.check_cache(), log).is_none() {
            return Vec::new();
        }
        let arrays = self
            .0
            .universe
            .process
            .profile
            .hotspot
            .cache_arrays
            .iter()
            .map(|&(name, member, entry)| (name, self.array_entries(member, entry)));
        let tables = [("entries", self.inline_entries())].into_iter().chain(arrays);
        let sound = tables.filter_map(|(name, indexes)| {
            let indexes = indexes.map_err(|damage| damage.context("the cache"));
            Some(CacheTable { name, pool_indexes: self.0.salvage(indexes, log)? })
        });
        sound.filter(|table| !table.pool_indexes.is_empty()).collect()
    }

    fn check_cache(&self) -> Decoded<()> {
        match self.0.pointer(self.0.cache, "ConstantPoolCache::_constant_pool")? {
            pool if pool == self.0.address => Ok(()),
            other => Err(bad(format!("its cache belongs to {other}"))),
        }
    }

    fn inline_entries(&self) -> Decoded<Vec<u16>> {
        let process = &self.0.universe.process;
        if !process.profile.hotspot.has_inline_cache_entries {
            return Ok(Vec::new());
        }
        let count =
            process.space.u32(self.0.cache + process.offset("ConstantPoolCache::_length")?)?;
        let first = self.0.cache + process.size_of("ConstantPoolCache")?;
        let index = process.offset("ConstantPoolCacheEntry::_indices")?;
        self.pool_indexes(first + index, count, process.size_of("ConstantPoolCacheEntry")?)
    }

    fn array_entries(&self, member: &str, entry: &str) -> Decoded<Vec<u16>> {
        /// The entries hold pointers, so they start a word after the array's length.
        const DATA: u64 = 8;
        let process = &self.0.universe.process;
        let Some(array) = self.0.pointer(self.0.cache, member)?.non_null() else {
            return Ok(Vec::new());
        };
        let index = process.offset(&format!("{entry}::_cpool_index"))?;
        self.pool_indexes(array + DATA + index, process.space.u32(array)?, process.size_of(entry)?)
    }

    fn pool_indexes(&self, first: Address, count: u32, stride: u64) -> Decoded<Vec<u16>> {
        let index = |entry: u32| {
            self.0.budget.spend(stride)?;
            self.0.expect(
                self.0.universe.process.space.u16(first.element(entry.into(), stride))?,
                CACHED_TAGS,
            )
        };
        (0..count).map(index).collect()
    }
}
