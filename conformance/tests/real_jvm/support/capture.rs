//! The cores of each configuration, at rest and mid-collection, shared by all tests.

use std::path::PathBuf;
use std::time::Duration;
use std::{fs, thread};

use nix::sys::signal::Signal;

use super::cache::Cache;
use super::state::Sighting;
use super::{Config, Histogram, Jvm, Launch, State, scratch};

/// Timing decides only how many tries a state takes: the core itself says whether it was caught.
const ROUNDS: usize = 100;
const BURSTS: usize = 20;
const BURST: Duration = Duration::from_millis(2);

/// A snapshot of `workload.Main` at rest after a collection, with its stale pointers, and what the
/// JVM said of itself right afterwards.
pub struct Idle {
    pub core: PathBuf,
    /// `GC.class_histogram -all`
    pub histogram: Histogram,
    /// `Thread.print`
    pub threads: String,
    /// `GC.heap_dump -all`
    pub hprof: PathBuf,
}

impl Idle {
    /// The length of the list at `workload.Node.head`.
    pub const NODES: u64 = 40_000;
}

/// A snapshot of `workload.Main` during a collection.
pub struct Caught {
    pub core: PathBuf,
    /// The JVM's own count of the workload's classes, which no collection changes.
    pub workload: Histogram,
}

impl Caught {
    /// The length of the list: long enough for each phase to take some milliseconds.
    pub const NODES: u64 = 200_000;
}

pub fn idle(config: Config) -> &'static Idle {
    static CACHE: Cache<Config, Idle> = Cache::new();
    CACHE.get(config, || capture(config))
}

pub fn caught(config: Config, state: State) -> &'static Caught {
    static CACHE: Cache<(Config, State), Caught> = Cache::new();
    CACHE.get((config, state), || catch(config, state))
}

fn capture(config: Config) -> Idle {
    let folder = scratch(&format!("idle-{}", config.name));
    let jvm = Launch::new(config, Idle::NODES).start(&folder);
    jvm.perform("settle");
    let core = jvm.snapshot("core");
    let histogram = jvm.histogram();
    let threads = jvm.jcmd(&["Thread.print"]);
    fs::write(folder.join("threads"), &threads).unwrap();
    let hprof = folder.join("jvm.hprof");
    jvm.jcmd(&["GC.heap_dump", "-all", hprof.to_str().unwrap()]);
    Idle { core, histogram, threads, hprof }
}

fn catch(config: Config, state: State) -> Caught {
    let folder = scratch(&format!("{state:?}-{}", config.name).replace('(', "-").replace(')', ""));
    let launch = Launch::new(config, Caught::NODES).flags(&["-Xlog:gc+phases"]);
    let jvm = launch.flags(state.flags()).start(&folder);
    for _ in 0..ROUNDS {
        if let Some(core) = watch_one_round(&jvm, state) {
            return Caught { core, workload: jvm.histogram().workload() };
        }
        jvm.perform("rebuild");
    }
    panic!("{} was not caught in {state:?} in {ROUNDS} rounds", config.name)
}

fn watch_one_round(jvm: &Jvm, state: State) -> Option<PathBuf> {
    jvm.send(state.command());
    let mut core = None;
    loop {
        let line = jvm.next_line();
        if line == "done" {
            return core;
        }
        if core.is_none() && state.may_begin_at(&line) {
            core = step_through(jvm, state);
        }
    }
}

/// Lets the JVM run in short bursts, until a snapshot shows the state or its phase has gone by.
fn step_through(jvm: &Jvm, state: State) -> Option<PathBuf> {
    for _ in 0..BURSTS {
        thread::sleep(BURST);
        jvm.signal(Signal::SIGSTOP);
        let core = jvm.snapshot("core");
        let sighting = state.look_for_in(&core);
        jvm.signal(Signal::SIGCONT);
        match sighting {
            Sighting::Seen => return Some(core),
            Sighting::NotYet => {}
            Sighting::Missed => break,
        }
    }
    None
}
