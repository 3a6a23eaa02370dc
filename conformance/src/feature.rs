//! What a decoder can declare that it reads, so that it can grow step by step.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;
use zgc_agent::report::{RootKind, Section};
use zgc_sim::{HardState, Truth};

use crate::Error;

/// A part of a core that a decoder may not read yet. They are listed in a good order to add them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Feature {
    /// Pages, forwarding tables, classes, objects, and the roots that are no thread's.
    Heap,
    /// Threads with their handles and interpreted frames.
    Stacks,
    /// The code cache, and the frames of compiled and native methods.
    CompiledCode,
    /// Stack chunks, and mounted virtual threads.
    VirtualThreads,
    /// Threads that were caught running, or that crashed.
    RunningThreads,
    /// Value objects that lie flat in fields and arrays.
    FlatValues,
}

impl Feature {
    /// Every feature, in a good order to add them.
    pub const ALL: &[Self] = &[
        Self::Heap,
        Self::Stacks,
        Self::CompiledCode,
        Self::VirtualThreads,
        Self::RunningThreads,
        Self::FlatValues,
    ];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Heap => "heap",
            Self::Stacks => "stacks",
            Self::CompiledCode => "compiled-code",
            Self::VirtualThreads => "virtual-threads",
            Self::RunningThreads => "running-threads",
            Self::FlatValues => "flat-values",
        }
    }

    /// The feature that it builds on.
    fn base(self) -> Option<Self> {
        match self {
            Self::Heap => None,
            Self::Stacks | Self::FlatValues => Some(Self::Heap),
            Self::CompiledCode => Some(Self::Stacks),
            Self::VirtualThreads | Self::RunningThreads => Some(Self::CompiledCode),
        }
    }
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Feature {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let name = text.trim().to_lowercase().replace('_', "-");
        Self::ALL.iter().copied().find(|feature| feature.name() == name).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|feature| feature.name()).collect();
            Error::Options(format!(
                "there is no feature {text:?}; choose from {}",
                names.join(", ")
            ))
        })
    }
}

/// The features that a decoder has declared, with those that they build on.
#[derive(Clone, Debug)]
pub(crate) struct Support(Vec<Feature>);

impl Support {
    pub fn new(declared: &[Feature]) -> Self {
        let with_bases = |&feature| std::iter::successors(Some(feature), |it: &Feature| it.base());
        Self(declared.iter().flat_map(with_bases).chain([Feature::Heap]).collect())
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.0.contains(&feature)
    }

    pub fn has_section(&self, section: Section) -> bool {
        !matches!(section, Section::Threads | Section::Locks) || self.has(Feature::Stacks)
    }

    pub fn has_root_kind(&self, kind: RootKind) -> bool {
        match kind {
            RootKind::Frame | RootKind::JniLocal | RootKind::Thread => self.has(Feature::Stacks),
            RootKind::Code => self.has(Feature::CompiledCode),
            _ => true,
        }
    }

    /// The first missing feature without which a fixture cannot be read at all. A decoder that
    /// reads no stacks need not understand what is on them.
    pub fn lacks_for(&self, truth: &Truth) -> Option<Feature> {
        use HardState::*;
        let has_any = |states: &[HardState]| states.iter().any(|it| truth.states.contains(it));
        let on_stacks = |states| self.has(Feature::Stacks) && has_any(states);
        let has_instance = |name| truth.types.iter().any(|ty| ty.name == name && ty.instances > 0);
        let is_needed = |feature: &Feature| match feature {
            Feature::Heap | Feature::Stacks => false,
            Feature::CompiledCode => on_stacks(&[CompiledFrame, NativeFrame, LinkingCall]),
            Feature::VirtualThreads => {
                has_instance("jdk.internal.vm.StackChunk")
                    || self.has(Feature::Stacks) && has_instance("java.lang.VirtualThread")
            }
            Feature::RunningThreads => on_stacks(&[RunningThread, CrashedThread, UnfinishedObject]),
            Feature::FlatValues => {
                has_any(&[FlatField, FlatArray]) || truth.types.iter().any(has_flat_field)
            }
        };
        Feature::ALL.iter().copied().filter(|&feature| !self.has(feature)).find(is_needed)
    }
}

/// The fields of a flat one are named `outer.inner`, which no field of Java's can be.
fn has_flat_field(ty: &zgc_sim::truth::Type) -> bool {
    ty.class.iter().flat_map(|class| &class.fields).any(|field| field.name.contains('.'))
}
