//! Virtual threads: mounting them, freezing their frames into stack chunks, and thawing those.

use super::invoke::{Invoke, Tier};
use super::{Hold, Mutator, Refusal, Result};
use crate::code::{Compilation, Compiler, Signature, Stub};
use crate::heap::{
    Chunk, ClassId, CodeState, Entry, Frame, FrameKind, MethodKind, Mount, ObjectId, Owner, Place,
    RootKind, Shape, SlotRole, SlotValue, VirtualThread, Wait, WaitKind,
};
use crate::layout::Profile;
use crate::layout::execution::VirtualThreads;
use crate::limits;

const BASE: &str = "java.lang.BaseVirtualThread";
const VIRTUAL_THREAD: &str = "java.lang.VirtualThread";
const CONTINUATION: &str = "jdk.internal.vm.Continuation";
const STACK_CHUNK: &str = "jdk.internal.vm.StackChunk";

/// The constants of `VirtualThread.state`, each of which is its position.
const STATES: [&str; 14] = [
    "NEW",
    "STARTED",
    "RUNNING",
    "PARKING",
    "PARKED",
    "PINNED",
    "TIMED_PARKING",
    "TIMED_PARKED",
    "TIMED_PINNED",
    "UNPARKED",
    "YIELDING",
    "YIELDED",
    "BLOCKING",
    "BLOCKED",
];
const RUNNING: u64 = 2;
const PARKED: u64 = 4;
const BLOCKED: u64 = 13;
const TERMINATED: u64 = 99;

/// The superclass and the fields of a class that virtual threads need.
pub(super) fn library_class(name: &str, profile: &Profile) -> Option<(&'static str, &'static str)> {
    macro_rules! chunk_with {
        ($more:literal) => {
            concat!(
                "jdk.internal.vm.StackChunk parent; int size; int sp; int bottom; \
                 injected jdk.internal.vm.Continuation cont; injected byte flags; \
                 injected long pc; injected int maxSize",
                $more
            )
        };
    }
    macro_rules! thread_with {
        ($more:literal) => {
            concat!(
                "jdk.internal.vm.Continuation cont; int state; Thread carrierThread; \
                 static int NEW; static int STARTED; static int RUNNING; static int PARKING; \
                 static int PARKED; static int PINNED; static int TIMED_PARKING; \
                 static int TIMED_PARKED; static int TIMED_PINNED; static int UNPARKED; \
                 static int YIELDING; static int YIELDED; static int TERMINATED",
                $more
            )
        };
    }
    Some(match (name, profile.execution.virtual_threads) {
        (_, VirtualThreads::None) => return None,
        // In the JDK it is `Thread` that has this field, which the next class's hides.
        (BASE, _) => ("Thread", "jdk.internal.vm.Continuation cont"),
        (VIRTUAL_THREAD, VirtualThreads::PinnedByLocks) => (BASE, thread_with!("")),
        (VIRTUAL_THREAD, _) => (BASE, thread_with!("; static int BLOCKING; static int BLOCKED")),
        (CONTINUATION, _) => (
            "Object",
            "Object target; jdk.internal.vm.Continuation parent; jdk.internal.vm.StackChunk tail; \
             boolean done; boolean mounted",
        ),
        (STACK_CHUNK, VirtualThreads::PinnedByLocks) => ("Object", chunk_with!("")),
        (STACK_CHUNK, _) => ("Object", chunk_with!("; injected byte lockStackSize")),
        _ => return None,
    })
}

impl Mutator {
    /// Whether a thread is free to carry a virtual one. A scheduler's threads hold no locks.
    pub fn can_carry(&self, thread: usize) -> Result<bool> {
        if !self.heap.profile.execution.has_virtual_threads() {
            let layout = self.heap.layout;
            return Err(Refusal::Invalid(format!(
                "{layout} has no virtual threads; use jdk21 or later"
            )));
        }
        let thread = &self.heap.threads[thread];
        Ok(thread.mount.is_none() && !thread.frames.iter().any(has_monitors))
    }

    /// Starts a virtual thread on a carrier that is free, and gives its object.
    pub fn start_virtual_thread(&mut self, carrier: usize, name: &str) -> Result<ObjectId> {
        let (class, position) = (self.virtual_thread_class()?, self.heap.virtual_threads.len());
        if position >= limits::VIRTUAL_THREADS {
            let message = format!("a heap has at most {} virtual threads", limits::VIRTUAL_THREADS);
            return Err(Refusal::Invalid(message));
        }
        let continuation_class = self.class_named(CONTINUATION)?;
        let object = self.allocate_for_vm(class, 0)?;
        let continuation = self.allocate_for_vm(continuation_class, 0)?;
        let text = self.new_vm_string(name)?;
        self.set_reference(object, "name", Some(text));
        self.set_reference(object, "cont", Some(continuation));
        self.set_reference(continuation, "target", Some(object));
        self.set_primitive(object, "tid", self.heap.id_of(Owner::Virtual(position)));
        self.hold(object, Hold::JniGlobal)?;
        let (name, chunks) = (name.to_owned(), Vec::new());
        let thread =
            VirtualThread { name, object, continuation, chunks, has_ended: false, awaits: None };
        self.heap.virtual_threads.push(thread);
        self.mount(carrier, position)?;
        let mut enter = Invoke::new(continuation_class, "enter", Signature::CONTINUATION_ENTER);
        enter.objects.locals = vec![continuation];
        // In a JVM that has run for a while, this method is compiled.
        enter.tier = if position % 2 == 0 { Tier::Interpreted } else { Tier::C2 };
        self.invoke(carrier, enter)?;
        Ok(object)
    }

    fn virtual_thread_class(&mut self) -> Result<ClassId> {
        if let Some(class) = self.find_class(VIRTUAL_THREAD, Some("boot")) {
            return Ok(class);
        }
        let class = self.class_named(VIRTUAL_THREAD)?;
        let mut constants = Vec::new();
        if let Shape::Instance(instance) = &mut self.heap.classes[class.0 as usize].shape {
            for field in instance.fields.iter_mut().filter(|field| field.is_static) {
                let position = STATES.iter().position(|&state| state == field.name);
                field.value = position.map_or(TERMINATED, |position| position as u64);
                constants.push((field.offset, field.value));
            }
        }
        for (mirror, (offset, value)) in self.mirror_of(class).into_iter().cycle().zip(constants) {
            self.set_bits(mirror, offset, 4, value);
        }
        Ok(class)
    }

    /// Pushes the frames of `Continuation.run` and `enterSpecial`.
    fn mount(&mut self, carrier: usize, thread: usize) -> Result<()> {
        let VirtualThread { object, continuation, .. } = self.heap.virtual_threads[thread];
        let class = self.class_named(CONTINUATION)?;
        let mut run = Invoke::new(class, "run", Signature::RECEIVER);
        (run.objects.locals, run.line) = (vec![continuation], Some(250));
        self.invoke(carrier, run)?;
        let signature = Signature::ENTER_SPECIAL;
        let method = self.native_method(class, "enterSpecial", signature, false)?;
        let known = self.heap.code_in_cache().into_iter();
        let kind = match known.into_iter().find(|&code| self.heap.nmethod(code).method == method) {
            Some(code) => FrameKind::Compiled { code, deoptimised: false },
            None => {
                let plan = Compilation::new(
                    self.heap.arch,
                    Compiler::Wrapper,
                    signature,
                    Stub::C2Runtime,
                    &[],
                    0,
                );
                self.install(&Invoke::new(class, "", signature), method, Vec::new(), plan)
            }
        };
        let frame = self.heap.threads[carrier].frames.len();
        self.push(carrier, kind, method, Entry::Java, &[]);
        let slot = self.new_root(RootKind::Thread, continuation);
        self.heap.threads[carrier].mount = Some(Mount { thread, frame, continuation: slot });
        let carrier_object = self.heap.root(self.heap.threads[carrier].object).target;
        self.set_reference(object, "carrierThread", carrier_object);
        self.set_primitive(object, "state", RUNNING);
        self.set_primitive(continuation, "mounted", 1);
        self.set_runnable(carrier);
        match self.heap.threads[carrier].current {
            Some(handle) => self.collector().store_root(handle, Some(object)),
            None => {
                let handle = self.new_root(RootKind::VmGlobal, object);
                self.heap.storages.threads.push(handle);
                self.heap.threads[carrier].current = Some(handle);
            }
        }
        Ok(())
    }

    /// Pops those two frames, above which there are none, and leaves the virtual thread in `state`.
    fn unmount(&mut self, carrier: usize, mount: Mount, state: u64) {
        let VirtualThread { object, continuation, .. } = self.heap.virtual_threads[mount.thread];
        self.pop(carrier);
        self.pop(carrier);
        self.heap.threads[carrier].mount = None;
        self.set_reference(object, "carrierThread", None);
        self.set_primitive(object, "state", state);
        self.set_primitive(continuation, "mounted", 0);
        let thread = &self.heap.threads[carrier];
        let own = self.heap.root(thread.object).target;
        thread.current.into_iter().for_each(|handle| self.collector().store_root(handle, own));
    }

    /// Parks the virtual thread on `carrier`, unless there is none or it is pinned. It says which.
    /// One that waits at `monitorenter` or for a synchronizer goes on waiting.
    pub fn park(&mut self, carrier: usize) -> Result<bool> {
        let Some(mount) = self.heap.threads[carrier].mount else { return Ok(false) };
        let locks_pin =
            self.heap.profile.execution.virtual_threads == VirtualThreads::PinnedByLocks;
        let pins = |frame: &Frame| {
            frame.entry != Entry::Java
                || self.heap.method(frame.method).kind == MethodKind::Native
                || locks_pin && has_monitors(frame)
        };
        let frames = &self.heap.threads[carrier].frames[mount.frame + 1..];
        if frames.iter().any(pins) {
            return Ok(false);
        }
        let count = frames.len();
        let lasts = |wait: &mut Wait| matches!(wait.kind, WaitKind::Entering | WaitKind::Parked);
        let wait = self.heap.threads[carrier].awaits.take_if(lasts);
        if wait.is_some() {
            self.set_runnable(carrier);
        }
        self.run_on(carrier);
        self.collector().process_stack(carrier, count + 1);
        self.freeze(carrier, mount)?;
        let is_blocked = wait.is_some_and(|wait| wait.kind == WaitKind::Entering);
        self.unmount(carrier, mount, if is_blocked { BLOCKED } else { PARKED });
        self.heap.virtual_threads[mount.thread].awaits = wait;
        Ok(true)
    }

    fn freeze(&mut self, carrier: usize, mount: Mount) -> Result<()> {
        let class = self.class_named(STACK_CHUNK)?;
        self.heap.chunk_class = Some(class);
        let (mut chunk, mut targets) = self.plan_chunk(carrier, mount, class);
        let fields = self.heap.class(class).instance().map_or(0, |it| it.references.len());
        let mut slot = fields + chunk.locks;
        for value in chunk.frames.iter_mut().flat_map(|it| &mut it.slots).map(|it| &mut it.value) {
            if let Some(root) = value.root() {
                targets.push(self.heap.root(root).target);
                (*value, slot) = (SlotValue::Frozen(slot), slot + 1);
            }
        }
        let (position, size) = (self.heap.chunks.len(), chunk.size);
        self.heap.chunks.push(chunk);
        let object = self.allocate_for_vm(class, position as u32)?;
        self.heap.chunks[position].object = Some(object);
        self.set_primitive(object, "size", size.into());
        targets
            .into_iter()
            .zip(fields..)
            .for_each(|(target, slot)| self.store(object, slot, target));
        let parent = self.nonempty_tail(mount.thread).and_then(|it| self.heap.chunks[it].object);
        let continuation = self.heap.virtual_threads[mount.thread].continuation;
        self.set_reference(object, "parent", parent);
        self.set_reference(object, "cont", Some(continuation));
        self.set_reference(continuation, "tail", Some(object));
        self.heap.virtual_threads[mount.thread].chunks.push(position);
        self.heap.threads[carrier].frames.truncate(mount.frame + 1);
        self.heap.threads[carrier].lock_stack.clear();
        Ok(())
    }

    /// A chunk just large enough for the continuation's frames, and the objects on the lock stack.
    fn plan_chunk(
        &self,
        carrier: usize,
        mount: Mount,
        class: ClassId,
    ) -> (Chunk, Vec<Option<ObjectId>>) {
        /// Frames are placed downwards from here, and then counted from the lowest word.
        const BOTTOM: u64 = 1 << 40;
        let (heap, thread) = (&self.heap, &self.heap.threads[carrier]);
        let frames = thread.frames[mount.frame + 1..].to_vec();
        let placed = heap.place(&frames, BOTTOM, Chunk::OUTSIDE);
        let locks = thread.lock_stack.len();
        // Below the top frame are its pc and its frame pointer.
        let start = placed.last().map_or(BOTTOM, |top| top.sp) - 16 - 8 * locks as u64;
        let area = heap.class(class).instance().map_or(0, |instance| instance.size);
        let slots = frames.iter().zip(&placed).flat_map(|(it, at)| it.slots.iter().zip(&at.slots));
        let addresses = slots.filter_map(|(slot, place)| match (slot.value, *place) {
            (SlotValue::Reference(_), Place::Word(address)) => Some(address),
            _ => None,
        });
        let addresses = (start..).step_by(8).take(locks).chain(addresses);
        let bottom = ((BOTTOM - start) / 8) as u32;
        let chunk = Chunk {
            object: None,
            thawed: 0,
            size: bottom + frames.first().map_or(0, |frame| heap.argument_words(frame)) as u32,
            bottom,
            locks,
            references: addresses.map(|address| area + (address - start) as u32).collect(),
            colour: heap.colours.good(),
            is_visited: false,
            frames,
        };
        (chunk, thread.lock_stack.iter().map(|&root| heap.root(root).target).collect())
    }

    /// The newest chunk that has frames. An empty `tail` is dropped on the way to it.
    fn nonempty_tail(&mut self, thread: usize) -> Option<usize> {
        let VirtualThread { chunks, continuation, .. } = &mut self.heap.virtual_threads[thread];
        let continuation = *continuation;
        let dropped = chunks.pop_if(|&mut tail| self.heap.chunks[tail].frozen().is_empty());
        let tail = chunks.last().copied();
        if dropped.is_some() {
            let object = tail.and_then(|tail| self.heap.chunks[tail].object);
            self.set_reference(continuation, "tail", object);
        }
        tail
    }

    /// The virtual threads that are parked, and that the program can get at.
    pub fn parked(&mut self) -> Vec<usize> {
        self.usable();
        let mounted: Vec<_> = self.heap.threads.iter().filter_map(|it| it.mount).collect();
        let is_parked = |&(position, thread): &(usize, &VirtualThread)| {
            !thread.has_ended
                && self.in_registers.contains(thread.object)
                && mounted.iter().all(|mount| mount.thread != position)
        };
        self.heap.virtual_threads.iter().enumerate().filter(is_parked).map(|it| it.0).collect()
    }

    /// Mounts a parked virtual thread on a carrier that is free, and thaws its top `frames`.
    pub fn resume(&mut self, carrier: usize, thread: usize, frames: usize) -> Result<()> {
        self.mount(carrier, thread)?;
        self.thaw(carrier, thread, frames.max(1));
        self.heap.threads[carrier].awaits = self.heap.virtual_threads[thread].awaits.take();
        self.end_wait(carrier);
        Ok(())
    }

    /// Moves frames from the newest chunk back to the stack. The others wait for a return barrier.
    fn thaw(&mut self, carrier: usize, thread: usize, most: usize) {
        let Some(position) = self.nonempty_tail(thread) else { return };
        let chunk = &mut self.heap.chunks[position];
        let Some(object) = chunk.object else { return };
        let end = chunk.frozen().len();
        let mut start = end.saturating_sub(most);
        // HotSpot never leaves the compiled caller of an interpreted frame on top of a chunk.
        let is_compiled = |index: usize| chunk.frames[index].code().is_some();
        start -= usize::from(start > 0 && !is_compiled(start) && is_compiled(start - 1));
        let (locks, references) = (std::mem::take(&mut chunk.locks), chunk.references.len());
        chunk.thawed += end - start;
        let fields = self.heap.graph.edges(object).len() - references;
        for slot in fields..fields + locks {
            let root = self.take_from(object, slot).map(|it| self.new_root(RootKind::Thread, it));
            self.heap.threads[carrier].lock_stack.extend(root);
        }
        for index in start..end {
            let mut frame = self.heap.chunks[position].frames[index].clone();
            for (number, slot) in frame.slots.iter_mut().enumerate() {
                let SlotValue::Frozen(field) = slot.value else { continue };
                let residue = SlotValue::Bits(self.heap.frozen_bits(object, field));
                self.heap.chunks[position].frames[index].slots[number].value = residue;
                let root =
                    self.take_from(object, field).map(|it| self.new_root(RootKind::Frame, it));
                slot.value = root.map_or(SlotValue::Bits(0), SlotValue::Reference);
            }
            if let FrameKind::Compiled { code, deoptimised } = &mut frame.kind {
                *deoptimised |= self.heap.nmethod(*code).state == CodeState::NotEntrant;
                self.collector().enter_code(*code);
            }
            frame.colour = self.heap.colours.good();
            self.heap.threads[carrier].frames.push(frame);
        }
    }

    /// Loads a reference from a chunk, which no longer holds it then.
    fn take_from(&mut self, chunk: ObjectId, slot: usize) -> Option<ObjectId> {
        let object = self.load(chunk, slot);
        self.store(chunk, slot, None);
        object
    }

    /// After a return to `enterSpecial`, the return barrier thaws a frame, or else the thread ends.
    pub(super) fn return_in_continuation(&mut self, carrier: usize) {
        let thread = &self.heap.threads[carrier];
        let Some(mount) = thread.mount.filter(|it| it.frame + 1 == thread.frames.len()) else {
            return;
        };
        self.thaw(carrier, mount.thread, 1);
        if self.heap.threads[carrier].frames.len() == mount.frame + 1 {
            self.heap.virtual_threads[mount.thread].has_ended = true;
            self.set_primitive(self.heap.virtual_threads[mount.thread].continuation, "done", 1);
            self.unmount(carrier, mount, TERMINATED);
        }
    }
}

fn has_monitors(frame: &Frame) -> bool {
    frame.count(SlotRole::Monitor) > 0
}
