//! The states of a heap in which decoders go wrong.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::layout::profile::{Locking, PauseRoots};
use crate::layout::{Header, Layout, Profile};

/// Declares each state once, with its name and the test for the layouts that can be in it.
/// Format version 1 of `truth.bin` stores states by position, so new ones go at the end.
macro_rules! hard_states {
    ($(#[doc = $doc:literal] $state:ident $name:literal $applies:expr,)*) => {
        /// A state in which a decoder is easily wrong.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        #[non_exhaustive]
        pub enum HardState {
            $(#[doc = $doc] $state,)*
        }

        impl HardState {
            /// Every state.
            pub const ALL: &[Self] = &[$(Self::$state),*];

            /// Its name in files and reports.
            pub fn name(self) -> &'static str {
                match self { $(Self::$state => $name,)* }
            }

            /// One sentence on what it is.
            pub fn description(self) -> &'static str {
                match self { $(Self::$state => $doc.trim_start(),)* }
            }

            /// Whether a heap of `layout` can be in it.
            pub fn applies_to(self, layout: Layout) -> bool {
                match self { $(Self::$state => $applies(layout.profile()),)* }
            }
        }
    };
}

hard_states! {
    /// A field holds the address that its object has left.
    StaleField "stale-field" any,
    /// A root outside the stacks holds the address that its object has left.
    StaleRoot "stale-root" has_barriers_on_handles,
    /// A thread holds the address that an object has left.
    StaleStackSlot "stale-stack-slot" has_lazy_stacks,
    /// The frames of one stack have different colours.
    HalfProcessedStack "half-processed-stack" has_lazy_stacks,
    /// A dead or primitive local holds what looks like a pointer.
    DeadSlot "dead-slot" any,
    /// A stale pointer's object is due to move, but has no entry yet.
    NotYetCopied "not-yet-copied" any,
    /// Some of a page's live objects have been copied, and some have not.
    HalfEvacuated "half-evacuated" any,
    /// The lookup of a stale pointer runs off the end of its table, and on from the start.
    ProbeWrap "probe-wrap" any,
    /// The range of an evacuated page is in use again while its table remains.
    ReusedPage "reused-page" any,
    /// A pointer is current, yet a table has an entry for its address.
    FalseHit "false-hit" any,
    /// An object has moved to an address for which a table has another entry.
    ChainedEntry "chained-entry" any,
    /// Marking is under way, and a pointer still needs the last cycle's table.
    StaleWhileMarking "stale-while-marking" any,
    /// New, empty tables are installed, and relocation has not started.
    EmptyTables "empty-tables" any,
    /// A pointer holds the address that an object of a medium page has left.
    MediumMoved "medium-moved" any,
    /// A reachable object lies above the top of a page that is being compacted.
    AboveTop "above-top" Profile::relocates_in_place,
    /// A page has been compacted into itself.
    CompactedPage "compacted-page" Profile::relocates_in_place,
    /// A page was pinned, so its entries lead to themselves.
    PinnedPage "pinned-page" pins,
    /// A freed page is still in the page table.
    FreedPageInTable "freed-page-in-table" Profile::forwards_through_pages,
    /// A pointer needs the young generation's table.
    StaleForYoung "stale-for-young" Profile::is_generational,
    /// A pointer needs the old generation's table.
    StaleForOld "stale-for-old" Profile::is_generational,
    /// A pointer is stale for both generations, and needs the young table.
    StaleForBothYoung "stale-for-both-young" Profile::is_generational,
    /// A pointer is stale for both generations, and needs the old table.
    StaleForBothOld "stale-for-both-old" Profile::is_generational,
    /// Both generations' tables cover one granule.
    BothTables "both-tables" Profile::is_generational,
    /// Both generations are in a cycle.
    OverlappingCycles "overlapping-cycles" Profile::is_generational,
    /// Both generations have pages left to relocate.
    BothRelocating "both-relocating" Profile::is_generational,
    /// A page was promoted where it stands, with its garbage and without a live map.
    FlipPromoted "flip-promoted" Profile::is_generational,
    /// A remembered set has a bit.
    RememberedField "remembered-field" Profile::is_generational,
    /// A null has colour bits.
    ColouredNull "coloured-null" Profile::is_generational,
    /// A pointer has the Finalizable colour.
    FinalizablePointer "finalizable-pointer" any,
    /// An object is reachable only through a referent or a weak root.
    WeaklyReachable "weakly-reachable" any,
    /// An object's mark word is that of a locked one.
    LockedObject "locked-object" any,
    /// There is a large page.
    LargePage "large-page" any,
    /// A medium page is smaller than the size that its alignment follows from.
    ShortMediumPage "short-medium-page" Profile::has_variable_medium_pages,
    /// A page is full and ends where the offset range does.
    FullPageAtEnd "full-page-at-end" any,
    /// More than one NUMA partition has pages.
    SeveralPartitions "several-partitions" has_partitions,
    /// Offsets have more than 42 bits.
    WideOffsets "wide-offsets" has_wide_offsets,
    /// Class pointers are in the mark word.
    CompactHeaders "compact-headers" has_compact_headers,
    /// A class has more than 64 reference-sized slots.
    WideClass "wide-class" any,
    /// Two loaders define a class of one name.
    DuplicateClassName "duplicate-class-name" any,
    /// There is a hidden class.
    HiddenClass "hidden-class" any,
    /// A frame of the JDK or of reflection lies above one of the user's.
    PlumbingFrame "plumbing-frame" any,
    /// There is no page at all.
    EmptyHeap "empty-heap" any,
    /// A reachable object has a flat field.
    FlatField "flat-field" Profile::has_value_classes,
    /// A reachable array has flat elements.
    FlatArray "flat-array" Profile::has_value_classes,
/// A local that is no root has held a reference on some path, in a method with real bytecode.
    RetypedLocal "retyped-local" any,
    /// A stack has a compiled frame.
    CompiledFrame "compiled-frame" any,
    /// A compiled frame stands for several methods.
    InlinedFrame "inlined-frame" any,
    /// A frame returns to its nmethod's deoptimisation handler.
    DeoptimisedFrame "deoptimised-frame" any,
    /// A compiled frame holds a pointer into an object.
    DerivedPointer "derived-pointer" any,
    /// A compiled frame's reference lies where a callee or a stub has saved a register.
    SavedRegister "saved-register" any,
    /// A stack has the frame of a native method.
    NativeFrame "native-frame" any,
    /// An entry frame or an upcall lies between Java frames.
    NestedEntry "nested-entry" any,
    /// The arguments of a call wait while the VM links it.
    LinkingCall "linking-call" any,
    /// An nmethod's oop is the address that its object has left.
    StaleCodeRoot "stale-code-root" has_lazy_stacks,
    /// An nmethod with oops has no frame, or is freed.
    IdleCode "idle-code" any,
    /// A frame runs a method of a class that has been redefined since.
    ObsoleteMethod "obsolete-method" any,
    /// A reachable object has an `ObjectMonitor`.
    InflatedMonitor "inflated-monitor" any,
    /// A thread's lock stack is not empty.
    LockStack "lock-stack" has_lock_stack,
    /// A thread holds a reference in a field of its own, or has put JNI locals aside.
    ThreadLocalRoot "thread-local-root" any,
    /// A stack chunk that the collector has not seen holds the address that an object has left.
    StaleFreshChunk "stale-fresh-chunk" has_virtual_threads,
    /// The collector has seen a stack chunk that has frames.
    VisitedChunk "visited-chunk" has_virtual_threads,
    /// A virtual thread has frames in several stack chunks.
    ChainedChunks "chained-chunks" has_virtual_threads,
    /// A thread carries a virtual thread.
    MountedThread "mounted-thread" has_virtual_threads,
    /// A mounted virtual thread has frames left in a stack chunk.
    ReturnBarrier "return-barrier" has_virtual_threads,
    /// A thread runs Java code, so it has no anchor and its registers hold references.
    RunningThread "running-thread" any,
    /// A thread is in the handler of a fatal signal.
    CrashedThread "crashed-thread" any,
    /// An object is half allocated or half copied.
    UnfinishedObject "unfinished-object" any,
    /// A class loader is about to be unloaded, or has been.
    UnloadingClasses "unloading-classes" Profile::unloads_classes,
    /// A Reference is on the VM's pending list.
    PendingReference "pending-reference" any,
    /// A pause has flipped the colours, and not yet recorded the phase or healed every root.
    InsidePause "inside-pause" any,
    /// Classes lie in a shared archive.
    SharedArchive "shared-archive" Profile::has_storage_set,
    /// A frame lists a monitor that its thread is still waiting to enter.
    EnteringMonitor "entering-monitor" any,
    /// A thread is parked at a `java.util.concurrent` lock that another owns.
    ParkedAtLock "parked-at-lock" any,
    /// A virtual thread has left its carrier while it waits for a monitor.
    UnmountedAtMonitor "unmounted-at-monitor" has_lock_stack,
    /// Threads wait for one another's locks.
    Deadlock "deadlock" any,
}

fn has_lock_stack(profile: &Profile) -> bool {
    profile.locking != Locking::Displacing
}

fn has_virtual_threads(profile: &Profile) -> bool {
    profile.execution.has_virtual_threads()
}

fn any(_: &Profile) -> bool {
    true
}

fn has_barriers_on_handles(profile: &Profile) -> bool {
    profile.pause_roots != PauseRoots::All
}

fn has_lazy_stacks(profile: &Profile) -> bool {
    profile.pause_roots == PauseRoots::None
}

fn pins(profile: &Profile) -> bool {
    !profile.relocates_in_place()
}

fn has_partitions(profile: &Profile) -> bool {
    profile.max_partitions() > 1
}

fn has_wide_offsets(profile: &Profile) -> bool {
    profile.offset_bits().contains(&43)
}

fn has_compact_headers(profile: &Profile) -> bool {
    profile.headers.contains(&Header::Compact)
}

impl fmt::Display for HardState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
