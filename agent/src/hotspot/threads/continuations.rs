//! The continuations that run on a platform thread, such as that of a mounted virtual thread.

use super::java_thread::JavaThread;
use crate::damage::Decoded;
use crate::hotspot::Universe;
use crate::hotspot::class::Class;
use crate::space::{Address, Budget};

const CLASS: &str = "jdk.internal.vm.Continuation";
/// Of the hierarchy of a continuation's class. The JDK goes one deep.
const MAX_DEPTH: usize = 64;

/// The thread's `ContinuationEntry`s, the outermost first.
pub(super) fn entries<'a>(
    universe: &'a Universe,
    thread: &JavaThread<'_>,
    budget: &Budget,
    class_in: impl Fn(Address) -> Option<&'a Class>,
) -> Decoded<Vec<Address>> {
    let process = &universe.process;
    if !process.profile.hotspot.has_continuations {
        return Ok(Vec::new());
    }
    let continuation = process.offset("ContinuationEntry::_cont")?;
    let is_entry = |entry: &Address| {
        thread.stack.contains(entry)
            && class_in(*entry + continuation).is_some_and(|class| {
                universe.classes.lineage(class).take(MAX_DEPTH).any(|class| class.name == CLASS)
            })
    };
    // A fixture of the first release can have a thread that ends before this member.
    let member = process.offset("JavaThread::_cont_entry")? as usize / 8;
    let innermost = thread.words()?.get(member).copied().filter(is_entry);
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
