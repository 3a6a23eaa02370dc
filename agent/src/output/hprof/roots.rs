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
use crate::graph::Graph;
use crate::hotspot::roots::{Holder, Root};
use crate::hotspot::threads::parked;
use crate::report::RootKind;
use crate::space::Address;

const NO_FRAME: u32 = u32::MAX;

pub(super) fn write(
    live: &Graph,
    classes: &ClassTable<'_>,
    threads: &[DumpedThread<'_>],
    out: &mut Blocks<'_>,
) -> io::Result<()> {
    let (mut stacks, mut chunks_seen) = (FxHashMap::default(), FxHashSet::default());
    for thread in threads {
        let root = out.item()?.u8(item::ROOT_THREAD_OBJECT).id(thread.object.0);
        root.u32(thread.serial).u32(thread.trace_serial());
        let stack = Stack { serial: thread.serial, frame_numbers: thread.frame_numbers() };
        // A stack chunk's item has only its fields, so the locals in it become roots of its thread.
        if let (true, Ok(object)) = (thread.thread.is_virtual, live.universe.object(thread.object))
        {
            let locals = parked::locals(thread.thread, &object, &mut chunks_seen).into_iter();
            for (local, depth) in locals.filter(|&(local, _)| live.contains(local)) {
                stack.put_root(RootKind::Frame, local, depth, out.item()?);
            }
        }
        stacks.insert(thread.object, stack);
    }
    let roots = live.roots().iter().filter(|root| live.contains(root.object));
    for root in roots.filter(|root| live.is_strong(root)) {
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
