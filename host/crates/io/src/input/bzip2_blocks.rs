//! Reads a bzip2 file from a split's start, as Hadoop's `BZip2Codec` does.
//!
//! Each block starts with a mark of 48 bits, at any bit, and can be decoded alone. It belongs to
//! the split that holds the first byte of its mark. Those bits can also occur inside a block, so
//! only decoding shows which are a mark.

use std::io::{self, BufRead, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bzip2::{Decompress, Status};

const BLOCK_MARK: u64 = 0x3141_5926_5359;
/// This mark ends a stream, and the stream's checksum of 32 bits follows it.
const END_MARK: u64 = 0x1772_4538_5090;
const MARK_BITS: u64 = 48;
/// The header is like `BZh9`. The first split has the first block, however short that split is.
const HEADER_BYTES: u64 = 4;
/// This is over twice the largest compressed block that 900 kB can give.
const MAX_BLOCK_BYTES: usize = 3 << 20;
/// A split that has more marks than this before its first block was made to waste time.
const MAX_FALSE_STARTS: usize = 100;

/// When a mark has just been read, the third byte from the end has one of these values.
const MAY_BE_IN_MARK: [bool; 256] = {
    let (mut table, mut shift) = ([false; 256], 0);
    while shift < 8 {
        table[(BLOCK_MARK << shift >> 16) as u8 as usize] = true;
        table[(END_MARK << shift >> 16) as u8 as usize] = true;
        shift += 1;
    }
    table
};

/// Gives the bytes of the split's blocks, and of those after them, which finish its last record.
pub(crate) struct Blocks<R> {
    /// Bytes that were read after a false mark are read again, before the rest of the input.
    input: io::Chain<io::Cursor<Vec<u8>>, R>,
    /// These are the bytes read so far, from the file's offset `base` on.
    bytes: Vec<u8>,
    base: u64,
    /// This holds the last eight bytes read.
    recent: u64,
    /// The next block starts at this bit of the file.
    next: Option<u64>,
    end: u64,
    block: io::Cursor<Vec<u8>>,
    decoded: u64,
    own_length: Arc<AtomicU64>,
}

fn damaged(fault: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, fault)
}

/// Returns the offset at which to open the input for a split that starts at `start`.
pub(crate) fn input_offset(start: u64) -> u64 {
    if start == 0 {
        0
    } else {
        start.max(HEADER_BYTES + 1)
    }
}

impl<R: BufRead> Blocks<R> {
    /// `own_length` is set to the decoded length of the split's own blocks, before the last of
    /// them is given.
    pub(crate) fn new(
        input: R,
        start: u64,
        end: u64,
        own_length: Arc<AtomicU64>,
    ) -> io::Result<Self> {
        let mut this = Self {
            input: io::Cursor::new(Vec::new()).chain(input),
            bytes: Vec::new(),
            base: input_offset(start),
            recent: 0,
            next: None,
            end: input_offset(end.max(1)),
            block: io::Cursor::default(),
            decoded: 0,
            own_length,
        };
        match start {
            0 => this.next = this.start_stream()?,
            _ => this.decode_first_block()?,
        }
        this.note_end();
        Ok(this)
    }

    fn note_end(&self) {
        if self.next.is_none_or(|bit| bit / 8 >= self.end) {
            self.own_length.fetch_min(self.decoded, Relaxed);
        }
    }

    fn offset(&self) -> u64 {
        self.base + self.bytes.len() as u64
    }

    fn read_byte(&mut self) -> io::Result<Option<u8>> {
        let Some(&byte) = self.input.fill_buf()?.first() else {
            return Ok(None);
        };
        self.input.consume(1);
        self.bytes.push(byte);
        self.recent = self.recent << 8 | u64::from(byte);
        Ok(Some(byte))
    }

    fn forget_before(&mut self, offset: u64) {
        self.bytes.drain(..(offset - self.base) as usize);
        self.base = offset;
    }

    /// Reads up to the end of the next mark that starts at bit `from` or later. Gives the mark and
    /// its first bit.
    fn find_mark(&mut self, from: u64) -> io::Result<Option<(u64, u64)>> {
        loop {
            let (at_hand, offset) = (self.input.fill_buf()?, self.base + self.bytes.len() as u64);
            let (mut found, mut count) = (None, 0);
            while count < at_hand.len() && found.is_none() {
                self.recent = self.recent << 8 | u64::from(at_hand[count]);
                count += 1;
                if MAY_BE_IN_MARK[usize::from((self.recent >> 16) as u8)] {
                    found = (0..8).find_map(|shift| {
                        let mark = self.recent >> shift & ((1 << MARK_BITS) - 1);
                        let bit = (8 * (offset + count as u64)).checked_sub(MARK_BITS + shift)?;
                        (matches!(mark, BLOCK_MARK | END_MARK) && bit >= from)
                            .then_some((mark, bit))
                    });
                }
            }
            self.bytes.extend_from_slice(&at_hand[..count]);
            self.input.consume(count);
            if found.is_some() || count == 0 {
                return Ok(found);
            } else if self.bytes.len() > MAX_BLOCK_BYTES {
                return Err(damaged("a bzip2 block has no end"));
            }
        }
    }

    /// A damaged block is passed over like a false mark. The split of the block before it reads on
    /// into it, and reports it.
    fn decode_first_block(&mut self) -> io::Result<()> {
        let mut from = 8 * self.base;
        for _ in 0..MAX_FALSE_STARTS {
            // A split without a block has no record, and so need not read on.
            let Some(start) = self.find_block_mark(from)?.filter(|bit| bit / 8 < self.end) else {
                return Ok(());
            };
            match self.decode_block(start) {
                Ok(mark) => return self.go_on_from(mark),
                Err(error) if error.kind() == io::ErrorKind::InvalidData => self.rewind(),
                Err(error) => return Err(error),
            }
            from = start + 1;
        }
        Err(damaged("a bzip2 split has too many false starts"))
    }

    /// Goes back to the first of the bytes that are kept.
    fn rewind(&mut self) {
        let again = self.input.get_mut().0;
        let unread = &again.get_ref()[again.position() as usize..];
        *again = io::Cursor::new([&self.bytes, unread].concat());
        self.bytes.clear();
    }

    fn find_block_mark(&mut self, from: u64) -> io::Result<Option<u64>> {
        while self.offset() < self.end + 8 {
            self.forget_before(self.offset().saturating_sub(8).max(self.base));
            match self.find_mark(from.max(8 * self.base)) {
                Ok(Some((BLOCK_MARK, bit))) => return Ok(Some(bit)),
                // These bytes may be padding. If not, the split of the block before reports them.
                Err(error) if error.kind() == io::ErrorKind::InvalidData => {}
                Ok(Some(_)) => {}
                other => return other.map(|_| None),
            }
        }
        Ok(None)
    }

    /// Goes on from the end mark at `bit` to the next stream's first block.
    fn end_stream(&mut self, bit: u64) -> io::Result<Option<u64>> {
        self.read_to((bit + MARK_BITS + 32).div_ceil(8))?;
        self.start_stream()
    }

    fn read_to(&mut self, offset: u64) -> io::Result<()> {
        while self.offset() < offset {
            self.read_byte()?.ok_or(io::ErrorKind::UnexpectedEof)?;
        }
        Ok(())
    }

    /// Passes over padding and empty streams, and returns the first bit of the next block.
    fn start_stream(&mut self) -> io::Result<Option<u64>> {
        loop {
            self.forget_before(self.offset());
            match self.read_byte()? {
                None => return Ok(None),
                Some(0) => continue,
                Some(_) => self.read_to(self.base + HEADER_BYTES + MARK_BITS / 8)?,
            }
            let has_header = matches!(self.bytes[..4], [b'B', b'Z', b'h', b'1'..=b'9']);
            match self.recent & ((1 << MARK_BITS) - 1) {
                BLOCK_MARK if has_header => return Ok(Some(8 * (self.base + HEADER_BYTES))),
                END_MARK if has_header => self.read_to(self.offset() + 4)?,
                _ => return Err(damaged("a bzip2 stream has no header")),
            }
        }
    }

    /// Decodes the block at bit `start`. Returns the mark that ends it, and that mark's first bit.
    fn decode_block(&mut self, start: u64) -> io::Result<(u64, u64)> {
        self.forget_before(start / 8);
        let mut block = std::mem::take(&mut self.block).into_inner();
        block.clear();
        let (mut decoder, mut fed, mut from) = (Decompress::new(false), 0, start + MARK_BITS);
        decode(&mut decoder, b"BZh9", &mut block)?;
        let shifted =
            |pair: &[u8]| (u16::from_be_bytes([pair[0], pair[1]]) << (start % 8) >> 8) as u8;
        loop {
            let (mark, end) =
                (self.find_mark(from)?).ok_or_else(|| damaged("a bzip2 block is cut short"))?;
            let length = (end - start).div_ceil(8) as usize;
            let bytes = Vec::from_iter(self.bytes[fed..=length].windows(2).map(shifted));
            decode(&mut decoder, &bytes, &mut block)?;
            // The decoder gives nothing until it has a whole block.
            if !block.is_empty() {
                self.decoded += block.len() as u64;
                self.block = io::Cursor::new(block);
                return Ok((mark, end));
            }
            (fed, from) = (length, end + 1);
        }
    }

    fn go_on_from(&mut self, (mark, bit): (u64, u64)) -> io::Result<()> {
        self.next = match mark {
            BLOCK_MARK => Some(bit),
            _ => self.end_stream(bit)?,
        };
        self.note_end();
        Ok(())
    }
}

/// Gives `bytes` to the decoder, which verifies each block's checksum.
fn decode(decoder: &mut Decompress, bytes: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    let before = decoder.total_in();
    loop {
        out.reserve(64 << 10);
        let rest = &bytes[(decoder.total_in() - before) as usize..];
        let status = decoder.decompress_vec(rest, out);
        match status.map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))? {
            Status::StreamEnd => return Err(damaged("a bzip2 block has no end")),
            _ if out.len() < out.capacity() => return Ok(()),
            _ => {}
        }
    }
}

impl<R: BufRead> Read for Blocks<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.block.fill_buf()?.is_empty() {
            match self.next {
                Some(start) => {
                    let mark = self.decode_block(start)?;
                    self.go_on_from(mark)?;
                }
                None => return Ok(0),
            }
        }
        self.block.read(out)
    }
}
