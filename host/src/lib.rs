//! MapReduce with Hadoop's semantics, for code that you need not trust.

mod batch;
mod error;
mod escape;
mod flag;
mod input;
#[cfg(test)]
mod testing;

pub use batch::{Batch, Column, Field, Kind, Strings};
pub use error::{Error, ErrorKind, Position, Result};
pub use input::{CombineFileSplit, FileSplit, InputFormat, InputSplit, PathFilter, RecordReader};
