//! Listens to the load barrier, and puts each thing that it does into words.

use serde::Serialize;

use super::Verdict;
use super::bits::{BitField, entry_fields};
use super::masks::{judge, why_this_table};
use crate::report::{Generation, Hex};
use crate::space::Address;
use crate::zgc::{
    Anatomy, BarrierEvent, Colours, Entry, Forwarding, GRANULE_SHIFT, Offset, Pointer, Staleness,
    Uncoloured,
};

/// One step of an explanation.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct ExplainedStep {
    #[serde(flatten)]
    pub fact: Fact,
    pub text: String,
}

/// The numbers of a step, for programs.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "step", rename_all = "kebab-case")]
pub(crate) enum Fact {
    Colour { offset: Option<Offset> },
    Mask { bad_mask: Hex, stale_mask: Hex },
    Generation,
    Granule { granule: u64, generation: Generation, table: Option<Offset> },
    FromIndex { from_index: u64, alignment_shift: u32 },
    Hash { hash: Hex, slot: u64, slot_count: u64 },
    Probe { slot: u64, word: Hex, from_index: Option<u64> },
    Entry { word: Hex, to: Offset, fields: Vec<BitField> },
    NotMoved,
    Address { address: Address },
    Object { class: String, size: u64 },
    Heal { pointer: Pointer },
    Damage { kind: &'static str },
}

impl Fact {
    pub(crate) fn title(&self) -> &'static str {
        match self {
            Self::Colour { .. } => "Colour",
            Self::Mask { .. } => "Mask",
            Self::Generation => "Generation",
            Self::Granule { .. } => "Granule",
            Self::FromIndex { .. } => "From-index",
            Self::Hash { .. } => "Hash",
            Self::Probe { .. } => "Probe",
            Self::Entry { .. } => "Entry",
            Self::NotMoved => "Not moved",
            Self::Address { .. } => "Address",
            Self::Object { .. } => "Object",
            Self::Heal { .. } => "Healing",
            Self::Damage { .. } => "Damage",
        }
    }
}

/// Collects the steps of one run of the barrier. It decides nothing.
pub(super) struct Narrator<'a> {
    colours: Colours,
    pointer: Pointer,
    /// The offset in the pointer.
    offset: Offset,
    table: Option<&'a Forwarding>,
    from_index: u64,
    is_waiting_to_move: bool,
    pub verdict: Verdict,
    pub steps: Vec<ExplainedStep>,
}

impl<'a> Narrator<'a> {
    pub(super) fn new(colours: Colours, pointer: Pointer) -> Self {
        Self {
            colours,
            pointer,
            offset: Offset::default(),
            table: None,
            from_index: 0,
            is_waiting_to_move: false,
            verdict: Verdict::Illegal,
            steps: Vec::new(),
        }
    }

    pub(super) fn tell(&mut self, fact: Fact, text: impl Into<String>) {
        self.steps.push(ExplainedStep { fact, text: text.into() });
    }

    pub(super) fn hear(&mut self, step: BarrierEvent<'a>) {
        match step {
            BarrierEvent::Uncoloured(Uncoloured::At(offset, staleness)) => {
                self.tested(offset, staleness)
            }
            BarrierEvent::Uncoloured(Uncoloured::Null) => self.null(),
            BarrierEvent::Uncoloured(Uncoloured::Illegal) => self.not_a_pointer(),
            BarrierEvent::Consulted(generation, table) => self.consulted(generation, table),
            BarrierEvent::Hashed { from_index, hash, slot } => self.hashed(from_index, hash, slot),
            BarrierEvent::Probed { slot, word, entry } => self.probed(slot, word, entry),
            BarrierEvent::NotMovedYet => {
                self.is_waiting_to_move = true;
                self.tell(
                    Fact::NotMoved,
                    "Relocation has not reached the object, so the old copy is still the real \
                     one. A thread that loaded this pointer would move the object itself.",
                );
            }
        }
    }

    pub(super) fn null(&mut self) {
        self.verdict = Verdict::Null;
        let text = match self.pointer.0 {
            0 => "Null.",
            _ => "Null: it has a colour, but no address.",
        };
        self.tell(Fact::Colour { offset: None }, text);
    }

    pub(super) fn not_a_pointer(&mut self) {
        let is_in_heap = self.pointer.0 >> self.colours.offset_bits() == 1;
        let text = if self.colours.is_generational() && is_in_heap {
            self.verdict = Verdict::Plain;
            "This is a plain address in the heap, with no colour. Generational ZGC keeps those in \
             registers, stacks and compiled code, so the bits cannot say whether it is stale."
        } else if Anatomy(self.colours).inverted() != 0 {
            "ZGC writes no such pointer: bits 3-0 must be zero, exactly one Remapped bit must be \
             clear, and the highest set bit must be the heap base."
        } else if self.colours.is_generational() {
            "ZGC writes no such pointer: bits 3-0 must be zero, exactly one Remapped bit must be \
             set, and the highest set bit must be the heap base."
        } else {
            "ZGC writes no such pointer: above the offset it sets Remapped, or one Marked bit \
             with or without Finalizable, and nothing else."
        };
        self.tell(Fact::Colour { offset: None }, text);
    }

    fn tested(&mut self, offset: Offset, staleness: Staleness) {
        let (verdict, text) = judge(self.colours, self.pointer, staleness);
        (self.offset, self.verdict) = (offset, verdict);
        let (bad_mask, stale_mask) = (Hex(self.colours.bad_mask()), Hex(self.colours.stale_mask()));
        self.tell(Fact::Mask { bad_mask, stale_mask }, text);
        if self.colours.is_generational() && verdict == Verdict::Stale {
            self.tell(Fact::Generation, why_this_table(self.colours, self.pointer, staleness));
        }
    }

    fn consulted(&mut self, generation: Generation, table: Option<&'a Forwarding>) {
        self.table = table;
        let (offset, granule) = (self.offset, self.offset.granule());
        let owner = match generation {
            Generation::Single => String::new(),
            _ => format!("{generation} "),
        };
        let finding = match table {
            Some(table) => format!("It has the {owner}forwarding table of page {}.", table.start),
            None => format!("It has no {owner}forwarding table, so that relocation left it alone."),
        };
        self.tell(
            Fact::Granule { granule, generation, table: table.map(|table| table.start) },
            format!("{offset} >> {GRANULE_SHIFT} = {granule}. {finding}"),
        );
    }

    fn hashed(&mut self, from_index: u64, hash: u32, slot: u64) {
        let Some(&Forwarding { start, alignment_shift, slot_count, .. }) = self.table else {
            return;
        };
        self.from_index = from_index;
        self.tell(
            Fact::FromIndex { from_index, alignment_shift },
            format!("({} - {start}) >> {alignment_shift} = {from_index}.", self.offset),
        );
        self.tell(
            Fact::Hash { hash: Hex(hash.into()), slot, slot_count },
            format!("hash({from_index}) = {hash:#x}, which picks slot {slot} of {slot_count}."),
        );
    }

    fn probed(&mut self, slot: u64, word: u64, entry: Option<Entry>) {
        let found = entry.filter(|entry| entry.from_index == self.from_index);
        let text = match entry {
            None => format!("Slot {slot} is empty, so there is no entry."),
            Some(_) if found.is_some() => {
                format!("Slot {slot} has from-index {}.", self.from_index)
            }
            Some(other) => format!("Slot {slot} is taken by from-index {}.", other.from_index),
        };
        let from_index = entry.map(|entry| entry.from_index);
        self.tell(Fact::Probe { slot, word: Hex(word), from_index }, text);
        if let (Some(Entry { to, .. }), Some(table)) = (found, self.table) {
            let outcome = if to == self.offset { "stayed at" } else { "moved to" };
            self.tell(
                Fact::Entry { word: Hex(word), to, fields: entry_fields(table.format, word) },
                format!("{word:#018x} says that the object {outcome} offset {to}."),
            );
        }
    }

    /// What the JVM's barrier would write back. A decoder only reads.
    pub(super) fn heal(&mut self, offset: Offset) {
        if !matches!(self.verdict, Verdict::Stale | Verdict::Unmarked) || self.is_waiting_to_move {
            return;
        }
        let pointer = Anatomy(self.colours).healed(self.pointer, offset);
        self.tell(
            Fact::Heal { pointer },
            format!("A load would write {:#018x} back, so that the next one is fast.", pointer.0),
        );
    }
}
