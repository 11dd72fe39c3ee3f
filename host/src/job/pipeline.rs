//! Runs one step of a checked job, or reuses it, and passes its output on.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Job;
use super::plan::{Input, LoadedStep, Origin, Step};
use super::resume::{self, StepStore};
use super::task::{self, Context};
use crate::format::batch::Batch;
use crate::input::{self, FileSplit, InputFile};
use crate::job::report::Recorder;
use crate::job::runner::spark::Spark;
use crate::output::{self, Committer, Phase, TaskId};
use crate::support::cancel::Cancel;
use crate::support::counters::Counters;
use crate::support::error::Result;
use crate::support::escape;
use crate::support::event::Event;

/// What the files of a step's main output start with.
const MAIN_OUTPUT: &str = "part";

pub(super) struct Pipeline<'a> {
    pub job: &'a Job,
    pub steps: &'a [LoadedStep],
    /// Before the store, so that it has stopped when that is removed.
    pub spark: Option<RefCell<Spark>>,
    pub store: StepStore,
    pub read_paths: Vec<PathBuf>,
    pub scratch: &'a Path,
    pub cancel: Cancel,
    pub recorder: &'a Recorder,
}

impl Pipeline<'_> {
    pub(super) fn run_step(&self, index: usize, listed: Vec<Option<Input>>) -> Result<()> {
        let name = &self.steps[index].step.name;
        self.run_or_reuse(index, listed)
            .map_err(|error| match self.steps.len() {
                1 => error,
                _ => error.within(format_args!("step {name}")),
            })
    }

    fn run_or_reuse(&self, index: usize, listed: Vec<Option<Input>>) -> Result<()> {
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
                        Input::of_step(step, files, &source.options.input)
                    }
                    (None, Origin::Files(_)) => unreachable!("files are listed in advance"),
                });
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        if index + 1 == self.steps.len() {
            return self.execute(loaded, &inputs, None).map(drop);
        }
        let fingerprint = resume::fingerprint(loaded, &inputs)?;
        // A program's own format could have changed, for all that a fingerprint can tell.
        let may_reuse = options.job.resume && self.job.input_format.is_none();
        if let Some(counters) = may_reuse
            .then(|| self.store.reusable(name, &fingerprint))
            .flatten()
        {
            self.recorder.step(name, true, counters);
            return Ok(());
        }
        self.store.forget(name)?;
        let counters = self.execute(loaded, &inputs, Some(self.store.folder_of(name)))?;
        self.store.keep(name, fingerprint, counters)
    }

    fn output_of(&self, step: &str, named: Option<&str>) -> Result<Vec<InputFile>> {
        let mut files = self.store.files_of(step)?;
        files.retain(|file| output_name(file) == named.unwrap_or(MAIN_OUTPUT));
        // A misspelt name cannot be told from an output that got no records.
        if let Some(named) = named.filter(|_| files.is_empty()) {
            let warning = format!("step {step} wrote nothing to the named output {named}");
            self.job.observer()(Event::Warning {
                message: &escape::line(warning.as_bytes()),
            });
        }
        Ok(files)
    }

    /// Writes to the job's output, or else with its types to `intermediate`.
    fn execute(
        &self,
        loaded: &LoadedStep,
        inputs: &[Input],
        intermediate: Option<PathBuf>,
    ) -> Result<Counters> {
        let options = &loaded.step.options;
        let tasks = self.recorder.time(
            |timings| &mut timings.plan,
            || task::plan(loaded, inputs, &self.cancel),
        )?;
        let parts = if options.job.reducers() == 0 {
            tasks.len()
        } else {
            options.job.reducers()
        };
        let setup = output::Setup {
            inputs: Vec::new(),
            scratch: self.scratch.into(),
            parts,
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
                    inputs: self.read_paths.clone(),
                    earlier_skipped,
                    ..setup
                };
                Committer::begin(&options.output, self.job.output_format.clone(), setup)?
            }
        };
        if is_last {
            self.carry_named_outputs(&committer, tasks.len())?;
        }
        let label = if self.steps.len() > 1 {
            format!("{}: ", loaded.step.name)
        } else {
            String::new()
        };
        let context = Context::new(
            loaded,
            label,
            Arc::clone(&committer),
            &self.cancel,
            self.job.observer(),
            self.recorder,
        );
        let ran = match &self.spark {
            Some(spark) => context.run_on(&mut spark.borrow_mut(), &tasks, is_last),
            None => context.run(&tasks, self.scratch),
        };
        let outcome = ran.and_then(|()| {
            self.recorder.time(
                |timings| &mut timings.commit,
                || committer.commit(&|| self.cancel.check()),
            )
        });
        let counters = context.into_counters();
        self.recorder
            .add_time(|timings| &mut timings.fsync, committer.fsync_time());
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
                let mut reader =
                    input::typed_format().open(&FileSplit::whole(&file.path, file.length))?;
                let (name, mut batch) = (
                    format!("{}-{}", step.name, output_name(file)),
                    Batch::default(),
                );
                while reader.read(&mut batch)? {
                    self.cancel.check()?;
                    attempt.write_named(&name, &batch)?;
                }
                attempt.finish()?.commit()?;
            }
        }
        Ok(())
    }
}

/// `part` for `part-r-00000`.
fn output_name(file: &InputFile) -> &str {
    let name = file
        .path
        .file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default();
    name.rsplitn(3, '-').nth(2).unwrap_or_default()
}
