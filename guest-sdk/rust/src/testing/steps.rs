//! The host's rules for steps, loops and step side files.

use std::collections::{BTreeMap, BTreeSet};

use super::host::Recorded;
use super::row::{self, Row};
use super::{Input, Job, Output, print, side_files};
use crate::Result;

const SCHEME: &str = "step://";
const JOB_INPUT: &str = "input";
const MAX_ROUNDS: u32 = 100;

/// An output of a step, or the job's own input.
#[derive(Clone, Default)]
struct Address {
    step: String,
    output: Option<String>,
    /// Of a side file: "" or ".jsonl".
    suffix: &'static str,
}

impl Address {
    fn of(step: &str) -> Self {
        Self {
            step: step.into(),
            ..Self::default()
        }
    }

    fn side_file(&self, rows: &[Row]) -> (String, String) {
        let name = self.output.as_ref().unwrap_or(&self.step);
        let content = match self.suffix {
            "" => print::lines(rows),
            _ => print::json_lines(rows),
        };
        (format!("{name}{}", self.suffix), content)
    }
}

/// What a step or a round wrote.
#[derive(Clone, Default)]
struct Written {
    main: Vec<Row>,
    named: BTreeMap<String, Vec<Row>>,
}

impl Written {
    fn rows(&self, output: &Option<String>) -> &[Row] {
        match output {
            None => &self.main,
            Some(name) => self.named.get(name).map_or(&[], |rows| rows),
        }
    }
}

#[derive(Default)]
struct Pipeline {
    inputs: Vec<Input>,
    finished: Vec<(String, Written)>,
    /// Each step and output that some step reads.
    read: BTreeSet<(String, Option<String>)>,
    total: Recorded,
}

/// A job by itself is one step, which is not `listed` and so can name no other.
pub(super) fn run(steps: Vec<(&str, Job)>, listed: bool, inputs: Vec<Input>) -> Result<Output> {
    let mut pipeline = Pipeline {
        inputs,
        ..Pipeline::default()
    };
    let names = Vec::from_iter(steps.iter().map(|step| step.0));
    for (index, (name, job)) in steps.into_iter().enumerate() {
        let name = match names[..=index].iter().filter(|it| **it == name).count() {
            1 => name.into(),
            uses => format!("{name}-{uses}"),
        };
        let mut job = job.with_defaults()?;
        job.addresses.retain(|_| listed);
        if index + 1 < names.len() {
            job.flags.remove("output-rows");
        }
        pipeline.add(name, job)?;
    }
    pipeline.finish()
}

impl Pipeline {
    fn add(&mut self, name: String, mut job: Job) -> Result<()> {
        let before = self.finished.last().map(|step| step.0.clone());
        let mut inputs = self.addresses(&name, &job, "input")?;
        let files = self.addresses(&name, &job, "file")?;
        let names = Vec::from_iter(inputs.iter().map(|it| it.step.clone()));
        if inputs.is_empty() {
            inputs.push(Address::of(before.as_deref().unwrap_or(JOB_INPUT)));
        }
        let all = [&inputs[..], &files].concat();
        let own = Vec::from_iter(all.iter().filter(|it| it.step == name));
        (self.read).extend(all.iter().map(|it| (it.step.clone(), it.output.clone())));
        let mut last = Written::default();
        if let Some(before) = before.filter(|step| all.iter().all(|it| it.step != *step)) {
            last = self.output_of(&before).cloned().unwrap_or_default();
            (self.read).extend(own.iter().map(|it| (before.clone(), it.output.clone())));
        }
        let mut named = BTreeMap::<_, Vec<_>>::new();
        loop {
            job.round += 1;
            if job.round == 2 && own.is_empty() {
                inputs = vec![Address::of(&name)];
            }
            let rows = |it: &Address| self.output_of(&it.step).unwrap_or(&last).rows(&it.output);
            job.inputs.clear();
            for (index, address) in inputs.iter().enumerate() {
                let tasks = match &*address.step {
                    JOB_INPUT => self.inputs.clone(),
                    step => vec![Input {
                        path: format!("{SCHEME}{step}"),
                        name: None,
                        content: None,
                        rows: rows(address).into(),
                    }],
                };
                job.inputs.extend(tasks.into_iter().map(|mut task| {
                    task.name = task.name.or(names.get(index).cloned());
                    task
                }));
            }
            let files = Vec::from_iter(files.iter().map(|it| it.side_file(rows(it))));
            let (main, recorded) = side_files::with(&files, || job.run_round())?;
            let goes_on = job.goes_on(&name, &recorded)?;
            last = self.count(main, recorded)?;
            named.retain(|output: &String, _| {
                own.iter().all(|it| it.output.as_ref() != Some(output))
            });
            for (output, rows) in &last.named {
                named
                    .entry(output.clone())
                    .or_default()
                    .extend_from_slice(rows);
            }
            if !goes_on {
                break;
            }
        }
        if job.setting("output-rows") == Some("true") {
            last.main.iter_mut().for_each(|row| row.key.clear());
        }
        self.finished.push((name, Written { named, ..last }));
        Ok(())
    }

    fn output_of(&self, step: &str) -> Option<&Written> {
        let mut finished = self.finished.iter();
        finished.find(|it| it.0 == step).map(|it| &it.1)
    }

    fn addresses(&self, name: &str, job: &Job, flag: &str) -> Result<Vec<Address>> {
        let is_loop = job
            .setting("rounds")
            .or(job.setting("repeat-while"))
            .is_some();
        let parse = |text: &str| {
            let rest = text.strip_prefix(SCHEME)?;
            let (rest, suffix) = match rest.strip_suffix(".jsonl") {
                Some(rest) if flag == "file" => (rest, ".jsonl"),
                _ => (rest, ""),
            };
            let (step, output) = (rest.split_once('/'))
                .map_or((rest, None), |(step, output)| (step, Some(output.into())));
            let is_known = self.output_of(step).is_some() || (is_loop && step == name);
            (is_known || (flag, rest) == ("input", JOB_INPUT)).then(|| Address {
                step: step.into(),
                output,
                suffix,
            })
        };
        let refuse = |text| format!("the {flag} of {name}, {text}, is not an earlier step").into();
        let given = job.addresses.iter().filter(|it| it.0 == flag);
        given
            .map(|(_, text)| parse(text).ok_or_else(|| refuse(text)))
            .collect()
    }

    /// Adds a round's counters to the job's.
    fn count(&mut self, main: Vec<Row>, round: Recorded) -> Result<Written> {
        for (counter, amount) in round.counters {
            let total = self.total.counters.entry(counter).or_default();
            *total = total.checked_add(amount).ok_or("a counter overflowed")?;
        }
        self.total.status = round.status.or(self.total.status.take());
        let named = round.named.into_iter().map(|(name, it)| (name, it.rows));
        let named = named.collect();
        Ok(Written { main, named })
    }

    fn finish(mut self) -> Result<Output> {
        let (count, mut rows) = (self.finished.len(), Vec::new());
        for (index, (step, written)) in self.finished.into_iter().enumerate() {
            let is_last = index + 1 == count;
            if !is_last && self.read.iter().all(|it| it.0 != step) {
                return Err(format!("no later step reads {step}").into());
            }
            for (name, rows) in written.named {
                if !self.read.contains(&(step.clone(), Some(name.clone()))) {
                    let name = if is_last {
                        name
                    } else {
                        format!("{step}-{name}")
                    };
                    self.total.named.entry(name).or_default().rows = rows;
                }
            }
            rows = written.main;
        }
        Ok(Output {
            batch: row::pairs(&rows),
            rows,
            recorded: self.total,
        })
    }
}

impl Job {
    /// Whether another round follows the one that has just recorded this.
    fn goes_on(&self, name: &str, recorded: &Recorded) -> Result<bool> {
        let number = |flag, default| self.setting(flag).map_or(Ok(default), str::parse);
        let Some(counter) = self.setting("repeat-while") else {
            return Ok(self.round < number("rounds", 1)?);
        };
        if self.setting("rounds").is_some() {
            return Err(format!("{name} has both rounds and repeat-while").into());
        }
        let (group, counter) = counter
            .split_once(':')
            .ok_or("repeat-while is GROUP:COUNTER")?;
        let amount = recorded.counters.get(&(group.into(), counter.into()));
        let goes_on = amount.is_some_and(|amount| *amount > 0);
        if goes_on && self.round >= number("max-rounds", MAX_ROUNDS)? {
            return Err(format!("{name} has not settled in max-rounds, {}", self.round).into());
        }
        Ok(goes_on)
    }
}
