//! Hadoop's `KeyValueTextInputFormat`: each line is cut at its first separator.

use std::sync::Arc;

use mrhost_batch::{Batch, Column, DataType};
use mrhost_core::error::{Position, Result};

use super::delimiter::Delimiter;
use super::{LineReader, Text};
use crate::format::Descriptor;
use crate::input::format::{FileFormat, RecordReader};
use crate::input::split::FileSplit;

pub(crate) static FORMAT: Descriptor = Descriptor {
    name: "key-value",
    is_text: true,
    flags: &["encoding", "record-delimiter", "key-separator"],
    is_streamed: true,
    reader: Some(|options, _| {
        Ok(Arc::new(KeyValue {
            text: Text::of(options),
            separator: Delimiter::new(options.key_separator.as_deref().unwrap_or(b"\t")),
        }))
    }),
    ..Descriptor::BASE
};

pub struct KeyValue {
    pub text: Text,
    pub separator: Delimiter,
}

impl FileFormat for KeyValue {
    fn is_splittable(&self, whole: &FileSplit) -> Result<bool> {
        self.text.is_splittable(whole)
    }

    fn open(&self, split: &FileSplit) -> Result<Box<dyn RecordReader>> {
        Ok(Box::new(Reader {
            reader: self.text.reader(split)?,
            separator: self.separator.clone(),
            lines: Batch::default(),
        }))
    }
}

struct Reader {
    reader: LineReader,
    separator: Delimiter,
    /// These are the lines of the batch last read.
    lines: Batch,
}

impl RecordReader for Reader {
    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        batch.reset(&[DataType::Text], &[DataType::Text]);
        let has_records = self.reader.read(&mut self.lines)?;
        let [
            Column::Text(lines),
            Column::Text(keys),
            Column::Text(values),
        ] = [
            &mut self.lines.values[0],
            &mut batch.keys[0],
            &mut batch.values[0],
        ]
        else {
            unreachable!("lines and their parts are text");
        };
        for line in lines.iter() {
            let (key, value) = match self.separator.find(line) {
                Some(at) => (&line[..at], &line[at + self.separator.reach()..]),
                None => (line, &[][..]),
            };
            keys.push(key);
            values.push(value);
        }
        batch.len = self.lines.len;
        Ok(has_records)
    }

    fn position(&self, _: &Batch, index: usize) -> Position {
        self.reader.position(&self.lines, index)
    }

    fn progress(&self) -> u64 {
        self.reader.progress()
    }
}
