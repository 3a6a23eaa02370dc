//! The memory image: a heap, and around it all that a real JVM holds wherever a decoder looks.

mod archive;
mod chunks;
mod classes;
mod code_cache;
pub(crate) mod elf;
mod encoding;
mod fields;
mod forwarding;
mod frames;
mod handles;
mod locks;
mod management;
mod methods;
mod native_code;
mod nmethods;
mod registers;
mod surroundings;

mod launcher;
mod library;
mod like;
pub(crate) mod memory;
mod options;
mod pages;
mod places;
mod pools;
mod process;
mod roots;
mod runtime;
mod stack;
mod store_buffer;
mod threads;
mod values;
mod vmstructs;
mod zgc;

use std::borrow::Cow;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use crate::heap::Heap;
use crate::layout::{Machine, Tables};
pub(crate) use classes::oop_maps_offset;
use memory::{Mapping, Memory};
pub use options::{Options, ResolvedReferences};
pub(crate) use places::{NativeThread, Places};
use process::Process;

/// The id of the fake process, and of its first thread.
pub(crate) const PROCESS_ID: u32 = 4242;

/// A fake JVM process.
pub(crate) struct Image<'a> {
    pub arch: &'static Machine,
    /// The bits that sign a return address, if any do.
    pub signature_bits: u64,
    pub memory: Memory<'a>,
    pub tables: Cow<'static, Tables>,
    pub places: Places,
    /// The name and the contents of each file that it has loaded.
    pub stubs: [(&'static str, Vec<u8>); 3],
}

impl<'a> Image<'a> {
    pub(crate) fn new(heap: &'a Heap, options: &Options) -> Self {
        // Each heap gets its own shuffle, and the same one every time.
        let seed = (heap.graph.edge_count() as u64) << 32 | heap.graph.len() as u64;
        let mut process = Process::new(heap, options, seed);
        process.write_runtime(options);
        process.write_zgc();
        process.write_global_roots();
        process.write_classes();
        process.write_code();
        process.write_threads();
        if !heap.chunks.is_empty() || !heap.locks.is_empty() {
            let targets =
                heap.root_pointers().into_iter().filter_map(|(id, ..)| heap.root(id).target);
            let reachable = heap.graph.reach(targets, |_, _| true);
            process.write_chunks(&reachable);
            process.write_locks(&reachable);
        }
        process.write_management();
        process.write_surroundings();
        let offset_max = options.walkable.then(|| process.end_of_pages());
        let shuffle = options.shuffle_offsets.then(|| ChaCha8Rng::seed_from_u64(seed));
        process.write_vmstructs(offset_max, shuffle);

        let Process { mut memory, tables, places, library, c_heap, bulk, .. } = process;
        memory.map_anonymous([c_heap.used(), bulk.used()]);
        let stubs = [
            ("java", launcher::load_java(heap.arch, &library, &mut memory)),
            ("libjvm.so", library.load(heap.arch, &mut memory)),
            ("ld.so", launcher::loader(heap.arch)),
        ];
        Self {
            arch: heap.arch,
            signature_bits: heap.signature_bits(),
            memory,
            tables,
            places,
            stubs,
        }
    }
}

impl Mapping {
    /// Whether it is part of the Java heap.
    pub(crate) fn is_heap(&self) -> bool {
        self.file.is_some_and(|(path, _)| path == zgc::HEAP_FILE)
    }
}
