//! Turns typed records into sort keys and payloads, and back.

use mrhost_batch::{Batch, Column, DataType, Field, Schema, Strings};
use mrhost_core::error::Result;
use mrhost_core::separated::text_field;

use super::order::{SortField, SortOrder, has_text_fields};
use super::sort_key::{self, Reader};
use super::{join, numeric_text, payload};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum FieldSource {
    Key(usize),
    /// It is a field of the only key column, which is text.
    TextField(usize),
    Value(usize),
    /// It is the number of the join's side that the record is from.
    Side,
}

/// One field of a sort key.
#[derive(Clone, Debug)]
struct Part {
    source: FieldSource,
    kind: DataType,
    descending: bool,
    numeric: bool,
    /// It is ascending and ends the sort key, and so has a shorter encoding.
    is_last: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub schema: Schema,
    parts: Vec<Part>,
    /// So many leading parts are equal within a group.
    group_parts: usize,
    /// The sort key cannot give the whole key back, so each payload starts with it.
    key_in_payload: bool,
    /// This is empty unless the job has `--group-by`.
    pub group_by: Vec<usize>,
    /// These fields choose the partition. An empty list means the whole key.
    pub partition_by: Vec<usize>,
    /// This separator stands between the fields of a text key.
    pub separator: Vec<u8>,
}

impl Layout {
    pub(crate) fn new(schema: &Schema, order: &SortOrder) -> Result<Self> {
        // A key or a value of no fields sorts as one null, since later ones may have a field.
        let or_null = |kinds: &[DataType]| match kinds {
            [] => vec![DataType::Unknown],
            _ => kinds.to_vec(),
        };
        let keys = or_null(&schema.keys);
        order.check_key(&keys)?;
        let has_text_fields = has_text_fields(&keys);
        let ascending = |source, kind| Part {
            source,
            kind,
            descending: false,
            numeric: false,
            is_last: false,
        };
        let chosen = |field: SortField| {
            let (source, kind) = match has_text_fields {
                true => (FieldSource::TextField(field.index), DataType::Text),
                false => (FieldSource::Key(field.index), keys[field.index].clone()),
            };
            let numeric =
                field.numeric && matches!(kind.required(), DataType::Text | DataType::Bytes);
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
        // Texts such as 7 and 007 rank alike, but are different groups, and may be in different
        // partitions.
        let mut grouped_parts = order.group_by.len();
        for index in 0..order.group_by.len() {
            if let Part {
                source,
                kind,
                numeric: true,
                ..
            } = parts[index].clone()
            {
                parts.insert(grouped_parts, ascending(source, kind));
                grouped_parts += 1;
            }
        }
        // The key's other fields break ties, unless both --sort-by and --group-by are given.
        if order.sort_by.is_empty() || order.group_by.is_empty() {
            for (index, kind) in keys.into_iter().enumerate() {
                if !holds(&parts, index) {
                    parts.push(ascending(FieldSource::Key(index), kind));
                }
            }
        }
        let group_parts = if order.group_by.is_empty() {
            parts.len()
        } else {
            grouped_parts
        };
        if order.sort_values {
            let values = or_null(&schema.values).into_iter().enumerate();
            parts.extend(values.map(|(index, kind)| ascending(FieldSource::Value(index), kind)));
        }
        // A join's sides come in turn. Where only the group's fields sort, input order does that.
        if !order.sides.is_empty() && parts.len() > group_parts {
            parts.insert(group_parts, ascending(FieldSource::Side, DataType::Integer));
        }
        if let Some(last) = parts.last_mut() {
            last.is_last = !last.descending;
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
            separator: order.separator.as_deref().unwrap_or("\t").into(),
        })
    }

    /// Whether equal sort keys mean equal keys and the reverse, which combining relies on.
    pub(crate) fn can_combine(&self) -> bool {
        let is_value = |part: &Part| matches!(part.source, FieldSource::Value(_));
        !self.key_in_payload && (self.schema.values.is_empty() || !self.parts.iter().any(is_value))
    }

    /// Returns a layout of the same bytes that groups by the whole key, as a combiner needs.
    pub(crate) fn ungrouped(&self) -> Self {
        Self {
            group_parts: self.parts.len(),
            group_by: Vec::new(),
            ..self.clone()
        }
    }

    /// Whether a join's records have the same bytes in this layout as in the `wide` one.
    pub(crate) fn has_same_sides(&self, wide: &Self) -> bool {
        let (own, wide) = (&self.schema, &wide.schema);
        let is_same_key = |(own, wide): (&DataType, &DataType)| {
            own == wide || (!self.key_in_payload && own == wide.required())
        };
        own.keys.len() == wide.keys.len()
            && own.keys.iter().zip(&wide.keys).all(is_same_key)
            && (own.values.iter().zip(&wide.values))
                .all(|(own, wide)| own == wide || join::is_unseen(own))
    }

    fn has_text_fields(&self) -> bool {
        self.schema.keys.is_empty() || has_text_fields(&self.schema.keys)
    }

    pub(crate) fn key_in_payload(&self) -> bool {
        self.key_in_payload
    }

    /// Returns each record's sort key: the key column itself where that will do, else `scratch`.
    pub(crate) fn sort_keys<'a>(&self, batch: &'a Batch, scratch: &'a mut Strings) -> &'a Strings {
        if let ([part], [Column::Text(strings) | Column::Bytes(strings)]) =
            (&self.parts[..], &batch.keys[..])
            && (part.source, part.is_last, part.numeric) == (FieldSource::Key(0), true, false)
        {
            if sort_key::need_no_encoding(strings) {
                return strings;
            }
            // Text with empty lines is common enough for a loop of its own.
            scratch.clear();
            for key in strings.iter() {
                sort_key::encode_last(Field::Bytes(key), &mut scratch.data);
                scratch.end_item();
            }
            return scratch;
        }
        scratch.clear();
        let mut rank = Vec::new();
        for row in 0..batch.len {
            for part in &self.parts {
                let column = match part.source {
                    FieldSource::Key(index) => batch.keys.get(index),
                    FieldSource::Value(index) => batch.values.get(index),
                    FieldSource::TextField(_) => batch.keys.first(),
                    FieldSource::Side => None,
                };
                let mut field = match column {
                    Some(column) => column.get(row),
                    None if part.source == FieldSource::Side => {
                        Field::Integer(join::side_of(&batch.values, row) as i64)
                    }
                    None => Field::Null,
                };
                if let (FieldSource::TextField(index), Field::Text(text)) = (part.source, field) {
                    field = Field::Text(text_field(text, &self.separator, index));
                }
                if let (true, Field::Text(text) | Field::Bytes(text)) = (part.numeric, field) {
                    numeric_text::decimal_rank(text, &mut rank);
                    field = Field::Bytes(&rank);
                }
                match part.is_last {
                    true => sort_key::encode_last(field, &mut scratch.data),
                    false => sort_key::encode(field, part.descending, &mut scratch.data),
                }
            }
            scratch.end_item();
        }
        scratch
    }

    /// Returns the start of `sort_key` that all the records of its group share.
    #[inline]
    pub(crate) fn group_prefix<'a>(&self, sort_key: &'a [u8]) -> &'a [u8] {
        if self.group_parts == self.parts.len() {
            return sort_key;
        }
        let rest = self.parts[..self.group_parts]
            .iter()
            .fold(sort_key, |rest, part| {
                let mut reader = Reader::new(rest, part.descending);
                reader.skip(&part.kind);
                reader.rest
            });
        &sort_key[..sort_key.len() - rest.len()]
    }

    /// Adds a record's key to `keys`. `position` is at the record's payload in `block`, and is
    /// left at its value.
    #[inline]
    pub(crate) fn decode_key(
        &self,
        mut sort_key: &[u8],
        block: &[u8],
        position: &mut usize,
        keys: &mut [Column],
    ) {
        if self.key_in_payload {
            return payload::decode_fields(block, position, keys);
        }
        for part in &self.parts {
            let column = match part.source {
                FieldSource::Key(index) if !part.numeric => keys.get_mut(index),
                _ => None,
            };
            let mut reader = Reader::new(sort_key, part.descending);
            match (column, part.is_last) {
                (Some(column), true) => sort_key::decode_last(sort_key, column),
                (Some(column), false) => reader.decode(column),
                (None, true) => {}
                (None, false) => reader.skip(&part.kind),
            }
            sort_key = reader.rest;
        }
    }

    /// Returns the types of the key that a reducer is called with.
    pub(crate) fn group_kinds(&self) -> Vec<DataType> {
        match self.group_by.is_empty() || self.has_text_fields() {
            true => self.schema.keys.clone(),
            false => self
                .group_by
                .iter()
                .map(|index| self.schema.keys[*index].clone())
                .collect(),
        }
    }

    /// Adds the `--group-by` fields of one of the full `keys` to `out`.
    pub(crate) fn push_group_key(&self, keys: &[Column], row: usize, out: &mut [Column]) {
        if !self.has_text_fields() {
            let pairs = self.group_by.iter().zip(out);
            return pairs.for_each(|(index, column)| column.push(keys[*index].get(row)));
        }
        let ([key], [out]) = (keys, out) else { return };
        let Field::Text(text) = key.get(row) else {
            return out.push_placeholder();
        };
        if let Column::Text(out) = out.present() {
            for index in &self.group_by {
                out.data
                    .extend_from_slice(text_field(text, &self.separator, *index));
                out.data.extend_from_slice(&self.separator);
            }
            out.data.truncate(out.data.len() - self.separator.len());
            out.end_item();
        }
    }

    #[inline]
    pub(crate) fn encode_payload(&self, batch: &Batch, row: usize, out: &mut Vec<u8>) {
        let keys = if self.key_in_payload {
            &batch.keys[..]
        } else {
            &[]
        };
        for column in keys.iter().chain(&batch.values) {
            payload::encode(column, row, out);
        }
    }

    /// Moves `position` past one payload.
    #[inline]
    pub(crate) fn skip_payload(&self, bytes: &[u8], position: &mut usize) {
        let keys = if self.key_in_payload {
            &self.schema.keys[..]
        } else {
            &[]
        };
        for kind in keys.iter().chain(&self.schema.values) {
            payload::skip(kind, bytes, position);
        }
    }
}
