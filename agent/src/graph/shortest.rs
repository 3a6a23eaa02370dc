//! The shortest chain of references to one object.
//!
//! A breadth-first search that keeps no parents, only its queue: eight bytes for each object seen.
//! The chain is found afterwards, by asking each level for an object that leads to the next.

use super::Graph;
use super::trace::marks;
use crate::hotspot::oop::Oop;
use crate::space::Address;

/// Marks the first object of each level, in a bit that no address has.
const STARTS_LEVEL: u64 = 1;

/// The references that a search may follow.
pub(crate) trait Edges {
    /// Tells one reference of an object from the others.
    type Label: Copy;

    fn for_each(&self, from: &Oop<'_>, visit: impl FnMut(Self::Label, Address));
}

/// One reference of a chain.
pub(crate) struct Hop<L> {
    /// How many references come before it.
    pub position: u64,
    pub from: Address,
    pub label: L,
    pub to: Address,
}

/// The way from one of the starting objects to the target.
pub(crate) struct Chain<L> {
    pub start: Address,
    /// References in the whole chain.
    pub length: u64,
    /// Those at its two ends, in order.
    pub hops: Vec<Hop<L>>,
}

struct Search<'a> {
    live: &'a Graph,
    /// The live set's bitmaps, less the objects that are in the queue.
    unseen: Vec<Vec<u64>>,
    queue: Vec<u64>,
}

/// A shortest chain from any of `starts` to `target`, with at most `max_hops` of it spelled out.
pub(super) fn chain<E: Edges>(
    live: &Graph,
    starts: impl Iterator<Item = Address>,
    edges: &E,
    target: Address,
    max_hops: u64,
) -> Option<Chain<E::Label>> {
    let mut search = Search { live, unseen: live.bitmaps.clone(), queue: Vec::new() };
    starts.for_each(|start| search.enqueue(start));
    let length = search.spread(edges, target)?;
    let kept_at_start = max_hops.div_ceil(2);
    let kept_from = length.saturating_sub(max_hops - kept_at_start);

    let mut chain = Chain { start: target, length, hops: Vec::new() };
    let mut earlier = search.queue.as_slice();
    for position in (0..length).rev() {
        let level;
        (earlier, level) = earlier.split_at(earlier.iter().rposition(starts_level)?);
        let to = chain.start;
        let (from, label) = level.iter().find_map(|&entry| edge(live, edges, entry, to))?;
        if position < kept_at_start || position >= kept_from {
            chain.hops.push(Hop { position, from, label, to });
        }
        chain.start = from;
    }
    chain.hops.reverse();
    Some(chain)
}

/// The first reference to `to` from the object in the queue's `entry`.
fn edge<E: Edges>(live: &Graph, edges: &E, entry: u64, to: Address) -> Option<(Address, E::Label)> {
    let (from, mut found) = (queued(live, entry)?, None);
    edges.for_each(&from, |label, target| found = found.or((target == to).then_some(label)));
    Some((from.address, found?))
}

fn queued(live: &Graph, entry: u64) -> Option<Oop<'_>> {
    live.universe.object(Address(entry & !STARTS_LEVEL)).ok()
}

fn starts_level(entry: &u64) -> bool {
    entry & STARTS_LEVEL != 0
}

impl Search<'_> {
    /// Gives the number of the level that `target` is in, and leaves the earlier ones in the queue.
    fn spread(&mut self, edges: &impl Edges, target: Address) -> Option<u64> {
        let (live, mut start) = (self.live, 0);
        for depth in 0.. {
            let end = self.queue.len();
            if self.queue[start..].contains(&target.0) {
                self.queue.truncate(start);
                return Some(depth);
            }
            *self.queue.get_mut(start)? |= STARTS_LEVEL;
            for index in start..end {
                if let Some(object) = queued(live, self.queue[index]) {
                    edges.for_each(&object, |_, next| self.enqueue(next));
                }
            }
            start = end;
        }
        None
    }

    #[inline]
    fn enqueue(&mut self, address: Address) {
        let heap = &self.live.universe.heap;
        let Some(offset) = heap.offset_of(address) else { return };
        let Ok((index, page)) = heap.page_of_object(offset) else { return };
        let (word, bit) = marks::position(page, offset);
        if let Some(word) = self.unseen[index].get_mut(word).filter(|word| **word & bit != 0) {
            *word &= !bit;
            self.queue.push(address.0);
        }
    }
}
