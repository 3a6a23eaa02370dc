//! Picks the objects that a step shows in detail. Each comes with its path from a root.

use std::iter::successors;

use rustc_hash::FxHashSet;

use super::follow::Followed;
use super::retention::Retention;
use super::threads::Listing;
use crate::graph::Graph;
use crate::graph::spanning::{Spanning, TRUNK};
use crate::space::Address;
use crate::zgc::Offset;

/// References followed from one object, so that a huge array does not take all the room.
const FAN_OUT: usize = 8;
const MOST_OF_A_PAGE: usize = 16;
/// More objects than this cannot fit in the page, whatever the limit.
const MOST_OBJECTS: usize = 50_000;
/// A longer path loses its middle, and keeps its trunk and this many holders at its end.
const LONGEST_PATH: u32 = 2 * TRUNK;
const LAST_HOLDERS: usize = 2;

/// What has a claim to be shown.
pub(super) struct Claims<'a> {
    pub asked: &'a [Address],
    pub followed: &'a Followed,
    pub retention: &'a Retention<'a>,
    pub threads: &'a Listing<'a>,
}

struct Choice<'a> {
    live: &'a Graph,
    paths: &'a Spanning<'a>,
    limit: usize,
    objects: Vec<Address>,
    seen: FxHashSet<Address>,
}

/// At most `limit` objects besides those asked for and their paths. The most wanted come first,
/// and each comes after those of its path, so the list may be cut anywhere.
pub(super) fn objects(
    live: &Graph,
    paths: &Spanning<'_>,
    Claims { asked, followed, retention, threads }: Claims<'_>,
    limit: usize,
) -> Vec<Offset> {
    let (heap, objects, seen) = (&live.universe.heap, Vec::new(), FxHashSet::default());
    let mut choice = Choice { live, paths, limit: usize::MAX, objects, seen };
    asked.iter().for_each(|&address| choice.admit(address));
    let limit = limit.min(MOST_OBJECTS);
    choice.limit = limit + choice.objects.len();
    choice.add(50, asked.iter().flat_map(|&address| referents(live, address)));
    choice.add(100, retention.pile_objects());

    let mut oldest_first: Vec<_> = followed.iter().collect();
    oldest_first.sort_unstable_by_key(|&(_, id)| id);
    choice.add(100, oldest_first.into_iter().map(|(&offset, _)| heap.address_of(offset)));

    choice.add(8, threads.thread_objects());
    choice.add(24, retention.examples());
    choice.add(16, retention.largest_first());
    choice.add(12, threads.held_objects());
    choice.add(16, page_samples(live, limit / 12));
    let mut next = 0;
    while let Some(&object) = choice.objects.get(next).filter(|_| choice.room() > 0) {
        choice.add(100, referents(live, object));
        next += 1;
    }
    choice.add(100, live.addresses().take(choice.limit));
    choice.objects.into_iter().filter_map(|address| heap.offset_of(address)).collect()
}

impl Choice<'_> {
    fn room(&self) -> usize {
        self.limit - self.objects.len()
    }

    /// Spends up to about `percent` of the limit on `candidates`.
    fn add(&mut self, percent: usize, candidates: impl IntoIterator<Item = Address>) {
        let share = (self.limit * percent).div_ceil(100).min(self.room());
        let (end, mut candidates) = (self.objects.len() + share, candidates.into_iter());
        while self.objects.len() < end
            && let Some(address) = candidates.next()
        {
            self.admit(address);
        }
    }

    /// Adds the object after its path, if there is room for all of that.
    fn admit(&mut self, address: Address) {
        if self.seen.contains(&address) || !self.live.contains(address) {
            return;
        }
        let rootwards = |from| successors(Some(from), |&object| self.paths.holder(object));
        let position = self.paths.position(address);
        let mut path: Vec<_> = if position.depth > LONGEST_PATH {
            rootwards(address).take(1 + LAST_HOLDERS).chain(rootwards(position.trunk_end)).collect()
        } else {
            rootwards(address).collect()
        };
        path.retain(|object| !self.seen.contains(object));
        if path.len() <= self.room() {
            self.seen.extend(&path);
            self.objects.extend(path.into_iter().rev());
        }
    }
}

/// The first few objects that the one at `address` refers to.
fn referents(live: &Graph, address: Address) -> Vec<Address> {
    let mut targets = Vec::new();
    if let Ok(object) = live.universe.object(address) {
        live.for_each_reference(&object, |_, target| {
            targets.extend((targets.len() < FAN_OUT).then_some(target));
        });
    }
    targets
}

/// About `count` objects from pages all over the heap: the first of each, then the second.
fn page_samples(live: &Graph, count: usize) -> impl Iterator<Item = Address> {
    let (pages, count) = (live.universe.heap.pages().len().max(1), count.max(1));
    (0..(count / pages).clamp(1, MOST_OF_A_PAGE)).flat_map(move |rank| {
        let indexes = (0..live.universe.heap.pages().len()).step_by(pages.div_ceil(count));
        indexes.filter_map(move |index| Some(live.objects_in(index).nth(rank)?.address))
    })
}
