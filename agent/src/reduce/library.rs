//! libjvm.so: its exports, its vmStructs tables and a few flags. All else of it becomes zeros.

use std::ops::Range;

use super::image::Image;
use crate::damage::DamageLog;
use crate::limits::{MAX_C_STRING, MAX_LIBRARY_DATA, MAX_TABLE_ROWS};
use crate::space::{Address, AddressSpace, Library};
use crate::vmstructs::{VmStructs, VmTables};

/// A column of a table: its name and its width, or [`TEXT`].
type Column = (&'static str, u64);
const TEXT: u64 = 0;

const TABLES: [(&str, &[Column]); 4] = [
    (
        "Type",
        &[
            ("TypeName", TEXT),
            ("SuperclassName", TEXT),
            ("Size", 8),
            ("IsOopType", 4),
            ("IsIntegerType", 4),
            ("IsUnsigned", 4),
        ],
    ),
    (
        "Struct",
        &[
            ("TypeName", TEXT),
            ("FieldName", TEXT),
            ("TypeString", TEXT),
            ("IsStatic", 4),
            ("Offset", 8),
            ("Address", 8),
        ],
    ),
    ("IntConstant", &[("Name", TEXT), ("Value", 4)]),
    ("LongConstant", &[("Name", TEXT), ("Value", 8)]),
];

/// The flags that decide how memory is laid out, with their widths. The others leave the table.
const FLAGS: [(&str, u64); 14] = [
    ("UseZGC", 1),
    ("ZGenerational", 1),
    ("ClassUnloading", 1),
    ("ObjectAlignmentInBytes", 4),
    ("UseCompressedOops", 1),
    ("UseCompressedClassPointers", 1),
    ("UseCompactObjectHeaders", 1),
    ("UseObjectMonitorTable", 1),
    ("UseBiasedLocking", 1),
    ("UseHeavyMonitors", 1),
    ("LockingMode", 4),
    ("UseTLAB", 1),
    ("PreserveFramePointer", 1),
    ("UseNUMA", 1),
];

/// libjvm.so, on its way into an image.
pub(super) struct Libjvm<'a> {
    pub space: &'a AddressSpace,
    pub library: &'a Library,
    pub image: &'a mut Image,
}

/// From the start of its first segment to the end of its last.
pub(super) fn extent(library: &Library) -> Range<Address> {
    let start = library.directory.first().map(|header| header.start).unwrap_or_default();
    start..library.segments.iter().map(|it| it.end).max().unwrap_or(start)
}

impl Libjvm<'_> {
    /// `structs` is absent if damage hides the tables or the flags.
    pub(super) fn copy(&mut self, structs: Option<&VmStructs>) {
        for Range { start, end } in self.library.segments.iter().cloned() {
            let len = end.since(start).min(8 * MAX_LIBRARY_DATA);
            // With its read-only pages in the core, no decoder looks for the file.
            match self.library.data.iter().any(|data| data.start == start) {
                true => self.image.hold(start, len),
                false => self.image.add_zeros(start, len),
            }
        }
        for range in &self.library.directory {
            self.image.copy(self.space, range.start, range.end.since(range.start));
        }
        for (kind, columns) in TABLES {
            self.table(kind, columns);
        }
        match structs {
            Some(structs) => self.flags(structs),
            None => self.lost_flags(),
        };
    }

    /// Copies the place and the length of a table of flags that cannot be read.
    fn lost_flags(&mut self) -> Option<()> {
        let tables = VmTables::read(self.space, self.library, &mut DamageLog::default()).ok()?;
        let statics = tables.fields.iter().filter(|field| field.owner == "JVMFlag");
        statics.filter_map(|field| field.address).for_each(|at| self.image.copy(self.space, at, 8));
        Some(())
    }

    /// Copies the exported variable `gHotSpotVM{name}`, and gives its value.
    fn variable(&mut self, name: &str) -> Option<u64> {
        let at = self.library.export(&format!("gHotSpotVM{name}"))?;
        self.image.copy(self.space, at, 8);
        self.space.u64(at).ok()
    }

    fn table(&mut self, kind: &str, columns: &[Column]) -> Option<()> {
        let start = self.variable(&format!("{kind}s"));
        let stride = self.variable(&format!("{kind}EntryArrayStride"));
        let cell =
            |&(name, width)| Some((self.variable(&format!("{kind}Entry{name}Offset"))?, width));
        let cells: Vec<_> = columns.iter().map(cell).collect::<Option<_>>()?;
        let (start, stride) = (Address(start?), stride?);
        let rows = if cells.iter().all(|cell| cell.0 < stride) { MAX_TABLE_ROWS } else { 0 };
        for row in (0..rows).map(|index| start.element(index, stride)) {
            self.image.hold(row, stride);
            self.space.pointer(row + cells[0].0).ok()?.non_null()?;
            for &(offset, width) in &cells {
                match width {
                    TEXT => self.text(row + offset)?,
                    _ => self.image.copy(self.space, row + offset, width),
                }
            }
        }
        Some(())
    }

    /// Copies the pointer in `cell`, and its text if that is one of the library's own constants.
    fn text(&mut self, cell: Address) -> Option<()> {
        self.image.copy(self.space, cell, 8);
        let Some(at) = self.space.pointer(cell).ok()?.non_null() else { return Some(()) };
        self.space.c_string(at).ok()?;
        self.image.put(at, &[0]);
        if extent(self.library).contains(&at) {
            copy_c_string(self.space, self.image, at);
        }
        Some(())
    }

    fn flags(&mut self, structs: &VmStructs) -> Option<()> {
        let offset = |member| structs.offset(&format!("JVMFlag::{member}")).ok();
        let (name, value, stride) =
            (offset("_name")?, offset("_addr")?, structs.size_of("JVMFlag").ok()?);
        let table_at = structs.address("JVMFlag::flags").ok()?;
        let (table, count_at) =
            (self.space.pointer(table_at).ok()?, structs.address("JVMFlag::numFlags").ok()?);
        let mut kept = 0;
        for row in (1..self.space.u64(count_at).ok()?).map(|index| table.element(index - 1, stride))
        {
            let text = self.space.pointer(row + name).ok()?;
            let spelling = self.space.c_string(text).ok()?;
            let Some(&(_, width)) = FLAGS.iter().find(|flag| flag.0 == spelling) else { continue };
            let (new, at) = (table.element(kept, stride), self.space.pointer(row + value).ok()?);
            self.image.put_word(new + name, text.0);
            self.image.put_word(new + value, at.0);
            copy_c_string(self.space, self.image, text);
            self.image.copy(self.space, at, width);
            if let Some(kind) = offset("_type") {
                // Older releases spell the type out.
                let is_text = structs.type_of("JVMFlag::_type").is_some_and(|it| it.ends_with('*'));
                let bytes = self.space.bytes(row + kind, if is_text { 8 } else { 4 }).ok()?;
                is_text.then(|| self.text(row + kind));
                self.image.put(row + kind, &vec![0; bytes.len()]);
                self.image.put(new + kind, &bytes);
            }
            kept += 1;
        }
        // The last row only ends the table.
        self.image.hold(table, (kept + 1) * stride);
        self.image.put_word(table_at, table.0);
        self.image.put_word(count_at, kept + 1);
        Some(())
    }
}

/// Copies the NUL-terminated string at `at`.
pub(super) fn copy_c_string(space: &AddressSpace, image: &mut Image, at: Address) {
    let bytes = (0..MAX_C_STRING as u64).map_while(|index| space.u8(at + index).ok());
    let text: Vec<_> = bytes.take_while(|&byte| byte != 0).chain([0]).collect();
    image.put(at, &text);
}
