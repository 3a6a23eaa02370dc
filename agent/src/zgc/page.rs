//! Pages, and the page table that lists them.

use super::forwarding::{Forwarding, ForwardingReader};
use super::granules::{RangeFields, Slot, is_range_for};
use super::pointer::{GRANULE_BYTES, GRANULE_SHIFT, Offset};
use super::state::State;
use super::totals::max_capacity;
use crate::damage::{DamageKind, DamageLog, Decoded};
use crate::profile::{ForwardingHome, Process};
use crate::report::{Generation, PageKind};
use crate::space::{Address, FileOffset};

const OLD_AGE: u8 = 15;
const MAX_MEDIUM_PAGE_BYTES: u64 = 32 << 20;
/// In a page table slot of JDK 11: the page has a forwarding table.
const RELOCATING_TAG: u64 = 1;

/// A page in use.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Page {
    /// Where it starts.
    pub start: Offset,
    /// Its size in bytes: whole granules of 2 MiB.
    pub size: u64,
    /// The first byte not yet handed out.
    pub top: Offset,
    /// Its size class.
    pub kind: PageKind,
    /// The generation that owns it.
    pub generation: Generation,
    /// 0 for eden, 1 to 14 for survivors and 15 for old, in generational ZGC.
    pub age: Option<u8>,
    /// Its generation's sequence number when it was allocated.
    pub seqnum: u32,
    /// Whether it is newer than the last mark start, so that the collector takes it all for live.
    pub is_allocating: bool,
    /// Log2 of the alignment of its objects.
    pub alignment_shift: u32,
    /// Address of the `ZPage`.
    pub(crate) descriptor: Address,

    /// Objects end here. That is `top`, unless the page is being compacted into itself.
    pub(crate) limit: Offset,
    /// Where its first byte can be read.
    pub(crate) view: Address,
    /// Where it starts in the core file, and how much of it follows on there.
    pub(super) stored: (FileOffset, u64),
}

impl Page {
    /// The address of its `ZPage`.
    pub fn descriptor(&self) -> Address {
        self.descriptor
    }

    /// Whether an object of it may start at `offset`.
    #[inline]
    pub(crate) fn admits(&self, offset: Offset) -> bool {
        offset.since(self.start) < self.limit.since(self.start)
            && offset.0 & ((1 << self.alignment_shift) - 1) == 0
    }

    /// The first offset after the page.
    pub(crate) fn end(&self) -> Offset {
        self.start + self.size
    }
}

/// Where a `ZPage` keeps what, and what its values must fit.
struct PageReader<'a> {
    process: &'a Process,
    state: &'a State,
    kind: u64,
    seqnum: u64,
    range: u64,
    range_fields: RangeFields,
    top: u64,
    /// Of generational ZGC.
    generation_and_age: Option<(u64, u64)>,
    medium_alignment_shift: u32,
}

/// The pages in use in address order, and the forwarding tables that pages of JDK 11 hold.
pub(super) fn read_page_table(
    process: &Process,
    state: &State,
    log: &mut DamageLog,
) -> Decoded<(Vec<Page>, Vec<Forwarding>)> {
    let reader = PageReader::new(process, state)?;
    let in_page = (process.profile.zgc.forwarding == ForwardingHome::Page)
        .then(|| ForwardingReader::in_page(process))
        .transpose()?;
    let (mut pages, mut tables) = (Vec::new(), Vec::new());
    state.page_table.scan(&process.space, log, |slot| {
        let Some(in_page) = &in_page else {
            pages.push(reader.read(slot, Address(slot.value))?);
            return Ok(());
        };
        let page = reader.read(slot, Address(slot.value & !RELOCATING_TAG))?;
        // A freed page stays in the table, for the sake of its forwarding table.
        if in_page.page_references(&page)? != 0 {
            pages.push(page.clone());
        }
        if slot.value & RELOCATING_TAG != 0 {
            tables.push(in_page.read(&page)?);
        }
        Ok(())
    });
    Ok((without_overlaps(pages, log), tables))
}

fn without_overlaps(mut pages: Vec<Page>, log: &mut DamageLog) -> Vec<Page> {
    pages.sort_by_key(|page| page.start);
    // Promotion replaces a page slot by slot, so two of the very same range are no damage.
    pages.dedup_by_key(|page| (page.start, page.size));
    pages.dedup_by(|next, last| {
        if next.start >= last.end() {
            return false;
        }
        let message =
            format!("the page at offset {} overlaps the one at {}", next.start, last.start);
        log.record(DamageKind::OverlappingPages.at(next.descriptor, message));
        // The table gives the shared granules to the later page, so the earlier one ends there.
        last.size = next.start.since(last.start);
        last.top = last.top.min(next.start);
        last.limit = last.top;
        false
    });
    pages.retain(|page| page.size > 0);
    pages
}

impl<'a> PageReader<'a> {
    fn new(process: &'a Process, state: &'a State) -> Decoded<Self> {
        let range = process.offset("ZPage::_virtual")?;
        let (seqnum, top) = (process.offset("ZPage::_seqnum")?, process.offset("ZPage::_top")?);
        let medium_alignment_shift = match process.profile.zgc.medium_alignment_shift {
            Some(shift) => shift.clamp(3, GRANULE_SHIFT.into()) as u32,
            // The largest medium page is a 32nd of the heap, and holds 2^13 aligned objects.
            None => {
                let largest = max_capacity(process, state.page_allocator)? / 32;
                largest.clamp(GRANULE_BYTES, MAX_MEDIUM_PAGE_BYTES).ilog2() - 13
            }
        };
        let (kind, range_fields) = (process.offset("ZPage::_type")?, RangeFields::new(process)?);
        let generation_and_age = match state.colours.is_generational {
            true => {
                Some((process.offset("ZPage::_generation_id")?, process.offset("ZPage::_age")?))
            }
            false => None,
        };
        Ok(Self {
            process,
            state,
            kind,
            seqnum,
            range,
            range_fields,
            top,
            generation_and_age,
            medium_alignment_shift,
        })
    }

    fn read(&self, slot: Slot, descriptor: Address) -> Decoded<Page> {
        self.read_fields(slot, descriptor).map_err(|damage| {
            let lost = format!("the page at offset {} is left out", slot.granule);
            match damage.kind() {
                DamageKind::AbsentMemory => {
                    damage.context(lost).blame(DamageKind::BadPage, slot.address)
                }
                _ => damage.context(lost),
            }
        })
    }

    fn read_fields(&self, slot: Slot, descriptor: Address) -> Decoded<Page> {
        let space = &self.process.space;
        let bad = |message: String| DamageKind::BadPage.at(descriptor, message);
        let (start, size) = self.range_fields.read(space, descriptor + self.range)?;
        if !is_range_for(slot, start, size, Offset(self.state.page_table.count << GRANULE_SHIFT)) {
            return Err(bad(format!("it claims {size:#x} bytes at offset {start}")));
        }
        let top = Offset(space.u64(descriptor + self.top)?);
        if !(start..=start + size).contains(&top) {
            return Err(bad(format!("its top {top} is not between {start} and {}", start + size)));
        }
        let (kind, alignment_shift) = match space.u8(descriptor + self.kind)? {
            0 => (PageKind::Small, self.state.small_alignment_shift),
            1 => (PageKind::Medium, self.medium_alignment_shift),
            2 => (PageKind::Large, GRANULE_SHIFT),
            kind => return Err(bad(format!("there is no page type {kind}"))),
        };
        // The trace numbers the objects of a page in 32 bits.
        if size >> alignment_shift > u32::MAX.into() {
            return Err(bad(format!(
                "it claims {size:#x} bytes, more than a page of its type has"
            )));
        }
        let (generation, age) = self.generation_and_age(descriptor)?;
        let seqnum = space.u32(descriptor + self.seqnum)?;
        let mut states = self.state.generations.iter();
        Ok(Page {
            start,
            size,
            top,
            kind,
            generation,
            age,
            seqnum,
            is_allocating: states
                .any(|state| (state.generation, state.seqnum) == (generation, seqnum)),
            alignment_shift,
            descriptor,

            limit: top,
            view: self.state.colours.heap_base() + start.0,
            stored: Default::default(),
        })
    }

    /// Each implies something of the other.
    fn generation_and_age(&self, descriptor: Address) -> Decoded<(Generation, Option<u8>)> {
        let Some((id, age)) = self.generation_and_age else {
            return Ok((Generation::Single, None));
        };
        let space = &self.process.space;
        match (space.u8(descriptor + id)?, space.u8(descriptor + age)?) {
            (0, age @ ..OLD_AGE) => Ok((Generation::Young, Some(age))),
            (1, OLD_AGE) => Ok((Generation::Old, Some(OLD_AGE))),
            (id, age) => {
                Err(DamageKind::BadPage.at(descriptor, format!("generation {id} has no age {age}")))
            }
        }
    }
}
