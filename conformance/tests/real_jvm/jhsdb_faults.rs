//! The faults that `docs/jhsdb.md` lists are those of each release, and a patch takes them away.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use pretty_assertions::assert_eq;
use zgc_conformance::report::Section;
use zgc_conformance::{Case, CaseResult, Edition, JhsdbDecoder, Layout, Status, Suite};
use zgc_sim::Scenario;

use crate::jhsdb::{layout_of, quoted, table};
use crate::support::{Config, Jdk, on_each, run, scratch};

const FAULTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/known-failures/jhsdb");

fn suite() -> Suite {
    let mut suite = Suite::default();
    (suite.cases.edition, suite.cases.random, suite.shrink) = (Some(Edition::LATEST), 0, 0);
    suite.limits.time *= 4;
    suite
}

fn smallest(file: &str, layout: Layout) -> Case {
    let text = fs::read_to_string(Path::new(FAULTS).join(file)).unwrap();
    let mut scenario = Scenario::from_toml(&text).unwrap();
    scenario.layout = layout;
    Case::new(file, scenario)
}

on_each!(each_fault_shows_on_its_releases: ; long: jdk11, jdk17, jdk20, jdk21x, jdk21z, jdk22x,
    jdk23z, jdk24, jdk25, jdk26, jdk27, jdk28);
fn each_fault_shows_on_its_releases(config: Config) {
    let jhsdb = JhsdbDecoder::new(config.jdk().home).unwrap();
    let (rows, mut suite) = (table("Bug"), suite());
    let [file, section] =
        [3, 2].map(|column| move |row: &[&'static str]| quoted(row[column]).next().unwrap());
    let cases = rows[1..].iter().map(|row| smallest(file(row), layout_of(&jhsdb, config)));
    suite.cases.like = jhsdb.like().unwrap();
    // Virtual threads came later than some layouts.
    suite.cases.only = cases.filter(|case| case.scenario().run().is_ok()).collect();
    let results = suite.run(jhsdb).unwrap();

    let shows = |row: &&Vec<&'static str>| {
        let result = results.cases.iter().find(|result| result.name == file(row));
        result.is_some_and(|it| it.sections.contains(&section(row).parse().unwrap()))
    };
    let is_listed =
        |row: &&Vec<&str>| row[1].split(", ").any(|it| it == &config.name["jdk".len()..]);
    let found: Vec<_> = rows[1..].iter().filter(shows).map(|row| file(row)).collect();
    let listed: Vec<_> = rows[1..].iter().filter(is_listed).map(|row| file(row)).collect();
    assert_eq!(found, listed, "{results}");
}

/// Compiles sources of `gc/z` from the JDK's own `src.zip`, each with one replacement.
fn patch(jdk: &Jdk, name: &str, edits: &[[&str; 3]]) -> PathBuf {
    let folder = scratch(&format!("patch-{name}"));
    let mut javac = jdk.tool("javac");
    javac.args(["--patch-module", "jdk.hotspot.agent=jdk.hotspot.agent", "-d", "classes"]);
    for [class, old, new] in edits {
        let file = format!("jdk.hotspot.agent/sun/jvm/hotspot/gc/z/{class}.java");
        run(Command::new("unzip")
            .arg(jdk.home.join("lib/src.zip"))
            .arg(&file)
            .current_dir(&folder));
        let source = fs::read_to_string(folder.join(&file)).unwrap();
        // The last occurrence, since the first may be in a comment or an import.
        let (before, after) = source.rsplit_once(old).unwrap();
        fs::write(folder.join(&file), [before, new, after].concat()).unwrap();
        javac.arg(file);
    }
    run(javac.current_dir(&folder));
    folder.join("classes")
}

fn run_patched(jdk: &Jdk, classes: &Path, cases: &[Case]) -> Vec<CaseResult> {
    let mut suite = suite();
    suite.cases.only = cases.to_vec();
    suite.run(JhsdbDecoder::new(&jdk.home).unwrap().patched(classes).unwrap()).unwrap().cases
}

on_each!(two_patches_mend_the_barrier: ; long: jdk17);
fn two_patches_mend_the_barrier(config: Config) {
    let in_use = ["ZForwardingEntry", "fieldPopulatedDecode(entry())", "(entry() & 1) != 0"];
    let table = ["ZHeap", ".get(addr)", ".get(o)"];
    let cases = ["entry-in-use.toml", "wrong-table.toml"].map(|it| smallest(it, Layout::Jdk17));
    let outcomes = |name, edits: &[[&str; 3]]| {
        let results = run_patched(&config.jdk(), &patch(&config.jdk(), name, edits), &cases);
        results.iter().map(|case| case.status).collect::<Vec<_>>()
    };
    assert_eq!(outcomes("in-use", &[in_use]), [Status::Passed, Status::Failed]);
    assert_eq!(outcomes("both", &[in_use, table]), [Status::Passed; 2]);
}

#[test]
#[ignore = "needs JDKs: see docs/support.md"]
fn the_java_side_has_no_lint() {
    let sources = concat!(env!("CARGO_MANIFEST_DIR"), "/src/decoders/jhsdb");
    let mut javac = Jdk::of(25).tool("javac");
    javac
        .args(["-Xlint:all", "-Werror", "--add-modules=jdk.hotspot.agent", "-d"])
        .arg(scratch("probe"));
    for package in
        ["", ".classfile", ".debugger", ".gc.shared", ".memory", ".oops", ".runtime", ".utilities"]
    {
        javac.arg(format!("--add-exports=jdk.hotspot.agent/sun.jvm.hotspot{package}=ALL-UNNAMED"));
    }
    run(javac.args(["Probe.java", "Server.java"]).current_dir(sources));
}

on_each!(a_patched_agent_is_judged_on_what_it_now_answers: jdk25);
fn a_patched_agent_is_judged_on_what_it_now_answers(config: Config) {
    // A barrier that strips the colour, and knows nothing of forwarding.
    let barrier = "if (oopAddress == null) return null;
        long word = oopAddress.asLongValue();
        long address = word >>> 13 + Long.numberOfTrailingZeros(word >>> 12);
        if (word >>> 16 == 0) return null;
        if (word != 0) return oopAddress.addOffsetToAsOopHandle(address - word);
        throw new RuntimeException(\"ZCollectedHeap.oop_load_barrier";
    let edit =
        ["ZCollectedHeap", "throw new RuntimeException(\"ZCollectedHeap.oop_load_barrier", barrier];
    let classes = patch(&config.jdk(), "barrier", &[edit]);
    let cases = ["jdk25/class-library", "jdk25/stale-field"].map(|it| Case::find(it).unwrap());
    let [unmoved, moved] = &run_patched(&config.jdk(), &classes, &cases)[..] else { panic!() };
    assert_eq!(unmoved.status, Status::Passed, "{unmoved:?}");
    assert!(!unmoved.skipped.contains(&Section::Objects));
    assert!(moved.details.iter().any(|it| it.ends_with("you gave the old copy")), "{moved:?}");
}
