//! The one moment at which an object's old copy is not sound although it has no forwarding entry.
//!
//! A page that is compacted into itself has its objects slid down in address order. For each, the
//! collector raises the page's top, copies, and only then makes the entry. Where the new place
//! overlaps the old, the copy destroys the original.

use super::{Forwarding, Heap, LiveMap, Offset, Page, RelocationState};
use crate::damage::DamageLog;

/// The next object of a page to be slid down, if its old place starts below the page's top.
pub(crate) struct Slide<'a> {
    pub page: &'a Page,
    pub from: Offset,
    /// The new place of the object before it, behind which it goes.
    pub previous: Option<Offset>,
}

impl<'a> Slide<'a> {
    pub(crate) fn all(heap: &'a Heap) -> impl Iterator<Item = Self> {
        let tables = heap.forwarding();
        let compacting = tables.filter(|table| table.progress() == RelocationState::Compacting);
        compacting.filter_map(|table| Self::of(heap, table))
    }

    fn of(heap: &'a Heap, table: &Forwarding) -> Option<Self> {
        let page = heap.page_at(table.start)?;
        // A page that is promoted on the way is replaced, and only the old one has the marks.
        let marked = heap.process.pointer(table.descriptor, "ZForwarding::_page").ok()?;
        let marks = LiveMap::last(heap, page, marked).ok()?;
        let moved = heap.relocations(table, &mut DamageLog::default());
        let has_moved = |from: &Offset| moved.binary_search_by_key(from, |it| it.from).is_ok();
        let from = marks.marks().map(|mark| mark.offset).find(|from| !has_moved(from))?;
        let within = moved.iter().map(|it| it.to).filter(|to| (page.start..from).contains(to));
        (from < page.top).then(|| Self { page, from, previous: within.max() })
    }
}
