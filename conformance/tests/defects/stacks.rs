//! Defects in reading code, stacks and stack chunks, each patched into a decoder that does that.

use std::collections::BTreeMap;

use zgc_conformance::report::Section;
use zgc_conformance::{Case, CommandDecoder, Edition, Layout, Selection, Suite};

use super::{Defect, EXAMPLE};

const SOURCES: [(&str, &str); 2] =
    [("stacks.py", include_str!("stacks.py")), ("methods.py", include_str!("methods.py"))];
/// The decoder does not unwind a running thread, so it is asked only for its objects.
const RUNNING: [&str; 3] = ["jdk25/running", "jdk25/half-done", "jdk25/alternate-stack"];

fn catalogue() -> BTreeMap<String, Defect> {
    toml::from_str(include_str!("stacks.toml")).unwrap()
}

/// What the decoder gets wrong in a case, with `from` replaced by `to`.
fn mistakes(case: &str, [from, to]: [&str; 2]) -> Option<String> {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("decoder.py"), EXAMPLE).unwrap();
    for (name, source) in SOURCES {
        std::fs::write(dir.path().join(name), source.replace(from, to)).unwrap();
    }
    let script = dir.path().join("stacks.py").display().to_string();
    let words = ["python3", "-S", &script, env!("CARGO_BIN_EXE_zgc-conformance"), "{core}"];
    let mut suite = Suite::default();
    suite.sections = vec![Section::Objects, Section::Roots, Section::Threads];
    suite.sections.truncate(if RUNNING.contains(&case) { 1 } else { 3 });
    (suite.cases.only, suite.shrink) = (vec![Case::find(case).unwrap()], 0);
    let results = suite.run(CommandDecoder::new(&shell_words::join(words)).unwrap()).unwrap();
    (!results.passed()).then(|| results.to_string())
}

#[test]
fn every_patch_applies_in_one_place_and_names_a_case_of_the_default_run() {
    let mut selection = Selection::default();
    (selection.edition, selection.layouts) = (Some(Edition::LATEST), vec![Layout::Jdk25]);
    let cases = selection.cases().unwrap();
    for (name, defect) in catalogue() {
        let places = SOURCES.iter().map(|(_, source)| source.matches(&defect.from).count());
        assert_eq!(places.sum::<usize>(), 1, "{name}");
        assert!(cases.iter().any(|case| case.name() == defect.caught_by), "{name}");
    }
}

/// A patch that broke the script would fail every case, so each must pass a plain one.
#[test]
#[ignore = "needs python3"]
fn each_scenario_passes_the_clean_decoder_and_catches_its_defects() {
    let catalogue = catalogue();
    let mut cases: Vec<_> = catalogue.values().map(|defect| &defect.caught_by[..]).collect();
    cases.sort_unstable();
    cases.dedup();
    let mut wrong: Vec<_> = cases.iter().filter_map(|case| mistakes(case, ["", ""])).collect();
    for (name, defect) in &catalogue {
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
