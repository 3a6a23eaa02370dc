//! The class histogram.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::QueryError;
use crate::space::Address;
use crate::trace::LiveSet;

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

impl LiveSet {
    /// One row for each class with an instance, in the order of `jcmd GC.class_histogram`: most
    /// bytes first, then arrays, then by name.
    pub fn histogram(&self) -> Vec<ClassCount> {
        let classes = self.runtime.classes.all().iter().zip(&self.counts);
        let mut rows: Vec<_> = classes
            .filter(|(_, count)| count.instances > 0)
            .map(|(class, count)| ClassCount {
                class: class.name.clone(),
                // The trace has reported whatever damage hides a module.
                module: self.runtime.module(class).ok().flatten(),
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

    /// The address of each instance of the classes called `name`, in order. The name may be spelled
    /// as `jcmd`, a class file or Java source spells it.
    pub fn instances_of(
        &self,
        name: &str,
    ) -> Result<impl Iterator<Item = Address> + use<'_>, QueryError> {
        let classes: FxHashSet<_> =
            self.runtime.classes_named(name)?.iter().map(|class| class.id).collect();
        let instances = self.objects().filter(move |object| classes.contains(&object.class.id));
        Ok(instances.map(|object| object.address))
    }
}
