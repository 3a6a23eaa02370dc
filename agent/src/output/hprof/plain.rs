//! The quick way for the small objects that are most of a heap: a run of them, with room made once.

use super::classes::{ClassTable, Recipe};
use super::format::{ITEM_HEADER, array_header_bytes};
use super::ids::Ids;
use crate::graph::stencil::Fit;
use crate::hotspot::class::BasicType;
use crate::space::Address;
use crate::zgc::Pointer;

/// The most bytes that an object of a run has.
const LARGEST: u32 = 512;
/// Values are read and written as whole words, which can reach this far past an object or an item.
pub(super) const OVERSHOOT: usize = 8;

/// The bytes of a page, with [`OVERSHOOT`] more behind each object that fits.
pub(super) struct Source<'a> {
    pub address: Address,
    pub bytes: &'a [u8],
    /// Where an array has its length.
    pub length_offset: usize,
}

/// Whether an object can be part of a run.
#[inline]
pub(super) fn admits(classes: &ClassTable<'_>, fit: &Fit) -> bool {
    fit.size <= LARGEST && classes.recipes()[fit.class as usize].is_plain
}

/// Appends the items of `run`, whose objects are given with their starts in the page.
#[inline(never)]
pub(super) fn put(
    run: &[(u32, Fit)],
    page: &Source<'_>,
    recipes: &[Recipe],
    ids: &mut Ids<'_>,
    block: &mut Vec<u8>,
) {
    let most: usize = run.iter().map(|(_, fit)| ITEM_HEADER + fit.size as usize).sum();
    let mut at = block.len();
    block.resize(at + most + OVERSHOOT, 0);
    let (out, mut id_of) = (&mut block[..], ids.of_traced());
    for &(start, fit) in run {
        let (recipe, object) = (&recipes[fit.class as usize], &page.bytes[start as usize..]);
        let header = &mut out[at..at + ITEM_HEADER];
        header.copy_from_slice(&recipe.header);
        header[1..9].copy_from_slice(&(page.address.0 + u64::from(start)).to_be_bytes());
        let Some((base, element)) = recipe.elements else {
            at += ITEM_HEADER;
            for &(offset, element) in &recipe.values {
                let (bits, width) = (word(object, offset as usize), element.bytes() as usize);
                let value = match element {
                    BasicType::Reference => id_of(Pointer(bits), at),
                    _ => bits << (64 - 8 * width),
                };
                out[at..at + 8].copy_from_slice(&value.to_be_bytes());
                at += width;
            }
            continue;
        };
        let length = word(object, page.length_offset) as u32;
        header[13..17].copy_from_slice(&length.to_be_bytes());
        at += array_header_bytes(element) as usize;
        let bytes = length as usize * element.bytes() as usize;
        for done in (0..bytes).step_by(8) {
            let bits = word(object, base as usize + done);
            let stored = match element {
                BasicType::Reference => id_of(Pointer(bits), at + done).swap_bytes(),
                _ => reverse_each(bits, element.bytes()),
            };
            out[at + done..at + done + 8].copy_from_slice(&stored.to_le_bytes());
        }
        at += bytes;
    }
    block.truncate(at);
}

#[inline(always)]
fn word(object: &[u8], at: usize) -> u64 {
    object[at..at + 8].first_chunk().copied().map_or(0, u64::from_le_bytes)
}

/// Reverses the bytes of each value of `width` bytes in a word.
#[inline(always)]
fn reverse_each(word: u64, width: u64) -> u64 {
    const LOW_BYTES: u64 = 0x00ff_00ff_00ff_00ff;
    match width {
        1 => word,
        2 => (word & LOW_BYTES) << 8 | word >> 8 & LOW_BYTES,
        4 => word.swap_bytes().rotate_left(32),
        _ => word.swap_bytes(),
    }
}
