//! Locks and deadlocks against `jcmd Thread.print -l`, in the words that both print.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use pretty_assertions::assert_eq;
use serde_json::Value;
use zgc_agent::report::Report;

use crate::support::*;

/// The cycles that `jcmd` finds, and then those that it misses.
const DEADLOCKS: [&[&str]; 5] = [
    &["left", "right"],
    &["ring-monitor", "ring-plain", "ring-writing"],
    &["jni", "jni-rival"],
    &["notified", "notifier"],
    &["hen", "egg"],
];
const VIRTUAL_DEADLOCKS: [&[&str]; 4] = [
    &["v-left", "v-right"],
    &["v-ring-monitor", "v-ring-plain", "v-ring-writing"],
    &["v-notified", "v-notifier"],
    &["mixed", "v-mixed-rival"],
];
const UNKNOWN: &str = "<no object reference available>";

/// A thread dump, of either origin.
#[derive(Default)]
struct Dump {
    /// By thread: its methods and lock lines in order, and then its synchronizers.
    stacks: BTreeMap<String, Vec<String>>,
    /// By deadlocked thread: what it waits for, and who holds that.
    links: BTreeMap<String, String>,
}

impl Dump {
    fn parse(text: &str) -> Self {
        let (mut dump, mut name, mut is_in_report) = (Self::default(), String::new(), false);
        // Up to JDK 17 `jcmd` ends no line after a lock that is scalar replaced.
        let text = text.replace(")\t- ", ")\n\t- ");
        for line in text.lines().map(without_colours) {
            is_in_report |= line.starts_with("Found one");
            if let Some(heading) = line.strip_prefix('"') {
                name = heading.split('"').next().unwrap().to_owned();
            } else if is_in_report && line.starts_with("  ") && !line.starts_with("   ") {
                *dump.links.entry(name.clone()).or_default() += &line;
            } else if !is_in_report && line.starts_with('\t') && line != "\t- None" {
                let fact = line.strip_prefix("\tat ").map_or(&line[1..], |it| method_of(it));
                dump.stacks.entry(name.clone()).or_default().push(fact.to_owned());
            }
        }
        for stack in dump.stacks.values_mut() {
            let owned = stack.iter().position(|line| line.starts_with("- <"));
            owned.inspect(|&first| stack[first..].sort());
        }
        dump
    }

    /// The lock lines of a thread and the program's own frames, with objects numbered as they come.
    fn shape(&self, name: &str) -> Vec<String> {
        let mut objects = Vec::new();
        let number = |line: &String| {
            let Some(at) = line.find("<0x") else { return line.clone() };
            let object = line[at..at + 20].to_owned();
            objects.push(object.clone());
            let first = objects.iter().position(|known| *known == object).unwrap();
            line.replace(&object, &format!("<{first}>"))
        };
        let is_own =
            |line: &&String| line.starts_with("- ") || line.starts_with("workload.Locking.");
        self.stacks[name].iter().filter(is_own).map(number).collect()
    }
}

fn method_of(frame: &str) -> &str {
    frame.split('(').next().unwrap()
}

/// Under single-generation ZGC `jcmd` prints coloured pointers. They have five leading zeros, and
/// the colour in the digit after those.
fn without_colours(line: &str) -> String {
    ["0x000008", "0x000010"].iter().fold(line.to_owned(), |it, view| it.replace(view, "0x000004"))
}

fn library() -> &'static Path {
    static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
        let (library, mut cc) = (scratch("locks").join("locks.so"), Command::new("cc"));
        for headers in ["include", "include/linux"] {
            cc.arg("-I").arg(Jdk::of(25).home.join(headers));
        }
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real_jvm/locks.c");
        run(cc.args(["-shared", "-fPIC", source, "-o"]).arg(&library));
        library
    });
    &LIBRARY
}

/// Holds a core of `workload.Locking` to `jcmd` and to the program, and gives the agent's dump.
fn assert_exact(config: Config, name: &str, flags: &[&str]) -> String {
    let program = vec!["workload.Locking".into(), library().to_str().unwrap().into()];
    let launch = Launch { program, ..Launch::new(config, 0) }.flags(flags);
    let folder = scratch(&format!("locks-{name}-{}", config.name));
    let jvm = launch.flags(&["-XX:CompileCommand=dontinline,*Locking::opaque*"]).start(&folder);
    jvm.perform("collect");
    let core = jvm.snapshot("core");
    let printed = jvm.jcmd(&["Thread.print", "-l"]);
    drop(jvm);
    fs::write(folder.join("threads"), &printed).unwrap();

    let text = agent("threads", &core, &[]).clean();
    let (ours, theirs) = (Dump::parse(&text), Dump::parse(&printed));
    assert_stacks_agree(&ours, &theirs, config);
    // Up to JDK 17 `jcmd` cannot name a heavy monitor's owner, and tells of false deadlocks.
    if config.release > 17 || !flags.contains(&"-XX:+UseHeavyMonitors") {
        for name in DEADLOCKS[..3].concat() {
            assert_eq!(ours.links[name], theirs.links[name]);
        }
    }
    // JDK 11 does not record which class a thread waits for.
    let of_platform = &DEADLOCKS[..if config.release == 11 { 4 } else { 5 }];
    let has_virtual_threads = config.release >= 21;
    let twins = ours.stacks.keys().filter_map(|it| Some((it, it.strip_prefix("v-")?)));
    let twins: Vec<_> = twins.filter(|(_, twin)| *twin != "mixed-rival").collect();
    assert_eq!(twins.len(), if has_virtual_threads { 15 } else { 0 });
    for (name, twin) in twins {
        assert_eq!(ours.shape(name), ours.shape(twin), "{name}");
    }

    let virtual_ones = VIRTUAL_DEADLOCKS.iter().filter(|_| has_virtual_threads);
    let json: Value = agent("threads", &core, &["--json"]).json();
    let names = |cycle: &&[&str]| cycle.iter().map(|name| name.to_string()).collect();
    assert_eq!(cycles(&json), of_platform.iter().chain(virtual_ones).map(names).collect());
    // The report has no waits for a class, so it lacks the last of these.
    let report: Report = agent("report", &core, &["--sections", "threads,locks"]).json();
    let is_deadlocked =
        |object| report.locks.iter().flatten().any(|it| it.thread == object && it.deadlocked);
    let in_report = report.threads.iter().flatten().filter(|it| is_deadlocked(it.object));
    let mut over_locks: BTreeSet<_> = cycles(&json).into_iter().flatten().collect();
    over_locks.retain(|name| !DEADLOCKS[4].contains(&name.as_str()));
    assert_eq!(BTreeSet::from_iter(in_report.map(|it| it.name.clone())), over_locks);
    let in_summary = cycles(&agent("summary", &core, &["--json"]).json());
    assert!(in_summary.is_superset(&of_platform.iter().map(names).collect()), "{in_summary:?}");
    for (waiter, owner) in [
        ("bystander", "\"left\""),
        ("method-rival", "\"method\""),
        ("forsaken", "a thread that has ended"),
    ] {
        let paragraph = text.split("\n\n").find(|it| it.starts_with(&format!("\"{waiter}\" ")));
        assert!(paragraph.unwrap().contains(&format!("Held up by: {owner}")), "{paragraph:?}");
    }
    fs::remove_file(core).unwrap();
    text
}

fn cycles(json: &Value) -> BTreeSet<BTreeSet<String>> {
    let name = |thread: &Value| thread["name"].as_str().unwrap().to_owned();
    let names = |cycle: &Value| cycle["threads"].as_array().unwrap().iter().map(name).collect();
    json["deadlocks"].as_array().unwrap().iter().map(names).collect()
}

/// `jcmd` lists a mounted thread's frames under its carrier, if at all. Its twin stands in for it.
fn assert_stacks_agree(ours: &Dump, theirs: &Dump, config: Config) {
    let is_carrier = |stack: &[String]| stack.iter().any(|it| it.ends_with("Continuation.run"));
    let platform = ours.stacks.iter().filter(|it| !it.0.starts_with("v-") && !is_carrier(it.1));
    for (name, stack) in platform {
        let mut expected = theirs.stacks[name].clone();
        // JDK 11 says "re-lock" of the frame that entered the monitor, and not once it is notified.
        for line in expected.iter_mut().filter(|_| config.release == 11) {
            *line = line.replace("waiting to re-lock in wait()", "locked");
            if name == "notified" {
                *line = line.replace("waiting on", "waiting to re-lock in wait()");
            }
        }
        // In the newest frame, `jcmd` says nothing of some waits, and cannot always find the object.
        match (stack.get(1), expected.get(1)) {
            (Some(line), Some(vague)) if vague.contains(UNKNOWN) => {
                assert!(line.starts_with("- waiting ") && line.contains("<0x"), "{line}");
                expected[1] = line.clone();
            }
            (Some(line), Some(other))
                if !other.starts_with("- waiting") && is_untold(name, stack) =>
            {
                assert!(line.starts_with("- waiting "), "{name}: {line}");
                expected.insert(1, line.clone());
            }
            _ => {}
        }
        assert_eq!(*stack, expected, "{name}");
    }
}

/// No release tells of a wait in JNI. Some do not know that `Object.wait0` waits, or miss a class.
fn is_untold(name: &str, stack: &[String]) -> bool {
    ["jni", "hen", "egg"].contains(&name) || stack[0] == "java.lang.Object.wait0"
}

on_each!(locks_equal_jcmd: jdk25; long: jdk11, jdk17, jdk20, jdk21x, jdk21z, jdk22x, jdk22z, jdk23x,
    jdk23z, jdk24, jdk25_compact, jdk25_uncompressed, jdk26, jdk26_compact, jdk27, jdk27_plain, jdk28,
    jdk28_plain, jdk28_preview);
fn locks_equal_jcmd(config: Config) {
    let text = assert_exact(config, "default", &[]);
    for lines in [
        "[inlined]\n\t- waiting to lock",
        "[inlined]\n\t- eliminated <0x",
        "[compiled]\n\t- eliminated <owner is scalar replaced> (a [J)",
        "holdThis(Native Method) [compiled]\n\t- locked",
        "(a java.lang.Class for workload.Locking)",
    ] {
        assert!(text.contains(lines), "no {lines:?} in\n{text}");
    }
}

on_each!(locks_equal_jcmd_in_other_tiers: ; long: jdk11, jdk17, jdk21z, jdk25, jdk28);
fn locks_equal_jcmd_in_other_tiers(config: Config) {
    assert_exact(config, "interpreted", &["-Xint"]);
    assert_exact(config, "c1", &["-XX:TieredStopAtLevel=1"]);
}

on_each!(locks_equal_jcmd_in_other_modes: ; long: jdk11, jdk17, jdk21x, jdk21z, jdk22z, jdk23z, jdk24,
    jdk25, jdk26, jdk27_plain);
fn locks_equal_jcmd_in_other_modes(config: Config) {
    let modes: &[&str] = match config.release {
        ..=17 => &["-XX:+UseBiasedLocking", "-XX:+UseHeavyMonitors"],
        21..=22 => &["-XX:LockingMode=0", "-XX:LockingMode=2"],
        23 => &["-XX:LockingMode=0", "-XX:LockingMode=1"],
        24..=25 => &["-XX:LockingMode=0", "-XX:LockingMode=1", "-XX:+UseObjectMonitorTable"],
        26 => &["-XX:+UseObjectMonitorTable"],
        _ => &["-XX:-UseObjectMonitorTable"],
    };
    for (number, mode) in modes.iter().enumerate() {
        assert_exact(config, &format!("mode{number}"), &[mode]);
    }
}

on_each!(contention_is_no_deadlock: ; long: jdk11, jdk17, jdk21z, jdk23z, jdk25, jdk28);
fn contention_is_no_deadlock(config: Config) {
    const CORES: usize = 25;
    let launch = Launch { program: vec!["workload.Contending".into()], ..Launch::new(config, 0) };
    let jvm = launch.spawn(&scratch(&format!("contending-{}", config.name)));
    jvm.await_line("ready");
    let mut waits = 0;
    for _ in 0..CORES {
        std::thread::sleep(Duration::from_millis(20));
        let core = jvm.snapshot("core");
        let text = agent("threads", &core, &[]).clean();
        let dump = Dump::parse(&text);
        assert!(dump.links.is_empty(), "{text}");
        let lines = || dump.stacks.values().flatten().filter(|line| line.contains("$Guard"));
        let held: Vec<_> = lines().filter(|line| line.starts_with("- locked")).collect();
        assert_eq!(held.len(), BTreeSet::from_iter(&held).len(), "two hold one lock:\n{text}");
        waits += lines().count() - held.len();
        fs::remove_file(core).unwrap();
    }
    assert!(waits > 0, "no core caught a thread at a monitor");
}
