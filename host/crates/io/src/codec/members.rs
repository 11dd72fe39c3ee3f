//! Reads one member of a file after another, and passes over padding between and after them.

use std::fmt;
use std::io::{self, BufRead, Read};

use liblzma::stream::Stream;

use super::Codec;
use super::blocks::{BlockReader, Framing};
use super::window::{self, Reservation};

const LZ4_FRAME: &[u8] = &[0x04, 0x22, 0x4d, 0x18];
pub(super) const LZ4_LEGACY_FRAME: &[u8] = &[0x02, 0x21, 0x4c, 0x18];
const SNAPPY_FRAME: &[u8] = b"\xff\x06\0\0sNaPpY";
pub(super) const SNAPPY_JAVA: &[u8] = b"\x82SNAPPY\0";

/// The xz decoder may take twice the dictionary of `xz -9`, and room for its tables.
const XZ_MEMORY: u64 = 129 << 20;

/// A stream whose next few bytes can be looked at, wherever its buffer ends.
pub(super) struct Input<R> {
    ahead: Vec<u8>,
    rest: R,
}

impl<R: BufRead> Input<R> {
    /// Returns the next `count` bytes, or all that are left, without consuming them.
    pub(super) fn peek(&mut self, count: usize) -> io::Result<&[u8]> {
        let missing = count.saturating_sub(self.ahead.len()) as u64;
        (self.rest.by_ref().take(missing)).read_to_end(&mut self.ahead)?;
        Ok(&self.ahead[..count.min(self.ahead.len())])
    }

    fn skip_zeros(&mut self) -> io::Result<()> {
        loop {
            match self
                .fill_buf()?
                .iter()
                .take_while(|&&byte| byte == 0)
                .count()
            {
                0 => return Ok(()),
                zeros => self.consume(zeros),
            }
        }
    }
}

impl<R: BufRead> BufRead for Input<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        match self.ahead.is_empty() {
            true => self.rest.fill_buf(),
            false => Ok(&self.ahead),
        }
    }

    fn consume(&mut self, count: usize) {
        match self.ahead.is_empty() {
            true => self.rest.consume(count),
            false => drop(self.ahead.drain(..count)),
        }
    }
}

impl<R: BufRead> Read for Input<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(out)?;
        self.consume(count);
        Ok(count)
    }
}

/// The decoder of one member. It reads no further than the member's end.
enum Member<R: BufRead> {
    Gzip(flate2::bufread::GzDecoder<Input<R>>),
    Bzip2(bzip2::bufread::BzDecoder<Input<R>>),
    Zstd(zstd::Decoder<'static, Input<R>>, Option<Reservation>),
    Zlib(flate2::bufread::ZlibDecoder<Input<R>>),
    Xz(liblzma::bufread::XzDecoder<Input<R>>),
    Lz4(lz4_flex::frame::FrameDecoder<EndIsError<Input<R>>>),
    Snappy(snap::read::FrameDecoder<SnappyChunks<R>>),
    Blocks(BlockReader<R>),
    /// A Brotli file has one member, which takes all the input.
    Brotli(Box<brotli::Decompressor<Input<R>>>),
}

impl<R: BufRead> Member<R> {
    fn open(codec: Codec, mut input: Input<R>, max_window_log: u32) -> io::Result<Self> {
        let head = input.peek(window::HEADER_BYTES)?;
        Ok(match codec {
            Codec::Gzip => Self::Gzip(flate2::bufread::GzDecoder::new(input)),
            Codec::Bzip2 => Self::Bzip2(bzip2::bufread::BzDecoder::new(input)),
            Codec::Deflate => Self::Zlib(flate2::bufread::ZlibDecoder::new(input)),
            Codec::Zstd => {
                let reservation = window::reserve(head, max_window_log)?;
                let mut decoder = zstd::Decoder::with_buffer(input)?.single_frame();
                decoder.window_log_max(max_window_log)?;
                Self::Zstd(decoder, reservation)
            }
            // This decoder also reads the older `.lzma` format.
            Codec::Xz => {
                let stream = Stream::new_auto_decoder(XZ_MEMORY, 0)?;
                Self::Xz(liblzma::bufread::XzDecoder::new_stream(input, stream))
            }
            // This byte marks an extension to the format, whose window may take 1 GiB.
            Codec::Brotli if head.starts_with(&[0x11]) => {
                let cause = "its window is larger than 16M";
                return Err(io::Error::new(io::ErrorKind::OutOfMemory, cause));
            }
            Codec::Brotli => Self::Brotli(Box::new(brotli::Decompressor::new(input, 64 << 10))),
            // Hadoop and other tools give one extension to several framings.
            Codec::Lz4 if head.starts_with(LZ4_FRAME) => {
                Self::Lz4(lz4_flex::frame::FrameDecoder::new(EndIsError(input)))
            }
            Codec::Snappy if head.starts_with(SNAPPY_FRAME) => {
                Self::Snappy(snap::read::FrameDecoder::new(SnappyChunks {
                    input,
                    left: 0,
                }))
            }
            Codec::Lz4 | Codec::Snappy => {
                let framing = match codec {
                    Codec::Lz4 if head.starts_with(LZ4_LEGACY_FRAME) => Framing::Lz4Legacy,
                    Codec::Lz4 => Framing::HadoopLz4,
                    _ if head.starts_with(SNAPPY_JAVA) => Framing::SnappyJava,
                    _ => Framing::HadoopSnappy,
                };
                Self::Blocks(BlockReader::new(framing, input))
            }
        })
    }

    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Gzip(decoder) => decoder.read(out),
            Self::Bzip2(decoder) => decoder.read(out),
            Self::Zstd(decoder, _) => decoder.read(out),
            Self::Zlib(decoder) => decoder.read(out),
            Self::Xz(decoder) => decoder.read(out).map_err(explain_xz),
            Self::Lz4(decoder) => decoder.read(out),
            Self::Snappy(decoder) => decoder.read(out),
            Self::Blocks(decoder) => decoder.read(out),
            // The decoder reports trailing bytes only on the read after the one that gave nothing.
            Self::Brotli(decoder) => match decoder.read(out)? {
                0 => decoder.read(out),
                count => Ok(count),
            },
        }
    }

    fn into_input(self) -> Input<R> {
        match self {
            Self::Gzip(decoder) => decoder.into_inner(),
            Self::Bzip2(decoder) => decoder.into_inner(),
            Self::Zstd(decoder, _reservation) => decoder.finish(),
            Self::Zlib(decoder) => decoder.into_inner(),
            Self::Xz(decoder) => decoder.into_inner(),
            Self::Lz4(decoder) => decoder.into_inner().0,
            Self::Snappy(decoder) => decoder.into_inner().input,
            Self::Blocks(decoder) => decoder.input,
            Self::Brotli(decoder) => decoder.into_inner(),
        }
    }
}

fn explain_xz(error: io::Error) -> io::Error {
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(liblzma::stream::Error::MemLimit) => io::Error::new(
            io::ErrorKind::OutOfMemory,
            "its dictionary is larger than 128M",
        ),
        _ => error,
    }
}

/// The cause of an error for bytes that follow whole members, and are not one themselves.
#[derive(Debug)]
pub struct TrailingBytes;

impl TrailingBytes {
    pub fn caused(error: &io::Error) -> bool {
        error.get_ref().is_some_and(|cause| cause.is::<Self>())
    }
}

impl fmt::Display for TrailingBytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("other bytes follow the compressed data")
    }
}

impl std::error::Error for TrailingBytes {}

/// Whether a member may start with these three bytes, or be cut short after fewer.
fn may_start_member(codec: Codec, head: &[u8]) -> bool {
    let magics: &[&[u8]] = match codec {
        Codec::Gzip => &[b"\x1f\x8b\x08"],
        Codec::Bzip2 => &[b"BZh"],
        Codec::Zstd => &[b"\x28\xb5\x2f"],
        Codec::Xz => &[b"\xfd7z", b"\x5d\0\0"],
        Codec::Deflate | Codec::Snappy | Codec::Lz4 | Codec::Brotli => return true,
    };
    magics.iter().any(|magic| magic.starts_with(head))
}

pub(super) struct Members<R: BufRead> {
    codec: Codec,
    max_window_log: u32,
    /// This is `None` after the last member.
    current: Option<Member<R>>,
}

impl<R: BufRead> Members<R> {
    pub(super) fn new(codec: Codec, rest: R, max_window_log: u32) -> io::Result<Self> {
        let ahead = Vec::new();
        let mut members = Self {
            codec,
            max_window_log,
            current: None,
        };
        members.open(Input { ahead, rest }, true)?;
        Ok(members)
    }

    fn open(&mut self, mut input: Input<R>, mut is_first: bool) -> io::Result<()> {
        loop {
            if !is_first {
                input.skip_zeros()?;
                if input.fill_buf()?.is_empty() {
                    return Ok(());
                }
            }
            // zstd and lz4 have frames that hold no data, such as an index.
            let (Codec::Zstd | Codec::Lz4, &[0x50..=0x5f, 0x2a, 0x4d, 0x18, a, b, c, d]) =
                (self.codec, input.peek(8)?)
            else {
                break;
            };
            let length = 8 + u64::from(u32::from_le_bytes([a, b, c, d]));
            if io::copy(&mut input.by_ref().take(length), &mut io::sink())? < length {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            is_first = false;
        }
        if !is_first && !may_start_member(self.codec, input.peek(3)?) {
            return Err(io::Error::new(io::ErrorKind::InvalidData, TrailingBytes));
        }
        self.current = Some(Member::open(self.codec, input, self.max_window_log)?);
        Ok(())
    }
}

impl<R: BufRead> Read for Members<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let (Some(member), false) = (&mut self.current, out.is_empty()) {
            let count = member.read(out)?;
            if count > 0 {
                return Ok(count);
            }
            if let Some(member) = self.current.take() {
                self.open(member.into_input(), false)?;
            }
        }
        Ok(0)
    }
}

/// Makes the end of the input an error: lz4_flex accepts a frame that is cut between two blocks.
struct EndIsError<R>(R);

impl<R: Read> Read for EndIsError<R> {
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

/// The chunks of framed Snappy, which has no end mark, up to any padding.
struct SnappyChunks<R> {
    input: Input<R>,
    /// This many bytes of the current chunk are left, counting its header.
    left: usize,
}

impl<R: BufRead> Read for SnappyChunks<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.left == 0 {
            self.left = match *self.input.peek(4)? {
                ref header if header.iter().all(|&byte| byte == 0) => return Ok(0),
                [_, a, b, c] => 4 + u32::from_le_bytes([a, b, c, 0]) as usize,
                _ => return Err(io::ErrorKind::UnexpectedEof.into()),
            };
        }
        let wanted = self.left.min(out.len());
        let count = self.input.read(&mut out[..wanted])?;
        self.left -= count;
        Ok(count)
    }
}
