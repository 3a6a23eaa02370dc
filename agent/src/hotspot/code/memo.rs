//! A cache for what stacks ask again and again.

use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use thread_local::ThreadLocal;

use crate::damage::Decoded;

type Answers<K, V> = FxHashMap<K, Decoded<Arc<V>>>;

/// Remembers answers, for the workers of a trace to share.
///
/// Each is read once, so the budgets run out alike with any number of workers. But every worker has
/// its own copy: a lock or a reference count that they shared would make two slower than one.
#[derive(Debug)]
pub(super) struct Memo<K: Send, V: Send + Sync> {
    shared: Mutex<Answers<K, V>>,
    own: ThreadLocal<RefCell<Answers<K, V>>>,
}

impl<K: Send, V: Send + Sync> Default for Memo<K, V> {
    fn default() -> Self {
        Self { shared: Mutex::default(), own: ThreadLocal::new() }
    }
}

impl<K: Copy + Eq + Hash + Send, V: Clone + Send + Sync> Memo<K, V> {
    pub(super) fn get(&self, key: K, read: impl FnOnce() -> Decoded<V>) -> Decoded<Arc<V>> {
        let mut own = self.own.get_or_default().borrow_mut();
        own.entry(key).or_insert_with(|| self.first_or_copy(key, read)).clone()
    }

    #[cold]
    fn first_or_copy(&self, key: K, read: impl FnOnce() -> Decoded<V>) -> Decoded<Arc<V>> {
        match self.shared.lock().unwrap_or_else(PoisonError::into_inner).entry(key) {
            Entry::Occupied(known) => known.get().clone().map(|it| Arc::new(V::clone(&it))),
            Entry::Vacant(place) => place.insert(read().map(Arc::new)).clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_read_once_and_each_thread_has_its_own() {
        let memo = Memo::default();
        let again = || memo.get(1, || panic!("read twice")).unwrap();
        let first = memo.get(1, || Ok(7)).unwrap();
        let other = std::thread::scope(|scope| scope.spawn(again).join().unwrap());
        assert_eq!(*other, 7);
        assert!(Arc::ptr_eq(&first, &again()) && !Arc::ptr_eq(&first, &other));
    }
}
