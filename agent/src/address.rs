//! Addresses in the dumped process, and positions in the files that hold its memory.

use std::fmt;
use std::ops::{Add, AddAssign, Sub};

use crate::report::Hex;

/// A virtual address in the dumped process.
///
/// Arithmetic wraps: a wild value from a core becomes another wild address, which no read accepts.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub u64);

impl Address {
    pub(crate) const NULL: Self = Self(0);

    pub(crate) fn is_null(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn non_null(self) -> Option<Self> {
        (!self.is_null()).then_some(self)
    }

    /// The address of element `index` of an array that starts here.
    pub(crate) fn element(self, index: u64, stride: u64) -> Self {
        self + index.wrapping_mul(stride)
    }

    /// The address `index` 64-bit words on.
    pub(crate) fn word(self, index: u64) -> Self {
        self.element(index, 8)
    }

    /// As [`Self::word`], in either direction.
    pub(crate) fn slot(self, index: i64) -> Self {
        self.word(index as u64)
    }

    /// Bytes from `origin` to here.
    pub(crate) fn since(self, origin: Self) -> u64 {
        self.0.wrapping_sub(origin.0)
    }
}

impl Add<u64> for Address {
    type Output = Self;

    fn add(self, bytes: u64) -> Self {
        Self(self.0.wrapping_add(bytes))
    }
}

impl AddAssign<u64> for Address {
    fn add_assign(&mut self, bytes: u64) {
        *self = *self + bytes;
    }
}

impl Sub<u64> for Address {
    type Output = Self;

    fn sub(self, bytes: u64) -> Self {
        Self(self.0.wrapping_sub(bytes))
    }
}

impl From<Address> for Hex {
    fn from(address: Address) -> Self {
        Self(address.0)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:#x}", self.0))
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl serde::Serialize for Address {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Hex(self.0).serialize(serializer)
    }
}

/// A position in a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct FileOffset(pub u64);

impl Add<u64> for FileOffset {
    type Output = Self;

    fn add(self, bytes: u64) -> Self {
        Self(self.0.saturating_add(bytes))
    }
}

/// The core does not hold the byte at this address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Absent(pub Address);
