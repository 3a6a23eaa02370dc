//! A 64-bit word cut into labelled fields.

use std::fmt;
use std::ops::Range;

use serde::Serialize;

use crate::space::Address;
use crate::zgc::pointer::{Colours, address_shift, generational, remap_index, single};
use crate::zgc::{EntryFormat, Pointer};

/// What a field is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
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

impl Role {
    /// The letter that stands under its bits in a drawing, and its name.
    fn label(self) -> (char, &'static str) {
        match self {
            Self::Unused => ('.', "unused"),
            Self::HeapBase => ('B', "heap base"),
            Self::Offset => ('o', "offset"),
            Self::Remapped => ('R', "Remapped"),
            Self::Marked => ('M', "Marked"),
            Self::MarkedOld => ('M', "MarkedOld"),
            Self::MarkedYoung => ('m', "MarkedYoung"),
            Self::Finalizable => ('F', "Finalizable"),
            Self::Remembered => ('r', "Remembered"),
            Self::FromIndex => ('i', "from-index"),
            Self::Populated => ('P', "populated"),
        }
    }
}

/// Adjacent bits with one meaning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct BitField {
    pub role: Role,
    pub name: &'static str,
    pub letter: char,
    pub low: u32,
    pub width: u32,
    /// What these bits say in this word.
    pub meaning: String,
}

impl BitField {
    fn new(role: Role, bits: Range<u32>, meaning: impl Into<String>) -> Self {
        let ((letter, name), width) = (role.label(), bits.end - bits.start);
        Self { role, name, letter, low: bits.start, width, meaning: meaning.into() }
    }

    fn unused(word: u64, bits: Range<u32>) -> Self {
        let is_zero = extract(word, &bits) == 0;
        Self::new(Role::Unused, bits, if is_zero { "zero" } else { "should be zero, but is not" })
    }

    /// A field of flags, which ZGC numbers from its lowest bit.
    fn flags(word: u64, role: Role, mask: u64) -> Self {
        let (bits, name) = (span(mask), role.label().1);
        let set = crate::zgc::set_bits(extract(word, &bits));
        let names: Vec<_> = match bits.len() {
            1 => set.map(|_| "set".to_owned()).collect(),
            _ => set.map(|index| format!("{name}{index}")).collect(),
        };
        Self::new(role, bits, if names.is_empty() { "clear".into() } else { names.join(" and ") })
    }

    fn bits(&self) -> Range<u32> {
        self.low..self.low + self.width
    }
}

fn span(mask: u64) -> Range<u32> {
    mask.trailing_zeros()..u64::BITS - mask.leading_zeros()
}

fn extract(word: u64, bits: &Range<u32>) -> u64 {
    word << (u64::BITS - bits.end) >> (u64::BITS - bits.end + bits.start)
}

/// The colour bits of `word`, highest first.
pub(crate) fn colour_fields(colours: Colours, word: u64) -> Vec<BitField> {
    let flags = |role, mask| BitField::flags(word, role, mask);
    if !colours.is_generational {
        return vec![
            flags(Role::Finalizable, single::FINALIZABLE << colours.offset_bits),
            flags(Role::Remapped, single::REMAPPED << colours.offset_bits),
            flags(Role::Marked, (single::MARKED_0 | single::MARKED_1) << colours.offset_bits),
        ];
    }
    let mut remapped = flags(Role::Remapped, generational::REMAPPED);
    if (word & generational::REMAPPED).is_power_of_two() {
        let index = remap_index(word);
        remapped.meaning += &format!(" (young {}, old {})", index & 1, index >> 1);
    }
    vec![
        remapped,
        flags(Role::MarkedOld, generational::MARKED_OLD),
        flags(Role::MarkedYoung, generational::MARKED_YOUNG),
        flags(Role::Finalizable, generational::FINALIZABLE),
        flags(Role::Remembered, generational::REMEMBERED),
    ]
}

/// All 64 bits of a pointer, highest first.
pub(crate) fn pointer_fields(colours: Colours, Pointer(word): Pointer) -> Vec<BitField> {
    let colour = colour_fields(colours, word);
    if !colours.is_generational {
        let end = span(single::ALL << colours.offset_bits).end;
        let offset = format!("{:#x}", word & colours.offset_mask());
        let offset = BitField::new(Role::Offset, 0..colours.offset_bits, offset);
        return [vec![BitField::unused(word, end..u64::BITS)], colour, vec![offset]].concat();
    }
    let shift = address_shift(word);
    let (base, address) = (shift + colours.offset_bits, word >> shift);
    let base_meaning = match word >> base & 1 {
        0 => "clear".to_owned(),
        _ => colours.heap_base().to_string(),
    };
    let offset = format!("{:#x}, after a shift by {shift}", address & colours.offset_mask());
    let above = vec![
        BitField::unused(word, base + 1..u64::BITS),
        BitField::new(Role::HeapBase, base..base + 1, base_meaning),
        BitField::new(Role::Offset, span(generational::ALL).end..base, offset),
    ];
    [above, colour, vec![BitField::unused(word, span(generational::RESERVED))]].concat()
}

/// All 64 bits of an address in the heap, highest first.
pub(super) fn address_fields(colours: Colours, Address(word): Address) -> Vec<BitField> {
    let base = colours.offset_bits;
    vec![
        BitField::unused(word, base + 1..u64::BITS),
        BitField::new(Role::HeapBase, base..base + 1, colours.heap_base().to_string()),
        BitField::new(Role::Offset, 0..base, format!("{:#x}", word & colours.offset_mask())),
    ]
}

/// All 64 bits of a forwarding entry that is in use, highest first.
pub(super) fn entry_fields(format: EntryFormat, word: u64) -> Vec<BitField> {
    let (offset, index) = (format.offset_bits(), format.offset_bits().end..u64::BITS);
    let mut fields = vec![
        BitField::new(Role::FromIndex, index.clone(), extract(word, &index).to_string()),
        BitField::new(Role::Offset, offset.clone(), format!("{:#x}", extract(word, &offset))),
    ];
    if offset.start > 0 {
        fields.push(BitField::flags(word, Role::Populated, 1));
    }
    fields
}

/// Draws a word's bits with a letter under each, and a key to the letters.
pub(super) struct Drawing<'a> {
    pub word: u64,
    pub fields: &'a [BitField],
    pub indent: usize,
}

impl fmt::Display for Drawing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let margin = " ".repeat(self.indent);
        let row = |cell: &dyn Fn(&BitField) -> String| {
            self.fields.iter().map(cell).collect::<Vec<_>>().join(" ")
        };
        let digits = |field: &BitField| {
            format!("{:01$b}", extract(self.word, &field.bits()), field.width as usize)
        };
        writeln!(f, "{margin}{}", row(&digits))?;
        let letters = |field: &BitField| field.letter.to_string().repeat(field.width as usize);
        writeln!(f, "{margin}{}\n", row(&letters))?;
        self.fields.iter().try_for_each(|field| {
            let bits = match field.width {
                1 => format!("bit  {}", field.low),
                _ => format!("bits {}-{}", field.bits().end - 1, field.low),
            };
            writeln!(
                f,
                "{margin}{}  {bits:<10}  {:<11}  {}",
                field.letter, field.name, field.meaning
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_tiles_the_word(fields: &[BitField]) {
        let end = fields.iter().rev().try_fold(0, |next, field| {
            (field.low == next && field.width > 0).then_some(field.bits().end)
        });
        assert_eq!(end, Some(u64::BITS), "{fields:?}");
    }

    #[test]
    fn every_bit_of_any_word_is_in_one_field() {
        let words = (0..u64::BITS).map(|bit| 1 << bit).chain([0, u64::MAX]);
        for word in words {
            for (is_generational, offset_bits) in [(false, 42), (false, 44), (true, 42), (true, 44)]
            {
                let colours = Colours { is_generational, offset_bits, good: 0 };
                assert_tiles_the_word(&pointer_fields(colours, Pointer(word)));
            }
            assert_tiles_the_word(&entry_fields(EntryFormat::AllOnesEmpty, word));
            assert_tiles_the_word(&entry_fields(EntryFormat::PopulatedBit, word));
        }
    }
}
