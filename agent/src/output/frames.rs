//! A thread's frames as the collector sees them: each reference slot, and the colour that tells
//! whether the address in it is out of date.

use std::fmt;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::value::Mention;
use crate::damage::{DamageLog, Decoded};
use crate::hotspot::Universe;
use crate::hotspot::code::Location;
use crate::hotspot::frames::{Content, MachineFrame, Role, Slot, StackChunk};
use crate::hotspot::threads::barrier_state::{MachineStacks, chunks};
use crate::hotspot::threads::{Frame, Thread};
use crate::report::Hex;
use crate::space::{Address, Budget};
use crate::zgc::{Colour, Pointer, Standing, Uncoloured};

/// The machine frames of one thread, the newest first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ThreadFrames {
    /// The thread's name.
    pub name: String,
    /// What `Thread.threadId()` gives.
    pub id: Option<u64>,
    /// Its `java.lang.Thread`.
    pub object: Option<Address>,
    /// Whether it is a virtual thread.
    pub is_virtual: bool,
    /// The name of the carrier of a mounted virtual thread.
    pub carrier: Option<String>,
    /// Under generational ZGC, the stack watermark of the thread or of its carrier.
    pub watermark: Option<StackWatermark>,
    /// Its frames. Stubs and entry frames are left out.
    pub frames: Vec<StackFrame>,
}

/// How far the collector has got with a platform thread's stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct StackWatermark {
    /// The store-good mask when processing of the stack last began.
    pub colour: Hex,
    /// Whether that is the mask of now.
    pub has_begun: bool,
    /// Whether that processing reached the bottom of the stack.
    pub is_done: bool,
}

/// One frame of the machine. A compiled one stands for the methods inlined into it too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct StackFrame {
    /// Its stack pointer.
    pub address: Address,
    /// Its methods as a stack trace has them, the innermost first.
    pub methods: Vec<String>,
    /// `interpreted`, `compiled` or `unreadable`.
    pub kind: String,
    /// The `StackChunk` that it lies in, if it is frozen.
    pub chunk: Option<Address>,
    /// The colour of its addresses, if its slots have none of their own. On a stack that comes from
    /// the watermark, and in a chunk that the collector has not visited, from the chunk.
    pub colour: Option<Hex>,
    /// What has happened since that colour was good.
    pub standing: Option<Standing>,
    /// Its slots that hold a reference, the highest address last. `None` if the JVM has no map of
    /// it, because it is running or unreadable.
    pub slots: Option<Vec<FrameSlot>>,
}

/// A word of a frame that holds a reference.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FrameSlot {
    /// Its address.
    pub address: Address,
    /// What it is to its frame.
    #[serde(flatten)]
    pub role: SlotRole,
    /// Its bits.
    pub word: Hex,
    /// Those with their colour, which is what the barrier goes by.
    pub pointer: Pointer,
    /// Whether the object is no longer at the address in the slot.
    pub has_moved: bool,
    /// The object.
    pub object: Mention,
}

/// Why a word of a frame counts as a reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "role", content = "offset", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum SlotRole {
    /// An interpreted frame keeps the mirror of its method's class.
    Mirror,
    /// A local of the interpreter.
    Local,
    /// The object of one of the interpreter's monitors.
    Monitor,
    /// The oop map lists the word that lies this many bytes above the stack pointer.
    Mapped(u64),
    /// The oop map lists a register, which a newer frame has saved here.
    Register,
    /// An operand or argument of no recorded type, whose value leads to an object.
    ByValue,
}

impl fmt::Display for SlotRole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mirror => f.pad("mirror"),
            Self::Local => f.pad("local"),
            Self::Monitor => f.pad("monitor"),
            Self::Mapped(offset) => f.pad(&format!("sp+{offset}")),
            Self::Register => f.pad("register"),
            Self::ByValue => f.pad("by value"),
        }
    }
}

impl SlotRole {
    fn of(slot: Slot, frame: &MachineFrame) -> Self {
        match (slot.role, &frame.content) {
            (Role::Local, _) => Self::Local,
            (Role::Monitor, _) => Self::Monitor,
            (Role::Mapped(Location::Stack(offset)), _) => Self::Mapped(offset),
            (Role::Mapped(Location::Register(_)), _) => Self::Register,
            (Role::Other, Content::Interpreted(_)) if slot.is_certain => Self::Mirror,
            (Role::Other, _) => Self::ByValue,
        }
    }
}

/// Lists the frames of one thread after another.
pub(crate) struct FrameLister<'a> {
    universe: &'a Universe,
    stacks: MachineStacks,
    /// The platform threads, by their objects.
    carriers: FxHashMap<Address, &'a Thread>,
    /// What the scan of the threads found in each slot of a stack.
    roots: FxHashMap<Address, Address>,
    chunks_seen: FxHashSet<Address>,
    text: Budget,
}

impl<'a> FrameLister<'a> {
    pub(crate) fn new(universe: &'a Universe) -> Self {
        let scanned = universe.stacks();
        Self {
            universe,
            stacks: MachineStacks::read(universe),
            carriers: scanned.threads.iter().filter_map(|it| Some((it.object?, it))).collect(),
            roots: scanned.roots.iter().map(|root| (root.slot, root.object)).collect(),
            chunks_seen: FxHashSet::default(),
            text: universe.process.space.listing_budget("the slots of frames"),
        }
    }

    pub(crate) fn list(&mut self, thread: &Thread, log: &mut DamageLog) -> Decoded<ThreadFrames> {
        let object = thread.object.filter(|_| thread.is_virtual);
        let object = object.and_then(|object| self.universe.object(object).ok());
        let chunks = object.map(|it| chunks(&it, &mut self.chunks_seen)).unwrap_or_default();
        let mut frozen = FxHashMap::default();
        for chunk in &chunks {
            let frames = chunk.frames().unwrap_or_default().into_iter();
            frozen.extend(frames.map(|frame| (frame.sp, (frame, chunk))));
        }
        let frames = thread.frames.chunk_by(|a, b| a.address == b.address).map(|methods| {
            let listed = StackFrame::new(methods);
            self.text.spend(listed.methods.iter().map(|it| it.len() as u64).sum())?;
            match (self.stacks.frame(listed.address), frozen.get(&listed.address)) {
                (Some((frame, colour)), _) => self.on_stack(listed, frame, colour, log),
                (_, Some((frame, chunk))) => self.in_chunk(listed, frame, chunk, log),
                _ => Ok(listed),
            }
        });
        let mut frames = frames.collect::<Decoded<Vec<_>>>()?;
        share_colours(&mut frames);
        let carrier = thread.carrier.and_then(|it| self.carriers.get(&it).copied());
        let watermark = self.stacks.watermark(carrier.unwrap_or(thread));
        Ok(ThreadFrames {
            name: thread.name.clone(),
            id: thread.id,
            object: thread.object,
            is_virtual: thread.is_virtual,
            carrier: carrier.map(|it| it.name.clone()),
            watermark: watermark.map(|(colour, is_done)| StackWatermark {
                colour: Hex(colour.mask()),
                has_begun: self.universe.heap.colours.standing(colour) == Standing::Good,
                is_done,
            }),
            frames,
        })
    }

    fn on_stack(
        &self,
        listed: StackFrame,
        frame: &MachineFrame,
        colour: Option<Colour>,
        log: &mut DamageLog,
    ) -> Decoded<StackFrame> {
        let read =
            |slot: Slot, word| Some((Colour::apply(colour, word), *self.roots.get(&slot.address)?));
        Ok(self.coloured(StackFrame { slots: self.slots(frame, read, log)?, ..listed }, colour))
    }

    fn in_chunk(
        &self,
        listed: StackFrame,
        frame: &MachineFrame,
        chunk: &StackChunk<'_>,
        log: &mut DamageLog,
    ) -> Decoded<StackFrame> {
        let heap = &self.universe.heap;
        let read = |slot, _| {
            let pointer = chunk.pointer_in(slot).ok()??;
            Some((pointer, heap.resolve(pointer).ok()??))
        };
        let slots = self.slots(frame, read, log)?;
        let plain = slots.iter().flatten().find(|slot| slot.word.0 != slot.pointer.0);
        let colour = plain.map(|slot| heap.colours.stored(slot.pointer.0));
        Ok(self.coloured(StackFrame { chunk: Some(chunk.0.address), slots, ..listed }, colour))
    }

    fn coloured(&self, frame: StackFrame, colour: Option<Colour>) -> StackFrame {
        let standing = colour.map(|colour| self.universe.heap.colours.standing(colour));
        StackFrame { colour: colour.map(|colour| Hex(colour.mask())), standing, ..frame }
    }

    /// `read` gives the pointer that a slot and its bits stand for, and the object's address.
    fn slots(
        &self,
        frame: &MachineFrame,
        read: impl Fn(Slot, u64) -> Option<(Pointer, Address)>,
        log: &mut DamageLog,
    ) -> Decoded<Option<Vec<FrameSlot>>> {
        if matches!(frame.content, Content::Unreadable(_) | Content::Missing) {
            return Ok(None);
        }
        let (heap, mut slots) = (&self.universe.heap, Vec::new());
        for &slot in &frame.slots {
            let word = self.universe.process.space.u64(slot.address).unwrap_or_default();
            let Some((pointer, address)) = read(slot, word) else { continue };
            let Ok(object) = self.universe.object(address) else { continue };
            let object = Mention::of(&object, log);
            self.text.spend(size_of::<FrameSlot>() as u64 + object.text_bytes())?;
            let has_moved = matches!(heap.colours.uncolour(pointer),
                Uncoloured::At(offset, _) if heap.address_of(offset) != address);
            let (role, word) = (SlotRole::of(slot, frame), Hex(word));
            slots.push(FrameSlot { address: slot.address, role, word, pointer, has_moved, object });
        }
        slots.sort_by_key(|slot| slot.address);
        slots.dedup_by_key(|slot| slot.address);
        Ok(Some(slots))
    }
}

impl ThreadFrames {
    /// Its frames in runs that lie in one place, the stack or one chunk, and have one colour.
    pub fn bands(&self) -> impl Iterator<Item = &[StackFrame]> {
        self.frames.chunk_by(|a, b| (a.chunk, a.colour) == (b.chunk, b.colour))
    }
}

/// Gives a frame without references, or without a map, the colour of its neighbours.
fn share_colours(frames: &mut [StackFrame]) {
    for run in frames.chunk_by_mut(|a, b| a.chunk == b.chunk) {
        let Some(first) = run.iter().find(|frame| frame.colour.is_some()) else { continue };
        let known = (first.colour, first.standing);
        let is_blank = |frame: &&mut StackFrame| {
            frame.colour.is_none() && frame.slots.as_ref().is_none_or(Vec::is_empty)
        };
        run.iter_mut().filter(is_blank).for_each(|it| (it.colour, it.standing) = known);
    }
}

impl StackFrame {
    /// `methods` share one stack pointer, and the last of them owns the frame.
    fn new(methods: &[Frame]) -> Self {
        Self {
            address: methods.last().map(|it| it.address).unwrap_or_default(),
            methods: methods.iter().map(Frame::to_string).collect(),
            kind: methods.last().map(|it| it.kind.to_string()).unwrap_or_default(),
            chunk: None,
            colour: None,
            standing: None,
            slots: None,
        }
    }
}
