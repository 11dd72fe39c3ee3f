//! What a worker is told: about its stage, and about its own splits.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use mrhost_core::error::Result;
use mrhost_io::input::{self, FileSplit, Member, Piece};
use mrhost_io::output::WrittenTypes;
use mrhost_shuffle::Bounds;
use mrhost_store::{StoredFile, Stores, Version, Workspace};
use serde::{Deserialize, Serialize};

use super::outcome::Types;
use super::shipment::Shipment;
use crate::task::{MapTask, SplitSample};

#[derive(Serialize, Deserialize)]
pub(crate) struct StageSpec {
    pub step: Shipment,
    /// The last step writes the job's output, while the others write typed files.
    pub is_last: bool,
    pub workspace: Option<Workspace>,
    pub known_types: WrittenTypes,
    /// Each source that has a task has a plan here, under its index among the step's sources.
    pub row_plans: BTreeMap<usize, input::RowPlan>,
    /// The whole step has this many map tasks.
    pub map_tasks: usize,
    /// The step's shuffle has this many partitions, or 0 if there is no shuffle.
    pub partitions: usize,
    /// These partitions of the stage's shuffle carry the output that is in no file.
    pub return_partitions: std::ops::Range<usize>,
    /// No sampled key with a higher priority is wanted.
    pub cutoff: u64,
    /// The mappers read these bytes, which raise the default of `--max-output` for reducers too.
    pub mapped_bytes: u64,
    /// This is set under `--total-order`, once the keys have been sampled.
    pub bounds: Option<Bounds>,
    /// These are the types of the map output, in task order and without repeats.
    pub types: Vec<Types>,
}

/// A [`MapTask`] for another machine.
#[derive(Serialize, Deserialize)]
pub(crate) struct MapTaskSpec {
    pub index: usize,
    pub split_index: usize,
    pub source: usize,
    pub piece: Option<Piece>,
    pub limit: u64,
    pub sample: Option<SplitSample>,
    pub ranges: Vec<Range>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Range {
    /// This path does not depend on the working folder.
    path: OsString,
    shown: OsString,
    start: u64,
    length: u64,
    version: Version,
    /// If the range is in a member, `path` and `version` are those of its archive.
    member: Option<Member>,
}

impl MapTaskSpec {
    pub(crate) fn of(task: &MapTask<'_>) -> Result<Self> {
        let range = |file: &FileSplit| {
            let StoredFile { location, version } = file.file()?;
            Ok(Range {
                path: location.store.absolute(&location.path)?.into(),
                shown: task.input.shown(&file.path).into(),
                start: file.start,
                length: file.length,
                version,
                member: file.member().cloned(),
            })
        };
        let ranges: Result<_> = task.split.files().iter().map(range).collect();
        Ok(Self {
            index: task.index,
            split_index: task.split_index,
            source: task.source,
            piece: task.piece,
            limit: task.limit,
            sample: task.sample.as_deref().cloned(),
            ranges: ranges?,
        })
    }

    pub(crate) fn split(&self, stores: &Stores) -> Result<input::InputSplit> {
        let file = |range: &Range| {
            let file = StoredFile {
                location: stores.locate(&range.path)?,
                version: range.version.clone(),
            };
            let whole = match &range.member {
                Some(member) => FileSplit::of_member(file, member.clone()),
                None => FileSplit::whole(file),
            };
            Ok(whole.range(range.start, range.length))
        };
        let files = self.ranges.iter().map(file).collect::<Result<_>>()?;
        Ok(input::InputSplit::Combine(input::CombineFileSplit::new(
            files,
        )))
    }

    /// Returns the path of each file, with the name that the user knows it by.
    pub(crate) fn aliases(&self) -> impl Iterator<Item = (PathBuf, PathBuf)> {
        self.ranges.iter().map(|range| {
            let mut path = PathBuf::from(&range.path);
            path.extend(range.member.as_ref().map(|member| &member.name));
            (path, range.shown.clone().into())
        })
    }
}
