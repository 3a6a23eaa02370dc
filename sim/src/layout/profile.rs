//! What a release does differently from another, where its vmStructs tables do not say.
//!
//! Each difference is one small enum. The rest of the simulator asks the profile, and never
//! compares layouts or release numbers. `releases.rs` has the profiles themselves.

use std::ops::RangeInclusive;

use super::execution::Execution;
use super::{EntryFormat, GRANULE, Header, Machine};

/// All that the simulator knows of one release, besides its tables.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Profile {
    pub name: &'static str,
    pub description: &'static str,
    pub version: Version,
    /// The text of its vmStructs rows.
    pub tables: &'static str,
    /// Another release's rows, if its own are for ZGC alone.
    pub borrowed_tables: Option<&'static str>,
    pub arch: &'static Machine,

    pub generations: Generations,
    /// How many times the maximum heap its address range is.
    pub reservation_ratio: u64,
    pub allocator: Allocator,
    pub medium_pages: MediumPages,
    pub forwarding_home: ForwardingHome,
    pub without_target: WithoutTarget,
    pub pause_roots: PauseRoots,
    pub live_bitmap: LiveBitmap,

    /// The object headers that it can have, the default first.
    pub headers: &'static [Header],
    /// Where the identity hash starts in a mark word.
    pub hash_shift: u32,
    pub locking: Locking,
    pub array_elements: ArrayElements,
    /// What the base and the shift of narrow class pointers read while those are off.
    pub unused_klass_encoding: u64,
    pub field_info: FieldInfo,
    pub packed_bytes: PackedBytes,
    pub hidden_classes: HiddenClasses,
    pub object_model: ObjectModel,
    pub reference_types: ReferenceTypes,

    pub vm_roots: VmRoots,
    pub thread_status: ThreadStatus,
    pub accessors: Accessors,
    pub frame_links: FrameLinks,
    pub execution: Execution,
    pub reserved_region: ReservedRegion,
    pub flag_types: FlagTypes,
    /// The flags that it has, of those that some releases lack.
    pub flags: &'static [&'static str],
    /// The C++ type of `ObjectAlignmentInBytes`.
    pub alignment_flag: FlagType,
}

/// The build that a layout claims to be.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Version {
    pub feature: u32,
    pub update: u32,
    pub build: u32,
    /// Its `java.vm.version`.
    pub text: &'static str,
}

/// Which of the two ZGCs runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Generations {
    /// Colour above the offset, and three views of the heap.
    One,
    /// The same, in a JVM that has both and spells this one's names with `X`.
    OneNamedX,
    /// Young and old, with colour in the low bits.
    Two,
}

/// How pages get their address ranges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Allocator {
    /// One range as wide as the offset bits. Medium and large pages come from its end.
    Single,
    /// A range for each NUMA partition, which together end where the reservation does.
    Partitioned,
}

/// The size of a medium page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MediumPages {
    /// Always 32 MiB.
    Fixed,
    /// It follows from the maximum heap.
    Scaled,
    /// It is at most what follows from the maximum heap.
    Variable,
}

/// Where a page's forwarding table is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ForwardingHome {
    /// On its `ZPage`, so freed pages stay in the page table.
    Page,
    /// In a granule map of its generation.
    GranuleMap,
}

/// What becomes of a page whose objects get no target page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WithoutTarget {
    Pinned,
    CompactedInPlace,
}

/// The roots without a barrier, which the pause after each flip heals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PauseRoots {
    /// Every strong root.
    All,
    /// The VM's static fields, and the threads.
    StaticsAndThreads,
    /// None: stacks have watermarks.
    None,
}

/// When a live map gets its bitmap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LiveBitmap {
    WithPage,
    OnFirstMark,
}

/// What locking does to a mark word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Locking {
    /// It is displaced by a pointer.
    Displacing,
    /// Only the lock bits change, until the lock is inflated. Then a pointer to the monitor
    /// displaces it, unless it holds the class pointer.
    Lightweight,
    /// Only the lock bits ever change. A table finds the monitor.
    MonitorTable,
}

/// Where an array's elements start behind its length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ArrayElements {
    AtNextWord,
    AtOwnAlignment,
}

/// How a class describes its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FieldInfo {
    /// Six shorts for each.
    Shorts,
    /// A stream of UNSIGNED5 numbers.
    Stream,
}

/// The bytes that an UNSIGNED5 number is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PackedBytes {
    All,
    WithoutZero,
}

/// How a Klass says that it is hidden.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HiddenClasses {
    /// It is a VM-anonymous class, whose Symbol has no suffix.
    Anonymous,
    /// By a bit of its access flags.
    AccessFlag,
    /// By a bit of flags that vmStructs leaves out.
    MiscFlag,
}

/// Which kinds of class there are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ObjectModel {
    /// Every object has an identity, and each array type has one Klass.
    Identity,
    /// There are value classes too. Each type of object array has a Klass without instances, and
    /// a refined one for each way in which its elements are stored.
    Values,
}

/// How `ReferenceType` is numbered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReferenceTypes {
    /// With a value for `Reference` itself, before the four strengths.
    WithOther,
    StrengthsOnly,
}

/// Where the VM keeps its own roots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum VmRoots {
    /// In static fields of libjvm, and each `java.lang.Thread` in its `JavaThread`. Weak storages
    /// are no roots of the live set.
    Statics,
    /// In a set of OopStorages.
    Storages,
}

/// The object that has `threadStatus`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ThreadStatus {
    InThread,
    InFieldHolder,
}

/// What runs between `Method.invoke` and its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Accessors {
    /// A generated class, in a loader of its own.
    Generated,
    MethodHandles,
}

/// Which links of an interpreted frame count words from its frame pointer, so that it can move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FrameLinks {
    Absolute,
    RelativeLocals,
    Relative,
}

/// What `CollectedHeap::_reserved` holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReservedRegion {
    AllViews,
    Empty,
}

/// How a `JVMFlag` gives its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FlagTypes {
    Named,
    Numbered,
}

/// The C++ types of flags, in the order of their numbers.
pub(crate) const FLAG_TYPE_NAMES: [&str; 10] =
    ["bool", "int", "uint", "intx", "uintx", "uint64_t", "size_t", "double", "ccstr", "ccstrlist"];

/// The C++ type of a flag, with its number under [`FlagTypes::Numbered`].
#[derive(Clone, Copy, Debug)]
pub(crate) enum FlagType {
    Bool = 0,
    Int = 1,
    Uint = 2,
    Intx = 3,
    Uintx = 4,
    Size = 6,
}

impl FlagType {
    pub fn name(self) -> &'static str {
        FLAG_TYPE_NAMES[self as usize]
    }
}

impl Profile {
    pub fn is_generational(&self) -> bool {
        self.generations == Generations::Two
    }

    /// How many bits of a pointer can hold the heap offset, with the usual width of an address.
    pub fn offset_bits(&self) -> RangeInclusive<u32> {
        (self.arch.offset_bits)(self, self.arch.id.address_bits()[0])
    }

    /// The most NUMA partitions that the simulator gives its page allocator.
    pub fn max_partitions(&self) -> u32 {
        match self.allocator {
            Allocator::Single => 1,
            Allocator::Partitioned => 8,
        }
    }

    pub fn relocates_in_place(&self) -> bool {
        self.without_target == WithoutTarget::CompactedInPlace
    }

    pub fn forwards_through_pages(&self) -> bool {
        self.forwarding_home == ForwardingHome::Page
    }

    /// Whether a medium page may be smaller than [`Self::medium_page_size`].
    pub fn has_variable_medium_pages(&self) -> bool {
        self.medium_pages == MediumPages::Variable
    }

    /// Whether the collector unloads classes, which came with the barriers on nmethods.
    pub fn unloads_classes(&self) -> bool {
        !self.execution.keeps_idle_code()
    }

    pub fn has_storage_set(&self) -> bool {
        self.vm_roots == VmRoots::Storages
    }

    pub fn has_value_classes(&self) -> bool {
        self.object_model == ObjectModel::Values
    }

    pub fn has_field_stream(&self) -> bool {
        self.field_info == FieldInfo::Stream
    }

    /// The size of a full medium page in a heap of `max_capacity` bytes, if it has any.
    pub fn medium_page_size(&self, max_capacity: u64) -> Option<u64> {
        const LARGEST: u64 = 16 * GRANULE;
        if self.medium_pages == MediumPages::Fixed {
            return Some(LARGEST);
        }
        let size = 1 << (max_capacity / 32).clamp(GRANULE, LARGEST).ilog2();
        (size > GRANULE).then_some(size)
    }

    /// log2 of the object alignment in medium pages, if the heap has any.
    pub fn medium_alignment_shift(&self, max_capacity: u64) -> Option<u32> {
        self.medium_page_size(max_capacity).map(|size| size.ilog2() - 13)
    }

    /// The bit layout of its forwarding entries.
    pub fn entry_format(&self) -> EntryFormat {
        match self.forwarding_home {
            ForwardingHome::Page => EntryFormat::AllOnesEmpty,
            ForwardingHome::GranuleMap => EntryFormat::PopulatedBit,
        }
    }

    /// The offset of the first element of an array whose elements take `element_size` bytes.
    pub fn array_base(&self, header: Header, element_size: u32) -> u32 {
        (header.size() + 4).next_multiple_of(match self.array_elements {
            ArrayElements::AtNextWord => 8,
            ArrayElements::AtOwnAlignment => element_size,
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::layout::{Header, Layout};

    #[test]
    fn medium_pages_follow_the_maximum_heap() {
        let shift = |layout: Layout, mib: u64| layout.profile().medium_alignment_shift(mib << 20);
        assert_eq!(shift(Layout::Jdk17, 127), None);
        assert_eq!(shift(Layout::Jdk17, 160), Some(9));
        assert_eq!(shift(Layout::Jdk25, 256), Some(10));
        assert_eq!(shift(Layout::Jdk25, 1 << 20), Some(12));
        assert_eq!(shift(Layout::Jdk11, 16), Some(12));
    }

    #[test]
    fn array_bases_are_hotspots() {
        let bases =
            |layout: Layout, header| [1, 8].map(|size| layout.profile().array_base(header, size));
        assert_eq!(bases(Layout::Jdk11, Header::Uncompressed), [24, 24]);
        assert_eq!(bases(Layout::Jdk17, Header::Compressed), [16, 16]);
        assert_eq!(bases(Layout::Jdk25, Header::Uncompressed), [20, 24]);
        assert_eq!(bases(Layout::Jdk25, Header::Compact), [12, 16]);
    }
}
