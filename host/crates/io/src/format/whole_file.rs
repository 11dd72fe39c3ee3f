//! One record for each file: the key is its path, and the value its bytes as stored.

use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use mrhost_batch::{Batch, Column, DataType, Field};
use mrhost_core::error::{OrCannot, Position, Result};

use crate::format::Descriptor;
use crate::input::format::{FileFormat, RecordReader, Spreading};
use crate::input::record;
use crate::input::split::FileSplit;
use crate::input::window::Stored;

pub(crate) static FORMAT: Descriptor = Descriptor {
    name: "whole-file",
    reader: Some(|options, _| {
        let max_record_size = options.reading().max_record_size;
        Ok(Arc::new(WholeFile { max_record_size }))
    }),
    ..Descriptor::BASE
};

pub(crate) struct WholeFile {
    pub max_record_size: usize,
}

impl FileFormat for WholeFile {
    fn spreading(&self) -> Spreading {
        Spreading::Never
    }

    fn reads_members(&self) -> bool {
        false
    }

    fn is_splittable(&self, _: &FileSplit) -> Result<bool> {
        Ok(false)
    }

    fn open(&self, split: &FileSplit) -> Result<Box<dyn RecordReader>> {
        Ok(Box::new(Reader {
            unread: Some(Stored::open(split, 0)?),
            split: split.clone(),
            max_record_size: self.max_record_size,
        }))
    }
}

struct Reader {
    unread: Option<Stored>,
    split: FileSplit,
    max_record_size: usize,
}

impl RecordReader for Reader {
    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        batch.reset(&[DataType::Text], &[DataType::Bytes]);
        let Some(mut file) = self.unread.take() else {
            return Ok(false);
        };
        let (path, limit) = (&self.split.path, self.max_record_size);
        let name = path.as_os_str().as_bytes();
        if self.split.file_length > limit as u64 {
            return Err(record::too_long(path, Position::Byte(0), limit, name));
        }
        let Column::Bytes(contents) = &mut batch.values[0] else {
            unreachable!("the batch was reset to this type");
        };
        contents.data.resize(self.split.file_length as usize, 0);
        let outcome = file.read_exact(&mut contents.data);
        outcome.or_cannot("read", path)?;
        contents.end_item();
        batch.keys[0].push(Field::Text(name));
        batch.len = 1;
        Ok(true)
    }

    fn position(&self, _: &Batch, _: usize) -> Position {
        Position::Byte(0)
    }

    fn progress(&self) -> u64 {
        self.unread.as_ref().map_or(self.split.length, |_| 0)
    }
}
