//! Class shapes: where an instance keeps what.

use serde::Serialize;

use super::query::QueryError;
use super::value::{FieldShape, FieldValue, Mention};
use crate::damage::{Damage, DamageKind, DamageLog, Decoded};
use crate::hotspot::Runtime;
use crate::hotspot::class::{Class, Element, REFERENCE_BYTES, Shape, Tail};
use crate::hotspot::fields::Field;
use crate::hotspot::inheritance::Inheritance;
use crate::hotspot::object::Object;
use crate::jvm::Jvm;
use crate::limits::{LISTING_ALLOWANCE, LISTING_RATIO};
use crate::report::{self, Hex};
use crate::space::{Address, Budget};

/// The shape of a class's instances, and its static fields.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ClassShape {
    /// Its name, as `jcmd` spells it.
    pub name: String,
    /// Address of its `Klass`.
    pub address: Address,
    /// The name of its superclass.
    pub superclass: Option<String>,
    /// Its loader, or `None` for the boot loader.
    pub loader: Option<Mention>,
    /// Address of its `java.lang.Class`, unless it is still being loaded.
    pub mirror: Option<Address>,
    /// Bits in one of the JVM's native pointers.
    pub pointer_bits: u32,
    /// Bits in a reference field.
    pub reference_bits: u32,
    /// Bytes in a reference field.
    pub reference_bytes: u32,
    /// Bytes in an instance's header. An array's length follows it.
    pub header_size: u32,
    /// Bytes in an instance, without a mirror's statics, a stack chunk's frames or an array's
    /// elements.
    pub instance_size: u32,
    /// Bytes in each element, if it is an array class.
    pub element_size: Option<u32>,
    /// Instance fields, with inherited and injected ones, in the order of their offsets.
    pub fields: Vec<FieldShape>,
    /// Its own static fields, in the order of declaration.
    pub statics: Vec<FieldValue>,
    /// The instance description: one bit for each reference-sized slot of an instance, header
    /// included, lowest bit first. A bit is set where the slot holds a reference.
    pub reference_bitmap: Vec<Hex>,
}

impl Jvm {
    /// The shape of each class called `name`: one for each loader that defines it. The damage met
    /// is added to `log`.
    pub fn class_shapes(
        &self,
        name: &str,
        log: &mut DamageLog,
    ) -> Result<Vec<ClassShape>, QueryError> {
        let runtime = self.runtime_with(log)?;
        let shapes = Shapes::new(runtime);
        let classes = runtime.classes_named(name)?.into_iter();
        let shape = |class| runtime.read_class(class, log, |log| shapes.describe(class, log));
        Ok(classes.filter_map(shape).collect())
    }

    /// The Java side, with the damage met on the way to it in `log`.
    pub(super) fn runtime_with(&self, log: &mut DamageLog) -> Result<&Runtime, crate::Error> {
        let (runtime, damage) = self.runtime()?;
        log.merge(&damage);
        Ok(runtime)
    }
}

/// The report's section.
pub(super) fn section(runtime: &Runtime, log: &mut DamageLog) -> Vec<report::Class> {
    let shapes = Shapes::new(runtime);
    let classes = runtime.classes.all().iter().filter(|class| !class.is_array());
    let item = |class| runtime.read_class(class, log, |log| shapes.report(class, log));
    classes.filter_map(item).collect()
}

impl Runtime {
    /// For an answer that repeats names and inherited fields, and so can outgrow the core.
    pub(super) fn listing_budget(&self, what: &'static str) -> Budget {
        let space = &self.vm.space;
        space.budget(what, LISTING_RATIO * space.core().len() as u64 + LISTING_ALLOWANCE)
    }

    /// The static fields of `class`, with their bits where those can be read. Until a class has
    /// its mirror they are all 0.
    pub(super) fn statics(&self, class: &Class, log: &mut DamageLog) -> Vec<(&Field, Option<u64>)> {
        let fields = log.salvage(self.fields(class)).unwrap_or_default();
        let mirror = log.salvage(self.checked_mirror(class));
        let bits = |field: &Field| match &mirror {
            Some(Some(mirror)) => log.salvage(self.static_bits(class, mirror, field)),
            Some(None) => Some(0),
            None => None,
        };
        let statics = fields.iter().filter(|field| field.is_static);
        statics.clone().zip(statics.map(bits)).collect()
    }

    /// As [`Self::statics`], for people.
    pub(super) fn static_values(
        &self,
        class: &Class,
        budget: &Budget,
        log: &mut DamageLog,
    ) -> Decoded<Vec<FieldValue>> {
        let statics = self.statics(class, log).into_iter();
        statics.map(|(field, bits)| self.field_value(class, field, bits, budget, log)).collect()
    }

    pub(super) fn field_value(
        &self,
        holder: &Class,
        field: &Field,
        bits: Option<u64>,
        budget: &Budget,
        log: &mut DamageLog,
    ) -> Decoded<FieldValue> {
        let value = self.value(bits, field.element, log);
        budget.spend(listed_bytes(holder, field) + value.text_bytes())?;
        Ok(FieldValue { field: FieldShape::new(holder, field), value })
    }

    /// The mirror of `class`, if it is a `java.lang.Class`.
    pub(super) fn checked_mirror(&self, class: &Class) -> Decoded<Option<Object<'_>>> {
        match self.mirror(class)? {
            Some(other) if statics_start(&other).is_none() => {
                Err(bad_class(class, format_args!("its mirror is a {}", other.class.name)))
            }
            mirror => Ok(mirror),
        }
    }

    fn static_bits(&self, class: &Class, mirror: &Object<'_>, field: &Field) -> Decoded<u64> {
        let offset = u64::from(field.offset);
        if Some(field.offset) < statics_start(mirror)
            || offset + field.element.bytes() > mirror.size
        {
            let message = "a static field of this class lies outside the statics of its mirror";
            return Err(DamageKind::BadClass.at(class.address, message));
        }
        self.bits(mirror, offset, field.element)
    }
}

fn statics_start(mirror: &Object<'_>) -> Option<u32> {
    match mirror.class.shape {
        Shape::Instance { size, tail: Tail::Statics } => Some(size),
        _ => None,
    }
}

fn listed_bytes(holder: &Class, field: &Field) -> u64 {
    (size_of::<FieldShape>() + holder.name.len() + field.name.len() + field.descriptor.len()) as u64
}

fn bad_class(class: &Class, problem: impl std::fmt::Display) -> Damage {
    DamageKind::BadClass.at(class.address, format!("{}: {problem}", class.name))
}

struct Shapes<'a> {
    runtime: &'a Runtime,
    inheritance: Inheritance<'a>,
    budget: Budget,
}

/// What the report and the full shape have in common.
struct Outline<'a> {
    superclass: Option<String>,
    loader: Option<Object<'a>>,
    size: u32,
    fields: Vec<(&'a Class, &'a Field)>,
    reference_bitmap: Vec<Hex>,
}

impl<'a> Shapes<'a> {
    fn new(runtime: &'a Runtime) -> Self {
        let budget = runtime.listing_budget("class shapes");
        Self { runtime, inheritance: Inheritance::new(runtime), budget }
    }

    fn outline(&self, class: &Class, log: &mut DamageLog) -> Decoded<Outline<'a>> {
        let (Shape::Instance { size, .. } | Shape::Array { base: size, .. }) = class.shape;
        let superclass = class.superclass.map(|id| &self.runtime.classes[id].name);
        let words = u64::from(size).div_ceil(REFERENCE_BYTES * u64::from(u64::BITS));
        self.budget.spend(size_of::<Hex>() as u64 * words)?;
        self.budget.spend(superclass.map_or(0, String::len) as u64)?;
        for (holder, field) in self.inheritance.fields(class) {
            self.budget.spend(listed_bytes(holder, field))?;
        }
        let fields = self.inheritance.fields_in_order(class);
        log.salvage(self.inheritance.check(class).and_then(|()| self.check(class, size, &fields)));
        let mut reference_bitmap = vec![Hex(0); words as usize];
        for (_, field) in fields.iter().filter(|(_, field)| field.element == Element::Reference) {
            let slot = field.offset / REFERENCE_BYTES as u32;
            if let Some(Hex(word)) = reference_bitmap.get_mut((slot / u64::BITS) as usize) {
                *word |= 1 << (slot % u64::BITS);
            }
        }
        let loader = log.salvage(self.runtime.loader(class)).flatten();
        Ok(Outline { superclass: superclass.cloned(), loader, size, fields, reference_bitmap })
    }

    /// The fields must lie apart, and agree with the oop map that the trace goes by.
    fn check(&self, class: &Class, size: u32, fields: &[(&Class, &Field)]) -> Decoded<()> {
        let slots = class.references.iter().flat_map(|slots| {
            (0..slots.count).map(|index| slots.offset + index * REFERENCE_BYTES as u32)
        });
        let (mut mapped, mut free_from) = (slots.peekable(), u64::from(self.runtime.header.size));
        for &(holder, Field { name, offset, element, .. }) in fields {
            let end = u64::from(*offset) + element.bytes();
            if u64::from(*offset) < free_from || end > size.into() {
                return Err(bad_class(
                    class,
                    format_args!("there is no room for its field {name}"),
                ));
            }
            free_from = end;
            // The map of `Reference` itself omits the fields that the collector treats specially.
            let is_exempt = holder.name == "java.lang.ref.Reference";
            let is_mapped = mapped.next_if_eq(offset).is_some();
            if is_mapped != (*element == Element::Reference) && !is_exempt {
                return Err(bad_class(class, format_args!("its oop map is wrong about {name}")));
            }
        }
        mapped.next().map_or(Ok(()), |offset| {
            Err(bad_class(
                class,
                format_args!("its oop map has offset {offset}, which no field has"),
            ))
        })
    }

    fn report(&self, class: &Class, log: &mut DamageLog) -> Decoded<report::Class> {
        let Outline { superclass, loader, size, fields, reference_bitmap } =
            self.outline(class, log)?;
        let fields = fields.into_iter().map(|(holder, field)| report::Field {
            offset: field.offset,
            name: field.name.clone(),
            descriptor: field.descriptor.clone(),
            holder: holder.name.clone(),
            injected: field.is_injected,
        });
        let statics = self.runtime.statics(class, log).into_iter().filter_map(|(field, bits)| {
            let Field { offset, name, descriptor, .. } = field.clone();
            Some(report::StaticField { offset, name, descriptor, value: Hex(bits?) })
        });
        Ok(report::Class {
            address: class.address.into(),
            name: class.name.clone(),
            superclass,
            loader: loader.map(|loader| loader.address.into()),
            header_size: self.runtime.header.size,
            instance_size: size,
            fields: fields.collect(),
            statics: statics.collect(),
            reference_bitmap,
        })
    }

    fn describe(&self, class: &Class, log: &mut DamageLog) -> Decoded<ClassShape> {
        let (runtime, outline) = (self.runtime, self.outline(class, log)?);
        let fields = outline.fields.iter().map(|(holder, field)| FieldShape::new(holder, field));
        Ok(ClassShape {
            name: class.name.clone(),
            address: class.address,
            superclass: outline.superclass,
            loader: outline.loader.map(|loader| runtime.mention(&loader, log)),
            mirror: log.salvage(runtime.checked_mirror(class)).flatten().map(|it| it.address),
            pointer_bits: u64::BITS,
            reference_bits: REFERENCE_BYTES as u32 * u8::BITS,
            reference_bytes: REFERENCE_BYTES as u32,
            header_size: runtime.header.size,
            instance_size: outline.size,
            element_size: match class.shape {
                Shape::Array { element, .. } => Some(element.bytes() as u32),
                Shape::Instance { .. } => None,
            },
            fields: fields.collect(),
            statics: runtime.static_values(class, &self.budget, log)?,
            reference_bitmap: outline.reference_bitmap,
        })
    }
}
