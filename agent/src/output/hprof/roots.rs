//! The roots of a dump.
//!
//! Only strong roots are written, as in the JVM's own dumps, so that a reader works out for itself
//! what a weak root or an unloadable class loader holds.

use std::io;

use rustc_hash::{FxHashMap, FxHashSet};

use super::blocks::Blocks;
use super::classes::ClassTable;
use super::format::{Put, item};
use super::traces::DumpedThread;
use crate::hotspot::class::{Shape, Tail};
use crate::hotspot::object::Object;
use crate::hotspot::roots::{Holder, Root};
use crate::report::RootKind;
use crate::space::Address;
use crate::trace::LiveSet;

const NO_FRAME: u32 = u32::MAX;

pub(super) fn write(
    live: &LiveSet,
    classes: &ClassTable<'_>,
    threads: &[DumpedThread<'_>],
    out: &mut Blocks<'_>,
) -> io::Result<()> {
    let (mut stacks, mut chunks_seen) = (FxHashMap::default(), FxHashSet::default());
    for thread in threads {
        let root = out.item()?.u8(item::ROOT_THREAD_OBJECT).id(thread.object.0);
        root.u32(thread.serial).u32(thread.trace_serial());
        let stack = Stack { serial: thread.serial, frame_numbers: thread.frame_numbers() };
        if thread.thread.is_virtual {
            write_parked_frames(live, thread, &stack, &mut chunks_seen, out)?;
        }
        stacks.insert(thread.object, stack);
    }
    let roots = live.roots().iter().filter(|root| live.contains(root.object));
    for root in roots.filter(|root| live.runtime.is_strong(root)) {
        let (stack, depth) = match root.holder {
            Holder::Thread { thread: Some(thread), depth } => (stacks.get(&thread), depth),
            _ => (None, None),
        };
        match stack {
            Some(stack) => stack.put_root(root.kind, root.object, depth, out.item()?),
            // The VM keeps each thread's object in a storage, which says nothing new.
            None if root.kind == RootKind::VmGlobal && stacks.contains_key(&root.object) => {}
            None => put_global_root(root, classes, out.item()?),
        }
    }
    Ok(())
}

fn put_global_root(root: &Root, classes: &ClassTable<'_>, out: &mut Vec<u8>) {
    let id = root.object.0;
    match root.kind {
        RootKind::JniGlobal => out.u8(item::ROOT_JNI_GLOBAL).id(id).id(root.slot.0),
        RootKind::ClassLoader if classes.is_class(root.object) => {
            out.u8(item::ROOT_STICKY_CLASS).id(id)
        }
        _ => out.u8(item::ROOT_UNKNOWN).id(id),
    };
}

struct Stack {
    serial: u32,
    frame_numbers: Vec<Option<u32>>,
}

impl Stack {
    fn put_root(&self, kind: RootKind, object: Address, depth: Option<u32>, out: &mut Vec<u8>) {
        let frame = depth.and_then(|depth| *self.frame_numbers.get(depth as usize)?);
        let frame = frame.unwrap_or(NO_FRAME);
        match kind {
            RootKind::Frame => {
                out.u8(item::ROOT_JAVA_FRAME).id(object.0).u32(self.serial).u32(frame)
            }
            RootKind::JniLocal => {
                out.u8(item::ROOT_JNI_LOCAL).id(object.0).u32(self.serial).u32(frame)
            }
            _ => out.u8(item::ROOT_NATIVE_STACK).id(object.0).u32(self.serial),
        };
    }
}

/// A stack chunk's item has only its fields, so the locals in it become roots of its thread.
fn write_parked_frames(
    live: &LiveSet,
    thread: &DumpedThread<'_>,
    stack: &Stack,
    chunks_seen: &mut FxHashSet<Address>,
    out: &mut Blocks<'_>,
) -> io::Result<()> {
    let runtime = &*live.runtime;
    let follow = |object: &Object<'_>, name| runtime.object_field(object, name).ok().flatten();
    let continuation = runtime.object(thread.object).and_then(|it| runtime.continuation_of(&it));
    let newest = continuation.ok().flatten().and_then(|continuation| follow(&continuation, "tail"));
    let depths: FxHashMap<_, _> =
        thread.thread.frames.iter().map(|frame| frame.address).zip(0..).collect();
    for chunk in std::iter::successors(newest, |chunk| follow(chunk, "parent")) {
        let Shape::Instance { size, tail: Tail::Frames } = chunk.class.shape else { break };
        if !live.contains(chunk.address) || !chunks_seen.insert(chunk.address) {
            break;
        }
        let mut depth_of_slot = FxHashMap::default();
        for frame in runtime.chunk_frames(&chunk).unwrap_or_default() {
            let depth = depths.get(&frame.sp).copied();
            depth_of_slot.extend(frame.slots.iter().map(|slot| (slot.address, depth)));
        }
        let mut locals = Vec::new();
        live.for_each_reference(&chunk, |offset, object| locals.push((offset, object)));
        for (offset, object) in locals.into_iter().filter(|&(offset, _)| offset >= size.into()) {
            let depth = depth_of_slot.get(&(chunk.bytes.view + offset)).copied().flatten();
            stack.put_root(RootKind::Frame, object, depth, out.item()?);
        }
    }
    Ok(())
}
