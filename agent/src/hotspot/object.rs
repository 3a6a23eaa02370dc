//! One Java object: its class, its size, its bytes and its references.

use std::borrow::Cow;

use super::Runtime;
use super::class::{Class, Element, REFERENCE_BYTES, Shape, Slots, Tail};
use crate::damage::{Damage, DamageKind, DamageLog, Decoded};
use crate::space::{Absent, Address, AddressSpace};
use crate::zgc::{Offset, Page, Pointer};

/// An object whose class is loaded, and which fits its page.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Object<'a> {
    pub address: Address,
    pub class: &'a Class,
    /// Bytes, as the JVM's own histogram counts them.
    pub size: u64,
    /// Elements, if it is an array; else 0.
    pub length: u32,
    pub bytes: ObjectBytes<'a>,
}

/// Reads from an object, by offset from its start.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ObjectBytes<'a> {
    /// As much as lies together in the core file: in a real core all of it, and more.
    stored: &'a [u8],
    space: &'a AddressSpace,
    /// Its address in a view of the heap that the core holds.
    pub view: Address,
}

impl<'a> ObjectBytes<'a> {
    #[inline]
    fn stored<const N: usize>(&self, at: u64) -> Option<[u8; N]> {
        self.stored.get(at as usize..)?.first_chunk().copied()
    }

    #[inline]
    pub(crate) fn u64(&self, at: u64) -> Result<u64, Absent> {
        self.stored(at)
            .map_or_else(|| self.space.u64(self.view + at), |word| Ok(u64::from_le_bytes(word)))
    }

    #[inline]
    pub(crate) fn i32(&self, at: u64) -> Result<i32, Absent> {
        self.stored(at)
            .map_or_else(|| self.space.i32(self.view + at), |word| Ok(i32::from_le_bytes(word)))
    }

    /// The bits of a field or element, zero-extended. A reference keeps its colour.
    pub(crate) fn value(&self, at: u64, element: Element) -> Result<u64, Absent> {
        let bytes = self.slice(at, element.bytes())?;
        Ok(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    /// `len` bytes from `at`. Read a large array in pieces, since this may have to copy.
    #[inline]
    pub(crate) fn slice(&self, at: u64, len: u64) -> Result<Cow<'a, [u8]>, Absent> {
        match self.stored.get(at as usize..).and_then(|rest| rest.get(..len as usize)) {
            Some(bytes) => Ok(Cow::Borrowed(bytes)),
            None => self.space.bytes(self.view + at, len),
        }
    }
}

/// Where a mirror keeps the numbers that size it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MirrorFields {
    /// The `Klass` that it stands for, which is null for a primitive type.
    pub klass: u64,
    size_in_words: u64,
    static_references: u64,
}

impl MirrorFields {
    pub(super) fn read(vm: &crate::vmstructs::Vm) -> Decoded<Self> {
        let offset = |name| -> Decoded<u64> { Ok(vm.space.u32(vm.address(name)?)?.into()) };
        Ok(Self {
            klass: offset("java_lang_Class::_klass_offset")?,
            size_in_words: offset("java_lang_Class::_oop_size_offset")?,
            static_references: offset("java_lang_Class::_static_oop_field_count_offset")?,
        })
    }
}

impl Runtime {
    /// The object at `address`, which may be in any view of the heap.
    pub(crate) fn object(&self, address: Address) -> Decoded<Object<'_>> {
        let outside =
            || DamageKind::DanglingPointer.because(format!("{address} is not in the Java heap"));
        let offset = self.heap.offset_of(address).ok_or_else(outside)?;
        let (_, page) = self.heap.page_of_object(offset)?;
        self.object_in(page, offset)
    }

    /// The object at `offset`, which must be in `page` and below its limit.
    #[inline]
    pub(crate) fn object_in(&self, page: &Page, offset: Offset) -> Decoded<Object<'_>> {
        self.object_in_stored(page, self.heap.stored_bytes(page), offset)
    }

    /// As [`Self::object_in`], for a loop that has fetched the page's stored bytes once.
    #[inline(always)]
    pub(crate) fn object_in_stored<'a>(
        &'a self,
        page: &Page,
        stored: &'a [u8],
        offset: Offset,
    ) -> Decoded<Object<'a>> {
        let (address, within) = (self.heap.address_of(offset), offset.since(page.start));
        let stored = stored.get(within as usize..).unwrap_or_default();
        let bytes = ObjectBytes { stored, space: &self.vm.space, view: page.view + within };
        let klass = self.header.klass(bytes.u64(self.header.klass_word())?);
        let class = self.classes.at(klass).ok_or_else(|| unknown_class(address, klass))?;
        let (size, length) = match class.shape {
            Shape::Instance { size, tail: Tail::Nothing } => (size.into(), 0),
            Shape::Instance { size, tail } => (self.size_with_tail(bytes, size.into(), tail)?, 0),
            Shape::Array { base, element } => {
                let length = bytes.i32(self.header.size.into())?;
                (i64::from(base) + i64::from(length) * element.bytes() as i64, length)
            }
        };
        let padded =
            (size as u64).wrapping_add(self.header.alignment - 1) & !(self.header.alignment - 1);
        if size <= 0 || length < 0 || padded > page.limit.since(offset) {
            return Err(bad_size(address, class, size, length));
        }
        if padded > stored.len() as u64 {
            self.vm.space.require(bytes.view, size as u64)?;
        }
        Ok(Object { address, class, size: padded, length: length as u32, bytes })
    }

    /// Negative if the object's own numbers contradict each other.
    #[cold]
    fn size_with_tail(&self, bytes: ObjectBytes<'_>, fields_end: i64, tail: Tail) -> Decoded<i64> {
        if tail == Tail::Statics {
            let size = 8 * i64::from(bytes.i32(self.mirror_fields.size_in_words)?);
            let statics = 8 * i64::from(bytes.i32(self.mirror_fields.static_references)?);
            return Ok(if statics >= 0 && fields_end + statics <= size { size } else { -1 });
        }
        // The stack, and then a bitmap with a bit for each of its words.
        let stack_words = i64::from(bytes.i32(self.chunk_size_field.clone()?)?);
        Ok(if stack_words >= 0 {
            fields_end + 8 * (stack_words + (stack_words + 63) / 64)
        } else {
            -1
        })
    }

    /// Visits each reference slot of `object`, null ones too, with its offset and its coloured
    /// pointer. A slot that cannot be read, or whose visit fails, goes to `log`; the rest go on.
    #[inline(always)]
    pub(crate) fn try_each_slot(
        &self,
        object: &Object<'_>,
        log: &mut DamageLog,
        mut visit: impl FnMut(u64, Pointer) -> Decoded<()>,
    ) {
        let tail = match object.class.shape {
            Shape::Array { base, element: Element::Reference } => {
                Some(Slots { offset: base, count: object.length })
            }
            Shape::Instance { size, tail: Tail::Statics } => {
                let count = log.salvage(object.bytes.i32(self.mirror_fields.static_references));
                count.map(|count| Slots { offset: size, count: count as u32 })
            }
            Shape::Instance { tail: Tail::Frames, .. } => {
                self.try_each_chunk_slot(object, log, &mut visit);
                None
            }
            _ => None,
        };
        for slots in object.class.references.iter().chain(&tail) {
            let first = u64::from(slots.offset);
            for at in (0..u64::from(slots.count)).map(|index| first + index * REFERENCE_BYTES) {
                let visited = object
                    .bytes
                    .u64(at)
                    .map_err(Damage::from)
                    .and_then(|word| visit(at, Pointer(word)));
                if let Err(damage) = visited {
                    log.record(damage.in_slot(object.address + at));
                }
            }
        }
    }
}

#[cold]
fn unknown_class(address: Address, klass: Address) -> Damage {
    DamageKind::BadClassPointer.at(
        address,
        format!("the object's header names {klass}, which is no loaded class; it is left out"),
    )
}

#[cold]
fn bad_size(address: Address, class: &Class, size: i64, length: i32) -> Damage {
    let claim =
        if class.is_array() { format!("a length of {length}") } else { format!("{size} bytes") };
    DamageKind::BadObjectSize.at(
        address,
        format!("a {} claims {claim}, which cannot be in its page; it is left out", class.name),
    )
}
