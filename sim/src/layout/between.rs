//! The releases that have no layout of their own, as what each changes in the one before.
//!
//! Their fixtures take their tables from a [`JvmProfile`](super::JvmProfile).

use std::ops::RangeInclusive;

use super::execution::{Execution, VirtualThreads};
use super::profile::{Accessors, FrameLinks, PackedBytes};
use super::{Arch, Layout, Profile};

/// The releases that have `layout`. The newest stands for all that are to come.
pub(super) fn releases(layout: Layout) -> RangeInclusive<u32> {
    let next = Layout::ALL.iter().map(|it| it.jdk()).find(|&release| release > layout.jdk());
    layout.jdk()..=next.map_or(99, |next| next - 1)
}

/// The layouts on either side of `release`, which are the same if it has its own.
pub(super) fn neighbours(layout: Layout, release: u32) -> [Layout; 2] {
    let next = Layout::ALL.iter().copied().find(|it| it.jdk() > layout.jdk());
    [layout, next.filter(|_| release > layout.jdk()).unwrap_or(layout)]
}

/// The profile of `release`, which has `layout`.
pub(super) fn profile(layout: Layout, arch: Arch, release: u32) -> Profile {
    let [old, new] = neighbours(layout, release).map(|it| *it.profile_on(arch));
    let mut profile = old;
    let has_reached = |step: u32| (old.version.feature + 1..=release).contains(&step);
    if has_reached(19) {
        profile.thread_status = new.thread_status;
        profile.execution.virtual_threads = VirtualThreads::PinnedByLocks;
    }
    if has_reached(20) {
        profile.packed_bytes = PackedBytes::WithoutZero;
        profile.reference_types = new.reference_types;
        profile.execution =
            Execution { relocation_bits: old.execution.relocation_bits, ..new.execution };
    }
    if has_reached(22) {
        (profile.accessors, profile.frame_links) = (Accessors::MethodHandles, FrameLinks::Relative);
        profile.flags = &["UseCompressedClassPointers", "ZGenerational"];
    }
    if has_reached(23) {
        (profile.locking, profile.array_elements) = (new.locking, new.array_elements);
    }
    if has_reached(24) {
        profile = Profile {
            generations: old.generations,
            allocator: old.allocator,
            medium_pages: old.medium_pages,
            live_bitmap: old.live_bitmap,
            ..new
        };
    }
    profile
}
