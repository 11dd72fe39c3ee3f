//! Has Spark run a step's stages, and commits the first good attempt of each of their tasks.

use std::fs;
use std::path::Path;

use mrhost_core::error::{Error, ErrorKind, OrCannot, Result};
use mrhost_core::event::Event;
use mrhost_io::output::Phase;
use mrhost_shuffle::Sample;

use super::link::{Spark, Stage, StageError, StageKind};
use super::locality::{self, Bundle, LEAST_TASK_BYTES, Racks};
use super::returned;
use crate::coordinator::Coordinator;
use crate::pipeline;
use crate::plan::RoleImpl;
use crate::runner::Runner;
use crate::runner::remote::merge::OutcomeMerger;
use crate::runner::remote::outcome::{ErrorRecord, RemoteOutcome};
use crate::runner::remote::shipment::Shipment;
use crate::runner::remote::spec::{MapTaskSpec, StageSpec};
use crate::runner::remote::to_json;
use crate::task::MapTask;
use crate::worker::remote::plan_in_jail;

/// Splits below the split size share a task, up to this many bytes.
const MOST_TASK_BYTES: u64 = 64 << 20;
/// Sampling goes in waves that grow by this factor. Later waves send only keys that can still win.
const WAVE_GROWTH: usize = 16;

impl Runner for Spark {
    fn run_step(&mut self, step: &Coordinator<'_>) -> Result<()> {
        let ended = match step.context.loaded.sandbox.limits().is_jailed {
            true => plan_and_dispatch(step, self),
            false => Dispatch::new(step, step.map_tasks, self).and_then(|it| it.run(self)),
        };
        let runs_again = || matches!(step.context.committer.types_for_second_pass(), Ok(Some(_)));
        if ended.is_err() || (step.is_last_step && !runs_again()) {
            // No straggler may still write when the output is committed or removed.
            self.stop(|late| {
                drop(parse(late).map(|outcome| outcome.output.adopt(&step.context.committer)))
            });
        }
        ended
    }

    fn finish(&mut self) {
        self.stop(|_| {});
    }
}

/// Runs a step whose tasks the job has left for a jailed worker to plan.
fn plan_and_dispatch(step: &Coordinator<'_>, spark: &mut Spark) -> Result<()> {
    let context = step.context;
    let plan = || plan_in_jail(step, &spark.folder.join("worker"));
    let planned = context.recorder.time(|timings| &mut timings.plan, plan)?;
    let tasks = planned.tasks()?;
    step.planned(tasks.len())?;
    if step.is_last_step && pipeline::is_copy(context.loaded) {
        let copied = pipeline::copied_types(context.loaded, &planned.inputs);
        let known = copied.updated_by(&context.committer.written_types());
        context.committer.add_types(&known)?;
    }
    Dispatch::new(step, &tasks, spark)?.run(spark)
}

struct Dispatch<'a> {
    step: &'a Coordinator<'a>,
    map_tasks: &'a [MapTask<'a>],
    spec: StageSpec,
    merger: OutcomeMerger<'a>,
    sample: Sample,
    racks: Racks<'a>,
}

impl<'a> Dispatch<'a> {
    fn new(
        step: &'a Coordinator<'a>,
        map_tasks: &'a [MapTask<'a>],
        spark: &mut Spark,
    ) -> Result<Self> {
        let (context, stores) = (step.context, spark.stores.clone());
        Ok(Self {
            step,
            map_tasks,
            spec: StageSpec {
                step: Shipment::send(context.loaded, &stores, &mut |hash, make| {
                    spark.ship(hash, make)
                })?,
                is_last: step.is_last_step,
                workspace: context.committer.workspace(),
                known_types: context.committer.written_types(),
                row_plans: (map_tasks.chunk_by(|a, b| a.source == b.source))
                    .map(|tasks| (tasks[0].source, tasks[0].input.row_plan.clone()))
                    .collect(),
                map_tasks: map_tasks.len(),
                partitions: step.partitions(),
                return_partitions: 0..0,
                cutoff: u64::MAX,
                mapped_bytes: 0,
                bounds: None,
                types: Vec::new(),
            },
            merger: OutcomeMerger::new(step),
            sample: Sample::new(step.partitions()),
            racks: Racks::of(map_tasks),
        })
    }

    fn run(mut self, spark: &mut Spark) -> Result<()> {
        let (context, partitions) = (self.step.context, self.spec.partitions);
        self.step.announce("starting Spark", 0);
        let cores = spark.cores(context.cancel).map_err(explain)? as u64;
        let bundles = locality::bundles(self.map_tasks, |task| self.least_tasks(task, cores));
        let map = || {
            if context.loaded.step.options.order.total_order && partitions > 0 {
                if partitions > 1 {
                    self.sample(spark, &bundles)?;
                }
                self.spec.bounds = Some(self.sample.bounds(partitions));
            }
            self.stage(spark, StageKind::Map, &bundles)
        };
        context.recorder.time(|timings| &mut timings.map, map)?;
        if partitions == 0 {
            return Ok(());
        }
        (self.spec.bounds, self.spec.types) = (None, self.merger.shuffled_types());
        self.spec.mapped_bytes = context.loaded.sandbox.usage().input_bytes;
        let reduce = || self.stage(spark, StageKind::Reduce, &[]);
        context.recorder.time(|timings| &mut timings.reduce, reduce)
    }

    fn least_tasks(&self, map_tasks: &[MapTask<'_>], cores: u64) -> u64 {
        let loaded = self.step.context.loaded;
        let sizes = loaded
            .step
            .sources
            .iter()
            .map(|source| source.options.input.split_size());
        let share = sizes.fold(MOST_TASK_BYTES, u64::min).max(LEAST_TASK_BYTES);
        let bytes: u64 = map_tasks.iter().map(MapTask::length).sum();
        let mut tasks = bytes.div_ceil(share);
        // Larger tasks combine more, which is worth it while every core still has several.
        if !matches!(loaded.roles.combiner, RoleImpl::Plain) {
            tasks = (4 * cores).clamp(tasks.div_ceil(4), tasks);
        }
        tasks.max(2 * cores)
    }

    fn sample(&mut self, spark: &mut Spark, mut bundles: &[Bundle<'_>]) -> Result<()> {
        let mut wave = 1;
        while !bundles.is_empty() {
            wave *= WAVE_GROWTH;
            let (now, later) = bundles.split_at(wave.min(bundles.len()));
            self.stage(spark, StageKind::Sample, now)?;
            (self.spec.cutoff, bundles) = (self.sample.cutoff(), later);
        }
        Ok(())
    }

    fn stage(&mut self, spark: &mut Spark, kind: StageKind, bundles: &[Bundle<'_>]) -> Result<()> {
        let (context, partitions) = (self.step.context, self.spec.partitions);
        let length = |bundle: &Bundle<'_>| bundle.iter().map(|task| task.length()).sum();
        let lengths = bundles.iter().map(length).map(Some);
        // Each entry is the progress that a task will add, or `None` once it has been counted.
        let (name, phase, mut awaited): (_, _, Vec<Option<u64>>) = match kind {
            StageKind::Sample => ("sample", None, lengths.collect()),
            StageKind::Map => ("map", Some(Phase::Map), lengths.collect()),
            StageKind::Reduce => ("reduce", Some(Phase::Reduce), vec![Some(1); partitions]),
        };
        let total = awaited.iter().flatten().sum();
        match phase {
            Some(phase) => self.step.begin_phase(phase, total),
            None => self.step.announce(name, total),
        }
        let task_spec = |bundle: &Bundle<'_>| {
            let specs = bundle
                .iter()
                .map(|task| MapTaskSpec::of(task))
                .collect::<Result<Vec<_>>>()?;
            let specs = String::from_utf8_lossy(&to_json(&specs)).into_owned();
            Ok((specs, locality::preferred_hosts(bundle)))
        };
        self.spec.return_partitions = returned::partitions(self.step, kind);
        let spec = to_json(&self.spec);
        let stage = Stage {
            kind,
            title: format!("{}{name}", self.step.label),
            spec: spark.ship(None, |path| fs::write(path, spec).or_cannot("write", path))?,
            count: awaited.len(),
            tasks: bundles.iter().map(task_spec).collect::<Result<_>>()?,
            partitions: self.spec.return_partitions.end,
            needs_credentials: self.needs_credentials(),
        };
        let mut take = |text: &str| {
            let mut outcome = parse(text)?;
            let is_of_stage = outcome.stage == stage.spec;
            let slot = awaited.get_mut(outcome.index).filter(|_| is_of_stage);
            let progress = slot.and_then(Option::take);
            if progress.is_some() && kind == StageKind::Map {
                let tasks = &bundles[outcome.index];
                (self.racks).count(tasks, &outcome.host, &mut outcome.counters);
            }
            self.take(outcome, kind, progress)
        };
        spark
            .run(&stage, context.cancel, &mut take)
            .map_err(explain)?;
        match awaited.iter().position(Option::is_some) {
            Some(index) => Err(Error::new(
                ErrorKind::Io,
                format!("Spark lost the outcome of its {name} task {index}"),
            )),
            None => self.fetch_returned(spark),
        }
    }

    fn fetch_returned(&mut self, spark: &mut Spark) -> Result<()> {
        let (step, waiting) = (self.step, self.merger.take_waiting());
        if waiting.is_empty() {
            return Ok(());
        }
        let mut repeat = |text: &str| self.merger.accept(parse(text)?, false);
        returned::receive(step, waiting, &self.spec.return_partitions, |blocks| {
            (spark.fetch(blocks, step.context.cancel, &mut repeat)).map_err(explain)
        })
    }

    fn needs_credentials(&self) -> bool {
        let mut files = self.map_tasks.iter().flat_map(|task| task.split.files());
        files.any(|file| mrhost_store::is_url(&file.path))
            || (self.spec.workspace.as_ref())
                .is_some_and(|workspace| mrhost_store::is_url(workspace.output()))
    }

    /// `progress` is None for a task that has been counted already.
    fn take(
        &mut self,
        mut outcome: RemoteOutcome,
        kind: StageKind,
        progress: Option<u64>,
    ) -> Result<()> {
        if let Some(sample) = outcome.sample.take() {
            self.sample.merge(&sample);
        }
        // Even a repeat's failure ends the job, because Spark may shuffle that attempt's output.
        self.merger
            .accept(outcome, progress.is_some() && kind != StageKind::Sample)?;
        (self.step.context.observer)(Event::Progress {
            amount: progress.unwrap_or(0),
        });
        Ok(())
    }
}

fn parse(outcome: &str) -> Result<RemoteOutcome> {
    serde_json::from_str(outcome).or_cannot("read an outcome from", Path::new("Spark"))
}

fn explain(error: StageError) -> Error {
    let failure = match error {
        StageError::Other(error) => return error,
        StageError::Retried(failure) => serde_json::from_slice::<ErrorRecord>(&failure),
    };
    let read = failure.or_cannot("read a failure from", Path::new("Spark"));
    match read.map_or_else(|error| error, ErrorRecord::into_error) {
        // An executor that was shut down must not look like the user's Ctrl-C.
        error if error.kind() == ErrorKind::Interrupted => Error::new(
            ErrorKind::Io,
            "Spark stopped a task each time that it tried it",
        ),
        error if error.help().is_none() => error.with_help(
            "this happened on an executor, which must see the same files at the same paths",
        ),
        error => error,
    }
}
