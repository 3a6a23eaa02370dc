//! What users stored with an earlier release still opens. Never regenerate a sample: add a folder.

use std::fs;
use std::path::{Path, PathBuf};

use pretty_assertions::assert_eq;
use tempfile::TempDir;
use zgc_conformance::report::Report;
use zgc_conformance::{AgentDecoder, Case, Failure, Input, Suite, parse_report};
use zgc_sim::fault::{self, Fault};
use zgc_sim::{Scenario, Truth};

/// The folders of samples. `v1` and `v2` have a fixture of `v1/scenario.toml` with that version of
/// `truth.bin`. `v1-jdk11` has one with shuffled offsets, and the record of some damage to it.
const FIXTURES: [&str; 3] = ["v1", "v1-jdk11", "v2"];

fn sample(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored").join(path)
}

fn unpacked(path: &str) -> Vec<u8> {
    zstd::decode_all(&fs::read(sample(&format!("{path}.zst"))).unwrap()[..]).unwrap()
}

fn stored_fixture(folder: &str) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    for name in ["core", "truth.bin"] {
        fs::write(dir.path().join(name), unpacked(&format!("{folder}/{name}"))).unwrap();
    }
    dir
}

fn suite_of(fixture: &Path) -> Suite {
    let mut suite = Suite::default();
    suite.cases.only = vec![Case::find(fixture.to_str().unwrap()).unwrap()];
    suite
}

#[test]
fn the_agent_decodes_a_stored_fixture_to_its_truth() {
    for folder in FIXTURES {
        let fixture = stored_fixture(folder);
        let results = suite_of(fixture.path()).run(AgentDecoder).unwrap();
        results.assert_passed();
        assert_eq!(results.cases.len(), 1);
    }
}

#[test]
fn a_stored_report_is_still_right_in_every_section() {
    fn stored(_: &Input) -> Result<Report, Failure> {
        parse_report(&unpacked("v1/report.json"))
    }
    let fixture = stored_fixture("v1");
    suite_of(fixture.path()).run(stored).unwrap().assert_passed();
}

/// What a scenario says about its heap, without any address: those may change between releases.
fn meaning(truth: &Truth) -> Vec<String> {
    let named = truth.names.keys().filter_map(|&id| truth.object(id)).map(|object| {
        let links = object.references.iter().map(|reference| {
            let target = truth.object(reference.link.id).unwrap();
            (truth.field_name(object, reference.offset), truth.class_name(target))
        });
        let (name, class) = (truth.object_name(object.id), truth.class_name(object));
        format!("{name}: {class} {:?}", links.collect::<Vec<_>>())
    });
    let threads = truth.threads.iter().map(|thread| {
        let frames: Vec<_> =
            thread.frames.iter().map(|frame| (&frame.method, frame.line)).collect();
        format!("{} {} {frames:?}", thread.name, thread.state)
    });
    named.chain(threads).chain([format!("{:?}", truth.totals.generations)]).collect()
}

#[test]
fn a_stored_scenario_means_what_it_did() {
    let scenario = Scenario::from_toml(&fs::read_to_string(sample("v1/scenario.toml")).unwrap());
    let (stored, fresh) = (stored_fixture("v1"), tempfile::tempdir().unwrap());
    scenario.unwrap().generate(&fresh).unwrap();
    let [stored, fresh] = [&stored, &fresh].map(|dir| Truth::read(dir).unwrap());
    assert_eq!(meaning(&fresh), meaning(&stored));
    assert!(fresh.states.is_superset(&stored.states) && meaning(&stored).len() > 4);
}

#[test]
fn a_stored_fixture_takes_each_fault_as_it_is() {
    for folder in FIXTURES {
        let (fixture, damaged) = (stored_fixture(folder), tempfile::tempdir().unwrap());
        let mut hits = 0;
        for &fault in Fault::ALL {
            match fault::corrupt(&fixture, &damaged, &[fault], 1) {
                Err(fault::Error::NoTarget(_)) => continue,
                other => assert_eq!(other.unwrap().injuries.len(), 1),
            }
            let clean = fs::read(fixture.path().join("core")).unwrap();
            assert!(fs::read(damaged.path().join("core")).unwrap() != clean, "{folder} {fault}");
            suite_of(damaged.path()).run(AgentDecoder).unwrap().assert_passed();
            hits += 1;
        }
        assert_eq!(Truth::read(&damaged).unwrap(), Truth::read(&fixture).unwrap());
        // Of the 49 faults that there were, some are for other layouts.
        assert!(hits >= 46, "{folder}: {hits}");
    }
}

#[test]
fn damage_to_a_stored_fixture_is_what_it_was_and_takes_more() {
    let fixture = stored_fixture("v1-jdk11");
    let [damaged, again, at_once] = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let faults = [Fault::IllegalColour, Fault::WildStorageCount, Fault::WildFrameMethod];
    let record = fault::corrupt(&fixture, &damaged, &faults[..2], 1).unwrap();
    assert_eq!(record, fault::Record::read(sample("v1-jdk11")).unwrap());

    // As the release of version 1 left a damaged fixture: its truth does not list the targets.
    fs::write(damaged.path().join("truth.bin"), unpacked("v1-jdk11/truth.bin")).unwrap();
    let record = fault::corrupt(&damaged, &again, &faults[2..], 1).unwrap();
    assert_eq!(record, fault::corrupt(&fixture, &at_once, &faults, 1).unwrap());
    assert!(!record.recoverable.is_empty());
}
