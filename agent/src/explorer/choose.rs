//! Picks the objects that a step shows in detail.

use rustc_hash::FxHashSet;

use super::follow::Followed;
use crate::graph::Graph;
use crate::output::histogram;
use crate::space::Address;
use crate::zgc::Offset;

/// References followed from one object, so that a huge array does not take all the room.
const FAN_OUT: usize = 8;

struct Choice<'a> {
    live: &'a Graph,
    limit: usize,
    offsets: Vec<Offset>,
    seen: FxHashSet<Offset>,
}

/// At most `limit` objects besides those `asked` for, the most wanted first.
pub(super) fn objects(
    live: &Graph,
    asked: &[Address],
    followed: &Followed,
    limit: usize,
) -> Vec<Offset> {
    let heap = &live.universe.heap;
    let limit = limit.saturating_add(asked.len());
    let mut choice = Choice { live, limit, offsets: Vec::new(), seen: FxHashSet::default() };
    choice.add(asked.iter().copied());
    choice.add_neighbours_of(0..choice.offsets.len());

    let mut oldest_first: Vec<_> = followed.iter().collect();
    oldest_first.sort_unstable_by_key(|&(_, id)| id);
    choice.add(oldest_first.into_iter().map(|(&offset, _)| heap.address_of(offset)));

    if live.object_count() > limit as u64 {
        choice.add_samples();
        choice.add_neighbours_of(0..limit);
    }
    choice.add(live.addresses());
    choice.offsets
}

impl Choice<'_> {
    fn room(&self) -> usize {
        self.limit - self.offsets.len()
    }

    fn add(&mut self, addresses: impl IntoIterator<Item = Address>) {
        let (heap, room) = (&self.live.universe.heap, self.room());
        let offsets = addresses.into_iter().filter_map(|address| heap.offset_of(address));
        self.offsets.extend(offsets.filter(|&offset| self.seen.insert(offset)).take(room));
    }

    /// Spends part of the room on one instance of each of the biggest classes, and on the first
    /// objects of pages from all over the heap.
    fn add_samples(&mut self) {
        let live = self.live;
        let biggest = histogram::rows(live).into_iter().take(self.room() / 10);
        let mut classes: FxHashSet<_> = biggest.map(|row| row.address).collect();
        let count = classes.len();
        let firsts = live.objects().filter(|object| classes.remove(&object.class.address));
        self.add(firsts.take(count).map(|object| object.address));

        let (pages, room) = (live.universe.heap.pages().len(), (self.room() / 2).max(1));
        for index in (0..pages).step_by(pages.div_ceil(room).max(1)) {
            let share = (room / pages).max(1);
            self.add(live.objects_in(index).take(share).map(|object| object.address));
        }
    }

    /// Adds what the chosen objects at `indexes` refer to, breadth first.
    fn add_neighbours_of(&mut self, indexes: std::ops::Range<usize>) {
        let universe = &self.live.universe;
        for index in indexes {
            let Some(&offset) = self.offsets.get(index).filter(|_| self.room() > 0) else { return };
            let Ok(object) = universe.object(universe.heap.address_of(offset)) else { continue };
            let mut targets = Vec::new();
            self.live.for_each_reference(&object, |_, target| {
                if targets.len() < FAN_OUT {
                    targets.push(target);
                }
            });
            self.add(targets);
        }
    }
}
