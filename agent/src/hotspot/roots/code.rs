//! The references that compiled code has as constants.

use super::{Holder, RootSet};
use crate::damage::{DamageKind, Decoded};
use crate::hotspot::code::{Blob, BlobKind};
use crate::report::RootKind;

/// Adds the constants of every nmethod, for a ZGC that unloads no classes and so keeps them all.
pub(super) fn add_all(set: &mut RootSet<'_>) -> Decoded<()> {
    for blob in set.universe.code.blobs()? {
        if matches!(blob.kind, BlobKind::Method { .. }) && blob.is_alive(&set.universe.process)? {
            add_constants(set, &blob);
        }
    }
    Ok(())
}

/// Adds the constants of one nmethod.
pub(crate) fn add_constants(set: &mut RootSet<'_>, blob: &Blob) {
    if let Err(damage) = try_add_constants(set, blob) {
        let damage = damage.context("the constants of a compiled method are lost");
        set.log.record(damage.blame(DamageKind::BadRoots, blob.address));
    }
}

fn try_add_constants(set: &mut RootSet<'_>, blob: &Blob) -> Decoded<()> {
    let universe = set.universe;
    for (slot, pointer) in universe.code.constants(blob, universe.heap.colours)? {
        // There are numbers and placeholders too, and healing precedes the change of colour.
        if universe.object_for(pointer).is_ok() {
            set.add(slot, pointer, RootKind::Code, &Holder::Code(blob.address));
        }
    }
    Ok(())
}
