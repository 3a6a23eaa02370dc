//! Reads the four tables in which HotSpot describes its own C++ types.

use serde::Serialize;

use crate::damage::{DamageKind, DamageLog, Decoded};
use crate::limits::MAX_TABLE_ROWS;
use crate::report::Hex;
use crate::space::{Address, AddressSpace, Library};

/// Everything that a JVM exports through vmStructs, in the order of its tables.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct VmTables {
    /// C++ types.
    pub types: Vec<VmType>,
    /// Their fields, static ones included.
    pub fields: Vec<VmField>,
    /// 32-bit constants.
    pub int_constants: Vec<VmConstant<i32>>,
    /// 64-bit constants.
    pub long_constants: Vec<VmConstant<Hex>>,
}

/// A C++ type of the VM.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct VmType {
    /// Its name.
    pub name: String,
    /// The name of its base class.
    pub superclass: Option<String>,
    /// Its size in bytes.
    pub size: u64,
    /// Whether it is a reference to a Java object.
    pub is_oop: bool,
    /// Whether it is an integer type.
    pub is_integer: bool,
    /// Whether it is an unsigned integer type.
    pub is_unsigned: bool,
}

/// A field of a C++ type. It has either an offset or, if static, an address.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct VmField {
    /// The name of the type that declares it.
    pub owner: String,
    /// Its name.
    pub name: String,
    /// The name of its type, which HotSpot omits for some.
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    /// Bytes from the start of its owner.
    pub offset: Option<u64>,
    /// The address of a static field.
    pub address: Option<Address>,
}

/// A constant of the VM.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct VmConstant<T> {
    /// Its name.
    pub name: String,
    /// Its value when libjvm.so was loaded. Those that the VM computes later read 0.
    pub value: T,
}

/// One table, whose row layout HotSpot publishes in variables named after it.
struct Table<'a> {
    space: &'a AddressSpace,
    library: &'a Library,
    kind: &'static str,
}

impl Table<'_> {
    fn variable(&self, name: &str) -> Decoded<(Address, u64)> {
        let address = self.library.export(name).ok_or_else(|| {
            DamageKind::BadVmStructs.because(format!("libjvm.so does not export {name}"))
        })?;
        Ok((address, self.space.u64(address)?))
    }

    /// Reads rows up to the one whose first column is null. `parse` gets the columns' addresses.
    fn rows<const N: usize, T>(
        &self,
        columns: [&str; N],
        log: &mut DamageLog,
        parse: impl Fn([Address; N]) -> Decoded<T>,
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
            let parsed = match self.space.pointer(cells[0]) {
                Ok(Address::NULL) => return Ok(rows),
                Ok(_) => parse(cells),
                Err(absent) => Err(absent.into()),
            };
            match parsed {
                Ok(parsed) => rows.push(parsed),
                Err(damage) => {
                    let context = format!("the {kind} table breaks off after {} rows", rows.len());
                    log.record(damage.context(context).blame(DamageKind::BadVmStructs, row));
                    return Ok(rows);
                }
            }
        }
        let message = format!("the {kind} table has no end within {MAX_TABLE_ROWS} rows");
        log.record(DamageKind::BadVmStructs.at(start, message));
        Ok(rows)
    }
}

impl VmTables {
    pub(crate) fn read(
        space: &AddressSpace,
        library: &Library,
        log: &mut DamageLog,
    ) -> Decoded<Self> {
        let table = |kind| Table { space, library, kind };
        let text = |cell| space.c_string(space.pointer(cell)?);
        let optional =
            |cell| space.pointer(cell)?.non_null().map(|at| space.c_string(at)).transpose();
        let flag = |cell| space.i32(cell).map(|value| value != 0);

        let columns =
            ["TypeName", "SuperclassName", "Size", "IsOopType", "IsIntegerType", "IsUnsigned"];
        let types =
            table("Type").rows(columns, log, |[name, base, size, oop, integer, unsigned]| {
                Ok(VmType {
                    name: text(name)?,
                    superclass: optional(base)?,
                    size: space.u64(size)?,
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
                Ok(VmField {
                    owner: text(owner)?,
                    name: text(name)?,
                    type_name: optional(ty)?,
                    offset: (!is_static).then_some(space.u64(offset)?),
                    address: is_static.then_some(space.pointer(address)?),
                })
            },
        )?;
        let int_constants =
            table("IntConstant").rows(["Name", "Value"], log, |[name, value]| {
                Ok(VmConstant { name: text(name)?, value: space.i32(value)? })
            })?;
        let long_constants =
            table("LongConstant").rows(["Name", "Value"], log, |[name, value]| {
                Ok(VmConstant { name: text(name)?, value: Hex(space.u64(value)?) })
            })?;
        Ok(Self { types, fields, int_constants, long_constants })
    }
}
