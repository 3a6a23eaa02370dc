//! Outside decoders, played by shell scripts: each verdict, the limits, and awkward paths.

use std::path::Path;
use std::time::Duration;

use zgc_conformance::report::Section;
use zgc_conformance::{Case, CaseResult, CommandDecoder, Failure, Input, Suite, Verdict};

const AGENT: &str = env!("CARGO_BIN_EXE_zgc-conformance");

fn suite(case: &str) -> Suite {
    let mut suite = Suite::default();
    suite.cases.only = vec![Case::find(case).unwrap()];
    suite.sections = vec![Section::Pages];
    suite.shrink = 0;
    suite
}

/// Runs `script`, in which `agent` prints the right pages.
fn run(suite: &Suite, script: &str) -> CaseResult {
    let script = format!(r#"agent() {{ "$0" decode "$core" pages; }}; core=$1; {script}"#);
    let command = shell_words::join(["sh", "-c", &script, AGENT, "{core}"]);
    suite.run(CommandDecoder::new(&command).unwrap()).unwrap().cases.remove(0)
}

fn verdict(case: &str, script: &str) -> Verdict {
    run(&suite(case), script).verdict.unwrap()
}

#[test]
fn each_way_to_end_has_its_verdict() {
    for (script, expected) in [
        ("agent", Verdict::Pass),
        (r"printf '\357\273\277'; agent | sed 's/,/,\r\n/g; s/0x/0X00/g'", Verdict::Pass),
        ("agent; yes | head -c 1000000 >&2", Verdict::Pass),
        ("agent; sleep 600 &", Verdict::Pass),
        (r#"echo '{"version": 1}'"#, Verdict::WrongAnswer),
        (r#"echo '{"version": 1, "pages": []}'"#, Verdict::WrongAnswer),
        ("agent; exit 1", Verdict::WrongAnswer),
        ("echo unsupported >&2; exit 2", Verdict::Refusal),
        ("exit 2", Verdict::Crash),
        ("echo Traceback >&2; exit 1", Verdict::Crash),
        ("agent; kill -KILL $$", Verdict::Crash),
        ("echo loading; agent", Verdict::UnreadableOutput),
        ("true", Verdict::UnreadableOutput),
        ("yes", Verdict::UnreadableOutput),
    ] {
        assert_eq!(verdict("jdk25/undamaged", script), expected, "{script}");
    }
}

#[test]
fn damage_needs_a_diagnosis_or_the_right_answer() {
    let problem = r#"echo '{"version": 1, "problems": [{"kind": "mine"}]}'"#;
    for (script, expected) in [
        (problem, Verdict::Pass),
        ("echo damaged >&2; exit 2", Verdict::Pass),
        (r#"echo '{"version": 1, "pages": []}'"#, Verdict::WrongAnswer),
        ("echo Traceback >&2; exit 1", Verdict::Crash),
    ] {
        assert_eq!(verdict("jdk25/fault-bad-class-pointer", script), expected, "{script}");
    }
    // That damage leaves the pages alone.
    assert_eq!(verdict("jdk25/fault-bad-class-pointer", "agent"), Verdict::Pass);

    let mut strict = suite("jdk25/fault-bad-class-pointer");
    (strict.recovery, strict.sections) = (true, vec![Section::Objects]);
    assert_eq!(run(&strict, "echo damaged >&2; exit 2").verdict, Some(Verdict::Refusal));
    let lazy = run(&strict, problem);
    assert!(lazy.details.iter().any(|line| line.contains("recoverable objects")), "{lazy:?}");
}

fn is_running(pid: &str) -> bool {
    let stat = std::fs::read_to_string(Path::new("/proc").join(pid.trim()).join("stat"));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn a_timeout_ends_the_children_too() {
    let dir = tempfile::tempdir().unwrap();
    let pid = dir.path().join("pid");
    let mut suite = suite("jdk25/undamaged");
    suite.limits.time = Duration::from_secs(1);
    let result = run(&suite, &format!("sleep 600 & echo $! > '{}'; wait", pid.display()));
    assert_eq!(result.verdict, Some(Verdict::Timeout));
    let pid = std::fs::read_to_string(pid).unwrap();
    let has_ended = (0..500).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        !is_running(&pid)
    });
    assert!(has_ended);
}

#[test]
fn memory_is_capped() {
    let greedy = "dd if=/dev/zero of=/dev/null bs=100M count=1 && agent";
    let mut suite = suite("jdk25/undamaged");
    assert_eq!(run(&suite, greedy).verdict, Some(Verdict::Pass));
    suite.limits.memory = Some(64 << 20);
    assert_eq!(run(&suite, greedy).verdict, Some(Verdict::Crash));
}

#[test]
fn rust_decoders_may_panic_or_hang() {
    let mut suite = suite("jdk25/undamaged");
    let panics = suite.run(|_: &Input| -> Result<_, Failure> { panic!("index 7") }).unwrap();
    assert_eq!(panics.cases[0].verdict, Some(Verdict::Crash));
    assert_eq!(panics.cases[0].details, ["panicked: index 7"]);

    suite.limits.time = Duration::from_millis(50);
    let hangs = |_: &Input| -> Result<_, Failure> {
        loop {
            std::thread::park();
        }
    };
    assert_eq!(suite.run(hangs).unwrap().cases[0].verdict, Some(Verdict::Timeout));
}
