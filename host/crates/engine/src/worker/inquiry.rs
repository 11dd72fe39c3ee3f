//! Has a jailed worker answer a question about an input, such as which files a table's log names.

use mrhost_core::error::{Error, Result};
use mrhost_io::source::{Evidence, Inquiry, Jail};

use super::messages::{Answer, Request, Work};
use super::open_files::OpenFiles;
use super::process::{Handler, Reply, Worker};
use super::{Made, NEEDS_BINARY};
use crate::context::JobContext;
use crate::plan::Options;

/// A remote store's files are read this many at a time.
const CONNECTIONS: usize = 8;

/// Calls `open` with the jail that is to parse the input, if the job has one.
pub(crate) fn with_jail<T>(
    context: &JobContext<'_>,
    options: &Options,
    open: impl FnOnce(Option<Jail<'_>>) -> T,
) -> T {
    let jail = |inquiry: Inquiry, evidence: Evidence<'_>| {
        let program = context.job.compiler.as_deref();
        let program = program.ok_or_else(|| Error::usage(NEEDS_BINARY))?;
        let worker = Worker {
            connections: CONNECTIONS,
            ..Worker::without_guests(program, context, options)
        };
        let witness = Witness {
            evidence,
            files: OpenFiles::new(CONNECTIONS),
            answer: Made::default(),
        };
        worker.start(Work::Inquiry(inquiry.into()), &witness)?;
        Ok((witness.answer.into_files().into_values().next()).unwrap_or_default())
    };
    open(options.limits.is_jailed.then_some(&jail))
}

struct Witness<'a> {
    evidence: Evidence<'a>,
    files: OpenFiles,
    answer: Made,
}

impl Handler for Witness<'_> {
    fn handle(&self, request: Request, bytes: Vec<u8>) -> Result<Reply> {
        match request {
            Request::Version(path) => {
                Ok(Answer::Version((self.evidence)(path.as_ref())?.version.clone()).into())
            }
            Request::Open { path, horizon } => {
                self.files.open(&(self.evidence)(path.as_ref())?, horizon)
            }
            Request::Read {
                file,
                offset,
                length,
            } => self.files.read(file, offset, length),
            Request::CloseInput(file) => {
                self.files.close(file);
                Ok(Answer::Nothing.into())
            }
            request => self.answer.handle(request, bytes),
        }
    }
}
