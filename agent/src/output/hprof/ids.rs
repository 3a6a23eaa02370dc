//! Turns coloured pointers into the ids of a dump.

use crate::graph::Graph;
use crate::zgc::{Heap, Lookup, Offset, Pointer, Started};

/// Lookups that are gathered before their memory is prefetched.
const BATCH: usize = 128;
const NULL: u64 = 0;

/// Gives the ids of a block. That of a stale pointer is left blank until a batch is due.
pub(super) struct Ids<'a> {
    live: &'a Graph,
    heap: &'a Heap,
    blanks: Vec<Blank<'a>>,
}

struct Blank<'a> {
    position: usize,
    lookup: Lookup<'a>,
    is_traced: bool,
}

impl<'a> Ids<'a> {
    pub(super) fn new(live: &'a Graph) -> Self {
        Self { live, heap: &live.universe.heap, blanks: Vec::new() }
    }

    /// The id to put at `position` of the block for now. `is_traced` says that the trace has followed
    /// this pointer without damage, which saves a random read of the live set.
    #[inline(always)]
    pub(super) fn of(&mut self, pointer: Pointer, is_traced: bool, position: usize) -> u64 {
        match self.heap.barrier().start(pointer) {
            Ok(Started::Pending(lookup)) => {
                self.blanks.push(Blank { position, lookup, is_traced });
                NULL
            }
            Ok(Started::Resolved(Some(target))) => self.id(target, is_traced),
            Ok(Started::Resolved(None)) | Err(_) => NULL,
        }
    }

    /// As [`Self::of`], for pointers that the trace has followed.
    #[inline(always)]
    pub(super) fn of_traced(&mut self) -> impl FnMut(Pointer, usize) -> u64 {
        let (fast_path, base) = (self.heap.barrier().fast_path(), self.heap.address_of(Offset(0)));
        move |pointer, position| match fast_path.offset(pointer) {
            Some(target) => base.0 + target.0,
            None if fast_path.is_null(pointer) => NULL,
            None => self.of_doubtful(pointer, position),
        }
    }

    #[inline(never)]
    fn of_doubtful(&mut self, pointer: Pointer, position: usize) -> u64 {
        self.of(pointer, true, position)
    }

    /// Whether there is a whole batch of blanks.
    #[inline(always)]
    pub(super) fn is_due(&self) -> bool {
        self.blanks.len() >= BATCH
    }

    /// Fills in the blanks.
    #[inline(never)]
    pub(super) fn settle(&mut self, block: &mut [u8]) {
        for batch in self.blanks.chunks(2 * BATCH) {
            batch.iter().for_each(|blank| blank.lookup.prefetch());
            for &Blank { position, lookup, is_traced } in batch {
                if let Ok(target) = self.heap.barrier().finish(lookup) {
                    let id = self.id(target, is_traced);
                    block[position..][..8].copy_from_slice(&id.to_be_bytes());
                }
            }
        }
        self.blanks.clear();
    }

    /// A pointer to anything that is not in the dump becomes null. The trace has reported it.
    #[inline(always)]
    fn id(&self, target: Offset, is_traced: bool) -> u64 {
        if is_traced || self.live.contains_offset(target) {
            self.heap.address_of(target).0
        } else {
            NULL
        }
    }
}
