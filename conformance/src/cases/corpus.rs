//! The cases as plain files, for use without this tool.

use std::fs;
use std::path::Path;

use rayon::prelude::*;
use serde::Serialize;
use zgc_sim::{Arch, Layout};

use super::fixture::is_case_file;
use super::{Case, Selection};
use crate::{Edition, Error, files, text};

/// The version of the corpus's arrangement.
const VERSION: u32 = 1;
const INDEX: &str = "corpus.json";
const VALID: &str = "valid";
const MALFORMED: &str = "malformed";
const SEEDS: &str = "seeds";

#[derive(Serialize)]
struct Index {
    version: u32,
    edition: Edition,
    cases: Vec<Entry>,
}

#[derive(Serialize)]
struct Entry {
    name: String,
    path: String,
    description: String,
    states: Vec<&'static str>,
    /// What was done to a malformed case, and the objects that can still be found in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    damage: Option<super::Harm>,
    /// What a decoder may report besides `expected.json`, if anything.
    #[serde(skip_serializing_if = "Option::is_none")]
    leeway: Option<super::leeway::Summary>,
}

/// Writes every named scenario and catalogued fault of these layouts under `dir`, and counts them.
///
/// | Path | Holds |
/// |---|---|
/// | `valid/LAYOUT/NAME/` | a fixture, its `scenario.toml` and its `expected.json` |
/// | `malformed/LAYOUT/fault-NAME/` | the same, where `expected.json` is from before the damage |
/// | `seeds/` | every core again, in one folder, as fuzzers take them |
/// | `corpus.json` | the list of cases, with the damage of each |
///
/// An earlier corpus in `dir` is replaced. Any other folder that is not empty is an error.
pub fn export_corpus(dir: impl AsRef<Path>, layouts: &[Layout]) -> Result<usize, Error> {
    export_corpus_of(Edition::LATEST, dir, layouts)
}

/// As [`export_corpus`], with only the cases of `edition`.
pub fn export_corpus_of(
    edition: Edition,
    dir: impl AsRef<Path>,
    layouts: &[Layout],
) -> Result<usize, Error> {
    export_corpus_on(&[], edition, dir, layouts)
}

/// As [`export_corpus_of`], for these architectures. None means x86-64.
pub fn export_corpus_on(
    architectures: &[Arch],
    edition: Edition,
    dir: impl AsRef<Path>,
    layouts: &[Layout],
) -> Result<usize, Error> {
    let selection = Selection {
        edition: Some(edition),
        layouts: layouts.to_vec(),
        architectures: architectures.to_vec(),
        ..Selection::default()
    };
    let edition = selection.own_edition()?;
    let cases = Case::fixed(edition, &selection.platforms_in(edition));
    if cases.is_empty() && !architectures.is_empty() {
        return Err(Error::Options(selection.why_empty()));
    }
    files::write_folder(dir.as_ref(), is_corpus, |dir| {
        fs::create_dir(dir.join(SEEDS)).map_err(Error::io(dir))?;
        let entries = cases.par_iter().map(|case| export(case, dir)).collect::<Result<_, _>>()?;
        files::write(
            &dir.join(INDEX),
            text::json(&Index { version: VERSION, edition, cases: entries }),
        )
    })?;
    Ok(cases.len())
}

fn export(case: &Case, dir: &Path) -> Result<Entry, Error> {
    let path = format!("{}/{}", if case.is_damaged() { MALFORMED } else { VALID }, case.name);
    let fixture = case.export(&dir.join(&path))?;
    let seed = dir.join(SEEDS).join(format!("{}.core", case.name.replace('/', "-")));
    fs::hard_link(fixture.core(), &seed)
        .or_else(|_| fs::copy(fixture.core(), &seed).map(drop))
        .map_err(Error::io(seed))?;
    Ok(Entry {
        name: case.name.clone(),
        path,
        description: case.scenario().description,
        states: fixture.hard_states(),
        damage: fixture.harm().cloned(),
        leeway: super::leeway::Summary::of(fixture.truth()),
    })
}

/// Whether the folder holds a corpus and nothing else, such as a fuzzer's finds among the seeds.
fn is_corpus(dir: &Path) -> bool {
    fn holds_cases(dir: &Path, depth: u8) -> bool {
        files::holds_only(dir, |name| match depth {
            0 => is_case_file(name),
            _ => holds_cases(&dir.join(name), depth - 1),
        })
    }
    let is_part = |name: &str| match name {
        VALID | MALFORMED => holds_cases(&dir.join(name), 2),
        SEEDS => files::holds_only(&dir.join(name), |seed| seed.ends_with(".core")),
        _ => name == INDEX,
    };
    dir.join(INDEX).exists() && files::holds_only(dir, is_part)
}
