//! Stack chunks: the heap objects that hold the frames of a virtual thread while it is not running.

use super::{Content, LINK_BYTES, MachineFrame, Place, Slot, Stack, Walk};
use crate::damage::{Damage, DamageKind, DamageLog, Decoded};
use crate::hotspot::Classes;
use crate::hotspot::class::{BasicType, Shape};
use crate::hotspot::oop::Oop;
use crate::space::Address;
use crate::zgc::{Colour, Pointer};

/// Few chunks have more, and growing a list takes a lock that the workers of a trace may share.
const USUAL_FRAMES: usize = 32;

/// The offsets of a chunk's fields, which count words of its stack area.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ChunkFields {
    pub size: u64,
    sp: u64,
    bottom: Bottom,
    /// Where a thread can be parked while it holds monitors: how many objects it has locked.
    locks: Option<u64>,
    /// Where it can be parked while a call waits for its class: whether it was.
    has_arguments_at_top: Option<u64>,
}

/// Where the frames end, and the stack arguments of the oldest one begin.
#[derive(Clone, Copy, Debug)]
enum Bottom {
    FromStart(u64),
    FromEnd(u64),
}

impl ChunkFields {
    pub(in crate::hotspot) fn read(classes: &Classes) -> Decoded<Self> {
        let class = classes.well_known("jdk.internal.vm.StackChunk");
        let class =
            class.ok_or_else(|| DamageKind::BadClass.because("StackChunk is not loaded"))?;
        let offset = |name: &str| -> Decoded<u64> {
            let missing = || DamageKind::BadClass.at(class.address, format!("it lacks {name}"));
            Ok(classes.field(class, name)?.ok_or_else(missing)?.offset.into())
        };
        let bottom = offset("bottom").map(Bottom::FromStart);
        let bottom = bottom.or_else(|_| offset("argsize").map(Bottom::FromEnd))?;
        Ok(Self {
            size: offset("size")?,
            sp: offset("sp")?,
            bottom,
            locks: offset("lockStackSize").ok(),
            has_arguments_at_top: offset("hasArgsAtTop").ok(),
        })
    }
}

/// The places in a chunk's stack area.
struct Area {
    start: Address,
    sp: Address,
    bottom: Address,
    end: Address,
}

/// A `jdk.internal.vm.StackChunk`.
pub(crate) struct StackChunk<'a>(pub Oop<'a>);

impl StackChunk<'_> {
    fn area(&self) -> Decoded<Area> {
        let fields = self.0.universe.chunk_fields.as_ref().map_err(Damage::clone)?;
        let words = |field| self.0.bytes.i32(field).map(|words| u64::from(words as u32));
        let (size, sp) = (words(fields.size)?, words(fields.sp)?);
        let bottom = match fields.bottom {
            Bottom::FromStart(field) => words(field)?,
            Bottom::FromEnd(field) => size.wrapping_sub(words(field)?),
        };
        match self.0.class.shape {
            Shape::Instance { size: fields_end, .. } if sp.max(bottom) <= size => {
                let start = self.0.bytes.view + fields_end.into();
                let [sp, bottom, end] = [sp, bottom, size].map(|words| start.word(words));
                Ok(Area { start, sp, bottom, end })
            }
            _ => Err(DamageKind::BadFrame.at(
                self.0.address,
                format!("a stack chunk of {size} words has frames from {sp} to {bottom}"),
            )),
        }
    }

    /// The frames in it, the newest first.
    pub(crate) fn frames(&self) -> Decoded<Vec<MachineFrame>> {
        let area = self.area()?;
        if area.sp >= area.bottom {
            return Ok(Vec::new());
        }
        let stack = Stack::new(self.0.universe, Place::Chunk, area.sp..area.bottom)?;
        let top = stack.caller_at(area.sp.max(area.start + LINK_BYTES))?;
        let mut frames = Vec::with_capacity(USUAL_FRAMES);
        frames.extend(match self.byte(|fields| fields.has_arguments_at_top)? {
            0 => Walk::below_thawed(stack, top),
            _ => Walk::new(stack, Some(top)),
        });
        // A carrier fills and empties the chunk of its mounted thread with no regard for onlookers.
        if frames.iter().any(|frame| matches!(frame.content, Content::Unreadable(_)))
            && self.is_mounted() == Ok(true)
        {
            frames.retain(|frame| !matches!(frame.content, Content::Unreadable(_)));
            frames.iter_mut().flat_map(|frame| &mut frame.slots).for_each(|slot| {
                slot.is_certain = false;
            });
        }
        Ok(frames)
    }

    /// A field of one byte, which is 0 in a release that lacks it.
    fn byte(&self, field: impl Fn(&ChunkFields) -> Option<u64>) -> Decoded<u64> {
        let fields = self.0.universe.chunk_fields.as_ref().map_err(Damage::clone)?;
        Ok(field(fields).map_or(Ok(0), |field| self.0.bytes.value(field, BasicType::Byte))?)
    }

    /// The thread's lock stack, which lies at the start of the stack area.
    fn locks(&self, area: &Area) -> Decoded<Vec<Slot>> {
        let count = self.byte(|fields| fields.locks)?;
        let is_certain = count > 0 && self.is_mounted() != Ok(true);
        let slot = |index| Slot { is_certain, ..Slot::certain(area.start.word(index)) };
        Ok((0..count).map(slot).collect())
    }

    /// The reference in a slot of one of its frames, if that holds one.
    pub(crate) fn pointer_in(&self, slot: Slot) -> Decoded<Option<Pointer>> {
        self.pointer(&self.area()?, slot)
    }

    fn is_mounted(&self) -> Decoded<bool> {
        let Some(continuation) = self.0.object_field("cont")? else { return Ok(false) };
        Ok(continuation.primitive_field("mounted")? == Some(1))
    }

    /// As [`Oop::try_each_slot`], for the references in the frames of a stack chunk.
    #[cold]
    #[inline(never)]
    pub(crate) fn try_each_slot(
        &self,
        log: &mut DamageLog,
        visit: &mut dyn FnMut(u64, Pointer) -> Decoded<()>,
    ) {
        for (offset, pointer) in self.slots(log) {
            log.salvage(
                visit(offset, pointer).map_err(|damage| damage.in_slot(self.0.address + offset)),
            );
        }
    }

    fn slots(&self, log: &mut DamageLog) -> Vec<(u64, Pointer)> {
        let read = self.area().and_then(|area| Ok((area, self.frames()?)));
        let Some((area, frames)) = log.salvage(read) else { return Vec::new() };
        let locks = log.salvage(self.locks(&area)).unwrap_or_default();
        for frame in &frames {
            if let Content::Unreadable(damage) = &frame.content {
                log.record(damage.clone());
            }
        }
        let all = || locks.iter().chain(frames.iter().flat_map(|frame| &frame.slots));
        let mut slots = Vec::with_capacity(all().count());
        for &slot in all() {
            let pointer = log.salvage(self.pointer(&area, slot)).flatten();
            slots.extend(pointer.map(|pointer| (slot.address.since(self.0.bytes.view), pointer)));
        }
        slots.sort_unstable_by_key(|slot| slot.0);
        slots.dedup_by_key(|slot| slot.0);
        slots
    }

    /// Generational ZGC colours a chunk's slots when it first visits them. Until then they are
    /// plain addresses, of the colour that follows the stack area.
    fn pointer(&self, area: &Area, slot: Slot) -> Decoded<Option<Pointer>> {
        if !(area.start..area.end).contains(&slot.address) {
            let message = "a frame in a stack chunk has a slot outside the chunk";
            return Err(DamageKind::BadFrame.at(area.sp, message));
        }
        let read = |at: Address| self.0.bytes.u64(at.since(self.0.bytes.view));
        let word = read(slot.address)?;
        let colours = self.0.universe.heap.colours;
        let is_plain = colours.is_plain(word);
        let colour = is_plain.then(|| read(area.end)).transpose()?;
        let pointer = Colour::apply(colour.map(|bits| colours.stored(bits)), word);
        Ok((slot.is_certain || self.0.universe.object_for(pointer).is_ok()).then_some(pointer))
    }
}
