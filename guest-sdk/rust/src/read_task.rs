//! Runs a job's own reader, and gathers its records into batches.

use std::cell::Cell;
use std::rc::Rc;

use crate::batch::{Host, Pairs, Task};
use crate::buffer::Buffer;
use crate::context::State;
use crate::field::OutputPair;
use crate::{Error, InputFile, Reader, Result};

/// A batch ends once its records have taken this much of the file.
const BATCH_BYTES: u64 = 32 << 10;

pub(crate) struct ReadFailure {
    pub(crate) offset: u64,
    pub(crate) error: Error,
}

/// A batch, and the offset that the reader had reached before each record.
pub(crate) type Records<'a> = (Pairs<'a>, Vec<u64>);

pub(crate) trait ReadTask {
    fn next(&mut self, host: &dyn Host) -> Result<Option<Records<'_>>, ReadFailure>;
}

struct Reading<R> {
    reader: R,
    state: State,
    records: Buffer,
    position: Rc<Cell<u64>>,
    is_over: bool,
    /// Held back until the records before it have been given.
    failure: Option<ReadFailure>,
}

pub(crate) fn open<R: Reader>(
    task: Task,
    file: InputFile,
    host: &dyn Host,
) -> Result<Box<dyn ReadTask>> {
    type Key<R> = <<R as Reader>::Output<'static> as OutputPair>::Key;
    type Value<R> = <<R as Reader>::Output<'static> as OutputPair>::Value;
    let mut state = State::new(task, Buffer::new::<(), ()>(None));
    Ok(Box::new(Reading {
        position: Rc::clone(&file.position),
        reader: state.call(host, |context| R::open(file, context))?,
        state,
        records: Buffer::new::<Key<R>, Value<R>>(None),
        is_over: false,
        failure: None,
    }))
}

impl<R: Reader> ReadTask for Reading<R> {
    fn next(&mut self, host: &dyn Host) -> Result<Option<Records<'_>>, ReadFailure> {
        self.records.clear();
        let (mut offsets, start) = (Vec::new(), self.position.get());
        self.state.call(host, |context| {
            while !self.is_over {
                let offset = self.position.get();
                match self.reader.next(context) {
                    Ok(Some(record)) => {
                        offsets.push(offset);
                        let (key, value) = record.split();
                        let is_full = self.records.push(key, value);
                        if is_full || self.position.get().abs_diff(start) >= BATCH_BYTES {
                            break;
                        }
                    }
                    Ok(None) => self.is_over = true,
                    Err(error) => {
                        let offset = self.position.get();
                        (self.is_over, self.failure) = (true, Some(ReadFailure { offset, error }));
                    }
                }
            }
        });
        if offsets.is_empty() {
            return self.failure.take().map_or(Ok(None), Err);
        }
        Ok(Some((self.records.batch(), offsets)))
    }
}
