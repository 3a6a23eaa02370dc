//! The hash, the probing and the entry bits of forwarding tables.

/// Thomas Wang's 32-bit integer hash, which ZGC applies to an object's index in its page.
fn hash(index: u32) -> u32 {
    let mut key = index.wrapping_mul(32767).wrapping_sub(1);
    key ^= key >> 12;
    key = key.wrapping_mul(5);
    key ^= key >> 4;
    key = key.wrapping_mul(2057);
    key ^ (key >> 16)
}

/// The slots that the simulator tries, in order, for the object at `index` in a forwarding table
/// of `slots` slots, which is a power of two.
///
/// ```
/// assert_eq!(zgc_sim::layout::probe_sequence(175, 4096).next(), Some(1184));
/// ```
pub fn probe_sequence(index: u32, slots: usize) -> impl Iterator<Item = usize> {
    let first = hash(index) as usize;
    (0..slots).map(move |step| first.wrapping_add(step) & (slots - 1))
}

/// How a forwarding entry packs an object's index and its new offset into 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EntryFormat {
    /// 42 bits of offset, then 22 of index. An empty slot is all ones.
    AllOnesEmpty,
    /// A bit for "in use", 45 bits of offset, then 18 of index. An empty slot is zero.
    PopulatedBit,
}

impl EntryFormat {
    /// The value of an empty slot.
    pub(crate) fn empty(self) -> u64 {
        match self {
            Self::AllOnesEmpty => u64::MAX,
            Self::PopulatedBit => 0,
        }
    }

    /// The entry that sends the object at `index` to the heap offset `to`.
    pub(crate) fn encode(self, index: u32, to: u64) -> u64 {
        match self {
            Self::AllOnesEmpty => u64::from(index) << 42 | to,
            Self::PopulatedBit => u64::from(index) << 46 | to << 1 | 1,
        }
    }

    /// The index and the new offset in `entry`, unless it is empty.
    pub(crate) fn decode(self, entry: u64) -> Option<(u32, u64)> {
        (entry != self.empty()).then_some(match self {
            Self::AllOnesEmpty => ((entry >> 42) as u32, entry & ((1 << 42) - 1)),
            Self::PopulatedBit => ((entry >> 46) as u32, (entry >> 1) & ((1 << 45) - 1)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hash_and_entries_match_real_tables() {
        assert_eq!(
            [0, 1, 1000, 262143].map(hash),
            [0xcaa3caa3, 0x12d60bf6, 0x4f238df7, 0x42d62e2f]
        );
        assert_eq!(probe_sequence(2266, 32768).next(), Some(4480));
        assert_eq!(EntryFormat::PopulatedBit.encode(175, 0x4600578), 0x2bc00008c00af1);
    }

    #[test]
    fn probing_wraps_and_ends() {
        assert_eq!(probe_sequence(0, 4).collect::<Vec<_>>(), [3, 0, 1, 2]);
    }

    #[test]
    fn entries_round_trip() {
        for format in [EntryFormat::AllOnesEmpty, EntryFormat::PopulatedBit] {
            assert_eq!(format.decode(format.encode(0, 0)), Some((0, 0)));
            assert_eq!(format.decode(format.encode(262143, 1 << 41)), Some((262143, 1 << 41)));
            assert_eq!(format.decode(format.empty()), None);
        }
    }
}
