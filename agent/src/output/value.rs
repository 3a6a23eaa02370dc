//! The values of fields and elements, as Java sees them.

use std::fmt;

use serde::{Serialize, Serializer};

use super::query::source_type;
use crate::damage::{DamageLog, Decoded};
use crate::graph::Contents;
use crate::hotspot::class::{BasicType, Class};
use crate::hotspot::fields::Field;
use crate::hotspot::oop::Oop;
use crate::hotspot::{Classes, Universe, statics};
use crate::report::Hex;
use crate::space::{Address, Budget};
use crate::text::Printable;

/// Characters shown of a string that is only mentioned.
const MENTIONED_CHARS: usize = 80;
const STRING: &str = "java.lang.String";
/// The classes whose instances are best known by their field `name`.
const NAMED: [&str; 3] = ["java.lang.Thread", "java.lang.ClassLoader", "java.lang.Enum"];

/// The value of a field or of an array's element. Its `Display` is safe for a terminal.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// The null reference.
    Null,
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
    /// A reference, read through the load barrier.
    Object(Mention),
    /// A value object that lies flat in an array.
    Flat(Vec<FieldValue>),
    /// Damage hides it.
    Unreadable,
}

/// Enough of an object to recognise it by. Its `Display` is safe for a terminal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Mention {
    /// Its address.
    pub address: Address,
    /// The name of its class, as `jcmd` spells it.
    pub class: String,
    /// The elements of an array, or the UTF-16 units of a string.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length: Option<u32>,
    /// The start of a string, or the name of a class, thread, loader or enum constant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

/// A field of a class.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FieldShape {
    /// Bytes from the start of an instance or, for a static field, of the class's mirror.
    pub offset: u32,
    /// Its name.
    pub name: String,
    /// Its type, as Java source spells it.
    #[serde(rename = "type")]
    pub type_name: String,
    /// The name of the class that declares it.
    pub holder: String,
    /// Whether the VM added it.
    pub injected: bool,
}

/// A field with its value.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FieldValue {
    /// The field.
    #[serde(flatten)]
    pub field: FieldShape,
    /// Its value.
    pub value: Value,
}

impl FieldShape {
    /// The memory that one takes.
    pub(super) fn listed_bytes(holder: &Class, field: &Field) -> u64 {
        (size_of::<Self>() + holder.name.len() + field.name.len() + field.descriptor.len()) as u64
    }

    pub(super) fn new(holder: &Class, field: &Field) -> Self {
        Self {
            offset: field.offset,
            name: field.name.clone(),
            type_name: source_type(&field.descriptor),
            holder: holder.name.clone(),
            injected: field.is_injected,
        }
    }
}

impl Mention {
    pub(super) fn of(object: &Oop<'_>, log: &mut DamageLog) -> Self {
        Self::quoting(object, MENTIONED_CHARS, log)
    }

    /// Whether the mention of an instance of `class` quotes a string of the heap.
    pub(super) fn has_text(classes: &Classes, class: &Class) -> bool {
        class.name == STRING
            || classes.lineage(class).any(|class| NAMED.contains(&class.name.as_str()))
    }

    /// As [`Self::of`], with up to `max_chars` of a string.
    pub(super) fn quoting(object: &Oop<'_>, max_chars: usize, log: &mut DamageLog) -> Self {
        let (class, classes) = (object.class, &object.universe.classes);
        let (mut length, mut text) = (class.is_array().then_some(object.length), None);
        if class.name == STRING {
            let string = log.salvage(object.string(max_chars));
            (text, length) = string.map(|(text, length)| (text, length as u32)).unzip();
        } else if let Some(mirrored) = object.mirrored() {
            text = Some(mirrored.name.clone());
        } else if Self::has_text(classes, class) {
            text = log.salvage(object.name_at(&["name"])).flatten();
        }
        Self { address: object.address, class: class.name.clone(), length, text }
    }

    /// How much text it has copied from the core.
    pub(super) fn text_bytes(&self) -> u64 {
        (self.class.len() + self.text.as_ref().map_or(0, String::len)) as u64
    }
}

impl Value {
    /// The value that [`Oop::bits`] stands for.
    pub(crate) fn new(
        universe: &Universe,
        bits: Option<u64>,
        basic_type: BasicType,
        log: &mut DamageLog,
    ) -> Self {
        let contents =
            bits.and_then(|bits| log.salvage(Contents::of_bits(universe, bits, basic_type)));
        match contents.unwrap_or(Contents::Unreadable) {
            Contents::Null => Self::Null,
            Contents::Object(object) => Self::Object(Mention::of(&object.0, log)),
            Contents::Boolean(value) => Self::Boolean(value),
            Contents::Char(value) => Self::Char(value),
            Contents::Int(value) => Self::Int(value),
            Contents::Long(value) => Self::Long(value),
            Contents::Float(value) => Self::Float(value),
            Contents::Double(value) => Self::Double(value),
            Contents::Flat(_) | Contents::Unreadable => Self::Unreadable,
        }
    }

    pub(super) fn text_bytes(&self) -> u64 {
        if let Self::Object(object) = self { object.text_bytes() } else { 0 }
    }
}

impl FieldValue {
    /// `bits` are those of [`Oop::bits`]. The text comes out of `budget`.
    pub(super) fn new(
        universe: &Universe,
        holder: &Class,
        field: &Field,
        bits: Option<u64>,
        budget: &Budget,
        log: &mut DamageLog,
    ) -> Decoded<Self> {
        let value = match field.is_null_marker {
            true => Value::Null,
            false => Value::new(universe, bits, field.element, log),
        };
        budget.spend(FieldShape::listed_bytes(holder, field) + value.text_bytes())?;
        Ok(Self { field: FieldShape::new(holder, field), value })
    }

    /// The static fields of `class`.
    pub(super) fn statics(
        universe: &Universe,
        class: &Class,
        budget: &Budget,
        log: &mut DamageLog,
    ) -> Decoded<Vec<Self>> {
        let statics = statics::read(universe, class, log).into_iter();
        statics.map(|(field, bits)| Self::new(universe, class, field, bits, budget, log)).collect()
    }
}

impl fmt::Display for Mention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.address, Printable(&self.class))?;
        let Some(text) = &self.text else {
            return self.length.map_or(Ok(()), |length| write!(f, " (length {length})"));
        };
        write!(f, " \"{}\"", Printable(&text.replace('\\', "\\\\").replace('"', "\\\"")))?;
        match self.length {
            Some(length) if length as usize > text.encode_utf16().count() => {
                write!(f, "... (length {length})")
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Boolean(value) => value.fmt(f),
            Self::Char(unit) => match char::from_u32((*unit).into()) {
                Some(c) => write!(f, "{c:?}"),
                None => write!(f, "'\\u{{{unit:x}}}'"),
            },
            Self::Int(value) => value.fmt(f),
            Self::Long(value) => value.fmt(f),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Double(value) => write!(f, "{value:?}"),
            Self::Object(object) => object.fmt(f),
            Self::Flat(fields) => {
                let each =
                    fields.iter().map(|it| format!("{} = {}", Printable(&it.field.name), it.value));
                write!(f, "{{{}}}", each.collect::<Vec<_>>().join(", "))
            }
            Self::Unreadable => f.write_str("unreadable"),
        }
    }
}

/// JSON's own values where they are exact, hex for a `long`, and text for the rest.
impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Null => serializer.serialize_none(),
            Self::Boolean(value) => value.serialize(serializer),
            Self::Char(unit) => unit.serialize(serializer),
            Self::Int(value) => value.serialize(serializer),
            Self::Long(value) => Hex(value as u64).serialize(serializer),
            Self::Float(value) if value.is_finite() => value.serialize(serializer),
            Self::Double(value) if value.is_finite() => value.serialize(serializer),
            Self::Object(ref object) => object.serialize(serializer),
            Self::Flat(ref fields) => serializer.collect_map([("fields", fields)]),
            Self::Float(_) | Self::Double(_) | Self::Unreadable => serializer.collect_str(self),
        }
    }
}
