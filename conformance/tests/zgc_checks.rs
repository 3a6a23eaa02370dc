//! Each check that the agent makes of ZGC's structures, tripped by changing just the word it is about.

use zgc_agent::report::{PageKind, Section};
use zgc_agent::{Error, Jvm, Options, Progress, VmTables};
use zgc_conformance::Case;
use zgc_sim::fault::Fault;
use zgc_sim::fixture::Fixture;
use zgc_sim::{Layout, Scenario, Step};

const GRANULE: u64 = 2 << 20;
/// Offsets in an ELF program header.
const P_OFFSET: usize = 8;
const P_VADDR: usize = 16;
const P_FILESZ: usize = 32;

/// A sound core, to be changed by address.
#[derive(Clone)]
struct Core {
    scenario: Scenario,
    bytes: Vec<u8>,
    tables: VmTables,
}

impl Core {
    fn of(scenario: Scenario) -> Self {
        let dir = tempfile::tempdir().unwrap();
        scenario.generate(&dir).unwrap();
        let path = dir.path().join("core");
        let (tables, _) = Options::default().read_tables(&path).unwrap();
        Self { scenario, bytes: std::fs::read(path).unwrap(), tables }
    }

    fn named(case: &str) -> Self {
        Self::of(Case::find(case).unwrap().scenario())
    }

    fn open(&self) -> Jvm {
        Jvm::from_bytes(self.bytes.clone(), &Options::default()).unwrap()
    }

    /// What `verify` says, or why the core is refused.
    fn diagnosis(&self) -> String {
        match Jvm::from_bytes(self.bytes.clone(), &Options::default()).and_then(|jvm| jvm.verify())
        {
            Ok(log) | Err(Error::Damaged(log)) => log.iter().map(|it| format!("{it}\n")).collect(),
            Err(error) => error.to_string(),
        }
    }

    #[track_caller]
    fn shows(&self, phrase: &str) {
        let diagnosis = self.diagnosis();
        assert!(diagnosis.contains(phrase), "no {phrase:?} in: {diagnosis}");
    }

    /// The offset of an instance field, or the address of a static one.
    fn field(&self, name: &str) -> u64 {
        let mut fields = self.tables.fields.iter();
        let field =
            fields.find(|field| format!("{}::{}", field.owner, field.name) == name).unwrap();
        field.offset.or(field.address.map(|address| address.0)).unwrap()
    }

    /// The address of the word that `fault` would hit.
    fn target_of(&self, fault: Fault) -> u64 {
        let heap = self.scenario.run().unwrap();
        let fixture = Fixture::new(&heap, &self.scenario.fixture).unwrap();
        let at = fixture.damage(&[fault], 0).unwrap().record.injuries[0].file_offset;
        let header = self.header_holding(P_OFFSET, at);
        self.word(header + P_VADDR) + at - self.word(header + P_OFFSET)
    }

    fn word(&self, at: usize) -> u64 {
        u64::from_le_bytes(*self.bytes[at..].first_chunk().unwrap())
    }

    fn header_holding(&self, column: usize, value: u64) -> usize {
        let holds = |&header: &usize| {
            value.wrapping_sub(self.word(header + column)) < self.word(header + P_FILESZ)
        };
        (64..).step_by(56).find(holds).unwrap()
    }

    fn position(&self, address: u64) -> usize {
        let header = self.header_holding(P_VADDR, address);
        (self.word(header + P_OFFSET) + address - self.word(header + P_VADDR)) as usize
    }

    fn get(&self, address: u64) -> u64 {
        self.word(self.position(address))
    }

    fn with<const N: usize>(&self, address: u64, bytes: [u8; N]) -> Self {
        let (at, mut changed) = (self.position(address), self.clone());
        changed.bytes[at..at + N].copy_from_slice(&bytes);
        changed
    }

    fn with_word(&self, address: u64, value: u64) -> Self {
        self.with(address, value.to_le_bytes())
    }

    /// With `change` done to the word that `fault` would hit.
    fn changed_at(&self, fault: Fault, change: impl Fn(u64) -> u64) -> Self {
        let address = self.target_of(fault);
        self.with_word(address, change(self.get(address)))
    }

    fn collected_heap(&self) -> u64 {
        self.get(self.field("Universe::_collectedHeap"))
    }

    fn in_heap(&self, field: &str) -> u64 {
        self.collected_heap() + self.field("ZCollectedHeap::_heap") + self.field(field)
    }

    fn global(&self, name: &str) -> u64 {
        let globals = self.get(self.field("ZGlobalsForVMStructs::_instance_p"));
        self.get(globals + self.field(&format!("ZGlobalsForVMStructs::_{name}")))
    }

    /// The `ZPage` at a heap offset.
    fn page(&self, offset: u64) -> u64 {
        self.get(self.get(self.in_heap("ZHeap::_page_table") + 8) + offset / GRANULE * 8)
    }
}

fn list(layout: Layout, step: Step) -> Core {
    let scenario = Scenario::new(layout).array("garbage", "byte[]", 5000).object("a", "Node");
    Core::of(scenario.object("b", "Node").link("a", "next", "b").root("a").run_to(step))
}

#[test]
fn each_layout_is_recognised_under_the_simulators_name() {
    for &layout in Layout::ALL {
        let found = Core::of(Scenario::new(layout)).open().heap().layout();
        assert_eq!(found.to_string(), layout.name());
        assert_eq!(layout.name().to_uppercase().parse::<zgc_agent::Layout>().unwrap(), found);
    }
    assert!("jdk8".parse::<zgc_agent::Layout>().unwrap_err().to_string().contains("jdk11, jdk13"));
}

#[test]
fn an_unknown_release_is_named() {
    for (layout, release) in [(Layout::Jdk25, 99u32), (Layout::Jdk13, 16)] {
        let core = Core::of(Scenario::new(layout));
        let version = core.field("Abstract_VM_Version::_vm_major_version");
        core.with(version, release.to_le_bytes()).shows(&format!("JDK {release} "));
    }
}

#[test]
fn a_miss_in_a_finished_table_is_a_dangling_pointer() {
    let core = Core::named("jdk25/not-yet-copied");
    let jvm = core.open();
    let pending = jvm.heap().forwarding().filter(|table| table.progress() == Progress::Pending);
    let count = core.field("ZForwarding::_ref_count");
    let finished = pending.fold(core, |core, table| core.with(table.descriptor.0 + count, [0; 4]));
    finished.shows("finished forwarding table");
}

#[test]
fn a_table_must_fit_its_page_and_hold_each_entry_where_lookups_go() {
    let core = list(Layout::Jdk17, Step::Idle);
    let jvm = core.open();
    let table = jvm.heap().forwarding().next().unwrap();
    let length = table.descriptor.0 + core.field("ZForwarding::_entries");
    core.with_word(length, 8 * GRANULE / 8).shows("no power of two that fits the page");

    let size = core.tables.types.iter().find(|ty| ty.name == "ZForwarding").unwrap().size;
    let slot = |index| table.descriptor.0 + size + 8 * (index % table.slot_count);
    let mut used = (0..table.slot_count).filter(|&index| core.get(slot(index)) != 0);
    let alone = used.find(|&index| core.get(slot(index + 1)) == 0).unwrap();
    let moved = core.with_word(slot(alone + 1), core.get(slot(alone))).with_word(slot(alone), 0);
    moved.shows("lies where no lookup finds it");
}

#[test]
fn only_a_compacted_page_counts_as_in_place() {
    for layout in ["jdk17", "jdk25"] {
        let is_in_place = |name| {
            Core::named(&format!("{layout}/{name}"))
                .open()
                .heap()
                .forwarding()
                .any(|table| table.is_in_place)
        };
        assert!(is_in_place("in-place") && !is_in_place("half-evacuated"), "{layout}");
    }
}

#[test]
fn a_page_is_whole_granules_around_its_slot_and_within_the_table() {
    let core = list(Layout::Jdk25, Step::MarkEnd);
    let start = core.open().heap().pages()[0].start.0;
    let range = core.page(start) + core.field("ZPage::_virtual");
    for (start, size) in [(start, GRANULE + 8), (start + GRANULE, GRANULE), (start, 1 << 40)] {
        core.with_word(range, start)
            .with_word(range + 8, size)
            .shows(&format!("claims {size:#x} bytes"));
    }
}

#[test]
fn no_object_starts_at_the_top_or_off_the_alignment() {
    let core = list(Layout::Jdk17, Step::MarkEnd);
    let (jvm, field) = (core.open(), core.target_of(Fault::DanglingPointer));
    let top = jvm.heap().good_mask() | jvm.heap().pages()[0].top.0;
    core.with_word(field, top).shows("above its page's top");
    core.with_word(field, top - 4).shows("not aligned");
}

#[test]
fn a_pointer_has_a_remembered_bit() {
    let core = list(Layout::Jdk25, Step::MarkEnd);
    let field = core.target_of(Fault::IllegalColour);
    core.with_word(field, core.get(field) & !0x30).shows("mark bits that ZGC never writes");
}

#[test]
fn a_live_map_counts_just_its_live_segments_however_narrow() {
    let scenario = Scenario::new(Layout::Jdk17).array("large", "byte[]", 5_000_000).root("large");
    let core = Core::of(scenario.run_to(Step::MarkEnd));
    let jvm = core.open();
    let page = jvm.heap().pages().iter().find(|page| page.kind == PageKind::Large).unwrap();
    let live_map = core.page(page.start.0) + core.field("ZPage::_top") + 8;
    let (segments, bitmap) = (live_map + 16, core.get(live_map + 32));
    // Each of the 64 segments is one position: strongly live in the first word, weakly in the second.
    let junk = core.with_word(bitmap, u64::MAX).with_word(bitmap + 8, u64::MAX / 3);
    let jvm = junk.with_word(segments, 1 << 3 | 1 << 37).open();
    let map = jvm.heap().live_map(page).unwrap().unwrap();
    let marks: Vec<_> = map
        .marks()
        .map(|mark| ((mark.offset.0 - page.start.0) / GRANULE, mark.is_strong))
        .collect();
    assert_eq!(marks, [(3, true), (37, false)]);
}

#[test]
fn a_small_page_has_no_tens_of_gigabytes() {
    let core = list(Layout::Jdk17, Step::Idle);
    let start = core.open().heap().pages()[0].start.0;
    let end = core.page(start) + core.field("ZPage::_virtual") + core.field("ZVirtualMemory::_end");
    core.with_word(end, start + (32 << 30)).shows("more than a page of its type has");
}

#[test]
fn masks_and_phases_may_disagree_only_in_a_pause() {
    let core = list(Layout::Jdk17, Step::MarkEnd);
    let torn = core.with(core.global("ZGlobalPhase"), 2u32.to_le_bytes());
    torn.shows("contradict the good mask");
    let in_pause = core.collected_heap() + core.field("CollectedHeap::_is_gc_active");
    assert_eq!(torn.with(in_pause, [1]).diagnosis(), "");
}

#[test]
fn the_heap_base_is_one_bit_in_the_known_range() {
    let core = list(Layout::Jdk17, Step::Idle);
    for base in [1 << 40, 3 << 42] {
        core.with_word(core.global("ZAddressOffsetMask"), base - 1).shows("a heap base of");
    }
}

#[test]
fn capacity_is_at_most_the_maximum() {
    let core = list(Layout::Jdk17, Step::Idle);
    let capacity = core.in_heap("ZHeap::_page_allocator") + core.field("ZPageAllocator::_capacity");
    let jvm = core.with_word(capacity, 1 << 40).open();
    assert!(jvm.report(&[Section::Heap]).unwrap().heap.is_none());
}

#[test]
fn a_forwarding_map_may_be_absent_only_if_it_was_never_written() {
    let core = list(Layout::Jdk17, Step::MarkEnd);
    let map = core.in_heap("ZHeap::_forwarding_table");
    let (bytes, untouched) = (core.get(map) * 8, 0x6000_0000_0000_u64);
    let moved = core.with_word(map + 8, untouched);
    moved.shows("part of a granule map is missing");

    // The kernel lists such a mapping, and stores nothing. The launcher's data makes way for it.
    for (size, is_whole) in [(bytes, true), (bytes - 8, false)] {
        let mut listed = moved.clone();
        let columns = [untouched, 0, 0, size].map(u64::to_le_bytes).concat();
        let header = listed.header_holding(P_VADDR, 0x40_1000);
        listed.bytes[header + P_VADDR..][..32].copy_from_slice(&columns);
        assert_eq!(listed.diagnosis().is_empty(), is_whole);
    }
}

#[test]
fn a_good_mask_with_a_stray_bit_is_damage() {
    let core = list(Layout::Jdk25, Step::Idle).changed_at(Fault::BadGoodMask, |good| good | 1);
    core.shows("is no good mask");
}

#[test]
fn the_mark_colour_must_suit_the_sequence_number() {
    let other_mark = |good| good ^ 3 << 42;
    let core = list(Layout::Jdk17, Step::MarkEnd).changed_at(Fault::BadGoodMask, other_mark);
    core.shows("sequence number 2 of the single generation contradict");
}

#[test]
fn totals_are_whole_granules() {
    let core = list(Layout::Jdk17, Step::Idle).changed_at(Fault::WildTotals, |used| used - 8);
    core.shows("bad-totals");
    core.shows("cannot all be right");
}

#[test]
fn an_object_that_is_sliding_over_itself_is_read_where_it_is_whole() {
    const LENGTH: u32 = 100;
    for layout in [Layout::Jdk17, Layout::Jdk25] {
        let heap = r#"heap = { tlab = 0, in-place = true, relocate = "all" }"#;
        let text = format!("layout = \"{layout}\"\n{heap}");
        let mut scenario = Scenario::from_toml(&text).unwrap().array("gap", "byte[]", 200);
        scenario = scenario.array("0", "Object[]", LENGTH).root("0");
        for [last, next] in (0..40).map(|index| [index, index + 1].map(|it| it.to_string())) {
            scenario = scenario.array(&next, "Object[]", LENGTH).link(&last, LENGTH - 1, &next);
        }
        let mut core = Core::of(scenario.run_to(Step::Relocate));
        let jvm = core.open();
        let is_compacting =
            |table: &&zgc_agent::Forwarding| table.progress() == Progress::Compacting;
        let table = jvm.heap().forwarding().find(is_compacting).unwrap();
        let [.., before, last] = jvm.heap().relocations(table, &mut Default::default())[..] else {
            panic!()
        };
        let room = last.from.0 - before.from.0;
        let [from, to] = [last.from, last.to].map(|it| jvm.heap().address_of(it).0 + room);
        assert!(from < to + room, "the two places must overlap: {before:?} {last:?}");
        core = core
            .with_word(core.page(table.start.0) + core.field("ZPage::_top"), last.to.0 + 2 * room);

        let (from, to, size) = (core.position(from), core.position(to), 16 + 8 * LENGTH as usize);
        let copied = |part: std::ops::Range<usize>| {
            let mut core = core.clone();
            core.bytes.copy_within(from + part.start..from + part.end, to + part.start);
            core
        };
        for whole in [copied(0..0), copied(0..64), copied(0..size)] {
            assert_eq!(whole.diagnosis(), "");
            assert_eq!(
                whole.open().live_set().unwrap().histogram(),
                jvm.live_set().unwrap().histogram()
            );
        }
        copied(0..size - 64).shows("some of its contents are wrong; the JVM was healthy");
        copied(64..size).shows("it is left out; the JVM was healthy");

        // The object before it claims to reach past it, so that it would be sliding upwards.
        let top = core.page(table.start.0) + core.field("ZPage::_top");
        let mut overlong = core.with_word(top, last.from.0 + 3 * room);
        let previous = to - room as usize;
        let length = (from + room as usize - previous - 16) as u32 / 8;
        overlong.bytes[previous + 12..][..4].copy_from_slice(&length.to_le_bytes());
        overlong.shows("bad-colour");
    }
}

#[test]
fn storages_may_have_their_names_in_lower_case_as_in_jdk_14() {
    let text = r#"layout = "jdk17"
        ops = [{ op = "new", hold = "vm-global" }, { op = "new", hold = "weak" }]"#;
    let mut core = Core::of(Scenario::from_toml(text).unwrap());
    let roots = |core: &Core| core.open().report(&[Section::Roots]).unwrap();
    let expected = roots(&core);
    for word in [&b" Global\0"[..], b" Weak\0"] {
        let places = core
            .bytes
            .windows(word.len())
            .enumerate()
            .filter(|it| it.1 == word)
            .map(|it| it.0)
            .collect::<Vec<_>>();
        assert!(places.len() > 1);
        places.into_iter().for_each(|at| core.bytes[at + 1].make_ascii_lowercase());
    }
    assert_eq!(roots(&core), expected);
}

#[test]
fn verify_reads_what_only_other_commands_than_report_need() {
    let core = Core::named("jdk25/threads");
    let jvm = core.open();
    let live = jvm.live_set().unwrap();
    let klass = |name| live.histogram().iter().find(|row| row.class == name).unwrap().address.0;
    let objects = jvm.report(&[Section::Objects]).unwrap().objects.unwrap();
    let slot_in = |class: &str| {
        let object = objects.iter().find(|it| it.class == class && !it.references.is_empty());
        object.map(|it| it.address.0 + it.references[0].offset).unwrap()
    };
    let (string_value, in_thread) = (slot_in("java.lang.String"), slot_in("java.lang.Thread"));

    let mirror = core.get(klass("[B") + core.field("Klass::_java_mirror"));
    core.with_word(mirror, core.get(string_value)).shows("[B: its mirror is a [B");
    core.with_word(string_value, core.get(in_thread)).shows("a string's value is a ");
    let size = klass("java.lang.Thread") + core.field("Klass::_layout_helper");
    core.with(size, (1_u32 << 30).to_le_bytes()).shows("its instances claim 1073741824 bytes");
}

#[test]
fn abridged_tables_are_far_shorter_and_give_the_same_objects() {
    for &layout in Layout::ALL.iter().filter(|&&layout| layout != Layout::Jdk13) {
        let whole = Core::named(&format!("{layout}/compiled-frames"));
        let mut scenario = whole.scenario.clone();
        scenario.fixture.abridged_tables = true;
        let abridged = Core::of(scenario);
        let rows = |it: &Core| {
            it.tables.types.len() + it.tables.fields.len() + it.tables.int_constants.len()
        };
        assert!(rows(&abridged) < rows(&whole) * 2 / 3, "{layout}");
        assert_eq!(abridged.diagnosis(), "");
        let objects = |it: &Core| it.open().report(&[Section::Objects]).unwrap();
        assert_eq!(objects(&abridged), objects(&whole));
    }
}
