//! vmStructs: the JVM's description of its own C++ types, and its flags.

mod flags;
mod tables;

use rustc_hash::FxHashMap;
pub use tables::{VmConstant, VmField, VmTables, VmType};

use crate::damage::{Damage, DamageKind, DamageLog, Decoded};
use crate::error::Error;
use crate::limits::MAX_TYPE_SIZE;
use crate::space::{Address, AddressSpace, Library, SearchPaths, attach_libjvm};

/// HotSpot's deepest exported hierarchy has six levels; this ends a cyclic one.
const MAX_BASE_CLASSES: usize = 16;

/// The memory of a HotSpot JVM, with the names to find one's way in it.
///
/// Fields are named as in C++, as in `"Klass::_name"`, and are inherited from base classes.
#[derive(Debug)]
pub(crate) struct Vm {
    pub space: AddressSpace,
    pub library: Library,
    /// The JDK's feature release, such as 25.
    pub release: u32,
    tables: VmTables,
    types: FxHashMap<String, usize>,
    fields: FxHashMap<String, usize>,
    constants: FxHashMap<String, u64>,
    flags: FxHashMap<String, Address>,
}

impl Vm {
    pub(crate) fn attach(
        mut space: AddressSpace,
        paths: SearchPaths<'_>,
        log: &mut DamageLog,
    ) -> Result<Self, Error> {
        let library = attach_libjvm(&mut space, paths)?;
        let tables = VmTables::read(&space, &library, log)?;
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
            release: 0,
            space,
            library,
            tables,
        };
        for field in &vm.tables.fields {
            log.salvage(vm.check_offset(field));
        }
        vm.release = vm.space.u32(vm.address("Abstract_VM_Version::_vm_major_version")?)?;
        vm.flags = flags::read(&vm)?;
        Ok(vm)
    }

    pub(crate) fn tables(&self) -> &VmTables {
        &self.tables
    }

    /// Whatever the core holds of libjvm.so's variables, in pieces with their addresses.
    pub(crate) fn library_data(&self) -> impl Iterator<Item = (Address, &[u8])> {
        self.library.data.iter().flat_map(|range| {
            let start = Address(range.start.0.wrapping_add(7) & !7);
            self.space.present(start, range.end.0.saturating_sub(start.0))
        })
    }

    /// The VM's version string, such as `25.0.2+10`.
    pub(crate) fn version(&self) -> String {
        let text = self.static_pointer("Abstract_VM_Version::_s_vm_release").ok();
        let text = text.and_then(|text| self.space.c_string(text).ok());
        text.unwrap_or_else(|| self.release.to_string())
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

    pub(crate) fn has_field(&self, name: &str) -> bool {
        self.find_field(name).is_some()
    }

    /// The first of `names` that this JVM exports, for a field that was renamed or moved. If there
    /// is none it gives the first, so that the error of the next lookup names it.
    pub(crate) fn either<'n>(&self, names: &[&'n str]) -> &'n str {
        names.iter().find(|name| self.has_field(name)).or(names.first()).unwrap_or(&"")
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

    /// The pointer in a static field.
    pub(crate) fn static_pointer(&self, name: &str) -> Decoded<Address> {
        Ok(self.space.pointer(self.address(name)?)?)
    }

    /// The name of a field's type, for fields whose meaning changed with it.
    pub(crate) fn type_of(&self, name: &str) -> Option<&str> {
        self.find_field(name)?.type_name.as_deref()
    }

    /// An int or long constant. Ints are sign-extended.
    pub(crate) fn constant(&self, name: &str) -> Decoded<u64> {
        self.constants.get(name).copied().ok_or_else(|| missing("constant", name))
    }

    /// Whether a boolean flag is on. A flag that this JDK lacks is off.
    pub(crate) fn flag(&self, name: &str) -> Decoded<bool> {
        Ok(self.flags.get(name).map(|&at| self.space.u8(at)).transpose()?.is_some_and(|on| on != 0))
    }

    /// The low 32 bits of a numeric flag, if this JDK has it.
    pub(crate) fn int_flag(&self, name: &str) -> Decoded<Option<u32>> {
        Ok(self.flags.get(name).map(|&at| self.space.u32(at)).transpose()?)
    }
}

fn missing(what: &str, name: &str) -> Damage {
    DamageKind::MissingField.because(format!("vmStructs lacks the {what} {name}"))
}
