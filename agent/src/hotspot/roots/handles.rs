//! The handles of each class loader: its object, its classes' mirrors and their resolved references.

use rustc_hash::FxHashSet;

use super::{Holder, RootSet};
use crate::damage::{DamageKind, Decoded};
use crate::hotspot::lists::ListWalker;
use crate::report::RootKind;
use crate::space::Address;

pub(super) fn add(set: &mut RootSet<'_>) -> Decoded<()> {
    let (process, classes) = (&set.universe.process, &set.universe.classes);
    let head = process.offset("ClassLoaderData::_handles")?;
    let size = process.offset("ClassLoaderData::ChunkedHandleList::Chunk::_size")?;
    let next = process.offset("ClassLoaderData::ChunkedHandleList::Chunk::_next")?;
    // The slots come first.
    let slots = size as u32 / 8;
    let mut walker = ListWalker::new(&process.space, "class loader handles", next);
    let budget = process.space.budget("class loader handles", 0);
    let mut in_use = Vec::new();
    for &loader in &classes.loader_data {
        for chunk in walker.walk(loader + head, set.log) {
            let used = process.space.u32(chunk + size)?;
            if used > slots {
                let message = format!("a chunk of {slots} class loader handles claims {used}");
                set.log.record(DamageKind::BadRoots.at(chunk, message));
                continue;
            }
            budget.spend(u64::from(used) * 8)?;
            in_use.push(chunk..chunk.word(used.into()));
            for index in 0..used {
                set.add_slot(
                    chunk.word(index.into()),
                    RootKind::ClassLoader,
                    &Holder::LoaderData(loader),
                );
            }
        }
    }
    // A list that ends too soon looks whole, but each class names one of its slots.
    in_use.sort_unstable_by_key(|slots| slots.start);
    let is_listed = |slot: Address| {
        let before = in_use.partition_point(|slots| slots.start <= slot);
        in_use[..before].last().is_some_and(|slots| slots.contains(&slot))
    };
    let mut blamed = FxHashSet::default();
    for class in classes.all().iter().filter(|class| !class.mirror_slot.is_null()) {
        if !is_listed(class.mirror_slot) && blamed.insert(class.loader_data) {
            let message = format!(
                "the handles of the loader of {} lack its mirror, so some roots are lost",
                class.name
            );
            set.log.record(DamageKind::BadRoots.at(class.loader_data, message));
        }
    }
    Ok(())
}
