//! The benchmark's baseline: the `wc` example's mapper compiled natively, on the same engine.
//!
//! The engine runs no mapper outside the sandbox, so this one poses as an input format.
//! Usage: native-wc INPUT OUTPUT

use std::borrow::Cow;
use std::collections::VecDeque;
use std::path::Path;

use mrhost::{
    Batch, Column, DataType, Error, ErrorKind, FileSplit, InputFormat, Job, Position, RecordReader,
    Result,
};
use mrhost_sdk::native::{self, NativeMapper};

#[path = "../../examples/wc/src/lib.rs"]
#[allow(unreachable_pub, reason = "it is the root of its own crate too")]
mod wc;

struct Mapped;

struct Reader {
    lines: Box<dyn RecordReader>,
    mapper: NativeMapper,
    input: Batch,
    written: VecDeque<Batch>,
    /// Batches whose memory can be used again.
    spare: Vec<Batch>,
}

impl InputFormat for Mapped {
    fn is_splittable(&self, path: &Path) -> Result<bool> {
        mrhost::text_format().is_splittable(path)
    }

    fn open(&self, split: &FileSplit) -> Result<Box<dyn RecordReader>> {
        Ok(Box::new(Reader {
            lines: mrhost::text_format().open(split)?,
            mapper: NativeMapper::setup::<wc::WordCount>(Vec::new(), |_| {}).map_err(failed)?,
            input: Batch::default(),
            written: VecDeque::new(),
            spare: Vec::new(),
        }))
    }
}

impl RecordReader for Reader {
    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        while self.written.is_empty() && self.lines.read(&mut self.input)? {
            let ([Column::Integers(offsets)], [Column::Text(lines)]) =
                (&self.input.keys[..], &self.input.values[..])
            else {
                unreachable!("text is offsets and lines");
            };
            let lines = native::Strings {
                data: Cow::Borrowed(lines.data()),
                ends: Cow::Borrowed(lines.ends()),
            };
            let pairs = native::Pairs {
                length: offsets.len(),
                keys: vec![native::Column::Integers(Cow::Borrowed(offsets))],
                values: vec![native::Column::Text(lines)],
            };
            let write = |words: &native::Pairs<'_>| {
                self.written
                    .push_back(copy(words, self.spare.pop().unwrap_or_default()))
            };
            self.mapper.map(&pairs, write).map_err(failed)?;
        }
        let Some(next) = self.written.pop_front() else {
            return Ok(false);
        };
        self.spare.push(std::mem::replace(batch, next));
        Ok(true)
    }

    fn position(&self, _: &Batch, _: usize) -> Position {
        self.lines.position(&self.input, 0)
    }

    fn progress(&self) -> u64 {
        self.lines.progress()
    }
}

fn copy(words: &native::Pairs<'_>, mut batch: Batch) -> Batch {
    batch.reset(&[DataType::Text], &[DataType::Integer]);
    batch.len = words.length;
    match (
        &words.keys[..],
        &words.values[..],
        &mut batch.keys[..],
        &mut batch.values[..],
    ) {
        (
            [native::Column::Text(words)],
            [native::Column::Integers(ones)],
            [Column::Text(keys)],
            [Column::Integers(values)],
        ) => {
            keys.assign(&words.data, &words.ends);
            values.extend_from_slice(ones);
        }
        _ => unreachable!("the mapper writes words and counts"),
    }
    batch
}

fn failed(error: mrhost_sdk::Error) -> Error {
    Error::new(ErrorKind::Guest, error.to_string())
}

fn main() -> Result<()> {
    let [_, input, output] = &std::env::args_os().collect::<Vec<_>>()[..] else {
        return Err(Error::new(
            ErrorKind::Usage,
            "usage: native-wc INPUT OUTPUT",
        ));
    };
    Job::new()
        .input(input)
        .input_format(Mapped)
        .reducer("sum")
        .output(output)
        .run()
        .map(drop)
}
