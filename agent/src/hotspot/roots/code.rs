//! The references that compiled code has as constants.

use super::{Holder, RootSet};
use crate::damage::{DamageKind, Decoded};
use crate::hotspot::code::{Blob, BlobKind};
use crate::report::RootKind;
use crate::space::Address;
use crate::zgc::Pointer;

/// Adds the constants of every nmethod, for a ZGC that unloads no classes and so keeps them all.
pub(super) fn add_all(set: &mut RootSet<'_>) -> Decoded<()> {
    for blob in set.runtime.blobs()? {
        if matches!(blob.kind, BlobKind::Method { .. }) && set.runtime.is_alive(&blob)? {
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
    let runtime = set.runtime;
    let is_plain = runtime.heap.colours.is_generational;
    let colour = if is_plain { runtime.code_colour(blob)? } else { None };
    for slot in runtime.code_constants(blob)? {
        let word = runtime.vm.space.u64(slot)?;
        let pointer =
            colour.map_or(Pointer(word), |colour| Pointer::from_plain(Address(word), colour));
        // The table has placeholders too, and is healed before its colour changes.
        if runtime.object_for(pointer).is_ok() {
            set.add(slot, pointer, RootKind::Code, &Holder::Code(blob.address));
        }
    }
    Ok(())
}
