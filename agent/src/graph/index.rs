//! A dense number for each live object, so that a fact about every object can be an array.

use super::Graph;
use super::trace::marks;
use crate::space::{Address, prefetch};
use crate::zgc::Offset;

/// Numbers the objects from 0, in address order, by counting the bits of the live set.
pub(super) struct Index<'a> {
    pub live: &'a Graph,
    /// For each word of each page's bitmap, how many objects come before it.
    before: Vec<Vec<u32>>,
    /// The same for each page, and then the number of objects.
    before_page: Vec<u32>,
}

/// Where an object's number is to be read. That misses the cache, so loops gather some first.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    word: &'a u64,
    before: &'a u32,
    bit: u64,
}

impl Entry<'_> {
    #[inline]
    pub(super) fn prefetch(&self) {
        prefetch(self.word);
        prefetch(self.before);
    }

    /// The number, if a live object starts there.
    #[inline]
    pub(super) fn number(&self) -> Option<u32> {
        (self.word & self.bit != 0).then(|| self.before + (self.word & (self.bit - 1)).count_ones())
    }
}

impl<'a> Index<'a> {
    /// `live` must have fewer than 2³² objects.
    pub(super) fn new(live: &'a Graph) -> Self {
        let (mut before, mut before_page, mut count) = (Vec::new(), vec![0], 0);
        for bitmap in &live.bitmaps {
            let add = |word: &u64| {
                count += word.count_ones();
                count - word.count_ones()
            };
            before.push(bitmap.iter().map(add).collect());
            before_page.push(count);
        }
        Self { live, before, before_page }
    }

    /// How many objects there are.
    pub(super) fn len(&self) -> u32 {
        self.before_page(self.before.len())
    }

    /// How many objects the pages before the one at `page` have.
    pub(super) fn before_page(&self, page: usize) -> u32 {
        self.before_page[page]
    }

    #[inline]
    pub(super) fn entry(&self, offset: Offset) -> Option<Entry<'_>> {
        let (index, page) = self.live.universe.heap.page_of_object(offset).ok()?;
        let (word, bit) = marks::position(page, offset);
        Some(Entry {
            word: self.live.bitmaps[index].get(word)?,
            before: &self.before[index][word],
            bit,
        })
    }

    /// The number of the live object at `address`.
    #[inline]
    pub(super) fn number(&self, address: Address) -> Option<u32> {
        self.entry(self.live.universe.heap.offset_of(address)?)?.number()
    }

    /// The address of the object with this number.
    pub(super) fn address(&self, number: u32) -> Address {
        let last_up_to = |counts: &[u32]| counts.partition_point(|&count| count <= number) - 1;
        let (heap, page) = (&self.live.universe.heap, last_up_to(&self.before_page));
        let word = last_up_to(&self.before[page]);
        let mut offsets = marks::offsets(&heap.pages()[page], word, self.live.bitmaps[page][word]);
        let offset = offsets.nth((number - self.before[page][word]) as usize);
        offset.map_or(Address::NULL, |offset| heap.address_of(offset))
    }
}
