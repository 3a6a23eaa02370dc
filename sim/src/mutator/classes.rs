//! Defining classes, with their loaders and mirrors.

use super::{Mutator, Refusal, Result};
use crate::heap::{
    Array, BasicType, Class, ClassId, Consistency, KLASS_ALIGNMENT, LOADER_BYTES, Loader, LoaderId,
    LoaderState, ObjectId, ReferenceKind, Refinement, RootId, RootKind, Shape,
};
use crate::layout::profile::HiddenClasses;
use crate::limits;

/// A class to define.
#[derive(Clone, Debug, Default)]
pub(crate) struct ClassSpec<'a> {
    /// With dots.
    pub name: &'a str,
    /// What a scenario calls it, if not that.
    pub alias: Option<&'a str>,
    pub superclass: Option<ClassId>,
    pub loader: &'a str,
    pub hidden: bool,
    pub fields: Vec<Declaration>,
    pub reference_kind: Option<ReferenceKind>,
    /// Set for a value class.
    pub consistency: Option<Consistency>,
}

/// A field of a [`ClassSpec`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Declaration {
    pub name: String,
    pub descriptor: String,
    pub is_static: bool,
    pub injected: bool,
    pub null_free: bool,
}

impl Declaration {
    /// Reads `[static|injected] TYPE[!] NAME[*COUNT]`.
    pub fn parse(text: &str) -> Result<Vec<Self>> {
        let invalid = || {
            Refusal::Invalid(format!(
                "{text:?} is no field; write \"int id\", \"static Object cache\" or \"Object f*70\", \
                 with a count of at most {}",
                limits::FIELDS
            ))
        };
        let words: Vec<_> = text.trim_end_matches(';').split_whitespace().collect();
        let (modifier, kind, name) = match words[..] {
            [kind, name] => ("", kind, name),
            [modifier @ ("static" | "injected"), kind, name] => (modifier, kind, name),
            _ => return Err(invalid()),
        };
        let declare = |name: String| Self {
            name,
            descriptor: descriptor(kind.trim_end_matches('!')),
            null_free: kind.ends_with('!'),
            is_static: modifier == "static",
            injected: modifier == "injected",
        };
        let Some((stem, count)) = name.split_once('*') else {
            return Ok(vec![declare(name.to_owned())]);
        };
        let count =
            count.parse().ok().filter(|&count| count <= limits::FIELDS).ok_or_else(invalid)?;
        Ok((0..count).map(|index| declare(format!("{stem}{index}"))).collect())
    }
}

/// The descriptor of a type as Java spells it.
fn descriptor(kind: &str) -> String {
    let element = kind.trim_end_matches("[]");
    let dimensions = "[".repeat((kind.len() - element.len()) / 2);
    match BasicType::PRIMITIVES.iter().find(|row| row.1 == element) {
        Some((.., letter)) => dimensions + letter,
        None => format!("{dimensions}L{};", super::library::qualified(element).replace('.', "/")),
    }
}

impl Mutator {
    /// Defines a class that the program may use as it likes.
    pub fn define_program_class(&mut self, spec: &ClassSpec) -> Result<ClassId> {
        let id = self.define(spec)?;
        self.program_classes.push(id);
        let is_small = self.heap.class(id).instance().is_some_and(|instance| instance.size < 2048);
        self.extensible
            .extend((is_small && !spec.hidden && spec.consistency.is_none()).then_some(id));
        Ok(id)
    }

    pub(super) fn define(&mut self, spec: &ClassSpec) -> Result<ClassId> {
        let mut loader = self.loader_named(spec.loader)?;
        if spec.hidden {
            let object = self.heap.loaders[loader.0 as usize].object;
            let object = object.and_then(|root| self.heap.root(root).target);
            loader = self.add_loader(spec.loader, object, true);
        }
        let address = self.heap.class_space_end();
        let plain = spec.name.replace('.', "/");
        let has_suffix = self.heap.profile.hidden_classes != HiddenClasses::Anonymous;
        let (symbol, name) = match (spec.hidden, has_suffix) {
            (false, _) => (plain, spec.name.to_owned()),
            (true, true) => {
                (format!("{plain}+{address:#018x}"), format!("{}/{address:#018x}", spec.name))
            }
            (true, false) => (plain, format!("{}/{address:#018x}", spec.name)),
        };
        let shape = Shape::Instance(Box::new(self.lay_out(spec, &symbol)?));
        let superclass = spec.superclass;
        let class = Class {
            address,
            symbol,
            name,
            superclass,
            loader,
            mirror: None,
            array_class: None,
            shape,
        };
        self.register(spec.alias.unwrap_or(spec.name), class)
    }

    /// Defines the class of arrays of `element_class`, or of primitives if there is none.
    pub(super) fn define_array(
        &mut self,
        known_as: &str,
        element: BasicType,
        element_class: Option<ClassId>,
    ) -> Result<ClassId> {
        let (symbol, loader) = match element_class.map(|id| self.heap.class(id)) {
            Some(class) if class.instance().is_some() => {
                (format!("[L{};", class.symbol), class.loader)
            }
            Some(class) => (format!("[{}", class.symbol), class.loader),
            None => (descriptor(known_as), LoaderId::BOOT),
        };
        let base = self.heap.profile.array_base(self.heap.header, element.size());
        let class = Class {
            address: self.heap.class_space_end(),
            name: symbol.replace('/', "."),
            symbol,
            superclass: Some(ClassId::OBJECT),
            loader,
            mirror: None,
            array_class: None,
            shape: Shape::Array(Array {
                element,
                element_class,
                base,
                refinement: None,
                next_refined: None,
            }),
        };
        let (address, id) = (class.address, self.register(known_as, class)?);
        if let Some(element_class) = element_class {
            self.heap.classes[element_class.0 as usize].array_class = Some(id);
            if let Some(element_mirror) = self.mirror_of(element_class) {
                self.set_bits(element_mirror, self.heap.mirror.array_klass, 8, address);
            }
        }
        Ok(id)
    }

    /// The class that refines the array class `unrefined` in that way, which is made if need be.
    pub(super) fn refine(
        &mut self,
        known_as: &str,
        unrefined: ClassId,
        refinement: Refinement,
    ) -> Result<ClassId> {
        let array = |id| *self.heap.class(id).array().expect("only array classes are refined");
        let mut last = unrefined;
        while let Some(next) = array(last).next_refined {
            if array(next).refinement == Some(refinement) {
                return Ok(next);
            }
            last = next;
        }
        let shape = Array { refinement: Some(refinement), next_refined: None, ..array(unrefined) };
        let class = Class {
            address: self.heap.class_space_end(),
            superclass: Some(unrefined),
            array_class: None,
            shape: Shape::Array(shape),
            ..self.heap.class(unrefined).clone()
        };
        let id = self.register(known_as, class)?;
        if let Shape::Array(last) = &mut self.heap.classes[last.0 as usize].shape {
            last.next_refined = Some(id);
        }
        Ok(id)
    }

    fn register(&mut self, known_as: &str, class: Class) -> Result<ClassId> {
        if self.heap.classes.len() >= limits::CLASSES {
            return Err(Refusal::Invalid(format!(
                "a heap has at most {} classes",
                limits::CLASSES
            )));
        }
        let id = ClassId(self.heap.classes.len() as u32);
        let oop_maps = class.instance().map_or(0, |instance| 8 * instance.oop_maps.len() as u64);
        let members = class.value().map_or(0, |_| self.heap.tables.size("ValueKlass::Members"));
        self.heap.class_space.push(Some(id));
        self.heap
            .class_space
            .extend((0..(oop_maps + members).div_ceil(KLASS_ALIGNMENT)).map(|_| None));
        let loader = &mut self.heap.loaders[class.loader.0 as usize];
        loader.classes.push(id);
        self.names.add_class(known_as, &loader.name, id);
        self.heap.classes.push(class);
        if self.booted {
            self.create_mirror(id)?;
        }
        Ok(id)
    }

    pub fn mirror_of(&self, class: ClassId) -> Option<ObjectId> {
        self.heap.root(self.heap.class(class).mirror?).target
    }

    pub(super) fn create_mirror(&mut self, id: ClassId) -> Result<()> {
        let class = self.heap.class(id);
        if let Some(shared) = class.unrefined().and_then(|unrefined| self.mirror_of(unrefined)) {
            self.heap.classes[id.0 as usize].mirror = Some(self.add_handle(class.loader, shared));
            return Ok(());
        }
        let mirror = self.allocate(ClassId::CLASS, id.0)?;
        let (class, offsets) = (self.heap.class(id), self.heap.mirror);
        let (address, loader) = (class.address, class.loader);
        let statics = class.instance().map_or(0, |instance| instance.static_references);
        if statics == 0 {
            self.vm_objects.insert(mirror);
        }
        self.set_bits(mirror, offsets.klass, 8, address);
        self.set_bits(mirror, offsets.oop_size, 4, self.heap.size_of((ClassId::CLASS, id.0)) / 8);
        self.set_bits(mirror, offsets.static_oop_field_count, 4, statics.into());
        if let Some(root) = self.heap.loaders[loader.0 as usize].object {
            self.set_reference(mirror, "classLoader", self.heap.root(root).target);
        }
        self.heap.classes[id.0 as usize].mirror = Some(self.add_handle(loader, mirror));
        self.initialize_statics(id, mirror);
        Ok(())
    }

    /// Gives each static primitive a value of its own, with the sign bit set in some.
    fn initialize_statics(&mut self, id: ClassId, mirror: ObjectId) {
        let Shape::Instance(instance) = &mut self.heap.classes[id.0 as usize].shape else { return };
        let mut values = Vec::new();
        for field in instance.fields.iter_mut().filter(|field| field.is_static) {
            let noise = u64::from(field.offset + id.0).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            field.value = match field.basic_type() {
                BasicType::Object => continue,
                BasicType::Boolean => noise >> 63,
                BasicType::Float => (field.offset as f32 / -4.0).to_bits().into(),
                BasicType::Double => (f64::from(field.offset) / 8.0).to_bits(),
                kind => noise >> (64 - 8 * kind.size()),
            };
            values.push((field.offset, field.basic_type().size(), field.value));
        }
        for (offset, bytes, bits) in values {
            self.set_bits(mirror, offset, bytes, bits);
        }
    }

    pub(super) fn add_handle(&mut self, loader: LoaderId, object: ObjectId) -> RootId {
        let root = self.new_root(RootKind::ClassLoader, object);
        self.heap.loaders[loader.0 as usize].handles.push(root);
        root
    }

    pub(super) fn add_loader(
        &mut self,
        name: &str,
        object: Option<ObjectId>,
        holds_hidden_class: bool,
    ) -> LoaderId {
        let id = LoaderId(self.heap.loaders.len() as u32);
        self.names.add_loader(name, id);
        self.heap.loaders.push(Loader {
            address: self.heap.bases.loaders + u64::from(id.0) * LOADER_BYTES,
            name: name.to_owned(),
            object: None,
            holds_hidden_class,
            handles: Vec::new(),
            classes: Vec::new(),
            state: LoaderState::Live,
        });
        self.heap.loaders[id.0 as usize].object = object.map(|object| self.add_handle(id, object));
        id
    }

    /// The names of an object's reference fields and statics, by slot. An array has none.
    pub fn slot_names(&self, object: ObjectId) -> Vec<&str> {
        let (class, length) = self.heap.type_of(object);
        let mirrored =
            (class == ClassId::CLASS).then(|| self.heap.class(ClassId(length)).instance());
        let statics =
            mirrored.flatten().into_iter().flat_map(|i| &i.fields).filter(|f| f.is_static);
        let all = self.heap.instance_fields(class).map(|(_, field)| field).chain(statics);
        let leaves = all.flat_map(|field| field.leaves());
        let mut fields: Vec<_> = leaves.filter(|field| field.is_reference()).collect();
        fields.sort_by_key(|field| field.offset);
        fields.into_iter().map(|field| field.name.as_str()).collect()
    }
}
