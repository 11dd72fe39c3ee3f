//! Decompresses in chunks, on a thread of its own once the file has shown that it is large.
//!
//! The chunks and the progress at each are the same either way, since `--spread` cuts by them.

use std::io::{self, Read};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

const FIRST_CHUNK_BYTES: usize = 4 << 10;
const CHUNK_BYTES: usize = 256 << 10;
const CHUNKS_AHEAD: usize = 8;
/// Less than this is not worth a thread.
const BYTES_BEFORE_THREAD: u64 = 1 << 20;

#[derive(Default)]
struct Chunk {
    buffer: Vec<u8>,
    length: usize,
    /// The decoder had taken this many compressed bytes by the end of this chunk.
    progress: u64,
    /// In the last chunk, this says whether the stream ended or failed.
    end: Option<io::Result<()>>,
}

struct Decoder {
    stream: Box<dyn Read + Send>,
    consumed: Arc<AtomicU64>,
    produced: u64,
}

impl Decoder {
    fn next(&mut self, mut buffer: Vec<u8>) -> Chunk {
        let size = (self.produced as usize).clamp(FIRST_CHUNK_BYTES, CHUNK_BYTES);
        buffer.resize(size, 0);
        let (mut length, mut end) = (0, None);
        while length < size && end.is_none() {
            match self.stream.read(&mut buffer[length..]) {
                Ok(0) => end = Some(Ok(())),
                Ok(count) => length += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => end = Some(Err(error)),
            }
        }
        self.produced += length as u64;
        Chunk {
            buffer,
            length,
            progress: self.consumed.load(Relaxed),
            end,
        }
    }

    /// Starts a thread that decodes until the stream ends or its reader is gone.
    fn spawn(mut self) -> io::Result<Producer> {
        let (send, chunks) = mpsc::sync_channel(CHUNKS_AHEAD);
        let (used, buffers) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            loop {
                let chunk = self.next(buffers.try_recv().unwrap_or_default());
                let is_last = chunk.end.is_some();
                if send.send(chunk).is_err() || is_last {
                    break;
                }
            }
        })?;
        Ok(Producer::Thread { chunks, used })
    }
}

enum Producer {
    Here(Decoder),
    Thread {
        chunks: Receiver<Chunk>,
        used: Sender<Vec<u8>>,
    },
    Failed,
}

pub(crate) struct ReadAhead {
    producer: Producer,
    may_spawn: bool,
    chunk: Chunk,
    taken: usize,
    progress: Arc<AtomicU64>,
}

impl ReadAhead {
    /// `consumed` counts the compressed bytes that `stream` has taken.
    pub(crate) fn new(
        stream: Box<dyn Read + Send>,
        consumed: Arc<AtomicU64>,
        may_spawn: bool,
    ) -> Self {
        Self {
            producer: Producer::Here(Decoder {
                stream,
                consumed,
                produced: 0,
            }),
            may_spawn,
            chunk: Chunk::default(),
            taken: 0,
            progress: Arc::default(),
        }
    }

    /// Returns a live count of the compressed bytes that were decoded for what has been read.
    pub(crate) fn progress(&self) -> Arc<AtomicU64> {
        Arc::clone(&self.progress)
    }

    fn next_chunk(&mut self) -> io::Result<Chunk> {
        self.producer = match mem::replace(&mut self.producer, Producer::Failed) {
            Producer::Here(it) if self.may_spawn && it.produced >= BYTES_BEFORE_THREAD => {
                it.spawn()?
            }
            producer => producer,
        };
        let buffer = mem::take(&mut self.chunk.buffer);
        let chunk = match &mut self.producer {
            Producer::Here(decoder) => Some(decoder.next(buffer)),
            Producer::Thread { chunks, used } => {
                // After its last chunk, the thread needs no buffer.
                drop(used.send(buffer));
                chunks.recv().ok()
            }
            Producer::Failed => None,
        };
        chunk.ok_or_else(|| io::Error::other("the decoder has stopped"))
    }
}

impl Read for ReadAhead {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.taken == self.chunk.length {
            match self.chunk.end.take() {
                Some(Ok(())) => {
                    self.chunk.end = Some(Ok(()));
                    return Ok(0);
                }
                Some(Err(error)) => {
                    self.producer = Producer::Failed;
                    return Err(error);
                }
                None => (self.chunk, self.taken) = (self.next_chunk()?, 0),
            }
            self.progress.store(self.chunk.progress, Relaxed);
        }
        let count = (&self.chunk.buffer[self.taken..self.chunk.length]).read(out)?;
        self.taken += count;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Counts what it gives, and fails at its end.
    struct Failing(io::Cursor<Vec<u8>>, Arc<AtomicU64>);

    impl Read for Failing {
        fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
            let count = self.0.by_ref().take(70_001).read(out)?;
            self.1.fetch_add(count as u64, Relaxed);
            (count > 0)
                .then_some(count)
                .ok_or(io::Error::other("damaged"))
        }
    }

    #[test]
    fn a_thread_changes_neither_the_bytes_nor_the_progress_nor_the_error() {
        let bytes = Vec::from_iter((0..5_000_000_u32).map(|index| (index % 251) as u8));
        let read = |may_spawn| {
            let consumed = Arc::<AtomicU64>::default();
            let stream = Failing(io::Cursor::new(bytes.clone()), consumed.clone());
            let mut reader = ReadAhead::new(Box::new(stream), consumed, may_spawn);
            let (mut all, mut steps, mut buffer) = (Vec::new(), Vec::new(), vec![0; 100_000]);
            let error = loop {
                match reader.read(&mut buffer) {
                    Ok(count) => all.extend_from_slice(&buffer[..count]),
                    Err(error) => break error.to_string(),
                }
                steps.push(reader.progress().load(Relaxed));
            };
            assert!(all == bytes && error == "damaged");
            steps
        };
        assert_eq!(read(true), read(false));
    }
}
