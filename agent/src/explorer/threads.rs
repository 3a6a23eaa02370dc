//! The threads of one step, with their frames and the objects that those hold.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::note_cut;
use super::pointers;
use super::pool::{Pool, Shared, shown};
use super::retention::Retention;
use crate::damage::DamageLog;
use crate::graph::{Graph, Threads};
use crate::hotspot::Universe;
use crate::hotspot::locks::Lock;
use crate::hotspot::roots::{Holder, Root};
use crate::hotspot::threads::{Frame, FrameKind, Thread, parked};
use crate::space::Address;

/// The share of a step's room that the threads may take.
const PERCENT: usize = 20;
const MAX_THREADS: usize = 2000;
/// Virtual threads that are listed of those with one state and one stack.
const MAX_ALIKE: usize = 3;
/// Of one thread: its newest frames, and its newest stack chunks.
const MAX_FRAMES: usize = 200;
const MAX_CHUNKS: usize = 8;
/// References, or locks, of one frame or of a thread outside its frames.
const MAX_HELD: usize = 24;

/// The threads to show, the most telling first.
pub(super) struct Listing<'a> {
    live: &'a Graph,
    all: &'a Threads,
    listed: Vec<Listed<'a>>,
}

struct Listed<'a> {
    thread: &'a Thread,
    is_deadlocked: bool,
    retained: Option<u64>,
    /// How many more virtual threads have this state and stack, and are not listed.
    alike: usize,
    chunks: Vec<Address>,
    /// By the depth of the frame; without one, what the thread holds in some other way.
    held: BTreeMap<Option<usize>, Held<'a>>,
}

#[derive(Default)]
struct Held<'a> {
    roots: Vec<&'a Root>,
    /// What a frame in a stack chunk refers to. Its slots are in the heap, so they are no roots.
    locals: Vec<Address>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ThreadView {
    name: String,
    id: Option<u64>,
    state: String,
    is_virtual: bool,
    is_daemon: bool,
    is_running: bool,
    is_deadlocked: bool,
    /// These and the other objects are given by their offsets.
    object: Option<u64>,
    carrier: Option<u64>,
    chunks: Vec<u64>,
    retained: Option<u64>,
    alike: usize,
    wait: Option<LockView>,
    /// The thread that has what this one waits for.
    owner: Option<u64>,
    frame_count: usize,
    frames: Vec<Shared>,
    #[serde(flatten)]
    held: HeldView,
}

#[derive(Serialize)]
struct FrameView {
    text: Shared,
    kind: String,
    address: Address,
    #[serde(flatten)]
    held: HeldView,
}

#[derive(Serialize)]
struct HeldView {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    locks: Vec<LockView>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    roots: Vec<Shared>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    locals: Vec<u64>,
    /// How many more of those three there are.
    #[serde(skip_serializing_if = "Option::is_none")]
    hidden: Option<usize>,
}

#[derive(Serialize)]
struct LockView {
    state: &'static str,
    object: Option<u64>,
    class: Option<String>,
}

/// How many threads of one kind are in one state.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StateCount {
    state: String,
    is_virtual: bool,
    count: usize,
}

impl<'a> Listing<'a> {
    /// Deadlocked threads come first, then platform threads, and of each those that retain most.
    pub(super) fn new(live: &'a Graph, all: &'a Threads, retention: &Retention<'_>) -> Self {
        let deadlocks = all.deadlocks();
        let stuck: FxHashSet<_> =
            deadlocks.iter().flat_map(|it| it.threads()).map(|thread| thread.object).collect();
        let candidates = all.iter().map(|thread| Listed {
            thread,
            is_deadlocked: stuck.contains(&thread.object),
            retained: thread.object.and_then(|object| Some(retention.of(object)?.bytes)),
            alike: 0,
            chunks: Vec::new(),
            held: BTreeMap::new(),
        });
        let mut candidates: Vec<_> = candidates.collect();
        candidates
            .sort_by_key(|it| (!it.is_deadlocked, is_parked(it.thread), Reverse(it.retained)));
        let mut listing = Self { live, all, listed: without_crowds(candidates) };
        listing.listed.truncate(MAX_THREADS);
        listing.add_roots();
        listing.add_chunks();
        listing
    }

    fn add_roots(&mut self) {
        let universe = &self.live.universe;
        let mut by_object: FxHashMap<_, _> =
            self.listed.iter_mut().filter_map(|it| Some((it.thread.object?, it))).collect();
        for root in self.live.roots() {
            let Holder::Thread { thread: Some(thread), depth } = root.holder else { continue };
            let Some(listed) = by_object.get_mut(&thread) else { continue };
            let depth = depth.and_then(|depth| owner_of_slots(listed.thread, depth));
            if !is_frames_own_class(universe, listed.thread, depth, root.object) {
                listed.held.entry(depth).or_default().roots.push(root);
            }
        }
    }

    fn add_chunks(&mut self) {
        let (universe, mut seen) = (&self.live.universe, FxHashSet::default());
        for listed in self.listed.iter_mut().filter(|it| it.thread.is_virtual) {
            let Some(Ok(object)) = listed.thread.object.map(|it| universe.object(it)) else {
                continue;
            };
            listed.chunks = parked::chunks(&object).take(MAX_CHUNKS).map(|it| it.address).collect();
            for (local, depth) in parked::locals(listed.thread, &object, &mut seen) {
                let depth = depth.and_then(|depth| owner_of_slots(listed.thread, depth));
                if !is_frames_own_class(universe, listed.thread, depth, local) {
                    listed.held.entry(depth).or_default().locals.push(local);
                }
            }
        }
    }

    /// Each thread's own object, its stack chunks, and what it waits for.
    pub(super) fn thread_objects(&self) -> impl Iterator<Item = Address> {
        self.listed.iter().flat_map(|Listed { thread, chunks, .. }| {
            let awaited = thread.wait.as_ref().and_then(|wait| wait.lock.object);
            thread.object.into_iter().chain(awaited).chain(chunks.iter().copied())
        })
    }

    /// What the threads have locked, and what their frames refer to.
    pub(super) fn held_objects(&self) -> impl Iterator<Item = Address> {
        self.listed.iter().flat_map(|Listed { thread, held, .. }| {
            let locks = thread.frames.iter().take(MAX_FRAMES).flat_map(|frame| &frame.locks);
            let locks = locks.chain(thread.synchronizers.iter().flatten().take(MAX_HELD));
            let referents = held.range(..Some(MAX_FRAMES)).flat_map(|(_, held)| {
                let roots = held.roots.iter().map(|root| root.object);
                roots.chain(held.locals.iter().copied()).take(MAX_HELD)
            });
            locks.filter_map(|lock| lock.object).chain(referents)
        })
    }

    /// Counts every thread, listed or not.
    pub(super) fn states(&self) -> Vec<StateCount> {
        let mut counts = BTreeMap::<_, usize>::new();
        for thread in self.all.iter() {
            *counts.entry((thread.is_virtual, thread.state.to_string())).or_default() += 1;
        }
        let rows = counts.into_iter();
        rows.map(|((is_virtual, state), count)| StateCount { state, is_virtual, count }).collect()
    }

    pub(super) fn describe(
        &self,
        pool: &mut Pool,
        cuts: &mut Vec<String>,
        log: &mut DamageLog,
    ) -> Vec<Shared> {
        let views = pool.list_with(PERCENT, &self.listed, |pool, it| self.thread(it, pool, log));
        note_cut(cuts, views.len(), self.all.iter().count() as u64, "threads are listed");
        views
    }

    fn thread(&self, listed: &Listed<'_>, pool: &mut Pool, log: &mut DamageLog) -> ThreadView {
        let thread = listed.thread;
        let mut frames = Vec::new();
        for (depth, frame) in thread.frames.iter().take(MAX_FRAMES).enumerate() {
            if !pool.has_room() {
                break;
            }
            let view = FrameView {
                text: pool.share(&shown(&frame.to_string())),
                kind: frame.kind.to_string(),
                address: frame.address,
                held: self.held(&frame.locks, listed.held.get(&Some(depth)), pool, log),
            };
            frames.push(pool.share(&view));
        }
        let synchronizers = thread.synchronizers.as_deref().unwrap_or_default();
        ThreadView {
            name: shown(&thread.name),
            id: thread.id,
            state: thread.state.to_string(),
            is_virtual: thread.is_virtual,
            is_daemon: thread.is_daemon,
            is_running: thread.is_running,
            is_deadlocked: listed.is_deadlocked,
            object: self.offset(thread.object),
            carrier: self.offset(thread.carrier),
            chunks: listed.chunks.iter().filter_map(|&chunk| self.offset(Some(chunk))).collect(),
            retained: listed.retained,
            alike: listed.alike,
            wait: thread.wait.as_ref().map(|wait| self.lock(&wait.lock)),
            owner: self.offset(thread.wait.as_ref().and_then(|wait| wait.owner)),
            frame_count: thread.frames.len(),
            frames,
            held: self.held(synchronizers, listed.held.get(&None), pool, log),
        }
    }

    fn held(
        &self,
        locks: &[Lock],
        held: Option<&Held<'_>>,
        pool: &mut Pool,
        log: &mut DamageLog,
    ) -> HeldView {
        let (roots, locals) = held.map_or((&[][..], &[][..]), |it| (&it.roots, &it.locals));
        let hidden = [locks.len(), roots.len(), locals.len()].map(|it| it.saturating_sub(MAX_HELD));
        let roots = roots.iter().take(MAX_HELD);
        HeldView {
            locks: locks.iter().take(MAX_HELD).map(|lock| self.lock(lock)).collect(),
            roots: roots.map(|root| pointers::root(self.live, root, pool, log)).collect(),
            locals: locals.iter().take(MAX_HELD).filter_map(|&it| self.offset(Some(it))).collect(),
            hidden: Some(hidden.iter().sum()).filter(|&count| count > 0),
        }
    }

    fn lock(&self, lock: &Lock) -> LockView {
        let class = lock.mirrored.as_ref().or(lock.class.as_ref()).map(|name| shown(name));
        LockView { state: lock.state.name(), object: self.offset(lock.object), class }
    }

    fn offset(&self, address: Option<Address>) -> Option<u64> {
        Some(self.live.universe.heap.offset_of(address?)?.0)
    }
}

fn is_parked(thread: &Thread) -> bool {
    thread.is_virtual && thread.carrier.is_none()
}

/// An inlined method shares the slots of the method that it is compiled into.
fn owner_of_slots(thread: &Thread, depth: u32) -> Option<usize> {
    let mut frames = thread.frames.iter().enumerate().skip(depth as usize);
    frames.find(|(_, frame)| frame.kind != FrameKind::Inlined).map(|(depth, _)| depth)
}

/// Each interpreted frame holds the mirror of its method's class, which says nothing new.
fn is_frames_own_class(
    universe: &Universe,
    thread: &Thread,
    depth: Option<usize>,
    object: Address,
) -> bool {
    let method = depth.and_then(|depth| thread.frames[depth].method.as_ref());
    let mirrored = universe.object(object).ok().and_then(|object| object.mirrored());
    method.zip(mirrored).is_some_and(|(method, class)| method.class == class.name)
}

/// Of the unmounted virtual threads that share a state and a stack, the first few stand for all.
fn without_crowds(candidates: Vec<Listed<'_>>) -> Vec<Listed<'_>> {
    let (mut listed, mut crowds) = (Vec::<Listed<'_>>::new(), FxHashMap::default());
    for candidate in candidates {
        let thread = candidate.thread;
        if is_parked(thread) && !candidate.is_deadlocked {
            let stack: Vec<_> = thread.frames.iter().map(place).collect();
            let (first, count) =
                crowds.entry((thread.state as u8, stack)).or_insert((listed.len(), 0));
            *count += 1;
            if *count > MAX_ALIKE {
                listed[*first].alike += 1;
                continue;
            }
        }
        listed.push(candidate);
    }
    listed
}

fn place(frame: &Frame) -> Option<(&str, &str, Option<u32>)> {
    frame.method.as_ref().map(|method| (method.class.as_str(), method.name.as_str(), frame.bci))
}
