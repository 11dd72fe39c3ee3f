//! What a job can ask of its task.

use std::cell::OnceCell;
use std::fmt::Display;
use std::marker::PhantomData;
use std::rc::Rc;
use std::str::FromStr;

use crate::Result;
use crate::batch::{Host, Task};
use crate::buffer::Buffer;
use crate::field::Writable;
use crate::role::Writes;

/// With this many counters or named outputs held back, all are sent. That bounds the search for
/// one, and lets the host refuse a job that makes them without end.
const MAX_HELD: usize = 128;

/// What a task keeps between the host's calls.
pub(crate) struct State {
    pub(crate) task: Task,
    output: Buffer,
    named: Vec<Buffer>,
    /// Group, counter, and the amount not yet sent.
    counters: Vec<(String, String, i64)>,
    // Asked for at most once a batch.
    input_path: OnceCell<Option<Rc<str>>>,
    input_name: OnceCell<Option<Rc<str>>>,
}

impl State {
    pub(crate) fn new(task: Task, output: Buffer) -> Self {
        Self {
            task,
            output,
            named: Vec::new(),
            counters: Vec::new(),
            input_path: OnceCell::new(),
            input_name: OnceCell::new(),
        }
    }

    /// Runs one of the host's calls, and sends what it wrote and counted.
    #[inline(always)]
    pub(crate) fn call<J, T>(
        &mut self,
        host: &dyn Host,
        work: impl FnOnce(&mut Context<J>) -> T,
    ) -> T {
        let outcome = work(&mut Context {
            state: self,
            host,
            job: PhantomData,
        });
        self.output.flush(host);
        self.flush_named(host);
        self.flush_counters(host);
        self.input_path.take();
        self.input_name.take();
        outcome
    }

    fn flush_named(&mut self, host: &dyn Host) {
        self.named.iter_mut().for_each(|buffer| buffer.flush(host));
    }

    fn flush_counters(&mut self, host: &dyn Host) {
        for (group, counter, amount) in self.counters.drain(..) {
            host.increment(&group, &counter, amount);
        }
    }
}

/// The task that the reader, mapper, reducer or partitioner `J` runs in.
pub struct Context<'a, J> {
    state: &'a mut State,
    host: &'a dyn Host,
    job: PhantomData<J>,
}

impl<J> Context<'_, J> {
    /// Writes a record of the job's `Output` types.
    #[inline(always)]
    pub fn write<Role>(&mut self, key: J::Key<'_>, value: J::Value<'_>)
    where
        J: Writes<Role>,
    {
        self.state.output.write(key, value, self.host);
    }

    /// Writes a record to the named `output`, past the shuffle. Each output has its own types.
    pub fn write_named<K: Writable, V: Writable>(&mut self, output: &str, key: K, value: V) {
        let state = &mut *self.state;
        let is_output = |buffer: &Buffer| buffer.name.as_deref() == Some(output);
        let index = match state.named.iter().position(is_output) {
            Some(index) if state.named[index].holds::<K, V>() => index,
            // The host refuses a change of type, once it has seen both.
            changed => {
                if changed.is_some() || state.named.len() == MAX_HELD {
                    state.flush_named(self.host);
                    state.named.clear();
                }
                state.named.push(Buffer::new::<K, V>(Some(output)));
                state.named.len() - 1
            }
        };
        state.named[index].write(key, value, self.host);
    }

    /// Adds `amount` to a counter. It is cheap enough to call for each record.
    pub fn increment(&mut self, group: &str, counter: &str, amount: i64) {
        let state = &mut *self.state;
        let mut counters = state.counters.iter_mut();
        let held = counters.find(|held| held.1 == counter && held.0 == group);
        match held.map(|(_, _, total)| (total.checked_add(amount), total)) {
            Some((Some(sum), total)) => *total = sum,
            // The host refuses an overflow, once it has both amounts.
            overflowed => {
                if overflowed.is_some() || state.counters.len() == MAX_HELD {
                    state.flush_counters(self.host);
                }
                state.counters.push((group.into(), counter.into(), amount));
            }
        }
    }

    /// Sets the task's line in the progress display and the report.
    pub fn status(&mut self, message: &str) {
        self.host.status(message);
    }

    /// What `-D name=value` gave.
    pub fn config(&self, name: &str) -> Option<&str> {
        let mut config = self.state.task.config.iter();
        config.find_map(|(key, value)| (key == name).then_some(value.as_str()))
    }

    /// Parses what `-D name=value` gave, or gives `default` if it was not set.
    pub fn config_or<T: FromStr<Err: Display>>(&self, name: &str, default: T) -> Result<T> {
        let Some(value) = self.config(name) else {
            return Ok(default);
        };
        let invalid = |error| format!("invalid -D {name}={value}: {error}").into();
        value.parse().map_err(invalid)
    }

    /// In a reader or a mapper, the file that the current record came from.
    pub fn input_path(&self) -> Option<Rc<str>> {
        let ask = || self.host.input_path().map(Rc::from);
        self.state.input_path.get_or_init(ask).clone()
    }

    /// In a reader or a mapper, the name that the job file gives to its input.
    pub fn input_name(&self) -> Option<Rc<str>> {
        let ask = || self.host.input_name().map(Rc::from);
        self.state.input_name.get_or_init(ask).clone()
    }

    /// The number of this split or partition, from 0.
    pub fn task_index(&self) -> u32 {
        *self.state.task.index.get_or_init(|| self.host.task_index())
    }

    /// How many tasks this phase has.
    pub fn task_count(&self) -> u32 {
        *self.state.task.count.get_or_init(|| self.host.task_count())
    }

    /// The number of the step's round, from 1. A step that is no loop has one round.
    pub fn round(&self) -> u32 {
        *self.state.task.round.get_or_init(|| self.host.round())
    }
}
