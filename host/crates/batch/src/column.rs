//! One field of every record in a batch.

use std::ops::Range;

use super::strings::span;
use super::{DataType, DecimalType, Field, List, Map, Optional, Presence, Strings, Struct};

/// One field of each record in a [`Batch`](super::Batch). Only `Optional` and `Unknown` hold nulls.
#[derive(Clone, Debug, PartialEq)]
#[repr(u8)] // A plain tag is quicker to match on than one packed into a vector's capacity.
pub enum Column {
    Text(Strings),
    Bytes(Strings),
    Integers(Vec<i64>),
    Floats(Vec<f64>),
    /// The column holds this many nulls, of no known type.
    Unknown(usize),
    Bools(Vec<bool>),
    /// Each date is within [`calendar::DAYS`](super::calendar::DAYS).
    Dates(Vec<i32>),
    /// Each time, with or without a zone, is within [`calendar::MICROS`](super::calendar::MICROS).
    Timestamps(Vec<i64>),
    TimestampsTz(Vec<i64>),
    /// The type [holds](DecimalType::holds) each number.
    Decimals(DecimalType, Vec<i128>),
    List(Box<List>),
    Map(Box<Map>),
    Struct(Struct),
    Tuple(Struct),
    Optional(Box<Optional>),
}

/// A `match` on a column whose first arm serves every variant that is a plain vector.
macro_rules! match_vectors {
    ($column:expr, $items:ident => $body:expr, $($arms:tt)*) => {
        match $column {
            Column::Integers($items) | Column::Timestamps($items) | Column::TimestampsTz($items) => $body,
            Column::Floats($items) => $body,
            Column::Bools($items) => $body,
            Column::Dates($items) => $body,
            Column::Decimals(_, $items) => $body,
            $($arms)*
        }
    };
}

impl Column {
    pub fn new(kind: &DataType) -> Self {
        match kind {
            DataType::Text => Self::Text(Strings::default()),
            DataType::Bytes => Self::Bytes(Strings::default()),
            DataType::Integer => Self::Integers(Vec::new()),
            DataType::Float => Self::Floats(Vec::new()),
            DataType::Unknown => Self::Unknown(0),
            DataType::Bool => Self::Bools(Vec::new()),
            DataType::Date => Self::Dates(Vec::new()),
            DataType::Timestamp => Self::Timestamps(Vec::new()),
            DataType::TimestampTz => Self::TimestampsTz(Vec::new()),
            DataType::Decimal(decimal) => Self::Decimals(*decimal, Vec::new()),
            DataType::List(item) => Self::List(Box::new(List {
                ends: Vec::new(),
                items: Self::new(item),
            })),
            DataType::Map(key, value) => Self::Map(Box::new(Map {
                ends: Vec::new(),
                keys: Self::new(key),
                values: Self::new(value),
            })),
            DataType::Struct(members) => Self::Struct(Struct::new(members)),
            DataType::Tuple(members) => Self::Tuple(Struct::new(members)),
            DataType::Optional(kind) => Self::new(kind).into_optional(),
        }
    }

    /// Returns the same items, in a column that could also hold nulls.
    pub fn into_optional(self) -> Self {
        let presence = match self {
            Self::Optional(_) => return self,
            Self::Unknown(len) => vec![Presence::Null; len],
            _ => vec![Presence::Value; self.len()],
        };
        let values = self;
        Self::Optional(Box::new(Optional { presence, values }))
    }

    pub fn kind(&self) -> DataType {
        match self {
            Self::Text(_) => DataType::Text,
            Self::Bytes(_) => DataType::Bytes,
            Self::Integers(_) => DataType::Integer,
            Self::Floats(_) => DataType::Float,
            Self::Unknown(_) => DataType::Unknown,
            Self::Bools(_) => DataType::Bool,
            Self::Dates(_) => DataType::Date,
            Self::Timestamps(_) => DataType::Timestamp,
            Self::TimestampsTz(_) => DataType::TimestampTz,
            Self::Decimals(decimal, _) => DataType::Decimal(*decimal),
            Self::List(list) => DataType::List(list.items.kind().into()),
            Self::Map(map) => DataType::Map(map.keys.kind().into(), map.values.kind().into()),
            Self::Struct(fields) => DataType::Struct(fields.members()),
            Self::Tuple(fields) => DataType::Tuple(fields.members()),
            Self::Optional(optional) => optional.values.kind().optional(),
        }
    }

    /// Whether the column has the type `kind`. It compares without allocating.
    pub fn has_kind(&self, kind: &DataType) -> bool {
        match (self, kind) {
            (Self::List(list), DataType::List(item)) => list.items.has_kind(item),
            (Self::Map(map), DataType::Map(key, value)) => {
                map.keys.has_kind(key) && map.values.has_kind(value)
            }
            (Self::Struct(fields), DataType::Struct(members))
            | (Self::Tuple(fields), DataType::Tuple(members)) => fields.has_members(members),
            (Self::Optional(optional), DataType::Optional(kind)) => optional.values.has_kind(kind),
            _ => self.kind() == *kind,
        }
    }

    /// Returns the column that holds the values, with a placeholder for each null.
    #[inline]
    pub fn required(&self) -> &Self {
        match self {
            Self::Optional(optional) => &optional.values,
            _ => self,
        }
    }

    #[inline]
    pub fn presence(&self, row: usize) -> Presence {
        match self {
            Self::Optional(optional) => optional.presence[row],
            Self::Unknown(_) => Presence::Null,
            _ => Presence::Value,
        }
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.presence(row) != Presence::Value
    }

    /// Returns the item at `row`. Panics if there is none.
    #[inline]
    pub fn get(&self, row: usize) -> Field<'_> {
        match self {
            Self::Text(strings) => Field::Text(strings.get(row)),
            Self::Bytes(strings) => Field::Bytes(strings.get(row)),
            Self::Integers(numbers) => Field::Integer(numbers[row]),
            Self::Floats(numbers) => Field::Float(numbers[row]),
            _ => self.get_other(row),
        }
    }

    fn get_other(&self, row: usize) -> Field<'_> {
        match self {
            Self::Bools(truths) => Field::Bool(truths[row]),
            Self::Dates(days) => Field::Date(days[row]),
            Self::Timestamps(micros) => Field::Timestamp(micros[row]),
            Self::TimestampsTz(micros) => Field::TimestampTz(micros[row]),
            Self::Decimals(decimal, units) => Field::Decimal(units[row], decimal.scale),
            Self::List(list) => Field::List(list, row),
            Self::Map(map) => Field::Map(map, row),
            Self::Struct(fields) => Field::Struct(fields, row),
            Self::Tuple(fields) => Field::Tuple(fields, row),
            _ if self.is_null(row) => Field::Null,
            _ => self.required().get(row),
        }
    }

    /// Adds an item. Panics if it has another type than the column.
    #[inline]
    pub fn push(&mut self, field: Field<'_>) {
        match (self, field) {
            (Self::Text(strings), Field::Text(bytes))
            | (Self::Bytes(strings), Field::Bytes(bytes)) => strings.push(bytes),
            (Self::Integers(numbers), Field::Integer(number)) => numbers.push(number),
            (Self::Floats(numbers), Field::Float(number)) => numbers.push(number),
            (column, field) => column.push_other(field),
        }
    }

    fn push_other(&mut self, field: Field<'_>) {
        match (self, field) {
            (column @ (Self::Optional(_) | Self::Unknown(_)), Field::Null) => {
                column.push_placeholder();
            }
            (column @ Self::Optional(_), _) => column.present().push(field),
            (Self::Bools(truths), Field::Bool(truth)) => truths.push(truth),
            (Self::Dates(dates), Field::Date(days)) => dates.push(days),
            (Self::Timestamps(times), Field::Timestamp(micros))
            | (Self::TimestampsTz(times), Field::TimestampTz(micros)) => times.push(micros),
            (Self::Decimals(decimal, numbers), Field::Decimal(units, scale))
                if scale == decimal.scale =>
            {
                numbers.push(units);
            }
            (Self::List(to), Field::List(from, row)) => to.extend(from, row..row + 1),
            (Self::Map(to), Field::Map(from, row)) => to.extend(from, row..row + 1),
            (Self::Struct(to), Field::Struct(from, row))
            | (Self::Tuple(to), Field::Tuple(from, row)) => to.extend(from, row..row + 1),
            (column, field) => panic!("{field:?} pushed to a {} column", column.kind()),
        }
    }

    /// Adds an item of a column of the same type.
    #[inline]
    pub fn push_from(&mut self, from: &Self, row: usize) {
        match from.presence(row) {
            Presence::Absent => self.extend(from, row..row + 1),
            _ => self.push(from.get(row)),
        }
    }

    /// Notes that the next item is not null, and returns the column to add it to.
    #[inline]
    pub fn present(&mut self) -> &mut Self {
        match self {
            Self::Optional(optional) => {
                optional.presence.push(Presence::Value);
                &mut optional.values
            }
            _ => self,
        }
    }

    /// Adds a null, or returns false if the column cannot hold one.
    #[inline]
    pub fn push_null(&mut self) -> bool {
        self.push_missing(Presence::Null)
    }

    /// Adds a null or an absent field, as [`Self::push_null`] adds a null.
    pub fn push_missing(&mut self, presence: Presence) -> bool {
        match self {
            Self::Optional(optional) => {
                optional.presence.push(presence);
                optional.values.push_placeholder();
            }
            Self::Unknown(len) => *len += 1,
            _ => return false,
        }
        true
    }

    /// Adds null, zero or an empty item.
    pub fn push_placeholder(&mut self) {
        match_vectors!(self, items => items.push(Default::default()),
            Self::Text(strings) | Self::Bytes(strings) => strings.end_item(),
            Self::List(list) => list.end_item(),
            Self::Map(map) => map.end_item(),
            Self::Struct(it) | Self::Tuple(it) => {
                it.len += 1;
                it.fields.iter_mut().for_each(Self::push_placeholder);
            }
            Self::Unknown(_) | Self::Optional(_) => _ = self.push_null(),
        )
    }

    /// Adds items of a column of the same type.
    pub fn extend(&mut self, from: &Self, rows: Range<usize>) {
        match (self, from) {
            (Self::Text(to), Self::Text(from)) | (Self::Bytes(to), Self::Bytes(from)) => {
                to.extend(from, rows);
            }
            (Self::Integers(to), Self::Integers(from))
            | (Self::Timestamps(to), Self::Timestamps(from))
            | (Self::TimestampsTz(to), Self::TimestampsTz(from)) => to.extend(&from[rows]),
            (Self::Floats(to), Self::Floats(from)) => to.extend(&from[rows]),
            (Self::Unknown(len), Self::Unknown(_)) => *len += rows.len(),
            (Self::Bools(to), Self::Bools(from)) => to.extend(&from[rows]),
            (Self::Dates(to), Self::Dates(from)) => to.extend(&from[rows]),
            (Self::Decimals(_, to), Self::Decimals(_, from)) => to.extend(&from[rows]),
            (Self::List(to), Self::List(from)) => to.extend(from, rows),
            (Self::Map(to), Self::Map(from)) => to.extend(from, rows),
            (Self::Struct(to), Self::Struct(from)) | (Self::Tuple(to), Self::Tuple(from)) => {
                to.extend(from, rows);
            }
            (Self::Optional(to), Self::Optional(from)) => {
                to.presence.extend(&from.presence[rows.clone()]);
                to.values.extend(&from.values, rows);
            }
            (to, from) => panic!("{} added to a {} column", from.kind(), to.kind()),
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        match_vectors!(self, items => items.len(),
            Self::Text(strings) | Self::Bytes(strings) => strings.ends.len(),
            Self::Unknown(len) => *len,
            Self::List(list) => list.ends.len(),
            Self::Map(map) => map.ends.len(),
            Self::Struct(it) | Self::Tuple(it) => it.len,
            Self::Optional(optional) => optional.presence.len(),
        )
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Returns the bytes that `rows` take. A null, a struct and a list's item count at least one.
    pub fn size(&self, rows: Range<usize>) -> usize {
        if rows.is_empty() {
            return 0;
        }
        match_vectors!(self, items => size_of_val(&items[rows]),
            Self::Text(strings) | Self::Bytes(strings) => span(&strings.ends, rows).len(),
            Self::Unknown(_) => rows.len(),
            Self::List(list) => {
                let items = span(&list.ends, rows.clone());
                4 * rows.len() + items.len() + list.items.size(items)
            }
            Self::Map(map) => {
                let entries = span(&map.ends, rows.clone());
                let inside = map.keys.size(entries.clone()) + map.values.size(entries.clone());
                4 * rows.len() + entries.len() + inside
            }
            Self::Struct(it) | Self::Tuple(it) => {
                let inside: usize = it.fields.iter().map(|field| field.size(rows.clone())).sum();
                rows.len() * it.fields.len().max(1) + inside
            }
            Self::Optional(optional) => rows.len() + optional.values.size(rows),
        )
    }

    #[inline]
    pub fn byte_len(&self) -> usize {
        self.size(0..self.len())
    }

    /// Keeps the first `len` items, and drops any part of an unfinished one.
    pub fn truncate(&mut self, len: usize) {
        fn cut(ends: &mut Vec<u32>, len: usize) -> usize {
            ends.truncate(len);
            ends.last().map_or(0, |end| *end as usize)
        }
        match_vectors!(self, items => items.truncate(len),
            Self::Text(strings) | Self::Bytes(strings) => strings.truncate(len),
            Self::Unknown(own) => *own = len.min(*own),
            Self::List(list) => list.items.truncate(cut(&mut list.ends, len)),
            Self::Map(map) => {
                let entries = cut(&mut map.ends, len);
                map.keys.truncate(entries);
                map.values.truncate(entries);
            }
            Self::Struct(it) | Self::Tuple(it) => {
                it.len = it.len.min(len);
                it.fields.iter_mut().for_each(|field| field.truncate(len));
            }
            Self::Optional(optional) => {
                optional.presence.truncate(len);
                optional.values.truncate(len);
            }
        )
    }

    pub fn clear(&mut self) {
        self.truncate(0);
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        let mut slice = Self::new(&self.kind());
        slice.extend(self, rows);
        slice
    }
}
