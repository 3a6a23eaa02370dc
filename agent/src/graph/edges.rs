//! The edges of the graph, and their strength.

use std::fmt;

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

/// How firmly a reference holds its object, the firmest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Strength {
    /// It keeps its object alive.
    Strong,
    /// The referent of a `SoftReference`.
    Soft,
    /// The referent of a `WeakReference`, or a weak root.
    Weak,
    /// The referent of a `FinalReference`, by which the VM finalizes an object.
    Final,
    /// The referent of a `PhantomReference`.
    Phantom,
    /// The field `discovered`, by which the collector lists `Reference` objects.
    Discovered,
}

impl Strength {
    pub(crate) fn of(from: &Oop<'_>, hold: Hold) -> Self {
        match hold {
            _ if !hold.is_weak(from) => return Self::Strong,
            Hold::Slot(offset) if is_discovered(from, offset) => return Self::Discovered,
            _ => {}
        }
        let mut lineage = from.universe.classes.lineage(from.class);
        let kind = lineage.find_map(|class| match class.name.strip_prefix("java.lang.ref.")? {
            "SoftReference" => Some(Self::Soft),
            "FinalReference" => Some(Self::Final),
            "PhantomReference" => Some(Self::Phantom),
            _ => None,
        });
        kind.unwrap_or(Self::Weak)
    }
}

impl fmt::Display for Strength {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Strong => "strong",
            Self::Soft => "soft",
            Self::Weak => "weak",
            Self::Final => "final",
            Self::Phantom => "phantom",
            Self::Discovered => "discovered",
        })
    }
}

/// Whether the slot at `offset` is `Reference.discovered`.
#[inline]
pub(super) fn is_discovered(from: &Oop<'_>, offset: u64) -> bool {
    from.class.weak_slots[1].is_some_and(|slot| u64::from(slot) == offset)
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

    /// Visits the references of `from` that are in none of its slots.
    #[inline]
    pub(super) fn for_each_implied(&self, from: &Oop<'_>, mut visit: impl FnMut(Hold, Address)) {
        if let Some(mirror) = self.mirrors[from.class.id.0 as usize] {
            visit(Hold::Class, mirror);
        }
        for &(hold, to) in self.implied.get(&from.address).into_iter().flatten() {
            visit(hold, to);
        }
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
        self.for_each_implied(from, visit);
    }
}
