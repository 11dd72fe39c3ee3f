//! Reads a job's input and writes its output, in every format.
//!
//! [`input`] lists files and plans their splits, and [`output`] commits what tasks wrote. Each
//! folder of `format` holds one format's reader and writer.

pub mod archive;
pub mod codec;
mod database;
pub mod filter;
pub mod format;
pub mod input;
pub mod output;
