//! Class loaders and classes.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::copier::{Copier, List, Lists};
use super::kept::{Kept, Part};
use super::names::{Names, Role};
use super::pools::Pools;
use crate::hotspot::Universe;
use crate::hotspot::class::Class;
use crate::hotspot::fields::Source;
use crate::profile::{FieldInfo, NamelessClasses, Process};
use crate::space::Address;

/// An instance has no more fields than this, and so no more blocks of references.
const MAX_OOP_MAPS: u64 = 1 << 16;

/// The lists of loaders and of their classes, with those that damage has made unreadable.
#[derive(Debug)]
pub(super) struct Loaders {
    pub list: List,
    /// By loader.
    pub classes: BTreeMap<Address, List>,
    /// The loader of each class.
    pub of_class: FxHashMap<Address, Address>,
}

impl Loaders {
    pub(super) fn read(process: &Process) -> Option<Self> {
        let head = process.address("ClassLoaderDataGraph::_head").ok()?;
        let list = Lists::by(process, "ClassLoaderData::_next")?.at(head);
        let first = process.offset("ClassLoaderData::_klasses").ok()?;
        let mut lists = Lists::by(process, "Klass::_next_link")?;
        let classes: BTreeMap<_, _> =
            list.nodes.iter().map(|&loader| (loader, lists.at(loader + first))).collect();
        let of_class = classes
            .iter()
            .flat_map(|(&loader, list)| list.nodes.iter().map(move |&it| (it, loader)));
        Some(Self { list, of_class: of_class.collect(), classes })
    }

    pub(super) fn copy(
        &self,
        copier: &mut Copier<'_>,
        universe: &Universe,
        kept: &Kept,
        names: &mut Names<'_>,
        pools: &mut Pools,
    ) {
        let has_loader = |loader| kept.has(Part::Loader(loader));
        let has_class = |klass| kept.has(Part::Class(klass));
        for (&loader, classes) in self.classes.iter().filter(|it| has_loader(*it.0)) {
            copier.structure(loader, "ClassLoaderData");
            copier.member(loader, "ClassLoaderData::_has_class_mirror_holder", 1);
            for &klass in classes.nodes.iter().filter(|&&klass| has_class(klass)) {
                copy_klass(copier, klass, names);
                if let Some(class) = universe.classes.at(klass).filter(|it| !it.is_array()) {
                    copy_fields(copier, universe, class, names, pools);
                }
            }
            copier.relink(classes, has_class);
        }
        copier.relink(&self.list, has_loader);
    }
}

/// The classes without which `class` cannot be read: its superclass, that of its elements, and
/// those of its flat fields.
pub(super) fn needed_by(universe: &Universe, class: &Class) -> Vec<Address> {
    let process = &universe.process;
    let pointer = |name| process.pointer(class.address, name).ok();
    let mut needed = Vec::from_iter(pointer("Klass::_super"));
    if class.is_array() {
        // In an array of primitives these places hold numbers, which are no class's address.
        needed.extend(
            ["ObjArrayKlass::_element_klass", "ObjArrayKlass::_bottom_klass"]
                .map(pointer)
                .into_iter()
                .flatten(),
        );
    } else {
        let sources = universe.classes.field_sources(class).into_iter();
        needed.extend(sources.filter_map(|it| process.space.pointer(it.value_class_slot?).ok()));
    }
    needed
}

fn copy_klass(copier: &mut Copier<'_>, klass: Address, names: &mut Names<'_>) -> Option<()> {
    let process = copier.process;
    // The address of its C++ vtable, by which some decoders tell what kind of class it is.
    copier.number(klass, 8);
    let helper = process.space.i32(copier.place(klass, "Klass::_layout_helper")?).ok()?;
    let name = process.pointer(klass, "Klass::_name").ok()?;
    let second = process.space.u8(name + process.offset("Symbol::_body").ok()? + 1);
    copier.structure(
        klass,
        match second {
            _ if helper >= 0 => "InstanceKlass",
            Ok(b'L' | b'[') => "ObjArrayKlass",
            _ => "ArrayKlass",
        },
    );
    if let NamelessClasses::Hidden(flag) = process.profile.hotspot.nameless_classes {
        copier.member(klass, flag.member, 4);
    }
    names.copy(copier, copier.place(klass, "Klass::_name")?, Role::Class);
    if helper < 0 {
        return None;
    }
    if let Some(members) = copier.pointer(klass, "InstanceKlass::_adr_value_klass_members") {
        copier.structure(members, "ValueKlass::Members");
    }
    let count = |name| process.space.u32(copier.place(klass, name)?).ok().map(u64::from);
    let tables = count("Klass::_vtable_len")? + count("InstanceKlass::_itable_len")?;
    let maps = count("InstanceKlass::_nonstatic_oop_map_size").filter(|&it| it <= MAX_OOP_MAPS)?;
    copier.bytes((klass + process.size_of("InstanceKlass").ok()?).word(tables), 8 * maps)
}

fn copy_fields(
    copier: &mut Copier<'_>,
    universe: &Universe,
    class: &Class,
    names: &mut Names<'_>,
    pools: &mut Pools,
) -> Option<()> {
    let process = copier.process;
    let pool = pools.at(process.pointer(class.address, "InstanceKlass::_constants").ok()?, class);
    let (member, element_bytes) = match process.profile.hotspot.field_info {
        FieldInfo::Records => ("InstanceKlass::_fields", 2),
        FieldInfo::Stream => ("InstanceKlass::_fieldinfo_stream", 1),
    };
    copier.pointer(class.address, member).and_then(|list| copier.array(list, element_bytes));
    for source in universe.classes.field_sources(class) {
        let Source { name, descriptor, is_injected, value_class_slot } = source;
        value_class_slot.and_then(|slot| copier.number(slot, 8));
        if is_injected {
            let symbols = process.address("Symbol::_vm_symbols[0]").ok()?;
            names.copy(copier, symbols.word(name.into()), Role::JdkMember);
            names.copy(copier, symbols.word(descriptor.into()), Role::Descriptor);
        } else {
            pool.name(name as u16, Role::Member);
            pool.name(descriptor as u16, Role::Descriptor);
        }
    }
    Some(())
}
