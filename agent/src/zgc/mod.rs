//! ZGC: its pages, coloured pointers and forwarding tables. Nothing here knows Java.

mod anatomy;
mod barrier;
mod colours;
mod compaction;
mod fast_path;
mod forwarding;
mod granules;
mod heap;
mod live_map;
mod page;
mod pointer;
mod remembered;
mod state;
mod store_buffer;
mod totals;

pub(crate) use anatomy::{Anatomy, Pending, Role};
pub(crate) use barrier::{Barrier, BarrierEvent, Lookup, Started};
pub use colours::Standing;
pub(crate) use colours::{Colour, Colours, Staleness, Uncoloured};
pub(crate) use compaction::Slide;
pub(crate) use fast_path::{FastPath, Places};
pub(crate) use forwarding::{Entry, EntryFormat};
pub use forwarding::{Forwarding, Relocation, RelocationState};
pub use heap::Heap;
pub use live_map::{LiveMap, Mark};
pub use page::Page;
pub(crate) use pointer::{GRANULE_BYTES, GRANULE_SHIFT};
pub use pointer::{Offset, Pointer};
pub(crate) use remembered::RememberedSet;
pub(crate) use store_buffer::StoreBuffer;
pub use totals::{Partition, Totals};

/// The positions of the bits that are set in `word`, lowest first.
#[inline]
pub(crate) fn set_bits(mut word: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros())?;
        word &= word - 1;
        Some(bit)
    })
}
