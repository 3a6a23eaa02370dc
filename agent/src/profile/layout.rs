//! The families of releases whose ZGC has the same data structures.

use std::fmt;
use std::str::FromStr;

/// A family of JDKs whose ZGC has the same data structures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layout {
    /// JDK 11 and 12: each page holds its own forwarding table.
    Jdk11,
    /// JDK 13 to 15: granule maps. Known from source only.
    Jdk13,
    /// JDK 17 to 20: attached forwarding arrays and in-place relocation.
    Jdk17,
    /// JDK 21 to 23 with one generation: as 17, under names that start with `X`.
    Jdk21Single,
    /// JDK 21 to 24 with two generations: the colour is in a pointer's low bits.
    Jdk21,
    /// JDK 25: NUMA partitions, and medium pages of several sizes.
    Jdk25,
    /// JDK 26: one handler for deoptimised frames, and bootstrap methods in two arrays.
    Jdk26,
    /// JDK 27: class pointers are always compressed, and headers are compact by default.
    Jdk27,
    /// JDK 28: value objects, which may lie flat in fields and arrays.
    Jdk28,
}

impl Layout {
    /// Every layout, oldest first.
    pub const ALL: &[Self] = &[
        Self::Jdk11,
        Self::Jdk13,
        Self::Jdk17,
        Self::Jdk21Single,
        Self::Jdk21,
        Self::Jdk25,
        Self::Jdk26,
        Self::Jdk27,
        Self::Jdk28,
    ];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Jdk11 => "jdk11",
            Self::Jdk13 => "jdk13",
            Self::Jdk17 => "jdk17",
            Self::Jdk21Single => "jdk21-single",
            Self::Jdk21 => "jdk21",
            Self::Jdk25 => "jdk25",
            Self::Jdk26 => "jdk26",
            Self::Jdk27 => "jdk27",
            Self::Jdk28 => "jdk28",
        }
    }

    /// Whether it has a young and an old generation.
    pub fn is_generational(self) -> bool {
        !matches!(self, Self::Jdk11 | Self::Jdk13 | Self::Jdk17 | Self::Jdk21Single)
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl serde::Serialize for Layout {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// The text names no [`Layout`].
#[derive(Debug, thiserror::Error)]
#[error("there is no layout {0:?}; choose from {all}", all = layout_names())]
pub struct UnknownLayout(String);

fn layout_names() -> String {
    Layout::ALL.iter().map(|layout| layout.name()).collect::<Vec<_>>().join(", ")
}

impl FromStr for Layout {
    type Err = UnknownLayout;

    fn from_str(text: &str) -> Result<Self, UnknownLayout> {
        let found = Self::ALL.iter().find(|layout| layout.name().eq_ignore_ascii_case(text));
        found.copied().ok_or_else(|| UnknownLayout(text.to_owned()))
    }
}
