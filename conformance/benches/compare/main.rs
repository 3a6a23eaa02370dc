//! Times the tools beside their peers on real JVMs, and prints each ratio with its target.
//!
//! `docs/performance.md` gives the command and the method.

mod measure;
mod peers;
mod producing;
mod reading;
mod retaining;
mod scarcity;
#[allow(dead_code, unused, reason = "the test suite uses the rest")]
#[path = "../../tests/real_jvm/support/mod.rs"]
mod support;
mod table;

use std::fs;
use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use support::{Config, Jvm, Launch};

#[derive(Parser)]
#[command(bin_name = "cargo bench --workspace --bench compare --")]
struct Args {
    /// The rows to run [default: all]
    rows: Vec<Row>,
    /// Objects in the usual heap. The large heap has ten times as many
    #[arg(long, default_value_t = 4_000_000)]
    objects: u64,
    /// Runs of each command, of which the median counts. jhsdb's, and those in scarce memory, are made once
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// Another zgc-agent, such as a release's, whose `histo` the rows `baseline` and `retained` are held to
    #[arg(long, value_name = "PROGRAM")]
    baseline: Option<PathBuf>,
    /// Set by `cargo bench`, and not by `cargo test --all-targets`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Row {
    /// histo and hprof against the live JVM
    Live,
    /// histo and hprof against a plain read and a plain write
    Floor,
    /// histo against jhsdb
    Jhsdb,
    /// histo against the program that --baseline names, if it is given
    Baseline,
    /// Two threads against one
    Threads,
    /// Many classes, threads and virtual threads against the live JVM
    Crowd,
    /// summary and explain on a heap ten times larger
    Summary,
    /// The time for each object, and the agent's own memory, with 25 times the objects
    Memory,
    /// Ten times the objects, in the shapes of heap that strain a trace
    Scale,
    /// retained against histo, and against a heap dump with hprof-analyzer; its memory
    Retained,
    /// retained on ten times the objects
    RetainedScale,
    /// A small fixture against a real core
    Fixture,
    /// The simulator with a large heap against a real JVM
    Sim,
    /// The pause of a snapshot against a plain copy
    Snapshot,
    /// Random cases, by the command and in the library, against real cores
    Suite,
    /// A core larger than memory, with a cold cache
    Cold,
}

/// What every row is given.
struct Bench {
    objects: u64,
    runs: u8,
    folder: PathBuf,
}

impl Bench {
    /// A JVM that holds a `workload.Graph`, with the flags that a service would have.
    fn launch(&self, config: &str, shape: &str, objects: u64) -> Launch {
        const HEAP_BYTES_PER_OBJECT: u64 = 200;
        const MOST_MIB: u64 = 8 << 10;
        // The crowd's stacks do not shrink with `--objects`.
        let fixed_mib = if shape == "crowd" { 512 } else { 64 };
        let mib = MOST_MIB.min(fixed_mib + ((objects * HEAP_BYTES_PER_OBJECT) >> 20));
        let max_heap = format!("-Xmx{mib}m");
        let launch = Launch::new(Config::named(config), 0);
        let program = vec!["workload.Graph".into(), shape.into(), objects.to_string()];
        Launch { program, ..launch.flags(&["-XX:+BackgroundCompilation", &max_heap]) }
    }

    fn start(&self, shape: &str, objects: u64) -> Jvm {
        self.launch("jdk25", shape, objects).start(&self.folder)
    }

    /// A snapshot of such a JVM. Rows share it.
    fn core(&self, shape: &str, objects: u64) -> PathBuf {
        let name = format!("{shape}-{objects}.core");
        let core = self.folder.join(&name);
        if !core.exists() {
            self.start(shape, objects).snapshot(&name);
            // Otherwise the kernel would write it out during the runs that are timed.
            fs::File::open(&core).unwrap().sync_all().unwrap();
        }
        core
    }
}

fn main() {
    let args = Args::parse();
    if !args.bench {
        return;
    }
    let bench = Bench { objects: args.objects, runs: args.runs, folder: support::scratch("bench") };
    // Built now, so that no run waits for cargo or javac.
    let rows = if args.rows.is_empty() { Row::value_variants() } else { &args.rows };
    support::agent_program();
    if rows.iter().any(|row| matches!(row, Row::Fixture | Row::Sim | Row::Suite)) {
        _ = ["zgc-sim", "zgc-conformance"].map(support::agent::program);
    }
    support::classes();
    table::begin(args.objects);
    for row in rows {
        match row {
            Row::Live => peers::against_the_live_jvm(&bench),
            Row::Floor => peers::against_the_floor(&bench),
            Row::Jhsdb => peers::against_jhsdb(&bench),
            Row::Baseline => {
                args.baseline.iter().for_each(|it| reading::against_another_build(&bench, it))
            }
            Row::Threads => reading::two_threads(&bench),
            Row::Crowd => peers::a_crowd_of_classes_and_threads(&bench),
            Row::Summary => reading::summary_and_explain(&bench),
            Row::Memory => reading::a_huge_heap(&bench),
            Row::Scale => reading::ten_times_the_objects(&bench),
            Row::Retained => retaining::against_peers(&bench, args.baseline.as_deref()),
            Row::RetainedScale => retaining::ten_times_the_objects(&bench),
            Row::Fixture => producing::small_fixture(&bench),
            Row::Sim => producing::large_fixture(&bench),
            Row::Snapshot => producing::snapshot_pause(&bench),
            Row::Suite => producing::random_cases(&bench),
            Row::Cold => scarcity::cold_core(&bench),
        }
    }
    fs::remove_dir_all(&bench.folder).unwrap();
}
