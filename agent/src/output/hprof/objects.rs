//! The instances and arrays of a dump.

use std::io;

use super::blocks::{BLOCK_BYTES, Blocks};
use super::classes::ClassTable;
use super::format::{NO_TRACE, Put, array_header_bytes, item, max_array_length, record, type_code};
use super::ids::Ids;
use crate::damage::Damage;
use crate::graph::Graph;
use crate::hotspot::class::{BasicType, Shape, Tail};
use crate::hotspot::flat::FlatArray;
use crate::hotspot::oop::Oop;
use crate::space::{Absent, Address, is_zero, words};
use crate::zgc::Pointer;

/// An array with more bytes than this gets a segment of its own, and is written in such pieces.
const PIECE_BYTES: u64 = BLOCK_BYTES as u64 / 4;

/// Writes the objects of the page at `index`.
pub(super) fn write_page(
    live: &Graph,
    classes: &ClassTable<'_>,
    index: usize,
    out: &mut Blocks<'_>,
) -> io::Result<()> {
    let mut writer = Writer { classes, ids: Ids::new(live) };
    live.try_each_in(
        index,
        #[inline(always)]
        |object| {
            if !out.has_room_for_item() || writer.ids.is_due() {
                writer.ids.settle(out.unsent());
            }
            match object.class.shape {
                Shape::Instance { tail: Tail::Statics, .. } if classes.is_class(object.address) => {
                    Ok(())
                }
                Shape::Instance { .. } => out.item().map(
                    #[inline(always)]
                    |out| writer.put_instance(object, object.address, out),
                ),
                Shape::Flat { .. } => writer.write_flat_array(*object, out),
                Shape::Array { base, element } => {
                    writer.write_array(object, base.into(), element, out)
                }
            }
        },
    )?;
    writer.ids.settle(out.unsent());
    Ok(())
}

struct Writer<'a> {
    classes: &'a ClassTable<'a>,
    /// To be settled before a block is passed on.
    ids: Ids<'a>,
}

impl Writer<'_> {
    #[inline(always)]
    fn put_instance(&mut self, object: &Oop<'_>, id: Address, out: &mut Vec<u8>) {
        let recipe = self.classes.recipe(object.class);
        let mut head = [0; 25];
        (&mut head[..]).u8(item::INSTANCE).id(id.0).u32(NO_TRACE).id(recipe.id).u32(recipe.bytes);
        out.extend_from_slice(&head);
        for &(offset, element) in &recipe.values {
            // A whole word is quicker to read than its low bytes, but may pass the core's end.
            let bits = object.bytes.u64(offset).or_else(|_| object.bytes.value(offset, element));
            match (element, bits.unwrap_or(0)) {
                (BasicType::Reference, bits) => self.put_id(Pointer(bits), recipe.is_traced, out),
                // A whole word again, which spares a branch on the width.
                (_, bits) => {
                    let spare = 8 - element.bytes() as usize;
                    let end = out.id(bits << (8 * spare)).len() - spare;
                    out.truncate(end);
                }
            }
        }
    }

    #[inline(always)]
    fn put_id(&mut self, pointer: Pointer, is_traced: bool, out: &mut Vec<u8>) {
        let id = self.ids.of(pointer, is_traced, out.len());
        out.id(id);
    }

    #[inline(always)]
    fn write_array(
        &mut self,
        array: &Oop<'_>,
        base: u64,
        element: BasicType,
        out: &mut Blocks<'_>,
    ) -> io::Result<()> {
        let bytes = u64::from(array.length) * element.bytes();
        if bytes > PIECE_BYTES {
            return self.write_long_array(*array, base, element, out);
        }
        let (out, is_traced) = (out.item()?, self.classes.recipe(array.class).is_traced);
        self.put_array_header(array, element, array.length, out);
        self.put_elements(
            element,
            is_traced,
            &array.bytes.slice(base, bytes).map_err(lost_midway)?,
            out,
        );
        Ok(())
    }

    #[cold]
    fn write_long_array(
        &mut self,
        array: Oop<'_>,
        base: u64,
        element: BasicType,
        out: &mut Blocks<'_>,
    ) -> io::Result<()> {
        let length = array.length.min(max_array_length(element));
        let bytes = u64::from(length) * element.bytes();
        let piece = |from: u64| {
            array.bytes.slice(base + from, PIECE_BYTES.min(bytes - from)).map_err(lost_midway)
        };
        let is_traced = self.classes.recipe(array.class).is_traced;
        self.ids.settle(out.unsent());
        let segment_bytes = (array_header_bytes(element) + bytes) as u32;
        let segment = out.raw()?.record(record::HEAP_SEGMENT, segment_bytes);
        self.put_array_header(&array, element, length, segment);
        for from in (0..bytes).step_by(PIECE_BYTES as usize) {
            // Large buffers and tables are often still empty, and zeros need no conversion.
            let piece = piece(from)?;
            let element = if is_zero(&piece) { BasicType::Byte } else { element };
            self.put_elements(element, is_traced, &piece, out.raw()?);
            self.ids.settle(out.unsent());
        }
        Ok(())
    }

    /// HPROF has no flat values, so each becomes an instance, whose id is its address in the array.
    #[cold]
    fn write_flat_array(&mut self, array: Oop<'_>, out: &mut Blocks<'_>) -> io::Result<()> {
        let (flat, reference) = (FlatArray::new(array), BasicType::Reference);
        let length = array.length.min(max_array_length(reference));
        let present = |index| Some(flat?.element(index)).filter(|element| !element.is_null);
        let id = |index| present(index).map_or(0, |element| (array.address + element.offset).0);
        let bytes = u64::from(length) * reference.bytes();
        if bytes <= PIECE_BYTES {
            let out = out.item()?;
            self.put_array_header(&array, reference, length, out);
            (0..length).for_each(|index| _ = out.id(id(index)));
        } else {
            self.ids.settle(out.unsent());
            let segment_bytes = (array_header_bytes(reference) + bytes) as u32;
            let segment = out.raw()?.record(record::HEAP_SEGMENT, segment_bytes);
            self.put_array_header(&array, reference, length, segment);
            (0..length).try_for_each(|index| out.raw().map(|out| _ = out.id(id(index))))?;
        }
        for element in (0..length).filter_map(present) {
            if !out.has_room_for_item() {
                self.ids.settle(out.unsent());
            }
            self.put_instance(&element.value, array.address + element.offset, out.item()?);
        }
        Ok(())
    }

    #[inline(always)]
    fn put_array_header(
        &self,
        array: &Oop<'_>,
        element: BasicType,
        length: u32,
        out: &mut Vec<u8>,
    ) {
        let (mut header, id) = ([0; 25], array.address.0);
        if element == BasicType::Reference {
            let class = self.classes.recipe(array.class).id;
            (&mut header[..]).u8(item::OBJECT_ARRAY).id(id).u32(NO_TRACE).u32(length).id(class);
            out.extend_from_slice(&header);
        } else {
            let code = type_code(element);
            (&mut header[..]).u8(item::PRIMITIVE_ARRAY).id(id).u32(NO_TRACE).u32(length).u8(code);
            out.extend_from_slice(&header[..18]);
        }
    }

    #[inline(always)]
    fn put_elements(
        &mut self,
        element: BasicType,
        is_traced: bool,
        stored: &[u8],
        out: &mut Vec<u8>,
    ) {
        match (element, element.bytes()) {
            (BasicType::Reference, _) => {
                words(stored).for_each(|word| self.put_id(Pointer(word), is_traced, out))
            }
            (_, 1) => out.extend_from_slice(stored),
            (_, 2) => put_reversed::<2>(stored, out),
            (_, 4) => put_reversed::<4>(stored, out),
            _ => put_reversed::<8>(stored, out),
        }
    }
}

#[inline]
fn put_reversed<const N: usize>(stored: &[u8], out: &mut Vec<u8>) {
    out.extend(stored.as_chunks::<N>().0.iter().flat_map(|&(mut value)| {
        value.reverse();
        value
    }));
}

/// The trace made sure that the core holds all of each object.
#[cold]
fn lost_midway(absent: Absent) -> io::Error {
    io::Error::other(Damage::from(absent))
}
