//! The trace's bitmaps, with a bit for each position of a page at which an object can start.

use crate::zgc::{Offset, Page, set_bits};

/// Words in a bitmap of `page`.
pub(super) fn words(page: &Page) -> usize {
    page.limit.since(page.start).div_ceil(64 << page.alignment_shift) as usize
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
