//! Finds the serialized keys and values of a split.
//!
//! No length in the file is trusted: buffers grow only as bytes arrive, and only to their limit.

use std::io::{self, BufRead, BufReader, Read};

use memchr::memmem::Finder;
use mrhost_core::error::Error;
use mrhost_core::flag::show_size;

use super::invalid;
use crate::codec::Codec;
use crate::format::sequence::{Compression, Header, SYNC_ESCAPE, vint};
use crate::input::decompress::{expands_too_much, max_expanded_in};
use crate::input::split::FileSplit;
use crate::input::window::Reading;

/// A block may hold this much beside one record of the greatest size. Hadoop ends blocks at 1 MB.
const BLOCK_ALLOWANCE: usize = 16 << 20;

/// A buffered file that knows its offset.
pub(super) struct Input<R> {
    reader: BufReader<R>,
    offset: u64,
}

impl<R: Read> Input<R> {
    pub(super) fn new(reader: R, offset: u64, buffer_size: usize) -> Self {
        let reader = BufReader::with_capacity(buffer_size, reader);
        Self { reader, offset }
    }

    pub(super) fn offset(&self) -> u64 {
        self.offset
    }

    fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.reader.read_exact(&mut bytes)?;
        self.offset += N as u64;
        Ok(bytes)
    }

    fn skip_to(&mut self, offset: u64) -> io::Result<()> {
        if self.offset < offset {
            let count = offset - self.offset;
            io::copy(&mut self.take(count), &mut io::sink())?;
        }
        if self.offset < offset {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(())
    }
}

impl<R: Read> Read for Input<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(out)?;
        self.offset += count as u64;
        Ok(count)
    }
}

impl<R: Read> BufRead for Input<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.reader.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.reader.consume(count);
        self.offset += count as u64;
    }
}

pub(super) enum Item<'a> {
    Record {
        key: &'a [u8],
        value: &'a [u8],
    },
    /// The record was over the limit, and has been passed over.
    TooLong,
    End,
}

pub(super) struct Scanner<R> {
    input: Input<R>,
    header: Header,
    split: FileSplit,
    reading: Reading,
    state: State,
    /// The current record or block starts at this offset.
    item_start: u64,
    /// This holds the current record or block, decompressed.
    buffer: Vec<u8>,
    /// These ranges of `buffer` hold a block's unread key lengths, keys, value lengths and values.
    sections: [std::ops::Range<usize>; 4],
    records_left: usize,
    expanded: u64,
}

#[derive(PartialEq)]
enum State {
    Reading,
    AfterMark,
    Ended,
}

impl<R: Read + Send> Scanner<R> {
    pub(super) fn new(
        input: Input<R>,
        header: Header,
        split: &FileSplit,
        reading: Reading,
    ) -> Self {
        Self {
            item_start: input.offset,
            input,
            header,
            split: split.clone(),
            reading,
            state: State::Reading,
            buffer: Vec::new(),
            sections: Default::default(),
            records_left: 0,
            expanded: 0,
        }
    }

    pub(super) fn offset(&self) -> u64 {
        self.input.offset
    }

    pub(super) fn item_start(&self) -> u64 {
        self.item_start
    }

    /// Goes to just after the split's first sync mark, or ends if it has none.
    pub(super) fn find_mark(&mut self) -> io::Result<()> {
        let mark = [&SYNC_ESCAPE[..], &self.header.sync].concat();
        let finder = Finder::new(&mark);
        let stop = self.split.end().saturating_add(mark.len() as u64 - 1);
        // The window holds the last round's final bytes, where a mark could start, then new ones.
        let mut window = Vec::new();
        loop {
            let wanted = stop.saturating_sub(self.input.offset);
            let bytes = self.input.fill_buf()?;
            let (kept, fresh) = (window.len(), wanted.min(bytes.len() as u64) as usize);
            window.extend_from_slice(&bytes[..fresh]);
            if let Some(found) = finder.find(&window) {
                self.input.consume(found + mark.len() - kept);
                self.item_start = self.input.offset - mark.len() as u64;
                self.state = State::AfterMark;
                return Ok(());
            } else if fresh == 0 {
                self.state = State::Ended;
                return Ok(());
            }
            self.input.consume(fresh);
            window.drain(..window.len().saturating_sub(mark.len() - 1));
        }
    }

    pub(super) fn next_item(&mut self) -> io::Result<Item<'_>> {
        while self.records_left == 0 {
            if self.state == State::Ended || self.input.fill_buf()?.is_empty() {
                return Ok(Item::End);
            }
            let after_mark = std::mem::replace(&mut self.state, State::Reading) == State::AfterMark;
            if let (true, Compression::Block(codec)) = (after_mark, self.header.compression) {
                self.read_block(codec)?;
                continue;
            }
            self.item_start = self.input.offset;
            match (self.input.array()?, self.header.compression) {
                (SYNC_ESCAPE, _) if self.input.array()? == self.header.sync => {
                    let is_ours = self.item_start < self.split.end();
                    self.state = if is_ours {
                        State::AfterMark
                    } else {
                        State::Ended
                    };
                }
                (SYNC_ESCAPE, _) | (_, Compression::Block(_)) => {
                    return Err(invalid("a sync mark is wrong"));
                }
                (length, Compression::None) => return self.read_record(length, None),
                (length, Compression::Record(codec)) => {
                    return self.read_record(length, Some(codec));
                }
            }
        }
        self.next_of_block()
    }

    fn read_record(&mut self, length: [u8; 4], codec: Option<Codec>) -> io::Result<Item<'_>> {
        let length = i32::from_be_bytes(length);
        let key_length = i32::from_be_bytes(self.input.array()?);
        if !(0..=length).contains(&key_length) {
            return Err(invalid("a record's length is wrong"));
        }
        let (length, key_length) = (length as usize, key_length as usize);
        let end = self.input.offset + length as u64;
        if end > self.split.file_length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let limit = self.reading.max_record_size;
        let plain = if codec.is_some() { key_length } else { length };
        let mut fits = plain <= limit;
        self.buffer.clear();
        if fits {
            self.buffer.reserve_exact(plain);
            self.buffer.resize(plain, 0);
            self.input.read_exact(&mut self.buffer)?;
        }
        if let (true, Some(codec)) = (fits, codec) {
            fits = self.decompress(codec, length - key_length, limit)?;
        }
        self.input.skip_to(end)?;
        Ok(match self.buffer.split_at_checked(key_length) {
            Some((key, value)) if fits => Item::Record { key, value },
            _ => Item::TooLong,
        })
    }

    fn read_block(&mut self, codec: Codec) -> io::Result<()> {
        let limit = self.reading.max_record_size + BLOCK_ALLOWANCE;
        let records = vint::read(&mut self.input)?;
        self.buffer.clear();
        for index in 0..self.sections.len() {
            let length = vint::read(&mut self.input)?;
            let (start, end) = (self.buffer.len(), self.input.offset + length as u64);
            if !self.decompress(codec, length, limit)? {
                let (path, limit) = (self.split.path.display(), show_size(limit as u64));
                let offset = self.item_start;
                let message = format!("the block at {path}, byte {offset} holds more than {limit}");
                let error = Error::limit(message).with_help("raise --max-record-size");
                return Err(io::Error::other(error));
            }
            self.input.skip_to(end)?;
            self.sections[index] = start..self.buffer.len();
        }
        self.records_left = records;
        self.check_block_end()
    }

    fn next_of_block(&mut self) -> io::Result<Item<'_>> {
        let (key, value) = (self.next_object(0)?, self.next_object(2)?);
        self.records_left -= 1;
        self.check_block_end()?;
        if key.len() + value.len() > self.reading.max_record_size {
            return Ok(Item::TooLong);
        }
        let (key, value) = (&self.buffer[key], &self.buffer[value]);
        Ok(Item::Record { key, value })
    }

    /// Takes a length from the section `lengths`, and that many bytes from the next one.
    fn next_object(&mut self, lengths: usize) -> io::Result<std::ops::Range<usize>> {
        let mut unread = &self.buffer[self.sections[lengths].clone()];
        let length = vint::read(&mut unread).ok();
        self.sections[lengths].start = self.sections[lengths].end - unread.len();
        let objects = &mut self.sections[lengths + 1];
        let length = length.filter(|&length| length <= objects.len());
        let length = length.ok_or_else(|| invalid("a block holds less than it claims"))?;
        objects.start += length;
        Ok(objects.start - length..objects.start)
    }

    fn check_block_end(&self) -> io::Result<()> {
        if self.records_left == 0 && self.sections.iter().any(|left| !left.is_empty()) {
            return Err(invalid("a block holds more than it claims"));
        }
        Ok(())
    }

    /// Decompresses the next `length` bytes into the buffer, or returns `false` past `limit`.
    fn decompress(&mut self, codec: Codec, length: usize, limit: usize) -> io::Result<bool> {
        if length == 0 {
            return Ok(true);
        }
        let before = self.buffer.len();
        let decoder = codec.buffered_decoder((&mut self.input).take(length as u64))?;
        let fits = read_up_to(decoder, limit, &mut self.buffer)?;

        self.expanded += (self.buffer.len() - before) as u64;
        let compressed = self.input.offset - self.split.start;
        if self.expanded > max_expanded_in(&self.split, compressed, &self.reading) {
            let error = expands_too_much(&self.split.path, &self.reading);
            return Err(io::Error::other(error));
        }
        Ok(fits)
    }
}

/// Works as `read_to_end` does, but returns `false` if `out` would pass `limit`. Its capacity never
/// grows past `limit` either.
fn read_up_to(mut input: impl Read, limit: usize, out: &mut Vec<u8>) -> io::Result<bool> {
    while out.len() < limit {
        let step = out.len().max(4096).min(limit - out.len());
        out.reserve_exact(step);
        if input.by_ref().take(step as u64).read_to_end(out)? < step {
            return Ok(true);
        }
    }
    Ok(input.read(&mut [0])? == 0)
}
