//! The suite must catch bugs: each catalogued defect is patched into the example decoder, and the
//! named scenarios alone must fail it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Deserialize;
use zgc_conformance::report::{RootKind, Section};
use zgc_conformance::{CommandDecoder, Error, Layout, Progress, Suite, Verdict};

const EXAMPLE: &str = include_str!("../../examples/decoder.py");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Defect {
    why: String,
    layout: Layout,
    #[serde(default)]
    fields: bool,
    from: String,
    to: String,
}

fn catalogue() -> BTreeMap<String, Defect> {
    toml::from_str(include_str!("catalogue.toml")).unwrap()
}

/// The named scenarios, and `source` as a decoder in `dir`.
fn set_up(dir: &Path, source: &str, layout: Layout, fields: bool) -> (Suite, CommandDecoder) {
    let mut suite = Suite::default();
    (suite.cases.layouts, suite.cases.random) = (vec![layout], 0);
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
        let (mut suite, decoder) = set_up(dir.path(), EXAMPLE, layout, fields);
        suite.cases.random = 10;
        suite.run(decoder).unwrap().assert_passed();
    }
}

/// Only a wrong answer counts: a patch that broke the script would crash on any case.
fn is_caught(defect: &Defect) -> bool {
    let dir = tempfile::tempdir().unwrap();
    let source = EXAMPLE.replace(&defect.from, &defect.to);
    let (mut suite, decoder) = set_up(dir.path(), &source, defect.layout, defect.fields);
    suite.shrink = 0;
    let caught = AtomicBool::new(false);
    let outcome = suite.run_with_progress(decoder, &|progress| {
        if let Progress::Ran { case, .. } = progress
            && case.verdict == Some(Verdict::WrongAnswer)
        {
            caught.store(true, Ordering::Relaxed);
            suite.stop.store(true, Ordering::Relaxed);
        }
    });
    assert!(matches!(outcome, Ok(_) | Err(Error::Interrupted)), "{outcome:?}");
    caught.into_inner()
}

#[test]
#[ignore = "needs python3"]
fn the_named_scenarios_catch_every_defect() {
    let missed: Vec<_> = catalogue()
        .into_iter()
        .filter(|(_, defect)| !is_caught(defect))
        .map(|(name, defect)| format!("{name} on {}: {}", defect.layout, defect.why))
        .collect();
    assert!(missed.is_empty(), "no named scenario catches:\n{}", missed.join("\n"));
}
