//! What a worker is told: about its stage, and about its own splits.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::outcome::Types;
use crate::input::{self, FileSplit};
use crate::job::plan::PortableStep;
use crate::job::task::feed::MapTask;
use crate::output::Workspace;
use crate::shuffle::Bounds;
use crate::store::s3;
use crate::support::error::{OrCannot, Result};

#[derive(Serialize, Deserialize)]
pub(super) struct StageSpec {
    pub step: PortableStep,
    /// It writes the job's output, and not typed files for a later step.
    pub is_last: bool,
    pub workspace: Option<Workspace>,
    /// Of the whole step.
    pub map_tasks: usize,
    /// Of the step's shuffle, or 0 if it has none.
    pub partitions: usize,
    /// No sampled key with a higher ticket is wanted.
    pub cutoff: u64,
    /// What the mappers have read, which raises the default of `--max-output` for reducers too.
    pub mapped_bytes: u64,
    /// Under `--total-order`, once the keys have been sampled.
    pub bounds: Option<Bounds>,
    /// Of the map output, once there is any.
    pub types: Option<Types>,
}

/// A [`MapTask`] for another machine.
#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub index: usize,
    pub source: usize,
    pub limit: u64,
    pub ranges: Vec<Range>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Range {
    /// Does not depend on the working folder.
    path: OsString,
    shown: OsString,
    start: u64,
    length: u64,
    file_length: u64,
}

impl Order {
    pub(super) fn of(task: &MapTask<'_>) -> Result<Self> {
        let range = |file: &FileSplit| {
            Ok(Range {
                path: absolute(&file.path)?.into(),
                shown: task.input.shown(&file.path).into(),
                start: file.start,
                length: file.length,
                file_length: file.file_length,
            })
        };
        let ranges: Result<_> = task.split.files().iter().map(range).collect();
        Ok(Self {
            index: task.index,
            source: task.source,
            limit: task.limit,
            ranges: ranges?,
        })
    }

    pub(super) fn split(&self) -> input::InputSplit {
        let file = |it: &Range| FileSplit::new(&it.path, it.start, it.length, it.file_length);
        input::InputSplit::Combine(input::CombineFileSplit::new(
            self.ranges.iter().map(file).collect(),
        ))
    }

    /// Each file, and what the user knows it as.
    pub(super) fn aliases(&self) -> impl Iterator<Item = (PathBuf, PathBuf)> {
        (self.ranges.iter()).map(|it| (it.path.clone().into(), it.shown.clone().into()))
    }
}

fn absolute(path: &Path) -> Result<PathBuf> {
    if s3::is_address(path) {
        return Ok(path.into());
    }
    std::path::absolute(path).or_cannot("find", path)
}
