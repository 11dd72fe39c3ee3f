//! Hadoop Streaming's line protocol: records to lines, and lines back to records.

use mrhost_batch::{Batch, Column, DataType, print};
use mrhost_core::separated::separators;

use super::fault::Violation;

/// Prints one line for each record: its key unless `values_only`, then its value.
pub(crate) fn to_lines(batch: &Batch, values_only: bool, separator: &[u8]) -> Vec<u8> {
    let keys = if values_only { &[] } else { &batch.keys[..] };
    let mut lines = Vec::with_capacity(batch.byte_len() + batch.len);
    for row in 0..batch.len {
        let fields = [keys, &batch.values].map(|side| print::unless_null(side, row));
        print::row(fields.into_iter().flatten(), row, separator, &mut lines);
        lines.push(b'\n');
    }
    lines
}

/// The fields at the start of a printed line that are its key.
#[derive(Clone)]
pub struct KeyFields {
    /// The count is at least 1.
    pub count: usize,
    /// The separator is not empty.
    pub separator: String,
}

/// Cuts a program's output at LF, CR or CRLF, and each line at the separator that ends its key.
pub(crate) struct LineParser {
    key: KeyFields,
    max_record_size: u64,
    /// This holds the start of a line whose end has not come yet.
    partial: Vec<u8>,
    after_carriage_return: bool,
}

impl LineParser {
    pub(crate) fn new(key: KeyFields, max_record_size: u64) -> Self {
        Self {
            key,
            max_record_size,
            partial: Vec::new(),
            after_carriage_return: false,
        }
    }

    /// Refills `batch` with the lines that `bytes` completes.
    pub(crate) fn parse(&mut self, bytes: &[u8], batch: &mut Batch) -> Result<(), Violation> {
        batch.reset(&[DataType::Text], &[DataType::Text]);
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', bytes) {
            let line = &bytes[start..end];
            let ends_crlf = self.after_carriage_return && line.is_empty() && bytes[end] == b'\n';
            self.after_carriage_return = bytes[end] == b'\r';
            start = end + 1;
            self.check_size(line)?;
            if !self.partial.is_empty() {
                self.partial.extend_from_slice(line);
                push_line(&self.partial, &self.key, batch);
                self.partial.clear();
            } else if !ends_crlf {
                push_line(line, &self.key, batch);
            }
        }
        self.check_size(&bytes[start..])?;
        self.after_carriage_return &= start == bytes.len();
        self.partial.extend_from_slice(&bytes[start..]);
        Ok(())
    }

    /// Refills `batch` with a last line that has no line end, if there is one.
    pub(crate) fn finish(self, batch: &mut Batch) {
        batch.reset(&[DataType::Text], &[DataType::Text]);
        if !self.partial.is_empty() {
            push_line(&self.partial, &self.key, batch);
        }
    }

    fn check_size(&self, addition: &[u8]) -> Result<(), Violation> {
        if (self.partial.len() + addition.len()) as u64 > self.max_record_size {
            return Err(Violation::record_too_large(self.max_record_size));
        }
        Ok(())
    }
}

fn push_line(line: &[u8], KeyFields { count, separator }: &KeyFields, batch: &mut Batch) {
    let end = separators(line, separator.as_bytes()).nth(count - 1);
    let (key, value) = end.map_or((line, &[][..]), |end| {
        (&line[..end], &line[end + separator.len()..])
    });
    if let ([Column::Text(keys)], [Column::Text(values)]) =
        (&mut batch.keys[..], &mut batch.values[..])
    {
        keys.push(key);
        values.push(value);
        batch.len += 1;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(mrhost_testing::seeded(2000))]

        #[test]
        fn any_cuts_give_the_same_records(text in "[a\t\r\n]{0,24}", cut in 1usize..8, key_fields in 1usize..3) {
            let mut expected = String::new();
            for line in text.replace("\r\n", "\n").split_terminator(['\r', '\n']) {
                let has_value = line.matches('\t').count() >= key_fields;
                expected += &format!("{line}{}\n", if has_value { "" } else { "\t" });
            }
            let (mut parser, mut batch, mut lines) = (LineParser::new(KeyFields { count: key_fields, separator: "\t".into() }, 100), Batch::default(), Vec::new());
            for chunk in text.as_bytes().chunks(cut) {
                parser.parse(chunk, &mut batch).unwrap();
                lines.extend(to_lines(&batch, false, b"\t"));
            }
            parser.finish(&mut batch);
            lines.extend(to_lines(&batch, false, b"\t"));
            prop_assert_eq!(String::from_utf8(lines).unwrap(), expected);
        }
    }
}
