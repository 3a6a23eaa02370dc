//! The barrier's fast path: all that takes no forwarding table, worked out once for a core.
//!
//! A heap at rest has few good pointers, since each relocation makes all of them stale until they
//! are next loaded. But most lead to pages that were not relocated, and so are right as they are.

use super::colours::generational::{ALL, REMAPPED, RESERVED};
use super::colours::{Colours, Staleness, Uncoloured};
use super::pointer::{Offset, Pointer};

/// Both kinds of ZGC tell a stale pointer by a field of four bits.
const COLOURS: usize = 16;
/// Words of the filter, whose bits cover 64 GiB of offsets before they repeat.
const FILTER_WORDS: usize = 512;

/// How to read the pointers of one colour.
#[derive(Clone, Copy, Debug)]
struct Form {
    tested: u64,
    expected: u64,
    shift: u32,
    is_stale: bool,
}

impl Form {
    /// No pointer has it.
    const ILLEGAL: Self = Self { tested: 0, expected: 1, shift: 0, is_stale: false };

    fn of(colours: Colours, field: u64) -> Self {
        let (tested, expected, shift) = if colours.is_generational {
            let shift = colours.remap.shift(field);
            let tested = !colours.offset_mask() << shift | REMAPPED | RESERVED;
            (tested, colours.heap_base().0 << shift | field, shift)
        } else {
            (!colours.offset_mask(), field, 0)
        };
        match colours.uncolour(Pointer(expected)) {
            Uncoloured::At(_, staleness) => {
                Self { tested, expected, shift, is_stale: staleness != Staleness::Current }
            }
            Uncoloured::Null | Uncoloured::Illegal => Self::ILLEGAL,
        }
    }
}

/// Reads the pointers that are legal, not null, and cannot have been forwarded.
#[derive(Debug)]
pub(crate) struct FastPath {
    forms: [Form; COLOURS],
    /// The position of the field that chooses a form.
    field_shift: u32,
    offset_mask: u64,
    /// The bits that are all zero in null, which generational ZGC colours too.
    null_mask: u64,
    /// A bit for each granule that may have a forwarding table.
    forwarded: [u64; FILTER_WORDS],
}

impl FastPath {
    /// `tables` gives the start and the size of what each forwarding table covers.
    pub(super) fn new(colours: Colours, tables: impl Iterator<Item = (Offset, u64)>) -> Self {
        let (field_shift, null_mask) = match colours.is_generational {
            true => (REMAPPED.trailing_zeros(), !ALL),
            false => (colours.offset_bits, !0),
        };
        let mut forwarded = [0; _];
        for granule in tables.flat_map(|(start, size)| start.granule()..(start + size).granule()) {
            let (word, bit) = place_in_filter(granule);
            forwarded[word] |= bit;
        }
        let forms = std::array::from_fn(|field| Form::of(colours, (field as u64) << field_shift));
        Self { forms, field_shift, offset_mask: colours.offset_mask(), null_mask, forwarded }
    }

    #[inline]
    pub(crate) fn is_null(&self, Pointer(bits): Pointer) -> bool {
        bits & self.null_mask == 0
    }

    /// The offset in `pointer`, if it needs no further look.
    #[inline(always)]
    pub(crate) fn offset(&self, Pointer(bits): Pointer) -> Option<Offset> {
        let form = &self.forms[(bits >> self.field_shift) as usize % COLOURS];
        let offset = Offset(bits >> form.shift & self.offset_mask);
        let may_have_moved = form.is_stale & self.may_have_table(offset);
        ((bits & form.tested == form.expected) & !may_have_moved).then_some(offset)
    }

    /// If not, no forwarding table covers `offset`.
    #[inline(always)]
    pub(crate) fn may_have_table(&self, offset: Offset) -> bool {
        let (word, bit) = place_in_filter(offset.granule());
        self.forwarded[word] & bit != 0
    }

    /// The places of objects with that alignment: by any legal pointer, and by a current one alone.
    pub(crate) fn places(&self, alignment_shift: u32) -> [Places; 2] {
        [true, false].map(|takes_stale| {
            let is_taken = |form: &Form| form.tested != 0 && (takes_stale || !form.is_stale);
            let forms = self.forms.map(|form| Some(form).filter(is_taken));
            let kept = |form: Form| form.tested | self.offset_mask << form.shift;
            // A pointer of any other colour comes out as all ones, which is no page's place.
            Places {
                kept: forms.map(|form| form.map_or(0, kept)),
                expected: forms.map(|form| form.map_or(!0, |form| form.expected)),
                turn: self.forms.map(|form| form.shift + alignment_shift),
                field_shift: self.field_shift,
                null_mask: self.null_mask,
            }
        })
    }
}

/// Reads a pointer as a *place*: its offset divided by the alignment of objects.
///
/// Whatever is wrong with its colour or its alignment is rotated into the high bits. So the one
/// comparison of a place with a page's bounds checks the whole pointer.
pub(crate) struct Places {
    kept: [u64; COLOURS],
    expected: [u64; COLOURS],
    turn: [u32; COLOURS],
    field_shift: u32,
    null_mask: u64,
}

impl Places {
    #[inline(always)]
    pub(crate) fn of(&self, Pointer(bits): Pointer) -> u64 {
        let colour = (bits >> self.field_shift) as usize % COLOURS;
        (bits & self.kept[colour] ^ self.expected[colour]).rotate_right(self.turn[colour])
    }

    #[inline(always)]
    pub(crate) fn is_null(&self, Pointer(bits): Pointer) -> bool {
        bits & self.null_mask == 0
    }
}

#[inline]
fn place_in_filter(granule: u64) -> (usize, u64) {
    ((granule / 64) as usize % FILTER_WORDS, 1 << (granule % 64))
}

#[cfg(test)]
mod tests {
    use super::super::pointer::GRANULE_BYTES;
    use super::*;
    use crate::profile::arch::{Arch, Architecture};

    const MOVED: u64 = 3 * GRANULE_BYTES + 0x48;
    const STAYED: u64 = 4 * GRANULE_BYTES + 0x48;

    fn agrees_with_the_slow_path(colours: Colours, pointers: impl Iterator<Item = u64>) {
        let table = (Offset(2 * GRANULE_BYTES), 2 * GRANULE_BYTES);
        let path = FastPath::new(colours, [table].into_iter());
        let places = [3, 4].map(|shift| (shift, path.places(shift)));
        for pointer in pointers.map(Pointer) {
            let uncoloured = colours.uncolour(pointer);
            let expected = match uncoloured {
                Uncoloured::At(offset, Staleness::Current) => Some(offset),
                Uncoloured::At(offset, _) if !(2..4).contains(&offset.granule()) => Some(offset),
                _ => None,
            };
            assert_eq!(path.offset(pointer), expected, "{pointer}");
            assert_eq!(path.is_null(pointer), uncoloured == Uncoloured::Null, "{pointer}");
            for (shift, places) in &places {
                let [any, current] = places.each_ref().map(|places| {
                    Some(places.of(pointer)).filter(|&it| it <= colours.offset_mask() >> shift)
                });
                let place = match uncoloured {
                    Uncoloured::At(Offset(at), _) if at % (1 << shift) == 0 => Some(at >> shift),
                    _ => None,
                };
                let is_current = matches!(uncoloured, Uncoloured::At(_, Staleness::Current));
                assert_eq!([any, current], [place, place.filter(|_| is_current)], "{pointer}");
            }
        }
    }

    #[test]
    fn single_generation_pointers_pass_unless_stale_and_under_a_table() {
        let format = Arch::named(Architecture::X86_64).pointers;
        for good in [1, 2, 4] {
            let all = |offset| (0..32).map(move |colour: u64| colour << 42 | offset);
            let pointers = [0, MOVED, STAYED].into_iter().flat_map(all);
            agrees_with_the_slow_path(Colours::new(false, format, 42, good << 42), pointers);
        }
    }

    #[test]
    fn generational_pointers_pass_unless_stale_and_under_a_table() {
        for (name, inverted) in [(Architecture::X86_64, 0), (Architecture::Aarch64, REMAPPED)] {
            for good in [0x1510, 0x2620, 0x4910, 0x8a20] {
                let colours = Colours::new(true, Arch::named(name).pointers, 42, good ^ inverted);
                let shifted = |offset: u64| (13..=17).map(move |at| (1 << 42 | offset) << at);
                let addresses = [MOVED, STAYED].into_iter().flat_map(shifted).chain([0]);
                let all = |address| (0..=0xffff).map(move |colour: u64| address | colour);
                agrees_with_the_slow_path(colours, addresses.flat_map(all));
            }
        }
    }
}
