//! What differs between the ZGCs of JDK 11 to 25, as data.

mod forwarding;
mod header;
mod shuffle;
mod vmstructs;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub(crate) use forwarding::EntryFormat;
pub use forwarding::probe_sequence;
pub use header::Header;
pub use vmstructs::Export;
pub(crate) use vmstructs::Tables;

/// log2 of [`GRANULE`].
pub(crate) const GRANULE_SHIFT: u32 = 21;
/// The unit in which ZGC hands out address space, and the size of a small page.
pub(crate) const GRANULE: u64 = 1 << GRANULE_SHIFT;

/// The data structures of one era of ZGC.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(into = "&'static str", try_from = "String")]
#[non_exhaustive]
pub enum Layout {
    /// JDK 11: tagged page-table entries, and a forwarding table on each page.
    Jdk11,
    /// JDK 13: granule maps. From source only: no real JVM checks it.
    Jdk13,
    /// JDK 17 to 20: attached forwarding arrays and in-place relocation.
    Jdk17,
    /// JDK 21 to 23 with one generation: as 17, under `X` names.
    Jdk21Single,
    /// JDK 21 to 24 with two generations: colour in the low bits.
    Jdk21,
    /// JDK 25: NUMA partitions, variable medium pages and compact headers.
    #[default]
    Jdk25,
}

impl Layout {
    /// Every layout, oldest first.
    pub const ALL: &[Self] =
        &[Self::Jdk11, Self::Jdk13, Self::Jdk17, Self::Jdk21Single, Self::Jdk21, Self::Jdk25];

    /// Its name on the command line and in files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Jdk11 => "jdk11",
            Self::Jdk13 => "jdk13",
            Self::Jdk17 => "jdk17",
            Self::Jdk21Single => "jdk21-single",
            Self::Jdk21 => "jdk21",
            Self::Jdk25 => "jdk25",
        }
    }

    /// One line on what sets it apart.
    pub fn description(self) -> &'static str {
        match self {
            Self::Jdk11 => "JDK 11: tagged page-table entries, a forwarding table on each page",
            Self::Jdk13 => "JDK 13: granule maps (from source only)",
            Self::Jdk17 => "JDK 17 to 20: attached forwarding arrays, in-place relocation",
            Self::Jdk21Single => "JDK 21 to 23, one generation: as jdk17 under X names",
            Self::Jdk21 => "JDK 21 to 24, generational: colour in the low bits",
            Self::Jdk25 => "JDK 25: NUMA partitions, variable medium pages, compact headers",
        }
    }

    /// The feature release of the JDK that it stands for.
    pub fn jdk(self) -> u32 {
        match self {
            Self::Jdk11 => 11,
            Self::Jdk13 => 13,
            Self::Jdk17 => 17,
            Self::Jdk21Single | Self::Jdk21 => 21,
            Self::Jdk25 => 25,
        }
    }

    /// Whether the heap has a young and an old generation.
    pub fn is_generational(self) -> bool {
        matches!(self, Self::Jdk21 | Self::Jdk25)
    }

    /// The object headers that it can have, the default first.
    pub fn headers(self) -> &'static [Header] {
        match self {
            Self::Jdk11 | Self::Jdk13 => &[Header::Uncompressed],
            Self::Jdk25 => &[Header::Compressed, Header::Uncompressed, Header::Compact],
            _ => &[Header::Compressed, Header::Uncompressed],
        }
    }

    /// How many bits of a pointer can hold the heap offset.
    pub(crate) fn offset_bits(self) -> std::ops::RangeInclusive<u32> {
        if self == Self::Jdk11 { 42..=42 } else { 42..=44 }
    }

    /// The most NUMA partitions that the simulator gives its page allocator.
    pub fn max_partitions(self) -> u32 {
        if self == Self::Jdk25 { 8 } else { 1 }
    }

    /// Whether a page with no target is compacted into itself. Otherwise it is pinned.
    pub(crate) fn relocates_in_place(self) -> bool {
        self.jdk() >= 17
    }

    /// Whether a forwarding table hangs off its page, and freed pages stay in the page table.
    pub(crate) fn forwards_through_pages(self) -> bool {
        self == Self::Jdk11
    }

    /// Whether a medium page may be smaller than [`Self::medium_page_size`].
    pub(crate) fn has_variable_medium_pages(self) -> bool {
        self == Self::Jdk25
    }

    /// Whether the VM's own roots are in OopStorages, and weak ones count as roots. Before that
    /// they are static fields of libjvm, and a thread holds its `java.lang.Thread` directly.
    pub(crate) fn has_storage_set(self) -> bool {
        self.jdk() >= 17
    }

    /// Whether fields are described by an UNSIGNED5 stream, not by an array of six shorts each.
    pub(crate) fn has_field_stream(self) -> bool {
        self.jdk() >= 21
    }

    /// The size of a full medium page in a heap of `max_capacity` bytes, if it has any.
    pub(crate) fn medium_page_size(self, max_capacity: u64) -> Option<u64> {
        const LARGEST: u64 = 16 * GRANULE;
        if self.jdk() < 17 {
            return Some(LARGEST);
        }
        let size = 1 << (max_capacity / 32).clamp(GRANULE, LARGEST).ilog2();
        (size > GRANULE).then_some(size)
    }

    /// log2 of the object alignment in medium pages, if the heap has any.
    pub(crate) fn medium_alignment_shift(self, max_capacity: u64) -> Option<u32> {
        self.medium_page_size(max_capacity).map(|size| size.ilog2() - 13)
    }

    /// The bit layout of its forwarding entries.
    pub(crate) fn entry_format(self) -> EntryFormat {
        if self == Self::Jdk11 { EntryFormat::AllOnesEmpty } else { EntryFormat::PopulatedBit }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The text names no [`Layout`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no layout {0:?}; choose from {all}", all = layout_names())]
pub struct UnknownLayout(String);

fn layout_names() -> String {
    Layout::ALL.iter().map(|layout| layout.name()).collect::<Vec<_>>().join(", ")
}

impl FromStr for Layout {
    type Err = UnknownLayout;

    fn from_str(text: &str) -> Result<Self, UnknownLayout> {
        let wanted = text.trim().to_ascii_lowercase().replace('_', "-");
        let found = Self::ALL.iter().find(|layout| layout.name() == wanted);
        found.copied().ok_or_else(|| UnknownLayout(text.to_owned()))
    }
}

impl TryFrom<String> for Layout {
    type Error = UnknownLayout;

    fn try_from(text: String) -> Result<Self, UnknownLayout> {
        text.parse()
    }
}

impl From<Layout> for &'static str {
    fn from(layout: Layout) -> Self {
        layout.name()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_parse_in_any_case() {
        for &layout in Layout::ALL {
            assert_eq!(layout.name().to_uppercase().parse(), Ok(layout));
        }
        assert!("jdk8".parse::<Layout>().unwrap_err().to_string().contains("jdk21-single"));
    }

    #[test]
    fn medium_pages_follow_the_maximum_heap() {
        let shift = |layout: Layout, mib: u64| layout.medium_alignment_shift(mib << 20);
        assert_eq!(shift(Layout::Jdk17, 127), None);
        assert_eq!(shift(Layout::Jdk17, 160), Some(9));
        assert_eq!(shift(Layout::Jdk25, 256), Some(10));
        assert_eq!(shift(Layout::Jdk25, 1 << 20), Some(12));
        assert_eq!(shift(Layout::Jdk11, 16), Some(12));
    }
}
