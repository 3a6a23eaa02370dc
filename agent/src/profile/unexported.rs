//! Reads `unexported.txt`, the table of the offsets that vmStructs leaves out.

use std::ops::RangeInclusive;
use std::sync::OnceLock;

use super::Layout;
use super::arch::{Arch, Architecture};

const TABLE: &str = include_str!("unexported.txt");

/// Where some releases keep one member.
#[derive(Debug)]
pub(super) struct Row {
    /// `Type::_member`, or `sizeof(Type)`.
    pub name: &'static str,
    releases: RangeInclusive<u32>,
    /// Set if it holds for only one of the two designs.
    is_generational: Option<bool>,
    /// Terms to add or subtract.
    pub position: &'static str,
    /// The kind of damage that a wrong position shows as.
    pub check: &'static str,
}

impl Row {
    fn parse(line: &'static str) -> Option<Self> {
        let mut cells = line.split('|').map(str::trim);
        let (name, when, position) = (cells.next()?, cells.next()?, cells.next()?);
        let (releases, design) = when.split_once(' ').unzip();
        let (first, last) = releases.unwrap_or(when).split_once('-')?;
        let last = if last.is_empty() { u32::MAX } else { last.parse().ok()? };
        let is_generational = design.map(|design| design == "generational");
        let releases = first.parse().ok()?..=last;
        Some(Self { name, releases, is_generational, position, check: cells.next()? })
    }

    /// The type that it is about.
    pub(super) fn owner(&self) -> &'static str {
        size_of(self.name).or(self.name.rsplit_once("::").map(|(owner, _)| owner)).unwrap_or("")
    }
}

/// The type in a term such as `sizeof(Chunk)`.
pub(super) fn size_of(term: &str) -> Option<&str> {
    term.strip_prefix("sizeof(")?.strip_suffix(')')
}

fn lines(table: &'static str) -> impl Iterator<Item = &'static str> {
    table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// The rows that hold for one release and design: those of all architectures, and then `arch`'s own.
pub(super) fn rows(
    arch: Architecture,
    release: u32,
    layout: Layout,
) -> impl Iterator<Item = &'static Row> {
    static PARSED: [OnceLock<Vec<Row>>; Architecture::ALL.len()] = [const { OnceLock::new() }; _];
    let parse = || {
        [TABLE, Arch::named(arch).unexported]
            .into_iter()
            .flat_map(lines)
            .filter_map(Row::parse)
            .collect()
    };
    PARSED[arch as usize].get_or_init(parse).iter().filter(move |row| {
        row.releases.contains(&release)
            && row.is_generational.is_none_or(|design| design == layout.is_generational())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::damage::DamageKind;

    #[test]
    fn every_line_is_a_row_with_a_real_check() {
        let own = Architecture::ALL.iter().map(|&name| Arch::named(name).unexported);
        for line in own.chain([TABLE]).flat_map(lines) {
            let row = Row::parse(line).expect(line);
            assert!(DamageKind::ALL.iter().any(|kind| kind.name() == row.check), "{line}");
        }
    }

    #[test]
    fn a_member_has_one_position_and_follows_its_anchor() {
        for (release, layout) in (11..40).flat_map(|n| [(n, Layout::Jdk17), (n, Layout::Jdk25)]) {
            let rows: Vec<_> = rows(Architecture::X86_64, release, layout).collect();
            for (index, row) in rows.iter().enumerate() {
                let needs = |later: &&Row| row.position.split(' ').any(|term| term == later.name);
                assert!(!rows[index..].iter().any(needs), "{}", row.name);
                assert!(rows[..index].iter().all(|other| other.name != row.name), "{}", row.name);
            }
        }
    }
}
