//! Reads the files of one split in turn, within `--limit` and `--sample`.

use std::sync::Arc;
use std::{mem, slice};

use mrhost_batch::Batch;
use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, Position, Result};
use mrhost_io::input::{ArchiveCursor, FileSplit, RecordReader};

use super::map_task::MapTask;
use super::reader::{Findings, TaskReader};
use super::sample::RecordFilter;
use crate::plan::ReadingTask;

pub(super) struct SplitReader<'a> {
    pub task: MapTask<'a>,
    reading: ReadingTask,
    pub cancel: &'a Cancel,
    file: &'a FileSplit,
    later: slice::Iter<'a, FileSplit>,
    cursor: Arc<ArchiveCursor>,
    reader: Option<Box<dyn RecordReader>>,
    /// Under `--sample`, these are the file's filter and the positions of the batch's records.
    filter: Option<RecordFilter>,
    positions: Vec<Position>,
    batch: Batch,
    first: u64,
    finished_bytes: u64,
    findings: Findings,
}

impl<'a> SplitReader<'a> {
    /// The phase has `count` tasks.
    pub(super) fn new(
        task: MapTask<'a>,
        cancel: &'a Cancel,
        count: usize,
        is_replay: bool,
    ) -> Self {
        let files = task.split.files();
        Self {
            reading: ReadingTask {
                // One reader may serve many pieces, and must be the same whichever opens it.
                index: task.split_index,
                count,
                file: 0,
                is_replay,
            },
            cancel,
            file: &files[0],
            later: files.iter(),
            cursor: ArchiveCursor::new(task.input.temp_dir.clone(), cancel.meter()),
            reader: None,
            filter: None,
            positions: Vec::new(),
            batch: Batch::default(),
            first: 0,
            finished_bytes: 0,
            findings: Findings::default(),
            task,
        }
    }

    /// Returns the current file's index in the split.
    pub(super) fn file_number(&self) -> usize {
        self.reading.file
    }

    fn rename(&self, error: Error) -> Error {
        error.renamed(&self.file.path, self.path())
    }
}

impl TaskReader for SplitReader<'_> {
    fn task(&self) -> &MapTask<'_> {
        &self.task
    }

    fn next_file(&mut self) -> Result<bool> {
        if let Some(mut reader) = self.reader.take() {
            if !self.reading.is_replay {
                let counted = reader.take_counters();
                let counted = counted.map_err(|error| self.rename(error))?;
                self.findings.counters.merge(&counted);
            }
            self.reading.file += 1;
            let path = self.task.input.shown(&self.file.path);
            (self.findings.warnings).add(&reader.warnings(), self.reading.index, path);
            let is_cut_short = self.records_read() == self.task.limit;
            self.finished_bytes += match is_cut_short || self.file.is_arriving() {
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

    fn next_batch(&mut self, unreadable: &mut dyn FnMut(Error) -> Result<()>) -> Result<bool> {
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

    fn file(&self) -> &FileSplit {
        self.file
    }

    fn batch(&self) -> &Batch {
        &self.batch
    }

    fn first(&self) -> u64 {
        self.first
    }

    fn bytes_read(&self) -> u64 {
        self.finished_bytes
            + self
                .reader
                .as_ref()
                .map_or(0, |reader| reader.progress().min(self.file.length))
    }

    fn position(&self, index: usize) -> Position {
        if self.filter.is_some() {
            return self.positions[index];
        }
        let reader = self
            .reader
            .as_ref()
            .expect("a batch comes from an open file");
        reader.position(&self.batch, index)
    }

    fn take_findings(&mut self) -> Findings {
        mem::take(&mut self.findings)
    }
}
