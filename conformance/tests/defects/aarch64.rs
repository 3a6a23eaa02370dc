//! The defects of a port: the full example decoder, taken to AArch64 but for one step.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde::Deserialize;
use zgc_conformance::{Arch, Case, Layout, Results, Suite};

use super::EXAMPLE;
use super::stacks::{decoder_in, modules};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Step {
    why: String,
    caught_by: String,
    edits: Vec<[String; 2]>,
}

fn steps() -> BTreeMap<String, Step> {
    toml::from_str(include_str!("aarch64.toml")).unwrap()
}

fn sources() -> Vec<(PathBuf, String)> {
    let main = include_str!("../../examples/full_decoder.py");
    let scripts = [("decoder.py", EXAMPLE), ("full_decoder.py", main)];
    scripts.into_iter().map(|(name, text)| (name.into(), text.into())).chain(modules()).collect()
}

/// Runs the port, with the step called `left_out` undone.
fn run(mut suite: Suite, left_out: Option<&str>) -> Results {
    let (dir, mut steps) = (tempfile::tempdir().unwrap(), steps());
    steps.retain(|name, _| Some(name.as_str()) != left_out);
    fs::create_dir(dir.path().join("hotspot")).unwrap();
    for (path, source) in sources() {
        let edits = steps.values().flat_map(|step| &step.edits);
        let ported = edits.fold(source, |source, [from, to]| source.replace(from, to));
        fs::write(dir.path().join(path), ported).unwrap();
    }
    suite.shrink = 0;
    suite.run(decoder_in(dir.path())).unwrap()
}

#[test]
fn every_edit_applies_in_one_place() {
    let sources = sources();
    for (name, step) in steps() {
        for [from, _] in &step.edits {
            let places = sources.iter().map(|(_, source)| source.matches(from).count());
            assert_eq!(places.sum::<usize>(), 1, "{name}: {from}");
        }
    }
}

mod long {
    use super::*;

    #[test]
    #[ignore = "needs python3"]
    fn the_whole_port_passes_the_named_scenarios() {
        let mut suite = Suite::default();
        (suite.cases.layouts, suite.cases.random) = (vec![Layout::Jdk25], 0);
        suite.cases.architectures = vec![Arch::Aarch64];
        run(suite, None).assert_passed();
    }

    #[test]
    #[ignore = "needs python3"]
    fn the_named_scenarios_catch_every_step_that_is_left_out() {
        for (name, Step { why, caught_by, .. }) in steps() {
            let mut suite = Suite::default();
            suite.cases.only = vec![Case::find(&caught_by).unwrap()];
            run(suite.clone(), None).assert_passed();
            assert!(
                !run(suite, Some(&name)).passed(),
                "{name} is not caught by {caught_by}: {why}"
            );
        }
    }
}
