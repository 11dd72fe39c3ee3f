//! Reads on past the first member, for the framings whose crates stop there.

use std::io::{self, BufRead, Read};

use flate2::bufread::ZlibDecoder;
use lz4_flex::frame::FrameDecoder;

pub(super) const LZ4_FRAME_MAGIC: [u8; 4] = [0x04, 0x22, 0x4d, 0x18];

pub(super) struct ZlibStreams<R>(Option<ZlibDecoder<R>>);

impl<R: BufRead> ZlibStreams<R> {
    pub(super) fn new(input: R) -> Self {
        Self(Some(ZlibDecoder::new(input)))
    }
}

impl<R: BufRead> Read for ZlibStreams<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let Some(stream) = &mut self.0 {
            let count = stream.read(out)?;
            if count > 0 || out.is_empty() || stream.get_mut().fill_buf()?.is_empty() {
                return Ok(count);
            }
            self.0 = self
                .0
                .take()
                .map(|done| ZlibDecoder::new(done.into_inner()));
        }
        Ok(0)
    }
}

pub(super) struct Lz4Frames<R: Read> {
    /// Is `None` once the input has ended between two frames.
    frame: Option<FrameDecoder<Unending<R>>>,
}

impl<R: BufRead> Lz4Frames<R> {
    pub(super) fn new(input: R) -> Self {
        Self {
            frame: Some(FrameDecoder::new(Unending(input))),
        }
    }
}

impl<R: BufRead> Read for Lz4Frames<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let Some(frame) = &mut self.frame {
            let count = frame.read(out)?;
            if count > 0 || out.is_empty() {
                return Ok(count);
            }
            let more = !frame.get_mut().0.fill_buf()?.is_empty();
            let done = self.frame.take().filter(|_| more);
            self.frame = done.map(|done| FrameDecoder::new(done.into_inner()));
        }
        Ok(0)
    }
}

/// Makes the end of the input an error: lz4_flex accepts a frame that is cut between two blocks.
struct Unending<R>(R);

impl<R: Read> Read for Unending<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match self.0.read(out)? {
            0 if !out.is_empty() => Err(io::Error::new(
                io::ErrorKind::InvalidData,
                "the lz4 frame is truncated",
            )),
            count => Ok(count),
        }
    }
}
