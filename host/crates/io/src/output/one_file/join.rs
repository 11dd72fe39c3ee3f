//! Joins the files that tasks have written, without decoding their records.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};

use memchr::memmem;

use crate::codec::Codec;
use crate::output::spool::{Spool, SpoolReader};

const BUFFER_BYTES: usize = 256 << 10;
const MARK_BYTES: usize = 16;

/// Writes one file with the records of `parts`. There are several, and all state the same columns.
/// `codec` is the one that their writer was given.
pub(crate) type Join =
    fn(parts: &[Spool], codec: Option<Codec>, out: &mut (dyn Write + Send)) -> io::Result<()>;

/// The sync mark that stands between the blocks of Avro or of a SequenceFile.
pub(crate) type Mark = [u8; MARK_BYTES];

pub(crate) type PartReader<'a> = BufReader<Box<dyn SpoolReader + 'a>>;

pub(crate) fn open(part: &Spool) -> io::Result<PartReader<'_>> {
    let reader = part.reader().map_err(io::Error::other)?;
    Ok(BufReader::with_capacity(BUFFER_BYTES, reader))
}

pub(crate) fn end_to_end(parts: &[Spool], out: &mut (dyn Write + Send)) -> io::Result<()> {
    (parts.iter()).try_for_each(|part| io::copy(&mut open(part)?, out).map(drop))
}

/// Joins files whose header ends with a mark that also stands between their blocks. `mark_of` finds
/// a file's mark. The first file gives the header and the mark for all.
pub(crate) fn by_mark(
    parts: &[Spool],
    out: &mut (dyn Write + Send),
    mark_of: impl Fn(&mut PartReader<'_>) -> io::Result<Mark>,
) -> io::Result<()> {
    let mut shared = None;
    for part in parts {
        let mut reader = open(part)?;
        let own = mark_of(&mut reader)?;
        reader.rewind()?;
        let (finder, mut is_header) = (memmem::Finder::new(&own), shared.is_some());
        let shared = shared.get_or_insert(own);
        let mut pending = Vec::new();
        let mut write = |bytes: &[u8], is_header| match is_header {
            true => Ok(()),
            false => out.write_all(bytes),
        };
        while !reader.fill_buf()?.is_empty() {
            pending.extend_from_slice(reader.buffer());
            reader.consume(reader.buffer().len());
            let mut start = 0;
            for at in finder.find_iter(&pending) {
                write(&pending[start..at], is_header)?;
                write(shared, is_header)?;
                (start, is_header) = (at + MARK_BYTES, false);
            }
            // The last bytes may start a mark.
            let end = pending.len().saturating_sub(MARK_BYTES - 1).max(start);
            write(&pending[start..end], is_header)?;
            pending.drain(..end);
        }
        write(&pending, is_header)?;
    }
    Ok(())
}

/// Returns the mark of an Avro file, which ends with it.
pub(crate) fn last_bytes(reader: &mut PartReader<'_>) -> io::Result<Mark> {
    let mut mark = Mark::default();
    reader.seek(SeekFrom::End(-(MARK_BYTES as i64)))?;
    reader.read_exact(&mut mark).map(|()| mark)
}

/// Turns JSON Lines into one array, with an item on each line.
pub(super) fn as_array(parts: &[Spool], out: &mut (dyn Write + Send)) -> io::Result<()> {
    let mut before_item: Option<&[u8]> = Some(b"[\n");
    for part in parts {
        let mut reader = open(part)?;
        while !reader.fill_buf()?.is_empty() {
            let bytes = reader.buffer();
            let end = memchr::memchr(b'\n', bytes);
            let length = end.unwrap_or(bytes.len());
            out.write_all(before_item.unwrap_or_default())?;
            out.write_all(&bytes[..length])?;
            before_item = end.map(|_| &b",\n"[..]);
            reader.consume(length + usize::from(end.is_some()));
        }
    }
    out.write_all(if parts.is_empty() { b"[]\n" } else { b"\n]\n" })
}
