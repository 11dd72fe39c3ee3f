//! Where files are.

pub(crate) mod s3;
