//! The inner loop of the trace: some objects of one page, whose memory was asked for beforehand.

use super::Count;
use super::marks::position;
use super::stencil::{self, Fit, Stencils};
use crate::space::prefetch_at;
use crate::zgc::{FastPath, Offset, Page, Pointer, set_bits};

/// Objects in a batch.
const OBJECTS: usize = 32;
/// Room for every reference of a batch.
const SLOTS: usize = OBJECTS * stencil::WORDS;
/// Most objects end within this many bytes, and so in one of two cache lines.
const REACH: usize = 39;

/// Objects that are being loaded into the cache.
#[derive(Default)]
pub(super) struct Batch {
    objects: [Offset; OBJECTS],
    len: usize,
}

impl Batch {
    /// Becomes the last of `waiting`, which lie in `stored` from `start` on.
    #[inline(always)]
    pub(super) fn refill(&mut self, waiting: &mut Vec<Offset>, start: Offset, stored: &[u8]) {
        self.len = waiting.len().min(OBJECTS);
        for (place, &offset) in self.objects.iter_mut().zip(waiting.iter().rev()) {
            *place = offset;
            prefetch_at(stored, offset.since(start) as usize);
            prefetch_at(stored, offset.since(start) as usize + REACH);
        }
        waiting.truncate(waiting.len() - self.len);
    }

    pub(super) fn objects(&self) -> &[Offset] {
        &self.objects[..self.len]
    }
}

/// What a batch has come to.
pub(super) struct Yield {
    /// Objects of the page that it is the first to refer to.
    fresh: [Offset; SLOTS],
    /// The words of the page whose references may be forwarded, are damaged, or lead to other pages.
    slots: [usize; SLOTS],
    /// Its objects that fit no stencil, and so are still to be visited.
    misfits: [Offset; OBJECTS],
    lens: [usize; 3],
    pub bytes: u64,
    /// Those of the bytes that are not in primitive arrays.
    pub reference_bytes: u64,
}

impl Yield {
    pub(super) fn new() -> Self {
        let (fresh, slots, misfits) = ([Offset(0); _], [0; _], [Offset(0); _]);
        Self { fresh, slots, misfits, lens: [0; _], bytes: 0, reference_bytes: 0 }
    }

    pub(super) fn fresh(&self) -> &[Offset] {
        &self.fresh[..self.lens[0]]
    }

    pub(super) fn slots(&self) -> &[usize] {
        &self.slots[..self.lens[1]]
    }

    pub(super) fn misfits(&self) -> &[Offset] {
        &self.misfits[..self.lens[2]]
    }
}

/// One page, as the inner loop needs it.
pub(super) struct Reader<'a> {
    pub stencils: Stencils<'a>,
    pub fast_path: &'a FastPath,
    pub page: &'a Page,
    /// As much of the page, up to its limit, as lies together in the core.
    pub stored: &'a [u8],
}

impl Reader<'_> {
    /// Counts the objects of `batch`, and follows their pointers that need no table within the page.
    ///
    /// No processor can guess whether a pointer is null, or whether its object is new. So results are
    /// always written, and only their counts depend on that.
    #[inline(never)]
    pub(super) fn visit(
        &self,
        batch: &Batch,
        visited: &mut [u64],
        counts: &mut [Count],
        out: &mut Yield,
    ) {
        let Self { stencils, fast_path, page, stored } = self;
        let (mut fresh, mut slots, mut misfits) = (0, 0, 0);
        let (mut bytes, mut reference_bytes) = (0, 0);
        for &offset in batch.objects() {
            let within = offset.since(page.start) as usize;
            let object = stored.get(within..).unwrap_or_default();
            let Some(Fit { class, size, references, is_primitive_array }) = stencils.fit(object)
            else {
                out.misfits[misfits % OBJECTS] = offset;
                misfits += 1;
                continue;
            };
            counts[class].add(size);
            bytes += size;
            reference_bytes += size * u64::from(!is_primitive_array);
            for word in set_bits(references).map(|bit| bit as usize) {
                let pointer = Pointer(u64::from_le_bytes(object.as_chunks().0[word]));
                if let Some(target) = fast_path.offset(pointer).filter(|&it| page.admits(it)) {
                    let (word, bit) = position(page, target);
                    out.fresh[fresh % SLOTS] = target;
                    fresh += usize::from(visited[word] & bit == 0);
                    visited[word] |= bit;
                } else {
                    out.slots[slots % SLOTS] = within / 8 + word;
                    slots += usize::from(!fast_path.is_null(pointer));
                }
            }
        }
        (out.lens, out.bytes, out.reference_bytes) =
            ([fresh, slots, misfits], bytes, reference_bytes);
    }
}
