//! The rows about retained sizes. They are in processor time.

use std::path::Path;
use std::process::Command;

use crate::Bench;
use crate::measure::{peak_own_memory, processor_time, remove};
use crate::reading::Walk;
use crate::support::agent_program;
use crate::table::{Figure::Bytes, Target, row};

const BYTES_PER_OBJECT: u64 = 40;

fn command(program: &Path, name: &str, core: &Path) -> Command {
    let mut command = Command::new(program);
    command.arg(name).arg(core);
    command
}

fn retained(core: &Path) -> Command {
    command(agent_program(), "retained", core)
}

pub fn against_peers(bench: &Bench, baseline: Option<&Path>) {
    let core = bench.core("random", bench.objects);
    let mut histo = command(baseline.unwrap_or(agent_program()), "histo", &core);
    let [ours, histo, dump] = bench.medians([
        &mut || processor_time(&mut retained(&core)),
        &mut || processor_time(&mut histo),
        &mut || processor_time(&mut Walk::Hprof.command(bench, &core)),
    ]);
    let which = if baseline.is_some() { "the baseline's `histo`" } else { "`histo`" };
    row("`retained`", ours, histo, which, Target::AtMostTimes(10.0));

    let mut analyser = Command::new("hprof-analyzer");
    let analysis = processor_time(analyser.arg(bench.dump()).args(["--detail", "minimal"]));
    let which = "`hprof`, and then hprof-analyzer";
    row("`retained`", ours, dump + analysis, which, Target::TimesFaster(5.0));
    remove(&bench.dump());
    own_memory("usual heap", &core, bench.objects);
}

pub fn ten_times_the_objects(bench: &Bench) {
    for (shape, description) in [("random", "random links"), ("list", "one long list")] {
        let cores = [bench.objects, bench.objects * 10].map(|objects| bench.core(shape, objects));
        let [mut usual, mut large] = cores.each_ref().map(|core| retained(core));
        let [usual, large] =
            bench.medians([&mut || processor_time(&mut usual), &mut || processor_time(&mut large)]);
        let heap = format!("large heap, {description}");
        let what = format!("`retained`, {heap}");
        row(&what, large, usual, "the usual heap", Target::AtMostTimes(12.0));
        own_memory(&heap, &cores[1], bench.objects * 10);
        if shape != "random" {
            cores.iter().for_each(|core| remove(core));
        }
    }
}

fn own_memory(heap: &str, core: &Path, objects: u64) {
    let (peak, allowed) = (peak_own_memory(&mut retained(core)), BYTES_PER_OBJECT * objects);
    let what = format!("Memory of `retained`, {heap}");
    let which = format!("{BYTES_PER_OBJECT} bytes an object");
    row(&what, Bytes(peak), Bytes(allowed), &which, Target::AtMostTimes(1.0));
}
