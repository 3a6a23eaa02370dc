//! HPROF.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::num::NonZeroUsize;

use pretty_assertions::assert_eq;
use zgc_agent::{DumpSummary, Jvm, Options};
use zgc_sim::fault::Fault;
use zgc_sim::fixture::Fixture;
use zgc_sim::{Layout, Scenario, Size};

use crate::dump_reader::Dump;
use crate::{Sample, busy};

fn write(jvm: &Jvm, gzip: bool) -> (Vec<u8>, DumpSummary) {
    let mut file = Vec::new();
    let summary = jvm.heap_dump().unwrap().gzip(gzip).write(&mut file, |_| {}).unwrap();
    assert_eq!(summary.file_bytes, file.len() as u64);
    (file, summary)
}

/// The dump of `sample`, once it is known to have just the truth's objects and references.
fn true_dump(sample: &Sample) -> Dump {
    let (file, summary) = write(&sample.jvm(), false);
    assert!(summary.damage.is_empty(), "{:?}", summary.damage);
    let dump = Dump::read(&file);
    assert!(dump.order.is_sorted());
    assert_eq!(dump.objects.len(), sample.truth.objects.len());
    for object in &sample.truth.objects {
        let expected = object.references.iter().map(|reference| reference.link.object);
        let expected: BTreeSet<_> = expected.collect();
        let found: BTreeSet<_> = dump.objects[&object.address].iter().copied().collect();
        // A class also names its loader and its resolved references.
        assert!(found == expected || object.mirror_of.is_some() && found.is_superset(&expected));
    }
    dump
}

#[test]
fn has_every_object_and_reference_of_the_truth() {
    for &layout in Layout::ALL {
        let sample = Sample::new(&busy(layout));
        let dump = true_dump(&sample);
        const JAVA_FRAME: u64 = 0x03;
        assert!(dump.roots.contains(&(JAVA_FRAME, sample.address("order").0)));
        assert!(dump.frames.contains(&("ship".to_owned(), 7)));
    }
}

#[test]
fn stale_pointers_get_their_ids_across_the_ends_of_blocks() {
    let sample = Sample::of_toml(
        r#"
        ops = [
          { op = "populate", objects = 30_001, graph = "nodes" },
          { op = "populate", objects = 40_001, graph = "array" },
          { op = "collect" },
        ]
        heap.relocate = "all"
    "#,
    );
    let references = sample.truth.objects.iter().flat_map(|object| &object.references);
    assert!(references.filter(|it| it.link.points_at != it.link.object).count() > 80_000);
    true_dump(&sample);
}

#[test]
fn a_field_that_the_oop_map_leaves_out_is_no_dangling_id() {
    let scenario = Scenario::new(Layout::Jdk25).object("a", "Node").object("b", "Node");
    let mut sample = Sample::new(&scenario.link("a", "data", "b").root("a"));
    // The offset and count of `next`, `link` and `data`. The map loses the last.
    let map = [16u32, 3].map(u32::to_le_bytes).concat();
    let node = sample.truth.types.iter().find(|class| class.name == "Node").unwrap();
    assert_eq!(node.class.as_ref().unwrap().reference_bitmap, [0b11100]);
    while let Some(at) = sample.core.windows(8).position(|bytes| bytes == map) {
        sample.core[at + 4] = 2;
    }
    let jvm = sample.jvm();
    let live = jvm.live_set().unwrap();
    assert!(live.damage().is_empty() && !live.contains(sample.address("b")));
    let dump = Dump::read(&write(&jvm, false).0);
    assert!(!dump.objects[&sample.address("a").0].contains(&sample.address("b").0));
}

#[test]
fn leaves_no_dangling_id_whatever_the_damage() {
    let mut dumped = 0;
    for layout in [Layout::Jdk17, Layout::Jdk25] {
        let scenario = busy(layout);
        let heap = scenario.run().unwrap();
        let fixture = Fixture::new(&heap, &scenario.fixture).unwrap();
        for (&fault, seed) in Fault::ALL.iter().flat_map(|fault| [(fault, 1), (fault, 2)]) {
            let Ok(damaged) = fixture.damage(&[fault], seed) else { continue };
            let Ok(jvm) = Jvm::from_bytes(damaged.core, &Options::default()) else { continue };
            let Ok(live) = jvm.live_set() else { continue };
            println!("{layout}, {fault}, seed {seed}");
            let dump = Dump::read(&write(&jvm, false).0);
            assert!(live.addresses().all(|object| dump.objects.contains_key(&object.0)));
            dumped += 1;
        }
    }
    assert!(dumped > 2 * Fault::ALL.len(), "only {dumped} cores were sound enough to dump");
}

/// The bodies of a dump's records, which do not show where its segments end.
fn bodies(file: &[u8]) -> Vec<u8> {
    let (mut rest, mut bodies) = (&file[31..], Vec::new());
    while let Some((&[.., a, b, c, d], after)) = rest.split_first_chunk::<9>() {
        let body;
        (body, rest) = after.split_at(u32::from_be_bytes([a, b, c, d]) as usize);
        bodies.extend(body);
    }
    bodies
}

/// Any damage makes the writer check each reference, and so keeps it off its quick way.
#[test]
fn damage_elsewhere_changes_no_value() {
    for layout in [Layout::Jdk11, Layout::Jdk25, Layout::Jdk28] {
        let scenario = busy(layout).populate(3000, 0);
        let heap = scenario.run().unwrap();
        let fixture = Fixture::new(&heap, &scenario.fixture).unwrap();
        let damaged = fixture.damage(&[Fault::OverlappingSegments], 1).unwrap().core;
        let [(quick, clean), (checked, doubtful)] = [fixture.core(), damaged]
            .map(|core| write(&Jvm::from_bytes(core, &Options::default()).unwrap(), false));
        assert!(clean.damage.is_empty() && !doubtful.damage.is_empty());
        assert!(bodies(&quick) == bodies(&checked), "{layout}");
    }
}

#[test]
fn is_the_same_for_any_number_of_jobs_and_under_gzip() {
    // Enough for several threads, with arrays both smaller and larger than a block.
    let scenario = Scenario::new(Layout::Jdk25).populate(10_000, 0);
    let scenario =
        scenario.array("objects", "Object[]", 300_000).link("objects", 299_999, "objects");
    let sample =
        Sample::new(&scenario.root("objects").array("ints", "int[]", 900_001).root("ints"));
    let with = |jobs, gzip| {
        let options = Options::default().jobs(NonZeroUsize::new(jobs).unwrap());
        write(&Jvm::from_bytes(sample.core.clone(), &options).unwrap(), gzip).0
    };
    let (plain, packed) = (with(1, false), with(1, true));
    assert_eq!(Dump::read(&plain).objects.len(), sample.truth.objects.len());
    assert!(with(3, false) == plain && with(3, true) == packed);
    let mut unpacked = Vec::new();
    flate2::read::MultiGzDecoder::new(&packed[..]).read_to_end(&mut unpacked).unwrap();
    assert!(unpacked == plain);
}

/// Keeps the start of each record, and forgets the rest.
#[derive(Default)]
struct Records {
    /// Each one's length, and its tag, time, length and first bytes.
    starts: Vec<(u64, Vec<u8>)>,
    /// Bytes still to come of the file's header or of the last record's body.
    remaining: u64,
    header: Vec<u8>,
}

impl Write for Records {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.remaining > 0 {
            let body = &bytes[..bytes.len().min(self.remaining as usize)];
            if let Some((_, start)) = self.starts.last_mut() {
                start.extend(body.iter().take(32 - start.len()));
            }
            self.remaining -= body.len() as u64;
            return Ok(body.len());
        }
        self.header.push(bytes[0]);
        if let [_, _, _, _, _, a, b, c, d] = self.header[..] {
            self.remaining = u32::from_be_bytes([a, b, c, d]).into();
            self.starts.push((self.remaining, std::mem::take(&mut self.header)));
        }
        Ok(1)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn cuts_only_an_array_that_no_segment_can_hold() {
    const LONGEST: u32 = (u32::MAX - 18) / 8;
    let mut scenario = Scenario::new(Layout::Jdk25).array("fits", "long[]", LONGEST).root("fits");
    scenario = scenario.array("too long", "long[]", LONGEST + 1).root("too long");
    scenario.heap.max_heap = Some(Size(16 << 30));
    let sample = Sample::new(&scenario);
    // The arrays' zeros share a few bytes of the core, and the agent refuses to read much more than
    // a file holds. So the file gets a hole as large as they are.
    let core = tempfile::NamedTempFile::new().unwrap();
    core.as_file().write_all(&sample.core).unwrap();
    core.as_file().set_len(9 << 30).unwrap();

    const FILE_HEADER: u64 = 31;
    let mut records = Records { remaining: FILE_HEADER, ..Records::default() };
    let jvm = Jvm::open(core.path()).unwrap();
    let summary = jvm.heap_dump().unwrap().write(&mut records, |_| {}).unwrap();
    assert!(summary.damage.is_empty(), "{:?}", summary.damage);
    let cut: Vec<_> =
        summary.truncated.iter().map(|it| (it.address, it.length, it.written)).collect();
    assert_eq!(cut, [(sample.address("too long"), LONGEST + 1, LONGEST)]);

    const HEAP_END: u8 = 0x2c;
    assert_eq!((records.remaining, records.starts.last().unwrap().1[0]), (0, HEAP_END));
    let huge = records.starts.iter().filter(|(length, _)| *length > 1 << 30);
    let huge: Vec<_> = huge.map(|(length, start)| (*length, &start[22..26])).collect();
    assert_eq!(huge, [(18 + 8 * u64::from(LONGEST), &LONGEST.to_be_bytes()[..]); 2]);
}
