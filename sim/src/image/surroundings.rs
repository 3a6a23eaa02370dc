//! What a real core holds besides all that a decoder should read. Without the option, none of it is
//! written.

use std::ops::Range;

use rand::Rng;
use rand::seq::IndexedRandom;

use super::memory::{Access, Arena, BLOCK, Mapping};
use super::process::Process;
use super::{NativeThread, PROCESS_ID};
use crate::heap::{ObjectId, RootKind};
use crate::limits;

/// Files whose text is not dumped. Two have names that a careless search takes for libjvm.so.
const LIBRARIES: [&str; 12] = [
    "/usr/lib/libc.so.6",
    "/usr/lib/libm.so.6",
    "/usr/lib/libz.so.1",
    "/usr/lib/libstdc++.so.6",
    "/usr/lib/locale/locale-archive",
    "/opt/jdk/lib/libjli.so",
    "/opt/jdk/lib/libjava.so",
    "/opt/jdk/lib/libjimage.so",
    "/opt/jdk/lib/modules",
    "/opt/tools/libjvmti_probe.so",
    "/opt/tools/libjvm.so.d/libhook.so",
    "/tmp/hsperfdata_app/4242 (deleted)",
];
/// The collector's workers, the compilers' helpers and the like.
const OTHER_THREADS: u32 = 24;
const MALLOC_ARENAS: u64 = 100;

impl Process<'_> {
    /// Maps `range` as address space that is only reserved.
    pub(super) fn reserve(&mut self, range: Range<u64>) {
        let mapping =
            Mapping { access: Access::None, is_dumped: false, ..Mapping::anonymous(range) };
        self.memory.mappings.extend(self.litter.is_some().then_some(mapping));
    }

    /// The start of a new stack, above its guard pages and full of what earlier calls have left.
    pub(super) fn new_stack(&mut self, stacks: &mut Arena, size: u64, has_pointers: bool) -> u64 {
        let guard = if self.litter.is_some() { 4 * BLOCK } else { 0 };
        let start = stacks.take(guard + size) + guard;
        self.reserve(start - guard..start);
        self.strew(start..start + size, has_pointers);
        start
    }

    /// Fills `range` with stale words: noise, return addresses, saved frame pointers, and perhaps
    /// pointers to any object that there ever was.
    pub(super) fn strew(&mut self, range: Range<u64>, has_pointers: bool) {
        let (heap, code) = (self.heap, &self.places.code);
        let Some(rng) = &mut self.litter else { return };
        let words = range.clone().step_by(8).map(|address| match rng.random_range(0..8) {
            0..3 if has_pointers => {
                let number = rng.random_range(0..=heap.graph.len() as u32);
                let target = number.try_into().ok().map(|it| heap.graph.offset(ObjectId(it)));
                heap.root_bits(heap.is_plain(RootKind::Frame), target)
            }
            3 => code.interpreter,
            4 => code.nmethods.choose(rng).map_or(0, |it| it.pc(it.machine.sites[0].0)),
            5 => address + 16 * rng.random_range(1..8),
            6 => rng.random::<u32>().into(),
            _ => 0,
        });
        self.memory.put_words(range.start, &words.collect::<Vec<_>>());
    }

    /// Adds freed memory, other libraries, `malloc`'s arenas, and the threads outside Java.
    pub(super) fn write_surroundings(&mut self) {
        if self.litter.is_none() {
            return;
        }
        let freed = self.c_heap.take(BLOCK);
        self.strew(freed..freed + BLOCK, true);
        // All this goes past the stacks.
        let zone = self.heap.bases.zone;
        let mut space = Arena::at(self.heap.bases.stacks + zone / 2);
        let mut next = |size: u64| {
            let start = space.take(size);
            start..start + size
        };
        for path in LIBRARIES {
            for (part, access) in (0..).zip([Access::ReadExecute, Access::None, Access::ReadWrite])
            {
                let (file, is_dumped) =
                    (Some((path, part * 8 * BLOCK)), access == Access::ReadWrite);
                let mapping =
                    Mapping { access, file, is_dumped, ..Mapping::anonymous(next(8 * BLOCK)) };
                self.memory.mappings.push(mapping);
            }
        }
        for _ in 0..MALLOC_ARENAS.min(zone / 8 / (64 << 20)) {
            self.memory.mappings.push(Mapping::anonymous(next(BLOCK)));
            self.reserve(next((64 << 20) - BLOCK));
        }
        for id in (PROCESS_ID + 1 + limits::THREADS as u32..).take(OTHER_THREADS as usize) {
            self.reserve(next(BLOCK));
            let stack = next(4 * BLOCK);
            let registers = self.heap.arch.registers.at(self.native_pc(), stack.end - BLOCK);
            self.memory.mappings.push(Mapping::anonymous(stack));
            self.places.other_threads.push(NativeThread {
                id,
                registers,
                ..NativeThread::default()
            });
        }
    }
}
