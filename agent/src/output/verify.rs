//! Looks for every piece of damage, also where no other answer depends on it.

use crate::damage::{Damage, DamageKind, DamageLog};
use crate::graph::Graph;

/// Checks what no section of the report depends on.
pub(crate) fn check(live: &Graph, log: &mut DamageLog) {
    check_page_memory(live, log);
    check_marks(live, log);
}

fn check_page_memory(live: &Graph, log: &mut DamageLog) {
    for page in live.universe.heap.pages() {
        let held = live.universe.process.space.require(page.view, page.top.since(page.start));
        let context = |absent| {
            Damage::from(absent).context(format_args!("the page at offset {}", page.start))
        };
        log.salvage(held.map_err(context));
    }
}

/// Decoding ignores a pointer's mark bits, but wrong ones show that something wrote over it.
fn check_marks(live: &Graph, log: &mut DamageLog) {
    let colours = live.universe.heap.colours;
    for object in live.objects() {
        object.try_each_slot(log, |_, pointer| match colours.has_legal_marks(pointer) {
            true => Ok(()),
            false => Err(DamageKind::BadColour
                .because(format!("{pointer} has mark bits that ZGC never writes"))),
        });
    }
}
