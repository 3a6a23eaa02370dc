//! The memory of a reduced core. It starts empty, so it holds only what is put into it.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::ranges::Ranges;
use crate::space::{Address, AddressSpace};

/// Memory is stored in aligned blocks of this size, so a decoder may read a little past a string.
pub(super) const BLOCK: u64 = 64;
/// Addresses set aside for symbols that the original does not have.
const ANNEX_BYTES: u64 = 1 << 30;

/// Bytes, and zeros, by address.
#[derive(Clone, Debug)]
pub(super) struct Image {
    /// By address.
    pub blocks: FxHashMap<u64, [u8; BLOCK as usize]>,
    /// These read as zeros, where they have no block.
    pub held: Vec<Range<u64>>,
    /// For each distance, the ranges that appear again that far on: the views of the heap.
    pub views: BTreeMap<u64, Vec<Range<u64>>>,
    /// What the original holds. The rest stays absent, whatever is put or held there.
    pub possible: Vec<Range<u64>>,
    /// The part of the annex that is still free.
    annex: Range<u64>,
}

/// The `len` bytes at `at`, as far as the address space goes.
pub(super) fn span(at: Address, len: u64) -> Range<u64> {
    at.0..at.0.saturating_add(len)
}

impl Image {
    pub(super) fn new(space: &AddressSpace) -> Self {
        let present = space.present(Address::NULL, u64::MAX);
        let mut possible: Vec<_> = present.map(|(at, run)| span(at, run.len() as u64)).collect();
        let taken = Ranges::from_iter(possible.clone());
        // Below every heap of ZGC, and clear of small numbers that damage makes pointers of.
        let mut places = (64..1024).map(|index| span(Address(index * ANNEX_BYTES), ANNEX_BYTES));
        let annex = places.find(|it| taken.within(it.clone()).next().is_none()).unwrap_or_default();
        possible.push(annex.clone());
        Self {
            blocks: FxHashMap::default(),
            held: Vec::new(),
            views: BTreeMap::new(),
            possible,
            annex,
        }
    }

    pub(super) fn put(&mut self, mut at: Address, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let within = (at.0 % BLOCK) as usize;
            let (piece, rest) = bytes.split_at(bytes.len().min(BLOCK as usize - within));
            let block = self.blocks.entry(at.0 - within as u64).or_insert([0; _]);
            block[within..][..piece.len()].copy_from_slice(piece);
            (at, bytes) = (at + piece.len() as u64, rest);
        }
    }

    /// Puts the low `width` bytes of `value`.
    pub(super) fn put_number(&mut self, at: Address, width: u64, value: u64) {
        self.put(at, &value.to_le_bytes()[..width.min(8) as usize]);
    }

    pub(super) fn put_word(&mut self, at: Address, value: u64) {
        self.put_number(at, 8, value);
    }

    /// Copies whatever the original holds of the `len` bytes at `at`.
    pub(super) fn copy(&mut self, space: &AddressSpace, at: Address, len: u64) {
        space.present(at, len).for_each(|(at, bytes)| self.put(at, bytes));
    }

    /// Lets the `len` bytes at `at` read as zeros, until something is put there.
    pub(super) fn hold(&mut self, at: Address, len: u64) {
        self.held.push(span(at, len));
    }

    /// As [`Self::hold`], even if the original lacks them.
    pub(super) fn add_zeros(&mut self, at: Address, len: u64) {
        self.possible.push(span(at, len));
        self.hold(at, len);
    }

    /// Sets `len` bytes aside at an address that the process did not use.
    pub(super) fn allocate(&mut self, len: u64) -> Address {
        let at = Address(self.annex.start);
        self.annex.start += len.next_multiple_of(8);
        at
    }

    /// An address at which neither this nor the original has anything.
    pub(super) fn vacancy(&self) -> Address {
        Address(self.annex.end) - BLOCK
    }
}
