//! The settings of a heap, which stand for a JVM's flags.

use std::fmt;
use std::str::FromStr;

use serde::de::{self, Deserializer};
use serde::{Deserialize, Serialize, Serializer};

use crate::layout::{Arch, Header};

/// The `[heap]` table of a scenario.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
#[non_exhaustive]
pub struct HeapConfig {
    /// `-Xmx`, from 8 MiB to 4 TiB. It decides the size of medium pages, and gives 43 offset bits
    /// above 256 GiB and 44 above 512 GiB. By default 256 MiB, or more if the objects need it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_heap: Option<Size>,
    /// One of the layout's [`headers`](crate::Layout::headers). By default the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header: Option<Header>,
    /// `-XX:ObjectAlignmentInBytes`: 8 or 16.
    pub alignment: u32,
    /// NUMA partitions, from 1 to the layout's [`max_partitions`](crate::Layout::max_partitions).
    pub partitions: u32,
    /// Bytes in a TLAB, up to 256 KiB. With 0, small pages have no gaps below their top.
    pub tlab: Size,
    /// Whether vacated memory is overwritten. Otherwise it keeps its old bytes.
    pub poison: bool,
    /// Whether pages are handed out from the very end of the offset range.
    pub end_of_range: bool,
    /// Whether medium pages are as small as they may be, where the layout lets their size vary.
    pub short_medium_pages: bool,
    /// Which pages a cycle relocates.
    pub relocate: Selection,
    /// Whether the collector's workers get no target page, and so relocate in place or pin.
    pub in_place: bool,
    /// How many young cycles an object survives before the next promotes it: 0 to 14.
    pub tenuring_threshold: u8,
    /// Whether a full heap ends the scenario early. Otherwise that is an error.
    pub stop_when_full: bool,
    /// Unless it is 0, a seed for the addresses of all that lies outside the heap.
    #[serde(skip_serializing_if = "is_default")]
    pub aslr: u32,
    /// Whether pages start at offset 0 on `jdk11` and `jdk13` too, as they do on the others.
    #[serde(skip_serializing_if = "is_default")]
    pub granule_zero: bool,
    /// Whether the first classes come from a shared archive. ZGC has one from `jdk17` on.
    #[serde(skip_serializing_if = "is_default")]
    pub shared_archive: bool,
    /// Whether it starts with what tools look up in the JDK's classes, such as the system properties.
    #[serde(skip_serializing_if = "is_default")]
    pub class_library: bool,
    /// Whether the References that a cycle has dealt with stay on the VM's pending list.
    #[serde(skip_serializing_if = "is_default")]
    pub pending_references: bool,
    /// One of the architecture's [`address_bits`](Arch::address_bits). By default the first.
    /// Narrow addresses leave fewer bits for the heap offset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address_bits: Option<u32>,
    /// `-XX:UseBranchProtection`: whether return addresses are signed, on AArch64 from `jdk21-single` on.
    #[serde(skip_serializing_if = "is_default")]
    pub branch_protection: bool,
    /// Whether `java.lang.Thread` has its field `parkBlocker`. The operation `acquire` implies it.
    #[serde(skip_serializing_if = "is_default")]
    pub park_blockers: bool,
    /// `-XX:+ZBufferStoreBarriers`: whether generational ZGC's threads have store barrier buffers.
    /// The first thread then makes the program's stores.
    #[serde(skip_serializing_if = "is_default")]
    pub store_barrier_buffers: bool,
}

impl HeapConfig {
    pub(crate) fn address_bits_on(&self, arch: Arch) -> u32 {
        self.address_bits.unwrap_or(arch.address_bits()[0])
    }
}

impl Default for HeapConfig {
    fn default() -> Self {
        Self {
            max_heap: None,
            header: None,
            alignment: 8,
            partitions: 1,
            tlab: Size(2048),
            poison: false,
            end_of_range: false,
            short_medium_pages: false,
            relocate: Selection::Fragmented,
            in_place: false,
            tenuring_threshold: 1,
            stop_when_full: false,
            aslr: 0,
            granule_zero: false,
            shared_archive: false,
            class_library: false,
            pending_references: false,
            address_bits: None,
            branch_protection: false,
            park_blockers: false,
            store_barrier_buffers: false,
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Which small and medium pages with live objects go into a relocation set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Selection {
    /// Those that are over 25% garbage or unused, or over 5% in the old generation.
    Fragmented,
    /// All of them.
    All,
    /// None, so young pages age and are promoted where they are.
    None,
}

/// A number of bytes, written as an integer or as text such as `"256m"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

const UNITS: [(char, u32); 4] = [('t', 40), ('g', 30), ('m', 20), ('k', 10)];

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match UNITS.iter().find(|(_, shift)| self.0 != 0 && self.0.trailing_zeros() >= *shift) {
            Some((unit, shift)) => write!(f, "{}{unit}", self.0 >> shift),
            None => write!(f, "{}", self.0),
        }
    }
}

/// The text is no [`Size`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is no size; write a whole number with k, m, g or t, such as \"256m\"")]
pub struct BadSize(String);

impl FromStr for Size {
    type Err = BadSize;

    fn from_str(text: &str) -> Result<Self, BadSize> {
        let lower = text.to_ascii_lowercase().replace(['_', ' '], "");
        let bare = lower.strip_suffix("ib").or(lower.strip_suffix('b')).unwrap_or(&lower);
        let with_unit = |&(unit, shift)| Some((bare.strip_suffix(unit)?, shift));
        let (digits, shift) = UNITS.iter().find_map(with_unit).unwrap_or((bare, 0));
        let bytes = digits.parse::<u64>().ok().and_then(|count| count.checked_mul(1 << shift));
        bytes.map(Self).ok_or_else(|| BadSize(text.to_owned()))
    }
}

impl Serialize for Size {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a number of bytes, or a size such as \"256m\"")]
        enum Written {
            Bytes(u64),
            Text(String),
        }
        match Written::deserialize(deserializer)? {
            Written::Bytes(bytes) => Ok(Self(bytes)),
            Written::Text(text) => text.parse().map_err(de::Error::custom),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_read_as_people_write_them() {
        for text in ["256m", "256M", "256 MiB", "256MB", "262_144k", "268435456"] {
            assert_eq!(text.parse(), Ok(Size(256 << 20)), "{text}");
        }
        for text in ["", "m", "1.5g", "-1", "99999999999t"] {
            assert!(text.parse::<Size>().is_err(), "{text}");
        }
        assert_eq!([0, 1000, 3 << 30].map(|bytes| Size(bytes).to_string()), ["0", "1000", "3g"]);
    }
}
