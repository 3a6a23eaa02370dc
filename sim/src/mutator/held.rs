//! The roots that the program has made and not dropped.

use std::collections::BTreeSet;

use crate::heap::{ObjectId, RootId};

/// A root that the program can load and drop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct HeldRoot {
    pub root: RootId,
    /// The position of its thread, if it has one.
    pub thread: Option<usize>,
    /// The object that it was made for.
    pub object: ObjectId,
}

/// Roots in order of creation. Finding or removing one takes logarithmic time.
#[derive(Debug, Default)]
pub(crate) struct Held {
    /// The dropped ones too.
    all: Vec<HeldRoot>,
    /// A Fenwick tree over `all`: entry `n - 1` counts what is still held among the last
    /// `1 << n.trailing_zeros()` of the first `n` roots.
    counts: Vec<u32>,
    /// The object and the position in `all` of each root that is still held.
    by_object: BTreeSet<(ObjectId, usize)>,
}

impl Held {
    pub fn len(&self) -> usize {
        self.by_object.len()
    }

    /// Adds the newest root.
    pub fn push(&mut self, held: HeldRoot) {
        let position = self.all.len();
        let parts = (0..position.trailing_ones()).map(|bit| self.counts[position - (1 << bit)]);
        self.counts.push(1 + parts.sum::<u32>());
        self.by_object.insert((held.object, position));
        self.all.push(held);
    }

    /// The root at `index`, modulo their number.
    pub fn nth(&self, index: usize) -> Option<HeldRoot> {
        let (mut rest, mut passed) = (index.checked_rem(self.len())? as u32, 0);
        for span in (0..=self.all.len().ilog2()).rev().map(|bit| 1 << bit) {
            if let Some(&count) = self.counts.get(passed + span - 1).filter(|&&it| it <= rest) {
                (rest, passed) = (rest - count, passed + span);
            }
        }
        Some(self.all[passed])
    }

    /// The roots that were made for `object`, the newest first.
    pub fn of(&self, object: ObjectId) -> impl Iterator<Item = HeldRoot> {
        let entries = self.by_object.range((object, 0)..(object, usize::MAX));
        entries.rev().map(|&(_, position)| self.all[position])
    }

    /// Removes a root, if it is held.
    pub fn remove(&mut self, root: RootId) {
        let Ok(mut position) = self.all.binary_search_by_key(&root, |it| it.root) else { return };
        if self.by_object.remove(&(self.all[position].object, position)) {
            while let Some(count) = self.counts.get_mut(position) {
                *count -= 1;
                position |= position + 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU32;

    use super::*;

    #[test]
    fn it_keeps_the_order_of_a_plain_list() {
        let (mut held, mut plain) = (Held::default(), Vec::new());
        assert_eq!(held.nth(3), None);
        for number in 0..300 {
            let object = ObjectId(NonZeroU32::MIN.saturating_add(number % 7));
            plain.push(HeldRoot { root: RootId(2 * number), thread: None, object });
            held.push(plain[plain.len() - 1]);
            if number % 3 == 2 {
                let gone = plain.remove(number as usize * 31 % plain.len());
                (0..2).for_each(|_| held.remove(gone.root));
            }
            assert!((0..held.len()).filter_map(|index| held.nth(index)).eq(plain.iter().copied()));
            assert!(
                held.of(object).eq(plain.iter().rev().copied().filter(|it| it.object == object))
            );
        }
    }
}
