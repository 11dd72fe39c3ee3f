//! A map task's input, as one series of batches that can be read again.

use std::path::Path;
use std::slice;
use std::sync::Arc;

use super::sample::{InputSample, RecordFilter, SplitSample};
use crate::format::batch::{Batch, print};
use crate::input::{ArchiveCursor, FileSplit, InputSplit, RecordReader};
use crate::job::plan::{Input, LoadedStep, ReadingTask};
use crate::support::cancel::Cancel;
use crate::support::counters::Counters;
use crate::support::error::{Error, Position, Result};
use crate::support::retry::retry;
use crate::support::warnings::Warnings;

pub(crate) struct MapTask<'a> {
    pub index: usize,
    /// Its place among the step's sources.
    pub source: usize,
    pub input: &'a Input,
    pub split: &'a InputSplit,
    /// How many records `--limit` leaves to it.
    pub limit: u64,
    pub sample: Option<SplitSample>,
}

/// One task for each split. Under `--limit`, only for the splits that hold the first records.
pub(crate) fn plan<'a>(
    loaded: &LoadedStep,
    inputs: &'a [Input],
    cancel: &Cancel,
) -> Result<Vec<MapTask<'a>>> {
    let mut tasks = Vec::new();
    for (source, (input, described)) in inputs.iter().zip(&loaded.step.sources).enumerate() {
        let mut left = described
            .options
            .job
            .limit
            .filter(|_| described.reads_files());
        let (fraction, seed) = (described.options.job.sample, described.options.limits.seed);
        let sample = fraction
            .filter(|fraction| *fraction < 1.0 && described.reads_files())
            .map(|fraction| InputSample::new(fraction, seed, source, input));
        for split in &input.splits {
            if left == Some(0) {
                break;
            }
            let task = MapTask {
                index: tasks.len(),
                source,
                input,
                split,
                limit: left.unwrap_or(u64::MAX),
                sample: sample.as_ref().map(|sample| sample.of(split)),
            };
            if let Some(left) = &mut left {
                *left -= retry(|| task.count_records(cancel))?;
            }
            tasks.push(task);
        }
    }
    Ok(tasks)
}

impl<'a> MapTask<'a> {
    /// The phase has `count` tasks.
    pub(super) fn reader<'b>(
        &'b self,
        cancel: &'b Cancel,
        count: usize,
        is_replay: bool,
    ) -> SplitReader<'b> {
        let files = self.split.files();
        SplitReader {
            task: self,
            reading: ReadingTask {
                index: self.index,
                count,
                file: 0,
                is_replay,
            },
            counters: Counters::default(),
            cancel,
            file: &files[0],
            later: files.iter(),
            cursor: ArchiveCursor::new(self.input.temp_dir.clone()),
            reader: None,
            filter: None,
            positions: Vec::new(),
            batch: Batch::default(),
            first: 0,
            finished_bytes: 0,
            warnings: Warnings::default(),
        }
    }

    fn count_records(&self, cancel: &Cancel) -> Result<u64> {
        let mut reader = self.reader(cancel, self.input.splits.len(), true);
        while reader.next_file()? {
            while reader.next_batch(&mut |_| Ok(()))? {}
        }
        Ok(reader.records_read())
    }

    /// The split, as a report names it.
    pub(super) fn describe(&self) -> String {
        match self.split.files() {
            [file] => format!(
                "{}:{}+{}",
                self.input.shown(&file.path).display(),
                file.start,
                file.length
            ),
            files => format!(
                "{} and {} more",
                self.input.shown(&files[0].path).display(),
                files.len() - 1
            ),
        }
    }
}

pub(super) struct SplitReader<'a> {
    task: &'a MapTask<'a>,
    reading: ReadingTask,
    cancel: &'a Cancel,
    /// The first file, until another is opened.
    pub file: &'a FileSplit,
    later: slice::Iter<'a, FileSplit>,
    cursor: Arc<ArchiveCursor>,
    reader: Option<Box<dyn RecordReader>>,
    /// Under `--sample`, the current file's filter and the positions of the records in `batch`.
    filter: Option<RecordFilter>,
    positions: Vec<Position>,
    pub batch: Batch,
    /// How many records came before `batch`.
    pub first: u64,
    finished_bytes: u64,
    /// Of the files that are finished.
    pub warnings: Warnings,
    pub counters: Counters,
}

impl SplitReader<'_> {
    pub(super) fn next_file(&mut self) -> Result<bool> {
        if let Some(mut reader) = self.reader.take() {
            if !self.reading.is_replay {
                let counted = reader.take_counters();
                self.counters
                    .merge(&counted.map_err(|error| self.rename(error))?);
            }
            self.reading.file += 1;
            let path = self.task.input.shown(&self.file.path);
            self.warnings.add(&reader.warnings(), self.task.index, path);
            self.finished_bytes += match self.records_read() == self.task.limit {
                true => reader.progress().min(self.file.length),
                false => self.file.length,
            };
        }
        if self.records_read() == self.task.limit {
            return Ok(false);
        }
        let Some(file) = self.later.next() else {
            return Ok(false);
        };
        self.file = file;
        self.filter = (self.task.sample.as_ref()).map(|sample| sample.filter(self.reading.file));
        let file = &file.with_cursor(&self.cursor);
        let opened = match &self.task.input.guest_format {
            Some(format) => format.open_for(self.reading, file, self.path()),
            None => self.task.input.format.open(file),
        };
        self.reader = Some(opened.map_err(|error| self.rename(error))?);
        Ok(true)
    }

    /// Reads the current file's next batch. `unreadable` decides about records that the reader refuses.
    pub(super) fn next_batch(
        &mut self,
        unreadable: &mut dyn FnMut(Error) -> Result<()>,
    ) -> Result<bool> {
        (self.first, self.batch.len) = (self.records_read(), 0);
        let left = self.task.limit - self.first;
        while let (Some(reader), 1..) = (&mut self.reader, left) {
            self.cancel.check()?;
            let read = reader.read(&mut self.batch);
            match (&mut self.filter, &read) {
                (Some(filter), Ok(true)) => {
                    let position = |batch: &Batch, row| reader.position(batch, row);
                    self.positions = filter.apply(&mut self.batch, position);
                }
                (Some(filter), Err(error)) => {
                    let place = error.place().filter(|_| error.is_skippable());
                    if place.is_some_and(|(_, at)| !filter.keeps(*at)) {
                        continue;
                    }
                }
                _ => {}
            }
            match read {
                Ok(true) if self.batch.len as u64 > left => {
                    self.batch = self.batch.slice(0..left as usize)
                }
                Ok(true) if self.batch.len == 0 => continue,
                Ok(true) => {}
                Ok(false) => break,
                Err(error) if error.is_skippable() => {
                    unreadable(self.rename(error))?;
                    continue;
                }
                Err(error) => return Err(self.rename(error)),
            }
            return Ok(true);
        }
        self.batch.len = 0;
        Ok(false)
    }

    /// How many of the batch's bytes are input. A guest's reader has counted its own.
    pub(super) fn input_bytes(&self) -> usize {
        if self.task.input.guest_format.is_some() {
            0
        } else {
            self.batch.byte_len()
        }
    }

    pub(super) fn records_read(&self) -> u64 {
        self.first + self.batch.len as u64
    }

    pub(super) fn bytes_read(&self) -> u64 {
        self.finished_bytes
            + self
                .reader
                .as_ref()
                .map_or(0, |reader| reader.progress().min(self.file.length))
    }

    /// The current file, as the user knows it.
    pub(super) fn path(&self) -> &Path {
        self.task.input.shown(&self.file.path)
    }

    pub(super) fn position(&self, index: usize) -> Position {
        if self.filter.is_some() {
            return self.positions[index];
        }
        let reader = self
            .reader
            .as_ref()
            .expect("a batch comes from an open file");
        reader.position(&self.batch, index)
    }

    /// A record of the batch, printed.
    pub(super) fn record(&self, index: usize) -> Vec<u8> {
        let keys = if self.task.input.keys_are_positions {
            &[]
        } else {
            &self.batch.keys[..]
        };
        let mut text = Vec::new();
        print::row(
            keys.iter().chain(&self.batch.values),
            index,
            b"\t",
            &mut text,
        );
        text
    }

    fn rename(&self, error: Error) -> Error {
        error.renamed(&self.file.path, self.path())
    }
}
