//! A 64-bit word cut into labelled fields.

use std::fmt;
use std::ops::Range;

use serde::Serialize;

use crate::space::Address;
use crate::zgc::{Anatomy, Colours, EntryFormat, Pointer, Role};

/// The letter that stands under a field's bits in a drawing, and its name.
fn label(role: Role) -> (char, &'static str) {
    match role {
        Role::Unused => ('.', "unused"),
        Role::HeapBase => ('B', "heap base"),
        Role::Offset => ('o', "offset"),
        Role::Remapped => ('R', "Remapped"),
        Role::Marked => ('M', "Marked"),
        Role::MarkedOld => ('M', "MarkedOld"),
        Role::MarkedYoung => ('m', "MarkedYoung"),
        Role::Finalizable => ('F', "Finalizable"),
        Role::Remembered => ('r', "Remembered"),
        Role::FromIndex => ('i', "from-index"),
        Role::Populated => ('P', "populated"),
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
        let ((letter, name), width) = (label(role), bits.end - bits.start);
        Self { role, name, letter, low: bits.start, width, meaning: meaning.into() }
    }

    fn unused(word: u64, bits: Range<u32>) -> Self {
        let is_zero = extract(word, &bits) == 0;
        Self::new(Role::Unused, bits, if is_zero { "zero" } else { "should be zero, but is not" })
    }

    /// A field of flags, which ZGC numbers from its lowest bit.
    fn flags(word: u64, role: Role, bits: Range<u32>) -> Self {
        let name = label(role).1;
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

fn extract(word: u64, bits: &Range<u32>) -> u64 {
    word << (u64::BITS - bits.end) >> (u64::BITS - bits.end + bits.start)
}

/// The colour bits of `word`, highest first.
pub(crate) fn colour_fields(colours: Colours, word: u64) -> Vec<BitField> {
    Anatomy(colours).colour().into_iter().map(|part| describe(colours, word, part)).collect()
}

/// All 64 bits of a pointer, highest first.
pub(crate) fn pointer_fields(colours: Colours, pointer: Pointer) -> Vec<BitField> {
    let parts = Anatomy(colours).pointer(pointer).into_iter();
    parts.map(|part| describe(colours, pointer.0, part)).collect()
}

fn describe(colours: Colours, word: u64, (role, bits): (Role, Range<u32>)) -> BitField {
    let (anatomy, pointer) = (Anatomy(colours), Pointer(word));
    match role {
        Role::Unused => BitField::unused(word, bits),
        Role::HeapBase if extract(word, &bits) == 0 => BitField::new(role, bits, "clear"),
        Role::HeapBase => BitField::new(role, bits, colours.heap_base().to_string()),
        Role::Offset => {
            let shift = anatomy.shift(pointer).map(|shift| format!(", after a shift by {shift}"));
            BitField::new(
                role,
                bits,
                format!("{}{}", anatomy.offset(pointer), shift.unwrap_or_default()),
            )
        }
        _ => {
            let is_inverted = extract(anatomy.inverted(), &bits) != 0;
            let mut field = BitField::flags(word ^ anatomy.inverted(), role, bits);
            if is_inverted && field.meaning == "clear" {
                field.meaning = "none".to_owned();
            }
            if let (Role::Remapped, Some(index)) = (role, anatomy.remap_index(word)) {
                field.meaning += &format!(" (young {}, old {})", index & 1, index >> 1);
            }
            if is_inverted {
                field.meaning += "; 0 marks it";
            }
            field
        }
    }
}

/// All 64 bits of an address in the heap, highest first.
pub(super) fn address_fields(colours: Colours, Address(word): Address) -> Vec<BitField> {
    let base = colours.offset_bits();
    vec![
        BitField::unused(word, base + 1..u64::BITS),
        BitField::new(Role::HeapBase, base..base + 1, colours.heap_base().to_string()),
        BitField::new(Role::Offset, 0..base, format!("{:#x}", extract(word, &(0..base)))),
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
        fields.push(BitField::flags(word, Role::Populated, 0..1));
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
    use crate::profile::arch::Arch;
    use crate::profile::{Architecture, Layout};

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
            for arch in Architecture::ALL.iter().copied().map(Arch::named) {
                for &layout in Layout::ALL {
                    for bits in (arch.offset_bits)(layout) {
                        let colours =
                            Colours::guessed(layout.is_generational(), arch.pointers, bits);
                        assert_tiles_the_word(&pointer_fields(colours, Pointer(word)));
                    }
                }
            }
            assert_tiles_the_word(&entry_fields(EntryFormat::AllOnesEmpty, word));
            assert_tiles_the_word(&entry_fields(EntryFormat::PopulatedBit, word));
        }
    }
}
