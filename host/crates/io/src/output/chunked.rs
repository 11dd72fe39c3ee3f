//! Regroups records into chunks that depend on the records alone.
//!
//! Where a task's batches end varies with threads and memory. Row groups, blocks and frames must
//! not, or the same job would write different bytes.

use std::borrow::Cow;
use std::io::Write;
use std::ops::Range;

use mrhost_batch::{Batch, Column, Schema, StructField};
use mrhost_core::error::{Error, Result};

use super::inference::{self, Header};
use super::layout::Layout;
use super::table::NamedBatch;
use super::{OutputFormat, RecordWriter};

/// A format that states its types first, and then holds records in chunks.
pub(crate) trait ChunkFormat: Clone + Send + Sync + 'static {
    const EXTENSION: &str = "";
    const HEADER: Header = Header::Free;
    /// Whether the format holds keys and values, not columns. If so, its chunks have no names.
    const HOLDS_PAIRS: bool = false;
    /// A chunk ends with the record that brings it to this size.
    const CHUNK_BYTES: usize;

    /// Starts a file with `columns`. `first` is its first chunk, which is empty if the file will
    /// be. The writer is then given every chunk, `first` included, but no empty one.
    fn start(
        &self,
        out: Box<dyn Write + Send>,
        columns: &[StructField],
        first: &NamedBatch<'_>,
    ) -> Result<Box<dyn ChunkWriter>>;
}

pub(crate) trait ChunkWriter: Send {
    /// A chunk's types may be wider than the last one's, as far as the format's [`Header`] allows.
    /// A column that the file has as optional may come without nulls.
    fn write(&mut self, chunk: &NamedBatch<'_>) -> Result<()>;

    fn finish(self: Box<Self>) -> Result<()>;
}

#[derive(Clone)]
pub(crate) struct Chunked<F> {
    format: F,
    layout: Layout,
}

impl<F> Chunked<F> {
    pub(crate) fn new(format: F, layout: Layout) -> Self {
        Self { format, layout }
    }
}

impl<F: ChunkFormat> OutputFormat for Chunked<F> {
    fn extension(&self) -> &str {
        F::EXTENSION
    }

    fn open(&self, out: Box<dyn Write + Send>) -> Result<Box<dyn RecordWriter>> {
        Ok(Box::new(ChunkedWriter {
            chunker: Chunker::new(F::CHUNK_BYTES),
            file: ChunkFile {
                chunked: self.clone(),
                out: Some(out),
                writer: None,
                first: None,
                is_outdated: false,
            },
        }))
    }
}

struct ChunkedWriter<F> {
    chunker: Chunker,
    file: ChunkFile<F>,
}

/// The first chunk moves `out` into `writer`.
struct ChunkFile<F> {
    chunked: Chunked<F>,
    out: Option<Box<dyn Write + Send>>,
    writer: Option<Box<dyn ChunkWriter>>,
    /// These are the types of the first chunk.
    first: Option<Schema>,
    /// A later chunk has needed other columns, so the file will be discarded.
    is_outdated: bool,
}

impl<F: ChunkFormat> ChunkFile<F> {
    fn write(&mut self, chunk: &Batch) -> Result<()> {
        let Chunked { format, layout } = &self.chunked;
        let schema = Schema::of(chunk);
        let first = self.first.get_or_insert_with(|| schema.clone());
        self.is_outdated |= !F::HEADER.agrees(layout, first, &schema)?;
        if self.is_outdated {
            return Ok(());
        }
        let has_names = !F::HOLDS_PAIRS;
        let table = match has_names {
            true => layout.table(chunk)?,
            false => NamedBatch {
                names: Vec::new(),
                batch: Cow::Borrowed(chunk),
            },
        };
        if let Some(out) = self.out.take() {
            let columns = has_names.then(|| F::HEADER.columns(layout, &schema));
            let columns = columns.transpose()?.unwrap_or_default();
            self.writer = Some(format.start(out, &columns, &table)?);
        }
        match &mut self.writer {
            Some(writer) if chunk.len > 0 => writer.write(&table),
            _ => Ok(()),
        }
    }
}

impl<F: ChunkFormat> RecordWriter for ChunkedWriter<F> {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        let layout = self.file.chunked.layout.clone();
        let mut push = |batch: &Batch| {
            let key_count = self
                .chunker
                .pending
                .as_ref()
                .map(|pending| pending.keys.len());
            let mut batch = Cow::Borrowed(batch);
            // The declared columns are the same, but a null key may have counted for none of them.
            if let Some(count) =
                key_count.filter(|count| layout.is_declared() && *count != batch.keys.len())
            {
                let Batch { keys, values, .. } = batch.to_mut();
                keys.append(values);
                *values = keys.split_off(count);
            }
            self.chunker
                .push(&batch, &mut |chunk| self.file.write(chunk))
        };
        layout.conform(batch, &mut push)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let Self { chunker, mut file } = *self;
        let layout = file.chunked.layout.clone();
        match chunker.into_rest() {
            Some(rest) => file.write(&rest)?,
            None if F::HEADER.needs_a_record(&layout) => {}
            None => file.write(&layout.empty_batch())?,
        }
        if file.is_outdated {
            layout.outdated.set();
        }
        file.writer.map_or(Ok(()), ChunkWriter::finish)
    }
}

pub(crate) struct Chunker {
    chunk_bytes: usize,
    /// These records weigh less than `chunk_bytes` between calls. It is `None` before any batch.
    pending: Option<Batch>,
}

impl Chunker {
    pub(crate) fn new(chunk_bytes: usize) -> Self {
        Self {
            chunk_bytes,
            pending: None,
        }
    }

    /// Adds records, and gives each chunk that they complete to `emit`. A chunk has the narrowest
    /// types that hold its records and all before them.
    pub(crate) fn push(
        &mut self,
        batch: &Batch,
        emit: &mut dyn FnMut(&Batch) -> Result<()>,
    ) -> Result<()> {
        let pending = self.pending.get_or_insert_with(|| batch.slice(0..0));
        let known = Schema::of(pending);
        if !known.matches(batch) {
            let wider = inference::unify(&known, &Schema::of(batch))?;
            if wider != known {
                let earlier = std::mem::replace(pending, wider.empty_batch());
                wider.widen(&earlier, &mut |piece| self.push(piece, emit))?;
            }
            return wider.widen(batch, &mut |piece| self.push(piece, emit));
        }
        let mut start = 0;
        while start < batch.len {
            let room = self.chunk_bytes - weight(pending, 0..pending.len);
            let end = first_where(start..batch.len, |end| weight(batch, start..end) >= room);
            append(pending, batch, start..end)?;
            start = end;
            let weight = weight(pending, 0..pending.len);
            if weight >= self.chunk_bytes {
                emit(pending)?;
                if weight > 2 * self.chunk_bytes {
                    // This frees the memory that one outsize record took.
                    *pending = batch.slice(0..0);
                }
                pending.len = 0;
                let columns = pending.keys.iter_mut().chain(&mut pending.values);
                columns.for_each(Column::clear);
            }
        }
        Ok(())
    }

    pub(crate) fn types(&self) -> Option<Schema> {
        self.pending.as_ref().map(Schema::of)
    }

    /// Returns the records that are in no chunk yet, which may be none, or `None` if no batch came.
    pub(crate) fn into_rest(self) -> Option<Batch> {
        self.pending
    }
}

/// Returns the bytes that `rows` take, plus one each so that records without fields count too.
fn weight(batch: &Batch, rows: Range<usize>) -> usize {
    let of_column = |column: &Column| match column {
        Column::Text(strings) | Column::Bytes(strings) => {
            strings.start(rows.end) - strings.start(rows.start) + 4 * rows.len()
        }
        _ => column.size(rows.clone()),
    };
    rows.len() + batch.columns().map(of_column).sum::<usize>()
}

/// Returns the least number in `range` from which `holds` is true, or else the range's end.
fn first_where(mut range: Range<usize>, holds: impl Fn(usize) -> bool) -> usize {
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        if holds(middle) {
            range.end = middle;
        } else {
            range.start = middle + 1;
        }
    }
    range.start
}

fn append(to: &mut Batch, from: &Batch, rows: Range<usize>) -> Result<()> {
    if u32::try_from(weight(to, 0..to.len) + weight(from, rows.clone())).is_err() {
        return Err(Error::limit("a record of the output is over 4G"));
    }
    to.len += rows.len();
    for (to, from) in to.keys.iter_mut().chain(&mut to.values).zip(from.columns()) {
        to.extend(from, rows.clone());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::output::tests::batches;

    proptest! {
        #![proptest_config(mrhost_testing::seeded(300))]

        #[test]
        fn chunks_do_not_depend_on_batches(all in batches(), step in 1..50_usize, size in 1..200_usize) {
            let mut expected = Vec::new();
            let mut start = 0;
            for end in 1..=all.len {
                if weight(&all, start..end) >= size {
                    expected.push(all.slice(std::mem::replace(&mut start, end)..end));
                }
            }

            let (mut chunker, mut chunks) = (Chunker::new(size), Vec::new());
            for from in (0..=all.len).step_by(step) {
                let batch = all.slice(from..all.len.min(from + step));
                chunker.push(&batch, &mut |chunk| {
                    chunks.push(chunk.clone());
                    Ok(())
                })?;
            }
            prop_assert_eq!(chunks, expected);
            prop_assert_eq!(chunker.into_rest(), Some(all.slice(start..all.len)));
        }
    }
}
