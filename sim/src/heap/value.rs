//! Value classes, and the ways in which a value can lie flat in a field or an array.

use super::ClassId;

/// The most bytes that ZGC lets one access store, and so the largest atomic flat value.
const ATOMIC_BYTES: u32 = 8;
/// `-XX:FlatArrayElementMaxOops`.
const MOST_REFERENCES_IN_ELEMENT: usize = 4;

/// HotSpot's flat `LayoutKind`s, with its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::enum_variant_names, reason = "they are HotSpot's")]
pub(crate) enum LayoutKind {
    NullFreeNonAtomic = 2,
    NullFreeAtomic,
    NullableAtomic,
    NullableNonAtomic,
}

impl LayoutKind {
    pub fn is_null_free(self) -> bool {
        matches!(self, Self::NullFreeNonAtomic | Self::NullFreeAtomic)
    }
}

/// Whether a value must be read and written as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Consistency {
    Atomic,
    Loose,
}

/// What a `ValueKlass` adds. The payload is a value's fields, without a header.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ValueLayout {
    pub class: ClassId,
    /// Where the payload starts in a buffered instance, which is one with a header.
    pub payload_offset: u32,
    pub payload_size: u32,
    /// That of its widest field.
    pub alignment: u32,
    /// Where in the payload a nullable value has the byte that is 0 for null.
    pub null_marker: u32,
    /// Whether its fields may be stored one by one: it has only one, or is loosely consistent.
    pub may_tear: bool,
    pub references: usize,
}

/// The room that a flat value takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Flat {
    pub class: ClassId,
    pub kind: LayoutKind,
    pub size: u32,
    pub alignment: u32,
}

/// The null marker of a flat value within an object.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NullMarker {
    pub offset: u32,
    /// Whether the value has references. The program may store into those, so it is never null.
    pub guards_references: bool,
}

impl ValueLayout {
    /// Its room in that layout, if it can have that one.
    pub fn flat(&self, kind: LayoutKind) -> Option<Flat> {
        let nullable_size = self.payload_size.max(self.null_marker + 1);
        let atomic = |size: u32| {
            let size = size.next_power_of_two();
            (size <= ATOMIC_BYTES).then_some((size, size))
        };
        let (size, alignment) = match kind {
            LayoutKind::NullFreeNonAtomic => {
                self.may_tear.then_some((self.payload_size, self.alignment))
            }
            LayoutKind::NullFreeAtomic => atomic(self.payload_size),
            LayoutKind::NullableAtomic => atomic(nullable_size),
            LayoutKind::NullableNonAtomic => Some((nullable_size, self.alignment)),
        }?;
        Some(Flat { class: self.class, kind, size, alignment })
    }

    /// The size and alignment of a buffered payload, from which any layout can be copied.
    pub fn buffered(&self) -> (u32, u32) {
        use LayoutKind::{NullFreeAtomic, NullableAtomic, NullableNonAtomic};
        let all = [NullFreeAtomic, NullableAtomic, NullableNonAtomic].map(|kind| self.flat(kind));
        let widest = |(size, alignment): (u32, u32), flat: Flat| {
            (size.max(flat.size), alignment.max(flat.alignment))
        };
        all.into_iter().flatten().fold((0, 1), widest)
    }

    /// How a field of this type is flat, if it is. `holder` is set if a value class declares it.
    /// An atomic holder keeps its fields whole, and a loose one cannot keep any flat value whole.
    pub fn in_field(&self, null_free: bool, holder: Option<Consistency>) -> Option<Flat> {
        let non_atomic = self.flat(LayoutKind::NullFreeNonAtomic);
        match (null_free, holder) {
            (true, Some(Consistency::Loose)) => non_atomic,
            (true, _) => non_atomic.or(self.flat(LayoutKind::NullFreeAtomic)),
            (false, Some(Consistency::Loose)) => None,
            (false, Some(Consistency::Atomic)) => self.flat(LayoutKind::NullableNonAtomic),
            (false, None) => self.flat(LayoutKind::NullableAtomic),
        }
    }

    /// How the elements of an array of this type are flat, if they are.
    pub fn in_array(&self, null_free: bool) -> Option<Flat> {
        self.in_field(null_free, None).filter(|_| self.references <= MOST_REFERENCES_IN_ELEMENT)
    }
}
