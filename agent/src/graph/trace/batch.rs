//! Some objects of one small page, whose memory is asked for before they are read.
//!
//! Each loop does one step for the whole batch. A cloud's processors often let no load pass a store
//! whose address is unknown, and in one long loop every object would then wait for the last.

use super::Count;
use super::marks::Position;
use crate::graph::stencil::{Fit, ROW, SLOTS, Stencils};
use crate::space::prefetch_at;

/// Objects in a batch.
const OBJECTS: usize = 64;
/// Most objects end within this many bytes, and so in one of two cache lines.
const REACH: usize = 39;

/// A small page, as far as it is in use and lies together in the core.
#[derive(Clone, Copy)]
pub(super) struct Stored<'a> {
    pub bytes: &'a [u8],
    pub alignment_shift: u32,
}

/// Objects that are being loaded into the cache.
pub(super) struct Batch {
    /// In bytes from the start of the page.
    starts: [u32; OBJECTS],
    len: usize,
}

impl Batch {
    pub(super) fn new() -> Self {
        Self { starts: [0; _], len: 0 }
    }

    /// Becomes the last of `waiting`. The first `later` of them are left for the reading of the batch
    /// before it to prefetch, so that memory is busy all the time.
    #[inline(always)]
    pub(super) fn refill(&mut self, waiting: &mut Vec<Position>, page: Stored<'_>, later: usize) {
        self.len = waiting.len().min(OBJECTS);
        for (start, position) in self.starts.iter_mut().zip(waiting.iter().rev()) {
            *start = position.0 << page.alignment_shift;
        }
        waiting.truncate(waiting.len() - self.len);
        self.starts().iter().skip(later).for_each(|&start| prefetch_object(page.bytes, start));
    }

    pub(super) fn starts(&self) -> &[u32] {
        &self.starts[..self.len]
    }
}

#[inline(always)]
fn prefetch_object(page: &[u8], start: u32) {
    prefetch_at(page, start as usize);
    prefetch_at(page, start as usize + REACH);
}

/// What a batch has come to.
pub(super) struct Yield {
    fits: [(u32, Fit); OBJECTS],
    /// The words of the page that are references of those objects.
    slots: [u32; (OBJECTS + 1) * SLOTS],
    slot_count: usize,
    /// The starts of the objects that fit no stencil, and so are still to be visited.
    misfits: [u32; OBJECTS],
    misfit_count: usize,
    pub bytes: u64,
    /// Those of the bytes that are not in primitive arrays.
    pub reference_bytes: u64,
}

impl Yield {
    pub(super) fn new() -> Self {
        let (fits, slots, misfits) = ([Default::default(); _], [0; _], [0; _]);
        Self { fits, slots, slot_count: 0, misfits, misfit_count: 0, bytes: 0, reference_bytes: 0 }
    }

    pub(super) fn slots(&self) -> &[u32] {
        &self.slots[..self.slot_count]
    }

    pub(super) fn misfits(&self) -> &[u32] {
        &self.misfits[..self.misfit_count]
    }

    /// Counts the objects of `batch`, and lists their slots.
    #[inline(always)]
    pub(super) fn read(
        &mut self,
        [batch, next]: [&Batch; 2],
        stencils: &Stencils<'_>,
        page: Stored<'_>,
        counts: &mut [Count],
    ) {
        self.measure([batch, next], stencils, page.bytes);
        self.tally(batch.len - self.misfit_count, stencils, counts);
    }

    #[inline(never)]
    fn measure(&mut self, [batch, next]: [&Batch; 2], stencils: &Stencils<'_>, page: &[u8]) {
        let mut places = self.fits.iter_mut();
        self.misfit_count = 0;
        for (&start, &ahead) in batch.starts().iter().zip(&next.starts) {
            prefetch_object(page, ahead);
            if let Some(fit) = page.get(start as usize..).and_then(|rest| stencils.fit(rest)) {
                places.next().into_iter().for_each(|place| *place = (start, fit));
            } else {
                self.misfits[self.misfit_count] = start;
                self.misfit_count += 1;
            }
        }
    }

    #[inline(never)]
    fn tally(&mut self, fitted: usize, stencils: &Stencils<'_>, counts: &mut [Count]) {
        let (mut listed, mut bytes, mut reference_bytes) = (0, 0, 0);
        let by_class = &stencils.by_class[..counts.len()];
        for &(start, Fit { class, size, slots }) in &self.fits[..fitted] {
            let stencil = &by_class[class as usize];
            // A whole row, since no processor can guess how many slots an object has.
            let row = |row: usize| stencil.slots[row].map(|word| start / 8 + u32::from(word));
            let (rows, _) = self.slots[listed % (OBJECTS * SLOTS)..][..SLOTS].as_chunks_mut();
            rows[0] = row(0);
            if slots as usize > ROW {
                rows[1] = row(1);
            }
            listed += slots as usize;
            counts[class as usize].add(size.into());
            bytes += u64::from(size);
            reference_bytes += u64::from(size & stencil.reference_mask);
        }
        (self.slot_count, self.bytes, self.reference_bytes) = (listed, bytes, reference_bytes);
    }
}
