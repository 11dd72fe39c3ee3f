//! Plans a step's map tasks in a worker, since that parses the input and may run a guest's reader.

use std::path::Path;
use std::ptr;
use std::sync::{Arc, Mutex};

use mrhost_core::error::{Error, Result};
use mrhost_core::threads::lock;
use mrhost_io::input::{Piece, Placement, RowPlan};
use mrhost_io::source::{ScannedSplit, SourceSpec};
use mrhost_sandbox::FactSet;
use mrhost_store::Stores;
use serde::{Deserialize, Serialize};

use super::{Pieces, RemoteRequest, Role, answer_with, run_worker};
use crate::coordinator::Coordinator;
use crate::plan::{Input, LoadedStep};
use crate::runner::remote::to_json;
use crate::task::{self, MapTask, SplitSample};
use crate::worker::broker::Broker;
use crate::worker::messages::{Answer, Request};
use crate::worker::parent::Parent;
use crate::worker::process::{Handler, Reply, broke_protocol};

const SPLITS_PER_MESSAGE: usize = 512;
/// The tasks' lengths add up to at most this, so that no later sum overflows.
const MAX_INPUT_BYTES: u64 = 1 << 60;

/// There is a plan of rows for each source. The facts are those that a guest's reader has read.
type Summary = (Vec<RowPlan>, FactSet);

/// The map tasks of one split.
#[derive(Serialize, Deserialize)]
struct SplitTasks {
    source: usize,
    /// There is an entry for each task.
    pieces: Vec<Option<Piece>>,
    limit: u64,
    sample: Option<SplitSample>,
}

pub(super) fn serve(
    loaded: &LoadedStep,
    sources: Vec<SourceSpec>,
    stores: &Stores,
    parent: &Parent,
) -> Result<()> {
    let placement: Placement = parent.fetch(RemoteRequest::Placement)?;
    let cancel = loaded.sandbox.cancel();
    let scan = |(place, source): (usize, SourceSpec)| {
        let source = source.open(stores, |start| parent.files(place, start))?;
        let reader = loaded.roles.readers[place].as_ref();
        Input::scan(
            source,
            &loaded.step.sources[place],
            reader,
            placement,
            cancel,
        )
    };
    let inputs = sources.into_iter().enumerate().map(scan);
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    let tasks = task::plan(loaded, &inputs, cancel)?;
    let by_split = Vec::from_iter(tasks.chunk_by(|a, b| ptr::eq(a.split, b.split)));
    let describe = |tasks: &&[MapTask<'_>]| {
        let described = SplitTasks {
            source: tasks[0].source,
            pieces: tasks.iter().map(|task| task.piece).collect(),
            limit: tasks[0].limit,
            sample: tasks[0].sample.as_deref().cloned(),
        };
        Ok((ScannedSplit::of(tasks[0].split)?, described))
    };
    for page in by_split.chunks(SPLITS_PER_MESSAGE) {
        let page = page.iter().map(describe).collect::<Result<Vec<_>>>()?;
        parent.send_long(RemoteRequest::Tasks, &to_json(&page))?;
    }
    let rows = inputs.iter().map(|input| input.row_plan.clone()).collect();
    let summary: Summary = (rows, loaded.sandbox.dependencies().take());
    parent.send_long(RemoteRequest::Summary, &to_json(&summary))
}

/// A step's inputs with their splits, as a worker has planned them.
pub(crate) struct Planned {
    pub inputs: Vec<Input>,
    /// These are in the order of the tasks. Each source's are in the order of its splits.
    splits: Vec<SplitTasks>,
}

impl Planned {
    pub(crate) fn tasks(&self) -> Result<Vec<MapTask<'_>>> {
        let mut unread = Vec::from_iter(self.inputs.iter().map(|input| input.splits.iter()));
        let (mut tasks, mut room) = (Vec::new(), MAX_INPUT_BYTES);
        for planned in &self.splits {
            let split = unread[planned.source].next().expect("each was adopted");
            let (split_index, sample) = (tasks.len(), planned.sample.clone().map(Arc::new));
            for &piece in &planned.pieces {
                let task = MapTask {
                    index: tasks.len(),
                    split_index,
                    source: planned.source,
                    input: &self.inputs[planned.source],
                    split,
                    piece,
                    limit: planned.limit,
                    sample: sample.clone(),
                };
                if piece.is_some_and(|piece| piece.start > piece.end.min(split.length())) {
                    return Err(planned_wrongly());
                }
                room = (room.checked_sub(task.length())).ok_or_else(planned_wrongly)?;
                tasks.push(task);
            }
        }
        Ok(tasks)
    }
}

fn planned_wrongly() -> Error {
    broke_protocol("it planned the step wrongly")
}

/// Plans the tasks of `step`, whose inputs have no splits. The worker gets the folder `scratch`.
pub(crate) fn plan_in_jail(step: &Coordinator<'_>, scratch: &Path) -> Result<Planned> {
    let planner = Planner {
        step,
        broker: Broker::new(step, scratch),
        pieces: Pieces::default(),
        splits: Mutex::default(),
        summary: Mutex::default(),
    };
    run_worker(step.context, Role::Planning, scratch, &planner)?;
    let summary = lock(&planner.summary).take();
    let summary = summary.filter(|(rows, _)| rows.len() == step.inputs.len());
    let (rows, facts) = summary.ok_or_else(planned_wrongly)?;
    step.context.loaded.sandbox.dependencies().add_all(facts);
    let (mut scanned, mut splits) = (Vec::from_iter(rows.iter().map(|_| Vec::new())), Vec::new());
    for (split, tasks) in lock(&planner.splits).drain(..) {
        (scanned.get_mut(tasks.source).ok_or_else(planned_wrongly)?).push(split);
        splits.push(tasks);
    }
    let mut inputs = step.inputs.to_vec();
    for ((input, scanned), rows) in inputs.iter_mut().zip(scanned).zip(rows) {
        input.splits = (input.source.adopt_splits(scanned)).ok_or_else(planned_wrongly)?;
        (input.source).alias_members(&input.splits, step.context.cancel)?;
        input.row_plan = rows;
    }
    Ok(Planned { inputs, splits })
}

/// Lets a worker read the step's input, and write nothing.
struct Planner<'a> {
    step: &'a Coordinator<'a>,
    broker: Broker<'a>,
    pieces: Pieces,
    splits: Mutex<Vec<(ScannedSplit, SplitTasks)>>,
    summary: Mutex<Option<Summary>>,
}

impl Handler for Planner<'_> {
    fn handle(&self, request: Request, bytes: Vec<u8>) -> Result<Reply> {
        match request {
            Request::Order
            | Request::Files { .. }
            | Request::Open { .. }
            | Request::Read { .. }
            | Request::CloseInput(_) => {
                return self.broker.handle(request, bytes);
            }
            Request::Remote(RemoteRequest::Placement) => {
                return Ok(answer_with(&self.step.context.loaded.placement()));
            }
            Request::Remote(RemoteRequest::Locations(path)) => {
                let file = self.broker.listed(path.as_ref())?;
                return Ok(answer_with(&file.location.store.blocks(file.path())?));
            }
            Request::Remote(RemoteRequest::Start) => self.pieces.add(bytes)?,
            Request::Remote(RemoteRequest::Tasks) => {
                lock(&self.splits).append(&mut self.pieces.parse(bytes)?);
            }
            Request::Remote(RemoteRequest::Summary) => {
                *lock(&self.summary) = Some(self.pieces.parse(bytes)?);
            }
            _ => return Err(broke_protocol("it did other work")),
        }
        Ok(Answer::Nothing.into())
    }

    fn abandon(&self, error: &Error) {
        self.broker.abandon(error);
    }
}
