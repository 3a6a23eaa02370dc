//! Faults of `ObjectMonitor`s. They hide who waits for whom, and cut no object off.

use super::injector::{Hit, Injector};
use crate::fixture::spots;

/// Sets one spot of a `kind` to an unmapped address, with the bits `more`.
fn overwrite(injector: &mut Injector<'_>, kind: &str, more: u64) -> Option<Hit> {
    let spot =
        injector.pick(injector.targets.spots.iter().filter(|it| it.kind == kind).collect())?;
    let value = injector.unmapped() | more;
    injector.patch(spot.address, spot.width, value, kind)
}

pub(super) fn wild_monitor(injector: &mut Injector<'_>) -> Option<Hit> {
    overwrite(injector, spots::PENDING_MONITOR, 0)
}

pub(super) fn wild_object(injector: &mut Injector<'_>) -> Option<Hit> {
    overwrite(injector, spots::MONITOR_OBJECT, 0)
}

pub(super) fn wild_owner(injector: &mut Injector<'_>) -> Option<Hit> {
    // It is negative too, so that it is no thread's id either.
    overwrite(injector, spots::MONITOR_OWNER, 1 << 63)
}
