//! Where a task's records go: to the shuffle, to its part file, or to a named output.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use mrhost_batch::{Batch, Column, StageTypes, Strings, print};
use mrhost_core::error::{Error, Position, Result};
use mrhost_core::threads::lock;
use mrhost_io::output::{Attempt, Committer, FinishedAttempt};
use mrhost_sandbox::{Outlet, Role};
use mrhost_shuffle::Collector;

use crate::incremental::{EntryWriter, Stream};

#[derive(Default)]
pub(crate) struct OutputTypes {
    main: StageTypes,
    named: Mutex<BTreeMap<String, StageTypes>>,
}

impl OutputTypes {
    fn check_named(&self, name: &str, batch: &Batch) -> Result<()> {
        lock(&self.named)
            .entry(name.into())
            .or_default()
            .check(batch, format_args!("the named output {name}"))
    }
}

/// A task's outlet. Its clones share one state, so that guest instances can write to it in turn.
#[derive(Clone)]
pub(super) struct TaskCollector(Arc<Mutex<Inner>>);

struct Inner {
    role: Role,
    /// This is `None` once the task has ended.
    attempt: Option<Attempt>,
    shuffle: Option<ToShuffle>,
    types: Arc<OutputTypes>,
    written: Written,
    /// Under `--incremental`, this has the entry, and whether it takes the main output too.
    entry: Option<(EntryWriter, bool)>,
}

#[derive(Clone)]
pub(super) struct ToShuffle {
    pub collector: Arc<Mutex<Collector>>,
    /// The reducer is `sum`, so text values, which are all that Streaming has, are read as integers.
    pub sums: bool,
    /// In a join, the task's records are of this side.
    pub side: Option<usize>,
}

impl ToShuffle {
    fn add(&self, batch: &Batch) -> Result<()> {
        let mut collector = lock(&self.collector);
        match (self.side, &batch.values[..]) {
            (Some(side), _) => collector.add_side(side, batch),
            (None, [Column::Text(_)]) if self.sums => collector.add(&with_integer_values(batch)?),
            (None, _) => collector.add(batch),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Written {
    pub records: u64,
    pub bytes: u64,
}

impl TaskCollector {
    pub(super) fn new(
        role: Role,
        attempt: Attempt,
        shuffle: Option<ToShuffle>,
        types: &Arc<OutputTypes>,
    ) -> Self {
        let types = Arc::clone(types);
        Self(Arc::new(Mutex::new(Inner {
            role,
            attempt: Some(attempt),
            shuffle,
            types,
            written: Written::default(),
            entry: None,
        })))
    }

    pub(super) fn with_attempt<T>(&self, work: impl FnOnce(&mut Attempt) -> T) -> T {
        work(lock(&self.0).attempt())
    }

    /// Copies all later records to `entry`. The main output is copied only if `with_main`.
    pub(super) fn copy_to(&self, entry: EntryWriter, with_main: bool) {
        lock(&self.0).entry = Some((entry, with_main));
    }

    pub(super) fn take_entry(&self) -> Option<EntryWriter> {
        lock(&self.0).entry.take().map(|entry| entry.0)
    }

    pub(super) fn write_skipped(
        &self,
        path: &Path,
        position: Position,
        record: &[u8],
    ) -> Result<()> {
        let inner = &mut *lock(&self.0);
        if let Some((entry, _)) = &mut inner.entry {
            let number = position.number();
            let bytes = |bytes: &[u8]| {
                let mut strings = Strings::default();
                strings.push(bytes);
                Column::Bytes(strings)
            };
            let batch = Batch {
                len: 1,
                keys: vec![
                    bytes(path.as_os_str().as_bytes()),
                    Column::Integers(vec![number as i64]),
                ],
                values: vec![bytes(record)],
                ..Batch::default()
            };
            entry.write(Stream::Skipped, &batch);
        }
        inner.attempt().write_skipped(path, position, record)
    }

    /// Sets aside again the record in a batch that [`Self::write_skipped`] wrote to an entry.
    pub(super) fn replay_skipped(&self, batch: &Batch) -> Result<()> {
        let ([Column::Bytes(paths), Column::Integers(numbers)], [Column::Bytes(records)]) =
            (&batch.keys[..], &batch.values[..])
        else {
            let error =
                Error::data("the folder of --incremental has an entry that mrhost did not write");
            return Err(error.with_help("delete the folder"));
        };
        let position = Position::Byte(numbers[0] as u64);
        self.write_skipped(
            OsStr::from_bytes(paths.get(0)).as_ref(),
            position,
            records.get(0),
        )
    }

    pub(super) fn finish(self) -> Result<(FinishedAttempt, Written)> {
        let mut inner = lock(&self.0);
        Ok((
            inner.attempt.take().expect("a task ends once").finish()?,
            inner.written,
        ))
    }
}

impl Inner {
    fn attempt(&mut self) -> &mut Attempt {
        self.attempt.as_mut().expect("no guest outlives its task")
    }
}

impl Outlet for TaskCollector {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        let inner = &mut *lock(&self.0);
        inner.written.records += batch.len as u64;
        inner.written.bytes += batch.byte_len() as u64;
        if let Some((entry, true)) = &mut inner.entry {
            entry.write(Stream::Main, batch);
        }
        match &inner.shuffle {
            Some(shuffle) => shuffle.add(batch),
            None => {
                inner
                    .types
                    .main
                    .check(batch, format_args!("the {}'s output", inner.role))?;
                inner.attempt().write(batch)
            }
        }
    }

    fn write_named(&mut self, name: &str, batch: &Batch) -> Result<()> {
        let inner = &mut *lock(&self.0);
        inner.attempt().write_named(name, batch)?;
        if let Some((entry, _)) = &mut inner.entry {
            entry.write(Stream::Named(name), batch);
        }
        inner.types.check_named(name, batch)
    }

    fn for_replay(&self) -> Box<dyn Outlet> {
        let inner = &mut *lock(&self.0);
        Box::new(SchemaCheck {
            is_shuffled: inner.shuffle.is_some(),
            committer: Arc::clone(inner.attempt().committer()),
        })
    }
}

/// Keeps no record, but fails on one that does not fit its output's schema.
pub(super) struct SchemaCheck {
    pub committer: Arc<Committer>,
    pub is_shuffled: bool,
}

impl Outlet for SchemaCheck {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        match self.is_shuffled {
            true => Ok(()),
            false => self.committer.check_schema(None, batch),
        }
    }

    fn write_named(&mut self, name: &str, batch: &Batch) -> Result<()> {
        self.committer.check_schema(Some(name), batch)
    }
}

fn with_integer_values(batch: &Batch) -> Result<Batch> {
    let [Column::Text(texts)] = &batch.values[..] else {
        return Ok(batch.clone());
    };
    let numbers = texts.iter().enumerate().map(|(row, text)| {
        let number = str::from_utf8(text.trim_ascii())
            .ok()
            .and_then(|text| text.parse().ok());
        number.ok_or_else(|| {
            Error::data("sum needs numbers, but a value is text that is not a 64-bit integer")
                .with_detail("key", print::excerpt(&batch.keys, row))
                .with_detail("value", print::excerpt(&batch.values, row))
                .with_help("have the mapper write integers, floats or decimals, or choose another --reducer")
        })
    });
    let values = vec![Column::Integers(numbers.collect::<Result<_>>()?)];
    Ok(Batch {
        len: batch.len,
        keys: batch.keys.clone(),
        values,
        names: batch.names.clone(),
    })
}
