//! The references that older JVMs keep in static variables, only some of which they export.

use super::{Holder, RootSet};
use crate::damage::Decoded;
use crate::report::RootKind;
use crate::space::words;
use crate::zgc::Pointer;

pub(super) fn add(set: &mut RootSet<'_>) -> Decoded<()> {
    let runtime = set.runtime;
    let tables = runtime.vm.tables();
    let oop_types: rustc_hash::FxHashSet<_> =
        tables.types.iter().filter(|ty| ty.is_oop).map(|ty| &ty.name).collect();
    let exported = tables
        .fields
        .iter()
        .filter(|field| field.type_name.as_ref().is_some_and(|ty| oop_types.contains(ty)));
    for slot in exported.filter_map(|field| field.address) {
        set.add_slot(slot, RootKind::VmGlobal, &Holder::Static);
    }
    // For the rest, take each word of libjvm.so's data that leads to an object. ZGC's own masks
    // look just like pointers to offset 0.
    let offset_mask = runtime.heap.colours.offset_mask();
    for (start, bytes) in runtime.vm.library_data() {
        for (index, word) in (0..).zip(words(bytes)) {
            let may_be_pointer = word & offset_mask != 0
                && (1..16).contains(&(word >> runtime.heap.colours.offset_bits));
            if may_be_pointer && runtime.object_for(Pointer(word)).is_ok() {
                set.add(start.word(index), Pointer(word), RootKind::VmGlobal, &Holder::Static);
            }
        }
    }
    Ok(())
}
