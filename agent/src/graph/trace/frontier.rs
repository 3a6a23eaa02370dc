//! Where the references of the page in hand go: to its waiting objects, or into the mail.

use std::mem::take;

use super::mail::{Mail, Outboxes};
use super::marks::{self, Position};
use super::routes::{Route, Routes};
use crate::damage::{DamageLog, Decoded};
use crate::space::Address;
use crate::zgc::{Heap, Lookup, Offset, Page, Places, Pointer, Started, set_bits};

/// Stale pointers that are gathered before their forwarding slots are prefetched.
pub(super) const LOOKUPS: usize = 128;
/// Slots that are sorted together, each with a bit in a mask.
const GROUP: usize = u64::BITS as usize;

/// A small page, as the slots in it are followed.
pub(super) struct Source<'a> {
    pub page: &'a Page,
    pub route: Route,
    pub places: &'a Places,
    pub words: &'a [[u8; 8]],
}

pub(super) struct Frontier<'a> {
    heap: &'a Heap,
    routes: &'a Routes<'a>,
    /// The objects of the page that have been taken on.
    pub visited: Vec<u64>,
    /// Those of them that are still to be visited.
    pub objects: Vec<Position>,
    /// The lookups of stale pointers, with their slots.
    pub stale: Vec<(Address, Lookup<'a>)>,
    pub outboxes: Outboxes<'a>,
    group: Group,
}

/// The pointers in a group of slots.
struct Group {
    /// Where each leads, counted from the first place of the page in hand.
    places: [u64; GROUP],
    /// The positions of the objects that are new to that page.
    fresh: [Position; GROUP],
    /// The pages and positions of the objects elsewhere.
    letters: [(u32, u32); GROUP],
}

impl Group {
    /// Reads `slots`, and gives masks of those that lead into the page and those that are null.
    #[inline(never)]
    fn sort(&mut self, source: &Source<'_>, slots: &[u32]) -> (u64, u64) {
        let &Source { route, places, words, .. } = source;
        let (mut within, mut null) = (0, 0);
        for (&slot, place) in slots.iter().zip(&mut self.places).rev() {
            let pointer = Pointer(u64::from_le_bytes(words[slot as usize]));
            *place = places.of(pointer).wrapping_sub(route.first);
            within = 2 * within + u64::from(*place < route.len.into());
            null = 2 * null + u64::from(places.is_null(pointer));
        }
        (within, null)
    }

    #[inline(never)]
    fn mark(&mut self, within: u64, visited: &mut [u64]) -> &[Position] {
        let position = |index: u32| Position(self.places[index as usize] as u32);
        let mark = |index| u64::from(position(index).mark(visited)) << index;
        let (fresh, mut count) = (set_bits(within).map(mark).sum(), 0);
        for index in set_bits(fresh) {
            (self.fresh[count % GROUP], count) = (position(index), count + 1);
        }
        &self.fresh[..count]
    }

    /// Gives the letters for those of `others` that have a route, and a mask of the rest.
    #[inline(never)]
    fn address(&mut self, others: u64, first: u64, routes: &Routes<'_>) -> (&[(u32, u32)], u64) {
        let (find, mut count, mut rest) = (routes.finder(), 0, 0);
        for index in set_bits(others) {
            match find(self.places[index as usize].wrapping_add(first)) {
                Some(letter) => (self.letters[count % GROUP], count) = (letter, count + 1),
                None => rest |= 1 << index,
            }
        }
        (&self.letters[..count], rest)
    }
}

impl<'a> Frontier<'a> {
    pub(super) fn new(heap: &'a Heap, routes: &'a Routes<'a>, outboxes: Outboxes<'a>) -> Self {
        let (visited, objects, stale) = Default::default();
        let group = Group { places: [0; _], fresh: [Position(0); _], letters: [(0, 0); _] };
        Self { heap, routes, visited, objects, stale, outboxes, group }
    }

    pub(super) fn add_mail(&mut self, mail: Mail) {
        let visited = &mut self.visited[..];
        self.objects.extend(mail.listed.into_iter().filter(|position| position.mark(visited)));
        // From the top, since the last to be added is the first to be visited.
        for (word, bits) in mail.mapped.into_iter().enumerate().rev() {
            self.objects.extend(marks::positions(word, bits & !visited[word]));
            visited[word] |= bits;
        }
    }

    /// Follows the pointers in `slots`, which are words of the page.
    ///
    /// No processor can guess where a pointer leads, so they are sorted without a branch, and each
    /// kind has its own loop.
    pub(super) fn add_slots(&mut self, source: &Source<'_>, slots: &[u32], log: &mut DamageLog) {
        for slots in slots.chunks(GROUP) {
            let (within, null) = self.group.sort(source, slots);
            self.objects.extend_from_slice(self.group.mark(within, &mut self.visited));
            let others = u64::MAX >> (GROUP - slots.len()) & !(within | null);
            let (letters, rest) = self.group.address(others, source.route.first, self.routes);
            for &(page, position) in letters {
                self.outboxes.send(page as usize, Position(position));
            }
            // These may be forwarded, lead to larger pages, or be damaged.
            for word in set_bits(rest).map(|index| slots[index as usize]) {
                let pointer = Pointer(u64::from_le_bytes(source.words[word as usize]));
                let slot = || self.heap.address_of(source.page.start).word(word.into());
                if let Err(damage) = self.add_pointer(source.page, slot, pointer) {
                    log.record(damage.in_slot(slot()));
                }
            }
        }
    }

    /// The way for any pointer.
    #[inline(always)]
    pub(super) fn add_pointer(
        &mut self,
        page: &Page,
        slot: impl Fn() -> Address,
        pointer: Pointer,
    ) -> Decoded<()> {
        match self.heap.barrier().start(pointer)? {
            Started::Resolved(None) => Ok(()),
            Started::Resolved(Some(target)) => self.add_target(page, target),
            // An array can hold any number of them, and the wait must not outgrow the cache.
            Started::Pending(lookup) if self.stale.len() < 4 * LOOKUPS => {
                self.stale.push((slot(), lookup));
                Ok(())
            }
            Started::Pending(lookup) => self.finish(page, lookup),
        }
    }

    fn finish(&mut self, page: &Page, lookup: Lookup<'_>) -> Decoded<()> {
        self.add_target(page, self.heap.barrier().finish(lookup)?)
    }

    #[inline(always)]
    fn add_target(&mut self, page: &Page, target: Offset) -> Decoded<()> {
        if page.admits(target) {
            let position = Position::of(page, target);
            let is_known = !position.mark(&mut self.visited);
            // A branch would be guessed wrong half of the time.
            self.objects.push(position);
            self.objects.truncate(self.objects.len() - usize::from(is_known));
        } else {
            let (index, page) = self.heap.page_of_object(target)?;
            self.outboxes.send(index, Position::of(page, target));
        }
        Ok(())
    }

    pub(super) fn resolve_stale(&mut self, page: &Page, log: &mut DamageLog) {
        let mut stale = take(&mut self.stale);
        stale.iter().for_each(|(_, lookup)| lookup.prefetch());
        for (slot, lookup) in stale.drain(..) {
            log.salvage(self.finish(page, lookup).map_err(|damage| damage.in_slot(slot)));
        }
        self.stale = stale;
    }
}
