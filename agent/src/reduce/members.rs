//! The members of the VM's structures that vmStructs shows to be numbers or addresses.
//!
//! No structure is copied whole, because its padding holds whatever `malloc` left there.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::space::Address;
use crate::vmstructs::{VmField, VmTables, VmType};

/// Of bases and embedded structures together. It ends a cyclic hierarchy.
const MAX_DEPTH: usize = 12;
/// Of one type. A `JavaThread` has about 50.
const MAX_MEMBERS: usize = 512;

/// The types whose static numbers describe memory. The others count arguments, seed hashes or
/// describe the machine.
const NUMBER_OWNERS: [&str; 9] = [
    "Abstract_VM_Version",
    "CollectedHeap",
    "CompressedKlassPointers",
    "CompressedOops",
    "ThreadLocalAllocBuffer",
    "Universe",
    "VMRegImpl",
    "ZNUMA",
    "java_lang_Class",
];
/// These lead only to what is removed, so they become null.
const REMOVED_OWNERS: [&str; 4] = ["Arguments", "PerfMemory", "ObjectSynchronizer", "JVMFlag"];
const REMOVED_MEMBERS: [&str; 4] = [
    "_features",
    "_source_debug_extension",
    "_current_pending_monitor",
    "_current_waiting_monitor",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Of so many bytes.
    Number(u64),
    Pointer,
    /// A pointer to a slot that holds a reference.
    Handle,
}

/// A member, at its distance from the start of its structure.
pub(super) type Member = (u64, Kind);

#[derive(Debug)]
pub(super) struct Members {
    types: FxHashMap<String, VmType>,
    /// By owner.
    fields: FxHashMap<String, Vec<VmField>>,
    flattened: RefCell<FxHashMap<&'static str, Rc<[Member]>>>,
    /// The static members, at their distances from address 0.
    pub statics: Vec<Member>,
}

impl Members {
    pub(super) fn new(tables: &VmTables) -> Self {
        let types = tables.types.iter().rev().map(|ty| (ty.name.clone(), ty.clone())).collect();
        let mut members =
            Self { types, fields: <_>::default(), flattened: <_>::default(), statics: Vec::new() };
        let fields = tables.fields.iter().filter(|it| !REMOVED_MEMBERS.contains(&&*it.name));
        for field in fields.clone().filter(|field| field.offset.is_some()) {
            members.fields.entry(field.owner.clone()).or_default().push(field.clone());
        }
        for field in fields.filter(|field| !REMOVED_OWNERS.contains(&&*field.owner)) {
            let (Some(Address(at)), mut found) = (field.address, Vec::new()) else { continue };
            members.add_field(field, at, MAX_DEPTH, &mut found);
            let has_numbers = NUMBER_OWNERS.contains(&&*field.owner);
            found.retain(|member| has_numbers || !matches!(member.1, Kind::Number(_)));
            members.statics.append(&mut found);
        }
        members
    }

    /// Those of the type `name`, with its bases and the structures in it.
    pub(super) fn of(&self, name: &'static str) -> Rc<[Member]> {
        let flatten = || {
            let mut found = Vec::new();
            self.add_type(name, 0, MAX_DEPTH, &mut found);
            found.into()
        };
        self.flattened.borrow_mut().entry(name).or_insert_with(flatten).clone()
    }

    fn add_type(&self, name: &str, at: u64, depth: usize, found: &mut Vec<Member>) {
        let (Some(ty), Some(depth)) = (self.types.get(name), depth.checked_sub(1)) else { return };
        for field in self.fields.get(name).into_iter().flatten() {
            let before = found.len();
            if let Some(offset) = field.offset.filter(|&it| it < ty.size && before < MAX_MEMBERS) {
                self.add_field(field, at.wrapping_add(offset), depth / 2, found);
            }
        }
        if let Some(base) = &ty.superclass {
            self.add_type(base, at, depth, found);
        }
    }

    fn add_field(&self, field: &VmField, at: u64, depth: usize, found: &mut Vec<Member>) {
        let Some(spelling) = &field.type_name else { return };
        let name = spelling.trim_start_matches("const ").trim_start_matches("volatile ");
        let is_pointer = name.trim_end_matches("const").trim_end().ends_with('*');
        match (name, self.types.get(name).or(self.types.get(spelling))) {
            ("OopHandle", _) => found.push((at, Kind::Handle)),
            _ if is_pointer || name == "address" => found.push((at, Kind::Pointer)),
            // A reference is a root, and is kept only with its object.
            (_, Some(ty)) if ty.is_oop => {}
            (_, Some(_)) if self.fields.contains_key(name) => self.add_type(name, at, depth, found),
            (_, Some(ty)) if ty.size <= 8 => found.push((at, Kind::Number(ty.size))),
            _ => {}
        }
    }
}
