//! Pushing and popping frames.

use super::methods::MethodSpec;
use super::{Mutator, Refusal, Result};
use crate::code::{Body, LocalKind, Parameter, Signature};
use crate::heap::{
    ClassId, CodeState, Entry, Frame, FrameKind, FrameSlot, Heap, MethodId, MethodKind, NmethodId,
    ObjectId, RootKind, SlotRole, SlotValue,
};
use crate::limits;

/// An interpreted frame of a minimal method.
#[derive(Clone, Debug, Default)]
pub(crate) struct Call<'a> {
    pub method: &'a str,
    pub line: Option<u16>,
    pub locals: Vec<(LocalKind, ObjectId)>,
    pub operands: Vec<ObjectId>,
    pub monitors: Vec<ObjectId>,
}

/// What a slot of a new frame is to hold.
#[derive(Clone, Copy, Debug)]
pub(super) enum Content {
    Reference(ObjectId),
    Null,
    /// The bits of a pointer to the object, in a slot that is no root.
    LookAlike(ObjectId),
    Derived(u64),
    Number(u64),
}

impl Mutator {
    pub fn call(&mut self, thread: usize, class: ClassId, call: &Call) -> Result<()> {
        self.check_frame_limit(call.locals.len() + call.operands.len() + call.monitors.len(), 1)?;
        let kinds: Vec<_> = call.locals.iter().map(|&(kind, _)| kind).collect();
        let spec = MethodSpec {
            name: call.method,
            line: call.line,
            signature: Signature::EMPTY,
            kind: MethodKind::Minimal,
            is_synchronized: false,
            body: Body::minimal(&kinds, call.line),
        };
        let method = self.method_for(class, spec)?;
        self.run_on(thread);
        let mut monitors = call.monitors.clone();
        monitors.retain(|object| !self.heap.locks.contains_key(object));
        for &object in &monitors {
            let object = self.collector().acquire(object);
            self.heap.lock_header(object);
        }
        let reference = |role| move |&object| (role, Content::Reference(object));
        let locals = call.locals.iter().map(|&(kind, object)| match kind {
            LocalKind::Reference => (SlotRole::Local, Content::Reference(object)),
            LocalKind::Int | LocalKind::Dead => (SlotRole::Local, Content::LookAlike(object)),
        });
        let contents: Vec<_> = [self.mirror_slot(class)]
            .into_iter()
            .chain(locals)
            .chain(call.operands.iter().map(reference(SlotRole::Operand)))
            .chain(monitors.iter().map(reference(SlotRole::Monitor)))
            .collect();
        let entry = self.entry_for(thread, Entry::Java);
        self.push(thread, FrameKind::Interpreted, method, entry, &contents);
        Ok(())
    }

    /// Checks that `frames` more frames may have so many slots each.
    pub(super) fn check_frame_limit(&self, slots: usize, frames: usize) -> Result<()> {
        if slots > limits::FRAME_SLOTS {
            let message = format!("a frame has at most {} slots", limits::FRAME_SLOTS);
            return Err(Refusal::Invalid(message));
        }
        self.check_root_limit((slots + 1) * frames)
    }

    pub(super) fn mirror_slot(&self, class: ClassId) -> (SlotRole, Content) {
        let mirror =
            self.mirror_of(class).expect("the program runs after every class has a mirror");
        (SlotRole::Mirror, Content::Reference(mirror))
    }

    /// Lets a thread go on: its top frame is brought up to date, and waits for nothing any more.
    pub(super) fn run_on(&mut self, thread: usize) {
        self.collector().process_stack(thread, 1);
        self.end_wait(thread);
        if let Some(top) = self.heap.threads[thread].frames.last_mut() {
            top.linking = None;
            top.slots.retain(|slot| slot.role != SlotRole::Outgoing);
        }
    }

    /// The kind of the method that a thread runs, if it has a frame.
    pub(super) fn top_method(&self, thread: usize) -> Option<MethodKind> {
        Some(self.heap.method(self.heap.threads[thread].frames.last()?.method).kind)
    }

    /// The way of calling a method on `thread` that is nearest to the `wanted` one.
    pub(super) fn entry_for(&self, thread: usize, wanted: Entry) -> Entry {
        let owner = &self.heap.threads[thread];
        // `enterSpecial` is the one native method that calls Java code itself.
        let is_in_java = self.top_method(thread).is_some_and(|kind| kind != MethodKind::Native)
            || owner.mount.is_some_and(|mount| mount.frame + 1 == owner.frames.len());
        let has_upcalls = self.heap.profile.execution.has_virtual_threads();
        match wanted {
            Entry::Java if is_in_java => Entry::Java,
            Entry::Upcall if has_upcalls && !is_in_java => Entry::Upcall,
            _ => Entry::CallStub,
        }
    }

    /// Pushes a frame onto a thread whose top frame is up to date.
    pub(super) fn push(
        &mut self,
        thread: usize,
        kind: FrameKind,
        method: MethodId,
        entry: Entry,
        contents: &[(SlotRole, Content)],
    ) {
        let mut slots = self.slots_holding(contents);
        let owner = &mut self.heap.threads[thread];
        if entry != Entry::Java && !owner.frames.is_empty() {
            owner.local_frames.clear();
            let saved = std::mem::take(&mut owner.jni_locals);
            saved.iter().for_each(|&root| self.held.remove(root));
            let values = saved.into_iter().map(SlotValue::Reference);
            slots.extend(values.map(|value| FrameSlot { role: SlotRole::SavedHandle, value }));
        }
        let colour = self.heap.colours.good();
        let frame = Frame { kind, method, entry, slots, linking: None, colour };
        self.heap.threads[thread].frames.push(frame);
    }

    fn slots_holding(&mut self, contents: &[(SlotRole, Content)]) -> Vec<FrameSlot> {
        let slots = contents.iter().map(|&(role, content)| {
            let value = match content {
                Content::Reference(id) => SlotValue::Reference(self.new_root(RootKind::Frame, id)),
                Content::Null => SlotValue::Reference(self.new_root(RootKind::Frame, None)),
                Content::LookAlike(id) => {
                    let target = Some(self.collector().acquire(id));
                    SlotValue::Bits(
                        self.heap.root_bits(self.heap.is_plain(RootKind::Frame), target),
                    )
                }
                Content::Derived(offset) => SlotValue::Derived(offset),
                Content::Number(bits) => SlotValue::Bits(bits),
            };
            FrameSlot { role, value }
        });
        slots.collect()
    }

    /// Pops a thread's top frame, if it has one. It then runs in the caller.
    pub fn return_from(&mut self, thread: usize) {
        self.run_on(thread);
        self.pop(thread);
        self.return_in_continuation(thread);
        self.free_deoptimised_code();
    }

    pub(super) fn pop(&mut self, thread: usize) {
        self.collector().process_stack(thread, 2);
        let Some(frame) = self.heap.threads[thread].frames.pop() else { return };
        if self.heap.method(frame.method).kind != MethodKind::Minimal {
            for root in frame.values(SlotRole::Monitor).filter_map(SlotValue::root) {
                self.unlock(thread, root);
            }
        }
        let owner = &mut self.heap.threads[thread];
        if frame.entry != Entry::Java && !owner.frames.is_empty() {
            let saved = frame.values(SlotRole::SavedHandle).filter_map(SlotValue::root).collect();
            let released = std::mem::replace(&mut owner.jni_locals, saved);
            owner.local_frames.clear();
            released.into_iter().for_each(|root| self.held.remove(root));
        }
    }

    /// Stops a thread's top frame at a call that the VM must link first. It says whether it could.
    pub fn start_linking(&mut self, thread: usize, arguments: &[ObjectId]) -> bool {
        let signature = Signature::taking(arguments.len());
        let (Some(signature), Some(MethodKind::Full)) = (signature, self.top_method(thread)) else {
            return false;
        };
        self.run_on(thread);
        let mut arguments = arguments.iter().copied();
        // The interpreter's arguments are operands, of which a primitive is always a small number.
        let top = self.heap.threads[thread].frames.last();
        let first = top.and_then(Frame::code).and(arguments.clone().next());
        let contents = signature.parameters().into_iter().map(|parameter| match parameter {
            Parameter::Reference => arguments.next().map(Content::Reference),
            Parameter::Long => first.map(Content::LookAlike),
            _ => None,
        });
        let contents = contents.map(|it| (SlotRole::Outgoing, it.unwrap_or(Content::Number(0))));
        let slots = self.slots_holding(&contents.collect::<Vec<_>>());
        if let Some(top) = self.heap.threads[thread].frames.last_mut() {
            top.linking = Some(signature);
            top.slots.extend(slots);
        }
        true
    }

    /// Makes the compiled methods that `is_invalid` picks not entrant, and deoptimises their frames
    /// on stacks. Those in stack chunks follow when they are thawed.
    pub(crate) fn deoptimise(&mut self, is_invalid: impl Fn(&Heap, NmethodId) -> bool) {
        for code in self.heap.code_in_cache() {
            let is_native =
                self.heap.method(self.heap.nmethod(code).method).kind == MethodKind::Native;
            if !is_native && is_invalid(&self.heap, code) {
                self.heap.nmethods[code.0].state = CodeState::NotEntrant;
            }
        }
        for frame in self.heap.threads.iter_mut().flat_map(|thread| &mut thread.frames) {
            if let FrameKind::Compiled { code, deoptimised } = &mut frame.kind {
                *deoptimised |= self.heap.nmethods[code.0].state == CodeState::NotEntrant;
            }
        }
        self.free_deoptimised_code();
    }

    fn free_deoptimised_code(&mut self) {
        if self.heap.nmethods.iter().all(|code| code.state != CodeState::NotEntrant) {
            return;
        }
        let used = &self.heap.code_on_stacks() | &self.heap.code_in_chunks();
        for (position, code) in self.heap.nmethods.iter_mut().enumerate() {
            if code.state == CodeState::NotEntrant && !used.contains(&NmethodId(position)) {
                code.state = CodeState::Freed;
            }
        }
    }
}
