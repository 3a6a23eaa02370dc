//! The rows about making cores.

use std::fs;
use std::num::NonZeroUsize;
use std::process::Command;
use std::time::Duration;

use zgc_agent::report::Section;
use zgc_agent::{Jvm, Options};
use zgc_conformance::fuzz::mismatches;
use zgc_conformance::{Case, Edition, Selection};
use zgc_sim::fixture::Fixture;
use zgc_sim::{Layout, Scenario};

use crate::Bench;
use crate::measure::{
    memory_of, peak_own_memory, remove, time, time_command, time_passing_write, time_writing,
};
use crate::reading::totals;
use crate::support::agent::program;
use crate::support::{agent_program, run};
use crate::table::{Figure::Bytes, Target, row};

const SMALL: u64 = 1000;
/// The graph that the JVM builds, with every page relocated.
const NODES_THROUGH_A_CYCLE: &str = r#"
ops = [{ op = "populate", objects = 1, graph = "nodes" }, { op = "collect", generation = "old" }]
heap = { relocate = "all" }
"#;

/// The time for a JVM to start, build a graph, and have the kernel write its core.
fn real_core(bench: &Bench, objects: u64) -> Duration {
    let launch = bench.launch("jdk25", "random", objects);
    let mut core = None;
    let time = time(|| {
        let jvm = launch.spawn(&bench.folder);
        jvm.await_line("ready");
        core = Some(jvm.abort());
    });
    core.as_deref().map(remove);
    time
}

fn generate(bench: &Bench, objects: u64) -> Command {
    let mut command = Command::new(program("zgc-sim"));
    command.args(["generate", "--objects", &objects.to_string(), "-o"]);
    command.arg(bench.folder.join("fixture"));
    command
}

pub fn small_fixture(bench: &Bench) {
    let (mut command, fixture) = (generate(bench, SMALL), bench.folder.join("fixture"));
    let [ours, real] = bench
        .medians([&mut || time_writing(&mut command, &fixture), &mut || real_core(bench, SMALL)]);
    row("A fixture of 1,000 objects", ours, real, "a real core", Target::TimesFaster(200.0));

    // The least that any program could do: copy a finished fixture.
    run(&mut command);
    let (mut copy, second) = (Command::new("cp"), bench.folder.join("second"));
    copy.arg("-r").args([&fixture, &second]);
    let floor = bench.median(|| time_writing(&mut copy, &second));
    row("`cp -r` of that fixture", floor, real, "a real core", Target::None);
    remove(&fixture);
}

pub fn large_fixture(bench: &Bench) {
    let (objects, fixture) = (bench.objects * 5 / 2, bench.folder.join("fixture"));
    let mut command = generate(bench, objects);
    let scenario = bench.folder.join("nodes.toml");
    fs::write(&scenario, NODES_THROUGH_A_CYCLE).unwrap();
    command.arg("--scenario").arg(&scenario);
    let peak = peak_own_memory(&mut command);
    let used = totals(&fixture.join("core")).used.0;
    let files = fs::read_dir(&fixture).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap());
    let (bytes, copy) = (files.collect::<Vec<_>>().concat(), bench.folder.join("copy"));
    remove(&fixture);

    let mut scenario = Scenario::from_toml(NODES_THROUGH_A_CYCLE).unwrap();
    scenario.set_objects(objects);
    let [ours, real, simulating, writing] = bench.medians([
        &mut || time_writing(&mut command, &fixture),
        &mut || real_core(bench, objects),
        &mut || time(|| scenario.run().unwrap()),
        &mut || time_passing_write(&copy, &bytes),
    ]);
    let what = format!("A fixture of {objects} objects, after a full cycle");
    let which = "a JVM that builds as many and dumps its core";
    row(&what, ours, real, which, Target::AtMostTimes(1.0));
    row("Its simulation alone, which writes nothing", simulating, real, "that JVM", Target::None);
    let what = format!("A plain write of its {}", Bytes(bytes.len() as u64));
    row(&what, writing, real, "that JVM", Target::None);
    row("Memory for it", Bytes(peak), Bytes(used), "its used heap", Target::AtMostTimes(3.0));
}

pub fn snapshot_pause(bench: &Bench) {
    let output = bench.folder.join("paused.core");
    for (heap, objects) in
        [("empty", SMALL), ("usual", bench.objects), ("large", bench.objects * 10)]
    {
        let jvm = bench.start("random", objects);
        let resident = memory_of(jvm.id(), "VmRSS").unwrap();
        let mut snapshot = Command::new(agent_program());
        snapshot.args(["snapshot", "--json", &jvm.id().to_string(), "-o"]).arg(&output);
        let mut pause = || {
            let facts: serde_json::Value = serde_json::from_str(&run(&mut snapshot)).unwrap();
            remove(&output);
            Duration::from_secs_f64(facts["pause_ms"].as_f64().unwrap() / 1e3)
        };
        // Made once, or it would take the pages that the last file freed and slow the copy.
        let memory = vec![1; resident as usize];
        let mut copy = || time_passing_write(&output, &memory);
        let [pause, copy] = bench.medians([&mut pause, &mut copy]);
        let what = format!("Pause of `snapshot`, {heap} heap");
        let which = format!("copying {}, its resident memory, to a file", Bytes(resident));
        row(&what, pause, copy, &which, Target::AtMostTimes(2.0));
    }
}

pub fn random_cases(bench: &Bench) {
    let mut suite = Command::new(program("zgc-conformance"));
    suite.args(["run", "--layout", "jdk25", "--cases", "1000"]).current_dir(&bench.folder);
    let [ours, real] =
        bench.medians([&mut || time_command(&mut suite), &mut || real_core(bench, SMALL)]);
    let what = "1,000 random cases, with the named scenarios";
    row(what, ours, real * 5, "five real cores", Target::TimesFaster(1.0));

    let mut selection = Selection::default();
    (selection.edition, selection.layouts) = (Some(Edition::LATEST), vec![Layout::Jdk25]);
    let scenarios: Vec<_> = selection.cases().unwrap().iter().map(Case::scenario).collect();
    let mut in_memory = || {
        let mut times: Vec<_> = scenarios.iter().map(|it| time(|| round_trip(it))).collect();
        times.sort();
        times[times.len() / 2]
    };
    let [ours, real] = bench.medians([&mut in_memory, &mut || real_core(bench, SMALL)]);
    let what = format!("The median of {} cases in the library", scenarios.len());
    row(&what, ours, real, "a real core", Target::TimesFaster(500.0));
}

/// Simulates a heap, writes its core to memory, decodes that, and compares every section.
fn round_trip(scenario: &Scenario) {
    let heap = scenario.run().unwrap();
    let fixture = Fixture::new(&heap, &scenario.fixture).unwrap();
    let jvm = Jvm::from_bytes(fixture.core(), &Options::default().jobs(NonZeroUsize::MIN)).unwrap();
    assert_eq!(mismatches(&fixture.truth(), jvm.report(Section::ALL).unwrap()), [""; 0]);
}
