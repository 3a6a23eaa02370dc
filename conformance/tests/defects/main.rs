//! The suite must catch bugs: each catalogued defect is patched into the example decoder, and the
//! named scenarios alone must fail it.

mod aarch64;
mod readme;
mod stacks;

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use zgc_conformance::report::{RootKind, Section};
use zgc_conformance::{Case, CommandDecoder, Layout, Suite, Verdict};

const EXAMPLE: &str = include_str!("../../examples/decoder.py");

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Defect {
    why: String,
    caught_by: String,
    #[serde(default)]
    fields: bool,
    from: String,
    to: String,
}

fn catalogue() -> BTreeMap<String, Defect> {
    toml::from_str(include_str!("catalogue.toml")).unwrap()
}

/// `source` as a decoder in `dir`, and a suite that asks what it can answer.
fn set_up(dir: &Path, source: &str, fields: bool) -> (Suite, CommandDecoder) {
    let mut suite = Suite::default();
    suite.sections = vec![Section::Heap, Section::Pages, Section::Forwarding, Section::Roots];
    suite.root_kinds =
        vec![RootKind::JniGlobal, RootKind::VmGlobal, RootKind::Weak, RootKind::ClassLoader];
    let write = |name: &str, text: &str| {
        std::fs::write(dir.join(name), text).unwrap();
        dir.join(name).display().to_string()
    };
    let mut arguments = vec![write("decoder.py", source)];
    if fields {
        suite.sections = vec![Section::Objects];
        let agent = env!("CARGO_BIN_EXE_zgc-conformance");
        arguments = vec![write("fields.py", include_str!("fields.py")), agent.to_owned()];
    }
    let command = format!("python3 -S {} {{core}}", shell_words::join(arguments));
    (suite, CommandDecoder::new(&command).unwrap())
}

#[test]
fn every_patch_applies_in_one_place() {
    let catalogue = catalogue();
    assert!(catalogue.len() >= 20);
    for (name, defect) in catalogue {
        assert_eq!(EXAMPLE.matches(&defect.from).count(), 1, "{name}");
    }
}

#[test]
#[ignore = "needs python3"]
fn the_clean_example_passes() {
    let dir = tempfile::tempdir().unwrap();
    for (layout, fields) in [(Layout::Jdk17, false), (Layout::Jdk25, false), (Layout::Jdk25, true)]
    {
        let (mut suite, decoder) = set_up(dir.path(), EXAMPLE, fields);
        (suite.cases.layouts, suite.cases.random) = (vec![layout], 10);
        suite.run(decoder).unwrap().assert_passed();
    }
}

/// Only a wrong answer counts, or one that trips a check of the example's own: a patch that broke
/// the script would crash on any case.
fn is_caught(defect: &Defect) -> bool {
    let dir = tempfile::tempdir().unwrap();
    let source = EXAMPLE.replace(&defect.from, &defect.to);
    let (mut suite, decoder) = set_up(dir.path(), &source, defect.fields);
    assert!(!defect.caught_by.contains("/random-"), "{} is no named scenario", defect.caught_by);
    (suite.cases.only, suite.shrink) = (vec![Case::find(&defect.caught_by).unwrap()], 0);
    let case = suite.run(decoder).unwrap().cases.remove(0);
    case.verdict == Some(Verdict::WrongAnswer) || case.details.concat().contains("is damaged, in ")
}

#[test]
#[ignore = "needs python3"]
fn the_named_scenarios_catch_every_defect() {
    let missed: Vec<_> = catalogue()
        .into_iter()
        .filter(|(_, defect)| !is_caught(defect))
        .map(|(name, defect)| format!("{name} on {}: {}", defect.caught_by, defect.why))
        .collect();
    assert!(missed.is_empty(), "not caught:\n{}", missed.join("\n"));
}
