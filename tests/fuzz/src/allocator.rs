//! Aborts on a large allocation, or past a cap on them all. libFuzzer's own limit works only under a sanitizer.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The targets' record limits are a few KiB. The rest is room for a decompressor's tables.
static LIMIT: AtomicUsize = AtomicUsize::new(8 << 20);

pub(crate) fn set_limit(bytes: usize) {
    LIMIT.store(bytes, Relaxed);
}

static ALLOCATED: AtomicUsize = AtomicUsize::new(0);
static CAP: AtomicUsize = AtomicUsize::new(usize::MAX);

/// Lets `work` hold up to `bytes` more than are allocated now.
pub(crate) fn with_cap<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    CAP.store(ALLOCATED.load(Relaxed) + bytes, Relaxed);
    let result = work();
    CAP.store(usize::MAX, Relaxed);
    result
}

struct Limited;

#[global_allocator]
static ALLOCATOR: Limited = Limited;

// SAFETY: every call goes to the system's allocator unchanged, or aborts without unwinding.
unsafe impl GlobalAlloc for Limited {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let total = ALLOCATED.fetch_add(layout.size(), Relaxed) + layout.size();
        if layout.size() > LIMIT.load(Relaxed) || total > CAP.load(Relaxed) {
            std::process::abort();
        }
        // SAFETY: the caller's promise about `layout` is the one that this call needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        ALLOCATED.fetch_sub(layout.size(), Relaxed);
        // SAFETY: `pointer` came from `alloc` above, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}
