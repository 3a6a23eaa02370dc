//! The four tables through which HotSpot describes itself, and the symbols that describe them.

use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::process::Process;

/// The names and columns of one table.
struct Shape<const COLUMNS: usize> {
    /// In `gHotSpotVM{kind}s` and `gHotSpotVM{kind}Entry…`.
    kind: &'static str,
    /// Each column's name and width, in HotSpot's order.
    columns: [(&'static str, u64); COLUMNS],
}

const STRUCTS: Shape<6> = Shape {
    kind: "Struct",
    columns: [
        ("TypeName", 8),
        ("FieldName", 8),
        ("TypeString", 8),
        ("IsStatic", 4),
        ("Offset", 8),
        ("Address", 8),
    ],
};
const TYPES: Shape<6> = Shape {
    kind: "Type",
    columns: [
        ("TypeName", 8),
        ("SuperclassName", 8),
        ("IsOopType", 4),
        ("IsIntegerType", 4),
        ("IsUnsigned", 4),
        ("Size", 8),
    ],
};
const INTS: Shape<2> = Shape { kind: "IntConstant", columns: [("Name", 8), ("Value", 4)] };
const LONGS: Shape<2> = Shape { kind: "LongConstant", columns: [("Name", 8), ("Value", 8)] };

/// Where a table was written.
#[derive(Clone, Debug, Default)]
pub(crate) struct TablePlace {
    /// The variable that points at the table.
    pub pointer: u64,
    /// The variable that holds the stride.
    pub stride_variable: u64,
    pub start: u64,
    pub stride: u64,
    /// The number of rows before the terminator.
    pub rows: u64,
    /// The offset of each column in a row, by name.
    pub columns: Vec<(&'static str, u64)>,
}

impl TablePlace {
    /// The address of one cell.
    pub(crate) fn cell(&self, row: u64, column: &str) -> u64 {
        let found = self.columns.iter().find(|(name, _)| *name == column);
        self.start + row * self.stride + found.unwrap_or_else(|| panic!("no column {column}")).1
    }
}

impl Process<'_> {
    /// Writes the tables. With `shuffle`, their columns come in a new order too.
    pub(super) fn write_vmstructs(
        &mut self,
        offset_max: Option<u64>,
        mut shuffle: Option<ChaCha8Rng>,
    ) {
        let (structs, types, longs) =
            (self.struct_rows(), self.type_rows(), self.long_rows(offset_max));
        let ints = self.tables.ints.iter();
        let ints: Vec<_> =
            ints.map(|&(name, value)| [self.library.own_string(name), value as u64]).collect();
        self.places.structs = self.write_table(&STRUCTS, &structs, shuffle.as_mut());
        self.write_table(&TYPES, &types, shuffle.as_mut());
        self.write_table(&INTS, &ints, shuffle.as_mut());
        self.write_table(&LONGS, &longs, shuffle.as_mut());
    }

    fn struct_rows(&mut self) -> Vec<[u64; 6]> {
        let mut rows = Vec::with_capacity(self.tables.fields.len());
        for (row, field) in
            self.tables.fields.iter().enumerate().filter(|(_, field)| field.exported)
        {
            rows.push([
                self.library.string(field.owner),
                self.library.own_string(field.name),
                field.type_name.map_or(0, |name| self.library.string(name)),
                u64::from(field.offset.is_none()),
                field.offset.unwrap_or(0),
                self.places.statics[row],
            ]);
        }
        rows
    }

    fn type_rows(&mut self) -> Vec<[u64; 6]> {
        let mut types: Vec<_> = self.tables.types.iter().collect();
        // jhsdb wants `void*` first, and a type before a template or a pointer made from it.
        if self.heap.like.is_none() {
            types.sort_by_cached_key(|ty| {
                (ty.name != "void*", ty.name.contains('<'), ty.name.contains('*'))
            });
        }
        let rows = types.into_iter().map(|ty| {
            [
                self.library.string(ty.name),
                ty.superclass.map_or(0, |name| self.library.string(name)),
                u64::from(ty.is_oop),
                u64::from(ty.is_integer),
                u64::from(ty.is_unsigned),
                ty.size,
            ]
        });
        rows.collect()
    }

    fn long_rows(&mut self, offset_max: Option<u64>) -> Vec<[u64; 2]> {
        let replaced = self.tables.respell("ZAddressOffsetMax");
        let rows = self.tables.longs.iter().map(|&(name, value)| {
            [
                self.library.own_string(name),
                offset_max.filter(|_| name == replaced).unwrap_or(value),
            ]
        });
        rows.collect()
    }

    fn write_table<const COLUMNS: usize>(
        &mut self,
        shape: &Shape<COLUMNS>,
        rows: &[[u64; COLUMNS]],
        shuffle: Option<&mut ChaCha8Rng>,
    ) -> TablePlace {
        let (offsets, stride) = shape.arrange(shuffle);
        let mut table = vec![0; (rows.len() + 1) * stride as usize];
        for (row, cells) in table.chunks_mut(stride as usize).zip(rows) {
            for ((cell, offset), (_, width)) in cells.iter().zip(offsets).zip(shape.columns) {
                let place = &mut row[offset as usize..];
                match width {
                    4 => place[..4].copy_from_slice(&(*cell as u32).to_le_bytes()),
                    _ => place[..8].copy_from_slice(&cell.to_le_bytes()),
                }
            }
        }
        let start = self.library.variable(table.len() as u64);
        self.memory.put(start, &table);

        let mut export = |suffix: &str, value| {
            let address = self.library.export(&format!("gHotSpotVM{}{suffix}", shape.kind), 8);
            self.memory.put_u64(address, value);
            address
        };
        let columns: Vec<_> = shape.columns.iter().map(|(name, _)| *name).zip(offsets).collect();
        for (name, offset) in &columns {
            export(&format!("Entry{name}Offset"), *offset);
        }
        let (pointer, stride_variable) = (export("s", start), export("EntryArrayStride", stride));
        TablePlace { pointer, stride_variable, start, stride, rows: rows.len() as u64, columns }
    }
}

impl<const COLUMNS: usize> Shape<COLUMNS> {
    /// Each column's offset and the stride, as a C compiler lays out a row.
    fn arrange(&self, shuffle: Option<&mut ChaCha8Rng>) -> ([u64; COLUMNS], u64) {
        let mut order: [usize; COLUMNS] = std::array::from_fn(|column| column);
        let padding = shuffle.map_or(0, |rng| {
            order.shuffle(rng);
            8
        });
        let (mut offsets, mut end) = ([0; COLUMNS], 0_u64);
        for column in order {
            let (_, width) = self.columns[column];
            offsets[column] = end.next_multiple_of(width);
            end = offsets[column] + width;
        }
        (offsets, end.next_multiple_of(8) + padding)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_laid_out_as_in_hotspot() {
        assert_eq!(STRUCTS.arrange(None), ([0, 8, 16, 24, 32, 40], 48));
        assert_eq!(TYPES.arrange(None), ([0, 8, 16, 20, 24, 32], 40));
        assert_eq!(INTS.arrange(None), ([0, 8], 16));
    }
}
