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

pub use mrhost_batch::Strings;
pub use mrhost_core::cancel::Cancel;
pub use mrhost_core::error::{Error, ErrorKind, Position, Result};
pub use mrhost_core::event::Event;
pub use mrhost_engine::Job;
pub use mrhost_engine::library::{
    Batch, Column, Field, InputFormat, Kind, OutputFormat, RecordReader, RecordWriter, text_format,
};
pub use mrhost_engine::report::Report;
pub use mrhost_io::input::{CombineFileSplit, FileSplit, InputSplit, PathFilter};
pub use mrhost_sandbox::Inspection;
