//! Turns whatever the Parquet library does on a damaged file into an error that names it.

use std::cell::Cell;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use mrhost_core::error::{Error, Result};
use parquet::errors::ParquetError;

use crate::input::split::FileSplit;

pub(super) type Outcome<T = ()> = Result<T, ParquetError>;

/// Our own errors travel through the library's code as its external ones.
pub(super) fn ours(error: Error) -> ParquetError {
    ParquetError::External(Box::new(error))
}

pub(super) fn damaged(what: &str) -> ParquetError {
    ParquetError::General(what.into())
}

/// Makes the error for a file that seems sound, but that mrhost cannot read.
pub(super) fn unsupported(what: &str) -> ParquetError {
    ParquetError::NYI(what.into())
}

thread_local! {
    /// A panic leaves this flag as it was, so it tells whose code has panicked.
    static IS_IN_LIBRARY: Cell<bool> = const { Cell::new(false) };
}

/// Runs a call into the library, which panics on some kinds of damage. That is the file's fault,
/// so the process's panic hook is not told.
pub(super) fn in_library<T>(call: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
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
        (Ok(outcome), _) => outcome,
        (Err(_), true) => Err(damaged("its parts do not fit together")),
        (Err(ours), false) => {
            IS_IN_LIBRARY.set(false);
            panic::resume_unwind(ours)
        }
    }
}

/// Runs code of our own that the library has called. A panic there is a bug, and is not caught.
pub(super) fn called_back<T>(work: impl FnOnce() -> T) -> T {
    let outer = IS_IN_LIBRARY.replace(false);
    let outcome = work();
    IS_IN_LIBRARY.set(outer);
    outcome
}

/// Runs `work`, which reads `file`, and names the file in its error.
pub(super) fn named<T>(file: &FileSplit, work: impl FnOnce() -> Outcome<T>) -> Result<T> {
    work().map_err(|error| explain(file, error))
}

fn explain(file: &FileSplit, error: ParquetError) -> Error {
    let path = &file.path;
    let cause = match error {
        ParquetError::External(error) => {
            if let Some(ours) = error.downcast_ref::<Error>() {
                return ours.clone();
            }
            match error.downcast_ref::<io::Error>() {
                Some(error)
                    if error.raw_os_error().is_some()
                        || error.get_ref().is_some_and(|inner| inner.is::<Error>()) =>
                {
                    return Error::io("read", path, error);
                }
                _ => error.to_string(),
            }
        }
        ParquetError::NYI(cause) => {
            let message = format!(
                "{} is Parquet of a kind that mrhost cannot read",
                path.display()
            );
            return (Error::data(message).with_detail("cause", cause))
                .with_help("write the file again with another tool, such as pyarrow or Spark");
        }
        ParquetError::General(cause) | ParquetError::EOF(cause) => cause,
        other => other.to_string(),
    };
    Error::data(format!("cannot read {} as Parquet", path.display()))
        .with_detail("cause", cause)
        .with_help("the file is cut short or damaged, or --input-format is wrong for it")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_panic_of_the_library_is_taken_for_damage() {
        let fail = || -> Outcome { panic!("on purpose") };
        assert!(in_library(fail).is_err());
        assert!(in_library(|| called_back(|| in_library(fail))).is_err());
        assert!(in_library(|| called_back(|| Ok(())).and_then(|()| fail())).is_err());
        let in_callback = || in_library(|| called_back(|| in_library(|| called_back(fail))));
        assert!(panic::catch_unwind(in_callback).is_err());
        let file = FileSplit::new("a", 0, 0, 0);
        assert!(panic::catch_unwind(AssertUnwindSafe(|| named(&file, fail))).is_err());
    }
}
