//! Forwarding tables: where the objects of a relocated page went.

use super::Page;
use super::granules::{RangeFields, RawMap, Slot, is_range_for};
use super::pointer::{GRANULE_SHIFT, Offset};
use crate::damage::{Damage, DamageKind, DamageLog, Decoded};
use crate::profile::Process;
use crate::report::Generation;
use crate::space::{Address, FileOffset};

/// The table of one page of a relocation set. It outlives the page, and the cycle.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Forwarding {
    /// The generation that owns it.
    pub generation: Generation,
    /// The start of the range that the page had.
    pub start: Offset,
    /// The size of that range in bytes.
    pub size: u64,
    /// Log2 of the alignment of that page's objects.
    pub alignment_shift: u32,
    /// Slots in its hash table: a power of two.
    pub slot_count: u64,
    /// Threads that still need the page, negated while it is compacted. See [`Self::progress`].
    pub ref_count: i32,
    /// Whether the page keeps its objects, for want of a target page: compacted into itself from
    /// JDK 17 on, or pinned before.
    pub is_in_place: bool,
    /// Address of the `ZForwarding`.
    pub descriptor: Address,
    pub(crate) slots: Address,
    pub(crate) format: EntryFormat,
    /// Where the slots start in the core file, and how many bytes follow on there.
    pub(super) stored: (FileOffset, u64),
    /// Why the slots cannot be trusted. The table still stands, since its page's objects have moved.
    pub(super) damage: Option<Damage>,
}

/// How far the relocation of a page has come, by its table's reference count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RelocationState {
    /// Objects without an entry have yet to move. In JDK 11 this is also a reused page.
    Pending,
    /// The page is being compacted into itself. Objects without an entry may lie above its top.
    Compacting,
    /// Every live object has an entry.
    Done,
}

/// Where one object went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[non_exhaustive]
pub struct Relocation {
    /// Its offset before.
    pub from: Offset,
    /// Its offset after, which is the same if it stayed.
    pub to: Offset,
    /// The slot of the hash table that says so.
    pub slot: u64,
}

/// How a slot packs an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EntryFormat {
    /// JDK 11: 42 bits of offset, then 22 of index. All ones is empty.
    AllOnesEmpty,
    /// Later: a bit that says "in use", 45 bits of offset, then 18 of index.
    PopulatedBit,
}

/// A slot in use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    /// The object's old position in its page, in units of the alignment.
    pub from_index: u64,
    pub to: Offset,
}

impl EntryFormat {
    /// The bits of the new offset. The index has those above.
    #[inline]
    pub(crate) fn offset_bits(self) -> std::ops::Range<u32> {
        match self {
            Self::AllOnesEmpty => 0..42,
            Self::PopulatedBit => 1..46,
        }
    }

    #[inline]
    pub(crate) fn unpack(self, word: u64) -> Option<Entry> {
        let is_used = match self {
            Self::AllOnesEmpty => word != u64::MAX,
            Self::PopulatedBit => word & 1 != 0,
        };
        let bits = self.offset_bits();
        let to = Offset((word & ((1 << bits.end) - 1)) >> bits.start);
        is_used.then_some(Entry { from_index: word >> bits.end, to })
    }
}

/// Thomas Wang's 32-bit integer hash, with which ZGC picks an object's first slot.
#[inline]
pub(crate) fn hash(from_index: u32) -> u32 {
    let mut h = from_index.wrapping_mul(32767).wrapping_sub(1);
    h ^= h >> 12;
    h = h.wrapping_mul(5);
    h ^= h >> 4;
    h = h.wrapping_mul(2057);
    h ^ h >> 16
}

impl Forwarding {
    /// How far the page's relocation has come.
    pub fn progress(&self) -> RelocationState {
        match self.ref_count {
            ..0 => RelocationState::Compacting,
            0 => RelocationState::Done,
            1.. => RelocationState::Pending,
        }
    }

    /// The key of the object that was at `offset`.
    #[inline]
    pub(crate) fn index_of(&self, offset: Offset) -> u64 {
        offset.since(self.start) >> self.alignment_shift
    }

    /// The hash of a key, and the slot at which its lookup starts.
    #[inline]
    pub(crate) fn first_slot(&self, from_index: u64) -> (u32, u64) {
        let hash = hash(from_index as u32);
        (hash, u64::from(hash) & self.slot_count.wrapping_sub(1))
    }

    /// Notes a slot count or alignment that no table has.
    fn checked(mut self) -> Self {
        let (count, shift) = (self.slot_count, self.alignment_shift);
        // A table has twice as many slots as the page has live objects, rounded up.
        let problem = if !(3..=GRANULE_SHIFT).contains(&shift) {
            format!("an alignment shift of {shift}")
        } else if !count.is_power_of_two() || count > 4 * (self.size >> shift) {
            format!("{count} slots, which is no power of two that fits the page")
        } else {
            return self;
        };
        let message = format!("the forwarding table for offset {} claims {problem}", self.start);
        self.damage = Some(DamageKind::BadForwarding.at(self.descriptor, message));
        (self.slot_count, self.alignment_shift) = (0, 3);
        self
    }
}

/// Reads the `ZForwarding`s that a granule map leads to, from JDK 13 on.
pub(super) struct ForwardingReader<'a> {
    process: &'a Process,
    range_fields: RangeFields,
    range: u64,
    shift: u64,
    slot_count: u64,
    slot_count_bytes: u64,
    references: u64,
    in_place: u64,
    slots: u64,
}

impl<'a> ForwardingReader<'a> {
    pub(super) fn new(process: &'a Process) -> Decoded<Self> {
        Ok(Self {
            process,
            range_fields: RangeFields::new(process)?,
            range: process.offset("ZForwarding::_virtual")?,
            shift: process.offset("ZForwarding::_object_alignment_shift")?,
            slot_count: process.offset("ZForwarding::_entries")?
                + process.offset("ZAttachedArrayForForwarding::_length")?,
            slot_count_bytes: process.width("ZAttachedArrayForForwarding::_length"),
            references: process.offset("ZForwarding::_ref_count")?,
            in_place: process.offset("ZForwarding::_in_place")?,
            slots: process.size_of("ZForwarding")?,
        })
    }

    pub(super) fn in_page(process: &'a Process) -> Decoded<InPageReader<'a>> {
        Ok(InPageReader {
            process,
            table: process.offset("ZPage::_forwarding")?,
            slots: process.offset("ZForwardingTable::_table")?,
            slot_count: process.offset("ZForwardingTable::_size")?,
            pinned: process.offset("ZPage::_pinned")?,
            references: process.offset("ZPage::_refcount")?,
        })
    }

    /// The tables of one generation.
    pub(super) fn read_map(
        &self,
        generation: Generation,
        map: RawMap,
        log: &mut DamageLog,
    ) -> Vec<Forwarding> {
        let mut tables = Vec::new();
        map.scan(&self.process.space, log, |slot| {
            let table = self.read(generation, slot, Offset(map.count << GRANULE_SHIFT));
            tables.push(table.unwrap_or_else(|damage| unreadable(generation, slot, damage)));
            Ok(())
        });
        tables
    }

    fn read(&self, generation: Generation, slot: Slot, limit: Offset) -> Decoded<Forwarding> {
        let (space, at) = (&self.process.space, Address(slot.value));
        let (start, size) = self.range_fields.read(space, at + self.range)?;
        if !is_range_for(slot, start, size, limit) {
            return Err(DamageKind::BadForwarding
                .because(format!("it claims {size:#x} bytes at offset {start}")));
        }
        let slot_count = space.unsigned(at + self.slot_count, self.slot_count_bytes)?;
        let table = Forwarding {
            generation,
            start,
            size,
            alignment_shift: space.u32(at + self.shift)?,
            slot_count,
            ref_count: space.i32(at + self.references)?,
            is_in_place: space.u8(at + self.in_place)? != 0,
            descriptor: at,
            slots: at + self.slots,
            format: EntryFormat::PopulatedBit,
            stored: Default::default(),
            damage: None,
        };
        Ok(table.checked())
    }
}

/// Stands in for a table that cannot be read, so that stale pointers into its granule fail instead
/// of leading to old copies.
fn unreadable(generation: Generation, slot: Slot, damage: Damage) -> Forwarding {
    let context = format!("the forwarding table for offset {}", slot.granule);
    Forwarding {
        generation,
        start: slot.granule,
        size: super::pointer::GRANULE_BYTES,
        alignment_shift: 3,
        slot_count: 0,
        ref_count: 0,
        is_in_place: false,
        descriptor: Address(slot.value),
        slots: Address::NULL,
        format: EntryFormat::PopulatedBit,
        stored: Default::default(),
        damage: Some(damage.context(context).blame(DamageKind::BadForwarding, slot.address)),
    }
}

/// Reads the table that a `ZPage` of JDK 11 embeds.
pub(super) struct InPageReader<'a> {
    process: &'a Process,
    table: u64,
    slots: u64,
    slot_count: u64,
    pinned: u64,
    references: u64,
}

impl InPageReader<'_> {
    /// The page's reference count.
    pub(super) fn page_references(&self, page: &Page) -> Decoded<i32> {
        Ok(self.process.space.i32(page.descriptor + self.references)?)
    }

    pub(super) fn read(&self, page: &Page) -> Decoded<Forwarding> {
        let (space, at) = (&self.process.space, page.descriptor + self.table);
        let table = Forwarding {
            generation: Generation::Single,
            start: page.start,
            size: page.size,
            alignment_shift: page.alignment_shift,
            slot_count: space.u64(at + self.slot_count)?,
            ref_count: self.page_references(page)?,
            is_in_place: space.u8(page.descriptor + self.pinned)? != 0,
            descriptor: at,
            slots: space.pointer(at + self.slots)?,
            format: EntryFormat::AllOnesEmpty,
            stored: Default::default(),
            damage: None,
        };
        Ok(table.checked())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_gives_the_values_seen_in_real_tables() {
        let hashes = [0, 1, 1000, 262_143].map(hash);
        assert_eq!(hashes, [0xcaa3_caa3, 0x12d6_0bf6, 0x4f23_8df7, 0x42d6_2e2f]);
    }

    #[test]
    fn each_format_has_its_own_empty_slot() {
        let entry = Some(Entry { from_index: 175, to: Offset(0x460_0578) });
        assert_eq!(EntryFormat::PopulatedBit.unpack(0x002b_c000_08c0_0af1), entry);
        assert_eq!(EntryFormat::PopulatedBit.unpack(0), None);
        assert_eq!(EntryFormat::AllOnesEmpty.unpack(175 << 42 | 0x460_0578), entry);
        assert_eq!(
            EntryFormat::AllOnesEmpty.unpack(0),
            Some(Entry { from_index: 0, to: Offset(0) })
        );
        assert_eq!(EntryFormat::AllOnesEmpty.unpack(u64::MAX), None);
    }
}
