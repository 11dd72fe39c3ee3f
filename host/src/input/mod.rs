//! Input, as Hadoop's `FileInputFormat` does it: [`list`] the files, [`plan`] their splits, and
//! read each split with the [`format`]'s `RecordReader`.

mod archive;
mod avro;
mod byte_stream;
mod bzip2_blocks;
mod csv;
mod decompress;
mod delimiter;
mod filter;
mod fixed_length;
mod format;
mod formats;
mod frame;
mod glob;
mod json;
mod jsonl;
mod key_value;
mod list;
mod members;
mod n_line;
mod option_values;
mod options;
mod parquet;
mod pipe;
mod plan;
mod read_ahead;
mod record;
mod row;
mod row_plan;
mod sequence;
mod signature;
mod source;
mod split;
mod spread;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod typed;
mod whole_file;

pub(crate) use archive::{ArchiveCursor, Member};
pub(crate) use byte_stream::ByteStream;
pub use filter::PathFilter;
pub(crate) use format::{FileFormat, RecordReader, Spreading};
pub(crate) use formats::{default_format, format};
pub(crate) use glob::MARKS as GLOB_MARKS;
pub(crate) use list::{list, list_input, roots};
pub(crate) use options::{FLAGS, InputOptions};
pub(crate) use pipe::Pipe;
pub(crate) use plan::plan;
pub(crate) use row_plan::RowPlan;
pub(crate) use split::cut;
pub use split::{CombineFileSplit, FileSplit, InputSplit};
pub(crate) use spread::{Piece, Spread};
pub(crate) use typed::typed_format;
