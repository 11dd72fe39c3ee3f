//! Runs a step that is a loop: round after round, each with the output of the last.

use mrhost_core::counters::Counters;
use mrhost_core::error::{Error, Result};
use mrhost_core::event::Event;
use mrhost_io::output::Phase;
use mrhost_store::StoredFile;

use super::pipeline::Pipeline;
use super::plan::{Input, LoadedStep, Repeat};
use super::report::PlannedStep;
use super::resume::KeptRounds;
use super::runner::Runner;
use super::step_output::{MAIN_OUTPUT, StepOutput, output_name};

impl Repeat {
    /// Whether round number `done`, which counted `counters`, is the last.
    fn ends_after(&self, done: u32, counters: &Counters) -> bool {
        match self {
            Self::Times(rounds) => done >= *rounds,
            Self::While { group, counter, .. } => counters.get(group, counter).unwrap_or(0) <= 0,
        }
    }

    /// Fails if the loop needs another round but has reached `--max-rounds`.
    fn check_more(&self, done: u32, counters: &Counters) -> Result<()> {
        match self {
            Self::While {
                group,
                counter,
                max_rounds,
            } if done >= *max_rounds => {
                let total = counters.get(group, counter).unwrap_or(0);
                let rounds = if done == 1 { "round" } else { "rounds" };
                Err(Error::limit(format!(
                    "the loop has not settled after {done} {rounds}: {group}:{counter} is still {total}"
                ))
                .with_help("--max-rounds sets this limit; --resume goes on from the last round"))
            }
            _ => Ok(()),
        }
    }
}

impl LoadedStep {
    pub(crate) fn planned(&self) -> PlannedStep {
        let (rounds, repeat_while) = match &self.repeat {
            None => (None, None),
            Some(Repeat::Times(rounds)) => (Some(*rounds), None),
            Some(Repeat::While {
                group,
                counter,
                max_rounds,
            }) => (Some(*max_rounds), Some(format!("{group}:{counter}"))),
        };
        PlannedStep {
            name: self.step.name.clone(),
            rounds,
            repeat_while,
        }
    }
}

impl Pipeline<'_> {
    pub(crate) fn run_loop(
        &mut self,
        repeat: &Repeat,
        listed: &[Option<Input>],
        runner: &mut dyn Runner,
    ) -> Result<()> {
        let index = self.outputs.len();
        let first = &self.steps[index];
        let is_last_step = index + 1 == self.steps.len();
        let fed_back = first.for_later_rounds(index, &self.context.stores)?;
        self.outputs.push(StepOutput::default());
        // Only named outputs that the loop does not read itself outlast the next round.
        let lasts = |file: &StoredFile| {
            let name = output_name(file);
            name != MAIN_OUTPUT && !first.step.reads(index, name)
        };

        let mut prepared = Some(self.prepare(first, Some(1), listed.into())?);
        let facts = self
            .store
            .facts(first, &prepared.as_ref().expect("it is new").inputs)?;
        let mut kept = KeptRounds::new(&first.step.name, facts, &lasts);
        let mut last = self.resume_loop(&mut kept, repeat)?;
        while !(last.as_ref()).is_some_and(|counters| repeat.ends_after(kept.count(), counters)) {
            (last.iter()).try_for_each(|counters| repeat.check_more(kept.count(), counters))?;
            let number = kept.count() + 1;
            let round = match prepared.take() {
                Some(round) if number == 1 => round,
                unused => {
                    unused.into_iter().try_for_each(|unused| unused.end())?;
                    match &fed_back {
                        Some(fed_back) => self.prepare(fed_back, Some(number), Vec::new())?,
                        None => self.prepare(first, Some(number), listed.into())?,
                    }
                }
            };
            let in_round = |error: Error| error.within(format_args!("round {number}"));
            if is_last_step && matches!(repeat, Repeat::Times(rounds) if *rounds == number) {
                self.outputs[index].files.retain(lasts);
                let ran = self.execute(&round, None, runner);
                return ran.map(drop).map_err(in_round);
            }
            let meter = self.context.cancel.meter();
            let (folder, before) = (kept.next_folder(&self.store), meter.disk_use());
            let counters = (self.execute(&round, Some(folder), runner)).map_err(in_round)?;
            let disk = meter.disk_since(before);
            kept.add(
                &self.store,
                &mut self.outputs[index],
                &counters,
                disk,
                meter,
            )?;
            round.end()?;
            self.warn_of_unknown_counter(repeat, number, &counters);
            last = Some(counters);
        }
        runner.end_loop()?;
        prepared.into_iter().try_for_each(|unused| unused.end())?;
        match is_last_step {
            true => self.write_last_round(first, runner),
            false => Ok(()),
        }
    }

    /// Takes over the rounds that an earlier run finished, and gives the last one's counters.
    fn resume_loop(
        &mut self,
        kept: &mut KeptRounds<'_>,
        repeat: &Repeat,
    ) -> Result<Option<Counters>> {
        let index = self.outputs.len() - 1;
        let name = &self.steps[index].step.name;
        let goes_on = |done: u32, counters: &Counters| {
            !repeat.ends_after(done, counters) && repeat.check_more(done, counters).is_ok()
        };
        let resumed = (self.may_resume()).then(|| kept.resume(&self.store, goes_on));
        let Some((output, rounds)) = resumed.flatten() else {
            self.store.forget(name)?;
            return Ok(None);
        };
        self.outputs[index] = output;
        for (number, counters) in (1..).zip(&rounds) {
            self.recorder.begin_round(Some(number));
            self.recorder.step(name, true, counters.clone());
        }
        Ok(rounds.into_iter().next_back())
    }

    /// Warns because a misspelt counter would end the loop after one round, with a wrong result.
    fn warn_of_unknown_counter(&self, repeat: &Repeat, round: u32, counters: &Counters) {
        if let (Repeat::While { group, counter, .. }, 1) = (repeat, round)
            && counters.get(group, counter).is_none()
        {
            self.context.warn(&format!(
                "the loop ends after one round, because that had no counter {group}:{counter}"
            ));
        }
    }

    /// Copies the last round's typed files to the job's output. The round could not write there
    /// itself, because it was known to be the last only once it had ended.
    fn write_last_round(&self, loaded: &LoadedStep, runner: &mut dyn Runner) -> Result<()> {
        runner.finish();
        let output = self.outputs.last().expect("the loop has one");
        let parts = output.files_of(None).len();
        let (phase, map_tasks) = match loaded.step.options.job.reducers() {
            0 => (Phase::Map, parts),
            _ => (Phase::Reduce, 0),
        };
        let observe = &self.context.observer;
        observe(Event::Phase {
            name: "write",
            total: 0,
        });
        let write = || {
            let committer = self.begin_output(loaded, parts, None, Default::default())?;
            output.copy_parts(phase, &committer, &self.context.cancel, |attempt| {
                if attempt.prints() {
                    observe(Event::Printing);
                }
                attempt.commit().map(drop)
            })?;
            self.commit_job(&committer, map_tasks).map(drop)
        };
        self.recorder.time(|timings| &mut timings.commit, write)
    }
}
