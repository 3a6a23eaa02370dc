//! The collector's state: its globals, its generations and totals, and its granule maps.

use super::copier::Copier;
use super::kept::Kept;
use super::tables::Tables;
use crate::limits::{MAX_GRANULES, MAX_PARTITIONS};
use crate::profile::ForwardingHome;
use crate::report::Generation;
use crate::space::{Address, is_zero, words};
use crate::zgc::{GRANULE_SHIFT, Offset};

/// What `ZGlobalsForVMStructs` points to, in any release.
const GLOBALS: [(&str, u64); 17] = [
    ("ZGlobalPhase", 4),
    ("ZGlobalSeqNum", 4),
    ("ZAddressOffsetMask", 8),
    ("ZAddressMetadataMask", 8),
    ("ZAddressMetadataFinalizable", 8),
    ("ZAddressGoodMask", 8),
    ("ZAddressBadMask", 8),
    ("ZAddressWeakBadMask", 8),
    ("ZPointerLoadGoodMask", 8),
    ("ZPointerLoadBadMask", 8),
    ("ZPointerLoadShift", 8),
    ("ZPointerMarkGoodMask", 8),
    ("ZPointerMarkBadMask", 8),
    ("ZPointerStoreGoodMask", 8),
    ("ZPointerStoreBadMask", 8),
    ("ZObjectAlignmentSmallShift", 4),
    ("ZObjectAlignmentSmall", 4),
];
/// A per-NUMA value has a memory page for each node.
const PARTITION_STRIDE: u64 = 4096;
/// The last pointer back to a generation within this many bytes starts its relocation set.
const GENERATION_BYTES: u64 = 4000;

/// Copies all of ZGC but the objects. Without `tables`, damage has hidden what the maps lead to.
pub(super) fn copy(
    copier: &mut Copier<'_>,
    tables: Option<&Tables<'_>>,
    kept: &Kept,
) -> Option<()> {
    let process = copier.process;
    globals(copier);
    let collected = process.static_pointer("Universe::_collectedHeap").ok()?;
    copier.structure(collected, "CollectedHeap");
    copier.number(collected, 8);
    let heap = copier.place(collected, "ZCollectedHeap::_heap")?;
    let size = process.size_of("ZHeap").unwrap_or_default();
    copier.image.hold(collected, heap.since(collected) + size);
    let allocator = copier.place(heap, "ZHeap::_page_allocator")?;
    totals(copier, allocator);

    let page_table = copier.place(heap, "ZHeap::_page_table")?;
    let map = copier.place(page_table, "ZPageTable::_map")?;
    let map = copier.place(map, "ZGranuleMapForPageTable::_map")?;
    for (slot, granule, value) in slots(copier, map).unwrap_or_default() {
        let value = tables.map_or(Some(value), |it| it.page_slot(copier, kept, granule, value));
        value.inspect(|&value| copier.image.put_word(slot, value));
    }
    for (generation, map) in forwarding_maps(copier, heap, [allocator, page_table])? {
        for (slot, granule, value) in slots(copier, map).unwrap_or_default() {
            if tables.is_none_or(|it| it.table_slot(copier, kept, generation, granule, value)) {
                copier.image.put_word(slot, value);
            }
        }
    }
    tables.inspect(|tables| tables.copy_contents(copier, kept));
    Some(())
}

fn globals(copier: &mut Copier<'_>) -> Option<()> {
    let globals = copier.process.static_pointer("ZGlobalsForVMStructs::_instance_p").ok()?;
    for (name, width) in GLOBALS {
        let global = copier.pointer(globals, &format!("ZGlobalsForVMStructs::_{name}"));
        global.and_then(|at| copier.number(at, width));
    }
    Some(())
}

fn totals(copier: &mut Copier<'_>, allocator: Address) -> Option<()> {
    for member in ["_max_capacity", "_capacity", "_used"] {
        copier.member(allocator, &format!("ZPageAllocator::{member}"), 8);
    }
    let per_numa = copier.place(allocator, "ZPageAllocator::_partitions")?;
    let first = copier.pointer(per_numa, "ZPerNUMAZPartition::_addr")?;
    let count = copier.number(copier.process.address("ZNUMA::_count").ok()?, 4)?;
    for index in 0..Some(count).filter(|&count| count <= MAX_PARTITIONS.into())? {
        let partition = first.element(index, PARTITION_STRIDE);
        copier.each(partition, &[("ZPartition::_used", 8), ("ZPartition::_capacity", 8)]);
    }
    Some(())
}

/// Where each generation has the array of its forwarding map. `anchors` are the two pointers by
/// which a generation is known.
fn forwarding_maps(
    copier: &mut Copier<'_>,
    heap: Address,
    anchors: [Address; 2],
) -> Option<Vec<(Generation, Address)>> {
    let process = copier.process;
    if process.profile.zgc.forwarding == ForwardingHome::Page {
        return Some(Vec::new());
    }
    if !process.profile.layout.is_generational() {
        let path = [
            "ZHeap::_forwarding_table",
            "ZForwardingTable::_map",
            "ZGranuleMapForForwarding::_map",
        ];
        let map = path.into_iter().try_fold(heap, |at, name| copier.place(at, name))?;
        return Some(vec![(Generation::Single, map)]);
    }
    let all: Vec<_> =
        words(&process.space.bytes(heap, process.size_of("ZHeap").ok()?).ok()?).collect();
    let mut maps = Vec::new();
    for (index, window) in (0..).zip(all.windows(3)) {
        if window[..2] == anchors.map(|it| it.0) && (1..=MAX_GRANULES).contains(&window[2]) {
            copier.bytes(heap.word(index), 3 * 8);
            let at = heap.word(index) - process.offset("ZGeneration::_page_allocator").ok()?;
            let is_old = copier.member(at, "ZGeneration::_id", 1)? == 1;
            let map = copier.place(at, "ZGeneration::_forwarding_table._map._map")?;
            maps.push((if is_old { Generation::Old } else { Generation::Young }, map));
            phase(copier, at);
        }
    }
    Some(maps)
}

fn phase(copier: &mut Copier<'_>, generation: Address) -> Option<()> {
    let bytes = copier.process.space.bytes(generation, GENERATION_BYTES).ok()?;
    copier.image.hold(generation, GENERATION_BYTES);
    let back = (0..).zip(words(&bytes)).filter(|&(_, word)| word == generation.0);
    let back: Vec<_> = back.map(|(index, _)| generation.word(index)).collect();
    back.iter().for_each(|&at| copier.image.put_word(at, generation.0));
    copier.each(*back.last()?, &[("ZGeneration::_phase", 4), ("ZGeneration::_seqnum", 4)]);
    Some(())
}

/// Makes the granule map whose array is named at `at` an empty one. Gives the slots that were in
/// use: the address of each, its granule and its value.
fn slots(copier: &mut Copier<'_>, at: Address) -> Option<Vec<(Address, Offset, u64)>> {
    const SCANNED: usize = 4096;
    /// JDK 11 does not record how long its one map is.
    const FIXED_COUNT: u64 = 1 << (42 - GRANULE_SHIFT);
    let (process, array) = (copier.process, Address(copier.number(at, 8)?));
    let count = match process.profile.zgc.forwarding {
        ForwardingHome::Page => FIXED_COUNT,
        ForwardingHome::GranuleMap => copier.member(at, "ZPageTable::_map._size", 8)?,
    };
    let bytes = 8 * Some(count).filter(|&count| count <= MAX_GRANULES)?;
    match process.space.is_untouched(array, bytes) {
        true => copier.image.add_zeros(array, bytes),
        false => copier.image.hold(array, bytes),
    }
    let mut used = Vec::new();
    for (start, run) in process.space.present(array, bytes) {
        for (piece, bytes) in (0..).zip(run.chunks(SCANNED)).filter(|it| !is_zero(it.1)) {
            copier.afford(bytes.len() as u64)?;
            for (index, value) in (0..).zip(words(bytes)).filter(|slot| slot.1 != 0) {
                let slot = start.element(piece, SCANNED as u64).word(index);
                used.push((slot, Offset((slot.since(array) / 8) << GRANULE_SHIFT), value));
            }
        }
    }
    Some(used)
}
