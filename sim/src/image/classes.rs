//! Class loader data, Klasses, and the VM's pointers to the classes that it knows by name.

use super::encoding::modified_utf8;
use super::process::Process;
use crate::heap::{
    Array, BasicType, Class, ClassId, Instance, LOADER_BYTES, LayoutKind, Loader, LoaderState,
    ReferenceKind, Refinement, Shape,
};
use crate::layout::profile::{HiddenClasses, ReferenceTypes};

/// Words in every vtable, for the methods of `java.lang.Object`, and in an empty itable.
const VTABLE_WORDS: u64 = 5;
const ITABLE_WORDS: u64 = 2;
const ACC_PUBLIC_SUPER: u32 = 0x21;
/// The flags of a value class. The bit of `ACC_SUPER` now says that a class has identity.
const ACC_PUBLIC_FINAL: u32 = 0x11;

/// Text in the name of an exported static, and the class that the static points at.
const WELL_KNOWN: &[(&str, &str)] = &[
    ("::Object_klass_knum", "java/lang/Object"),
    ("::String_klass_knum", "java/lang/String"),
    ("::Class_klass_knum", "java/lang/Class"),
    ("::ClassLoader_klass_knum", "java/lang/ClassLoader"),
    ("::System_klass_knum", "java/lang/System"),
    ("::Thread_klass_knum", "java/lang/Thread"),
    ("::ThreadGroup_klass_knum", "java/lang/ThreadGroup"),
    ("::Thread_FieldHolder_klass_knum", "java/lang/Thread$FieldHolder"),
    ("::MethodHandle_klass_knum", "java/lang/invoke/MethodHandle"),
    ("_boolArrayKlassObj", "[Z"),
    ("_byteArrayKlassObj", "[B"),
    ("_charArrayKlassObj", "[C"),
    ("_shortArrayKlassObj", "[S"),
    ("_intArrayKlassObj", "[I"),
    ("_longArrayKlassObj", "[J"),
    ("_singleArrayKlassObj", "[F"),
    ("_doubleArrayKlassObj", "[D"),
];

impl<'a> Process<'a> {
    pub(super) fn write_classes(&mut self) {
        let heap = self.heap;
        let newest = heap.loaders.iter().fold(0, |next, loader| {
            let this = self.write_loader(loader, next);
            if loader.state == LoaderState::Unlinked { next } else { this }
        });
        self.set_static("ClassLoaderDataGraph::_head", newest);
        self.set_static_if_present(
            "ClassLoaderData::_the_null_class_loader_data",
            heap.bases.loaders,
        );
        let empty = self.new_pointer_array(&[]);
        heap.classes.iter().for_each(|class| self.write_class(class, empty));
        self.link_subclasses();
        self.write_well_known_classes();
        self.write_mirror_offsets();
        let class_space = self.write_archive()..heap.class_space_end();
        let loaders =
            heap.loaders.iter().map(|loader| loader.address..loader.address + LOADER_BYTES);
        self.memory.map_anonymous(loaders.chain([class_space]));
    }

    /// The address of the `Symbol` for `text`.
    pub(super) fn symbol(&mut self, text: &'a str) -> u64 {
        const PERMANENT: u16 = u16::MAX;
        if let Some(&symbol) = self.symbols.get(text) {
            return symbol;
        }
        let (bytes, body) = (modified_utf8(text), self.tables.offset("Symbol::_body"));
        let symbol = self.c_heap.take(body + bytes.len() as u64);
        self.set_any(symbol, &["Symbol::_hash_and_refcount", "Symbol::_refcount"], PERMANENT);
        self.set(symbol, "Symbol::_length", bytes.len() as u64);
        self.memory.put(symbol + body, &bytes);
        self.symbols.insert(text, symbol);
        symbol
    }

    /// The address of a Klass, or null.
    pub(super) fn klass(&self, class: Option<ClassId>) -> u64 {
        class.map_or(0, |id| self.heap.class(id).address)
    }

    /// Writes a `ClassLoaderData` in front of `next`, and gives its address.
    fn write_loader(&mut self, loader: &Loader, next: u64) -> u64 {
        let this = loader.address;
        let newest = loader.classes.iter().fold(0, |next, &class| {
            let klass = self.klass(Some(class));
            self.set(klass, "Klass::_next_link", next);
            klass
        });
        self.set(this, "ClassLoaderData::_klasses", newest);
        self.set(this, "ClassLoaderData::_next", next);
        self.set(this, "ClassLoaderData::_class_loader", self.handle(loader.object));
        let flag = ["ClassLoaderData::_has_class_mirror_holder", "ClassLoaderData::_is_anonymous"];
        self.set_any(this, &flag, loader.holds_hidden_class);
        this
    }

    fn write_class(&mut self, class: &'a Class, empty_array: u64) {
        let (this, name) = (class.address, self.symbol(&class.symbol));
        self.set(this, "Klass::_name", name);
        self.set(this, "Klass::_super", self.klass(class.superclass));
        self.set(this, "Klass::_secondary_supers", empty_array);
        self.set(this, "Klass::_java_mirror", self.handle(class.mirror));
        self.set(
            this,
            "Klass::_class_loader_data",
            self.heap.loaders[class.loader.0 as usize].address,
        );
        self.set(this, "Klass::_vtable_len", VTABLE_WORDS);
        self.set_if_present(this, "Klass::_access_flags", ACC_PUBLIC_SUPER);
        match &class.shape {
            Shape::Instance(instance) => self.write_instance_klass(class, instance, empty_array),
            Shape::Array(array) => self.write_array_klass(class, array),
        }
    }

    /// Says which C++ class a Klass is of: by its vtable, and by its kind where that is exported.
    fn set_kind(&mut self, klass: u64, cpp_class: &str) {
        self.set_vtable(klass, cpp_class);
        if self.tables.has("Klass::_kind") {
            let kind = self.tables.int(&format!("Klass::KlassKind::{cpp_class}Kind"));
            self.set(klass, "Klass::_kind", kind as u32);
        }
    }

    fn write_instance_klass(&mut self, class: &'a Class, instance: &'a Instance, empty_array: u64) {
        const SLOW_PATH: u32 = 1;
        let this = class.address;
        let is_mirror = this == self.klass(Some(ClassId::CLASS));
        let is_chunk = this == self.klass(self.heap.chunk_class);
        // Only the library's loaders extend `ClassLoader`, and those directly.
        let mut family = class.superclass.map(|id| self.heap.class(id)).into_iter().chain([class]);
        let is_loader = family.any(|class| class.symbol == "java/lang/ClassLoader");
        let cpp_class = match instance.reference_kind {
            _ if is_mirror => "InstanceMirrorKlass",
            _ if instance.value.is_some() => "ValueKlass",
            _ if is_loader => "InstanceClassLoaderKlass",
            _ if is_chunk => "InstanceStackChunkKlass",
            Some(_) => "InstanceRefKlass",
            None => "InstanceKlass",
        };
        self.set_kind(this, cpp_class);
        self.set(
            this,
            "Klass::_layout_helper",
            instance.size | if is_mirror || is_chunk { SLOW_PATH } else { 0 },
        );
        let access = if instance.value.is_some() { ACC_PUBLIC_FINAL } else { ACC_PUBLIC_SUPER };
        self.set_if_present(this, "InstanceKlass::_access_flags", access);
        self.set(this, "InstanceKlass::_array_klasses", self.klass(class.array_class));
        self.set(this, "InstanceKlass::_local_interfaces", empty_array);
        self.set(this, "InstanceKlass::_transitive_interfaces", empty_array);
        self.set(this, "InstanceKlass::_inner_classes", empty_array);
        self.set_if_present(this, "InstanceKlass::_nest_members", empty_array);
        self.set(this, "InstanceKlass::_itable_len", ITABLE_WORDS);
        self.set(this, "InstanceKlass::_static_field_size", instance.static_size / 8);
        self.set(this, "InstanceKlass::_static_oop_field_count", instance.static_references);
        let field_words = (instance.size - self.heap.header.size()).div_ceil(8);
        self.set(this, "InstanceKlass::_nonstatic_field_size", field_words);
        self.set(this, "InstanceKlass::_reference_type", self.reference_type(class, instance));
        let initialized = self.tables.int("InstanceKlass::fully_initialized") as u32;
        self.set(this, "InstanceKlass::_init_state", initialized);
        if instance.hidden {
            self.mark_hidden(this);
        }
        self.write_oop_maps(this, &instance.oop_maps);
        if let Some(value) = &instance.value {
            let members = this + oop_maps_offset(&self.tables) + 8 * instance.oop_maps.len() as u64;
            self.write_value_members(this, members, value);
        }
        self.write_fields(this, instance);
        self.write_pool(this, instance);
    }

    /// HotSpot's `ReferenceType`, which up to JDK 17 has a value for `Reference` itself.
    fn reference_type(&self, class: &Class, instance: &Instance) -> u8 {
        let other = u8::from(self.profile.reference_types == ReferenceTypes::WithOther);
        match instance.reference_kind {
            None if class.symbol == "java/lang/ref/Reference" => other,
            None => 0,
            Some(ReferenceKind::Soft) => other + 1,
            Some(ReferenceKind::Weak) => other + 2,
            Some(ReferenceKind::Final) => other + 3,
            Some(ReferenceKind::Phantom) => other + 4,
        }
    }

    fn mark_hidden(&mut self, klass: u64) {
        const ACC_IS_HIDDEN_CLASS: u32 = 0x0400_0000;
        match self.profile.hidden_classes {
            HiddenClasses::Anonymous => {
                let anonymous = self.tables.int("InstanceKlass::_misc_is_anonymous") as u32;
                self.set(klass, "InstanceKlass::_misc_flags", anonymous);
            }
            HiddenClasses::AccessFlag => {
                self.set(klass, "Klass::_access_flags", ACC_PUBLIC_SUPER | ACC_IS_HIDDEN_CLASS);
            }
            HiddenClasses::MiscFlag => self.set(klass, "Klass::_misc_flags._flags", true),
        }
    }

    fn write_oop_maps(&mut self, klass: u64, maps: &[(u32, u32)]) {
        let blocks = maps.iter().map(|&(offset, count)| u64::from(count) << 32 | u64::from(offset));
        self.memory.put_words(klass + oop_maps_offset(&self.tables), &blocks.collect::<Vec<_>>());
        self.set(klass, "InstanceKlass::_nonstatic_oop_map_size", maps.len() as u64);
    }

    fn write_array_klass(&mut self, class: &Class, array: &Array) {
        let this = class.address;
        self.set(this, "Klass::_layout_helper", layout_helper(array));
        let dimensions = class.symbol.bytes().take_while(|&byte| byte == b'[').count();
        self.set(this, "ArrayKlass::_dimension", dimensions as u64);
        self.set(this, "ArrayKlass::_higher_dimension", self.klass(class.array_class));
        let Some(element) = array.element_class else {
            self.set_kind(this, "TypeArrayKlass");
            return self.set(this, "TypeArrayKlass::_max_length", i32::MAX as u32 - 2);
        };
        let element_of = |&id: &ClassId| match self.heap.class(id).shape {
            Shape::Array(array) => array.element_class,
            Shape::Instance(_) => None,
        };
        let bottom = self.klass(std::iter::successors(Some(element), element_of).last());
        let cpp_class = match array.refinement {
            None => "ObjArrayKlass",
            Some(Refinement::References) => "RefArrayKlass",
            Some(Refinement::Flat(_)) => "FlatArrayKlass",
        };
        self.set_kind(this, cpp_class);
        let next = self.klass(array.next_refined);
        self.set_if_present(this, "ObjArrayKlass::_next_refined_array_klass", next);
        self.set_if_present(this, "ArrayKlass::_properties", properties(array));
        if let Some(flat) = array.flat() {
            self.set(this, "FlatArrayKlass::_layout_kind", flat.kind as u32);
        }
        self.set(this, "ObjArrayKlass::_element_klass", self.klass(Some(element)));
        self.set(this, "ObjArrayKlass::_bottom_klass", bottom);
        let lower = self.klass((dimensions > 1).then_some(element));
        self.set(this, "ArrayKlass::_lower_dimension", lower);
    }

    fn link_subclasses(&mut self) {
        let mut newest_subclass = vec![0; self.heap.classes.len()];
        for class in &self.heap.classes {
            let Some(parent) = class.superclass else { continue };
            let sibling = std::mem::replace(&mut newest_subclass[parent.0 as usize], class.address);
            self.set(class.address, "Klass::_next_sibling", sibling);
            self.set(self.klass(Some(parent)), "Klass::_subklass", class.address);
        }
    }

    fn write_well_known_classes(&mut self) {
        let rows = self.tables.fields.iter().zip(&self.places.statics);
        for (field, &address) in
            rows.filter(|(it, _)| it.offset.is_none() && it.name.contains("lass"))
        {
            let known = WELL_KNOWN.iter().find(|(text, _)| field.name.contains(text));
            let classes = &self.heap.classes;
            let class =
                known.and_then(|(_, name)| classes.iter().find(|class| class.symbol == *name));
            if let Some(class) = class {
                self.memory.put_u64(address, class.address);
            }
        }
    }

    fn write_mirror_offsets(&mut self) {
        let mirror = self.heap.mirror;
        self.set_static("java_lang_Class::_klass_offset", mirror.klass);
        self.set_static("java_lang_Class::_array_klass_offset", mirror.array_klass);
        self.set_static("java_lang_Class::_oop_size_offset", mirror.oop_size);
        let count = mirror.static_oop_field_count;
        self.set_static("java_lang_Class::_static_oop_field_count_offset", count);
    }
}

fn layout_helper(array: &Array) -> u32 {
    const PRIMITIVE_TAG: u32 = 0xc0;
    const OBJECT_TAG: u32 = 0x80;
    const FLAT_TAG: u32 = 0xa0;
    const NULL_FREE: u32 = 0x08;
    const T_FLAT_ELEMENT: u32 = 15;
    let (tag, element) = match array.flat() {
        Some(flat) if flat.kind.is_null_free() => (FLAT_TAG | NULL_FREE, T_FLAT_ELEMENT),
        Some(_) => (FLAT_TAG, T_FLAT_ELEMENT),
        None if array.element == BasicType::Object => (OBJECT_TAG, array.element as u32),
        None => (PRIMITIVE_TAG, array.element as u32),
    };
    tag << 24 | array.base << 16 | element << 8 | array.element_size().ilog2()
}

/// The `ArrayProperties` of an object array's class.
fn properties(array: &Array) -> u32 {
    const NULL_RESTRICTED: u32 = 1;
    const NON_ATOMIC: u32 = 2;
    const INVALID: u32 = 4;
    match array.flat().map(|flat| flat.kind) {
        _ if array.refinement.is_none() => INVALID,
        Some(LayoutKind::NullFreeNonAtomic) => NULL_RESTRICTED | NON_ATOMIC,
        Some(LayoutKind::NullFreeAtomic) => NULL_RESTRICTED,
        _ => 0,
    }
}

/// Bytes from the start of an `InstanceKlass` to its oop maps.
pub(crate) fn oop_maps_offset(tables: &crate::layout::Tables) -> u64 {
    tables.size("InstanceKlass") + 8 * (VTABLE_WORDS + ITABLE_WORDS)
}
