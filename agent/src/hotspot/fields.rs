//! The fields that a class declares.

use super::class::{BasicType, Class, Shape};
use super::encoding::{Symbols, Unsigned5, array_bytes, u16s};
use crate::damage::{DamageKind, Decoded};
use crate::limits::METADATA_ALLOWANCE;
use crate::profile::{FieldInfo, Process};
use crate::space::Address;

const ACC_STATIC: u32 = 0x08;

/// One field of a class.
#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub name: String,
    pub descriptor: String,
    pub element: BasicType,
    /// From the start of an instance or, if static, of the mirror.
    pub offset: u32,
    pub is_static: bool,
    /// The VM added it, and Java code cannot see it.
    pub is_injected: bool,
}

/// A field whose name and type are still indexes.
struct Packed {
    name: u32,
    descriptor: u32,
    offset: u32,
    access: u32,
    is_injected: bool,
}

/// The two ways in which an `InstanceKlass` lists its fields, with the flags that each has.
#[derive(Clone, Copy, Debug)]
enum Encoding {
    Records {
        injected: u16,
        generic: u16,
        tag_bits: u32,
    },
    /// Each of the flags in `optionals` adds one integer.
    Stream {
        injected: u32,
        optionals: u32,
    },
}

impl Encoding {
    /// The encoding, and the offset of the list.
    fn of(process: &Process) -> Decoded<(Self, u64)> {
        if process.profile.hotspot.field_info == FieldInfo::Records {
            let records = Self::Records {
                injected: process.constant("JVM_ACC_FIELD_INTERNAL")? as u16,
                generic: process.constant("JVM_ACC_FIELD_HAS_GENERIC_SIGNATURE")? as u16,
                tag_bits: process.constant("FIELDINFO_TAG_SIZE")? as u32 % 32,
            };
            return Ok((records, process.offset("InstanceKlass::_fields")?));
        }
        let flag = |name: &str| -> Decoded<u32> {
            Ok(1 << (process.constant(&format!("FieldInfo::FieldFlags::_ff_{name}"))? % 32))
        };
        let optionals = flag("initialized")? | flag("generic")? | flag("contended")?;
        let stream = Self::Stream { injected: flag("injected")?, optionals };
        Ok((stream, process.offset("InstanceKlass::_fieldinfo_stream")?))
    }
}

/// Reads the fields of classes.
#[derive(Debug)]
pub(crate) struct FieldReader {
    encoding: Encoding,
    list: u64,
    pub symbols: Symbols,
    constants: u64,
    pool_bytes: u64,
    /// The names of injected fields index the VM's own symbols, not the constant pool.
    vm_symbols: Address,
    /// All classes together get this much, so a core cannot repeat one long name without end.
    budget: crate::space::Budget,
}

impl FieldReader {
    pub(super) fn new(process: &Process) -> Decoded<Self> {
        let (encoding, list) = Encoding::of(process)?;
        Ok(Self {
            encoding,
            list,
            symbols: Symbols::new(process)?,
            constants: process.offset("InstanceKlass::_constants")?,
            pool_bytes: process.size_of("ConstantPool")?,
            vm_symbols: process.address("Symbol::_vm_symbols[0]")?,
            budget: process.space.budget("field descriptions", METADATA_ALLOWANCE),
        })
    }

    /// The fields that `class` itself declares, static ones too, in the order of declaration.
    pub(super) fn read(&self, process: &Process, class: &Class) -> Decoded<Vec<Field>> {
        let Shape::Instance { size, .. } = class.shape else { return Ok(Vec::new()) };
        let read = || {
            let list = process.space.pointer(class.address + self.list)?;
            let packed = match self.encoding {
                Encoding::Records { injected, generic, tag_bits } => {
                    let words = u16s(&array_bytes(&process.space, list, 2)?);
                    unpack_records(&words, injected, generic, tag_bits)
                }
                Encoding::Stream { injected, optionals } => {
                    let bytes = array_bytes(&process.space, list, 1)?;
                    unpack_stream(process, &bytes, injected, optionals)?
                }
            };
            self.budget.spend((packed.len() * size_of::<Field>()) as u64)?;
            let pool = process.space.pointer(class.address + self.constants)? + self.pool_bytes;
            packed.iter().map(|field| self.name(process, pool, field, size)).collect::<Decoded<_>>()
        };
        read().map_err(|damage| {
            damage
                .context(format_args!("the fields of {}", class.name))
                .blame(DamageKind::BadClass, class.address)
        })
    }

    fn name(
        &self,
        process: &Process,
        pool: Address,
        packed: &Packed,
        instance_size: u32,
    ) -> Decoded<Field> {
        let table = if packed.is_injected { self.vm_symbols } else { pool };
        let text = |index: u32| {
            let symbol = process.space.pointer(table.word(index.into()))?;
            self.budget.spend(self.symbols.bytes(&process.space, symbol)?.len() as u64)?;
            self.symbols.text(&process.space, symbol)
        };
        let (name, descriptor) = (text(packed.name)?, text(packed.descriptor)?);
        let (offset, is_static) = (packed.offset, packed.access & ACC_STATIC != 0);
        let fits = |element: &BasicType| {
            is_static || u64::from(offset) + element.bytes() <= instance_size.into()
        };
        let element = BasicType::of_descriptor(&descriptor).filter(fits).ok_or_else(|| {
            DamageKind::BadClass
                .because(format!("{name} cannot be of type {descriptor} at offset {offset}"))
        })?;
        Ok(Field { name, descriptor, element, offset, is_static, is_injected: packed.is_injected })
    }
}

fn unpack_records(mut words: &[u16], injected: u16, generic: u16, tag_bits: u32) -> Vec<Packed> {
    let mut fields = Vec::new();
    while let Some((&[access, name, descriptor, _initial_value, low, high], rest)) =
        words.split_first_chunk()
    {
        fields.push(Packed {
            name: name.into(),
            descriptor: descriptor.into(),
            offset: (u32::from(high) << 16 | u32::from(low)) >> tag_bits,
            access: access.into(),
            is_injected: access & injected != 0,
        });
        // Generic signatures take a word each at the array's end.
        words = &rest[..rest.len().saturating_sub(usize::from(access & generic != 0))];
    }
    fields
}

fn unpack_stream(
    process: &Process,
    bytes: &[u8],
    injected: u32,
    optionals: u32,
) -> Decoded<Vec<Packed>> {
    if bytes.is_empty() {
        return Ok(Vec::new());
    }
    let mut stream = Unsigned5::new(process, bytes);
    let count = stream.read()?.saturating_add(stream.read()?);
    let field = |_| {
        let mut next = || stream.read();
        let (name, descriptor, offset, access, flags) =
            (next()?, next()?, next()?, next()?, next()?);
        for _ in 0..(flags & optionals).count_ones() {
            next()?;
        }
        Ok(Packed { name, descriptor, offset, access, is_injected: flags & injected != 0 })
    };
    (0..count).map(field).collect()
}
