//! Faults of ZGC's own structures and pointers.

use std::ops::Range;

use rand::Rng;

use super::injector::{Hit, Injector, overlap};
use crate::fixture::spots;
use crate::fixture::targets::ForwardingTarget;
use crate::heap::{Offset, PageKind, colour};
use crate::layout::{GRANULE, GRANULE_SHIFT, probe_sequence};
use crate::truth::{Forwarding, Page};

/// A page with its `ZPage`, and a forwarding table with its place.
type PlacedPage<'a> = (&'a Page, u64);
type PlacedTable<'a> = (&'a Forwarding, ForwardingTarget);

fn describe(page: &Page) -> String {
    format!("the page at offset {:#x}", page.start)
}

fn end(page: &Page) -> u64 {
    page.start + page.size
}

fn pages<'a>(injector: &Injector<'a>) -> Vec<PlacedPage<'a>> {
    injector.truth.pages.iter().zip(injector.targets.pages.iter().copied()).collect()
}

/// A page, which is given up.
fn pick_page<'a>(injector: &mut Injector<'a>) -> Option<PlacedPage<'a>> {
    let (page, this) = injector.pick(pages(injector))?;
    lose_pages(injector, page.start..end(page));
    Some((page, this))
}

/// Gives up the pages in a range of offsets, with any tables that hang off them.
fn lose_pages(injector: &mut Injector<'_>, offsets: Range<u64>) {
    lose_offsets(injector, offsets.clone());
    if injector.profile.forwards_through_pages() {
        for table in &injector.truth.forwarding {
            if overlap(&(table.start..table.start + table.size), &offsets) {
                lose_table(injector, table);
            }
        }
    }
}

fn lose_offsets(injector: &mut Injector<'_>, offsets: Range<u64>) {
    let base = injector.truth.totals.base;
    injector.lose_range(base + offsets.start..base + offsets.end);
}

/// Gives up whatever a stale pointer could need the table for, moved or not.
fn lose_table(injector: &mut Injector<'_>, table: &Forwarding) {
    lose_offsets(injector, table.start..table.start + table.size);
    injector.loss.objects.extend(table.entries.iter().map(|entry| entry.id));
}

fn pick_table<'a>(
    injector: &mut Injector<'a>,
    accepts: impl Fn(&Forwarding) -> bool,
) -> Option<PlacedTable<'a>> {
    let placed = injector.truth.forwarding.iter().zip(injector.targets.forwardings.iter().copied());
    injector.pick(placed.filter(|(table, _)| accepts(table)).collect())
}

/// The index in its page of the object that each slot is for, if the slot is in use. The truth has
/// the entries in the order in which they were made, so they probe as they did then.
fn slots((table, place): PlacedTable<'_>) -> Option<Vec<Option<u32>>> {
    const MOST_SLOTS: u64 = 1 << 20;
    let is_sound = place.length.is_power_of_two() && place.length <= MOST_SLOTS;
    let mut slots = vec![None; is_sound.then_some(place.length as usize)?];
    for entry in &table.entries {
        let index = entry.from.checked_sub(table.start)?.checked_shr(place.alignment_shift)? as u32;
        let slot = probe_sequence(index, slots.len()).find(|&slot| slots[slot].is_none())?;
        slots[slot] = Some(index);
    }
    Some(slots)
}

fn set_table_length(injector: &mut Injector<'_>, length: impl Fn(u64) -> u64) -> Option<Hit> {
    let (table, place) = pick_table(injector, |_| true)?;
    lose_table(injector, table);
    let what = format!("the length of the forwarding table for offset {:#x}", table.start);
    injector.patch(place.length_member, 4, length(place.length), &what)
}

/// Overwrites a reference of a live object with what `damage` makes of it.
fn set_reference(injector: &mut Injector<'_>, damage: impl FnOnce(u64) -> u64) -> Option<Hit> {
    let truth = injector.truth;
    // A decoder may excuse a bad referent, since the collector is about to clear those.
    // The references in a stack chunk may have no colour.
    let is_special =
        |name: &str| name.starts_with("java.lang.ref.") || name.ends_with(".StackChunk");
    let holder = injector.pick_object(|object| {
        !object.references.is_empty() && !is_special(truth.class_name(object))
    })?;
    let reference = injector.pick(holder.references.iter().collect())?;
    injector.loss.references.insert((holder.id, reference.offset));
    let what = format!("the reference at {} in {:#x}", reference.offset, holder.address);
    injector.patch(holder.address + reference.offset, 8, damage(reference.link.raw), &what)
}

/// The lowest offset that no page or forwarding table covers.
fn vacant_offset(injector: &Injector<'_>) -> Offset {
    let pages = injector.truth.pages.iter().map(|page| (page.start, page.size));
    let tables = injector.truth.forwarding.iter().map(|table| (table.start, table.size));
    let mut taken: Vec<_> = pages.chain(tables).collect();
    taken.sort_unstable();
    let extend = |end: u64, (start, size)| if start <= end { end.max(start + size) } else { end };
    Offset(taken.into_iter().fold(0, extend))
}

pub(super) fn bad_good_mask(injector: &mut Injector<'_>) -> Option<Hit> {
    let every_colour = match injector.profile.is_generational() {
        true => colour::ALL,
        false => injector.colours.good() | injector.colours.bad(),
    };
    let mask = injector.pick(vec![0, every_colour, u64::MAX])?;
    injector.loss.everything = true;
    injector.patch(injector.targets.singles.good_mask, 8, mask, "the good mask")
}

pub(super) fn bad_phase(injector: &mut Injector<'_>) -> Option<Hit> {
    let (spot, phase) = (injector.pick_spot(spots::PHASE)?, injector.rng.random_range(3..256));
    injector.loss.everything = true;
    injector.patch(spot.address, spot.width, phase, spots::PHASE)
}

pub(super) fn wild_totals(injector: &mut Injector<'_>) -> Option<Hit> {
    let used = injector.pick(vec![2 * injector.truth.totals.max_capacity, u64::MAX])?;
    let what = match injector.profile.max_partitions() {
        1 => "ZPageAllocator::_used of the heap",
        _ => "ZPartition::_used of the first partition",
    };
    injector.patch(injector.targets.singles.used, 8, used, what)
}

pub(super) fn huge_partition_count(injector: &mut Injector<'_>) -> Option<Hit> {
    let count = injector.huge();
    injector.set_static("ZNUMA::_count", count)
}

pub(super) fn wild_page_pointer(injector: &mut Injector<'_>) -> Option<Hit> {
    let ((page, _), pointer) = (pick_page(injector)?, injector.unmapped());
    let table = injector.targets.singles.page_table;
    let what = format!("the slots of {}", describe(page));
    let granules = (page.start >> GRANULE_SHIFT..end(page) >> GRANULE_SHIFT).rev();
    granules.filter_map(|granule| injector.patch(table + 8 * granule, 8, pointer, &what)).last()
}

pub(super) fn bad_page_type(injector: &mut Injector<'_>) -> Option<Hit> {
    let (page, this) = pick_page(injector)?;
    let kind = injector.rng.random_range(PageKind::Large as u64 + 1..256);
    injector.set(this, "ZPage::_type", kind, &describe(page))
}

pub(super) fn top_past_end(injector: &mut Injector<'_>) -> Option<Hit> {
    let (page, this) = pick_page(injector)?;
    let top = end(page) + (8 << injector.rng.random_range(0..60));
    injector.set(this, "ZPage::_top", top, &describe(page))
}

pub(super) fn overlapping_pages(injector: &mut Injector<'_>) -> Option<Hit> {
    // Only a large page can have any size, and none is larger than the heap.
    let sizes = 1..=injector.truth.totals.max_capacity;
    let fits = |[(page, _), (next, _)]: &[PlacedPage<'_>; 2]| {
        sizes.contains(&end(next).saturating_sub(page.start))
    };
    let pairs = pages(injector).array_windows().copied().filter(fits).collect();
    let [(page, this), (next, _)] = injector.pick(pairs)?;
    lose_pages(injector, page.start..end(next));

    let (range, owner) = (injector.at(this, "ZPage::_virtual")?, describe(page));
    injector.set(this, "ZPage::_type", PageKind::Large as u64, &owner)?;
    injector
        .set(range, "ZVirtualMemory::_size", end(next) - page.start, &owner)
        .or_else(|| injector.set(range, "ZVirtualMemory::_end", end(next), &owner))
}

pub(super) fn bad_live_map(injector: &mut Injector<'_>) -> Option<Hit> {
    let marked = pages(injector).into_iter().filter(|(page, _)| page.live_objects.is_some());
    let ((page, this), size) = (injector.pick(marked.collect())?, injector.huge() << 16);
    let mut path = ["ZPage::_livemap", "ZLiveMap::_bitmap", "BitMap::_size"].into_iter();
    let address = path.try_fold(this, |base, member| injector.at(base, member))?;
    injector.patch(address, 8, size, &format!("the live map size of {}", describe(page)))
}

pub(super) fn illegal_colour(injector: &mut Injector<'_>) -> Option<Hit> {
    let colours = injector.colours;
    // The bits of which a pointer has exactly one.
    let exclusive = match injector.profile.is_generational() {
        true => colour::MARKED_YOUNG,
        false => (colours.good() | colours.bad()) & !colours.finalizable_bit(),
    };
    let replacement = injector.pick(vec![0, exclusive])?;
    set_reference(injector, |pointer| pointer & !exclusive | replacement)
}

/// A pointer in the good colour to where there is no page.
fn dangling(injector: &mut Injector<'_>) -> u64 {
    let target = vacant_offset(injector) + 16 * injector.rng.random_range(1..GRANULE / 16);
    injector.colours.paint_good(Some(target)).0
}

pub(super) fn dangling_pointer(injector: &mut Injector<'_>) -> Option<Hit> {
    let pointer = dangling(injector);
    set_reference(injector, |_| pointer)
}

pub(super) fn dangling_discovered(injector: &mut Injector<'_>) -> Option<Hit> {
    let classes = injector.truth.types.iter().filter(|ty| ty.name == "java.lang.ref.Reference");
    let mut fields = classes.filter_map(|ty| ty.class.as_ref()).flat_map(|class| &class.fields);
    let offset = fields.find(|field| field.name == "discovered")?.offset.into();
    let truth = injector.truth;
    let holder = injector.pick_object(|object| {
        truth.class_name(object).starts_with("java.lang.ref.")
            && object.references.iter().any(|reference| reference.offset == offset)
    })?;
    injector.loss.references.insert((holder.id, offset));
    let (pointer, what) = (dangling(injector), format!("`discovered` of {:#x}", holder.address));
    injector.patch(holder.address + offset, 8, pointer, &what)
}

pub(super) fn full_table(injector: &mut Injector<'_>) -> Option<Hit> {
    let (table, place) = pick_table(injector, |_| true)?;
    lose_table(injector, table);
    // No object starts in the last word of a page.
    let last = table.size.checked_shr(place.alignment_shift)?.checked_sub(1)?;
    let filler = injector.profile.entry_format().encode(last as u32, table.start);
    let slots = (place.slots..).step_by(8).zip(slots((table, place))?);
    let empty = slots.filter(|(_, index)| index.is_none()).map(|(slot, _)| slot);
    let offsets: Option<Vec<_>> = empty.map(|slot| injector.targets.file_offset(slot)).collect();
    let what = format!("each empty slot of the forwarding table for offset {:#x}", table.start);
    let hit =
        offsets?.into_iter().rev().map(|offset| injector.patch_file(offset, 8, filler, &what));
    Some(Hit { address: Some(place.slots), ..hit.last()? })
}

pub(super) fn odd_length(injector: &mut Injector<'_>) -> Option<Hit> {
    set_table_length(injector, |length| length.saturating_sub(1).max(3))
}

pub(super) fn huge_length(injector: &mut Injector<'_>) -> Option<Hit> {
    set_table_length(injector, |_| 1 << 31)
}

pub(super) fn wild_entry(injector: &mut Injector<'_>) -> Option<Hit> {
    let (table, place) = pick_table(injector, |table| !table.entries.is_empty())?;
    let entries = table.entries.iter().filter(|it| !injector.held_by_guesses.contains(&it.id));
    let entry = injector.pick(entries.collect())?;
    injector.loss.objects.insert(entry.id);
    // JDK 11's entries have no room for an offset beyond the heap's range.
    let to = match injector.profile.forwards_through_pages() {
        true => vacant_offset(injector).0,
        false => injector.truth.totals.base + 8 * injector.huge(),
    };
    let slots = slots((table, place))?;
    let index = ((entry.from - table.start) >> place.alignment_shift) as u32;
    let slot = slots.iter().position(|&held| held == Some(index))? as u64;
    let bits = injector.profile.entry_format().encode(index, to);
    injector.patch(
        place.slots + 8 * slot,
        8,
        bits,
        &format!("the entry for offset {:#x}", entry.from),
    )
}
