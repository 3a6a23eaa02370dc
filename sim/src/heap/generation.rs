//! Generations, and where each stands in its cycle.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{ForwardingTables, Offset};
use crate::layout::Profile;
use crate::layout::profile::PauseRoots;

/// A generation of the heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Generation {
    /// The whole heap of single-generation ZGC.
    Single,
    /// The young generation.
    Young,
    /// The old generation.
    Old,
}

impl Generation {
    /// Its name in files and on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Single => "single",
            Self::Young => "young",
            Self::Old => "old",
        }
    }

    pub(crate) fn other(self) -> Self {
        match self {
            Self::Single => Self::Single,
            Self::Young => Self::Old,
            Self::Old => Self::Young,
        }
    }
}

/// The phase of a generation, as ZGC records it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    /// From mark start to mark end.
    Mark,
    /// From mark end to relocate start.
    MarkComplete,
    /// From relocate start to the next mark start, so idle too.
    Relocate,
}

/// Which relocations have started since a pointer was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stale {
    /// None: its address is current.
    No,
    /// One of single-generation ZGC.
    Single,
    /// One of the young generation.
    Young,
    /// One of the old generation.
    Old,
    /// One of each generation.
    Both,
}

/// A step of a collection. They come in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Step {
    /// The pause that flips the mark colour.
    MarkStart,
    /// Some concurrent marking. It repeats while there is more.
    Mark,
    /// The pause that ends marking.
    MarkEnd,
    /// Weak references and weak roots are cleared or healed. Young cycles skip it.
    References,
    /// The relocation set is chosen.
    Select,
    /// The pause that flips the remap colour.
    RelocateStart,
    /// Some concurrent relocation. It repeats while there is more.
    Relocate,
    /// The cycle is over.
    Idle,
}

impl Step {
    /// Every step, in order.
    pub const ALL: &[Self] = &[
        Self::MarkStart,
        Self::Mark,
        Self::MarkEnd,
        Self::References,
        Self::Select,
        Self::RelocateStart,
        Self::Relocate,
        Self::Idle,
    ];

    /// Its name in files and on the command line.
    pub fn name(self) -> &'static str {
        self.texts().0
    }

    /// One line on the state that it leaves.
    pub fn description(self) -> &'static str {
        self.texts().1
    }

    fn texts(self) -> (&'static str, &'static str) {
        match self {
            Self::MarkStart => ("mark-start", "the mark colour has flipped"),
            Self::Mark => ("mark", "marking is part done, and heals pointers as it goes"),
            Self::MarkEnd => ("mark-end", "the live maps are complete"),
            Self::References => ("references", "weak references to dead objects are cleared"),
            Self::Select => ("select", "new, empty forwarding tables replace the last cycle's"),
            Self::RelocateStart => ("relocate-start", "the remap colour has flipped"),
            Self::Relocate => ("relocate", "half of the relocation set's objects are copied"),
            Self::Idle => ("idle", "the cycle is over; its tables and stale pointers remain"),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The collector's state for one generation.
#[derive(Clone, Debug)]
pub(crate) struct GenerationState {
    pub id: Generation,
    pub seqnum: u32,
    /// The last step taken.
    pub step: Step,
    pub tables: ForwardingTables,
    pub marking: Marking,
    /// The position in `tables` that the workers have reached.
    pub relocating: usize,
    /// The live objects of pages promoted where they stand, whose fields are not yet remembered.
    pub promoted: Vec<Offset>,
    /// Whether the pause of its relocate start has flipped the colours, and is not over.
    pub is_in_pause: bool,
}

impl GenerationState {
    pub(super) fn new(id: Generation) -> Self {
        Self {
            id,
            seqnum: 1,
            step: Step::Idle,
            tables: ForwardingTables::default(),
            marking: Marking::default(),
            relocating: 0,
            promoted: Vec::new(),
            is_in_pause: false,
        }
    }

    /// The phase in the JVM's memory. A pause sets it after the colours, and before it heals roots.
    pub fn recorded_phase(&self, profile: &Profile) -> Phase {
        let is_behind = self.is_in_pause && profile.pause_roots == PauseRoots::None;
        if is_behind { Phase::MarkComplete } else { self.phase() }
    }

    pub fn phase(&self) -> Phase {
        match self.step {
            Step::MarkStart | Step::Mark => Phase::Mark,
            Step::MarkEnd | Step::References | Step::Select => Phase::MarkComplete,
            Step::RelocateStart | Step::Relocate | Step::Idle => Phase::Relocate,
        }
    }
}

/// The work that a marking has left.
#[derive(Clone, Debug, Default)]
pub(crate) struct Marking {
    /// Objects to mark and follow.
    pub stack: Vec<MarkEntry>,
    /// `Reference` objects whose referent waits for the end of marking.
    pub discovered: Vec<Offset>,
    /// Whether this young marking started with an old one, and so gives it its roots.
    pub major: bool,
}

/// An entry of a mark stack: an offset, with the lowest bit set for finalizable marking.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MarkEntry(u64);

impl MarkEntry {
    pub fn new(object: Offset, finalizable: bool) -> Self {
        Self(object.0 | u64::from(finalizable))
    }

    pub fn object(self) -> Offset {
        Offset(self.0 & !1)
    }

    pub fn is_finalizable(self) -> bool {
        self.0 & 1 == 1
    }
}
