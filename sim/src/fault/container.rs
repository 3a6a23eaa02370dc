//! Faults of the ELF file.

use std::ops::Range;

use rand::Rng;

use super::injector::{Hit, Injector};
use crate::fixture::targets::Extent;
use crate::image::elf::{HEADER_SIZE, SEGMENT_SIZE};
use crate::image::memory::BLOCK;

const E_PHNUM: u64 = 56;
const P_TYPE: u64 = 0;
const P_OFFSET: u64 = 8;
const P_VADDR: u64 = 16;
const P_FILESZ: u64 = 32;
const P_MEMSZ: u64 = 40;
const N_DESCSZ: u64 = 4;

fn extent(segment: &Extent) -> Range<u64> {
    segment.address..segment.address + segment.size
}

/// The program header of the segment in which some live object starts.
fn pick_segment(injector: &mut Injector<'_>) -> Option<(usize, Extent)> {
    let address = injector.pick_object(|_| true)?.address;
    let mut segments = injector.targets.segments.iter().copied().enumerate();
    segments.find(|(_, segment)| extent(segment).contains(&address))
}

fn patch_segment(
    injector: &mut Injector<'_>,
    index: usize,
    member: u64,
    value: u64,
    name: &str,
) -> Hit {
    let at = HEADER_SIZE + index as u64 * SEGMENT_SIZE + member;
    let width = if member == P_TYPE { 4 } else { 8 };
    let hit = injector.patch_file(at, width, value, &format!("{name} of program header {index}"));
    Hit { address: Some(injector.targets.segments[index].address), ..hit }
}

fn cut(injector: &mut Injector<'_>, length: u64, address: Option<u64>) -> Hit {
    injector.length = injector.length.min(length);
    let size = injector.targets.singles.file_size;
    Hit {
        address,
        file_offset: length,
        detail: format!("cut the file from {size} bytes to {length}"),
    }
}

pub(super) fn truncate(injector: &mut Injector<'_>) -> Option<Hit> {
    let object = injector.pick_object(|_| true)?;
    // Inside its header, and not on a word.
    let address = object.address + injector.rng.random_range(1..8);
    let length = injector.targets.file_offset(address)?;
    // The heap is stored in order of address.
    injector.lose_range(address..u64::MAX);
    Some(cut(injector, length, Some(address)))
}

pub(super) fn truncate_headers(injector: &mut Injector<'_>) -> Option<Hit> {
    let table = injector.targets.segments.len() as u64 * SEGMENT_SIZE;
    let length = HEADER_SIZE + injector.rng.random_range(0..table);
    injector.loss.everything = true;
    Some(cut(injector, length, None))
}

pub(super) fn overlap(injector: &mut Injector<'_>) -> Option<Hit> {
    let (index, victim) = pick_segment(injector)?;
    let end = extent(&victim).end;
    let intruder = *injector.targets.segments.get(index + 1).filter(|next| next.address == end)?;
    let start = end.checked_sub(BLOCK)?;
    injector.lose_range(start..extent(&intruder).end);
    Some(patch_segment(injector, index + 1, P_VADDR, start, "p_vaddr"))
}

pub(super) fn drop_segment(injector: &mut Injector<'_>) -> Option<Hit> {
    const PT_NULL: u64 = 0;
    let (first, segment) = pick_segment(injector)?;
    injector.lose_range(extent(&segment));
    for view in first + 1..injector.targets.segments.len() {
        if injector.targets.segments[view].offset == segment.offset {
            patch_segment(injector, view, P_TYPE, PT_NULL, "p_type");
        }
    }
    Some(patch_segment(injector, first, P_TYPE, PT_NULL, "p_type"))
}

pub(super) fn wild_count(injector: &mut Injector<'_>) -> Option<Hit> {
    const MOST: u64 = 0xfffe;
    // Beyond the file if it is small enough. Otherwise its contents pass for headers.
    let fewest = (injector.targets.singles.file_size / SEGMENT_SIZE).min(MOST);
    let count = injector.rng.random_range(fewest..=MOST);
    if count <= injector.targets.segments.len() as u64 {
        return None;
    }
    injector.loss.everything = true;
    Some(injector.patch_file(E_PHNUM, 2, count, "e_phnum"))
}

pub(super) fn wild_size(injector: &mut Injector<'_>) -> Option<Hit> {
    let (index, segment) = pick_segment(injector)?;
    injector.lose_range(extent(&segment));
    let size = u64::MAX - injector.rng.random_range(0..BLOCK);
    patch_segment(injector, index, P_MEMSZ, size, "p_memsz");
    Some(patch_segment(injector, index, P_FILESZ, size, "p_filesz and p_memsz"))
}

pub(super) fn wild_offset(injector: &mut Injector<'_>) -> Option<Hit> {
    let (index, segment) = pick_segment(injector)?;
    injector.lose_range(extent(&segment));
    let offset = injector.huge() * BLOCK;
    Some(patch_segment(injector, index, P_OFFSET, offset, "p_offset"))
}

pub(super) fn bad_note(injector: &mut Injector<'_>) -> Option<Hit> {
    let (notes, size) = (injector.targets.segments[0].offset, 2 * injector.huge());
    Some(injector.patch_file(notes + N_DESCSZ, 4, size, "n_descsz of the first note"))
}

pub(super) fn wild_file_count(injector: &mut Injector<'_>) -> Option<Hit> {
    // Times the 24 bytes of an entry, this overflows.
    let count = 1 << 61 | injector.huge();
    Some(injector.patch_file(injector.targets.singles.file_list, 8, count, "the count in NT_FILE"))
}
