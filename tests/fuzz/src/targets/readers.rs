//! Any bytes, through any split size, buffer size or gzip, give the records of the whole file.

use std::fs;
use std::path::Path;

use mrhost_core::error::Result;
use mrhost_io::codec::Codec;
use mrhost_io::format::csv::{Csv, Dialect};
use mrhost_io::format::text::Text;
use mrhost_io::format::text::delimiter::Delimiter;
use mrhost_io::format::text::fixed_length::FixedLength;
use mrhost_io::format::text::key_value::KeyValue;
use mrhost_io::format::text::n_line::NLine;
use mrhost_io::input::FileFormat;
use mrhost_io::input::FileSplit;
use mrhost_io::input::window::Reading;

use super::{Record, compress, drain, pick};

/// Settings, a delimiter, and the file.
pub type Case<'a> = ([u8; 7], &'a [u8], &'a [u8]);

pub fn check((settings, delimiter, content): Case<'_>) {
    let [kind, option, storage, limit, split, buffer, batch] = settings;
    let format = |reading| format(kind, option, delimiter, reading);
    let usual = Reading {
        max_record_size: pick(&[4, 30, 200, 5000], limit),
        ..Reading::default()
    };
    let odd = Reading {
        buffer_size: usize::from(buffer) + 1,
        batch_size: usize::from(batch) + 1,
        ..usual
    };
    let read = |name: &str, content: &[u8], reading: Reading, split_size: u64| {
        let path = std::env::temp_dir().join(name);
        fs::write(&path, content).unwrap();
        // The text of an error names the file, which differs.
        records(&*format(reading), &path, &reading, split_size).ok()
    };
    let whole = |name| read(name, content, usual, u64::MAX);
    let split_size = u64::from(split) + 1;
    match storage % 8 {
        0 => assert_eq!(read("in.gz", content, odd, split_size), whole("in.gz")),
        1 => {
            let (first, second) = content.split_at(content.len().min(split.into()));
            let members = [first, second].map(|it| compress(Codec::Gzip, it)).concat();
            assert_eq!(read("in.gz", &members, odd, split_size), whole("in"));
        }
        _ => assert_eq!(read("in", content, odd, split_size), whole("in")),
    }
}

fn format(kind: u8, option: u8, delimiter: &[u8], reading: Reading) -> Box<dyn FileFormat> {
    let dialect = dialect(kind / 5, delimiter);
    let delimiter = match delimiter {
        [] => Delimiter::Newline,
        bytes => Delimiter::new(&bytes[..bytes.len().min(8)]),
    };
    let text = Text { delimiter, reading };
    match kind % 5 {
        0 => Box::new(text),
        1 => Box::new(KeyValue {
            text,
            separator: Delimiter::new(pick(&[b"\t", &b"::"[..]], option)),
        }),
        2 => Box::new(NLine::new(u64::from(option % 4) + 1, reading)),
        3 => Box::new(FixedLength {
            record_length: usize::from(option) % reading.max_record_size + 1,
            reading,
        }),
        _ => Box::new(Csv {
            is_delimiter_given: dialect.delimiter != b",",
            dialect,
            follows_extension: false,
            keeps_empty_rows: option & 1 == 1,
            decimal_mark: None,
            has_header: option & 2 == 0,
            skip_rows: u64::from(option >> 6),
            checked_rows: 1000,
            spec: Default::default(),
            reading,
        }),
    }
}

fn dialect(choice: u8, delimiter: &[u8]) -> Dialect {
    let is_allowed = |byte: &u8| !b"\r\n\"'\\".contains(byte);
    let delimiter: Vec<_> = delimiter
        .iter()
        .copied()
        .filter(is_allowed)
        .take(4)
        .collect();
    Dialect {
        delimiter: if delimiter.is_empty() {
            b",".into()
        } else {
            delimiter
        },
        quote: pick(&[Some(b'"'), Some(b'\''), None], choice),
        escape: pick(&[None, Some(b'\\')], choice / 3),
        skips_spaces: pick(&[false, true], choice / 6),
    }
}

fn records(
    format: &dyn FileFormat,
    path: &Path,
    reading: &Reading,
    split_size: u64,
) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    let length = path.metadata().unwrap().len();
    for split in format.splits(&FileSplit::new(path, 0, length, length), split_size)? {
        drain(
            &mut *format.open(&split)?,
            reading.max_record_size,
            &mut records,
        )?;
    }
    Ok(records)
}
