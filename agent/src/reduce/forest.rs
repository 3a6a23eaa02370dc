//! One shortest path from a root to every object.

use rustc_hash::FxHashMap;

use crate::graph::Graph;
use crate::report::RootKind;
use crate::space::Address;

const UNREACHED: u32 = u32::MAX;
/// One word of the index has a bit for each 8 of this many bytes.
const WORD_SPAN: u64 = 512;

/// What leads to an object.
#[derive(Clone, Copy, Debug)]
pub(super) enum Parent {
    /// By its position among the roots.
    Root(usize),
    Object(Address),
}

/// The objects, numbered in address order.
#[derive(Debug)]
pub(super) struct Forest {
    addresses: Vec<Address>,
    /// For each span of the heap: where objects start in it, and the number of the first.
    index: FxHashMap<u64, (u64, u32)>,
    /// One that a root holds is its own parent.
    parents: Vec<u32>,
    roots: FxHashMap<u32, usize>,
    /// Each comes after its parent.
    order: Vec<u32>,
}

impl Forest {
    /// Strong chains are preferred, as by `path`. `live` has fewer than 2^32 - 1 objects.
    pub(super) fn grow(live: &Graph) -> Self {
        let addresses: Vec<_> = live.addresses().collect();
        let mut index = FxHashMap::<_, (u64, u32)>::default();
        for (number, Address(at)) in (0..).zip(&addresses) {
            index.entry(at / WORD_SPAN).or_insert((0, number)).0 |= 1 << (at % WORD_SPAN / 8);
        }
        let parents = vec![UNREACHED; addresses.len()];
        let mut forest =
            Self { addresses, index, parents, roots: <_>::default(), order: Vec::new() };

        // A static field brings less with it than a thread does.
        let mut roots: Vec<_> = live.roots().iter().enumerate().collect();
        roots.sort_by_key(|(_, root)| root.kind != RootKind::ClassLoader);
        let mut weakly_held = Vec::new();
        // First the strong roots, then the handles of loaders that can go, then the weak ones.
        for tier in 0..4 {
            let next = forest.order.len();
            for &(position, root) in &roots {
                let own = if live.is_strong(root) {
                    0
                } else {
                    1 + 2 * usize::from(root.kind == RootKind::Weak)
                };
                if own == tier
                    && let Some(number) = forest.reach(root.object, None)
                {
                    forest.roots.insert(number, position);
                }
            }
            if tier == 2 {
                weakly_held.drain(..).for_each(|(to, from)| _ = forest.reach(to, Some(from)));
            }
            forest.spread(live, next, (tier < 2).then_some(&mut weakly_held));
        }
        forest
    }

    /// Goes on from position `next` of the order. Weak references go to `deferred`, if given.
    fn spread(
        &mut self,
        live: &Graph,
        mut next: usize,
        mut deferred: Option<&mut Vec<(Address, u32)>>,
    ) {
        while let Some(&from) = self.order.get(next) {
            next += 1;
            let Ok(object) = live.universe.object(self.addresses[from as usize]) else { continue };
            live.for_each_reference(&object, |offset, to| match &mut deferred {
                Some(deferred) if object.class.is_weak_slot(offset) => deferred.push((to, from)),
                _ => _ = self.reach(to, Some(from)),
            });
        }
    }

    /// Gives the object's number, if nothing led to it before.
    fn reach(&mut self, address: Address, parent: Option<u32>) -> Option<u32> {
        let number = self.number(address).filter(|&it| self.parents[it as usize] == UNREACHED)?;
        self.parents[number as usize] = parent.unwrap_or(number);
        self.order.push(number);
        Some(number)
    }

    fn number(&self, Address(at): Address) -> Option<u32> {
        let (&(starts, first), bit) =
            (self.index.get(&(at / WORD_SPAN))?, 1 << (at % WORD_SPAN / 8));
        (starts & bit != 0).then(|| first + (starts & (bit - 1)).count_ones())
    }

    pub(super) fn parent(&self, object: Address) -> Option<Parent> {
        let number = self.number(object)?;
        match self.parents[number as usize] {
            parent if parent == number => self.roots.get(&number).copied().map(Parent::Root),
            parent => self.addresses.get(parent as usize).copied().map(Parent::Object),
        }
    }

    /// Every object, the nearest to the roots first.
    pub(super) fn objects(&self) -> impl Iterator<Item = Address> {
        self.order.iter().map(|&number| self.addresses[number as usize])
    }
}
