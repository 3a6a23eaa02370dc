//! Defects in reading code, stacks and stack chunks, each patched into the full example decoder.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use zgc_conformance::{Case, CommandDecoder, Edition, Layout, Selection, Suite};

use super::{Defect, EXAMPLE};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples");

fn catalogue() -> BTreeMap<String, Defect> {
    toml::from_str(include_str!("stacks.toml")).unwrap()
}

/// The text of each module, by its path among the examples.
pub fn modules() -> Vec<(PathBuf, String)> {
    let files = fs::read_dir(Path::new(EXAMPLES).join("hotspot")).unwrap();
    let files = files.map(|file| file.unwrap().path()).filter(|path| path.is_file());
    let read = |path: PathBuf| {
        (path.strip_prefix(EXAMPLES).unwrap().to_owned(), fs::read_to_string(&path).unwrap())
    };
    files.map(read).collect()
}

pub fn decoder_in(dir: &Path) -> CommandDecoder {
    let script = dir.join("full_decoder.py").display().to_string();
    CommandDecoder::new(&shell_words::join(["python3", "-S", &script, "{core}"])).unwrap()
}

/// What the decoder gets wrong in a case, with `from` replaced by `to`.
fn mistakes(case: &str, [from, to]: [&str; 2]) -> Option<String> {
    let dir = tempfile::tempdir().unwrap();
    let write = |path: &Path, text: &str| fs::write(dir.path().join(path), text).unwrap();
    write("decoder.py".as_ref(), EXAMPLE);
    write("full_decoder.py".as_ref(), include_str!("../../examples/full_decoder.py"));
    fs::create_dir(dir.path().join("hotspot")).unwrap();
    modules().iter().for_each(|(path, source)| write(path, &source.replace(from, to)));
    let mut suite = Suite::default();
    suite.cases.edition = Some(Edition::LATEST);
    (suite.cases.only, suite.shrink) = (vec![Case::find(case).unwrap()], 0);
    let results = suite.run(decoder_in(dir.path())).unwrap();
    (!results.passed()).then(|| results.to_string())
}

#[test]
fn every_patch_applies_in_one_place_and_names_a_case_of_the_default_run() {
    let mut selection = Selection::default();
    (selection.edition, selection.layouts) = (Some(Edition::LATEST), vec![Layout::Jdk25]);
    let (cases, modules) = (selection.cases().unwrap(), modules());
    for (name, defect) in catalogue() {
        let places = modules.iter().map(|(_, source)| source.matches(&defect.from).count());
        assert_eq!(places.sum::<usize>(), 1, "{name}");
        assert!(cases.iter().any(|case| case.name() == defect.caught_by), "{name}");
    }
}

fn assert_passes(random: usize) {
    let mut suite = Suite::default();
    (suite.cases.edition, suite.cases.layouts) = (Some(Edition::LATEST), vec![Layout::Jdk25]);
    suite.cases.random = random;
    suite.run(decoder_in(EXAMPLES.as_ref())).unwrap().assert_passed();
}

#[test]
#[ignore = "needs python3"]
fn the_clean_example_passes_the_named_scenarios() {
    assert_passes(0);
}

/// A patch that broke the script would fail every case, so each must pass a plain one.
#[test]
#[ignore = "needs python3"]
fn the_named_scenarios_catch_every_defect() {
    let mut wrong = Vec::new();
    for (name, defect) in catalogue() {
        let patch = [&defect.from[..], &defect.to];
        wrong.extend(
            mistakes("jdk25/stale-root", patch).map(|it| format!("{name} breaks all: {it}")),
        );
        if mistakes(&defect.caught_by, patch).is_none() {
            wrong.push(format!("{name} is not caught by {}: {}", defect.caught_by, defect.why));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

mod long {
    #[test]
    #[ignore = "needs python3"]
    fn the_clean_example_passes_random_cases() {
        super::assert_passes(300);
    }
}
