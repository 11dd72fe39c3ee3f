//! CSV as RFC 4180 has it, with a header. Null is an empty field, and empty text is `""`.

use std::io::{self, BufRead, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use base64::prelude::{BASE64_STANDARD, Engine};
use mrhost_batch::{Field, StructField, print};
use mrhost_core::error::{Error, Result};

use crate::format::spreadsheet;
use crate::output::chunked::{ChunkFormat, ChunkWriter};
use crate::output::inference::Header;
use crate::output::one_file::join;
use crate::output::spool::Spool;
use crate::output::table::NamedBatch;
use crate::output::write_failed;

const WRITE_BYTES: usize = 256 << 10;
const LINE_END: &[u8] = b"\r\n";

#[derive(Clone)]
pub(crate) struct Csv {
    separator: u8,
    allows_formulas: bool,
    quotes_all: bool,
    guarded_fields: Arc<AtomicU64>,
}

impl Csv {
    pub(crate) fn new(separator: Option<&[u8]>, allows_formulas: bool) -> Result<Self> {
        match *separator.unwrap_or(b",") {
            [separator] if !matches!(separator, b'"' | b'\r' | b'\n' | 0x80..) => Ok(Self {
                separator,
                allows_formulas,
                quotes_all: false,
                guarded_fields: Arc::default(),
            }),
            _ => Err(Error::usage(
                "with --output-format csv, --output-separator takes one ASCII character, and no quote or line end",
            )
            .about("output-separator")),
        }
    }

    pub(crate) fn counting_in(&self, guarded_fields: &Arc<AtomicU64>) -> Self {
        Self {
            guarded_fields: guarded_fields.clone(),
            ..*self
        }
    }

    /// Appends a line without its line end. `scratch` is a buffer for the text of a field.
    fn line<'a>(
        &self,
        fields: impl Iterator<Item = Field<'a>>,
        scratch: &mut Vec<u8>,
        out: &mut Vec<u8>,
    ) {
        for (index, field) in fields.enumerate() {
            out.extend((index > 0).then_some(self.separator));
            scratch.clear();
            match field {
                Field::Null => continue,
                Field::Text(text) if self.allows_formulas || !spreadsheet::is_formula(text) => {
                    self.quote_if_needed(text, out);
                    continue;
                }
                Field::Text(text) => {
                    self.guarded_fields.fetch_add(1, Relaxed);
                    scratch.push(spreadsheet::GUARD);
                    scratch.extend_from_slice(text);
                    quote(scratch, out);
                    continue;
                }
                Field::Bytes(bytes) => scratch.extend(BASE64_STANDARD.encode(bytes).into_bytes()),
                Field::Float(_) | Field::Decimal(..) if self.separator == b';' => {
                    print::field(field, scratch);
                    // Between semicolons, readers may take 1.234 for over a thousand.
                    if spreadsheet::may_be_thousands(scratch) {
                        scratch.push(b'0');
                    }
                }
                _ => print::field(field, scratch),
            }
            self.quote_if_needed(scratch, out);
        }
    }

    fn quote_if_needed(&self, text: &[u8], out: &mut Vec<u8>) {
        // A spreadsheet may cut at any usual separator, and take what follows it for a formula.
        let is_special = |byte: &u8| {
            matches!(byte, b'"' | b'\r' | b'\n' | b',' | b';' | b'\t' | b'|')
                | (*byte == self.separator)
        };
        // Without quotes these read as null, as padding, or as the byte order mark of another file.
        let is_mistakable = matches!(
            text,
            [] | print::NULL | [b' ' | b'\x0c', ..] | [0xef, 0xbb, 0xbf, ..]
        );
        match self.quotes_all || is_mistakable || text.iter().any(is_special) {
            true => quote(text, out),
            false => out.extend_from_slice(text),
        }
    }
}

fn quote(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for piece in text.split_inclusive(|byte| *byte == b'"') {
        out.extend_from_slice(piece);
        out.extend(piece.ends_with(b"\"").then_some(b'"'));
    }
    out.push(b'"');
}

/// Joins files that have the same header, and keeps only the first file's.
pub(super) fn join(parts: &[Spool], out: &mut (dyn Write + Send)) -> io::Result<()> {
    for (index, part) in parts.iter().enumerate() {
        let (mut reader, mut header) = (join::open(part)?, Vec::new());
        // A name in quotes may hold a line end.
        while index > 0 && reader.read_until(b'\n', &mut header)? > 0 {
            if memchr::memchr_iter(b'"', &header).count().is_multiple_of(2) {
                break;
            }
        }
        io::copy(&mut reader, out)?;
    }
    Ok(())
}

impl ChunkFormat for Csv {
    const EXTENSION: &str = ".csv";
    const HEADER: Header = Header::Names;
    /// The first chunk gives the header, so it is large enough to show the rarer fields.
    const CHUNK_BYTES: usize = 1 << 20;

    fn start(
        &self,
        mut out: Box<dyn Write + Send>,
        columns: &[StructField],
        _: &NamedBatch<'_>,
    ) -> Result<Box<dyn ChunkWriter>> {
        if columns.is_empty() {
            return Err(Error::data("CSV cannot hold records without fields"));
        }
        let (mut scratch, mut header) = (Vec::new(), Vec::new());
        let names = columns
            .iter()
            .map(|member| Field::Text(member.name.as_bytes()));
        self.line(names, &mut scratch, &mut header);
        (out.write_all(&[&header, LINE_END].concat())).map_err(write_failed)?;
        let csv = self.clone();
        Ok(Box::new(CsvWriter {
            out,
            csv,
            header,
            scratch,
            lines: Vec::new(),
        }))
    }
}

struct CsvWriter {
    out: Box<dyn Write + Send>,
    csv: Csv,
    header: Vec<u8>,
    scratch: Vec<u8>,
    lines: Vec<u8>,
}

impl ChunkWriter for CsvWriter {
    fn write(&mut self, chunk: &NamedBatch<'_>) -> Result<()> {
        self.lines.clear();
        for row in 0..chunk.batch.len {
            let fields = || chunk.batch.columns().map(|column| column.get(row));
            let start = self.lines.len();
            self.csv.line(fields(), &mut self.scratch, &mut self.lines);
            if self.lines[start..] == self.header {
                // Quotes tell this row from a header, which recurs where files are joined.
                self.lines.truncate(start);
                let quoting = Csv {
                    quotes_all: true,
                    guarded_fields: Arc::default(),
                    ..self.csv
                };
                quoting.line(fields(), &mut self.scratch, &mut self.lines);
            }
            self.lines.extend_from_slice(LINE_END);
            if self.lines.len() >= WRITE_BYTES || row + 1 == chunk.batch.len {
                self.out.write_all(&self.lines).map_err(write_failed)?;
                self.lines.clear();
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
