//! Campaigns: on the agent, and on decoders with bugs that are known.

use std::time::Duration;

use assert_cmd::Command;
use zgc_conformance::fuzz::{Campaign, Findings, Symptom};
use zgc_conformance::report::{Report, Section};
use zgc_conformance::{AgentDecoder, Case, Decoder, Failure, Input, Suite};

fn fuzz(runs: u64, jobs: usize, decoder: impl Decoder) -> Findings {
    let (mut suite, mut campaign) = (Suite::default(), Campaign::default());
    suite.cases.only = vec![Case::find("jdk17/undamaged").unwrap()];
    (suite.sections, suite.jobs) = (vec![Section::Objects], jobs.try_into().ok());
    (campaign.time, campaign.runs, campaign.shrink_time) = (None, Some(runs), Duration::ZERO);
    suite.fuzz(decoder, &campaign, &|_| {}).unwrap()
}

fn hides_problems(input: &Input) -> Result<Report, Failure> {
    let mut report = AgentDecoder.decode(input)?;
    report.problems.clear();
    Ok(report)
}

#[test]
fn the_command_finds_nothing_in_the_agent() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_zgc-conformance"));
    let dir = tempfile::tempdir().unwrap();
    let ran = command.current_dir(&dir).args(["fuzz", "--runs", "6"]).assert().success();
    assert!(String::from_utf8_lossy(&ran.get_output().stdout).contains(": 0 failures"));
}

fn hidden_damage_is_found_and_the_same_with_any_number_of_threads() {
    let found = fuzz(36, 1, hides_problems);
    assert!(!found.distinct.is_empty());
    assert!(found.distinct.iter().all(|finding| finding.symptom == Symptom::WrongAnswer));
    assert_eq!(found.to_string(), fuzz(36, 3, hides_problems).to_string());
}

#[test]
fn a_decoder_that_reads_no_sound_core_is_an_error_and_no_pass() {
    let (mut suite, mut campaign) = (Suite::default(), Campaign::default());
    (suite.cases.only, campaign.runs) = (vec![Case::find("jdk17/empty").unwrap()], Some(1));
    let refuses = |_: &Input| Err::<Report, _>(Failure::Refusal("no".into()));
    let error = suite.fuzz(refuses, &campaign, &|_| {}).unwrap_err();
    assert!(error.to_string().contains("fails on every undamaged heap"), "{error}");
}

fn one_bug_is_one_finding_that_is_shrunk_and_replays() {
    const PROGRAM: &str = env!("CARGO_BIN_EXE_zgc-conformance");
    let dir = tempfile::tempdir().unwrap();
    let fuzz = |arguments: &[&str]| {
        let mut command = Command::new(PROGRAM);
        command.current_dir(&dir).args(["fuzz", "--runs", "24", "--case", "jdk25/undamaged"]);
        command.args(arguments).assert()
    };
    fuzz(&[]).success();

    let script =
        r#""$0" decode "$1" "$2" || { printf 'panicked at a.rs:1:2:\n%s' $$ >&2; exit 101; }"#;
    let decoder = shell_words::join(["sh", "-c", script, PROGRAM, "{core}", "{sections}"]);
    let failed = fuzz(&["--decoder", &decoder]).code(1);
    let said = String::from_utf8_lossy(&failed.get_output().stdout);
    assert!(
        said.starts_with("crash: panic at a.rs:1:2 (") && said.contains("with 1 cause"),
        "{said}"
    );
    assert_eq!(said.matches("damage: ").count(), 1, "{said}");

    let replay = said.split_once("replay: ").unwrap().1.rsplit_once("\n\n").unwrap().0;
    let words = shell_words::split(replay).unwrap();
    let ops = |name: &std::path::Path| Case::find(name).unwrap().scenario().ops.len();
    let saved = dir.path().join(&words[4]);
    assert!(ops(&saved) < ops("jdk25/undamaged".as_ref()) / 2);
    Command::new(PROGRAM).current_dir(&dir).args(&words[1..]).assert().code(1);
}

/// The default run of CI skips what has `::long::` in its name.
mod campaigns {
    mod long {
        #[test]
        #[ignore = "takes some seconds"]
        fn hidden_damage() {
            crate::hidden_damage_is_found_and_the_same_with_any_number_of_threads();
        }

        #[test]
        #[ignore = "takes some seconds"]
        fn one_bug() {
            crate::one_bug_is_one_finding_that_is_shrunk_and_replays();
        }
    }
}
