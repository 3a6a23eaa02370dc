//! Faults of compiled code, bytecode, a thread's handles and locks, and stack chunks.

use super::injector::{Hit, Injector};
use crate::fixture::spots::{self, Spot};
use crate::heap::RootKind;

/// Overwrites one spot of a `kind` with what `value` makes for it.
fn overwrite(
    injector: &mut Injector<'_>,
    kind: &str,
    value: impl FnOnce(&mut Injector<'_>, &Spot) -> u64,
) -> Option<Hit> {
    let spot = injector.pick_spot(kind)?;
    match spot.chunk {
        Some(id) => _ = injector.loss.objects.insert(id),
        // Any thread may run the same method, and so may frames in any chunk.
        None => {
            injector.lose_roots(|root| root.thread.is_some() || root.kind == RootKind::Code);
            lose_chunks(injector);
        }
    }
    let value = value(injector, spot);
    injector.patch(spot.address, spot.width, value, kind)
}

/// Gives up every stack chunk that has frames.
pub(super) fn lose_chunks(injector: &mut Injector<'_>) {
    injector.loss.objects.extend(injector.targets.spots.iter().filter_map(|spot| spot.chunk));
}

fn unmapped(injector: &mut Injector<'_>, _: &Spot) -> u64 {
    injector.unmapped()
}

fn huge(injector: &mut Injector<'_>, _: &Spot) -> u64 {
    injector.huge()
}

pub(super) fn wild_return_address(injector: &mut Injector<'_>) -> Option<Hit> {
    overwrite(injector, spots::RETURN_ADDRESS, unmapped)
}

pub(super) fn wild_signal_frame(injector: &mut Injector<'_>) -> Option<Hit> {
    overwrite(injector, spots::SIGNAL_SP, unmapped)
}

pub(super) fn huge_frame(injector: &mut Injector<'_>) -> Option<Hit> {
    overwrite(injector, spots::FRAME_SIZE, huge)
}

pub(super) fn wild_oop_maps(injector: &mut Injector<'_>) -> Option<Hit> {
    overwrite(injector, spots::OOP_MAPS, unmapped)
}

pub(super) fn wild_scope(injector: &mut Injector<'_>) -> Option<Hit> {
    overwrite(injector, spots::SCOPE, huge)
}

pub(super) fn illegal_bytecode(injector: &mut Injector<'_>) -> Option<Hit> {
    overwrite(injector, spots::BYTECODE, |_, _| 0xfd)
}

pub(super) fn wild_obsolete_pool(injector: &mut Injector<'_>) -> Option<Hit> {
    overwrite(injector, spots::OBSOLETE_POOL, unmapped)
}

pub(super) fn local_frame_cycle(injector: &mut Injector<'_>) -> Option<Hit> {
    overwrite(injector, spots::LOCAL_FRAME, |_, spot| spot.owner)
}

pub(super) fn huge_lock_stack(injector: &mut Injector<'_>) -> Option<Hit> {
    overwrite(injector, spots::LOCK_STACK, huge)
}

pub(super) fn huge_chunk(injector: &mut Injector<'_>) -> Option<Hit> {
    overwrite(injector, spots::CHUNK_SIZE, huge)
}

pub(super) fn wild_chunk_sp(injector: &mut Injector<'_>) -> Option<Hit> {
    overwrite(injector, spots::CHUNK_SP, huge)
}

pub(super) fn wild_chunk_pc(injector: &mut Injector<'_>) -> Option<Hit> {
    overwrite(injector, spots::CHUNK_PC, unmapped)
}
