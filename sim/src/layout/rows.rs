//! The rows of the text files that hold the layouts' tables. Every fixture's process reads some
//! 1,500 of them, so a row takes no allocation.

use std::ops::{Deref, DerefMut};

const MOST_CELLS: usize = 6;

/// The cells of one line, without the spaces around them.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Row {
    cells: [&'static str; MOST_CELLS],
    len: usize,
}

impl Row {
    fn push(&mut self, cell: &'static str) {
        self.cells[self.len] = cell.trim_ascii();
        self.len += 1;
    }
}

impl FromIterator<&'static str> for Row {
    fn from_iter<I: IntoIterator<Item = &'static str>>(cells: I) -> Self {
        let mut row = Self::default();
        cells.into_iter().for_each(|cell| row.push(cell));
        row
    }
}

impl Deref for Row {
    type Target = [&'static str];

    fn deref(&self) -> &Self::Target {
        &self.cells[..self.len]
    }
}

impl DerefMut for Row {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.cells[..self.len]
    }
}

/// The lines of `file` that are neither blank nor comments.
pub(super) fn rows(file: &'static str) -> impl Iterator<Item = Row> {
    let (mut row, mut start) = (Row::default(), 0);
    memchr::memchr2_iter(b'|', b'\n', file.as_bytes()).chain([file.len()]).filter_map(move |end| {
        if row.first().is_none_or(|first| !first.starts_with('#')) {
            row.push(&file[start..end]);
        }
        start = end + 1;
        let line = (file.as_bytes().get(end) != Some(&b'|')).then(|| std::mem::take(&mut row));
        line.filter(|row| !row[0].is_empty() && !row[0].starts_with('#'))
    })
}

/// A decimal number, or a hexadecimal one after `0x`.
pub(super) fn number(text: &str) -> u64 {
    let parsed = text.strip_prefix("0x").map_or(text.parse(), |hex| u64::from_str_radix(hex, 16));
    parsed.unwrap_or_else(|_| panic!("{text} is no number"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_blank_lines_are_no_rows() {
        let rows: Vec<_> = rows("# a | b\n\n  type A | 8 | | oop\r\nowner B").collect();
        let cells: Vec<_> = rows.iter().map(|row| row.to_vec()).collect();
        assert_eq!(cells, [vec!["type A", "8", "", "oop"], vec!["owner B"]]);
    }
}
