//! Finds the targets in a fixture whose truth has format version 1, and so does not list them.
//!
//! It reads the core as the simulator wrote it then, so it does not follow later changes to the
//! image. It goes by the core's own vmStructs tables, since their offsets may be shuffled.

use std::collections::BTreeMap;

use crate::fixture::targets::{
    self, ClassTarget, Extent, FieldRow, ForwardingTarget, FrameTarget, LoaderTarget, Singles,
    Targets, ThreadTarget,
};
use crate::heap::{Generation, PageKind};
use crate::layout::{GRANULE_SHIFT, Tables};
use crate::truth::{self, Truth};

/// The dynamic section of libjvm.so, and the address at which that is loaded.
const DYNAMIC: u64 = LIBRARY + (1 << 20);
const LIBRARY: u64 = 0x7f40_0000_0000;
/// Native memory other than the launcher's starts here, above any heap.
const NATIVE: u64 = 0x7c00_0000_0000;
/// The first `ClassLoaderData` and `JavaThread`, each with the distance to the next.
const LOADERS: (u64, u64) = (0x7e04_0000_0000, 512);
const THREADS: (u64, u64) = (0x7e08_0000_0000, 4096);
/// Bytes of vtable and itable behind an `InstanceKlass`.
const TABLES_IN_KLASS: u64 = 56;
/// No table of vmStructs had more rows, and no dynamic symbol table more symbols.
const MOST_ROWS: u64 = 4096;
/// No address or size in such a core is as large, so sums of a few cannot overflow.
const ADDRESS_LIMIT: u64 = 1 << 48;

/// The targets in `core`, unless it is no such core or its ELF or vmStructs tables are damaged.
pub(super) fn targets(core: &[u8], truth: &Truth) -> Option<Targets> {
    let file = CoreBytes::new(core)?;
    let reader = Reader::new(&file, truth)?;
    let zheap = reader.at(reader.word(0, "Universe::_collectedHeap")?, "ZCollectedHeap::_heap")?;
    let singles = reader.singles(zheap)?;
    let page = |start: u64| file.word(singles.page_table + 8 * (start >> GRANULE_SHIFT));
    let forwardings = truth.forwarding.iter().map(|table| {
        reader.forwarding(zheap, table, page(table.start).unwrap_or(0)).unwrap_or_default()
    });
    // What earlier damage has cut off is left at 0, where no fault finds anything to hit.
    Some(Targets {
        pages: truth.pages.iter().map(|it| page(it.start).unwrap_or(0) & !1).collect(),
        forwardings: forwardings.collect(),
        classes: truth.types.iter().map(|ty| reader.class(ty).unwrap_or_default()).collect(),
        loaders: reader.loaders()?,
        threads: (0..).zip(&truth.threads).map(|(at, thread)| reader.thread(at, thread)).collect(),
        spots: Vec::new(),
        segments: file.segments.clone(),
        singles,
    })
}

/// The bytes of a core, by address.
struct CoreBytes<'a> {
    bytes: &'a [u8],
    segments: Vec<Extent>,
}

impl<'a> CoreBytes<'a> {
    fn new(bytes: &'a [u8]) -> Option<Self> {
        let mut file = Self { bytes, segments: Vec::new() };
        // Not by `e_phnum`, which a fault may have hit: a section header or the notes follow.
        let end = file.stored(40, 8).filter(|&sections| sections != 0).or(file.stored(72, 8))?;
        for header in (64..end).step_by(56) {
            let [offset, address, size] = [8, 16, 40].map(|member| file.stored(header + member, 8));
            let [offset, address, size] = [offset?, address?, size?].map(|n| n % ADDRESS_LIMIT);
            file.segments.push(Extent { offset, address, size });
        }
        Some(file)
    }

    /// The number of `width` bytes at an offset in the file.
    fn stored(&self, offset: u64, width: u64) -> Option<u64> {
        let bytes = self.bytes.get(usize::try_from(offset).ok()?..)?.get(..width as usize)?;
        Some(bytes.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte)))
    }

    fn number(&self, address: u64, width: u64) -> Option<u64> {
        let (segment, within) = targets::locate(&self.segments, address)?;
        self.stored(segment.offset + within, width).filter(|&value| value < ADDRESS_LIMIT)
    }

    fn word(&self, address: u64) -> Option<u64> {
        self.number(address, 8)
    }

    fn text(&self, address: u64) -> Option<&'a str> {
        let (segment, within) = targets::locate(&self.segments, address)?;
        let rest = self.bytes.get(usize::try_from(segment.offset + within).ok()?..)?;
        std::ffi::CStr::from_bytes_until_nul(&rest[..rest.len().min(256)]).ok()?.to_str().ok()
    }

    /// The address of each dynamic symbol of libjvm.so.
    fn symbols(&self) -> Option<BTreeMap<&'a str, u64>> {
        let [hash, names, symbols] = [8, 24, 40].map(|value| self.word(DYNAMIC + value));
        let symbol = |index: u64| {
            let entry = symbols? + 24 * index;
            Some((self.text(names? + self.number(entry, 4)?)?, LIBRARY + self.word(entry + 8)?))
        };
        (1..self.number(hash? + 4, 4)?.min(MOST_ROWS)).map(symbol).collect()
    }

    /// The offset of the run of zeros, which follows all other native memory.
    fn zero_run(&self) -> Option<u64> {
        self.segments.iter().filter(|it| it.address >= NATIVE).map(|it| it.offset).max()
    }

    /// The offset of the body of the last note.
    fn file_list(&self) -> Option<u64> {
        const NT_FILE_HEAD: &[u8] = b"ELIFCORE\0\0\0\0";
        let start = self.segments.first()?.offset;
        let mut windows = self.bytes.get(start as usize..)?.windows(NT_FILE_HEAD.len());
        Some(start + (windows.position(|it| it == NT_FILE_HEAD)? + NT_FILE_HEAD.len()) as u64)
    }
}

/// A core with its vmStructs tables.
struct Reader<'a> {
    file: &'a CoreBytes<'a>,
    truth: &'a Truth,
    /// The layout's tables, for widths and for what is not exported.
    known: &'static Tables,
    symbols: BTreeMap<&'a str, u64>,
    /// The address of each field's row, and of each type's.
    fields: BTreeMap<(&'a str, &'a str), u64>,
    types: BTreeMap<&'a str, u64>,
    /// The position of each Klass among the truth's types.
    classes: BTreeMap<u64, u32>,
}

impl<'a> Reader<'a> {
    fn new(file: &'a CoreBytes<'a>, truth: &'a Truth) -> Option<Self> {
        let mut reader = Self {
            file,
            truth,
            known: truth.layout.tables(),
            symbols: file.symbols()?,
            fields: BTreeMap::new(),
            types: BTreeMap::new(),
            classes: truth.types.iter().map(|ty| ty.address).zip(0..).collect(),
        };
        for (owner, row) in reader.rows("Struct")? {
            let name = file.text(file.word(reader.cell("Struct", row, "FieldName")?)?)?;
            reader.fields.insert((owner, name), row);
        }
        reader.types = reader.rows("Type")?.into_iter().collect();
        Some(reader)
    }

    fn variable(&self, table: &str, suffix: &str) -> Option<u64> {
        self.symbols.get(format!("gHotSpotVM{table}{suffix}").as_str()).copied()
    }

    fn cell(&self, table: &str, row: u64, column: &str) -> Option<u64> {
        Some(row + self.file.word(self.variable(table, &format!("Entry{column}Offset"))?)?)
    }

    /// The type name and the address of each row of a table.
    fn rows(&self, table: &str) -> Option<Vec<(&'a str, u64)>> {
        let [start, stride] = ["s", "EntryArrayStride"].map(|suffix| {
            self.variable(table, suffix).and_then(|variable| self.file.word(variable))
        });
        let (start, stride, column) = (start?, stride?, self.cell(table, 0, "TypeName")?);
        let named = |row: u64| Some((self.file.text(self.file.word(row + column)?)?, row));
        Some((0..MOST_ROWS).map(|index| start + index * stride).map_while(named).collect())
    }

    fn row(&self, member: &str) -> Option<u64> {
        let field = &self.known.fields[self.known.find(member)?];
        self.fields.get(&(field.owner, field.name)).copied()
    }

    fn size(&self, ty: &str) -> Option<u64> {
        let row = *self.types.get(&*self.known.respell(ty))?;
        self.file.word(self.cell("Type", row, "Size")?)
    }

    /// The address of `Type::_member` in the structure at `base`, which is 0 for a static.
    fn at(&self, base: u64, member: &str) -> Option<u64> {
        let field = &self.known.fields[self.known.find(member)?];
        if field.exported {
            let column = if field.offset.is_some() { "Offset" } else { "Address" };
            return Some(base + self.file.word(self.cell("Struct", self.row(member)?, column)?)?);
        }
        let Some(anchor) = field.follows else { return Some(base + field.offset?) };
        let anchor = format!("{}::{anchor}", member.rsplit_once("::")?.0);
        (self.at(base, &anchor)? + field.offset?).checked_sub(self.known.offset(&anchor))
    }

    fn word(&self, base: u64, member: &str) -> Option<u64> {
        self.file.word(self.at(base, member)?)
    }

    fn class_at(&self, klass: Option<u64>) -> Option<u32> {
        self.classes.get(&klass?).copied()
    }

    fn singles(&self, zheap: u64) -> Option<Singles> {
        let member =
            |name: &str| Some((name.to_owned(), (self.at(0, name)?, self.known.field(name).bytes)));
        let stride_variable = self.variable("Struct", "EntryArrayStride")?;
        let stride = self.file.word(stride_variable)?;
        let globals = self.word(0, "ZGlobalsForVMStructs::_instance_p")?;
        let allocator = self.at(zheap, "ZHeap::_page_allocator")?;
        let page_table =
            self.at(zheap, "ZHeap::_page_table").or(self.at(zheap, "ZHeap::_pagetable"))?;
        let storage = self.word(0, "JNIHandles::_global_handles")?;
        Some(Singles {
            file_size: self.file.bytes.len() as u64,
            zero_run: self.file.zero_run()?,
            file_list: self.file.file_list()?,
            members: targets::MEMBERS.into_iter().filter_map(member).collect(),
            table_pointer: self.variable("Struct", "s")?,
            stride_variable,
            terminator: (self.fields.values().max()? + stride, stride),
            essential: targets::ESSENTIAL.iter().filter_map(|it| self.field_row(it)).collect(),
            good_mask: (self.word(globals, "ZGlobalsForVMStructs::_ZPointerStoreGoodMask"))
                .or(self.word(globals, "ZGlobalsForVMStructs::_ZAddressGoodMask"))?,
            used: match self.word(allocator, "ZPageAllocator::_partitions") {
                Some(partition) => self.at(partition, "ZPartition::_used")?,
                None => self.at(allocator, "ZPageAllocator::_used")?,
            },
            page_table: self.word(page_table, "ZPageTable::_map._map")?,
            class_space_end: self.class_space_end()?,
            jni_global_blocks: self.word(storage, "OopStorage::_active_array")?,
            thread_list: self.word(0, "ThreadsSMRSupport::_java_thread_list").filter(|&it| it != 0),
        })
    }

    fn field_row(&self, member: &str) -> Option<FieldRow> {
        let row = self.row(member)?;
        let name_cell = self.cell("Struct", row, "FieldName")?;
        Some(FieldRow {
            member: member.to_owned(),
            name_cell,
            name: self.file.word(name_cell)?,
            offset_cell: self.cell("Struct", row, "Offset")?,
            type_size: self.size(member.split_once("::")?.0)?,
        })
    }

    /// A Klass took a KiB, and its oop maps whole ones more.
    fn class_space_end(&self) -> Option<u64> {
        let last = self.truth.types.last()?;
        let count = self.at(last.address, "InstanceKlass::_nonstatic_oop_map_size")?;
        let maps = if last.class.is_some() { self.file.number(count, 4)? } else { 0 };
        Some(last.address + 1024 + (8 * maps).next_multiple_of(1024))
    }

    /// `entry` is what the page table has for the table's first granule.
    fn forwarding(
        &self,
        zheap: u64,
        table: &truth::Forwarding,
        entry: u64,
    ) -> Option<ForwardingTarget> {
        let (length_member, slots, alignment_shift);
        if self.truth.layout.profile().forwards_through_pages() {
            let this = self.at(entry & !1, "ZPage::_forwarding")?;
            length_member = self.at(this, "ZForwardingTable::_size")?;
            slots = self.word(this, "ZForwardingTable::_table")?;
            let kind = self.file.number(self.at(entry & !1, "ZPage::_type")?, 1)?;
            let globals = self.word(0, "ZGlobalsForVMStructs::_instance_p")?;
            let small = self.word(globals, "ZGlobalsForVMStructs::_ZObjectAlignmentSmallShift")?;
            alignment_shift =
                if kind == PageKind::Small as u64 { self.file.number(small, 4)? } else { 12 };
        } else {
            let of =
                |generation| self.at(self.at(zheap, generation)?, "ZGeneration::_forwarding_table");
            let map = match table.generation {
                Generation::Single => self.at(zheap, "ZHeap::_forwarding_table"),
                Generation::Young => of("ZHeap::_young"),
                Generation::Old => of("ZHeap::_old"),
            };
            let array = self.word(map?, "ZForwardingTable::_map._map")?;
            let this = self.file.word(array + 8 * (table.start >> GRANULE_SHIFT))?;
            length_member = self.at(this, "ZForwarding::_entries")?;
            slots = this + self.size("ZForwarding")?;
            alignment_shift = self.word(this, "ZForwarding::_object_alignment_shift")?;
        }
        let length = self.file.number(length_member, 4).filter(|&length| length < 1 << 31)?;
        Some(ForwardingTarget {
            length_member,
            slots,
            length,
            alignment_shift: alignment_shift as u32,
        })
    }

    fn class(&self, ty: &truth::Type) -> Option<ClassTarget> {
        let superclass = self.class_at(self.word(ty.address, "Klass::_super"));
        if ty.class.is_none() {
            return Some(ClassTarget { superclass, ..ClassTarget::default() });
        }
        let pool = self.word(ty.address, "InstanceKlass::_constants")?;
        Some(ClassTarget {
            superclass,
            oop_maps: ty.address + self.size("InstanceKlass")? + TABLES_IN_KLASS,
            field_info: (self.word(ty.address, "InstanceKlass::_fields"))
                .or(self.word(ty.address, "InstanceKlass::_fieldinfo_stream"))?,
            pool,
            pool_slots: pool + self.size("ConstantPool")?,
            pool_tags: self.at(self.word(pool, "ConstantPool::_tags")?, "Array<u1>::_data")?,
        })
    }

    fn loaders(&self) -> Option<Vec<LoaderTarget>> {
        let mut classes = BTreeMap::new();
        for (&klass, &position) in &self.classes {
            let loader = self.word(klass, "Klass::_class_loader_data")?;
            classes.entry(loader).or_insert((position, position)).1 = position;
        }
        let newest = self.word(0, "ClassLoaderDataGraph::_head")?;
        let addresses = (LOADERS.0..=newest).step_by(LOADERS.1 as usize);
        let loader = |address| LoaderTarget { address, classes: classes.get(&address).copied() };
        // A loader was made only to define a class.
        Some(addresses.take(2 * self.classes.len()).map(loader).collect())
    }

    /// A stack that does not unwind whole has no frames to hit.
    fn thread(&self, position: u32, thread: &truth::Thread) -> ThreadTarget {
        let address = THREADS.0 + u64::from(position) * THREADS.1;
        let frames = self.frames(address, thread.frames.len());
        ThreadTarget { address, frames: frames.unwrap_or_default() }
    }

    fn frames(&self, thread: u64, count: usize) -> Option<Vec<FrameTarget>> {
        let anchor = self.at(thread, "JavaThread::_anchor")?;
        let mut sp = self.word(anchor, "JavaFrameAnchor::_last_Java_sp")?;
        let mut fp = self.word(anchor, "JavaFrameAnchor::_last_Java_fp")?;
        let mut frames = Vec::new();
        for _ in 0..count {
            let [sender_sp, method, cache, bytecode] =
                [1, 3, 6, 8].map(|words| fp.saturating_sub(8 * words));
            let pool = self.word(self.file.word(cache)?, "ConstantPoolCache::_constant_pool")?;
            let class = self.class_at(self.word(pool, "ConstantPool::_pool_holder"))?;
            frames.push(FrameTarget { class, sp, interpreted: Some([fp, method, bytecode]) });
            (sp, fp) = (self.file.word(sender_sp)?, self.file.word(fp).filter(|&next| next > fp)?);
        }
        frames.reverse();
        Some(frames)
    }
}
