//! How HotSpot's classes, code, threads and roots differ between releases.

use super::names::Names;
use crate::damage::Decoded;
use crate::space::{Address, AddressSpace};
use crate::vmstructs::missing;

/// The differences outside the collector. A part that fails does not hide the collector's view.
#[derive(Debug)]
pub(crate) struct HotSpot {
    pub header: Decoded<HeaderKind>,
    pub object_alignment: Decoded<u32>,
    /// The lowest byte that a packed integer may have.
    pub lowest_packed_byte: u8,
    pub field_info: FieldInfo,
    pub value_objects: Option<ValueObjects>,
    pub nameless_classes: NamelessClasses,
    /// Whether its histogram ends the name of a module without a version in `@`.
    pub shows_empty_version: bool,
    pub source_file: SourceFile,
    pub bootstrap_methods: BootstrapMethods,
    pub resolved_references: ResolvedReferences,
    /// Whether a constant pool's cache has entries of one type behind it.
    pub has_inline_cache_entries: bool,
    /// Those of its arrays that it has: what they are for, their member, and their entries' type.
    pub cache_arrays: Vec<(&'static str, &'static str, &'static str)>,
    /// The numbers at which it has put bytecodes among the fast ones. Each is like the one before.
    pub added_bytecodes: &'static [u8],
    pub nmethod_data: NmethodData,
    /// The members that name where a deoptimised frame returns to.
    pub deopt_handlers: &'static [&'static str],
    pub thread_list: ThreadList,
    pub thread_states: Decoded<Vec<(u32, Activity)>>,
    /// The members of a `JavaThread` that hold a reference themselves, and not through a handle.
    pub thread_oops: Vec<&'static str>,
    pub has_lock_stack: bool,
    pub has_continuations: bool,
    pub global_handles: GlobalHandles,
    /// The static variables that are exported as references, if the VM keeps any in variables.
    pub static_oops: Option<Vec<Address>>,
    /// Whether a class loader, with its classes and their compiled code, can become garbage.
    pub unloads_classes: bool,
}

/// Where an object's header has its class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HeaderKind {
    /// In the top of the mark word.
    Compact,
    /// In 32 bits after the mark word.
    Narrow,
    /// In 64 bits after the mark word.
    Wide,
}

/// How an `InstanceKlass` lists its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FieldInfo {
    /// Six 16-bit words for each.
    Records,
    /// UNSIGNED5 integers.
    Stream,
}

/// The numbers that the JVM does not export, where a value object can lie flat in a field or an
/// array, and be passed as its fields.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ValueObjects {
    /// These two are in an array's layout helper.
    pub flat_array_tag: i32,
    pub null_free_bit: u32,
    /// In an nmethod's flags: it may extend its frame, to unpack its arguments.
    pub stack_repair_bit: u32,
}

/// The classes that no loader knows by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NamelessClasses {
    /// The JVM adds the address to the name when it prints it.
    Anonymous,
    /// The address is part of the name.
    Hidden(HiddenFlag),
}

/// The bit that marks a hidden class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct HiddenFlag {
    pub member: &'static str,
    pub bit: u32,
}

/// Who has the index of a class's source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SourceFile {
    InClass,
    InPool,
}

/// Who has the objects that a constant pool has resolved to, and the map to their entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ResolvedReferences {
    InPool,
    InCache,
}

/// Where a constant pool has its bootstrap methods, and the 32-bit position of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BootstrapMethods {
    /// One array opens with the positions.
    Operands,
    TwoArrays,
}

/// Where an nmethod has its tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NmethodData {
    /// All behind its code.
    Embedded,
    /// The debug information lies outside the code cache.
    ImmutableOutside,
    /// So do the relocations and the metadata.
    MutableOutside,
}

/// How the VM lists its Java threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ThreadList {
    Linked,
    Array,
}

/// What a thread was doing when the core was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activity {
    /// Blocked, or in native code: its Java frames stand still.
    AtRest,
    /// In the VM or between states, where it may be in the middle of changing its frames.
    InVm,
    /// In Java code, at any instruction.
    InJava,
}

/// The OopStorages that are roots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GlobalHandles {
    JniOnly,
    /// The VM lists all in one array, and its own histogram counts what the weak ones hold.
    StorageSet,
}

const CACHE_ARRAYS: [(&str, &str, &str); 3] = [
    ("fields", "ConstantPoolCache::_resolved_field_entries", "ResolvedFieldEntry"),
    ("methods", "ConstantPoolCache::_resolved_method_entries", "ResolvedMethodEntry"),
    ("call sites", "ConstantPoolCache::_resolved_indy_entries", "ResolvedIndyEntry"),
];

/// Releases have moved these into handles, or dropped them, one by one.
const MAYBE_THREAD_OOPS: [&str; 2] =
    ["JavaThread::_threadObj", "JavaThread::_pending_async_exception"];
const THREAD_OOPS: [&str; 3] = [
    "JavaThread::_vm_result_oop",
    "JavaThread::_exception_oop",
    "ThreadShadow::_pending_exception",
];

impl HotSpot {
    pub(super) fn new(release: u32, names: &Names, space: &AddressSpace) -> Self {
        let flag = |name| names.structs.flag(name).ok_or_else(|| missing("flag", name));
        let is_on = |name| -> Decoded<bool> { Ok(space.u8(flag(name)?)? != 0) };
        let header = || {
            Ok(if release >= 24 && is_on("UseCompactObjectHeaders")? {
                HeaderKind::Compact
            } else if release >= 27 || is_on("UseCompressedClassPointers")? {
                HeaderKind::Narrow
            } else {
                HeaderKind::Wide
            })
        };
        let moved = MAYBE_THREAD_OOPS.into_iter().filter(|name| names.type_of(name) == Some("oop"));
        Self {
            header: header(),
            object_alignment: flag("ObjectAlignmentInBytes").and_then(|at| Ok(space.u32(at)?)),
            lowest_packed_byte: u8::from(release >= 20),
            field_info: if release < 21 { FieldInfo::Records } else { FieldInfo::Stream },
            value_objects: (release >= 28).then_some(ValueObjects {
                flat_array_tag: -6,
                null_free_bit: 27,
                stack_repair_bit: 4,
            }),
            nameless_classes: match release {
                ..15 => NamelessClasses::Anonymous,
                15..24 => {
                    NamelessClasses::Hidden(HiddenFlag { member: "Klass::_access_flags", bit: 26 })
                }
                24.. => NamelessClasses::Hidden(HiddenFlag {
                    member: "Klass::_misc_flags._flags",
                    bit: 0,
                }),
            },
            shows_empty_version: release == 11,
            source_file: match names.exports("InstanceKlass::_source_file_name_index") {
                true => SourceFile::InClass,
                false => SourceFile::InPool,
            },
            resolved_references: match names.exports("ConstantPool::_resolved_references") {
                true => ResolvedReferences::InPool,
                false => ResolvedReferences::InCache,
            },
            bootstrap_methods: match names.exports("ConstantPool::_bsm_entries") {
                // They came with JDK 26, and with an update of 25.
                true => BootstrapMethods::TwoArrays,
                false => BootstrapMethods::Operands,
            },
            has_inline_cache_entries: names.exports("ConstantPoolCache::_length"),
            cache_arrays: CACHE_ARRAYS.into_iter().filter(|array| names.exports(array.1)).collect(),
            added_bytecodes: match release {
                ..28 => &[],
                28.. => &[204, 213],
            },
            nmethod_data: match release {
                ..23 => NmethodData::Embedded,
                23..25 => NmethodData::ImmutableOutside,
                25.. => NmethodData::MutableOutside,
            },
            deopt_handlers: match release {
                ..26 => &["nmethod::_deopt_handler_offset", "nmethod::_deopt_mh_handler_offset"],
                26.. => &["nmethod::_deopt_handler_entry_offset"],
            },
            thread_list: match names.exports("Threads::_thread_list") {
                true => ThreadList::Linked,
                false => ThreadList::Array,
            },
            thread_states: thread_states(names),
            thread_oops: moved.chain(THREAD_OOPS).collect(),
            has_lock_stack: release >= 21,
            has_continuations: release >= 19,
            global_handles: match release {
                ..14 => GlobalHandles::JniOnly,
                14.. => GlobalHandles::StorageSet,
            },
            static_oops: (release < 16).then(|| names.structs.static_oops().collect()),
            // A table of flags that is cut down to the essentials leaves the default, which is on.
            unloads_classes: release >= 12 && is_on("ClassUnloading").unwrap_or(true),
        }
    }
}

/// The value of each `JavaThreadState`. Releases have dropped some, and renumbered the rest.
fn thread_states(names: &Names) -> Decoded<Vec<(u32, Activity)>> {
    for essential in ["_thread_in_Java", "_thread_in_native", "_thread_blocked"] {
        names.structs.constant(essential)?;
    }
    let states = names.structs.ints_from("_thread_").map(|(name, value)| {
        let activity = match &*name {
            "in_native" | "blocked" => Activity::AtRest,
            "in_Java" | "in_Java_trans" => Activity::InJava,
            _ => Activity::InVm,
        };
        (value as u32, activity)
    });
    Ok(states.collect())
}
