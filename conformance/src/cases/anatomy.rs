//! The parts of a sound core, so that damage can be aimed at each kind of structure alike.
//!
//! Most bytes of a core are names and padding. A fuzzer that picks a part first, and then one of its
//! places, hits the one length of a table as often as all of its entries together.

use std::collections::{BTreeMap, HashMap, HashSet};

use zgc_agent::report::{Hex, Report, Section};
use zgc_agent::{Jvm, Options, VmField, VmTables, VmType};

use super::Wound;

/// Bytes that are taken for a structure that vmStructs does not describe.
const UNTYPED_BYTES: u64 = 128;
/// Structures are followed this far past the last one whose type is known.
const MAX_UNTYPED_DEPTH: usize = 4;
/// No fixture maps this address.
const UNMAPPED: u64 = 0x5a5a_5a5a_5000;
const PROGRAM_HEADER_BYTES: usize = 56;

/// Where one value is.
#[derive(Clone, Copy, Debug)]
struct Place {
    file_offset: usize,
    width: u8,
    value: u64,
    /// The address of the structure that it is in.
    owner: u64,
}

/// The places of a sound core that are worth damaging, by the part that each belongs to.
#[derive(Debug)]
pub struct Anatomy {
    /// In the order of their names. None is empty.
    parts: Vec<(String, Vec<Place>)>,
}

impl Anatomy {
    /// Takes apart the core of a fixture.
    pub fn of(core: &[u8]) -> Self {
        let mut survey =
            Survey { core, loads: Vec::new(), parts: BTreeMap::new(), taken: HashSet::new() };
        survey.headers();
        if let Ok(jvm) = Jvm::from_bytes(core.to_vec(), &Options::default()) {
            let sections = [Section::Roots, Section::Objects, Section::Classes];
            let report = jvm.report(&sections).unwrap_or_default();
            survey.objects(&report);
            survey.frames(&jvm);
            survey.structures(&jvm, &report);
        }
        survey.rest();
        Self { parts: survey.parts.into_iter().collect() }
    }

    /// The wound that any three numbers choose: a part, one of its places, and a wrong value.
    pub fn wound(&self, part: u32, place: u32, change: u32) -> Option<Wound> {
        let (name, places) = self.parts.get((part as usize).checked_rem(self.parts.len())?)?;
        let Place { file_offset, width, value: old, owner } = places[place as usize % places.len()];
        let (bits, detail) = (8 * u32::from(width), u64::from(change / 16));
        let all = u64::MAX >> (64 - bits);
        let new = match change % 16 {
            0 => 0,
            1 => all,
            2 => all >> 1,
            3 => 1 << (detail % u64::from(bits)),
            4 => old.wrapping_add(1),
            5 => old.wrapping_sub(1),
            6 => old.wrapping_add(detail % 32 * 8).wrapping_sub(128),
            7 | 8 => old ^ 1 << (detail % u64::from(bits)),
            9 => old ^ (detail & 0xff) << ((detail >> 8) % u64::from(width) * 8),
            10 => old ^ detail.wrapping_mul(0x9e37_79b9_7f4a_7c15) << 32,
            11 => UNMAPPED,
            // These make cycles, and pointers to the wrong thing.
            12 => owner,
            13 | 14 => places[detail as usize % places.len()].value,
            _ => self.parts[detail as usize % self.parts.len()].1[0].value,
        } & all;
        let (file_offset, new) = (Hex(file_offset as u64), if new == old { old ^ 1 } else { new });
        let (part, old, new) = (name.clone(), Hex(old), Hex(new));
        Some(Wound { part, place, change, file_offset, width, old, new })
    }

    /// The same wound in this core, which may be of a smaller heap.
    pub(super) fn counterpart(&self, wound: &Wound) -> Option<Wound> {
        let part = self.parts.iter().position(|part| part.0 == wound.part)?;
        self.wound(part as u32, wound.place, wound.change)
    }
}

struct Survey<'a> {
    core: &'a [u8],
    /// The address, the file offset and the length of each segment.
    loads: Vec<[u64; 3]>,
    parts: BTreeMap<String, Vec<Place>>,
    /// The file offsets that have a place. The first name that one gets is the best.
    taken: HashSet<usize>,
}

impl Survey<'_> {
    fn read(&self, file_offset: usize, width: u8) -> Option<u64> {
        let bytes = self.core.get(file_offset..)?.get(..width.into())?;
        Some(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    fn locate(&self, address: u64) -> Option<usize> {
        let load = self.loads.iter().find(|[start, _, len]| address.wrapping_sub(*start) < *len);
        load.map(|[start, offset, _]| offset.wrapping_add(address - start) as usize)
    }

    /// Gives the value, if the place is new.
    fn add_in_file(
        &mut self,
        part: &str,
        file_offset: usize,
        width: u8,
        owner: u64,
    ) -> Option<u64> {
        let value = self.read(file_offset, width).filter(|_| self.taken.insert(file_offset))?;
        let places = self.parts.entry(part.to_owned()).or_default();
        places.push(Place { file_offset, width, value, owner });
        Some(value)
    }

    fn add(&mut self, part: &str, owner: u64, offset: u64, width: u8) -> Option<u64> {
        self.add_in_file(part, self.locate(owner.wrapping_add(offset))?, width, owner)
    }

    /// Adds the words in `bytes` at `owner` that are in use, and gives their values.
    fn add_words(&mut self, part: &str, owner: u64, bytes: u64) -> Vec<u64> {
        let word = |offset| {
            let at = self.locate(owner.wrapping_add(offset))?;
            self.read(at, 8).filter(|&word| is_in_use(word))?;
            self.add_in_file(part, at, 8, owner)
        };
        (0..bytes).step_by(8).filter_map(word).collect()
    }

    fn headers(&mut self) -> Option<()> {
        const PT_LOAD: u64 = 1;
        let first = self.add_in_file("the ELF header", 32, 8, 0)? as usize;
        let count = self.add_in_file("the ELF header", 56, 2, 0)? as usize;
        for (offset, width) in [(4, 1), (5, 1), (16, 2), (18, 2), (54, 2)] {
            self.add_in_file("the ELF header", offset, width, 0);
        }
        for at in (0..count).map(|index| first.saturating_add(index * PROGRAM_HEADER_BYTES)) {
            let kind = self.add_in_file("a segment's type", at, 4, 0)?;
            let offset = self.add_in_file("a segment's offset", at + 8, 8, 0)?;
            let address = self.add_in_file("a segment's address", at + 16, 8, 0)?;
            let len = self.add_in_file("a segment's size", at + 32, 8, 0)?;
            if kind == PT_LOAD {
                self.loads.push([address, offset, len]);
                continue;
            }
            for at in (offset as usize..offset.saturating_add(len) as usize).step_by(4) {
                if self.read(at, 4)? != 0 {
                    self.add_in_file("a note", at, 4, 0);
                }
            }
        }
        Some(())
    }

    fn objects(&mut self, report: &Report) {
        for root in report.roots.iter().flatten() {
            let kind = serde_json::json!(root.kind);
            self.add(&format!("a root of the kind {kind}"), root.slot.0, 0, 8);
        }
        for object in report.objects.iter().flatten() {
            let at = object.address.0;
            for reference in &object.references {
                self.add("a reference in an object", at, reference.offset, 8);
            }
            let (head, body) = match object.class.as_str() {
                "java.lang.Class" => ("an object's header", "a mirror"),
                "jdk.internal.vm.StackChunk" => ("an object's header", "a stack chunk"),
                name if name.starts_with('[') => ("an array's header", "an array's contents"),
                _ => ("an object's header", "an object's fields"),
            };
            (0..4).for_each(|half| _ = self.add(head, at, 4 * half, 4));
            self.add_words(body, at, object.size.0.min(16 * UNTYPED_BYTES));
        }
    }

    fn frames(&mut self, jvm: &Jvm) {
        let Ok(threads) = jvm.threads() else { return };
        for frame in threads.iter().flat_map(|thread| &thread.frames) {
            let start = frame.address.0.wrapping_sub(16);
            let words = self.add_words(&format!("a frame ({})", frame.kind), start, UNTYPED_BYTES);
            self.follow_untyped("a frame", words);
        }
    }

    /// Follows the typed pointers of vmStructs, from its static members and from what the agent finds.
    fn structures(&mut self, jvm: &Jvm, report: &Report) {
        let types = Types::new(jvm.vm_tables());
        let classes = report.classes.iter().flatten().map(|it| (it.address.0, "InstanceKlass"));
        let tables = jvm.heap().forwarding().map(|table| (table.descriptor.0, "ZForwarding"));
        let mut waiting: Vec<_> = classes.chain(tables).collect();
        waiting.extend(jvm.heap().pages().iter().map(|page| (page.descriptor().0, "ZPage")));

        let mut untyped = Vec::new();
        let statics = jvm.vm_tables().fields.iter().filter_map(|it| Some((it.address?.0, it)));
        let mut members: Vec<_> = statics.map(|(at, field)| (at, 0, field)).collect();
        let (mut seen, mut bodies) = (HashSet::new(), Vec::new());
        while !(members.is_empty() && waiting.is_empty()) {
            for (at, name) in waiting.drain(..).filter(|it| seen.insert(*it)) {
                members.extend(types.members(name).map(|(offset, field)| (at, offset, field)));
                bodies.push((at, name));
            }
            for (owner, offset, field) in members.drain(..) {
                let (ty, part) = (type_of(field), format!("{}::{}", field.owner, field.name));
                let size = types.by_name.get(ty).map_or(8, |ty| ty.size);
                if size > 8 {
                    waiting.push((owner.wrapping_add(offset), ty));
                } else if let Some(value) = self.add(&part, owner, offset, size.max(1) as u8) {
                    match ty.strip_suffix('*').filter(|it| types.fields.contains_key(it)) {
                        Some(target) if self.locate(value).is_some() => {
                            waiting.push((value, target))
                        }
                        _ => untyped.push((part, vec![value])),
                    }
                }
            }
        }
        // Tables such as a pool's entries and a class's oop maps trail their structure.
        for (at, name) in bodies {
            let bytes = types.by_name.get(name).map_or(0, |ty| ty.size) + UNTYPED_BYTES;
            let part = format!("the rest of {name}");
            let words = self.add_words(&part, at, bytes);
            untyped.push((name.to_owned(), words));
        }
        untyped.into_iter().for_each(|(origin, words)| self.follow_untyped(&origin, words));
    }

    fn follow_untyped(&mut self, origin: &str, mut words: Vec<u64>) {
        let part = format!("what {origin} leads to");
        for _ in 0..MAX_UNTYPED_DEPTH {
            words =
                words.iter().flat_map(|at| self.add_words(&part, at & !7, UNTYPED_BYTES)).collect();
        }
    }

    /// The words that nothing has led to, by segment.
    fn rest(&mut self) {
        let mut offsets = HashSet::new();
        for [address, offset, len] in self.loads.clone() {
            if !offsets.insert(offset) {
                continue;
            }
            let bytes = self.core.get(offset as usize..).unwrap_or_default();
            let words = (0..len / 8).zip(bytes.as_chunks().0);
            let part = format!("the memory from {:#x}", address >> 32 << 32);
            for (index, _) in words.filter(|(_, word)| is_in_use(u64::from_le_bytes(**word))) {
                self.add_in_file(&part, (offset + 8 * index) as usize, 8, address);
            }
        }
    }
}

/// Zeros may be shared by many segments, and text is hit through its length and its address.
fn is_in_use(word: u64) -> bool {
    word != 0 && !word.to_le_bytes().iter().all(|byte| *byte == 0 || byte.is_ascii_alphabetic())
        || (1..256).contains(&word)
}

fn type_of(field: &VmField) -> &str {
    field.type_name.as_deref().unwrap_or_default().trim_start_matches("const ")
}

struct Types<'a> {
    by_name: HashMap<&'a str, &'a VmType>,
    /// By owner, with their offsets.
    fields: HashMap<&'a str, Vec<(u64, &'a VmField)>>,
}

impl<'a> Types<'a> {
    fn new(tables: &'a VmTables) -> Self {
        let mut fields = HashMap::<_, Vec<_>>::new();
        for field in &tables.fields {
            if let Some(offset) = field.offset {
                fields.entry(field.owner.as_str()).or_default().push((offset, field));
            }
        }
        Self { by_name: tables.types.iter().map(|ty| (ty.name.as_str(), ty)).collect(), fields }
    }

    /// With those of its bases. JDK 21 spells the types of single-generation ZGC with an X.
    fn members(&self, name: &'a str) -> impl Iterator<Item = (u64, &'a VmField)> {
        const MAX_BASES: usize = 16;
        let respelled = self.by_name.get(&*name.replacen('Z', "X", 1)).map(|ty| ty.name.as_str());
        let first = if self.fields.contains_key(name) { Some(name) } else { respelled };
        let base = |name: &&str| self.by_name.get(name)?.superclass.as_deref();
        let lineage = std::iter::successors(first, base).take(MAX_BASES);
        lineage.filter_map(|name| self.fields.get(name)).flatten().copied()
    }
}
