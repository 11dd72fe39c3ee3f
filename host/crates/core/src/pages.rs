//! Hints to the memory system. None of them changes a result.
#![expect(
    unsafe_code,
    reason = "each hint takes a raw address; docs/performance.md has what they save"
)]

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const HUGE_PAGE: usize = 2 << 20;

/// Makes an empty vector with room for `capacity` items, on huge pages if it is large. Unwritten
/// pages cost nothing, and if the address space is short it grows as any vector does.
pub fn vector<T>(capacity: usize) -> Vec<T> {
    let mut vector: Vec<T> = Vec::new();
    if vector.try_reserve_exact(capacity).is_ok() {
        let start = vector.as_mut_ptr().cast::<u8>();
        let skipped = start.align_offset(HUGE_PAGE);
        let length = (capacity * size_of::<T>()).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        if length > 0 {
            advise_huge(start.wrapping_add(skipped), length);
        }
    }
    vector
}

/// Reads a whole file into such a vector, with room for `spare` more bytes.
pub fn read(path: &Path, spare: usize) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let mut bytes = vector(file.metadata()?.len() as usize + spare);
    file.read_to_end(&mut bytes).map(|_| bytes)
}

#[cfg(target_os = "linux")]
fn advise_huge(start: *mut u8, length: usize) {
    // SAFETY: the range lies within one allocation, and this advice leaves its contents alone.
    unsafe { libc::madvise(start.cast(), length, libc::MADV_HUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
fn advise_huge(_: *mut u8, _: usize) {}

/// Starts loading `items[index]` into the cache. The index may be out of bounds.
#[inline(always)]
pub fn prefetch<T>(items: &[T], index: usize) {
    let _address = items.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and never faults, and every x86-64 processor has SSE.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch reads nothing and never faults.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) _address, options(nostack, readonly, preserves_flags));
    }
}
