//! Keeps the long windows of the zstd files that are open at once within the machine's memory.

use std::io;
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread::{self, ThreadId};

use mrhost_core::machine;

/// `zstd -d` allows a window of 128 MiB without `--long`. One up to that needs no reservation.
pub(super) const USUAL_LOG: u32 = 27;
/// The longest window that zstd writes is 2 GiB.
pub(super) const LONGEST_LOG: u32 = 31;

/// A frame's header has at most this many bytes.
pub(super) const HEADER_BYTES: usize = 18;

static RESERVED: Mutex<Vec<(ThreadId, u64)>> = Mutex::new(Vec::new());
static RELEASED: Condvar = Condvar::new();

/// Memory for one long window, until it is dropped.
pub(super) struct Reservation((ThreadId, u64));

/// Waits until the window of the frame that starts with `header` fits beside the others in a
/// quarter of the machine's memory, or is the only one.
pub(super) fn reserve(header: &[u8], max_log: u32) -> io::Result<Option<Reservation>> {
    let Some(size) = size(header).filter(|&size| size > 1 << USUAL_LOG) else {
        return Ok(None);
    };
    if size > 1 << max_log {
        let message = format!("its window is larger than {}M", 1 << (max_log - 20));
        return Err(io::Error::new(io::ErrorKind::OutOfMemory, message));
    }
    let (me, budget) = (thread::current().id(), machine::allowed_memory() / 4);
    // A thread that has a reservation, for the archive around this file, must not wait for itself.
    let must_wait = |reserved: &mut Vec<(ThreadId, u64)>| {
        let total: u64 = reserved.iter().map(|(_, size)| size).sum();
        total > 0 && total + size > budget && reserved.iter().all(|(holder, _)| *holder != me)
    };
    let reserved = RESERVED.lock().unwrap_or_else(PoisonError::into_inner);
    let reserved = RELEASED.wait_while(reserved, must_wait);
    (reserved.unwrap_or_else(PoisonError::into_inner)).push((me, size));
    Ok(Some(Reservation((me, size))))
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut reserved = RESERVED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(index) = reserved.iter().position(|size| *size == self.0) {
            reserved.swap_remove(index);
        }
        RELEASED.notify_all();
    }
}

/// Reads the window's size from a frame's header, by RFC 8878, section 3.1.1.1.
fn size(header: &[u8]) -> Option<u64> {
    const SINGLE_SEGMENT: u8 = 0x20;
    let &[0x28, 0xb5, 0x2f, 0xfd, flags, descriptor, ..] = header else {
        return None;
    };
    if flags & SINGLE_SEGMENT != 0 {
        return zstd::zstd_safe::get_frame_content_size(header).ok()?;
    }
    let base = 1u64 << (10 + (descriptor >> 3));
    Some(base + base / 8 * u64::from(descriptor & 7))
}
