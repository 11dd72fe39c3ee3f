//! Records as the named columns that most formats write.

use std::borrow::Cow;
use std::collections::HashSet;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use mrhost_batch::{Batch, Column, Optional, Presence, Struct, StructField, arrow};
use mrhost_core::error::{Error, Result};
use mrhost_core::escape;

pub(crate) const LEAVE_KEY_OUT: &str = "--output-rows leaves the key out";

/// Records whose every column has a name.
pub struct NamedBatch<'a> {
    /// The key columns' names come first, then the value columns'.
    pub names: Vec<String>,
    pub batch: Cow<'a, Batch>,
}

impl<'a> NamedBatch<'a> {
    /// Names the columns after a row's fields, or else `key`, `value_2` and so on.
    pub fn of(batch: &'a Batch) -> Result<Self> {
        let mut names = Vec::new();
        let mut spread = |stem: &str, columns: &'a [Column]| match (row_of(columns), columns) {
            (Some(row), _) => {
                names.extend_from_slice(&row.names);
                Cow::Owned(fields_of(&columns[0], row))
            }
            (None, [_]) => {
                names.push(stem.into());
                Cow::Borrowed(columns)
            }
            (None, _) => {
                names.extend((1..=columns.len()).map(|number| format!("{stem}_{number}")));
                Cow::Borrowed(columns)
            }
        };
        let batch = match (spread("key", &batch.keys), spread("value", &batch.values)) {
            (Cow::Borrowed(_), Cow::Borrowed(_)) => Cow::Borrowed(batch),
            (keys, values) => Cow::Owned(Batch {
                len: batch.len,
                keys: keys.into_owned(),
                values: values.into_owned(),
                ..Batch::default()
            }),
        };
        let mut seen = HashSet::new();
        if let Some(name) = names.iter().find(|name| !seen.insert(*name)) {
            let message = format!("the key and the value would both give a column named {name}");
            return Err(Error::data(message).with_help(LEAVE_KEY_OUT));
        }
        Ok(NamedBatch { names, batch })
    }

    pub fn members(&self) -> Vec<StructField> {
        let member = |(name, column): (&String, &Column)| StructField {
            name: name.clone(),
            kind: column.kind(),
        };
        self.names
            .iter()
            .zip(self.batch.columns())
            .map(member)
            .collect()
    }

    /// Returns the columns as Arrow's arrays, for a file of `format` that has `schema`.
    pub(crate) fn record_batch(&self, schema: &SchemaRef, format: &str) -> Result<RecordBatch> {
        arrow::record_batch(schema, self.batch.columns(), self.batch.len).or_else(|error| {
            // The library checks the text too, but does not say where it is.
            self.check_utf8(format)?;
            Err(Error::data(format!("cannot write {format}: {error}")))
        })
    }

    /// Fails if `format` would get text that is not UTF-8.
    pub fn check_utf8(&self, format: &str) -> Result<()> {
        let is_unfit = |text: &[u8]| str::from_utf8(text).is_err();
        for (column, name) in self.batch.columns().zip(&self.names) {
            if let Some((path, text)) = find_text(column, &|data| !data.is_ascii(), &is_unfit) {
                return Err(unfit_text(
                    text,
                    &format!("{name}{path}"),
                    format,
                    "is not UTF-8",
                ));
            }
        }
        Ok(())
    }
}

/// Returns the fields of a key or a value that is one struct or row.
pub(crate) fn row_of(columns: &[Column]) -> Option<&Struct> {
    match columns {
        [column] => match column.required() {
            Column::Struct(row) => Some(row),
            Column::Tuple(row) if row.is_named() => Some(row),
            _ => None,
        },
        _ => None,
    }
}

/// Returns the fields of `row`, which `column` holds. Where the row is null, they are all absent.
pub(crate) fn fields_of(column: &Column, row: &Struct) -> Vec<Column> {
    let Column::Optional(_) = column else {
        return row.fields.clone();
    };
    let optional = |field: &Column| {
        let presence = |at| {
            if column.is_null(at) {
                Presence::Absent
            } else {
                field.presence(at)
            }
        };
        Column::Optional(Box::new(Optional {
            presence: (0..row.len).map(presence).collect(),
            values: field.required().clone(),
        }))
    };
    row.fields.iter().map(optional).collect()
}

/// Finds text in `column` that `is_unfit`, and its path. `may_be` can rule out a whole buffer.
pub(crate) fn find_text<'a>(
    column: &'a Column,
    may_be: &dyn Fn(&[u8]) -> bool,
    is_unfit: &dyn Fn(&[u8]) -> bool,
) -> Option<(String, &'a [u8])> {
    let inside = |column| find_text(column, may_be, is_unfit);
    match column.required() {
        Column::Text(strings) if may_be(&strings.data) => {
            Some((String::new(), strings.iter().find(|text| is_unfit(text))?))
        }
        Column::List(list) => inside(&list.items),
        Column::Map(map) => inside(&map.keys).or_else(|| inside(&map.values)),
        Column::Struct(it) | Column::Tuple(it) => {
            (it.names.iter().zip(&it.fields)).find_map(|(name, field)| {
                inside(field).map(|(path, text)| (format!(".{name}{path}"), text))
            })
        }
        _ => None,
    }
}

pub(crate) fn unfit_text(text: &[u8], name: &str, format: &str, problem: &str) -> Error {
    Error::data(format!(
        "{format} cannot hold the field {name}: its text {problem}"
    ))
    .with_detail("record", escape::excerpt(text, 200))
    .with_help(format!(
        "write it as bytes, or declare it {name}:bytes in --output-schema"
    ))
}
