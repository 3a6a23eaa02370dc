//! Java's view of objects: fields by name, strings, mirrors, loaders and modules.

use super::Runtime;
use super::class::{Class, Element, Shape};
use super::fields::Field;
use super::object::Object;
use crate::damage::{Damage, DamageKind, Decoded};
use crate::space::Address;
use crate::zgc::Pointer;

impl Runtime {
    /// The fields that `class` itself declares, static ones too.
    pub(crate) fn fields(&self, class: &Class) -> Decoded<&[Field]> {
        let fields = self.fields[class.id.0 as usize]
            .get_or_init(|| self.field_reader.read(&self.vm, class));
        fields.as_deref().map_err(Damage::clone)
    }

    /// The instance field `name` that `class` declares or inherits. Where a subclass hides a field
    /// of the JDK's, it is the JDK's that is meant, so the search starts at the root.
    pub(crate) fn field(&self, class: &Class, name: &str) -> Decoded<Option<&Field>> {
        let lineage: Vec<_> = self.classes.lineage(class).map(|class| class.id).collect();
        for &id in lineage.iter().rev() {
            let mut fields = self.fields(&self.classes[id])?.iter();
            if let Some(field) = fields.find(|field| !field.is_static && field.name == name) {
                return Ok(Some(field));
            }
        }
        Ok(None)
    }

    /// The bits of the primitive field `name`, if `object` has one.
    pub(crate) fn primitive_field(&self, object: &Object<'_>, name: &str) -> Decoded<Option<u64>> {
        let field =
            self.field(object.class, name)?.filter(|field| field.element != Element::Reference);
        Ok(field.map(|field| object.bytes.value(field.offset.into(), field.element)).transpose()?)
    }

    /// The object in the reference field `name`, if `object` has one and it is not null.
    pub(crate) fn object_field(
        &self,
        object: &Object<'_>,
        name: &str,
    ) -> Decoded<Option<Object<'_>>> {
        match self.field(object.class, name)?.filter(|field| field.element == Element::Reference) {
            Some(field) => self.follow(object, field.offset.into()),
            None => Ok(None),
        }
    }

    /// The object in the slot at `offset` of `object`.
    pub(crate) fn follow(&self, object: &Object<'_>, offset: u64) -> Decoded<Option<Object<'_>>> {
        self.object_for(Pointer(object.bytes.u64(offset)?))
            .map_err(|damage| damage.in_slot(object.address + offset))
    }

    /// The object in a slot outside the heap, as an `OopHandle` names one. A null handle has none.
    pub(crate) fn object_in_slot(&self, slot: Address) -> Decoded<Option<Object<'_>>> {
        let Some(slot) = slot.non_null() else { return Ok(None) };
        self.object_for(Pointer(self.vm.space.u64(slot)?)).map_err(|damage| damage.in_slot(slot))
    }

    /// The object that `pointer` refers to.
    pub(crate) fn object_for(&self, pointer: Pointer) -> Decoded<Option<Object<'_>>> {
        self.heap.resolve(pointer)?.map(|address| self.object(address)).transpose()
    }

    /// The `java.lang.Class` of `class`, unless it is still being loaded.
    pub(crate) fn mirror(&self, class: &Class) -> Decoded<Option<Object<'_>>> {
        self.object_in_slot(class.mirror_slot)
    }

    /// The loader of `class`, or `None` for the boot loader.
    pub(crate) fn loader(&self, class: &Class) -> Decoded<Option<Object<'_>>> {
        self.loader_of_data(class.loader_data)
    }

    /// The loader whose `ClassLoaderData` is at `data`, or `None` for the boot loader.
    pub(crate) fn loader_of_data(&self, data: Address) -> Decoded<Option<Object<'_>>> {
        let handle = data + self.vm.offset("ClassLoaderData::_class_loader")?;
        self.object_in_slot(self.vm.space.pointer(handle)?)
    }

    /// The first `max_chars` UTF-16 units of a `java.lang.String`, and its full length.
    pub(crate) fn string(&self, string: &Object<'_>, max_chars: usize) -> Decoded<(String, usize)> {
        const UTF16: u64 = 1;
        // A string under construction has no bytes yet.
        let Some(value) = self.object_field(string, "value")? else {
            return Ok((String::new(), 0));
        };
        let Shape::Array { base, element: Element::Byte } = value.class.shape else {
            return Err(DamageKind::BadClassPointer
                .at(value.address, format!("a string's value is a {}", value.class.name)));
        };
        let unit_bytes = if self.primitive_field(string, "coder")? == Some(UTF16) { 2 } else { 1 };
        let length = value.length as usize / unit_bytes;
        let bytes = value.bytes.slice(base.into(), (length.min(max_chars) * unit_bytes) as u64)?;
        let text = if unit_bytes == 1 {
            bytes.iter().map(|&latin1| char::from(latin1)).collect()
        } else {
            let units = bytes.as_chunks().0.iter().map(|unit| u16::from_le_bytes(*unit));
            char::decode_utf16(units).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
        };
        Ok((text, length))
    }

    /// The text of the string that the reference fields in `path` lead to, cut to a name's length.
    pub(crate) fn name_at(&self, start: &Object<'_>, path: &[&str]) -> Decoded<Option<String>> {
        let Some((first, rest)) = path.split_first() else {
            return Ok(Some(self.string(start, crate::limits::MAX_NAME_CHARS)?.0));
        };
        self.object_field(start, first)?.map_or(Ok(None), |next| self.name_at(&next, rest))
    }

    /// The named module of `class` as `jcmd` shows it, such as `java.base@25.0.2`.
    pub(crate) fn module(&self, class: &Class) -> Decoded<Option<String>> {
        let Some(mirror) = self.mirror(class)? else { return Ok(None) };
        let Some(module) = self.object_field(&mirror, "module")? else { return Ok(None) };
        let Some(name) = self.name_at(&module, &["name"])? else { return Ok(None) };
        let version = match self.name_at(&module, &["descriptor", "version", "version"])? {
            None => self.name_at(&module, &["descriptor", "rawVersionString"])?,
            parsed => parsed,
        };
        Ok(Some(version.map_or_else(|| name.clone(), |version| format!("{name}@{version}"))))
    }
}
