//! Pointers and roots in detail: their bits, and the barrier's path for each.

use serde::Serialize;

use super::pool::{Pool, Shared, shown};
use crate::damage::DamageLog;
use crate::graph::Graph;
use crate::hotspot::Universe;
use crate::hotspot::roots::{Holder, Root};
use crate::output::explain::bits::BitField;
use crate::output::explain::steps::{ExplainedStep, Fact};
use crate::output::explain::{Explanation, Verdict};
use crate::output::path::describe_root;
use crate::report::{Hex, RootKind};
use crate::space::Address;
use crate::zgc::{Pointer, Uncoloured};

#[derive(Serialize)]
struct PointerView {
    word: Pointer,
    verdict: Verdict,
    /// The offset in its bits, and the offset to which the barrier takes it.
    named: Option<u64>,
    target: Option<u64>,
    fields: Vec<Shared>,
    steps: Vec<Shared>,
}

#[derive(Serialize)]
struct StepView<'a> {
    title: &'static str,
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    entry: Option<(Hex, &'a [BitField])>,
}

#[derive(Serialize)]
struct RootView {
    slot: Address,
    kind: RootKind,
    name: Shared,
    target: Option<u64>,
    /// The offset of the object of the thread that has the slot.
    #[serde(skip_serializing_if = "Option::is_none")]
    thread: Option<u64>,
    /// What the slot holds. A register has no slot to read.
    word: Option<Pointer>,
    /// Absent where the word is stale by a colour that is kept elsewhere, as in a stack.
    #[serde(skip_serializing_if = "Option::is_none")]
    pointer: Option<Shared>,
}

pub(super) fn pointer(universe: &Universe, word: Pointer, pool: &mut Pool) -> Shared {
    let heap = &universe.heap;
    let explained = Explanation::of(word, heap, Some(universe));
    let named = match heap.colours.uncolour(word) {
        Uncoloured::At(offset, _) => Some(offset.0),
        _ => None,
    };
    let view = PointerView {
        word,
        verdict: explained.verdict,
        named,
        target: explained.address.and_then(|address| Some(heap.offset_of(address)?.0)),
        fields: explained.fields.iter().map(|field| pool.share(field)).collect(),
        steps: explained.steps.iter().map(|step| pool.share(&step_view(step))).collect(),
    };
    pool.share(&view)
}

pub(super) fn root(live: &Graph, root: &Root, pool: &mut Pool, log: &mut DamageLog) -> Shared {
    let (universe, heap) = (&*live.universe, &live.universe.heap);
    let offset = |address| Some(heap.offset_of(address)?.0);
    let is_register = !root.slot.0.is_multiple_of(2);
    let word = universe.process.space.u64(root.slot).ok().filter(|_| !is_register).map(Pointer);
    let leads_there =
        |&word: &Pointer| word.0 == root.object.0 || heap.resolve(word) == Ok(Some(root.object));
    let view = RootView {
        slot: root.slot,
        kind: root.kind,
        name: pool.share(&shown(&describe_root(universe, root, log))),
        target: offset(root.object),
        thread: match root.holder {
            Holder::Thread { thread, .. } => thread.and_then(offset),
            _ => None,
        },
        word,
        pointer: word.filter(leads_there).map(|word| pointer(universe, word, pool)),
    };
    pool.share(&view)
}

fn step_view(step: &ExplainedStep) -> StepView<'_> {
    let entry = match &step.fact {
        Fact::Entry { word, fields, .. } => Some((*word, fields.as_slice())),
        _ => None,
    };
    StepView { title: step.fact.title(), text: shown(&step.text), entry }
}
