//! Stack chunks: the heap objects that hold the frames of a virtual thread while it is not running.

use super::{Content, LINK_BYTES, MachineFrame, Place, Position, Slot};
use crate::damage::{Damage, DamageKind, DamageLog, Decoded};
use crate::hotspot::Runtime;
use crate::hotspot::class::{Class, Shape};
use crate::hotspot::object::Object;
use crate::space::Address;
use crate::zgc::Pointer;
use crate::zgc::pointer::generational;

/// A plain address fits in this many bits, and a coloured pointer of generational ZGC never does.
const PLAIN_ADDRESS_BITS: u32 = 48;

/// The offsets of a chunk's fields, which count words of its stack area.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ChunkFields {
    size: u64,
    sp: u64,
    bottom: Bottom,
}

/// Where the frames end, and the stack arguments of the oldest one begin.
#[derive(Clone, Copy, Debug)]
enum Bottom {
    FromStart(u64),
    FromEnd(u64),
}

impl ChunkFields {
    fn read(runtime: &Runtime, class: &Class) -> Decoded<Self> {
        let offset = |name: &str| -> Decoded<u64> {
            let missing = || DamageKind::BadClass.at(class.address, format!("it lacks {name}"));
            Ok(runtime.field(class, name)?.ok_or_else(missing)?.offset.into())
        };
        let bottom = offset("bottom").map(Bottom::FromStart);
        let bottom = bottom.or_else(|_| offset("argsize").map(Bottom::FromEnd))?;
        Ok(Self { size: offset("size")?, sp: offset("sp")?, bottom })
    }
}

/// The places in a chunk's stack area.
struct Area {
    start: Address,
    sp: Address,
    bottom: Address,
    end: Address,
}

impl Runtime {
    fn chunk_area(&self, chunk: &Object<'_>) -> Decoded<Area> {
        let fields = self.chunk_fields.get_or_init(|| ChunkFields::read(self, chunk.class));
        let fields = fields.as_ref().map_err(Damage::clone)?;
        let words = |field| chunk.bytes.i32(field).map(|words| u64::from(words as u32));
        let (size, sp) = (words(fields.size)?, words(fields.sp)?);
        let bottom = match fields.bottom {
            Bottom::FromStart(field) => words(field)?,
            Bottom::FromEnd(field) => size.wrapping_sub(words(field)?),
        };
        match chunk.class.shape {
            Shape::Instance { size: fields_end, .. } if sp.max(bottom) <= size => {
                let start = chunk.bytes.view + fields_end.into();
                let [sp, bottom, end] = [sp, bottom, size].map(|words| start.word(words));
                Ok(Area { start, sp, bottom, end })
            }
            _ => Err(DamageKind::BadFrame.at(
                chunk.address,
                format!("a stack chunk of {size} words has frames from {sp} to {bottom}"),
            )),
        }
    }

    /// The frames in `chunk`, the newest first.
    pub(crate) fn chunk_frames(&self, chunk: &Object<'_>) -> Decoded<Vec<MachineFrame>> {
        let area = self.chunk_area(chunk)?;
        if area.sp >= area.bottom {
            return Ok(Vec::new());
        }
        let unplaced = Position::new(Address::NULL, area.sp, Address::NULL);
        let mut walk = self.walk(Place::Chunk, unplaced, area.bottom)?;
        walk.next = Some(walk.caller_at(area.sp.max(area.start + LINK_BYTES))?);
        let mut frames: Vec<_> = walk.collect();
        // A carrier fills and empties the chunk of its mounted thread with no regard for onlookers.
        if frames.iter().any(|frame| matches!(frame.content, Content::Unreadable(_)))
            && self.is_mounted(chunk) == Ok(true)
        {
            frames.retain(|frame| !matches!(frame.content, Content::Unreadable(_)));
            frames.iter_mut().flat_map(|frame| &mut frame.slots).for_each(|slot| {
                slot.is_certain = false;
            });
        }
        Ok(frames)
    }

    fn is_mounted(&self, chunk: &Object<'_>) -> Decoded<bool> {
        let Some(continuation) = self.object_field(chunk, "cont")? else { return Ok(false) };
        Ok(self.primitive_field(&continuation, "mounted")? == Some(1))
    }

    /// As [`Self::try_each_slot`], for the references in the frames of `chunk`.
    #[cold]
    #[inline(never)]
    pub(crate) fn try_each_chunk_slot(
        &self,
        chunk: &Object<'_>,
        log: &mut DamageLog,
        visit: &mut impl FnMut(u64, Pointer) -> Decoded<()>,
    ) {
        for (offset, pointer) in self.chunk_slots(chunk, log) {
            log.salvage(
                visit(offset, pointer).map_err(|damage| damage.in_slot(chunk.address + offset)),
            );
        }
    }

    fn chunk_slots(&self, chunk: &Object<'_>, log: &mut DamageLog) -> Vec<(u64, Pointer)> {
        let read = self.chunk_area(chunk).and_then(|area| Ok((area, self.chunk_frames(chunk)?)));
        let Some((area, frames)) = log.salvage(read) else { return Vec::new() };
        let mut slots = Vec::new();
        for frame in frames {
            if let Content::Unreadable(damage) = frame.content {
                log.record(damage);
            }
            for slot in frame.slots {
                let pointer = log.salvage(self.chunk_pointer(&area, slot)).flatten();
                slots
                    .extend(pointer.map(|pointer| (slot.address.since(chunk.bytes.view), pointer)));
            }
        }
        slots.sort_unstable_by_key(|slot| slot.0);
        slots.dedup_by_key(|slot| slot.0);
        slots
    }

    /// Generational ZGC colours a chunk's slots when it first visits them. Until then they are
    /// plain addresses, of the colour that follows the stack area.
    fn chunk_pointer(&self, area: &Area, slot: Slot) -> Decoded<Option<Pointer>> {
        if !(area.start..area.end).contains(&slot.address) {
            let message = "a frame in a stack chunk has a slot outside the chunk";
            return Err(DamageKind::BadFrame.at(area.sp, message));
        }
        let word = self.vm.space.u64(slot.address)?;
        let is_plain = self.heap.colours.is_generational
            && word >> PLAIN_ADDRESS_BITS == 0
            && word & !generational::ALL != 0;
        let pointer = match is_plain {
            true => Pointer::from_plain(Address(word), self.vm.space.u64(area.end)?),
            false => Pointer(word),
        };
        Ok((slot.is_certain || self.object_for(pointer).is_ok()).then_some(pointer))
    }
}
