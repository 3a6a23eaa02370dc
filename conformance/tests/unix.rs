//! The command among signals and redirections.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

const PROGRAM: &str = env!("CARGO_BIN_EXE_zgc-conformance");

/// A shell in `dir`, which is its temporary folder too. `$0` is the program.
fn shell(dir: &Path, script: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", script, PROGRAM]).current_dir(dir).env("TMPDIR", dir);
    shell.stdout(Stdio::piped()).stderr(Stdio::piped());
    shell
}

fn entries(dir: &Path) -> Vec<String> {
    let names = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().file_name());
    names.map(|name| name.into_string().unwrap()).collect()
}

fn wait_for<T>(what: &str, found: impl Fn() -> Option<T>) -> T {
    let attempt = |_| found().ok_or_else(|| std::thread::sleep(Duration::from_millis(5))).ok();
    (0..12_000).find_map(attempt).unwrap_or_else(|| panic!("waited in vain for {what}"))
}

fn send(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id().cast_signed()), signal).unwrap();
}

/// Starts a run whose decoder waits for a child of its own, and gives that child's id too.
fn start_stuck_run(dir: &Path, before: &str) -> (Child, String) {
    let decoder = "sh -c 'sleep 600 & echo \\$! > pid; wait'";
    let run = format!(r#"run --case jdk25/empty --json out.json --decoder "{decoder}""#);
    let harness = shell(dir, &format!(r#"{before} exec "$0" {run}"#)).spawn().unwrap();
    let read = || fs::read_to_string(dir.join("pid")).ok().filter(|pid| pid.ends_with('\n'));
    (harness, wait_for("the decoder", read).trim().to_owned())
}

#[test]
fn no_signal_leaves_a_decoder_or_a_file() {
    for signal in [Signal::SIGTERM, Signal::SIGHUP, Signal::SIGKILL] {
        let dir = tempfile::tempdir().unwrap();
        let (harness, sleeper) = start_stuck_run(dir.path(), "");
        // `timeout` and a closing terminal each send two.
        send(&harness, signal);
        std::thread::sleep(Duration::from_millis(1));
        send(&harness, signal);
        let status = harness.wait_with_output().unwrap().status;
        let number = status.signal().or(status.code().map(|code| code - 128));
        assert_eq!(number, Some(signal as i32));
        assert_eq!(entries(dir.path()), ["pid"], "{signal}");
        let stat = || fs::read_to_string(format!("/proc/{sleeper}/stat"));
        wait_for("the decoder's end", || {
            stat().map_or(true, |it| it.contains(") Z ")).then_some(())
        });
    }
}

#[test]
fn a_run_under_nohup_outlives_its_terminal() {
    let dir = tempfile::tempdir().unwrap();
    let (harness, _) = start_stuck_run(dir.path(), "trap '' HUP;");
    send(&harness, Signal::SIGHUP);
    send(&harness, Signal::SIGTERM);
    assert_eq!(harness.wait_with_output().unwrap().status.code(), Some(128 + 15));
}

#[test]
fn a_killed_export_leaves_nothing() {
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let dir = tempfile::tempdir().unwrap();
        let export = shell(dir.path(), r#"exec "$0" corpus -o corpus"#).spawn().unwrap();
        let has_begun = |name: &String| dir.path().join(name).join("new/valid").exists();
        wait_for("the first case", || entries(dir.path()).into_iter().find(has_begun));
        send(&export, signal);
        assert!(!export.wait_with_output().unwrap().status.success());
        assert_eq!(entries(dir.path()), [""; 0], "{signal}");
    }
}

#[test]
fn results_sent_to_a_descriptor_join_what_is_there() {
    for (redirection, kept) in [
        ("/dev/stdout >> log", "earlier\n1 case"),
        ("/dev/stdout > log", "1 case"),
        ("/dev/stderr 2>> log", "earlier\n{"),
        ("/dev/fd/3 3>> log", "earlier\n{"),
        ("link 3>> log", "earlier\n{"),
        ("log >> log", "earlier\n1 case"),
        ("log", "{"),
    ] {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("log"), "earlier\n").unwrap();
        std::os::unix::fs::symlink("/proc/self/fd/3", dir.path().join("link")).unwrap();
        let script = format!(r#""$0" run --case jdk25/empty --json {redirection}"#);
        assert!(shell(dir.path(), &script).output().unwrap().status.success());
        let log = fs::read_to_string(dir.path().join("log")).unwrap();
        assert!(log.starts_with(kept) && log.ends_with("}\n"), "{redirection}: {log}");
    }
}

#[test]
fn a_cap_that_cannot_be_set_is_an_error_and_no_refusal() {
    let dir = tempfile::tempdir().unwrap();
    // Root may raise a hard limit, unless it has a user namespace of its own.
    let run = r#""$0" run --case jdk25/fault-truncated --decoder true"#;
    let script = format!(r#"ulimit -d 1000000; [ "$(id -u)" = 0 ] && as='unshare -U'; $as {run}"#);
    let output = shell(dir.path(), &script).output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(stderr.contains("never started") && stderr.contains("--max-memory"), "{stderr}");
    assert_eq!(output.status.code(), Some(2));
}
