//! The handles of each class loader: its object, its classes' mirrors and their resolved references.

use super::{Holder, RootSet};
use crate::damage::{DamageKind, Decoded};
use crate::hotspot::loaders::ListWalker;
use crate::report::RootKind;

/// The layout of a chunk of handles, which vmStructs leaves out.
const CHUNK_SLOTS: u32 = 32;
const CHUNK_USED: u64 = 256;
const CHUNK_NEXT: u64 = 264;

pub(super) fn add(set: &mut RootSet<'_>) -> Decoded<()> {
    let (vm, classes) = (&set.runtime.vm, &set.runtime.classes);
    // The list's head is not exported either, but comes just before the classes.
    let classes_field = vm.offset("ClassLoaderData::_klasses")?;
    let mut walker = ListWalker::new(&vm.space, "class loader handles", CHUNK_NEXT);
    let budget = vm.space.budget("class loader handles", 0);
    for &loader in &classes.loader_data {
        for chunk in walker.walk(loader + classes_field - 8, set.log) {
            let used = vm.space.u32(chunk + CHUNK_USED)?;
            if used > CHUNK_SLOTS {
                let message =
                    format!("a chunk of {CHUNK_SLOTS} class loader handles claims {used}");
                set.log.record(DamageKind::BadRoots.at(chunk, message));
                continue;
            }
            budget.spend(u64::from(used) * 8)?;
            for index in 0..used {
                set.add_slot(
                    chunk.word(index.into()),
                    RootKind::ClassLoader,
                    &Holder::LoaderData(loader),
                );
            }
        }
    }
    Ok(())
}
