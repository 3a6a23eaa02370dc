//! Objects in detail: their headers and fields, and the barrier's path for each pointer.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::pool::{Pool, Shared, shown};
use super::tables::Tables;
use crate::damage::DamageLog;
use crate::graph::Graph;
use crate::hotspot::Universe;
use crate::hotspot::class::{BasicType, Shape};
use crate::hotspot::flat::FlatArray;
use crate::hotspot::inheritance::Inheritance;
use crate::hotspot::oop::Oop;
use crate::hotspot::roots::Root;
use crate::output::explain::bits::BitField;
use crate::output::explain::steps::{ExplainedStep, Fact};
use crate::output::explain::{Explanation, Verdict};
use crate::output::value::Value;
use crate::report::{Hex, RootKind};
use crate::space::Address;
use crate::zgc::Uncoloured;
use crate::zgc::{Offset, Pointer};

const MAX_FIELDS: usize = 64;
const MAX_ELEMENTS: usize = 32;
const MAX_ROOTS_PER_OBJECT: usize = 4;
const MAX_STRING_CHARS: usize = 120;
const STRING: &str = "java.lang.String";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ObjectView {
    id: u32,
    offset: u64,
    class: String,
    size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    length: Option<u32>,
    /// The class that a mirror stands for, or the start of a string.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    mark: Marking,
    /// It is in the relocation set, and has no forwarding entry yet.
    waiting: bool,
    /// The old offset in its forwarding entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<u64>,
    mark_word: Option<Hex>,
    klass: Address,
    header_size: u32,
    slots: Vec<Shared>,
    /// Fields or elements that are not among the slots.
    hidden: usize,
}

/// What the live map says of an object.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Marking {
    Marked,
    Finalizable,
    Unmarked,
    /// Its page is newer than the last mark start, and has no live map.
    Allocating,
}

/// A field or an element.
struct Slot {
    offset: u64,
    name: String,
    element: BasicType,
}

#[derive(Serialize)]
struct SlotView {
    offset: u64,
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pointer: Option<Shared>,
}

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
    target: u64,
    /// Absent where the slot's colour is kept elsewhere, as in stacks and compiled code.
    pointer: Option<Shared>,
}

/// Describes the chosen objects of one step.
pub(super) struct Detailer<'a> {
    live: &'a Graph,
    universe: &'a Universe,
    tables: &'a Tables<'a>,
    inheritance: Inheritance<'a>,
    origins: FxHashMap<Offset, Offset>,
    /// Whether each marked object among the chosen is strongly marked.
    marks: FxHashMap<Offset, bool>,
    pool: &'a mut Pool,
    has_contents: bool,
    byte_limit: usize,
}

impl<'a> Detailer<'a> {
    pub(super) fn new(
        live: &'a Graph,
        tables: &'a Tables<'a>,
        chosen: &[Offset],
        pool: &'a mut Pool,
        has_contents: bool,
        byte_limit: usize,
    ) -> Self {
        let universe = live.universe.as_ref();
        let (origins, marks) = (tables.origins(chosen), marks_of(universe, chosen));
        let inheritance = Inheritance::new(&universe.classes);
        Self { live, universe, tables, inheritance, origins, marks, pool, has_contents, byte_limit }
    }

    fn has_room(&self) -> bool {
        self.pool.bytes() < self.byte_limit
    }

    /// As many of `chosen` as there is room for, and their roots.
    pub(super) fn describe(
        mut self,
        chosen: &[Offset],
        ids: &[u32],
        log: &mut DamageLog,
    ) -> (Vec<Shared>, Vec<Shared>) {
        let mut roots_of = FxHashMap::<_, Vec<_>>::default();
        for root in self.live.roots() {
            roots_of.entry(root.object).or_default().push(root);
        }
        let (universe, mut objects, mut roots) = (self.universe, Vec::new(), Vec::new());
        for (&offset, &id) in chosen.iter().zip(ids) {
            if !self.has_room() {
                break;
            }
            let address = universe.heap.address_of(offset);
            let Some(object) = log.salvage(universe.object(address)) else { continue };
            objects.push(self.object(&object, offset, id, log));
            let held_by = roots_of.get(&address).into_iter().flatten().take(MAX_ROOTS_PER_OBJECT);
            roots.extend(held_by.map(|root| self.root(root, offset)));
        }
        (objects, roots)
    }

    fn object(&mut self, object: &Oop<'_>, at: Offset, id: u32, log: &mut DamageLog) -> Shared {
        let (candidates, total) = self.slots_of(object);
        let mut slots = Vec::new();
        for slot in candidates {
            if self.has_room() {
                slots.push(self.slot(object, slot, log));
            }
        }
        let from = self.origins.get(&at).map(|from| from.0);
        self.pool.share(&ObjectView {
            id,
            offset: at.0,
            class: shown(&object.class.name),
            size: object.size,
            length: object.class.is_array().then_some(object.length),
            text: self.text(object, log),
            mark: self.marking(at),
            waiting: from.is_none() && self.tables.is_being_emptied(at),
            from,
            mark_word: log.salvage(object.bytes.u64(0)).map(Hex),
            klass: object.class.address,
            header_size: self.universe.header.size,
            hidden: total - slots.len(),
            slots,
        })
    }

    fn text(&self, object: &Oop<'_>, log: &mut DamageLog) -> Option<String> {
        if self.has_contents && object.class.name == STRING {
            let (text, length) = log.salvage(object.string(MAX_STRING_CHARS))?;
            return Some(shown(&text) + if length > MAX_STRING_CHARS { "…" } else { "" });
        }
        object.mirrored().map(|class| shown(&class.name))
    }

    fn marking(&self, offset: Offset) -> Marking {
        match self.marks.get(&offset) {
            Some(true) => Marking::Marked,
            Some(false) => Marking::Finalizable,
            None if self.universe.heap.page_at(offset).is_some_and(|page| page.is_allocating) => {
                Marking::Allocating
            }
            None => Marking::Unmarked,
        }
    }

    /// The fields or elements to show, and how many there are in all.
    fn slots_of(&self, object: &Oop<'_>) -> (Vec<Slot>, usize) {
        if let Shape::Array { base, element } = object.class.shape {
            let is_shown = self.has_contents || element == BasicType::Reference;
            let indexes = (0..object.length.into()).take(if is_shown { MAX_ELEMENTS } else { 0 });
            let slots = indexes.map(|index: u64| Slot {
                offset: u64::from(base) + index * element.bytes(),
                name: format!("[{index}]"),
                element,
            });
            return (slots.collect(), object.length as usize);
        }
        if let Some(array) = FlatArray::new(*object) {
            let slots =
                (0..).zip(array.elements()).take(MAX_ELEMENTS).flat_map(|(index, element)| {
                    let start = element.value.address.since(object.address);
                    self.slots_of(&element.value).0.into_iter().map(move |slot| Slot {
                        offset: start + slot.offset,
                        name: format!("[{index}].{}", slot.name),
                        ..slot
                    })
                });
            let each = array.elements().next().map_or(0, |first| self.slots_of(&first.value).1);
            return (slots.take(MAX_FIELDS).collect(), each * object.length as usize);
        }
        let mirrored = object.mirrored().filter(|class| !class.is_array());
        let declared = mirrored.and_then(|class| self.universe.classes.fields(class).ok());
        let statics = declared.into_iter().flatten().filter(|field| field.is_static);
        let own =
            self.inheritance.fields_in_order(object.class).into_iter().map(|(_, field)| field);
        let mut fields: Vec<_> = own.chain(statics).collect();
        let total = fields.len();
        // A short string can be guessed from its hash.
        fields.retain(|field| {
            self.has_contents || object.class.name != STRING || field.name != "hash"
        });
        let slots = fields.iter().take(MAX_FIELDS).map(|field| Slot {
            offset: field.offset.into(),
            name: [if field.is_static { "static " } else { "" }, &shown(&field.name)].concat(),
            element: field.element,
        });
        (slots.collect(), total)
    }

    fn slot(&mut self, object: &Oop<'_>, slot: Slot, log: &mut DamageLog) -> Shared {
        let Slot { offset, name, element } = slot;
        let (value, pointer) = match log.salvage(object.bytes.value(offset, element)) {
            Some(word) if element == BasicType::Reference => {
                (None, Some(self.pointer(Pointer(word))))
            }
            bits => (Some(Value::new(self.universe, bits, element, log).to_string()), None),
        };
        self.pool.share(&SlotView { offset, name, value, pointer })
    }

    fn root(&mut self, root: &Root, target: Offset) -> Shared {
        let word = self.universe.process.space.u64(root.slot).ok().map(Pointer);
        let coloured =
            word.filter(|&word| self.universe.heap.resolve(word) == Ok(Some(root.object)));
        let pointer = coloured.map(|word| self.pointer(word));
        self.pool.share(&RootView { slot: root.slot, kind: root.kind, target: target.0, pointer })
    }

    fn pointer(&mut self, word: Pointer) -> Shared {
        let heap = &self.universe.heap;
        let explained = Explanation::of(word, heap, Some(self.universe));
        let named = match heap.colours.uncolour(word) {
            Uncoloured::At(offset, _) => Some(offset.0),
            _ => None,
        };
        let view = PointerView {
            word,
            verdict: explained.verdict,
            named,
            target: explained.address.and_then(|address| Some(heap.offset_of(address)?.0)),
            fields: explained.fields.iter().map(|field| self.pool.share(field)).collect(),
            steps: explained.steps.iter().map(|step| self.pool.share(&step_view(step))).collect(),
        };
        self.pool.share(&view)
    }
}

fn step_view(step: &ExplainedStep) -> StepView<'_> {
    let entry = match &step.fact {
        Fact::Entry { word, fields, .. } => Some((*word, fields.as_slice())),
        _ => None,
    };
    StepView { title: step.fact.title(), text: shown(&step.text), entry }
}

/// Reads each live map once. Describing the pages has reported any that are damaged.
fn marks_of(universe: &Universe, objects: &[Offset]) -> FxHashMap<Offset, bool> {
    let heap = &universe.heap;
    let wanted: FxHashSet<_> = objects.iter().collect();
    let pages = objects.iter().filter_map(|&offset| heap.page_at(offset));
    let pages: FxHashMap<_, _> = pages.map(|page| (page.start, page)).collect();
    let mut marks = FxHashMap::default();
    for map in pages.values().filter_map(|page| heap.live_map(page).ok()?) {
        let chosen = map.marks().filter(|mark| wanted.contains(&mark.offset));
        marks.extend(chosen.map(|mark| (mark.offset, mark.is_strong)));
    }
    marks
}
