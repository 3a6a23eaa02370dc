//! The size and the references of an everyday object, found with hardly a branch.
//!
//! Whatever is large, odd or damaged does not fit its stencil, and is read as an [`Oop`] instead.
//!
//! [`Oop`]: crate::hotspot::oop::Oop

use crate::hotspot::class::{BasicType, Class, REFERENCE_BYTES, Shape, Slots, Tail};
use crate::hotspot::{Guesses, Header, Universe};
use crate::space::Address;

/// The words of an object that a stencil has bits for.
pub(super) const WORDS: usize = u64::BITS as usize;
const BYTES: u32 = 8 * u64::BITS;
/// The largest object of a small page.
const LARGEST: u32 = 256 << 10;

/// What the instances of one class have in common.
#[derive(Clone, Copy, Default)]
pub(super) struct Stencil {
    klass: Address,
    /// A bit for each word that is a reference, if the object reaches that far.
    references: u64,
    /// An object has `base + length * stride` bytes. An instance has no stride.
    base: u32,
    stride: u32,
    /// No object fits if this is 0.
    largest: u32,
    is_primitive_array: bool,
}

impl Stencil {
    fn of(class: &Class) -> Option<Self> {
        let (base, stride, references, largest) = match class.shape {
            Shape::Instance { size, tail: Tail::Nothing } => {
                let add = |bits, slots: &Slots| Some(bits | word_bits(*slots, size)?);
                (size, 0, class.references.iter().try_fold(0, add)?, LARGEST)
            }
            Shape::Array { base, element: BasicType::Reference } => {
                let slots = Slots { offset: base, count: BYTES.checked_sub(base)? / 8 };
                (base, REFERENCE_BYTES as u32, word_bits(slots, BYTES)?, BYTES)
            }
            Shape::Array { base, element } => (base, element.bytes() as u32, 0, LARGEST),
            Shape::Instance { .. } | Shape::Flat { .. } => return None,
        };
        let is_primitive_array = stride > 0 && largest == LARGEST;
        let stencil =
            Self { klass: class.address, references, base, stride, largest, is_primitive_array };
        (base > 0).then_some(stencil)
    }
}

/// The bits of `slots`, if they are whole words within both `size` bytes and a stencil.
fn word_bits(Slots { offset, count }: Slots, size: u32) -> Option<u64> {
    let (first, end) = (offset / 8, (offset / 8).checked_add(count)?);
    (offset % 8 == 0 && end <= size.min(BYTES) / 8).then(|| low_bits(end) & !low_bits(first))
}

#[inline]
fn low_bits(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

/// An object that fits its stencil.
pub(super) struct Fit {
    /// The position of its class among all.
    pub class: usize,
    pub size: u64,
    /// A bit for each of its words that is a reference.
    pub references: u64,
    pub is_primitive_array: bool,
}

/// A stencil for each class, in their order.
pub(super) fn of_all(universe: &Universe) -> Vec<Stencil> {
    universe.classes.all().iter().map(|class| Stencil::of(class).unwrap_or_default()).collect()
}

/// All that it takes to fit an object, as a value that a loop can keep at hand.
#[derive(Clone, Copy)]
pub(super) struct Stencils<'a> {
    pub header: Header,
    pub guesses: Guesses<'a>,
    pub by_class: &'a [Stencil],
}

impl Stencils<'_> {
    /// The object at the start of `bytes`, if it fits its stencil and lies within them.
    #[inline(always)]
    pub(super) fn fit(&self, bytes: &[u8]) -> Option<Fit> {
        let (klass, length) = self.header.klass_and_length(bytes.first_chunk()?);
        let class = self.guesses.of(klass);
        let stencil = self.by_class.get(class).filter(|stencil| stencil.klass == klass)?;
        let used = u64::from(stencil.base) + u64::from(length) * u64::from(stencil.stride);
        let last = used.wrapping_sub(1) | (self.header.alignment - 1);
        (last < stencil.largest.into() && last < bytes.len() as u64).then(|| Fit {
            class,
            size: last + 1,
            references: stencil.references & low_bits(used as u32 / 8),
            is_primitive_array: stencil.is_primitive_array,
        })
    }
}
