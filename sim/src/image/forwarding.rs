//! Forwarding tables: on their pages in JDK 11, and in granule maps of their own later.

use super::places::ForwardingPlace;
use super::process::Process;
use crate::heap::{Forwarding, GenerationState, Relocation};

/// In a page table entry of JDK 11: the page has a forwarding table.
const RELOCATING: u64 = 1;
/// What a freed `ZPage` holds, where a pointer to it dangles.
const FREED: u8 = 0xba;

impl<'a> Process<'a> {
    /// Hangs each table on its page, which may have been freed or reused since.
    pub(super) fn attach_forwardings(&mut self, state: &'a GenerationState) {
        let mut places = Vec::new();
        for table in &state.tables.all {
            let page = self.places.pages[&table.start];
            self.fill_granules(self.places.page_table, table.start, table.size, page | RELOCATING);
            let this = self.at(page, "ZPage::_forwarding");
            let slots = self.c_heap.take(size_of_val(&table.slots[..]) as u64);
            self.memory.lend_words(slots, &table.slots);
            self.set(this, "ZForwardingTable::_table", slots);
            self.set(this, "ZForwardingTable::_size", table.slots.len() as u64);
            places
                .push(ForwardingPlace { length: self.at(this, "ZForwardingTable::_size"), slots });
        }
        self.places.forwardings.push(places);
    }

    /// Writes the granule map at `map`, and gives the address of each `ZForwarding` in it.
    pub(super) fn write_forwardings(&mut self, state: &'a GenerationState, map: u64) -> Vec<u64> {
        let array = self.new_granule_array(self.granules());
        self.set(map, "ZForwardingTable::_map._size", self.granules());
        self.set(map, "ZForwardingTable::_map._map", array);
        let (mut addresses, mut places) = (Vec::new(), Vec::new());
        for table in &state.tables.all {
            let header = self.tables.size("ZForwarding");
            let this = self.c_heap.take(header + size_of_val(&table.slots[..]) as u64);
            self.fill_granules(array, table.start, table.size, this);
            self.write_forwarding(this, table);
            self.memory.lend_words(this + header, &table.slots);
            addresses.push(this);
            let length = self.at(this, "ZForwarding::_entries");
            places.push(ForwardingPlace { length, slots: this + header });
        }
        self.places.forwardings.push(places);
        addresses
    }

    fn write_forwarding(&mut self, this: u64, table: &Forwarding) {
        self.write_range(self.at(this, "ZForwarding::_virtual"), table.start, table.size);
        self.set(this, "ZForwarding::_object_alignment_shift", table.alignment_shift);
        let entries = self.at(this, "ZForwarding::_entries");
        self.set(entries, "ZAttachedArrayForForwarding::_length", table.slots.len() as u64);
        if !self.profile.relocates_in_place() {
            // JDK 13's length is 32 bits wide, and the padding behind it holds whatever it did.
            self.memory.put(entries + 4, &[FREED; 4]);
        }
        let (references, page): (i32, _) = match table.relocation {
            Relocation::Pending => (1, self.places.pages[&table.start]),
            Relocation::Compacting => (-1, self.places.pages[&table.start]),
            Relocation::Done if self.profile.is_generational() => {
                (0, self.new_bytes(&vec![FREED; self.tables.size("ZPage") as usize]))
            }
            Relocation::Done => (0, 0),
        };
        self.set(this, "ZForwarding::_ref_count", references as u32);
        self.set(this, "ZForwarding::_page", page);
        self.set(this, "ZForwarding::_in_place", table.in_place);
        if self.profile.is_generational() {
            let is_done = table.relocation == Relocation::Done;
            let old_top = if table.in_place { table.old_top.0 } else { 0 };
            self.set(this, "ZForwarding::_from_age", table.from_age);
            self.set(this, "ZForwarding::_to_age", table.to_age);
            self.set(this, "ZForwarding::_claimed", is_done || table.cursor > table.start);
            self.set(this, "ZForwarding::_done", is_done);
            self.set(this, "ZForwarding::_in_place_top_at_start", old_top);
        }
    }
}
