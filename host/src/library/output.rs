//! A program's own output format, under Hadoop's names.

use std::io::Write;

use super::Batch;
use crate::format::batch as own;
use crate::output;
use crate::support::error::Result;

/// Turns records into the bytes of a file. The job names, compresses and commits the files.
///
/// ```
/// use std::io::Write;
/// use std::path::Path;
///
/// use mrhost::{Batch, Error, OutputFormat, RecordWriter, Result};
///
/// /// Writes only the number of records.
/// struct Count;
///
/// struct CountWriter(Box<dyn Write + Send>, usize);
///
/// impl OutputFormat for Count {
///     fn open(&self, out: Box<dyn Write + Send>) -> Result<Box<dyn RecordWriter>> {
///         Ok(Box::new(CountWriter(out, 0)))
///     }
/// }
///
/// impl RecordWriter for CountWriter {
///     fn write(&mut self, batch: &Batch) -> Result<()> {
///         self.1 += batch.len;
///         Ok(())
///     }
///
///     fn finish(mut self: Box<Self>) -> Result<()> {
///         writeln!(self.0, "{}", self.1).map_err(|e| Error::io("write", Path::new("a count"), &e))
///     }
/// }
/// ```
pub trait OutputFormat: Send + Sync {
    /// What follows `part-r-00000` in a file's name, with the dot.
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
    /// Writes records, in order. All the batches of a file have the same types.
    /// A field that may be null, or of a type that [`Kind`](super::Kind) lacks, comes as printed text.
    fn write(&mut self, batch: &Batch) -> Result<()>;

    /// Writes whatever is left. A file with no records is finished too.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// A program's format or writer, as the crate sees it.
pub(crate) struct CustomOutput<T>(pub T);

impl<T: OutputFormat> output::OutputFormat for CustomOutput<T> {
    fn extension(&self) -> &str {
        self.0.extension()
    }

    fn open(&self, out: Box<dyn Write + Send>) -> Result<Box<dyn output::RecordWriter>> {
        Ok(Box::new(CustomOutput(self.0.open(out)?)))
    }
}

impl output::RecordWriter for CustomOutput<Box<dyn RecordWriter>> {
    fn write(&mut self, batch: &own::Batch) -> Result<()> {
        self.0.write(&Batch::copy_of(batch))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.0.finish()
    }
}
