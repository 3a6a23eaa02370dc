//! The class histogram.

use std::cmp::Reverse;

use serde::Serialize;

use crate::graph::Graph;
use crate::space::Address;

/// The reachable instances of one class.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ClassCount {
    /// The class's name, as `jcmd` spells it.
    pub class: String,
    /// Its named module and that module's version, such as `java.base@25.0.2`.
    pub module: Option<String>,
    /// Address of its `Klass`, which tells apart classes of one name.
    pub address: Address,
    /// How many instances.
    pub instances: u64,
    /// Their total size.
    pub bytes: u64,
}

/// One row for each class with an instance, in the order of `jcmd GC.class_histogram`.
pub(crate) fn rows(live: &Graph) -> Vec<ClassCount> {
    let classes = live.universe.classes.all().iter().zip(&live.counts);
    let mut rows: Vec<_> = classes
        .filter(|(_, count)| count.instances > 0)
        .map(|(class, count)| ClassCount {
            class: class.name.clone(),
            // The trace, or the reading of the classes, has reported whatever damage hides a module.
            module: live.universe.module(class).ok().flatten(),
            address: class.address,
            instances: count.instances,
            bytes: count.bytes,
        })
        .collect();
    rows.sort_by_cached_key(|row| {
        (Reverse(row.bytes), !row.class.starts_with('['), row.class.clone(), row.address)
    });
    rows
}
