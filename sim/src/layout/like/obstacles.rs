//! What the simulator cannot honour in a profile. Members that it lacks show as a fixture is written.

use std::ops::RangeInclusive;

use super::file::File;
use crate::heap::{KLASS_ALIGNMENT, LOADER_BYTES, THREAD_BYTES};
use crate::layout::profile::FLAG_TYPE_NAMES;
use crate::layout::vmstructs::Field;
use crate::layout::{Arch, Profile, Tables, between};

const MAX_TYPE_BYTES: u64 = 1 << 20;
/// The room for names in the stub of libjvm.so. Those of a real build take about 100 KiB.
const MAX_NAME_BYTES: usize = 768 << 10;

/// The types whose instances have a place of fixed size. A Klass is followed by its vtable.
const ROOM: [(&str, u64); 5] = [
    ("InstanceKlass", KLASS_ALIGNMENT - 64),
    ("ObjArrayKlass", KLASS_ALIGNMENT - 64),
    ("TypeArrayKlass", KLASS_ALIGNMENT - 64),
    ("ClassLoaderData", LOADER_BYTES),
    ("JavaThread", THREAD_BYTES),
];

/// How the names start of the constants that the simulator computes with, and what they may be.
const COMPUTED_WITH: [(&str, RangeInclusive<i32>); 4] = [
    ("ConstMethod::_has_", 0..=1 << 24),
    ("ConstMethodFlags::_misc_has_", 0..=1 << 24),
    ("FieldInfo::FieldFlags::_ff_", 0..=31),
    ("vmSymbols::SID_LIMIT", 256..=1 << 16),
];

/// How the names start of the constants whose values the simulator has built in.
const BUILT_IN: [&str; 18] = [
    "FIELDINFO_TAG_",
    "FieldInfo::access_flags_offset",
    "FieldInfo::field_slots",
    "JNIHandleBlock::",
    "JVM_CONSTANT_",
    "JavaThreadStatus::",
    "Klass::_lh_",
    "OopMapValue::",
    "T_",
    "ZGranuleSizeShift",
    "ZPageSizeSmallShift",
    "ZPageType",
    "ZPhase",
    "frame::",
    "markWord::age_shift",
    "markWord::hash_shift",
    "markWord::klass_shift",
    "markWord::lock_",
];

/// What rules a file out before its tables are built.
pub(super) fn in_file(file: &File) -> Vec<String> {
    let mut rows = Vec::new();
    let (layout, release) = (file.layout, file.jdk.feature);
    match Arch::of_elf_machine(file.elf_machine) {
        None => rows.push(format!("elf_machine is {}, which is not simulated", file.elf_machine)),
        Some(arch) if !layout.runs_on(arch) => {
            rows.push(format!("{arch} does not have the layout {layout}"));
        }
        Some(_) => {}
    }
    if !between::releases(layout).contains(&release) {
        rows.push(format!("JDK {release} does not have the layout {layout}"));
    }
    let names = (file.types.iter().flat_map(|it| it.superclass.iter().chain([&it.name])))
        .chain(file.fields.iter().flat_map(|it| it.type_name.iter().chain([&it.owner, &it.name])))
        .chain(file.int_constants.iter().map(|it| &it.name))
        .chain(file.long_constants.iter().map(|it| &it.name))
        .chain(file.flags.iter().map(|it| &it.name));
    let bytes: usize = names.map(|name| name.len() + 1).sum();
    if bytes > MAX_NAME_BYTES {
        rows.push(format!("its names take {bytes} bytes, and there is room for {MAX_NAME_BYTES}"));
    }
    let sizes = file.types.iter().filter(|ty| !(1..=MAX_TYPE_BYTES).contains(&ty.size));
    rows.extend(sizes.map(|ty| format!("the type {} has {} bytes", ty.name, ty.size)));
    let exported = file.fields.iter();
    let offsets =
        exported.filter_map(|it| Some((format!("{}::{}", it.owner, it.name), it.offset?)));
    let offsets = offsets.chain(file.unexported.clone()).filter(|&(_, at)| at > MAX_TYPE_BYTES);
    rows.extend(offsets.map(|(name, at)| format!("{name} is at offset {at}")));
    for constant in &file.int_constants {
        let (name, value) = (&constant.name, constant.value);
        let mut ranges = COMPUTED_WITH.iter().filter(|(start, _)| name.starts_with(start));
        if ranges.any(|(_, range)| !range.contains(&value)) {
            rows.push(format!("the constant {name} is {value}"));
        }
    }
    let flags = file.flags.iter().filter(|it| !FLAG_TYPE_NAMES.contains(&it.type_name.as_str()));
    rows.extend(flags.map(|it| format!("the flag {} has the type {}", it.name, it.type_name)));
    rows
}

/// `neighbours` are the tables of the layouts on either side of the build's release.
pub(super) fn in_tables(
    file: &File,
    profile: &Profile,
    tables: &Tables,
    neighbours: [&Tables; 2],
) -> Vec<String> {
    let mut rows = tables.take_misses();
    let has_flag = |name: &&str| file.flags.iter().any(|flag| flag.name == *name);
    let needed = ["UseZGC", "ObjectAlignmentInBytes"].iter().chain(profile.flags).copied();
    rows.extend(needed.filter(|it| !has_flag(it)).map(|it| format!("the flag {it} is missing")));
    let unknown = file.unexported.keys().filter(|name| tables.find(name).is_none());
    rows.extend(unknown.map(|name| format!("the unexported {name} is nothing that it writes")));
    for (name, room) in ROOM {
        let size = tables.find_type(name).map_or(0, |ty| tables.types[ty].size);
        rows.extend((size > room).then(|| format!("{name} has {size} bytes, and room for {room}")));
    }
    rows.extend(changed_constants(tables, neighbours));
    rows.extend(tables.fields.iter().filter_map(|field| misplaced(field, tables)));
    rows
}

fn changed_constants(tables: &Tables, neighbours: [&Tables; 2]) -> Vec<String> {
    let is_built_in = |name: &str| BUILT_IN.iter().any(|start| name.starts_with(start));
    let changed = |(name, value): (&str, i64)| {
        let mut known = neighbours.iter().flat_map(|it| it.constants()).filter(|it| it.0 == name);
        let (_, first) = known.next()?;
        let is_known = first == value || known.any(|it| it.1 == value);
        (!is_known).then(|| format!("the constant {name} is {value}, and can only be {first}"))
    };
    tables.constants().filter(|(name, _)| is_built_in(name)).filter_map(changed).collect()
}

/// Says why a member cannot lie where it would.
fn misplaced(field: &Field, tables: &Tables) -> Option<String> {
    let (Field { owner, name, bytes, .. }, offset) = (*field, field.offset?);
    let size = tables.types[tables.find_type(&tables.respell(owner))?].size;
    if field.exported {
        // An array that trails its owner starts at the owner's end.
        return (offset > size).then(|| format!("{owner}::{name} is at {offset} of {size} bytes"));
    }
    let clashes = |other: &&Field| {
        // Of a member without a type, only the start is known.
        let width = if other.type_name.is_some() { other.bytes } else { 1 };
        let is_holder = name.strip_prefix(other.name).is_some_and(|rest| rest.starts_with('.'));
        let overlaps = other.offset.is_some_and(|at| at < offset + bytes && offset < at + width);
        other.exported && other.owner == owner && overlaps && !is_holder
    };
    let obstacle = match tables.fields.iter().find(clashes) {
        Some(other) => format!("where {} is", other.name),
        None if offset + bytes > size => format!("and the type has {size} bytes"),
        None => return None,
    };
    Some(format!("the unexported {owner}::{name} would be at {offset}, {obstacle}"))
}
