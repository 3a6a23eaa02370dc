//! Cores as people have them, made from fixtures: compressed, filtered, moved and cut short.

use std::fs;
use std::io::Write;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::{Path, PathBuf};

use pretty_assertions::assert_eq;
use tempfile::TempDir;
use zgc_agent::report::{Report, Section};
use zgc_agent::{DamageKind, Error, Jvm, Options};
use zgc_sim::{Layout, Scenario, Step};

const PT_LOAD: u32 = 1;
const PT_NOTE: u32 = 4;
const HEAP: Range<u64> = 1 << 42..1 << 45;

fn scenario() -> Scenario {
    Scenario::new(Layout::Jdk25).populate(200, 30).run_to(Step::Relocate)
}

/// A fixture, the bytes of its core, and the report of that core as it is.
struct Original {
    dir: TempDir,
    core: Vec<u8>,
    report: Report,
}

impl Original {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        scenario().generate(&dir).unwrap();
        let report = report(&dir.path().join("core"), &Options::default()).unwrap();
        assert_eq!(report.problems, []);
        Self { core: fs::read(dir.path().join("core")).unwrap(), dir, report }
    }

    /// The core with `change` made to each program header for which `is_chosen(type, address, flags)`.
    fn with_headers(
        &self,
        is_chosen: impl Fn(u32, u64, u32) -> bool,
        change: impl Fn(&mut [u8]),
    ) -> Vec<u8> {
        let mut core = self.core.clone();
        let count = usize::from(u16::from_le_bytes([core[56], core[57]]));
        for header in core[64..].chunks_mut(56).take(count) {
            let word = |at: usize| u64::from_le_bytes(header[at..at + 8].try_into().unwrap());
            if is_chosen(word(0) as u32, word(16), (word(0) >> 32) as u32) {
                change(header);
            }
        }
        assert!(core != self.core);
        core
    }

    /// As the kernel writes it under a `coredump_filter` without file-backed mappings.
    fn without_read_only_pages(&self) -> Vec<u8> {
        let libraries = 0x7f40_0000_0000..u64::MAX;
        let is_text = |kind, address, flags| {
            kind == PT_LOAD && libraries.contains(&address) && flags & 2 == 0
        };
        self.with_headers(is_text, |header| header[32..40].copy_from_slice(&4096u64.to_le_bytes()))
    }
}

fn report(core: &Path, options: &Options) -> Result<Report, Error> {
    Jvm::open_with(core, options)?.report(Section::ALL)
}

/// Puts `bytes` in a folder of their own, under a name that says nothing.
fn elsewhere(bytes: &[u8]) -> (TempDir, PathBuf) {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("upload.dat");
    fs::write(&path, bytes).unwrap();
    (dir, path)
}

fn report_of(bytes: &[u8]) -> Result<Report, Error> {
    report(&elsewhere(bytes).1, &Options::default())
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

fn lz4(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = lz4_flex::frame::FrameEncoder::new(Vec::new());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// What `verify` says, whether or not the damage is fatal.
fn damage_of(bytes: &[u8]) -> Vec<(DamageKind, String)> {
    let log = match Jvm::open(elsewhere(bytes).1).and_then(|jvm| jvm.verify()) {
        Ok(log) | Err(Error::Damaged(log)) => log,
        Err(other) => panic!("{other}"),
    };
    log.iter().map(|damage| (damage.kind(), damage.message().to_owned())).collect()
}

#[test]
fn a_compressed_core_reads_the_same_in_one_frame_or_several() {
    let original = Original::new();
    let (head, tail) = original.core.split_at(100_001);
    for compress in [gzip, zstd, lz4] {
        assert_eq!(report_of(&compress(&original.core)).unwrap(), original.report);
        assert_eq!(report_of(&[compress(head), compress(tail)].concat()).unwrap(), original.report);
    }
}

#[test]
fn a_compressed_core_that_breaks_off_is_called_truncated() {
    let original = Original::new();
    for compress in [gzip, zstd, lz4] {
        let compressed = compress(&original.core);
        let damage = damage_of(&compressed[..compressed.len() * 9 / 10]);
        assert_eq!(damage[0].0, DamageKind::Truncated, "{damage:?}");
    }
}

#[test]
fn a_truncated_core_gives_both_sizes_and_the_setting() {
    let core = Original::new().core;
    let kept = core.len() - 8192;
    let (kind, message) = &damage_of(&core[..kept])[0];
    assert_eq!(*kind, DamageKind::Truncated);
    assert!(
        message.contains(&format!("should have {} bytes but has {kept}", core.len())),
        "{message}"
    );
    assert!(message.contains("ulimit -c"), "{message}");
}

#[test]
fn the_segment_count_is_read_on_both_sides_of_its_limit() {
    let original = Original::new();
    for segments in [65_534, 65_535, 65_536] {
        let mut scenario = scenario();
        scenario.fixture.min_segments = segments;
        scenario.generate(&original.dir).unwrap();
        let found = report(&original.dir.path().join("core"), &Options::default());
        assert_eq!(found.unwrap(), original.report, "{segments}");
    }
}

#[test]
fn libjvm_is_found_without_the_list_of_files() {
    let original = Original::new();
    let core = original.with_headers(|kind, _, _| kind == PT_NOTE, |header| header.fill(0));
    assert_eq!(report_of(&core).unwrap(), original.report);
}

#[test]
fn missing_pages_of_libjvm_come_from_beside_the_core_or_from_the_jdk() {
    let original = Original::new();
    let library = fs::read(original.dir.path().join("libjvm.so")).unwrap();
    let (dir, core) = elsewhere(&original.without_read_only_pages());
    let error = report(&core, &Options::default()).unwrap_err();
    assert!(error.to_string().contains("--jdk"), "{error}");

    let jdk = tempfile::tempdir().unwrap();
    fs::create_dir_all(jdk.path().join("lib/server")).unwrap();
    fs::write(jdk.path().join("lib/server/libjvm.so"), &library).unwrap();
    assert_eq!(report(&core, &Options::default().jdk(jdk.path())).unwrap(), original.report);

    fs::write(dir.path().join("libjvm.so"), &library).unwrap();
    assert_eq!(report(&core, &Options::default()).unwrap(), original.report);
}

#[test]
fn another_libjvm_is_never_trusted() {
    let other = tempfile::tempdir().unwrap();
    Scenario::new(Layout::Jdk21).generate(&other).unwrap();
    let (dir, core) = elsewhere(&Original::new().without_read_only_pages());
    fs::copy(other.path().join("libjvm.so"), dir.path().join("libjvm.so")).unwrap();
    let error = report(&core, &Options::default()).unwrap_err();
    assert!(error.to_string().contains("a different build"), "{error}");
}

#[test]
fn a_core_without_the_heap_still_has_pages_and_names_the_filter() {
    let original = Original::new();
    let is_heap = |kind, address, _| kind == PT_LOAD && HEAP.contains(&address);
    let core = original.with_headers(is_heap, |header| header[32..40].fill(0));
    let jvm = Jvm::from_bytes(core, &Options::default()).unwrap();
    assert_eq!(jvm.report(&[Section::Pages]).unwrap().pages, original.report.pages);
    assert!(jvm.live_set().unwrap_err().to_string().contains("coredump_filter"));
}

#[test]
fn the_number_of_workers_changes_nothing() {
    // Large enough that every worker is started, and moving, so that most pointers are stale.
    let source = "ops = [{ op = 'populate', objects = 400_000, garbage = 30, graph = 'nodes' },
                         { op = 'run-to', step = 'relocate' }]\n[heap]\nrelocate = 'all'";
    let dir = tempfile::tempdir().unwrap();
    Scenario::from_toml(source).unwrap().generate(&dir).unwrap();
    assert!(fs::metadata(dir.path().join("core")).unwrap().len() > 16 << 20);
    let live_set = |jobs| {
        let options = Options::default().jobs(NonZeroUsize::new(jobs).unwrap());
        let jvm = Jvm::open_with(dir.path().join("core"), &options).unwrap();
        let live = jvm.live_set().unwrap();
        assert!(live.damage().is_empty());
        (live.histogram(), live.addresses().collect::<Vec<_>>())
    };
    let alone = live_set(1);
    assert!(alone.1.len() > 250_000);
    assert!([2, 4].iter().all(|&jobs| live_set(jobs) == alone));
}

#[test]
fn a_hierarchy_thousands_deep_needs_no_recursion() {
    let classes =
        (1..5000).map(|n| format!("{{ op = 'class', name = 'C{n}', extends = 'C{}' }},", n - 1));
    let source = format!(
        "ops = [{{ op = 'class', name = 'C0', fields = ['Object next'] }}, {}
                {{ op = 'new', class = 'C4999', hold = 'jni-global' }}]",
        classes.collect::<String>()
    );
    let dir = tempfile::tempdir().unwrap();
    Scenario::from_toml(&source).unwrap().generate(&dir).unwrap();
    let small_stack = std::thread::Builder::new().stack_size(128 << 10);
    let decode = move || report(&dir.path().join("core"), &Options::default()).unwrap();
    let report = small_stack.spawn(decode).unwrap().join().unwrap();
    assert_eq!(report.problems, []);
    let deepest = report.classes.unwrap().into_iter().find(|class| class.name == "C4999").unwrap();
    assert_eq!(deepest.fields[0].holder, "C0");
}
