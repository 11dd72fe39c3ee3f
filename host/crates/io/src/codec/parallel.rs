//! Compresses a file in chunks, on several threads, to bytes that do not depend on their number.
//!
//! gzip, zlib and zstd stay one stream, since some readers stop after the first. bzip2 and xz get
//! a stream for each chunk, as from `pbzip2`. A file of one chunk is written by [`Encoder`] alone.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver};
use std::{mem, thread};

use flate2::{Compress, Compression, FlushCompress, Status};
use mrhost_core::cancel::Cancel;

use super::{Codec, Encoder};

/// Deflate may refer back this far.
const WINDOW_BYTES: usize = 32 << 10;
/// This header has no file name and no time.
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
const ZLIB_HEADER: [u8; 2] = [0x78, 0x9c];

fn chunk_bytes(codec: Codec) -> usize {
    match codec {
        // This is just under one bzip2 block.
        Codec::Bzip2 => 890_000,
        Codec::Xz => 4 << 20,
        _ => 1 << 20,
    }
}

pub struct ParallelEncoder<W: Write> {
    codec: Codec,
    threads: usize,
    cancel: Cancel,
    chunk: Vec<u8>,
    /// It is `None` only after a failure.
    sink: Option<Sink<W>>,
}

enum Sink<W: Write> {
    Unwritten(W),
    /// The zstd library runs its own threads.
    Zstd(zstd::Encoder<'static, W>),
    Chunks(Chunks<W>),
}

struct Chunks<W> {
    out: W,
    running: VecDeque<Receiver<io::Result<Vec<u8>>>>,
    /// Deflate needs the end of the previous chunk, and the checksums so far.
    window: Vec<u8>,
    crc: flate2::Crc,
    adler: adler2::Adler32,
}

impl<W: Write> ParallelEncoder<W> {
    pub fn new(codec: Codec, out: W, threads: usize, cancel: &Cancel) -> Self {
        Self {
            codec,
            threads: threads.max(1),
            cancel: cancel.clone(),
            chunk: Vec::new(),
            sink: Some(Sink::Unwritten(out)),
        }
    }

    fn start(&self, mut out: W) -> io::Result<Sink<W>> {
        match self.codec {
            Codec::Zstd => {
                let mut encoder = zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                encoder.multithread(self.threads as u32)?;
                return Ok(Sink::Zstd(encoder));
            }
            Codec::Gzip => out.write_all(&GZIP_HEADER)?,
            Codec::Deflate => out.write_all(&ZLIB_HEADER)?,
            _ => {}
        }
        Ok(Sink::Chunks(Chunks {
            out,
            running: VecDeque::new(),
            window: Vec::new(),
            crc: flate2::Crc::new(),
            adler: adler2::Adler32::new(),
        }))
    }

    fn pass_chunk(&mut self, is_last: bool) -> io::Result<Sink<W>> {
        let mut sink = match self.sink.take() {
            Some(Sink::Unwritten(out)) if is_last => {
                return Ok(Sink::Unwritten(out));
            }
            Some(Sink::Unwritten(out)) => self.start(out)?,
            sink => sink.ok_or_else(|| io::Error::other("an earlier write has failed"))?,
        };
        let chunk = mem::replace(&mut self.chunk, Vec::with_capacity(chunk_bytes(self.codec)));
        match &mut sink {
            Sink::Zstd(encoder) => encoder.write_all(&chunk)?,
            Sink::Chunks(chunks) => {
                chunks.spawn(self.codec, chunk, is_last)?;
                chunks.write_until(if is_last { 0 } else { self.threads - 1 }, &self.cancel)?;
            }
            Sink::Unwritten(_) => {}
        }
        Ok(sink)
    }

    /// Writes what is left and the trailer.
    pub fn finish(mut self) -> io::Result<W> {
        match self.pass_chunk(true)? {
            Sink::Unwritten(out) => {
                let (codec, chunk) = (self.codec, self.chunk);
                compress_whole(codec, &chunk, out, &self.cancel)
            }
            Sink::Zstd(encoder) => encoder.finish(),
            Sink::Chunks(mut it) => {
                let gzip = [it.crc.sum(), it.crc.amount()].map(u32::to_le_bytes);
                match self.codec {
                    Codec::Gzip => it.out.write_all(gzip.as_flattened())?,
                    Codec::Deflate => it.out.write_all(&it.adler.checksum().to_be_bytes())?,
                    _ => {}
                }
                Ok(it.out)
            }
        }
    }
}

impl<W: Write> Chunks<W> {
    fn spawn(&mut self, codec: Codec, chunk: Vec<u8>, is_last: bool) -> io::Result<()> {
        match codec {
            Codec::Gzip => self.crc.update(&chunk),
            Codec::Deflate => self.adler.write_slice(&chunk),
            _ => {}
        }
        let end = chunk[chunk.len().saturating_sub(WINDOW_BYTES)..].to_vec();
        let window = mem::replace(&mut self.window, end);
        let (send, compressed) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            send.send(match codec {
                Codec::Gzip | Codec::Deflate => deflate(&window, &chunk, is_last),
                _ => compress_whole(codec, &chunk, Vec::new(), &Cancel::default()),
            })
        })?;
        self.running.push_back(compressed);
        Ok(())
    }

    /// Writes the oldest chunks, until no more than `left` are running.
    fn write_until(&mut self, left: usize, cancel: &Cancel) -> io::Result<()> {
        for compressed in self
            .running
            .drain(..self.running.len().saturating_sub(left))
        {
            let bytes = cancel.receive(&compressed).map_err(io::Error::other)?;
            let stopped = || io::Error::other("a compressing thread has stopped");
            self.out.write_all(&bytes.ok_or_else(stopped)??)?;
        }
        Ok(())
    }
}

fn compress_whole<W: Write>(
    codec: Codec,
    mut bytes: &[u8],
    out: W,
    cancel: &Cancel,
) -> io::Result<W> {
    let mut encoder: Encoder<W> = codec.encoder(out)?;
    while !bytes.is_empty() {
        cancel.check().map_err(io::Error::other)?;
        bytes = &bytes[encoder.write(bytes)?..];
    }
    encoder.finish()
}

/// Compresses `chunk` into deflate blocks that follow those of `window`, and end on a byte.
fn deflate(window: &[u8], chunk: &[u8], is_last: bool) -> io::Result<Vec<u8>> {
    let mut compressor = Compress::new(Compression::default(), false);
    if !window.is_empty() {
        compressor.set_dictionary(window)?;
    }
    // This is more than deflate can expand to, so one call takes the whole chunk.
    let mut out = Vec::with_capacity(chunk.len() + chunk.len() / 4 + 1024);
    let flush = if is_last {
        FlushCompress::Finish
    } else {
        FlushCompress::Sync
    };
    let status = compressor.compress_vec(chunk, &mut out, flush)?;
    let is_whole = compressor.total_in() == chunk.len() as u64 && out.len() < out.capacity();
    match is_whole && is_last == (status == Status::StreamEnd) {
        true => Ok(out),
        false => Err(io::Error::other("deflate has not taken a whole chunk")),
    }
}

impl<W: Write> Write for ParallelEncoder<W> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        let size = chunk_bytes(self.codec);
        if self.chunk.len() == size && !data.is_empty() {
            self.sink = Some(self.pass_chunk(false)?);
        }
        let count = data.len().min(size - self.chunk.len());
        self.chunk.extend_from_slice(&data[..count]);
        Ok(count)
    }

    /// Does nothing: only [`ParallelEncoder::finish`] makes the output readable.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
