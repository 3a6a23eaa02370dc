//! Finds the sound copy of an object that the collector was sliding over itself.

use super::Universe;
use crate::damage::{DamageKind, DamageLog, Decoded};
use crate::zgc::{Offset, Slide};

/// Where each such object is to be read, unless that is still its old place.
pub(super) fn settle(universe: &Universe, log: &mut DamageLog) -> Vec<(Offset, Decoded<Offset>)> {
    let settled = |slide: Slide<'_>| Some((slide.from, outcome(universe, &slide, log)?));
    let mut slides: Vec<_> = Slide::all(&universe.heap).filter_map(settled).collect();
    slides.sort_by_key(|slide| slide.0);
    slides
}

fn outcome(universe: &Universe, slide: &Slide<'_>, log: &mut DamageLog) -> Option<Decoded<Offset>> {
    let &Slide { page, from, previous } = slide;
    let object = |offset| universe.object_in(page, offset).ok();
    let room = |size: u64| size.next_multiple_of(1 << page.alignment_shift);
    let to = match previous {
        Some(previous) => previous + room(object(previous)?.size),
        None => page.start,
    };
    let copy = object(to).filter(|copy| to <= from && to + room(copy.size) == page.top);
    let original = object(from);
    let half_copied = |loss: &str| {
        let message = format!("the collector was copying an object over itself, so {loss}");
        DamageKind::HalfCopied.at(universe.heap.address_of(to), message + "; the JVM was healthy")
    };
    let Some(copy) = copy else {
        // Some routines store the first bytes last, and keep the header in a register till then.
        return original.is_none().then(|| Err(half_copied("it is left out")));
    };
    // The end of the original lies beyond the copy, and is never overwritten.
    let distance = from.since(to).min(copy.size);
    let tail = |start: u64| copy.bytes.slice(start + copy.size - distance, distance).ok();
    if tail(0) != tail(from.since(to)) {
        if original.is_some_and(|original| original.size == copy.size) {
            return None;
        }
        log.record(half_copied("some of its contents are wrong"));
    }
    Some(Ok(to))
}
