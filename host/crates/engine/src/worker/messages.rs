//! What a worker and its parent say. Both are the same binary, so the messages have no version.

use std::ffi::OsString;

use mrhost_core::cost::{CostLimits, DiskUse};
use mrhost_core::counters::Counters;
use mrhost_core::warnings::Warnings;
use mrhost_io::output::{RelayedAttempt, WrittenTypes};
use mrhost_io::source::{FilePage, Inquiry, SourceSpec};
use mrhost_sandbox::{CompiledGuest, FactSet, Limits, Measures};
use mrhost_store::{Version, Workspace};
use serde::{Deserialize, Serialize};

use super::remote::{RemoteRequest, Role};
use crate::incremental::{Need, Place};
use crate::plan::StepPlan;
use crate::report::TaskReport;
use crate::runner::remote::outcome::ErrorRecord;

/// A worker's first message. One message for each guest follows, with its files and its code, and
/// then one for each further connection. A loop's later rounds each bring only new connections.
#[derive(Serialize, Deserialize)]
pub(super) struct Assignment {
    pub limits: Limits,
    pub guests: usize,
    pub connections: usize,
    pub side_files: Option<OsString>,
    pub disk: DiskUse,
    pub work: Work,
}

pub(super) type GuestMessage = CompiledGuest;

#[derive(Serialize, Deserialize)]
pub(super) enum Work {
    /// This only shows that the jail can be entered.
    Nothing,
    Driver {
        config: Vec<(String, String)>,
    },
    Prepare {
        step: String,
        argument: String,
    },
    Inquiry(Box<Inquiry>),
    Step(Box<StepSetup>),
    /// The worker does a part of a step whose tasks run on other machines.
    Remote(Box<StepSetup>, Role),
}

/// What holds for all the rounds of a step.
#[derive(Serialize, Deserialize)]
pub(super) struct StepSetup {
    pub threads: usize,
    pub costs: CostLimits,
    pub scratch: OsString,
    /// A worker that has this serves only one round.
    pub incremental: Option<Place>,
}

/// What a worker is to do in a step, or in one round of it.
#[derive(Serialize, Deserialize)]
pub(super) struct StepOrder {
    pub plan: StepPlan,
    /// There is one for each of the plan's sources.
    pub inputs: Vec<SourceSpec>,
    pub is_last: bool,
    pub label: String,
    pub workspace: Option<Workspace>,
    pub known_types: WrittenTypes,
    /// The output has the input's columns, even if no row comes.
    pub is_copy: bool,
    /// The job has run for this many seconds.
    pub seconds: f64,
}

/// Each end says what it has on disk with every message, so that both can hold to the limit.
#[derive(Serialize, Deserialize)]
pub(super) struct WithDisk<T>(pub T, pub DiskUse);

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    Event(RelayedEvent),
    /// The worker asks for its order, so that the parent never waits for it to read a long message.
    Order,
    /// This asks for the files of one of the step's inputs, from an index on.
    Files {
        input: usize,
        start: usize,
    },
    Version(OsString),
    Open {
        path: OsString,
        horizon: u64,
    },
    Read {
        file: u64,
        offset: u64,
        length: usize,
    },
    CloseInput(u64),
    Create(Option<String>),
    /// The message's bytes go to the file with this number.
    Write(u64),
    CloseOutput(u64),
    Discard(u64),
    /// This keeps a file of `--incremental`, given its name and its number while staged.
    Keep(String, u64),
    Need(String, Need),
    /// The step has this many map tasks.
    Planned(usize),
    Outcome(Box<RelayedOutcome>),
    /// The message's bytes continue a build's file at this path, or the answer to an inquiry.
    Made(String),
    Remote(RemoteRequest),
    Done(Box<Result<Done, ErrorRecord>>),
    /// This comes before `Done`, even after a failure.
    Totals(Box<Totals>),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Answer {
    Nothing,
    Number(u64),
    Order(Box<StepOrder>),
    Files(FilePage),
    Version(Version),
}

#[derive(Serialize, Deserialize)]
pub(super) enum RelayedEvent {
    Phase(String, u64),
    Progress(u64),
    Log(String),
    Status(String),
    Warning(String),
    Hint(String),
}

#[derive(Serialize, Deserialize)]
pub(super) struct RelayedOutcome {
    pub tasks: Vec<TaskReport>,
    pub counters: Counters,
    pub warnings: Warnings,
    pub attempts: Vec<RelayedAttempt>,
    pub failure: Option<ErrorRecord>,
}

/// What a step has counted beside its tasks' outcomes.
#[derive(Serialize, Deserialize)]
pub(super) struct Totals {
    pub counters: Counters,
    pub measures: Measures,
    pub facts: FactSet,
    /// These are the times of planning, mapping and reducing.
    pub seconds: [f64; 3],
}

#[derive(Serialize, Deserialize)]
pub(super) enum Done {
    Nothing,
    Driver(Vec<(String, String)>, FactSet),
    Step(WrittenTypes),
}
