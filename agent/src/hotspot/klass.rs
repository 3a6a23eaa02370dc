//! Reads a `Klass`.

use super::class::{BasicType, Class, ClassId, REFERENCE_BYTES, Shape, Slots, Tail};
use super::class::{external_name, split_address};
use super::encoding::Symbols;
use crate::damage::{DamageKind, Decoded};
use crate::profile::{HiddenFlag, NamelessClasses, Process, ValueObjects};
use crate::space::{Address, Budget};

/// How `Klass::_layout_helper` packs the shape of an array.
#[derive(Debug)]
struct LayoutHelper {
    tag_shift: u64,
    primitive_tag: u64,
    reference_tag: u64,
    base_shift: u64,
    type_shift: u64,
    size_shift: u64,
    /// The number of the first of [`BasicType::ALL`].
    first_type: u64,
    values: Option<ValueObjects>,
}

impl LayoutHelper {
    fn read(process: &Process) -> Decoded<Self> {
        let shift = |name| process.constant(name).map(|shift| shift % 32);
        Ok(Self {
            tag_shift: shift("Klass::_lh_array_tag_shift")?,
            primitive_tag: process.constant("Klass::_lh_array_tag_type_value")?,
            reference_tag: process.constant("Klass::_lh_array_tag_ref_value")?,
            base_shift: shift("Klass::_lh_header_size_shift")?,
            type_shift: shift("Klass::_lh_element_type_shift")?,
            size_shift: shift("Klass::_lh_log2_element_size_shift")?,
            first_type: process.constant("T_BOOLEAN")?,
            values: process.profile.hotspot.value_objects,
        })
    }

    fn unpack(&self, helper: i32) -> Option<Shape> {
        if helper >= 8 {
            // The low bits are flags.
            return Some(Shape::Instance { size: helper as u32 & !7, tail: Tail::Nothing });
        }
        let byte = |shift: u64| u32::from((helper >> shift) as u8);
        let (tag, base) = ((helper >> self.tag_shift) as u64, byte(self.base_shift));
        if let Some(values) = self.values.filter(|values| values.flat_array_tag == tag as i32) {
            let stride = 1_u32.checked_shl(byte(self.size_shift)).filter(|&it| it <= 1 << 30)?;
            let is_nullable = helper >> values.null_free_bit & 1 == 0;
            return (base >= 12).then_some(Shape::Flat { base, stride, is_nullable });
        }
        let index = u64::from(byte(self.type_shift)).checked_sub(self.first_type)?;
        let element = *BasicType::ALL.get(index as usize)?;
        let expected_tag =
            if element == BasicType::Reference { self.reference_tag } else { self.primitive_tag };
        let agrees = tag == expected_tag && byte(self.size_shift) == element.bytes().ilog2();
        (agrees && base >= 12 && u64::from(base).is_multiple_of(element.bytes()))
            .then_some(Shape::Array { base, element })
    }
}

/// Where a `Klass` keeps what.
pub(super) struct ClassReader<'a> {
    process: &'a Process,
    symbols: Symbols,
    budget: Budget,
    helper: LayoutHelper,
    name: u64,
    layout_helper: u64,
    superclass: u64,
    mirror: u64,
    vtable_words: u64,
    itable_words: u64,
    oop_map_words: u64,
    reference_type: u64,
    instance_klass_bytes: u64,
    /// In the loader data: it is of a class that has no name of its own.
    is_anonymous: Option<u64>,
}

/// A class as read, before it is linked to the others.
pub(super) struct RawClass {
    pub class: Class,
    pub superclass: Address,
    pub is_reference: bool,
}

impl<'a> ClassReader<'a> {
    pub(super) fn new(process: &'a Process) -> Decoded<Self> {
        Ok(Self {
            process,
            symbols: Symbols::new(process)?,
            budget: process.space.budget("class metadata", crate::limits::METADATA_ALLOWANCE),
            name: process.offset("Klass::_name")?,
            layout_helper: process.offset("Klass::_layout_helper")?,
            superclass: process.offset("Klass::_super")?,
            mirror: process.offset("Klass::_java_mirror")?,
            vtable_words: process.offset("Klass::_vtable_len")?,
            itable_words: process.offset("InstanceKlass::_itable_len")?,
            oop_map_words: process.offset("InstanceKlass::_nonstatic_oop_map_size")?,
            reference_type: process.offset("InstanceKlass::_reference_type")?,
            instance_klass_bytes: process.size_of("InstanceKlass")?,
            helper: LayoutHelper::read(process)?,
            is_anonymous: (process.profile.hotspot.nameless_classes == NamelessClasses::Anonymous)
                .then(|| process.offset("ClassLoaderData::_has_class_mirror_holder"))
                .transpose()?,
        })
    }

    pub(super) fn read(
        &self,
        id: ClassId,
        address: Address,
        loader_data: Address,
    ) -> Decoded<RawClass> {
        let space = &self.process.space;
        let symbol = space.pointer(address + self.name)?;
        self.budget.spend(self.symbols.bytes(space, symbol)?.len() as u64)?;
        let internal = self.symbols.name(space, symbol)?;
        let mut name = external_name(&internal, self.is_hidden(address, &internal)?);
        let helper = space.i32(address + self.layout_helper)?;
        let shape = self.helper.unpack(helper).ok_or_else(|| {
            DamageKind::BadClass
                .because(format!("{name} has the impossible layout helper {helper:#x}"))
        })?;
        let (mut references, mut is_reference) = (Vec::new(), false);
        if let Shape::Instance { size, .. } = shape {
            references = self.oop_maps(address, size)?;
            is_reference = space.u8(address + self.reference_type)? != 0;
            if self.is_anonymous.is_some_and(|flag| space.u8(loader_data + flag) == Ok(1)) {
                name += &format!("/{:#018x}", address.0);
            }
        }
        let mirror_slot = space.pointer(address + self.mirror)?;
        let class = Class {
            id,
            address,
            name,
            superclass: None,
            loader_data,
            mirror_slot,
            shape,
            references,
            weak_slots: [None; 2],
            flat_element: None,
        };
        Ok(RawClass { class, superclass: space.pointer(address + self.superclass)?, is_reference })
    }

    /// Whether the class called `name` is hidden, or an array of a hidden one. Any class may have
    /// such a name, and one from the shared archive has a number there that is not its address.
    fn is_hidden(&self, klass: Address, name: &str) -> Decoded<bool> {
        let (process, Some((_, suffix))) = (self.process, split_address(name)) else {
            return Ok(false);
        };
        let is_array = name.starts_with('[');
        let klass =
            if is_array { process.pointer(klass, "ObjArrayKlass::_bottom_klass")? } else { klass };
        match process.profile.hotspot.nameless_classes {
            NamelessClasses::Anonymous => Ok(false),
            NamelessClasses::Hidden(_) if suffix == klass.0 => Ok(true),
            NamelessClasses::Hidden(HiddenFlag { member, bit }) => {
                Ok(process.space.u32(klass + process.offset(member)?)? >> bit & 1 == 1)
            }
        }
    }

    /// The oop maps follow the `InstanceKlass`, its vtable and its itable.
    fn oop_maps(&self, klass: Address, instance_size: u32) -> Decoded<Vec<Slots>> {
        let space = &self.process.space;
        let count = |field| space.u32(klass + field).map(u64::from);
        let maps = (klass + self.instance_klass_bytes)
            .word(count(self.vtable_words)? + count(self.itable_words)?);
        let bytes = count(self.oop_map_words)? * 8;
        self.budget.spend(bytes)?;
        let mut free_from = 8;
        let mut blocks: Vec<_> = crate::space::words(&space.bytes(maps, bytes)?)
            .map(|word| Slots { offset: word as u32, count: (word >> 32) as u32 })
            .filter(|slots| slots.count > 0)
            .collect();
        blocks.sort_unstable();
        for &Slots { offset, count } in &blocks {
            let end = u64::from(offset) + u64::from(count) * REFERENCE_BYTES;
            if u64::from(offset) < free_from || offset % 8 != 0 || end > instance_size.into() {
                let message = format!(
                    "its oop map puts {count} references at offset {offset} of {instance_size} bytes"
                );
                return Err(DamageKind::BadClass.because(message));
            }
            free_from = end;
        }
        Ok(blocks)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_layout_helper_must_agree_with_itself() {
        let helper = LayoutHelper {
            tag_shift: 30,
            primitive_tag: -1_i64 as u64,
            reference_tag: -2_i64 as u64,
            base_shift: 16,
            type_shift: 8,
            size_shift: 0,
            first_type: 4,
            values: None,
        };
        assert_eq!(helper.unpack(25), Some(Shape::Instance { size: 24, tail: Tail::Nothing }));
        assert_eq!(
            helper.unpack(0xc010_0a02_u32 as i32),
            Some(Shape::Array { base: 16, element: BasicType::Int })
        );
        for bad in [0, 0xc010_0a03_u32, 0x8010_0a02, 0xc000_0a02, 0xc010_0f02] {
            assert_eq!(helper.unpack(bad as i32), None, "{bad:#x}");
        }
    }
}
