//! Cores of a JVM at rest, against the JVM's own answers.

use std::fs;
use std::process::Command;

use crate::support::{Config, Idle, Launch, agent, gdb, idle, on_each, run, scratch, tables};

on_each!(histogram_equals_jcmd);
fn histogram_equals_jcmd(config: Config) {
    let Idle { core, histogram, .. } = idle(config);
    agent("histo", core, &[]).histogram().assert_equals(histogram, core);

    // Equality proves little unless the workload held what it was meant to.
    assert_eq!(histogram.instances("workload.Node"), Idle::NODES);
    for holder in ["InInterpretedFrame", "InCompiledFrame", "InInlinedFrame", "InThreadLocal"] {
        assert_eq!(histogram.instances(&format!("workload.Holders${holder}")), 100, "{holder}");
    }
    for holder in ["InParkedThread", "InMountedThread"] {
        let held = histogram.instances(&format!("workload.VirtualThreads${holder}"));
        assert_eq!(held > 0, config.release >= 21, "{holder}");
    }
}

on_each!(any_number_of_jobs_agrees: jdk25);
fn any_number_of_jobs_agrees(config: Config) {
    let histo = |jobs| agent("histo", &idle(config).core, &["--jobs", jobs]).clean();
    assert_eq!(histo("1"), histo("7"));
}

on_each!(verify_finds_nothing);
fn verify_finds_nothing(config: Config) {
    agent("verify", &idle(config).core, &[]).clean();
}

on_each!(kernel_core_equals_jcmd: jdk11, jdk17, jdk21z, jdk25; and newer, jdk21x, jdk24);
fn kernel_core_equals_jcmd(config: Config) {
    let folder = scratch(&format!("kernel-{}", config.name));
    // The kernel writes the whole heap out, once for each view.
    let jvm = Launch::new(config, Idle::NODES).flags(&["-Xmx128m"]).start(&folder);
    jvm.perform("settle");
    let expected = jvm.histogram();
    let core = jvm.abort();
    agent("histo", &core, &[]).histogram().assert_equals(&expected, &core);
    agent("verify", &core, &[]).clean();
    fs::remove_file(core).unwrap();
}

// Its forwarding maps were never touched, and the kernel leaves such memory out.
on_each!(kernel_core_before_any_collection: jdk17, jdk21z, jdk25);
fn kernel_core_before_any_collection(config: Config) {
    let folder = scratch(&format!("uncollected-{}", config.name));
    let program = ["workload.Graph", "list", "1000"].map(String::from).into();
    let jvm = Launch { program, ..Launch::new(config, 0) }.flags(&["-Xmx128m"]).start(&folder);
    let expected = jvm.histogram();
    let core = jvm.abort();
    assert!(tables(&core).is_empty());
    agent("histo", &core, &[]).histogram().assert_equals(&expected, &core);
    agent("verify", &core, &[]).clean();
    fs::remove_dir_all(folder).unwrap();
}

on_each!(javac_at_work_equals_jcmd: jdk11, jdk17, jdk21z, jdk25; and newer, jdk21x, jdk24);
fn javac_at_work_equals_jcmd(config: Config) {
    let folder = scratch(&format!("javac-{}", config.name));
    // Compiling in the foreground with C2 would take most of a minute.
    let launch = Launch::new(config, 0).flags(&["-XX:TieredStopAtLevel=1"]);
    let jvm = Launch { program: vec!["workload.Compile".into()], ..launch }.start(&folder);
    jvm.perform("collect");
    let core = jvm.snapshot("core");
    let expected = jvm.histogram();
    agent("histo", &core, &[]).histogram().assert_equals(&expected, &core);
    agent("verify", &core, &[]).clean();
}

on_each!(summary_equals_jhsdb: jdk17, jdk21x, jdk21z, jdk24, jdk25);
fn summary_equals_jhsdb(config: Config) {
    let (core, jdk) = (&idle(config).core, config.jdk());
    let mut jhsdb = jdk.tool("jhsdb");
    jhsdb.args(["jmap", "--heap", "--exe"]).arg(jdk.home.join("bin/java")).arg("--core").arg(core);
    let totals = |text: String| {
        let totals = text.lines().find_map(|line| line.split_once("Heap ")?.1.split_once("used "));
        totals.unwrap_or_else(|| panic!("no totals in\n{text}")).1.trim().to_owned()
    };
    assert_eq!(totals(agent("summary", core, &[]).clean()), totals(run(&mut jhsdb)));
}

on_each!(a_stripped_libjvm_will_do: jdk11, jdk17, jdk21x, jdk25);
fn a_stripped_libjvm_will_do(config: Config) {
    let folder = scratch(&format!("stripped-{}", config.name));
    let jdk = config.jdk().copy_to(&folder.join("jdk"));
    run(Command::new("strip").arg("--strip-all").arg(jdk.libjvm()));
    assert!(!run(Command::new("readelf").arg("-S").arg(jdk.libjvm())).contains(".symtab"));

    let jvm = Launch { jdk, ..Launch::new(config, Idle::NODES) }.start(&folder);
    jvm.perform("settle");
    let core = jvm.snapshot("core");
    let expected = jvm.histogram();
    agent("histo", &core, &[]).histogram().assert_equals(&expected, &core);
    fs::remove_dir_all(folder).unwrap();
}

on_each!(gdb_opens_a_snapshot: jdk11, jdk25);
fn gdb_opens_a_snapshot(config: Config) {
    let mut gdb = gdb(&["thread apply all bt"]);
    let stacks = run(gdb.arg(config.jdk().home.join("bin/java")).arg(&idle(config).core));
    for function in ["JLI_Launch", "VMThread::run", "Unsafe_Park"] {
        assert!(stacks.contains(function), "no {function} in\n{stacks}");
    }
}
