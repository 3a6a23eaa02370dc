//! Turns coloured pointers into the ids of a dump.

use super::format::Put;
use crate::graph::Graph;
use crate::zgc::{Lookup, Offset, Pointer, Started};

/// Lookups that are gathered before their memory is prefetched.
const BATCH: usize = 128;
const NULL: u64 = 0;

/// Appends ids to a block. That of a stale pointer is left blank until a batch is due.
pub(super) struct Ids<'a> {
    live: &'a Graph,
    blanks: Vec<Blank<'a>>,
}

struct Blank<'a> {
    position: usize,
    lookup: Lookup<'a>,
    is_traced: bool,
}

impl<'a> Ids<'a> {
    pub(super) fn new(live: &'a Graph) -> Self {
        Self { live, blanks: Vec::new() }
    }

    /// `is_traced` says that the trace has followed this pointer without damage, which saves a
    /// random read of the live set.
    #[inline(always)]
    pub(super) fn put(&mut self, pointer: Pointer, is_traced: bool, block: &mut Vec<u8>) {
        match self.live.universe.heap.barrier().start(pointer) {
            Ok(Started::Pending(lookup)) => {
                self.blanks.push(Blank { position: block.len(), lookup, is_traced });
                block.id(NULL);
                if self.blanks.len() == BATCH {
                    self.settle(block);
                }
            }
            Ok(Started::Resolved(Some(target))) => _ = block.id(self.id(target, is_traced)),
            Ok(Started::Resolved(None)) | Err(_) => _ = block.id(NULL),
        }
    }

    /// Fills in the blanks.
    pub(super) fn settle(&mut self, block: &mut [u8]) {
        self.blanks.iter().for_each(|blank| blank.lookup.prefetch());
        for &Blank { position, lookup, is_traced } in &self.blanks {
            if let Ok(target) = self.live.universe.heap.barrier().finish(lookup) {
                block[position..][..8].copy_from_slice(&self.id(target, is_traced).to_be_bytes());
            }
        }
        self.blanks.clear();
    }

    /// A pointer to anything that is not in the dump becomes null. The trace has reported it.
    #[inline(always)]
    fn id(&self, target: Offset, is_traced: bool) -> u64 {
        if is_traced || self.live.contains_offset(target) {
            self.live.universe.heap.address_of(target).0
        } else {
            NULL
        }
    }
}
