//! Coloured pointers, and the heap offsets that they carry.

use std::fmt;
use std::ops::Add;

use crate::report::Hex;

/// Log2 of a granule, the 2 MiB unit of pages and of the maps that find them.
pub(crate) const GRANULE_SHIFT: u32 = 21;
/// Bytes in a granule.
pub(crate) const GRANULE_BYTES: u64 = 1 << GRANULE_SHIFT;

/// A reference as ZGC stores it: an offset and a colour in one word.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pointer(pub u64);

/// A position in the heap, counted from its base.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Offset(pub u64);

impl Offset {
    pub(crate) fn granule(self) -> u64 {
        self.0 >> GRANULE_SHIFT
    }

    /// Bytes from `origin` to here.
    pub(crate) fn since(self, origin: Self) -> u64 {
        self.0.wrapping_sub(origin.0)
    }
}

impl Add<u64> for Offset {
    type Output = Self;

    fn add(self, bytes: u64) -> Self {
        Self(self.0.saturating_add(bytes))
    }
}

macro_rules! show_as_hex {
    ($($ty:ty),*) => {$(
        impl fmt::Display for $ty {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&format!("{:#x}", self.0))
            }
        }

        impl fmt::Debug for $ty {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl From<$ty> for Hex {
            fn from(value: $ty) -> Self {
                Self(value.0)
            }
        }

        impl serde::Serialize for $ty {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                Hex(self.0).serialize(serializer)
            }
        }
    )*};
}
show_as_hex!(Pointer, Offset);
