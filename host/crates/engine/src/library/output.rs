//! A program's own output format, under Hadoop's names.

use std::io::Write;

use mrhost_batch as own;
use mrhost_core::error::{Error, Result};
use mrhost_io::output;

use super::{Batch, Column, Kind};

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
    /// Writes records, in order. All the batches of a file have the same types.
    /// A field that may be null, or of a type that [`Kind`] lacks, comes as printed text.
    fn write(&mut self, batch: &Batch) -> Result<()>;

    /// Writes whatever is left. A file with no records is finished too.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// A program's format, as the crate sees it.
pub struct CustomOutput<T>(pub T);

impl<T: OutputFormat> output::OutputFormat for CustomOutput<T> {
    fn extension(&self) -> &str {
        self.0.extension()
    }

    fn open(&self, out: Box<dyn Write + Send>) -> Result<Box<dyn output::RecordWriter>> {
        Ok(Box::new(CustomWriter {
            writer: self.0.open(out)?,
            kinds: None,
        }))
    }
}

struct CustomWriter {
    writer: Box<dyn RecordWriter>,
    /// These are the types of the keys and the values of the first batch.
    kinds: Option<[Vec<Kind>; 2]>,
}

impl output::RecordWriter for CustomWriter {
    fn write(&mut self, own: &own::Batch) -> Result<()> {
        if own.len == 0 {
            return Ok(());
        }
        let batch = Batch::copy_of(own);
        let kinds =
            [&batch.keys, &batch.values].map(|columns| columns.iter().map(Column::kind).collect());
        if *self.kinds.get_or_insert_with(|| kinds.clone()) != kinds {
            let message = "a custom output format cannot take records whose types change";
            return Err(
                Error::data(message).with_help("write no null where earlier records had a number")
            );
        }
        self.writer.write(&batch)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.writer.finish()
    }
}
