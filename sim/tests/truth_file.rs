//! `truth.bin`: it holds the whole truth, survives damage, and opens in later releases.

use zgc_sim::fixture::Fixture;
use zgc_sim::truth::ReadError;
use zgc_sim::{HardState, Layout, Scenario, Truth};

const VERSION_1: &[u8] = include_bytes!("samples/truth-v1.bin");

#[test]
fn the_file_holds_what_the_model_tells() {
    for &layout in Layout::ALL {
        let scenario = Scenario::new(layout).populate(600, 30).run_to(zgc_sim::Step::Relocate);
        let dir = tempfile::tempdir().unwrap();
        let heap = scenario.generate(&dir).unwrap();
        let truth = Truth::read(&dir).unwrap();
        assert_eq!(truth, Fixture::new(&heap, &scenario.fixture).unwrap().truth());
        assert_eq!(Scenario::from_toml(&truth.recipe).unwrap(), scenario);
    }
}

#[test]
fn a_file_of_format_version_1_opens_and_its_scenario_runs() {
    let truth = Truth::from_reader(VERSION_1).unwrap();
    let [b, c] = ["b", "c"].map(|name| truth.named(name).unwrap());
    assert_eq!((truth.layout, truth.class_name(b)), (Layout::Jdk25, "Node"));
    assert_eq!(b.references[0].link.object, c.address);
    assert!(truth.states.contains(&HardState::StaleField));
    assert_eq!(
        Scenario::from_toml(&truth.recipe).unwrap().run().unwrap().used(),
        truth.totals.used
    );
}

#[test]
fn other_files_and_later_versions_are_named() {
    assert!(matches!(Truth::from_reader(&b"\x7fELF"[..]), Err(ReadError::Foreign)));
    assert!(matches!(Truth::from_reader(&b"ZGCTRUTH\x02\0\0\0"[..]), Err(ReadError::Version(2))));
}

#[test]
fn a_damaged_file_is_an_error_and_no_panic() {
    for length in (12..VERSION_1.len()).step_by(7) {
        assert!(matches!(Truth::from_reader(&VERSION_1[..length]), Err(ReadError::Damaged(_))));
        let mut bytes = VERSION_1.to_vec();
        // This byte says that a 64-bit number follows, which makes lengths huge.
        bytes[length] = 253;
        if let Ok(truth) = Truth::from_reader(&bytes[..]) {
            assert!(truth.objects.iter().all(|object| !truth.object_name(object.id).is_empty()));
        }
    }
}
