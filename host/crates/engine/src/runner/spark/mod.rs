//! Runs tasks on Apache Spark, which schedules them, retries them and carries their shuffle.
//!
//! ```text
//! dispatch ──link──► driver.py ══Spark══► driver.py on an executor ──pipe──► worker
//! ```
//!
//! Under `--jail`, both ends leave guests and parsers to [a jailed child](crate::worker::remote).

mod dispatch;
mod link;
mod locality;
mod options;
mod pipe;
mod returned;
mod submit;
mod worker;
mod yarn;

pub(crate) use options::{FLAGS, SparkOptions};
pub use worker::serve_spark_task;

use mrhost_core::error::{Error, Result};

use super::RunnerKind;
use crate::context::JobContext;
use crate::plan::Options;

pub(super) const KIND: RunnerKind = RunnerKind {
    is_remote: true,
    plans_tasks: false,
    check,
    start: |context, options, scratch| {
        let folder = scratch.join("spark");
        Ok(Box::new(link::Spark::submit(
            context,
            &options.spark,
            binary(context)?,
            &folder,
        )?))
    },
};

fn check(context: &JobContext<'_>, options: &Options) -> Result<()> {
    options.spark.check()?;
    if context.job.input_format.is_some() || context.job.output_format.is_some() {
        return Err(Error::usage(
            "Spark's executors cannot run a program's own input or output format",
        ));
    }
    if options.job.resume && options.job.steps_dir.is_none() && options.output.folder.is_some() {
        return Err(Error::usage("--resume on Spark needs --steps-dir")
            .with_help("name a folder that the executors share"));
    }
    binary(context)?;
    match options.limits.is_jailed {
        true => (crate::worker::KIND.check)(context, options),
        false => Ok(()),
    }
}

/// Returns the mrhost binary that executors run.
fn binary<'a>(context: &JobContext<'a>) -> Result<&'a std::path::Path> {
    let missing =
        || Error::usage("the Spark runner needs the mrhost binary, from Job::compile_with");
    context.job.compiler.as_deref().ok_or_else(missing)
}
