//! Methods, and the nmethods that the compilers make of them.

use std::collections::BTreeSet;

use super::{Heap, MethodId, RootId};
use crate::code::{Body, Compilation, Signature};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Method {
    pub name: String,
    /// Pool indexes of its name and of its descriptor.
    pub name_index: u16,
    pub descriptor_index: u16,
    pub signature: Signature,
    pub kind: MethodKind,
    pub is_synchronized: bool,
    /// The source line of the places where its frames stand, or `None` without a line table.
    pub line: Option<u16>,
    pub body: Body,
    /// Whether its class has been redefined since, so that only frames lead to it.
    pub is_obsolete: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MethodKind {
    /// It stores its locals and makes one call, which passes nothing.
    Minimal,
    /// It has branches, handlers, and a call for each signature.
    Full,
    Native,
}

/// A position in [`Heap::nmethods`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct NmethodId(pub usize);

/// A compiled method, or the wrapper of a native one.
#[derive(Clone, Debug)]
pub(crate) struct Nmethod {
    pub method: MethodId,
    /// Each is called by the one before it, and frames stand in the last.
    pub inlined: Vec<MethodId>,
    pub compilation: Compilation,
    /// The oops in its table, and those that are only operands of its instructions.
    pub constants: Vec<RootId>,
    pub embedded: Vec<RootId>,
    /// The colour of those oops, which its entry barrier records.
    pub colour: u64,
    /// Whether it is too long for one step of a segment map.
    pub is_large: bool,
    pub state: CodeState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CodeState {
    InUse,
    /// Its frames are deoptimised, and it is freed once they are gone.
    NotEntrant,
    /// Its block is free, and keeps its bytes.
    Freed,
}

impl Nmethod {
    /// The slots that the collector keeps up to date.
    pub fn roots(&self) -> impl Iterator<Item = RootId> + '_ {
        let slots = self.constants.iter().chain(&self.embedded).copied();
        slots.filter(|_| self.state != CodeState::Freed)
    }
}

impl Heap {
    pub(crate) fn nmethod(&self, id: NmethodId) -> &Nmethod {
        &self.nmethods[id.0]
    }

    /// The nmethods that are not freed.
    pub(crate) fn code_in_cache(&self) -> Vec<NmethodId> {
        let all = (0..self.nmethods.len()).map(NmethodId);
        all.filter(|&id| self.nmethod(id).state != CodeState::Freed).collect()
    }

    /// The nmethods that have a frame on a thread's stack.
    pub(crate) fn code_on_stacks(&self) -> BTreeSet<NmethodId> {
        let frames = self.threads.iter().flat_map(|thread| &thread.frames);
        frames.filter_map(|frame| frame.code()).collect()
    }

    /// The nmethods that have a frame in a stack chunk.
    pub(crate) fn code_in_chunks(&self) -> BTreeSet<NmethodId> {
        let frames = self.chunks.iter().flat_map(|chunk| chunk.frozen());
        frames.filter_map(|frame| frame.code()).collect()
    }

    /// The slots of nmethods that are no roots of the live set, though the collector updates them.
    pub(super) fn idle_code_roots(&self) -> Vec<RootId> {
        if self.nmethods.is_empty() || self.profile.execution.keeps_idle_code() {
            return Vec::new();
        }
        let running = self.code_on_stacks();
        let idle = self.code_in_cache().into_iter().filter(|id| !running.contains(id));
        idle.flat_map(|id| self.nmethod(id).roots()).collect()
    }
}
