//! Asks for memory before it is needed.
#![cfg_attr(target_arch = "x86_64", expect(unsafe_code))]

/// Starts to bring the cache line at `address` into the first-level cache. Any address will do.
#[inline(always)]
pub fn prefetch<E>(address: *const E) {
    cfg_select! {
        target_arch = "x86_64" => {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            // SAFETY: SSE is part of the architecture, and a prefetch never faults.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
        }
        _ => { _ = address; }
    }
}
