//! Heap offsets, coloured pointers, and the masks that say which colours are good.

use std::fmt;
use std::ops::{Add, Sub};

use super::{Generation, Stale};
use crate::layout::Profile;
use crate::layout::arch::RemapBits;

/// A position in the heap, without heap base or colour.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Offset(pub u64);

impl Add<u64> for Offset {
    type Output = Self;

    fn add(self, bytes: u64) -> Self {
        Self(self.0 + bytes)
    }
}

impl Sub for Offset {
    type Output = u64;

    fn sub(self, lower: Self) -> u64 {
        self.0 - lower.0
    }
}

impl fmt::Debug for Offset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// A coloured pointer, as a field holds it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Pointer(pub u64);

impl fmt::Debug for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// The colour bits of generational ZGC, each a field with one bit for each parity.
pub(crate) mod colour {
    pub const REMEMBERED: u64 = 0x0030;
    pub const FINALIZABLE: u64 = 0x00c0;
    pub const MARKED_YOUNG: u64 = 0x0300;
    pub const MARKED_OLD: u64 = 0x0c00;
    pub const REMAPPED: u64 = 0xf000;
    pub const ALL: u64 = 0xfff0;
}

/// The colour bits of single-generation ZGC, counted from the end of the offset.
const MARKED: u64 = 0b0011;
const REMAPPED: u64 = 0b0100;
const FINALIZABLE: u64 = 0b1000;

/// The colours that are good now.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Colours {
    offset_bits: u32,
    generational: bool,
    remap: RemapBits,
    good: u64,
}

impl Colours {
    /// The colours before the first cycle.
    pub fn new(profile: &Profile, offset_bits: u32) -> Self {
        const FIRST_PARITIES: u64 = 0x510;
        let (generational, remap) = (profile.is_generational(), profile.arch.remap_bits);
        let first = Self { offset_bits, generational, remap, good: REMAPPED << offset_bits };
        if generational { first.with_good(first.remap_bits(0) | FIRST_PARITIES) } else { first }
    }

    /// The colours at a later time, whose good mask is known.
    pub fn with_good(self, good: u64) -> Self {
        Self { good, ..self }
    }

    /// How many bits hold the offset.
    pub fn offset_bits(self) -> u32 {
        self.offset_bits
    }

    /// The address of offset 0, which is also the Marked0 view of single-generation ZGC.
    pub fn heap_base(self) -> u64 {
        1 << self.offset_bits
    }

    /// The good mask, or the store-good mask of generational ZGC.
    pub fn good(self) -> u64 {
        self.good
    }

    /// Single generation: every colour bit but the good one.
    pub fn bad(self) -> u64 {
        (MARKED | REMAPPED | FINALIZABLE) << self.offset_bits ^ self.good
    }

    /// Single generation: the colours whose offset may be out of date.
    pub fn weak_bad(self) -> u64 {
        MARKED << self.offset_bits & !self.good
    }

    /// Single generation: the bit that finalizable marking adds to the good colour.
    pub fn finalizable_bit(self) -> u64 {
        FINALIZABLE << self.offset_bits
    }

    /// Generational: the current remap bits.
    pub fn load_good(self) -> u64 {
        self.good & colour::REMAPPED
    }

    /// Generational: the current remap and mark bits.
    pub fn mark_good(self) -> u64 {
        self.good & !colour::REMEMBERED
    }

    /// Generational: [`Self::mark_good`] with the Finalizable bit in place of MarkedOld.
    pub fn finalizable_good(self) -> u64 {
        self.mark_good() & !colour::MARKED_OLD | (self.good & colour::MARKED_OLD) >> 4
    }

    /// Generational: how far a good pointer's address is shifted.
    pub fn load_shift(self) -> u32 {
        self.address_shift(self.good)
    }

    /// Generational: which of a page's two remembered bitmaps is the current one.
    pub fn current_remset(self) -> usize {
        (self.good >> 5 & 1) as usize
    }

    /// Starts the marking that gives `generation` the sequence number `seqnum`.
    pub fn flip_mark(&mut self, generation: Generation, seqnum: u32) {
        match generation {
            Generation::Single if seqnum % 2 == 1 => self.good = 1 << self.offset_bits,
            Generation::Single => self.good = 2 << self.offset_bits,
            Generation::Young => self.good ^= colour::MARKED_YOUNG | colour::REMEMBERED,
            Generation::Old => self.good ^= colour::MARKED_OLD,
        }
    }

    /// Starts a relocation of `generation`, which makes every pointer stale.
    pub fn flip_relocate(&mut self, generation: Generation) {
        let parity = match generation {
            Generation::Single => return self.good = REMAPPED << self.offset_bits,
            Generation::Young => 1,
            Generation::Old => 2,
        };
        let index = self.remap_index(self.good) ^ parity;
        self.good = self.good & !colour::REMAPPED | self.remap_bits(index);
    }

    /// The remap bits that stand for one of the four pairs of parities.
    fn remap_bits(self, index: u32) -> u64 {
        match self.remap {
            RemapBits::OneSet => 0x1000 << index,
            RemapBits::OneClear => 0x1000 << index ^ colour::REMAPPED,
        }
    }

    /// Which of the four remap bits differs from the others.
    fn remap_index(self, bits: u64) -> u32 {
        match self.remap {
            RemapBits::OneSet => (bits >> 12).trailing_zeros() & 3,
            RemapBits::OneClear => (bits >> 12).trailing_ones() & 3,
        }
    }

    fn address_shift(self, bits: u64) -> u32 {
        match self.remap {
            RemapBits::OneSet => 13 + self.remap_index(bits),
            RemapBits::OneClear => 16,
        }
    }

    /// The pointer to `target`, or the null, that has the colour bits `colour`.
    pub fn paint(self, target: Option<Offset>, colour: u64) -> Pointer {
        Pointer(match (target, self.generational) {
            (None, false) => 0,
            (None, true) => colour,
            (Some(offset), false) => offset.0 | colour,
            (Some(offset), true) => self.address(offset) << self.address_shift(colour) | colour,
        })
    }

    /// Generational: whether a store over `previous` leaves the fast path. The test is for bad
    /// bits, which the zeros of a new object do not have.
    pub fn is_store_bad(self, previous: Pointer) -> bool {
        previous.0 & colour::ALL & !self.good != 0
    }

    /// The pointer that a store of `target` writes now.
    pub fn paint_good(self, target: Option<Offset>) -> Pointer {
        self.paint(target, self.good)
    }

    /// The address of `offset`, without colour.
    pub fn address(self, offset: Offset) -> u64 {
        self.heap_base() | offset.0
    }

    /// The offset in a plain address, unless that is null.
    pub fn offset_of(self, address: u64) -> Option<Offset> {
        (address != 0).then(|| Offset(address & (self.heap_base() - 1)))
    }

    /// The offset that `pointer` holds, out of date or not, unless it is null.
    pub fn target(self, Pointer(bits): Pointer) -> Option<Offset> {
        if !self.generational {
            self.offset_of(bits)
        } else if bits & !colour::ALL == 0 {
            None
        } else {
            self.offset_of(bits >> self.address_shift(bits))
        }
    }

    /// Which relocations have started since `pointer`, which is not null, was written.
    pub fn staleness(self, Pointer(bits): Pointer) -> Stale {
        if !self.generational {
            return if bits & self.weak_bad() == 0 { Stale::No } else { Stale::Single };
        }
        match self.remap_index(bits) ^ self.remap_index(self.good) {
            0 => Stale::No,
            1 => Stale::Young,
            2 => Stale::Old,
            _ => Stale::Both,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Arch, Layout};

    #[test]
    fn a_real_generational_pointer_decodes() {
        let colours = Colours::new(Layout::Jdk25.profile(), 42).with_good(0x2620);
        let pointer = Pointer(0x400030005788620);
        assert_eq!(colours.target(pointer), Some(Offset(0x3000578)));
        assert_eq!(colours.staleness(pointer), Stale::Old);
        assert_eq!(colours.paint(Some(Offset(0x3000578)), 0x8620), pointer);
        assert_eq!(colours.target(Pointer(0x2630)), None);
    }

    #[test]
    fn a_real_pointer_of_aarch64_decodes() {
        let first = Colours::new(Layout::Jdk25.profile_on(Arch::Aarch64), 42);
        assert_eq!(first.good(), 0xe510);
        let (colours, pointer) = (first.with_good(0xb910), Pointer(0x0400_0140_0000_b930));
        assert_eq!(colours.target(pointer), Some(Offset(0x140_0000)));
        assert_eq!(colours.paint(Some(Offset(0x140_0000)), 0xb930), pointer);
        assert_eq!((colours.load_good(), colours.load_shift()), (0xb000, 16));
        assert_eq!([colours, first].map(|it| it.staleness(pointer)), [Stale::No, Stale::Old]);
    }

    #[test]
    fn single_generation_masks_follow_the_cycle() {
        let mut colours = Colours::new(Layout::Jdk17.profile(), 42);
        let masks = |c: Colours| [c.good(), c.bad(), c.weak_bad()].map(|mask| mask >> 42);
        assert_eq!(masks(colours), [4, 0xb, 3]);
        colours.flip_mark(Generation::Single, 2);
        assert_eq!(masks(colours), [2, 0xd, 1]);
        colours.flip_relocate(Generation::Single);
        colours.flip_mark(Generation::Single, 3);
        assert_eq!(masks(colours), [1, 0xe, 2]);
    }
}
