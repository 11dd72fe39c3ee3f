//! Reads the values of any Arrow array into a column, or writes them as JSON.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int16Type, Int32Type, Int64Type, RunEndIndexType};
use arrow_array::{Array, ArrayRef, GenericListViewArray, OffsetSizeTrait, StructArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType as ArrowType, Field, Fields};
use mrhost_batch::{CastError, Column, Presence};

use super::scalars::{self, Scalars};
use super::types;
use crate::input::json::{self, Json};
use crate::input::row::{self, BadValue, Decoded, Matching, Meaning, RowSpec, Scalar};

/// This gives the items of each row's list or map.
type Spans = Box<dyn Fn(usize) -> Range<usize> + Send>;
/// This gives the place of each row's value in a dictionary or among runs.
type Places = Box<dyn Fn(usize) -> usize + Send>;

/// An array that the library has validated, so that none of its offsets is out of bounds.
pub(super) struct Values {
    array: ArrayRef,
    nulls: Option<NullBuffer>,
    layout: Layout,
}

enum Layout {
    Nulls,
    Scalars(Meaning, Scalars),
    List(Spans, Box<Values>),
    Map(Spans, Box<[Values; 2]>),
    Struct(Vec<Member>),
    Encoded(Places, Box<Values>),
}

/// A column of a table, or a field of a struct.
pub(super) struct Member {
    pub name: String,
    /// This JSON goes before the value.
    label: Vec<u8>,
    pub values: Values,
}

/// What reading needs beside the values.
pub(super) struct Context<'a> {
    pub spec: &'a RowSpec,
    /// Strings, lists and maps may still take this many bytes. Rows can share theirs in the file,
    /// so its size is no bound.
    pub bytes_left: usize,
    /// No one string may be longer than this.
    pub max_length: usize,
    pub scratch: Vec<u8>,
}

impl Context<'_> {
    #[inline]
    fn spend(&mut self, bytes: usize) -> Decoded {
        let left = self.bytes_left.checked_sub(bytes);
        self.bytes_left = left.unwrap_or(0);
        left.map(drop).ok_or_else(BadValue::too_large)
    }
}

pub(super) fn members(fields: &Fields, arrays: &[ArrayRef]) -> Result<Vec<Member>, CastError> {
    let members = fields.iter().zip(arrays).map(|(field, array)| {
        Ok(Member {
            name: field.name().clone(),
            label: json::label(field.name()),
            values: Values::new(field, array).map_err(|misfit| misfit.in_field(field.name()))?,
        })
    });
    members.collect()
}

impl Values {
    fn new(field: &Field, array: &ArrayRef) -> Result<Self, CastError> {
        let list = |spans, item: &Field, items: &ArrayRef| {
            let items = Self::new(item, items).map_err(|misfit| misfit.inside("[]"));
            items.map(|items| Layout::List(spans, items.into()))
        };
        let layout = match array.data_type() {
            ArrowType::Null => Layout::Nulls,
            ArrowType::Struct(fields) => {
                Layout::Struct(members(fields, array.as_struct().columns())?)
            }
            ArrowType::List(item) => {
                let lists = array.as_list::<i32>();
                list(between(lists.offsets()), item, lists.values())?
            }
            ArrowType::LargeList(item) => {
                let lists = array.as_list::<i64>();
                list(between(lists.offsets()), item, lists.values())?
            }
            ArrowType::ListView(item) => {
                let lists = array.as_list_view::<i32>();
                list(viewed(lists), item, lists.values())?
            }
            ArrowType::LargeListView(item) => {
                let lists = array.as_list_view::<i64>();
                list(viewed(lists), item, lists.values())?
            }
            ArrowType::FixedSizeList(item, size) => {
                let size = *size as usize;
                let spans: Spans = Box::new(move |row| row * size..(row + 1) * size);
                list(spans, item, array.as_fixed_size_list().values())?
            }
            ArrowType::Map(entry, _) => {
                let maps = array.as_map();
                let spans = between(maps.offsets());
                match types::key_and_value(entry) {
                    Some([key, value]) => {
                        let parts = [
                            Self::new(key, maps.keys())?,
                            Self::new(value, maps.values())?,
                        ];
                        Layout::Map(spans, parts.into())
                    }
                    None => {
                        let entries: StructArray = maps.entries().clone();
                        list(spans, entry, &(std::sync::Arc::new(entries) as ArrayRef))?
                    }
                }
            }
            ArrowType::Dictionary(..) => {
                let dictionary = array.as_any_dictionary();
                let entries = Self::new(field, dictionary.values())?;
                Layout::Encoded(keys(dictionary.keys())?, entries.into())
            }
            ArrowType::RunEndEncoded(ends, _) => match ends.data_type() {
                ArrowType::Int16 => runs::<Int16Type>(field, array)?,
                ArrowType::Int32 => runs::<Int32Type>(field, array)?,
                _ => runs::<Int64Type>(field, array)?,
            },
            other => {
                let (meaning, unknown) = (types::meaning(field)?, format!("has the type {other}"));
                Layout::Scalars(meaning, Scalars::new(array).ok_or(CastError::new(unknown))?)
            }
        };
        Ok(Self {
            array: array.clone(),
            nulls: array.nulls().cloned(),
            layout,
        })
    }

    /// Returns where the value of `row` is stored, unless it is null.
    #[inline]
    fn locate(&self, mut row: usize) -> Option<(&Layout, usize)> {
        let mut values = self;
        while values
            .nulls
            .as_ref()
            .is_none_or(|nulls| nulls.is_valid(row))
        {
            match &values.layout {
                Layout::Nulls => break,
                Layout::Encoded(places, inner) => (row, values) = (places(row), inner),
                layout => return Some((layout, row)),
            }
        }
        None
    }

    /// Adds `rows` to `column`. A failure names its row, and leaves parts of rows in the column.
    pub(super) fn extend(
        &self,
        mut rows: Range<usize>,
        column: &mut Column,
        matching: &mut Matching,
        context: &mut Context<'_>,
    ) -> Result<(), (usize, BadValue)> {
        match self.copy(rows.clone(), column, context) {
            Some(bytes) => context.spend(bytes).map_err(|bad| (rows.start, bad)),
            None => rows.try_for_each(|row| {
                (self.push(row, column, matching, context)).map_err(|bad| (row, bad))
            }),
        }
    }

    fn copy(
        &self,
        rows: Range<usize>,
        column: &mut Column,
        context: &Context<'_>,
    ) -> Option<usize> {
        let has_nulls = |nulls: &NullBuffer| nulls.slice(rows.start, rows.len()).null_count() > 0;
        if self.nulls.as_ref().is_some_and(has_nulls) {
            return None;
        }
        let max_bytes = context.bytes_left.min(context.max_length);
        let Column::Optional(optional) = column else {
            return scalars::copy(&self.array, rows, column, max_bytes);
        };
        let bytes = scalars::copy(&self.array, rows, &mut optional.values, max_bytes)?;
        (optional.presence).resize(optional.values.len(), Presence::Value);
        Some(bytes)
    }

    #[inline]
    fn push(
        &self,
        row: usize,
        column: &mut Column,
        matching: &mut Matching,
        context: &mut Context<'_>,
    ) -> Decoded {
        match self.locate(row) {
            None if column.push_null() => Ok(()),
            None => Err(BadValue::no_value("null", column)),
            Some((Layout::Scalars(meaning, scalars), row)) => {
                let (spec, max_length) = (context.spec, context.max_length);
                let scalar = scalars.get(row, &mut context.scratch);
                let length = match scalar {
                    Scalar::Bytes(bytes) if bytes.len() > max_length => {
                        return Err(BadValue::too_large());
                    }
                    Scalar::Bytes(bytes) => bytes.len(),
                    _ => 0,
                };
                meaning.push(scalar, column.present(), spec)?;
                context.spend(length)
            }
            Some((layout, row)) => layout.push_nested(row, column.present(), matching, context),
        }
    }

    /// Adds the value of `row` to `json`. The error says what JSON cannot hold.
    fn write(&self, row: usize, json: &mut Json<'_>) -> Result<(), &'static str> {
        match self.locate(row) {
            Some((Layout::Scalars(meaning, scalars), row)) => {
                meaning.write(scalars.get(row, &mut Vec::new()), json)?;
            }
            Some((Layout::Struct(members), row)) => {
                write_members(members, row, json)?;
                json.raw(b"}");
            }
            Some((Layout::List(spans, items), row)) => {
                write_each(spans(row), *b"[]", json, |item, json| {
                    items.write(item, json)
                })?;
            }
            Some((Layout::Map(spans, parts), row)) => {
                write_each(spans(row), *b"{}", json, |entry, json| {
                    let start = json.written().len();
                    parts[0].write(entry, json)?;
                    json.quote_since(start);
                    json.raw(b":");
                    parts[1].write(entry, json)
                })?;
            }
            _ => json.raw(b"null"),
        }
        Ok(())
    }
}

impl Layout {
    fn push_nested(
        &self,
        row: usize,
        column: &mut Column,
        matching: &mut Matching,
        context: &mut Context<'_>,
    ) -> Decoded {
        match (self, column) {
            (Self::Struct(members), Column::Struct(to)) => {
                matching.match_fields(0, members.iter().map(|member| &*member.name), to);
                for (Member { name, values, .. }, place) in members.iter().zip(&matching.places) {
                    if let Some(at) = *place {
                        (values.push(row, &mut to.fields[at], &mut matching.inner[at], context))
                            .map_err(|bad| bad.in_field(name))?;
                    }
                }
                matching.end_struct(to)?;
            }
            (Self::List(spans, items), Column::List(to)) => {
                let span = spans(row);
                context.spend(span.len().saturating_mul(row::item_bytes(&to.items)))?;
                (items.extend(span.clone(), &mut to.items, matching.of_items(), context))
                    .map_err(|(item, bad)| bad.in_item(item - span.start))?;
                to.end_item();
            }
            (Self::Map(spans, parts), Column::Map(to)) => {
                let (span, matching) = (spans(row), matching.of_items());
                context.spend(span.len().saturating_mul(2 * row::item_bytes(&to.values)))?;
                for entry in span {
                    (parts[0].push(entry, &mut to.keys, matching, context))
                        .map_err(BadValue::in_key)?;
                    (parts[1].push(entry, &mut to.values, matching, context))
                        .map_err(|bad| bad.in_entry(&to.keys))?;
                }
                to.end_item();
            }
            (Self::Struct(_), column) => return Err(BadValue::other_type(b"a struct", column)),
            (Self::Map(..), column) => return Err(BadValue::other_type(b"a map", column)),
            (_, column) => return Err(BadValue::other_type(b"a list", column)),
        }
        Ok(())
    }
}

/// Writes an object without its closing brace.
pub(super) fn write_members(
    members: &[Member],
    row: usize,
    json: &mut Json<'_>,
) -> Result<(), &'static str> {
    json.raw(b"{");
    members.iter().try_for_each(|member| {
        json.member(&member.label);
        member.values.write(row, json)
    })
}

fn write_each(
    items: Range<usize>,
    [open, close]: [u8; 2],
    json: &mut Json<'_>,
    write: impl Fn(usize, &mut Json<'_>) -> Result<(), &'static str>,
) -> Result<(), &'static str> {
    json.raw(&[open]);
    for item in items.clone() {
        if json.is_too_long() {
            break;
        }
        json.raw(if item > items.start { b"," } else { b"" });
        write(item, json)?;
    }
    json.raw(&[close]);
    Ok(())
}

fn between<O: OffsetSizeTrait>(offsets: &OffsetBuffer<O>) -> Spans {
    let offsets = offsets.clone();
    Box::new(move |row| offsets[row].as_usize()..offsets[row + 1].as_usize())
}

fn viewed<O: OffsetSizeTrait>(lists: &GenericListViewArray<O>) -> Spans {
    let (starts, sizes) = (lists.offsets().clone(), lists.sizes().clone());
    Box::new(move |row| starts[row].as_usize()..starts[row].as_usize() + sizes[row].as_usize())
}

fn keys(keys: &dyn Array) -> Result<Places, CastError> {
    let Some(Scalars::Numbers(key)) = Scalars::new(keys) else {
        return Err(CastError::new(
            "has a dictionary whose keys are no integers",
        ));
    };
    Ok(Box::new(move |row| match key(row) {
        Scalar::Integer(place) => place as usize,
        _ => unreachable!("a dictionary's keys are integers"),
    }))
}

fn runs<R: RunEndIndexType>(field: &Field, array: &ArrayRef) -> Result<Layout, CastError> {
    let runs = array.as_run::<R>();
    let (ends, values) = (runs.run_ends().clone(), Values::new(field, runs.values())?);
    let places: Places = Box::new(move |row| ends.get_physical_index(row));
    Ok(Layout::Encoded(places, values.into()))
}
