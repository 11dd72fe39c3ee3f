//! The process that runs one of Spark's tasks.

use std::path::Path;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::{env, fs, mem};

use super::brief::{Order, StageSpec};
use super::outcome::{Failure, Outcome, Types};
use crate::job::Job;
use crate::job::plan::{Input, LoadedStep};
use crate::job::report::Recorder;
use crate::job::runner::spark::{self, Invocation, Kind, Reply};
use crate::job::task::feed::MapTask;
use crate::job::task::{Context, map, reduce};
use crate::output::Committer;
use crate::shuffle::{Shuffle, Sorted};
use crate::support::error::{ErrorKind, OrCannot, Result};
use crate::support::event::Event;
use crate::support::scratch::ScratchDir;
use crate::support::threads::lock;

/// Runs a task and gives the exit code, if Spark started this process for one.
pub fn serve_spark_task() -> Option<ExitCode> {
    let invocation = Invocation::of_this_process()?;
    let (recorder, outcome) = (Recorder::start(), Arc::new(Mutex::new(Outcome::default())));
    let mut partitions = 0;
    let ended = read_brief(&invocation.brief).and_then(|brief| {
        partitions = brief.partitions;
        let worker = Worker {
            invocation: &invocation,
            brief: &brief,
            recorder: &recorder,
            outcome: &outcome,
        };
        worker.run()
    });
    let replied = match ended {
        // Another executor may have the disk space, or reach the server.
        Err(error) if matches!(error.kind(), ErrorKind::Io | ErrorKind::Interrupted) => {
            spark::reply(Reply::Retry, &to_json(&Failure::of(&error)))
        }
        ended => {
            let mut outcome = mem::take(&mut *lock(&outcome));
            let name = invocation.brief.file_name().unwrap_or_default();
            (outcome.brief, outcome.index) = (name.to_string_lossy().into(), invocation.index);
            (outcome.tasks, outcome.seconds) = (recorder.take_tasks(), recorder.seconds());
            (outcome.tasks.iter_mut()).for_each(|it| it.attempts += invocation.earlier_attempts);
            outcome.failure = ended.as_ref().err().map(Failure::of);
            // Spark takes this task for a success, so no reducer must take its output for whole.
            let spoils = ended.is_err() && invocation.kind == Kind::Map;
            (0..if spoils { partitions } else { 0 })
                .try_for_each(|partition| spark::reply(Reply::MapOutputBlock(partition), b""))
                .and_then(|()| spark::reply(Reply::Outcome, &to_json(&outcome)))
        }
    };
    Some(replied.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

fn read_brief(path: &Path) -> Result<StageSpec> {
    let text = fs::read(path).or_cannot("read", path)?;
    serde_json::from_slice(&text).or_cannot("read", path)
}

pub(super) fn to_json(message: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(message).expect("the keys of every message are strings")
}

struct Worker<'a> {
    invocation: &'a Invocation,
    brief: &'a StageSpec,
    recorder: &'a Recorder,
    outcome: &'a Arc<Mutex<Outcome>>,
}

impl Worker<'_> {
    fn run(&self) -> Result<()> {
        let outcome = Arc::clone(self.outcome);
        let binary = env::current_exe().or_cannot("find", Path::new("mrhost"))?;
        let job = Job::new()
            .compile_with(binary)
            .on_event(move |event| match event {
                Event::Log { line } => lock(&outcome).log.push(line.into()),
                Event::Warning { message } => lock(&outcome).warnings.push(message.into()),
                _ => {}
            });
        let inputs = spark::inputs(&job.cancel)?;
        let StageSpec { step, .. } = self.brief;
        let scratch = ScratchDir::create(&step.temp_dir())?;
        let shipped = self.invocation.brief.parent().unwrap_or(Path::new(""));
        let loaded = step.load(&job, shipped, scratch.path())?;
        let output = &loaded.step.options.output;
        let committer = Committer::delegate(
            &(if self.brief.is_last {
                output.clone()
            } else {
                output.typed(scratch.path().into())
            }),
            self.brief.workspace.clone(),
            scratch.path().into(),
        )?;
        let context = Context::new(
            &loaded,
            String::new(),
            Arc::clone(&committer),
            &job.cancel,
            job.observer(),
            self.recorder,
        );
        match self.invocation.kind {
            Kind::Reduce => self.reduce(&context, scratch.path(), inputs)?,
            _ => self.map(&context, scratch.path(), inputs)?,
        }
        if self.invocation.kind != Kind::Sample {
            self.sum_up(context, &loaded, &committer)?;
        }
        Ok(())
    }

    fn map(
        &self,
        context: &Context<'_>,
        scratch: &Path,
        inputs: impl Iterator<Item = Result<Vec<u8>>>,
    ) -> Result<()> {
        let mut orders: Vec<Order> = Vec::new();
        for input in inputs {
            let read = serde_json::from_slice::<Vec<_>>(&input?);
            orders.append(&mut read.or_cannot("read from", Path::new("Spark"))?);
        }
        let input = |order: &Order| {
            let source = &context.loaded.step.sources[order.source];
            Input::of_split(source, order.split(), order.aliases().collect())
        };
        let inputs = orders.iter().map(input).collect::<Result<Vec<_>>>()?;
        let tasks: Vec<_> = (orders.iter().zip(&inputs))
            .map(|(order, input)| MapTask {
                index: order.index,
                source: order.source,
                input,
                split: &input.splits[0],
                limit: order.limit,
            })
            .collect();
        context.on_threads(scratch, self.brief.partitions, |shuffle| {
            let collected = map::run(context, &tasks, self.brief.map_tasks, shuffle)?;
            let Some(shuffle) = shuffle else {
                return Ok(());
            };
            if self.invocation.kind == Kind::Sample {
                lock(self.outcome).sample = Some(shuffle.take_sample().up_to(self.brief.cutoff));
                return Ok(());
            }
            lock(self.outcome).shuffled_types = shuffle.schema().map(Types::of);
            let sorted = Sorted::with_bounds(shuffle, collected, self.brief.bounds.clone())?;
            context.count("SPILLED_RECORDS", sorted.spilled_records);
            sorted.send(self.invocation.index as u32, |partition, parcel| {
                spark::reply(Reply::MapOutputBlock(partition), parcel)
            })
        })
    }

    fn reduce(
        &self,
        context: &Context<'_>,
        scratch: &Path,
        parcels: impl Iterator<Item = Result<Vec<u8>>> + Send,
    ) -> Result<()> {
        (context.loaded.sandbox).credit_input(self.brief.mapped_bytes as usize);
        let types = self.brief.types.as_ref().map(Types::empty_batch);
        context.on_threads(scratch, 1, |shuffle: Option<&Arc<Shuffle>>| {
            let shuffle = shuffle.expect("there is a partition");
            let sorted = Sorted::receive(shuffle, types.as_ref(), parcels)?;
            let index = self.invocation.index;
            reduce::run(context, sorted, index..index + 1)
        })
    }

    fn sum_up(
        &self,
        context: Context<'_>,
        loaded: &LoadedStep,
        committer: &Committer,
    ) -> Result<()> {
        let outcome = &mut *lock(self.outcome);
        outcome.main_types = context.types.main.schema().map(Types::of);
        outcome.named_types = (lock(&context.types.named).iter())
            .filter_map(|(name, types)| Some((name.clone(), Types::of(types.schema()?))))
            .collect();
        outcome.usage = loaded.sandbox.usage();
        outcome.usage.input_bytes -= self.brief.mapped_bytes;
        outcome.counters = context.into_counters();
        outcome.fsync_seconds = committer.fsync_time().as_secs_f64();
        outcome.output = committer.hand_over()?;
        Ok(())
    }
}
