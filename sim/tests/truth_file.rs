//! `truth.bin`: it holds the whole truth, survives damage, and opens in later releases.

use zgc_sim::fixture::Fixture;
use zgc_sim::truth::ReadError;
use zgc_sim::{HardState, Layout, Scenario, Truth};

const VERSION_1: &[u8] = include_bytes!("samples/truth-v1.bin");
const VERSION_2: &[u8] = include_bytes!("samples/truth-v2.bin");
/// The scenario `deadlocks`.
const WITH_LOCKS: &[u8] = include_bytes!("samples/truth-v2-locks.bin");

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
    assert!(matches!(Truth::from_reader(&b"ZGCTRUTH\x03\0\0\0"[..]), Err(ReadError::Version(3))));
}

#[test]
fn a_file_of_format_version_2_holds_the_same() {
    assert_eq!(Truth::from_reader(VERSION_2).unwrap(), Truth::from_reader(VERSION_1).unwrap());
}

#[test]
fn locks_are_a_section_that_earlier_files_lack() {
    assert_eq!(Truth::from_reader(VERSION_2).unwrap().locks, None);
    let truth = Truth::from_reader(WITH_LOCKS).unwrap();
    let name = |address| &truth.threads.iter().find(|it| it.object == address).unwrap().name;
    let told = truth.locks.iter().flatten().map(|it| {
        let (wait, frames) = (it.wait.unwrap(), it.monitors.iter().map(|monitor| monitor.frame));
        let held = (Vec::from_iter(frames), it.synchronizers.len());
        let owner = wait.owner.map_or("nobody", |owner| name(owner));
        format!("{} {held:?} {:?} {owner} {}", name(it.thread), wait.kind, it.is_deadlocked)
    });
    let expected = [
        "left ([0], 0) Entering right true",
        "right ([1], 0) Entering left true",
        "bystander ([], 0) Entering left false",
        "reader ([0], 0) Parked writer true",
        "writer ([], 1) Entering reader true",
        "sleeper ([0], 0) Waiting nobody false",
        "waker ([], 0) Entering nobody false",
    ];
    assert_eq!(Vec::from_iter(told), expected);
}

#[test]
fn unknown_sections_are_skipped_and_a_missing_one_is_named() {
    let extra = b"\x05later\x02\0\0\0ab\x01\0\0\0c\0\0\0\0";
    for at in [12, VERSION_2.len() - 1] {
        let bytes = [&VERSION_2[..at], extra, &VERSION_2[at..]].concat();
        assert_eq!(Truth::from_reader(&bytes[..]).unwrap(), Truth::from_reader(VERSION_2).unwrap());
    }
    let mut renamed = VERSION_2.to_vec();
    renamed[VERSION_2.windows(6).position(|name| name == b"\x05pages").unwrap() + 1] = b'c';
    let said = Truth::from_reader(&renamed[..]).unwrap_err().to_string();
    assert!(said.contains("lacks the section `pages`"), "{said}");
}

#[test]
fn a_damaged_file_is_an_error_and_no_panic() {
    for sample in [VERSION_1, VERSION_2] {
        for length in (12..sample.len()).step_by(7) {
            assert!(matches!(Truth::from_reader(&sample[..length]), Err(ReadError::Damaged(_))));
            let mut bytes = sample.to_vec();
            // This byte says that a 64-bit number follows, which makes lengths huge.
            bytes[length] = 253;
            if let Ok(truth) = Truth::from_reader(&bytes[..]) {
                assert!(truth.objects.iter().all(|it| !truth.object_name(it.id).is_empty()));
            }
        }
    }
}
