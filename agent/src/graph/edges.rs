//! The edges of the graph, and their strength.

use rustc_hash::FxHashMap;

use super::Graph;
use super::shortest::Edges;
use crate::hotspot::oop::Oop;
use crate::space::Address;

/// How one object holds another.
#[derive(Clone, Copy)]
pub(crate) enum Hold {
    /// By the field or element at this offset.
    Slot(u64),
    /// An instance holds the mirror of its class.
    Class,
    /// A mirror holds the loader of its class.
    Loader,
    /// A loader, or the mirror of a hidden class, holds whatever its handles name.
    Handle,
}

impl Hold {
    /// Whether it is one that does not keep its object alive.
    #[inline]
    pub(crate) fn is_weak(self, from: &Oop<'_>) -> bool {
        matches!(self, Self::Slot(offset) if from.class.is_weak_slot(offset))
    }
}

/// The references of the heap, and those that the VM implies for loaders that can be unloaded.
pub(super) struct Holding<'a> {
    live: &'a Graph,
    /// Whether to go through `Reference` objects.
    pub follows_weak: bool,
    /// By class: its mirror, if its loader can be unloaded.
    mirrors: Vec<Option<Address>>,
    /// By mirror or loader object.
    implied: FxHashMap<Address, Vec<(Hold, Address)>>,
}

impl<'a> Holding<'a> {
    pub(super) fn new(live: &'a Graph) -> Self {
        let (universe, unloadable) = (&*live.universe, live.unloadable());
        let mut implied = FxHashMap::<_, Vec<_>>::default();
        let mirrors = universe.classes.all().iter().map(|class| {
            let holder = unloadable.holder(class.loader_data)?;
            let mirror = universe.mirror(class).ok()??.address;
            if holder != mirror {
                implied.entry(mirror).or_default().push((Hold::Loader, holder));
            }
            Some(mirror)
        });
        let mirrors = mirrors.collect();
        for root in live.roots() {
            if let Some(loader) = unloadable.holder_of_root(root) {
                implied.entry(loader).or_default().push((Hold::Handle, root.object));
            }
        }
        Self { live, follows_weak: false, mirrors, implied }
    }
}

impl Edges for Holding<'_> {
    type Label = Hold;

    #[inline]
    fn for_each(&self, from: &Oop<'_>, mut visit: impl FnMut(Hold, Address)) {
        self.live.for_each_reference(from, |offset, to| {
            if self.follows_weak || !from.class.is_weak_slot(offset) {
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
