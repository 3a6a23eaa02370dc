//! The trace's bitmaps, with a bit for each position of a page at which an object can start.

use crate::zgc::{Offset, Page, set_bits};

/// The number of a bit in its page's bitmap.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Position(pub u32);

impl Position {
    #[inline]
    pub(super) fn of(page: &Page, offset: Offset) -> Self {
        Self((offset.since(page.start) >> page.alignment_shift) as u32)
    }

    #[inline]
    pub(super) fn offset(self, page: &Page) -> Offset {
        Offset(page.start.0 + (u64::from(self.0) << page.alignment_shift))
    }

    /// Its word, and its bit in that.
    #[inline]
    pub(super) fn split(self) -> (usize, u64) {
        (self.0 as usize / 64, 1 << (self.0 % 64))
    }

    /// Sets its bit, and says whether that was clear.
    #[inline(always)]
    pub(super) fn mark(self, bitmap: &mut [u64]) -> bool {
        let (word, bit) = self.split();
        let before = bitmap[word];
        bitmap[word] = before | bit;
        before & bit == 0
    }
}

/// Words in a bitmap of `page`.
pub(super) fn words(page: &Page) -> usize {
    page.limit.since(page.start).div_ceil(64 << page.alignment_shift) as usize
}

/// The word and the bit for `offset`.
#[inline]
pub(in crate::graph) fn position(page: &Page, offset: Offset) -> (usize, u64) {
    Position::of(page, offset).split()
}

/// The positions that the bits of word number `word` stand for.
#[inline]
pub(super) fn positions(word: usize, bits: u64) -> impl Iterator<Item = Position> {
    set_bits(bits).map(move |bit| Position(word as u32 * 64 + bit))
}

/// Their offsets.
#[inline]
pub(in crate::graph) fn offsets(
    page: &Page,
    word: usize,
    bits: u64,
) -> impl Iterator<Item = Offset> + use<> {
    let (start, shift) = (page.start, page.alignment_shift);
    positions(word, bits)
        .map(move |Position(number)| Offset(start.0 + (u64::from(number) << shift)))
}
