//! Value objects that lie flat, without a header, in a field or an array.

use super::Classes;
use super::class::{Class, ClassId, REFERENCE_BYTES, Shape, Slots, Tail};
use super::fields::Field;
use super::oop::Oop;
use crate::damage::{DamageKind, DamageLog, Decoded};
use crate::profile::Process;
use crate::space::Address;
use crate::zgc::Pointer;

/// A value class as it lies flat. Offsets are those of an instance with a header.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FlatValue {
    pub class: ClassId,
    /// Where its fields start.
    payload: u32,
    /// Where it may be null, the byte that is then zero.
    null_marker: Option<u32>,
}

impl FlatValue {
    /// The value class whose `ValueKlass` is at `klass`.
    pub(super) fn read(
        process: &Process,
        classes: &Classes,
        klass: Address,
        is_nullable: bool,
    ) -> Decoded<Self> {
        let bad = || DamageKind::BadClass.because(format!("{klass} is no value class"));
        let class = classes.at(klass).ok_or_else(bad)?;
        let Shape::Instance { size, tail: Tail::Nothing } = class.shape else { return Err(bad()) };
        let members = process.pointer(klass, "InstanceKlass::_adr_value_klass_members")?;
        let offset = |name, from| -> Decoded<u32> {
            let offset = process.number(members.non_null().ok_or_else(bad)?, name)? as u32;
            (from..size).contains(&offset).then_some(offset).ok_or_else(bad)
        };
        let payload = offset("ValueKlass::Members::_payload_offset", 8)?;
        let marker =
            is_nullable.then(|| offset("ValueKlass::Members::_null_marker_offset", payload));
        Ok(Self { class: class.id, payload, null_marker: marker.transpose()? })
    }

    /// The elements of `array`, if it is a flat array class.
    pub(super) fn of_array(
        process: &Process,
        classes: &Classes,
        array: &Class,
    ) -> Decoded<Option<Self>> {
        let Shape::Flat { base, stride, is_nullable } = array.shape else { return Ok(None) };
        let klass = process.pointer(array.address, "ObjArrayKlass::_element_klass")?;
        let value = Self::read(process, classes, klass, is_nullable)?;
        let (start, slots) = (u64::from(value.payload), &classes[value.class].references);
        let fits = slots.iter().all(|slots| {
            let end = u64::from(slots.offset) + u64::from(slots.count) * REFERENCE_BYTES;
            slots.offset >= value.payload && end <= start + u64::from(stride)
        });
        if !fits || base < value.payload {
            let message = format!("its values do not fit elements of {stride} bytes");
            return Err(DamageKind::BadClass.because(message));
        }
        Ok(Some(value))
    }

    /// The null marker of the flat field `outer`, as a field.
    pub(super) fn marker_of(self, outer: &Field) -> Option<Field> {
        Some(outer.null_marker_at(self.place(outer, self.null_marker?)?))
    }

    /// Where the flat field `outer` has what an instance has at `offset`.
    pub(super) fn place(self, outer: &Field, offset: u32) -> Option<u32> {
        outer.offset.checked_add(offset.checked_sub(self.payload)?)
    }
}

/// One element of a flat array.
#[derive(Clone, Copy)]
pub(crate) struct FlatElement<'a> {
    /// Bytes from the start of the array to the element.
    pub offset: u64,
    /// Its fields, read as those of an object whose header would lie just before them.
    pub value: Oop<'a>,
    pub is_null: bool,
}

/// An array of flat values, whose class is sound.
#[derive(Clone, Copy)]
pub(crate) struct FlatArray<'a> {
    array: Oop<'a>,
    base: u64,
    stride: u64,
    value: FlatValue,
}

impl<'a> FlatArray<'a> {
    pub(crate) fn new(array: Oop<'a>) -> Option<Self> {
        let Shape::Flat { base, stride, .. } = array.class.shape else { return None };
        let value = array.class.flat_element?;
        Some(Self { array, base: base.into(), stride: stride.into(), value })
    }

    /// The element at `index`, which is below the array's length.
    pub(crate) fn element(&self, index: u32) -> FlatElement<'a> {
        let offset = self.base + u64::from(index) * self.stride;
        let class = &self.array.universe.classes[self.value.class];
        let value = self.array.part(offset - u64::from(self.value.payload), class, self.stride);
        let is_zero = |at: u32| value.bytes.slice(at.into(), 1).is_ok_and(|byte| byte[0] == 0);
        FlatElement { offset, value, is_null: self.value.null_marker.is_some_and(is_zero) }
    }

    pub(crate) fn elements(self) -> impl Iterator<Item = FlatElement<'a>> {
        (0..self.array.length).map(move |index| self.element(index))
    }

    /// The index of the element that `offset` lies in.
    pub(crate) fn index_at(&self, offset: u64) -> u64 {
        offset.saturating_sub(self.base) / self.stride
    }

    /// As [`Oop::try_each_slot`]. The collector too pays no heed to null markers.
    #[cold]
    #[inline(never)]
    pub(super) fn try_each_slot(
        &self,
        log: &mut DamageLog,
        visit: &mut dyn FnMut(u64, Pointer) -> Decoded<()>,
    ) {
        let references = &self.array.universe.classes[self.value.class].references;
        let in_element = references.iter().flat_map(Slots::offsets);
        let length = if references.is_empty() { 0 } else { self.array.length.into() };
        let mut offsets = (0..length).flat_map(|index| {
            let start = self.base + index * self.stride - u64::from(self.value.payload);
            in_element.clone().map(move |offset| start + offset)
        });
        self.array.try_each_of(&mut offsets, log, visit);
    }
}

/// Picks the fields that Java code would see of one object, from all in the order of declaration:
/// of a flat field either its null marker, to stand for null, or the fields of its value.
pub(crate) struct Shown<'a> {
    object: Oop<'a>,
    null: Option<&'a Field>,
}

impl<'a> Shown<'a> {
    pub(crate) fn new(object: Oop<'a>) -> Self {
        Self { object, null: None }
    }

    pub(crate) fn admits(&mut self, field: &'a Field) -> bool {
        if self.null.is_some_and(|marker| field.is_within(marker)) {
            return false;
        }
        let is_null = field.is_null_marker
            && self.object.bytes.value(field.offset.into(), field.element) == Ok(0);
        self.null = is_null.then_some(field);
        is_null || !field.is_null_marker
    }
}
