//! The jail for a runner whose tasks run on other machines.
//!
//! On the job's machine a worker [plans](planning) each step's tasks. On the others, a worker runs
//! each [`share`] of a stage. Its parent there holds the credentials, as the job does in a local run.

mod planning;
mod share;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, mem};

use mrhost_core::error::{OrCannot, Result};
use mrhost_core::threads::lock;
use mrhost_sandbox::{Guest, Sandbox};
use mrhost_store::Stores;
pub(crate) use planning::plan_in_jail;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub(crate) use share::run_in_jail;

use super::connection::MAX_BYTES;
use super::messages::{Answer, Done, Request, Work};
use super::parent::Parent;
use super::process::{Handler, Reply, broke_protocol};
use super::runner::{setup_for, worker_for};
use crate::report::Recorder;
use crate::task::TaskContext;

/// This is more than a block with the largest record takes, or the largest sample of keys.
const MAX_LONG_BYTES: usize = 512 << 20;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Role {
    Planning,
    Share,
}

/// The requests of these workers alone. What they ask for comes as the answer's bytes.
#[derive(Serialize, Deserialize)]
pub(super) enum RemoteRequest {
    Placement,
    /// This asks for the stage's spec, and the worker's share of it.
    Share,
    /// This asks where the blocks of a listed file are.
    Locations(OsString),
    /// This asks for a reducer's next block. The answer is a number unless there are no more.
    NextBlock,
    /// The message's bytes go before those of the next request.
    Start,
    Tasks,
    /// The bytes are a block for this partition of the shuffle.
    Block(usize),
    Summary,
}

impl Parent {
    pub(super) fn fetch<T: DeserializeOwned>(&self, request: RemoteRequest) -> Result<T> {
        let Reply { bytes, .. } = self.ask(Request::Remote(request), &[])?;
        serde_json::from_slice(&bytes).or_cannot("understand", Path::new("the parent process"))
    }

    /// Sends any number of bytes. Only one thread at a time may call it.
    fn send_long(&self, request: RemoteRequest, bytes: &[u8]) -> Result<()> {
        let mut pieces = bytes.chunks(MAX_BYTES);
        let last = pieces.next_back().unwrap_or_default();
        for piece in pieces {
            self.ask(Request::Remote(RemoteRequest::Start), piece)?;
        }
        self.ask(Request::Remote(request), last).map(drop)
    }
}

/// Joins the pieces of a long message.
#[derive(Default)]
struct Pieces(Mutex<Vec<u8>>);

impl Pieces {
    fn add(&self, mut bytes: Vec<u8>) -> Result<()> {
        let held = &mut *lock(&self.0);
        if held.len() + bytes.len() > MAX_LONG_BYTES {
            return Err(broke_protocol("a message is too long"));
        }
        held.append(&mut bytes);
        Ok(())
    }

    fn end(&self, last: Vec<u8>) -> Result<Vec<u8>> {
        self.add(last).map(|()| mem::take(&mut *lock(&self.0)))
    }

    fn parse<T: DeserializeOwned>(&self, last: Vec<u8>) -> Result<T> {
        serde_json::from_slice(&self.end(last)?).map_err(|error| broke_protocol(&error.to_string()))
    }
}

fn answer_with(message: &impl Serialize) -> Reply {
    Reply {
        bytes: crate::runner::remote::to_json(message),
        ..Answer::Nothing.into()
    }
}

/// Has a worker do its `role`, with `scratch` as a new folder of its own.
fn run_worker(
    context: &TaskContext<'_>,
    role: Role,
    scratch: &Path,
    handler: &dyn Handler,
) -> Result<()> {
    fs::create_dir(scratch).or_cannot("create", scratch)?;
    let work = Work::Remote(setup_for(context, scratch).into(), role);
    // Dropping the process kills it, so it is gone before anything that it sent is used.
    let done = worker_for(context, scratch).start(work, handler).map(drop);
    done.and(fs::remove_dir_all(scratch).or_cannot("remove", scratch))
}

/// Does the worker's side of either role.
pub(super) fn serve(
    role: Role,
    scratch: &Path,
    (sandbox, guests): (Arc<Sandbox>, Vec<Guest>),
    side_files: Option<PathBuf>,
    parent: &Arc<Parent>,
) -> Result<Done> {
    let order = parent.order()?;
    let recorder = Recorder::start_at(order.seconds);
    let stores = Stores::relayed(parent.clone(), sandbox.cancel());
    let loaded = order.plan.load(sandbox, guests, side_files);
    match role {
        Role::Planning => planning::serve(&loaded, order.inputs, &stores, parent)?,
        Role::Share => share::serve(&loaded, &stores, scratch, &recorder, parent)?,
    }
    Ok(Done::Nothing)
}
