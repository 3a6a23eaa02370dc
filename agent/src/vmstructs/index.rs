//! Finds a table's row by a key that the table itself holds.

use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// The numbers of rows. Of two with one key, it has the first.
#[derive(Debug)]
pub(super) struct Index(HashTable<u32>);

impl Index {
    pub(super) fn new<K: Hash + Eq>(rows: usize, key_of: impl Fn(usize) -> K) -> Self {
        let mut table = HashTable::with_capacity(rows);
        let hash_of = |row: &u32| FxBuildHasher.hash_one(key_of(*row as usize));
        for row in 0..rows {
            let key = key_of(row);
            let is_same = |other: &u32| key_of(*other as usize) == key;
            table.entry(FxBuildHasher.hash_one(&key), is_same, hash_of).or_insert(row as u32);
        }
        Self(table)
    }

    /// `key_of` must be as it was for [`Self::new`].
    #[inline]
    pub(super) fn find<K: Hash + Eq>(&self, key: K, key_of: impl Fn(usize) -> K) -> Option<usize> {
        let found = self.0.find(FxBuildHasher.hash_one(&key), |&row| key_of(row as usize) == key);
        found.map(|&row| row as usize)
    }
}
