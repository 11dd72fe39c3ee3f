//! MapReduce with Hadoop's semantics, for code that you need not trust.
//!
//! A [`Job`] takes the settings of `mrhost run`, and runs WebAssembly mappers and reducers in a
//! sandbox. A program can bring its own [`PathFilter`], [`InputFormat`] or [`OutputFormat`].
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! # let (sales, totals) = (folder.path().join("sales.tsv"), folder.path().join("totals"));
//! std::fs::write(&sales, "pear\t2\nfig\t1\npear\t5\n")?;
//! let report = mrhost::Job::new()
//!     .input(&sales)
//!     .set("input-format", "key-value")
//!     .reducer("sum")
//!     .output(&totals)
//!     .run()?;
//! assert_eq!(report.counter("mrhost", "MAP_INPUT_RECORDS"), Some(3));
//! assert_eq!(std::fs::read(totals.join("part-r-00000"))?, b"fig\t1\npear\t7\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod batch;
mod cancel;
mod codec;
mod counters;
mod error;
mod escape;
mod event;
mod flag;
mod input;
mod job;
mod machine;
mod output;
mod report;
mod retry;
mod s3;
mod sandbox;
mod scratch;
mod sequence;
mod shuffle;
mod spark;
#[cfg(test)]
mod testing;
mod threads;
mod typed_file;

pub use batch::{Batch, Column, Field, Kind, Strings};
pub use cancel::Cancel;
pub use error::{Error, ErrorKind, Position, Result};
pub use event::Event;
pub use input::{
    CombineFileSplit, FileSplit, InputFormat, InputSplit, PathFilter, RecordReader, text_format,
};
pub use job::Job;
pub use output::{OutputFormat, RecordWriter};
pub use report::Report;
pub use sandbox::Inspection;

/// For the `mrhost` binary alone. Any release may change it.
#[doc(hidden)]
pub mod internal {
    pub use crate::escape::line as escape;
    pub use crate::job::{FlagHelp, flags, serve_spark_task};
    pub use crate::report::thousands;
    pub use crate::sandbox::compiler::serve_compiler;
}
