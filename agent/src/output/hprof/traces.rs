//! The stack traces of a dump.

use std::io;

use rustc_hash::FxHashMap;

use super::blocks::Blocks;
use super::classes::serial;
use super::format::{NO_TRACE, Put, record};
use super::strings::Strings;
use crate::hotspot::threads::{Frame, FrameKind, Method, Thread};
use crate::space::Address;

const UNKNOWN_LINE: i32 = -1;
const NATIVE_METHOD: i32 = -3;

/// A thread of the dump, which is one whose object is in it.
pub(super) struct DumpedThread<'a> {
    pub thread: &'a Thread,
    pub object: Address,
    /// Counts from 1.
    pub serial: u32,
}

impl DumpedThread<'_> {
    pub(super) fn trace_serial(&self) -> u32 {
        NO_TRACE + self.serial
    }

    /// The frames of its trace, which has no way to show an unreadable one.
    fn frames(&self) -> impl Iterator<Item = (&Frame, &Method)> {
        self.thread.frames.iter().filter_map(|frame| Some((frame, frame.method.as_deref()?)))
    }

    /// For each of the thread's frames, the number in the trace of the one that owns its slots.
    pub(super) fn frame_numbers(&self) -> Vec<Option<u32>> {
        let (frames, mut counter) = (&self.thread.frames, 0..);
        let mut numbers: Vec<_> =
            frames.iter().map(|frame| frame.method.as_ref().and_then(|_| counter.next())).collect();
        for depth in (1..frames.len()).rev() {
            if frames[depth - 1].kind == FrameKind::Inlined {
                numbers[depth - 1] = numbers[depth];
            }
        }
        numbers
    }
}

/// Adds a record for each trace to `records`, and ahead of it one for each frame that is new.
pub(super) fn put(
    threads: &[DumpedThread<'_>],
    records: &mut Vec<u8>,
    strings: &mut Strings,
    names: &mut Blocks<'_>,
) -> io::Result<()> {
    put_trace(records, NO_TRACE, 0, &[]);
    let mut known = FxHashMap::default();
    for thread in threads {
        let mut ids = Vec::new();
        for (frame, method) in thread.frames() {
            let next_id = known.len() as u64 + 1;
            let id = *known.entry((method.address, frame.line)).or_insert(next_id);
            ids.push(id);
            if id != next_id {
                continue;
            }
            let line = frame.line.map_or(UNKNOWN_LINE, u32::cast_signed);
            let line = if method.is_native { NATIVE_METHOD } else { line };
            let file = method.source_file.as_deref().unwrap_or("Unknown Source");
            records.record(record::STACK_FRAME, 4 * 8 + 2 * 4).id(id);
            for text in [&method.name, &method.descriptor, file] {
                records.id(strings.id(text, names)?);
            }
            records.u32(serial(method.class_id)).u32(line.cast_unsigned());
        }
        put_trace(records, thread.trace_serial(), thread.serial, &ids);
    }
    Ok(())
}

fn put_trace(records: &mut Vec<u8>, serial: u32, thread: u32, frames: &[u64]) {
    let count = frames.len() as u32;
    records.record(record::STACK_TRACE, 3 * 4 + 8 * count).u32(serial).u32(thread).u32(count);
    frames.iter().for_each(|&frame| _ = records.id(frame));
}
