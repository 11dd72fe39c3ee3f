//! Runs a step's tasks in other processes, which Spark starts.
//!
//! [`dispatch`] sends each stage a [`brief`]. A [`worker`] loads the step from it, runs the task
//! code of a local run, and returns an [`outcome`]. Both ends are the same binary, so these
//! messages have no version.

mod brief;
mod dispatch;
mod outcome;
mod worker;

pub use worker::serve_spark_task;
