//! One Java object: its class, its size, its bytes and its references.

use std::borrow::Cow;

use super::Universe;
use super::class::{BasicType, Class, REFERENCE_BYTES, Shape, Slots, Tail};
use super::flat::FlatArray;
use super::frames::StackChunk;
use crate::damage::{Damage, DamageKind, DamageLog, Decoded};
use crate::profile::Process;
use crate::space::{Absent, Address, AddressSpace, little_endian};
use crate::zgc::{Offset, Page, Pointer};

/// An object whose class is loaded, and which fits its page.
#[derive(Clone, Copy)]
pub(crate) struct Oop<'a> {
    pub universe: &'a Universe,
    pub address: Address,
    pub class: &'a Class,
    /// Bytes, as the JVM's own histogram counts them.
    pub size: u64,
    /// Elements, if it is an array; else 0.
    pub length: u32,
    pub bytes: OopBytes<'a>,
}

/// Reads from an object, by offset from its start.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OopBytes<'a> {
    /// As much as lies together in the core file: in a real core all of it, and more.
    stored: &'a [u8],
    space: &'a AddressSpace,
    /// Its address in a view of the heap that the core holds.
    pub view: Address,
}

impl<'a> OopBytes<'a> {
    #[inline(always)]
    fn fixed<const N: usize>(&self, at: u64) -> Result<[u8; N], Absent> {
        let stored = self.stored.get(at as usize..).and_then(<[u8]>::first_chunk);
        stored.map_or_else(|| scattered(self.space, self.view + at), |bytes| Ok(*bytes))
    }

    #[inline(always)]
    pub(crate) fn u64(&self, at: u64) -> Result<u64, Absent> {
        self.fixed(at).map(u64::from_le_bytes)
    }

    #[inline(always)]
    pub(crate) fn i32(&self, at: u64) -> Result<i32, Absent> {
        self.fixed(at).map(i32::from_le_bytes)
    }

    /// The bits of a field or element, zero-extended. A reference keeps its colour.
    pub(crate) fn value(&self, at: u64, element: BasicType) -> Result<u64, Absent> {
        Ok(little_endian(&self.slice(at, element.bytes())?))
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

#[cold]
#[inline(never)]
fn scattered<const N: usize>(space: &AddressSpace, at: Address) -> Result<[u8; N], Absent> {
    space.fixed(at)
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
    pub(super) fn read(process: &Process) -> Decoded<Self> {
        let offset =
            |name| -> Decoded<u64> { Ok(process.space.u32(process.address(name)?)?.into()) };
        Ok(Self {
            klass: offset("java_lang_Class::_klass_offset")?,
            size_in_words: offset("java_lang_Class::_oop_size_offset")?,
            static_references: offset("java_lang_Class::_static_oop_field_count_offset")?,
        })
    }
}

impl<'a> Oop<'a> {
    /// The object at `offset`, which must be in `page` and below its limit. `stored` is the page.
    #[inline(always)]
    pub(crate) fn read(
        universe: &'a Universe,
        page: &Page,
        stored: &'a [u8],
        offset: Offset,
    ) -> Decoded<Self> {
        let (address, within) = (universe.heap.address_of(offset), offset.since(page.start));
        let stored = stored.get(within as usize..).unwrap_or_default();
        let bytes = OopBytes { stored, space: &universe.process.space, view: page.view + within };
        let klass = universe.header.klass(bytes.u64(universe.header.klass_word())?);
        let class = universe.classes.at(klass).ok_or_else(|| unknown_class(address, klass))?;
        let (size, length) = match class.shape {
            Shape::Instance { size, tail: Tail::Nothing } => (size.into(), 0),
            Shape::Instance { size, tail } => {
                (size_with_tail(universe, bytes, size.into(), tail)?, 0)
            }
            Shape::Array { base, element } => {
                let length = bytes.i32(universe.header.size.into())?;
                (i64::from(base) + i64::from(length) * element.bytes() as i64, length)
            }
            Shape::Flat { base, stride, .. } => {
                let length = bytes.i32(universe.header.size.into())?;
                (i64::from(base) + i64::from(length) * i64::from(stride), length)
            }
        };
        let padded = (size as u64).wrapping_add(universe.header.alignment - 1)
            & !(universe.header.alignment - 1);
        if size <= 0 || length < 0 || padded > page.limit.since(offset) {
            return Err(bad_size(address, class, size, length));
        }
        if padded > stored.len() as u64 {
            universe.process.space.require(bytes.view, size as u64)?;
        }
        Ok(Self { universe, address, class, size: padded, length: length as u32, bytes })
    }

    /// What lies at `offset` of it, read as an instance of `class`.
    pub(super) fn part(&self, offset: u64, class: &'a Class, size: u64) -> Self {
        let stored = self.bytes.stored.get(offset as usize..).unwrap_or_default();
        let bytes = OopBytes { stored, view: self.bytes.view + offset, ..self.bytes };
        Self { address: self.address + offset, class, size, length: 0, bytes, ..*self }
    }

    /// Visits each reference slot of it, null ones too, with its offset and its coloured
    /// pointer. A slot that cannot be read, or whose visit fails, goes to `log`; the rest go on.
    #[inline(always)]
    pub(crate) fn try_each_slot(
        &self,
        log: &mut DamageLog,
        mut visit: impl FnMut(u64, Pointer) -> Decoded<()>,
    ) {
        let tail = match self.class.shape {
            Shape::Array { base, element: BasicType::Reference } => {
                Some(Slots { offset: base, count: self.length })
            }
            Shape::Instance { size, tail: Tail::Statics } => {
                let count =
                    log.salvage(self.bytes.i32(self.universe.mirror_fields.static_references));
                count.map(|count| Slots { offset: size, count: count as u32 })
            }
            Shape::Instance { tail: Tail::Frames, .. } => {
                StackChunk(*self).try_each_slot(log, &mut visit);
                None
            }
            Shape::Flat { .. } => {
                if let Some(array) = FlatArray::new(*self) {
                    array.try_each_slot(log, &mut visit);
                }
                None
            }
            _ => None,
        };
        for slots in self.class.references.iter().chain(&tail) {
            let (first, count) = (slots.offset as usize, slots.count as usize);
            let Some(words) =
                self.bytes.stored.get(first..first + count * REFERENCE_BYTES as usize)
            else {
                self.try_each_of(&mut slots.offsets(), log, &mut visit);
                continue;
            };
            let mut at = first as u64;
            for &word in words.as_chunks().0 {
                if let Err(damage) = visit(at, Pointer(u64::from_le_bytes(word))) {
                    log.record(damage.in_slot(self.address + at));
                }
                at += REFERENCE_BYTES;
            }
        }
    }

    /// As [`Self::try_each_slot`], for slots that need not lie together in the core file.
    #[cold]
    #[inline(never)]
    pub(super) fn try_each_of(
        &self,
        offsets: &mut dyn Iterator<Item = u64>,
        log: &mut DamageLog,
        visit: &mut dyn FnMut(u64, Pointer) -> Decoded<()>,
    ) {
        for at in offsets {
            let word = self.bytes.u64(at).map_err(Damage::from);
            if let Err(damage) = word.and_then(|word| visit(at, Pointer(word))) {
                log.record(damage.in_slot(self.address + at));
            }
        }
    }

    /// The bits of the primitive field `name`, if it has one.
    pub(crate) fn primitive_field(&self, name: &str) -> Decoded<Option<u64>> {
        let field = self
            .universe
            .classes
            .field(self.class, name)?
            .filter(|field| field.element != BasicType::Reference);
        Ok(field.map(|field| self.bytes.value(field.offset.into(), field.element)).transpose()?)
    }

    /// The object in the reference field `name`, if it has one and it is not null.
    pub(crate) fn object_field(&self, name: &str) -> Decoded<Option<Self>> {
        match self
            .universe
            .classes
            .field(self.class, name)?
            .filter(|field| field.element == BasicType::Reference)
        {
            Some(field) => self.follow(field.offset.into()),
            None => Ok(None),
        }
    }

    /// The object in the slot at `offset` of it.
    pub(crate) fn follow(&self, offset: u64) -> Decoded<Option<Self>> {
        self.universe
            .object_for(Pointer(self.bytes.u64(offset)?))
            .map_err(|damage| damage.in_slot(self.address + offset))
    }

    /// The first `max_chars` UTF-16 units of a `java.lang.String`, and its full length.
    pub(crate) fn string(&self, max_chars: usize) -> Decoded<(String, usize)> {
        const UTF16: u64 = 1;
        // A string under construction has no bytes yet.
        let Some(value) = self.object_field("value")? else {
            return Ok((String::new(), 0));
        };
        let Shape::Array { base, element: BasicType::Byte } = value.class.shape else {
            return Err(DamageKind::BadClassPointer
                .at(value.address, format!("a string's value is a {}", value.class.name)));
        };
        let unit_bytes = if self.primitive_field("coder")? == Some(UTF16) { 2 } else { 1 };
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
    pub(crate) fn name_at(&self, path: &[&str]) -> Decoded<Option<String>> {
        let Some((first, rest)) = path.split_first() else {
            return Ok(Some(self.string(crate::limits::MAX_NAME_CHARS)?.0));
        };
        self.object_field(first)?.map_or(Ok(None), |next| next.name_at(rest))
    }

    /// The bits of a primitive, or the address of an object, or 0 for null.
    pub(crate) fn bits(&self, offset: u64, basic_type: BasicType) -> Decoded<u64> {
        if basic_type != BasicType::Reference {
            return Ok(self.bytes.value(offset, basic_type)?);
        }
        Ok(self.follow(offset)?.map_or(0, |object| object.address.0))
    }

    /// The class that it is the mirror of.
    pub(crate) fn mirrored(&self) -> Option<&'a Class> {
        self.class.statics_start()?;
        self.universe.classes.at(Address(self.bytes.u64(self.universe.mirror_fields.klass).ok()?))
    }
}

/// Negative if the object's own numbers contradict each other.
#[cold]
fn size_with_tail(
    universe: &Universe,
    bytes: OopBytes<'_>,
    fields_end: i64,
    tail: Tail,
) -> Decoded<i64> {
    if tail == Tail::Statics {
        let size = 8 * i64::from(bytes.i32(universe.mirror_fields.size_in_words)?);
        let statics = 8 * i64::from(bytes.i32(universe.mirror_fields.static_references)?);
        return Ok(if statics >= 0 && fields_end + statics <= size { size } else { -1 });
    }
    // The stack, and then a bitmap with a bit for each of its words.
    let stack_words = i64::from(bytes.i32(universe.chunk_fields.clone()?.size)?);
    Ok(if stack_words >= 0 { fields_end + 8 * (stack_words + (stack_words + 63) / 64) } else { -1 })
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
