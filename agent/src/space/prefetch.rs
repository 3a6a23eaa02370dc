//! Asks the CPU for memory ahead of its use.

/// Starts loading `value` into the cache, without waiting for it.
///
/// The CPU does wait for the address to be translated, which is the larger cost in a large heap.
/// Translations overlap only if the calls are close together, so prefetch a batch in one loop.
#[inline]
#[allow(unsafe_code)]
pub(crate) fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and it neither faults nor writes.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(value).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}
