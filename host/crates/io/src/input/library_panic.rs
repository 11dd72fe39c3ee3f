//! Catches the panics with which the Parquet and Arrow libraries meet some kinds of damage.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

/// This is the cause that a message gives for such a panic.
pub(crate) const CAUSE: &str = "its parts do not fit together";

thread_local! {
    /// A panic leaves this flag as it was, so it tells whose code has panicked.
    static IS_IN_LIBRARY: Cell<bool> = const { Cell::new(false) };
}

/// Runs a call into a library, and returns `None` if the library panics. That is the file's fault,
/// so the process's panic hook is not told.
pub(crate) fn catch<T>(call: impl FnOnce() -> T) -> Option<T> {
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(|| {
        let hook = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_IN_LIBRARY.get() {
                hook(info);
            }
        }));
    });
    let outer = IS_IN_LIBRARY.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    match (outcome, IS_IN_LIBRARY.replace(outer)) {
        (Ok(outcome), _) => Some(outcome),
        (Err(_), true) => None,
        (Err(ours), false) => {
            IS_IN_LIBRARY.set(false);
            panic::resume_unwind(ours)
        }
    }
}

/// Runs code of our own that the library has called. A panic there is a bug, and is not caught.
pub(crate) fn called_back<T>(work: impl FnOnce() -> T) -> T {
    let outer = IS_IN_LIBRARY.replace(false);
    let outcome = work();
    IS_IN_LIBRARY.set(outer);
    outcome
}
