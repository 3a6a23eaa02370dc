//! Rows that the simulator has looked up in vain.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use super::Tables;

/// What the tables of a user's build have lacked. In a layout's own tables a miss is a bug, since
/// both names and rows are compiled in, and it panics.
#[derive(Debug, Default)]
pub(super) struct Misses {
    /// The layouts on either side of the build.
    neighbours: Option<[&'static Tables; 2]>,
    noted: Mutex<BTreeSet<String>>,
}

impl Misses {
    pub fn between(neighbours: [&'static Tables; 2]) -> Self {
        Self { neighbours: Some(neighbours), ..Self::default() }
    }

    /// A member that only some releases have is still missed if those on both sides have it. It
    /// may have a new name, and its place must not stay empty.
    pub fn is_expected(&self, member: &str) -> bool {
        self.neighbours.is_some_and(|both| both.iter().all(|it| it.find(member).is_some()))
    }

    pub fn note(&self, miss: String) {
        assert!(self.neighbours.is_some(), "{miss}");
        self.noted.lock().unwrap_or_else(PoisonError::into_inner).insert(miss);
    }

    pub fn take(&self) -> Vec<String> {
        let mut noted = self.noted.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::take(&mut *noted).into_iter().collect()
    }
}

/// Each fixture starts with none.
impl Clone for Misses {
    fn clone(&self) -> Self {
        Self { neighbours: self.neighbours, ..Self::default() }
    }
}
