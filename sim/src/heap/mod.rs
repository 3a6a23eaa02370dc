//! The heap model: real heap bytes, ZGC's structures around them, and the JVM's classes and roots.
//!
//! This layer is data. The collector and the mutator change it, and the truth and the memory image
//! are read from it. The model chooses the addresses that heap bytes mention (those of each Klass,
//! `ClassLoaderData` and `JavaThread`), and the image chooses all others.

mod address;
mod allocator;
mod bases;
mod bits;
mod chunk;
mod class;
mod config;
mod forwarding;
mod frame;
mod generation;
mod graph;
mod memory;
mod method;
mod object;
mod page;
mod placement;
mod pool;
mod roots;
mod store_buffer;
mod thread;
mod value;

use std::collections::BTreeMap;

pub(crate) use address::*;
pub(crate) use allocator::*;
pub(crate) use bases::Bases;
pub(crate) use bits::Bits;
pub(crate) use chunk::*;
pub use class::ReferenceKind;
pub(crate) use class::*;
pub use config::{BadSize, HeapConfig, Selection, Size};
pub(crate) use forwarding::*;
pub(crate) use frame::*;
pub(crate) use generation::*;
pub use generation::{Generation, Phase, Stale, Step};
pub(crate) use graph::*;
pub(crate) use memory::*;
pub(crate) use method::*;
pub(crate) use object::*;
pub use page::PageKind;
pub(crate) use page::*;
pub(crate) use placement::*;
pub(crate) use pool::*;
pub use roots::RootKind;
pub(crate) use roots::*;
pub(crate) use store_buffer::*;
pub(crate) use thread::*;
pub use thread::{Point, ThreadState};
pub(crate) use value::*;

use crate::layout::profile::Allocator;
use crate::layout::{Arch, GRANULE, Header, JvmProfile, Layout, Machine, Profile, Tables};

/// A simulated JVM's heap, at one moment. [`Scenario::run`](crate::Scenario::run) makes one.
#[derive(Clone)]
pub struct Heap {
    pub(crate) layout: Layout,
    pub(crate) profile: &'static Profile,
    /// The build that it is laid out like, and the tables of that or else of the layout.
    pub(crate) like: Option<JvmProfile>,
    pub(crate) tables: &'static Tables,
    pub(crate) arch: &'static Machine,
    pub(crate) config: HeapConfig,
    pub(crate) header: Header,
    pub(crate) bases: Bases,
    pub(crate) max_capacity: u64,
    /// The end of the offsets that pages can have: JDK 25's `ZAddressOffsetMax`.
    pub(crate) offset_max: u64,
    pub(crate) colours: Colours,
    /// The single generation, or young and old.
    pub(crate) generations: Vec<GenerationState>,
    pub(crate) memory: Memory,
    pub(crate) pages: PageTable,
    pub(crate) partitions: Vec<Partition>,
    next_partition: usize,
    /// The start of the page that each kind of allocation is filling.
    pub(crate) open_pages: BTreeMap<OpenPage, Offset>,
    /// The unused part of the mutator's TLAB.
    pub(crate) tlab: std::ops::Range<Offset>,
    pub(crate) classes: Vec<Class>,
    /// The class that starts at each [`KLASS_ALIGNMENT`] of the class space.
    pub(crate) class_space: Vec<Option<ClassId>>,
    pub(crate) mirror: MirrorOffsets,
    pub(crate) loaders: Vec<Loader>,
    /// Every root slot there ever was. Those in use are listed by storages, loaders and threads.
    pub(crate) roots: Vec<Root>,
    pub(crate) storages: Storages,
    pub(crate) threads: Vec<Thread>,
    pub(crate) virtual_threads: Vec<VirtualThread>,
    /// Every stack chunk there ever was, and their class once that is loaded.
    pub(crate) chunks: Vec<Chunk>,
    pub(crate) chunk_class: Option<ClassId>,
    /// Every nmethod there ever was.
    pub(crate) nmethods: Vec<Nmethod>,
    pub(crate) locks: BTreeMap<ObjectId, Lock>,
    /// By the scenario's name for each.
    pub(crate) synchronizers: BTreeMap<String, Synchronizer>,
    pub(crate) graph: Graph,
    /// The TOML of a scenario that ends in this heap.
    pub(crate) recipe: String,
}

/// Names one of the pages that are being filled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct OpenPage {
    pub kind: PageKind,
    pub age: u8,
    /// Whether the collector's workers fill it, not the mutator.
    pub worker: bool,
}

impl Heap {
    /// A heap without pages or classes. `config` must suit `layout`.
    pub(crate) fn new(
        layout: Layout,
        arch: Arch,
        like: Option<JvmProfile>,
        config: HeapConfig,
        max_capacity: u64,
    ) -> Self {
        let profile = like.map_or(layout.profile_on(arch), JvmProfile::profile);
        let address_bits = config.address_bits_on(arch);
        let reservation = max_capacity * profile.reservation_ratio;
        let (fewest, most) = (profile.arch.offset_bits)(profile, address_bits).into_inner();
        let offset_bits = reservation.next_power_of_two().ilog2().clamp(fewest, most);
        let offset_max = match profile.allocator {
            Allocator::Single => 1 << offset_bits,
            Allocator::Partitioned => reservation.min(1 << offset_bits),
        };
        // Where the VM's roots are plain statics, one to offset 0 could not be told from a mask.
        let first_offset =
            if profile.has_storage_set() || config.granule_zero { 0 } else { GRANULE };
        let generations: &[_] = if profile.is_generational() {
            &[Generation::Young, Generation::Old]
        } else {
            &[Generation::Single]
        };
        Self {
            layout,
            profile,
            like,
            tables: like.map_or_else(|| layout.tables_on(arch), JvmProfile::tables),
            arch: profile.arch,
            header: config.header.or(like.map(JvmProfile::header)).unwrap_or(profile.headers[0]),
            bases: Bases::new(config.aslr, address_bits),
            max_capacity,
            offset_max,
            colours: Colours::new(profile, offset_bits),
            generations: generations.iter().copied().map(GenerationState::new).collect(),
            memory: Memory::default(),
            pages: PageTable::default(),
            partitions: Partition::divide(
                max_capacity,
                first_offset..offset_max,
                config.partitions.into(),
            ),
            next_partition: 0,
            open_pages: BTreeMap::new(),
            tlab: Default::default(),
            classes: Vec::new(),
            // A narrow class pointer of 0 is null, so no Klass lies at the base.
            class_space: vec![None],
            mirror: MirrorOffsets::default(),
            loaders: Vec::new(),
            roots: Vec::new(),
            storages: Storages::default(),
            threads: Vec::new(),
            virtual_threads: Vec::new(),
            chunks: Vec::new(),
            chunk_class: None,
            nmethods: Vec::new(),
            locks: BTreeMap::new(),
            synchronizers: BTreeMap::new(),
            graph: Graph::default(),
            recipe: String::new(),
            config,
        }
    }

    /// The era of ZGC that it belongs to.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The architecture that it is on.
    pub fn arch(&self) -> Arch {
        self.arch.id
    }

    /// Whether code signs the return addresses that it saves.
    pub(crate) fn signs_returns(&self) -> bool {
        let can_sign = |first| first <= self.profile.version.feature;
        self.config.branch_protection && self.arch.signs_since.is_some_and(can_sign)
    }

    /// The bits of a saved return address that hold its signature: those above any address, up to
    /// the one that tells the kernel's half from the user's.
    pub(crate) fn signature_bits(&self) -> u64 {
        let unused = (1 << 55) - (1 << self.config.address_bits_on(self.arch.id));
        if self.signs_returns() { unused } else { 0 }
    }

    /// A return address as a frame saves it. Any bits will do, since no core has the key.
    pub(crate) fn signed(&self, pc: u64) -> u64 {
        let noise = pc.wrapping_mul(0x9e37_79b9_7f4a_7c15) | u64::from(pc != 0) << 50;
        pc | noise & self.signature_bits()
    }

    /// The good mask, or the store-good mask of generational ZGC.
    pub fn good_mask(&self) -> u64 {
        self.colours.good()
    }

    /// Bytes in pages.
    pub fn used(&self) -> u64 {
        self.partitions.iter().map(|partition| partition.used).sum()
    }

    /// Bytes committed.
    pub(crate) fn capacity(&self) -> u64 {
        self.partitions.iter().map(|partition| partition.capacity).sum()
    }

    /// Freed pages whose memory is still mapped. JDK 11 leaves them in the page table.
    pub(crate) fn cached_pages(&self) -> impl Iterator<Item = &Page> {
        self.partitions.iter().flat_map(|partition| &partition.cache)
    }

    /// The state of a generation. Single-generation ZGC gives its one for any.
    pub(crate) fn generation(&self, which: Generation) -> &GenerationState {
        &self.generations[self.generation_index(which)]
    }

    pub(crate) fn generation_mut(&mut self, which: Generation) -> &mut GenerationState {
        let index = self.generation_index(which);
        &mut self.generations[index]
    }

    fn generation_index(&self, which: Generation) -> usize {
        if which == Generation::Old { self.generations.len() - 1 } else { 0 }
    }

    /// The generation and position of the table that `pointer`, which holds `target`, must go
    /// through.
    pub(crate) fn table_for(
        &self,
        pointer: Pointer,
        target: Offset,
    ) -> Option<(Generation, usize)> {
        let covering = |which| Some((which, self.generation(which).tables.position(target)?));
        match self.colours.staleness(pointer) {
            Stale::No => None,
            Stale::Single => covering(Generation::Single),
            Stale::Young => covering(Generation::Young),
            Stale::Old => covering(Generation::Old),
            // Only a pointer from old to old keeps both remembered bits over both flips.
            Stale::Both if pointer.0 & colour::REMEMBERED == colour::REMEMBERED => {
                covering(Generation::Old)
            }
            Stale::Both => covering(Generation::Young).or_else(|| covering(Generation::Old)),
        }
    }

    /// Whether a page is too new for the current cycle, which takes all of it for live.
    pub(crate) fn is_allocating(&self, page: &Page) -> bool {
        page.seqnum == self.generation(page.generation).seqnum
    }

    /// Whether a page's live map is that of the current cycle.
    pub(crate) fn is_marked(&self, page: &Page) -> bool {
        !self.is_allocating(page) && page.live.seqnum == self.generation(page.generation).seqnum
    }
}

impl std::fmt::Debug for Heap {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut heap = f.debug_struct("Heap");
        heap.field("layout", &self.layout).field("used", &self.used()).finish_non_exhaustive()
    }
}
