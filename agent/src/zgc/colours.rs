//! The colour bits of a pointer. Other layers ask questions about them, and never see them.

use super::pointer::{Offset, Pointer};
use crate::profile::arch::PointerFormat;
use crate::report::Generation;
use crate::space::Address;

/// A plain address fits in this many bits, and a coloured pointer of generational ZGC never does.
const PLAIN_ADDRESS_BITS: u32 = 48;

/// The colour bits of single-generation ZGC, counted from the first bit above the offset.
pub(super) mod single {
    pub const MARKED_0: u64 = 1;
    pub const MARKED_1: u64 = 2;
    pub const REMAPPED: u64 = 4;
    pub const FINALIZABLE: u64 = 8;
    pub const ALL: u64 = 0xf;
}

/// The colour bits of generational ZGC, which lie below the address.
pub(super) mod generational {
    pub const RESERVED: u64 = 0x000f;
    pub const REMEMBERED: u64 = 0x0030;
    pub const FINALIZABLE: u64 = 0x00c0;
    pub const MARKED_YOUNG: u64 = 0x0300;
    pub const MARKED_OLD: u64 = 0x0c00;
    pub const REMAPPED: u64 = 0xf000;
    pub const ALL: u64 = 0xfff0;
}

/// Which relocation may have moved a pointer's object since the pointer was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Staleness {
    /// None: the offset is current, even if a forwarding table covers it.
    Current,
    /// The last relocation of this generation.
    Since(Generation),
    /// Both generations have relocated since, and the colour does not say where the object lived.
    YoungOrOld,
}

/// What the collector has done since a colour of generational ZGC was good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Standing {
    /// Nothing: it is the good colour.
    Good,
    /// A marking has started. Addresses of this colour are right, but it has yet to see them.
    Unmarked,
    /// A relocation has started, so addresses of this colour may be out of date.
    Stale,
}

/// What a pointer's bits say, before any table is consulted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Uncoloured {
    Null,
    /// No pointer that ZGC writes has these bits.
    Illegal,
    At(Offset, Staleness),
}

/// The colours that are good at one moment, which is all it takes to read a pointer's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Colours {
    pub(super) is_generational: bool,
    pub(super) offset_bits: u32,
    /// The good mask, or the store-good mask of generational ZGC.
    pub(super) good: u64,
    pub(super) remap: RemapBits,
    /// The remap index of the good mask.
    good_index: u32,
}

/// The Remapped field of generational ZGC, in which one of four bits counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct RemapBits {
    /// The bits that are stored the other way round.
    pub inverted: u64,
    least_shift: u32,
}

impl RemapBits {
    /// The field of `word`, with the bits set that count.
    #[inline]
    pub(super) fn of(self, word: u64) -> u64 {
        (word ^ self.inverted) & generational::REMAPPED
    }

    /// Which of the four counts: bit 0 of this counts young relocations, bit 1 old ones.
    #[inline]
    pub(super) fn index(self, word: u64) -> u32 {
        (self.of(word).trailing_zeros() - generational::REMAPPED.trailing_zeros()) & 3
    }

    /// The address can sit just above the bit that counts, as its three zero bits may overlap the
    /// rest of the field if that is clear.
    #[inline]
    pub(super) fn shift(self, word: u64) -> u32 {
        (generational::REMAPPED.trailing_zeros() + 1 + self.index(word)).max(self.least_shift)
    }
}

impl Colours {
    pub(super) fn new(
        is_generational: bool,
        format: PointerFormat,
        offset_bits: u32,
        good: u64,
    ) -> Self {
        let is_inverted = is_generational && format.has_inverted_remap_bits;
        let inverted = if is_inverted { generational::REMAPPED } else { 0 };
        let remap = RemapBits { inverted, least_shift: format.least_shift.into() };
        Self { is_generational, offset_bits, good, remap, good_index: remap.index(good) }
    }

    /// For a pointer without its core. Uncolouring needs a good mask only to say whether a pointer
    /// is stale, so any will do.
    pub(crate) fn guessed(is_generational: bool, format: PointerFormat, offset_bits: u32) -> Self {
        Self::new(is_generational, format, offset_bits, 0)
    }

    /// Whether it is generational ZGC, whose stacks and code hold addresses without a colour.
    pub(crate) fn is_generational(self) -> bool {
        self.is_generational
    }

    pub(crate) fn offset_bits(self) -> u32 {
        self.offset_bits
    }

    /// The colour in `word`, if it is one that has been good at some time.
    pub(crate) fn recognise(self, word: u64) -> Option<Colour> {
        Self { good: word, ..self }.is_possible().then(|| self.stored(word))
    }

    /// The colour in a word that is known to hold one.
    pub(crate) fn stored(self, word: u64) -> Colour {
        Colour { bits: word & generational::ALL, shift: self.remap.shift(word) }
    }

    /// How `colour` compares with the good one.
    pub(crate) fn standing(self, colour: Colour) -> Standing {
        match colour.bits ^ self.good {
            0 => Standing::Good,
            flipped if flipped & generational::REMAPPED == 0 => Standing::Unmarked,
            _ => Standing::Stale,
        }
    }

    /// Whether a slot that may hold either has a plain address, and not a coloured pointer.
    pub(crate) fn is_plain(self, word: u64) -> bool {
        self.is_generational && word >> PLAIN_ADDRESS_BITS == 0 && word & !generational::ALL != 0
    }

    /// The address of offset 0. In single-generation ZGC it starts the Marked0 view.
    #[inline]
    pub(crate) fn heap_base(self) -> Address {
        Address(1 << self.offset_bits)
    }

    #[inline]
    pub(crate) fn offset_mask(self) -> u64 {
        (1 << self.offset_bits) - 1
    }

    /// Whether ZGC could have this good mask.
    pub(super) fn is_possible(self) -> bool {
        use generational::{ALL, FINALIZABLE, MARKED_OLD, MARKED_YOUNG, REMAPPED, REMEMBERED};
        if self.is_generational {
            let one_of =
                |field: &u64| ((self.good ^ self.remap.inverted) & field).is_power_of_two();
            self.good & !(ALL ^ FINALIZABLE) == 0
                && [REMAPPED, MARKED_OLD, MARKED_YOUNG, REMEMBERED].iter().all(one_of)
        } else {
            let views = [single::MARKED_0, single::MARKED_1, single::REMAPPED];
            views.iter().any(|view| self.good == view << self.offset_bits)
        }
    }

    /// The bits that mean "this offset may be out of date". Single-generation ZGC calls this the
    /// weak-bad mask. Its bad mask is the wrong test: during marking it includes Remapped, whose
    /// offsets are current.
    #[inline]
    pub(crate) fn stale_mask(self) -> u64 {
        if self.is_generational {
            generational::REMAPPED & !self.good
        } else {
            (single::MARKED_0 | single::MARKED_1) << self.offset_bits & !self.good
        }
    }

    /// The bits that send a load down the barrier's slow path.
    pub(crate) fn bad_mask(self) -> u64 {
        match self.is_generational {
            true => self.stale_mask(),
            false => self.good ^ single::ALL << self.offset_bits,
        }
    }

    /// A pointer to `offset` as it would have been before `generation` began to relocate.
    pub(super) fn before_relocation(self, generation: Generation, offset: Offset) -> Pointer {
        let flipped = match generation {
            Generation::Young => 1,
            Generation::Old => 2,
            Generation::Single => return Pointer(single::MARKED_0 << self.offset_bits | offset.0),
        };
        let remapped = generational::REMAPPED.trailing_zeros() + (self.good_index ^ flipped);
        self.stored(1 << remapped ^ self.remap.inverted).on(self.heap_base() + offset.0)
    }

    /// Whether `generation` is between relocate start and the next mark start. The colours flip
    /// before the phase is written, so in a pause they know better than the phase.
    pub(crate) fn is_after_relocate_start(self, generation: Generation) -> bool {
        // Marking flips a generation's mark bit, and relocating its half of the remap index.
        match generation {
            Generation::Single => self.good >> self.offset_bits == single::REMAPPED,
            Generation::Young => self.mark_parity(generation) == self.good_index & 1,
            Generation::Old => self.mark_parity(generation) == self.good_index >> 1,
        }
    }

    /// 1 after an odd number of mark starts of a generation of generational ZGC, else 0.
    pub(super) fn mark_parity(self, generation: Generation) -> u32 {
        let field = match generation {
            Generation::Old => generational::MARKED_OLD,
            _ => generational::MARKED_YOUNG,
        };
        ((self.good & field) >> (field.trailing_zeros() + 1)) as u32
    }

    #[inline]
    pub(crate) fn uncolour(self, Pointer(bits): Pointer) -> Uncoloured {
        if self.is_generational {
            self.uncolour_generational(bits)
        } else {
            self.uncolour_single(bits)
        }
    }

    #[inline]
    fn uncolour_single(self, bits: u64) -> Uncoloured {
        use single::{FINALIZABLE, MARKED_0, MARKED_1, REMAPPED};
        const FINALIZABLE_0: u64 = FINALIZABLE | MARKED_0;
        const FINALIZABLE_1: u64 = FINALIZABLE | MARKED_1;
        match bits >> self.offset_bits {
            MARKED_0 | MARKED_1 | REMAPPED | FINALIZABLE_0 | FINALIZABLE_1 => {}
            _ if bits == 0 => return Uncoloured::Null,
            _ => return Uncoloured::Illegal,
        }
        let staleness = match bits & self.stale_mask() {
            0 => Staleness::Current,
            _ => Staleness::Since(Generation::Single),
        };
        Uncoloured::At(Offset(bits & self.offset_mask()), staleness)
    }

    #[inline]
    fn uncolour_generational(self, bits: u64) -> Uncoloured {
        use generational::{ALL, REMEMBERED, RESERVED};
        if bits & !ALL == 0 {
            return Uncoloured::Null;
        }
        if bits & RESERVED != 0 || !self.remap.of(bits).is_power_of_two() {
            return Uncoloured::Illegal;
        }
        // The pointer's own remap bit gives the shift; the global shift fits good pointers only.
        let address = bits >> self.remap.shift(bits);
        if address >> self.offset_bits != 1 {
            return Uncoloured::Illegal;
        }
        let staleness = match self.remap.index(bits) ^ self.good_index {
            0 => Staleness::Current,
            1 => Staleness::Since(Generation::Young),
            2 => Staleness::Since(Generation::Old),
            // Young marking would have healed a pointer to a young object that has both bits.
            _ if bits & REMEMBERED == REMEMBERED => Staleness::Since(Generation::Old),
            _ => Staleness::YoungOrOld,
        };
        Uncoloured::At(Offset(address & self.offset_mask()), staleness)
    }

    /// Whether the mark and remembered bits, which decoding ignores, are ones that ZGC writes.
    pub(crate) fn has_legal_marks(self, Pointer(bits): Pointer) -> bool {
        use generational::{FINALIZABLE, MARKED_OLD, MARKED_YOUNG, REMEMBERED};
        !self.is_generational
            || !matches!(self.uncolour_generational(bits), Uncoloured::At(..))
            || (bits & MARKED_YOUNG).is_power_of_two()
                && (bits & (MARKED_OLD | FINALIZABLE)).is_power_of_two()
                && bits & REMEMBERED != 0
    }
}

/// The colour that generational ZGC keeps on the side for the plain addresses of a stack, a stack
/// chunk or an nmethod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Colour {
    bits: u64,
    shift: u32,
}

impl Colour {
    /// The store-good mask that it once was, for people to read.
    pub(crate) fn mask(self) -> u64 {
        self.bits
    }

    /// The pointer that `word` stands for. Without a colour from the side, it carries its own.
    pub(crate) fn apply(colour: Option<Self>, word: u64) -> Pointer {
        colour.map_or(Pointer(word), |colour| colour.on(Address(word)))
    }

    /// Puts a plain address and its colour together again.
    pub(super) fn on(self, address: Address) -> Pointer {
        let Self { bits, shift } = self;
        match address.0 {
            0 => Pointer(0),
            fits if fits.leading_zeros() >= shift && fits % 8 == 0 => Pointer(fits << shift | bits),
            _ => Pointer(u64::MAX),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    use crate::profile::arch::{Arch, Architecture};

    fn on(name: Architecture, good: u64) -> Colours {
        Colours::new(true, Arch::named(name).pointers, 42, good)
    }

    fn generational(good: u64) -> Colours {
        on(Architecture::X86_64, good)
    }

    fn single(colour: u64) -> Colours {
        Colours::new(false, Arch::named(Architecture::X86_64).pointers, 42, colour << 42)
    }

    fn coloured(address: Address, colour: u64) -> Pointer {
        generational(0x1510).stored(colour).on(address)
    }

    #[test]
    fn inverted_remap_bits_go_with_a_fixed_shift() {
        let colours = on(Architecture::Aarch64, 0xb910);
        assert!(colours.is_possible() && !on(Architecture::Aarch64, 0x4910).is_possible());
        assert_eq!(colours.stale_mask(), 0x4000);
        let read = |colour: u64| colours.uncolour(Pointer(0x0400_0140_0000_0000 | colour));
        let at = |staleness| Uncoloured::At(Offset(0x140_0000), staleness);
        assert_eq!(read(0xb930), at(Staleness::Current));
        assert_eq!(read(0x7930), at(Staleness::Since(Generation::Young)));
        assert_eq!(read(0xe930), at(Staleness::Since(Generation::Old)));
        assert_eq!(read(0xd910), at(Staleness::YoungOrOld));
        assert_eq!([0x8930, 0xf930, 0x0930].map(read), [Uncoloured::Illegal; 3]);
        assert_eq!(colours.uncolour(Pointer(0xb930)), Uncoloured::Null);
        let before = colours.before_relocation(Generation::Old, Offset(0x140_0000));
        assert_eq!(before, Pointer(0x0400_0140_0000_e000));
    }

    #[test]
    fn a_stale_pointer_is_shifted_by_its_own_remap_bit() {
        let found = generational(0x2620).uncolour(Pointer(0x0400_0300_0578_8620));
        assert_eq!(found, Uncoloured::At(Offset(0x300_0578), Staleness::Since(Generation::Old)));
    }

    #[test]
    fn a_doubly_stale_pointer_is_old_only_with_both_remembered_bits() {
        let read = |colour| generational(0x1510).uncolour(coloured(Address(1 << 42), colour));
        assert_eq!(read(0x8530), Uncoloured::At(Offset(0), Staleness::Since(Generation::Old)));
        assert_eq!(read(0x8510), Uncoloured::At(Offset(0), Staleness::YoungOrOld));
    }

    #[test]
    fn a_remapped_pointer_is_current_during_marking() {
        let read = |colour: u64| single(single::MARKED_1).uncolour(Pointer(colour << 42 | 8));
        assert_eq!(read(single::REMAPPED), Uncoloured::At(Offset(8), Staleness::Current));
        assert_eq!(read(10), Uncoloured::At(Offset(8), Staleness::Current));
        assert_eq!(read(9), Uncoloured::At(Offset(8), Staleness::Since(Generation::Single)));
    }

    #[test]
    fn a_plain_word_that_is_no_address_stays_illegal_when_coloured() {
        let read = |word| generational(0x1510).uncolour(coloured(Address(word), 0x8510));
        assert_eq!(read(1 << 42 | 4), Uncoloured::Illegal);
        assert_eq!(read(1 << 42 | 1 << 60), Uncoloured::Illegal);
        assert_eq!(read(0), Uncoloured::Null);
    }

    #[test]
    fn nulls_and_illegal_colours_are_told_apart() {
        let colours = generational(0x1510);
        assert_eq!(colours.uncolour(Pointer(0x2a30)), Uncoloured::Null);
        let good = coloured(Address(1 << 42 | 64), 0x1510).0;
        for bad in [good | 1, good | 0x2000, good & !0x1000, good ^ 0x3000, good | 1 << 60] {
            assert_eq!(colours.uncolour(Pointer(bad)), Uncoloured::Illegal, "{bad:#x}");
        }
        assert_eq!(single(4).uncolour(Pointer(0)), Uncoloured::Null);
        for bad in [8, 3 << 42, 8 << 42, 20 << 42] {
            assert_eq!(single(4).uncolour(Pointer(bad)), Uncoloured::Illegal, "{bad:#x}");
        }
    }
}
