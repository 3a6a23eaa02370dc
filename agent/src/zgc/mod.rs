//! ZGC: its layouts, pages, coloured pointers and forwarding tables. Nothing here knows Java.

mod barrier;
mod forwarding;
mod granules;
mod heap;
mod layout;
mod live_map;
mod page;
pub(crate) mod pointer;
mod state;
mod totals;

pub(crate) use barrier::{Lookup, Started, Step};
pub(crate) use forwarding::{Entry, EntryFormat};
pub use forwarding::{Forwarding, Progress, Relocation};
pub use heap::Heap;
pub use layout::{Layout, UnknownLayout};
pub use live_map::{LiveMap, Mark};
pub use page::Page;
pub use pointer::{Offset, Pointer};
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
