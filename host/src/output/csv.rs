//! CSV as RFC 4180 has it, with a header. Null is an empty field, and empty text is `""`.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::chunked::{ChunkFormat, ChunkWriter};
use super::inference::Header;
use super::table::Table;
use super::write_failed;
use crate::format::batch::{Field, Member, parse, print};
use crate::support::error::{Error, Result};

const WRITE_BYTES: usize = 256 << 10;

#[derive(Clone, Copy)]
pub(super) struct Csv {
    separator: u8,
    allows_formulas: bool,
}

impl Csv {
    pub(super) fn new(separator: Option<&[u8]>, allows_formulas: bool) -> Result<Self> {
        match *separator.unwrap_or(b",") {
            [separator] if !matches!(separator, b'"' | b'\r' | b'\n' | 0x80..) => Ok(Self {
                separator,
                allows_formulas,
            }),
            _ => Err(Error::usage(
                "with --output-format csv, --output-separator takes one ASCII character, and no quote or line end",
            )
            .about("output-separator")),
        }
    }

    /// `scratch` is for the text of a field.
    fn line<'a>(
        self,
        fields: impl Iterator<Item = Field<'a>>,
        scratch: &mut Vec<u8>,
        out: &mut Vec<u8>,
    ) {
        let start = out.len();
        for (index, field) in fields.enumerate() {
            out.extend((index > 0).then_some(self.separator));
            scratch.clear();
            match field {
                Field::Null => continue,
                Field::Text(text) => {
                    self.text(text, scratch, out);
                    continue;
                }
                Field::Bytes(bytes) => {
                    self.text(BASE64_STANDARD.encode(bytes).as_bytes(), scratch, out);
                    continue;
                }
                _ => print::field(field, scratch),
            }
            self.quote_if_needed(scratch, out);
        }
        if out.len() == start {
            // Readers pass over an empty line.
            out.extend_from_slice(b"\"\"");
        }
        out.extend_from_slice(b"\r\n");
    }

    fn text(self, text: &[u8], scratch: &mut Vec<u8>, out: &mut Vec<u8>) {
        if self.allows_formulas || !looks_like_formula(text) {
            return self.quote_if_needed(text, out);
        }
        scratch.push(b'\'');
        scratch.extend_from_slice(text);
        quote(scratch, out);
    }

    fn quote_if_needed(self, text: &[u8], out: &mut Vec<u8>) {
        // A spreadsheet may cut at any usual separator, and take what follows it for a formula.
        let is_special = |byte: &u8| {
            matches!(byte, b'"' | b'\r' | b'\n' | b',' | b';' | b'\t') | (*byte == self.separator)
        };
        match text.is_empty() || text == print::NULL || text.iter().any(is_special) {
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

/// Apostrophes are passed over, so that taking one from such a field always gives the text back.
fn looks_like_formula(text: &[u8]) -> bool {
    let rest = &text[text
        .iter()
        .take_while(|byte| matches!(byte, b'\'' | b' '))
        .count()..];
    match rest {
        [b'-' | b'+'] => false,
        [b'-' | b'+', b'0'..=b'9' | b'.', ..] => parse::float(rest).is_none(),
        _ => matches!(rest, [b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r', ..]),
    }
}

impl ChunkFormat for Csv {
    const EXTENSION: &str = ".csv";
    const HEADER: Header = Header::Names;
    /// The first chunk gives the header, so it is large enough to show the rarer fields.
    const CHUNK_BYTES: usize = 1 << 20;

    fn start(
        &self,
        mut out: Box<dyn Write + Send>,
        columns: &[Member],
        _: &Table<'_>,
    ) -> Result<Box<dyn ChunkWriter>> {
        if columns.is_empty() {
            return Err(Error::data("CSV cannot hold records without fields"));
        }
        let (mut scratch, mut lines) = (Vec::new(), Vec::new());
        let names = columns.iter().map(|it| Field::Text(it.name.as_bytes()));
        self.line(names, &mut scratch, &mut lines);
        out.write_all(&lines).map_err(write_failed)?;
        let csv = *self;
        Ok(Box::new(CsvWriter {
            out,
            csv,
            scratch,
            lines,
        }))
    }
}

struct CsvWriter {
    out: Box<dyn Write + Send>,
    csv: Csv,
    scratch: Vec<u8>,
    lines: Vec<u8>,
}

impl ChunkWriter for CsvWriter {
    fn write(&mut self, chunk: &Table<'_>) -> Result<()> {
        self.lines.clear();
        for row in 0..chunk.batch.len {
            let fields = chunk.batch.columns().map(|column| column.get(row));
            self.csv.line(fields, &mut self.scratch, &mut self.lines);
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
