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
use std::process::{Command, ExitCode};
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
    /// Check nothing, but save each core here, with idle and crashed ones too
    #[arg(long, value_name = "DIR")]
    collect: Option<PathBuf>,
    /// Start no JVM, but check these kept cores again
    #[arg(long, value_name = "CORE", num_args = 1..)]
    recheck: Vec<PathBuf>,
}

#[derive(Default)]
struct Tally {
    snapshots: usize,
    failed: usize,
    needles: usize,
    running: usize,
    relocating: usize,
    half_copied: usize,
    marked: usize,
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
        self.half_copied += usize::from(verdict.is_half_copied);
        self.marked += usize::from(verdict.has_marked_frame);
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
    let Args { filters, snapshots, keep, collect: collection, recheck } = Args::parse();
    if !recheck.is_empty() {
        return check_again(&recheck);
    }
    let is_wanted =
        |run: &Run| filters.is_empty() || filters.iter().any(|it| run.name.contains(it));
    let runs: Vec<Run> = programs::runs().filter(is_wanted).collect();
    assert!(!runs.is_empty() && snapshots > 0, "these arguments leave nothing to do");
    let each = snapshots.div_ceil(runs.len());
    match collection {
        Some(folder) => collect(&runs, each, &folder),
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

    let Tally { snapshots, failed, needles, running, relocating, half_copied, marked, kinds } =
        tally.into_inner().unwrap();
    kinds.iter().for_each(|(kind, count)| println!("{count:>6}  {kind}"));
    println!(
        "{failed} of {snapshots} snapshots of {} runs failed. {running} had a thread caught \
         running, and {relocating} a relocation under way. {needles} needles were looked for.",
        runs.len()
    );
    println!("{half_copied} had a half-copied object, and {marked} a frame marked unreadable.");
    ExitCode::from(u8::from(failed > 0))
}

fn check_again(cores: &[PathBuf]) -> ExitCode {
    let mut has_failed = false;
    for core in cores {
        let name = core.file_name().unwrap_or_default().to_string_lossy();
        let run = programs::runs().find(|run| name.starts_with(&run.name.replace('/', "-")));
        let run = run.expect("a kept core is named after its run");
        let failures = check::check(core, &run.activities()).failures;
        println!("{} {name}", if failures.is_empty() { "ok  " } else { "FAIL" });
        failures.values().for_each(|failure| println!("     {failure}"));
        has_failed |= !failures.is_empty();
    }
    ExitCode::from(u8::from(has_failed))
}

/// Saves the busy cores of each run, and an idle and a crashed one of each configuration.
fn collect(runs: &[Run], each: usize, folder: &Path) -> ExitCode {
    /// Bursts that pass before the first snapshot, so that it has compiled frames.
    const WARM_UP: usize = 6;
    fs::create_dir_all(folder).unwrap();
    let save = |core: &Path, name: String| {
        let saved = folder.join(name.replace('/', "-") + ".zst");
        support::run(Command::new("zstd").args(["-1", "--rm", "-fo"]).arg(saved).arg(core));
    };
    let configs: Vec<_> = runs.chunk_by(|a, b| a.config == b.config).collect();
    configs.par_iter().with_max_len(1).enumerate().for_each(|(turn, runs)| {
        save(&idle(runs[0].config).core, format!("{}-idle", runs[0].config.name));
        for (index, run) in runs.iter().enumerate() {
            let mut subject = Subject::start(run);
            (0..WARM_UP).for_each(|_| subject.burst());
            (0..each).for_each(|n| save(&subject.next_snapshot(), format!("{}-{n}", run.name)));
            if index == turn % runs.len() {
                save(&subject.crash(), format!("{}-crashed", run.name));
            } else {
                subject.finish();
            }
        }
    });
    ExitCode::SUCCESS
}
