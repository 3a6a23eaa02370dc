//! The report: what a decoder found in a core, as versioned JSON.
//!
//! An *offset* is a position in the heap. An object's *address* is the heap base plus the offset
//! of its current copy, without colour. Class names are spelled as `jcmd` spells them, without the
//! module. Lists are unordered unless their description says otherwise.
//!
//! The items are frozen, because a new field would fail every existing decoder. New facts come as
//! new sections.

mod heap;
mod hex;
mod java;
mod locks;

use serde::{Deserialize, Serialize};

pub use heap::*;
pub use hex::Hex;
pub use java::*;
pub use locks::*;

/// The format version that this release writes.
pub const VERSION: u32 = 1;

/// What a decoder found in a core. Each section stands alone and may be absent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Report {
    /// The format version.
    pub version: u32,
    /// Damage that the decoder met. A report with none claims to be complete and right.
    #[serde(default)]
    pub problems: Vec<Problem>,
    /// Totals and collector state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub heap: Option<Heap>,
    /// Every page in use, once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pages: Option<Vec<Page>>,
    /// Every forwarding table, once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forwarding: Option<Vec<Forwarding>>,
    /// Every root slot that is not null, once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub roots: Option<Vec<Root>>,
    /// Every object reachable from the roots, once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub objects: Option<Vec<Object>>,
    /// One row for each class with a reachable instance.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub histogram: Option<Vec<HistogramRow>>,
    /// Every loaded class that is no array class.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub classes: Option<Vec<Class>>,
    /// The constant pool of each class in `classes`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub constant_pools: Option<Vec<ConstantPool>>,
    /// Every Java thread.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threads: Option<Vec<Thread>>,
    /// Each of those threads that holds or waits for a lock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub locks: Option<Vec<ThreadLocks>>,
}

impl Default for Report {
    fn default() -> Self {
        Self {
            version: VERSION,
            problems: Vec::new(),
            heap: None,
            pages: None,
            forwarding: None,
            roots: None,
            objects: None,
            histogram: None,
            classes: None,
            constant_pools: None,
            threads: None,
            locks: None,
        }
    }
}

/// One piece of damage.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Problem {
    /// A short name, such as `bad-class-pointer`. Decoders may choose their own.
    pub kind: String,
    /// Where the damage is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<Hex>,
    /// What is wrong and what was lost, for people.
    #[serde(default)]
    pub message: String,
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.address {
            Some(address) => write!(f, "{} at {address}: {}", self.kind, self.message),
            None => write!(f, "{}: {}", self.kind, self.message),
        }
    }
}

/// Names a section of a [`Report`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Section {
    /// [`Report::heap`]
    Heap,
    /// [`Report::pages`]
    Pages,
    /// [`Report::forwarding`]
    Forwarding,
    /// [`Report::roots`]
    Roots,
    /// [`Report::objects`]
    Objects,
    /// [`Report::histogram`]
    Histogram,
    /// [`Report::classes`]
    Classes,
    /// [`Report::constant_pools`]
    ConstantPools,
    /// [`Report::threads`]
    Threads,
    /// [`Report::locks`]
    Locks,
}

impl Section {
    /// Every section, in the order of the report.
    pub const ALL: &[Self] = &[
        Self::Heap,
        Self::Pages,
        Self::Forwarding,
        Self::Roots,
        Self::Objects,
        Self::Histogram,
        Self::Classes,
        Self::ConstantPools,
        Self::Threads,
        Self::Locks,
    ];

    /// The section's key in the JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Heap => "heap",
            Self::Pages => "pages",
            Self::Forwarding => "forwarding",
            Self::Roots => "roots",
            Self::Objects => "objects",
            Self::Histogram => "histogram",
            Self::Classes => "classes",
            Self::ConstantPools => "constant_pools",
            Self::Threads => "threads",
            Self::Locks => "locks",
        }
    }
}

impl std::fmt::Display for Section {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}

/// The text names no [`Section`].
#[derive(Debug, thiserror::Error)]
#[error("there is no section {0:?}; choose from {all}", all = section_names())]
pub struct UnknownSection(String);

fn section_names() -> String {
    Section::ALL.iter().map(|section| section.name()).collect::<Vec<_>>().join(", ")
}

impl std::str::FromStr for Section {
    type Err = UnknownSection;

    fn from_str(text: &str) -> Result<Self, UnknownSection> {
        let wanted = text.trim().to_ascii_lowercase().replace(['-', ' '], "_");
        let found = Self::ALL.iter().find(|section| section.name() == wanted);
        found.copied().ok_or_else(|| UnknownSection(text.to_owned()))
    }
}
