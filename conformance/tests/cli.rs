//! The built command, as scripts and CI use it.

use std::fs;
use std::path::Path;

use assert_cmd::Command;
use assert_cmd::assert::Assert;
use pretty_assertions::assert_eq;
use serde_json::Value;

const PROGRAM: &str = env!("CARGO_BIN_EXE_zgc-conformance");

fn run(dir: &Path, line: &str) -> Assert {
    Command::new(PROGRAM).current_dir(dir).args(shell_words::split(line).unwrap()).assert()
}

fn stdout(assert: &Assert) -> String {
    String::from_utf8(assert.get_output().stdout.clone()).unwrap()
}

fn json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// A decoder that never finds a page, and says something that XML and terminals must not obey.
const BLIND: &str = r#"--sections pages --decoder "sh -c 'cat blind.json'""#;

fn with_blind_decoder() -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    let report = r#"{"version": 1, "pages": [], "problems": [{"kind": "<b>\u001b[2J"}]}"#;
    fs::write(dir.path().join("blind.json"), report).unwrap();
    dir
}

#[test]
fn a_clean_run_prints_the_hard_states_and_leaves_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let text = stdout(&run(dir.path(), "run --layout JDK17 --cases 5").success().stderr(""));
    assert!(text.starts_with("hard state") && text.ends_with(" passed\n"), "{text}");
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 0);
}

#[test]
fn the_printed_replay_command_fails_the_same_way() {
    let dir = with_blind_decoder();
    let line = format!("run --case jdk25/undamaged --save 'my failures' {BLIND}");
    let first = stdout(&run(dir.path(), &line).code(1).stderr(""));
    let replay = first.lines().find_map(|line| line.split_once("replay: zgc-conformance "));
    let again = stdout(&run(dir.path(), replay.unwrap().1).code(1));
    let finding = first.lines().find(|line| line.contains("is missing")).unwrap();
    assert!(again.contains(finding), "{again}");
    assert!(!first.contains('\u{1b}'));
}

#[test]
fn results_for_ci_and_known_failures() {
    let dir = with_blind_decoder();
    let cases = "run --filter 'jdk25/random-*' --cases 12 --no-shrink";
    let files = "--junit out/r.xml --json r.json --write-known-failures known.txt";
    run(dir.path(), &format!("{cases} {BLIND} {files}")).code(1);
    let results = json(dir.path().join("r.json"));
    assert_eq!((&results["version"], &results["passed"]), (&1.into(), &false.into()));
    assert_eq!(results["cases"][1]["name"], "jdk25/random-0-1");
    assert_eq!(results["cases"][1]["verdict"], "wrong-answer");
    let xml = fs::read_to_string(dir.path().join("out/r.xml")).unwrap();
    assert!(xml.contains(r#"failures="2""#) && xml.contains("&lt;b&gt;"), "{xml}");

    let known = dir.path().join("known.txt");
    let windows = fs::read_to_string(&known).unwrap().to_uppercase().replace('\n', "\r\n");
    fs::write(&known, format!("\u{feff}{windows}jdk25/no-such-case\r\n")).unwrap();
    let listed = run(dir.path(), &format!("{cases} {BLIND} --known-failures known.txt"));
    let listed = listed
        .success()
        .stderr("warning: the known failure `jdk25/no-such-case` matches no case\n");
    assert!(stdout(&listed).contains("2 failed as known"));
    let mended = run(dir.path(), &format!("{cases} --known-failures known.txt")).code(1);
    assert!(stdout(&mended).contains("passes now; take it off the known failures"));
}

#[test]
fn any_path_stays_one_argument() {
    let dir = tempfile::Builder::new().prefix("it's \"a b\" $HOME {dir}").tempdir().unwrap();
    let decoder = shell_words::join([PROGRAM, "decode", "{core}", "{sections}"]);
    let arguments = ["run", "--case", "jdk21/undamaged", "--decoder", &decoder];
    Command::new(PROGRAM).env("TMPDIR", dir.path()).args(arguments).assert().success();
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 0, "fixtures are removed");
}

#[test]
fn bad_usage_exits_2_and_names_the_cause() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("mine.txt"), "jdk25/undamaged").unwrap();
    for (line, cause) in [
        ("run --decoder no-such-decoder", "not on the PATH"),
        ("run --decoder 'sh \"'", "quote"),
        ("run --decoder 'cat {core} | cat'", "needs a shell"),
        ("run --jhsdb .", "full JDK"),
        ("run --sections page", "choose from heap, pages"),
        ("run --root-kinds stack", "`frame`"),
        ("run --layout jdk8", "choose from jdk11"),
        ("run --shard 0/2", "from 1 to N"),
        ("run --timeout 1e99", "give seconds"),
        ("run --cases 99999999999", "10000000"),
        ("run --filter nothing", "no case matches"),
        ("run --case undamagd", "did you mean jdk25/undamaged?"),
        ("run --case .", "truth.bin"),
        ("run --known-failures absent.txt", "absent.txt"),
        ("run --known-failures mine.txt --json ./mine.txt", "is an input"),
        ("run --junit .", "directory"),
        ("corpus -o .", "did not write"),
    ] {
        let assert = run(dir.path(), line).code(2).stdout("");
        let stderr = String::from_utf8_lossy(&assert.get_output().stderr);
        assert!(stderr.contains(cause), "{line}: {stderr}");
    }
    assert_eq!(fs::read_to_string(dir.path().join("mine.txt")).unwrap(), "jdk25/undamaged");
}

#[test]
fn the_corpus_stands_without_this_tool() {
    let dir = tempfile::tempdir().unwrap();
    run(dir.path(), "corpus -o first --layout jdk17").success().stderr("");
    run(dir.path(), "corpus -o first --layout jdk17").success();
    let corpus = dir.path().join("moved");
    fs::rename(dir.path().join("first"), &corpus).unwrap();

    let index = json(corpus.join("corpus.json"));
    let cases = index["cases"].as_array().unwrap();
    assert_eq!(fs::read_dir(corpus.join("seeds")).unwrap().count(), cases.len());
    let (malformed, valid): (Vec<_>, Vec<_>) =
        cases.iter().partition(|it| it["damage"].is_object());
    assert!(valid.len() >= 20 && malformed.len() >= 30);
    for case in valid.into_iter().step_by(5) {
        let fixture = corpus.join(case["path"].as_str().unwrap());
        let decoder = shell_words::join(["sh", "-c", r#"cat "$0/expected.json""#, "{dir}"]);
        let mut command = Command::new(PROGRAM);
        command.args(["run", "--decoder", &decoder, "--case"]).arg(fixture).assert().success();
    }

    fs::write(corpus.join("seeds/crash-1"), "a fuzzer's find").unwrap();
    run(dir.path(), "corpus -o moved").code(2);
}

#[test]
fn the_published_schema_is_that_of_the_report_types() {
    let printed = stdout(&run(Path::new("."), "schema").success());
    let published = include_str!("../report.schema.json");
    assert_eq!(published, printed, "run `zgc-conformance schema > report.schema.json`");
}
