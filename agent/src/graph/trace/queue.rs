//! The pages that have objects waiting, shared by the workers.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// First in, first out, so that a page gathers as much work as it can before its turn.
#[derive(Debug, Default)]
pub(super) struct PageQueue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct State {
    pages: VecDeque<usize>,
    /// Workers with a page in hand, which may yet queue more.
    busy: usize,
    waiting: usize,
}

impl PageQueue {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn push(&self, page: usize) {
        let mut state = self.lock();
        state.pages.push_back(page);
        // A list has one page waiting at a time. Waking a worker for each hop would cost far more
        // than leaving the page to the one that is running.
        if state.waiting > 0 && state.pages.len() > 1 {
            self.changed.notify_one();
        }
    }

    /// Calls `work` for page after page, until no worker has any left. Between them it gets `None`
    /// whenever the queue has run dry, and must then queue whatever it has held back.
    pub(super) fn drain(&self, mut work: impl FnMut(Option<usize>)) {
        let mut state = self.lock();
        loop {
            if let Some(page) = state.pages.pop_front() {
                state.busy += 1;
                drop(state);
                work(Some(page));
                state = self.lock();
                // Otherwise the lock is kept until the next page is taken, so this comes again.
                if state.pages.len() <= state.waiting {
                    drop(state);
                    work(None);
                    state = self.lock();
                }
                state.busy -= 1;
            } else if state.busy == 0 {
                self.changed.notify_all();
                return;
            } else {
                state.waiting += 1;
                state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
                state.waiting -= 1;
            }
        }
    }
}
