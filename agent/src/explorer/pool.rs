//! Most of one step is as it was in the step before, so the page holds each value once.

use std::fmt;

use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::text::Printable;

/// Characters kept of a name or message from a core.
const SHOWN_CHARS: usize = 240;
/// What a value costs besides itself: a comma, and its index where it is used.
const OVERHEAD_BYTES: usize = 8;

/// The index of a value in the [`Pool`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(super) struct Shared(usize);

/// Distinct JSON values, which serialize as an array.
#[derive(Default)]
pub(super) struct Pool {
    indexes: FxHashMap<String, usize>,
    bytes: usize,
}

impl Pool {
    pub(super) fn share(&mut self, value: &impl Serialize) -> Shared {
        let json = to_script_json(value).expect("the page's data has no map with odd keys");
        let next = self.indexes.len();
        Shared(*self.indexes.entry(json).or_insert_with_key(|json| {
            self.bytes += json.len() + OVERHEAD_BYTES;
            next
        }))
    }

    /// About how many bytes of the page the values take.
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
}
