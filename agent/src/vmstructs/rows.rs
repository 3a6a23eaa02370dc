//! Reads the four tables. They have thousands of names, which share one buffer.

use std::borrow::Cow;

use crate::damage::{Damage, DamageKind, DamageLog, Decoded};
use crate::limits::MAX_TABLE_ROWS;
use crate::space::{Absent, Address, AddressSpace, Cursor, Library};

/// Room for all the names of a real JVM.
const USUAL_NAME_BYTES: usize = 96 << 10;

/// A range of [`Rows::names`].
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Name(u32, u32);

/// As [`VmType`](super::VmType).
#[derive(Debug)]
pub(super) struct TypeRow {
    pub name: Name,
    pub superclass: Option<Name>,
    pub size: u64,
    pub is_oop: bool,
    pub is_integer: bool,
    pub is_unsigned: bool,
}

/// As [`VmField`](super::VmField).
#[derive(Debug)]
pub(super) struct FieldRow {
    pub owner: Name,
    pub name: Name,
    pub type_name: Option<Name>,
    pub offset: Option<u64>,
    pub address: Option<Address>,
}

/// The rows of each table, in its order.
#[derive(Debug)]
pub(super) struct Rows {
    names: Vec<u8>,
    pub types: Vec<TypeRow>,
    pub fields: Vec<FieldRow>,
    pub ints: Vec<(Name, i32)>,
    pub longs: Vec<(Name, u64)>,
}

impl Rows {
    pub(super) fn read(
        space: &AddressSpace,
        library: &Library,
        log: &mut DamageLog,
    ) -> Decoded<Self> {
        let cells = &Cursor::new(space);
        let table = |kind| Table { cells, library, kind };
        let flag = |cell| cells.i32(cell).map(|value| value != 0);
        let bytes = Vec::with_capacity(USUAL_NAME_BYTES);
        let mut names = Names { cells, strings: Cursor::new(space), bytes };

        let columns =
            ["TypeName", "SuperclassName", "Size", "IsOopType", "IsIntegerType", "IsUnsigned"];
        let types =
            table("Type").rows(columns, log, |[name, base, size, oop, integer, unsigned]| {
                Ok(TypeRow {
                    name: names.read(name)?,
                    superclass: names.optional(base)?,
                    size: cells.u64(size)?,
                    is_oop: flag(oop)?,
                    is_integer: flag(integer)?,
                    is_unsigned: flag(unsigned)?,
                })
            })?;
        let columns = ["TypeName", "FieldName", "TypeString", "IsStatic", "Offset", "Address"];
        let fields = table("Struct").rows(
            columns,
            log,
            |[owner, name, ty, is_static, offset, address]| {
                let is_static = flag(is_static)?;
                Ok(FieldRow {
                    owner: names.read(owner)?,
                    name: names.read(name)?,
                    type_name: names.optional(ty)?,
                    offset: (!is_static).then_some(cells.u64(offset)?),
                    address: is_static.then_some(Address(cells.u64(address)?)),
                })
            },
        )?;
        let ints = table("IntConstant").rows(["Name", "Value"], log, |[name, value]| {
            Ok((names.read(name)?, cells.i32(value)?))
        })?;
        let longs = table("LongConstant").rows(["Name", "Value"], log, |[name, value]| {
            Ok((names.read(name)?, cells.u64(value)?))
        })?;
        Ok(Self { names: names.bytes, types, fields, ints, longs })
    }

    #[inline]
    pub(super) fn bytes(&self, Name(start, end): Name) -> &[u8] {
        &self.names[start as usize..end as usize]
    }

    pub(super) fn text(&self, name: Name) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes(name))
    }

    /// A constant of the two tables taken as one. Ints are sign-extended.
    pub(super) fn constant(&self, row: usize) -> (Name, u64) {
        let int = self.ints.get(row).map(|&(name, value)| (name, i64::from(value) as u64));
        int.unwrap_or_else(|| self.longs[row - self.ints.len()])
    }
}

/// Gathers the strings that cells point at. The limits on rows and strings keep them below 4 GiB.
struct Names<'a> {
    cells: &'a Cursor<'a>,
    strings: Cursor<'a>,
    bytes: Vec<u8>,
}

impl Names<'_> {
    #[inline]
    fn read(&mut self, cell: Address) -> Result<Name, Absent> {
        let start = self.bytes.len() as u32;
        self.strings.append_c_string(Address(self.cells.u64(cell)?), &mut self.bytes)?;
        Ok(Name(start, self.bytes.len() as u32))
    }

    #[inline]
    fn optional(&mut self, cell: Address) -> Result<Option<Name>, Absent> {
        (self.cells.u64(cell)? != 0).then(|| self.read(cell)).transpose()
    }
}

/// One table, whose row layout HotSpot publishes in variables named after it.
struct Table<'a> {
    cells: &'a Cursor<'a>,
    library: &'a Library,
    kind: &'static str,
}

impl Table<'_> {
    fn variable(&self, name: &str) -> Decoded<(Address, u64)> {
        let address = self.library.export(name).ok_or_else(|| {
            DamageKind::BadVmStructs.because(format!("libjvm.so does not export {name}"))
        })?;
        Ok((address, self.cells.u64(address)?))
    }

    /// Reads rows up to the one whose first column is null. `parse` gets the columns' addresses.
    fn rows<const N: usize, T>(
        &self,
        columns: [&str; N],
        log: &mut DamageLog,
        mut parse: impl FnMut([Address; N]) -> Result<T, Absent>,
    ) -> Decoded<Vec<T>> {
        let kind = self.kind;
        let (stride_at, stride) = self.variable(&format!("gHotSpotVM{kind}EntryArrayStride"))?;
        let mut offsets = [0; N];
        for (offset, column) in offsets.iter_mut().zip(columns) {
            (_, *offset) = self.variable(&format!("gHotSpotVM{kind}Entry{column}Offset"))?;
            if *offset >= stride {
                let message = format!(
                    "rows of the {kind} table have a stride of {stride} bytes, which leaves no room for the column {column} at {offset}"
                );
                return Err(DamageKind::BadVmStructs.at(stride_at, message));
            }
        }
        let start = Address(self.variable(&format!("gHotSpotVM{kind}s"))?.1);
        let mut rows = Vec::new();
        for row in (0..MAX_TABLE_ROWS).map(|index| start.element(index, stride)) {
            let cells = offsets.map(|offset| row + offset);
            let parsed = match self.cells.u64(cells[0]) {
                Ok(0) => return Ok(rows),
                Ok(_) => parse(cells),
                Err(absent) => Err(absent),
            };
            match parsed {
                Ok(parsed) => rows.push(parsed),
                Err(absent) => {
                    let context = format!("the {kind} table breaks off after {} rows", rows.len());
                    let damage = Damage::from(absent).context(context);
                    log.record(damage.blame(DamageKind::BadVmStructs, row));
                    return Ok(rows);
                }
            }
        }
        let message = format!("the {kind} table has no end within {MAX_TABLE_ROWS} rows");
        log.record(DamageKind::BadVmStructs.at(start, message));
        Ok(rows)
    }
}
