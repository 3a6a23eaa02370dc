//! The rows about reading a core.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::Duration;

use zgc_agent::report::{Heap, Report};

use crate::Bench;
use crate::measure::{peak_own_memory, remove, time, time_command, time_writing};
use crate::support::{self, agent_program};
use crate::table::{Figure::Bytes, Target, row};

/// The two commands that visit every object.
#[derive(Clone, Copy)]
pub enum Walk {
    Histo,
    Hprof,
}

impl Walk {
    pub const BOTH: [Self; 2] = [Self::Histo, Self::Hprof];

    pub fn name(self) -> &'static str {
        match self {
            Self::Histo => "histo",
            Self::Hprof => "hprof",
        }
    }

    pub fn command(self, bench: &Bench, core: &Path) -> Command {
        let mut command = Command::new(agent_program());
        command.arg(self.name()).arg(core);
        if let Self::Hprof = self {
            command.arg("-o").arg(bench.dump());
        }
        command
    }

    pub fn time(self, bench: &Bench, core: &Path) -> Duration {
        time_writing(&mut self.command(bench, core), &bench.dump())
    }
}

impl Bench {
    pub fn dump(&self) -> PathBuf {
        self.folder.join("heap.hprof")
    }
}

pub fn totals(core: &Path) -> Heap {
    let report: Report = support::agent("report", core, &["--sections", "heap"]).json();
    report.heap.unwrap()
}

pub fn two_threads(bench: &Bench) {
    let empty = bench.core("random", 2);
    for (heap, objects) in [("usual", bench.objects), ("large", bench.objects * 10)] {
        let core = bench.core("random", objects);
        let with = |core, jobs| time_command(Walk::Histo.command(bench, core).args(["-j", jobs]));
        let apart = || thread::scope(|s| _ = (s.spawn(|| with(&core, "1")), with(&core, "1")));
        let [two, one, fixed, both] = bench.medians([
            &mut || with(&core, "2"),
            &mut || with(&core, "1"),
            &mut || with(&empty, "2"),
            &mut || time(apart),
        ]);
        let what = format!("`histo` on two threads, {heap} heap");
        row(&what, two, one, "one thread", Target::TimesFaster(1.8));
        row("Two commands on one thread each, at once", both, one * 2, "in turn", Target::Gain);
        if objects == bench.objects {
            row("`histo` on two threads, empty heap", fixed, two, "the usual heap", Target::None);
        }
    }
}

pub fn against_another_build(bench: &Bench, program: &Path) {
    for shape in ["random", "trees", "javac"] {
        let core = bench.core(shape, bench.objects);
        let mut other = Command::new(program);
        other.arg("histo").arg(&core);
        let [ours, other] = bench
            .medians([&mut || Walk::Histo.time(bench, &core), &mut || time_command(&mut other)]);
        row(&format!("`histo`, {shape}"), ours, other, "the baseline", Target::TimesFaster(1.0));
    }
}

pub fn a_huge_heap(bench: &Bench) {
    const TIMES: u32 = 25;
    let objects = bench.objects * u64::from(TIMES);
    let [usual, huge] = [bench.objects, objects].map(|objects| bench.core("random", objects));
    let allowed = (64 << 20) + totals(&huge).used.0 / 50;
    for walk in Walk::BOTH {
        let [usual, ours] =
            bench.medians([&mut || walk.time(bench, &usual), &mut || walk.time(bench, &huge)]);
        let what = format!("`{}`, {objects} objects", walk.name());
        let which = format!("{TIMES} times the usual heap");
        row(&what, ours, usual * TIMES, &which, Target::AtMostTimes(1.3));
        let peak = peak_own_memory(&mut walk.command(bench, &huge));
        let which = "64 MiB + 2% of the used heap";
        row("Memory for it", Bytes(peak), Bytes(allowed), which, Target::AtMostTimes(1.0));
        remove(&bench.dump());
    }
    remove(&huge);
}

pub fn summary_and_explain(bench: &Bench) {
    let cores = [bench.objects, bench.objects * 10].map(|objects| bench.core("random", objects));
    let summary = |core: &PathBuf| {
        let mut command = Command::new(agent_program());
        command.arg("summary").arg(core);
        command
    };
    let explain = |core: &PathBuf| {
        let mut command = Command::new(agent_program());
        command.args(["explain", &a_good_pointer(core), "--core"]).arg(core);
        command
    };
    for (what, [mut usual, mut large]) in [
        ("`summary`, large heap", cores.each_ref().map(summary)),
        ("`explain`, large heap", cores.each_ref().map(explain)),
    ] {
        let [usual, large] =
            bench.medians([&mut || time_command(&mut usual), &mut || time_command(&mut large)]);
        row(what, large, usual, "the usual heap", Target::AtMostTimes(2.0));
    }
}

/// A coloured pointer to an object in a generational heap.
fn a_good_pointer(core: &Path) -> String {
    const REMAPPED_BITS: u64 = 0xf000;
    let report: Report = support::agent("report", core, &["--sections", "roots"]).json();
    let colour = totals(core).good_mask.0;
    let shift = (colour & REMAPPED_BITS).trailing_zeros() + 1;
    format!("{:#x}", report.roots.unwrap()[0].object.0 << shift | colour)
}

pub fn ten_times_the_objects(bench: &Bench) {
    let shapes =
        [("stale", "every pointer stale"), ("list", "one long list"), ("array", "one huge array")];
    for (shape, description) in shapes {
        let cores = [bench.objects, bench.objects * 10].map(|objects| bench.core(shape, objects));
        for walk in Walk::BOTH {
            let [usual, large] = bench.medians([&mut || walk.time(bench, &cores[0]), &mut || {
                walk.time(bench, &cores[1])
            }]);
            let what = format!("`{}`, large heap, {description}", walk.name());
            row(&what, large, usual, "the usual heap", Target::AtMostTimes(12.0));
        }
        cores.iter().for_each(|core| remove(core));
    }
}
