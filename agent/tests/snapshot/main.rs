//! Snapshots of a child process that needs no Java.

#![cfg(all(feature = "cli", target_os = "linux", target_arch = "x86_64"))]

mod dump;
mod subject;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use dump::{Dump, word};
use nix::sys::ptrace;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use subject::{HEAP_SIZE, HELD, MARK, MARK_OFFSET, MIB, RESERVATION_SIZE, Subject};

const AGENT: &str = env!("CARGO_BIN_EXE_zgc-agent");
const NT_PRSTATUS: u32 = 1;
const NT_FPREGSET: u32 = 2;
const NT_PRPSINFO: u32 = 3;
const NT_X86_XSTATE: u32 = 0x202;
const NT_FILE: u32 = 0x4649_4c45;
const PRSTATUS_RIP: usize = 112 + 16 * 8;
const PRSTATUS_RSP: usize = 112 + 19 * 8;

fn snapshot_command(program: impl AsRef<Path>, pid: u32, output: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    command.arg("snapshot").arg(pid.to_string()).arg("-o").arg(output);
    command
}

#[track_caller]
fn assert_refused(command: &mut Command, expected: &str) {
    let output = command.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(2), "{message}");
    assert!(message.contains(expected), "{message}");
}

#[test]
fn the_core_has_the_memory_and_every_thread() {
    let mut subject = Subject::start();
    let base = subject.ask("private")[0];
    let dump = Dump::of(&subject);
    subject.assert_running();
    assert_eq!(subject.status("TracerPid"), "0");

    assert_eq!(dump.read(base + MARK_OFFSET, MARK.len()), MARK);
    assert_eq!(dump.read(base + HEAP_SIZE - 8, 8), [0; 8]);
    let threads = dump.notes(NT_PRSTATUS);
    assert_eq!(threads.len().to_string(), subject.status("Threads"));
    assert_eq!(word(threads[0], 32), u64::from(subject.id()));
    for thread in threads {
        const SYSCALL: [u8; 2] = [0x0f, 0x05];
        let code = dump.read(word(thread, PRSTATUS_RIP) - 2, 2);
        assert!(code == SYSCALL || word(thread, 32) != u64::from(subject.id()));
        assert!(dump.position(word(thread, PRSTATUS_RSP)).is_some());
    }
    let files = dump.notes(NT_FILE)[0];
    let program = std::env::current_exe().unwrap();
    assert!(String::from_utf8_lossy(files).contains(program.to_str().unwrap()));
    assert_eq!(dump.read(word(files, 16), 4), b"\x7fELF");
    assert_eq!(fs::metadata(&dump.path).unwrap().permissions().mode() & 0o777, 0o600);
}

fn thread_ids(dump: &Dump) -> Vec<u64> {
    dump.notes(NT_PRSTATUS).iter().map(|status| word(status, 32)).collect()
}

#[test]
fn each_thread_has_its_vector_registers() {
    const XMM5: usize = 160 + 5 * 16;
    let mut subject = Subject::start();
    let holder = subject.ask("hold in xmm5")[0];
    let dump = Dump::of(&subject);
    let expected: Vec<bool> = thread_ids(&dump).iter().map(|&id| id == holder).collect();
    let holders = |kind| Vec::from_iter(dump.notes(kind).iter().map(|set| word(set, XMM5) == HELD));
    assert!(expected.contains(&true));
    assert_eq!(expected, holders(NT_FPREGSET));
    assert_eq!(
        if is_x86_feature_detected!("xsave") { expected } else { vec![] },
        holders(NT_X86_XSTATE)
    );
}

#[test]
#[ignore = "needs `unshare`, and the right to make namespaces"]
fn a_container_has_the_ids_of_its_own_namespace() {
    let mut subject = Subject::start_contained();
    let holder = subject.ask("hold in xmm5")[0];
    let dump = Dump::of(&subject);
    assert_ne!(subject.id(), 1);
    assert_eq!(thread_ids(&dump), Vec::from_iter(1..=holder));
    // It is process 1, and its parent is outside.
    assert_eq!(word(dump.notes(NT_PRPSINFO)[0], 24), 1);
    subject.assert_running();
}

#[test]
fn zeros_and_reservations_take_no_room() {
    let mut subject = Subject::start();
    let before = Dump::of(&subject);
    subject.ask("private");
    let reserved = subject.ask("reserve")[0];
    let after = Dump::of(&subject);
    assert!(after.bytes_on_disk() < before.bytes_on_disk() + MIB);
    assert!(after.facts.file_bytes < before.facts.file_bytes + HEAP_SIZE + MIB);
    assert_eq!(after.position(reserved + RESERVATION_SIZE / 2), None);
}

#[test]
fn views_of_one_heap_are_stored_once() {
    for request in ["views", "views of a closed file"] {
        let mut subject = Subject::start();
        let marks: Vec<u64> = subject.ask(request).iter().map(|base| base + MARK_OFFSET).collect();
        let dump = Dump::of(&subject);
        for &mark in &marks {
            assert_eq!(dump.read(mark, MARK.len()), MARK, "{request}");
            assert_eq!(dump.position(mark), dump.position(marks[0]), "{request}");
        }
    }
}

#[test]
fn reading_a_heap_does_not_make_it_resident() {
    let mut subject = Subject::start();
    subject.ask("views");
    Dump::of(&subject);
    assert_eq!(subject.status("RssShmem"), "0 kB");
}

#[test]
fn a_mapped_file_is_copied_as_the_process_sees_it() {
    const LENGTH: u64 = HEAP_SIZE + 100;
    let (mut subject, folder) = (Subject::start(), tempfile::tempdir().unwrap());
    let path = folder.path().join("library");
    fs::write(&path, vec![7; LENGTH as usize]).unwrap();
    let bases = subject.ask(&format!("map twice {}", path.display()));
    let resident_mib = |subject: &Subject| {
        subject.status("VmRSS").trim_end_matches(" kB").parse::<u64>().unwrap() >> 10
    };
    let before = resident_mib(&subject);
    let dump = Dump::of(&subject);
    assert_eq!(dump.read(bases[0], 2), [7, 7]);
    assert_eq!(dump.read(bases[1], MARK.len()), MARK);
    assert!(bases.iter().all(|base| dump.read(base + LENGTH - 1, 2) == [7, 0]));
    // Only the changed mapping was read through the process.
    assert!(resident_mib(&subject) - before < HEAP_SIZE / MIB * 3 / 2);

    fs::remove_file(&path).unwrap();
    fs::write(&path, vec![9; LENGTH as usize]).unwrap();
    assert_eq!(Dump::of(&subject).read(bases[0], 2), [7, 7]);
}

#[test]
fn what_is_not_read_is_absent_rather_than_zero() {
    let mut subject = Subject::start();
    let (secret, short_file) = (subject.ask("secret")[0], subject.ask("past the end")[0]);
    let dump = Dump::of(&subject);
    assert_eq!(dump.position(secret + MARK_OFFSET), None);
    assert_eq!(dump.read(short_file, MARK.len()), MARK);
    assert_eq!(dump.position(short_file + 4096), None);
    assert_eq!(dump.facts.unreadable_bytes, MIB - 4096);
}

#[test]
fn the_core_is_of_one_moment_while_threads_come_and_go() {
    let mut subject = Subject::start();
    let counters = subject.ask("count");
    subject.ask("spawn");
    for _ in 0..10 {
        let dump = Dump::of(&subject);
        let [first, second] = [0, 1].map(|i| word(&dump.read(counters[i], 8), 0));
        assert!(first == second || first == second + 1, "{first} and {second}");
    }
    subject.assert_running();
}

#[test]
fn no_signal_is_lost() {
    let mut subject = Subject::start();
    subject.ask("signal yourself");
    for _ in 0..30 {
        Dump::of(&subject);
    }
    let counts = subject.ask("signals");
    assert!(counts[0] > 0 && counts[0] == counts[1], "sent and received: {counts:?}");
}

#[test]
fn a_stopped_process_stays_stopped() {
    let mut subject = Subject::start();
    kill(subject.pid(), Signal::SIGSTOP).unwrap();
    Dump::of(&subject);
    let stops = (0..10_000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(1));
        subject.status("State").starts_with('T')
    });
    assert!(stops);
    kill(subject.pid(), Signal::SIGCONT).unwrap();
    subject.assert_running();
}

/// Sends `signal` to a snapshot while it holds the subject. False if it finished too soon.
fn interrupt_snapshot(subject: &Subject, core: &Path, signal: Signal) -> bool {
    let mut command = snapshot_command(AGENT, subject.id(), core);
    let mut agent = command.stdout(Stdio::null()).spawn().unwrap();
    while !subject.status("State").starts_with('t') {
        if let Some(status) = agent.try_wait().unwrap() {
            assert!(status.success());
            return false;
        }
    }
    kill(Pid::from_raw(agent.id().cast_signed()), signal).unwrap();
    !agent.wait().unwrap().success() && !core.exists()
}

#[test]
fn the_process_runs_on_and_no_file_is_left_when_the_snapshot_is_killed() {
    let mut subject = Subject::start();
    subject.ask("grow");
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let mut folders = std::iter::repeat_with(|| tempfile::tempdir().unwrap()).take(10);
        let folder = folders.find(|f| interrupt_snapshot(&subject, &f.path().join("core"), signal));
        subject.assert_running();
        assert_eq!(fs::read_dir(folder.expect("caught in the act").path()).unwrap().count(), 0);
    }
}

#[test]
fn the_process_runs_on_and_the_old_file_stays_when_there_is_no_room() {
    let mut subject = Subject::start();
    let folder = tempfile::tempdir().unwrap();
    let core = folder.path().join("core");
    fs::write(&core, "older").unwrap();
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"trap "" XFSZ; ulimit -f 100; exec "$@""#, "sh", AGENT]);
    limited.args(snapshot_command(AGENT, subject.id(), &core).get_args());
    assert_refused(&mut limited, "ulimit -f");
    subject.assert_running();
    assert_eq!(fs::read(&core).unwrap(), b"older");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);

    let output = snapshot_command(AGENT, subject.id(), &core).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stdout).contains("stood still for"));
    assert_eq!(fs::metadata(&core).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn bad_arguments_are_refused_by_name() {
    let subject = Subject::start();
    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    nix::unistd::mkfifo(&at("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    assert_refused(&mut snapshot_command(AGENT, u32::MAX, &at("core")), "there is no process");
    assert_refused(&mut snapshot_command(AGENT, subject.id(), folder.path()), "a folder");
    assert_refused(&mut snapshot_command(AGENT, subject.id(), &at("pipe")), "a pipe");
    assert_refused(&mut snapshot_command(AGENT, subject.id(), &at("no/core")), "cannot write");
}

#[test]
fn a_file_that_the_process_has_mapped_is_not_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("sh");
    assert!(Command::new("cp").arg("/bin/sh").arg(&program).status().unwrap().success());
    let mut shell = Command::new(&program).stdin(Stdio::piped()).spawn().unwrap();
    assert_refused(&mut snapshot_command(AGENT, shell.id(), &program), "in use by the process");
    shell.wait().unwrap();
}

#[test]
fn another_tracer_is_named() {
    let mut subject = Subject::start();
    let folder = tempfile::tempdir().unwrap();
    let mut command = snapshot_command(AGENT, subject.id(), &folder.path().join("core"));
    let pid = subject.pid();
    let tracer = std::thread::spawn(move || {
        ptrace::seize(pid, ptrace::Options::empty()).unwrap();
        assert_refused(&mut command, "is tracing it already");
    });
    tracer.join().unwrap();
    subject.assert_running();
}

#[test]
fn missing_permission_names_the_capability() {
    const NOBODY: u32 = 65534;
    let mut subject = Subject::start();
    subject.ask("hide");
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
    // Copied by another process: a file that this one had open for writing might not start.
    let agent = folder.path().join("agent");
    assert!(Command::new("cp").arg(AGENT).arg(&agent).status().unwrap().success());
    let mut command = snapshot_command(agent, subject.id(), &folder.path().join("core"));
    if subject.status("Uid").starts_with("0\t") {
        command.uid(NOBODY);
    }
    assert_refused(&mut command, "CAP_SYS_PTRACE");
    subject.assert_running();
}
