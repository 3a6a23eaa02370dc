//! The collector: its globals, `ZHeap` with the allocator and the generations, and the heap's bytes.

use super::memory::{BLOCK, Mapping, joined};
use super::process::Process;
use crate::heap::{Generation, GenerationState, colour};
use crate::layout::GRANULE;
use crate::layout::profile::ReservedRegion;

/// How the kernel names the file behind the heap.
pub(super) const HEAP_FILE: &str = "/memfd:java_heap (deleted)";

/// The distance between the values of a `ZPerNUMA`.
const PARTITION_STRIDE: u64 = 4096;

impl<'a> Process<'a> {
    pub(super) fn write_zgc(&mut self) {
        let collected = self.c_heap.take_aligned(self.tables.size("ZCollectedHeap"), 64);
        self.set_vtable(collected, "ZCollectedHeap");
        self.set_static("Universe::_collectedHeap", collected);
        self.write_collected_heap(collected);
        self.write_globals();

        let zheap = self.at(collected, "ZCollectedHeap::_heap");
        self.write_allocator(self.at(zheap, "ZHeap::_page_allocator"));
        let page_table =
            self.at(zheap, self.spelling(&["ZHeap::_page_table", "ZHeap::_pagetable"]));
        self.write_page_table(page_table);
        for state in &self.heap.generations {
            match state.id {
                _ if self.profile.forwards_through_pages() => self.attach_forwardings(state),
                Generation::Single => {
                    self.write_forwardings(state, self.at(zheap, "ZHeap::_forwarding_table"));
                }
                _ => self.write_generation(state, zheap, page_table),
            }
        }
        self.map_heap();
    }

    fn write_collected_heap(&mut self, collected: u64) {
        let cycles = |which| self.heap.generation(which).seqnum - 1;
        let (all, full) = (cycles(Generation::Young), cycles(Generation::Old));
        self.set(collected, "CollectedHeap::_total_collections", all);
        self.set(collected, "CollectedHeap::_total_full_collections", full);
        let is_in_pause = self.heap.generations.iter().any(|state| state.is_in_pause);
        let flag = ["CollectedHeap::_is_stw_gc_active", "CollectedHeap::_is_gc_active"];
        self.set_any(collected, &flag, is_in_pause);
        if self.profile.reserved_region == ReservedRegion::AllViews {
            let reserved = self.at(collected, "CollectedHeap::_reserved");
            let base = self.heap.colours.heap_base();
            self.set(reserved, "MemRegion::_start", base);
            self.set(reserved, "MemRegion::_word_size", 4 * base / 8);
        }
    }

    /// Each global that `ZGlobalsForVMStructs` points at in some release, with its value.
    fn globals(&self) -> Vec<(&'static str, u64)> {
        let (colours, alignment) = (self.heap.colours, self.heap.config.alignment);
        let mut globals = vec![
            ("_ZAddressOffsetMask", colours.heap_base() - 1),
            ("_ZObjectAlignmentSmall", alignment.into()),
            ("_ZObjectAlignmentSmallShift", alignment.ilog2().into()),
        ];
        if self.profile.is_generational() {
            globals.extend([
                ("_ZPointerLoadGoodMask", colours.load_good()),
                ("_ZPointerLoadBadMask", colours.load_good() ^ colour::REMAPPED),
                ("_ZPointerLoadShift", colours.load_shift().into()),
                ("_ZPointerMarkGoodMask", colours.mark_good()),
                ("_ZPointerMarkBadMask", colours.mark_good() ^ colour::ALL ^ colour::REMEMBERED),
                ("_ZPointerStoreGoodMask", colours.good()),
                ("_ZPointerStoreBadMask", colours.good() ^ colour::ALL),
            ]);
        } else {
            let state = self.heap.generation(Generation::Single);
            globals.extend([
                ("_ZGlobalPhase", state.recorded_phase(self.profile) as u64),
                ("_ZGlobalSeqNum", state.seqnum.into()),
                ("_ZAddressMetadataMask", colours.good() | colours.bad()),
                ("_ZAddressMetadataFinalizable", colours.finalizable_bit()),
                ("_ZAddressGoodMask", colours.good()),
                ("_ZAddressBadMask", colours.bad()),
                ("_ZAddressWeakBadMask", colours.weak_bad()),
            ]);
        }
        globals
    }

    fn write_globals(&mut self) {
        let instance = self.library.variable(self.tables.size("ZGlobalsForVMStructs"));
        self.set_static("ZGlobalsForVMStructs::_instance_p", instance);
        for (name, value) in self.globals() {
            let variable = self.new_variable(value);
            self.set_if_present(instance, &format!("ZGlobalsForVMStructs::{name}"), variable);
            match name {
                "_ZAddressGoodMask" | "_ZPointerStoreGoodMask" => self.places.good_mask = variable,
                "_ZGlobalPhase" => self.places.phases.push(variable),
                _ => {}
            }
        }
        // JDK 21 exports its other ZGC too, whose globals were never initialised.
        if self.tables.has("XGlobalsForVMStructs::_instance_p") {
            let size = self.tables.size("XGlobalsForVMStructs");
            let (instance, zero) = (self.library.variable(size), self.new_variable(0));
            self.memory.put_words(instance, &vec![zero; size as usize / 8]);
            self.set_static("XGlobalsForVMStructs::_instance_p", instance);
        }
    }

    fn write_allocator(&mut self, allocator: u64) {
        let heap = self.heap;
        self.places.page_allocator = allocator;
        self.set_if_present(allocator, "ZPageAllocator::_used", heap.used());
        self.set_if_present(allocator, "ZPageAllocator::_capacity", heap.capacity());
        self.set_if_present(allocator, "ZPageAllocator::_max_capacity", heap.max_capacity);
        if self.tables.has("ZPageAllocator::_physical") {
            let physical = self.at(allocator, "ZPageAllocator::_physical");
            // It starts with a link of its list of free memory, which jhsdb takes for the manager.
            let free = self.new_struct("ZPhysicalMemoryManager");
            self.memory.put_u64(physical, free);
            self.set(physical, "ZPhysicalMemoryManager::_capacity", heap.capacity());
            self.set(physical, "ZPhysicalMemoryManager::_max_capacity", heap.max_capacity);
        }
        if self.tables.has("ZPageAllocator::_partitions") {
            self.write_partitions(self.at(allocator, "ZPageAllocator::_partitions"));
        }
        if self.profile.is_generational() {
            let pages = heap.pages.sorted();
            let used = [Generation::Young, Generation::Old].map(|which| {
                pages.iter().filter(|page| page.generation == which).map(|page| page.size).sum()
            });
            self.memory.put_words(self.at(allocator, "ZPageAllocator::_used_generations"), &used);
        }
    }

    fn write_partitions(&mut self, per_numa: u64) {
        let partitions = &self.heap.partitions;
        let first = self.bulk.take_aligned(partitions.len() as u64 * PARTITION_STRIDE, BLOCK);
        self.places.first_partition = Some(first);
        self.set(per_numa, "ZPerNUMAZPartition::_addr", first);
        self.set_static("ZNUMA::_count", partitions.len() as u64);
        for (address, partition) in (first..).step_by(PARTITION_STRIDE as usize).zip(partitions) {
            self.set(address, "ZPartition::_used", partition.used);
            self.set(address, "ZPartition::_capacity", partition.capacity);
        }
    }

    fn write_generation(&mut self, state: &'a GenerationState, zheap: u64, page_table: u64) {
        let is_old = state.id == Generation::Old;
        let (member, class) = match is_old {
            true => ("ZHeap::_old", "ZGenerationOld"),
            false => ("ZHeap::_young", "ZGenerationYoung"),
        };
        let this = self.at(zheap, member);
        self.set_vtable(this, class);
        self.set(this, "ZGeneration::_id", is_old);
        self.set(this, "ZGeneration::_page_allocator", self.places.page_allocator);
        self.set(this, "ZGeneration::_page_table", page_table);
        self.set(this, "ZGeneration::_mark._generation", this);
        self.set(this, "ZGeneration::_relocate._generation", this);
        self.set(this, "ZGeneration::_phase", state.recorded_phase(self.profile) as u32);
        self.places.phases.push(self.at(this, "ZGeneration::_phase"));
        self.set(this, "ZGeneration::_seqnum", state.seqnum);

        let forwardings =
            self.write_forwardings(state, self.at(this, "ZGeneration::_forwarding_table"));
        let (set, array) =
            (self.at(this, "ZGeneration::_relocation_set"), self.new_words(&forwardings));
        self.set(set, "ZRelocationSet::_generation", this);
        self.set(set, "ZRelocationSet::_forwardings", array);
        self.set(set, "ZRelocationSet::_nforwardings", forwardings.len() as u64);
    }

    /// Maps pages, freed ones too, in each of the collector's views.
    fn map_heap(&mut self) {
        let (heap, base) = (self.heap, self.heap.colours.heap_base());
        let pages = heap.pages.sorted().into_iter().chain(heap.cached_pages());
        // Marked1 and Remapped follow Marked0.
        let views: &[u64] =
            if self.profile.is_generational() { &[] } else { &[base << 1, base << 2] };
        for range in joined(pages.map(|page| page.start.0..page.end().0)) {
            self.memory.mappings.push(Mapping {
                aliases: views.iter().map(|view| view + range.start).collect(),
                file: Some((HEAP_FILE, range.start)),
                ..Mapping::anonymous(base + range.start..base + range.end)
            });
        }
        for (offset, words) in heap.memory.blocks() {
            self.memory.lend_words(base + offset.0, words);
        }
    }

    /// The offset above every page, freed ones too.
    pub(super) fn end_of_pages(&self) -> u64 {
        let pages = self.heap.pages.sorted().into_iter().chain(self.heap.cached_pages());
        pages.map(|page| page.end().0).max().unwrap_or(GRANULE)
    }
}
