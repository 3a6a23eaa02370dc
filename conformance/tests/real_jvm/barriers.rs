//! What the lessons show of generational ZGC: remembered sets, store barrier buffers, stack
//! watermarks and stack chunks. `java/barriers` makes each in a known state.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use zgc_agent::{
    Address, BufferedStore, DamageLog, FieldPlace, FrameSlot, Link, Remembered, RememberedField,
    StackFrame, Standing, ThreadFrames,
};

use crate::support::{Config, Jdk, Jvm, Launch, on_each, run, scratch};

const STORES: u64 = 40;
const LATE_STORES: u64 = 5;
const DEPTH: i64 = 12;

fn start(config: Config) -> Jvm {
    static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| {
        let (mut javac, classes) = (Jdk::of(25).tool("javac"), scratch("barriers"));
        let sources = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real_jvm/java/barriers");
        javac.args(["-g", "-Xlint:all", "-Werror", "--release", "21", "-d"]).arg(&classes);
        run(javac.args(fs::read_dir(sources).unwrap().map(|file| file.unwrap().path())));
        classes
    });
    let launch = Launch { program: vec!["Barriers".into()], ..Launch::new(config, 0) };
    let launch = launch.flags(&[
        "-XX:+WhiteBoxAPI",
        &format!("-Xbootclasspath/a:{}", CLASSES.display()),
        "-XX:ZTenuringThreshold=10",
        "-XX:CompileCommand=dontinline,Barriers::descend",
    ]);
    launch.start(&scratch(&format!("barriers-{}", config.name)))
}

/// What the agent reads in a snapshot.
struct Reading {
    jvm: zgc_agent::Jvm,
    remembered: Remembered,
    threads: Vec<ThreadFrames>,
}

impl Reading {
    fn after(jvm: &Jvm, command: &str) -> Self {
        jvm.perform(command);
        Self::of(&jvm.snapshot("core"))
    }

    fn of(core: &Path) -> Self {
        let (jvm, mut log) = (zgc_agent::Jvm::open(core).unwrap(), DamageLog::default());
        let remembered = jvm.live_set().unwrap().remembered(usize::MAX, &mut log).unwrap().unwrap();
        let threads = jvm.frames(|_| true, &mut log).unwrap();
        assert!(log.is_empty(), "{log:?}");
        // At rest, the collector knows of every pointer from old to young, and has read every bit.
        for page in &remembered.pages {
            let facts = (page.has_bitmaps, page.unrecorded, page.previous_bits);
            assert_eq!(facts, (true, 0, 0), "{page:?}");
        }
        Self { jvm, remembered, threads }
    }

    fn id(&self, address: Address) -> i64 {
        let object = self.jvm.live_set().unwrap().object(address).unwrap();
        object.field("id").unwrap().integer().unwrap()
    }

    /// The indexes of the listed elements of `Barriers.slots` that pass `test`.
    fn slots(&self, test: impl Fn(&RememberedField) -> bool) -> Vec<u64> {
        let fields = self.remembered.pages.iter().flat_map(|page| &page.fields);
        fields.filter(|field| test(field)).filter_map(|field| index(&field.place)).collect()
    }

    /// A thread's buffered stores into `Barriers.slots`, each with its index.
    fn buffered(&self, thread: &str) -> Vec<(u64, &BufferedStore)> {
        let buffer = self.remembered.buffers.iter().find(|it| it.thread == thread).unwrap();
        buffer.entries.iter().filter_map(|it| Some((index(it.place.as_ref()?)?, it))).collect()
    }

    fn thread(&self, name: &str) -> &ThreadFrames {
        self.threads.iter().find(|thread| thread.name == name).unwrap()
    }

    /// The frames of `descend`, each with the slot of its marker, which must be the right one.
    fn descent(&self, name: &str) -> Vec<(&StackFrame, &FrameSlot)> {
        let frames = self.thread(name).frames.iter();
        let frames = frames.filter(|it| it.methods.last().unwrap().starts_with("Barriers.descend"));
        let is_marker = |slot: &&FrameSlot| slot.object.class == "Barriers$Marker";
        let found: Vec<_> =
            frames.map(|it| (it, it.slots.iter().flatten().find(is_marker).unwrap())).collect();
        let ids: Vec<_> = found.iter().map(|(_, slot)| self.id(slot.object.address)).collect();
        assert_eq!(ids, Vec::from_iter(0..DEPTH), "{name}");
        assert!(found.iter().any(|(frame, _)| frame.kind == "compiled"), "{name}");
        found
    }
}

fn index(place: &FieldPlace) -> Option<u64> {
    match place.link {
        Link::Element(index) if place.holder.class == "[LBarriers$Slot;" => Some(index),
        _ => None,
    }
}

fn every_second(first: u64, count: u64) -> Vec<u64> {
    (first..2 * count).step_by(2).collect()
}

on_each!(stores_and_frames_are_where_the_collector_left_them:;
    long: jdk21z, jdk22z, jdk23z, jdk24, jdk25, jdk25_compact, jdk26, jdk27, jdk28);
fn stores_and_frames_are_where_the_collector_left_them(config: Config) {
    let jvm = start(config);
    let stored = Reading::after(&jvm, "store");
    a_full_buffer_was_flushed_and_the_rest_waits(&stored);

    let collected = Reading::after(&jvm, "young");
    assert_ne!(collected.remembered.current_bitmap, stored.remembered.current_bitmap);
    assert_eq!(collected.slots(|field| field.in_current), every_second(0, STORES));
    assert!(collected.buffered("storer").is_empty());

    let relocated = Reading::after(&jvm, "relocate");
    let late = relocated.buffered("late storer");
    assert_eq!(Vec::from_iter(late.iter().map(|it| it.0)), every_second(1, LATE_STORES));
    assert!(late.iter().all(|(_, store)| store.recorded != store.address), "{late:?}");
    sleeping_frames_are_stale(&relocated, &collected);
    only_the_top_is_processed(&Reading::after(&jvm, "wake"));
}

fn a_full_buffer_was_flushed_and_the_rest_waits(reading: &Reading) {
    let flushed = reading.slots(|field| field.in_current);
    let buffered = reading.buffered("storer");
    let waiting: Vec<_> = buffered.iter().map(|it| it.0).collect();
    assert_eq!([&flushed[..], &waiting].concat(), every_second(0, STORES));
    // The JDK's own code makes a few stores on the thread too.
    assert!((24..=32).contains(&flushed.len()), "{flushed:?}");
    assert_eq!(reading.slots(|field| field.in_buffer), waiting);
    assert_eq!(reading.slots(|field| field.is_to_young), every_second(0, STORES));
    for (_, store) in buffered {
        assert_eq!(store.previous_target.as_ref().unwrap().class, "Barriers$Old");
    }
}

fn sleeping_frames_are_stale(now: &Reading, before: &Reading) {
    let watermark = now.thread("deep").watermark.unwrap();
    assert!(!watermark.has_begun && watermark.is_done, "{watermark:?}");
    let old_places = before.descent("deep").into_iter().map(|(_, slot)| slot.object.address.0);
    let old_places: Vec<_> = old_places.collect();
    for (name, is_frozen) in [("deep", false), ("late", true)] {
        for ((frame, slot), &old_place) in now.descent(name).into_iter().zip(&old_places) {
            assert_eq!((frame.standing, frame.chunk.is_some()), (Some(Standing::Stale), is_frozen));
            assert!(slot.has_moved && slot.word.0 == old_place, "{name}: {slot:?}");
        }
    }
    for (frame, slot) in now.descent("early") {
        assert!(frame.chunk.is_some() && frame.colour.is_none(), "{frame:?}");
        assert!(slot.has_moved && slot.word.0 == slot.pointer.0, "{slot:?}");
    }
}

fn only_the_top_is_processed(reading: &Reading) {
    let thread = reading.thread("deep");
    let watermark = thread.watermark.unwrap();
    assert!(watermark.has_begun && !watermark.is_done, "{watermark:?}");
    let bands = thread.frames.chunk_by(|a, b| a.standing == b.standing);
    let standings: Vec<_> = bands.map(|band| band[0].standing.unwrap()).collect();
    assert_eq!(standings, [Standing::Good, Standing::Stale]);
    for (frame, slot) in reading.descent("deep") {
        assert_eq!(slot.has_moved, frame.standing == Some(Standing::Stale), "{frame:?}");
    }
}
