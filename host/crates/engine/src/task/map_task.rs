//! Which map tasks a step has, and how they are bundled.

use std::sync::Arc;

use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, Position, Result};
use mrhost_core::retry::retry;
use mrhost_io::input::{InputSplit, Piece};

use super::reader::TaskReader;
use super::sample::{InputSample, SplitSample};
use super::split_reader::SplitReader;
use crate::plan::{Input, LoadedStep};

/// When work is shared out, starting a task counts as this many bytes of input.
const TASK_WEIGHT: u64 = 4 << 10;
/// This bounds how much a retry repeats, and how much waits to be committed.
pub(super) const MAX_BUNDLE_WEIGHT: u64 = 256 << 20;
/// Each task of a bundle holds a report and an attempt in memory until the bundle ends.
pub(super) const MAX_BUNDLE_TASKS: usize = 2048;
/// Guests get this count while a stream has not ended. It is above every task's number.
const UNKNOWN_COUNT: usize = i32::MAX as usize;

#[derive(Clone)]
pub(crate) struct MapTask<'a> {
    pub index: usize,
    /// This is the index of the first task that reads the same split.
    pub split_index: usize,
    /// This is the index of the task's source among the step's sources.
    pub source: usize,
    pub input: &'a Input,
    pub split: &'a InputSplit,
    /// Under `--spread`, the task reads only this part of the split.
    pub piece: Option<Piece>,
    /// `--limit` lets the task read this many records.
    pub limit: u64,
    pub sample: Option<Arc<SplitSample>>,
}

/// Plans one task for each split or piece. Under `--limit`, only the splits that hold the first
/// records get one. A stream that is still arriving has only its first task here.
pub(crate) fn plan<'a>(
    loaded: &LoadedStep,
    inputs: &'a [Input],
    cancel: &Cancel,
) -> Result<Vec<MapTask<'a>>> {
    let mut tasks = Vec::new();
    let mut sources = Vec::from_iter(inputs.iter().zip(&loaded.step.sources).enumerate());
    // A key's values arrive in the order of the tasks, which must be that of a join's sides.
    sources.sort_by_key(|(source, _)| loaded.step.side_of(*source));
    for (source, (input, described)) in sources {
        let mut left = (described.options.job.limit).filter(|_| described.reads_files());
        let (fraction, seed) = (
            described.options.job.sample,
            described.options.limits.seed.stable(),
        );
        let sample = fraction
            .filter(|fraction| *fraction < 1.0 && described.reads_files())
            .map(|fraction| InputSample::new(fraction, seed, source, input));
        for split in &input.splits {
            cancel.check()?;
            if left == Some(0) {
                break;
            }
            let task = MapTask {
                index: tasks.len(),
                split_index: tasks.len(),
                source,
                input,
                split,
                piece: None,
                limit: left.unwrap_or(u64::MAX),
                sample: sample.as_ref().map(|sample| sample.of(split).into()),
            };
            let pieces = match (&mut left, input.spread) {
                (Some(left), _) => {
                    *left -= retry(|| task.count_records(cancel))?;
                    Vec::new()
                }
                (None, Some(spread)) if task.is_arriving() => {
                    vec![spread.piece_of_stream(&split.files()[0], 0)]
                }
                (None, Some(spread)) => spread.pieces(split)?,
                (None, None) => Vec::new(),
            };
            match pieces.is_empty() {
                true => tasks.push(task),
                false => {
                    let numbered = pieces.into_iter().zip(task.index..);
                    tasks.extend(numbered.map(|(piece, index)| task.with_piece(piece, index)));
                }
            }
        }
    }
    Ok(tasks)
}

/// Returns the count of map tasks that guests are told.
pub(crate) fn count(tasks: &[MapTask<'_>]) -> usize {
    match tasks {
        [task] if task.is_arriving() => UNKNOWN_COUNT,
        _ => tasks.len(),
    }
}

/// Neighbouring tasks share a buffer, so that each key is combined and sorted once for them all.
/// Each is still a task of its own. The bundles weigh alike, and number a multiple of `least`.
pub(crate) fn bundles<'a, 'b>(tasks: &'a [MapTask<'b>], least: u64) -> Vec<&'a [MapTask<'b>]> {
    let total: u64 = tasks.iter().map(MapTask::weight).sum();
    let count = total.div_ceil(MAX_BUNDLE_WEIGHT).next_multiple_of(least);
    let share = total.div_ceil(count.max(1));
    let mut before = 0;
    let in_same_share = |task: &MapTask<'_>, next: &MapTask<'_>| {
        let middle = before + task.weight() / 2;
        before += task.weight();
        middle / share == (before + next.weight() / 2) / share
    };
    tasks.chunk_by(in_same_share).collect()
}

impl MapTask<'_> {
    fn with_piece(&self, piece: Piece, index: usize) -> Self {
        Self {
            index,
            piece: Some(piece),
            ..self.clone()
        }
    }

    /// Whether the task's split is a stream that has not ended.
    pub(crate) fn is_arriving(&self) -> bool {
        self.split.files()[0].is_arriving()
    }

    /// Returns the task after this one, if its stream goes on.
    pub(super) fn following(&self) -> Option<Self> {
        let (spread, start) = (self.input.spread?, self.piece?.end);
        let piece = spread.piece_of_stream(&self.split.files()[0], start);
        (self.is_arriving()).then(|| self.with_piece(piece, self.index + 1))
    }

    /// Returns the length of the task's input, in bytes as stored.
    pub(crate) fn length(&self) -> u64 {
        match self.piece {
            Some(Piece { start, end }) if end != u64::MAX => end - start,
            Some(Piece { start, .. }) => self.split.length() - start,
            None => self.split.length(),
        }
    }

    pub(super) fn weight(&self) -> u64 {
        self.length() + TASK_WEIGHT
    }

    fn count_records(&self, cancel: &Cancel) -> Result<u64> {
        let mut reader = SplitReader::new(self.clone(), cancel, self.input.splits.len(), true);
        while reader.next_file()? {
            while reader.next_batch(&mut |_| Ok(()))? {}
        }
        Ok(reader.records_read())
    }

    /// Adds the line's number to an error that shows one of the task's records.
    pub(super) fn find_line(&self, error: Error, cancel: &Cancel) -> Error {
        let line = || {
            let (Some((path, Position::Byte(offset))), Some(_)) =
                (error.place(), error.detail("record"))
            else {
                return None;
            };
            let files = self.split.files().iter();
            let mut named = files.filter(|file| self.input.shown(&file.path) == path);
            // Members of an archive may share a name.
            let file = named.next().filter(|_| named.next().is_none())?;
            self.input.lines?.line_at(file, *offset, cancel)
        };
        line().into_iter().fold(error, Error::on_line)
    }

    /// Describes the task's input for a report.
    pub(super) fn describe(&self) -> String {
        let files = self.split.files();
        let path = self.input.shown(&files[0].path).display();
        let offset = self.piece.map_or(0, |piece| piece.start);
        match (files, self.piece) {
            ([file], _) => format!("{path}:{}+{}", file.start + offset, self.length()),
            (_, None) => format!("{path} and {} more", files.len() - 1),
            _ => format!(
                "{path} and {} more:{offset}+{}",
                files.len() - 1,
                self.length()
            ),
        }
    }
}
