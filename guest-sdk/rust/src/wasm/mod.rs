//! The exports of a component, as `export!` uses them. Not a stable API.
#![allow(missing_docs, reason = "only the macro uses these")]

pub mod bindings;
mod host;
mod parts;

use std::cell::RefCell;
use std::io::Write;
use std::marker::PhantomData;
use std::thread::LocalKey;

use self::bindings::owned::mrhost::job::{columns, types};
use self::bindings::reader::exports::mrhost::job::reader;
use self::host::Imports;
pub use self::parts::Parts;
use crate::batch::{Failure, Task};
use crate::read_task::ReadTask;
use crate::task::{MapTask, PartitionTask, ReduceTask};
use crate::{Error, InputFile, Result};

/// What `export!` says of a crate.
pub trait Crate {
    /// The job that this instance is to run.
    fn job() -> Option<Parts>;
    /// The driver's answer.
    fn defaults(config: types::Settings) -> Result<types::Settings>;
}

/// Implements every role's interface for the crate `C`.
pub struct Export<C>(PhantomData<C>);

fn part<C: Crate, T>(role: fn(Parts) -> Option<T>) -> Result<T, String> {
    let part = C::job().and_then(role);
    part.ok_or_else(|| "the module has no such job, or the job has no such role".into())
}

type Slot<T> = RefCell<Option<Box<T>>>;

thread_local! {
    static READER: Slot<dyn ReadTask> = const { RefCell::new(None) };
    static MAPPER: Slot<dyn MapTask> = const { RefCell::new(None) };
    static COMBINER: Slot<dyn ReduceTask> = const { RefCell::new(None) };
    static REDUCER: Slot<dyn ReduceTask> = const { RefCell::new(None) };
    static PARTITIONER: Slot<dyn PartitionTask> = const { RefCell::new(None) };
}

fn with<T: ?Sized, R>(slot: &'static LocalKey<Slot<T>>, call: impl FnOnce(&mut T) -> R) -> R {
    slot.with_borrow_mut(|task| call(task.as_mut().expect("the host calls setup first")))
}

/// On one line, without the advice on RUST_BACKTRACE: the host shows the backtrace.
fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let payload = panic.payload();
        let message = payload.downcast_ref::<String>().map(String::as_str);
        let message = message.or(payload.downcast_ref::<&str>().copied());
        let place = panic.location().map(ToString::to_string);
        let [place, message] = [place.as_deref(), message].map(|text| text.unwrap_or("?"));
        let line = format!("panicked at {place}: {message}\n");
        // The instance is about to trap, whether or not this can be written.
        let _ = std::io::stderr().write_all(line.as_bytes());
    }));
}

fn start(task: types::Task) -> Task {
    report_panics();
    Task {
        config: task.config,
        tracing: task.tracing,
        ..Task::default()
    }
}

/// No exit will come to write an unfinished line, and a lost log line fails no task.
fn flush_printed() {
    let _ = std::io::stdout().flush();
}

fn finish(outcome: Result<()>) -> Result<(), String> {
    flush_printed();
    outcome.map_err(message)
}

/// The error and its causes.
fn message(error: Error) -> String {
    let chain = std::iter::successors(Some(&*error), |error| error.source());
    Vec::from_iter(chain.map(ToString::to_string)).join(": ")
}

fn failure(failure: Failure) -> types::Failure {
    types::Failure {
        index: failure.index as u32,
        message: message(failure.error),
    }
}

impl<C: Crate> bindings::driver::exports::mrhost::job::driver::Guest for Export<C> {
    fn defaults(config: types::Settings) -> Result<types::Settings, String> {
        report_panics();
        C::defaults(config).map_err(message)
    }
}

impl<C: Crate> reader::Guest for Export<C> {
    fn open(task: types::Task, split: reader::Split) -> Result<(), String> {
        let offsets = split.start..split.start + split.length;
        let file = InputFile::new(Box::new(Imports), offsets, split.file_length);
        let open = part::<C, _>(|job| job.reader)?;
        let task = open(start(task), file, &Imports).map_err(message)?;
        READER.set(Some(task));
        Ok(())
    }

    fn next() -> Result<Option<reader::Records>, reader::ReadFailure> {
        with(&READER, |task| match task.next(&Imports) {
            Ok(Some((batch, offsets))) => {
                let batch = host::copy_pairs(&batch);
                Ok(Some(reader::Records { batch, offsets }))
            }
            Ok(None) => {
                flush_printed();
                Ok(None)
            }
            Err(failure) => Err(reader::ReadFailure {
                offset: failure.offset,
                message: message(failure.error),
            }),
        })
    }
}

impl<C: Crate> bindings::mapper::exports::mrhost::job::typed_mapper::Guest for Export<C> {
    fn setup(task: types::Task) -> Result<(), String> {
        MAPPER.set(Some(part::<C, _>(Parts::chosen_mapper)?(start(task))));
        with(&MAPPER, |task| task.setup(&Imports)).map_err(message)
    }

    fn map(batch: columns::Pairs) -> Result<(), types::Failure> {
        with(&MAPPER, |task| task.map(host::pairs(batch), &Imports)).map_err(failure)
    }

    fn cleanup() -> Result<(), String> {
        finish(with(&MAPPER, |task| task.cleanup(&Imports)))
    }
}

macro_rules! reducing {
    ($role:ident, $interface:ident, $function:ident, $slot:ident) => {
        impl<C: Crate> bindings::$role::exports::mrhost::job::$interface::Guest for Export<C> {
            fn setup(task: types::Task) -> Result<(), String> {
                $slot.set(Some(part::<C, _>(|job| job.$role)?(start(task))));
                with(&$slot, |task| task.setup(&Imports)).map_err(message)
            }

            fn $function(batch: columns::Groups) -> Result<(), types::Failure> {
                with(&$slot, |task| task.reduce(host::groups(batch), &Imports)).map_err(failure)
            }

            fn cleanup() -> Result<(), String> {
                finish(with(&$slot, |task| task.cleanup(&Imports)))
            }
        }
    };
}

reducing!(combiner, typed_combiner, combine, COMBINER);
reducing!(reducer, typed_reducer, reduce, REDUCER);

impl<C: Crate> bindings::partitioner::exports::mrhost::job::typed_partitioner::Guest for Export<C> {
    fn setup(task: types::Task) -> Result<(), String> {
        PARTITIONER.set(Some(part::<C, _>(|job| job.partitioner)?(start(task))));
        with(&PARTITIONER, |task| task.setup(&Imports)).map_err(message)
    }

    fn partition(
        keys: columns::Fields,
        length: u32,
        partitions: u32,
    ) -> Result<Vec<u32>, types::Failure> {
        let keys = host::columns(keys);
        with(&PARTITIONER, |task| {
            task.partition(keys, length as usize, partitions, &Imports)
        })
        .map_err(failure)
    }
}
