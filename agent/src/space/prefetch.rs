//! Asks the CPU for memory ahead of its use.

/// Starts loading the item at `index` of `items` into the cache, without waiting for it. An index
/// past the end does no harm.
///
/// The CPU does wait for the address to be translated, which is the larger cost in a large heap.
/// Translations overlap only if the calls are close together, so prefetch a batch in one loop.
#[inline]
#[allow(unsafe_code)]
pub(crate) fn prefetch_at<T>(items: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and at no address does it fault or write.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(items.as_ptr().wrapping_add(index).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (items, index);
}

/// As [`prefetch_at`], for one value.
#[inline]
pub(crate) fn prefetch<T>(value: &T) {
    prefetch_at(std::slice::from_ref(value), 0);
}
