//! Turns typed records into sort keys and payloads, and back.

use super::entry::{read_integer, read_varint, write_integer, write_varint};
use super::order::{Order, SortField};
use super::sort_key;
use crate::format::batch::{Batch, Column, Field, Kind, Schema, Strings};
use crate::support::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum FieldSource {
    Key(usize),
    /// A tab-separated field of the only key column.
    TextField(usize),
    Value(usize),
}

/// One field of a sort key.
#[derive(Clone, Copy, Debug)]
struct Part {
    source: FieldSource,
    kind: Kind,
    descending: bool,
    numeric: bool,
    /// An ascending string at the very end needs no escaping.
    raw: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub schema: Schema,
    parts: Vec<Part>,
    /// So many leading parts are equal within a group.
    group_parts: usize,
    /// The sort key cannot give the whole key back, so each payload starts with it.
    key_in_payload: bool,
    /// Empty unless the job has `--group-by`.
    pub group_by: Vec<usize>,
    /// Empty for the whole key.
    pub partition_by: Vec<usize>,
}

/// Field `index` of tab-separated text, which is empty if there are too few.
pub(super) fn text_field(text: &[u8], index: usize) -> &[u8] {
    text.split(|byte| *byte == b'\t')
        .nth(index)
        .unwrap_or_default()
}

impl Layout {
    pub(super) fn new(schema: &Schema, order: &Order) -> Result<Self> {
        let has_text_fields = schema.keys == [Kind::Text];
        if !has_text_fields && order.fields_named() > schema.keys.len() {
            let (field, key) = (order.fields_named(), Schema::describe(&schema.keys));
            return Err(Error::data(format!(
                "the mapper's key is {key}, which has no field {field}"
            ))
            .with_help("check the numbers in --sort-by, --group-by and --partition-by"));
        }
        let ascending = |source, kind| Part {
            source,
            kind,
            descending: false,
            numeric: false,
            raw: false,
        };
        let chosen = |field: SortField| {
            let (source, kind) = match has_text_fields {
                true => (FieldSource::TextField(field.index), Kind::Text),
                false => (FieldSource::Key(field.index), schema.keys[field.index]),
            };
            let numeric = field.numeric && matches!(kind, Kind::Text | Kind::Bytes);
            Part {
                descending: field.descending,
                numeric,
                ..ascending(source, kind)
            }
        };
        let holds = |parts: &[Part], index| {
            parts
                .iter()
                .any(|p| p.source == FieldSource::Key(index) && !p.numeric)
        };

        let grouped = order.group_by.iter().map(|&index| SortField {
            index,
            ..SortField::default()
        });
        let mut parts: Vec<_> = match order.sort_by.is_empty() {
            true => grouped.map(chosen).collect(),
            false => order.sort_by.iter().copied().map(chosen).collect(),
        };
        // Texts such as 7 and 007 rank alike, but are different groups, and may be in different partitions.
        let mut grouped_parts = order.group_by.len();
        for index in 0..order.group_by.len() {
            if let Part {
                source,
                kind,
                numeric: true,
                ..
            } = parts[index]
            {
                parts.insert(grouped_parts, ascending(source, kind));
                grouped_parts += 1;
            }
        }
        // Only with both flags do the fields that neither names stay in input order.
        if order.sort_by.is_empty() || order.group_by.is_empty() {
            for (index, kind) in schema.keys.iter().enumerate() {
                if !holds(&parts, index) {
                    parts.push(ascending(FieldSource::Key(index), *kind));
                }
            }
        }
        let group_parts = if order.group_by.is_empty() {
            parts.len()
        } else {
            grouped_parts
        };
        if order.sort_values {
            let values = schema.values.iter().enumerate();
            parts.extend(values.map(|(index, kind)| ascending(FieldSource::Value(index), *kind)));
        }
        if let Some(last) = parts.last_mut() {
            last.raw = matches!(last.kind, Kind::Text | Kind::Bytes) && !last.descending;
        }
        let partition_by = if order.partition_by.is_empty() {
            &order.group_by
        } else {
            &order.partition_by
        };
        Ok(Self {
            schema: schema.clone(),
            key_in_payload: !(0..schema.keys.len()).all(|index| holds(&parts, index)),
            parts,
            group_parts,
            group_by: order.group_by.clone(),
            partition_by: partition_by.clone(),
        })
    }

    /// Whether equal sort keys mean equal keys and the reverse, which combining relies on.
    pub(super) fn can_combine(&self) -> bool {
        !self.key_in_payload
            && !self
                .parts
                .iter()
                .any(|part| matches!(part.source, FieldSource::Value(_)))
    }

    /// The same bytes, grouped by the whole key as a combiner takes them.
    pub(super) fn ungrouped(&self) -> Self {
        Self {
            group_parts: self.parts.len(),
            group_by: Vec::new(),
            ..self.clone()
        }
    }

    pub(super) fn has_text_fields(&self) -> bool {
        self.schema.keys == [Kind::Text]
    }

    pub(super) fn key_in_payload(&self) -> bool {
        self.key_in_payload
    }

    /// The sort key of each record: the key column itself where that will do, else `scratch`.
    pub(super) fn sort_keys<'a>(&self, batch: &'a Batch, scratch: &'a mut Strings) -> &'a Strings {
        if let (
            [
                Part {
                    source: FieldSource::Key(index),
                    raw: true,
                    numeric: false,
                    ..
                },
            ],
            keys,
        ) = (&self.parts[..], &batch.keys)
            && let Column::Text(strings) | Column::Bytes(strings) = &keys[*index]
        {
            return strings;
        }
        scratch.clear();
        let mut rank = Vec::new();
        for row in 0..batch.len {
            for part in &self.parts {
                let mut field = match (part.source, batch.keys.first()) {
                    (FieldSource::Key(index), _) => batch.keys[index].get(row),
                    (FieldSource::Value(index), _) => batch.values[index].get(row),
                    (FieldSource::TextField(index), Some(Column::Text(keys))) => {
                        Field::Text(text_field(keys.get(row), index))
                    }
                    (FieldSource::TextField(_), _) => {
                        unreachable!("only a text key has such fields")
                    }
                };
                if let (true, Field::Text(text) | Field::Bytes(text)) = (part.numeric, field) {
                    sort_key::decimal_rank(text, &mut rank);
                    field = Field::Bytes(&rank);
                }
                match field {
                    Field::Text(bytes) | Field::Bytes(bytes) if part.raw => {
                        scratch.data.extend_from_slice(bytes)
                    }
                    _ => sort_key::encode(field, part.descending, &mut scratch.data),
                }
            }
            scratch.end_item();
        }
        scratch
    }

    /// The start of `sort_key` that all the records of its group share.
    #[inline]
    pub(super) fn group_prefix<'a>(&self, sort_key: &'a [u8]) -> &'a [u8] {
        if self.group_parts == self.parts.len() {
            return sort_key;
        }
        let parts = self.parts[..self.group_parts].iter();
        &sort_key[..parts.fold(0, |at, part| {
            at + sort_key::length(&sort_key[at..], part.kind, part.descending)
        })]
    }

    /// Adds a record's key to `keys`. `position` is at the record's payload in `block`, and is
    /// left at its value.
    #[inline]
    pub(super) fn decode_key(
        &self,
        mut sort_key: &[u8],
        block: &[u8],
        position: &mut usize,
        keys: &mut [Column],
    ) {
        if self.key_in_payload {
            return decode_fields(block, position, keys);
        }
        for part in &self.parts {
            let length = if part.raw {
                sort_key.len()
            } else {
                sort_key::length(sort_key, part.kind, part.descending)
            };
            let (encoded, rest) = sort_key.split_at(length);
            sort_key = rest;
            let (FieldSource::Key(index), false) = (part.source, part.numeric) else {
                continue;
            };
            match &mut keys[index] {
                Column::Text(strings) | Column::Bytes(strings) if part.raw => strings.push(encoded),
                column => sort_key::decode(encoded, part.descending, column),
            }
        }
    }

    /// The types of the key that a reducer is called with.
    pub(super) fn group_kinds(&self) -> Vec<Kind> {
        match self.group_by.is_empty() || self.has_text_fields() {
            true => self.schema.keys.clone(),
            false => self
                .group_by
                .iter()
                .map(|index| self.schema.keys[*index])
                .collect(),
        }
    }

    /// Adds the `--group-by` fields of one of the full `keys` to `out`.
    pub(super) fn push_group_key(&self, keys: &[Column], row: usize, out: &mut [Column]) {
        if let ([Column::Text(keys)], [Column::Text(out)]) = (keys, &mut *out) {
            for index in &self.group_by {
                out.data
                    .extend_from_slice(text_field(keys.get(row), *index));
                out.data.push(b'\t');
            }
            out.data.pop();
            return out.end_item();
        }
        self.group_by
            .iter()
            .zip(out)
            .for_each(|(index, column)| column.push(keys[*index].get(row)));
    }

    #[inline]
    pub(super) fn encode_payload(&self, batch: &Batch, row: usize, out: &mut Vec<u8>) {
        let keys = if self.key_in_payload {
            &batch.keys[..]
        } else {
            &[]
        };
        for column in keys.iter().chain(&batch.values) {
            match column.get(row) {
                Field::Integer(number) => write_integer(number, out),
                Field::Float(number) => out.extend(number.to_le_bytes()),
                Field::Text(bytes) | Field::Bytes(bytes) => {
                    write_varint(bytes.len() as u64, out);
                    out.extend_from_slice(bytes);
                }
            }
        }
    }

    /// Moves `position` past one payload.
    #[inline]
    pub(super) fn skip_payload(&self, bytes: &[u8], position: &mut usize) {
        let keys = if self.key_in_payload {
            &self.schema.keys[..]
        } else {
            &[]
        };
        for kind in keys.iter().chain(&self.schema.values) {
            let number = if *kind == Kind::Float {
                8
            } else {
                read_varint(bytes, position)
            };
            if *kind != Kind::Integer {
                *position += number as usize;
            }
        }
    }
}

/// Adds one item to each of `columns` from the payload at `position`.
#[inline]
pub(super) fn decode_fields(block: &[u8], position: &mut usize, columns: &mut [Column]) {
    for column in columns {
        match column {
            Column::Integers(numbers) => numbers.push(read_integer(block, position)),
            Column::Floats(numbers) => {
                numbers.push(bytemuck::pod_read_unaligned(
                    &block[*position..*position + 8],
                ));
                *position += 8;
            }
            Column::Text(strings) | Column::Bytes(strings) => {
                let length = read_varint(block, position) as usize;
                strings.push(&block[*position..*position + length]);
                *position += length;
            }
        }
    }
}
