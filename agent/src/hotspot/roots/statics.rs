//! The references that older JVMs keep in static variables, only some of which they export.

use super::{Holder, RootSet};

use crate::report::RootKind;
use crate::space::{Address, words};
use crate::zgc::{Offset, Pointer, Uncoloured};

pub(super) fn add(set: &mut RootSet<'_>, exported: &[Address]) {
    let universe = set.universe;
    for &slot in exported {
        set.add_slot(slot, RootKind::VmGlobal, &Holder::Static);
    }
    // For the rest, take each word of libjvm.so's data that leads to an object. ZGC's own masks
    // look just like pointers to offset 0.
    for (start, bytes) in universe.process.library_data() {
        for (index, word) in (0..).zip(words(bytes)) {
            let found = universe.heap.colours.uncolour(Pointer(word));
            if matches!(found, Uncoloured::At(Offset(1..), _))
                && universe.object_for(Pointer(word)).is_ok()
            {
                set.add(start.word(index), Pointer(word), RootKind::VmGlobal, &Holder::Static);
            }
        }
    }
}
