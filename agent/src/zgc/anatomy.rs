//! What the parts of a pointer are, for those who explain them.

use std::ops::Range;

use super::colours::{Colours, generational, single};
use super::pointer::{Offset, Pointer};

/// What some bits of a word are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Role {
    Unused,
    HeapBase,
    Offset,
    Remapped,
    Marked,
    MarkedOld,
    MarkedYoung,
    Finalizable,
    Remembered,
    FromIndex,
    Populated,
}

/// What the other barriers have left to do with a pointer that a load finds good.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pending {
    Nothing,
    Remembering,
    Marking,
}

/// The pointers of one moment, taken apart.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Anatomy(pub Colours);

fn span(mask: u64) -> Range<u32> {
    mask.trailing_zeros()..u64::BITS - mask.leading_zeros()
}

impl Anatomy {
    /// The fields of a colour, highest first.
    pub(crate) fn colour(self) -> Vec<(Role, Range<u32>)> {
        let above = |mask: u64| span(mask << self.0.offset_bits);
        if !self.0.is_generational {
            return vec![
                (Role::Finalizable, above(single::FINALIZABLE)),
                (Role::Remapped, above(single::REMAPPED)),
                (Role::Marked, above(single::MARKED_0 | single::MARKED_1)),
            ];
        }
        vec![
            (Role::Remapped, span(generational::REMAPPED)),
            (Role::MarkedOld, span(generational::MARKED_OLD)),
            (Role::MarkedYoung, span(generational::MARKED_YOUNG)),
            (Role::Finalizable, span(generational::FINALIZABLE)),
            (Role::Remembered, span(generational::REMEMBERED)),
        ]
    }

    /// All 64 bits of `pointer`, highest first.
    pub(crate) fn pointer(self, pointer: Pointer) -> Vec<(Role, Range<u32>)> {
        let Some(shift) = self.shift(pointer) else {
            let unused = (Role::Unused, span(single::ALL << self.0.offset_bits).end..u64::BITS);
            let offset = (Role::Offset, 0..self.0.offset_bits);
            return [vec![unused], self.colour(), vec![offset]].concat();
        };
        let base = shift + self.0.offset_bits;
        let address = vec![
            (Role::Unused, base + 1..u64::BITS),
            (Role::HeapBase, base..base + 1),
            (Role::Offset, span(generational::ALL).end..base),
        ];
        [address, self.colour(), vec![(Role::Unused, span(generational::RESERVED))]].concat()
    }

    /// How far generational ZGC has shifted the address in `pointer`.
    pub(crate) fn shift(self, pointer: Pointer) -> Option<u32> {
        self.0.is_generational.then(|| self.0.remap.shift(pointer.0))
    }

    /// The offset that the bits spell, whether or not they are a legal pointer.
    pub(crate) fn offset(self, pointer: Pointer) -> Offset {
        Offset(pointer.0 >> self.shift(pointer).unwrap_or(0) & self.0.offset_mask())
    }

    /// Which Remapped bit of generational ZGC `word` has, if it has just one.
    pub(crate) fn remap_index(self, word: u64) -> Option<u32> {
        (self.0.is_generational && self.0.remap.of(word).is_power_of_two())
            .then(|| self.0.remap.index(word))
    }

    /// The bits of a colour that count when they are clear.
    pub(crate) fn inverted(self) -> u64 {
        self.0.remap.inverted
    }

    /// Which Remapped bit is good.
    pub(crate) fn good_remap_index(self) -> Option<u32> {
        self.remap_index(self.0.good)
    }

    /// The masks that follow from the good one, by name.
    pub(crate) fn masks(self) -> Vec<(&'static str, u64)> {
        let (good, stale) = (self.0.good, self.0.stale_mask());
        if !self.0.is_generational {
            return vec![("good", good), ("bad", self.0.bad_mask()), ("weak bad", stale)];
        }
        vec![
            ("store good", good),
            ("mark good", good & !generational::REMEMBERED),
            ("load good", good & generational::REMAPPED),
            ("load bad", stale),
        ]
    }

    /// For a load-good pointer of generational ZGC.
    pub(crate) fn pending(self, pointer: Pointer) -> Pending {
        match pointer.0 & generational::ALL & !self.0.good {
            0 => Pending::Nothing,
            bits if bits & !generational::REMEMBERED == 0 => Pending::Remembering,
            _ => Pending::Marking,
        }
    }

    /// What the JVM's load barrier writes back in place of `pointer`, whose object is at `offset`.
    pub(crate) fn healed(self, pointer: Pointer, offset: Offset) -> Pointer {
        if !self.0.is_generational {
            return Pointer(self.0.good | offset.0);
        }
        let marks = pointer.0 & generational::ALL & !generational::REMAPPED;
        let colour = self.0.good & generational::REMAPPED | generational::REMEMBERED;
        self.0.stored(colour | marks).on(self.0.heap_base() + offset.0)
    }
}
