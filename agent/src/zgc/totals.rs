//! Used and committed bytes.

use serde::Serialize;

use super::pointer::GRANULE_BYTES;
use crate::damage::{DamageKind, Decoded};
use crate::limits::MAX_PARTITIONS;
use crate::profile::{Accounting, Process};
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

pub(super) fn max_capacity(process: &Process, allocator: Address) -> Decoded<u64> {
    Ok(process.space.u64(allocator + process.offset("ZPageAllocator::_max_capacity")?)?)
}

impl Totals {
    pub(super) fn read(process: &Process, allocator: Address) -> Decoded<Self> {
        let partitions = partitions(process, allocator)?;
        let sum =
            |part: fn(&Partition) -> u64| partitions.iter().map(part).fold(0, u64::saturating_add);
        let (used, capacity) = (sum(|part| part.used), sum(|part| part.capacity));
        let max_capacity = max_capacity(process, allocator)?;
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

fn partitions(process: &Process, allocator: Address) -> Decoded<Vec<Partition>> {
    let space = &process.space;
    let read = |base: Address, used: u64, capacity: u64| -> Decoded<Partition> {
        Ok(Partition { used: space.u64(base + used)?, capacity: space.u64(base + capacity)? })
    };
    if process.profile.zgc.accounting == Accounting::Allocator {
        let capacity = process.offset("ZPageAllocator::_capacity")?;
        return Ok(vec![read(allocator, process.offset("ZPageAllocator::_used")?, capacity)?]);
    }
    let count_at = process.address("ZNUMA::_count")?;
    let count = space.u32(count_at)?;
    if !(1..=MAX_PARTITIONS).contains(&count) {
        return Err(
            DamageKind::BadTotals.at(count_at, format!("the heap claims {count} NUMA partitions"))
        );
    }
    let per_numa = allocator + process.offset("ZPageAllocator::_partitions")?;
    let first = space.pointer(per_numa + process.offset("ZPerNUMAZPartition::_addr")?)?;
    let (used, capacity) =
        (process.offset("ZPartition::_used")?, process.offset("ZPartition::_capacity")?);
    (0..u64::from(count))
        .map(|index| read(first.element(index, PARTITION_STRIDE), used, capacity))
        .collect::<Decoded<_>>()
        .map_err(|damage| {
            damage
                .context(format!("reading {count} NUMA partitions"))
                .blame(DamageKind::BadTotals, count_at)
        })
}
