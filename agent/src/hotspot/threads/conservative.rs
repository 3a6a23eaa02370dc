//! The fallback for a thread that was caught running, where no map says what its words are.

use rustc_hash::FxHashSet;

use crate::damage::{DamageLog, Decoded};
use crate::hotspot::Runtime;
use crate::hotspot::frames::Position;
use crate::hotspot::object::Object;
use crate::limits::MAX_VETTED_OBJECTS;
use crate::space::{Address, Budget};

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
