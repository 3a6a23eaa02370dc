//! A cache for what stacks ask again and again.

use std::hash::Hash;
use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::FxHashMap;

use crate::damage::Decoded;

/// Remembers answers, for the workers of a trace to share.
#[derive(Debug)]
pub(super) struct Memo<K, V>(RwLock<FxHashMap<K, Decoded<Arc<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<K: Eq + Hash, V> Memo<K, V> {
    pub(super) fn get(&self, key: K, read: impl FnOnce() -> Decoded<V>) -> Decoded<Arc<V>> {
        if let Some(known) = self.0.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return known.clone();
        }
        let mut answers = self.0.write().unwrap_or_else(PoisonError::into_inner);
        answers.entry(key).or_insert_with(|| read().map(Arc::new)).clone()
    }
}
