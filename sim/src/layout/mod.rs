//! What differs between JDKs, as data: a profile and vmStructs tables for each.

pub(crate) mod arch;
mod between;
mod changes;
pub(crate) mod execution;
mod forwarding;
mod header;
mod like;
mod misses;
pub(crate) mod profile;
mod releases;
mod rows;
mod shuffle;
mod vmstructs;

use std::fmt;
use std::str::FromStr;
use std::sync::OnceLock;

pub(crate) use arch::Machine;
pub use arch::{Arch, UnknownArch};
pub(crate) use forwarding::EntryFormat;
pub use forwarding::probe_sequence;
pub use header::Header;
pub use like::{JvmProfile, ProfileError, Unhonoured};
pub(crate) use profile::Profile;
pub use releases::Layout;
pub use vmstructs::Export;
pub(crate) use vmstructs::Tables;

/// log2 of [`GRANULE`].
pub(crate) const GRANULE_SHIFT: u32 = 21;
/// The unit in which ZGC hands out address space, and the size of a small page.
pub(crate) const GRANULE: u64 = 1 << GRANULE_SHIFT;

type Parsed = [[OnceLock<Tables>; Arch::ALL.len()]; Layout::ALL.len()];

impl Layout {
    /// Every layout, oldest first.
    pub const ALL: &[Self] = releases::LAYOUTS;

    /// Its name on the command line and in files.
    pub fn name(self) -> &'static str {
        self.profile().name
    }

    /// One line on what sets it apart.
    pub fn description(self) -> &'static str {
        self.profile().description
    }

    /// The feature release of the JDK that it stands for.
    pub fn jdk(self) -> u32 {
        self.profile().version.feature
    }

    /// Whether the heap has a young and an old generation.
    pub fn is_generational(self) -> bool {
        self.profile().is_generational()
    }

    /// Whether it has value classes, and so flat fields and arrays.
    pub fn has_value_classes(self) -> bool {
        self.profile().has_value_classes()
    }

    /// The object headers that it can have, the default first.
    pub fn headers(self) -> &'static [Header] {
        self.profile().headers
    }

    /// The most NUMA partitions that the simulator gives its page allocator.
    pub fn max_partitions(self) -> u32 {
        self.profile().max_partitions()
    }

    /// Whether the simulator has it on `arch`.
    pub fn runs_on(self, arch: Arch) -> bool {
        self.jdk() >= arch.machine().first_jdk
    }

    /// Everything that its fixtures export in vmStructs by default, to compare with a real JVM.
    pub fn exports(self) -> impl Iterator<Item = Export> {
        self.exports_on(Arch::default())
    }

    /// As [`Self::exports`], on an architecture that it [runs on](Self::runs_on).
    pub fn exports_on(self, arch: Arch) -> impl Iterator<Item = Export> {
        self.tables_on(arch).exports()
    }

    /// The offsets and sizes that its fixtures use and vmStructs leaves out, to compare with a
    /// JVM's debug information. A name may be inherited, or a path such as `_map._size`.
    pub fn unexported(self) -> impl Iterator<Item = Export> {
        self.unexported_on(Arch::default())
    }

    /// As [`Self::unexported`], on an architecture that it [runs on](Self::runs_on).
    pub fn unexported_on(self, arch: Arch) -> impl Iterator<Item = Export> {
        self.tables_on(arch).unexported()
    }

    /// Its profile, for a question that does not depend on the architecture.
    pub(crate) fn profile(self) -> &'static Profile {
        self.profile_on(Arch::default())
    }

    pub(crate) fn profile_on(self, arch: Arch) -> &'static Profile {
        &releases::PROFILES[self as usize][arch as usize]
    }

    /// Its tables, for a question that does not depend on the architecture.
    pub(crate) fn tables(self) -> &'static Tables {
        self.tables_on(Arch::default())
    }

    /// Its tables, as the real JVM has them.
    pub(crate) fn tables_on(self, arch: Arch) -> &'static Tables {
        static PARSED: Parsed = [const { [const { OnceLock::new() }; _] }; _];
        PARSED[self as usize][arch as usize].get_or_init(|| Tables::parse(self, arch, false))
    }

    /// Only those rows of its tables that decoders of heaps read.
    pub(crate) fn abridged_tables_on(self, arch: Arch) -> &'static Tables {
        static PARSED: Parsed = [const { [const { OnceLock::new() }; _] }; _];
        PARSED[self as usize][arch as usize].get_or_init(|| Tables::parse(self, arch, true))
    }

    /// Whether it is among the names and ranges in a column of a table.
    fn is_among(self, column: &str) -> bool {
        column.split(' ').any(|it| Self::range(it).expect("a row names layouts").contains(&self))
    }

    /// The layouts that a name stands for, or a range such as `jdk17..jdk21` or `jdk21..`.
    pub(crate) fn range(text: &str) -> Result<&'static [Self], UnknownLayout> {
        let Some((first, last)) = text.split_once("..") else {
            return Ok(std::slice::from_ref(&Self::ALL[text.parse::<Self>()? as usize]));
        };
        let position = |name: &str, open: usize| match name.trim() {
            "" => Ok(open),
            name => name.parse::<Self>().map(|layout| layout as usize),
        };
        let range = Self::ALL.get(position(first, 0)?..=position(last, Self::ALL.len() - 1)?);
        range.filter(|range| !range.is_empty()).ok_or_else(|| UnknownLayout(text.to_owned()))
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
        let find = |name: &str| Self::ALL.iter().find(|layout| layout.name() == name);
        let found =
            find(text).or_else(|| find(&text.trim().to_ascii_lowercase().replace('_', "-")));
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
    fn a_range_includes_both_ends() {
        use Layout::{Jdk11, Jdk13, Jdk17};
        assert_eq!(Layout::range("jdk13..jdk17"), Ok(&[Jdk13, Jdk17][..]));
        assert_eq!(Layout::range("..jdk13"), Ok(&[Jdk11, Jdk13][..]));
        assert_eq!(Layout::range("jdk13.."), Ok(&Layout::ALL[1..]));
        assert_eq!(Layout::range("jdk17"), Ok(&[Jdk17][..]));
        assert!(Layout::range("jdk17..jdk13").is_err());
    }
}
