//! Goes through the threads once, for both their frames and their roots.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::conservative::Vetter;
use super::contexts::Contexts;
use super::handles::Handles;
use super::java_thread::{self, JavaThread};
use super::watermark::Watermark;
use super::{Describer, Stacks, Thread, ThreadState, continuations};
use crate::damage::{Damage, DamageKind, DamageLog, Decoded};
use crate::hotspot::Universe;
use crate::hotspot::code::Blob;
use crate::hotspot::frames::{Content, Interruption, MachineFrame, Place, Slot, Stack, Walk};
use crate::hotspot::locks::Runner;
use crate::hotspot::oop::Oop;
use crate::hotspot::roots::{Holder, Root, RootSet, code};
use crate::limits::{LOOKAHEAD_ALLOWANCE, STACK_ALLOWANCE};
use crate::profile::Activity;
use crate::profile::arch::Context;
use crate::report::RootKind;
use crate::space::{Address, Budget};
use crate::zgc::{Colour, Pointer};

/// What the scans of all threads share.
struct Shared<'a> {
    universe: &'a Universe,
    describer: Describer<'a>,
    stacks: Budget,
    lookahead: Budget,
    contexts: Contexts<'a>,
    vetter: Vetter<'a>,
    /// The nmethods that have a frame, by address.
    active_code: BTreeMap<Address, Arc<Blob>>,
}

pub(in crate::hotspot) fn all(universe: &Universe) -> Stacks {
    let space = &universe.process.space;
    let core_bytes = space.core().len() as u64;
    let mut all = Stacks::default();
    let list = java_thread::list(&universe.process, &mut all.damage);
    let list = list.map_err(|damage| damage.context("the threads and their roots are lost"));
    let list = all.damage.salvage(list).unwrap_or_default();
    let mut shared = Shared {
        universe,
        describer: Describer::new(universe),
        // A stack is read up to three times: as it should be, word by word, and for its frames.
        stacks: space.budget("threads and their stacks", 2 * core_bytes + STACK_ALLOWANCE),
        lookahead: space.budget("instructions of running threads", LOOKAHEAD_ALLOWANCE),
        contexts: Contexts::new(&universe.process),
        vetter: Vetter::new(universe, &list),
        active_code: BTreeMap::new(),
    };
    for &address in &list {
        match shared.scan(address) {
            Ok(found) => {
                all.threads.extend(found.threads);
                all.roots.extend(found.roots);
                all.damage.merge(&found.damage);
            }
            Err(damage) if damage.kind() == DamageKind::LimitExceeded => {
                all.damage.record(damage);
                break;
            }
            Err(damage) => all.damage.record(of_thread(damage, address, "a thread is left out")),
        }
    }
    let mut set = RootSet { universe, roots: all.roots, log: &mut all.damage };
    shared.active_code.values().for_each(|blob| code::add_constants(&mut set, blob));
    Stacks { roots: set.roots, ..all }
}

/// Blames the thread for damage that has no better place.
fn of_thread(damage: Damage, thread: Address, loss: &str) -> Damage {
    match damage.kind() {
        DamageKind::AbsentMemory | DamageKind::BadThread => {
            damage.context(loss).blame(DamageKind::BadThread, thread)
        }
        _ => damage.context(loss),
    }
}

impl Shared<'_> {
    fn scan(&mut self, address: Address) -> Decoded<Stacks> {
        let universe = self.universe;
        self.stacks.spend(universe.process.size_of("JavaThread")?)?;
        let thread = JavaThread::read(&universe.process, address)?;
        let colours = universe.heap.colours;
        let watermark = colours.is_generational().then(|| Watermark::find(&thread, colours));
        let watermark = watermark.transpose()?;
        let in_java = thread.activity == Activity::InJava || self.is_between_anchors(&thread);
        let mut scan = |is_running| {
            let (thread, watermark, found) = (&thread, watermark.as_ref(), Stacks::default());
            let is_doubtful = is_running;
            Scan {
                universe,
                shared: self,
                thread,
                watermark,
                in_java,
                is_running,
                is_doubtful,
                found,
            }
            .run()
        };
        let found = scan(in_java);
        // A thread in the VM can be halfway through rebuilding its frames or moving its handles.
        let is_in_flux = !in_java && thread.activity == Activity::InVm && !found.damage.is_empty();
        Ok(if is_in_flux { scan(true) } else { found })
    }

    /// Whether it has Java frames that its anchor does not name. When a call from the VM returns,
    /// the thread is back in the VM a moment before the anchor is.
    fn is_between_anchors(&self, thread: &JavaThread<'_>) -> bool {
        let unwinds = || {
            let context = self.contexts.on(&thread.stack)?;
            let place = Place::Thread { thread: thread.address, continuations: Vec::new() };
            let stack = Stack::new(self.universe, place, context.sp..thread.stack.end).ok()?;
            stack.has_called_java(&self.lookahead).then_some(())?;
            Interruption::unwind(stack, context, &self.lookahead).unmapped_end
        };
        thread.activity == Activity::InVm
            && matches!(thread.last_frame(), Ok(None))
            && unwinds().is_some()
    }
}

/// The scan of one `JavaThread`.
struct Scan<'a, 'r> {
    universe: &'r Universe,
    shared: &'a mut Shared<'r>,
    thread: &'a JavaThread<'a>,
    watermark: Option<&'a Watermark>,
    /// Only its registers lead to its frames.
    in_java: bool,
    is_running: bool,
    /// Nothing in the part being read is certain, so nothing in it is damage.
    is_doubtful: bool,
    /// The platform thread first. Frames go to the last.
    found: Stacks,
}

impl<'r> Scan<'_, 'r> {
    fn run(mut self) -> Stacks {
        let object = self.thread_object("JavaThread::_threadObj");
        let mut platform = self.describe(object);
        let os_id = java_thread::os_id(self.thread.process, self.thread.address);
        platform.os_id = self.attempt("its id is lost", |_| os_id).flatten();
        self.found.threads.push(platform);

        let class_in = |slot| Some(self.object_in(slot, self.colour()).ok()??.class);
        let entries =
            continuations::entries(self.universe, self.thread, &self.shared.stacks, class_in);
        let entries = self.attempt("its continuations are lost", |_| entries).unwrap_or_default();
        if self.is_moving_frames(&entries) {
            (self.is_running, self.is_doubtful) = (true, true);
            self.found.threads[0].is_running = true;
        }
        self.add_own_roots(&entries);
        if !entries.is_empty() {
            self.add_mounted_thread();
        }
        self.attempt("its frames are lost", |scan| scan.add_stack(entries));
        self.attempt("what it waits for is lost", Self::add_waits);
        self.found
    }

    /// The monitor at which a `JavaThread` waits is for the virtual thread that it carries, if any.
    fn add_waits(&mut self) -> Decoded<()> {
        let thread = self.thread;
        // Damage to these slots has been told with the roots.
        let lock_stack = self.handles().lock_stack().unwrap_or_default().into_iter();
        let lock_stack = lock_stack.filter_map(|slot| self.object_in(slot, self.colour()).ok()?);
        let runner = Runner {
            address: thread.address,
            stack: thread.stack.clone(),
            is_at_rest: thread.activity == Activity::AtRest,
            lock_stack: lock_stack.map(|object| object.address).collect(),
        };
        let (waits, words) = (&self.shared.describer.waits, thread.words()?);
        let active = self.found.threads.last_mut();
        active.map_or(Ok(()), |active| waits.add_running(active, runner, &words))
    }

    /// While the VM freezes or thaws, the anchor names the entry, and the frames in transit are
    /// neither above it nor in a chunk.
    fn is_moving_frames(&self, entries: &[Address]) -> bool {
        let anchor = self.thread.last_frame().ok().flatten().map(|top| top.sp);
        self.thread.activity == Activity::InVm
            && anchor.is_some_and(|sp| entries.last() == Some(&sp))
    }

    /// Runs one part of the scan. The other parts go on if it fails.
    fn attempt<T>(&mut self, loss: &str, part: impl FnOnce(&mut Self) -> Decoded<T>) -> Option<T> {
        match part(self) {
            Err(damage) if self.is_doubtful && damage.kind() != DamageKind::LimitExceeded => None,
            outcome => {
                let blame = |damage| of_thread(damage, self.thread.address, loss);
                self.found.damage.salvage(outcome.map_err(blame))
            }
        }
    }

    fn thread_object(&mut self, field: &str) -> Option<Oop<'r>> {
        let object = self.attempt("its object is lost", |scan| {
            match scan.universe.process.profile.hotspot.thread_oops.contains(&field) {
                true => scan.universe.object_in_slot(scan.thread.field(field)?),
                false => scan.universe.object_in_slot(scan.thread.pointer(field)?),
            }
        });
        object.flatten()
    }

    fn describe(&mut self, object: Option<Oop<'_>>) -> Thread {
        let thread =
            object.map(|object| self.shared.describer.thread(&object, &mut self.found.damage));
        Thread { is_running: self.is_running, ..thread.unwrap_or_default() }
    }

    fn add_mounted_thread(&mut self) {
        let object = self.thread_object("JavaThread::_vthread");
        let mut mounted = self.describe(object);
        let carrier = &self.found.threads[0];
        if mounted.is_virtual {
            mounted.carrier = carrier.object;
            if mounted.state == ThreadState::Runnable {
                mounted.state = carrier.state;
            }
            self.found.threads.push(mounted);
        }
    }

    /// The roots outside frames.
    fn add_own_roots(&mut self, entries: &[Address]) {
        let thread = self.thread;
        let in_entries = entries.iter().flat_map(|&entry| {
            ["ContinuationEntry::_cont", "ContinuationEntry::_chunk"]
                .map(|field| Ok(entry + thread.process.offset(field)?))
        });
        let handles = self.handles();
        let groups = [
            handles.reference_fields(),
            handles.lock_stack(),
            handles.handle_area(),
            in_entries.collect(),
        ];
        for slots in groups {
            self.add_unframed(slots, RootKind::Thread, self.colour());
        }
        let handles = thread.pointer("JavaThread::_active_handles");
        let locals = handles.and_then(|first| self.handles().jni_locals(first));
        self.add_unframed(locals, RootKind::JniLocal, self.colour());
    }

    fn add_unframed(
        &mut self,
        slots: Decoded<Vec<Address>>,
        kind: RootKind,
        colour: Option<Colour>,
    ) {
        let holder = self.platform_holder();
        for address in self.attempt("some of its roots are lost", |_| slots).unwrap_or_default() {
            self.add_root(Slot::certain(address), colour, kind, &holder);
        }
    }

    fn handles(&self) -> Handles<'_> {
        Handles { thread: self.thread, budget: &self.shared.stacks }
    }

    fn platform_holder(&self) -> Holder {
        Holder::Thread { thread: self.found.threads[0].object, depth: None }
    }

    fn add_stack(&mut self, continuations: Vec<Address>) -> Decoded<()> {
        if self.is_running {
            return self.add_running_stack(continuations);
        }
        let Some(top) = self.thread.last_frame()? else { return Ok(()) };
        let outermost = continuations.first().copied();
        let stack = self.stack_from(top.sp, continuations)?;
        self.add_frames(Walk::new(stack, Some(top)), outermost)
    }

    fn stack_from(&self, sp: Address, continuations: Vec<Address>) -> Decoded<Stack<'r>> {
        let thread = self.thread;
        self.shared.stacks.spend(thread.stack.end.since(sp))?;
        let place = Place::Thread { thread: thread.address, continuations };
        Stack::new(self.universe, place, sp..thread.stack.end)
    }

    fn add_running_stack(&mut self, continuations: Vec<Address>) -> Decoded<()> {
        let thread = self.thread;
        let (context, anchor) =
            (self.shared.contexts.on(&thread.stack), thread.last_frame().ok().flatten());
        let known_sp = context.as_ref().map(|context| context.sp).or(anchor.map(|top| top.sp));
        let stored = || {
            self.universe
                .process
                .space
                .present(thread.stack.start, thread.stack.end.since(thread.stack.start))
                .next()
        };
        let Some(sp) = known_sp.or_else(|| Some(stored()?.0)).map(|sp| Address(sp.0 & !7)) else {
            return Ok(());
        };
        let (outermost, is_moving_frames) =
            (continuations.first().copied(), self.is_moving_frames(&continuations));
        let stack = self.stack_from(sp, continuations)?;
        let Interruption { context, newest, older, unmapped_end, damage } =
            match (self.in_java, context) {
                (_, context) if thread.is_deoptimising() || is_moving_frames => {
                    Interruption::lost(stack, context)
                }
                (true, Some(context)) => {
                    Interruption::unwind(stack, context, &self.shared.lookahead)
                }
                (true, None) => Interruption::lost(stack, None),
                (_, context) => Interruption {
                    context,
                    newest: Vec::new(),
                    older: Walk::new(stack, anchor),
                    unmapped_end: None,
                    damage: None,
                },
            };
        damage.into_iter().for_each(|damage| self.found.damage.record(damage));
        self.add_frames(newest.into_iter(), outermost)?;
        self.is_doubtful = unmapped_end.is_none();
        let listed = self.add_frames(older, outermost);

        // The frames of a signal handler hold nothing of Java's.
        let start =
            context.as_ref().map(|it| Address(it.sp.0 & !7)).filter(|it| thread.stack.contains(it));
        self.add_unmapped(context, start.unwrap_or(sp)..unmapped_end.unwrap_or(thread.stack.end))?;
        listed
    }

    /// The frames above the `outermost` continuation's entry are the virtual thread's, if any.
    fn add_frames(
        &mut self,
        frames: impl Iterator<Item = MachineFrame>,
        outermost: Option<Address>,
    ) -> Decoded<()> {
        let (mut ignored, mut listed) = (DamageLog::default(), Ok(()));
        for frame in frames {
            let is_carried = outermost.is_some_and(|entry| frame.sp <= entry);
            let owner = if is_carried { self.found.threads.len() - 1 } else { 0 };
            self.add_frame_roots(&frame, owner);
            let continuation = match frame.content {
                Content::ContinuationEntry => self
                    .object_in(
                        frame.sp + self.universe.process.offset("ContinuationEntry::_cont")?,
                        self.colour(),
                    )
                    .ok()
                    .flatten(),
                _ => None,
            };
            let (universe, colours) = (self.universe, [self.colour_at(&frame), self.colour()]);
            // The collector may be in this very frame, and have healed the slot already.
            let read = |slot: Slot| {
                let word = universe.process.space.u64(slot.address).ok()?;
                let mut pointers = colours.into_iter().map(|colour| Colour::apply(colour, word));
                pointers.find(|&pointer| universe.object_for(pointer).is_ok())
            };
            let log = if self.is_doubtful { &mut ignored } else { &mut self.found.damage };
            let (describer, frames) =
                (&mut self.shared.describer, &mut self.found.threads[owner].frames);
            // If there are too many frames to list, their roots still count.
            listed = listed.and_then(|()| describer.add(&frame, &read, frames, log));
            if let Some(continuation) = continuation.filter(|_| listed.is_ok()) {
                let added = describer.add_frozen(&continuation, frames, log);
                log.salvage(added);
            }
        }
        listed
    }

    fn add_frame_roots(&mut self, frame: &MachineFrame, owner: usize) {
        let colour = self.colour_at(frame);
        let owner = &self.found.threads[owner];
        // A stub has no place in the list of frames.
        let depth = (!matches!(frame.content, Content::Stub)).then_some(owner.frames.len() as u32);
        let holder = Holder::Thread { thread: owner.object, depth };
        for &slot in &frame.slots {
            if !self.is_doubtful {
                self.add_root(slot, colour, RootKind::Frame, &holder);
            } else if let Ok(word) = self.universe.process.space.u64(slot.address) {
                self.add_candidate(slot.address, word, colour);
            }
        }
        match &frame.content {
            Content::Entry { handles } => {
                let locals = self.handles().jni_locals(*handles);
                self.add_unframed(locals, RootKind::JniLocal, colour);
            }
            Content::Compiled { blob, .. } => {
                self.shared.active_code.entry(blob.address).or_insert_with(|| blob.clone());
            }
            _ => {}
        }
    }

    /// Takes every register, and every word in `unmapped`, that leads to an object.
    fn add_unmapped(&mut self, context: Option<Context>, unmapped: Range<Address>) -> Decoded<()> {
        // A register has no address, so one is made up that no slot can have: an odd one.
        for (index, word) in (0..).zip(context.into_iter().flat_map(|context| context.words)) {
            self.add_candidate(self.thread.address.word(index) + 1, word, self.colour());
        }
        let bytes = unmapped.end.0.saturating_sub(unmapped.start.0);
        for (start, bytes) in self.universe.process.space.present(unmapped.start, bytes) {
            self.shared.stacks.spend(bytes.len() as u64)?;
            for (index, word) in (0..).zip(crate::space::words(bytes)) {
                let slot = start.word(index);
                // A thread brings a frame and its caller up to date before it runs in it.
                let band = self.watermark.filter(|_| self.is_doubtful).map(|it| it.colour_at(slot));
                self.add_candidate(slot, word, band.or(self.colour()));
                if word == self.thread.address.0 {
                    self.add_saved_locals(slot);
                }
            }
        }
        Ok(())
    }

    /// A call into Java puts the JNI locals aside before it has a frame, in a record that names the
    /// thread and then their block. `record` may be one.
    fn add_saved_locals(&mut self, record: Address) {
        let process = &self.universe.process;
        let block = process.pointer(record, "JavaCallWrapper::_handles");
        for slot in block.and_then(|block| self.handles().jni_locals(block)).unwrap_or_default() {
            if let Ok(word) = process.space.u64(slot) {
                self.add_candidate(slot, word, self.colour());
            }
        }
    }

    fn add_candidate(&mut self, slot: Address, word: u64, colour: Option<Colour>) {
        // Between a load and its barrier, generational ZGC has coloured pointers here too.
        let is_plain = self.universe.heap.offset_of(Address(word)).is_some();
        let pointer = Colour::apply(colour.filter(|_| is_plain), word);
        if let Some(object) = self.shared.vetter.object_for(pointer) {
            let thread = self.found.threads.last().and_then(|thread| thread.object);
            let (kind, holder) = (RootKind::Frame, Holder::Thread { thread, depth: None });
            self.found.roots.push(Root { slot, kind, object: object.address, holder });
        }
    }

    fn add_root(&mut self, slot: Slot, colour: Option<Colour>, kind: RootKind, holder: &Holder) {
        let mut object = self.object_in(slot.address, colour);
        // The collector may be in this very frame, and have healed the slot already. But if the
        // barrier knows the address, it is the object that is damaged, and another may have its place.
        let is_unknown = || {
            let pointer = self.pointer_in(slot.address, colour);
            pointer.and_then(|pointer| self.universe.heap.resolve(pointer)).is_err()
        };
        if object.is_err() && colour != self.colour() && slot.is_certain && is_unknown() {
            object = self.object_in(slot.address, self.colour()).or(object);
        }
        match object {
            Ok(object) => self.found.roots.extend(object.map(|object| Root {
                slot: slot.address,
                kind,
                object: object.address,
                holder: holder.clone(),
            })),
            Err(damage) if slot.is_certain && !self.is_doubtful => self.found.damage.record(damage),
            Err(_) => {}
        }
    }

    /// The colour of the roots outside frames, under generational ZGC.
    fn colour(&self) -> Option<Colour> {
        self.watermark.map(|watermark| watermark.colour)
    }

    fn colour_at(&self, frame: &MachineFrame) -> Option<Colour> {
        self.watermark.map(|watermark| watermark.colour_at(frame.sp))
    }

    fn pointer_in(&self, slot: Address, colour: Option<Colour>) -> Decoded<Pointer> {
        Ok(Colour::apply(colour, self.universe.process.space.u64(slot)?))
    }

    fn object_in(&self, slot: Address, colour: Option<Colour>) -> Decoded<Option<Oop<'r>>> {
        let pointer = self.pointer_in(slot, colour)?;
        self.universe.object_for(pointer).map_err(|damage| damage.in_slot(slot))
    }
}
