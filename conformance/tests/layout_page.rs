//! The offsets in `docs/layout.md` are those that fixtures have.
//!
//! To rewrite them: `UPDATE_LAYOUT=1 cargo test -p zgc-conformance --test layout_page`.

use std::collections::{BTreeMap, BTreeSet};
use std::{env, fs};

use pretty_assertions::assert_str_eq;
use zgc_sim::layout::{Export, Layout};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/layout.md");
const PROFILE: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../sim/src/layout/tables/unexported.txt");
/// It names the types of the table that follows.
const MARKER: &str = "<!-- offsets:";

/// A size, or the offset of a member.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    owner: String,
    member: Option<&'static str>,
}

impl Row {
    /// `jdk21-single` spells the types of ZGC with X.
    fn new(owner: &str, member: Option<&'static str>) -> Self {
        let owner = owner.strip_prefix('X').map_or(owner.into(), |rest| format!("Z{rest}"));
        Self { owner, member }
    }

    fn name(&self) -> String {
        let owner = &self.owner;
        self.member.map_or_else(|| format!("sizeof({owner})"), |it| format!("{owner}::{it}"))
    }
}

fn rows() -> BTreeMap<Row, BTreeMap<&'static str, u64>> {
    let mut rows = BTreeMap::<_, BTreeMap<_, _>>::new();
    for &layout in Layout::ALL.iter() {
        for export in layout.unexported() {
            let (row, value) = match export {
                Export::Type { name, size } => (Row::new(name, None), size),
                Export::Field { owner, name, offset: Some(offset) } => {
                    (Row::new(owner, Some(name)), offset)
                }
                other => panic!("the page has no place for {other:?}"),
            };
            rows.entry(row).or_default().insert(layout.name(), value);
        }
    }
    rows
}

/// The distances from other members by which the profile places `name`.
fn anchors(profile: &str, name: &str) -> String {
    let cells = profile.lines().map(|line| line.split('|').map(str::trim).collect::<Vec<_>>());
    let anchored = cells.filter(|cells| cells[0] == name && cells[2].starts_with('_'));
    anchored.map(|cells| format!("`{}`", cells[2])).collect::<Vec<_>>().join(", ")
}

#[test]
fn the_page_has_every_unexported_offset() {
    let [page, profile] = [PAGE, PROFILE].map(|path| fs::read_to_string(path).unwrap());
    let (mut rows, layouts) = (rows(), Layout::ALL.iter().map(|layout| layout.name()));
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let (mut updated, mut lines) = (String::new(), page.lines().peekable());
    while let Some(text) = lines.next() {
        updated += &format!("{text}\n");
        let Some(types) = text.strip_prefix(MARKER) else { continue };
        while lines.next_if(|text| text.starts_with('|')).is_some() {}

        let types: BTreeSet<_> = types.split_whitespace().collect();
        let is_here = |row: &Row, _: &mut _| types.contains(row.owner.split("::").next().unwrap());
        let titles = layouts.clone().map(|name| name.trim_start_matches("jdk"));
        updated += &line(["Member", "At"].into_iter().chain(titles).map(String::from).collect());
        updated += &format!("|---|---|{}\n", "--:|".repeat(Layout::ALL.len()));
        for (row, values) in rows.extract_if(.., is_here) {
            let values = layouts.clone().map(|it| values.get(it).map(u64::to_string));
            let start = [format!("`{}`", row.name()), anchors(&profile, &row.name())];
            updated +=
                &line(start.into_iter().chain(values.map(Option::unwrap_or_default)).collect());
        }
    }
    let missing: Vec<_> = rows.keys().map(Row::name).collect();
    assert!(missing.is_empty(), "add the types of these to a `{MARKER}` line: {missing:?}");
    if env::var_os("UPDATE_LAYOUT").is_some() {
        fs::write(PAGE, &updated).unwrap();
    } else {
        assert_str_eq!(page, updated, "run again with UPDATE_LAYOUT=1, and reread the prose");
    }
}
