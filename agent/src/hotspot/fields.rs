//! The fields that a class declares.

use super::Classes;
use super::class::{BasicType, Class, Shape};
use super::encoding::{Symbols, Unsigned5, array_bytes, u16s};
use super::flat::FlatValue;
use crate::damage::{Damage, DamageKind, Decoded};
use crate::limits::{MAX_FLAT_NESTING, METADATA_ALLOWANCE};
use crate::profile::{FieldInfo, Process};
use crate::space::Address;

const ACC_STATIC: u32 = 0x08;

/// One field of a class. A flat field is given as those of its value, named `outer.inner`.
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
    /// It is the byte that is zero when the flat field of this name and descriptor is null.
    pub is_null_marker: bool,
}

impl Field {
    pub(super) fn null_marker_at(&self, offset: u32) -> Self {
        Self { offset, element: BasicType::Boolean, is_null_marker: true, ..self.clone() }
    }

    /// Whether it is part of the flat field whose null marker is `marker`.
    pub(crate) fn is_within(&self, marker: &Self) -> bool {
        self.name.strip_prefix(&marker.name).is_some_and(|rest| rest.starts_with('.'))
    }
}

/// A field whose name and type are still indexes.
struct Packed {
    name: u32,
    descriptor: u32,
    offset: u32,
    access: u32,
    is_injected: bool,
    is_flat: bool,
    has_null_marker: bool,
}

/// The metadata that one declared field is read from.
pub(crate) struct Source {
    /// These two index the class's constant pool or, if it is injected, the VM's own symbols.
    pub name: u32,
    pub descriptor: u32,
    pub is_injected: bool,
    /// Where a flat field names the class of its value.
    pub value_class_slot: Option<Address>,
}

/// The two ways in which an `InstanceKlass` lists its fields, with the flags that each has.
#[derive(Clone, Copy, Debug)]
enum Encoding {
    Records { injected: u16, generic: u16, tag_bits: u32 },
    Stream(StreamFlags),
}

#[derive(Clone, Copy, Debug)]
struct StreamFlags {
    injected: u32,
    /// These two are 0 before value objects.
    flat: u32,
    null_marker: u32,
    /// Each of these adds one integer.
    optionals: u32,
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
        let (flat, null_marker) = match process.profile.hotspot.value_objects.is_some() {
            true => (flag("flat")?, flag("null_marker")?),
            false => (0, 0),
        };
        let optionals =
            flag("initialized")? | flag("generic")? | flag("contended")? | flat | null_marker;
        let stream =
            Self::Stream(StreamFlags { injected: flag("injected")?, flat, null_marker, optionals });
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
    pub(super) fn read(
        &self,
        process: &Process,
        classes: &Classes,
        class: &Class,
    ) -> Decoded<Vec<Field>> {
        self.declared(process, classes, class, 0).map_err(|damage| {
            damage
                .context(format_args!("the fields of {}", class.name))
                .blame(DamageKind::BadClass, class.address)
        })
    }

    fn unpack(&self, process: &Process, list: Address) -> Decoded<Vec<Packed>> {
        match self.encoding {
            Encoding::Records { injected, generic, tag_bits } => {
                let words = u16s(&array_bytes(&process.space, list, 2)?);
                Ok(unpack_records(&words, injected, generic, tag_bits))
            }
            Encoding::Stream(flags) => {
                unpack_stream(process, &array_bytes(&process.space, list, 1)?, flags)
            }
        }
    }

    pub(super) fn sources(&self, process: &Process, class: &Class) -> Vec<Source> {
        let list = process.space.pointer(class.address + self.list).unwrap_or_default();
        let source = |(index, Packed { name, descriptor, is_injected, is_flat, .. })| {
            let slot = is_flat.then(|| value_class_slot(process, class, index).ok());
            Source { name, descriptor, is_injected, value_class_slot: slot.flatten() }
        };
        (0..).zip(self.unpack(process, list).unwrap_or_default()).map(source).collect()
    }

    /// `depth` counts the flat fields that `class` lies within.
    fn declared(
        &self,
        process: &Process,
        classes: &Classes,
        class: &Class,
        depth: u32,
    ) -> Decoded<Vec<Field>> {
        let Shape::Instance { size, .. } = class.shape else { return Ok(Vec::new()) };
        let list = process.space.pointer(class.address + self.list)?;
        let packed = self.unpack(process, list)?;
        // A list of zeros reads as an empty one.
        let is_blank = match self.encoding {
            Encoding::Records { .. } => {
                process.number(class.address, "InstanceKlass::_java_fields_count")?
                    > packed.len() as u64
            }
            Encoding::Stream(_) => !list.is_null() && process.space.u32(list)? == 0,
        };
        if is_blank {
            return Err(DamageKind::BadClass.because("their list is too short"));
        }
        self.budget.spend((1 + packed.len() * size_of::<Field>()) as u64)?;
        let pool = process.space.pointer(class.address + self.constants)? + self.pool_bytes;
        let mut fields = Vec::with_capacity(packed.len());
        for (index, packed) in (0..).zip(&packed) {
            let field = self.name(process, pool, packed)?;
            if !packed.is_flat {
                fields.push(field);
                continue;
            }
            let klass = process.space.pointer(value_class_slot(process, class, index)?)?;
            let value = FlatValue::read(process, classes, klass, packed.has_null_marker)?;
            fields.extend(value.marker_of(&field));
            self.add_leaves(process, classes, &field, value, depth + 1, &mut fields)?;
        }
        let is_outside = |field: &&Field| {
            !field.is_static && u64::from(field.offset) + field.element.bytes() > size.into()
        };
        fields.iter().find(is_outside).map(impossible).map_or(Ok(()), Err)?;
        Ok(fields)
    }

    /// Adds the fields of the value in the flat field `outer`.
    fn add_leaves(
        &self,
        process: &Process,
        classes: &Classes,
        outer: &Field,
        value: FlatValue,
        depth: u32,
        fields: &mut Vec<Field>,
    ) -> Decoded<()> {
        if depth > MAX_FLAT_NESTING {
            let message = format!("flat fields are nested more than {MAX_FLAT_NESTING} deep");
            return Err(DamageKind::BadClass.because(message));
        }
        for class in classes.lineage(&classes[value.class]) {
            let declared = self.declared(process, classes, class, depth)?.into_iter();
            // The VM gives a value without fields one byte, which may be its null marker too.
            for inner in declared.filter(|inner| !inner.is_static && !inner.is_injected) {
                let offset = value.place(outer, inner.offset).ok_or_else(|| impossible(outer))?;
                let name = format!("{}.{}", outer.name, inner.name);
                self.budget.spend(name.len() as u64)?;
                fields.push(Field { name, offset, ..inner });
            }
        }
        Ok(())
    }

    fn name(&self, process: &Process, pool: Address, packed: &Packed) -> Decoded<Field> {
        let table = if packed.is_injected { self.vm_symbols } else { pool };
        let text = |index: u32| {
            let symbol = process.space.pointer(table.word(index.into()))?;
            self.budget.spend(self.symbols.bytes(&process.space, symbol)?.len() as u64)?;
            self.symbols.name(&process.space, symbol)
        };
        let (name, descriptor) = (text(packed.name)?, text(packed.descriptor)?);
        let element = BasicType::of_descriptor(&descriptor);
        let field = Field {
            name,
            descriptor,
            element: element.unwrap_or(BasicType::Reference),
            offset: packed.offset,
            is_static: packed.access & ACC_STATIC != 0,
            is_injected: packed.is_injected,
            is_null_marker: false,
        };
        if element.is_some() { Ok(field) } else { Err(impossible(&field)) }
    }
}

/// Where `class` names the class of its flat field number `index`.
fn value_class_slot(process: &Process, class: &Class, index: u64) -> Decoded<Address> {
    let layouts =
        process.pointer(class.address, "InstanceKlass::_value_field_layout_info_array")?;
    let layout = (layouts + process.offset("Array<ValueFieldLayoutInfo>::_data")?)
        .element(index, process.size_of("ValueFieldLayoutInfo")?);
    Ok(layout + process.offset("ValueFieldLayoutInfo::_klass")?)
}

fn impossible(Field { name, descriptor, offset, .. }: &Field) -> Damage {
    DamageKind::BadClass
        .because(format!("{name} cannot be of type {descriptor} at offset {offset}"))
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
            is_flat: false,
            has_null_marker: false,
        });
        // Generic signatures take a word each at the array's end.
        words = &rest[..rest.len().saturating_sub(usize::from(access & generic != 0))];
    }
    fields
}

fn unpack_stream(process: &Process, bytes: &[u8], known: StreamFlags) -> Decoded<Vec<Packed>> {
    if bytes.is_empty() {
        return Ok(Vec::new());
    }
    let mut stream = Unsigned5::new(process, bytes);
    let count = stream.read()?.saturating_add(stream.read()?);
    let field = |_| {
        let mut next = || stream.read();
        let (name, descriptor, offset, access, flags) =
            (next()?, next()?, next()?, next()?, next()?);
        for _ in 0..(flags & known.optionals).count_ones() {
            next()?;
        }
        Ok(Packed {
            name,
            descriptor,
            offset,
            access,
            is_injected: flags & known.injected != 0,
            is_flat: flags & known.flat != 0,
            has_null_marker: flags & known.null_marker != 0,
        })
    };
    (0..count).map(field).collect()
}
