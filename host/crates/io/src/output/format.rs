//! Chooses the writer that the flags ask for.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use mrhost_batch::Batch;
use mrhost_core::error::{Error, Result};

use super::chunked::{ChunkFormat, Chunked};
use super::inference::Header;
use super::layout::Layout;
use super::options::OutputOptions;
use super::{OutputFormat, RecordWriter, write_failed};
use crate::codec::Codec;
use crate::format::Descriptor;
use crate::format::csv::writer::Csv;

const LINES_AT_ONCE: usize = 8192;

/// Appends the bytes of a batch, in a format whose records do not depend on each other.
pub type Encoder = Arc<dyn Fn(&Batch, &mut Vec<u8>) -> Result<()> + Send + Sync>;

/// What the flags ask of a format's writer.
pub(crate) struct Writing {
    pub codec: Option<Codec>,
    pub is_codec_given: bool,
    /// `None` is standard output.
    pub output: Option<PathBuf>,
    pub separator: Option<Vec<u8>>,
    pub allows_formulas: bool,
    pub layout: Layout,
}

/// An [`OutputFormat`], with what the committer needs to know of it.
#[derive(Clone)]
pub struct Format {
    records: Arc<dyn OutputFormat>,
    /// This is set for CSV, each of whose files counts its guarded fields.
    csv: Option<Csv>,
    /// This is set for formats of lines, whose files can also be joined end to end.
    pub encoder: Option<Encoder>,
    /// This codec compresses the whole file. It is `None` if the format compresses inside itself.
    pub codec: Option<Codec>,
    /// Even a file without records states their types.
    pub states_types: bool,
    pub is_binary: bool,
    /// This named output gets a folder of its own, because its files must not lie among the parts.
    pub has_folder: bool,
    pub header: Header,
    pub layout: Layout,
}

impl Format {
    /// Returns the format of the part files, or of a database's staged rows. `None` discards.
    pub fn of_parts(options: &OutputOptions) -> Result<Option<Self>> {
        let layout = options.layout.clone();
        match options.db_kind {
            Some(_) if options.codec.is_some() => {
                Err(Error::usage("--compress is not for --output-format db"))
            }
            Some(kind) => Ok(Some(Self::chunked(kind.rows(layout.clone()), layout))),
            None => Self::of_files(options, options.format(), layout),
        }
    }

    /// Returns the format of the named output `name`, or of those that no flag names.
    pub fn of_named_output(options: &OutputOptions, name: Option<&str>) -> Result<Option<Self>> {
        let own = name.and_then(|name| options.named.get(name));
        let format = own
            .and_then(|named| named.format)
            .unwrap_or(options.format());
        let layout = Layout {
            declared: own.map(|named| named.declared.clone()).unwrap_or_default(),
            rows: false,
            is_named: true,
            outdated: options.layout.outdated.clone(),
            ..Layout::default()
        };
        let has_folder = format.has_rows() || options.format().has_rows();
        let format = Self::of_files(options, format, layout)?;
        Ok(format.map(|format| Self {
            has_folder,
            ..format
        }))
    }

    fn of_files(
        options: &OutputOptions,
        format: &Descriptor,
        layout: Layout,
    ) -> Result<Option<Self>> {
        let writing = Writing {
            codec: options.codec,
            is_codec_given: options.is_codec_given,
            output: options.folder.clone(),
            // The separator is for the job's own format.
            separator: (options.separator.clone()).filter(|_| format == options.format()),
            allows_formulas: options.allows_formulas,
            layout,
        };
        format.writer.map(|new| new(writing)).transpose()
    }

    pub(crate) fn csv(writing: Writing) -> Result<Self> {
        let csv = Csv::new(writing.separator.as_deref(), writing.allows_formulas)?;
        Ok(Self {
            csv: Some(csv.clone()),
            codec: writing.codec,
            is_binary: writing.codec.is_some(),
            ..Self::chunked(csv, writing.layout)
        })
    }

    pub fn custom(records: Arc<dyn OutputFormat>, codec: Option<Codec>) -> Self {
        Self {
            records,
            csv: None,
            encoder: None,
            codec,
            states_types: false,
            is_binary: codec.is_some(),
            has_folder: false,
            header: Header::Free,
            layout: Layout::default(),
        }
    }

    pub(crate) fn chunked<F: ChunkFormat>(format: F, layout: Layout) -> Self {
        let records = Arc::new(Chunked::new(format, layout.clone()));
        Self {
            states_types: true,
            is_binary: true,
            header: F::HEADER,
            layout,
            ..Self::custom(records, None)
        }
    }

    pub(crate) fn lines(
        extension: &'static str,
        Writing { codec, layout, .. }: Writing,
        encode: impl Fn(&Layout, &Batch, &mut Vec<u8>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let own_layout = layout.clone();
        let encoder: Encoder = Arc::new(move |batch, out| encode(&own_layout, batch, out));
        Self {
            encoder: Some(encoder.clone()),
            layout,
            ..Self::custom(Arc::new(Lines { extension, encoder }), codec)
        }
    }

    pub fn check_schema(&self, batch: &Batch) -> Result<()> {
        match &self.encoder {
            _ if !self.layout.is_declared() && self.layout.fit.is_none() => Ok(()),
            Some(encode) => batch.in_pieces(LINES_AT_ONCE, &mut |it| encode(it, &mut Vec::new())),
            None => self.layout.conform(batch, &mut |_| Ok(())),
        }
    }

    pub fn infers_columns(&self) -> bool {
        self.header.is_inferred(&self.layout)
    }

    /// Starts a file. `guarded_fields` counts the fields that get a guard against formulas.
    pub fn open(
        &self,
        out: Box<dyn Write + Send>,
        guarded_fields: &Arc<AtomicU64>,
    ) -> Result<Box<dyn RecordWriter>> {
        match &self.csv {
            Some(csv) => {
                Chunked::new(csv.counting_in(guarded_fields), self.layout.clone()).open(out)
            }
            None => self.records.open(out),
        }
    }

    pub fn file_name(&self, stem: &str) -> String {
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

/// This writer keeps nothing between batches, so lines encoded elsewhere can go among its own.
struct LineWriter {
    out: Box<dyn Write + Send>,
    encoder: Encoder,
    lines: Vec<u8>,
}

impl RecordWriter for LineWriter {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        // Every line may repeat long names, so a batch can print far larger than it is.
        batch.in_pieces(LINES_AT_ONCE, &mut |piece| {
            self.lines.clear();
            (self.encoder)(piece, &mut self.lines)?;
            self.out.write_all(&self.lines).map_err(write_failed)
        })
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
