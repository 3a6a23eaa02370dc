//! Values that are costly to make, and that tests share.

use std::sync::{Mutex, OnceLock};

/// Makes each value once, however many tests ask for it at the same time.
pub struct Cache<K, V: 'static>(Mutex<Vec<(K, &'static OnceLock<V>)>>);

impl<K: Copy + PartialEq, V> Cache<K, V> {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn get(&self, key: K, make: impl FnOnce() -> V) -> &'static V {
        let mut slots = self.0.lock().unwrap();
        let known = slots.iter().find(|slot| slot.0 == key).map(|slot| slot.1);
        let slot = known.unwrap_or_else(|| slots.push_mut((key, Box::leak(Box::default()))).1);
        drop(slots);
        slot.get_or_init(make)
    }
}
