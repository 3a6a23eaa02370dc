//! The profile of each release, as what it changes in the one before.

use super::Arch;
use super::Header::{Compact, Compressed, Uncompressed};
use super::execution::Execution;
use super::profile::*;

/// Declares each layout once, oldest first, with its profile.
macro_rules! layouts {
    ($($(#[$attribute:meta])* $layout:ident = $profile:ident,)*) => {
        /// The data structures of one era of ZGC.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(into = "&'static str", try_from = "String")]
        #[non_exhaustive]
        pub enum Layout {
            $($(#[$attribute])* $layout,)*
        }

        pub(super) const LAYOUTS: &[Layout] = &[$(Layout::$layout),*];
        pub(super) static PROFILES: [[Profile; Arch::ALL.len()]; LAYOUTS.len()] =
            [$(on_each_arch($profile)),*];
    };
}

const fn on_each_arch(profile: Profile) -> [Profile; Arch::ALL.len()] {
    let (mut all, mut index) = ([profile; _], 0);
    while index < all.len() {
        all[index].arch = Arch::ALL[index].machine();
        index += 1;
    }
    all
}

layouts! {
    /// JDK 11: tagged page-table entries, and a forwarding table on each page.
    Jdk11 = JDK11,
    /// JDK 13: granule maps. From source only: no real JVM checks it.
    Jdk13 = JDK13,
    /// JDK 17 to 20: attached forwarding arrays and in-place relocation.
    Jdk17 = JDK17,
    /// JDK 21 to 23 with one generation: as 17, under `X` names.
    Jdk21Single = JDK21_SINGLE,
    /// JDK 21 to 24 with two generations: colour in the low bits.
    Jdk21 = JDK21,
    /// JDK 25: NUMA partitions, variable medium pages and compact headers.
    #[default]
    Jdk25 = JDK25,
    /// JDK 26: as 25, with bootstrap methods in two arrays.
    Jdk26 = JDK26,
    /// JDK 27: compact headers by default, and no full class pointers.
    Jdk27 = JDK27,
    /// JDK 28, as of its early-access build 18: value classes, and refined array classes.
    Jdk28 = JDK28,
}

const JDK11: Profile = Profile {
    name: "jdk11",
    description: "JDK 11: tagged page-table entries, a forwarding table on each page",
    version: Version { feature: 11, update: 30, build: 7, text: "11.0.30+7" },
    tables: include_str!("tables/jdk11.txt"),
    borrowed_tables: None,
    arch: Arch::ALL[0].machine(),
    generations: Generations::One,
    reservation_ratio: 16,
    allocator: Allocator::Single,
    medium_pages: MediumPages::Fixed,
    forwarding_home: ForwardingHome::Page,
    without_target: WithoutTarget::Pinned,
    pause_roots: PauseRoots::All,
    live_bitmap: LiveBitmap::WithPage,
    headers: &[Uncompressed],
    hash_shift: 8,
    locking: Locking::Displacing,
    array_elements: ArrayElements::AtNextWord,
    unused_klass_encoding: 0,
    field_info: FieldInfo::Shorts,
    packed_bytes: PackedBytes::All,
    hidden_classes: HiddenClasses::Anonymous,
    object_model: ObjectModel::Identity,
    reference_types: ReferenceTypes::WithOther,
    vm_roots: VmRoots::Statics,
    thread_status: ThreadStatus::InThread,
    accessors: Accessors::Generated,
    frame_links: FrameLinks::Absolute,
    execution: Execution::JDK11,
    reserved_region: ReservedRegion::AllViews,
    flag_types: FlagTypes::Named,
    flags: &["UseCompressedClassPointers", "OldSize"],
    alignment_flag: FlagType::Intx,
};

const JDK13: Profile = Profile {
    name: "jdk13",
    description: "JDK 13: granule maps (from source only)",
    version: Version { feature: 13, update: 2, build: 8, text: "13.0.2+8" },
    tables: include_str!("tables/jdk13.txt"),
    borrowed_tables: Some(JDK11.tables),
    reservation_ratio: 7,
    forwarding_home: ForwardingHome::GranuleMap,
    pause_roots: PauseRoots::StaticsAndThreads,
    execution: Execution::JDK13,
    ..JDK11
};

const JDK17: Profile = Profile {
    name: "jdk17",
    description: "JDK 17 to 20: attached forwarding arrays, in-place relocation",
    version: Version { feature: 17, update: 18, build: 8, text: "17.0.18+8" },
    tables: include_str!("tables/jdk17.txt"),
    borrowed_tables: None,
    reservation_ratio: 16,
    medium_pages: MediumPages::Scaled,
    without_target: WithoutTarget::CompactedInPlace,
    pause_roots: PauseRoots::None,
    headers: &[Compressed, Uncompressed],
    hidden_classes: HiddenClasses::AccessFlag,
    vm_roots: VmRoots::Storages,
    execution: Execution::JDK17,
    reserved_region: ReservedRegion::Empty,
    flag_types: FlagTypes::Numbered,
    ..JDK13
};

const JDK21_SINGLE: Profile = Profile {
    name: "jdk21-single",
    description: "JDK 21 to 23, one generation: as jdk17 under X names",
    version: Version { feature: 21, update: 10, build: 7, text: "21.0.10+7" },
    tables: include_str!("tables/jdk21.txt"),
    generations: Generations::OneNamedX,
    field_info: FieldInfo::Stream,
    packed_bytes: PackedBytes::WithoutZero,
    reference_types: ReferenceTypes::StrengthsOnly,
    thread_status: ThreadStatus::InFieldHolder,
    frame_links: FrameLinks::RelativeLocals,
    execution: Execution::JDK21,
    flags: &["UseCompressedClassPointers", "ZGenerational", "OldSize"],
    alignment_flag: FlagType::Int,
    ..JDK17
};

const JDK21: Profile = Profile {
    name: "jdk21",
    description: "JDK 21 to 24, generational: colour in the low bits",
    generations: Generations::Two,
    ..JDK21_SINGLE
};

const JDK25: Profile = Profile {
    name: "jdk25",
    description: "JDK 25: NUMA partitions, variable medium pages, compact headers",
    version: Version { feature: 25, update: 2, build: 10, text: "25.0.2+10" },
    tables: include_str!("tables/jdk25.txt"),
    allocator: Allocator::Partitioned,
    medium_pages: MediumPages::Variable,
    live_bitmap: LiveBitmap::OnFirstMark,
    headers: &[Compressed, Uncompressed, Compact],
    hash_shift: 11,
    locking: Locking::Lightweight,
    array_elements: ArrayElements::AtOwnAlignment,
    unused_klass_encoding: u64::MAX,
    hidden_classes: HiddenClasses::MiscFlag,
    accessors: Accessors::MethodHandles,
    frame_links: FrameLinks::Relative,
    execution: Execution::JDK25,
    flags: &["UseCompressedClassPointers", "UseCompactObjectHeaders", "LockingMode"],
    ..JDK21
};

const JDK26: Profile = Profile {
    name: "jdk26",
    description: "JDK 26: as jdk25, with bootstrap methods in two arrays",
    version: Version { feature: 26, update: 2, build: 1, text: "26.0.2.1+1" },
    tables: include_str!("tables/jdk26.txt"),
    execution: Execution::JDK26,
    flags: &["UseCompressedClassPointers", "UseCompactObjectHeaders", "UseObjectMonitorTable"],
    ..JDK25
};

const JDK27: Profile = Profile {
    name: "jdk27",
    description: "JDK 27: compact headers by default, an unexported forwarding count",
    version: Version { feature: 27, update: 1, build: 1, text: "27.0.1.0.3+1" },
    tables: include_str!("tables/jdk27.txt"),
    headers: &[Compact, Compressed],
    locking: Locking::MonitorTable,
    flags: &["UseCompactObjectHeaders", "UseObjectMonitorTable"],
    ..JDK26
};

const JDK28: Profile = Profile {
    name: "jdk28",
    description: "JDK 28 (early access): value classes, refined array classes",
    version: Version { feature: 28, update: 0, build: 18, text: "28-ea+18" },
    tables: include_str!("tables/jdk28.txt"),
    execution: Execution::JDK28,
    object_model: ObjectModel::Values,
    flags: &["UseCompactObjectHeaders"],
    ..JDK27
};
