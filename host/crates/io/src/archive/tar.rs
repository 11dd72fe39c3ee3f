//! Lists a tar archive: POSIX's ustar and pax forms, GNU's and the original one.

use std::io::{self, Read};

use super::index::{Content, Index, damaged};
use super::member::Storage;
use crate::codec::{Codec, TrailingBytes};
use crate::input::window::Stored;

const BLOCK: u64 = 512;
/// This limits a long name or a pax header, which may also hold a file's extended attributes.
const MAX_EXTENSION_BYTES: u64 = 1 << 20;

type Block = [u8; BLOCK as usize];

pub(super) enum Stream {
    Plain(Stored, u64),
    Compressed(Box<dyn Read + Send>, Codec),
}

struct Blocks {
    stream: Stream,
    offset: u64,
}

impl Blocks {
    /// Reads `count` bytes, or fewer only at the end.
    fn read(&mut self, count: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(count as usize);
        self.offset += match &mut self.stream {
            Stream::Plain(file, _) => file.at(self.offset).take(count).read_to_end(&mut bytes),
            Stream::Compressed(decoder, _) => decoder.take(count).read_to_end(&mut bytes),
        }? as u64;
        Ok(bytes)
    }

    fn block(&mut self) -> io::Result<Option<Block>> {
        Ok(self.read(BLOCK)?.try_into().ok())
    }

    /// Reads the next block. After the end mark, stray bytes may follow the compressed data too.
    fn block_or_end(&mut self, has_ended: bool) -> io::Result<Option<Block>> {
        match self.block() {
            Err(error) if has_ended && TrailingBytes::caused(&error) => Ok(None),
            other => other,
        }
    }

    /// Passes over `count` bytes, and on to the next block.
    fn skip(&mut self, count: u64) -> io::Result<()> {
        let end = self.offset.checked_add(count);
        let end = end.and_then(|end| end.checked_next_multiple_of(BLOCK));
        let count = end.ok_or_else(cut_short)? - self.offset;
        let skipped = match &mut self.stream {
            Stream::Plain(_, length) => count.min(length.saturating_sub(self.offset)),
            Stream::Compressed(decoder, _) => io::copy(&mut decoder.take(count), &mut io::sink())?,
        };
        self.offset += skipped;
        (skipped == count).then_some(()).ok_or_else(cut_short)
    }

    fn extension(&mut self, size: u64) -> io::Result<Vec<u8>> {
        if size > MAX_EXTENSION_BYTES {
            return Err(damaged("a member's header is longer than 1M"));
        }
        let bytes = self.read(size)?;
        self.skip(size - bytes.len() as u64)?;
        Ok(bytes)
    }
}

fn cut_short() -> io::Error {
    damaged("it is cut short")
}

/// What the extension headers say about the next member.
#[derive(Default)]
struct Overrides {
    name: Option<Vec<u8>>,
    link: Option<Vec<u8>>,
    size: Option<u64>,
    is_sparse: bool,
}

impl Overrides {
    /// Each record is `LENGTH KEY=VALUE\n`, where the length counts all of it.
    fn add_pax(&mut self, mut records: &[u8]) -> Option<()> {
        while !matches!(records, [] | [0, ..]) {
            let space = memchr::memchr(b' ', records)?;
            let record = records.split_off(..decimal(&records[..space])?.try_into().ok()?)?;
            let pair = record.get(space + 1..)?.strip_suffix(b"\n")?;
            let (key, value) = pair.split_at(memchr::memchr(b'=', pair)?);
            self.is_sparse |= key.starts_with(b"GNU.sparse.");
            match key {
                b"path" | b"GNU.sparse.name" => self.name = Some(value[1..].into()),
                b"linkpath" => self.link = Some(value[1..].into()),
                b"size" => self.size = Some(decimal(&value[1..])?),
                _ => {}
            }
        }
        Some(())
    }
}

pub(super) fn list(stream: Stream, index: &mut Index) -> io::Result<()> {
    let mut blocks = Blocks { stream, offset: 0 };
    let mut overrides = Overrides::default();
    // The end mark is two blocks of zeros.
    let mut zero_blocks = 0;
    loop {
        let start = blocks.offset;
        let Some(header) = blocks.block_or_end(zero_blocks >= 2)? else {
            // Some writers omit the end mark, but a decoder has proved that nothing is missing.
            let is_whole =
                matches!(blocks.stream, Stream::Compressed(..)) && blocks.offset == start;
            return (zero_blocks > 0 || is_whole)
                .then_some(())
                .ok_or_else(cut_short);
        };
        // Another archive may follow the end mark, as after `cat`.
        if header == [0; _] {
            zero_blocks += 1;
            continue;
        }
        let Some(size) = size(&header) else {
            if zero_blocks >= 2 && !hides_member(header, &mut blocks)? {
                return Ok(());
            }
            return Err(damaged(&format!("there is no tar header at byte {start}")));
        };
        zero_blocks = 0;
        match header[156] {
            b'L' => overrides.name = Some(text(&blocks.extension(size)?).into()),
            b'K' => overrides.link = Some(text(&blocks.extension(size)?).into()),
            b'x' | b'X' => (overrides.add_pax(&blocks.extension(size)?))
                .ok_or_else(|| damaged(&format!("the pax header at byte {start} is malformed")))?,
            // These hold a header for the whole archive, or its label.
            b'g' | b'V' => blocks.skip(size)?,
            _ => add_member(
                &header,
                size,
                std::mem::take(&mut overrides),
                &mut blocks,
                index,
            )?,
        }
    }
}

/// Returns the size of what follows a header, or `None` if the block is not a header.
fn size(header: &Block) -> Option<u64> {
    number(&header[124..136]).filter(|_| has_right_checksum(header))
}

/// Reads what follows the end mark, from `first` on. It may be anything, such as a signature. But
/// a header in it shows that the mark was a hole, or that a second archive is damaged.
fn hides_member(first: Block, blocks: &mut Blocks) -> io::Result<bool> {
    let mut next = Some(first);
    while let Some(block) = next {
        if block[257..].starts_with(b"ustar") || size(&block).is_some() {
            return Ok(true);
        }
        next = blocks.block_or_end(true)?;
    }
    Ok(false)
}

fn add_member(
    header: &Block,
    size: u64,
    overrides: Overrides,
    blocks: &mut Blocks,
    index: &mut Index,
) -> io::Result<()> {
    let name = overrides.name.unwrap_or_else(|| match &header[257..263] {
        b"ustar\0" => [text(&header[345..500]), text(&header[..100])].join(&b'/'),
        _ => text(&header[..100]).into(),
    });
    let link = (overrides.link).unwrap_or_else(|| text(&header[157..257]).into());
    let (kind, length, offset) = (header[156], overrides.size.unwrap_or(size), blocks.offset);
    // GNU's old form of a sparse file has a chain of blocks that map its holes.
    let mut has_map = kind == b'S' && header[482] != 0;
    while has_map {
        has_map = blocks.block()?.ok_or_else(cut_short)?[504] != 0;
    }
    if !(b'1'..=b'6').contains(&kind) {
        blocks.skip(length)?;
    }
    let content = match kind {
        b'5' | b'D' => return Ok(()),
        _ if name.ends_with(b"/") => return Ok(()),
        _ if kind == b'S' || overrides.is_sparse => Content::Unreadable("a sparse file".into()),
        b'1' => return index.add_hard_link(&name, &link),
        b'2' => Content::Link(link),
        b'3' | b'4' | b'6' => Content::Unreadable("a pipe or device".into()),
        b'M' => Content::Unreadable("continued from another volume".into()),
        _ => Content::File(
            length,
            match blocks.stream {
                Stream::Plain(..) => Storage::Plain { offset },
                Stream::Compressed(_, codec) => Storage::InStream { codec, offset },
            },
        ),
    };
    index.add(&name, content)
}

fn text(field: &[u8]) -> &[u8] {
    &field[..memchr::memchr(0, field).unwrap_or(field.len())]
}

fn decimal(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse().ok()
}

/// Parses octal digits, or for 8 GiB and more the byte 0x80 and then big-endian bytes.
fn number(field: &[u8]) -> Option<u64> {
    if let [0x80, bytes @ ..] = field {
        let append = |number: u64, &byte: &u8| Some(number.checked_mul(256)? | u64::from(byte));
        return bytes.iter().try_fold(0, append);
    }
    match str::from_utf8(text(field).trim_ascii()).ok()? {
        "" => Some(0),
        digits => u64::from_str_radix(digits, 8).ok(),
    }
}

/// The checksum sums the bytes, with spaces in place of its own. Some writers took bytes as signed.
fn has_right_checksum(header: &Block) -> bool {
    let bytes = || {
        header[..148]
            .iter()
            .chain(b"        ")
            .chain(&header[156..])
    };
    let unsigned: i64 = bytes().map(|&byte| i64::from(byte)).sum();
    let signed: i64 = bytes().map(|&byte| i64::from(byte as i8)).sum();
    number(&header[148..156]).is_some_and(|sum| [unsigned, signed].contains(&(sum as i64)))
}
