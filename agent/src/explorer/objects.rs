//! Objects in detail: their headers and fields, and what holds them.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::pointers;
use super::pool::{Pool, Shared, shown};
use super::retention::{RetainedView, Retention};
use super::tables::Tables;
use crate::damage::DamageLog;
use crate::graph::edges::Hold;
use crate::graph::spanning::{Spanning, TRUNK};
use crate::graph::{Graph, Strength};
use crate::hotspot::Universe;
use crate::hotspot::class::{BasicType, Shape};
use crate::hotspot::flat::FlatArray;
use crate::hotspot::inheritance::Inheritance;
use crate::hotspot::oop::Oop;
use crate::output::path::{self, Link};
use crate::output::value::Value;
use crate::report::Hex;
use crate::space::Address;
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
    /// The last step of its path. Only damage leaves an object without one.
    via: Option<Via>,
    /// No strong path leads to it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    weak: bool,
    referrers: u16,
    #[serde(skip_serializing_if = "Option::is_none")]
    retained: Option<RetainedView>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Via {
    Root {
        root: Address,
    },
    Object {
        /// The offset of the object before it, and the name of that one's reference.
        holder: u64,
        name: String,
        /// That reference, which may be past the holder's own slots. The VM implies some that have none.
        #[serde(skip_serializing_if = "Option::is_none")]
        slot: Option<Shared>,
        #[serde(skip_serializing_if = "Option::is_none")]
        strength: Option<Strength>,
        /// In case the holder is left out: how many references lie between the path's trunk and
        /// this object, and the offset of the trunk's last object.
        #[serde(skip_serializing_if = "Option::is_none")]
        trunk: Option<(u32, u64)>,
    },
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

/// What is known of all the objects of one step.
#[derive(Clone, Copy)]
pub(super) struct Survey<'a> {
    pub live: &'a Graph,
    pub tables: &'a Tables<'a>,
    pub paths: &'a Spanning<'a>,
    pub retention: &'a Retention<'a>,
}

/// Describes the chosen objects of one step.
pub(super) struct Detailer<'a> {
    survey: Survey<'a>,
    universe: &'a Universe,
    chosen: &'a [Offset],
    inheritance: Inheritance<'a>,
    origins: FxHashMap<Offset, Offset>,
    /// Whether each marked object among the chosen is strongly marked.
    marks: FxHashMap<Offset, bool>,
    holds: FxHashMap<Address, Hold>,
    pool: &'a mut Pool,
    has_contents: bool,
}

impl<'a> Detailer<'a> {
    pub(super) fn new(
        survey: Survey<'a>,
        chosen: &'a [Offset],
        pool: &'a mut Pool,
        has_contents: bool,
    ) -> Self {
        let universe = survey.live.universe.as_ref();
        let (origins, marks) = (survey.tables.origins(chosen), marks_of(universe, chosen));
        let holds = survey.paths.holds(chosen.iter().map(|&it| universe.heap.address_of(it)));
        let inheritance = Inheritance::new(&universe.classes);
        Self { survey, universe, chosen, inheritance, origins, marks, holds, pool, has_contents }
    }

    /// As many of the chosen as there is room for, and their roots.
    pub(super) fn describe(
        mut self,
        ids: &BTreeMap<Offset, u32>,
        log: &mut DamageLog,
    ) -> (Vec<Shared>, Vec<Shared>) {
        let (Survey { live, paths, .. }, heap) = (self.survey, &self.universe.heap);
        let mut roots_of: FxHashMap<_, _> = (self.chosen.iter().map(|&it| heap.address_of(it)))
            .map(|address| (address, Vec::from_iter(paths.root(address))))
            .collect();
        for root in live.roots() {
            if let Some(roots) = roots_of.get_mut(&root.object)
                && roots.len() < MAX_ROOTS_PER_OBJECT
                && !roots.contains(&root)
            {
                roots.push(root);
            }
        }
        let (mut objects, mut roots) = (Vec::new(), Vec::new());
        for &offset in self.chosen {
            if !self.pool.has_room() {
                break;
            }
            let address = heap.address_of(offset);
            let Some(object) = log.salvage(self.universe.object(address)) else { continue };
            objects.push(self.object(&object, offset, ids[&offset], log));
            self.pool.count_index();
            for root in &roots_of[&address] {
                roots.push(pointers::root(live, root, self.pool, log));
                self.pool.count_index();
            }
        }
        (objects, roots)
    }

    fn object(&mut self, object: &Oop<'_>, at: Offset, id: u32, log: &mut DamageLog) -> Shared {
        let (candidates, total) = self.slots_of(object);
        let mut slots = Vec::new();
        for slot in candidates {
            if self.pool.has_room() {
                slots.push(self.slot(object, slot, log));
            }
        }
        let Survey { tables, paths, retention, .. } = self.survey;
        let from = self.origins.get(&at).map(|from| from.0);
        let view = ObjectView {
            id,
            offset: at.0,
            class: shown(&object.class.name),
            size: object.size,
            length: object.class.is_array().then_some(object.length),
            text: self.text(object, log),
            mark: self.marking(at),
            waiting: from.is_none() && tables.is_being_emptied(at),
            from,
            mark_word: log.salvage(object.bytes.u64(0)).map(Hex),
            klass: object.class.address,
            header_size: self.universe.header.size,
            hidden: total - slots.len(),
            slots,
            via: self.via(object.address, log),
            weak: !paths.is_strong(object.address),
            referrers: paths.referrer_count(object.address),
            retained: retention.of(object.address),
        };
        self.pool.share(&view)
    }

    fn via(&mut self, address: Address, log: &mut DamageLog) -> Option<Via> {
        let (universe, paths) = (self.universe, self.survey.paths);
        if let Some(root) = paths.root(address) {
            return Some(Via::Root { root: root.slot });
        }
        let (holder, hold) =
            (universe.object(paths.holder(address)?).ok()?, *self.holds.get(&address)?);
        let name = match path::link(universe, &self.inheritance, &holder, hold, log) {
            Link::Field(name) => shown(&name),
            link => shown(&link.to_string()),
        };
        // A stack chunk may keep its colour apart from its slots.
        let is_coloured = |offset| {
            let word = holder.bytes.u64(offset).ok().map(Pointer);
            word.is_some_and(|word| universe.heap.resolve(word) == Ok(Some(address)))
        };
        let slot = match hold {
            Hold::Slot(offset) if is_coloured(offset) => {
                let slot = Slot { offset, name: name.clone(), element: BasicType::Reference };
                Some(self.slot(&holder, slot, log))
            }
            _ => None,
        };
        let (position, offset_of) = (paths.position(address), |it| universe.heap.offset_of(it));
        let beyond = position.depth.checked_sub(TRUNK + 1).filter(|&between| between > 0);
        Some(Via::Object {
            holder: offset_of(holder.address)?.0,
            name,
            slot,
            strength: Some(Strength::of(&holder, hold)).filter(|&it| it != Strength::Strong),
            trunk: beyond.zip(offset_of(position.trunk_end).map(|it| it.0)),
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
                (None, Some(pointers::pointer(self.universe, Pointer(word), self.pool)))
            }
            bits => (Some(Value::new(self.universe, bits, element, log).to_string()), None),
        };
        self.pool.share(&SlotView { offset, name, value, pointer })
    }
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
