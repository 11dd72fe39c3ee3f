//! Chooses the writer that the flags ask for.

use std::io::Write;
use std::sync::Arc;

use super::chunked::Chunked;
use super::db::Database;
use super::layout::Layout;
use super::options::OutputOptions;
use super::parquet::Parquet;
use super::sequence::Sequence;
use super::typed::Typed;
use super::{OutputFormat, RecordWriter, jsonl, text, write_failed};
use crate::format::batch::Batch;
use crate::format::codec::Codec;
use crate::support::error::{Error, Result};

/// Appends the bytes of a batch, in a format whose records do not depend on each other.
pub(crate) type Encoder = Arc<dyn Fn(&Batch, &mut Vec<u8>) -> Result<()> + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FormatName {
    Text,
    Sequence,
    Jsonl,
    Parquet,
    Null,
    Db,
    /// Between the steps of a pipeline only.
    Typed,
}

impl FormatName {
    pub(super) const ALL: [(&str, Self); 6] = [
        ("text", Self::Text),
        ("sequence", Self::Sequence),
        ("jsonl", Self::Jsonl),
        ("parquet", Self::Parquet),
        ("null", Self::Null),
        ("db", Self::Db),
    ];
}

/// An [`OutputFormat`], with what the committer needs to know of it.
#[derive(Clone)]
pub(super) struct Format {
    pub records: Arc<dyn OutputFormat>,
    /// Is there for formats of lines, whose files can also be joined end to end.
    pub encoder: Option<Encoder>,
    /// Compresses the whole file. Is `None` for a format that compresses inside itself.
    pub codec: Option<Codec>,
    /// Even a file without records states their types.
    pub states_types: bool,
}

impl Format {
    /// The format of the part files, or of the staged rows of `database`. `None` discards.
    pub(super) fn of_parts(
        options: &OutputOptions,
        database: Option<&Database>,
    ) -> Result<Option<Self>> {
        let layout = options.layout.clone();
        match database {
            Some(_) if options.codec.is_some() => {
                Err(Error::usage("--compress is not for --output-format db"))
            }
            Some(database) => Ok(Some(Self::typed(Chunked::new(database.rows(), layout)))),
            None => Self::of_files(options, layout),
        }
    }

    /// The format of named outputs, whose types `--output-schema` does not describe.
    pub(super) fn of_named_outputs(options: &OutputOptions) -> Result<Option<Self>> {
        Self::of_files(options, Layout::default())
    }

    fn of_files(options: &OutputOptions, layout: Layout) -> Result<Option<Self>> {
        let codec = options.codec;
        Ok(Some(match options.format_name() {
            FormatName::Null => return Ok(None),
            FormatName::Text | FormatName::Db => {
                let separator = options.separator.clone().unwrap_or_else(|| b"\t".into());
                Self::lines("", codec, move |batch, out| {
                    text::encode(batch, &separator, out);
                    Ok(())
                })
            }
            FormatName::Jsonl => Self::lines(".jsonl", codec, move |batch, out| {
                jsonl::encode(batch, &layout, out)
            }),
            FormatName::Sequence => Self::typed(Chunked::new(Sequence::new(codec)?, layout)),
            FormatName::Parquet => Self::typed(Chunked::new(Parquet::new(codec)?, layout)),
            FormatName::Typed => Self::typed(Chunked::new(Typed, Layout::default())),
        }))
    }

    pub(super) fn custom(records: Arc<dyn OutputFormat>, codec: Option<Codec>) -> Self {
        Self {
            records,
            encoder: None,
            codec,
            states_types: false,
        }
    }

    fn typed(records: impl OutputFormat + 'static) -> Self {
        Self {
            states_types: true,
            ..Self::custom(Arc::new(records), None)
        }
    }

    fn lines(
        extension: &'static str,
        codec: Option<Codec>,
        encode: impl Fn(&Batch, &mut Vec<u8>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let encoder: Encoder = Arc::new(encode);
        Self {
            encoder: Some(encoder.clone()),
            ..Self::custom(Arc::new(Lines { extension, encoder }), codec)
        }
    }

    pub(super) fn file_name(&self, stem: &str) -> String {
        let compressed = self.codec.map_or("", Codec::extension);
        format!("{stem}{}{compressed}", self.records.extension())
    }
}

struct Lines {
    extension: &'static str,
    encoder: Encoder,
}

impl OutputFormat for Lines {
    fn extension(&self) -> &str {
        self.extension
    }

    fn open(&self, out: Box<dyn Write + Send>) -> Result<Box<dyn RecordWriter>> {
        Ok(Box::new(LineWriter {
            out,
            encoder: self.encoder.clone(),
            lines: Vec::new(),
        }))
    }
}

/// Holds nothing back between batches, so lines encoded elsewhere can be written among its own.
struct LineWriter {
    out: Box<dyn Write + Send>,
    encoder: Encoder,
    lines: Vec<u8>,
}

impl RecordWriter for LineWriter {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.lines.clear();
        (self.encoder)(batch, &mut self.lines)?;
        self.out.write_all(&self.lines).map_err(write_failed)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
