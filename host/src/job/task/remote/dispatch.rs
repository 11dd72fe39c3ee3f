//! Has Spark run a step's stages, and commits the first good attempt of each of their tasks.

use std::path::Path;
use std::time::Duration;
use std::{fs, mem};

use super::brief::{Order, StageSpec};
use super::outcome::{Failure, Outcome, Types};
use super::worker::to_json;
use crate::format::batch::StageTypes;
use crate::job::plan::{PortableStep, RoleImpl};
use crate::job::report::TaskReport;
use crate::job::runner::spark::{Kind, Spark, Stage, StageError};
use crate::job::task::feed::MapTask;
use crate::job::task::{Context, map, skips};
use crate::shuffle::Sample;
use crate::store::s3;
use crate::support::counters::HOST_GROUP;
use crate::support::error::{Error, ErrorKind, OrCannot, Result};
use crate::support::event::Event;
use crate::support::threads::lock;

/// Each task costs a process, so splits below the split size, or below this, share one.
const LEAST_TASK_BYTES: u64 = 1 << 20;
const MOST_TASK_BYTES: u64 = 64 << 20;
/// Sampling goes in waves that grow by this, and later waves send only keys that can still win.
const WAVE_GROWTH: usize = 16;

impl Context<'_> {
    /// Leaves Spark running only if another step will need it.
    pub(crate) fn run_on(
        &self,
        spark: &mut Spark,
        tasks: &[MapTask<'_>],
        is_last: bool,
    ) -> Result<()> {
        let ended = Dispatch::new(self, spark, tasks, is_last).and_then(|it| it.run(spark));
        if is_last || ended.is_err() {
            // No straggler may still write when the output is committed or removed.
            spark.stop(|late| drop(parse(late).and_then(|it| self.committer.take_over(it.output))));
        }
        ended
    }
}

struct Dispatch<'a> {
    context: &'a Context<'a>,
    tasks: &'a [MapTask<'a>],
    brief: StageSpec,
    shuffled: StageTypes,
    sample: Sample,
    /// For each row of the report's timeline, when its last task ended.
    lanes: Vec<f64>,
    /// Every task may give the same ones.
    warnings: Vec<String>,
}

impl<'a> Dispatch<'a> {
    fn new(
        context: &'a Context<'a>,
        spark: &mut Spark,
        tasks: &'a [MapTask<'a>],
        is_last: bool,
    ) -> Result<Self> {
        let partitions = context.loaded.step.options.job.reducers();
        Ok(Self {
            context,
            tasks,
            brief: StageSpec {
                step: PortableStep::ship(context.loaded, spark)?,
                is_last,
                workspace: context.committer.workspace(),
                map_tasks: tasks.len(),
                partitions,
                cutoff: u64::MAX,
                mapped_bytes: 0,
                bounds: None,
                types: None,
            },
            shuffled: StageTypes::default(),
            sample: Sample::new(partitions),
            lanes: Vec::new(),
            warnings: Vec::new(),
        })
    }

    fn run(mut self, spark: &mut Spark) -> Result<()> {
        let (context, partitions) = (self.context, self.brief.partitions);
        context.begin_phase("starting Spark", 0, &[]);
        let cores = spark.cores(context.cancel).map_err(explain)? as u64;
        let bundles = map::bundles(self.tasks, self.least_tasks(cores));
        let map = || {
            if context.loaded.step.options.order.total_order && partitions > 0 {
                if partitions > 1 {
                    self.sample(spark, &bundles)?;
                }
                self.brief.bounds = Some(self.sample.bounds(partitions));
            }
            self.stage(spark, Kind::Map, &bundles)
        };
        context.recorder.time(|timings| &mut timings.map, map)?;
        if partitions == 0 {
            return Ok(());
        }
        (self.brief.bounds, self.brief.types) = (None, self.shuffled.schema().map(Types::of));
        self.brief.mapped_bytes = context.loaded.sandbox.usage().input_bytes;
        let reduce = || self.stage(spark, Kind::Reduce, &[]);
        context.recorder.time(|timings| &mut timings.reduce, reduce)
    }

    fn least_tasks(&self, cores: u64) -> u64 {
        let loaded = self.context.loaded;
        let sizes = loaded
            .step
            .sources
            .iter()
            .map(|it| it.options.input.split_size());
        let share = sizes.fold(MOST_TASK_BYTES, u64::min).max(LEAST_TASK_BYTES);
        let bytes: u64 = self.tasks.iter().map(|task| task.split.length()).sum();
        let mut tasks = bytes.div_ceil(share);
        // Larger tasks combine more, which is worth it while every core still has several.
        if !matches!(loaded.roles.combiner, RoleImpl::Plain) {
            tasks = (4 * cores).clamp(tasks.div_ceil(4), tasks);
        }
        tasks.max(2 * cores)
    }

    fn sample(&mut self, spark: &mut Spark, mut bundles: &[&[MapTask<'_>]]) -> Result<()> {
        let mut wave = 1;
        while !bundles.is_empty() {
            wave *= WAVE_GROWTH;
            let (now, later) = bundles.split_at(wave.min(bundles.len()));
            self.stage(spark, Kind::Sample, now)?;
            (self.brief.cutoff, bundles) = (self.sample.cutoff(), later);
        }
        Ok(())
    }

    fn stage(&mut self, spark: &mut Spark, kind: Kind, bundles: &[&[MapTask<'_>]]) -> Result<()> {
        let (context, partitions) = (self.context, self.brief.partitions);
        let length = |bundle: &&[MapTask<'_>]| bundle.iter().map(|it| it.split.length()).sum();
        let lengths = bundles.iter().map(length).map(Some);
        // What each task adds to the progress, until it has.
        let (name, counters, mut awaited): (_, &[_], Vec<Option<u64>>) = match kind {
            Kind::Sample => ("sample", &[], lengths.collect()),
            Kind::Map => ("map", &map::COUNTERS, lengths.collect()),
            Kind::Reduce => ("reduce", &[], vec![Some(1); partitions]),
        };
        context.begin_phase(name, awaited.iter().flatten().sum(), counters);
        let order = |bundle: &&[MapTask<'_>]| {
            let orders = bundle.iter().map(Order::of).collect::<Result<Vec<_>>>()?;
            Ok(String::from_utf8_lossy(&to_json(&orders)).into_owned())
        };
        let brief = to_json(&self.brief);
        let stage = Stage {
            kind,
            title: format!("{}{name}", context.label),
            brief: spark.ship(|path| fs::write(path, brief).or_cannot("write", path))?,
            orders: bundles.iter().map(order).collect::<Result<_>>()?,
            partitions: if kind == Kind::Sample { 0 } else { partitions },
            uses_s3: self.uses_s3(),
        };
        let mut take = |text: &str| {
            let outcome = parse(text)?;
            let is_of_stage = outcome.brief == stage.brief;
            // A stage without splits still has a task, which nobody awaits.
            let slot = awaited.get_mut(outcome.index).filter(|_| is_of_stage);
            let progress = slot.and_then(Option::take);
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
            None => Ok(()),
        }
    }

    fn uses_s3(&self) -> bool {
        let mut files = self.tasks.iter().flat_map(|task| task.split.files());
        files.any(|file| s3::is_address(&file.path))
            || (self.brief.workspace.as_ref()).is_some_and(|it| it.is_on_s3())
    }

    /// `progress` is None for a task that has been counted already.
    fn take(&mut self, mut outcome: Outcome, kind: Kind, progress: Option<u64>) -> Result<()> {
        let context = self.context;
        let outputs = context
            .committer
            .take_over(mem::take(&mut outcome.output))?;
        // Even a repeat's failure ends the job, because Spark may shuffle that attempt's output.
        let counts = progress.is_some() && kind != Kind::Sample;
        if counts || outcome.failure.is_some() {
            self.show(&mut outcome);
        }
        if let Some(failure) = outcome.failure {
            return Err(failure.into_error());
        }
        (outcome.sample.iter()).for_each(|sample| self.sample.merge(sample));
        if counts {
            self.add_up(&outcome)?;
            let has_parts = kind == Kind::Reduce || self.brief.partitions == 0;
            if has_parts && context.committer.prints() {
                (context.observer)(Event::Printing);
            }
            (outputs.into_iter()).try_for_each(|output| context.committer.commit_task(output))?;
        }
        (context.observer)(Event::Progress {
            amount: progress.unwrap_or(0),
        });
        Ok(())
    }

    fn show(&mut self, outcome: &mut Outcome) {
        let context = self.context;
        (outcome.log.drain(..)).for_each(|line| context.loaded.sandbox.log(line));
        for message in outcome.warnings.drain(..) {
            if !self.warnings.contains(&message) {
                (context.observer)(Event::Warning { message: &message });
                self.warnings.push(message);
            }
        }
        // The worker's clock is not ours, but it has only just ended.
        let now = context.recorder.seconds();
        let began = (now - outcome.seconds).max(0.0);
        let free = self.lanes.iter().position(|end| *end <= began);
        let thread = free.unwrap_or(self.lanes.len());
        self.lanes.resize(self.lanes.len().max(thread + 1), now);
        self.lanes[thread] = now;
        let place = |task: TaskReport| TaskReport {
            phase: if task.input.is_some() {
                "map"
            } else {
                "reduce"
            },
            start: began + task.start,
            thread,
            ..task
        };
        context
            .recorder
            .tasks(outcome.tasks.drain(..).map(place).collect());
    }

    /// Holds the tasks together to what each was held to alone.
    fn add_up(&self, outcome: &Outcome) -> Result<()> {
        let context = self.context;
        if let Some(types) = &outcome.shuffled_types {
            self.shuffled
                .check(&types.empty_batch(), "the mapper's output")?;
        }
        if let Some(types) = outcome.main_types.as_ref().map(Types::empty_batch) {
            let role = if self.brief.partitions == 0 {
                "mapper"
            } else {
                "reducer"
            };
            context
                .types
                .main
                .check(&types, format_args!("the {role}'s output"))?;
            context.committer.note_types(&types);
        }
        for (name, types) in &outcome.named_types {
            context.committer.admit_name(name)?;
            context.types.check_named(name, &types.empty_batch())?;
        }
        context.loaded.sandbox.charge(&outcome.usage)?;
        let fsync = Duration::from_secs_f64(outcome.fsync_seconds);
        context
            .recorder
            .add_time(|timings| &mut timings.fsync, fsync);
        let mut counters = lock(&context.counters);
        counters.merge(&outcome.counters);
        let allowed = context.loaded.step.options.job.skip_bad_records;
        match counters.get(HOST_GROUP, "MAP_SKIPPED_RECORDS") {
            Some(skipped) if skipped as u64 > allowed => {
                let message = format!("the map tasks have set {skipped} records aside");
                Err(Error::guest(message).with_help(skips::too_many(allowed)))
            }
            _ => Ok(()),
        }
    }
}

fn parse(outcome: &str) -> Result<Outcome> {
    serde_json::from_str(outcome).or_cannot("read an outcome from", Path::new("Spark"))
}

fn explain(trouble: StageError) -> Error {
    let failure = match trouble {
        StageError::Other(error) => return error,
        StageError::Retried(failure) => serde_json::from_slice::<Failure>(&failure),
    };
    let read = failure.or_cannot("read a failure from", Path::new("Spark"));
    match read.map_or_else(|error| error, Failure::into_error) {
        // An executor that was shut down is no Ctrl-C.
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
