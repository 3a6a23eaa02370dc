//! The instances and arrays of a dump.

use std::io;
use std::mem::take;

use super::blocks::{BLOCK_BYTES, Blocks};
use super::classes::ClassTable;
use super::format::{Put, array_header_bytes, max_array_length, record};
use super::ids::Ids;
use super::plain::{self, Source};
use crate::damage::Damage;
use crate::graph::Graph;
use crate::graph::stencil::Fit;
use crate::hotspot::class::{BasicType, Shape, Tail};
use crate::hotspot::flat::FlatArray;
use crate::hotspot::oop::Oop;
use crate::space::{Absent, Address, is_zero, words};
use crate::zgc::Pointer;

/// An array with more bytes than this gets a segment of its own, and is written in such pieces.
const PIECE_BYTES: u64 = BLOCK_BYTES as u64 / 4;
/// Plain objects are written once there are this many. A group of the live set has no more.
const RUN: usize = 64;

/// Writes the objects of the page at `index`.
pub(super) fn write_page(
    live: &Graph,
    classes: &ClassTable<'_>,
    index: usize,
    out: &mut Blocks<'_>,
) -> io::Result<()> {
    let (heap, stencils) = (&live.universe.heap, live.stencils());
    let page = &heap.pages()[index];
    let source = Source {
        address: heap.address_of(page.start),
        bytes: heap.stored_bytes(page),
        length_offset: live.universe.header.size as usize,
    };
    let fitting = source.bytes.len().saturating_sub(plain::OVERSHOOT).min(u32::MAX as usize);
    let fitting = &source.bytes[..fitting];
    let mut writer = Writer { classes, ids: Ids::new(live) };
    let (mut run, mut len) = ([Default::default(); 2 * RUN], 0);
    for group in live.groups_in(index) {
        for offset in group {
            let start = offset.since(page.start) as usize;
            let fit = fitting.get(start..).and_then(|rest| stencils.fit(rest));
            if let Some(fit) = fit.filter(|fit| plain::admits(classes, fit)) {
                (run[len], len) = ((start as u32, fit), len + 1);
            } else {
                writer.write_run(&run[..take(&mut len)], &source, out)?;
                // The trace has read it, so this does not fail.
                let object = live.universe.object_in(page, offset);
                object.map_or(Ok(()), |object| writer.write(&object, out))?;
            }
        }
        if len >= RUN {
            writer.write_run(&run[..take(&mut len)], &source, out)?;
        }
    }
    writer.write_run(&run[..len], &source, out)?;
    writer.ids.settle(out.unsent());
    Ok(())
}

struct Writer<'a> {
    classes: &'a ClassTable<'a>,
    /// To be settled before a block is passed on.
    ids: Ids<'a>,
}

impl Writer<'_> {
    fn settle_if_due(&mut self, out: &mut Blocks<'_>) {
        if !out.has_room_for_item() || self.ids.is_due() {
            self.ids.settle(out.unsent());
        }
    }

    fn write_run(
        &mut self,
        run: &[(u32, Fit)],
        page: &Source<'_>,
        out: &mut Blocks<'_>,
    ) -> io::Result<()> {
        if !run.is_empty() {
            self.settle_if_due(out);
            plain::put(run, page, self.classes.recipes(), &mut self.ids, out.item()?);
        }
        Ok(())
    }

    /// The way for any object.
    #[inline(never)]
    fn write(&mut self, object: &Oop<'_>, out: &mut Blocks<'_>) -> io::Result<()> {
        self.settle_if_due(out);
        match object.class.shape {
            Shape::Instance { tail: Tail::Statics, .. }
                if self.classes.is_class(object.address) =>
            {
                Ok(())
            }
            Shape::Instance { .. } => {
                out.item().map(|out| self.put_instance(object, object.address, out))
            }
            Shape::Flat { .. } => self.write_flat_array(*object, out),
            Shape::Array { base, element } => self.write_array(object, base.into(), element, out),
        }
    }

    fn put_instance(&mut self, object: &Oop<'_>, id: Address, out: &mut Vec<u8>) {
        let recipe = self.classes.recipe(object.class);
        out.instance_header(id.0, recipe.id, recipe.bytes);
        for &(offset, element) in &recipe.values {
            match (element, object.bytes.value(offset, element).unwrap_or(0)) {
                (BasicType::Reference, bits) => self.put_id(Pointer(bits), recipe.is_traced, out),
                (_, bits) => _ = out.value(element, bits),
            }
        }
    }

    #[inline(always)]
    fn put_id(&mut self, pointer: Pointer, is_traced: bool, out: &mut Vec<u8>) {
        let id = self.ids.of(pointer, is_traced, out.len());
        out.id(id);
    }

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

    fn put_array_header(
        &self,
        array: &Oop<'_>,
        element: BasicType,
        length: u32,
        out: &mut Vec<u8>,
    ) {
        out.array_header(array.address.0, length, element, self.classes.recipe(array.class).id);
    }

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
