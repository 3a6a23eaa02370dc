//! Times the tools beside their peers on real JVMs, and prints each ratio with its target.
//!
//! `docs/performance.md` gives the command and the method.

mod measure;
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
#[command(bin_name = "cargo bench -p zgc-conformance --bench compare --")]
struct Args {
    /// The rows to run [default: all]
    rows: Vec<Row>,
    /// Objects in the usual heap. The large heap has ten times as many
    #[arg(long, default_value_t = 4_000_000)]
    objects: u64,
    /// Runs of each command, of which the median counts. jhsdb and cold runs are made once
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// Another zgc-agent, such as a release's, whose `histo` the `retained` row is held to
    #[arg(long, value_name = "PROGRAM")]
    baseline: Option<PathBuf>,
    /// Set by `cargo bench`, and not by `cargo test --all-targets`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Row {
    /// histo and hprof against the live JVM and the floor
    Live,
    /// histo and hprof against jhsdb, which takes minutes
    Jhsdb,
    /// summary and explain on a heap ten times larger
    Summary,
    /// The agent's own memory
    Memory,
    /// Ten times the objects, in each shape of heap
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
    /// Random cases against real cores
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
        let max_heap = format!("-Xmx{}m", 64 + ((objects * HEAP_BYTES_PER_OBJECT) >> 20));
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
            Row::Live => reading::against_the_live_jvm(&bench),
            Row::Jhsdb => reading::against_jhsdb(&bench),
            Row::Summary => reading::summary_and_explain(&bench),
            Row::Memory => reading::own_memory(&bench),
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
