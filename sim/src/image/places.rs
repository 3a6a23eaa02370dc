//! Where the image put things. The truth takes root slots from here, and faults their targets.

use std::collections::BTreeMap;

use super::code_cache::CodePlaces;
use super::vmstructs::TablePlace;
use crate::heap::{Activation, Heap, ObjectId, Offset};
use crate::layout::Tables;
use crate::layout::arch::Registers;

/// The addresses that the image chose.
#[derive(Debug, Default)]
pub(crate) struct Places {
    /// The address of each root slot in use, by `RootId`.
    pub root_slots: Vec<u64>,
    /// The address of each static, by its row in the tables.
    pub statics: Vec<u64>,
    /// The table of fields.
    pub structs: TablePlace,
    /// The variable that holds the good mask, or the store-good mask.
    pub good_mask: u64,
    /// The variable that holds each generation's phase.
    pub phases: Vec<u64>,
    pub page_allocator: u64,
    /// The first `ZPartition`, where the layout has them.
    pub first_partition: Option<u64>,
    /// The first slot of the page table.
    pub page_table: u64,
    /// Each `ZPage`, by the start of its page.
    pub pages: BTreeMap<Offset, u64>,
    /// For each generation, its forwarding tables in the model's order.
    pub forwardings: Vec<Vec<ForwardingPlace>>,
    /// The array of blocks of the JNI global storage.
    pub jni_global_blocks: u64,
    /// The `ConstantPool` of each class that is no array class, by the address of its Klass.
    pub pools: BTreeMap<u64, PoolPlace>,
    /// The Klass in the archive that is not loaded.
    pub archived_klass: Option<u64>,
    /// The Java threads, in the model's order.
    pub threads: Vec<NativeThread>,
    /// The process's first thread, which only waits for the JVM to end.
    pub launcher_thread: NativeThread,
    /// The threads of the VM that run no Java code.
    pub other_threads: Vec<NativeThread>,
    /// The words of signal frames by which a decoder gets back to Java frames.
    pub saved_stack_pointers: Vec<u64>,
    pub code: CodePlaces,
    /// Each reachable stack chunk that has frames, and the stack pointer of its newest.
    pub chunks: Vec<(ObjectId, u64)>,
    /// The `ThreadsList`, where the layout has one.
    pub thread_list: Option<u64>,
}

/// Where a forwarding table is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ForwardingPlace {
    /// The member that holds the number of slots.
    pub length: u64,
    pub slots: u64,
}

/// Where a constant pool and its class's methods are.
#[derive(Clone, Debug)]
pub(crate) struct PoolPlace {
    pub address: u64,
    /// The tag of slot 0.
    pub tags: u64,
    pub cache: u64,
    pub methods: Vec<MethodPlace>,
}

/// Where a method is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MethodPlace {
    pub address: u64,
    /// Its first bytecode.
    pub code: u64,
}

/// A thread, as the kernel sees it.
#[derive(Clone, Debug, Default)]
pub(crate) struct NativeThread {
    pub id: u32,
    pub registers: Registers,
    pub has_crashed: bool,
    /// Its Java frames, from the bottom.
    pub frames: Vec<Activation>,
}

impl Places {
    pub(super) fn new(heap: &Heap, statics: Vec<u64>) -> Self {
        Self { root_slots: vec![0; heap.roots.len()], statics, ..Self::default() }
    }

    /// The address of the static `Type::_member`.
    pub(crate) fn static_address(&self, tables: &Tables, member: &str) -> u64 {
        let address = tables.find(member).map_or(0, |row| self.statics[row]);
        if address == 0 {
            tables.miss(member, "is missing among the statics");
        }
        address
    }
}
