//! Faults of threads and their frames.

use super::injector::{Hit, Injector};
use crate::fixture::targets::FrameTarget;
use crate::heap::RootKind;

/// Gives up the roots of a frame and of its callers, with their code and the JNI locals below them.
fn lose_frame(injector: &mut Injector<'_>, thread: u32, frame: &FrameTarget) {
    injector.lose_roots(|root| {
        let is_below = root.kind == RootKind::Frame && root.slot >= frame.sp;
        let is_own = root.thread == Some(thread) && (is_below || root.kind == RootKind::JniLocal);
        is_own || root.kind == RootKind::Code
    });
}

/// Gives up each frame of a method of the class at `position`, with its callers.
pub(super) fn lose_frames_of(injector: &mut Injector<'_>, position: u32) {
    super::code::lose_chunks(injector);
    for (thread, target) in (0..).zip(&injector.targets.threads) {
        if let Some(frame) = target.frames.iter().rfind(|frame| frame.class == position) {
            lose_frame(injector, thread, frame);
        }
    }
}

/// Overwrites one of the slots in [`FrameTarget::interpreted`] with `value`, or else with its own
/// address. The frame and its callers are given up.
fn set_in_frame(
    injector: &mut Injector<'_>,
    slot: usize,
    what: &str,
    value: Option<u64>,
) -> Option<Hit> {
    let threads = (0..).zip(injector.targets.threads.iter().zip(&injector.truth.threads));
    let frames = threads.flat_map(|(thread, (target, truth))| {
        let depths = (0..target.frames.len()).rev();
        target.frames.iter().zip(depths).filter_map(move |(frame, depth)| {
            let address = Some(frame.interpreted?[slot]).filter(|&address| address != 0)?;
            Some((thread, &truth.name, frame, depth, address))
        })
    });
    let (thread, name, frame, depth, address) = injector.pick(frames.collect())?;
    lose_frame(injector, thread, frame);
    let what = format!("{what} of frame {depth} of the thread {name:?}");
    injector.patch(address, 8, value.unwrap_or(address), &what)
}

pub(super) fn thread_list_cycle(injector: &mut Injector<'_>) -> Option<Hit> {
    let threads = &injector.targets.threads;
    let (oldest, newest) = threads.first().zip(threads.last())?;
    let owner = format!("the thread {:?}", injector.truth.threads.first()?.name);
    injector.set(oldest.address, "JavaThread::_next", newest.address, &owner)
}

pub(super) fn huge_thread_count(injector: &mut Injector<'_>) -> Option<Hit> {
    let (list, count) = (injector.targets.singles.thread_list?, injector.huge());
    injector.lose_roots(|root| root.thread.is_some() || root.kind == RootKind::Code);
    injector.set(list, "ThreadsList::_length", count, "the list of threads")
}

pub(super) fn wild_method(injector: &mut Injector<'_>) -> Option<Hit> {
    let method = injector.unmapped();
    set_in_frame(injector, 1, "the method", Some(method))
}

pub(super) fn wild_bytecode(injector: &mut Injector<'_>) -> Option<Hit> {
    let bytecode = injector.unmapped();
    set_in_frame(injector, 2, "the bytecode pointer", Some(bytecode))
}

pub(super) fn frame_cycle(injector: &mut Injector<'_>) -> Option<Hit> {
    set_in_frame(injector, 0, "the saved frame pointer", None)
}
