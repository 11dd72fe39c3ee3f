//! Input, as Hadoop's `FileInputFormat` does it: [`list`] the files, [`plan`] their splits, and
//! read each split with the [`format`]'s `RecordReader`.

pub(crate) mod byte_stream;
pub(crate) mod bzip2_blocks;
mod columns;
pub(crate) mod decompress;
pub(crate) mod filter;
pub(crate) mod footers;
pub(crate) mod format;
pub(crate) mod frame;
pub(crate) mod glob;
pub(crate) mod json;
pub(crate) mod library_panic;
mod line_number;
pub(crate) mod list;
pub(crate) mod members;
mod option_checks;
pub(crate) mod option_values;
pub(crate) mod options;
pub(crate) mod pack;
pub(crate) mod plan;
mod pruning;
pub(crate) mod read_ahead;
pub(crate) mod record;
pub mod row;
pub(crate) mod row_plan;
pub(crate) mod signature;
pub(crate) mod spark_calendar;
pub(crate) mod split;
pub(crate) mod spread;
pub(crate) mod table;
#[cfg(test)]
mod tests;
pub mod window;

pub use crate::archive::{ArchiveCursor, Member};
pub use crate::format::text::default_format;
pub use crate::format::typed::typed_format;
pub use byte_stream::ByteStream;
pub(crate) use columns::EmptyTable;
pub use filter::{PathFilter, is_hidden};
pub use format::{FileFormat, RecordReader, Spreading};
pub use glob::MARKS as GLOB_MARKS;
pub use line_number::LineCounter;
pub use list::{is_table, list, roots};
pub use options::{FLAGS, InputOptions};
pub use pack::join_packs;
pub use plan::Placement;
pub use row_plan::RowPlan;
pub use split::cut;
pub use split::{CombineFileSplit, FileSplit, InputSplit};
pub use spread::{Piece, Spread};
