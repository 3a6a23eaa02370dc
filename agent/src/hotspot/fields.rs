//! The fields that a class declares.

use super::class::{Class, Element, Shape};
use super::encoding::{Symbols, Unsigned5, array_bytes, u16_array};
use crate::damage::{DamageKind, Decoded};
use crate::limits::METADATA_ALLOWANCE;
use crate::space::Address;
use crate::vmstructs::Vm;

const ACC_STATIC: u32 = 0x08;

/// One field of a class.
#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub name: String,
    pub descriptor: String,
    pub element: Element,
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

/// The two ways in which an `InstanceKlass` lists its fields, with the offset of the list.
#[derive(Clone, Copy, Debug)]
enum Encoding {
    /// Six 16-bit words for each, up to JDK 20.
    Records(u64),
    /// UNSIGNED5 integers.
    Stream(u64),
}

/// Reads the fields of classes.
#[derive(Debug)]
pub(crate) struct FieldReader {
    encoding: Encoding,
    symbols: Symbols,
    constants: u64,
    pool_bytes: u64,
    /// The names of injected fields index the VM's own symbols, not the constant pool.
    vm_symbols: Address,
    /// All classes together get this much, so a core cannot repeat one long name without end.
    budget: crate::space::Budget,
}

impl FieldReader {
    pub(super) fn new(vm: &Vm) -> Decoded<Self> {
        let encoding =
            match vm.either(&["InstanceKlass::_fieldinfo_stream", "InstanceKlass::_fields"]) {
                records @ "InstanceKlass::_fields" => Encoding::Records(vm.offset(records)?),
                stream => Encoding::Stream(vm.offset(stream)?),
            };
        Ok(Self {
            encoding,
            symbols: Symbols::new(vm)?,
            constants: vm.offset("InstanceKlass::_constants")?,
            pool_bytes: vm.size_of("ConstantPool")?,
            vm_symbols: vm
                .address(vm.either(&["Symbol::_vm_symbols[0]", "vmSymbols::_symbols[0]"]))?,
            budget: vm.space.budget("field descriptions", METADATA_ALLOWANCE),
        })
    }

    /// The fields that `class` itself declares, static ones too, in the order of declaration.
    pub(super) fn read(&self, vm: &Vm, class: &Class) -> Decoded<Vec<Field>> {
        let Shape::Instance { size, .. } = class.shape else { return Ok(Vec::new()) };
        let read = || {
            let packed = match self.encoding {
                Encoding::Records(list) => {
                    unpack_records(&u16_array(&vm.space, vm.space.pointer(class.address + list)?)?)
                }
                Encoding::Stream(list) => unpack_stream(
                    vm,
                    &array_bytes(&vm.space, vm.space.pointer(class.address + list)?, 1)?,
                )?,
            };
            self.budget.spend((packed.len() * size_of::<Field>()) as u64)?;
            let pool = vm.space.pointer(class.address + self.constants)? + self.pool_bytes;
            packed.iter().map(|field| self.name(vm, pool, field, size)).collect::<Decoded<_>>()
        };
        read().map_err(|damage| {
            damage
                .context(format_args!("the fields of {}", class.name))
                .blame(DamageKind::BadClass, class.address)
        })
    }

    fn name(&self, vm: &Vm, pool: Address, packed: &Packed, instance_size: u32) -> Decoded<Field> {
        let table = if packed.is_injected { self.vm_symbols } else { pool };
        let text = |index: u32| {
            let symbol = vm.space.pointer(table.word(index.into()))?;
            self.budget.spend(self.symbols.bytes(&vm.space, symbol)?.len() as u64)?;
            self.symbols.text(&vm.space, symbol)
        };
        let (name, descriptor) = (text(packed.name)?, text(packed.descriptor)?);
        let (offset, is_static) = (packed.offset, packed.access & ACC_STATIC != 0);
        let fits = |element: &Element| {
            is_static || u64::from(offset) + element.bytes() <= instance_size.into()
        };
        let element = Element::of_descriptor(&descriptor).filter(fits).ok_or_else(|| {
            DamageKind::BadClass
                .because(format!("{name} cannot be of type {descriptor} at offset {offset}"))
        })?;
        Ok(Field { name, descriptor, element, offset, is_static, is_injected: packed.is_injected })
    }
}

fn unpack_records(mut words: &[u16]) -> Vec<Packed> {
    const INJECTED: u16 = 0x400;
    const HAS_GENERIC_SIGNATURE: u16 = 0x800;
    const OFFSET_TAG_BITS: u32 = 2;
    let mut fields = Vec::new();
    while let Some((&[access, name, descriptor, _initial_value, low, high], rest)) =
        words.split_first_chunk()
    {
        fields.push(Packed {
            name: name.into(),
            descriptor: descriptor.into(),
            offset: (u32::from(high) << 16 | u32::from(low)) >> OFFSET_TAG_BITS,
            access: access.into(),
            is_injected: access & INJECTED != 0,
        });
        // Generic signatures take a word each at the array's end.
        words =
            &rest[..rest.len().saturating_sub(usize::from(access & HAS_GENERIC_SIGNATURE != 0))];
    }
    fields
}

fn unpack_stream(vm: &Vm, bytes: &[u8]) -> Decoded<Vec<Packed>> {
    const INJECTED: u32 = 0x02;
    /// Initialised, generic and contended fields each have one more integer.
    const WITH_EXTRA_VALUE: u32 = 0x01 | 0x04 | 0x10;
    if bytes.is_empty() {
        return Ok(Vec::new());
    }
    let mut stream = Unsigned5::new(vm, bytes);
    let count = stream.read()?.saturating_add(stream.read()?);
    let field = |_| {
        let mut next = || stream.read();
        let (name, descriptor, offset, access, flags) =
            (next()?, next()?, next()?, next()?, next()?);
        for _ in 0..(flags & WITH_EXTRA_VALUE).count_ones() {
            next()?;
        }
        Ok(Packed { name, descriptor, offset, access, is_injected: flags & INJECTED != 0 })
    };
    (0..count).map(field).collect()
}
