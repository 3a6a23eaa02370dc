//! Threads and their frames against `jcmd Thread.print`, and their roots against the histogram.

use std::path::Path;

use pretty_assertions::assert_eq;
use serde::Deserialize;

use crate::support::*;

#[derive(Deserialize)]
pub struct Dump {
    threads: Vec<Thread>,
}

#[derive(Deserialize)]
struct Thread {
    name: String,
    state: String,
    object: Option<String>,
    carrier: Option<String>,
    r#virtual: bool,
    running: bool,
    user_loader: Option<String>,
    frames: Vec<Frame>,
}

#[derive(Deserialize)]
struct Frame {
    kind: String,
    class: String,
    method: String,
    line: Option<u32>,
}

/// What both dumps say of a thread.
#[derive(Debug, PartialEq)]
struct Trace {
    name: String,
    /// `jcmd` gives none for a carrier.
    state: Option<String>,
    /// Such as `a.B.run:12`.
    frames: Vec<String>,
}

impl Dump {
    pub fn of(core: &Path, arguments: &[&str]) -> Self {
        agent("threads", core, &[&["--json"], arguments].concat()).json()
    }

    fn named(&self, name: &str) -> &Thread {
        let found = self.threads.iter().find(|thread| thread.name == name);
        found.unwrap_or_else(|| panic!("no thread is named {name}"))
    }

    pub fn assert_equals(&self, printed: &str) {
        let carried =
            |carrier: &Thread| self.threads.iter().find(|thread| thread.carrier == carrier.object);
        let shows_mounted = printed.contains("Mounted virtual thread");
        let platform = self.threads.iter().filter(|thread| !thread.r#virtual);
        let ours = platform.map(|thread| {
            let mounted = carried(thread).filter(|_| shows_mounted);
            Trace {
                name: thread.name.clone(),
                state: carried(thread).is_none().then(|| thread.state.clone()),
                frames: [thread].into_iter().chain(mounted).flat_map(Thread::lines).collect(),
            }
        });
        let theirs: Vec<_> = printed.split("\n\n").filter_map(parse_thread).collect();
        assert_eq!(ours.collect::<Vec<_>>(), theirs);
    }
}

impl Thread {
    fn lines(&self) -> Vec<String> {
        self.frames
            .iter()
            .map(|frame| line(&format!("{}.{}", frame.class, frame.method), frame.line))
            .collect()
    }

    fn kind_of(&self, method: &str) -> &str {
        &self.frames.iter().find(|frame| frame.method == method).unwrap().kind
    }
}

fn line(method: &str, number: Option<u32>) -> String {
    number.map_or(method.to_owned(), |number| format!("{method}:{number}"))
}

/// One paragraph of `Thread.print`, if it is about a Java thread: only those have a number.
fn parse_thread(paragraph: &str) -> Option<Trace> {
    let (name, rest) = paragraph.strip_prefix('"')?.split_once("\" #")?;
    let state =
        rest.split_once("Thread.State: ").and_then(|(_, rest)| rest.split_whitespace().next());
    let frames = rest.lines().filter_map(|text| {
        let (method, place) = text.strip_prefix("\tat ")?.strip_suffix(')')?.split_once('(')?;
        Some(line(method, place.rsplit_once(':').and_then(|(_, number)| number.parse().ok())))
    });
    Some(Trace { name: name.to_owned(), state: state.map(Into::into), frames: frames.collect() })
}

on_each!(threads_equal_jcmd);
fn threads_equal_jcmd(config: Config) {
    let idle = idle(config);
    let dump = Dump::of(&idle.core, &[]);
    dump.assert_equals(&idle.threads);
    assert_eq!(dump.named("interpreted").kind_of("interpreted"), "interpreted");
    assert_eq!(dump.named("compiled").kind_of("compiled"), "compiled");
    assert_eq!(dump.named("compiled").kind_of("inlined"), "inlined");
}

on_each!(virtual_threads_have_their_frames: jdk21x, jdk21z, jdk22z, jdk23x, jdk24, jdk25; and newer);
fn virtual_threads_have_their_frames(config: Config) {
    let dump = Dump::of(&idle(config).core, &[]);
    let parked = dump.threads.iter().filter(|thread| thread.name.starts_with("parked-"));
    assert_eq!(parked.clone().count(), 600);
    let first = dump.named("parked-0");
    assert!(first.lines().iter().any(|line| line.starts_with("workload.VirtualThreads.parked:")));
    for thread in parked {
        assert_eq!((thread.state.as_str(), thread.lines()), ("WAITING", first.lines()));
    }
    // Its oldest frames are still in a chunk.
    let mounted = dump.named("mounted");
    assert_eq!(mounted.carrier, dump.named("ForkJoinPool-1-worker-1").object);
    assert_eq!(mounted.lines().last(), first.lines().last());
    let on_stacks = Dump::of(&idle(config).core, &["--no-parked"]).threads;
    assert_eq!(on_stacks.iter().filter(|thread| thread.r#virtual).count(), 1);
}

on_each!(the_user_loader_is_that_of_the_newest_user_frame: jdk11, jdk17, jdk25);
fn the_user_loader_is_that_of_the_newest_user_frame(config: Config) {
    let core = &idle(config).core;
    let dump = Dump::of(core, &[]);
    let class_of_loader =
        |name| agent("inspect", core, &[dump.named(name).user_loader.as_ref().unwrap()]).clean();
    assert!(class_of_loader("plugin").contains("spare-0"));
    assert!(class_of_loader("main").contains("ClassLoaders$AppClassLoader"));
    assert_eq!(dump.named("Finalizer").user_loader, None);

    let stopped = Dump::of(core, &["--stop-at", "java.util.concurrent.locks.LockSupport.park"]);
    assert_eq!(stopped.named("plugin").user_loader, None);
    assert_eq!(stopped.named("main").user_loader, dump.named("main").user_loader);
}

fn start(config: Config, program: &str, flags: &[&str], name: &str) -> Jvm {
    let launch = Launch { program: vec![program.to_owned()], ..Launch::new(config, 0) };
    launch.flags(flags).start(&scratch(&format!("{name}-{}", config.name)))
}

/// Holds a snapshot to the JVM's own answers, and removes it if it agrees.
fn assert_exact(jvm: &Jvm) -> Dump {
    let core = jvm.snapshot("core");
    agent("histo", &core, &[]).histogram().assert_equals(&jvm.histogram(), &core);
    let dump = Dump::of(&core, &[]);
    dump.assert_equals(&jvm.jcmd(&["Thread.print"]));
    std::fs::remove_file(core).unwrap();
    dump
}

fn rare_frames(config: Config, flags: &[&str], name: &str) {
    let jvm = start(config, "workload.Stacks", flags, name);
    jvm.perform("collect");
    jvm.perform("stir");
    let dump = assert_exact(&jvm);
    if config.release >= 21 {
        let deep = dump.named("virtual-deep").frames.iter().filter(|frame| frame.method == "deep");
        assert_eq!(deep.count(), 501);
    }
}

on_each!(rare_frames_are_exact);
fn rare_frames_are_exact(config: Config) {
    rare_frames(config, &[], "stacks");
}

on_each!(rare_frames_are_exact_in_the_interpreter: jdk11, jdk21x, jdk25; and newer);
fn rare_frames_are_exact_in_the_interpreter(config: Config) {
    rare_frames(config, &["-Xint"], "stacks-interpreted");
}

on_each!(rare_frames_are_exact_under_the_first_compiler: jdk17, jdk21z, jdk25; and newer);
fn rare_frames_are_exact_under_the_first_compiler(config: Config) {
    rare_frames(config, &["-Xcomp", "-XX:TieredStopAtLevel=1"], "stacks-c1");
}

on_each!(frames_go_on_below_an_upcall: jdk22x, jdk23z, jdk25; and newer);
fn frames_go_on_below_an_upcall(config: Config) {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real_jvm/java/Upcall.java");
    let dump = assert_exact(&start(config, source, &[], "upcall"));
    assert!(dump.named("main").lines().iter().any(|line| line.starts_with("Upcall.main:")));
}

on_each!(a_running_thread_is_scanned_conservatively: jdk11, jdk17, jdk21z, jdk25);
fn a_running_thread_is_scanned_conservatively(config: Config) {
    let jvm = start(config, "workload.Stacks", &[], "running");
    // This JVM never comes to rest, which `perform` would wait for.
    for command in ["spin", "collect"] {
        jvm.send(command);
        jvm.await_line("done");
    }
    let core = jvm.snapshot("core");
    let histo = agent("histo", &core, &[]);
    histo.assert_says(&[0], &["conservatively", "\"spinning\""]);
    assert_eq!(Histogram::parse(&histo.stdout).instances("workload.Stacks$InRunningThread"), 100);
    agent("verify", &core, &[]).clean();

    let dump = Dump::of(&core, &[]);
    let spinning = dump.named("spinning");
    assert!(spinning.running && !dump.named("deep").running);
    assert_eq!(spinning.frames[0].method, "spin");
    assert_eq!(spinning.frames.last().unwrap().class, "java.lang.Thread");
    std::fs::remove_file(core).unwrap();
}
