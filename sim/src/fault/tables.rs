//! Faults of the vmStructs tables.

use rand::Rng;

use super::injector::{Hit, Injector};

/// Fields without which no object can be found, in any layout.
const ESSENTIAL: [&str; 5] = [
    "ZCollectedHeap::_heap",
    "ZHeap::_page_allocator",
    "ZPage::_virtual",
    "Klass::_layout_helper",
    "ClassLoaderData::_klasses",
];

impl Injector<'_> {
    /// An essential field, and its row in the table. Exported fields come first in the tables.
    fn pick_field(&mut self) -> Option<(&'static str, u64)> {
        let member = self.pick(ESSENTIAL.to_vec())?;
        self.loss.everything = true;
        Some((member, self.tables.find(member)? as u64))
    }
}

pub(super) fn zero_stride(injector: &mut Injector<'_>) -> Option<Hit> {
    injector.loss.everything = true;
    injector.patch(
        injector.places.structs.stride_variable,
        8,
        0,
        "gHotSpotVMStructEntryArrayStride",
    )
}

pub(super) fn no_terminator(injector: &mut Injector<'_>) -> Option<Hit> {
    let (table, junk) = (&injector.places.structs, injector.unmapped());
    let row = table.start + table.rows * table.stride;
    let words = (0..table.stride / 8).rev().map(|index| row + 8 * index);
    words.filter_map(|word| injector.patch(word, 8, junk, "each word of the terminator")).last()
}

pub(super) fn wild_pointer(injector: &mut Injector<'_>) -> Option<Hit> {
    let pointer = injector.unmapped();
    injector.loss.everything = true;
    injector.patch(injector.places.structs.pointer, 8, pointer, "gHotSpotVMStructs")
}

pub(super) fn missing_field(injector: &mut Injector<'_>) -> Option<Hit> {
    let (member, row) = injector.pick_field()?;
    let cell = injector.places.structs.cell(row, "FieldName");
    // The same string, without its underscore.
    let name = injector.file.original_word(cell) + 1;
    let hit = injector.patch(cell, 8, name, member)?;
    Some(Hit { detail: format!("renamed {member}"), ..hit })
}

pub(super) fn offset_past_type(injector: &mut Injector<'_>) -> Option<Hit> {
    let (member, row) = injector.pick_field()?;
    let size = injector.tables.size(member.split_once("::")?.0);
    let offset = size + (8 << injector.rng.random_range(0..60));
    let cell = injector.places.structs.cell(row, "Offset");
    injector.patch(cell, 8, offset, &format!("the offset of {member}"))
}

pub(super) fn wild_flag_count(injector: &mut Injector<'_>) -> Option<Hit> {
    let count = injector.huge();
    injector.loss.everything = true;
    injector.set_static("JVMFlag::numFlags", count)
}
