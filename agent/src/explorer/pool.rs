//! Most of one step is as it was in the step before, so the page holds each value once.
//! The pool also counts their bytes, and so keeps each step within its room.

use std::fmt;

use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::text::Printable;

/// Characters kept of a name or message from a core.
const SHOWN_CHARS: usize = 240;
/// What the index of a value costs in one of a step's lists.
const INDEX_BYTES: usize = 8;

/// The index of a value in the [`Pool`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(super) struct Shared(usize);

/// Distinct JSON values, which serialize as an array.
#[derive(Default)]
pub(super) struct Pool {
    indexes: FxHashMap<String, usize>,
    bytes: usize,
    /// What the lists of the current step cost.
    listed_bytes: usize,
    /// The bytes that the current step may add, and the total at which the current list ends.
    room: usize,
    limit: usize,
}

impl Pool {
    pub(super) fn share(&mut self, value: &impl Serialize) -> Shared {
        let json = to_script_json(value).expect("the page's data has no map with odd keys");
        let next = self.indexes.len();
        Shared(*self.indexes.entry(json).or_insert_with_key(|json| {
            self.bytes += json.len() + ",".len();
            next
        }))
    }

    /// Starts a step that may add `room` bytes. It can overrun that by one value.
    pub(super) fn start_step(&mut self, room: usize) {
        (self.listed_bytes, self.room, self.limit) = (0, room, self.bytes + room);
    }

    pub(super) fn has_room(&self) -> bool {
        self.bytes + self.listed_bytes < self.limit
    }

    /// Shares the first of `values`, until they have taken `percent` of the step's room.
    pub(super) fn list<T: Serialize>(
        &mut self,
        percent: usize,
        values: impl IntoIterator<Item = T>,
    ) -> Vec<Shared> {
        self.list_with(percent, values, |_, value| value)
    }

    /// As [`Self::list`], for values that `view` makes of `items` and that have shared parts.
    pub(super) fn list_with<T, V: Serialize>(
        &mut self,
        percent: usize,
        items: impl IntoIterator<Item = T>,
        mut view: impl FnMut(&mut Self, T) -> V,
    ) -> Vec<Shared> {
        let (step_limit, mut items, mut list) = (self.limit, items.into_iter(), Vec::new());
        self.limit = step_limit.min(self.bytes + self.listed_bytes + self.room * percent / 100);
        while self.has_room()
            && let Some(item) = items.next()
        {
            let value = view(self, item);
            list.push(self.share(&value));
            self.count_index();
        }
        self.limit = step_limit;
        list
    }

    /// Counts an index that goes into one of the step's lists.
    pub(super) fn count_index(&mut self) {
        self.listed_bytes += INDEX_BYTES;
    }

    /// How many bytes of the page the values take.
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Serialize for Pool {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut values: Vec<_> = self.indexes.iter().collect();
        values.sort_unstable_by_key(|&(_, index)| index);
        let raw = values.into_iter().map(|(json, _)| serde_json::from_str::<&RawValue>(json));
        raw.collect::<Result<Vec<_>, _>>().map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool").field("bytes", &self.bytes).finish_non_exhaustive()
    }
}

/// JSON with no `<`, so that nothing in it can end a `<script>` element or start a comment.
pub(super) fn to_script_json(value: &impl Serialize) -> serde_json::Result<String> {
    Ok(serde_json::to_string(value)?.replace('<', "\\u003c"))
}

/// Text from a core, cut to a sane length, with control and direction characters made visible.
pub(super) fn shown(text: &str) -> String {
    match text.char_indices().nth(SHOWN_CHARS) {
        Some((end, _)) => format!("{}…", Printable(&text[..end])),
        None => Printable(text).to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_values_are_kept_once_and_cannot_end_a_script() {
        let mut pool = Pool::default();
        let indexes = ["</script>", "b", "</script>"].map(|text| pool.share(&text).0);
        assert_eq!(indexes, [0, 1, 0]);
        assert_eq!(to_script_json(&pool).unwrap(), r#"["\u003c/script>","b"]"#);
    }

    #[test]
    fn a_list_ends_with_its_share_of_the_room_even_if_its_values_are_old() {
        let mut pool = Pool::default();
        pool.start_step(1000);
        assert_eq!(pool.list(10, 10..).len(), 10);
        assert_eq!(pool.list(100, std::iter::repeat(10)).len(), 112);
        assert!(pool.list(100, [1]).is_empty());
    }
}
