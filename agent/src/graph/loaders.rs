//! Which class loaders' handles really keep their objects alive.
//!
//! The trace takes the handles of every loader for roots. But a loader of the program's own lives
//! only while an instance of one of its classes, one of its mirrors or the loader object itself is
//! reachable. And a hidden class that is not strong has loader data of its own, which lives by the
//! class's mirror alone, whoever its loader is.

use rustc_hash::FxHashMap;

use crate::hotspot::Universe;
use crate::hotspot::roots::{Holder, Root};
use crate::space::Address;

const BUILT_IN_LOADERS: [&str; 2] = [
    "jdk.internal.loader.ClassLoaders$PlatformClassLoader",
    "jdk.internal.loader.ClassLoaders$AppClassLoader",
];

/// For each `ClassLoaderData` that can be unloaded, the object by which it lives.
#[derive(Debug, Default)]
pub(super) struct Unloadable(FxHashMap<Address, Address>);

impl Unloadable {
    pub(super) fn find(universe: &Universe) -> Self {
        let process = &universe.process;
        if !process.profile.hotspot.unloads_classes {
            return Self::default();
        }
        let flag = process.offset("ClassLoaderData::_has_class_mirror_holder");
        let lives_by_mirror =
            |data: Address| flag.as_ref().is_ok_and(|&at| process.space.u8(data + at) == Ok(1));
        let by_loader = universe.classes.loader_data.iter().filter_map(|&data| {
            let loader = universe.loader_of_data(data).ok()??;
            let is_built_in = BUILT_IN_LOADERS.contains(&loader.class.name.as_str());
            (!is_built_in && !lives_by_mirror(data)).then_some((data, loader.address))
        });
        // Until such a class has its mirror, the VM keeps it alive.
        let by_mirror = universe.classes.all().iter().filter_map(|class| {
            let is_holder = !class.is_array() && lives_by_mirror(class.loader_data);
            Some((class.loader_data, is_holder.then(|| universe.mirror(class))?.ok()??.address))
        });
        Self(by_loader.chain(by_mirror).collect())
    }

    /// The object by which the `ClassLoaderData` at `data` lives, if it can be unloaded.
    pub(super) fn holder(&self, data: Address) -> Option<Address> {
        self.0.get(&data).copied()
    }

    /// As [`Self::holder`], if `root` is a handle of a loader.
    pub(super) fn holder_of_root(&self, root: &Root) -> Option<Address> {
        let Holder::LoaderData(data) = root.holder else { return None };
        self.holder(data)
    }
}
