//! The continuations that run on a platform thread, such as that of a mounted virtual thread.

use super::java_thread::JavaThread;
use crate::damage::Decoded;
use crate::hotspot::Runtime;
use crate::hotspot::class::Class;
use crate::space::Address;

/// In a `ContinuationEntry`, which lies on the stack.
const OUTER: u64 = 8;
pub(super) const CONTINUATION: u64 = 16;
pub(super) const CHUNK: u64 = 24;

const CLASS: &str = "jdk.internal.vm.Continuation";
/// Of nested continuations, and of their classes' hierarchy. The JDK goes one deep in both.
const MAX_DEPTH: usize = 64;

/// The thread's `ContinuationEntry`s, the outermost first.
///
/// The field that names the innermost is not exported. It is the first after `_exception_pc` that
/// leads to a place on the stack where `class_in` finds a continuation.
pub(super) fn entries<'a>(
    runtime: &'a Runtime,
    thread: &JavaThread<'_>,
    class_in: impl Fn(Address) -> Option<&'a Class>,
) -> Decoded<Vec<Address>> {
    if !runtime.vm.has_field("JavaThread::_vthread") {
        return Ok(Vec::new());
    }
    let is_entry = |entry: &Address| {
        thread.stack.contains(entry)
            && class_in(*entry + CONTINUATION).is_some_and(|class| {
                runtime.classes.lineage(class).take(MAX_DEPTH).any(|class| class.name == CLASS)
            })
    };
    let skipped = runtime.vm.offset("JavaThread::_exception_pc")? / 8;
    let innermost = thread.words()?.into_iter().skip(skipped as usize).find(is_entry);
    let outer = |&entry: &Address| {
        runtime
            .vm
            .space
            .pointer(entry + OUTER)
            .ok()
            .filter(|outer| *outer > entry && is_entry(outer))
    };
    let mut entries: Vec<_> = std::iter::successors(innermost, outer).take(MAX_DEPTH).collect();
    entries.reverse();
    Ok(entries)
}
