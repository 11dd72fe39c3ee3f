//! A module's own reader, as an input format. The host still lists, splits and decompresses.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use mrhost_batch::Batch;
use mrhost_core::counters::Counters;
use mrhost_core::error::{Error, Position, Result};
use mrhost_io::input::{ByteStream, FileFormat, FileSplit, InputOptions, RecordReader};
use mrhost_sandbox::{Guest, GuestReader, InputStream, InstanceSpec, ReadFault, Role, SplitRange};

#[derive(Clone)]
pub(crate) struct GuestFormat {
    pub guest: Arc<Guest>,
    /// The module's driver says that the reader can find a record's start.
    pub is_splittable: bool,
    pub options: InputOptions,
    pub spec: InstanceSpec,
}

/// The task that a reader is opened for.
#[derive(Clone, Copy, Default)]
pub(crate) struct ReadingTask {
    pub index: usize,
    pub count: usize,
    /// This is the file's index in the task's split.
    pub file: usize,
    /// In a replay, the reader's log and counters are dropped.
    pub is_replay: bool,
}

impl GuestFormat {
    /// Opens `split` for `task`. `shown` is the path by which the user knows the file.
    pub(crate) fn open_for(
        &self,
        task: ReadingTask,
        split: &FileSplit,
        shown: &Path,
    ) -> Result<Box<dyn RecordReader>> {
        let spec = InstanceSpec {
            role: Role::Reader,
            index: task.index,
            count: task.count,
            segment: task.file,
            input_path: Some(shown.display().to_string()),
            replay: task.is_replay,
            ..self.spec.clone()
        };
        let file_length = ByteStream::can_seek(split).then_some(split.file_length);
        let length = file_length.map_or(i64::MAX as u64, |_| split.length);
        let range = SplitRange {
            start: split.start,
            length,
            file_length,
        };
        let stream = Box::new(GuestInput(ByteStream::open(split, &self.options)?));
        let reader = self.guest.open_reader(&spec, range, stream);
        Ok(Box::new(Reader {
            reader: reader.map_err(|fault| explain(&split.path, fault))?,
            path: split.path.clone(),
            offsets: Vec::new(),
        }))
    }
}

impl FileFormat for GuestFormat {
    fn is_splittable(&self, whole: &FileSplit) -> Result<bool> {
        Ok(self.is_splittable && ByteStream::can_seek(whole))
    }

    fn open(&self, split: &FileSplit) -> Result<Box<dyn RecordReader>> {
        self.open_for(ReadingTask::default(), split, &split.path)
    }
}

struct Reader {
    reader: GuestReader,
    path: PathBuf,
    /// These are the byte offsets of the records in the last batch.
    offsets: Vec<u64>,
}

impl RecordReader for Reader {
    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        batch.len = 0;
        self.reader
            .next(batch, &mut self.offsets)
            .map_err(|fault| explain(&self.path, fault))
    }

    fn position(&self, _: &Batch, index: usize) -> Position {
        Position::Byte(self.offsets[index])
    }

    fn progress(&self) -> u64 {
        self.reader.progress()
    }

    fn take_counters(&mut self) -> Result<Counters> {
        let report = self
            .reader
            .close()
            .map_err(|fault| explain(&self.path, fault))?;
        Ok(report.counters)
    }
}

fn explain(path: &Path, (fault, offset): ReadFault) -> Error {
    let position = Position::Byte(offset);
    let error = fault.into_error(|| format!("the reader failed on {}, {position}", path.display()));
    error.at(path, position)
}

/// A file's bytes, as a guest's reader gets them.
struct GuestInput(ByteStream);

impl InputStream for GuestInput {
    fn read(&mut self, max: usize) -> Result<Vec<u8>> {
        self.0.read(max)
    }

    fn seek(&mut self, offset: u64) -> Result<()> {
        self.0.seek(offset)
    }

    fn offset(&self) -> u64 {
        self.0.offset()
    }

    fn progress(&self) -> u64 {
        self.0.progress()
    }
}
