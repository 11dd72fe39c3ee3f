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
//!
//! Records come in a [`Batch`], which converts to and from Arrow's [`RecordBatch`]. This output
//! format keeps the results in memory, as Arrow, and leaves the part files empty:
//!
//! ```
//! use std::io::Write;
//! use std::sync::mpsc::{self, Sender};
//!
//! use mrhost::{Batch, OutputFormat, RecordBatch, RecordWriter, Result};
//!
//! #[derive(Clone)]
//! struct Collect(Sender<RecordBatch>);
//!
//! impl OutputFormat for Collect {
//!     fn open(&self, _: Box<dyn Write + Send>) -> Result<Box<dyn RecordWriter>> {
//!         Ok(Box::new(self.clone()))
//!     }
//! }
//!
//! impl RecordWriter for Collect {
//!     fn write(&mut self, batch: &Batch) -> Result<()> {
//!         self.0.send(mrhost::to_record_batch(batch)?).expect("the receiver outlives the job");
//!         Ok(())
//!     }
//!
//!     fn finish(self: Box<Self>) -> Result<()> {
//!         Ok(())
//!     }
//! }
//!
//! # let folder = tempfile::tempdir()?;
//! # let (days, output) = (folder.path().join("days.csv"), folder.path().join("out"));
//! std::fs::write(&days, "day\n2026-03-01\n")?;
//! let (sender, tables) = mpsc::channel();
//! mrhost::Job::new()
//!     .input(&days)
//!     .set("input-format", "csv")
//!     .set("input-schema", "day:date")
//!     .set("reducers", 0)
//!     .output_format(Collect(sender))
//!     .output(&output)
//!     .run()?;
//! let table = tables.recv()?;
//! assert_eq!(table["day"].data_type().to_string(), "Date32");
//! assert_eq!(mrhost::from_record_batch(&table)?.len, 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use mrhost_batch::{
    Batch, Column, DataType, DecimalType, Field, List, Map, Names, Optional, Presence, Strings,
    Struct, StructField,
};
pub use mrhost_core::cancel::Cancel;
pub use mrhost_core::error::{Error, ErrorKind, Position, Result};
pub use mrhost_core::event::Event;
pub use mrhost_engine::Job;
pub use mrhost_engine::library::{InputFormat, RecordReader, text_format};
pub use mrhost_engine::report::Report;
pub use mrhost_io::format::arrow::{RecordBatch, from_record_batch, to_record_batch};
pub use mrhost_io::input::{CombineFileSplit, FileSplit, InputSplit, PathFilter};
pub use mrhost_io::output::{OutputFormat, RecordWriter};
pub use mrhost_sandbox::Inspection;
