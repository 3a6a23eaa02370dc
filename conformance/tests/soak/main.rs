//! Takes many snapshots of busy, healthy JVMs. Any complaint about one is a false alarm.
//!
//! ```sh
//! cargo test -p zgc-conformance --test soak -- --snapshots 200 jdk25/
//! ```

mod check;
mod programs;
mod subject;
#[allow(dead_code, unused_imports, unused_macros, reason = "the real-JVM suite uses the rest")]
#[path = "../real_jvm/support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::Mutex;

use check::Verdict;
use clap::Parser;
use programs::Run;
use rayon::prelude::*;
use subject::Subject;
use support::{idle, scratch};

/// Cores that are kept of each kind of failure.
const KEPT: usize = 2;

#[derive(Parser)]
struct Args {
    /// Only the runs whose names contain one of these, such as jdk25/ or /locks
    filters: Vec<String>,
    /// The least number of snapshots, which is spread evenly over the runs
    #[arg(long, default_value_t = 2000)]
    snapshots: usize,
    /// Where failing cores are kept [default: target/tmp/real_jvm/soak-failures]
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// Check nothing, but run this on each core, and on idle and crashed ones too
    #[arg(long, value_name = "PROGRAM")]
    hand_to: Option<PathBuf>,
}

#[derive(Default)]
struct Tally {
    snapshots: usize,
    failed: usize,
    needles: usize,
    running: usize,
    relocating: usize,
    /// The number of snapshots with each kind of failure.
    kinds: BTreeMap<String, usize>,
}

impl Tally {
    /// Counts a snapshot, and moves it to `keep` if it is among the first to fail as it does.
    fn add(&mut self, name: &str, verdict: Verdict, core: &Path, keep: &Path) {
        self.snapshots += 1;
        self.failed += usize::from(!verdict.failures.is_empty());
        self.needles += verdict.needles;
        self.running += usize::from(verdict.has_running_thread);
        self.relocating += usize::from(verdict.is_relocating);
        let kept = keep.join(format!("{}-{}.core", name.replace('/', "-"), self.snapshots));
        for (kind, example) in verdict.failures {
            let count = self.kinds.entry(kind).or_default();
            *count += 1;
            if *count <= KEPT && !kept.exists() {
                support::run(Command::new("mv").arg(core).arg(&kept));
            }
            println!(
                "FAIL {}: {example}",
                if kept.exists() { kept.to_str().unwrap() } else { name }
            );
        }
    }
}

fn main() -> ExitCode {
    let Args { filters, snapshots, keep, hand_to } = Args::parse();
    let is_wanted =
        |run: &Run| filters.is_empty() || filters.iter().any(|it| run.name.contains(it));
    let runs: Vec<Run> = programs::runs().filter(is_wanted).collect();
    assert!(!runs.is_empty() && snapshots > 0, "these arguments leave nothing to do");
    let each = snapshots.div_ceil(runs.len());
    match hand_to {
        Some(program) => hand_over(&runs, each, &program),
        None => soak(&runs, each, &keep.unwrap_or_else(|| scratch("soak-failures"))),
    }
}

fn soak(runs: &[Run], each: usize, keep: &Path) -> ExitCode {
    fs::create_dir_all(keep).unwrap();
    let tally = Mutex::new(Tally::default());
    runs.par_iter().with_max_len(1).for_each(|run| {
        let mut subject = Subject::start(run);
        for _ in 0..each {
            let core = subject.next_snapshot();
            let verdict = check::check(&core, &run.activities());
            tally.lock().unwrap().add(&run.name, verdict, &core, keep);
        }
        subject.finish();
        let tally = tally.lock().unwrap();
        println!("{}: {} snapshots so far, {} failed", run.name, tally.snapshots, tally.failed);
    });

    let Tally { snapshots, failed, needles, running, relocating, kinds } =
        tally.into_inner().unwrap();
    kinds.iter().for_each(|(kind, count)| println!("{count:>6}  {kind}"));
    println!(
        "{failed} of {snapshots} snapshots of {} runs failed. {running} had a thread caught \
         running, and {relocating} a relocation under way. {needles} needles were looked for.",
        runs.len()
    );
    ExitCode::from(u8::from(failed > 0))
}

/// Gives `program` the busy cores of each run, and an idle and a crashed one of each configuration.
fn hand_over(runs: &[Run], each: usize, program: &Path) -> ExitCode {
    /// Bursts that pass before the first snapshot, so that it has compiled frames.
    const WARM_UP: usize = 10;
    let mut cores = 0;
    let mut hand = |core: &Path| {
        let status = Command::new(program).arg(core).stdout(Stdio::null()).status().unwrap();
        assert!(matches!(status.code(), Some(0 | 1)), "{status} on {}", core.display());
        cores += 1;
    };
    for (turn, of_config) in runs.chunk_by(|a, b| a.config == b.config).enumerate() {
        hand(&idle(of_config[0].config).core);
        for (index, run) in of_config.iter().enumerate() {
            let mut subject = Subject::start(run);
            (0..WARM_UP).for_each(|_| subject.burst());
            (0..each).for_each(|_| hand(&subject.next_snapshot()));
            if index == turn % of_config.len() {
                hand(&subject.crash());
            } else {
                subject.finish();
            }
        }
    }
    println!("{cores} cores were handed to {}.", program.display());
    ExitCode::SUCCESS
}
