//! Writes the scalar columns inside a column, with the levels that say where their values belong.

use std::ops::Range;

use mrhost_batch::{Column, DataType, Field};
use parquet::column::writer::{ColumnWriter, ColumnWriterImpl};
use parquet::data_type::{ByteArray, DataType as Physical};
use parquet::errors::Result;

/// Records are copied for the encoder this many at a time.
const RECORDS_AT_ONCE: usize = 1024;

/// What lies between a record and a scalar column.
#[derive(Clone, Copy)]
enum Level<'a> {
    /// The file allows null here. The column itself may have none.
    Optional(&'a Column),
    /// A list or a map repeats here, and each row's items end at these offsets.
    Repeated(&'a [u32]),
}

pub(super) struct Leaf<'a> {
    levels: Vec<Level<'a>>,
    values: &'a Column,
}

/// One entry of a Parquet column: a value, a null or an empty list.
#[derive(Clone, Copy)]
struct Entry {
    /// This is a row of the column that the walk has reached, or `None` below a null or empty list.
    row: Option<u32>,
    definition: i16,
    repetition: i16,
}

/// Returns the leaves of `column`, which the file declares as `kind`, in the file's order.
pub(super) fn leaves<'a>(column: &'a Column, kind: &DataType) -> Vec<Leaf<'a>> {
    let values = column.required();
    let (repeated, children): (_, Vec<_>) = match values {
        Column::List(list) => (Some(&list.ends), vec![&list.items]),
        Column::Map(map) => (Some(&map.ends), vec![&map.keys, &map.values]),
        Column::Struct(it) | Column::Tuple(it) => (None, it.fields.iter().collect()),
        _ => (None, Vec::new()),
    };
    let optional = kind.is_optional().then_some(Level::Optional(column));
    let own = optional
        .into_iter()
        .chain(repeated.map(|ends| Level::Repeated(ends)));
    if children.is_empty() {
        let levels = own.collect();
        return vec![Leaf { levels, values }];
    }
    let below =
        (children.into_iter().zip(kind.children())).flat_map(|(child, kind)| leaves(child, kind));
    let lower = |leaf: Leaf<'a>| Leaf {
        levels: own.clone().chain(leaf.levels).collect(),
        values: leaf.values,
    };
    below.map(lower).collect()
}

impl Leaf<'_> {
    pub(super) fn write(&self, records: usize, writer: &mut ColumnWriter<'_>) -> Result<()> {
        match (writer, self.values, &self.levels[..]) {
            (ColumnWriter::Int64ColumnWriter(writer), Column::Integers(numbers), []) => {
                writer.write_batch(numbers, None, None).map(drop)
            }
            (ColumnWriter::DoubleColumnWriter(writer), Column::Floats(numbers), []) => {
                writer.write_batch(numbers, None, None).map(drop)
            }
            (writer, ..) => (0..records).step_by(RECORDS_AT_ONCE).try_for_each(|start| {
                self.write_entries(
                    &self.entries(start..records.min(start + RECORDS_AT_ONCE)),
                    writer,
                )
            }),
        }
    }

    fn entries(&self, records: Range<usize>) -> Vec<Entry> {
        let entry = |row| Entry {
            row: Some(row as u32),
            definition: 0,
            repetition: 0,
        };
        let (mut entries, mut depth): (Vec<_>, _) = (records.map(entry).collect(), 0);
        for level in &self.levels {
            match level {
                Level::Optional(column) => {
                    for entry in &mut entries {
                        entry.row = entry.row.filter(|row| !column.is_null(*row as usize));
                        entry.definition += i16::from(entry.row.is_some());
                    }
                }
                Level::Repeated(ends) => {
                    depth += 1;
                    entries = expand(&entries, ends, depth);
                }
            }
        }
        entries
    }

    fn write_entries(&self, entries: &[Entry], writer: &mut ColumnWriter<'_>) -> Result<()> {
        let rows = entries.iter().filter_map(|entry| Some(entry.row? as usize));
        let whole_number = |row| match self.values.get(row) {
            Field::Integer(number) | Field::Timestamp(number) | Field::TimestampTz(number) => {
                number
            }
            Field::Date(days) => days.into(),
            Field::Decimal(units, _) => units as i64,
            _ => 0,
        };
        match (writer, self.values) {
            (ColumnWriter::ByteArrayColumnWriter(writer), Column::Text(it) | Column::Bytes(it)) => {
                // One buffer that all the strings share costs less than one for each.
                let start = rows.clone().next().map_or(0, |row| it.start(row));
                let end = rows.clone().next_back().map_or(0, |row| it.start(row + 1));
                let data = bytes::Bytes::copy_from_slice(&it.data[start..end]);
                let item = |row| data.slice(it.start(row) - start..it.start(row + 1) - start);
                self.put(writer, entries, rows.map(item).map(ByteArray::from))
            }
            (ColumnWriter::ByteArrayColumnWriter(writer), _) => {
                self.put(writer, entries, [].into_iter())
            }
            (ColumnWriter::DoubleColumnWriter(writer), Column::Floats(numbers)) => {
                self.put(writer, entries, rows.map(|row| numbers[row]))
            }
            (ColumnWriter::BoolColumnWriter(writer), Column::Bools(truths)) => {
                self.put(writer, entries, rows.map(|row| truths[row]))
            }
            (ColumnWriter::Int64ColumnWriter(writer), _) => {
                self.put(writer, entries, rows.map(whole_number))
            }
            (ColumnWriter::Int32ColumnWriter(writer), _) => {
                self.put(writer, entries, rows.map(|row| whole_number(row) as i32))
            }
            (ColumnWriter::FixedLenByteArrayColumnWriter(writer), Column::Decimals(_, units)) => {
                self.put(
                    writer,
                    entries,
                    rows.map(|row| units[row].to_be_bytes().to_vec().into()),
                )
            }
            _ => unreachable!("the file's schema was made from these columns"),
        }
    }

    fn put<T: Physical>(
        &self,
        writer: &mut ColumnWriterImpl<'_, T>,
        entries: &[Entry],
        values: impl Iterator<Item = T::T>,
    ) -> Result<()> {
        let levels = |level: fn(&Entry) -> i16| entries.iter().map(level).collect::<Vec<_>>();
        let is_repeated = self
            .levels
            .iter()
            .any(|level| matches!(level, Level::Repeated(_)));
        let definitions = (!self.levels.is_empty()).then(|| levels(|levels| levels.definition));
        let repetitions = is_repeated.then(|| levels(|levels| levels.repetition));
        let values: Vec<_> = values.collect();
        writer
            .write_batch(&values, definitions.as_deref(), repetitions.as_deref())
            .map(drop)
    }
}

/// Returns an entry for each item of the lists at `entries`, which are `depth` lists deep.
fn expand(entries: &[Entry], ends: &[u32], depth: i16) -> Vec<Entry> {
    let mut expanded = Vec::with_capacity(entries.len());
    for &entry in entries {
        let items = entry.row.map_or(0..0, |row| {
            let start = row.checked_sub(1).map_or(0, |last| ends[last as usize]);
            start..ends[row as usize]
        });
        if items.is_empty() {
            expanded.push(Entry { row: None, ..entry });
        }
        let first = items.start;
        expanded.extend(items.map(|item| Entry {
            row: Some(item),
            definition: entry.definition + 1,
            repetition: if item == first {
                entry.repetition
            } else {
                depth
            },
        }));
    }
    expanded
}
