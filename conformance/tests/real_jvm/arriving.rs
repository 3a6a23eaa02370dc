//! Cores as people really have them: each gives the right answer, or the cause and the next step.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::support::{Config, Histogram, Idle, Jdk, Jvm, Launch};
use crate::support::{
    agent, agent_program, copy_of, gdb, idle, kernel_core, on_each, run, scratch,
};

/// Keeps the cores that the kernel and gdb write small, as they write every zero.
const SMALL: &[&str] =
    &["-Xmx48m", "-XX:CompressedClassSpaceSize=16m", "-XX:ReservedCodeCacheSize=16m"];
const NODES: u64 = 1000;

fn settled(launch: Launch, folder: &Path) -> (Jvm, Histogram) {
    let jvm = launch.flags(SMALL).start(folder);
    jvm.perform("settle");
    let histogram = jvm.histogram();
    (jvm, histogram)
}

fn filtered_core(launch: Launch, folder: &Path, filter: &str) -> (PathBuf, Histogram) {
    let (jvm, histogram) = settled(launch, folder);
    fs::write(format!("/proc/{}/coredump_filter", jvm.id()), filter).unwrap();
    (jvm.abort(), histogram)
}

#[track_caller]
fn assert_reads(core: &Path, arguments: &[&str], expected: &Histogram) {
    agent("histo", core, arguments).histogram().assert_equals(expected, core);
}

on_each!(compressed: jdk25);
fn compressed(config: Config) {
    let Idle { core, histogram, .. } = idle(config);
    let upload = scratch("compressed").join("upload.bin");
    for (program, fastest) in [("gzip", "-1"), ("zstd", "-1"), ("lz4", "-1"), ("xz", "-0")] {
        let mut compress = Command::new(program);
        compress.args([fastest, "-c"]).stdin(File::open(core).unwrap());
        run(compress.stdout(File::create(&upload).unwrap()));
        assert_reads(&upload, &[], histogram);
    }
}

on_each!(written_by_gcore: jdk25);
fn written_by_gcore(config: Config) {
    let folder = scratch("gcore");
    let (jvm, histogram) = settled(Launch::new(config, NODES), &folder);
    run(gdb(&["gcore core"]).arg(format!("--pid={}", jvm.id())).current_dir(&folder));
    assert_reads(&folder.join("core"), &[], &histogram);
    agent("verify", &folder.join("core"), &[]).clean();
    fs::remove_dir_all(folder).unwrap();
}

on_each!(with_more_than_65535_segments: jdk25);
fn with_more_than_65535_segments(config: Config) {
    let Idle { core, histogram, .. } = idle(config);
    let copy = copy_of(core, &scratch("segments"));
    assert!(split_segments_into_pages(&copy) > 65_535);
    assert_reads(&copy, &[], histogram);
}

/// Gives each stored page a segment of its own, since a real JVM gets that many only after a
/// change to `vm.max_map_count`. Returns their number.
fn split_segments_into_pages(core: &Path) -> usize {
    const PAGE: u64 = 4096;
    const PT_LOAD: u32 = 1;
    let (e_phoff, e_shoff, e_phnum, sh_info) = (32, 40, 56, 44);
    let file = File::options().read(true).write(true).open(core).unwrap();
    let word = |position| {
        let mut bytes = [0; 8];
        file.read_exact_at(&mut bytes, position).unwrap();
        u64::from_le_bytes(bytes)
    };
    let mut headers = Vec::new();
    for index in 0..word(e_phnum) & 0xffff {
        let header: [u64; 7] =
            std::array::from_fn(|i| word(word(e_phoff) + index * 56 + 8 * i as u64));
        let [kind, offset, address, _, stored, ..] = header;
        if kind as u32 != PT_LOAD || stored == 0 {
            headers.push(header);
            continue;
        }
        let pages = (0..stored).step_by(PAGE as usize);
        headers.extend(pages.map(|at| [kind, offset + at, address + at, 0, PAGE, PAGE, PAGE]));
    }
    let mut tail = vec![0; 64];
    tail[sh_info..][..4].copy_from_slice(&(headers.len() as u32).to_le_bytes());
    tail.extend(headers.iter().flatten().flat_map(|word| word.to_le_bytes()));
    let end = file.metadata().unwrap().len();
    file.write_all_at(&tail, end).unwrap();
    file.write_all_at(&(end + 64).to_le_bytes(), e_phoff).unwrap();
    file.write_all_at(&end.to_le_bytes(), e_shoff).unwrap();
    // PN_XNUM, and one section header of 64 bytes.
    file.write_all_at(&[0xff, 0xff, 64, 0, 1, 0], e_phnum).unwrap();
    headers.len()
}

on_each!(from_another_machine: jdk25);
fn from_another_machine(config: Config) {
    let folder = scratch("another-machine");
    let jdk = config.jdk().copy_to(&folder.join("jdk"));
    let (jvm, histogram) =
        settled(Launch { jdk: jdk.clone(), ..Launch::new(config, NODES) }, &folder);
    let cores = [jvm.snapshot("snapshot"), jvm.abort()];
    // These cores hold the library, so whatever is at its path now is beside the point.
    fs::copy(Jdk::of(24).libjvm(), jdk.libjvm()).unwrap();
    cores.iter().for_each(|core| assert_reads(core, &[], &histogram));
    fs::remove_dir_all(jdk.home).unwrap();
    cores.iter().for_each(|core| assert_reads(core, &[], &histogram));
    fs::remove_dir_all(folder).unwrap();
}

on_each!(without_the_read_only_pages_of_libjvm: jdk17, jdk25);
fn without_the_read_only_pages_of_libjvm(config: Config) {
    let folder = scratch(&format!("no-libjvm-{}", config.name));
    let (original, other) = (config.jdk(), Jdk::of(24));
    let jdk = original.copy_to(&folder.join("jdk"));
    let launch = Launch { jdk: jdk.clone(), ..Launch::new(config, NODES) };
    let (core, histogram) = filtered_core(launch, &folder, "0x33");
    assert_reads(&core, &[], &histogram);

    let refused = |arguments: &[&str]| {
        agent("histo", &core, arguments).assert_says(&[2], &["libjvm.so", "--jdk"]);
    };
    fs::copy(other.libjvm(), jdk.libjvm()).unwrap();
    refused(&[]);
    assert_reads(&core, &["--jdk", original.home.to_str().unwrap()], &histogram);
    fs::remove_file(jdk.libjvm()).unwrap();
    refused(&[]);
    refused(&["--jdk", other.home.to_str().unwrap()]);
    fs::copy(original.libjvm(), folder.join("libjvm.so")).unwrap();
    assert_reads(&core, &[], &histogram);
    fs::remove_dir_all(folder).unwrap();
}

on_each!(without_the_heap: jdk17, jdk25);
fn without_the_heap(config: Config) {
    let folder = scratch(&format!("no-heap-{}", config.name));
    let (core, _) = filtered_core(Launch::new(config, NODES), &folder, "0x3d");
    agent("histo", &core, &[]).assert_says(&[1, 2], &["heap", "coredump_filter"]);
    fs::remove_dir_all(folder).unwrap();
}

on_each!(truncated: jdk25);
fn truncated(config: Config) {
    let folder = scratch("truncated");
    let core = settled(Launch::new(config, NODES), &folder).0.abort();
    let whole = fs::metadata(&core).unwrap().len();
    for length in [whole - (64 << 10), whole / 2, 1 << 20] {
        File::options().write(true).open(&core).unwrap().set_len(length).unwrap();
        let sizes = [whole.to_string(), length.to_string()];
        agent("histo", &core, &[]).assert_says(&[1, 2], &[&sizes[0], &sizes[1], "ulimit -c"]);
    }
}

on_each!(crashed_in_native_code: jdk17, jdk25);
fn crashed_in_native_code(config: Config) {
    crash(config, "segfault", "SIGSEGV");
}

on_each!(crashed_out_of_memory: jdk17, jdk25);
fn crashed_out_of_memory(config: Config) {
    crash(config, "exhaust", "OutOfMemory");
}

fn crash(config: Config, command: &str, cause: &str) {
    let folder = scratch(&format!("{command}-{}", config.name));
    let flags = ["-XX:+CrashOnOutOfMemoryError", "-XX:ErrorFile=hs_err.log"];
    // Not settled: running out of memory would clear the references that this adds.
    let jvm = Launch::new(config, NODES).flags(SMALL).flags(&flags).start(&folder);
    let expected = jvm.histogram().workload();
    jvm.send(command);
    let core = jvm.await_core();
    let log = folder.join("hs_err.log");
    assert!(String::from_utf8_lossy(&fs::read(&log).unwrap()).contains(cause));

    agent("histo", &core, &[]).histogram().workload().assert_equals(&expected, &core);
    agent("verify", &core, &[]).clean();
    agent("histo", &log, &[]).assert_says(&[2], &["hs_err", "not a core"]);
    fs::remove_dir_all(folder).unwrap();
}

on_each!(still_starting: jdk17, jdk25);
fn still_starting(config: Config) {
    // No flags yet; no heap; a heap but no classes; classes but no objects; only the main thread.
    let stages = [
        "JNI_CreateJavaVM",
        "universe_init",
        "Universe::genesis",
        "javaClasses_init",
        "JVM_StartThread",
    ];
    for (index, function) in stages.into_iter().enumerate() {
        let folder = scratch(&format!("starting-{index}-{}", config.name));
        let script =
            [&format!("break {function}"), "run", "delete", "queue-signal SIGABRT", "detach"];
        Launch::new(config, NODES).flags(SMALL).debug(&folder, &script, "");
        let answer = agent("histo", &kernel_core(&folder), &[]);
        if index < 2 || answer.status != Some(0) {
            answer.assert_says(&[1, 2], &["still starting"]);
        }
        fs::remove_dir_all(folder).unwrap();
    }
}

on_each!(of_another_collector: jdk11, jdk25);
fn of_another_collector(config: Config) {
    let folder = scratch(&format!("collectors-{}", config.name));
    let collectors = [
        ("-XX:+UseG1GC", "G1"),
        ("-XX:+UseParallelGC", "Parallel"),
        ("-XX:+UseSerialGC", "Serial"),
        ("-XX:+UseShenandoahGC", "Shenandoah"),
    ];
    // Builds of 11 need not have Shenandoah.
    for &(collector, name) in &collectors[..if config.release == 11 { 3 } else { 4 }] {
        let jvm = Launch { collector, ..Launch::new(config, NODES) }.start(&folder);
        agent("histo", &jvm.snapshot("core"), &[]).assert_says(&[2], &[name, "not ZGC"]);
    }
}

on_each!(a_heap_dump_is_no_core: jdk25);
fn a_heap_dump_is_no_core(config: Config) {
    agent("histo", &idle(config).hprof, &[]).assert_says(&[2], &["HPROF", "not a core"]);
}

#[test]
#[ignore = "needs the right to trace a process"]
fn of_a_program_that_is_no_jvm() {
    let core = scratch("cat").join("core");
    let mut cat = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    run(Command::new(agent_program()).args(["snapshot", &cat.id().to_string(), "-o"]).arg(&core));
    cat.wait().unwrap();
    agent("histo", &core, &[]).assert_says(&[2], &["cat", "not of a HotSpot JVM"]);
}
