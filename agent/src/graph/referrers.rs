//! Everything that refers to one object.

use std::collections::BTreeMap;

use super::Graph;
use super::edges::{Hold, Holding, Strength};
use super::shortest::Edges;
use crate::hotspot::oop::Oop;
use crate::space::Address;

/// The first `limit` references to `target`, firmest first and then in address order; and how many
/// there are of each strength.
pub(crate) fn to(
    live: &Graph,
    target: Address,
    limit: usize,
) -> (Vec<(Oop<'_>, Hold)>, BTreeMap<Strength, u64>) {
    let mut holding = Holding::new(live);
    holding.follows_weak = true;
    let mut found = BTreeMap::<_, (Vec<_>, u64)>::new();
    for object in live.objects() {
        holding.for_each(&object, |hold, to| {
            if to == target {
                let (kept, count) = found.entry(Strength::of(&object, hold)).or_default();
                kept.extend((kept.len() < limit).then_some((object, hold)));
                *count += 1;
            }
        });
    }
    let counts = found.iter().map(|(&strength, &(_, count))| (strength, count)).collect();
    (found.into_values().flat_map(|(kept, _)| kept).take(limit).collect(), counts)
}

/// Each reference from `from`, weak ones too.
pub(crate) fn for_each_from(live: &Graph, from: &Oop<'_>, visit: impl FnMut(Hold, Address)) {
    let mut holding = Holding::new(live);
    holding.follows_weak = true;
    holding.for_each(from, visit);
}
