//! Runs a share of a stage in a worker. Its parent opens only that share's files for it, writes its
//! output, and passes its shuffled blocks on unread.

use std::collections::BTreeSet;
use std::iter;
use std::path::Path;
use std::sync::Mutex;

use mrhost_core::error::{Error, Result};
use mrhost_core::threads::lock;
use mrhost_io::output::WrittenTypes;
use mrhost_sandbox::Measures;
use mrhost_store::Stores;

use super::{Pieces, RemoteRequest, Role, answer_with, run_worker};
use crate::coordinator::Coordinator;
use crate::plan::LoadedStep;
use crate::report::Recorder;
use crate::runner::remote::share::{Blocks, Share, ShareRun, Summary};
use crate::runner::remote::spec::StageSpec;
use crate::runner::remote::to_json;
use crate::task::{Outcome, TaskContext};
use crate::worker::broker::Broker;
use crate::worker::messages::{Answer, Request};
use crate::worker::parent::Parent;
use crate::worker::process::{Handler, Reply, broke_protocol};
use crate::worker::step;

/// The measures come even after a failure.
type Ending = (Option<Summary>, WrittenTypes, Measures);

pub(super) fn serve(
    loaded: &LoadedStep,
    stores: &Stores,
    scratch: &Path,
    recorder: &Recorder,
    parent: &Parent,
) -> Result<()> {
    let (spec, share): (StageSpec, Share) = parent.fetch(RemoteRequest::Share)?;
    let context = TaskContext::new(loaded, spec.committer(loaded, stores, scratch)?, recorder);
    let next_block = || {
        let reply = parent.ask(Request::Remote(RemoteRequest::NextBlock), &[])?;
        Ok(matches!(reply.answer, Answer::Number(_)).then_some(reply.bytes))
    };
    let run = ShareRun {
        spec: &spec,
        share: &share,
        context: &context,
        stores,
        scratch,
        keep: &|outcome| step::forward(outcome, parent),
        send: &|partition, block| parent.send_long(RemoteRequest::Block(partition), block),
    };
    let ran = run.run(&mut iter::from_fn(|| next_block().transpose()));
    let types = context.committer.written_types();
    let ending = (ran.as_ref().ok(), types, loaded.sandbox.take_measures());
    let sent = parent.send_long(RemoteRequest::Summary, &to_json(&ending));
    ran.and(sent)
}

/// Does what [`ShareRun::run`] does, with the guests and the parsers in a worker.
pub(crate) fn run_in_jail(run: &ShareRun<'_>, blocks: Blocks<'_>) -> Result<Summary> {
    let mut files = Vec::new();
    for task in run.share.map_tasks() {
        files.append(&mut task.split.files(run.stores)?);
    }
    let awaited = Mutex::new(BTreeSet::from_iter(run.share.tasks()));
    let keep = |outcome: Outcome| {
        let mut attempts = outcome.attempts.iter();
        match attempts.all(|attempt| lock(&awaited).remove(&attempt.task)) {
            true => (run.keep)(outcome),
            false => Err(broke_protocol("it ran a task of another process")),
        }
    };
    let step = Coordinator {
        forward: Some(&keep),
        ..Coordinator::new(run.context, &[], &[], run.spec.is_last, String::new())
    };
    let scratch = run.scratch.join("worker");
    let keeper = ShareKeeper {
        run,
        step: &step,
        broker: Broker::of_files(&step, &scratch, files.iter().collect()),
        blocks: Mutex::new(blocks),
        pieces: Pieces::default(),
        ending: Mutex::default(),
    };
    keeper.broker.planned(run.spec.map_tasks)?;
    let ran = run_worker(run.context, Role::Share, &scratch, &keeper);
    let (summary, types, measures) = lock(&keeper.ending).take().unwrap_or_default();
    run.context.loaded.sandbox.add_measures(&measures);
    ran?;
    run.context.committer.add_types(&types)?;
    let summary = summary.filter(|_| lock(&awaited).is_empty());
    summary.ok_or_else(|| broke_protocol("it did other work"))
}

struct ShareKeeper<'a, 'b> {
    run: &'a ShareRun<'a>,
    step: &'a Coordinator<'a>,
    broker: Broker<'a>,
    blocks: Mutex<Blocks<'b>>,
    pieces: Pieces,
    ending: Mutex<Option<Ending>>,
}

impl ShareKeeper<'_, '_> {
    fn answer(&self, request: RemoteRequest, bytes: Vec<u8>) -> Result<Reply> {
        let ShareRun { spec, share, .. } = self.run;
        match request {
            RemoteRequest::Share => return Ok(answer_with(&(spec, share))),
            RemoteRequest::NextBlock => {
                if let Some(bytes) = lock(&self.blocks).next().transpose()? {
                    let answer = Answer::Number(bytes.len() as u64).into();
                    return Ok(Reply { bytes, ..answer });
                }
            }
            RemoteRequest::Start => self.pieces.add(bytes)?,
            // The partitions after the reducers' carry what the parent itself returns to the job.
            RemoteRequest::Block(partition)
                if matches!(share, Share::Map(_)) && partition < spec.partitions =>
            {
                (self.run.send)(partition, &self.pieces.end(bytes)?)?;
            }
            RemoteRequest::Summary => *lock(&self.ending) = Some(self.pieces.parse(bytes)?),
            _ => return Err(broke_protocol("it did other work")),
        }
        Ok(Answer::Nothing.into())
    }
}

impl Handler for ShareKeeper<'_, '_> {
    fn handle(&self, request: Request, bytes: Vec<u8>) -> Result<Reply> {
        match request {
            Request::Remote(request) => self.answer(request, bytes),
            // The broker holds the sums of these to their limits.
            Request::Outcome(outcome) => {
                let (counters, warnings) = (outcome.counters.clone(), outcome.warnings.clone());
                let reply = self.broker.handle(Request::Outcome(outcome), bytes)?;
                lock(&self.step.counters).merge(&counters);
                lock(&self.step.warnings).merge(&warnings);
                Ok(reply)
            }
            request => self.broker.handle(request, bytes),
        }
    }

    fn abandon(&self, error: &Error) {
        self.broker.abandon(error);
    }
}
