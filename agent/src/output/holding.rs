//! Which roots and references really keep an object alive.
//!
//! The trace takes the handles of every class loader for roots. But a loader of the program's own
//! can be unloaded: it lives only while an instance of one of its classes, one of its mirrors or
//! the loader object itself is reachable. Finding that holder is how a loader leak is solved.

use rustc_hash::FxHashMap;

use crate::hotspot::Runtime;
use crate::hotspot::object::Object;
use crate::hotspot::roots::{Holder, Root};
use crate::report::RootKind;
use crate::space::Address;
use crate::trace::LiveSet;
use crate::trace::shortest::Edges;

const BUILT_IN_LOADERS: [&str; 2] = [
    "jdk.internal.loader.ClassLoaders$PlatformClassLoader",
    "jdk.internal.loader.ClassLoaders$AppClassLoader",
];

/// How one object holds another.
#[derive(Clone, Copy)]
pub(super) enum Hold {
    /// By the field or element at this offset.
    Slot(u64),
    /// An instance holds the mirror of its class.
    Class,
    /// A mirror holds the loader of its class.
    Loader,
    /// A loader holds whatever its handles name.
    Handle,
}

/// The references of the heap, and those that the VM implies for loaders that can be unloaded.
pub(super) struct Holding<'a> {
    live: &'a LiveSet,
    /// Whether to go through `Reference` objects.
    pub follows_weak: bool,
    /// The offset of `Reference.discovered`, by which the collector chains what it has found.
    discovered: Option<u32>,
    /// By class: its mirror, if its loader can be unloaded.
    mirrors: Vec<Option<Address>>,
    /// By mirror or loader object.
    implied: FxHashMap<Address, Vec<(Hold, Address)>>,
}

impl<'a> Holding<'a> {
    pub(super) fn new(live: &'a LiveSet) -> Self {
        let runtime = &*live.runtime;
        let mut implied = FxHashMap::<_, Vec<_>>::default();
        let mirrors = runtime.classes.all().iter().map(|class| {
            let loader = runtime.unloadable_loader(class.loader_data)?;
            let mirror = runtime.mirror(class).ok()??.address;
            implied.entry(mirror).or_default().push((Hold::Loader, loader));
            Some(mirror)
        });
        let mirrors = mirrors.collect();
        for root in live.roots() {
            if let Some(loader) = runtime.unloadable_holder(root) {
                implied.entry(loader).or_default().push((Hold::Handle, root.object));
            }
        }
        let reference = runtime.classes.well_known("java.lang.ref.Reference");
        let discovered = reference.and_then(|class| runtime.field(class, "discovered").ok()?);
        let discovered = discovered.map(|field| field.offset);
        Self { live, follows_weak: false, discovered, mirrors, implied }
    }

    /// Whether `hold` is one that does not keep its object alive.
    #[inline]
    pub(super) fn is_weak(&self, from: &Object<'_>, hold: Hold) -> bool {
        let (Some(referent), Hold::Slot(offset)) = (from.class.referent, hold) else {
            return false;
        };
        [Some(referent), self.discovered].contains(&offset.try_into().ok())
    }
}

impl Edges for Holding<'_> {
    type Label = Hold;

    #[inline]
    fn for_each(&self, from: &Object<'_>, mut visit: impl FnMut(Hold, Address)) {
        self.live.for_each_reference(from, |offset, to| {
            if self.follows_weak || !self.is_weak(from, Hold::Slot(offset)) {
                visit(Hold::Slot(offset), to);
            }
        });
        if let Some(mirror) = self.mirrors[from.class.id.0 as usize] {
            visit(Hold::Class, mirror);
        }
        for &(hold, to) in self.implied.get(&from.address).into_iter().flatten() {
            visit(hold, to);
        }
    }
}

impl Runtime {
    /// Whether `root` keeps its object alive by itself.
    pub(super) fn is_strong(&self, root: &Root) -> bool {
        root.kind != RootKind::Weak && self.unloadable_holder(root).is_none()
    }

    fn unloadable_holder(&self, root: &Root) -> Option<Address> {
        let Holder::LoaderData(data) = root.holder else { return None };
        self.unloadable_loader(data)
    }

    fn unloadable_loader(&self, data: Address) -> Option<Address> {
        let loader = self.loader_of_data(data).ok()??;
        (!BUILT_IN_LOADERS.contains(&loader.class.name.as_str())).then_some(loader.address)
    }
}
