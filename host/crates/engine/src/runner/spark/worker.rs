//! The process that runs one of Spark's tasks.

use std::path::Path;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::{env, fs, mem};

use mrhost_core::cost::Watcher;
use mrhost_core::error::{ErrorKind, OrCannot, Result};
use mrhost_core::event::OwnedEvent;
use mrhost_core::scratch::ScratchDir;
use mrhost_core::threads::lock;
use mrhost_io::output::Handover;
use mrhost_store::Stores;

use super::link::StageKind;
use super::pipe::{self, Invocation, Reply};
use super::{locality, returned};
use crate::Job;
use crate::context::JobContext;
use crate::report::Recorder;
use crate::runner::remote::outcome::{ErrorRecord, RemoteOutcome};
use crate::runner::remote::share::{Blocks, Share, ShareRun, Summary};
use crate::runner::remote::spec::StageSpec;
use crate::runner::remote::to_json;
use crate::task::{Outcome, TaskContext};
use crate::worker::remote::run_in_jail;

/// Runs a task and gives the exit code, if Spark started this process for one.
pub fn serve_spark_task() -> Option<ExitCode> {
    let invocation = Invocation::of_this_process()?;
    let (recorder, outcome) = (
        Recorder::start(),
        Arc::new(Mutex::new(RemoteOutcome::default())),
    );
    let mut partitions = 0;
    let ended = read_spec(&invocation.spec).and_then(|spec| {
        partitions = spec.partitions;
        let worker = Worker {
            invocation: &invocation,
            spec: &spec,
            recorder: &recorder,
            outcome: &outcome,
            finished: Mutex::default(),
        };
        worker.run()
    });
    let replied = match ended {
        // Another executor may have the disk space, or reach the server.
        Err(error) if matches!(error.kind(), ErrorKind::Io | ErrorKind::Interrupted) => {
            pipe::reply(Reply::Retry, &to_json(&ErrorRecord::of(&error)))
        }
        ended => {
            let mut outcome = mem::take(&mut *lock(&outcome));
            let name = invocation.spec.file_name().unwrap_or_default();
            (outcome.stage, outcome.index) = (name.to_string_lossy().into(), invocation.index);
            outcome.seconds = recorder.seconds();
            outcome.host = locality::this_host();
            (outcome.tasks.iter_mut())
                .for_each(|report| report.attempts += invocation.earlier_attempts);
            outcome.failure = ended.as_ref().err().map(ErrorRecord::of);
            // Spark takes a failed map task for a success. An empty block in each partition stops
            // reducers from taking its output for whole.
            let spoils = ended.is_err() && invocation.kind == StageKind::Map;
            (0..if spoils { partitions } else { 0 })
                .try_for_each(|partition| pipe::reply(Reply::Block(partition), b""))
                .and_then(|()| pipe::reply(Reply::Outcome, &to_json(&outcome)))
        }
    };
    Some(replied.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

fn read_spec(path: &Path) -> Result<StageSpec> {
    let text = fs::read(path).or_cannot("read", path)?;
    serde_json::from_slice(&text).or_cannot("read", path)
}

struct Worker<'a> {
    invocation: &'a Invocation,
    spec: &'a StageSpec,
    recorder: &'a Recorder,
    outcome: &'a Arc<Mutex<RemoteOutcome>>,
    /// This joins the outcomes of the tasks that have ended.
    finished: Mutex<Outcome>,
}

impl Worker<'_> {
    fn run(&self) -> Result<()> {
        let outcome = Arc::clone(self.outcome);
        let binary = env::current_exe().or_cannot("find", Path::new("mrhost"))?;
        let job = Job::new()
            .compile_with(binary)
            .on_event(move |event| lock(&outcome).events.extend(OwnedEvent::of(event)));
        let mut inputs = pipe::inputs(&job.cancel)?;
        let StageSpec { step, .. } = self.spec;
        let job = JobContext::new(&job, &step.plan.options);
        let _watcher = Watcher::start(&job.cancel)?;
        let scratch = ScratchDir::create(&step.temp_dir())?;
        let shipped = self.invocation.spec.parent().unwrap_or(Path::new(""));
        let loaded = step.load(&job, shipped, scratch.path())?;
        let committer = self.spec.committer(&loaded, &job.stores, scratch.path())?;
        let context = TaskContext::new(&loaded, committer, self.recorder);
        let share = self.share(&mut inputs)?;
        let run = ShareRun {
            spec: self.spec,
            share: &share,
            context: &context,
            stores: &job.stores,
            scratch: scratch.path(),
            keep: &|outcome| self.keep(outcome),
            send: &|partition, block| pipe::reply(Reply::Block(partition), block),
        };
        let ran = match loaded.sandbox.limits().is_jailed {
            true => run_in_jail(&run, &mut inputs),
            false => run.run(&mut inputs),
        };
        let mut finished = mem::take(&mut *lock(&self.finished));
        lock(self.outcome).tasks = mem::take(&mut finished.tasks);
        lock(self.outcome).measures = loaded.sandbox.take_measures();
        lock(self.outcome).cpu = job.cancel.meter().cpu();
        match share {
            Share::Sample(_) => lock(self.outcome).sample = ran?.sample,
            _ => self.sum_up(&context, &job.stores, finished, ran?)?,
        }
        Ok(())
    }

    /// Reads the specs of the map tasks. A reducer's inputs are its blocks, and stay unread.
    fn share(&self, inputs: Blocks<'_>) -> Result<Share> {
        let share = match self.invocation.kind {
            StageKind::Sample => Share::Sample,
            StageKind::Map => Share::Map,
            StageKind::Reduce => return Ok(Share::Reduce(self.invocation.index)),
        };
        let mut specs = Vec::new();
        for input in inputs {
            let read = serde_json::from_slice(&input?);
            specs.append(&mut read.or_cannot("read from", Path::new("Spark"))?);
        }
        Ok(share(specs))
    }

    /// Keeps an outcome for the job to commit.
    fn keep(&self, mut outcome: Outcome) -> Result<()> {
        let failure = outcome.failure.take();
        lock(&self.finished).append(outcome);
        failure.map_or(Ok(()), Err)
    }

    fn sum_up(
        &self,
        context: &TaskContext<'_>,
        stores: &Stores,
        mut finished: Outcome,
        summary: Summary,
    ) -> Result<()> {
        let outcome = &mut *lock(self.outcome);
        outcome.written_types = context.committer.written_types();
        outcome.shuffled_types = summary.shuffled_types;
        outcome.usage = summary.usage;
        if let Some(records) = summary.spilled_records {
            finished.counters.add_host("SPILLED_RECORDS", records);
        }
        outcome.counters = finished.counters;
        outcome.warnings = finished.warnings;
        outcome.fsync_seconds = stores.fsync_time().as_secs_f64();
        let partitions = self.spec.return_partitions.clone();
        let mut sender = returned::Sender::new(self.invocation.index, partitions);
        outcome.output = Handover::of(finished.attempts, |bytes| sender.write(bytes))?;
        outcome.returned = sender.finish()?;
        Ok(())
    }
}
