//! Prefetches memory, so that the cache misses of many probes overlap. This is the kernel's only `unsafe` code.
#![allow(unsafe_code)]

/// How many rows ahead memory is prefetched. A row takes a few nanoseconds, and a cache miss on a server up to 200.
pub(crate) const AHEAD: usize = 96;
/// If a table's entries take fewer bytes than this, they stay in the cache, and prefetching would only waste time.
pub(crate) const CACHED_BYTES: usize = 256 << 10;

/// Prefetches the cache line of `items[index]`. An index out of range is harmless.
#[inline(always)]
pub(crate) fn prefetch<T>(items: &[T], index: usize) {
    let address = items.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults and changes no memory, whatever the address. Every x86-64 processor has SSE.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: PRFM never faults and changes no memory, whatever the address.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}
