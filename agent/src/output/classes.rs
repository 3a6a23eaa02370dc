//! Class shapes: where an instance keeps what.

use serde::Serialize;

use super::query::{QueryError, classes_named};
use super::value::{FieldShape, FieldValue, Mention};
use crate::damage::{Damage, DamageKind, DamageLog, Decoded};
use crate::hotspot::class::{BasicType, Class, REFERENCE_BYTES, Shape};
use crate::hotspot::fields::Field;
use crate::hotspot::inheritance::Inheritance;
use crate::hotspot::oop::Oop;
use crate::hotspot::{Universe, statics};
use crate::limits::MAX_INSTANCE_BYTES;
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

/// The shape of each class called `name`.
pub(crate) fn named(
    universe: &Universe,
    name: &str,
    log: &mut DamageLog,
) -> Result<Vec<ClassShape>, QueryError> {
    let shapes = Shapes::new(universe);
    let shape = |class| universe.classes.read_class(class, log, |log| shapes.describe(class, log));
    Ok(classes_named(universe, name)?.into_iter().filter_map(shape).collect())
}

/// The report's section.
pub(crate) fn section(universe: &Universe, log: &mut DamageLog) -> Vec<report::Class> {
    let shapes = Shapes::new(universe);
    let classes = universe.classes.all().iter().filter(|class| !class.is_array());
    let item = |class| universe.classes.read_class(class, log, |log| shapes.report(class, log));
    classes.filter_map(item).collect()
}

fn bad_class(class: &Class, problem: impl std::fmt::Display) -> Damage {
    DamageKind::BadClass.at(class.address, format!("{}: {problem}", class.name))
}

struct Shapes<'a> {
    universe: &'a Universe,
    inheritance: Inheritance<'a>,
    budget: Budget,
}

/// What the report and the full shape have in common.
struct Outline<'a> {
    superclass: Option<String>,
    loader: Option<Oop<'a>>,
    size: u32,
    fields: Vec<(&'a Class, &'a Field)>,
    reference_bitmap: Vec<Hex>,
}

impl<'a> Shapes<'a> {
    fn new(universe: &'a Universe) -> Self {
        let budget = universe.process.space.listing_budget("class shapes");
        Self { universe, inheritance: Inheritance::new(&universe.classes), budget }
    }

    fn outline(&self, class: &Class, log: &mut DamageLog) -> Decoded<Outline<'a>> {
        let (Shape::Instance { size, .. }
        | Shape::Array { base: size, .. }
        | Shape::Flat { base: size, .. }) = class.shape;
        if size > MAX_INSTANCE_BYTES {
            return Err(bad_class(class, format_args!("its instances claim {size} bytes")));
        }
        let superclass = class.superclass.map(|id| &self.universe.classes[id].name);
        let words = u64::from(size).div_ceil(REFERENCE_BYTES * u64::from(u64::BITS));
        self.budget.spend(size_of::<Hex>() as u64 * words)?;
        self.budget.spend(superclass.map_or(0, String::len) as u64)?;
        for (holder, field) in self.inheritance.fields(class) {
            self.budget.spend(FieldShape::listed_bytes(holder, field))?;
        }
        let fields = self.inheritance.fields_in_order(class);
        log.salvage(self.inheritance.check(class).and_then(|()| self.check(class, size, &fields)));
        let mut reference_bitmap = vec![Hex(0); words as usize];
        for (_, field) in fields.iter().filter(|(_, field)| field.element == BasicType::Reference) {
            let slot = field.offset / REFERENCE_BYTES as u32;
            if let Some(Hex(word)) = reference_bitmap.get_mut((slot / u64::BITS) as usize) {
                *word |= 1 << (slot % u64::BITS);
            }
        }
        let loader = log.salvage(self.universe.loader(class)).flatten();
        Ok(Outline { superclass: superclass.cloned(), loader, size, fields, reference_bitmap })
    }

    /// The fields must lie apart, and agree with the oop map that the trace goes by.
    fn check(&self, class: &Class, size: u32, fields: &[(&Class, &Field)]) -> Decoded<()> {
        let slots = class.references.iter().flat_map(|slots| {
            (0..slots.count).map(|index| slots.offset + index * REFERENCE_BYTES as u32)
        });
        let (mut mapped, mut free_from) = (slots.peekable(), u64::from(self.universe.header.size));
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
            if is_mapped != (*element == BasicType::Reference) && !is_exempt {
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
        let statics =
            statics::read(self.universe, class, log).into_iter().filter_map(|(field, bits)| {
                let Field { offset, name, descriptor, .. } = field.clone();
                Some(report::StaticField { offset, name, descriptor, value: Hex(bits?) })
            });
        Ok(report::Class {
            address: class.address.into(),
            name: class.name.clone(),
            superclass,
            loader: loader.map(|loader| loader.address.into()),
            header_size: self.universe.header.size,
            instance_size: size,
            fields: fields.collect(),
            statics: statics.collect(),
            reference_bitmap,
        })
    }

    fn describe(&self, class: &Class, log: &mut DamageLog) -> Decoded<ClassShape> {
        let (universe, outline) = (self.universe, self.outline(class, log)?);
        let fields = outline.fields.iter().map(|(holder, field)| FieldShape::new(holder, field));
        Ok(ClassShape {
            name: class.name.clone(),
            address: class.address,
            superclass: outline.superclass,
            loader: outline.loader.map(|loader| Mention::of(&loader, log)),
            mirror: log.salvage(universe.checked_mirror(class)).flatten().map(|it| it.address),
            pointer_bits: u64::BITS,
            reference_bits: REFERENCE_BYTES as u32 * u8::BITS,
            reference_bytes: REFERENCE_BYTES as u32,
            header_size: universe.header.size,
            instance_size: outline.size,
            element_size: match class.shape {
                Shape::Array { element, .. } => Some(element.bytes() as u32),
                Shape::Flat { stride, .. } => Some(stride),
                Shape::Instance { .. } => None,
            },
            fields: fields.collect(),
            statics: FieldValue::statics(universe, class, &self.budget, log)?,
            reference_bitmap: outline.reference_bitmap,
        })
    }
}
