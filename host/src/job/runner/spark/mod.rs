//! Apache Spark as a carrier of tasks, which it schedules, retries and joins by a shuffle.
//!
//! ```text
//! mrhost ──link──► driver.py ══Spark══► driver.py on an executor ──pipe──► mrhost --spark-task
//! ```
//!
//! What the tasks are is the business of `job::task::remote`.

mod link;
mod options;
mod pipe;
mod submit;

pub(crate) use link::{Kind, Spark, Stage, StageError};
pub(crate) use options::{FLAGS, SparkOptions};
pub(crate) use pipe::{Invocation, Reply, inputs, reply};
