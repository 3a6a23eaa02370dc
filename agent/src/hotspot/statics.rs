//! Static fields, which lie in their class's mirror.

use super::Universe;
use super::class::Class;
use super::fields::Field;
use super::oop::Oop;
use crate::damage::{DamageKind, DamageLog, Decoded};

/// The static fields of `class`, with their bits where those can be read. Until a class has
/// its mirror they are all 0.
pub(crate) fn read<'a>(
    universe: &'a Universe,
    class: &Class,
    log: &mut DamageLog,
) -> Vec<(&'a Field, Option<u64>)> {
    let fields = log.salvage(universe.classes.fields(class)).unwrap_or_default();
    let mirror = log.salvage(universe.checked_mirror(class));
    let bits = |field: &Field| match &mirror {
        Some(Some(mirror)) => log.salvage(static_bits(class, mirror, field)),
        Some(None) => Some(0),
        None => None,
    };
    let statics = fields.iter().filter(|field| field.is_static);
    statics.clone().zip(statics.map(bits)).collect()
}

fn static_bits(class: &Class, mirror: &Oop<'_>, field: &Field) -> Decoded<u64> {
    let offset = u64::from(field.offset);
    if Some(field.offset) < mirror.class.statics_start()
        || offset + field.element.bytes() > mirror.size
    {
        let message = "a static field of this class lies outside the statics of its mirror";
        return Err(DamageKind::BadClass.at(class.address, message));
    }
    mirror.bits(offset, field.element)
}
