//! Arrow IPC, as a file or a stream: the key is a row's number in its file, and the value the row
//! as a JSON object, or its columns.

mod container;
mod convert;
mod join;
mod reader;
mod scalars;
mod types;
mod values;
mod writer;

use std::path::Path;
use std::sync::Arc;

pub use arrow_array::RecordBatch;
use mrhost_batch::{CastError, StructField};
use mrhost_core::error::{Error, Result};
use mrhost_core::escape;

use self::container::{File, Index};
pub use self::convert::{from_record_batch, to_record_batch};
use self::reader::Reader;
use crate::format::{Descriptor, Records};
use crate::input::footers::{self, Footers};
use crate::input::format::{FileFormat, RecordReader, Spreading};
use crate::input::row::RowSpec;
use crate::input::signature;
use crate::input::split::FileSplit;
use crate::input::window::Reading;
use crate::output::format::Format;

pub(crate) static FORMAT: Descriptor = Descriptor {
    name: "arrow",
    extensions: &["arrow", "arrows", "feather", "ipc"],
    records: Records::Rows,
    signature: Some(("an Arrow file or stream", |head| {
        head.starts_with(b"ARROW1\0\0")
            || matches!(
                head,
                [0xff, 0xff, 0xff, 0xff, _, _, _, 0, 1..=255, 0, 0, 0, ..]
            )
    })),
    reader: Some(|options, spec| Ok(Arc::new(Arrow::new(spec, options.reading())))),
    writer: Some(|writing| {
        let is_stream =
            (writing.output).is_none_or(|path| path.extension() == Some("arrows".as_ref()));
        Ok(Format::chunked(
            writer::Arrow::new(writing.codec, is_stream)?,
            writing.layout,
        ))
    }),
    join: join::join,
    ..Descriptor::BASE
};

pub struct Arrow {
    spec: Arc<RowSpec>,
    reading: Reading,
    indices: Footers<Index>,
}

impl Arrow {
    pub fn new(spec: Arc<RowSpec>, reading: Reading) -> Self {
        Self {
            spec,
            reading,
            indices: Footers::default(),
        }
    }

    fn index(&self, split: &FileSplit) -> Result<Arc<Index>> {
        let whole = split.range(0, split.file_length);
        let explain = |error| signature::explain(error, &whole, "arrow", "Arrow");
        (self.indices).get_or_read(&whole, || {
            File::open(&whole)?.index(&self.reading).map_err(explain)
        })
    }
}

impl FileFormat for Arrow {
    fn spreading(&self) -> Spreading {
        Spreading::Batches
    }

    fn is_splittable(&self, _: &FileSplit) -> Result<bool> {
        Ok(true)
    }

    /// Cuts before the first record batch that starts at least `split_size` after the last cut.
    fn splits(&self, whole: &FileSplit, split_size: u64) -> Result<Vec<FileSplit>> {
        let mut cuts = vec![0];
        if whole.file_length > split_size {
            let index = self.index(whole)?;
            let batches = index.blocks.iter().filter(|block| block.rows.is_some());
            for start in batches.skip(1).map(|block| block.bytes.start) {
                if start - cuts[cuts.len() - 1] >= split_size {
                    cuts.push(start);
                }
            }
        }
        Ok(whole.cut_at(&cuts))
    }

    fn record_bytes(&self, split: &FileSplit) -> Result<u64> {
        let blocks = self.index(split)?.blocks_of(split).into_iter();
        let rows = blocks
            .filter_map(|block| block.rows)
            .map(|rows| rows.end - rows.start);
        Ok(footers::record_bytes(rows.sum(), split, &self.reading))
    }

    fn columns(&self, whole: &FileSplit) -> Result<Option<Vec<StructField>>> {
        let members = types::members(self.index(whole)?.schema.fields());
        let members = members.map_err(|misfit| unreadable(&whole.path, &misfit))?;
        Ok(Some(members).filter(|members| !members.is_empty()))
    }

    fn open(&self, split: &FileSplit) -> Result<Box<dyn RecordReader>> {
        let index = self.index(split)?;
        Ok(Box::new(Reader::new(
            split,
            &index,
            &self.spec,
            &self.reading,
        )?))
    }
}

/// Makes the error for a column whose type has no counterpart here.
fn unreadable(path: &Path, misfit: &CastError) -> Error {
    let (path, misfit) = (
        path.display(),
        escape::excerpt(misfit.to_string().as_bytes(), 400),
    );
    Error::data(format!("cannot read {path}: column {misfit}"))
        .with_help("name the other columns in --input-schema, or write that one with another type")
}
