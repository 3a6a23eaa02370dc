//! Choices about how a heap is written, which change nothing in the heap itself.

use serde::{Deserialize, Serialize};

/// How a fixture is written. It is the `[fixture]` table of a scenario.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
#[non_exhaustive]
pub struct Options {
    /// Moves the exported fields, and changes the vmStructs tables to match.
    pub shuffle_offsets: bool,
    /// The VM's version string, which jhsdb compares with its own `java.vm.version`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vm_release: Option<String>,
    /// Where a constant pool's resolved references and reference map are kept.
    pub resolved_references: ResolvedReferences,
    /// Pads the core to this many program headers. From 65,535 on, ELF needs an extension.
    pub min_segments: u32,
    /// Exports the end of the last page as `ZAddressOffsetMax`. HotSpot exports 0, with which the
    /// Serviceability Agent sees no pages.
    pub walkable: bool,
    /// Adds what no decoder should read: hundreds of segments, threads outside Java,
    /// and stale pointers in unused memory.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub surroundings: bool,
    /// Leaves out the rows of vmStructs that no decoder of heaps reads, which are about half. The core
    /// is quicker to decode, and a fuzzer hits more of what matters. jhsdb needs the whole tables.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub abridged_tables: bool,
}

impl Options {
    /// The most that [`Self::min_segments`] may be.
    pub(crate) const MAX_SEGMENTS: u32 = 1 << 20;

    /// Whether they change the vmStructs tables' fields.
    pub fn moves_fields(&self) -> bool {
        self.shuffle_offsets || self.resolved_references != ResolvedReferences::Cache
    }
}

/// The structure that holds a constant pool's resolved references and reference map.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ResolvedReferences {
    /// `ConstantPoolCache`, as in every JDK that has ZGC.
    #[default]
    Cache,
    /// `ConstantPool`, as up to JDK 9.
    Pool,
}
