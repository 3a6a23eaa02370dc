//! The masks of one moment, and the barrier's first test: is the pointer good?

use serde::Serialize;

use super::Verdict;
use crate::report::{Generation, Hex};
use crate::zgc::{Anatomy, Colours, Pending, Pointer, Staleness};

/// One of ZGC's global masks.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Mask {
    pub name: &'static str,
    pub value: Hex,
}

/// The masks that follow from the good one.
pub(crate) fn masks(colours: Colours) -> Vec<Mask> {
    Anatomy(colours)
        .masks()
        .into_iter()
        .map(|(name, value)| Mask { name, value: Hex(value) })
        .collect()
}

/// Puts the decoder's finding into words.
pub(super) fn judge(colours: Colours, pointer: Pointer, staleness: Staleness) -> (Verdict, String) {
    let (stale, bad) = (colours.stale_mask(), colours.bad_mask());
    let name = if colours.is_generational() { "load-bad" } else { "weak-bad" };
    if staleness != Staleness::Current {
        let text = format!(
            "Stale: it shares bit {} with the {name} mask {stale:#x}. A relocation has started \
             since it was written, so its object may have moved.",
            (pointer.0 & stale).trailing_zeros()
        );
        (Verdict::Stale, text)
    } else if colours.is_generational() {
        let work = match Anatomy(colours).pending(pointer) {
            Pending::Nothing => "",
            Pending::Remembering => " A store would take the slow path.",
            Pending::Marking => {
                " Its mark bits are not the current ones, so marking or a store would recolour it."
            }
        };
        let text = format!(
            "Good: it shares no bit with the {name} mask {stale:#x}, so a load uses it as it \
             is.{work}"
        );
        (Verdict::Good, text)
    } else if pointer.0 & bad == 0 {
        let text = format!(
            "Good: it shares no bit with the bad mask {bad:#x}, so a load uses it as it is."
        );
        (Verdict::Good, text)
    } else {
        let text = format!(
            "Bad, but not stale: it shares a bit with the bad mask {bad:#x}, so a load takes the \
             slow path, but none with the {name} mask {stale:#x}, so its offset is current."
        );
        (Verdict::Unmarked, text)
    }
}

/// Why a stale pointer of generational ZGC is looked up where it is.
pub(super) fn why_this_table(colours: Colours, pointer: Pointer, staleness: Staleness) -> String {
    let anatomy = Anatomy(colours);
    let (own, current) =
        anatomy.remap_index(pointer.0).zip(anatomy.good_remap_index()).unwrap_or_default();
    let conclusion = match staleness {
        Staleness::Since(Generation::Young) => {
            "Only the young parity differs, so the young generation's table applies."
        }
        Staleness::YoungOrOld => {
            "Both parities differ, so the young table applies if there is one, and else the old."
        }
        _ if own & 1 == current & 1 => {
            "Only the old parity differs, so the old generation's table applies."
        }
        _ => {
            "Both parities differ, but with both Remembered bits set a pointer to a young object \
             would have been healed by now, so the old generation's table applies."
        }
    };
    format!("It has Remapped{own}, and Remapped{current} is good. {conclusion}")
}
