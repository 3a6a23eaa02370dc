//! Outside decoders, played by shell scripts: each verdict, the limits, and awkward paths.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use zgc_conformance::report::Section;
use zgc_conformance::{Case, CaseResult, CommandDecoder, Error, Failure, Input, Suite, Verdict};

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

/// The verdict on a damaged core, for a decoder that ends with `status` and these last words.
fn verdict_after(stdout: &str, stderr: &str, status: u8) -> Verdict {
    let [stdout, stderr] = [stdout, stderr].map(shell_words::quote);
    let script = format!("printf %s {stdout}; printf %s {stderr} >&2; exit {status}");
    verdict("jdk25/fault-bad-class-pointer", &script)
}

#[test]
fn a_runtime_that_dies_with_status_2_has_not_refused() {
    let frames = "main.walk(...)\n\t/src/main.go:7 +0x1d\n".repeat(200);
    let go = |cause: &str| format!("reading\n{cause}\n\ngoroutine 1 [running]:\n{frames}");
    for stderr in [
        &go("panic: bad page"),
        &go("fatal error: runtime: out of memory"),
        &go("SIGSEGV: segmentation violation"),
        "panic: runtime error: index out of range [5] with length 3",
        "Fatal error: exception Not_found",
        "Illegal division by zero at decoder.pl line 9.",
    ] {
        assert_eq!(verdict_after("", stderr, 2), Verdict::Crash, "{stderr}");
    }
    for script in ["echo $((1 / 0))", "eval 'if then'", "set -u; echo $unset_name"] {
        assert_eq!(verdict("jdk25/fault-bad-class-pointer", script), Verdict::Crash, "{script}");
    }
}

#[test]
fn a_refusal_may_use_alarming_words() {
    for stderr in [
        "fatal error: the core is truncated",
        "no panic: the page at 0x40 is not found",
        "libjvm.so: No such file or directory",
        "recovered: bad page\ngoroutine 1 [running]:\nruntime/debug.Stack()",
        "Traceback (most recent call last):\n  File \"mine.py\"\nValueError: bad class",
    ] {
        assert_eq!(verdict_after("", stderr, 2), Verdict::Pass, "{stderr}");
    }
}

#[test]
fn a_report_does_not_excuse_the_crash_that_follows_it() {
    let (bare, diagnosis) = (r#"{"version":1}"#, r#"{"version":1,"problems":[{"kind":"a"}]}"#);
    let traceback = "Traceback (most recent call last):\nKeyError: 7";
    for (stdout, stderr, expected) in [
        (bare, "bad class pointer", Verdict::Pass),
        (bare, traceback, Verdict::Crash),
        (diagnosis, traceback, Verdict::Pass),
        (diagnosis, "Exception in thread \"main\" java.lang.Error", Verdict::Crash),
        (diagnosis, "==7==ERROR: AddressSanitizer: heap-use-after-free", Verdict::Crash),
    ] {
        assert_eq!(verdict_after(stdout, stderr, 1), expected, "{stdout} {stderr}");
    }
}

#[test]
fn a_decoder_that_never_started_ends_the_run() {
    let dir = tempfile::tempdir().unwrap();
    let script = dir.path().join("script");
    let make = r#"echo '#!/no/such/interpreter' > "$0"; chmod +x "$0""#;
    assert!(Command::new("sh").args(["-c", make]).arg(&script).status().unwrap().success());
    let python = r#"sh -c "echo \"python3: can't open file 'mine.py'\" >&2; exit 2""#;
    let script = shell_words::quote(script.to_str().unwrap());
    for line in [&script, "sh absent.sh", "sh -c absent-tool", "env absent-tool", python] {
        for memory in [None, Some(1 << 30)] {
            let mut suite = suite("jdk25/fault-truncated");
            suite.limits.memory = memory;
            let outcome = suite.run(CommandDecoder::new(line).unwrap());
            assert!(matches!(outcome, Err(Error::NotStarted(_))), "{line}: {outcome:?}");
        }
    }
}

#[test]
fn results_in_json_cannot_steer_a_terminal() {
    let shouts = |_: &Input| Err(Failure::Refusal("\u{9b}2J \u{202e}".into()));
    let json = suite("jdk25/undamaged").run(shouts).unwrap().to_json();
    assert!(json.contains(r"\u009b2J \u202e"), "{json}");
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
