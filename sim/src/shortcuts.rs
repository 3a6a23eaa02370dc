//! Public methods that hand their type to a layer above it, which the type's own module may not
//! import.

use std::collections::BTreeSet;

use crate::heap::Heap;
use crate::invariants::{self, Violation};
use crate::truth::{HardState, Truth};

impl Heap {
    /// Checks its pages, live maps, tables, remembered sets and every reachable pointer.
    pub fn check(&self) -> Result<(), Violation> {
        invariants::check(self)
    }

    /// The hard states that the heap is in.
    pub fn hard_states(&self) -> BTreeSet<HardState> {
        Truth::of(self, &vec![0; self.roots.len()]).states
    }
}
