//! From thread objects and machine frames to what a thread dump shows.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Frame, FrameKind, Thread, ThreadState};
use crate::damage::{DamageKind, DamageLog, Decoded};
use crate::hotspot::Universe;
use crate::hotspot::class::{BasicType, Class, ClassId, Shape, Tail};
use crate::hotspot::code::Scope;
use crate::hotspot::frames::{Content, MachineFrame, StackChunk};
use crate::hotspot::locks::{FrameLocks, SlotReader, Waits, receiver};
use crate::hotspot::oop::Oop;
use crate::limits::METADATA_ALLOWANCE;
use crate::space::{Address, Budget};

/// Reflection's generated accessors extend these, and have a loader of their own.
const REFLECTION_BASES: [&str; 2] =
    ["jdk.internal.reflect.MethodAccessorImpl", "jdk.internal.reflect.ConstructorAccessorImpl"];
const JDK_LOADERS: [&str; 2] = [
    "jdk.internal.loader.ClassLoaders$PlatformClassLoader",
    "jdk.internal.reflect.DelegatingClassLoader",
];

pub(crate) struct Describer<'a> {
    universe: &'a Universe,
    /// For the frames, and a share of their text: they only point to their methods' names.
    budget: Budget,
    user_loaders: FxHashMap<ClassId, Option<Address>>,
    chunks_seen: FxHashSet<Address>,
    locks: FrameLocks<'a>,
    pub(super) waits: Waits<'a>,
}

impl<'a> Describer<'a> {
    pub(crate) fn new(universe: &'a Universe) -> Self {
        // A compiled frame of 32 bytes can stand for a dozen methods with long names.
        let space = &universe.process.space;
        let allowance = 15 * space.core().len() as u64 + METADATA_ALLOWANCE;
        Self {
            universe,
            budget: space.budget("frames to list", allowance),
            user_loaders: FxHashMap::default(),
            chunks_seen: FxHashSet::default(),
            locks: FrameLocks::new(universe),
            waits: Waits::new(universe),
        }
    }

    /// The thread whose `java.lang.Thread` is `object`, without frames.
    pub(super) fn thread(&self, object: &Oop<'_>, log: &mut DamageLog) -> Thread {
        let mut thread = Thread { object: Some(object.address), ..Thread::default() };
        thread.name = log.salvage(object.name_at(&["name"])).flatten().unwrap_or_default();
        thread.id = log.salvage(object.primitive_field("tid")).flatten();
        thread.is_virtual = object.class.name == "java.lang.VirtualThread";
        let status = match thread.is_virtual {
            true => self.virtual_state(object).map(|state| (state, true)),
            false => self.platform_status(object),
        };
        (thread.state, thread.is_daemon) = log.salvage(status).unwrap_or_default();
        thread
    }

    /// The state, and whether it is a daemon. From JDK 19 on, both are in a holder.
    fn platform_status(&self, object: &Oop<'_>) -> Decoded<(ThreadState, bool)> {
        // The bits of JVMTI's thread states, in the order in which `Thread.getState` tries them.
        const STATES: [(u64, ThreadState); 5] = [
            (0x004, ThreadState::Runnable),
            (0x400, ThreadState::Blocked),
            (0x010, ThreadState::Waiting),
            (0x020, ThreadState::TimedWaiting),
            (0x002, ThreadState::Terminated),
        ];
        let holder = match object.primitive_field("threadStatus")? {
            Some(_) => *object,
            None => object.object_field("holder")?.unwrap_or(*object),
        };
        let state = holder.primitive_field("threadStatus")?.map(|status| {
            STATES
                .iter()
                .find(|(bit, _)| status & bit != 0)
                .map_or(ThreadState::New, |found| found.1)
        });
        Ok((state.unwrap_or_default(), holder.primitive_field("daemon")? == Some(1)))
    }

    /// The numbers of the states differ by release, so this goes by the names of the constants.
    fn virtual_state(&self, object: &Oop<'_>) -> Decoded<ThreadState> {
        const STATES: [(&str, ThreadState); 11] = [
            ("NEW", ThreadState::New),
            ("PARKED", ThreadState::Waiting),
            ("PINNED", ThreadState::Waiting),
            ("WAIT", ThreadState::Waiting),
            ("PARKED_SUSPENDED", ThreadState::Waiting),
            ("TIMED_PARKED", ThreadState::TimedWaiting),
            ("TIMED_PINNED", ThreadState::TimedWaiting),
            ("TIMED_WAIT", ThreadState::TimedWaiting),
            ("BLOCKING", ThreadState::Blocked),
            ("BLOCKED", ThreadState::Blocked),
            ("TERMINATED", ThreadState::Terminated),
        ];
        /// A debugger's mark on any other state.
        const SUSPENDED: u64 = 0x100;
        let universe = self.universe;
        let (Some(number), Some(mirror)) =
            (object.primitive_field("state")?, universe.mirror(object.class)?)
        else {
            return Ok(ThreadState::Unknown);
        };
        for field in universe.classes.fields(object.class)?.iter().filter(|field| field.is_static) {
            if let Some(&(_, state)) = STATES.iter().find(|(name, _)| *name == field.name)
                && mirror.bytes.value(field.offset.into(), BasicType::Int)? == number & !SUSPENDED
            {
                return Ok(state);
            }
        }
        Ok(ThreadState::Runnable)
    }

    /// The virtual thread `object`, which is not mounted, unless it is not alive.
    pub(crate) fn unmounted(&mut self, object: &Oop<'_>, log: &mut DamageLog) -> Option<Thread> {
        let mut thread = self.thread(object, log);
        if matches!(thread.state, ThreadState::New | ThreadState::Terminated) {
            return None;
        }
        if let Some(continuation) = log.salvage(continuation_of(object)).flatten() {
            let added = self.add_frozen(&continuation, &mut thread.frames, log);
            log.salvage(added);
            let waited_on = || waited_on(&continuation);
            log.salvage(self.waits.add_unmounted(&mut thread, waited_on));
        }
        Some(thread)
    }

    /// Adds the frames that `continuation` keeps in its chunks.
    pub(super) fn add_frozen(
        &mut self,
        continuation: &Oop<'_>,
        frames: &mut Vec<Frame>,
        log: &mut DamageLog,
    ) -> Decoded<()> {
        let mut next = continuation.object_field("tail")?;
        while let Some(chunk) = next {
            let is_chunk = matches!(chunk.class.shape, Shape::Instance { tail: Tail::Frames, .. });
            if !is_chunk || !self.chunks_seen.insert(chunk.address) {
                frames.push(Frame::unreadable(chunk.address));
                let message = "a virtual thread's frames go on here, in no stack chunk of its own";
                return Err(DamageKind::BadFrame.at(chunk.address, message));
            }
            self.budget.spend(chunk.size)?;
            let chunk = StackChunk(chunk);
            for frame in chunk.frames()? {
                self.add(&frame, &|slot| chunk.pointer_in(slot).ok()?, frames, log)?;
            }
            next = chunk.0.object_field("parent")?;
        }
        Ok(())
    }

    /// Adds the Java frames that `frame` stands for. It fails only when the budget is spent.
    pub(super) fn add(
        &mut self,
        frame: &MachineFrame,
        read: SlotReader<'_>,
        frames: &mut Vec<Frame>,
        log: &mut DamageLog,
    ) -> Decoded<()> {
        let first = frames.len();
        self.add_methods(frame, frames, log)?;
        if frames.get(first).is_some_and(|frame| frame.method.is_some()) {
            let locks = self.locks.of(frame, read, log).into_iter();
            frames[first..].iter_mut().zip(locks).for_each(|(frame, locks)| frame.locks = locks);
        }
        Ok(())
    }

    fn add_methods(
        &mut self,
        frame: &MachineFrame,
        frames: &mut Vec<Frame>,
        log: &mut DamageLog,
    ) -> Decoded<()> {
        let mut mark = |damage| {
            log.record(damage);
            frames.push(Frame::unreadable(frame.sp));
        };
        match &frame.content {
            Content::Interpreted(scope) => {
                frames.push(self.frame(scope, FrameKind::Interpreted, frame.sp, log)?);
            }
            Content::Compiled { method, pc: None, .. } => {
                let scope = Scope { method: method.clone(), bci: None };
                frames.push(self.frame(&scope, FrameKind::Compiled, frame.sp, log)?);
            }
            Content::Compiled { blob, method, pc: Some(pc) } => {
                match self.universe.code.scopes(&self.universe.methods, blob, method, *pc) {
                    Ok(scopes) => {
                        for (callers, scope) in (0..scopes.len()).rev().zip(scopes.iter()) {
                            let kind =
                                if callers > 0 { FrameKind::Inlined } else { FrameKind::Compiled };
                            frames.push(self.frame(scope, kind, frame.sp, log)?);
                        }
                    }
                    Err(damage) => mark(damage.blame(DamageKind::BadFrame, frame.sp)),
                }
            }
            Content::Unreadable(damage) => mark(damage.clone()),
            Content::Missing => frames.push(Frame::unreadable(frame.sp)),
            Content::Entry { .. } | Content::ContinuationEntry | Content::Stub => {}
        }
        Ok(())
    }

    fn frame(
        &mut self,
        Scope { method, bci }: &Scope,
        kind: FrameKind,
        address: Address,
        log: &mut DamageLog,
    ) -> Decoded<Frame> {
        let texts = [&method.class, &method.name, &method.descriptor];
        let text_bytes: usize = texts.into_iter().chain(&method.source_file).map(String::len).sum();
        self.budget.spend((size_of::<Frame>() + text_bytes / 8) as u64)?;
        let universe = self.universe;
        let line = bci.and_then(|bci| {
            let line = universe.methods.line(method, bci);
            log.salvage(line.map_err(|damage| damage.blame(DamageKind::BadClass, method.address)))?
        });
        let user_loader = *self.user_loaders.entry(method.class_id).or_insert_with(|| {
            log.salvage(user_loader(universe, &universe.classes[method.class_id])).flatten()
        });
        let (method, locks) = (Some(method.clone()), Vec::new());
        Ok(Frame { kind, method, bci: *bci, line, address, locks, user_loader })
    }
}

fn user_loader(universe: &Universe, class: &Class) -> Decoded<Option<Address>> {
    /// An accessor is at most this many classes from its base.
    const ACCESSOR_DEPTH: usize = 4;
    let mut lineage = universe.classes.lineage(class).take(ACCESSOR_DEPTH);
    if lineage.any(|class| REFLECTION_BASES.contains(&class.name.as_str())) {
        return Ok(None);
    }
    let loader = universe.loader(class)?;
    let is_users = |loader: &Oop<'_>| !JDK_LOADERS.contains(&loader.class.name.as_str());
    Ok(loader.filter(is_users).map(|loader| loader.address))
}

/// The receiver of the newest method that `continuation` has frozen.
fn waited_on<'a>(continuation: &Oop<'a>) -> Option<Oop<'a>> {
    let chunk = StackChunk(continuation.object_field("tail").ok()??);
    let newest = chunk.frames().ok()?.into_iter().find_map(|frame| receiver(&frame))?;
    continuation.universe.object_for(chunk.pointer_in(newest).ok()??).ok()?
}

/// The continuation of a virtual thread. `Thread` has a field of the same name, for a carrier.
pub(super) fn continuation_of<'a>(thread: &Oop<'a>) -> Decoded<Option<Oop<'a>>> {
    let field =
        thread.universe.classes.fields(thread.class)?.iter().find(|field| field.name == "cont");
    field.map_or(Ok(None), |field| thread.follow(field.offset.into()))
}
