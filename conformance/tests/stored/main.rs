//! What users stored with an earlier release still opens. Never regenerate a sample: add a folder.

use std::fs;
use std::path::{Path, PathBuf};

use pretty_assertions::assert_eq;
use tempfile::TempDir;
use zgc_conformance::report::Report;
use zgc_conformance::{AgentDecoder, Case, Failure, Input, Suite, parse_report};
use zgc_sim::fault::{self, Fault};
use zgc_sim::{Scenario, Truth};

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/v1").join(name)
}

fn unpacked(name: &str) -> Vec<u8> {
    zstd::decode_all(&fs::read(sample(&format!("{name}.zst"))).unwrap()[..]).unwrap()
}

fn stored_fixture() -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    for name in ["core", "truth.bin"] {
        fs::write(dir.path().join(name), unpacked(name)).unwrap();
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
    let fixture = stored_fixture();
    let results = suite_of(fixture.path()).run(AgentDecoder).unwrap();
    results.assert_passed();
    assert_eq!(results.cases.len(), 1);
}

#[test]
fn a_stored_report_is_still_right_in_every_section() {
    fn stored(_: &Input) -> Result<Report, Failure> {
        parse_report(&unpacked("report.json"))
    }
    let fixture = stored_fixture();
    suite_of(fixture.path()).run(stored).unwrap().assert_passed();
}

#[test]
fn a_stored_scenario_means_what_it_did() {
    let scenario = Scenario::from_toml(&fs::read_to_string(sample("scenario.toml")).unwrap());
    let (stored, fresh) = (stored_fixture(), tempfile::tempdir().unwrap());
    scenario.unwrap().generate(&fresh).unwrap();
    assert_eq!(Truth::read(&fresh).unwrap(), Truth::read(&stored).unwrap());
}

/// `corrupt` finds its targets by making the core again. So a release that changes the bytes of
/// fixtures must keep a way to make the old ones.
#[test]
fn a_stored_fixture_can_be_corrupted() {
    let (fixture, damaged) = (stored_fixture(), tempfile::tempdir().unwrap());
    let record = fault::corrupt(&fixture, &damaged, &[Fault::IllegalColour], 1).unwrap();
    assert_eq!(record.injuries.len(), 1);
    assert!(fs::read(damaged.path().join("core")).unwrap() != unpacked("core"));
}
