//! Store barrier buffers, in which a thread puts off marking and remembering.

use super::Collector;
use crate::heap::{BufferedStore, Generation, Offset, Phase, StoreBuffer, colour};

/// The thread that makes the program's stores.
const PROGRAM: usize = 0;

impl Collector<'_> {
    /// Whether stores are buffered. Without a Java thread they are the VM's, which has no buffer.
    pub(crate) fn buffers_stores(&self) -> bool {
        self.heap.has_store_buffers() && !self.heap.threads.is_empty()
    }

    /// A thread notices a flip before it runs on, so a buffer's entries all have one colour.
    pub(crate) fn prepare_to_store(&mut self) {
        if self.buffers_stores() && self.heap.threads[PROGRAM].colour != self.heap.colours.good() {
            self.process_stack(PROGRAM, 1);
        }
    }

    /// The store barrier as generated code has it, for `field` of the object at `holder`.
    pub(super) fn buffer_store(&mut self, holder: Offset, field: Offset) {
        let previous = self.heap.pointer_at(field);
        if !self.heap.colours.is_store_bad(previous) {
            return;
        }
        let object = self.heap.id_at(holder);
        if self.heap.threads[PROGRAM].stores.entries.len() == StoreBuffer::LENGTH {
            self.flush_stores(PROGRAM);
        }
        let entry = BufferedStore { object, holder, field, previous };
        self.heap.threads[PROGRAM].stores.entries.push(entry);
    }

    /// Carries out the barriers of a buffer whose colour is still good.
    fn flush_stores(&mut self, thread: usize) {
        for entry in std::mem::take(&mut self.heap.threads[thread].stores.entries) {
            self.mark_overwritten(entry);
            self.remember(entry.field);
        }
    }

    fn mark_overwritten(&mut self, entry: BufferedStore) {
        if let Some(target) = self.remap(entry.previous) {
            self.mark(target, false);
        }
    }

    /// The handshake by which marking makes sure that no thread holds work back.
    pub(super) fn flush_all_stores(&mut self) {
        if self.buffers_stores() && !self.heap.threads[PROGRAM].stores.entries.is_empty() {
            self.prepare_to_store();
            self.flush_stores(PROGRAM);
        }
    }

    /// Records the start of each entry's object, while the live maps are still there to tell it.
    pub(super) fn install_base_pointers(&mut self) {
        if self.buffers_stores() {
            let good = self.heap.colours.good();
            self.heap.threads.iter_mut().for_each(|thread| thread.stores.installed = Some(good));
        }
    }

    /// Empties a buffer that was filled while the colour `then` was good.
    pub(super) fn drain_stores(&mut self, thread: usize, then: u64) {
        let flipped = then ^ self.heap.colours.good();
        for entry in std::mem::take(&mut self.heap.threads[thread].stores).entries {
            let holder = self.remap(self.heap.colours.paint(Some(entry.holder), then));
            let field = holder.unwrap_or(entry.holder) + (entry.field - entry.holder);
            if self.is_young(field) {
                continue;
            }
            // Young marking has begun without this field, so the thread does the marker's work.
            if flipped & colour::MARKED_YOUNG == 0 {
                self.remember(field);
            } else {
                self.scan_field(field);
            }
            if flipped & colour::MARKED_OLD == 0 && self.is_in(Generation::Old, Phase::Mark) {
                self.mark_overwritten(entry);
            }
        }
    }
}
