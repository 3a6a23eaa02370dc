//! Used and committed bytes.

use serde::Serialize;

use super::layout::{Exports, Layout};
use super::pointer::GRANULE_BYTES;
use crate::damage::{DamageKind, Decoded};
use crate::limits::MAX_PARTITIONS;
use crate::space::Address;

/// A per-NUMA value has a memory page for each node.
const PARTITION_STRIDE: u64 = 4096;

/// How many bytes the heap takes. They count whole pages, not objects.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Totals {
    /// Bytes in pages.
    pub used: u64,
    /// Bytes committed.
    pub capacity: u64,
    /// The most that the heap may commit.
    pub max_capacity: u64,
    /// The share of each NUMA partition. Before JDK 25 there is just one.
    pub partitions: Vec<Partition>,
}

/// One NUMA node's share of the heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Partition {
    /// Bytes in pages.
    pub used: u64,
    /// Bytes committed.
    pub capacity: u64,
}

pub(super) fn max_capacity(exports: Exports<'_>, allocator: Address) -> Decoded<u64> {
    let field = match exports.layout {
        Layout::Jdk11 => physical(exports, "ZPhysicalMemoryManager::_max_capacity")?,
        _ => exports.offset("ZPageAllocator::_max_capacity")?,
    };
    Ok(exports.vm.space.u64(allocator + field)?)
}

/// JDK 11 keeps the capacities in a struct that the allocator embeds.
fn physical(exports: Exports<'_>, field: &str) -> Decoded<u64> {
    Ok(exports.offset("ZPageAllocator::_physical")? + exports.offset(field)?)
}

impl Totals {
    pub(super) fn read(exports: Exports<'_>, allocator: Address) -> Decoded<Self> {
        let partitions = partitions(exports, allocator)?;
        let sum =
            |part: fn(&Partition) -> u64| partitions.iter().map(part).fold(0, u64::saturating_add);
        let (used, capacity) = (sum(|part| part.used), sum(|part| part.capacity));
        let max_capacity = max_capacity(exports, allocator)?;
        if used > capacity
            || capacity > max_capacity
            || !(used | capacity).is_multiple_of(GRANULE_BYTES)
        {
            let message = format!(
                "used {used}, capacity {capacity} and max capacity {max_capacity} cannot all be right"
            );
            return Err(DamageKind::BadTotals.at(allocator, message));
        }
        Ok(Self { used, capacity, max_capacity, partitions })
    }
}

fn partitions(exports: Exports<'_>, allocator: Address) -> Decoded<Vec<Partition>> {
    let (vm, space) = (exports.vm, &exports.vm.space);
    let read = |base: Address, used: u64, capacity: u64| -> Decoded<Partition> {
        Ok(Partition { used: space.u64(base + used)?, capacity: space.u64(base + capacity)? })
    };
    if exports.layout != Layout::Jdk25 {
        let capacity = match exports.layout {
            Layout::Jdk11 => physical(exports, "ZPhysicalMemoryManager::_capacity")?,
            _ => exports.offset("ZPageAllocator::_capacity")?,
        };
        return Ok(vec![read(allocator, exports.offset("ZPageAllocator::_used")?, capacity)?]);
    }
    let count_at = vm.address("ZNUMA::_count")?;
    let count = space.u32(count_at)?;
    if !(1..=MAX_PARTITIONS).contains(&count) {
        return Err(
            DamageKind::BadTotals.at(count_at, format!("the heap claims {count} NUMA partitions"))
        );
    }
    let per_numa = allocator + vm.offset("ZPageAllocator::_partitions")?;
    let first = space.pointer(per_numa + vm.offset("ZPerNUMAZPartition::_addr")?)?;
    let (used, capacity) = (vm.offset("ZPartition::_used")?, vm.offset("ZPartition::_capacity")?);
    (0..u64::from(count))
        .map(|index| read(first.element(index, PARTITION_STRIDE), used, capacity))
        .collect::<Decoded<_>>()
        .map_err(|damage| {
            damage
                .context(format!("reading {count} NUMA partitions"))
                .blame(DamageKind::BadTotals, count_at)
        })
}
