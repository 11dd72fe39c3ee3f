//! Runs a job in memory, under plain `cargo test`.
//!
//! [`export!`](crate::export) defines `test_job()`, a [`Job`] with the crate's parts and defaults.
//! Each input is one map task, and a combiner runs once. Unless the job has a partitioner of its
//! own, there is one reducer. No limit applies.
//!
//! A crate's steps run in turn, with their loops. While a step has another's output as a side file,
//! the process's current folder is a temporary one, with links to all that the real one holds.

mod host;
mod order;
mod print;
mod read;
mod row;
mod run;
mod side_files;
mod steps;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use self::host::{Recorded, Recorder};
use self::row::Row;
use crate::batch::{Column, Host, Pairs, Task};
use crate::buffer::Buffer;
use crate::driver::Settings;
use crate::field::{Readable, Writable, conform};
use crate::module::Module;
use crate::read_task::{self, ReadTask};
use crate::task::{self, MapTask, PartitionTask, ReduceTask};
use crate::{Defaults, Driver, InputFile, Mapper, Partitioner, Reader, Reducer, Result, Text};

type Start<T> = fn(Task) -> Box<T>;
type Open = fn(Task, InputFile, &dyn Host) -> Result<Box<dyn ReadTask>>;

enum Reduction {
    Identity,
    Fold(String),
    Guest(Start<dyn ReduceTask>),
}

#[derive(Clone)]
struct Input {
    path: String,
    name: Option<String>,
    /// If the job has a reader, it reads this in place of `rows`.
    content: Option<Rc<[u8]>>,
    rows: Vec<Row>,
}

/// A job and its input. The default is the identity job with no input.
#[derive(Default)]
#[must_use]
pub struct Job {
    reader: Option<Open>,
    mapper: Option<Start<dyn MapTask>>,
    combiner: Option<Reduction>,
    reducer: Option<Reduction>,
    partitioner: Option<Start<dyn PartitionTask>>,
    driver: Option<fn(Settings) -> Result<Settings>>,
    /// What was set after the driver, and so overrides it.
    chosen: BTreeSet<String>,
    flags: BTreeMap<String, String>,
    /// Each `input` and `file`.
    addresses: Settings,
    /// The crate's named jobs, which stand in place of the parts above.
    module: Option<Module>,
    /// The one of those that is to run.
    name: Option<String>,
    /// Every call of `set`, to be made again on those.
    given: Settings,
    /// From 1 once the job runs.
    round: u32,
    config: BTreeMap<String, String>,
    inputs: Vec<Input>,
    /// The name of the inputs that are added from now on.
    input_name: Option<String>,
}

impl Job {
    #[doc(hidden)]
    pub fn of_module(module: Module) -> Self {
        Self {
            module: Some(module),
            ..Self::default()
        }
    }

    /// Runs only the crate's job of this name, as `job.wasm:NAME` does.
    pub fn named(mut self, name: &str) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Sets the reader.
    pub fn reader<R: Reader>(mut self) -> Self {
        self.reader = Some(read_task::open::<R>);
        self
    }

    /// Sets the mapper.
    pub fn mapper<M: Mapper>(mut self) -> Self {
        self.mapper = Some(task::mapper::<M>);
        self.chosen.insert("mapper".into());
        self
    }

    #[doc(hidden)]
    pub fn input<M: Mapper>(self, _name: &'static str) -> Self {
        self.mapper::<M>()
    }

    #[doc(hidden)]
    pub fn join<J: crate::Join>(mut self) -> Self {
        self.reducer = Some(Reduction::Guest(crate::join::task::<J>));
        self
    }

    /// Sets the combiner.
    pub fn combiner<R: Reducer>(mut self) -> Self {
        self.combiner = Some(Reduction::Guest(task::reducer::<R>));
        self.chosen.insert("combiner".into());
        self
    }

    /// Sets the reducer.
    pub fn reducer<R: Reducer>(mut self) -> Self {
        self.reducer = Some(Reduction::Guest(task::reducer::<R>));
        self.chosen.insert("reducer".into());
        self
    }

    /// Sets the partitioner.
    pub fn partitioner<P: Partitioner>(mut self) -> Self {
        self.partitioner = Some(task::partitioner::<P>);
        self.chosen.insert("partitioner".into());
        self
    }

    /// Sets the driver. Its defaults override what was set before, and yield to what is set later.
    pub fn driver<D: Driver>(mut self) -> Self {
        self.driver = Some(Defaults::of::<D>);
        self.chosen.clear();
        self
    }

    /// Acts as `--name value`, for the flags that [`export!`](crate::export) can set.
    /// It holds for every step.
    ///
    /// # Panics
    ///
    /// On any other flag.
    #[track_caller]
    pub fn set(mut self, name: &str, value: &str) -> Self {
        let fold = Some(Reduction::Fold(value.into()));
        match (name, value) {
            ("mapper", "identity") => self.mapper = None,
            ("combiner", "none") => self.combiner = None,
            ("reducer", "identity") => self.reducer = None,
            ("partitioner", "hash") => self.partitioner = None,
            ("combiner", "sum" | "min" | "max" | "first") => self.combiner = fold,
            ("reducer", "sum" | "min" | "max" | "first") => self.reducer = fold,
            ("reducers" | "sort-by" | "group-by" | "partition-by" | "output-schema", _)
            | ("input-format" | "input-schema" | "columns", _)
            | ("rounds" | "repeat-while" | "max-rounds", _)
            | (
                "sort-values" | "total-order" | "output-rows" | "splittable" | "spread",
                "true" | "false",
            ) => {
                self.flags.insert(name.into(), value.into());
            }
            ("input" | "file", _) => self.addresses.push((name.into(), value.into())),
            _ => panic!("a job cannot set --{name} {value}"),
        }
        self.chosen.insert(name.into());
        self.given.push((name.into(), value.into()));
        self
    }

    /// Acts as `-D name=value`.
    pub fn config(mut self, name: &str, value: &str) -> Self {
        self.config.insert(name.into(), value.into());
        self
    }

    /// Names the inputs that are added after this, as a job file does.
    pub fn input_name(mut self, name: &str) -> Self {
        self.input_name = Some(name.into());
        self
    }

    /// Adds a file for the job's reader. A job with none reads it as [`text`](Self::text).
    pub fn file(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        let mut job = self.text(path, &content);
        let input = job.inputs.last_mut().expect("it has just been added");
        input.content = Some(content.as_ref().into());
        job
    }

    /// Adds a text file, whose records are `(byte offset, line)`. LF, CR and CRLF end a line.
    pub fn text(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        let content = content.as_ref();
        let mut rest = content.strip_prefix(b"\xef\xbb\xbf").unwrap_or(content);
        let (mut lines, mut offset) = (Vec::new(), 0);
        while !rest.is_empty() {
            let end = memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
            lines.push((offset as i64, Text::new(&rest[..end])));
            let ending = 1 + usize::from(rest[end..].starts_with(b"\r\n"));
            rest = rest.get(end + ending..).unwrap_or_default();
            offset = content.len() - rest.len();
        }
        self.records(path, lines)
    }

    /// Adds a file of typed records, as another input format or an earlier step gives them.
    pub fn records<K: Writable, V: Writable>(
        mut self,
        path: &str,
        records: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        let (mut buffer, host) = (Buffer::new::<K, V>(None), Recorder::default());
        for (key, value) in records {
            buffer.write(key, value, &host);
        }
        buffer.flush(&host);
        self.inputs.push(Input {
            path: path.into(),
            name: self.input_name.clone(),
            content: None,
            rows: host.recorded.into_inner().main.rows,
        });
        self
    }
}

/// What a job wrote and counted.
#[derive(Debug)]
pub struct Output {
    rows: Vec<Row>,
    /// The same records, for typed reading.
    batch: Pairs<'static>,
    recorded: Recorded,
}

impl Output {
    /// The records as mrhost prints them, partition after partition.
    /// Bytes that are not UTF-8 show as U+FFFD; [`records`](Self::records) has them unchanged.
    pub fn text(&self) -> String {
        print::lines(&self.rows)
    }

    /// The records, if they have these types.
    pub fn records<'a, K: Readable<'a>, V: Readable<'a>>(&'a self) -> Result<Vec<(K, V)>> {
        let length = self.batch.length;
        if length == 0 {
            return Ok(Vec::new());
        }
        // The records borrow from these few columns, so they are never freed.
        let column = |what, declared, columns: &'a [Column<'_>]| -> Result<&'a Column<'a>> {
            let columns = columns.iter().map(Column::borrowed).collect();
            Ok(Box::leak(Box::new(conform(
                what, &declared, columns, length,
            )?)))
        };
        let keys = column("key", K::TYPE, &self.batch.keys)?;
        let values = column("value", V::TYPE, &self.batch.values)?;
        let record = |row| Ok((K::get(keys, row)?, V::get(values, row)?));
        (0..length).map(record).collect()
    }

    /// A named output, printed as [`text`](Self::text) is. Empty if nothing was written to it.
    pub fn named(&self, output: &str) -> String {
        let written = self.recorded.named.get(output);
        written.map_or_else(String::new, |written| print::lines(&written.rows))
    }

    /// The total of one of the job's own counters.
    pub fn counter(&self, group: &str, counter: &str) -> i64 {
        let name = (group.into(), counter.into());
        self.recorded.counters.get(&name).copied().unwrap_or(0)
    }

    /// The last status that any task set.
    pub fn status(&self) -> Option<&str> {
        self.recorded.status.as_deref()
    }
}
