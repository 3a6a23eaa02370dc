//! The four tables in which HotSpot describes its own C++ types, as users of the library see them.

use serde::Serialize;

use super::rows::{FieldRow, Rows, TypeRow};
use crate::damage::{DamageLog, Decoded};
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

impl VmTables {
    /// Reads them, whatever state the flags are in.
    pub(crate) fn read(
        space: &AddressSpace,
        library: &Library,
        log: &mut DamageLog,
    ) -> Decoded<Self> {
        Rows::read(space, library, log).map(|rows| Self::of(&rows))
    }

    pub(super) fn of(rows: &Rows) -> Self {
        let text = |name| rows.text(name).into_owned();
        let ty = |row: &TypeRow| VmType {
            name: text(row.name),
            superclass: row.superclass.map(text),
            size: row.size,
            is_oop: row.is_oop,
            is_integer: row.is_integer,
            is_unsigned: row.is_unsigned,
        };
        let field = |row: &FieldRow| VmField {
            owner: text(row.owner),
            name: text(row.name),
            type_name: row.type_name.map(text),
            offset: row.offset,
            address: row.address,
        };
        let ints = rows.ints.iter().map(|&(name, value)| VmConstant { name: text(name), value });
        let longs = rows.longs.iter();
        Self {
            types: rows.types.iter().map(ty).collect(),
            fields: rows.fields.iter().map(field).collect(),
            int_constants: ints.collect(),
            long_constants: longs
                .map(|&(name, value)| VmConstant { name: text(name), value: Hex(value) })
                .collect(),
        }
    }
}
