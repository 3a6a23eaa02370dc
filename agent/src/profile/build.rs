//! What a JVM build is like, for `zgc-sim generate --like`.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Layout;
use crate::damage::Decoded;
use crate::report::Hex;
use crate::space::{Address, AddressSpace};
use crate::vmstructs::{VmConstant, VmStructs, VmType};

const FORMAT: &str = "zgc-jvm-profile";
const VERSION: u32 = 1;

/// The C++ types of flags as HotSpot numbers them, and the bytes of a value. Text has none here,
/// since it may be a path or a secret.
const FLAG_TYPES: [(&str, u64); 10] = [
    ("bool", 1),
    ("int", 4),
    ("uint", 4),
    ("intx", 8),
    ("uintx", 8),
    ("uint64_t", 8),
    ("size_t", 8),
    ("double", 8),
    ("ccstr", 0),
    ("ccstrlist", 0),
];

/// The tables, flags and version of one JVM, and nothing of the application that it ran.
///
/// As JSON, it is the file that the simulator takes with `--like`.
#[derive(Clone, Debug, Serialize)]
pub struct JvmProfile {
    format: &'static str,
    version: u32,
    vm_release: String,
    jdk: Version,
    layout: Layout,
    elf_machine: u16,
    unexported: BTreeMap<&'static str, u64>,
    types: Vec<VmType>,
    fields: Vec<Field>,
    int_constants: Vec<VmConstant<i32>>,
    long_constants: Vec<VmConstant<Hex>>,
    flags: Vec<Flag>,
}

#[derive(Clone, Debug, Serialize)]
struct Version {
    feature: u32,
    update: u32,
    build: u32,
}

/// A static has no offset, and its address says nothing of the build.
#[derive(Clone, Debug, Serialize)]
struct Field {
    owner: String,
    name: String,
    #[serde(rename = "type")]
    type_name: Option<String>,
    offset: Option<u64>,
}

#[derive(Clone, Debug, Serialize)]
struct Flag {
    name: String,
    #[serde(rename = "type")]
    type_name: &'static str,
    /// `JVMFlag::_flags`: what kind of flag it is, and who set it.
    attributes: u32,
    bits: Option<Hex>,
}

impl JvmProfile {
    pub(super) fn read(
        space: &AddressSpace,
        structs: &VmStructs,
        layout: Layout,
        vm_release: &str,
    ) -> Decoded<Self> {
        let number = |member: &str| -> Decoded<u32> {
            Ok(space.u32(structs.address(&format!("Abstract_VM_Version::_vm_{member}"))?)?)
        };
        let tables = structs.tables().clone();
        let fields = tables.fields.into_iter().map(|it| Field {
            owner: it.owner,
            name: it.name,
            type_name: it.type_name,
            offset: it.offset,
        });
        let flags = structs.flag_rows(space)?.map(|row| Flag::read(space, structs, row));
        Ok(Self {
            format: FORMAT,
            version: VERSION,
            vm_release: vm_release.to_owned(),
            jdk: Version {
                feature: number("major_version")?,
                update: number("security_version")?,
                build: number("build_number")?,
            },
            layout,
            elf_machine: space.machine(),
            unexported: BTreeMap::new(),
            types: tables.types,
            fields: fields.collect(),
            int_constants: tables.int_constants,
            long_constants: tables.long_constants,
            flags: flags.collect::<Decoded<_>>()?,
        })
    }

    /// Adds the offsets of members that only a search of the core finds.
    pub(crate) fn with(mut self, found: impl IntoIterator<Item = (&'static str, u64)>) -> Self {
        self.unexported.extend(found);
        self
    }
}

impl Flag {
    fn read(space: &AddressSpace, structs: &VmStructs, row: Address) -> Decoded<Self> {
        let cell = |member: &str| structs.offset(&format!("JVMFlag::{member}")).map(|at| row + at);
        let name = space.c_string(space.pointer(cell("_name")?)?)?;
        let ty = match structs.type_of("JVMFlag::_type") {
            Some("int") => FLAG_TYPES.get(space.u32(cell("_type")?)? as usize),
            _ => {
                let named = space.c_string(space.pointer(cell("_type")?)?)?;
                FLAG_TYPES.iter().find(|known| known.0 == named)
            }
        };
        let &(type_name, bytes) =
            ty.ok_or_else(|| crate::vmstructs::missing("type of the flag", &name))?;
        let value = space.pointer(cell("_addr")?)?;
        let bits = (bytes > 0).then(|| space.unsigned(value, bytes)).transpose()?;
        Ok(Self { name, type_name, attributes: space.u32(cell("_flags")?)?, bits: bits.map(Hex) })
    }
}
