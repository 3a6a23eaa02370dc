//! vmStructs: the JVM's description of its own C++ types, and its flags.

mod flags;
mod tables;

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
    tables: VmTables,
    types: FxHashMap<String, usize>,
    fields: FxHashMap<String, usize>,
    constants: FxHashMap<String, u64>,
    flags: FxHashMap<String, Address>,
}

impl VmStructs {
    pub(crate) fn read(
        space: &AddressSpace,
        library: &Library,
        log: &mut DamageLog,
    ) -> Decoded<Self> {
        let tables = VmTables::read(space, library, log)?;
        // In reverse, so that the first of two rows with one name wins.
        let types = tables.types.iter().enumerate().rev();
        let fields = tables.fields.iter().enumerate().rev();
        let ints = tables.int_constants.iter().map(|c| (c.name.clone(), i64::from(c.value) as u64));
        let longs = tables.long_constants.iter().map(|c| (c.name.clone(), c.value.0));
        let mut vm = Self {
            types: types.map(|(row, ty)| (ty.name.clone(), row)).collect(),
            fields: fields.map(|(row, f)| ([&f.owner, "::", &f.name].concat(), row)).collect(),
            constants: ints.chain(longs).rev().collect(),
            flags: FxHashMap::default(),

            tables,
        };
        for field in &vm.tables.fields {
            log.salvage(vm.check_offset(field));
        }
        vm.flags = flags::read(&vm, space)?;
        Ok(vm)
    }

    pub(crate) fn tables(&self) -> &VmTables {
        &self.tables
    }

    fn find_type(&self, name: &str) -> Option<&VmType> {
        self.tables.types.get(*self.types.get(name)?)
    }

    fn find_field(&self, name: &str) -> Option<&VmField> {
        let row = self.fields.get(name).or_else(|| {
            let (owner, member) = name.rsplit_once("::")?;
            let base = |name: &&str| self.find_type(name)?.superclass.as_deref();
            let mut bases = std::iter::successors(base(&owner), base).take(MAX_BASE_CLASSES);
            bases.find_map(|base| self.fields.get(&[base, "::", member].concat()))
        })?;
        self.tables.fields.get(*row)
    }

    fn check_offset(&self, field: &VmField) -> Decoded<()> {
        let size = self.find_type(&field.owner).map_or(MAX_TYPE_SIZE, |owner| owner.size);
        // An array that trails its owner starts right at the owner's end.
        match field.offset.filter(|&offset| offset > size.min(MAX_TYPE_SIZE)) {
            None => Ok(()),
            Some(offset) => Err(DamageKind::BadFieldOffset.because(format!(
                "vmStructs puts {}::{} at offset {offset} of a type of {size} bytes",
                field.owner, field.name
            ))),
        }
    }

    pub(crate) fn has_type(&self, name: &str) -> bool {
        self.types.contains_key(name)
    }

    pub(crate) fn has_constant(&self, name: &str) -> bool {
        self.constants.contains_key(name)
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
        let field = self.find_field(name).ok_or_else(|| missing("field", name))?;
        self.check_offset(field)?;
        field.offset.ok_or_else(|| missing("instance field", name))
    }

    /// The address of a static field.
    pub(crate) fn address(&self, name: &str) -> Decoded<Address> {
        self.find_field(name)
            .and_then(|field| field.address)
            .ok_or_else(|| missing("static field", name))
    }

    /// The name of a field's type, for fields whose meaning changed with it.
    pub(crate) fn type_of(&self, name: &str) -> Option<&str> {
        self.find_field(name)?.type_name.as_deref()
    }

    /// An int or long constant. Ints are sign-extended.
    pub(crate) fn constant(&self, name: &str) -> Decoded<u64> {
        self.constants.get(name).copied().ok_or_else(|| missing("constant", name))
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
