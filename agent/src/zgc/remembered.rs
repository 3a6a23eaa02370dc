//! Remembered sets: the fields of an old page that the next young marking must look at.

use std::borrow::Cow;

use super::colours::generational::REMEMBERED;
use super::{Heap, Offset, Page, set_bits};
use crate::damage::{DamageKind, Decoded};
use crate::report::Generation;
use crate::space::{Budget, words};

/// One of a page's two bitmaps, which has a bit for each word of the page.
#[derive(Debug)]
pub(crate) struct FieldBitmap<'a> {
    start: Offset,
    bytes: Cow<'a, [u8]>,
}

/// The `ZRememberedSet` of an old page. Its bitmaps swap roles at each young mark start.
#[derive(Debug)]
pub(crate) struct RememberedSet<'a> {
    /// What the store barrier adds to.
    pub current: FieldBitmap<'a>,
    /// What young marking reads, and clears as it goes.
    pub previous: FieldBitmap<'a>,
}

impl<'a> RememberedSet<'a> {
    /// Which of `_bitmap[0]` and `_bitmap[1]` is current. It flips with the Remembered colour.
    pub(crate) fn current_index(heap: &Heap) -> u8 {
        ((heap.good_mask() & REMEMBERED) >> (REMEMBERED.trailing_zeros() + 1)) as u8
    }

    /// `None` for a page that has no bitmaps: a young one, one that is being promoted just now, or
    /// one of a reduced core.
    pub(crate) fn read(heap: &'a Heap, page: &Page, budget: &Budget) -> Decoded<Option<Self>> {
        if page.generation != Generation::Old {
            return Ok(None);
        }
        let current = Self::current_index(heap);
        let both = [current, 1 - current].map(|index| FieldBitmap::read(heap, page, index, budget));
        let [current, previous] = both.map(|bitmap| {
            let context = format!("the remembered set of the page at offset {}", page.start);
            bitmap.map_err(|it| it.context(context).blame(DamageKind::BadPage, page.descriptor))
        });
        Ok(current?.zip(previous?).map(|(current, previous)| Self { current, previous }))
    }
}

impl<'a> FieldBitmap<'a> {
    fn read(heap: &'a Heap, page: &Page, index: u8, budget: &Budget) -> Decoded<Option<Self>> {
        let (process, space) = (&heap.process, &heap.process.space);
        let set = page.descriptor + process.offset("ZPage::_remembered_set")?;
        let member = |name| process.offset(&format!("ZRememberedSet::_bitmap[{index}].{name}"));
        let (bits, expected) = (space.u64(set + member("_size")?), page.size / 8);
        // A reduced core ends the `ZPage` before this, and is not damaged for that.
        let Ok(bits @ 1..) = bits else { return Ok(None) };
        if bits != expected {
            return Err(DamageKind::BadPage.because(format!("it has {bits} bits, not {expected}")));
        }
        let bytes = space.metered(budget, space.pointer(set + member("_map")?)?, bits / 8)?;
        Ok(Some(Self { start: page.start, bytes }))
    }

    /// Whether the bit of the field at `offset`, which is in its page, is set.
    pub(crate) fn has(&self, field: Offset) -> bool {
        let bit = field.since(self.start) / 8;
        self.bytes.get((bit / 8) as usize).is_some_and(|byte| byte >> (bit % 8) & 1 == 1)
    }

    /// The fields whose bits are set, in order.
    pub(crate) fn fields(&self) -> impl Iterator<Item = Offset> {
        (0..).zip(words(&self.bytes)).flat_map(move |(index, word): (u64, _)| {
            set_bits(word).map(move |bit| self.start + 8 * (64 * index + u64::from(bit)))
        })
    }
}
