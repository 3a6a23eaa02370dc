//! How an architecture's tables differ from the captured ones. Its file says what the rows are.

use rustc_hash::FxHashMap;

use super::Layout;
use super::rows::Row;

/// In place of a value, for what an architecture lacks.
const ABSENT: &str = "-";

/// The rows that apply to one layout.
pub(super) struct Changes {
    /// The new size, offset or value of each name.
    values: FxHashMap<&'static str, &'static str>,
    added: Vec<Row>,
}

impl Changes {
    pub fn new(rows: impl Iterator<Item = Row>, layout: Layout) -> Self {
        let mut changes = Self { values: FxHashMap::default(), added: Vec::new() };
        for row in rows.filter(|row| layout.is_among(row[1])) {
            match row[0].strip_prefix("+ ") {
                Some(first) => changes
                    .added
                    .push([first].into_iter().chain(row[2..].iter().copied()).collect()),
                None => _ = changes.values.insert(row[0], row[2]),
            }
        }
        changes
    }

    /// The rows of vmStructs, with the changes made.
    pub fn apply(&self, rows: impl Iterator<Item = Row>) -> impl Iterator<Item = Row> {
        let mut owner = "";
        let changed = rows.filter_map(move |mut row| {
            if self.values.is_empty() {
                return Some(row);
            }
            let (keyword, name) = row[0].split_once(' ').expect("a row starts with a keyword");
            if matches!(keyword, "type" | "owner") {
                owner = name;
            }
            let key = match keyword {
                "type" => format!("sizeof({name})"),
                "field" | "static" => format!("{owner}::{name}"),
                _ => name.to_owned(),
            };
            match self.values.get(key.as_str()).copied() {
                Some(ABSENT) => return None,
                Some(value) => row[1] = value,
                None => {}
            }
            Some(row)
        });
        changed.chain(self.added.iter().copied())
    }
}
