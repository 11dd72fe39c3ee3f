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
use mrhost_io::output::{self, Committer, Handover};
use mrhost_io::source::ScanPlan;
use mrhost_shuffle::{Shuffle, Sorted};
use mrhost_store::Stores;

use super::link::StageKind;
use super::pipe::{self, Invocation, Reply};
use super::{locality, returned};
use crate::Job;
use crate::context::JobContext;
use crate::plan::Input;
use crate::report::Recorder;
use crate::runner::local;
use crate::runner::remote::outcome::{ErrorRecord, RemoteOutcome, Types};
use crate::runner::remote::spec::{MapTaskSpec, StageSpec};
use crate::runner::remote::to_json;
use crate::task::{self, MapTask, Outcome, TaskContext};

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
        let inputs = pipe::inputs(&job.cancel)?;
        let StageSpec { step, .. } = self.spec;
        let job = JobContext::new(&job, &step.plan.options);
        let _watcher = Watcher::start(&job.cancel)?;
        let scratch = ScratchDir::create(&step.temp_dir())?;
        let shipped = self.invocation.spec.parent().unwrap_or(Path::new(""));
        let loaded = step.load(&job, shipped, scratch.path())?;
        let output = &loaded.step.options.output;
        let committer = Committer::delegate(
            &(if self.spec.is_last {
                output.clone()
            } else {
                output.typed(scratch.path().into())
            }),
            self.spec.workspace.clone(),
            &output::Setup {
                stores: job.stores.clone(),
                cancel: job.cancel.clone(),
                scratch: scratch.path().into(),
                inputs: [].into(),
                parts: 0,
                threads: 1,
                earlier_skipped: Vec::new(),
                known_types: self.spec.known_types.clone(),
            },
        )?;
        let context = TaskContext::new(&loaded, committer, self.recorder);
        let ran = match self.invocation.kind {
            StageKind::Reduce => self.reduce(&context, scratch.path(), inputs),
            _ => self.map(&context, &job.stores, scratch.path(), inputs),
        };
        let mut finished = mem::take(&mut *lock(&self.finished));
        lock(self.outcome).tasks = mem::take(&mut finished.tasks);
        lock(self.outcome).profile = loaded.sandbox.take_profile();
        lock(self.outcome).cpu = job.cancel.meter().cpu();
        ran?;
        if self.invocation.kind != StageKind::Sample {
            self.sum_up(&context, &job.stores, finished)?;
        }
        Ok(())
    }

    /// Keeps an outcome for the job to commit.
    fn keep(&self, mut outcome: Outcome) -> Result<()> {
        let failure = outcome.failure.take();
        lock(&self.finished).append(outcome);
        failure.map_or(Ok(()), Err)
    }

    fn map(
        &self,
        context: &TaskContext<'_>,
        stores: &Stores,
        scratch: &Path,
        inputs: impl Iterator<Item = Result<Vec<u8>>>,
    ) -> Result<()> {
        let mut specs: Vec<MapTaskSpec> = Vec::new();
        for input in inputs {
            let read = serde_json::from_slice::<Vec<_>>(&input?);
            specs.append(&mut read.or_cannot("read from", Path::new("Spark"))?);
        }
        let input = |task_spec: &MapTaskSpec| {
            let (loaded, place) = (context.loaded, task_spec.source);
            let (source, split) = task_spec.split.open(stores)?;
            let plan = ScanPlan {
                splits: vec![split],
                rows: self.spec.row_plans[&place].clone(),
            };
            let reader = loaded.roles.readers[place].as_ref();
            Input::new(source, &loaded.step.sources[place], reader, plan)
        };
        let inputs = specs.iter().map(input).collect::<Result<Vec<_>>>()?;
        let tasks: Vec<_> = (specs.iter().zip(&inputs))
            .map(|(task_spec, input)| MapTask {
                index: task_spec.index,
                split_index: task_spec.split_index,
                source: task_spec.source,
                piece: task_spec.piece,
                input,
                split: &input.splits[0],
                limit: task_spec.limit,
                sample: task_spec.sample.clone().map(Arc::new),
            })
            .collect();
        // Reducers order values by their sender, so only neighbours may share a buffer.
        let mut runs = tasks.chunk_by(|a, b| a.index + 1 == b.index);
        runs.try_for_each(|run| self.map_neighbours(context, scratch, run))
    }

    fn map_neighbours(
        &self,
        context: &TaskContext<'_>,
        scratch: &Path,
        tasks: &[MapTask<'_>],
    ) -> Result<()> {
        local::with_threads(context, scratch, self.spec.partitions, |shuffle| {
            let collected = local::map(context, tasks, self.spec.map_tasks, shuffle, &|it| {
                self.keep(it)
            })?;
            let Some(shuffle) = shuffle else {
                return Ok(());
            };
            if self.invocation.kind == StageKind::Sample {
                let sample = shuffle.take_sample().up_to(self.spec.cutoff);
                match &mut lock(self.outcome).sample {
                    Some(earlier) => earlier.merge(&sample),
                    none => *none = Some(sample),
                }
                return Ok(());
            }
            let sorted = Sorted::with_bounds(shuffle, collected, self.spec.bounds.clone())?;
            let first = tasks[0].index;
            let types = sorted.schema().map(|schema| (first, Types::of(schema)));
            lock(self.outcome).shuffled_types.extend(types);
            lock(&self.finished)
                .counters
                .add_host("SPILLED_RECORDS", sorted.spilled_records);
            sorted.send(first as u32, |partition, block| {
                pipe::reply(Reply::Block(partition), block)
            })
        })
    }

    fn reduce(
        &self,
        context: &TaskContext<'_>,
        scratch: &Path,
        blocks: impl Iterator<Item = Result<Vec<u8>>> + Send,
    ) -> Result<()> {
        (context.loaded.sandbox).credit_input(self.spec.mapped_bytes as usize);
        let types = self
            .spec
            .types
            .iter()
            .map(Types::schema)
            .collect::<Result<Vec<_>>>()?;
        local::with_threads(context, scratch, 1, |shuffle: Option<&Arc<Shuffle>>| {
            let shuffle = shuffle.expect("there is a partition");
            let sorted = Sorted::receive(shuffle, &types, blocks)?;
            lock(&self.finished)
                .counters
                .add_host("SPILLED_RECORDS", sorted.spilled_records);
            self.keep(task::run_reduce(
                context,
                &Arc::new(sorted),
                self.invocation.index,
                1,
            ))
        })
    }

    fn sum_up(&self, context: &TaskContext<'_>, stores: &Stores, finished: Outcome) -> Result<()> {
        let outcome = &mut *lock(self.outcome);
        outcome.written_types = context.committer.written_types();
        outcome.usage = context.loaded.sandbox.usage();
        outcome.usage.input_bytes -= self.spec.mapped_bytes;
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
