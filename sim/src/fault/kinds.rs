//! The catalogue of faults.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::injector::{Hit, Injector};
use super::{code, container, java, monitors, stacks, tables, zgc};

/// The part of a core that a [`Fault`] damages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Layer {
    /// The file's headers and notes.
    Elf,
    /// The tables through which HotSpot describes itself.
    VmStructs,
    /// Pages, pointers and forwarding tables.
    Zgc,
    /// Objects, classes, roots and threads.
    Java,
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Elf => "ELF",
            Self::VmStructs => "vmStructs",
            Self::Zgc => "ZGC",
            Self::Java => "Java",
        })
    }
}

macro_rules! faults {
    ($($layer:ident {
        $(#[doc = $doc:literal] $variant:ident = $name:literal, $inject:path, $diagnoses:expr;)*
    })*) => {
        /// One kind of damage.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(into = "&'static str", try_from = "String")]
        #[non_exhaustive]
        pub enum Fault {
            $($(#[doc = $doc] $variant,)*)*
        }

        impl Fault {
            /// Every fault, by layer.
            pub const ALL: &[Self] = &[$($(Self::$variant,)*)*];

            /// Its name on the command line and in records.
            pub fn name(self) -> &'static str {
                match self { $($(Self::$variant => $name,)*)* }
            }

            /// The part of the core that it damages.
            pub fn layer(self) -> Layer {
                match self { $($(Self::$variant => Layer::$layer,)*)* }
            }

            /// One line on what it does.
            pub fn description(self) -> &'static str {
                match self { $($(Self::$variant => $doc.trim(),)*)* }
            }

            /// The kinds of damage of which `zgc-agent verify` names one, if this is the only fault.
            pub fn diagnoses(self) -> &'static [&'static str] {
                match self { $($(Self::$variant => &$diagnoses,)*)* }
            }

            /// Does the damage, unless the fixture has nothing that this fault could hit.
            pub(super) fn inject(self, injector: &mut Injector<'_>) -> Option<Hit> {
                match self { $($(Self::$variant => $inject(injector),)*)* }
            }
        }
    };
}

faults! {
    Elf {
        /// The file ends in the middle of the heap.
        Truncated = "truncated", container::truncate, ["truncated"];
        /// The file ends among its program headers.
        TruncatedHeaders = "truncated-headers", container::truncate_headers, ["truncated", "bad-elf-header"];
        /// A heap segment starts inside the one before it.
        OverlappingSegments = "overlapping-segments", container::overlap, ["overlapping-segments"];
        /// A segment with live objects is gone from every view of the heap.
        AbsentSegment = "absent-segment", container::drop_segment, ["absent-memory"];
        /// The header claims more segments than the file has.
        WildSegmentCount = "wild-segment-count", container::wild_count, ["truncated", "bad-elf-header"];
        /// A heap segment reaches past the end of the address space.
        WildSegmentSize = "wild-segment-size", container::wild_size, ["bad-elf-header"];
        /// A heap segment's bytes lie far past the end of the file.
        WildSegmentOffset = "wild-segment-offset", container::wild_offset, ["truncated"];
        /// The first note is longer than its segment.
        BadNote = "bad-note", container::bad_note, ["bad-note"];
        /// The list of mapped files claims more entries than it has.
        WildFileCount = "wild-file-count", container::wild_file_count, ["bad-note"];
    }
    VmStructs {
        /// The rows of the table of fields are 0 bytes apart.
        ZeroStride = "zero-stride", tables::zero_stride, ["bad-vmstructs"];
        /// The table of fields runs on into junk.
        NoTerminator = "no-terminator", tables::no_terminator, ["bad-vmstructs"];
        /// The table of fields is at an unmapped address.
        WildTablePointer = "wild-table-pointer", tables::wild_pointer, ["bad-vmstructs"];
        /// A field that every decoder needs is exported under another name.
        MissingField = "missing-field", tables::missing_field, ["missing-field"];
        /// Such a field has an offset past the end of its type.
        OffsetPastType = "offset-past-type", tables::offset_past_type, ["bad-field-offset"];
        /// The JVM claims billions of flags.
        WildFlagCount = "wild-flag-count", tables::wild_flag_count, ["bad-vmstructs"];
    }
    Zgc {
        /// The good mask is none that ZGC has.
        BadGoodMask = "bad-good-mask", zgc::bad_good_mask, ["bad-collector-state"];
        /// A generation is in a phase that ZGC does not have.
        BadPhase = "bad-phase", zgc::bad_phase, ["bad-collector-state"];
        /// More of the heap is used than it may ever commit.
        WildTotals = "wild-totals", zgc::wild_totals, ["bad-totals"];
        /// The heap claims billions of NUMA partitions (`jdk25` and later).
        HugePartitionCount = "huge-partition-count", zgc::huge_partition_count, ["bad-totals"];
        /// A page's slots in the page table lead to unmapped memory.
        WildPagePointer = "wild-page-pointer", zgc::wild_page_pointer, ["bad-page"];
        /// A page is neither small, medium nor large.
        BadPageType = "bad-page-type", zgc::bad_page_type, ["bad-page"];
        /// A page's top is above its end.
        TopPastEnd = "top-past-end", zgc::top_past_end, ["bad-page"];
        /// A page has grown into a large one that covers the next.
        OverlappingPages = "overlapping-pages", zgc::overlapping_pages, ["overlapping-pages"];
        /// A live map of the current cycle claims far too many bits.
        BadLiveMap = "bad-live-map", zgc::bad_live_map, ["bad-live-map"];
        /// A live object's field has a colour that ZGC never writes.
        IllegalColour = "illegal-colour", zgc::illegal_colour, ["bad-colour"];
        /// A live object's field points, in the good colour, where there is no page.
        DanglingPointer = "dangling-pointer", zgc::dangling_pointer, ["dangling-pointer"];
        /// A pending `Reference` names the next one where there is no page.
        DanglingDiscovered = "dangling-discovered", zgc::dangling_discovered, ["dangling-pointer"];
        /// A forwarding table has no empty slot, so a search that misses never ends.
        FullForwardingTable = "full-forwarding-table", zgc::full_table, ["bad-forwarding"];
        /// A forwarding table's length is no power of two.
        OddForwardingLength = "odd-forwarding-length", zgc::odd_length, ["bad-forwarding"];
        /// A forwarding table claims billions of slots.
        HugeForwardingLength = "huge-forwarding-length", zgc::huge_length, ["bad-forwarding"];
        /// A forwarding entry leads outside the heap.
        WildForwardingEntry = "wild-forwarding-entry", zgc::wild_entry, ["bad-forwarding-entry"];
    }
    Java {
        /// A live object's header names no class.
        BadClassPointer = "bad-class-pointer", java::bad_class_pointer, ["bad-class-pointer"];
        /// A live object's header names a class of the CDS archive that was never loaded (JDK 17 and later).
        ArchivedClassPointer = "archived-class-pointer", java::archived_class_pointer, ["bad-class-pointer"];
        /// A live object's header names a class that has been unloaded (JDK 13 and later).
        UnloadedClassPointer = "unloaded-class-pointer", java::unloaded_class_pointer, ["bad-class-pointer"];
        /// A live array has a negative length.
        NegativeArrayLength = "negative-array-length", java::negative_length, ["bad-object-size"];
        /// A live array is far longer than its page.
        HugeArrayLength = "huge-array-length", java::huge_length, ["bad-object-size"];
        /// A `java.lang.Class` claims gigabytes of static fields.
        HugeMirror = "huge-mirror", java::huge_mirror, ["bad-object-size"];
        /// A class's name is at an unmapped address.
        WildClassName = "wild-class-name", java::wild_class_name, ["bad-class"];
        /// A class's layout helper describes neither an instance nor an array.
        BadLayoutHelper = "bad-layout-helper", java::bad_layout_helper, ["bad-class"];
        /// An oop map reaches far past the end of its instances.
        BadOopMap = "bad-oop-map", java::bad_oop_map, ["bad-class"];
        /// A class's field info has a negative length.
        BadFieldInfo = "bad-field-info", java::bad_field_info, ["bad-class"];
        /// A class is its own superclass.
        SuperclassCycle = "superclass-cycle", java::superclass_cycle, ["cycle"];
        /// A loader's list of classes leads back to its start.
        ClassListCycle = "class-list-cycle", java::class_list_cycle, ["cycle"];
        /// The list of loaders leads back to its start.
        LoaderListCycle = "loader-list-cycle", java::loader_list_cycle, ["cycle"];
        /// A constant pool has a tag that no JVM knows.
        BadPoolTag = "bad-pool-tag", java::bad_pool_tag, ["bad-constant-pool"];
        /// A constant pool claims billions of slots.
        HugePoolLength = "huge-pool-length", java::huge_pool_length, ["bad-constant-pool"];
        /// The text of a constant pool entry is at an unmapped address.
        WildPoolSymbol = "wild-pool-symbol", java::wild_pool_symbol, ["bad-constant-pool"];
        /// The storage of JNI globals claims billions of blocks.
        WildStorageCount = "wild-storage-count", java::wild_storage_count, ["bad-roots"];
        /// The list of threads leads back to its start (`jdk11` and `jdk13`).
        ThreadListCycle = "thread-list-cycle", stacks::thread_list_cycle, ["cycle"];
        /// The list of threads claims billions of them (`jdk17` and later).
        HugeThreadCount = "huge-thread-count", stacks::huge_thread_count, ["bad-thread"];
        /// A frame's method is at an unmapped address.
        WildFrameMethod = "wild-frame-method", stacks::wild_method, ["bad-frame"];
        /// A frame's bytecode pointer is outside its method.
        WildBytecodePointer = "wild-bytecode-pointer", stacks::wild_bytecode, ["bad-frame"];
        /// A frame is its own caller.
        FrameCycle = "frame-cycle", stacks::frame_cycle, ["bad-frame", "cycle"];
        /// A compiled frame's return address is in no code.
        WildReturnAddress = "wild-return-address", code::wild_return_address, ["bad-frame"];
        /// A running nmethod claims a frame of gigabytes.
        HugeFrame = "huge-frame", code::huge_frame, ["bad-frame"];
        /// A running nmethod's oop maps are at an unmapped address.
        WildOopMaps = "wild-oop-maps", code::wild_oop_maps, ["bad-frame"];
        /// A compiled frame's scope lies far outside its nmethod's debug information.
        WildScope = "wild-scope", code::wild_scope, ["bad-frame"];
        /// An interpreted method starts with a byte that is no bytecode.
        IllegalBytecode = "illegal-bytecode", code::illegal_bytecode, ["bad-frame"];
        /// The old constant pool of a redefined method that still runs is at an unmapped address.
        WildObsoletePool = "wild-obsolete-pool", code::wild_obsolete_pool, ["bad-frame"];
        /// The signal frame of a crashed thread has saved an unmapped stack pointer.
        WildSignalFrame = "wild-signal-frame", code::wild_signal_frame, ["bad-frame"];
        /// A frame of JNI locals has put itself aside.
        LocalFrameCycle = "local-frame-cycle", code::local_frame_cycle, ["bad-thread", "cycle"];
        /// A lock stack claims millions of objects (`jdk25` and later).
        HugeLockStack = "huge-lock-stack", code::huge_lock_stack, ["bad-thread"];
        /// A stack chunk claims gigabytes of frames (JDK 21 and later).
        HugeChunk = "huge-chunk", code::huge_chunk, ["bad-object-size"];
        /// A stack chunk's stack pointer is far past its end (JDK 21 and later).
        WildChunkSp = "wild-chunk-sp", code::wild_chunk_sp, ["bad-frame"];
        /// The newest frame of a stack chunk is in no code (JDK 21 and later).
        WildChunkPc = "wild-chunk-pc", code::wild_chunk_pc, ["bad-frame"];
        /// The monitor that a thread is entering is at an unmapped address.
        WildMonitor = "wild-monitor", monitors::wild_monitor, ["bad-thread"];
        /// A contended monitor's object is at an unmapped address.
        WildMonitorObject = "wild-monitor-object", monitors::wild_object, ["bad-thread", "bad-colour"];
        /// A contended monitor's owner is neither an address nor a thread's id.
        WildMonitorOwner = "wild-monitor-owner", monitors::wild_owner, ["bad-thread"];
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The text names no [`Fault`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no fault {given:?}; the nearest is {nearest}, and `zgc-sim list faults` has all")]
pub struct UnknownFault {
    given: String,
    nearest: Fault,
}

impl FromStr for Fault {
    type Err = UnknownFault;

    fn from_str(text: &str) -> Result<Self, UnknownFault> {
        let wanted = text.trim().to_ascii_lowercase().replace('_', "-").replace("color", "colour");
        Self::ALL.iter().copied().find(|fault| fault.name() == wanted).ok_or_else(|| {
            let distance = |fault: &Self| strsim::levenshtein(fault.name(), &wanted);
            let nearest = Self::ALL.iter().copied().min_by_key(distance).unwrap_or(Self::Truncated);
            UnknownFault { given: text.to_owned(), nearest }
        })
    }
}

impl TryFrom<String> for Fault {
    type Error = UnknownFault;

    fn try_from(text: String) -> Result<Self, UnknownFault> {
        text.parse()
    }
}

impl From<Fault> for &'static str {
    fn from(fault: Fault) -> Self {
        fault.name()
    }
}
