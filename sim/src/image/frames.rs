//! The words of Java frames, on a stack or in a stack chunk.

use super::places::MethodPlace;
use super::process::Process;
use crate::code::{Compilation, Site};
use crate::heap::{
    Activation, Entry, Frame, FrameKind, MethodId, MethodKind, ObjectId, Place, SlotRole, SlotValue,
};
use crate::layout::arch::Registers;
use crate::layout::profile::FrameLinks;

/// How a frame's callee gets back to it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Link {
    pub pc: u64,
    pub fp: u64,
    /// Whether `fp` is that frame's own. Compiled code leaves in that register whatever was there.
    pub is_interpreted: bool,
}

/// Where frames are written.
pub(super) enum Home<'a> {
    /// A running thread has registers, and nothing stale on its stack that the truth does not know.
    Stack {
        registers: Option<&'a mut Registers>,
    },
    Chunk {
        object: ObjectId,
        is_visited: bool,
    },
}

impl Process<'_> {
    pub(super) fn method_place(&self, id: MethodId) -> MethodPlace {
        self.places.pools[&self.heap.class(id.class).address].methods[id.position]
    }

    /// Writes the words at `fp` that lead back to `caller`. A chunk counts from there to its fp.
    pub(super) fn write_link(&mut self, fp: u64, caller: Link, home: &Home) {
        let is_relative = caller.is_interpreted && matches!(home, Home::Chunk { .. });
        let saved = if is_relative { (caller.fp - fp) / 8 } else { caller.fp };
        self.memory.put_words(fp, &[saved, self.heap.signed(caller.pc)]);
    }

    /// Writes all of a frame but its slots. `calls` says whether it has a Java callee.
    pub(super) fn write_frame(
        &mut self,
        frame: &Frame,
        at: &Activation,
        (caller, calls): (Link, bool),
        home: &Home,
    ) -> Link {
        self.write_link(at.fp, caller, home);
        let FrameKind::Compiled { code, deoptimised } = frame.kind else {
            self.write_interpreted_frame(frame, at, calls, home);
            return Link { pc: self.places.code.interpreter, fp: at.fp, is_interpreted: true };
        };
        let place = &self.places.code.nmethods[code.0];
        let mut pc = place.pc(place.machine.pc_of(at.site));
        if let Some(handler) = place.machine.deopt_handler.filter(|_| deoptimised) {
            let original = std::mem::replace(&mut pc, place.pc(handler));
            self.memory.put_u64(at.sp + 8 * u64::from(Compilation::ORIGINAL_PC), original);
        }
        let is_wrapper = self.heap.method(frame.method).kind == MethodKind::Native;
        Link { pc, fp: if is_wrapper { at.fp } else { caller.fp }, is_interpreted: false }
    }

    fn write_interpreted_frame(
        &mut self,
        frame: &Frame,
        at: &Activation,
        calls: bool,
        home: &Home,
    ) {
        let (slot, fp) = (&self.heap.arch.interpreted, at.fp);
        let relative = |address: u64| (address.wrapping_sub(fp) as i64 / 8) as u64;
        let top = self.heap.monitor_top(frame, fp);
        let mut links = [at.locals, at.sp, top, at.machine_sp, at.sender_sp];
        let counted = match (home, self.profile.frame_links) {
            (Home::Chunk { .. }, _) => 5,
            (_, FrameLinks::Relative) => 4,
            (_, FrameLinks::RelativeLocals) => 1,
            (_, FrameLinks::Absolute) => 0,
        };
        links[..counted].iter_mut().for_each(|link| *link = relative(*link));
        let [locals, last_sp, monitor_top, machine_sp, sender_sp] = links;
        if self.heap.method(frame.method).kind == MethodKind::Native {
            // The interpreter clears both extra words, one of which is for the mirror.
            self.memory.put_words(fp + 16, &[0, 0]);
        }
        if let Some(stack) = &slot.aligned {
            let recorded = if stack.is_recorded.at(self.profile) { machine_sp } else { 0 };
            self.memory.put_u64(fp - 8 * stack.extended_sp, recorded);
        }
        let method = self.method_place(frame.method);
        let cache = self.places.pools[&self.heap.class(frame.method.class).address].cache;
        for (slot, value) in [
            (slot.sender_sp, sender_sp),
            (slot.last_sp, if calls { last_sp } else { 0 }),
            (slot.method, method.address),
            (slot.method_data, 0),
            (slot.cache, cache),
            (slot.locals, locals),
            (slot.bytecode, self.bytecode_pointer(frame, at.site)),
            (slot.monitor_top, monitor_top),
        ] {
            self.memory.put_u64(fp - 8 * slot, value);
        }
    }

    pub(super) fn bytecode_pointer(&self, frame: &Frame, site: Site) -> u64 {
        match self.heap.method(frame.method) {
            method if method.kind == MethodKind::Native => 0,
            method => self.method_place(frame.method).code + u64::from(method.body.bci(site)),
        }
    }

    /// Writes the slots of `frames`. They come last, since one may be a callee's saved frame
    /// pointer.
    pub(super) fn write_slots(&mut self, frames: &[Frame], placed: &[Activation], home: &mut Home) {
        for (index, (frame, at)) in frames.iter().zip(placed).enumerate() {
            let (mut base, mut first_reference) = (0, None);
            for (slot, &place) in frame.slots.iter().zip(&at.slots) {
                let bits = self.slot_bits(slot.value, base, home);
                let is_reference =
                    matches!(slot.value, SlotValue::Reference(_) | SlotValue::Frozen(_));
                first_reference = first_reference.or(is_reference.then_some(bits));
                base = bits;
                match (place, &mut *home) {
                    (Place::Word(address), _) => self.write_slot(address, slot.value, bits),
                    (Place::Register(register), Home::Stack { registers: Some(registers) }) => {
                        registers[register] = bits;
                    }
                    _ => {}
                }
            }
            self.write_basic_locks(frame, at);
            self.save_frame_pointer_again(at);
            let has_adapter = match frame.entry {
                Entry::Java => index > 0 && frames[index - 1].code().is_none(),
                entry => entry == Entry::CallStub,
            };
            let is_running = matches!(home, Home::Stack { registers: Some(_) });
            if frame.code().is_some() && has_adapter && !is_running {
                // The adapter has copied the arguments, and nobody updates those that it left.
                let words = self.heap.method(frame.method).signature.slots().len();
                self.memory.put_words(at.sender_sp, &vec![first_reference.unwrap_or(0); words]);
            }
        }
    }

    /// A stub may save the frame pointer among the other registers too. The JVM ignores that copy.
    fn save_frame_pointer_again(&mut self, at: &Activation) {
        let file = &self.heap.arch.registers;
        if let Some((stub, sp)) = at.stub
            && let Some(word) = stub.saves(file, file.fp)
        {
            self.memory.put_u64(sp + 8 * u64::from(word), self.memory.word(at.sp - 16));
        }
    }

    /// What a slot holds, given what the one before it does.
    fn slot_bits(&self, value: SlotValue, base: u64, home: &Home) -> u64 {
        match (value, home) {
            (SlotValue::Reference(root), _) => self.heap.root(root).raw,
            (SlotValue::Frozen(slot), &Home::Chunk { object, .. }) => {
                self.heap.frozen_bits(object, slot)
            }
            (SlotValue::Frozen(_), Home::Stack { .. }) => unreachable!("thawing makes it a root"),
            (SlotValue::Derived(offset), Home::Chunk { is_visited: true, .. }) => offset,
            (SlotValue::Derived(offset), _) => base + offset,
            (SlotValue::Bits(bits), _) => bits,
        }
    }

    fn write_slot(&mut self, address: u64, value: SlotValue, bits: u64) {
        match value.root() {
            Some(root) => self.put_root(address, root),
            None => self.memory.put_u64(address, bits),
        }
    }

    fn write_basic_locks(&mut self, frame: &Frame, at: &Activation) {
        /// What the `BasicLock` of a minimal method holds: the mark word of an unlocked object.
        const DISPLACED_MARK: u64 = 1;
        let is_minimal = self.heap.method(frame.method).kind == MethodKind::Minimal;
        let slots = frame.slots.iter().zip(&at.slots);
        for (slot, place) in slots.filter(|(slot, _)| slot.role == SlotRole::Monitor) {
            let Place::Word(address) = *place else { continue };
            let lock = if frame.code().is_some() { address + 8 } else { address - 8 };
            let object = slot.value.root().and_then(|root| self.heap.root(root).target);
            self.memory.put_u64(lock, if is_minimal { DISPLACED_MARK } else { 0 });
            if let Some(object) = object.filter(|_| !is_minimal && !self.is_entering(slot.value)) {
                self.basic_locks.entry(object).or_insert(lock);
            }
        }
    }
}
