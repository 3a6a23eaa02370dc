//! vmStructs: the JVM's description of its own C++ types, and its flags.

mod flags;
mod index;
mod rows;
mod tables;

use std::borrow::Cow;
use std::sync::OnceLock;

use index::Index;
use rows::{FieldRow, Rows, TypeRow};
use rustc_hash::FxHashMap;
pub use tables::{VmConstant, VmField, VmTables, VmType};

use crate::damage::{Damage, DamageKind, DamageLog, Decoded};
use crate::limits::MAX_TYPE_SIZE;
use crate::space::{Address, AddressSpace, Library};

/// HotSpot's deepest exported hierarchy has six levels; this ends a cyclic one.
const MAX_BASE_CLASSES: usize = 16;

/// The names by which to find one's way in a HotSpot JVM.
///
/// Fields are named as in C++, as in `"Klass::_name"`, and are inherited from base classes.
#[derive(Debug)]
pub(crate) struct VmStructs {
    rows: Rows,
    types: Index,
    fields: Index,
    constants: Index,
    flags: FxHashMap<String, Address>,
    /// Whether every field lies within its type, so that none needs another check.
    has_sound_offsets: bool,
    /// Few answers need it, and it takes longer to make than a small core takes to decode.
    tables: OnceLock<VmTables>,
}

fn type_key<'a>(rows: &'a Rows) -> impl Fn(usize) -> &'a [u8] {
    |row| rows.bytes(rows.types[row].name)
}

fn field_key<'a>(rows: &'a Rows) -> impl Fn(usize) -> (&'a [u8], &'a [u8]) {
    |row| (rows.bytes(rows.fields[row].owner), rows.bytes(rows.fields[row].name))
}

fn constant_key<'a>(rows: &'a Rows) -> impl Fn(usize) -> &'a [u8] {
    |row| rows.bytes(rows.constant(row).0)
}

impl VmStructs {
    pub(crate) fn read(
        space: &AddressSpace,
        library: &Library,
        log: &mut DamageLog,
    ) -> Decoded<Self> {
        let rows = Rows::read(space, library, log)?;
        let mut vm = Self {
            types: Index::new(rows.types.len(), type_key(&rows)),
            fields: Index::new(rows.fields.len(), field_key(&rows)),
            constants: Index::new(rows.ints.len() + rows.longs.len(), constant_key(&rows)),
            flags: FxHashMap::default(),
            has_sound_offsets: true,
            tables: OnceLock::new(),
            rows,
        };
        for field in &vm.rows.fields {
            vm.has_sound_offsets &= log.salvage(vm.check_offset(field)).is_some();
        }
        vm.flags = flags::read(&vm, space)?;
        Ok(vm)
    }

    pub(crate) fn tables(&self) -> &VmTables {
        self.tables.get_or_init(|| VmTables::of(&self.rows))
    }

    fn find_type(&self, name: impl AsRef<[u8]>) -> Option<&TypeRow> {
        self.rows.types.get(self.types.find(name.as_ref(), type_key(&self.rows))?)
    }

    fn find_field(&self, name: &str) -> Option<&FieldRow> {
        let name = name.as_bytes();
        let (owner, member) = name.split_at(name.iter().rposition(|&byte| byte == b':')? + 1);
        let base = |name: &&[u8]| Some(self.rows.bytes(self.find_type(name)?.superclass?));
        let find = |owner| self.fields.find((owner, member), field_key(&self.rows));
        let owner = owner.strip_suffix(b"::")?;
        let row = find(owner).or_else(|| {
            std::iter::successors(base(&owner), base).take(MAX_BASE_CLASSES).find_map(find)
        })?;
        self.rows.fields.get(row)
    }

    fn find_constant(&self, name: &str) -> Option<u64> {
        let row = self.constants.find(name.as_bytes(), constant_key(&self.rows))?;
        Some(self.rows.constant(row).1)
    }

    fn check_offset(&self, field: &FieldRow) -> Decoded<()> {
        let Some(offset) = field.offset else { return Ok(()) };
        let size = self.find_type(self.rows.bytes(field.owner)).map_or(MAX_TYPE_SIZE, |ty| ty.size);
        // An array that trails its owner starts right at the owner's end.
        if offset <= size.min(MAX_TYPE_SIZE) {
            return Ok(());
        }
        Err(DamageKind::BadFieldOffset.because(format!(
            "vmStructs puts {}::{} at offset {offset} of a type of {size} bytes",
            self.rows.text(field.owner),
            self.rows.text(field.name)
        )))
    }

    pub(crate) fn has_type(&self, name: &str) -> bool {
        self.find_type(name).is_some()
    }

    pub(crate) fn has_constant(&self, name: &str) -> bool {
        self.find_constant(name).is_some()
    }

    pub(crate) fn has_field(&self, name: &str) -> bool {
        self.find_field(name).is_some()
    }

    /// The size of a type. It is at most [`MAX_TYPE_SIZE`], so sums of a few cannot overflow.
    pub(crate) fn size_of(&self, name: &str) -> Decoded<u64> {
        match self.find_type(name).ok_or_else(|| missing("type", name))?.size {
            size @ 1..=MAX_TYPE_SIZE => Ok(size),
            size => Err(DamageKind::BadVmStructs.because(format!("{name} has {size} bytes"))),
        }
    }

    /// The offset of an instance field. It is at most [`MAX_TYPE_SIZE`].
    pub(crate) fn offset(&self, name: &str) -> Decoded<u64> {
        self.find_offset(name).unwrap_or_else(|| Err(missing("field", name)))
    }

    /// As [`Self::offset`], if there is such a field.
    pub(crate) fn find_offset(&self, name: &str) -> Option<Decoded<u64>> {
        let field = self.find_field(name)?;
        let offset = field.offset.ok_or_else(|| missing("instance field", name));
        Some(if self.has_sound_offsets { offset } else { self.check_offset(field).and(offset) })
    }

    /// The address of a static field.
    pub(crate) fn address(&self, name: &str) -> Decoded<Address> {
        self.find_field(name)
            .and_then(|field| field.address)
            .ok_or_else(|| missing("static field", name))
    }

    /// The name of a field's type, for fields whose meaning changed with it.
    pub(crate) fn type_of(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.rows.bytes(self.find_field(name)?.type_name?)).ok()
    }

    /// An int or long constant. Ints are sign-extended.
    pub(crate) fn constant(&self, name: &str) -> Decoded<u64> {
        self.find_constant(name).ok_or_else(|| missing("constant", name))
    }

    /// The int constants whose names start with `prefix`, by the rest of their names.
    pub(crate) fn ints_from(&self, prefix: &str) -> impl Iterator<Item = (Cow<'_, str>, i32)> {
        self.rows.ints.iter().filter_map(move |&(name, value)| {
            let rest = self.rows.bytes(name).strip_prefix(prefix.as_bytes())?;
            Some((String::from_utf8_lossy(rest), value))
        })
    }

    /// The addresses of the static fields that refer to Java objects.
    pub(crate) fn static_oops(&self) -> impl Iterator<Item = Address> {
        self.rows.fields.iter().filter_map(|field| {
            let (address, ty) = (field.address?, self.rows.bytes(field.type_name?));
            self.find_type(ty)?.is_oop.then_some(address)
        })
    }

    /// The address of each `JVMFlag`.
    pub(crate) fn flag_rows(&self, space: &AddressSpace) -> Decoded<impl Iterator<Item = Address>> {
        flags::rows(self, space)
    }

    /// The address of a flag's value, if this JVM has the flag.
    pub(crate) fn flag(&self, name: &str) -> Option<Address> {
        self.flags.get(name).copied()
    }
}

/// Damage for a type, field, constant or flag that the JVM must have.
pub(crate) fn missing(what: &str, name: &str) -> Damage {
    DamageKind::MissingField.because(format!("vmStructs lacks the {what} {name}"))
}
