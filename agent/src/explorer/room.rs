//! Divides the page's 10 MB among its steps.

use super::html;

const PAGE_BYTES: usize = 10_000_000;
/// Kept back for the title, the command, and the one value by which a list can overrun its room.
const SLACK_BYTES: usize = 400_000;
/// Kept back for each step's caption, masks and totals, which are never cut.
const OUTLINE_BYTES: usize = 2500;

#[derive(Debug)]
pub(super) struct Room {
    planned_steps: usize,
    /// What the steps so far take outside the pool.
    outline_bytes: usize,
}

impl Room {
    pub(super) fn for_steps(count: usize) -> Self {
        Self { planned_steps: count.max(1), outline_bytes: 0 }
    }

    /// The most that a page of `steps` steps may take.
    pub(super) fn page_limit(&self, steps: usize) -> usize {
        PAGE_BYTES * (1 + steps.saturating_sub(self.planned_steps))
    }

    /// What the step at `index` may add, when the pool holds `pool_bytes`.
    ///
    /// A step that changes every pointer needs many times the room of one that changes none. So a
    /// step may take all that is left, but for half an equal share for each later one.
    pub(super) fn for_step(&self, index: usize, pool_bytes: usize) -> usize {
        let later = self.planned_steps.saturating_sub(index + 1);
        let kept_back = html::frame_bytes() + SLACK_BYTES + (later + 1) * OUTLINE_BYTES;
        let spent = pool_bytes + self.outline_bytes;
        let left = self.page_limit(index + 1).saturating_sub(spent + kept_back).min(PAGE_BYTES);
        let promised = later * (PAGE_BYTES / self.planned_steps / 2);
        left.saturating_sub(promised).max(left / (later + 1))
    }

    pub(super) fn count_outline(&mut self, bytes: usize) {
        self.outline_bytes += bytes;
    }
}
