//! One file of the folder: the batches that a task wrote, and a summary of the task.
//!
//! Numbers are little-endian, and a frame is that of a [typed file](typed_file).
//!
//! ```text
//! entry: MAGIC, items, the summary as JSON, its length u32, CRC-32
//! item:  stream u8, the length of a named output's name u8, the name, a frame
//! ```
//!
//! The CRC-32 covers all the bytes before it, and then the names of the folder and the file. So an
//! entry that was cut short by a crash, or put in another's place, counts as damaged.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crc32fast::Hasher;
use mrhost_batch::Batch;
use mrhost_batch::typed_file::{self, FrameHeader};
use mrhost_core::cost::DiskCharge;
use mrhost_core::error::{Error, Result};
use mrhost_core::stream::open_nonblocking;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The last byte is the version of the format.
const MAGIC: [u8; 8] = *b"\x89MRHMAP\x02";
const BUFFER_BYTES: usize = 128 << 10;

#[derive(Clone, Copy)]
pub(crate) enum Stream<'a> {
    /// This is the main output as the mapper wrote it.
    Main,
    Combined,
    Named(&'a str),
    /// This has the path, position and bytes of each record that was set aside.
    Skipped,
}

fn checksum(mut content: Hasher, folder: &Path, name: &str) -> u32 {
    content.update(folder.file_name().unwrap_or_default().as_bytes());
    content.update(name.as_bytes());
    content.finalize()
}

/// Writes an entry. It gives up without an error if the entry gets too large or a write fails.
pub(crate) struct EntryWriter {
    pub(super) number: u64,
    path: PathBuf,
    out: Option<(BufWriter<File>, DiskCharge)>,
    room: u64,
    checksum: Hasher,
    frame: Vec<u8>,
}

impl EntryWriter {
    pub(super) fn new(number: u64, path: PathBuf, room: u64, charge: DiskCharge) -> Self {
        let file = File::create_new(&path).ok();
        let mut this = Self {
            number,
            out: file.map(|file| (BufWriter::with_capacity(BUFFER_BYTES, file), charge)),
            path,
            room,
            checksum: Hasher::new(),
            frame: Vec::new(),
        };
        this.append(&MAGIC);
        this
    }

    fn append(&mut self, bytes: &[u8]) {
        let Some((out, charge)) = &mut self.out else {
            return;
        };
        let length = bytes.len() as u64;
        if length <= self.room && charge.grow(length).is_ok() && out.write_all(bytes).is_ok() {
            self.room -= length;
            self.checksum.update(bytes);
        } else {
            self.discard();
        }
    }

    fn discard(&mut self) {
        self.out = None;
        let _ = fs::remove_file(&self.path);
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

    /// Ends the entry, which will be stored as `name` in `folder`. Returns whether it is whole.
    pub(super) fn finish(&mut self, folder: &Path, name: &str, summary: &impl Serialize) -> bool {
        let json = serde_json::to_vec(summary).expect("a summary has only text as keys");
        self.append(&json);
        self.append(&(json.len() as u32).to_le_bytes());
        self.append(&checksum(self.checksum.clone(), folder, name).to_le_bytes());
        (self.out.as_mut()).is_some_and(|(out, _)| out.flush().is_ok())
    }
}

impl Drop for EntryWriter {
    fn drop(&mut self) {
        self.discard();
    }
}

/// An entry whose checksum has been verified, because a replay cannot be taken back.
pub(crate) struct Entry {
    path: PathBuf,
    items: io::Take<BufReader<File>>,
}

impl Entry {
    /// Returns the entry and its summary, or `None` if the entry is damaged.
    pub(super) fn open<T: DeserializeOwned>(folder: &Path, name: &str) -> Option<(Self, T)> {
        let path = folder.join(name);
        let file = open_nonblocking(&path).ok()?;
        let end = file.metadata().ok()?.len().checked_sub(8)?;
        let mut tail = [0; 8];
        file.read_exact_at(&mut tail, end).ok()?;
        let [length, expected] = bytemuck::cast::<_, [[u8; 4]; 2]>(tail).map(u32::from_le_bytes);
        let items_end = end.checked_sub(length.into())?;

        let mut reader = BufReader::with_capacity(BUFFER_BYTES, file);
        let (mut content, mut hasher) = ((&mut reader).take(end + 4), Hasher::new());
        content.fill_buf().ok()?.starts_with(&MAGIC).then_some(())?;
        while let bytes @ [_, ..] = content.fill_buf().ok()? {
            hasher.update(bytes);
            let length = bytes.len();
            content.consume(length);
        }
        (checksum(hasher, folder, name) == expected).then_some(())?;

        let mut json = vec![0; length as usize];
        reader.get_ref().read_exact_at(&mut json, items_end).ok()?;
        let start = reader.seek(io::SeekFrom::Start(MAGIC.len() as u64)).ok()?;
        let items = reader.take(items_end.checked_sub(start)?);
        Some((Self { path, items }, serde_json::from_slice(&json).ok()?))
    }

    pub(crate) fn replay(
        mut self,
        mut take: impl FnMut(Stream<'_>, &Batch) -> Result<()>,
    ) -> Result<()> {
        let mut buffer = Vec::new();
        while self.items.limit() > 0 {
            let (tag, name, batch) = self.next_item(&mut buffer).map_err(|error| {
                Error::io("read", &self.path, &error).with_help("delete it, and run the job again")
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
