//! Store barrier buffers, in which a thread puts off the work of its store barriers.

use super::{Colour, Heap, Offset, Pointer, Standing};
use crate::damage::{Damage, DamageKind, Decoded};
use crate::space::Address;

/// A `ZStoreBarrierBuffer`.
#[derive(Debug)]
pub(crate) struct StoreBuffer {
    pub address: Address,
    /// The colour that was good when its entries were made.
    pub colour: Colour,
    /// The oldest first.
    pub entries: Vec<StoreEntry>,
}

/// One store whose barrier has yet to be carried out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StoreEntry {
    /// The field's address when it was written.
    pub recorded: Address,
    /// Where the field is now.
    pub field: Offset,
    /// What the store overwrote.
    pub previous: Pointer,
}

impl StoreBuffer {
    /// The entries that it has room for.
    pub(crate) const LENGTH: u64 = 32;

    /// The buffer of the `JavaThread` at `thread`, if it has one. That takes generational ZGC.
    pub(crate) fn of(heap: &Heap, thread: Address) -> Decoded<Option<Self>> {
        let (process, space) = (&heap.process, &heap.process.space);
        let data = thread + process.offset("Thread::_gc_data")?;
        let buffer = process.pointer(data, "ZThreadLocalData::_store_barrier_buffer")?;
        let Some(address) = buffer.non_null() else { return Ok(None) };
        let member = |name| process.offset(&format!("ZStoreBarrierBuffer::{name}"));
        let word = |name| -> Decoded<u64> { Ok(space.u64(address + member(name)?)?) };
        let colour = |name| -> Decoded<Colour> {
            let word = word(name)?;
            heap.colours.recognise(word).ok_or_else(|| bad(format!("has the colour {word:#x}")))
        };
        let (colour, installed) =
            (colour("_last_processed_color")?, colour("_last_installed_color")?);

        // It fills from the end, and `_current` is the byte offset of the newest entry.
        let (current, stride) = (word("_current")?, process.size_of("ZStoreBarrierEntry")?);
        if current > Self::LENGTH * stride || current % stride != 0 {
            return Err(bad(format!("has its newest entry at byte {current}")));
        }
        let has_bases = heap.colours.standing(installed) != Standing::Stale;
        let mut entries = Vec::new();
        for index in (current / stride..Self::LENGTH).rev() {
            let entry = (address + member("_buffer")?).element(index, stride);
            // With -XX:-ZBufferStoreBarriers it passes for full, and is all zeros.
            let Some(recorded) = process.pointer(entry, "ZStoreBarrierEntry::_p")?.non_null()
            else {
                continue;
            };
            let base = (address + member("_base_pointers")?).word(index);
            let outside = || bad(format!("has an entry for {recorded}, which is not in the heap"));
            let field = heap.offset_of(recorded).ok_or_else(outside)?;
            let field = moved(heap, field, colour, has_bases.then_some(base)).unwrap_or(field);
            let previous = Pointer(process.pointer(entry, "ZStoreBarrierEntry::_prev")?.0);
            entries.push(StoreEntry { recorded, field, previous });
        }
        Ok(Some(Self { address, colour, entries }))
    }
}

/// Where the field has gone that was at `field` while `colour` was good.
///
/// Only the start of an object can be looked up in a forwarding table. Before it frees a page,
/// the collector finds that start in the live map, and installs it at `base_pointer`.
fn moved(
    heap: &Heap,
    field: Offset,
    colour: Colour,
    base_pointer: Option<Address>,
) -> Option<Offset> {
    if heap.colours.standing(colour) != Standing::Stale {
        return None;
    }
    let base = match base_pointer {
        Some(slot) => heap.offset_of(heap.process.space.pointer(slot).ok()?)?,
        None => {
            let map = heap.live_map(heap.page_at(field)?).ok()??;
            map.marks().map(|mark| mark.offset).take_while(|&start| start <= field).last()?
        }
    };
    // A thread that is caught working its buffer off has some entries up to date already.
    let distance = field.0.checked_sub(base.0)?;
    Some(heap.barrier().resolve(colour.on(heap.address_of(base))).ok()?? + distance)
}

fn bad(what: String) -> Damage {
    DamageKind::BadThread.because(format!("its store barrier buffer {what}"))
}
