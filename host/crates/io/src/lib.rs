//! Reads a job's input and writes its output, in every format.
//!
//! A [`source`] is an input at one version, [`input`] lists, splits and decodes files, and [`output`]
//! commits what tasks wrote. Each folder of `format` holds one format's reader and writer.

pub mod archive;
pub mod codec;
mod database;
pub mod filter;
pub mod format;
pub mod input;
pub mod output;
pub mod source;
