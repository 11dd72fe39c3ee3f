//! Record writers, one file per format, and the committer that makes their work appear at once.
//!
//! Each task writes through an [`Attempt`], whose files nobody else sees. A finished attempt is
//! committed into the job's staging place, and the [`Committer`] publishes that when every task
//! has succeeded.

pub(crate) mod attempt;
pub(crate) mod chunked;
pub(crate) mod committer;
pub(crate) mod fit;
pub(crate) mod format;
pub(crate) mod handover;
pub(crate) mod inference;
pub(crate) mod layout;
pub(crate) mod named;
pub(crate) mod named_tuples;
pub mod one_file;
pub(crate) mod options;
pub(crate) mod partitioned;
pub(crate) mod relay;
pub(crate) mod skipped;
pub(crate) mod spool;
pub(crate) mod staging;
pub(crate) mod stdout;
pub(crate) mod stream;
pub(crate) mod table;
#[cfg(test)]
pub(crate) mod tests;
pub(crate) mod update;

use std::io::{self, Write};
use std::path::Path;

pub use attempt::{Attempt, FinishedAttempt, Phase, TaskId};
pub use committer::{Committer, Setup};
pub use format::Encoder;
pub use handover::{Adopted, Handover};
pub use inference::{WrittenTypes, unify};
pub use options::{FLAGS, OutputOptions};
pub use relay::{OutputRelay, RelayedAttempt};
pub use skipped::FILE_NAME as SKIPPED_FILE;
pub use stream::lines;
pub use update::{Changes, Update};

use mrhost_batch::Batch;
use mrhost_core::error::{Error, Result};
use mrhost_core::threads::lock;

/// Turns records into the bytes of a file. The job names, compresses and commits the files.
pub trait OutputFormat: Send + Sync {
    /// Returns what follows `part-r-00000` in a file's name, with the dot.
    fn extension(&self) -> &str {
        ""
    }

    /// Starts one part file or named output.
    ///
    /// `out` is buffered. If writing to it fails, the task fails with that fault and the file's
    /// path, whatever the writer makes of the error.
    fn open(&self, out: Box<dyn Write + Send>) -> Result<Box<dyn RecordWriter>>;
}

/// Writes one file. If its task fails it is dropped unfinished, and the file is discarded.
pub trait RecordWriter: Send {
    /// Writes records, in order. The types of one batch unify with those of the next.
    fn write(&mut self, batch: &Batch) -> Result<()>;

    /// Writes whatever is left. A file with no records is finished too.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// Wraps a writer's I/O error. [`stream::RecordFile`] replaces it with one that names the path.
pub(crate) fn write_failed(error: io::Error) -> Error {
    Error::io("write", Path::new("the output"), &error)
}
