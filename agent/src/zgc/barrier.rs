//! The load barrier: from a coloured pointer to the current copy of its object.

use super::colours::{Staleness, Uncoloured};
use super::forwarding::Entry;
use super::pointer::{Offset, Pointer};
use super::{FastPath, Forwarding, Heap, Page, Relocation, RelocationState};
use crate::damage::{Damage, DamageKind, DamageLog, Decoded};
use crate::limits::MAX_PROBES;
use crate::report::Generation;
use crate::space::{prefetch, words};

/// One thing that the barrier did. `explain` shows these, so it cannot drift from the decoder.
#[derive(Clone, Copy, Debug)]
pub(crate) enum BarrierEvent<'a> {
    /// The pointer's bits were read.
    Uncoloured(Uncoloured),
    /// A generation's map was asked for the table that covers the offset.
    Consulted(Generation, Option<&'a Forwarding>),
    /// The object's index in its old page was hashed to a first slot.
    Hashed { from_index: u64, hash: u32, slot: u64 },
    /// A slot was read.
    Probed { slot: u64, word: u64, entry: Option<Entry> },
    /// There is no entry because relocation has not reached the object.
    NotMovedYet,
}

/// The first half of the barrier: all that needs no slot of a forwarding table.
pub(crate) enum Started<'a> {
    Resolved(Option<Offset>),
    Pending(Lookup<'a>),
}

/// A read of a forwarding table. It will miss the cache, so loops gather some before making any.
#[derive(Clone, Copy)]
pub(crate) struct Lookup<'a> {
    table: &'a Forwarding,
    from: Offset,
    /// The slot at which it starts, if that lies with the start of the table in the core file.
    first_slot: Option<&'a [u8; 8]>,
}

impl Lookup<'_> {
    /// Starts loading the first slot.
    #[inline]
    pub(crate) fn prefetch(&self) {
        self.first_slot.map(prefetch);
    }
}

/// The load barrier of one heap.
#[derive(Clone, Copy)]
pub(crate) struct Barrier<'a>(pub(super) &'a Heap);

impl<'a> Barrier<'a> {
    /// The offset of the object that `pointer` refers to, or `None` for null.
    #[inline]
    pub(crate) fn resolve(self, pointer: Pointer) -> Decoded<Option<Offset>> {
        match self.0.fast_path.offset(pointer) {
            Some(offset) => Ok(Some(offset)),
            None => self.resolve_observed(pointer, &mut |_| {}),
        }
    }

    /// As [`Self::resolve`], for a pointer of a running thread.
    ///
    /// Inside its load barrier a thread holds an object's old address under a good colour. So an
    /// offset in a part of a page that is being vacated is looked up, whatever its colour says.
    pub(crate) fn resolve_running(self, pointer: Pointer) -> Decoded<Option<Offset>> {
        let (heap, colours) = (self.0, self.0.colours);
        let Uncoloured::At(offset, Staleness::Current) = colours.uncolour(pointer) else {
            return self.resolve(pointer);
        };
        let is_vacated = |page: &&Page| {
            // A page that has been used again can still have its old table.
            let is_refilled = |table: &Forwarding| match table.is_in_place {
                true => offset < page.top,
                false => page.is_allocating,
            };
            colours.is_after_relocate_start(page.generation)
                && heap.forwarding_at(page.generation, offset).is_some_and(|table| {
                    table.progress() != RelocationState::Done && !is_refilled(table)
                })
        };
        let vacated = heap.page_at(offset).filter(is_vacated);
        self.resolve(
            vacated.map_or(pointer, |page| colours.before_relocation(page.generation, offset)),
        )
    }

    /// Its fast path alone, for a loop that leaves the other pointers for later.
    #[inline]
    pub(crate) fn fast_path(self) -> &'a FastPath {
        &self.0.fast_path
    }

    /// Resolves `pointer` as far as that goes without reading a forwarding slot.
    #[inline(always)]
    pub(crate) fn start(self, pointer: Pointer) -> Decoded<Started<'a>> {
        if self.0.fast_path.is_null(pointer) {
            return Ok(Started::Resolved(None));
        }
        match self.0.fast_path.offset(pointer) {
            Some(offset) => Ok(Started::Resolved(Some(offset))),
            None => self.find_table(pointer, &mut |_| {}),
        }
    }

    #[inline(always)]
    pub(crate) fn finish(self, lookup: Lookup<'_>) -> Decoded<Offset> {
        self.forward(lookup, &mut |_| {})
    }

    #[inline]
    fn stored_slots(self, table: &Forwarding) -> &'a [[u8; 8]] {
        self.0.process.space.core().clipped(table.stored.0, table.stored.1).as_chunks().0
    }

    /// Resolves `pointer`, telling `observe` of each step.
    #[inline]
    pub(crate) fn resolve_observed(
        self,
        pointer: Pointer,
        observe: &mut impl FnMut(BarrierEvent<'a>),
    ) -> Decoded<Option<Offset>> {
        match self.find_table(pointer, observe)? {
            Started::Resolved(offset) => Ok(offset),
            Started::Pending(lookup) => self.forward(lookup, observe).map(Some),
        }
    }

    #[inline(always)]
    fn find_table(
        self,
        pointer: Pointer,
        observe: &mut impl FnMut(BarrierEvent<'a>),
    ) -> Decoded<Started<'a>> {
        let uncoloured = self.0.colours.uncolour(pointer);
        observe(BarrierEvent::Uncoloured(uncoloured));
        let mut consult = |generation, offset| {
            let table = self.0.forwarding_at(generation, offset);
            observe(BarrierEvent::Consulted(generation, table));
            table
        };
        let (offset, table) = match uncoloured {
            Uncoloured::Null => return Ok(Started::Resolved(None)),
            Uncoloured::Illegal => return Err(illegal(pointer)),
            Uncoloured::At(offset, Staleness::Current) => (offset, None),
            Uncoloured::At(offset, Staleness::Since(generation)) => {
                (offset, consult(generation, offset))
            }
            Uncoloured::At(offset, Staleness::YoungOrOld) => (
                offset,
                consult(Generation::Young, offset).or_else(|| consult(Generation::Old, offset)),
            ),
        };
        // Without a table the page was not selected, and its objects have stayed put.
        let Some(table) = table else { return Ok(Started::Resolved(Some(offset))) };
        let (_, slot) = table.first_slot(table.index_of(offset));
        let first_slot = self.stored_slots(table).get(slot as usize);
        Ok(Started::Pending(Lookup { table, from: offset, first_slot }))
    }

    /// One lookup is final: the new offset may lie under another table, which is not about it.
    #[inline(always)]
    fn forward(
        self,
        Lookup { table, from: offset, .. }: Lookup<'_>,
        observe: &mut impl FnMut(BarrierEvent<'a>),
    ) -> Decoded<Offset> {
        if let Some(to) = self.probe(table, table.index_of(offset), observe)? {
            return Ok(to);
        }
        if table.progress() == RelocationState::Done
            || !self.0.colours.is_after_relocate_start(table.generation)
        {
            return Err(never_moved(table, offset));
        }
        if table.is_in_place
            && let Some(to) = self.slid(offset)
        {
            return to;
        }
        // The copy precedes the entry, so without an entry the old copy is the real one.
        observe(BarrierEvent::NotMovedYet);
        Ok(offset)
    }

    #[cold]
    fn slid(self, from: Offset) -> Option<Decoded<Offset>> {
        let slides = self.0.slides.get()?;
        Some(slides[slides.binary_search_by_key(&from, |slide| slide.0).ok()?].1.clone())
    }

    #[inline(always)]
    fn probe(
        self,
        table: &Forwarding,
        from_index: u64,
        observe: &mut impl FnMut(BarrierEvent<'a>),
    ) -> Decoded<Option<Offset>> {
        let ((hash, first), last_slot) =
            (table.first_slot(from_index), table.slot_count.wrapping_sub(1));
        observe(BarrierEvent::Hashed { from_index, hash, slot: first });
        let stored = self.stored_slots(table);
        for slot in (0..table.slot_count.min(MAX_PROBES)).map(|step| (first + step) & last_slot) {
            let word = match stored.get(slot as usize) {
                Some(word) => u64::from_le_bytes(*word),
                None => self.0.process.space.u64(table.slots.word(slot))?,
            };
            let entry = table.format.unpack(word);
            observe(BarrierEvent::Probed { slot, word, entry });
            match entry {
                None => return Ok(None),
                Some(entry) if entry.from_index == from_index => return Ok(Some(entry.to)),
                Some(_) => {}
            }
        }
        Err(table.damage.clone().unwrap_or_else(|| overfull(table)))
    }

    /// The sound entries of `table`, in the order of the old offsets. The rest go to `log`.
    pub(super) fn relocations(self, table: &Forwarding, log: &mut DamageLog) -> Vec<Relocation> {
        let Some(slots) =
            log.salvage(self.0.process.space.bytes(table.slots, table.slot_count * 8))
        else {
            return Vec::new();
        };
        let used = || {
            (0..)
                .zip(words(&slots))
                .filter_map(|(slot, word)| Some((slot, table.format.unpack(word)?)))
        };
        if used().count() as u64 > table.slot_count / 2 {
            log.record(overfull(table));
            return Vec::new();
        }
        let mut entries: Vec<_> = used()
            .filter_map(|(slot, entry)| log.salvage(self.check_entry(table, slot, entry)))
            .collect();
        entries.sort_unstable();
        entries
    }

    fn check_entry(self, table: &Forwarding, slot: u64, entry: Entry) -> Decoded<Relocation> {
        let from = table.start + (entry.from_index << table.alignment_shift);
        let mut found_in = None;
        let lookup = self.probe(table, entry.from_index, &mut |step| {
            if let BarrierEvent::Probed { slot, .. } = step {
                found_in = Some(slot);
            }
        });
        let problem = if from >= table.start + table.size {
            "is for an offset outside its page"
        } else if lookup.is_err() || found_in != Some(slot) {
            "lies where no lookup finds it"
        } else if self.0.page_at(entry.to).is_none() {
            "leads outside the heap"
        } else {
            return Ok(Relocation { from, to: entry.to, slot });
        };
        let message = format!("the entry from {from} to {} {problem}", entry.to);
        Err(DamageKind::BadForwardingEntry.at(table.slots.word(slot), message))
    }
}

#[cold]
fn illegal(pointer: Pointer) -> Damage {
    DamageKind::BadColour.because(format!("{pointer} is no pointer that ZGC writes"))
}

#[cold]
fn never_moved(table: &Forwarding, offset: Offset) -> Damage {
    DamageKind::DanglingPointer.because(format!(
        "offset {offset} has no entry in the {} generation's finished forwarding table",
        table.generation
    ))
}

#[cold]
fn overfull(table: &Forwarding) -> Damage {
    let message =
        format!("the forwarding table for offset {} is fuller than ZGC fills one", table.start);
    DamageKind::BadForwarding.at(table.descriptor, message)
}
