//! The continuations that run on a platform thread, such as that of a mounted virtual thread.

use super::java_thread::JavaThread;
use crate::damage::Decoded;
use crate::hotspot::Universe;
use crate::hotspot::class::Class;
use crate::profile::Continuations;
use crate::space::{Address, Budget};

const CLASS: &str = "jdk.internal.vm.Continuation";
/// Of the hierarchy of a continuation's class. The JDK goes one deep.
const MAX_DEPTH: usize = 64;

/// The thread's `ContinuationEntry`s, the outermost first.
///
/// Where the field that names the innermost is not exported, it is the first after `_exception_pc`
/// that leads to a place on the stack where `class_in` finds a continuation.
pub(super) fn entries<'a>(
    universe: &'a Universe,
    thread: &JavaThread<'_>,
    budget: &Budget,
    class_in: impl Fn(Address) -> Option<&'a Class>,
) -> Decoded<Vec<Address>> {
    let (process, kind) = (&universe.process, universe.process.profile.hotspot.continuations);
    if kind == Continuations::None {
        return Ok(Vec::new());
    }
    let continuation = process.offset("ContinuationEntry::_cont")?;
    let is_entry = |entry: &Address| {
        thread.stack.contains(entry)
            && class_in(*entry + continuation).is_some_and(|class| {
                universe.classes.lineage(class).take(MAX_DEPTH).any(|class| class.name == CLASS)
            })
    };
    let innermost = if kind == Continuations::Exported {
        Some(thread.pointer("JavaThread::_cont_entry")?).filter(is_entry)
    } else {
        let skipped = process.offset("JavaThread::_exception_pc")? / 8;
        // The anchor leads to the stack too, where a dead word may be a continuation.
        let anchor = process.offset("JavaThread::_anchor")?;
        let sp = anchor + process.offset("JavaFrameAnchor::_last_Java_sp")?;
        let fp = anchor + process.offset("JavaFrameAnchor::_last_Java_fp")?;
        let words = (0..).step_by(8).zip(thread.words()?).skip(skipped as usize);
        words.filter(|(at, _)| ![sp, fp].contains(at)).map(|(_, word)| word).find(is_entry)
    };
    let outer = |&entry: &Address| {
        let outer = process.pointer(entry, "ContinuationEntry::_parent").ok();
        outer.filter(|outer| *outer > entry && is_entry(outer))
    };
    let charged = |entry| budget.spend(process.size_of("ContinuationEntry")?).map(|()| entry);
    let mut entries =
        std::iter::successors(innermost, outer).map(charged).collect::<Decoded<Vec<_>>>()?;
    entries.reverse();
    Ok(entries)
}
