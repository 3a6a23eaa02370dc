//! References from one page to another, on their way to whoever owns the target next.
//!
//! Setting a bit of another page for each would miss the cache, and take the line from other
//! workers. So a worker sorts them by page, and hands them over some hundreds at a time.

use std::hint::black_box;
use std::mem::take;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::marks::{self, Position};
use super::queue::PageQueue;
use crate::zgc::Page;

/// The objects that all workers together may hold back for one page.
const HELD_BACK: usize = 512;
const WORDS_PER_LINE: usize = 8;

/// The objects of one page that other pages refer to.
#[derive(Debug, Default)]
pub(super) struct Mail {
    pub listed: Vec<Position>,
    /// A bitmap, into which the list is emptied whenever it has grown long.
    pub mapped: Vec<u64>,
}

impl Mail {
    /// Empties the list. `visited` is empty unless it is at hand.
    #[inline(never)]
    fn condense(&mut self, visited: &[u64], words: usize) {
        // In order, which brings a bitmap into the cache far sooner than reading it at random.
        let load = |bitmap: &[u64]| black_box(bitmap.iter().step_by(WORDS_PER_LINE).min().copied());
        let is_known = |position: &Position| {
            let (word, bit) = position.split();
            visited.get(word).is_some_and(|word| word & bit != 0)
        };
        load(visited);
        // A page that is done with needs no second bitmap.
        if !self.listed.iter().all(is_known) {
            self.mapped.resize(words, 0);
            load(&self.mapped);
            self.listed.iter().for_each(|position| _ = position.mark(&mut self.mapped));
        }
        self.listed.clear();
    }
}

#[derive(Debug, Default)]
struct Inbox {
    mail: Mail,
    /// The objects that have been taken on. An owner has it for the time of its visit.
    visited: Vec<u64>,
    /// The page is in the queue, or has an owner.
    is_claimed: bool,
}

/// An inbox for each page, and the queue of those that have mail.
pub(super) struct Post<'a> {
    pages: &'a [Page],
    inboxes: Vec<Mutex<Inbox>>,
    pub queue: PageQueue,
}

impl<'a> Post<'a> {
    pub(super) fn new(pages: &'a [Page]) -> Self {
        let inboxes = pages.iter().map(|_| Mutex::default()).collect();
        Self { pages, inboxes, queue: PageQueue::default() }
    }

    fn inbox(&self, index: usize) -> MutexGuard<'_, Inbox> {
        self.inboxes[index].lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Leaves `objects`, of the page at `index`, to its next owner.
    pub(super) fn deliver(&self, index: usize, objects: &[Position]) {
        let (page, mut inbox) = (&self.pages[index], self.inbox(index));
        let Inbox { mail, visited, .. } = &mut *inbox;
        mail.listed.extend_from_slice(objects);
        if mail.listed.len() >= marks::words(page) {
            mail.condense(visited, marks::words(page));
        }
        if !std::mem::replace(&mut inbox.is_claimed, true) {
            drop(inbox);
            self.queue.push(index);
        }
    }

    /// For the owner of a page: its mail and its bitmap, which is empty at the first visit.
    pub(super) fn collect(&self, index: usize) -> (Mail, Vec<u64>) {
        let mut inbox = self.inbox(index);
        (take(&mut inbox.mail), take(&mut inbox.visited))
    }

    /// For the owner: gives the page up. It is queued again if mail came meanwhile.
    pub(super) fn release(&self, index: usize, visited: Vec<u64>) {
        let mut inbox = self.inbox(index);
        inbox.visited = visited;
        inbox.is_claimed = !inbox.mail.listed.is_empty() || !inbox.mail.mapped.is_empty();
        if inbox.is_claimed {
            drop(inbox);
            self.queue.push(index);
        }
    }

    /// The bitmap of each page.
    pub(super) fn into_visited(self) -> Vec<Vec<u64>> {
        (0..self.pages.len()).map(|index| self.collect(index).1).collect()
    }
}

/// What one worker holds back.
pub(super) struct Outboxes<'a> {
    post: &'a Post<'a>,
    by_page: Vec<Vec<Position>>,
    /// Whether the page is among `in_use`.
    is_in_use: Vec<bool>,
    in_use: Vec<usize>,
    capacity: usize,
}

impl<'a> Outboxes<'a> {
    pub(super) fn new(post: &'a Post<'a>, workers: usize) -> Self {
        Self {
            post,
            by_page: vec![Vec::new(); post.pages.len()],
            is_in_use: vec![false; post.pages.len()],
            in_use: Vec::new(),
            capacity: (HELD_BACK / workers.next_power_of_two()).max(16),
        }
    }

    /// Sends `object`, of the page at `index`, now or later.
    #[inline(always)]
    pub(super) fn send(&mut self, index: usize, object: Position) {
        let outbox = &mut self.by_page[index];
        if outbox.is_empty() && !std::mem::replace(&mut self.is_in_use[index], true) {
            self.in_use.push(index);
        }
        outbox.push(object);
        if outbox.len() == self.capacity {
            self.post.deliver(index, outbox);
            outbox.clear();
        }
    }

    /// Delivers all that is held back.
    pub(super) fn flush(&mut self) {
        for index in self.in_use.drain(..) {
            self.is_in_use[index] = false;
            if !self.by_page[index].is_empty() {
                self.post.deliver(index, &self.by_page[index]);
                self.by_page[index].clear();
            }
        }
    }
}
