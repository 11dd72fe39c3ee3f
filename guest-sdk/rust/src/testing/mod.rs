//! Tests a job under plain `cargo test`.
//!
//! [`export!`](crate::export) defines `test_job()`, a [`Job`] with the crate's parts. Give it an
//! input, and then run it in one of two ways:
//!
//! - [`Job::run`] builds the crate, and runs the whole job in the `mrhost` binary.
//! - [`Job::run_map`], [`Job::run_reduce`] and their kin run one role in this process, where a
//!   debugger works and nothing else is needed.

mod binary;
mod host;
mod read;
mod roles;
mod typed_file;

use std::collections::BTreeMap;
use std::rc::Rc;

pub use self::binary::Output;
pub use self::host::Written;
use crate::batch::{Host, Pairs, Task};
use crate::driver::Settings;
use crate::field::Writable;
use crate::module::Module;
use crate::read_task::{self, ReadTask};
use crate::task::{self, MapTask, PartitionTask, ReduceTask};
use crate::{Defaults, Driver, InputFile, Mapper, Partitioner, Reader, Reducer, Result};

type Start<T> = fn(Task) -> Box<T>;
type Open = fn(Task, InputFile, &dyn Host) -> Result<Box<dyn ReadTask>>;

enum Content {
    File(Rc<[u8]>),
    Records(Vec<Pairs<'static>>),
}

struct Input {
    path: String,
    name: Option<String>,
    content: Content,
}

/// The parts of one job, compiled for this machine.
#[derive(Default)]
struct Roles {
    reader: Option<Open>,
    /// A mapper with a name is for the input of that name.
    mappers: Vec<(Option<&'static str>, Start<dyn MapTask>)>,
    combiner: Option<Start<dyn ReduceTask>>,
    reducer: Option<Start<dyn ReduceTask>>,
    is_join: bool,
    partitioner: Option<Start<dyn PartitionTask>>,
    driver: Option<fn(Settings) -> Result<Settings>>,
}

/// A job and its input. The default has no parts, and a test can give it one to run by itself.
#[derive(Default)]
#[must_use]
pub struct Job {
    roles: Roles,
    /// The crate's named jobs stand in place of `roles`.
    module: Option<Module>,
    /// This names the one of those that is to run.
    name: Option<String>,
    /// This is the folder and the name of the crate, for as long as its module is this very job.
    package: Option<(&'static str, &'static str)>,
    flags: Settings,
    config: BTreeMap<String, String>,
    inputs: Vec<Input>,
    /// The inputs that are added from now on get this name.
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

    #[doc(hidden)]
    pub fn in_package(mut self, package: Option<(&'static str, &'static str)>) -> Self {
        self.package = package;
        self
    }

    /// Runs only the crate's job of this name, as `job.wasm:NAME` does.
    pub fn named(mut self, name: &str) -> Self {
        self.name = Some(name.into());
        self
    }

    fn with_role(mut self, set: impl FnOnce(&mut Roles)) -> Self {
        set(&mut self.roles);
        self.in_package(None)
    }

    /// Sets the reader.
    pub fn reader<R: Reader>(self) -> Self {
        self.with_role(|roles| roles.reader = Some(read_task::open::<R>))
    }

    /// Sets the mapper.
    pub fn mapper<M: Mapper>(self) -> Self {
        self.with_role(|roles| roles.mappers = vec![(None, task::mapper::<M>)])
    }

    #[doc(hidden)]
    pub fn input<M: Mapper>(self, name: &'static str) -> Self {
        self.with_role(|roles| roles.mappers.push((Some(name), task::mapper::<M>)))
    }

    #[doc(hidden)]
    pub fn join<J: crate::Join>(self) -> Self {
        self.with_role(|roles| {
            roles.reducer = Some(crate::join::task::<J>);
            roles.is_join = true;
        })
    }

    /// Sets the combiner.
    pub fn combiner<R: Reducer>(self) -> Self {
        self.with_role(|roles| roles.combiner = Some(task::reducer::<R>))
    }

    /// Sets the reducer.
    pub fn reducer<R: Reducer>(self) -> Self {
        self.with_role(|roles| roles.reducer = Some(task::reducer::<R>))
    }

    /// Sets the partitioner.
    pub fn partitioner<P: Partitioner>(self) -> Self {
        self.with_role(|roles| roles.partitioner = Some(task::partitioner::<P>))
    }

    /// Sets the driver.
    pub fn driver<D: Driver>(self) -> Self {
        self.with_role(|roles| roles.driver = Some(Defaults::of::<D>))
    }

    /// Gives [`run`](Self::run) the flag `--name value`. A switch takes `true`.
    pub fn set(mut self, name: &str, value: &str) -> Self {
        self.flags.push((name.into(), value.into()));
        self
    }

    /// Acts as `-D name=value`.
    pub fn config(mut self, name: &str, value: &str) -> Self {
        self.config.insert(name.into(), value.into());
        self
    }

    /// Names the inputs that are added after this.
    pub fn input_name(mut self, name: &str) -> Self {
        self.input_name = Some(name.into());
        self
    }

    /// Adds a file, which the job reads with its reader or in its input format.
    pub fn file(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.with_input(path, Content::File(content.as_ref().into()))
    }

    /// Adds a text file, whose records are `(byte offset, line)` unless the job has a format.
    pub fn text(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.file(path, content)
    }

    /// Adds a file of typed records, as another input format or an earlier step gives them.
    pub fn records<K: Writable, V: Writable>(
        self,
        path: &str,
        records: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        self.with_input(path, Content::Records(host::batches_of(records)))
    }

    fn with_input(mut self, path: &str, content: Content) -> Self {
        let (path, name) = (path.into(), self.input_name.clone());
        self.inputs.push(Input {
            path,
            name,
            content,
        });
        self
    }
}
