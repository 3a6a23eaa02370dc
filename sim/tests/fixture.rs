//! Fixtures as files: their size, their ELF structure, and the tools that open them.

use std::fs;
use std::path::Path;
use std::process::Command;

use zgc_sim::fixture::{CORE, Error, Fixture, Options, ResolvedReferences};
use zgc_sim::{Layout, Scenario, Step};

fn scenario(layout: Layout) -> Scenario {
    Scenario::new(layout).populate(1000, 30).run_to(Step::Relocate)
}

fn core_with(layout: Layout, change: impl FnOnce(&mut Options)) -> Vec<u8> {
    let mut options = Options::default();
    change(&mut options);
    Fixture::new(&scenario(layout).run().unwrap(), &options).unwrap().core()
}

fn number(core: &[u8], at: u64, bytes: usize) -> u64 {
    core[at as usize..][..bytes].iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte))
}

fn segment_count(core: &[u8]) -> u64 {
    match number(core, 56, 2) {
        0xffff => number(core, number(core, 40, 8) + 44, 4),
        count => count,
    }
}

/// The address, file offset and size of each loadable segment.
fn loads(core: &[u8]) -> Vec<[u64; 3]> {
    let headers = (0..segment_count(core)).map(|index| 64 + 56 * index);
    let loads = headers.filter(|&header| number(core, header, 4) == 1);
    loads.map(|header| [16, 8, 32].map(|member| number(core, header + member, 8))).collect()
}

#[test]
fn a_thousand_objects_take_under_two_mebibytes() {
    for &layout in Layout::ALL {
        let dir = tempfile::tempdir().unwrap();
        scenario(layout).generate(&dir).unwrap();
        let files = fs::read_dir(&dir).unwrap();
        let size: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
        assert!(size < 2 << 20, "{layout}: {size}");
    }
}

#[test]
fn the_core_on_disk_is_the_core_in_memory_on_every_run() {
    for &layout in Layout::ALL {
        let (dir, mut scenario) = (tempfile::tempdir().unwrap(), scenario(layout));
        scenario.fixture.shuffle_offsets = true;
        scenario.generate(&dir).unwrap();
        let in_memory = core_with(layout, |options| options.shuffle_offsets = true);
        assert!(fs::read(dir.path().join(CORE)).unwrap() == in_memory, "{layout}");
    }
}

#[test]
fn a_large_fixture_is_whole_although_several_threads_write_it() {
    let (dir, mut scenario) = (tempfile::tempdir().unwrap(), Scenario::new(Layout::Jdk25));
    scenario.heap.relocate = zgc_sim::Selection::All;
    let scenario = scenario.populate(100_000, 0).collect(zgc_sim::Generation::Young);
    let heap = scenario.generate(&dir).unwrap();
    let fixture = Fixture::new(&heap, &Options::default()).unwrap();
    assert!(fs::read(dir.path().join(CORE)).unwrap() == fixture.core());
    let truth = zgc_sim::Truth::read(&dir).unwrap();
    assert!(truth.forwarding.len() > 1 && truth == fixture.truth());
}

#[test]
fn segments_are_in_order_inside_the_file_and_hold_every_root() {
    for &layout in Layout::ALL {
        let heap = scenario(layout).run().unwrap();
        let fixture = Fixture::new(&heap, &Options::default()).unwrap();
        let (core, truth) = (fixture.core(), fixture.truth());
        let loads = loads(&core);
        assert!(loads.windows(2).all(|pair| pair[0][0] + pair[0][2] <= pair[1][0]));
        assert!(loads.iter().all(|[_, offset, size]| offset + size <= core.len() as u64));
        assert!(!truth.roots.is_empty());
        for root in &truth.roots {
            let [start, offset, _] = loads.iter().rfind(|load| load[0] <= root.slot).unwrap();
            assert_eq!(number(&core, offset + root.slot - start, 8), root.link.raw, "{layout}");
        }
    }
}

#[test]
fn the_three_views_of_a_heap_share_their_bytes() {
    let loads = loads(&core_with(Layout::Jdk17, |_| {}));
    let view = |base: u64| -> Vec<_> {
        let inside = loads.iter().filter(|load| (base..base + (1 << 42)).contains(&load[0]));
        inside.map(|&[address, offset, size]| [address - base, offset, size]).collect()
    };
    assert!(!view(1 << 42).is_empty());
    assert_eq!(view(1 << 42), view(1 << 43));
    assert_eq!(view(1 << 42), view(1 << 44));
}

#[test]
fn the_segment_count_overflows_at_65535() {
    for (count, in_header) in [(65_534, 65_534), (65_535, 0xffff), (70_000, 0xffff)] {
        let core = core_with(Layout::Jdk25, |options| options.min_segments = count);
        assert_eq!((number(&core, 56, 2), segment_count(&core)), (in_header, count.into()));
    }
    let mut options = Options::default();
    options.min_segments = u32::MAX;
    let heap = Scenario::default().run().unwrap();
    assert!(matches!(Fixture::new(&heap, &options), Err(Error::TooManySegments(_))));
}

#[test]
fn each_option_changes_the_core() {
    let changes: [fn(&mut Options); 4] = [
        |options| options.shuffle_offsets = true,
        |options| options.walkable = true,
        |options| options.vm_release = Some("17.0.1+1".to_owned()),
        |options| options.resolved_references = ResolvedReferences::Pool,
    ];
    let plain = core_with(Layout::Jdk17, |_| {});
    for (index, change) in changes.into_iter().enumerate() {
        assert!(core_with(Layout::Jdk17, change) != plain, "option {index}");
    }
}

#[test]
fn only_a_fixture_is_replaced() {
    let heap = Scenario::default().run().unwrap();
    let fixture = Fixture::new(&heap, &Options::default()).unwrap();
    let (ours, theirs) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    fixture.write(&ours).unwrap();
    fixture.write(&ours).unwrap();
    for (dir, file) in [(&ours, "notes.txt"), (&theirs, CORE)] {
        fs::write(dir.path().join(file), "precious").unwrap();
        assert!(matches!(fixture.write(dir), Err(Error::NotOurs(_))));
        assert_eq!(fs::read(dir.path().join(file)).unwrap(), b"precious");
    }
}

/// Runs a tool that must succeed without a warning, and gives what it printed.
fn run(dir: &Path, tool: &str, arguments: &[&str]) -> String {
    let output = Command::new(tool).args(arguments).current_dir(dir).output().expect(tool);
    assert!(output.status.success(), "{output:?}");
    // gdb says the same of a real core: the heap's file has no name on disk.
    let warnings = String::from_utf8_lossy(&output.stderr);
    assert!(warnings.trim().lines().all(|line| line.contains("memfd:java_heap")), "{warnings}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}

#[test]
#[ignore = "needs readelf and gdb"]
fn readelf_and_gdb_open_every_layout() {
    for &layout in Layout::ALL {
        let dir = tempfile::tempdir().unwrap();
        scenario(layout).generate(&dir).unwrap();
        let headers = run(dir.path(), "readelf", &["-a", CORE, "java", "libjvm.so", "ld.so"]);
        assert!(headers.contains("NT_FILE") && headers.contains("Build ID"), "{headers}");
        let stride = "print *(long*)&gHotSpotVMStructEntryArrayStride";
        let session = run(dir.path(), "gdb", &["-nx", "-batch", "-ex", stride, "java", CORE]);
        assert!(session.ends_with("$1 = 48\n"), "{session}");
    }
}

#[test]
#[ignore = "needs gdb-multiarch"]
fn gdb_opens_a_fixture_of_aarch64() {
    let dir = tempfile::tempdir().unwrap();
    zgc_sim::scenario::find("signed-returns").unwrap().scenario.generate(&dir).unwrap();
    let stride = "print *(long*)&gHotSpotVMStructEntryArrayStride";
    let script = ["x/2i $pc-4", "info registers pauth_cmask", stride].map(|line| ["-ex", line]);
    let arguments = [&["-nx", "-batch"], script.as_flattened(), &["java", CORE]].concat();
    let session = run(dir.path(), "gdb-multiarch", &arguments);
    for phrase in ["svc", "0x7f000000000000", "$1 = 48"] {
        assert!(session.contains(phrase), "{session}");
    }
}
