//! Drops the rows that a filter does not keep, between a format's reader and the job.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::{mem, slice};

use mrhost_batch::{Batch, Column, DataType, StructField, print};
use mrhost_core::error::{Error, ErrorKind, Position, Result};
use mrhost_core::warnings::ReaderWarnings;

use super::{Predicate, Verdict};
use crate::format::jsonl::Decoder;
use crate::input::row::{BadValue, Decoded, Decoding, RowSpec};
use crate::input::window::Reading;
use crate::input::{FileFormat, FileSplit, RecordReader, Spreading, record};

/// How the filter gets its columns from the rows that a format gives.
#[derive(Clone)]
pub(crate) enum Rows {
    /// A row has the job's columns, which make up this type, and then the filter's own.
    Typed(DataType),
    /// A row is JSON text, from which the columns of `spec` are decoded.
    Json {
        spec: Arc<RowSpec>,
        /// The JSON has a string for each field of CSV.
        has_only_strings: bool,
        reading: Reading,
    },
}

pub(crate) struct Filtered {
    pub format: Arc<dyn FileFormat>,
    pub predicate: Arc<Predicate>,
    pub rows: Rows,
}

impl FileFormat for Filtered {
    fn is_splittable(&self, whole: &FileSplit) -> Result<bool> {
        self.format.is_splittable(whole)
    }

    fn reads_members(&self) -> bool {
        self.format.reads_members()
    }

    fn splits(&self, whole: &FileSplit, split_size: u64) -> Result<Vec<FileSplit>> {
        self.format.splits(whole, split_size)
    }

    fn spreading(&self) -> Spreading {
        self.format.spreading()
    }

    fn record_bytes(&self, split: &FileSplit) -> Result<u64> {
        self.format.record_bytes(split)
    }

    fn columns(&self, whole: &FileSplit) -> Result<Option<Vec<StructField>>> {
        self.format.columns(whole)
    }

    fn may_match(&self, split: &FileSplit) -> Result<bool> {
        self.format.may_match(split)
    }

    fn open(&self, split: &FileSplit) -> Result<Box<dyn RecordReader>> {
        Ok(Box::new(Reader {
            reader: self.format.open(split)?,
            predicate: self.predicate.clone(),
            rows: self.rows.clone(),
            path: split.path.clone(),
            all: Batch::default(),
            kept: Vec::new(),
            faults: VecDeque::new(),
        }))
    }
}

struct Reader {
    reader: Box<dyn RecordReader>,
    predicate: Arc<Predicate>,
    rows: Rows,
    path: PathBuf,
    /// This is the batch as the format gave it.
    all: Batch,
    kept: Vec<usize>,
    /// These rows of the last batch could not be tested. Each is reported before the next batch.
    faults: VecDeque<Error>,
}

impl RecordReader for Reader {
    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        batch.len = 0;
        if let Some(fault) = self.faults.pop_front() {
            return Err(fault);
        } else if !self.reader.read(&mut self.all)? {
            return Ok(false);
        }
        self.test();
        let all = &mut self.all;
        match (&self.rows, &mut all.values[..]) {
            (Rows::Typed(kind), [Column::Tuple(from)]) => {
                batch.reset(&[DataType::Integer], slice::from_ref(kind));
                let [Column::Tuple(to)] = &mut batch.values[..] else {
                    unreachable!("the batch was reset to this type");
                };
                let shown = to.fields.len();
                to.fields.swap_with_slice(&mut from.fields[..shown]);
                batch.keys.swap_with_slice(&mut all.keys);
                (batch.len, to.len) = (all.len, all.len);
            }
            _ => mem::swap(batch, all),
        }
        batch.retain(&self.kept);
        Ok(true)
    }

    /// Every format of rows finds the place in the row's key.
    fn position(&self, batch: &Batch, index: usize) -> Position {
        self.reader.position(batch, index)
    }

    fn progress(&self) -> u64 {
        self.reader.progress()
    }

    fn warnings(&self) -> ReaderWarnings {
        self.reader.warnings()
    }
}

impl Reader {
    /// Sorts the rows into those that are kept, those that are dropped and faults.
    fn test(&mut self) {
        let (all, decoded) = (&self.all, self.rows.decode(&self.all));
        let (fields, bad_values) = match (&decoded, &all.values[..]) {
            (Some((fields, bad_values)), _) => (fields, &bad_values[..]),
            (None, [Column::Tuple(row)]) => (&row.fields, &[][..]),
            _ => unreachable!("a typed row is a tuple"),
        };
        let mut verdicts = self.predicate.test(fields, all.len);
        for (row, _) in bad_values {
            verdicts[*row] = Verdict::Unreadable;
        }
        let rows_with = |wanted| {
            let rows = verdicts.iter().enumerate();
            rows.filter_map(move |(row, verdict)| (*verdict == wanted).then_some(row))
        };
        self.kept.clear();
        self.kept.extend(rows_with(Verdict::Keep));
        for row in rows_with(Verdict::Unreadable) {
            let (position, mut text) = (self.reader.position(all, row), Vec::new());
            print::row(&all.values, row, b"\t", &mut text);
            let bad = bad_values.iter().find(|(bad_row, _)| *bad_row == row);
            self.faults.push_back(match bad {
                Some((_, bad)) => bad.clone().into_error(&self.path, position, &text),
                None => {
                    let why = self.predicate.unreadable(fields, row);
                    let fault = format!("cannot be tested by --where: {why}");
                    record::bad(ErrorKind::Data, &self.path, position, &fault, &text).with_help(
                        "compare the column with text in single quotes, or set such records \
                         aside with --skip-bad-records",
                    )
                }
            });
        }
    }
}

/// The filter's columns, and the rows that have a placeholder in them for a bad value.
type DecodedRows = (Vec<Column>, Vec<(usize, BadValue)>);

impl Rows {
    /// Returns the filter's columns, unless `batch` has them already.
    fn decode(&self, batch: &Batch) -> Option<DecodedRows> {
        let (
            Self::Json {
                spec,
                has_only_strings,
                reading,
            },
            [Column::Text(texts)],
        ) = (self, &batch.values[..])
        else {
            return None;
        };
        let members = spec.members().unwrap_or_default();
        let as_written = members.iter().map(|member| StructField {
            name: member.name.clone(),
            kind: match has_only_strings {
                true => DataType::Text.optional(),
                false => member.kind.clone(),
            },
        });
        let kind = DataType::Struct(as_written.collect());
        let (mut decoder, mut decoding) = (Decoder::new(&kind), Decoding::new(spec, reading));
        let (mut objects, mut bad_values) = (Column::new(&kind), Vec::new());
        fill(&mut objects, batch.len, &mut bad_values, |row, objects| {
            decoding.start_row();
            decoder.push(texts.get(row), objects, &mut decoding)
        });
        let Column::Struct(mut objects) = objects else {
            unreachable!("the column was made with this type");
        };
        for (field, member) in
            (objects.fields.iter_mut().zip(members)).filter(|_| *has_only_strings)
        {
            let strings = mem::replace(field, Column::new(&member.kind));
            let Column::Text(texts) = strings.required() else {
                unreachable!("the column was made with this type");
            };
            fill(field, batch.len, &mut bad_values, |row, field| {
                let (text, spellings) = (texts.get(row), &spec.spellings);
                match spellings.is_null(text, false, field.required()) && field.push_null() {
                    true => Ok(()),
                    false => (spellings.push(text, field.present()))
                        .map_err(|bad| bad.in_field(&member.name)),
                }
            });
        }
        Some((objects.fields, bad_values))
    }
}

fn fill(
    column: &mut Column,
    len: usize,
    bad_values: &mut Vec<(usize, BadValue)>,
    mut push: impl FnMut(usize, &mut Column) -> Decoded,
) {
    for row in 0..len {
        if let Err(bad) = push(row, column) {
            column.truncate(row);
            column.push_placeholder();
            bad_values.push((row, bad));
        }
    }
}
