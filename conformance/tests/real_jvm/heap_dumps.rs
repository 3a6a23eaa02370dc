//! Our heap dumps, as the heap library of VisualVM reads them.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use pretty_assertions::assert_eq;
use zgc_agent::report::Generation;

use crate::support::{Caught, Config, Idle, Jdk, State};
use crate::support::{agent, caught, idle, on_each, run, scratch};

/// Where Debian's `visualvm` has the library. `ZGC_HEAP_LIBRARY` names another copy.
const LIBRARY: &str =
    "/usr/share/visualvm/visualvm/modules/org-graalvm-visualvm-lib-jfluid-heap.jar";

/// The lines that `java/reader/Reader.java` prints of `dump`.
pub fn read(dump: &Path, topics: &[&str]) -> String {
    static CLASS_PATH: LazyLock<String> = LazyLock::new(|| {
        let library = env::var("ZGC_HEAP_LIBRARY").unwrap_or_else(|_| LIBRARY.to_owned());
        assert!(Path::new(&library).exists(), "there is no {library}; install visualvm");
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/real_jvm/java/reader");
        let (mut javac, classes) = (Jdk::of(25).tool("javac"), scratch("reader"));
        javac.args(["-Xlint:all,-path", "-Werror", "-cp", &library, "-d"]).arg(&classes);
        run(javac.arg(source.join("Reader.java")));
        format!("{library}:{}", classes.display())
    });
    run(Jdk::of(25).tool("java").args(["-cp", &CLASS_PATH, "reader.Reader"]).arg(dump).args(topics))
}

/// Writes the dump compressed, and lets gzip itself unpack it.
pub fn dump(core: &Path, folder: &str) -> PathBuf {
    let packed = scratch(folder).join("heap.hprof.gz");
    agent("hprof", core, &["-o", packed.to_str().unwrap()]).clean();
    run(Command::new("gzip").arg("-d").arg(&packed));
    packed.with_extension("")
}

fn topic<'a>(output: &'a str, topic: &str) -> Vec<&'a str> {
    output.lines().filter_map(|line| line.strip_prefix(topic)?.strip_prefix(' ')).collect()
}

on_each!(reads_as_the_jvms_own: jdk11, jdk17, jdk21z, jdk25_compact; and newer);
fn reads_as_the_jvms_own(config: Config) {
    let Idle { core, hprof, .. } = idle(config);
    let ours = read(&dump(core, &format!("hprof-{}", config.name)), &["count", "value", "local"]);
    let theirs = read(hprof, &["count", "value", "local"]);
    // From JDK 26 on the heap can hold the archive's mirrors of classes that are not loaded. The
    // JVM's own dump leaves those out, although an array refers to them.
    let is_compared = |row: &&str| config.release < 26 || !row.starts_with("java.lang.Class ");
    let counts = |output| Vec::from_iter(topic(output, "count").into_iter().filter(is_compared));
    assert_eq!(counts(&ours), counts(&theirs));

    let (values, expected) = (topic(&ours, "value"), topic(&theirs, "value"));
    assert!(expected.len() as u64 > Idle::NODES);
    assert_eq!(values.iter().zip(&expected).find(|(ours, theirs)| ours != theirs), None);
    assert_eq!(values.len(), expected.len());

    let [locals, expected] = [&ours, &theirs].map(|output| {
        BTreeSet::from_iter(topic(output, "local").iter().filter_map(|it| it.split_once(" [")))
    });
    let interpreted = expected.iter().find(|(class, _)| class.ends_with("InInterpretedFrame"));
    assert!(locals.contains(interpreted.unwrap()));
    let has_parked = locals.iter().any(|(class, _)| class.ends_with("InParkedThread"));
    assert_eq!(has_parked, config.release >= 21);
    // The local of an inlined method counts for the frame that it is compiled into.
    for (class, stack) in &expected {
        let is_same = |ours: &(&str, &str)| ours.0 == *class && stack.ends_with(ours.1);
        assert!(locals.iter().any(is_same), "{class} [{stack} is not in {locals:#?}");
    }
}

on_each!(has_the_whole_list_during_relocation: jdk17, jdk25; and newer);
fn has_the_whole_list_during_relocation(config: Config) {
    let generation = if config.generational { Generation::Old } else { Generation::Single };
    let Caught { core, .. } = caught(config, State::Relocating(generation));
    let output = read(&dump(core, &format!("hprof-relocating-{}", config.name)), &["list"]);
    let nodes = topic(&output, "list");
    assert_eq!(nodes.len() as u64, Caught::NODES);
    for (id, node) in (0..).zip(nodes) {
        assert_eq!(node, format!("{id} {}", (7919 * id + 13) % Caught::NODES));
    }
}
