//! The rows about reading a core.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use zgc_agent::report::{Heap, Report};

use crate::Bench;
use crate::measure::{
    peak_own_memory, remove, time, time_command, time_plain_read, time_plain_write, time_writing,
};
use crate::support::{self, Launch, agent_program};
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

    fn time(self, bench: &Bench, core: &Path) -> Duration {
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

pub fn against_the_live_jvm(bench: &Bench) {
    let core = bench.core("random", bench.objects);
    let jvm = bench.start("random", bench.objects);
    let dump = bench.dump();
    let jcmd = |arguments: &[&str]| {
        let time = time(|| jvm.jcmd(arguments));
        remove(&dump);
        time
    };
    let [histo, hprof, start, live_histo, live_dump] = bench.medians([
        &mut || Walk::Histo.time(bench, &core),
        &mut || Walk::Hprof.time(bench, &core),
        &mut || jcmd(&["VM.uptime"]),
        &mut || jcmd(&["GC.class_histogram", "-all"]),
        &mut || jcmd(&["GC.heap_dump", "-all", dump.to_str().unwrap()]),
    ]);
    let which = "the live JVM, less the start of jcmd";
    row("`histo`", histo, live_histo.saturating_sub(start), which, Target::TimesFaster(2.0));
    row("`hprof`", hprof, live_dump.saturating_sub(start), which, Target::TimesFaster(1.0));

    let (plain, used) = (bench.folder.join("plain"), totals(&core).used.0);
    time_plain_write(&plain, &vec![1; used as usize]);
    let floor = bench.median(|| time_plain_read(&plain));
    let which = format!("the floor: one sequential read of {}, the used heap", Bytes(used));
    row("`histo`", histo, floor, &which, Target::None);
    row("`hprof`", hprof, floor, &which, Target::None);
}

pub fn against_jhsdb(bench: &Bench) {
    let core = bench.core("random", bench.objects);
    let launch =
        Launch { collector: "-XX:+UseG1GC", ..bench.launch("jdk17", "random", bench.objects) };
    let g1_core = launch.start(&bench.folder).snapshot("g1.core");
    for walk in Walk::BOTH {
        let ours = bench.median(|| walk.time(bench, &core));
        // With its own defaults: the flags that make other tools start quickly would slow it.
        let mut jhsdb = Command::new(launch.jdk.home.join("bin/jhsdb"));
        jhsdb
            .args(["jmap", "--exe"])
            .arg(launch.jdk.home.join("bin/java"))
            .arg("--core")
            .arg(&g1_core);
        match walk {
            Walk::Histo => jhsdb.arg("--histo"),
            Walk::Hprof => jhsdb.args(["--binaryheap", "--dumpfile"]).arg(bench.dump()),
        };
        let (what, theirs) = (format!("`{}`", walk.name()), time_command(&mut jhsdb));
        row(&what, ours, theirs, "jhsdb of JDK 17, on a G1 core", Target::TimesFaster(200.0));
        remove(&bench.dump());
    }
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

pub fn own_memory(bench: &Bench) {
    for (heap, objects) in [("usual", bench.objects), ("large", bench.objects * 10)] {
        let core = bench.core("random", objects);
        let allowed = (64 << 20) + totals(&core).used.0 / 20;
        for walk in Walk::BOTH {
            let peak = peak_own_memory(&mut walk.command(bench, &core));
            let what = format!("Memory of `{}`, {heap} heap", walk.name());
            let which = "64 MiB + 5% of the used heap";
            row(&what, Bytes(peak), Bytes(allowed), which, Target::AtMostTimes(1.0));
            remove(&bench.dump());
        }
    }
}

pub fn ten_times_the_objects(bench: &Bench) {
    let shapes = [
        ("random", "random links"),
        ("stale", "every pointer stale"),
        ("list", "one long list"),
        ("array", "one huge array"),
    ];
    for (shape, description) in shapes {
        let cores = [bench.objects, bench.objects * 10].map(|objects| bench.core(shape, objects));
        for walk in Walk::BOTH {
            let [usual, large] = bench.medians([&mut || walk.time(bench, &cores[0]), &mut || {
                walk.time(bench, &cores[1])
            }]);
            let what = format!("`{}`, large heap, {description}", walk.name());
            row(&what, large, usual, "the usual heap", Target::AtMostTimes(12.0));
        }
        if shape != "random" {
            cores.iter().for_each(|core| remove(core));
        }
    }
}
