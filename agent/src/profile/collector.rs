//! How ZGC's structures differ between releases.

use super::names::Names;

/// The differences within ZGC, besides that between one generation and two.
#[derive(Debug)]
pub(crate) struct Zgc {
    pub forwarding: ForwardingHome,
    pub extent: Extent,
    pub accounting: Accounting,
    pub offset_mask: OffsetMask,
    pub seqnum: Seqnum,
    /// Log2 of the alignment in medium pages, unless the JVM works it out from the heap's size.
    pub medium_alignment_shift: Option<u64>,
}

/// Where a forwarding table is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ForwardingHome {
    /// In its page, which therefore stays in the page table after it is freed. That table covers
    /// every offset, and does not record its length.
    Page,
    /// In a map of its own.
    GranuleMap,
}

/// What a `ZVirtualMemory` has besides its start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    End,
    Size,
}

/// Who counts the used and committed bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Accounting {
    Allocator,
    /// One partition for each NUMA node.
    Partitions,
}

/// How to learn the number of offset bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OffsetMask {
    Global,
    /// There is no such global, but the lowest colour bit lies just above the offset.
    BelowColours,
}

/// How to learn the sequence number of single-generation ZGC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Seqnum {
    Global,
    /// It is one more than the collections that have started.
    Collections,
}

impl Zgc {
    pub(super) fn new(release: u32, names: &Names) -> Self {
        let has_global = |name| names.exports(&format!("ZGlobalsForVMStructs::{name}"));
        // A constant that the VM computes as it starts reads 0.
        let medium_shift = names.structs.constant(&names.spell("ZObjectAlignmentMediumShift"));
        Self {
            forwarding: if release < 13 {
                ForwardingHome::Page
            } else {
                ForwardingHome::GranuleMap
            },
            extent: if release < 25 { Extent::End } else { Extent::Size },
            accounting: if release < 25 { Accounting::Allocator } else { Accounting::Partitions },
            offset_mask: match release < 17 && !has_global("_ZAddressOffsetMask") {
                true => OffsetMask::BelowColours,
                false => OffsetMask::Global,
            },
            seqnum: match release < 13 && !has_global("_ZGlobalSeqNum") {
                true => Seqnum::Collections,
                false => Seqnum::Global,
            },
            medium_alignment_shift: medium_shift.ok().filter(|&shift| shift != 0),
        }
    }
}
