//! Messages for tasks that run in other processes.
//!
//! The job sends each stage a [`spec`]. A worker loads the step from it, runs the same task code as
//! a local run, and returns an [`outcome`], which the job then [checks](merge) and commits. Both
//! ends are the same binary, so these messages have no version.

pub(super) mod merge;
pub(crate) mod outcome;
pub(crate) mod share;
pub(super) mod shipment;
pub(crate) mod spec;

pub(crate) fn to_json(message: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(message).expect("the keys of every message are strings")
}
