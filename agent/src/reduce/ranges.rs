//! Sets of addresses.

use std::ops::Range;

/// Ranges in order, none empty, and none touching another.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Ranges(Vec<Range<u64>>);

impl FromIterator<Range<u64>> for Ranges {
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(ranges: I) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|it| !it.is_empty()).collect();
        ranges.sort_unstable_by_key(|range| range.start);
        Self(ranges).bridged(0)
    }
}

impl Ranges {
    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = Range<u64>> {
        self.0.iter().cloned()
    }

    /// With every gap of up to `gap` bytes closed.
    pub(super) fn bridged(mut self, gap: u64) -> Self {
        self.0.dedup_by(|next, last| {
            let joins = next.start <= last.end.saturating_add(gap);
            last.end = if joins { last.end.max(next.end) } else { last.end };
            joins
        });
        self
    }

    /// Its parts that lie in `range`.
    pub(super) fn within(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let from = self.0.partition_point(|it| it.end <= range.start);
        let parts = self.0[from..].iter().take_while(move |it| it.start < range.end);
        parts.map(move |it| it.start.max(range.start)..it.end.min(range.end))
    }

    pub(super) fn and(&self, other: &Self) -> Self {
        self.iter().flat_map(|range| other.within(range)).collect()
    }

    pub(super) fn without(&self, other: &Self) -> Self {
        let starts = [0].into_iter().chain(other.iter().map(|it| it.end));
        let ends = other.iter().map(|it| it.start).chain([u64::MAX]);
        self.and(&starts.zip(ends).map(|(start, end)| start..end).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sets_are_joined_cut_and_bridged() {
        let set = Ranges::from_iter([20..30, 0..5, 5..10, 22..24, 40..40]);
        assert_eq!(set.0, [0..10, 20..30]);
        let other = Ranges::from_iter([0..2, 8..22, 29..50]);
        assert_eq!(set.and(&other).0, [0..2, 8..10, 20..22, 29..30]);
        assert_eq!(set.without(&other).0, [2..8, 22..29]);
        assert_eq!(set.clone().bridged(9), set);
        assert_eq!(set.bridged(10).iter().len(), 1);
    }
}
