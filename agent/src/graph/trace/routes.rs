//! The short way from a pointer to its page and its position there, for the pages of small objects.

use crate::hotspot::Universe;
use crate::zgc::{GRANULE_BYTES, GRANULE_SHIFT, Page, Places};

/// Slots of the table for each page. Of two pages with one slot, the first is reached the long way.
const SLOTS_PER_PAGE: usize = 8;

/// A page, as a range of [`Places`].
#[derive(Clone, Copy, Default)]
pub(super) struct Route {
    pub first: u64,
    pub len: u32,
    /// Its index among the pages.
    pub page: u32,
}

pub(super) struct Routes<'a> {
    universe: &'a Universe,
    alignment_shift: u32,
    /// For the pages from which nothing was forwarded, so that a stale pointer is right too.
    any: Places,
    current: Places,
    /// Those pages, by granule.
    table: Vec<Route>,
}

impl<'a> Routes<'a> {
    pub(super) fn new(universe: &'a Universe) -> Self {
        let (heap, alignment_shift) = (&universe.heap, universe.header.alignment.ilog2());
        let [any, current] = heap.barrier().fast_path().places(alignment_shift);
        let slots = (SLOTS_PER_PAGE * heap.pages().len()).next_power_of_two();
        let table = vec![Route::default(); slots];
        let mut routes = Self { universe, alignment_shift, any, current, table };
        for (index, page) in heap.pages().iter().enumerate() {
            if let Some((route, _)) = routes.of(index).filter(|_| !routes.is_forwarded(page)) {
                routes.table[page.start.granule() as usize % slots] = route;
            }
        }
        routes
    }

    fn is_forwarded(&self, page: &Page) -> bool {
        self.universe.heap.barrier().fast_path().may_have_table(page.start)
    }

    /// The page at `index` if it is a small one, and how to read the pointers in it.
    pub(super) fn of(&self, index: usize) -> Option<(Route, &Places)> {
        let (heap, shift) = (&self.universe.heap, self.alignment_shift);
        let page = &heap.pages()[index];
        let is_small = page.size == GRANULE_BYTES
            && page.alignment_shift == shift
            && page.start.0 <= heap.colours.offset_mask();
        let len = page.limit.since(page.start).div_ceil(1 << shift) as u32;
        let route = Route { first: page.start.0 >> shift, len, page: index as u32 };
        is_small.then(|| (route, if self.is_forwarded(page) { &self.current } else { &self.any }))
    }

    /// Gives the index of the page that has a place, and the position in it, as far as it knows.
    #[inline(always)]
    pub(super) fn finder(&self) -> impl Fn(u64) -> Option<(u32, u32)> {
        let (table, shift) = (&self.table[..], GRANULE_SHIFT - self.alignment_shift);
        move |place| {
            let route = table.get((place >> shift) as usize & table.len().wrapping_sub(1))?;
            let position = place.wrapping_sub(route.first);
            (position < route.len.into()).then_some((route.page, position as u32))
        }
    }
}
