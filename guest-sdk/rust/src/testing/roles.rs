//! Runs one role of a job in this process.

use super::host::{self, Recorder, Written};
use super::{Content, Job, Roles, Start, read};
use crate::batch::{Groups, Host, Task};
use crate::field::Writable;
use crate::task::ReduceTask;
use crate::{Result, Text};

/// A reducer gets so few values at once that even a test's groups span batches.
const VALUES_PER_BATCH: usize = 3;

impl Job {
    /// Runs the reader and the mapper, with a task for each input. With no reader, a file is lines.
    pub fn run_map(mut self) -> Result<Written> {
        let (roles, mut host) = (self.take_roles()?, Recorder::default());
        for (index, input) in self.inputs.iter().enumerate() {
            (host.input_path, host.input_name) = (Some(input.path.clone()), input.name.clone());
            let batches = match (&input.content, roles.reader) {
                (Content::Records(batches), _) => batches.iter().map(host::copy).collect(),
                (Content::File(bytes), None) => host::batches_of(lines(bytes)),
                (Content::File(bytes), Some(open)) => {
                    self.read(open, bytes, Some(0..bytes.len() as u64), &host)?
                }
            };
            let mut mappers = roles.mappers.iter();
            let mapper = mappers.find(|(name, _)| name.is_none() || *name == input.name.as_deref());
            let Some((_, start)) = mapper else {
                batches.iter().for_each(|batch| host.write(None, batch));
                continue;
            };
            let mut task = start(self.task(index, self.inputs.len()));
            task.setup(&host)?;
            let mapped: Result<()> = batches.iter().try_for_each(|batch| {
                task.map(host::copy(batch), &host).map_err(|failure| {
                    let record = &read::records(batch)[failure.index];
                    format!("the mapper failed on {record}: {}", failure.error).into()
                })
            });
            mapped.and(task.cleanup(&host))?;
        }
        Ok(host.written.into_inner())
    }

    /// Runs the reducer on these keys, each with its values.
    pub fn run_reduce<K: Writable, V: Writable>(
        mut self,
        groups: impl IntoIterator<Item = (K, impl IntoIterator<Item = V>)>,
    ) -> Result<Written> {
        let reducer = self.take_roles()?.reducer;
        self.reduce(reducer.ok_or("the job has no reducer of its own")?, groups)
    }

    /// Runs the combiner on these keys, each with its values.
    pub fn run_combine<K: Writable, V: Writable>(
        mut self,
        groups: impl IntoIterator<Item = (K, impl IntoIterator<Item = V>)>,
    ) -> Result<Written> {
        let combiner = self.take_roles()?.combiner;
        self.reduce(
            combiner.ok_or("the job has no combiner of its own")?,
            groups,
        )
    }

    /// Returns the partition that the partitioner gives to each key.
    pub fn run_partition<K: Writable>(
        mut self,
        keys: impl IntoIterator<Item = K>,
        partitions: u32,
    ) -> Result<Vec<u32>> {
        let start = (self.take_roles()?.partitioner).ok_or("the job has no partitioner")?;
        let (mut task, host) = (start(self.task(0, 1)), Recorder::default());
        task.setup(&host)?;
        let mut numbers = Vec::new();
        for batch in host::batches_of(keys.into_iter().map(|key| (key, ()))) {
            let found = task.partition(batch.keys, batch.length, partitions, &host);
            numbers.extend(found.map_err(|failure| failure.error)?);
        }
        Ok(numbers)
    }

    /// Returns the flags that the job sets for itself, each with its value.
    pub fn run_defaults(mut self) -> Result<Vec<(String, String)>> {
        let driver = self.take_roles()?.driver;
        driver.map_or(Ok(Vec::new()), |driver| driver(self.task(0, 1).config))
    }

    fn reduce<K: Writable, V: Writable>(
        &self,
        start: Start<dyn ReduceTask>,
        groups: impl IntoIterator<Item = (K, impl IntoIterator<Item = V>)>,
    ) -> Result<Written> {
        let (mut task, host) = (start(self.task(0, 1)), Recorder::default());
        task.setup(&host)?;
        let reduced = groups.into_iter().try_for_each(|(key, values)| {
            let mut values = values.into_iter().map(|value| ((), value));
            let some = || host::batches_of(values.by_ref().take(VALUES_PER_BATCH));
            let batches = std::iter::repeat_with(some).take_while(|batches| !batches.is_empty());
            host.more_items.replace(batches.flatten().collect());
            let items = host.more_items().ok_or("a group needs a value")?;
            let batch = Groups {
                keys: host::batches_of([(key, ())]).remove(0).keys,
                ends: vec![items.length as u32],
                items,
            };
            task.reduce(batch, &host).map_err(|failure| failure.error)
        });
        reduced.and(task.cleanup(&host))?;
        Ok(host.written.into_inner())
    }

    /// Returns the parts of the job that the test has named, or else of the first step.
    pub(super) fn take_roles(&mut self) -> Result<Roles> {
        let Some(module) = self.module else {
            return Ok(std::mem::take(&mut self.roles));
        };
        let name = self.name.as_deref().or(module.steps.first().copied());
        let job = module.job(name).ok_or_else(|| match name {
            Some(name) => format!("the crate has no job named {name}"),
            None => "the crate has several jobs: choose one with `named`".into(),
        })?;
        Ok(job.roles)
    }

    pub(super) fn task(&self, index: usize, count: usize) -> Task {
        Task {
            index: (index as u32).into(),
            count: (count as u32).into(),
            config: self.config.clone().into_iter().collect(),
            ..Task::default()
        }
    }
}

/// Cuts text after each LF, and leaves out the LF or CRLF.
fn lines(text: &[u8]) -> impl Iterator<Item = (i64, Text<'_>)> {
    (text.split_inclusive(|&byte| byte == b'\n')).scan(0, |next, line| {
        let offset = std::mem::replace(next, *next + line.len() as i64);
        let bare = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n"));
        Some((offset, Text::new(bare.unwrap_or(line))))
    })
}
