//! The formats of files, each with its reader and its writer.

pub mod arrow;
pub mod avro;
pub mod csv;
pub mod jsonl;
pub mod parquet;
pub mod sequence;
pub(crate) mod spreadsheet;
pub mod text;
pub(crate) mod typed;
pub(crate) mod whole_file;
