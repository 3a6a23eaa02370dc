//! Faults of the vmStructs tables.

use rand::Rng;

use super::injector::{Hit, Injector};
use crate::fixture::targets::FieldRow;

/// The row of a field without which no object can be found.
fn pick_field<'a>(injector: &mut Injector<'a>) -> Option<&'a FieldRow> {
    injector.loss.everything = true;
    injector.pick(injector.targets.singles.essential.iter().collect())
}

pub(super) fn zero_stride(injector: &mut Injector<'_>) -> Option<Hit> {
    injector.loss.everything = true;
    let variable = injector.targets.singles.stride_variable;
    injector.patch(variable, 8, 0, "gHotSpotVMStructEntryArrayStride")
}

pub(super) fn no_terminator(injector: &mut Injector<'_>) -> Option<Hit> {
    let ((row, stride), junk) = (injector.targets.singles.terminator, injector.unmapped());
    let words = (0..stride / 8).rev().map(|index| row + 8 * index);
    words.filter_map(|word| injector.patch(word, 8, junk, "each word of the terminator")).last()
}

pub(super) fn wild_pointer(injector: &mut Injector<'_>) -> Option<Hit> {
    let pointer = injector.unmapped();
    injector.loss.everything = true;
    injector.patch(injector.targets.singles.table_pointer, 8, pointer, "gHotSpotVMStructs")
}

pub(super) fn missing_field(injector: &mut Injector<'_>) -> Option<Hit> {
    let row = pick_field(injector)?;
    // The same string, without its underscore.
    let hit = injector.patch(row.name_cell, 8, row.name + 1, &row.member)?;
    Some(Hit { detail: format!("renamed {}", row.member), ..hit })
}

pub(super) fn offset_past_type(injector: &mut Injector<'_>) -> Option<Hit> {
    let row = pick_field(injector)?;
    let offset = row.type_size + (8 << injector.rng.random_range(0..60));
    injector.patch(row.offset_cell, 8, offset, &format!("the offset of {}", row.member))
}

pub(super) fn wild_flag_count(injector: &mut Injector<'_>) -> Option<Hit> {
    let count = injector.huge();
    injector.loss.everything = true;
    injector.set_static("JVMFlag::numFlags", count)
}
