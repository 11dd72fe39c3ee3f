//! Runs guests and parsers in a child process, for `--jail` and `--max-memory`.
//!
//! The parent lists files, compiles, holds every credential and commits. A worker gets one
//! [`Assignment`](messages::Assignment): a driver to ask, a step of a Python build, a
//! [question about an input](inquiry), a step of the job with all its rounds, or
//! [a part of a step](remote) on a cluster. It then makes requests, each of which the parent
//! [checks](broker).

mod broker;
mod child;
mod connection;
mod inquiry;
mod messages;
mod open_files;
mod parent;
mod process;
pub(crate) mod remote;
mod runner;
mod step;
#[cfg(test)]
mod tests;

use std::io;
use std::path::Path;

pub use child::serve_worker;
pub(crate) use inquiry::with_jail;
use mrhost_core::error::{Error, Result};
use mrhost_core::threads::lock;
use mrhost_sandbox::bundle::Files;
use mrhost_sandbox::{Guest, InstanceSpec};
pub(crate) use runner::KIND;

use super::Job;
use super::plan::Options;
use super::runner::RunnerKind;
use messages::{Answer, Done, Request, Work};
use process::{Handler, Reply};

const NEEDS_BINARY: &str = "--jail needs the mrhost binary, from Job::compile_with";

/// Whether the job's tasks are to run in a worker. Only a process can be killed as it passes
/// `--max-memory`. Where there can be no worker, that limit is left to sampling.
pub(crate) fn is_wanted(job: &Job, options: &Options) -> bool {
    let can_watch =
        cfg!(target_os = "linux") && !options.runner.is_remote && refusal(job).is_none();
    options.limits.is_jailed || (options.costs.memory.is_some() && can_watch)
}

/// Returns the job's runner. A remote one starts the workers itself, first for the planning.
pub(crate) fn runner_of(job: &Job, options: &Options) -> RunnerKind {
    match (is_wanted(job, options), options.runner.is_remote) {
        (false, _) => options.runner,
        (true, false) => KIND,
        (true, true) => RunnerKind {
            plans_tasks: true,
            ..options.runner
        },
    }
}

fn refusal(job: &Job) -> Option<&'static str> {
    if job.input_format.is_some() || job.output_format.is_some() || job.path_filter.is_some() {
        Some("--jail cannot run a program's own format or path filter")
    } else {
        (job.compiler.is_none()).then_some(NEEDS_BINARY)
    }
}

/// Takes no request beside those that every worker may make.
struct NoFiles;

impl Handler for NoFiles {
    fn handle(&self, _: Request, _: Vec<u8>) -> Result<Reply> {
        Err(process::broke_protocol("it asked for a file"))
    }
}

/// Runs the driver of `guest` in a worker, and returns its settings for the caller to check.
pub(crate) fn ask_driver(guest: &Guest, spec: &InstanceSpec) -> Result<Vec<(String, String)>> {
    let work = Work::Driver {
        config: spec.config.to_vec(),
    };
    match process::run_guest(guest, work, spec.side_files.as_deref(), &NoFiles)? {
        Done::Driver(settings, facts) => {
            guest.sandbox().dependencies().add_all(facts);
            Ok(settings)
        }
        _ => Err(process::broke_protocol("it did other work")),
    }
}

/// Gathers the files that a worker makes, as in a step of a Python build.
#[derive(Default)]
struct Made(std::sync::Mutex<(Files, usize)>);

impl Made {
    fn into_files(self) -> Files {
        std::mem::take(&mut lock(&self.0).0)
    }
}

impl Handler for Made {
    fn handle(&self, request: Request, mut bytes: Vec<u8>) -> Result<Reply> {
        /// These 2.5 GiB are the sum of the step's own limits on its output and its memory.
        const MAX_BYTES: usize = 2560 << 20;
        let (Request::Made(path), (files, total)) = (request, &mut *lock(&self.0)) else {
            return Err(process::broke_protocol("it asked for a file"));
        };
        *total += path.len() + bytes.len() + 64;
        if *total > MAX_BYTES {
            return Err(Error::io(
                "hold",
                Path::new("a worker's files"),
                &io::ErrorKind::FileTooLarge.into(),
            ));
        }
        files.entry(path).or_default().append(&mut bytes);
        Ok(Answer::Nothing.into())
    }
}

/// Runs a step of a Python build, in a worker if the job uses workers.
pub(crate) fn prepare(guest: &Guest, step: &str, argument: &str) -> Result<Files> {
    if !guest.sandbox().limits().uses_workers {
        return child::prepare(guest, step, argument);
    }
    let (made, work) = (
        Made::default(),
        Work::Prepare {
            step: step.into(),
            argument: argument.into(),
        },
    );
    process::run_guest(guest, work, None, &made)?;
    Ok(made.into_files())
}
