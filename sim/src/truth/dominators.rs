//! What each object keeps alive, by the definition itself: take it away, and see what is lost.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use crate::heap::{ClassId, Heap, Loader, ObjectId, ObjectSet, RootId, RootKind, reference_slot};

/// The dominators of a heap's objects, each given by its address.
///
/// The references are those that Eclipse MAT counts. A thread holds what its frames and handles
/// refer to. Where a class can be unloaded, each instance holds it, it holds its loader, and the
/// loader holds its handles, which then are no roots. `Reference.discovered` holds nothing.
///
/// It takes a search of the heap for each object, so it suits small heaps, and no fixture stores it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dominators(BTreeMap<u64, BTreeSet<u64>>);

#[derive(Default)]
struct Holds {
    roots: Vec<ObjectId>,
    /// Beside those in an object's slots.
    implied: BTreeMap<ObjectId, Vec<ObjectId>>,
}

impl Dominators {
    /// With `follows_referents`, a `Reference` holds its referent, as in MAT.
    pub fn of(heap: &Heap, follows_referents: bool) -> Self {
        let holds = Holds::of(heap);
        let edges = |id: ObjectId| -> Vec<ObjectId> {
            let class = heap.type_of(id).0;
            let counts = |&(slot, _): &(usize, _)| match slot {
                _ if heap.reference_kind(class).is_none() => true,
                reference_slot::REFERENT => follows_referents,
                _ => slot != reference_slot::DISCOVERED,
            };
            let slots = heap.graph.edges(id).iter().enumerate().filter(counts);
            let implied = holds.implied.get(&id).into_iter().flatten().copied();
            slots
                .filter_map(|(_, &target)| target)
                .chain(implied)
                .chain(mirror(heap, class))
                .collect()
        };
        let (mut graph, mut pending) = (BTreeMap::new(), holds.roots.clone());
        while let Some(id) = pending.pop() {
            if let Entry::Vacant(unseen) = graph.entry(id) {
                pending.extend(unseen.insert(edges(id)).iter());
            }
        }
        let address = |id| heap.colours.address(heap.graph.offset(id));
        let retained_set = |&removed: &ObjectId| {
            let (mut left, mut pending) = (ObjectSet::default(), holds.roots.clone());
            while let Some(id) = pending.pop() {
                if id != removed && left.insert(id) {
                    pending.extend(&graph[&id]);
                }
            }
            let lost = graph.keys().filter(|&&id| !left.contains(id));
            (address(removed), lost.map(|&id| address(id)).collect())
        };
        Self(graph.keys().map(retained_set).collect())
    }

    /// The objects that the roots no longer reach without `object`, which is one of them. It is
    /// `None` if no strong root leads to `object`.
    pub fn retained_set(&self, object: u64) -> Option<&BTreeSet<u64>> {
        self.0.get(&object)
    }

    /// The immediate dominator of `object`: of the others that retain it, that which retains least.
    pub fn dominator(&self, object: u64) -> Option<u64> {
        let all = self.0.iter().filter(|&(&other, set)| other != object && set.contains(&object));
        all.min_by_key(|(_, set)| set.len()).map(|(&other, _)| other)
    }
}

impl Holds {
    fn of(heap: &Heap) -> Self {
        let (mut holds, target) = (Self::default(), |id: RootId| heap.root(id).target);
        let mut owners = BTreeMap::new();
        for loader in &heap.loaders {
            let Some(anchor) = anchor(heap, loader) else { continue };
            owners.extend(loader.handles.iter().map(|&handle| (handle, anchor)));
            for mirror in loader.classes.iter().filter_map(|&class| mirror(heap, class)) {
                holds.implied.entry(mirror).or_default().push(anchor);
            }
        }
        for thread in &heap.threads {
            let carrier = target(thread.object);
            let carried = thread.mount.map(|it| (it.frame, heap.virtual_threads[it.thread].object));
            let in_frames = thread.frames.iter().enumerate().flat_map(|(depth, frame)| {
                let owner = carried.filter(|&(entry, _)| depth >= entry).map(|(_, object)| object);
                frame.roots().map(move |root| (root, owner.or(carrier)))
            });
            let own = thread.own_roots(heap).into_iter().map(|root| (root, carrier));
            for (root, owner) in in_frames.chain(own).filter(|&(root, _)| target(root).is_some()) {
                holds.roots.extend(owner);
                owners.extend(owner.map(|owner| (root, owner)));
            }
        }
        let inactive = heap.inactive_roots();
        for (root, ..) in heap.root_pointers() {
            let is_strong = heap.root(root).kind != RootKind::Weak && !inactive.contains(&root);
            match owners.get(&root) {
                Some(&owner) => holds.implied.entry(owner).or_default().extend(target(root)),
                None => holds.roots.extend(target(root).filter(|_| is_strong)),
            }
        }
        holds
    }
}

/// The object by which a loader's data lives, unless it is never unloaded.
fn anchor(heap: &Heap, loader: &Loader) -> Option<ObjectId> {
    if !heap.profile.unloads_classes() {
        None
    } else if loader.holds_hidden_class {
        mirror(heap, *loader.classes.first()?)
    } else if ["platform", "app"].contains(&loader.name.as_str()) {
        None
    } else {
        heap.root(loader.object?).target
    }
}

fn mirror(heap: &Heap, class: ClassId) -> Option<ObjectId> {
    heap.root(heap.class(class).mirror?).target
}
