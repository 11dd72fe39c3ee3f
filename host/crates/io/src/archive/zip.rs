//! Lists a zip archive from its central directory, and opens its members, as PKWARE's APPNOTE says.

use std::io::{self, BufReader, Read};

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use super::index::{Content, Index, MAX_NAME_BYTES, damaged};
use super::member::Storage;
use super::zip_name::Name;
use crate::codec::Codec;
use crate::input::window::Stored;

const END: &[u8] = b"PK\x05\x06";
const END_BYTES: usize = 22;
const LOCATOR_64: &[u8] = b"PK\x06\x07";
const LOCATOR_64_BYTES: usize = 20;
const END_64: &[u8] = b"PK\x06\x06";
const END_64_BYTES: usize = 56;
const DIRECTORY_ENTRY: &[u8] = b"PK\x01\x02";
const LOCAL_HEADER: &[u8] = b"PK\x03\x04";
/// These are the IDs of extra fields.
const ZIP_64: u64 = 1;
const UNICODE_PATH: u64 = 0x7075;
/// In a field of 32 bits, this says that the real value is in the entry's extra field.
const IN_EXTRA: u64 = 0xffff_ffff;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Method {
    Stored,
    Deflate,
    Deflate64,
    Lzma,
    Codec(Codec),
}

/// Where a member is, and how it is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Entry {
    /// The member's local header starts at this offset.
    pub offset: u64,
    pub stored_length: u64,
    method: Method,
    crc: u32,
}

/// Reads these bytes as a little-endian number.
fn number(bytes: &[u8]) -> u64 {
    (bytes.iter().rev()).fold(0, |number, &byte| number << 8 | u64::from(byte))
}

fn read_bytes(reader: &mut impl Read, count: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; count];
    reader.read_exact(&mut bytes)?;
    Ok(bytes)
}

struct Directory {
    start: u64,
    size: u64,
    /// No offset counts these bytes before the archive, such as a program that unpacks it.
    prefix: u64,
}

fn find_directory(file: &Stored, length: u64) -> io::Result<Directory> {
    let most = END_64_BYTES + LOCATOR_64_BYTES + END_BYTES + usize::from(u16::MAX);
    let tail_start = length.saturating_sub(most as u64);
    let tail = read_bytes(&mut file.at(tail_start), (length - tail_start) as usize)?;
    // A comment follows the record, and may hold anything. Padding may follow that.
    let is_end = |&at: &usize| {
        let comment = tail.get(at + 20..at + END_BYTES).map(number);
        let after = comment.and_then(|length| tail.get(at + END_BYTES + length as usize..));
        after.is_some_and(|after| {
            after
                .iter()
                .all(|byte| *byte == 0 || byte.is_ascii_whitespace())
        })
    };
    let found = memchr::memmem::rfind_iter(&tail, END).find(is_end);
    let mut at = found.ok_or_else(|| damaged("it does not end in a zip directory"))?;
    let record = &tail[at..];
    let (mut disk, mut size, mut offset) = (&record[4..6], &record[12..16], &record[16..20]);
    if let Some(before) = at.checked_sub(END_64_BYTES + LOCATOR_64_BYTES)
        && let record = &tail[before..]
        && record.starts_with(END_64)
        && record[END_64_BYTES..].starts_with(LOCATOR_64)
    {
        (at, disk, size, offset) = (before, &record[16..20], &record[40..48], &record[48..56]);
    }
    if number(disk) != 0 {
        let cause = "it is one part of a split archive";
        return Err(io::Error::new(io::ErrorKind::Unsupported, cause));
    }
    let size = number(size);
    let start = (tail_start + at as u64).checked_sub(size);
    let places = start.and_then(|start| Some((start, start.checked_sub(number(offset))?)));
    let (start, prefix) = places.ok_or_else(|| damaged("its directory lies outside it"))?;
    Ok(Directory {
        start,
        size,
        prefix,
    })
}

/// `encoding` is the value of `--encoding`.
pub(super) fn list(
    file: &Stored,
    length: u64,
    encoding: Option<&'static Encoding>,
    index: &mut Index,
) -> io::Result<()> {
    let Directory {
        start,
        size,
        prefix,
    } = find_directory(file, length)?;
    let mut entries = BufReader::new(file.at(start)).take(size);
    let mut unclaimed = start;
    while entries.limit() > 0 {
        let header = read_bytes(&mut entries, 46)?;
        if !header.starts_with(DIRECTORY_ENTRY) {
            return Err(damaged("its directory is malformed"));
        }
        let mut text = |at: usize| read_bytes(&mut entries, number(&header[at..at + 2]) as usize);
        let (name, extra, _comment) = (text(28)?, text(30)?, text(32)?);
        let is_from_unix = matches!(header[5], 3 | 19);
        let unicode_path = extra_field(&extra, UNICODE_PATH);
        let name = Name::decode(&name, unicode_path, encoding, is_from_unix);
        // A folder's closing backslash may have been taken for half of a character.
        if name.text.ends_with('/') || (name.text.ends_with('\\') && number(&header[24..28]) == 0) {
            continue;
        }
        let mut wide = extra_field(&extra, ZIP_64).as_chunks::<8>().0.iter();
        let [member_length, stored_length, offset] = [24, 20, 42].map(|at| {
            let narrow = number(&header[at..at + 4]);
            let wide = (narrow == IN_EXTRA).then(|| wide.next()).flatten();
            wide.map_or(narrow, |bytes| number(bytes))
        });
        let offset = offset.saturating_add(prefix);
        if offset.saturating_add(stored_length) > start {
            return Err(damaged("a member lies outside it"));
        }
        // Members that shared their bytes could take any time to read.
        unclaimed =
            (unclaimed.checked_sub(stored_length)).ok_or_else(|| damaged("its members overlap"))?;
        let is_link = is_from_unix && header[41] & 0xf0 == 0xa0;
        let content = match method(&header) {
            Err(what) => Content::Unreadable(what),
            Ok(_) if name.is_ambiguous => Content::Unreadable(
                "named in an encoding that the archive does not state, so that its partition is \
                 unclear; --encoding can name shift_jis, big5, gbk, or windows-1252 for Western names"
                    .into(),
            ),
            Ok(method) => {
                let crc = number(&header[16..20]) as u32;
                let entry = Entry {
                    offset,
                    stored_length,
                    method,
                    crc,
                };
                if is_link && member_length <= MAX_NAME_BYTES as u64 {
                    let mut target = entry.open(file, member_length)?;
                    Content::Link(read_bytes(&mut target, member_length as usize)?)
                } else {
                    Content::File(member_length, Storage::Zip(entry))
                }
            }
        };
        index.add(name.text.as_bytes(), content)?;
    }
    Ok(())
}

/// Returns the member's compression method. The error says why the member cannot be read.
fn method(header: &[u8]) -> Result<Method, String> {
    match number(&header[10..12]) {
        _ if header[8] & 1 == 1 => Err("encrypted".into()),
        0 => Ok(Method::Stored),
        8 => Ok(Method::Deflate),
        9 => Ok(Method::Deflate64),
        12 => Ok(Method::Codec(Codec::Bzip2)),
        14 => Ok(Method::Lzma),
        20 | 93 => Ok(Method::Codec(Codec::Zstd)),
        95 => Ok(Method::Codec(Codec::Xz)),
        other => Err(format!("compressed by zip's method {other}")),
    }
}

/// Each field is an ID and a length, of two bytes each, and then its data.
fn extra_field(mut extra: &[u8], id: u64) -> &[u8] {
    while let Some(header) = extra.split_off(..4) {
        match extra.split_off(..number(&header[2..]) as usize) {
            Some(data) if number(&header[..2]) == id => return data,
            Some(_) => {}
            None => break,
        }
    }
    &[]
}

impl Entry {
    /// Opens the member's `length` bytes. The read that reaches the last one verifies them all.
    pub(super) fn open(&self, archive: &Stored, length: u64) -> io::Result<Box<dyn Read + Send>> {
        let header = read_bytes(&mut archive.at(self.offset), 30)?;
        if !header.starts_with(LOCAL_HEADER) {
            return Err(damaged("its header is missing"));
        }
        let start = self.offset + 30 + number(&header[26..28]) + number(&header[28..30]);
        let mut stored = archive.at(start).take(self.stored_length);
        let decoder: Box<dyn Read + Send> = match self.method {
            Method::Stored => Box::new(stored),
            Method::Deflate => Box::new(flate2::read::DeflateDecoder::new(stored)),
            Method::Deflate64 => Box::new(deflate64::Deflate64Decoder::new(stored)),
            Method::Codec(codec) => codec.decoder(BufReader::new(stored))?,
            // An `.lzma` header has the same properties, with no version before them and the length
            // after them.
            Method::Lzma => {
                let properties = read_bytes(&mut stored, 9)?;
                let header = [&properties[4..], &length.to_le_bytes()].concat();
                Codec::Xz.decoder(io::Cursor::new(header).chain(BufReader::new(stored)))?
            }
        };
        Ok(Box::new(Verified {
            decoder: decoder.take(length),
            hasher: crc32fast::Hasher::new(),
            crc: self.crc,
        }))
    }
}

struct Verified {
    decoder: io::Take<Box<dyn Read + Send>>,
    hasher: crc32fast::Hasher,
    crc: u32,
}

impl Read for Verified {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.decoder.read(buffer)?;
        self.hasher.update(&buffer[..count]);
        if self.decoder.limit() == 0 && self.hasher.clone().finalize() != self.crc {
            return Err(damaged("its checksum is wrong"));
        }
        Ok(count)
    }
}
