//! The fallback for a thread that was caught running, where no map says what its words are.

use rustc_hash::FxHashSet;

use crate::damage::{DamageLog, Decoded};
use crate::hotspot::Runtime;
use crate::hotspot::frames::Position;
use crate::hotspot::object::Object;
use crate::limits::MAX_VETTED_OBJECTS;
use crate::report::Generation;
use crate::space::{Address, Budget};
use crate::zgc::pointer::{Colours, Staleness, Uncoloured, generational, remap_index, single};
use crate::zgc::{Forwarding, Offset, Page, Pointer, Progress};

/// Indexes among the kernel's registers.
const RBP: usize = 4;
const RIP: usize = 16;
const RSP: usize = 19;
/// The general registers come first.
const GENERAL_REGISTERS: usize = 15;

/// Where the thread that the kernel calls `os_id` stood, and its general registers.
pub(super) fn registers(runtime: &Runtime, os_id: u32) -> Option<(Position, &[u64])> {
    let threads = &runtime.vm.space.notes().threads;
    let values = &threads.iter().find(|registers| registers.thread_id == os_id)?.values;
    let [pc, sp, fp] = [RIP, RSP, RBP].map(|index| Address(values[index]));
    Some((Position::new(pc, sp, fp), &values[..GENERAL_REGISTERS]))
}

/// The object that a running thread's `pointer` leads to, if any.
///
/// Inside its load barrier a thread holds an object's old address under a good colour. So an
/// address in a part of a page that is being vacated is looked up, whatever its colour says.
pub(super) fn object_for(runtime: &Runtime, pointer: Pointer) -> Option<Object<'_>> {
    let heap = &runtime.heap;
    let Uncoloured::At(offset, Staleness::Current) = heap.colours.uncolour(pointer) else {
        return runtime.object_for(pointer).ok()?;
    };
    let is_vacated = |page: &&Page| {
        let table = heap.forwarding_at(page.generation, offset);
        let is_refilled = |table: &Forwarding| table.is_in_place && offset < page.top;
        heap.colours.is_after_relocate_start(page.generation)
            && table.is_some_and(|table| table.progress() != Progress::Done && !is_refilled(table))
    };
    let vacated = heap.page_at(offset).filter(is_vacated);
    let stale = vacated.map(|page| before_relocation(heap.colours, page.generation, offset));
    runtime.object_for(stale.unwrap_or(pointer)).ok()?
}

/// A pointer to `offset` as it would have been before `generation` began to relocate.
fn before_relocation(colours: Colours, generation: Generation, offset: Offset) -> Pointer {
    let flipped = match generation {
        Generation::Young => 1,
        Generation::Old => 2,
        _ => return Pointer(single::MARKED_0 << colours.offset_bits | offset.0),
    };
    let remapped = generational::REMAPPED.trailing_zeros() + (remap_index(colours.good) ^ flipped);
    Pointer::from_plain(colours.heap_base() + offset.0, 1 << remapped)
}

/// Whether `candidate` can be alive. A dead word may name a dead object, whose fields the collector
/// has left to dangle; tracing from it would report damage that is none.
pub(super) fn is_plausible<'a>(
    runtime: &'a Runtime,
    candidate: Object<'a>,
    budget: &Budget,
) -> Decoded<bool> {
    /// Larger objects are taken on trust.
    const MAX_BYTES: u64 = 1024;
    let mut seen = FxHashSet::from_iter([candidate.address]);
    let (mut near, mut next, mut damage) = (vec![candidate], 0, DamageLog::default());
    while let Some(&object) = near.get(next).filter(|_| damage.is_empty()) {
        next += 1;
        if object.size > MAX_BYTES {
            continue;
        }
        budget.spend(object.size)?;
        runtime.try_each_slot(&object, &mut damage, |_, pointer| {
            let target = runtime.object_for(pointer)?;
            let has_room = near.len() < MAX_VETTED_OBJECTS;
            near.extend(target.filter(|target| has_room && seen.insert(target.address)));
            Ok(())
        });
    }
    Ok(damage.is_empty())
}
