//! Value objects, which JDK 28 has with `--enable-preview`.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::heap_dumps::{dump, read};
use crate::support::{Config, Histogram, Launch, agent, on_each, run, scratch};

/// The JDK's own annotations and factories choose the layouts that hold references.
const PREVIEW: &[&str] = &[
    "--enable-preview",
    "--add-exports=java.base/jdk.internal.value=ALL-UNNAMED",
    "--add-exports=java.base/jdk.internal.vm.annotation=ALL-UNNAMED",
];

/// The first compiler passes a value whole, so the second has to extend its frame to unpack it.
const DIRECTIVES: &str = r#"[{match: "Values::whole", c1: {inline: "-*::unpack"}, c2: {Exclude: true}},
    {match: "Values::unpack", inline: "-*::unpack"}]"#;

/// A core of `java/Values.java` after two collections, and the JVM's histogram.
fn values(config: Config) -> (PathBuf, Histogram) {
    static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| {
        let (mut javac, classes) = (Config::named("jdk28").jdk().tool("javac"), scratch("values"));
        javac.args(PREVIEW).args(["-source", "28", "-g", "-Xlint:all,-preview", "-Werror", "-d"]);
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real_jvm/java/Values.java");
        run(javac.arg(&classes).arg(source));
        classes
    });
    let folder = scratch(&format!("values-{}", config.name));
    fs::write(folder.join("directives"), DIRECTIVES).unwrap();
    let program = ["-cp", CLASSES.to_str().unwrap(), "Values"].map(String::from).into();
    let launch = Launch { program, ..Launch::new(config, 0) }.flags(PREVIEW);
    let jvm = launch.flags(&["-XX:CompilerDirectivesFile=directives"]).start(&folder);
    jvm.perform("collect");
    (jvm.snapshot("core"), jvm.histogram())
}

on_each!(flat_values_are_counted_followed_and_shown: jdk28, jdk28_plain);
fn flat_values_are_counted_followed_and_shown(config: Config) {
    let (core, expected) = &values(config);
    agent("histo", core, &[]).histogram().assert_equals(expected, core);
    agent("verify", core, &[]).clean();
    let held = ["FlatField", "NestedField", "FlatArray", "Buffer", "Argument"];
    let counts = held.map(|class| expected.instances(&format!("Values$In{class}")));
    assert_eq!(counts, [100, 100, 200, 100, 4]);

    let ask = |command, class: &str| -> String {
        let instances = agent("histo", core, &["--class", class]).clean();
        let addresses = instances.lines().filter_map(|line| line.split(' ').next());
        addresses.take(2).map(|at| agent(command, core, &[at]).clean()).collect()
    };
    for (command, class, phrases) in [
        ("inspect", "Values$Holder", &["small.a = 7", "absent = null", "boxed.value = 1234"][..]),
        ("inspect", "Values$Maybe", &["Values$InBuffer", "none = null"]),
        ("inspect", "[LValues$Small;", &["[0] = {a = 1, b = 2}", "[1] = null"]),
        ("inspect", "[LValues$Outer;", &["[99] = {", "pair.id = -99", "Values$InFlatArray"]),
        ("path", "Values$InNestedField", &["static holders", ".outer.pair.held"]),
    ] {
        let answer = ask(command, class);
        assert!(phrases.iter().all(|phrase| answer.contains(phrase)), "{phrases:?}:\n{answer}");
    }
    let threads = agent("threads", core, &[]).clean();
    let lines: Vec<_> = threads.lines().collect();
    let is_compiled = |line: &str, method| line.contains(method) && line.ends_with("[compiled]");
    let is_extended =
        |pair: &&[&str]| is_compiled(pair[0], ".unpack(") && is_compiled(pair[1], ".whole(");
    assert_eq!(lines.windows(2).filter(is_extended).count(), 2, "{threads}");

    // An outside reader finds a chain from a root to each, through flat fields and elements.
    let rooted = read(&dump(core, &format!("hprof-values-{}", config.name)), &["rooted"]);
    for (class, count) in held.iter().zip(counts) {
        assert!(rooted.contains(&format!("Values$In{class} {count}\n")), "{class}:\n{rooted}");
    }
}
