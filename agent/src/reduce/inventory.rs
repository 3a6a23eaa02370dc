//! What a reduced core still holds.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::space::Address;

/// All that a reduced core tells of the program, so that its owner can decide whether to share it.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Inventory {
    /// Objects, with their addresses, sizes and references to each other.
    pub objects: usize,
    /// Classes, with their fields and the structure of their constant pools.
    pub classes: usize,
    /// Platform threads, with their frames.
    pub threads: usize,
    /// Those of them that were running. Each now waits in its newest call.
    pub stopped_threads: usize,
    /// Methods, with their line numbers and the outline of their bytecode.
    pub methods: usize,
    /// Pages.
    pub pages: usize,
    /// Forwarding tables.
    pub forwarding_tables: usize,
    /// The live maps and forwarding tables that list only the kept objects.
    pub thinned_tables: usize,
    /// Roots that were in registers, in compiled code or in locks, and are now JNI globals.
    pub moved_roots: usize,
    /// Where a damaged reference or header is as it was. Such a word may be the program's data.
    pub damaged_words: Vec<Address>,
    /// Every name and descriptor of a class, field, method or source file.
    pub names: BTreeSet<String>,
    /// The old name for each new one, after renaming. This is not in the core.
    pub renamed: BTreeMap<String, String>,
}

impl Inventory {
    /// Those of the names that are of classes in a package that is not the JDK's.
    pub fn own_classes(&self) -> impl Iterator<Item = &str> {
        let is_class = |name: &&str| name.contains('/') && !name.contains(';');
        self.names
            .iter()
            .map(String::as_str)
            .filter(is_class)
            .filter(|name| !super::names::is_in_jdk(name))
    }
}
