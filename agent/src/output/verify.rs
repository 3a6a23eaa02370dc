//! Looks for every piece of damage, also where no other answer depends on it.

use super::value::Mention;
use crate::damage::{Damage, DamageKind, DamageLog};
use crate::graph::Graph;

/// Checks what no section of the report depends on.
pub(crate) fn check(live: &Graph, log: &mut DamageLog) {
    check_page_memory(live, log);
    check_marks(live, log);
    check_mirrors(live, log);
    check_names(live, log);
}

/// The report lists no array class, but a heap dump needs their mirrors too.
fn check_mirrors(live: &Graph, log: &mut DamageLog) {
    let (universe, classes) = (&live.universe, &live.universe.classes);
    for class in classes.all() {
        classes.read_class(class, log, |_| universe.checked_mirror(class));
    }
}

/// Answers quote the strings that they mention, and the names of threads, loaders and constants.
fn check_names(live: &Graph, log: &mut DamageLog) {
    let classes = &live.universe.classes;
    let mut is_quoted = vec![None; classes.all().len()];
    for object in live.objects() {
        let known = &mut is_quoted[object.class.id.0 as usize];
        if *known.get_or_insert_with(|| Mention::has_text(classes, object.class)) {
            Mention::quoting(&object, 0, log);
        }
    }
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
