//! The handles of each class loader: its object, its classes' mirrors and their resolved references.

use super::{Holder, RootSet};
use crate::damage::{DamageKind, Decoded};
use crate::hotspot::lists::ListWalker;
use crate::report::RootKind;

pub(super) fn add(set: &mut RootSet<'_>) -> Decoded<()> {
    let (process, classes) = (&set.universe.process, &set.universe.classes);
    let head = process.offset("ClassLoaderData::_handles")?;
    let size = process.offset("ClassLoaderData::ChunkedHandleList::Chunk::_size")?;
    let next = process.offset("ClassLoaderData::ChunkedHandleList::Chunk::_next")?;
    // The slots come first.
    let slots = size as u32 / 8;
    let mut walker = ListWalker::new(&process.space, "class loader handles", next);
    let budget = process.space.budget("class loader handles", 0);
    for &loader in &classes.loader_data {
        for chunk in walker.walk(loader + head, set.log) {
            let used = process.space.u32(chunk + size)?;
            if used > slots {
                let message = format!("a chunk of {slots} class loader handles claims {used}");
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
