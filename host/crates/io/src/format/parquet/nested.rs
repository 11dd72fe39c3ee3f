//! Reads one value of any shape from its cursors into a column.

use mrhost_batch::Column;
use parquet::errors::ParquetError;

use super::column::Cursor;
use super::damage::Outcome;
use super::shape::{self, Shape};
use crate::input::row::{self, BadValue, Decoding, Matching, Scalar};

pub(super) enum Fault {
    Damage(ParquetError),
    Value(BadValue),
}

impl From<ParquetError> for Fault {
    fn from(error: ParquetError) -> Self {
        Self::Damage(error)
    }
}

impl From<BadValue> for Fault {
    fn from(bad: BadValue) -> Self {
        Self::Value(bad)
    }
}

impl Fault {
    /// Says where in its column a bad value is.
    fn map(self, place: impl FnOnce(BadValue) -> BadValue) -> Self {
        match self {
            Self::Value(bad) => Self::Value(place(bad)),
            damage => damage,
        }
    }
}

pub(super) struct ValueReader<'a> {
    pub cursors: &'a mut [Cursor],
    pub decoding: &'a mut Decoding,
    pub max_length: usize,
}

impl ValueReader<'_> {
    pub(super) fn read(
        &mut self,
        shape: &Shape,
        column: &mut Column,
        matching: &mut Matching,
    ) -> Result<(), Fault> {
        if let Shape::Optional {
            inner,
            definition,
            leaves,
        } = shape
        {
            return match shape::is_present(self.cursors, *definition, leaves)? {
                true => self.read(inner, column, matching),
                false if column.push_null() => Ok(()),
                false => Err(BadValue::no_value("null", column).into()),
            };
        }
        match (shape, column.present()) {
            (Shape::Leaf(leaf, meaning), column) => {
                let scalar = self.cursors[*leaf].take()?;
                if let Scalar::Bytes(bytes) = scalar {
                    if bytes.len() > self.max_length {
                        return Err(BadValue::too_large().into());
                    }
                    self.decoding.spend(bytes.len())?;
                }
                meaning.push(scalar, column, &self.decoding.spec)?;
            }
            (Shape::Object(fields), Column::Struct(to)) => {
                matching.match_fields(0, fields.iter().map(|field| &*field.name), to);
                for (field, place) in fields.iter().zip(&matching.places) {
                    match *place {
                        Some(at) => self
                            .read(&field.shape, &mut to.fields[at], &mut matching.inner[at])
                            .map_err(|fault| fault.map(|bad| bad.in_field(&field.name)))?,
                        None => skip(&field.shape, self.cursors)?,
                    }
                }
                matching.end_struct(to)?;
            }
            (
                Shape::Repeated {
                    item,
                    levels,
                    leaves,
                },
                column,
            ) => {
                let (mut has_more, mut index) = (
                    shape::is_present(self.cursors, levels.definition, leaves)?,
                    0,
                );
                let item_bytes = match (&**item, &*column) {
                    (Shape::Entry(_), Column::Map(map)) => {
                        has_more.then(|| row::item_bytes(&map.values))
                    }
                    (Shape::Entry(_), _) => {
                        return Err(BadValue::other_type(b"a map", column).into());
                    }
                    (_, Column::List(list)) => has_more.then(|| row::item_bytes(&list.items)),
                    _ => return Err(BadValue::other_type(b"a list", column).into()),
                };
                while has_more {
                    self.decoding.spend(item_bytes.unwrap_or_default())?;
                    self.read_item(item, index, column, matching.of_items())?;
                    has_more = self.cursors[leaves.start].repetition() == levels.repetition;
                    index += 1;
                }
                match column {
                    Column::List(list) => list.end_item(),
                    Column::Map(map) => map.end_item(),
                    _ => {}
                }
            }
            (_, column) => return Err(BadValue::other_type(b"a struct", column).into()),
        }
        Ok(())
    }

    fn read_item(
        &mut self,
        item: &Shape,
        index: usize,
        column: &mut Column,
        matching: &mut Matching,
    ) -> Result<(), Fault> {
        match (item, column) {
            (Shape::Entry(entry), Column::Map(map)) => {
                let key = self.read(&entry[0], &mut map.keys, matching);
                key.map_err(|fault| fault.map(BadValue::in_key))?;
                let value = self.read(&entry[1], &mut map.values, matching);
                value.map_err(|fault| fault.map(|bad| bad.in_entry(&map.keys)))
            }
            (item, Column::List(list)) => (self.read(item, &mut list.items, matching))
                .map_err(|fault| fault.map(|bad| bad.in_item(index))),
            _ => unreachable!("the caller has checked the column's type"),
        }
    }
}

/// Passes over one value.
pub(super) fn skip(shape: &Shape, cursors: &mut [Cursor]) -> Outcome {
    match shape {
        Shape::Leaf(leaf, _) => cursors[*leaf].take().map(drop),
        Shape::Object(fields) => fields
            .iter()
            .try_for_each(|field| skip(&field.shape, cursors)),
        Shape::Constant(_) => Ok(()),
        Shape::Entry(entry) => entry.iter().try_for_each(|part| skip(part, cursors)),
        Shape::Optional {
            inner,
            definition,
            leaves,
        } => match shape::is_present(cursors, *definition, leaves)? {
            true => skip(inner, cursors),
            false => Ok(()),
        },
        Shape::Repeated {
            item,
            levels,
            leaves,
        } => {
            let mut has_more = shape::is_present(cursors, levels.definition, leaves)?;
            while has_more {
                skip(item, cursors)?;
                has_more = cursors[leaves.start].repetition() == levels.repetition;
            }
            Ok(())
        }
    }
}
