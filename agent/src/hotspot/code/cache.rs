//! The code cache: a few heaps of blobs, each with a map from any address to its blob's start.

use std::ops::Range;
use std::sync::Arc;

use super::Blob;
use crate::damage::{Damage, DamageKind, Decoded};
use crate::hotspot::Runtime;
use crate::limits::MAX_CODE_HEAPS;
use crate::space::Address;
use crate::vmstructs::Vm;

/// In the segment map, a segment that no block uses. Any other byte says how far to step back.
const FREE_SEGMENT: u8 = 0xff;
/// What one step through a heap costs, in the budget's bytes.
const STEP: u64 = 16;

#[derive(Debug)]
pub(super) struct CodeHeap {
    memory: Range<Address>,
    segment_map: Address,
    segment_shift: u32,
}

impl CodeHeap {
    fn all(vm: &Vm) -> Decoded<Vec<Self>> {
        let Some(list) = vm.static_pointer("CodeCache::_heaps")?.non_null() else {
            return Ok(Vec::new());
        };
        let length = vm.either(&["GrowableArrayBase::_len", "GenericGrowableArray::_len"]);
        let count = vm.space.u32(list + vm.offset(length)?)?;
        if count > MAX_CODE_HEAPS {
            return Err(DamageKind::BadRoots.at(list, format!("the code cache has {count} heaps")));
        }
        let heaps = vm.space.pointer(list + vm.offset("GrowableArray<int>::_data")?)?;
        (0..count)
            .map(|index| Self::read(vm, vm.space.pointer(heaps.word(index.into()))?))
            .collect()
    }

    fn read(vm: &Vm, heap: Address) -> Decoded<Self> {
        let bound = |part, end| -> Decoded<Address> {
            Ok(vm.space.pointer(heap + vm.offset(part)? + vm.offset(end)?)?)
        };
        Ok(Self {
            memory: bound("CodeHeap::_memory", "VirtualSpace::_low")?
                ..bound("CodeHeap::_memory", "VirtualSpace::_high")?,
            segment_map: bound("CodeHeap::_segmap", "VirtualSpace::_low")?,
            segment_shift: vm.space.u32(heap + vm.offset("CodeHeap::_log2_segment_size")?)? % 32,
        })
    }
}

impl Runtime {
    fn code_heaps(&self) -> Decoded<&[CodeHeap]> {
        self.code.heaps.get_or_init(|| CodeHeap::all(&self.vm)).as_deref().map_err(Damage::clone)
    }

    /// The blob that holds the instruction at `pc`.
    pub(crate) fn blob_at(&self, pc: Address) -> Decoded<Arc<Blob>> {
        let no_code = || DamageKind::BadFrame.because(format!("{pc} is in no code of the JVM's"));
        let heaps = self.code_heaps()?;
        let heap = heaps.iter().find(|heap| heap.memory.contains(&pc)).ok_or_else(no_code)?;
        self.code.blobs.get(pc, || {
            let mut segment = pc.since(heap.memory.start) >> heap.segment_shift;
            loop {
                self.code.budget.spend(STEP)?;
                segment = match self.vm.space.u8(heap.segment_map + segment)? {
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
                self.code.budget.spend(STEP)?;
                // A block starts with its length. The blocks end where the heap is still untouched.
                let segments = self.vm.space.u32(block)?;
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
        if self.vm.space.u8(block + self.vm.offset("HeapBlock::Header::_used")?)? == 0 {
            return Ok(None);
        }
        self.code.budget.spend(size_of::<Blob>() as u64 + 16 * STEP)?;
        Blob::read(&self.vm, block + self.vm.size_of("HeapBlock")?).map(Some)
    }
}
