//! Input, as Hadoop's `FileInputFormat` does it: [`list`] the files, [`plan`] their splits, and
//! read each split with the [`format`]'s `RecordReader`.

mod csv;
mod delimiter;
mod filter;
mod fixed_length;
mod format;
mod formats;
mod frame;
mod glob;
mod json;
mod key_value;
mod list;
mod list_objects;
mod n_line;
mod options;
mod parquet;
mod plan;
mod record;
mod sequence;
mod signature;
mod source;
mod split;
#[cfg(test)]
mod tests;
mod text;
mod typed;
mod whole_file;

pub use filter::PathFilter;
pub use format::{InputFormat, RecordReader};
pub(crate) use formats::format;
pub use formats::text_format;
pub(crate) use glob::MARKS as GLOB_MARKS;
pub(crate) use list::{InputFile, list};
pub(crate) use options::{FLAGS, InputOptions};
pub(crate) use plan::plan;
pub use split::{CombineFileSplit, FileSplit, InputSplit};
pub(crate) use typed::typed_format;
