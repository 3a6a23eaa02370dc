//! The fallback for a thread that was caught running, where no map says what its words are.

use rustc_hash::FxHashSet;

use crate::damage::{DamageLog, Decoded};
use crate::hotspot::Universe;
use crate::hotspot::frames::Position;
use crate::hotspot::oop::Oop;
use crate::limits::MAX_VETTED_OBJECTS;
use crate::space::{Address, Budget};
use crate::zgc::Pointer;

/// Where the thread that the kernel calls `os_id` stood, and its general registers.
pub(super) fn registers(universe: &Universe, os_id: u32) -> Option<(Position, &[u64])> {
    let threads = &universe.process.space.notes().threads;
    let values = &threads.iter().find(|registers| registers.thread_id == os_id)?.values;
    let file = &universe.process.profile.arch.registers;
    let [pc, sp, fp] =
        [file.pc, file.sp, file.fp].map(|index| values.get(index).copied().map(Address));
    Some((Position::new(pc?, sp?, fp?), values.get(..file.general)?))
}

/// The object that a running thread's `pointer` leads to, if any.
pub(super) fn object_for(universe: &Universe, pointer: Pointer) -> Option<Oop<'_>> {
    let offset = universe.heap.barrier().resolve_running(pointer).ok()??;
    universe.object(universe.heap.address_of(offset)).ok()
}

/// Whether `candidate` can be alive. A dead word may name a dead object, whose fields the collector
/// has left to dangle; tracing from it would report damage that is none.
pub(super) fn is_plausible<'a>(
    universe: &'a Universe,
    candidate: Oop<'a>,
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
        object.try_each_slot(&mut damage, |_, pointer| {
            let target = universe.object_for(pointer)?;
            let has_room = near.len() < MAX_VETTED_OBJECTS;
            near.extend(target.filter(|target| has_room && seen.insert(target.address)));
            Ok(())
        });
    }
    Ok(damage.is_empty())
}
