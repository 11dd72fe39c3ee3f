//! Runs a WASI command as Hadoop Streaming runs a process.
//!
//! The command has a thread of its own, and the task's thread serves its standard input and
//! output. WASI calls block inside tokio, where a combiner could not make WASI calls of its own.

use std::mem;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use wasmtime::component::{self, Component, ComponentExportIndex};
use wasmtime::{Engine, Module, Store};
use wasmtime_wasi::I32Exit;

use super::fault::Violation;
use super::journal::Journal;
use super::state::{State, Watch};
use super::stdio::{Input, Output};
pub use super::streaming::KeyFields;
use mrhost_batch::{BATCH_BYTES, Batch};
use mrhost_core::error::Result;
use mrhost_core::event::Event;
use mrhost_core::threads::{self, lock};

use super::streaming::{LineParser, to_lines};
use super::{Discard, Fault, Guest, GuestReport, InstanceSpec, Outlet, clock, context, guest};

/// Hadoop's pipe holds this much, so a program there may end without reading it.
const MAX_UNREAD: usize = 128 << 10;

pub(crate) enum Program {
    Preview1(wasmtime::InstancePre<State>),
    Preview2(component::InstancePre<State>, ComponentExportIndex),
}

pub(crate) fn entry_point(component: &Component) -> Option<ComponentExportIndex> {
    let interface = component.get_export_index(None, "wasi:cli/run@0.2.0")?;
    component.get_export_index(Some(&interface), "run")
}

pub(crate) fn link_module(engine: &Engine, module: &Module) -> wasmtime::Result<Program> {
    if module.get_export("_start").is_none() {
        wasmtime::bail!("it is a core module without `_start`; build a job for wasm32-wasip2");
    }
    let start = module
        .get_export("_start")
        .and_then(|start| start.func().cloned());
    if start.is_none_or(|start| start.params().len() + start.results().len() > 0) {
        wasmtime::bail!("its `_start` is not a function without parameters and results");
    }
    let mut linker = wasmtime::Linker::new(engine);
    wasmtime_wasi::p1::add_to_linker_sync(&mut linker, |state: &mut State| &mut state.wasi)?;
    clock::shadow_preview1(&mut linker)?;
    super::side_files::shadow_preview1(&mut linker)?;
    super::dependencies::shadow_preview1(&mut linker)?;
    linker.instantiate_pre(module).map(Program::Preview1)
}

/// How records become lines and lines become records.
pub struct Protocol {
    /// The command gets these variables, under their Hadoop names, beside the job's configuration.
    pub properties: Vec<(&'static str, String)>,
    /// The keys of the input are only positions, and are left out.
    pub values_only: bool,
    /// This separates the fields of an input line.
    pub input_separator: String,
    pub output_key: KeyFields,
}

enum Request {
    Read,
    Write(Vec<u8>),
}

/// The command's end of its standard input and output.
struct Pipes {
    requests: SyncSender<Request>,
    replies: Receiver<Bytes>,
    unread: Bytes,
    has_ended: bool,
    unsent: Vec<u8>,
}

impl Pipes {
    fn read(&mut self, size: usize, watch: &Watch) -> wasmtime::Result<Option<Bytes>> {
        if self.unread.is_empty() {
            self.requests.send(Request::Read).map_err(|_| hung_up())?;
            self.unread = self.replies.recv()?;
            if self.unread.is_empty() {
                // The wait was the host's time, but further reads past the end are not progress.
                if !mem::replace(&mut self.has_ended, true) {
                    watch.progress();
                }
                return Ok(None);
            }
        }
        if size > 0 {
            watch.progress();
        }
        Ok(Some(self.unread.split_to(size.min(self.unread.len()))))
    }

    fn write(&mut self, bytes: &[u8], watch: &Watch) -> wasmtime::Result<()> {
        self.unsent.extend_from_slice(bytes);
        if self.unsent.len() >= BATCH_BYTES {
            self.requests
                .send(Request::Write(mem::take(&mut self.unsent)))
                .map_err(|_| hung_up())?;
        }
        if !bytes.is_empty() {
            watch.progress();
        }
        Ok(())
    }
}

fn hung_up() -> wasmtime::Error {
    wasmtime::format_err!("the task has failed")
}

impl Guest {
    /// Runs the command once over all the records that `source` gives.
    pub fn run_command(
        &self,
        spec: &InstanceSpec,
        protocol: &Protocol,
        source: &mut dyn FnMut(&mut Batch) -> Result<bool>,
        outlet: &mut dyn Outlet,
    ) -> Result<GuestReport, Fault> {
        let guest::Program::Command(program) = &*self.program else {
            unreachable!("not a command")
        };
        let (requests, incoming) = sync_channel(1);
        let (outgoing, replies) = sync_channel(1);
        let pipes = Arc::new(Mutex::new(Some(Pipes {
            requests,
            replies,
            unread: Bytes::new(),
            has_ended: false,
            unsent: Vec::new(),
        })));
        let mut store = self.command_store(spec, protocol, &pipes)?;
        store.data_mut().has_task_variables = true;
        let budget = &self.sandbox.budget;
        let mut server = Server {
            guest: self,
            journal: Arc::clone(&store.data().journal),
            source,
            outlet,
            protocol,
            ended: false,
            batch: Batch::default(),
        };
        let mut parser =
            LineParser::new(protocol.output_key.clone(), budget.limits.max_record_size);

        let watch = store.data().watch.clone();
        let ((exited, left), served) = threads::beside(
            || {
                // Dropping the pipes ends the serving thread's loop, even if the command panics.
                let hang_up = HangUp(&pipes);
                let exited = run(program, &mut store);
                let left = lock(hang_up.0)
                    .take()
                    .map(|pipes| (pipes.unread.len(), pipes.unsent));
                (exited, left.unwrap_or_default())
            },
            || {
                let outgoing = outgoing;
                let served = incoming.into_iter().try_for_each(|request| match request {
                    Request::Read => outgoing.send(server.next_lines()?.into()).or(Ok(())),
                    Request::Write(bytes) => server.accept(&mut parser, &bytes),
                });
                served.inspect_err(|_| watch.abandon())
            },
        )?;
        let (unread, unsent) = left;
        let ended = served.and(exited).and_then(|()| {
            server.accept(&mut parser, &unsent)?;
            parser.finish(&mut server.batch);
            server.pass_on()?;
            server.check_all_was_read(unread, spec)?;
            Ok(lock(&store.data().journal).close()?)
        });
        ended.map_err(|error| Fault::trapped(store.data(), &error))
    }

    fn command_store(
        &self,
        spec: &InstanceSpec,
        protocol: &Protocol,
        pipes: &Arc<Mutex<Option<Pipes>>>,
    ) -> Result<Store<State>> {
        self.sandbox
            .store(spec, Box::new(Discard), |wasi, watch, journal| {
                journal.reads_reporter_lines = true;
                wasi.arg(spec.role.name());
                let config = spec
                    .config
                    .iter()
                    .map(|(name, value)| (name.as_str(), value));
                for (name, value) in protocol
                    .properties
                    .iter()
                    .map(|(name, value)| (*name, value))
                    .chain(config)
                {
                    wasi.env(
                        name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"),
                        value,
                    );
                }
                let (reading, writing) = (
                    (Arc::clone(pipes), watch.clone()),
                    (Arc::clone(pipes), watch.clone()),
                );
                wasi.stdin(Input(Arc::new(move |size| {
                    lock(&reading.0)
                        .as_mut()
                        .ok_or_else(hung_up)?
                        .read(size, &reading.1)
                })));
                wasi.stdout(Output(Arc::new(move |bytes| {
                    lock(&writing.0)
                        .as_mut()
                        .ok_or_else(hung_up)?
                        .write(bytes, &writing.1)
                })));
            })
    }
}

struct HangUp<'a>(&'a Mutex<Option<Pipes>>);

impl Drop for HangUp<'_> {
    fn drop(&mut self) {
        lock(self.0).take();
    }
}

fn run(program: &Program, store: &mut Store<State>) -> wasmtime::Result<()> {
    let ended = (|| match program {
        Program::Preview1(pre) => {
            let instance = pre.instantiate(&mut *store)?;
            instance
                .get_typed_func::<(), ()>(&mut *store, "_start")?
                .call(store, ())
        }
        Program::Preview2(pre, run) => {
            let instance = pre.instantiate(&mut *store)?;
            let run = instance.get_typed_func::<(), (Result<(), ()>,)>(&mut *store, run)?;
            run.call(store, ())?.0.map_err(|()| I32Exit(1).into())
        }
    })();
    ended.or_else(|error| {
        if let Some(I32Exit(0)) = error.downcast_ref() {
            Ok(())
        } else {
            Err(error)
        }
    })
}

/// The task's end of the command's standard input and output.
struct Server<'a> {
    guest: &'a Guest,
    journal: Arc<Mutex<Journal>>,
    source: &'a mut dyn FnMut(&mut Batch) -> Result<bool>,
    outlet: &'a mut dyn Outlet,
    protocol: &'a Protocol,
    ended: bool,
    batch: Batch,
}

impl Server<'_> {
    /// Returns the next batch as lines, or nothing at the end of the input.
    fn next_lines(&mut self) -> Result<Vec<u8>> {
        self.ended = self.ended || !(self.source)(&mut self.batch)?;
        Ok(if self.ended {
            Vec::new()
        } else {
            to_lines(
                &self.batch,
                self.protocol.values_only,
                self.protocol.input_separator.as_bytes(),
            )
        })
    }

    fn accept(&mut self, parser: &mut LineParser, bytes: &[u8]) -> wasmtime::Result<()> {
        // One write may be millions of empty lines.
        bytes.chunks(2 * BATCH_BYTES).try_for_each(|piece| {
            parser.parse(piece, &mut self.batch)?;
            self.pass_on()
        })
    }

    fn pass_on(&mut self) -> wasmtime::Result<()> {
        if self.batch.len > 0 {
            lock(&self.journal).charge_output(context::cost(&self.batch))?;
            self.outlet.write(&self.batch)?;
        }
        Ok(())
    }

    fn check_all_was_read(
        &mut self,
        mut unread: usize,
        spec: &InstanceSpec,
    ) -> wasmtime::Result<()> {
        while !self.ended && unread <= MAX_UNREAD {
            unread += self.next_lines()?.len();
        }
        if unread > MAX_UNREAD {
            return Err(Violation::contract(
                "it ended without reading its input to the end".into(),
            )
            .into());
        }
        if unread > 0 {
            let (role, index) = (spec.role, spec.index);
            let warning = format!("{role} {index} left {unread} bytes of its input unread");
            (self.guest.sandbox.budget.observer)(Event::Warning { message: &warning });
        }
        Ok(())
    }
}
