//! One object, field by field.

use std::ops::Range;

use serde::Serialize;

use super::value::{FieldValue, Mention, Value};
use crate::damage::{DamageLog, Decoded};
use crate::hotspot::class::Shape;
use crate::hotspot::flat::{FlatArray, Shown};
use crate::hotspot::inheritance::Inheritance;
use crate::hotspot::oop::Oop;
use crate::space::Budget;

/// Characters given of a string, unless more elements than that are asked for.
const QUOTED_CHARS: usize = 4096;

/// The contents of one object.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// Which object it is, with the text of a string.
    #[serde(flatten)]
    pub object: Mention,
    /// Its size in bytes.
    pub size: u64,
    /// Its fields, with inherited and injected ones, in the order of their offsets.
    pub fields: Vec<FieldValue>,
    /// If it is a `java.lang.Class`, the static fields of the class that it stands for.
    pub statics: Vec<FieldValue>,
    /// If it is an array, those of the elements asked for that it has.
    pub elements: Vec<Value>,
}

/// The contents of `object`, or of an array the range `wanted`.
pub(crate) fn inspect(object: &Oop<'_>, wanted: Range<u32>, log: &mut DamageLog) -> Inspection {
    let universe = object.universe;
    let budget = universe.process.space.listing_budget("an object's contents");
    let inheritance = Inheritance::new(&universe.classes);
    let fields = fields(object, &inheritance, &budget, log);
    let statics = object.mirrored().map(|of| FieldValue::statics(universe, of, &budget, log));
    Inspection {
        object: Mention::quoting(object, QUOTED_CHARS.max(wanted.len()), log),
        size: object.size,
        fields: log.salvage(fields).unwrap_or_default(),
        statics: statics.and_then(|statics| log.salvage(statics)).unwrap_or_default(),
        elements: elements(object, wanted, &inheritance, &budget, log),
    }
}

fn fields<'a>(
    object: &Oop<'a>,
    inheritance: &Inheritance<'a>,
    budget: &Budget,
    log: &mut DamageLog,
) -> Decoded<Vec<FieldValue>> {
    log.salvage(inheritance.check(object.class));
    let mut shown = Shown::new(*object);
    let mut fields: Vec<_> =
        inheritance.fields(object.class).filter(|it| shown.admits(it.1)).collect();
    fields.sort_by_key(|(_, field)| field.offset);
    let values = fields.into_iter().map(|(holder, field)| {
        let bits = log.salvage(object.bits(field.offset.into(), field.element));
        FieldValue::new(object.universe, holder, field, bits, budget, log)
    });
    values.collect()
}

fn elements<'a>(
    array: &Oop<'a>,
    wanted: Range<u32>,
    inheritance: &Inheritance<'a>,
    budget: &Budget,
    log: &mut DamageLog,
) -> Vec<Value> {
    let value = |index: u32| {
        let value = match (array.class.shape, FlatArray::new(*array).map(|it| it.element(index))) {
            (Shape::Array { base, element }, _) => {
                let offset = u64::from(base) + u64::from(index) * element.bytes();
                Value::new(array.universe, log.salvage(array.bits(offset, element)), element, log)
            }
            (_, Some(flat)) if flat.is_null => Value::Null,
            (_, Some(flat)) => {
                let fields = fields(&flat.value, inheritance, budget, log);
                Value::Flat(
                    log.salvage(fields)?.into_iter().filter(|it| !it.field.injected).collect(),
                )
            }
            (_, None) => Value::Unreadable,
        };
        log.salvage(budget.spend(size_of::<Value>() as u64 + value.text_bytes()))?;
        Some(value)
    };
    (wanted.start..wanted.end.min(array.length)).map_while(value).collect()
}
