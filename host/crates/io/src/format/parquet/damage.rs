//! Turns whatever the Parquet library does on a damaged file into an error that names it.

use std::io;

use mrhost_core::error::{Error, Result};
use parquet::errors::ParquetError;

use crate::input::library_panic;
pub(super) use crate::input::library_panic::called_back;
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

/// Runs a call into the library, which panics on some kinds of damage.
pub(super) fn in_library<T>(call: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    library_panic::catch(call).unwrap_or_else(|| Err(damaged(library_panic::CAUSE)))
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
    use std::panic::{self, AssertUnwindSafe};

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
