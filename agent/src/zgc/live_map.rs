//! Live maps: which objects of a page the last marking reached.

use super::pointer::Offset;
use super::{Heap, Page};
use crate::damage::{DamageKind, Decoded};
use crate::report::PageKind;
use crate::space::{Address, words};

const SEGMENTS: u64 = 64;
/// Each position has two bits: live, and strongly live.
const LIVE_BITS: u64 = 0x5555_5555_5555_5555;

/// The marks of one page.
#[derive(Clone, Debug)]
pub struct LiveMap {
    start: Offset,
    alignment_shift: u32,
    /// The bitmap, without the junk in segments that marking never touched.
    words: Vec<u64>,
}

/// One marked object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mark {
    /// Where the object was when it was marked.
    pub offset: Offset,
    /// False if it is kept only for a finalizer.
    pub is_strong: bool,
}

impl LiveMap {
    pub(super) fn read(heap: &Heap, page: &Page) -> Decoded<Option<Self>> {
        let map = page.descriptor + heap.process.offset("ZPage::_livemap")?;
        // A page that was compacted into itself is allocating, and its map describes the past.
        if page.is_allocating
            || heap.process.number(map, "ZLiveMap::_seqnum")?
                != u64::from(heap.generation(page.generation).seqnum)
        {
            return Ok(None);
        }
        Self::last(heap, page, page.descriptor).map(Some)
    }

    /// The marks of the `ZPage` at `descriptor`, which has the range of `page`, however old they are.
    pub(super) fn last(heap: &Heap, page: &Page, descriptor: Address) -> Decoded<Self> {
        let (process, space) = (&heap.process, &heap.process.space);
        let map = descriptor + process.offset("ZPage::_livemap")?;
        let member = |name| process.offset(name).map(|offset| map + offset);
        let positions =
            if page.kind == PageKind::Large { 1 } else { page.size >> page.alignment_shift };
        let (bits, expected) =
            (space.u64(member("ZLiveMap::_bitmap._size")?)?, 2 * positions.max(SEGMENTS));
        if bits != expected {
            return Err(
                DamageKind::BadLiveMap.because(format!("it has {bits} bits, not {expected}"))
            );
        }
        let (bitmap, segment_bits) =
            (space.pointer(member("ZLiveMap::_bitmap._map")?)?, bits / SEGMENTS);
        let mut live = Vec::new();
        for segment in super::set_bits(space.u64(member("ZLiveMap::_segment_live_bits")?)?) {
            let first = u64::from(segment) * segment_bits;
            let span = first / 64..(first + segment_bits).div_ceil(64);
            let bytes = space.bytes(bitmap.word(span.start), (span.end - span.start) * 8)?;
            live.resize(span.end as usize, 0);
            for (index, word) in span.zip(words(&bytes)) {
                // The segments of a medium or large page can be narrower than a word.
                let from = first.saturating_sub(index * 64);
                let to = (first + segment_bits - index * 64).min(64);
                live[index as usize] |= word & u64::MAX << from & u64::MAX >> (64 - to);
            }
        }
        Ok(Self { start: page.start, alignment_shift: page.alignment_shift, words: live })
    }

    /// How many objects are marked.
    pub fn count(&self) -> u32 {
        self.words.iter().map(|word| (word & LIVE_BITS).count_ones()).sum()
    }

    /// Whether a marked object starts at `offset`, which is in its page.
    pub(crate) fn is_marked(&self, offset: Offset) -> bool {
        let bit = 2 * (offset.since(self.start) >> self.alignment_shift);
        self.words.get((bit / 64) as usize).is_some_and(|word| word >> (bit % 64) & 1 == 1)
    }

    /// The marked objects, in address order.
    pub fn marks(&self) -> impl Iterator<Item = Mark> {
        (0..).zip(&self.words).flat_map(move |(index, &word): (u64, _)| {
            super::set_bits(word & LIVE_BITS).map(move |bit| Mark {
                offset: self.start + (((index * 64 + u64::from(bit)) / 2) << self.alignment_shift),
                is_strong: word >> (bit + 1) & 1 != 0,
            })
        })
    }
}
