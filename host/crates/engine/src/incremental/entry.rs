//! An entry: the batches that a task wrote, and a summary of the task.
//!
//! Numbers are little-endian, and a frame is that of a [typed file](typed_file).
//!
//! ```text
//! entry: MAGIC, items, the summary as JSON, its length u32, CRC-32
//! item:  stream u8, the length of a named output's name u8, the name, a frame
//! ```
//!
//! The CRC-32 covers all the bytes before it, and then the names of the folder and the entry. So an
//! entry that was cut short by a crash, or put in another's place, counts as damaged.

use std::io::{self, BufRead, Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crc32fast::Hasher;
use mrhost_batch::Batch;
use mrhost_batch::typed_file::{self, FrameHeader};
use mrhost_core::error::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::staged::Staged;

/// The last byte is the version of the format.
const MAGIC: [u8; 8] = *b"\x89MRHMAP\x02";
/// An entry of up to this many bytes goes into a pack, and a larger one into a file of its own.
pub(super) const MAX_SMALL_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
pub(crate) enum Stream<'a> {
    /// This is the main output as the mapper wrote it.
    Main,
    Combined,
    Named(&'a str),
    /// This has the path, position and bytes of each record that was set aside.
    Skipped,
}

pub(super) fn checksum(mut content: Hasher, folder: &Path, name: &str) -> u32 {
    content.update(folder.file_name().unwrap_or_default().as_bytes());
    content.update(name.as_bytes());
    content.finalize()
}

pub(super) enum Finished {
    Small(Vec<u8>),
    Large(Staged),
}

/// Writes an entry. It gives up without an error if the entry gets too large or a write fails.
pub(crate) struct EntryWriter {
    /// This has the file, and the bytes that are not yet in it.
    out: Option<(Staged, Vec<u8>)>,
    room: u64,
    checksum: Hasher,
    frame: Vec<u8>,
}

impl EntryWriter {
    pub(super) fn new(file: Staged, room: u64) -> Self {
        let mut this = Self {
            out: Some((file, Vec::new())),
            room,
            checksum: Hasher::new(),
            frame: Vec::new(),
        };
        this.append(&MAGIC);
        this
    }

    fn append(&mut self, bytes: &[u8]) {
        let length = bytes.len() as u64;
        let Some((file, held)) = self.out.as_mut().filter(|_| length <= self.room) else {
            return self.discard();
        };
        if held.len() + bytes.len() <= MAX_SMALL_BYTES {
            held.extend_from_slice(bytes);
        } else if file.write(held) && file.write(bytes) {
            held.clear();
        } else {
            return self.discard();
        }
        self.room -= length;
        self.checksum.update(bytes);
    }

    fn discard(&mut self) {
        self.out = None;
    }

    pub(crate) fn write(&mut self, stream: Stream<'_>, batch: &Batch) {
        let (tag, name) = match stream {
            Stream::Main => (0, ""),
            Stream::Combined => (1, ""),
            Stream::Named(name) => (2, name),
            Stream::Skipped => (3, ""),
        };
        let (Ok(length), Some(_)) = (u8::try_from(name.len()), &self.out) else {
            return self.discard();
        };
        let mut frame = std::mem::take(&mut self.frame);
        typed_file::encode_frame(batch, &mut frame);
        for bytes in [&[tag, length], name.as_bytes(), &frame] {
            self.append(bytes);
        }
        self.frame = frame;
    }

    /// Ends the entry, which will be stored as `name` in `folder`. Returns it if it is whole.
    pub(super) fn finish(
        mut self,
        folder: &Path,
        name: &str,
        summary: &impl Serialize,
    ) -> Option<Finished> {
        let json = serde_json::to_vec(summary).expect("a summary has only text as keys");
        self.append(&json);
        self.append(&(json.len() as u32).to_le_bytes());
        self.append(&checksum(self.checksum.clone(), folder, name).to_le_bytes());
        let (mut file, held) = self.out?;
        match file.exists() {
            true => file.write(&held).then_some(Finished::Large(file)),
            false => Some(Finished::Small(held)),
        }
    }
}

/// An entry whose checksum has been verified, because a replay cannot be taken back.
pub(crate) struct Entry {
    folder: PathBuf,
    items: io::Take<Box<dyn Read>>,
}

impl Entry {
    /// Returns the entry that `reader` has and its summary, or `None` if the entry is damaged.
    pub(super) fn open<T: DeserializeOwned>(
        mut reader: impl BufRead + Seek + 'static,
        folder: &Path,
        name: &str,
    ) -> Option<(Self, T)> {
        let end = reader.seek(SeekFrom::End(-8)).ok()?;
        let mut tail = [0; 8];
        reader.read_exact(&mut tail).ok()?;
        let [length, expected] = bytemuck::cast::<_, [[u8; 4]; 2]>(tail).map(u32::from_le_bytes);
        let items_end = end.checked_sub(length.into())?;

        reader.rewind().ok()?;
        let (mut content, mut hasher) = ((&mut reader).take(end + 4), Hasher::new());
        content.fill_buf().ok()?.starts_with(&MAGIC).then_some(())?;
        while let bytes @ [_, ..] = content.fill_buf().ok()? {
            hasher.update(bytes);
            let length = bytes.len();
            content.consume(length);
        }
        (checksum(hasher, folder, name) == expected).then_some(())?;

        let mut json = vec![0; length as usize];
        reader.seek(SeekFrom::Start(items_end)).ok()?;
        reader.read_exact(&mut json).ok()?;
        let start = reader.seek(SeekFrom::Start(MAGIC.len() as u64)).ok()?;
        let reader: Box<dyn Read> = Box::new(reader);
        let entry = Self {
            folder: folder.into(),
            items: reader.take(items_end.checked_sub(start)?),
        };
        Some((entry, serde_json::from_slice(&json).ok()?))
    }

    pub(crate) fn replay(
        mut self,
        mut take: impl FnMut(Stream<'_>, &Batch) -> Result<()>,
    ) -> Result<()> {
        let mut buffer = Vec::new();
        while self.items.limit() > 0 {
            let (tag, name, batch) = self.next_item(&mut buffer).map_err(|error| {
                Error::io("read", &self.folder, &error)
                    .with_help("delete it, and run the job again")
            })?;
            let stream = match tag {
                0 => Stream::Main,
                1 => Stream::Combined,
                2 => Stream::Named(&name),
                _ => Stream::Skipped,
            };
            take(stream, &batch)?;
        }
        Ok(())
    }

    fn next_item(&mut self, buffer: &mut Vec<u8>) -> io::Result<(u8, String, Batch)> {
        let (input, mut head, mut name) = (&mut self.items, [0; 2], String::new());
        input.read_exact(&mut head)?;
        input.take(head[1].into()).read_to_string(&mut name)?;
        let batch = FrameHeader::read(input)?.read_batch(input, buffer)?;
        Ok((head[0], name, batch))
    }
}
