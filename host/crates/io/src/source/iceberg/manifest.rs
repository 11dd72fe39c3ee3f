//! Iceberg's manifest lists and manifests, which are Avro files.

use std::path::Path;
use std::sync::Arc;

use mrhost_batch::Field;
use mrhost_core::error::Result;

use crate::format::avro::{self, Avro};
use crate::input::row::RowSpec;
use crate::input::{FileFormat, FileSplit};
use crate::source::table::{TableFolder, Value, for_each_batch};

/// A value in an Avro record. Whatever a record lacks is null.
#[derive(Clone, Copy)]
pub(super) struct Item<'a>(Field<'a>);

impl<'a> Item<'a> {
    pub(super) fn get(self, name: &str) -> Self {
        let (Field::Struct(record, row) | Field::Tuple(record, row)) = self.0 else {
            return Self(Field::Null);
        };
        let place = record.names.iter().position(|own| own == name);
        Self(place.map_or(Field::Null, |place| record.fields[place].get(row)))
    }

    pub(super) fn integer(self) -> Option<i64> {
        match self.0 {
            Field::Integer(number) => Some(number),
            _ => None,
        }
    }

    pub(super) fn count(self) -> Option<u64> {
        self.integer()?.try_into().ok()
    }

    pub(super) fn bytes(self) -> Option<&'a [u8]> {
        match self.0 {
            Field::Text(bytes) | Field::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }

    pub(super) fn text(self) -> Option<&'a str> {
        str::from_utf8(self.bytes()?).ok()
    }

    pub(super) fn items(self) -> impl Iterator<Item = Self> {
        let list = match self.0 {
            Field::List(list, row) => {
                Some(list.span(row).map(move |item| Self(list.items.get(item))))
            }
            _ => None,
        };
        list.into_iter().flatten()
    }

    /// Looks up a field's ID in a map, which is stored as a list of pairs.
    pub(super) fn of_field(self, id: i32) -> Self {
        let pair = self
            .items()
            .find(|pair| pair.get("key").integer() == Some(id.into()));
        pair.map_or(Self(Field::Null), |pair| pair.get("value"))
    }

    /// Returns the values of a record that holds nothing nested.
    pub(super) fn values(self) -> Option<Vec<Value>> {
        let Field::Struct(record, row) = self.0 else {
            return None;
        };
        record
            .fields
            .iter()
            .map(|field| Value::of(field.get(row)))
            .collect()
    }
}

/// Gives `take` each record of an Avro file.
pub(super) fn for_each_record(
    folder: &TableFolder<'_>,
    path: &Path,
    mut take: impl FnMut(Item<'_>) -> Result<()>,
) -> Result<()> {
    let (file, reading) = (FileSplit::whole(folder.companion(path)?), folder.reading());
    let schema = avro::schema_text(&file, &reading)?;
    let schema = schema.ok_or_else(|| folder.damaged(format!("{} is empty", path.display())))?;
    let members = avro::columns(path, &schema, &[])?;
    let spec = Arc::new(RowSpec::new(
        Some(members),
        Default::default(),
        Default::default(),
    ));
    for_each_batch(
        Avro { spec, reading }.open(&file)?,
        &file,
        &reading,
        |batch| (0..batch.len).try_for_each(|row| take(Item(batch.values[0].get(row)))),
    )
}
