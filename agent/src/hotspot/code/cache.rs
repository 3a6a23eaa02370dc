//! The code cache: a few heaps of blobs, each with a map from any address to its blob's start.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::memo::Memo;
use super::{Blob, Method, Methods, OopMap, Scope, scopes};
use crate::damage::{Damage, DamageKind, Decoded};
use crate::limits::{CODE_ALLOWANCE, MAX_CODE_HEAPS};
use crate::profile::Process;
use crate::space::{Address, Budget, words};
use crate::zgc::{Colour, Colours, Pointer};

/// In the segment map, a segment that no block uses. Any other byte says how far to step back.
const FREE_SEGMENT: u8 = 0xff;
/// What one step through a heap costs, in the budget's bytes.
const STEP: u64 = 16;

#[derive(Debug)]
struct CodeHeap {
    memory: Range<Address>,
    segment_map: Address,
    segment_shift: u32,
}

impl CodeHeap {
    fn all(process: &Process) -> Decoded<Vec<Self>> {
        let Some(list) = process.static_pointer("CodeCache::_heaps")?.non_null() else {
            return Ok(Vec::new());
        };

        let count = process.space.u32(list + process.offset("GrowableArrayBase::_len")?)?;
        if count > MAX_CODE_HEAPS {
            return Err(DamageKind::BadRoots.at(list, format!("the code cache has {count} heaps")));
        }
        let heaps = process.space.pointer(list + process.offset("GrowableArray<int>::_data")?)?;
        (0..count)
            .map(|index| Self::read(process, process.space.pointer(heaps.word(index.into()))?))
            .collect()
    }

    fn read(process: &Process, heap: Address) -> Decoded<Self> {
        let bound = |part, end| -> Decoded<Address> {
            Ok(process.space.pointer(heap + process.offset(part)? + process.offset(end)?)?)
        };
        Ok(Self {
            memory: bound("CodeHeap::_memory", "VirtualSpace::_low")?
                ..bound("CodeHeap::_memory", "VirtualSpace::_high")?,
            segment_map: bound("CodeHeap::_segmap", "VirtualSpace::_low")?,
            segment_shift: process
                .space
                .u32(heap + process.offset("CodeHeap::_log2_segment_size")?)?
                % 32,
        })
    }
}

/// The addresses by which a program counter tells the kind of its frame.
#[derive(Debug)]
pub(crate) struct FixedCode {
    pub interpreter: Range<Address>,
    /// Where a Java method returns to when the VM has called it.
    pub call_stub_return: Address,
}

impl FixedCode {
    fn read(process: &Process) -> Decoded<Self> {
        let queue = process.static_pointer("AbstractInterpreter::_code")?;
        let start = process.space.pointer(queue + process.offset("StubQueue::_stub_buffer")?)?;
        let bytes = process.space.u32(queue + process.offset("StubQueue::_buffer_limit")?)?;
        Ok(Self {
            interpreter: start..start + bytes.into(),
            call_stub_return: process.static_pointer("StubRoutines::_call_stub_return_address")?,
        })
    }
}

/// The generated code, as far as it has been asked for.
#[derive(Debug)]
pub(crate) struct CodeCache {
    process: Arc<Process>,
    /// Spent only on what is not remembered yet.
    budget: Budget,
    pub fixed: Decoded<FixedCode>,
    heaps: OnceLock<Decoded<Vec<CodeHeap>>>,
    /// These three are by program counter.
    blobs: Memo<Address, Blob>,
    oop_maps: Memo<Address, OopMap>,
    scopes: Memo<Address, Vec<Scope>>,
}

impl CodeCache {
    pub(in crate::hotspot) fn new(process: Arc<Process>) -> Self {
        let core_bytes = process.space.core().len() as u64;
        Self {
            // Packed tables grow as they are read, and a blob costs more than the smallest has.
            budget: process.space.budget("compiled code", 7 * core_bytes + CODE_ALLOWANCE),
            fixed: FixedCode::read(&process),
            heaps: OnceLock::new(),
            blobs: Memo::default(),
            oop_maps: Memo::default(),
            scopes: Memo::default(),
            process,
        }
    }

    /// The map for a frame of `blob` that stands at `pc`.
    pub(crate) fn oop_map(&self, blob: &Blob, pc: Address) -> Decoded<Arc<OopMap>> {
        self.oop_maps.get(pc, || OopMap::at(&self.process, &self.budget, blob, pc))
    }

    /// Whether `pc` is one of the places in `blob` at which the JVM can stop a thread.
    pub(crate) fn has_oop_map(&self, blob: &Blob, pc: Address) -> bool {
        OopMap::find(&self.process, blob, pc).is_ok_and(|map| map.is_some())
    }

    /// The activations at `pc` in `blob`, which is `method` compiled: the innermost inlined one
    /// first. Where the compiler recorded nothing, only `method` itself is known.
    pub(crate) fn scopes(
        &self,
        methods: &Methods,
        blob: &Blob,
        method: &Arc<Method>,
        pc: Address,
    ) -> Decoded<Arc<Vec<Scope>>> {
        self.scopes.get(pc, || {
            let scopes = match method.is_native {
                true => Vec::new(),
                false => scopes::at(&self.process, &self.budget, methods, blob, pc)?,
            };
            let unplaced = || vec![Scope { method: method.clone(), bci: None }];
            Ok(if scopes.is_empty() { unplaced() } else { scopes })
        })
    }

    /// The words of an nmethod that may be references, with their addresses: those in its table,
    /// and those in its instructions, which the table leaves out.
    pub(crate) fn constants(
        &self,
        blob: &Blob,
        colours: Colours,
    ) -> Decoded<Vec<(Address, Pointer)>> {
        let (space, arch) = (&self.process.space, self.process.profile.arch);
        let Range { start, end } = blob.tables(&self.process)?.oops;
        let table = space.metered(&self.budget, start, end.since(start))?;
        let code = space.metered(&self.budget, blob.code, start.since(blob.code))?;
        // Under generational ZGC they are plain addresses. The entry barrier compares the thread's
        // good colour with the one that they were last healed for, and so holds that.
        let guards =
            if colours.is_generational() { (arch.entry_guards)(&code) } else { Vec::new() };
        let colour = guards.into_iter().find_map(|guard| colours.recognise(guard.into()));
        let listed = (0..).map(|index| start.word(index)).zip(words(&table));
        let embedded =
            (arch.immediates)(&code).into_iter().map(|(at, word)| (blob.code + at, word));
        Ok(listed.chain(embedded).map(|(slot, word)| (slot, Colour::apply(colour, word))).collect())
    }

    fn code_heaps(&self) -> Decoded<&[CodeHeap]> {
        self.heaps.get_or_init(|| CodeHeap::all(&self.process)).as_deref().map_err(Damage::clone)
    }

    /// The blob that holds the instruction at `pc`.
    pub(crate) fn blob_at(&self, pc: Address) -> Decoded<Arc<Blob>> {
        let no_code = || DamageKind::BadFrame.because(format!("{pc} is in no code of the JVM's"));
        let heaps = self.code_heaps()?;
        let heap = heaps.iter().find(|heap| heap.memory.contains(&pc)).ok_or_else(no_code)?;
        self.blobs.get(pc, || {
            let mut segment = pc.since(heap.memory.start) >> heap.segment_shift;
            loop {
                self.budget.spend(STEP)?;
                segment = match self.process.space.u8(heap.segment_map + segment)? {
                    0 => break,
                    FREE_SEGMENT => return Err(no_code()),
                    back => segment.checked_sub(back.into()).ok_or_else(no_code)?,
                };
            }
            let block = heap.memory.start + (segment << heap.segment_shift);
            self.blob_in(block)?.filter(|blob| blob.contains(pc)).ok_or_else(no_code)
        })
    }

    /// Every blob in the code cache.
    pub(crate) fn blobs(&self) -> Decoded<Vec<Blob>> {
        let mut blobs = Vec::new();
        for heap in self.code_heaps()? {
            let mut block = heap.memory.start;
            while heap.memory.contains(&block) {
                self.budget.spend(STEP)?;
                // A block starts with its length. The blocks end where the heap is still untouched.
                let segments = self.process.space.u32(block)?;
                if segments == 0 {
                    break;
                }
                blobs.extend(self.blob_in(block)?);
                block += u64::from(segments) << heap.segment_shift;
            }
        }
        Ok(blobs)
    }

    fn blob_in(&self, block: Address) -> Decoded<Option<Blob>> {
        if self.process.space.u8(block + self.process.offset("HeapBlock::Header::_used")?)? == 0 {
            return Ok(None);
        }
        self.budget.spend(size_of::<Blob>() as u64 + 16 * STEP)?;
        Blob::read(&self.process, block + self.process.size_of("HeapBlock")?).map(Some)
    }
}
