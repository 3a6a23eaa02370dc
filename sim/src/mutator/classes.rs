//! Defining classes: field layout, loaders and mirrors.

use std::ops::Range;

use super::{Mutator, Refusal, Result};
use crate::heap::{
    Array, BasicType, Class, ClassId, Constant, Field, Instance, KLASS_ALIGNMENT, LOADER_DATA,
    Loader, LoaderId, ObjectId, ReferenceKind, Refinement, RootId, RootKind, Shape, reference_slot,
    tag,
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
}

/// A field of a [`ClassSpec`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Declaration {
    pub name: String,
    pub descriptor: String,
    pub is_static: bool,
    pub injected: bool,
}

impl Declaration {
    /// Reads `[static|injected] TYPE NAME[*COUNT]`.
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
            descriptor: descriptor(kind),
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

/// Hands out aligned room, and fills the gaps that alignment leaves.
struct Packer {
    end: u32,
    gaps: Vec<Range<u32>>,
}

impl Packer {
    fn place(&mut self, size: u32) -> u32 {
        let fits = |gap: &&mut Range<u32>| gap.start.next_multiple_of(size) + size <= gap.end;
        if let Some(gap) = self.gaps.iter_mut().find(fits) {
            gap.start = gap.start.next_multiple_of(size) + size;
            return gap.start - size;
        }
        let offset = self.end.next_multiple_of(size);
        self.gaps.extend((self.end < offset).then_some(self.end..offset));
        self.end = offset + size;
        offset
    }

    /// Places fields as HotSpot does: wide ones first, with the references together at one end.
    fn lay_out<'a>(start: u32, fields: impl Iterator<Item = &'a mut Field>) -> u32 {
        let mut fields: Vec<_> = fields.collect();
        fields.sort_by_key(|field| {
            let kind = field.basic_type();
            ((kind == BasicType::Object) != field.is_static, std::cmp::Reverse(kind.size()))
        });
        let mut packer = Self { end: start, gaps: Vec::new() };
        for field in fields {
            field.offset = packer.place(field.basic_type().size());
        }
        packer.end
    }
}

impl Mutator {
    /// Defines a class that the program may use as it likes.
    pub fn define_program_class(&mut self, spec: &ClassSpec) -> Result<ClassId> {
        let id = self.define(spec)?;
        self.program_classes.push(id);
        let is_small = self.heap.class(id).instance().is_some_and(|instance| instance.size < 2048);
        self.extensible.extend((is_small && !spec.hidden).then_some(id));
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

    fn lay_out(&self, spec: &ClassSpec, symbol: &str) -> Result<Instance> {
        let heap = &self.heap;
        let mut instance = Instance {
            hidden: spec.hidden,
            inherits_from: spec.superclass.and_then(|id| heap.field_holders(id).next()),
            reference_kind: spec.reference_kind,
            ..Default::default()
        };
        let name = instance.pool.utf8(symbol);
        let resolved = Some(ClassId(heap.classes.len() as u32));
        instance.pool.intern(Constant::Class { tag: tag::CLASS, name, resolved });
        for declared in &spec.fields {
            let mut index =
                |text: &str| if declared.injected { 0 } else { instance.pool.utf8(text) };
            let (name_index, descriptor_index) =
                (index(&declared.name), index(&declared.descriptor));
            let Declaration { name, descriptor, is_static, injected } = declared.clone();
            let field = Field {
                name,
                descriptor,
                name_index,
                descriptor_index,
                offset: 0,
                is_static,
                injected,
                value: 0,
            };
            instance.fields.push(field);
        }
        instance.fields.sort_by_key(|field| field.injected);

        let inherited: Vec<_> =
            spec.superclass.iter().flat_map(|&id| heap.instance_fields(id)).collect();
        if inherited.len() + spec.fields.len() > limits::FIELDS {
            let message =
                format!("a class has at most {} fields, inherited ones too", limits::FIELDS);
            return Err(Refusal::Invalid(message));
        }
        let ends = inherited.iter().map(|(_, field)| field.offset + field.basic_type().size());
        let start = ends.max().unwrap_or(heap.header.size());
        let end =
            Packer::lay_out(start, instance.fields.iter_mut().filter(|field| !field.is_static));
        instance.size = end.next_multiple_of(heap.config.alignment);
        let end = Packer::lay_out(
            heap.mirror.statics,
            instance.fields.iter_mut().filter(|field| field.is_static),
        );
        instance.static_size = (end - heap.mirror.statics).next_multiple_of(8);

        let all = inherited.iter().map(|&(_, field)| field).chain(&instance.fields);
        let (statics, fields): (Vec<_>, Vec<_>) = all
            .filter(|field| field.basic_type() == BasicType::Object)
            .partition(|field| field.is_static);
        instance.static_references = statics.len() as u32;
        instance.references = fields.iter().map(|field| field.offset).collect();
        instance.references.sort_unstable();
        let is_reference = spec.reference_kind.is_some() || spec.name == "java.lang.ref.Reference";
        instance.oop_maps = oop_maps(&instance.references, is_reference);
        Ok(instance)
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
        let oop_map_bytes =
            class.instance().map_or(0, |instance| 8 * instance.oop_maps.len() as u64);
        self.heap.class_space.push(Some(id));
        self.heap.class_space.extend((0..oop_map_bytes.div_ceil(KLASS_ALIGNMENT)).map(|_| None));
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
            address: LOADER_DATA.0 + u64::from(id.0) * LOADER_DATA.1,
            name: name.to_owned(),
            object: None,
            holds_hidden_class,
            handles: Vec::new(),
            classes: Vec::new(),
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
        let mut fields: Vec<_> =
            all.filter(|field| field.basic_type() == BasicType::Object).collect();
        fields.sort_by_key(|field| field.offset);
        fields.into_iter().map(|field| field.name.as_str()).collect()
    }
}

/// Joins the offsets of references into runs. A `Reference`'s map omits the collector's two fields.
fn oop_maps(references: &[u32], is_reference: bool) -> Vec<(u32, u32)> {
    let mut maps: Vec<(u32, u32)> = Vec::new();
    for (slot, &offset) in references.iter().enumerate() {
        match maps.last_mut() {
            _ if is_reference
                && [reference_slot::REFERENT, reference_slot::DISCOVERED].contains(&slot) => {}
            Some((start, count)) if *start + *count * 8 == offset => *count += 1,
            _ => maps.push((offset, 1)),
        }
    }
    maps
}
