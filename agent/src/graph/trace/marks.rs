//! The trace's bitmaps, with a bit for each position of a page at which an object can start.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU64};

use crate::space::prefetch;
use crate::zgc::{Offset, Page, set_bits};

/// The page is in the queue, or has an owner.
const CLAIMED: u8 = 1;
/// Something was marked that its owner may not have seen.
const IS_DIRTY: u8 = 2;

fn zeroed(words: usize) -> Box<[AtomicU64]> {
    (0..words).map(|_| AtomicU64::new(0)).collect()
}

/// The word and the bit for `offset`.
#[inline]
pub(in crate::graph) fn position(page: &Page, offset: Offset) -> (usize, u64) {
    let index = offset.since(page.start) >> page.alignment_shift;
    ((index / 64) as usize, 1 << (index % 64))
}

/// The offsets that the bits of word number `word` stand for.
#[inline]
pub(in crate::graph) fn offsets(
    page: &Page,
    word: usize,
    bits: u64,
) -> impl Iterator<Item = Offset> + use<> {
    let (start, shift) = (page.start, page.alignment_shift);
    set_bits(bits).map(move |bit| Offset(start.0 + ((word as u64 * 64 + u64::from(bit)) << shift)))
}

/// The state of one page. Any worker may mark an object; one at a time, the owner, visits them.
#[derive(Debug)]
pub(super) struct PageMarks {
    /// Objects that some other page refers to.
    marked: Box<[AtomicU64]>,
    /// A bit for each word of `marked` that has new marks.
    dirty: Box<[AtomicU64]>,
    /// Objects that an owner has taken on. Only the owner touches it, so it needs no locked writes.
    visited: Box<[AtomicU64]>,
    state: AtomicU8,
}

impl PageMarks {
    /// Words in each bitmap of `page`.
    pub(super) fn words(page: &Page) -> usize {
        page.limit.since(page.start).div_ceil(64 << page.alignment_shift) as usize
    }

    pub(super) fn new(page: &Page) -> Self {
        let words = Self::words(page);
        Self {
            marked: zeroed(words),
            dirty: zeroed(words.div_ceil(64)),
            visited: zeroed(words),
            state: AtomicU8::new(0),
        }
    }

    /// Notes that an object is reachable. True means that the caller must queue the page.
    #[inline]
    pub(super) fn mark(&self, (word, bit): (usize, u64)) -> bool {
        // Reading first keeps cache lines shared, and most bits are set already.
        let set = |word: &AtomicU64, bit| {
            word.load(SeqCst) & bit == 0 && word.fetch_or(bit, SeqCst) & bit == 0
        };
        set(&self.marked[word], bit)
            && set(&self.dirty[word / 64], 1 << (word % 64))
            && self.claim()
    }

    fn claim(&self) -> bool {
        self.state.load(SeqCst) & IS_DIRTY == 0 && self.state.swap(CLAIMED | IS_DIRTY, SeqCst) == 0
    }

    /// Starts loading what [`Self::mark`] will read.
    #[inline]
    pub(super) fn prefetch(&self, (word, _): (usize, u64)) {
        prefetch(&self.marked[word]);
    }

    /// For the owner: takes on an object. False means that it was visited before.
    #[inline]
    pub(super) fn take(&self, (word, bit): (usize, u64)) -> bool {
        let before = self.visited[word].load(Relaxed);
        self.visited[word].store(before | bit, Relaxed);
        before & bit == 0
    }

    /// For the owner: takes on what has been marked, in address order, a word at a time.
    pub(super) fn take_marked(&self) -> impl Iterator<Item = (usize, u64)> {
        self.state.store(CLAIMED, SeqCst);
        let with_dirty = self.dirty.iter().enumerate().filter(|(_, dirty)| dirty.load(SeqCst) != 0);
        let words = with_dirty.flat_map(|(group, dirty)| {
            set_bits(dirty.swap(0, SeqCst)).map(move |bit| group * 64 + bit as usize)
        });
        words.map(|word| {
            let before = self.visited[word].load(Relaxed);
            let fresh = self.marked[word].load(SeqCst) & !before;
            self.visited[word].store(before | fresh, Relaxed);
            (word, fresh)
        })
    }

    /// For the owner: gives the page up. True means that marks came meanwhile, and that the caller
    /// must queue the page again.
    pub(super) fn release(&self) -> bool {
        self.state.compare_exchange(CLAIMED, 0, SeqCst, SeqCst).is_err()
    }

    pub(super) fn into_visited(self) -> Vec<u64> {
        self.visited.into_iter().map(AtomicU64::into_inner).collect()
    }
}
