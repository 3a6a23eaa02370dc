//! The rows that hold `histo` and `hprof` to other tools, and to the least that their work can take.

use std::fs;
use std::process::Command;
use std::time::Duration;

use crate::Bench;
use crate::measure::{
    remove, time, time_command, time_passing_write, time_plain_read, time_plain_write,
};
use crate::reading::{Walk, totals};
use crate::support::{Jvm, Launch, run};
use crate::table::{Figure::Bytes, Target, row};

/// The usual heap comes first.
const SHAPES: [(&str, &str); 3] = [("random", "a list"), ("trees", "64 trees"), ("javac", "javac")];
const LIVE: &str = "the live JVM, less the start of jcmd";

fn jcmd(bench: &Bench, jvm: &Jvm, arguments: &[&str]) -> Duration {
    let time = time(|| jvm.jcmd(arguments));
    remove(&bench.dump());
    time
}

pub fn against_the_live_jvm(bench: &Bench) {
    for (shape, name) in SHAPES {
        let (core, dump) = (bench.core(shape, bench.objects), bench.dump());
        let jvm = bench.start(shape, bench.objects);
        let [histo, hprof, start, live_histo, live_dump] = bench.medians([
            &mut || Walk::Histo.time(bench, &core),
            &mut || Walk::Hprof.time(bench, &core),
            &mut || jcmd(bench, &jvm, &["VM.uptime"]),
            &mut || jcmd(bench, &jvm, &["GC.class_histogram", "-all"]),
            &mut || jcmd(bench, &jvm, &["GC.heap_dump", "-all", dump.to_str().unwrap()]),
        ]);
        let [live_histo, live_dump] = [live_histo, live_dump].map(|it| it.saturating_sub(start));
        row(&format!("`histo`, {name}"), histo, live_histo, LIVE, Target::TimesFaster(10.0));
        row(&format!("`hprof`, {name}"), hprof, live_dump, LIVE, Target::TimesFaster(1.0));
    }
}

pub fn against_the_floor(bench: &Bench) {
    let (plain, copy) = (bench.folder.join("plain"), bench.folder.join("copy"));
    let mut cores = SHAPES.map(|(shape, name)| (bench.core(shape, bench.objects), name)).to_vec();
    cores.push((bench.start("random", bench.objects).abort(), "a list, from the kernel"));
    for (core, name) in cores {
        let used = totals(&core).used.0;
        time_plain_write(&plain, &vec![1; used as usize]);
        run(&mut Walk::Hprof.command(bench, &core));
        let dump = fs::read(bench.dump()).unwrap();
        remove(&bench.dump());
        _ = [&plain, &core].map(|path| fs::File::open(path).unwrap().sync_all().unwrap());
        let [histo, hprof, read, write] = bench.medians([
            &mut || Walk::Histo.time(bench, &core),
            &mut || Walk::Hprof.time(bench, &core),
            &mut || time_plain_read(&plain),
            &mut || time_passing_write(&copy, &dump),
        ]);
        let which = format!("one read of {}, the used heap", Bytes(used));
        row(&format!("`histo`, {name}"), histo, read, &which, Target::AtMostTimes(6.0));
        let which = format!("that read, and a write of {}", Bytes(dump.len() as u64));
        row(&format!("`hprof`, {name}"), hprof, read + write, &which, Target::AtMostTimes(2.0));
    }
    remove(&plain);
}

pub fn a_crowd_of_classes_and_threads(bench: &Bench) {
    let (core, jvm) = (bench.core("crowd", bench.objects), bench.start("crowd", bench.objects));
    let [ours, start, live] = bench.medians([
        &mut || Walk::Histo.time(bench, &core),
        &mut || jcmd(bench, &jvm, &["VM.uptime"]),
        &mut || jcmd(bench, &jvm, &["GC.class_histogram", "-all"]),
    ]);
    let what = "`histo`, 20,000 classes, 2,000 threads and 100,000 virtual ones";
    row(what, ours, live.saturating_sub(start), LIVE, Target::TimesFaster(1.0));
    remove(&core);
}

pub fn against_jhsdb(bench: &Bench) {
    // javac needs the JDK's sources, which Debian keeps in another package.
    for (shape, name) in &SHAPES[..2] {
        let core = bench.core(shape, bench.objects);
        let launch =
            Launch { collector: "-XX:+UseG1GC", ..bench.launch("jdk17", shape, bench.objects) };
        let g1_core = launch.start(&bench.folder).snapshot("g1.core");
        // With its own defaults: the flags that make other tools start quickly would slow it.
        let mut jhsdb = Command::new(launch.jdk.home.join("bin/jhsdb"));
        jhsdb.args(["jmap", "--histo", "--exe"]).arg(launch.jdk.home.join("bin/java"));
        let theirs = time_command(jhsdb.arg("--core").arg(&g1_core));
        let ours = bench.median(|| Walk::Histo.time(bench, &core));
        let which = "jhsdb of JDK 17, on a G1 core";
        row(&format!("`histo`, {name}"), ours, theirs, which, Target::TimesFaster(200.0));
        remove(&g1_core);
    }
}
