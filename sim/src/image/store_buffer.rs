//! Each thread's `ZStoreBarrierBuffer`.

use super::process::Process;
use crate::heap::{StoreBuffer, Thread};

impl Process<'_> {
    pub(super) fn write_store_buffer(&mut self, thread: &Thread) {
        let (heap, this) = (self.heap, self.new_struct("ZStoreBarrierBuffer"));
        let data = self.at(thread.address, "Thread::_gc_data[0]");
        self.set(data, "ZThreadLocalData::_store_barrier_buffer", this);

        // It fills from the end, so that generated code can test for "full" against zero.
        let (stores, stride) = (&thread.stores, self.tables.size("ZStoreBarrierEntry"));
        let free = (StoreBuffer::LENGTH - stores.entries.len()) as u64;
        self.set(this, "ZStoreBarrierBuffer::_current", free * stride);
        self.set(this, "ZStoreBarrierBuffer::_last_processed_color", thread.colour);
        let installed = stores.installed.unwrap_or(thread.colour);
        self.set(this, "ZStoreBarrierBuffer::_last_installed_color", installed);
        for (index, store) in (free..).zip(stores.entries.iter().rev()) {
            let entry = self.at(this, "ZStoreBarrierBuffer::_buffer") + index * stride;
            self.set(entry, "ZStoreBarrierEntry::_p", heap.colours.address(store.field));
            self.set(entry, "ZStoreBarrierEntry::_prev", store.previous.0);
            let pointer = heap.colours.paint(Some(store.holder), thread.colour);
            let is_installed =
                heap.colours.with_good(installed).load_good() == heap.colours.load_good();
            if is_installed && heap.table_for(pointer, store.holder).is_some() {
                let slot = self.at(this, "ZStoreBarrierBuffer::_base_pointers") + 8 * index;
                self.memory.put_u64(slot, heap.colours.address(store.holder));
            }
        }
    }
}
