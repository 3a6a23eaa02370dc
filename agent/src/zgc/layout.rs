//! Which ZGC a core holds, decided by what it exports.

use std::fmt;
use std::str::FromStr;

use crate::damage::Decoded;
use crate::error::Error;
use crate::vmstructs::Vm;

/// The newest release whose unexported structures have been checked.
const NEWEST_RELEASE: u32 = 25;
/// JDK 16 changed its forwarding tables, but does not export them as 17 does.
const LAST_RELEASE_LIKE_13: u32 = 15;

const OTHER_COLLECTORS: [(&str, &str); 6] = [
    ("UseG1GC", "G1"),
    ("UseParallelGC", "the Parallel collector"),
    ("UseSerialGC", "the Serial collector"),
    ("UseShenandoahGC", "Shenandoah"),
    ("UseConcMarkSweepGC", "CMS"),
    ("UseEpsilonGC", "Epsilon"),
];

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
}

impl Layout {
    /// Every layout, oldest first.
    pub const ALL: &[Self] =
        &[Self::Jdk11, Self::Jdk13, Self::Jdk17, Self::Jdk21Single, Self::Jdk21, Self::Jdk25];

    /// Its name on the command line.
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

    /// Whether it has a young and an old generation.
    pub fn is_generational(self) -> bool {
        matches!(self, Self::Jdk21 | Self::Jdk25)
    }

    pub(super) fn detect(vm: &Vm) -> Result<Self, Error> {
        require_zgc(vm)?;
        let exports = |constant| vm.constant(constant).is_ok();
        let layout = if vm.release > NEWEST_RELEASE {
            None
        } else if vm.has_type("XHeap") && !vm.flag("ZGenerational")? {
            Some(Self::Jdk21Single)
        } else if vm.has_type("ZPartition") || vm.has_field("ZVirtualMemory::_size") {
            Some(Self::Jdk25)
        } else if vm.has_field("ZGlobalsForVMStructs::_ZPointerStoreGoodMask")
            || vm.has_type("XHeap")
        {
            Some(Self::Jdk21)
        } else if vm.has_type("ZForwarding") && vm.has_field("ZHeap::_forwarding_table") {
            Some(Self::Jdk17)
        } else if exports("ZPageSizeMinShift") {
            Some(Self::Jdk11)
        } else {
            (exports("ZGranuleSizeShift") && vm.release <= LAST_RELEASE_LIKE_13)
                .then_some(Self::Jdk13)
        };
        layout.ok_or_else(|| Error::UnknownLayout(format!("JDK {} ({})", vm.release, vm.version())))
    }
}

fn require_zgc(vm: &Vm) -> Result<(), Error> {
    if vm.flag("UseZGC")? {
        return Ok(());
    }
    for (flag, name) in OTHER_COLLECTORS {
        if vm.flag(flag)? {
            return Err(Error::NotZgc(name.to_owned()));
        }
    }
    // No collector is chosen until the arguments have been parsed.
    match vm.static_pointer("Universe::_collectedHeap")?.non_null() {
        None => Err(Error::StillStarting),
        Some(_) => Err(Error::NotZgc("an unknown collector".to_owned())),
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

/// ZGC's part of vmStructs. Names are given with `Z`, and looked up with `X` where the layout has it.
#[derive(Clone, Copy)]
pub(super) struct Exports<'a> {
    pub vm: &'a Vm,
    pub layout: Layout,
}

impl Exports<'_> {
    pub(super) fn spell(&self, name: &str) -> String {
        match self.layout {
            Layout::Jdk21Single => name.replace('Z', "X"),
            _ => name.to_owned(),
        }
    }

    pub(super) fn has_field(&self, name: &str) -> bool {
        self.vm.has_field(&self.spell(name))
    }

    pub(super) fn offset(&self, name: &str) -> Decoded<u64> {
        self.vm.offset(&self.spell(name))
    }

    pub(super) fn size_of(&self, name: &str) -> Decoded<u64> {
        self.vm.size_of(&self.spell(name))
    }

    /// A constant that is fixed in this release. Those that the VM computes as it starts read 0.
    pub(super) fn fixed_constant(&self, name: &str) -> Option<u64> {
        self.vm.constant(&self.spell(name)).ok().filter(|&value| value != 0)
    }
}
