//! Where tasks run.

pub(crate) mod spark;
