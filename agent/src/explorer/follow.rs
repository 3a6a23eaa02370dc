//! Gives an object one number for the whole timeline, from what the cores show.
//!
//! An object is where it was in the step before, unless a forwarding entry for that offset has
//! appeared since. An entry that was there already is about an earlier tenant of the offset.

use std::collections::{BTreeMap, BTreeSet};

use super::tables::Tables;
use crate::graph::Graph;
use crate::report::Generation;
use crate::zgc::Offset;

/// The numbers of the objects that survive from the step before, by their offsets now.
pub(super) type Followed = BTreeMap<Offset, u32>;

#[derive(Debug, Default)]
pub(super) struct Follower {
    last_id: u32,
    sightings: Vec<Sighting>,
}

/// An object in the step before.
#[derive(Debug)]
struct Sighting {
    id: u32,
    offset: Offset,
    /// Guards against another object that has taken its place.
    shape: Option<(u64, u64)>,
    departures: Vec<(Generation, Offset)>,
}

/// The class and size of the reachable object at `offset`.
fn shape_at(live: &Graph, offset: Offset) -> Option<(u64, u64)> {
    let object = live.universe.object(live.universe.heap.address_of(offset)).ok()?;
    live.contains_offset(offset).then_some((object.class.address.0, object.size))
}

impl Follower {
    pub(super) fn advance(&self, live: &Graph, tables: &Tables<'_>) -> Followed {
        let survivors = self.sightings.iter().filter_map(|seen| {
            let new = tables.departures(seen.offset).find(|entry| !seen.departures.contains(entry));
            let offset = new.map_or(seen.offset, |(_, to)| to);
            (shape_at(live, offset) == seen.shape).then_some((offset, seen.id))
        });
        survivors.collect()
    }

    /// Numbers the objects of a step, and keeps them in mind for the next. The new ones are
    /// numbered in address order.
    pub(super) fn remember(
        &mut self,
        objects: &[Offset],
        followed: &Followed,
        live: &Graph,
        tables: &Tables<'_>,
    ) -> BTreeMap<Offset, u32> {
        let in_order: BTreeSet<_> = objects.iter().collect();
        let sightings = in_order.into_iter().map(|&offset| Sighting {
            id: followed.get(&offset).copied().unwrap_or_else(|| {
                self.last_id += 1;
                self.last_id
            }),
            offset,
            shape: shape_at(live, offset),
            departures: tables.departures(offset).collect(),
        });
        self.sightings = sightings.collect();
        self.sightings.iter().map(|seen| (seen.offset, seen.id)).collect()
    }
}
