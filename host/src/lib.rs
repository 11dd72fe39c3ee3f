//! MapReduce with Hadoop's semantics, for code that you need not trust.

mod batch;
mod codec;
mod error;
mod escape;
mod flag;
mod input;
mod output;
mod scratch;
mod sequence;
#[cfg(test)]
mod testing;
mod typed_file;

pub use batch::{Batch, Column, Field, Kind, Strings};
pub use error::{Error, ErrorKind, Position, Result};
pub use input::{CombineFileSplit, FileSplit, InputFormat, InputSplit, PathFilter, RecordReader};
pub use output::{OutputFormat, RecordWriter};
