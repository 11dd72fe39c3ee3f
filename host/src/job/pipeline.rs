//! Runs one step of a checked job, or reuses it, and passes its output on.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::context::JobContext;
use super::coordinator::Coordinator;
use super::plan::{Input, LoadedStep, Origin, Step};
use super::report::Recorder;
use super::resume::{StepFacts, StepStore};
use super::runner::Runner;
use super::task::{self, TaskContext};
use crate::format::batch::Batch;
use crate::input::{self, FileSplit};
use crate::output::{self, Committer, Phase, TaskId};
use crate::store::StoredFile;
use crate::support::counters::Counters;
use crate::support::error::Result;
use crate::support::threads::lock;

/// What the files of a step's main output start with.
const MAIN_OUTPUT: &str = "part";

pub(super) struct Pipeline<'a> {
    pub context: &'a JobContext<'a>,
    pub steps: &'a [LoadedStep],
    pub store: StepStore,
    /// All that the job reads, and `--overwrite` must therefore not remove.
    pub reads: Vec<PathBuf>,
    pub scratch: &'a Path,
    pub recorder: &'a Recorder,
    /// If not, the runner does.
    pub plans_tasks: bool,
}

impl Pipeline<'_> {
    pub(super) fn run_step(
        &self,
        index: usize,
        listed: Vec<Option<Input>>,
        runner: &mut dyn Runner,
    ) -> Result<()> {
        let name = &self.steps[index].step.name;
        self.run_or_reuse(index, listed, runner)
            .map_err(|error| match self.steps.len() {
                1 => error,
                _ => error.within(format_args!("step {name}")),
            })
    }

    fn run_or_reuse(
        &self,
        index: usize,
        listed: Vec<Option<Input>>,
        runner: &mut dyn Runner,
    ) -> Result<()> {
        let loaded = &self.steps[index];
        let Step {
            name,
            options,
            sources,
        } = &loaded.step;
        let inputs =
            listed
                .into_iter()
                .zip(sources)
                .map(|(input, source)| match (input, &source.origin) {
                    (Some(input), _) => Ok(input),
                    (None, Origin::Step { index, named }) => {
                        let step = &self.steps[*index].step.name;
                        let files = self.output_of(step, named.as_deref())?;
                        let input = Input::of_step(step, files);
                        match self.plans_tasks {
                            true => input.plan_splits(
                                &source.options.input,
                                loaded.placement(),
                                &self.context.cancel,
                            ),
                            false => Ok(input),
                        }
                    }
                    (None, Origin::Files(_)) => unreachable!("files are listed in advance"),
                });
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        if index + 1 == self.steps.len() {
            return self.execute(loaded, &inputs, None, runner).map(drop);
        }
        let facts = StepFacts::of(loaded, &inputs)?;
        // A program's own format could have changed, for all that a fingerprint can tell.
        let may_reuse = options.job.resume && self.context.job.input_format.is_none();
        if let Some(counters) = may_reuse
            .then(|| self.store.reusable(name, &facts))
            .flatten()
        {
            self.recorder.step(name, true, counters);
            return Ok(());
        }
        self.store.forget(name)?;
        let counters = self.execute(
            loaded,
            &inputs,
            Some(self.store.folder_of(name).path),
            runner,
        )?;
        self.store.keep(name, &facts, counters)
    }

    fn output_of(&self, step: &str, named: Option<&str>) -> Result<Vec<StoredFile>> {
        let mut files = self.store.files_of(step)?;
        files.retain(|file| output_name(file) == named.unwrap_or(MAIN_OUTPUT));
        // A misspelt name cannot be told from an output that got no records.
        if let Some(named) = named.filter(|_| files.is_empty()) {
            self.context.warn(&format!(
                "step {step} wrote nothing to the named output {named}"
            ));
        }
        Ok(files)
    }

    /// Writes to the job's output, or else with its types to `intermediate`.
    fn execute(
        &self,
        loaded: &LoadedStep,
        inputs: &[Input],
        intermediate: Option<PathBuf>,
        runner: &mut dyn Runner,
    ) -> Result<Counters> {
        let options = &loaded.step.options;
        let plan = || match self.plans_tasks {
            true => task::plan(loaded, inputs, &self.context.cancel),
            false => Ok(Vec::new()),
        };
        let tasks = self.recorder.time(|timings| &mut timings.plan, plan)?;
        let setup = output::Setup {
            stores: self.context.stores.clone(),
            cancel: self.context.cancel.clone(),
            inputs: Vec::new(),
            scratch: self.scratch.into(),
            parts: options.job.parts(task::count(&tasks)),
            threads: options.job.threads(),
            earlier_skipped: Vec::new(),
        };
        let is_last = intermediate.is_none();
        let committer = match intermediate {
            Some(folder) => Committer::begin(&options.output.typed(folder), None, setup)?,
            None => {
                let skipped = (self.earlier())
                    .filter_map(|step| self.store.skipped_of(&step.name).transpose());
                let earlier_skipped = skipped.collect::<Result<_>>()?;
                let setup = output::Setup {
                    inputs: self.reads.clone(),
                    earlier_skipped,
                    ..setup
                };
                Committer::begin(
                    &options.output,
                    self.context.job.output_format.clone(),
                    setup,
                )?
            }
        };
        let label = if self.steps.len() > 1 {
            format!("{}: ", loaded.step.name)
        } else {
            String::new()
        };
        let context = TaskContext::new(loaded, Arc::clone(&committer), self.recorder);
        let step = Coordinator::new(&context, inputs, &tasks, is_last, label);
        if self.plans_tasks {
            step.planned(task::count(&tasks))?;
        }
        let commit = || {
            if is_last {
                self.carry_named_outputs(&committer, step.map_task_count.load(Relaxed))?;
                (self.context.job.before_commit.iter()).try_for_each(|it| it())?;
            }
            committer.commit()
        };
        let ran = runner.run_step(&step);
        let outcome = ran.and_then(|()| self.recorder.time(|timings| &mut timings.commit, commit));
        step.show_warnings();
        let counters = lock(&step.counters).clone();
        self.recorder
            .step(&loaded.step.name, false, counters.clone());
        outcome.map(|()| counters)
    }

    fn earlier(&self) -> impl Iterator<Item = &Step> {
        self.steps[..self.steps.len() - 1]
            .iter()
            .map(|loaded| &loaded.step)
    }

    /// A named output that no step reads would be lost, so it joins the job's output.
    /// Its files are numbered after the last step's `map_tasks`, which could use the same name.
    fn carry_named_outputs(&self, committer: &Arc<Committer>, map_tasks: usize) -> Result<()> {
        let mut numbers = map_tasks..;
        for (index, step) in self.earlier().enumerate() {
            let is_read = |name: &str| {
                let mut sources = self.steps.iter().flat_map(|loaded| &loaded.step.sources);
                sources.any(|source| matches!(&source.origin, Origin::Step { index: from, named: Some(named) } if *from == index && named == name))
            };
            let mut files = self.store.files_of(&step.name)?;
            files.retain(|file| output_name(file) != MAIN_OUTPUT && !is_read(output_name(file)));
            for (file, number) in files.iter().zip(&mut numbers) {
                let mut attempt = committer.attempt(
                    TaskId {
                        phase: Phase::Map,
                        index: number,
                    },
                    false,
                );
                let mut reader = input::typed_format().open(&FileSplit::whole(file.clone()))?;
                let (name, mut batch) = (
                    format!("{}-{}", step.name, output_name(file)),
                    Batch::default(),
                );
                while reader.read(&mut batch)? {
                    self.context.cancel.check()?;
                    attempt.write_named(&name, &batch)?;
                }
                attempt.finish()?.commit()?;
            }
        }
        Ok(())
    }
}

/// `part` for `part-r-00000`.
fn output_name(file: &StoredFile) -> &str {
    let name = file
        .path()
        .file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default();
    name.rsplitn(3, '-').nth(2).unwrap_or_default()
}
