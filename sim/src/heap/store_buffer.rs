//! A thread's `ZStoreBarrierBuffer`.

use super::{Heap, ObjectId, Offset, Pointer};

/// The stores whose barriers a thread has put off. Their colour is the thread's.
#[derive(Clone, Debug, Default)]
pub(crate) struct StoreBuffer {
    /// The oldest first.
    pub entries: Vec<BufferedStore>,
    /// The good mask when a worker last installed base pointers, if that was after the thread
    /// last looked at the buffer.
    pub installed: Option<u64>,
}

/// A `ZStoreBarrierEntry`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BufferedStore {
    /// The object that was stored into. Only the checker looks at this.
    pub object: ObjectId,
    /// Where that object was at the time, which is what a base pointer holds.
    pub holder: Offset,
    /// Where the field was.
    pub field: Offset,
    /// What the store overwrote.
    pub previous: Pointer,
}

impl StoreBuffer {
    /// The entries that it has room for.
    pub const LENGTH: usize = 32;
}

impl Heap {
    pub(crate) fn has_store_buffers(&self) -> bool {
        self.config.store_barrier_buffers && self.profile.is_generational()
    }
}
