//! Reads rows into the columns of `--input-schema`, a column at a time.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use mrhost_batch::{Column, DataType, StructField};
use mrhost_core::error::{Error, Position};
use mrhost_core::warnings::Warning;
use parquet::schema::types::SchemaDescriptor;

use super::chunk::ChunkReader;
use super::column::{self, Cursor};
use super::damage::{Outcome, ours};
use super::file::{Footer, OpenGroup};
use super::nested::{self, Fault, ValueReader};
use super::shape::{self, Row, Shape};
use super::{Rows, scalar};
use crate::input::json::{self, Json};
use crate::input::row::{self, BadValue, Decoding, Matching, Origin, RowSpec};
use crate::input::window::Reading;

/// Returns the columns that `--input-schema auto` finds.
pub(super) fn members(schema: &SchemaDescriptor, int96: &DataType) -> Outcome<Vec<StructField>> {
    let fields = schema.root_schema().get_fields().iter();
    let members = fields
        .zip(shape::leaves_of_fields(schema))
        .map(|(field, leaves)| {
            let of_leaf =
                |leaf: usize| scalar::kind(schema.column(leaves[leaf]).self_type(), int96);
            Ok(StructField {
                name: field.name().into(),
                kind: Shape::of_field(field)?.kind(&of_leaf),
            })
        });
    members.collect()
}

pub(super) struct TypedRows {
    fields: Vec<FieldReader>,
    decoding: Decoding,
    /// Spark may read the dates in these decoded rows differently.
    doubts: BTreeMap<u64, &'static Warning>,
}

struct FieldReader {
    name: String,
    values: FieldValues,
    /// The first `taken` of these decoded rows are in batches. A bad value has a placeholder.
    decoded: Column,
    taken: usize,
    /// Each bad value comes with its row's number and its JSON.
    bad_values: VecDeque<(u64, BadValue, Vec<u8>)>,
}

enum FieldValues {
    Constant(Column),
    Stored(Box<StoredField>),
}

struct StoredField {
    shape: Shape,
    /// This holds the file's column for each leaf of `shape`.
    leaves: Vec<usize>,
    matching: Matching,
    /// In the current group, either this reads the field or the cursors do.
    fast: Option<ChunkReader>,
    cursors: Vec<Cursor>,
}

impl TypedRows {
    pub(super) fn new(
        footer: &Footer,
        path: &Path,
        spec: &Arc<RowSpec>,
        reading: &Reading,
    ) -> Outcome<Self> {
        let own = footer.schema().root_schema().get_fields();
        let names: Vec<_> = own.iter().map(|field| field.name()).collect();
        let origins = spec.origins(&names, path, None).map_err(ours)?;
        let leaves = shape::leaves_of_fields(footer.schema());
        let field = |(member, origin): (&StructField, Origin)| {
            let values = match origin {
                Origin::Constant(column) => FieldValues::Constant(column),
                Origin::File(index) => {
                    footer.check_readable(&leaves[index])?;
                    FieldValues::Stored(Box::new(StoredField {
                        shape: Shape::of_field(&own[index])?,
                        leaves: leaves[index].clone(),
                        matching: Matching::default(),
                        fast: None,
                        cursors: Vec::new(),
                    }))
                }
            };
            Ok(FieldReader {
                name: member.name.clone(),
                values,
                decoded: Column::new(&member.kind),
                taken: 0,
                bad_values: VecDeque::new(),
            })
        };
        let fields = spec.members().unwrap_or_default().iter().zip(origins);
        Ok(Self {
            fields: fields.map(field).collect::<Outcome<_>>()?,
            decoding: Decoding::new(spec, reading),
            doubts: BTreeMap::new(),
        })
    }

    fn stored(&mut self) -> impl Iterator<Item = &mut StoredField> {
        self.fields
            .iter_mut()
            .filter_map(|field| match &mut field.values {
                FieldValues::Stored(stored) => Some(&mut **stored),
                FieldValues::Constant(_) => None,
            })
    }

    /// Adds the rows up to the next bad one. If that comes first, it returns its error.
    pub(super) fn fill(
        &mut self,
        rows: &mut Rows,
        keys: &mut Vec<i64>,
        columns: &mut [Column],
    ) -> Outcome {
        if rows.numbers.is_empty() {
            self.stored().try_for_each(StoredField::finish)?;
            if !rows.next_group() {
                return Ok(());
            }
            self.stored()
                .try_for_each(|column| column.start(rows.group()))?;
        }
        // A column of long values decodes fewer rows at a time. All columns meet at a step's end.
        let (first, step) = (rows.numbers.start, self.decoding.batch_rows as u64);
        let step_end = first + step - (first - rows.group().group.rows.start) % step;
        let numbers = first..step_end.min(rows.numbers.end);
        let mut count = usize::MAX;
        for field in &mut self.fields {
            if field.taken == field.decoded.len() {
                field.decode(
                    rows.group(),
                    numbers.clone(),
                    &mut self.decoding,
                    &mut self.doubts,
                )?;
            }
            let to_bad = field.bad_values.front().map(|bad| (bad.0 - first) as usize);
            count = count.min(to_bad.unwrap_or(field.decoded.len() - field.taken));
        }
        rows.advance(count.max(1));
        while let Some(doubt) = self
            .doubts
            .first_entry()
            .filter(|entry| *entry.key() < rows.numbers.start)
        {
            let (number, warning) = doubt.remove_entry();
            rows.warnings.add(warning, Position::Row(number));
        }
        if count == 0 {
            return Err(ours(self.refuse_row(&rows.chunks.whole.path, first)));
        }
        keys.extend(first as i64..first as i64 + count as i64);
        for (field, column) in self.fields.iter_mut().zip(columns) {
            if count == field.decoded.len() {
                mem::swap(column, &mut field.decoded);
            } else {
                column.extend(&field.decoded, field.taken..field.taken + count);
                field.taken += count;
            }
        }
        Ok(())
    }

    /// Takes the next row, which is bad, and returns its error.
    fn refuse_row(&mut self, path: &Path, number: u64) -> Error {
        let (mut record, mut first_bad) = (Vec::new(), None);
        for field in &mut self.fields {
            record.push(if record.is_empty() { b'{' } else { b',' });
            record.extend(json::label(&field.name));
            match field.bad_values.pop_front_if(|bad| bad.0 == number) {
                Some((_, bad, json)) => {
                    record.extend(json);
                    first_bad.get_or_insert(bad.in_field(&field.name));
                }
                None => mrhost_batch::json::field(field.decoded.get(field.taken), &mut record),
            }
            field.taken += 1;
        }
        record.push(b'}');
        let bad = first_bad.expect("one of the values is bad");
        bad.into_error(path, Position::Row(number), &record)
    }
}

impl FieldReader {
    /// Replaces the decoded rows with `numbers`, or with at least the first of them.
    fn decode(
        &mut self,
        group: OpenGroup<'_>,
        numbers: Range<u64>,
        decoding: &mut Decoding,
        doubts: &mut BTreeMap<u64, &'static Warning>,
    ) -> Outcome {
        let (column, count) = (&mut self.decoded, (numbers.end - numbers.start) as usize);
        column.clear();
        self.taken = 0;
        let stored = match &mut self.values {
            FieldValues::Stored(stored) => &mut **stored,
            FieldValues::Constant(constant) => {
                row::pad(column, constant, count);
                return Ok(());
            }
        };
        if let Some(fast) = &mut stored.fast {
            if fast.read(count, column, decoding)? {
                return Ok(());
            }
            column.clear();
            stored.use_cursors(group, numbers.start)?;
        }
        let (max_length, may_be_legacy) = (
            group.reading.max_record_size,
            group.footer.calendar.may_be_legacy(),
        );
        decoding.start_batch();
        for (index, number) in numbers.enumerate() {
            let cursors = &mut stored.cursors[..];
            cursors.iter_mut().try_for_each(Cursor::start_row)?;
            decoding.start_row();
            let mut reader = ValueReader {
                cursors,
                decoding,
                max_length,
            };
            match reader.read(&stored.shape, column, &mut stored.matching) {
                Ok(()) => {}
                Err(Fault::Damage(error)) => return Err(error),
                Err(Fault::Value(bad)) => {
                    column.truncate(index);
                    column.push_placeholder();
                    let json = stored.reread_as_json(max_length)?;
                    decoding.count(json.len());
                    self.bad_values.push_back((number, bad, json));
                }
            }
            if may_be_legacy && let Some(warning) = column::take_doubt(&mut stored.cursors) {
                doubts.entry(number).or_insert(warning);
            }
            if !decoding.has_room(0) {
                break;
            }
        }
        Ok(())
    }
}

impl StoredField {
    fn start(&mut self, group: OpenGroup<'_>) -> Outcome {
        let (leaf, footer) = (self.leaves[0], group.footer);
        let column = footer.schema().column(leaf);
        if ChunkReader::can_read(&column) && footer.rebase(&column).is_none() {
            let (pages, max_length) = (Box::new(group.pages(leaf)?), group.reading.max_record_size);
            self.fast = Some(ChunkReader::new(pages, &column, max_length));
            return Ok(());
        }
        self.use_cursors(group, group.group.rows.start)
    }

    /// Goes on at row `number` with the library's reader.
    fn use_cursors(&mut self, group: OpenGroup<'_>, number: u64) -> Outcome {
        (self.fast, self.cursors) = (None, group.cursors(&self.leaves)?);
        (group.group.rows.start..number).try_for_each(|_| {
            self.cursors.iter_mut().try_for_each(Cursor::start_row)?;
            nested::skip(&self.shape, &mut self.cursors)
        })
    }

    fn finish(&mut self) -> Outcome {
        self.fast
            .take()
            .map_or(Ok(()), |mut column| column.finish())?;
        self.cursors
            .drain(..)
            .try_for_each(|mut cursor| cursor.finish())
    }

    fn reread_as_json(&mut self, limit: usize) -> Outcome<Vec<u8>> {
        self.cursors.iter_mut().for_each(Cursor::restart_row);
        let mut text = Vec::new();
        self.shape.write(&mut Row {
            cursors: &mut self.cursors,
            json: Json::new(&mut text, limit),
            fault: None,
        })?;
        Ok(text)
    }
}
