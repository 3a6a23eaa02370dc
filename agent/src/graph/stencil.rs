//! The size and the references of an everyday object, found with hardly a branch.
//!
//! Whatever is large, odd or damaged does not fit its stencil, and is read as an [`Oop`] instead.
//!
//! [`Oop`]: crate::hotspot::oop::Oop

use crate::hotspot::class::{BasicType, Class, REFERENCE_BYTES, Shape, Slots, Tail};
use crate::hotspot::{Guesses, Header, Universe};
use crate::space::Address;

/// Slots that are listed in one go. Most objects have no more.
pub(super) const ROW: usize = 8;
/// The most references that an object which fits can have.
pub(super) const SLOTS: usize = 2 * ROW;

/// What the instances of one class have in common. It fills one cache line.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub(super) struct Stencil {
    klass: Address,
    /// An object has `base + length * stride` bytes. An instance has no stride, and no object fits
    /// without a base.
    base: u32,
    stride: u32,
    /// It has the first `fields + length * elements` of `slots`.
    fields: u32,
    elements: u32,
    /// In words from the start of the object.
    pub slots: [[u16; ROW]; SLOTS / ROW],
    /// Leaves nothing of the size of a primitive array, and all of any other.
    pub reference_mask: u32,
}

impl Stencil {
    fn of(class: &Class) -> Option<Self> {
        let mut stencil = Self { klass: class.address, reference_mask: !0, ..Self::default() };
        match class.shape {
            Shape::Instance { size, tail: Tail::Nothing } => {
                (stencil.base, stencil.fields) = (size, stencil.list(&class.references, size)?);
            }
            Shape::Array { base, element: BasicType::Reference } => {
                (stencil.base, stencil.stride, stencil.elements) = (base, REFERENCE_BYTES as _, 1);
                stencil.list(&[Slots { offset: base, count: SLOTS as u32 }], u32::MAX)?;
            }
            Shape::Array { base, element } => {
                (stencil.base, stencil.stride) = (base, element.bytes() as u32);
                stencil.reference_mask = 0;
            }
            Shape::Instance { .. } | Shape::Flat { .. } => return None,
        }
        (stencil.base > 0).then_some(stencil)
    }

    /// Enters `references` and counts them, if they are whole words within `size` bytes.
    fn list(&mut self, references: &[Slots], size: u32) -> Option<u32> {
        references.iter().flat_map(Slots::offsets).try_fold(0, |count, offset| {
            let word = (offset % 8 == 0 && offset + 8 <= size.into()).then_some(offset / 8)?;
            *self.slots.as_flattened_mut().get_mut(count as usize)? = word.try_into().ok()?;
            Some(count + 1)
        })
    }
}

/// An object that fits its stencil.
#[derive(Clone, Copy, Default)]
pub(crate) struct Fit {
    /// The position of its class among all.
    pub class: u32,
    pub size: u32,
    /// How many of the stencil's slots it has.
    pub slots: u32,
}

/// A stencil for each class, in their order.
pub(super) fn of_all(universe: &Universe) -> Vec<Stencil> {
    universe.classes.all().iter().map(|class| Stencil::of(class).unwrap_or_default()).collect()
}

/// All that it takes to fit an object, as a value that a loop can keep at hand.
#[derive(Clone, Copy)]
pub(crate) struct Stencils<'a> {
    header: Header,
    guesses: Guesses<'a>,
    pub(super) by_class: &'a [Stencil],
}

impl<'a> Stencils<'a> {
    pub(super) fn new(universe: &'a Universe, by_class: &'a [Stencil]) -> Self {
        Self { header: universe.header, guesses: universe.classes.guesses(), by_class }
    }

    /// The object at the start of `bytes`, if it fits its stencil and lies within them. They must be
    /// fewer than 4 GiB.
    #[inline(always)]
    pub(crate) fn fit(&self, bytes: &[u8]) -> Option<Fit> {
        let (klass, length) = self.header.klass_and_length(bytes.first_chunk()?);
        let class = self.guesses.of(klass);
        let stencil = self.by_class.get(class).filter(|stencil| stencil.klass == klass)?;
        let used = u64::from(stencil.base) + u64::from(length) * u64::from(stencil.stride);
        let last = used.wrapping_sub(1) | (self.header.alignment - 1);
        let slots = stencil.fields + length * stencil.elements;
        (last < bytes.len() as u64 && slots <= SLOTS as u32).then(|| Fit {
            class: class as u32,
            size: last as u32 + 1,
            slots,
        })
    }
}
