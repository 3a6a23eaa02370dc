//! Maps from a granule to whatever covers it: ZGC's own in the core, and ours.

use super::pointer::{GRANULE_BYTES, GRANULE_SHIFT, Offset};
use crate::damage::{Damage, DamageKind, DamageLog, Decoded};
use crate::limits::MAX_GRANULES;
use crate::profile::{Extent, Process};
use crate::space::{Address, AddressSpace, is_zero, words};

/// One of ZGC's arrays with a pointer for each granule.
#[derive(Clone, Copy, Debug)]
pub(super) struct RawMap {
    pub slots: Address,
    pub count: u64,
}

/// A slot of a [`RawMap`] that is not null.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub address: Address,
    pub granule: Offset,
    pub value: u64,
}

impl RawMap {
    /// Reads a `ZGranuleMap`, given the address of its array pointer. Its length can differ from
    /// map to map.
    pub(super) fn read(process: &Process, pointer_at: Address) -> Decoded<Self> {
        let (space, count_at) =
            (&process.space, pointer_at + process.offset("ZPageTable::_map._size")?);
        let count = space.u64(count_at)?;
        if !(1..=MAX_GRANULES).contains(&count) {
            let message = format!("a granule map claims {count} slots");
            return Err(DamageKind::BadCollectorState.at(count_at, message));
        }
        Ok(Self { slots: space.pointer(pointer_at)?, count })
    }

    /// Visits the first slot of each run of equal slots. Most of a map is null, and skipped fast.
    pub(super) fn scan(
        self,
        space: &AddressSpace,
        log: &mut DamageLog,
        mut visit: impl FnMut(Slot) -> Decoded<()>,
    ) {
        const BLOCK_BYTES: usize = 4096;
        if let Err(absent) = space.require(self.slots, self.count * 8)
            && !space.is_untouched(self.slots, self.count * 8)
        {
            log.record(Damage::from(absent).context("part of a granule map is missing"));
        }
        // Segments can share their bytes, so a small file could repeat a slot millions of times.
        let budget = space.budget("granule map slots", 0);
        let (mut known_zero, mut previous): (&[u8], _) = (&[], 0);
        for (start, run) in space.present(self.slots, self.count * 8) {
            if run.as_ptr() == known_zero.as_ptr() && run.len() <= known_zero.len() {
                continue;
            }
            let mut is_all_zero = true;
            for (block, bytes) in
                run.chunks(BLOCK_BYTES).enumerate().filter(|(_, bytes)| !is_zero(bytes))
            {
                is_all_zero = false;
                for (index, value) in words(bytes).enumerate() {
                    if value == 0 || std::mem::replace(&mut previous, value) == value {
                        continue;
                    }
                    if log.salvage(budget.spend(8)).is_none() {
                        return;
                    }
                    let address = start + (block * BLOCK_BYTES + index * 8) as u64;
                    let granule = Offset((address.since(self.slots) / 8) << GRANULE_SHIFT);
                    log.salvage(visit(Slot { address, granule, value }));
                }
            }
            if is_all_zero {
                known_zero = run;
            }
        }
    }
}

/// Where a `ZVirtualMemory` keeps its range.
#[derive(Clone, Copy, Debug)]
pub(super) struct RangeFields {
    start: u64,
    extent: u64,

    extent_is_size: bool,
}

impl RangeFields {
    pub(super) fn new(process: &Process) -> Decoded<Self> {
        let extent_is_size = process.profile.zgc.extent == Extent::Size;
        let extent = if extent_is_size { "ZVirtualMemory::_size" } else { "ZVirtualMemory::_end" };
        let start = process.offset("ZVirtualMemory::_start")?;
        Ok(Self { start, extent: process.offset(extent)?, extent_is_size })
    }

    /// The start and size of the range at `at`.
    pub(super) fn read(self, space: &AddressSpace, at: Address) -> Decoded<(Offset, u64)> {
        let (start, extent) = (space.u64(at + self.start)?, space.u64(at + self.extent)?);
        Ok((Offset(start), if self.extent_is_size { extent } else { extent.wrapping_sub(start) }))
    }
}

/// Whether a range is of whole granules, ends by `limit`, and covers the granule that led to it.
pub(super) fn is_range_for(slot: Slot, start: Offset, size: u64, limit: Offset) -> bool {
    (start.0 | size).is_multiple_of(GRANULE_BYTES)
        && (start..start + size).contains(&slot.granule)
        && start + size <= limit
}

/// Granules in one row of a [`GranuleMap`]: 2 GiB of heap.
const ROW: usize = 1024;

/// Items in address order, each covering whole granules, with a table to find them by offset.
///
/// ZGC uses both ends of some terabytes of offsets, so only the rows that are in use have slots.
#[derive(Debug)]
pub(super) struct GranuleMap<T> {
    /// For each row, 1 + its position among `slots`, or 0.
    rows: Vec<u16>,
    /// For each granule, 1 + the index of its item, or 0.
    slots: Vec<[u32; ROW]>,
    items: Vec<T>,
}

impl<T> GranuleMap<T> {
    /// `items` must be in order, apart, and within [`MAX_GRANULES`].
    pub(super) fn new(items: Vec<T>, range: impl Fn(&T) -> (Offset, u64)) -> Self {
        const { assert!(MAX_GRANULES / ROW as u64 <= u16::MAX as u64) };
        let (mut rows, mut slots) = (Vec::new(), Vec::new());
        for (number, item) in (1..).zip(&items) {
            let (start, size) = range(item);
            for granule in start.granule() as usize..(start + size).granule() as usize {
                if granule / ROW >= rows.len() {
                    slots.push([0; ROW]);
                    rows.resize(granule / ROW, 0);
                    rows.push(slots.len() as u16);
                }
                slots.last_mut().into_iter().for_each(|row| row[granule % ROW] = number);
            }
        }
        Self { rows, slots, items }
    }

    /// The index and the item that cover `offset`.
    #[inline]
    pub(super) fn find(&self, offset: Offset) -> Option<(usize, &T)> {
        let granule = offset.granule() as usize;
        let row = self.slots.get(usize::from(*self.rows.get(granule / ROW)?).wrapping_sub(1))?;
        let index = (row[granule % ROW] as usize).wrapping_sub(1);
        Some((index, self.items.get(index)?))
    }

    pub(super) fn items(&self) -> &[T] {
        &self.items
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_are_found_across_rows_and_nothing_between_them() {
        let at = |granule: u64| Offset(granule << GRANULE_SHIFT);
        let items = vec![(1, 1), (1023, 3), (MAX_GRANULES - 1, 1)];
        let map = GranuleMap::new(items, |&(first, count)| (at(first), count * GRANULE_BYTES));
        let granules = [0, 1, 2, 1023, 1025, 1026, 2049, MAX_GRANULES - 1, MAX_GRANULES];
        let found = granules.map(|granule| map.find(at(granule)).map(|(index, _)| index));
        assert_eq!(found, [None, Some(0), None, Some(1), Some(1), None, None, Some(2), None]);
        assert_eq!(map.slots.len(), 3);
    }
}
