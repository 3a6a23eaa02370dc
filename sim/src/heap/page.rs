//! Pages, their live maps and remembered sets, and the page table.

use serde::{Deserialize, Serialize};

use super::memory::GranuleMap;
use super::{Bits, Generation, Offset};

/// The age of every page of the old generation.
pub(crate) const OLD_AGE: u8 = 15;

/// The size class of a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PageKind {
    /// One granule of small objects.
    Small,
    /// Objects above 256 KiB.
    Medium,
    /// One object.
    Large,
}

/// A `ZPage`.
#[derive(Clone, Debug)]
pub(crate) struct Page {
    pub kind: PageKind,
    pub start: Offset,
    pub size: u64,
    pub top: Offset,
    /// log2 of the alignment of its objects.
    pub alignment_shift: u32,
    pub generation: Generation,
    /// 0 for eden and in single-generation ZGC, 1 to 14 for survivors, or [`OLD_AGE`].
    pub age: u8,
    pub seqnum: u32,
    /// The other generation's sequence number when `seqnum` was set.
    pub seqnum_other: u32,
    pub partition: usize,
    /// Whether JDK 11 or 13 gave up on evacuating it.
    pub pinned: bool,
    /// Whether it was promoted where it stands, garbage and all.
    pub flip_promoted: bool,
    pub live: LiveMap,
    /// One bit for each word. [`Colours::current_remset`](super::Colours::current_remset) says
    /// which of the two is current. Only old pages use them.
    pub remembered: [Bits; 2],
}

impl Page {
    pub fn end(&self) -> Offset {
        self.start + self.size
    }

    /// Takes `size` bytes from the top, if they fit.
    pub fn bump(&mut self, size: u64) -> Option<Offset> {
        let (at, size) = (self.top, self.aligned(size));
        (size <= self.end() - at).then(|| {
            self.top = at + size;
            at
        })
    }

    /// The room that an object of `size` bytes takes here.
    pub fn aligned(&self, size: u64) -> u64 {
        let mask = (1 << self.alignment_shift) - 1;
        (size + mask) & !mask
    }

    /// The live bit of the object at `object`. The next bit says that it is strongly live.
    pub fn live_bit(&self, object: Offset) -> u64 {
        (object - self.start) >> self.alignment_shift << 1
    }

    /// The first marked object at or above `from`.
    pub fn next_live(&self, from: Offset) -> Option<Offset> {
        let bit = self.live.bits.first_from(self.live_bit(from))?;
        Some(self.start + (bit >> 1 << self.alignment_shift))
    }

    /// The marked objects, in order.
    pub fn live_objects(&self) -> impl Iterator<Item = Offset> + '_ {
        let after = |&object: &Offset| self.next_live(object + (1 << self.alignment_shift));
        std::iter::successors(self.next_live(self.start), after)
    }

    /// The bit of a remembered set that stands for `field`.
    pub fn remset_bit(&self, field: Offset) -> u64 {
        (field - self.start) / 8
    }
}

/// What marking found in a page. It is valid while `seqnum` is its generation's.
#[derive(Clone, Debug, Default)]
pub(crate) struct LiveMap {
    /// 0 if the page was never marked.
    pub seqnum: u32,
    pub objects: u32,
    pub bytes: u64,
    /// Two bits for each aligned position: live, then strongly live.
    pub bits: Bits,
}

/// The pages in use, by any offset inside them.
#[derive(Clone, Debug, Default)]
pub(crate) struct PageTable {
    pages: Vec<Page>,
    by_granule: GranuleMap<Option<u32>>,
}

impl PageTable {
    fn index(&self, offset: Offset) -> Option<usize> {
        Some((*self.by_granule.get(offset)?)? as usize)
    }

    pub fn get(&self, offset: Offset) -> Option<&Page> {
        Some(&self.pages[self.index(offset)?])
    }

    pub fn get_mut(&mut self, offset: Offset) -> Option<&mut Page> {
        self.index(offset).map(|index| &mut self.pages[index])
    }

    /// Every page, in address order.
    pub fn sorted(&self) -> Vec<&Page> {
        let mut pages: Vec<_> = self.pages.iter().collect();
        pages.sort_unstable_by_key(|page| page.start);
        pages
    }

    pub fn insert(&mut self, page: Page) {
        self.by_granule.fill(page.start, page.size, Some(self.pages.len() as u32));
        self.pages.push(page);
    }

    pub fn remove(&mut self, offset: Offset) -> Option<Page> {
        let index = self.index(offset)?;
        let page = self.pages.swap_remove(index);
        self.by_granule.fill(page.start, page.size, None);
        if let Some(moved) = self.pages.get(index) {
            self.by_granule.fill(moved.start, moved.size, Some(index as u32));
        }
        Some(page)
    }
}

impl std::ops::Index<Offset> for PageTable {
    type Output = Page;

    fn index(&self, offset: Offset) -> &Page {
        self.get(offset).expect("the simulator follows no pointer out of the heap")
    }
}

impl std::ops::IndexMut<Offset> for PageTable {
    fn index_mut(&mut self, offset: Offset) -> &mut Page {
        self.get_mut(offset).expect("the simulator follows no pointer out of the heap")
    }
}
