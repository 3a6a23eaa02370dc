//! Finds the hard states of threads, of code, and of what the VM is in the middle of.

use super::HardState::{self, *};
use crate::code::{Location, Role, Site};
use crate::heap::{
    CodeState, Entry, Frame, FrameKind, Heap, LoaderState, MethodKind, NmethodId, ObjectSet,
    SlotValue, Thread,
};

/// Calls `note` with each state that `heap` is in, perhaps more than once.
pub(super) fn survey(heap: &Heap, reachable: &ObjectSet, note: impl Fn(HardState)) {
    let note_if = |condition: bool, state| {
        if condition {
            note(state);
        }
    };
    for thread in &heap.threads {
        survey_thread(heap, thread, &note_if);
    }
    let live = heap.virtual_threads.iter().filter(|thread| reachable.contains(thread.object));
    for thread in live {
        let chunks = thread.chunks.iter().map(|&position| &heap.chunks[position]);
        let filled: Vec<_> = chunks.filter(|chunk| !chunk.frozen().is_empty()).collect();
        note_if(filled.iter().any(|chunk| chunk.is_visited), VisitedChunk);
        note_if(filled.len() > 1, ChainedChunks);
    }
    let running = heap.code_on_stacks();
    for (position, code) in heap.nmethods.iter().enumerate() {
        let is_idle = !running.contains(&NmethodId(position));
        note_if(code.state == CodeState::Freed || is_idle && code.roots().count() > 0, IdleCode);
    }
    let mut inflated = heap.locks.iter().filter(|(_, lock)| lock.is_inflated);
    note_if(inflated.any(|(&object, _)| reachable.contains(object)), InflatedMonitor);
    note_if(heap.locks.values().any(|lock| lock.owner.is_some()), LockedObject);
    note_if(heap.loaders.iter().any(|loader| loader.state != LoaderState::Live), UnloadingClasses);
    note_if(heap.storages.pending.is_some(), PendingReference);
    note_if(heap.generations.iter().any(|state| state.is_in_pause), InsidePause);
    note_if(heap.has_archive(), SharedArchive);
}

fn survey_thread(heap: &Heap, thread: &Thread, note_if: &impl Fn(bool, HardState)) {
    let is_users = |frame: &Frame| {
        heap.loaders[heap.class(frame.method.class).loader.0 as usize].is_user_defined()
    };
    for [below, above] in thread.frames.array_windows() {
        note_if(below.colour != above.colour, HalfProcessedStack);
        note_if(is_users(below) && !is_users(above), PlumbingFrame);
        note_if(above.entry != Entry::Java, NestedEntry);
    }
    for (position, frame) in thread.frames.iter().enumerate() {
        let method = heap.method(frame.method);
        let has_junk = frame.slots.iter().any(|slot| matches!(slot.value, SlotValue::Bits(2..)));
        let is_entry = thread.mount.is_some_and(|mount| mount.frame == position);
        note_if(has_junk, DeadSlot);
        note_if(method.kind == MethodKind::Native && !is_entry, NativeFrame);
        note_if(method.is_obsolete, ObsoleteMethod);
        note_if(frame.linking.is_some(), LinkingCall);
        let FrameKind::Compiled { code, deoptimised } = frame.kind else {
            note_if(has_junk && method.kind == MethodKind::Full, RetypedLocal);
            continue;
        };
        let code = heap.nmethod(code);
        note_if(method.kind != MethodKind::Native, CompiledFrame);
        note_if(!code.inlined.is_empty(), InlinedFrame);
        note_if(deoptimised, DeoptimisedFrame);
        let is_top = position + 1 == thread.frames.len() && frame.linking.is_none();
        let site = if is_top { Site::Stop } else { Site::Call(method.signature) };
        for value in &code.compilation.values {
            note_if(value.role == Role::Derived, DerivedPointer);
            let is_saved = matches!(value.location(site), Location::Register(_));
            note_if(
                is_saved && matches!(value.role, Role::Reference | Role::Spilled),
                SavedRegister,
            );
        }
    }
    note_if(!thread.lock_stack.is_empty(), LockStack);
    note_if(!thread.fields.is_empty() || !thread.local_frames.is_empty(), ThreadLocalRoot);
    if let Some(mount) = thread.mount {
        note_if(true, MountedThread);
        note_if(heap.frozen_frames(mount.thread).next().is_some(), ReturnBarrier);
    }
    if let Some(interruption) = &thread.interruption {
        note_if(interruption.point.is_some(), RunningThread);
        note_if(interruption.crash.is_some(), CrashedThread);
        note_if(interruption.unfinished.is_some(), UnfinishedObject);
    }
}
