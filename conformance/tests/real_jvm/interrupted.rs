//! Threads that a snapshot, a signal or a crash caught at any instruction.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{fmt, thread};

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use zgc_agent::FrameKind;
use zgc_agent::report::RootKind;

use crate::core_file::{CoreFile, THREAD_ID};
use crate::ladder::{Climber, HELD, Ladder, Mode};
use crate::support::*;

/// Timing decides only how many tries a moment takes: the core says whether it was caught.
const TRIES: usize = 30;

fn start(config: Config, mode: Mode, name: &str) -> Ladder {
    Ladder::start(config, mode, scratch(&format!("{name}-{mode:?}-{}", config.name)), None)
}

/// How some interruptions came out. A wrong frame fails the test at once.
#[derive(Default)]
struct Tally {
    cores: usize,
    running: usize,
    with_missing_frames: usize,
    /// Crash logs that show the right rungs, and those of them that show just what the agent does.
    right_logs: usize,
    equal_logs: usize,
}

impl Tally {
    fn add(&mut self, climber: &Climber) {
        self.cores += 1;
        self.running += usize::from(climber.thread.is_running);
        self.with_missing_frames += usize::from(!climber.is_whole());
    }

    fn add_snapshots(&mut self, config: Config, mode: Mode, name: &str, count: usize) {
        let ladder = start(config, mode, name);
        for _ in 0..count {
            let core = ladder.jvm.snapshot("core");
            self.add(&Climber::checked(&core));
            fs::remove_file(core).unwrap();
        }
    }

    /// Kills a JVM by a signal, and holds its core to its crash log.
    fn add_crash(&mut self, config: Config, mode: Mode, name: &str) {
        let ladder = start(config, mode, name);
        thread::sleep(Duration::from_micros(997 * self.cores as u64 % 20_000));
        let climber_id = ladder.climber().as_raw().cast_unsigned();
        ladder.signal(Signal::SIGILL);
        let core = ladder.jvm.await_core();
        let log = String::from_utf8_lossy(&fs::read(ladder.folder.join("hs_err.log")).unwrap())
            .into_owned();
        let climber = Climber::checked(&core);
        self.add(&climber);

        let crash = climber.jvm.crash().unwrap();
        let (signal, pc) = (crash.signal.unwrap(), crash.pc.unwrap().0);
        assert!(
            log.contains(&format!("{signal} (0x4) at pc={pc:#018x}")),
            "{}: {crash}",
            core.display()
        );
        assert!(log.contains(&format!("tid={}\n", crash.os_id.unwrap())), "{crash}");
        assert_eq!(signal.sender, Some(std::process::id()));

        // The JVM's own walk often goes astray in a prologue or a stub.
        let (theirs, ours) = (logged_frames(&log), climber.frames());
        // Now and then another thread takes the signal first.
        if crash.os_id == Some(climber_id) && climber.is_on_ladder(&theirs) && climber.is_whole() {
            let (theirs, ours) = (above_loop(&theirs), above_loop(&ours));
            self.right_logs += 1;
            self.equal_logs += usize::from(theirs == ours);
            // It may skip the newest frame's caller too, or see a frame before that is built.
            let shared =
                theirs.iter().rev().zip(ours.iter().rev()).take_while(|(a, b)| a == b).count();
            assert!(shared + 2 >= theirs.len().max(ours.len()), "{}: {ours:#?}", core.display());
        }
        fs::remove_file(core).unwrap();
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cores, running, with_missing_frames, right_logs, equal_logs } = self;
        write!(f, "{cores} cores, {running} running, {with_missing_frames} with missing frames; ")?;
        write!(f, "{right_logs} logs with the right rungs, {equal_logs} of them equal")
    }
}

/// Without the addresses in the names of hidden classes, which releases log differently.
fn above_loop(frames: &[String]) -> Vec<[&str; 2]> {
    let above = frames.iter().take_while(|frame| *frame != "workload.Ladder.climb");
    let names = above.filter_map(|frame| frame.rsplit_once('.'));
    names.map(|(class, method)| [class.split(['/', '+']).next().unwrap(), method]).collect()
}

/// The Java methods in the last list of frames in a crash log.
fn logged_frames(log: &str) -> Vec<String> {
    let list = log.split_once("\nJava frames:").or(log.split_once("\nNative frames:"));
    let lines = list.map_or("", |list| list.1).lines().take_while(|line| !line.is_empty());
    let method = |line: &str| {
        let words = line.strip_prefix(['j', 'J'])?.strip_prefix(' ')?.split(' ');
        let name = words.into_iter().find(|word| word.contains('('))?.split('(').next()?;
        Some(name.to_owned())
    };
    lines.filter_map(method).collect()
}

on_each!(snapshots_show_only_frames_on_the_chain: jdk11, jdk17, jdk21z, jdk28);
fn snapshots_show_only_frames_on_the_chain(config: Config) {
    let mut tally = Tally::default();
    tally.add_snapshots(config, Mode::Collecting, "snapshots", 6);
    assert!(tally.with_missing_frames <= 2, "{tally}");
}

on_each!(a_signal_gives_the_frames_of_the_crash_log: jdk11, jdk21x, jdk26);
fn a_signal_gives_the_frames_of_the_crash_log(config: Config) {
    Tally::default().add_crash(config, Mode::Mixed, "signal");
}

on_each!(a_crash_in_compiled_code_is_told: jdk17, jdk25);
fn a_crash_in_compiled_code_is_told(config: Config) {
    let ladder = start(config, Mode::Mixed, "fall");
    ladder.jvm.send("fall");
    let core = ladder.jvm.await_core();
    let climber = Climber::checked(&core);
    assert!(climber.is_whole() && climber.depth == 12);
    assert_eq!(climber.frames()[0], "workload.Ladder$Last.rung");
    assert_eq!(climber.thread.frames[0].kind, FrameKind::Compiled);

    for command in ["summary", "threads"] {
        let said = format!(
            "crashed in thread \"climber\" [{}]: SIGSEGV at address 0x10",
            climber.thread.os_id.unwrap()
        );
        assert!(agent(command, &core, &[]).clean().contains(&said));
        let crash = &agent(command, &core, &["--json"]).json::<Value>()["crash"];
        let facts = ["signal", "address", "thread"].map(|fact| crash[fact].clone());
        assert_eq!(facts, [json!("SIGSEGV"), json!("0x10"), json!("climber")]);
    }
    damage_below_the_newest_frame_is_reported(&core, climber);
    fs::remove_file(core).unwrap();
}

fn damage_below_the_newest_frame_is_reported(core: &Path, climber: Climber) {
    let is_held = |root: &zgc_agent::Root<'_>| {
        root.kind == RootKind::Frame && root.object.class_name() == HELD
    };
    let stack = climber.thread.frames[0].address..climber.thread.frames.last().unwrap().address;
    let slots = climber.jvm.live_set().unwrap().roots().filter(is_held).map(|root| root.slot);
    let oldest = slots.filter(|slot| stack.contains(slot)).max().unwrap();
    drop(climber);
    CoreFile::open(core).write(oldest.0, &0x7654_3210_9abc_u64.to_le_bytes());
    let damage = zgc_agent::Jvm::open(core).unwrap().verify().unwrap();
    let found: Vec<_> = damage.iter().map(|damage| damage.address()).collect();
    assert_eq!(found, [Some(oldest)]);
}

/// Gives the threads the ids that a tool outside a container would.
fn renumber_threads(core: &Path) {
    let core = CoreFile::open(core);
    for (id, status) in (5_000_000_u32..).zip(core.statuses()) {
        core.file.write_all_at(&id.to_le_bytes(), status + THREAD_ID).unwrap();
    }
}

on_each!(a_thread_in_a_signal_handler_has_its_frames: jdk17, jdk25);
fn a_thread_in_a_signal_handler_has_its_frames(config: Config) {
    let library = scratch(&format!("handlers-{}", config.name)).join("handlers.so");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real_jvm/handlers.c");
    run(Command::new("cc").args(["-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o"]).arg(&library));
    let is_unwound = |signals: &[Signal]| {
        let folder = scratch(&format!("handling-{}", config.name));
        let ladder = Ladder::start(config, Mode::Mixed, folder, Some(&library));
        for &signal in signals {
            ladder.signal(signal);
            ladder.jvm.await_line("handling");
        }
        let core = ladder.jvm.snapshot("core");
        renumber_threads(&core);
        let climber = Climber::checked(&core);
        assert_eq!(climber.jvm.crash(), None);
        fs::remove_file(core).unwrap();
        climber.thread.is_running && climber.is_whole()
    };
    // The second handler runs on the alternate stack, and interrupts the first.
    assert!((0..TRIES).any(|_| is_unwound(&[Signal::SIGPROF, Signal::SIGUSR1])));
}

on_each!(running_out_of_memory_is_told: jdk11, jdk25);
fn running_out_of_memory_is_told(config: Config) {
    let launch = Launch::new(config, 10).flags(&["-Xmx128m", "-XX:+CrashOnOutOfMemoryError"]);
    let jvm = launch.start(&scratch(&format!("told-{}", config.name)));
    jvm.send("exhaust");
    let core = jvm.await_core();
    let crash = &agent("summary", &core, &["--json"]).json::<Value>()["crash"];
    let facts = ["signal", "message", "thread"].map(|fact| crash[fact].clone());
    let message = "fatal error: OutOfMemory encountered: Java heap space";
    assert_eq!(facts, [Value::Null, json!(message), json!("main")]);
    fs::remove_file(core).unwrap();
}

on_each!(a_signal_that_the_jvm_never_saw_is_told: jdk25);
fn a_signal_that_the_jvm_never_saw_is_told(config: Config) {
    let ladder = start(config, Mode::Mixed, "abort");
    ladder.signal(Signal::SIGABRT);
    let core = ladder.jvm.await_core();
    let crash = Climber::checked(&core).jvm.crash().unwrap().to_string();
    let cause = format!("SIGABRT sent by process {}", std::process::id());
    assert!(crash.contains("crashed in thread") && crash.contains(&cause), "{crash}");
    fs::remove_file(core).unwrap();
}

/// Hundreds of interruptions, which the default CI leaves out. `--nocapture` shows the tallies.
mod long {
    use super::*;

    on_each!(signals: jdk11, jdk17, jdk21x, jdk21z, jdk25, jdk26, jdk27, jdk28);
    fn signals(config: Config) {
        let mut tally = Tally::default();
        for &mode in Mode::all(config).iter().cycle().take(40) {
            tally.add_crash(config, mode, "signals");
        }
        println!("{}: {tally}", config.name);
        assert!(
            tally.with_missing_frames <= tally.cores / 5 && tally.equal_logs >= tally.cores / 3
        );
    }

    on_each!(snapshots: jdk11, jdk17, jdk21x, jdk21z, jdk25, jdk26, jdk27, jdk28);
    fn snapshots(config: Config) {
        for mode in Mode::all(config) {
            let mut tally = Tally::default();
            tally.add_snapshots(config, mode, "many-snapshots", 30);
            println!("{} {mode:?}: {tally}", config.name);
            // On JDK 21 about a quarter of a virtual thread's snapshots lack frames.
            let share = if matches!(mode, Mode::Virtual) { 2 } else { 3 };
            assert!(tally.with_missing_frames <= tally.cores / share);
        }
    }
}
