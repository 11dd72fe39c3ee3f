//! One file being written: a record writer, then compression, then the sink.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use mrhost_batch::Batch;
use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, OrCannot, Result};

use super::format::Format;
use super::{OutputOptions, RecordWriter, lock, write_failed};
use crate::codec::ParallelEncoder;

/// Larger writes, such as those of lines encoded in parallel, pass without a copy.
const BUFFER_BYTES: usize = 128 << 10;

pub struct RecordFile<W: Write> {
    writer: Box<dyn RecordWriter>,
    stream: Stream<W>,
    guarded_fields: Arc<AtomicU64>,
}

/// Opens a file of JSON Lines or of text, as a job with no other flag writes them.
pub fn lines<W: Write + Send + 'static>(
    is_json: bool,
    sink: W,
    path: PathBuf,
    cancel: &Cancel,
) -> Result<RecordFile<W>> {
    let options = OutputOptions {
        format: is_json.then_some(&crate::format::jsonl::FORMAT),
        ..OutputOptions::default()
    };
    let format = Format::of_parts(&options)?.expect("lines are not discarded");
    RecordFile::open(&format, sink, path, 1, cancel)
}

impl<W: Write + Send + 'static> RecordFile<W> {
    /// Starts a file that is compressed on up to `threads` threads. Its errors name `path`.
    pub fn open(
        format: &Format,
        sink: W,
        path: PathBuf,
        threads: usize,
        cancel: &Cancel,
    ) -> Result<Self> {
        let layer = match format.codec {
            None => Layer::Plain(BufWriter::with_capacity(BUFFER_BYTES, sink)),
            Some(codec) => {
                Layer::Compressed(ParallelEncoder::new(codec, sink, threads, cancel).into())
            }
        };
        let stream = Stream(Arc::new(Mutex::new(State {
            layer: Some(layer),
            path,
            fault: None,
            cancel: cancel.clone(),
        })));
        let guarded_fields = Arc::default();
        let opened = format.open(Box::new(Stream(stream.0.clone())), &guarded_fields);
        Ok(Self {
            writer: stream.explain(opened)?,
            stream,
            guarded_fields,
        })
    }

    pub fn write(&mut self, batch: &Batch) -> Result<()> {
        self.stream.explain(self.writer.write(batch))
    }

    pub fn write_encoded(&mut self, bytes: &[u8]) -> Result<()> {
        let written = self.stream.write_all(bytes);
        self.stream.explain(written.map_err(write_failed))
    }

    /// Calls [`Self::finish`], and adds the count of fields guarded against formulas to `total`.
    pub fn finish_counting(self, total: &mut u64) -> Result<W> {
        let guarded_fields = self.guarded_fields.clone();
        let sink = self.finish()?;
        *total += guarded_fields.load(Relaxed);
        Ok(sink)
    }

    pub fn finish(self) -> Result<W> {
        self.stream.explain(self.writer.finish())?;
        let mut state = lock(&self.stream.0);
        let sink = match state.layer.take() {
            Some(Layer::Plain(buffer)) => buffer.into_inner().map_err(|error| error.into_error()),
            Some(Layer::Compressed(encoder)) => encoder.finish(),
            None => Err(closed()),
        };
        sink.or_cannot("write", &state.path)
    }
}

/// The sink, which is shared because the record writer has no way to hand it back.
struct Stream<W: Write>(Arc<Mutex<State<W>>>);

struct State<W: Write> {
    /// This is `None` once the file is finished.
    layer: Option<Layer<W>>,
    path: PathBuf,
    /// This keeps the first failure of the sink.
    fault: Option<Error>,
    cancel: Cancel,
}

enum Layer<W: Write> {
    Plain(BufWriter<W>),
    Compressed(Box<ParallelEncoder<W>>),
}

impl<W: Write> Stream<W> {
    /// Returns the sink's fault if it has had one, even if the writer hid it, and else `outcome`.
    fn explain<T>(&self, outcome: Result<T>) -> Result<T> {
        lock(&self.0).fault.clone().map_or(outcome, Err)
    }
}

impl<W: Write> State<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.cancel.check().map_err(io::Error::other)?;
        match &mut self.layer {
            Some(Layer::Plain(buffer)) => buffer.write_all(bytes).map(|()| bytes.len()),
            // The encoder takes one piece at a time, so a large record cannot delay a cancellation.
            Some(Layer::Compressed(encoder)) => encoder.write(bytes),
            None => Err(closed()),
        }
    }
}

impl<W: Write> Write for Stream<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let state = &mut *lock(&self.0);
        let mut written = state.write(bytes);
        while let Ok(done) = written
            && done < bytes.len()
        {
            written = state.write(&bytes[done..]).map(|count| done + count);
        }
        if let (Err(error), None) = (&written, &state.fault) {
            state.fault = Some(Error::io("write", &state.path, error));
        }
        written
    }

    /// Flushes nothing, but fails once the job is cancelled. A writer calls it during long work.
    fn flush(&mut self) -> io::Result<()> {
        lock(&self.0).cancel.check().map_err(io::Error::other)
    }
}

fn closed() -> io::Error {
    io::Error::other("the file is already finished")
}
