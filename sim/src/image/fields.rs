//! A class's field info: six shorts for each field up to JDK 17, and a stream of numbers later.

use super::process::Process;
use crate::code::Unsigned5;
use crate::heap::{Field, Instance, LayoutKind};

const ACC_STATIC: u16 = 0x0008;
const ACC_FINAL: u16 = 0x0010;
/// In a stream: the field is set before the superclass's constructor runs.
const ACC_STRICT_INIT: u16 = 0x0800;
const ACC_INJECTED: u16 = 0x0400;
const ACC_GENERIC: u16 = 0x0800;
/// In the low two bits of a packed offset: it is an offset.
const OFFSET_TAG: u32 = 1;

/// What both encodings say about a field.
struct Info {
    name: u16,
    signature: u16,
    offset: u32,
    access: u16,
    is_injected: bool,
    /// Whether it has a generic signature, which makes its record longer.
    is_generic: bool,
    /// Whether it has a contention group, which does that too.
    is_contended: bool,
    flat: Option<LayoutKind>,
    null_marker: Option<u32>,
}

impl<'a> Process<'a> {
    pub(super) fn write_fields(&mut self, klass: u64, instance: &'a Instance) {
        let (fields, in_value) = (&instance.fields, instance.value.is_some());
        self.write_value_field_layouts(klass, fields);
        let infos: Vec<_> = fields.iter().map(|field| self.info(field, in_value)).collect();
        let declared = fields.iter().filter(|field| !field.injected).count() as u32;
        if self.profile.has_field_stream() {
            let stream = self.field_stream(&infos, declared);
            let array = self.new_array(stream.as_chunks::<1>().0);
            self.set(klass, "InstanceKlass::_fieldinfo_stream", array);
        } else {
            let array = self.new_short_array(&field_shorts(&infos));
            self.set(klass, "InstanceKlass::_fields", array);
            self.set(klass, "InstanceKlass::_java_fields_count", declared);
        }
    }

    fn info(&mut self, field: &'a Field, in_value: bool) -> Info {
        let (name, signature) = match field.injected {
            true => (self.vm_symbol(&field.name), self.vm_symbol(&field.descriptor)),
            false => (field.name_index, field.descriptor_index),
        };
        let flat = field.flat.map(|flat| flat.kind);
        let access = match flat {
            _ if field.is_static => ACC_STATIC,
            _ if in_value => ACC_FINAL | ACC_STRICT_INIT,
            Some(kind) if kind.is_null_free() => ACC_STRICT_INIT,
            _ => 0,
        };
        Info {
            flat,
            null_marker: self.null_marker(field),
            name,
            signature,
            offset: field.offset,
            access,
            is_contended: self.litter.is_some() && field.descriptor == "J" && !field.injected,
            is_injected: field.injected,
            // As `T referent` has. The descriptor stands in for the signature.
            is_generic: !field.injected && field.descriptor == "Ljava/lang/Object;",
        }
    }

    /// The index of `text` in the VM's own table of symbols, where 0 means none.
    fn vm_symbol(&mut self, text: &'a str) -> u16 {
        let index =
            1 + self.vm_symbols.iter().position(|&known| known == text).unwrap_or_else(|| {
                self.vm_symbols.push(text);
                self.vm_symbols.len() - 1
            });
        let table = self.spelling(&["Symbol::_vm_symbols[0]", "vmSymbols::_symbols[0]"]);
        let (slot, symbol) = (self.static_address(table) + 8 * index as u64, self.symbol(text));
        self.memory.put_u64(slot, symbol);
        index as u16
    }

    fn field_flag(&self, name: &str, is_set: bool) -> u32 {
        if is_set { 1 << self.tables.int(&format!("FieldInfo::FieldFlags::_ff_{name}")) } else { 0 }
    }

    fn field_stream(&self, infos: &[Info], declared: u32) -> Vec<u8> {
        let mut stream = Unsigned5::new(self.profile);
        stream.push(declared);
        stream.push(infos.len() as u32 - declared);
        for info in infos {
            let flags = self.field_flag("injected", info.is_injected)
                | self.field_flag("generic", info.is_generic)
                | self.field_flag("contended", info.is_contended)
                | self.field_flag("flat", info.flat.is_some())
                | self.field_flag(
                    "null_free_value_type",
                    info.flat.is_some_and(|it| it.is_null_free()),
                )
                | self.field_flag("null_marker", info.null_marker.is_some());
            let record =
                [info.name.into(), info.signature.into(), info.offset, info.access.into(), flags];
            let generic = info.is_generic.then_some(info.signature.into());
            let optional = [
                generic,
                info.is_contended.then_some(1),
                info.flat.map(|kind| kind as u32),
                info.null_marker,
            ];
            record.into_iter().chain(optional.into_iter().flatten()).for_each(|it| stream.push(it));
        }
        stream.bytes.push(0);
        stream.bytes
    }
}

fn field_shorts(infos: &[Info]) -> Vec<u16> {
    let records = infos.iter().flat_map(|info| {
        let access = info.access
            + u16::from(info.is_injected) * ACC_INJECTED
            + u16::from(info.is_generic) * ACC_GENERIC;
        let packed = info.offset << 2 | OFFSET_TAG;
        [access, info.name, info.signature, 0, packed as u16, (packed >> 16) as u16]
    });
    let generics = infos.iter().filter(|info| info.is_generic).map(|info| info.signature);
    records.chain(generics).collect()
}
