//! The checks that the fuzzers run on the host's parsers of untrusted bytes.

mod allocator;
pub mod targets;
