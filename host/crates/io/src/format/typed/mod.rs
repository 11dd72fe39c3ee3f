//! Reads the [typed file](mrhost_batch::typed_file) that an earlier step wrote.

pub(crate) mod writer;

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use mrhost_batch::Batch;
use mrhost_batch::typed_file::{FrameHeader, HEADER_BYTES, MAGIC};
use mrhost_core::error::{Error, Position, Result};

use crate::format::Descriptor;
use crate::input::format::{FileFormat, RecordReader, Spreading};
use crate::input::split::{self, FileSplit};
use crate::input::window::Stored;
use crate::output::format::Format;

pub(crate) static FORMAT: Descriptor = Descriptor {
    name: "typed",
    is_concatenable: true,
    reader: Some(|_, _| Ok(typed_format())),
    writer: Some(|_| Ok(Format::chunked(writer::Typed, Default::default()))),
    ..Descriptor::BASE
};

pub fn typed_format() -> Arc<dyn FileFormat> {
    Arc::new(Typed)
}

struct Typed;

impl FileFormat for Typed {
    fn spreading(&self) -> Spreading {
        Spreading::Batches
    }

    fn is_splittable(&self, _: &FileSplit) -> Result<bool> {
        Ok(true)
    }

    /// Every split but the first starts with a frame.
    fn splits(&self, whole: &FileSplit, split_size: u64) -> Result<Vec<FileSplit>> {
        let (path, file_length) = (&whole.path, whole.file_length);
        let mut splits = Vec::new();
        let (mut start, mut offset) = (0, MAGIC.len() as u64);
        let file = Stored::open(whole, 0)?;
        while split::needs_cut(file_length - start, split_size) {
            let header =
                FrameHeader::read(&mut file.at(offset)).map_err(|error| unreadable(path, error))?;
            offset = (offset + HEADER_BYTES as u64).saturating_add(header.length);
            if offset >= file_length.saturating_sub(HEADER_BYTES as u64) {
                break;
            } else if offset - start >= split_size {
                splits.push(whole.range(start, offset - start));
                start = offset;
            }
        }
        splits.push(whole.range(start, file_length - start));
        Ok(splits)
    }

    fn open(&self, split: &FileSplit) -> Result<Box<dyn RecordReader>> {
        let mut magic = [0; MAGIC.len()];
        let read = Stored::open(split, 0)?.read_exact(&mut magic);
        read.map_err(|error| unreadable(&split.path, error))?;
        if magic != MAGIC {
            let error = io::Error::other("this version of mrhost did not write it");
            return Err(unreadable(&split.path, error));
        }
        let offset = split.start.max(MAGIC.len() as u64);
        Ok(Box::new(Reader {
            input: Stored::open(split, offset)?,
            split: split.clone(),
            frame_start: offset,
            offset,
            ended: false,
            buffer: Vec::new(),
        }))
    }
}

struct Reader {
    input: Stored,
    split: FileSplit,
    /// The frame last read starts at this offset.
    frame_start: u64,
    /// The next frame starts at this offset.
    offset: u64,
    ended: bool,
    buffer: Vec<u8>,
}

impl Reader {
    fn next_frame(&mut self) -> io::Result<Option<Batch>> {
        let header = FrameHeader::read(&mut self.input)?;
        let batch =
            (!header.is_end()).then(|| header.read_batch(&mut self.input, &mut self.buffer));
        let batch = batch.transpose()?;
        self.frame_start = self.offset;
        self.offset += HEADER_BYTES as u64 + header.length;
        if header.is_end() != (self.offset == self.split.file_length) {
            return Err(io::Error::other("it is cut short, or goes on past its end"));
        }
        self.ended = self.offset >= self.split.end();
        Ok(batch)
    }
}

impl RecordReader for Reader {
    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        batch.reset(&[], &[]);
        if !self.ended {
            let frame = self.next_frame();
            *batch =
                (frame.map_err(|error| unreadable(&self.split.path, error))?).unwrap_or_default();
        }
        Ok(batch.len > 0)
    }

    fn position(&self, _: &Batch, _: usize) -> Position {
        Position::Byte(self.frame_start)
    }

    fn progress(&self) -> u64 {
        (self.offset - self.split.start).min(self.split.length)
    }
}

fn unreadable(path: &Path, error: io::Error) -> Error {
    match error.downcast::<Error>() {
        Ok(ours) => ours,
        Err(error) if error.raw_os_error().is_some() => Error::io("read", path, &error),
        Err(error) => {
            let path = path.display();
            Error::data(format!("cannot read the earlier step's {path}: {error}"))
                .with_help("run the job again without --resume")
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use mrhost_batch::typed_file::{encode_frame, end_frame};
    use mrhost_batch::{Column, DataType, Field};

    /// Builds a file with a frame of each size.
    fn file(sizes: &[usize]) -> (Vec<Batch>, Vec<u8>) {
        let (mut batches, mut bytes, mut frame) = (Vec::new(), MAGIC.to_vec(), Vec::new());
        for &len in sizes {
            let mut batch = Batch::default();
            batch.reset(&[DataType::Text, DataType::Bytes], &[]);
            for row in 0..len {
                batch.keys[0].push(Field::Text(&b"abcdefgh"[row..]));
                batch.keys[1].push(Field::Bytes(&b"abcdefgh"[..row]));
            }
            batch.values.push(Column::Integers(vec![-1; len]));
            batch.values.push(Column::Floats(vec![0.5; len]));
            batch.len = len;
            encode_frame(&batch, &mut frame);
            bytes.extend(&frame);
            batches.push(batch);
        }
        bytes.extend(end_frame());
        (batches, bytes)
    }

    fn read_all(bytes: &[u8], split_size: u64) -> Result<Vec<Batch>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let (mut batches, mut batch) = (Vec::new(), Batch::default());
        for split in Typed.splits(
            &FileSplit::new(file.path(), 0, bytes.len() as u64, bytes.len() as u64),
            split_size,
        )? {
            let mut reader = Typed.open(&split)?;
            while reader.read(&mut batch)? {
                batches.push(batch.clone());
            }
            assert_eq!(reader.progress(), split.length);
        }
        Ok(batches)
    }

    proptest! {
        #![proptest_config(mrhost_testing::seeded(200))]

        #[test]
        fn any_split_size_reads_all_and_sees_any_damage(
            sizes in prop::collection::vec(1..8_usize, 0..8),
            split_size in 1..900_u64,
            place: prop::sample::Index,
            flip in 1..=255_u8,
        ) {
            let (batches, mut bytes) = file(&sizes);
            prop_assert_eq!(read_all(&bytes, split_size)?, batches);
            let place = place.index(bytes.len());
            prop_assert!(read_all(&bytes[..place], split_size).is_err());
            bytes[place] ^= flip;
            prop_assert!(read_all(&bytes, split_size).is_err());
        }
    }
}
