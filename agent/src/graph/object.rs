//! Objects, their fields and the roots, for programs with a question of their own.

use std::fmt;

use crate::damage::{DamageLog, Decoded};
use crate::hotspot::Universe;
use crate::hotspot::class::{BasicType, Shape};
use crate::hotspot::fields::Field;
use crate::hotspot::flat::{FlatArray, Shown};
use crate::hotspot::oop::Oop;
use crate::report::RootKind;
use crate::space::Address;

/// A Java object. Every reference is read through the load barrier, so it is the current copy.
///
/// Names and text come from the core: show them through [`Printable`](crate::Printable).
#[derive(Clone, Copy)]
pub struct Object<'a>(pub(crate) Oop<'a>);

/// What a field or an array's element holds.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Contents<'a> {
    /// The null reference.
    Null,
    /// A reference to an object.
    Object(Object<'a>),
    /// A value object that lies flat in an array. Only its class, fields and size mean anything.
    Flat(Object<'a>),
    /// A `boolean`.
    Boolean(bool),
    /// A `char`.
    Char(u16),
    /// A `byte`, `short` or `int`.
    Int(i32),
    /// A `long`.
    Long(i64),
    /// A `float`.
    Float(f32),
    /// A `double`.
    Double(f64),
    /// Damage hides it.
    Unreadable,
}

/// A reference from one object to another.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Reference<'a> {
    /// Bytes from the start of the holder to the field or element.
    pub offset: u64,
    /// Whether the collector may clear it, as it may the referent of a `java.lang.ref.Reference`.
    pub is_weak: bool,
    /// The object that it leads to.
    pub target: Object<'a>,
}

/// A slot outside the heap from which the trace starts.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Root<'a> {
    /// Address of the slot.
    pub slot: Address,
    /// What holds the slot.
    pub kind: RootKind,
    /// False for a weak handle, and for a handle of a class loader that can be unloaded.
    pub is_strong: bool,
    /// The object in it.
    pub object: Object<'a>,
}

impl<'a> Object<'a> {
    /// Its address, without colour.
    pub fn address(&self) -> Address {
        self.0.address
    }

    /// The name of its class, as `jcmd` spells it.
    pub fn class_name(&self) -> &'a str {
        &self.0.class.name
    }

    /// Whether its class, or a superclass, is called `name`. Interfaces do not count.
    pub fn extends(&self, name: &str) -> bool {
        self.0.universe.classes.lineage(self.0.class).any(|class| class.name == name)
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.0.size
    }

    /// How many elements it has, if it is an array.
    pub fn length(&self) -> Option<u32> {
        self.0.class.is_array().then_some(self.0.length)
    }

    /// Its instance fields by name: those of its class, then of its superclass, and so on. The
    /// mirror of a class goes on with that class's static fields. A flat field that is not null is
    /// given as the fields of its value, named `outer.inner`.
    pub fn fields(&self) -> impl Iterator<Item = (&'a str, Contents<'a>)> + use<'a> {
        let object = self.0;
        self.declared().map(move |field| (field.name.as_str(), Contents::of_field(&object, field)))
    }

    /// The first of [`Self::fields`] that is called `name`.
    pub fn field(&self, name: &str) -> Option<Contents<'a>> {
        let field = self.declared().find(|field| field.name == name)?;
        Some(Contents::of_field(&self.0, field))
    }

    fn declared(&self) -> impl Iterator<Item = &'a Field> + use<'a> {
        let (object, classes) = (self.0, &*self.0.universe.classes);
        let of = |class| classes.fields(class).unwrap_or_default();
        let own = classes.lineage(self.0.class).flat_map(of).filter(|field| !field.is_static);
        let own = own.filter({
            let mut shown = Shown::new(object);
            move |field| shown.admits(field)
        });
        own.chain(self.0.mirrored().into_iter().flat_map(of).filter(|field| field.is_static))
    }

    /// The element at `index`, if it is an array that has one.
    pub fn element(&self, index: u32) -> Option<Contents<'a>> {
        if let Some(array) = FlatArray::new(self.0).filter(|_| index < self.0.length) {
            let element = array.element(index);
            return Some(if element.is_null {
                Contents::Null
            } else {
                Contents::Flat(Self(element.value))
            });
        }
        let Shape::Array { base, element } = self.0.class.shape else { return None };
        let offset = u64::from(base) + u64::from(index) * element.bytes();
        (index < self.0.length).then(|| Contents::at(&self.0, offset, element))
    }

    /// Its text, if it is a `java.lang.String`.
    pub fn text(&self) -> Option<String> {
        let is_string = self.class_name() == "java.lang.String";
        Some(is_string.then(|| self.0.string(usize::MAX))?.ok()?.0)
    }

    /// Its references that are not null, with those in a mirror's static fields and in the frames
    /// of a stack chunk. Those that damage hides are left out.
    pub fn references(&self) -> Vec<Reference<'a>> {
        let mut references = Vec::new();
        self.0.try_each_slot(&mut DamageLog::default(), |offset, pointer| {
            let is_weak = self.0.class.is_weak_slot(offset);
            let target = self.0.universe.object_for(pointer)?;
            references.extend(target.map(|it| Reference { offset, is_weak, target: Self(it) }));
            Ok(())
        });
        references
    }
}

impl fmt::Debug for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} at {}", self.class_name(), self.address())
    }
}

impl<'a> Contents<'a> {
    /// The object, if it is a reference to one.
    pub fn object(self) -> Option<Object<'a>> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    /// The number, if it is a `byte`, `short`, `int` or `long`.
    pub fn integer(self) -> Option<i64> {
        match self {
            Self::Int(number) => Some(number.into()),
            Self::Long(number) => Some(number),
            _ => None,
        }
    }

    fn of_field(holder: &Oop<'a>, field: &Field) -> Self {
        if field.is_null_marker {
            Self::Null
        } else {
            Self::at(holder, field.offset.into(), field.element)
        }
    }

    fn at(holder: &Oop<'a>, offset: u64, basic_type: BasicType) -> Self {
        let bits = holder.bits(offset, basic_type);
        let contents = bits.and_then(|bits| Self::of_bits(holder.universe, bits, basic_type));
        contents.unwrap_or(Self::Unreadable)
    }

    /// What [`Oop::bits`] stands for.
    pub(crate) fn of_bits(
        universe: &'a Universe,
        bits: u64,
        basic_type: BasicType,
    ) -> Decoded<Self> {
        Ok(match basic_type {
            BasicType::Boolean => Self::Boolean(bits != 0),
            BasicType::Char => Self::Char(bits as u16),
            BasicType::Byte => Self::Int((bits as i8).into()),
            BasicType::Short => Self::Int((bits as i16).into()),
            BasicType::Int => Self::Int(bits as i32),
            BasicType::Long => Self::Long(bits as i64),
            BasicType::Float => Self::Float(f32::from_bits(bits as u32)),
            BasicType::Double => Self::Double(f64::from_bits(bits)),
            BasicType::Reference if bits == 0 => Self::Null,
            BasicType::Reference => Self::Object(Object(universe.object(Address(bits))?)),
        })
    }
}
