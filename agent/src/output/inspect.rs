//! One object, field by field.

use std::ops::Range;

use serde::Serialize;

use super::query::QueryError;
use super::value::{FieldValue, Mention, Value};
use crate::damage::{DamageLog, Decoded};
use crate::error::Error;
use crate::hotspot::Runtime;
use crate::hotspot::class::Shape;
use crate::hotspot::inheritance::Inheritance;
use crate::hotspot::object::Object;
use crate::space::{Address, Budget};
use crate::trace::LiveSet;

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

impl LiveSet {
    /// The contents of the object at `address`, or of an array the range `elements`. Damage to it
    /// is added to `log`.
    pub fn inspect(
        &self,
        address: Address,
        elements: Range<u32>,
        log: &mut DamageLog,
    ) -> Result<Inspection, QueryError> {
        let runtime = &*self.runtime;
        let object = runtime.object(self.identify(address.0)?).map_err(Error::from)?;
        let budget = runtime.listing_budget("an object's contents");
        let fields = runtime.field_values(&object, &budget, log);
        let statics = runtime.mirrored(&object).map(|of| runtime.static_values(of, &budget, log));
        Ok(Inspection {
            object: runtime.quote(&object, QUOTED_CHARS.max(elements.len()), log),
            size: object.size,
            fields: log.salvage(fields).unwrap_or_default(),
            statics: statics.and_then(|statics| log.salvage(statics)).unwrap_or_default(),
            elements: runtime.elements(&object, elements, &budget, log),
        })
    }
}

impl Runtime {
    fn field_values(
        &self,
        object: &Object<'_>,
        budget: &Budget,
        log: &mut DamageLog,
    ) -> Decoded<Vec<FieldValue>> {
        let inheritance = Inheritance::new(self);
        log.salvage(inheritance.check(object.class));
        let fields = inheritance.fields_in_order(object.class).into_iter();
        let values = fields.map(|(holder, field)| {
            let bits = log.salvage(self.bits(object, field.offset.into(), field.element));
            self.field_value(holder, field, bits, budget, log)
        });
        values.collect()
    }

    fn elements(
        &self,
        array: &Object<'_>,
        wanted: Range<u32>,
        budget: &Budget,
        log: &mut DamageLog,
    ) -> Vec<Value> {
        let Shape::Array { base, element } = array.class.shape else { return Vec::new() };
        let value = |index: u32| {
            let offset = u64::from(base) + u64::from(index) * element.bytes();
            let value = self.value(log.salvage(self.bits(array, offset, element)), element, log);
            log.salvage(budget.spend(size_of::<Value>() as u64 + value.text_bytes()))?;
            Some(value)
        };
        (wanted.start..wanted.end.min(array.length)).map_while(value).collect()
    }
}
