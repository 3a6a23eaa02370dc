//! The sections that describe ZGC and the object graph.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Hex;

/// Totals and collector state.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Heap {
    /// Bytes in pages, summed over NUMA partitions.
    pub used: Hex,
    /// Bytes committed, summed over NUMA partitions.
    pub capacity: Hex,
    /// The most that the heap may commit.
    pub max_capacity: Hex,
    /// The good mask, or the store-good mask of generational ZGC.
    pub good_mask: Hex,
    /// Either `single`, or `young` and `old`.
    pub generations: Vec<GenerationState>,
}

/// Where one generation stands in its cycle.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct GenerationState {
    /// Which generation.
    pub generation: Generation,
    /// Its phase.
    pub phase: Phase,
    /// Its sequence number: 1, plus the cycles started.
    pub seqnum: u32,
}

/// A generation of the heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Generation {
    /// The whole heap of single-generation ZGC.
    Single,
    /// The young generation.
    Young,
    /// The old generation.
    Old,
}

/// The phase of a generation, as ZGC records it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    /// From mark start to mark end.
    Mark,
    /// From mark end to relocate start.
    MarkComplete,
    /// From relocate start to the next mark start, so idle too.
    Relocate,
}

/// A page in use.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Page {
    /// Offset of the first byte.
    pub start: Hex,
    /// Size in bytes.
    pub size: Hex,
    /// Offset of the first byte not yet handed out.
    pub top: Hex,
    /// Size class.
    pub kind: PageKind,
    /// The generation that owns it.
    pub generation: Generation,
    /// 0 for eden, 1 to 14 for survivors, 15 for old. Absent in single-generation ZGC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub age: Option<u8>,
    /// The generation's sequence number when the page was allocated or last reset.
    pub seqnum: u32,
    /// Objects marked in the live map. Absent if the page is allocating or its map is not of the
    /// current cycle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub live_objects: Option<u32>,
}

/// The size class of a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum PageKind {
    /// One granule of small objects.
    Small,
    /// Objects above 256 KiB.
    Medium,
    /// One object.
    Large,
}

/// The forwarding table of one page of a relocation set.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Forwarding {
    /// The generation that owns the table.
    pub generation: Generation,
    /// Offset of the range that it covers.
    pub start: Hex,
    /// Size of that range in bytes.
    pub size: Hex,
    /// One entry for each object relocated so far.
    pub entries: Vec<ForwardingEntry>,
}

/// Where one object went.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ForwardingEntry {
    /// Its offset before relocation.
    pub from: Hex,
    /// Its offset after.
    pub to: Hex,
}

/// A slot outside the heap that keeps an object reachable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Root {
    /// Address of the slot.
    pub slot: Hex,
    /// What holds the slot.
    pub kind: RootKind,
    /// Address of the object.
    pub object: Hex,
}

/// What holds a root slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RootKind {
    /// The storage of JNI global references.
    JniGlobal,
    /// Any other strong OopStorage, and the VM's static fields before JDK 16.
    VmGlobal,
    /// A weak OopStorage. Before JDK 14 these are no roots, as in the JVM's own histogram.
    Weak,
    /// A handle of a class loader's data: the loader, mirrors and resolved references.
    ClassLoader,
    /// A stack frame: a local, an operand, a monitor, or an interpreted method's mirror.
    Frame,
    /// A JNI local reference.
    JniLocal,
    /// A field, the handle area or the lock stack of a thread.
    Thread,
    /// A constant of a compiled method.
    Code,
}

/// A reachable object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Object {
    /// Its address.
    pub address: Hex,
    /// The name of its class.
    pub class: String,
    /// Size in bytes, rounded to the JVM's object alignment but not to the page's.
    pub size: Hex,
    /// Its references that are not null, with a mirror's statics and a `Reference`'s referent.
    #[serde(default)]
    pub references: Vec<Reference>,
}

/// A reference from one object to another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Reference {
    /// Bytes from the start of the holder to the field or element.
    pub offset: u64,
    /// Address of the object referred to.
    pub object: Hex,
}

/// The reachable instances of one class. Two classes of one name have a row each.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct HistogramRow {
    /// The name of the class.
    pub class: String,
    /// How many instances.
    pub instances: u64,
    /// Their total size.
    pub bytes: Hex,
}

/// Shows each enum by the name that it has in the JSON.
macro_rules! display_as_in_json {
    ($($ty:ty),*) => {$(
        impl fmt::Display for $ty {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}
display_as_in_json!(Generation, Phase, PageKind, RootKind);
