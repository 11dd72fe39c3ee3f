//! Puts a row together again from its columns and their definition and repetition levels.
//!
//! The library's own row reader is not used: it drops the meaning of nanosecond timestamps and
//! UUIDs, panics on intervals, and allocates for every field.

use std::ops::Range;
use std::path::Path;

use mrhost_batch::{DataType, StructField};
use mrhost_core::error::Error;
use mrhost_core::escape;
use parquet::basic::{ConvertedType, Repetition};
use parquet::schema::types::{SchemaDescriptor, Type};

use super::column::Cursor;
use super::damage::{Outcome, ours, unsupported};
use super::scalar;
use crate::input::json::{self, Json};
use crate::input::row::{JsonFields, Meaning};

const MAX_DEPTH: usize = 100;

/// A part of the schema. `leaves` are the cursors of the columns within it, at least one.
pub(super) enum Shape {
    Leaf(usize, Meaning),
    Object(Vec<Field>),
    /// A folder gives this JSON to every row.
    Constant(Vec<u8>),
    /// This is one key of a map, with its value.
    Entry(Box<[Shape; 2]>),
    Optional {
        inner: Box<Shape>,
        definition: i16,
        leaves: Range<usize>,
    },
    Repeated {
        item: Box<Shape>,
        levels: Levels,
        leaves: Range<usize>,
    },
}

pub(super) struct Field {
    pub name: String,
    /// This JSON goes before the value.
    label: Vec<u8>,
    pub shape: Shape,
}

impl Field {
    fn new(index: usize, name: &str, shape: Shape) -> Self {
        let comma = if index > 0 { &b","[..] } else { b"" };
        Self {
            name: name.into(),
            label: [comma, &json::label(name)].concat(),
            shape,
        }
    }
}

/// Returns the file's columns within each field at the top of the schema.
pub(super) fn leaves_of_fields(schema: &SchemaDescriptor) -> Vec<Vec<usize>> {
    let mut leaves = vec![Vec::new(); schema.root_schema().get_fields().len()];
    for column in 0..schema.num_columns() {
        leaves[schema.get_column_root_idx(column)].push(column);
    }
    leaves
}

/// A row that is being written as JSON.
pub(super) struct Row<'a> {
    pub cursors: &'a mut [Cursor],
    pub json: Json<'a>,
    /// This says why JSON cannot hold the row. It is still read to its end, so the next can be.
    pub fault: Option<String>,
}

impl Shape {
    /// Returns the shape of the chosen `columns`, or else of all, and the file's column for each
    /// leaf.
    pub(super) fn of_row(
        schema: &SchemaDescriptor,
        columns: Option<&[String]>,
        mut folders: JsonFields,
        path: &Path,
    ) -> Outcome<(Self, Vec<usize>)> {
        let own = schema.root_schema().get_fields();
        own.iter().for_each(|field| folders.remove(field.name()));
        let names = own.iter().map(|field| field.name());
        let names: Vec<&str> = names
            .chain(folders.0.iter().map(|folder| &*folder.0))
            .collect();
        let chosen: Vec<usize> = match columns {
            None => (0..names.len()).collect(),
            Some(columns) => {
                let find = |name: &String| {
                    let index = names.iter().position(|known| known == name);
                    index.ok_or_else(|| ours(no_such_column(&names, name, path)))
                };
                columns.iter().map(find).collect::<Result<_, _>>()?
            }
        };
        let (mut builder, mut fields) = (Builder::default(), Vec::new());
        for &index in &chosen {
            let shape = match own.get(index) {
                Some(field) => builder.field(field, Levels::default())?,
                None => {
                    let (name, text) = &folders.0[index - own.len()];
                    Self::Constant(text[json::label(name).len()..].into())
                }
            };
            fields.push(Field::new(fields.len(), names[index], shape));
        }
        let leaves = leaves_of_fields(schema);
        let leaves = chosen.iter().flat_map(|&index| leaves.get(index)).flatten();
        Ok((Self::Object(fields), leaves.copied().collect()))
    }

    /// Returns the shape of one field at the top of a schema. Its leaves are numbered from 0.
    pub(super) fn of_field(field: &Type) -> Outcome<Self> {
        Builder::default().field(field, Levels::default())
    }

    /// Returns the type that `--input-schema auto` gives this shape.
    pub(super) fn kind(&self, of_leaf: &dyn Fn(usize) -> DataType) -> DataType {
        match self {
            Self::Leaf(leaf, _) => of_leaf(*leaf),
            Self::Object(fields) => {
                let member = |field: &Field| StructField {
                    name: field.name.clone(),
                    kind: field.shape.kind(of_leaf),
                };
                DataType::Struct(fields.iter().map(member).collect())
            }
            Self::Constant(_) => DataType::Unknown,
            Self::Entry(entry) => {
                let key = entry[0].kind(of_leaf).required().clone();
                DataType::Map(key.into(), entry[1].kind(of_leaf).into())
            }
            Self::Optional { inner, .. } => inner.kind(of_leaf).optional(),
            Self::Repeated { item, .. } if matches!(**item, Self::Entry(_)) => item.kind(of_leaf),
            Self::Repeated { item, .. } => DataType::List(item.kind(of_leaf).into()),
        }
    }

    pub(super) fn write(&self, row: &mut Row<'_>) -> Outcome {
        match self {
            Self::Leaf(leaf, meaning) => {
                let cursor = &mut row.cursors[*leaf];
                if let Err(fault) = meaning.write(cursor.take()?, &mut row.json) {
                    let column = || format!("has {fault} in column {}", cursor.column.path());
                    row.fault.get_or_insert_with(column);
                }
            }
            Self::Object(fields) => {
                row.json.raw(b"{");
                for field in fields {
                    row.json.raw(&field.label);
                    field.shape.write(row)?;
                }
                row.json.raw(b"}");
            }
            Self::Constant(json) => row.json.raw(json),
            Self::Entry(entry) => {
                let start = row.json.written().len();
                entry[0].write(row)?;
                row.json.quote_since(start);
                row.json.raw(b":");
                entry[1].write(row)?;
            }
            Self::Optional {
                inner,
                definition,
                leaves,
            } => {
                if is_present(row.cursors, *definition, leaves)? {
                    inner.write(row)?;
                } else {
                    row.json.raw(b"null");
                }
            }
            Self::Repeated {
                item,
                levels,
                leaves,
            } => {
                let is_map = matches!(**item, Self::Entry(_));
                row.json.raw(if is_map { b"{" } else { b"[" });
                if is_present(row.cursors, levels.definition, leaves)? {
                    item.write(row)?;
                    while row.cursors[leaves.start].repetition() == levels.repetition {
                        row.json.raw(b",");
                        item.write(row)?;
                    }
                }
                row.json.raw(if is_map { b"}" } else { b"]" });
            }
        }
        Ok(())
    }
}

/// Returns whether a field is present. If not, its cursors are moved past the gap.
#[inline]
pub(super) fn is_present(
    cursors: &mut [Cursor],
    definition: i16,
    leaves: &Range<usize>,
) -> Outcome<bool> {
    let cursors = &mut cursors[leaves.clone()];
    let is_present = cursors[0].definition() >= definition;
    if !is_present {
        cursors.iter_mut().try_for_each(Cursor::skip)?;
    }
    Ok(is_present)
}

fn no_such_column(names: &[&str], name: &str, path: &Path) -> Error {
    let names = escape::excerpt(names.join(",").as_bytes(), 1000);
    Error::data(format!("{} has no column \"{name}\"", path.display()))
        .with_help(format!("--columns can choose from {names}"))
}

#[derive(Clone, Copy, Default)]
pub(super) struct Levels {
    pub definition: i16,
    pub repetition: i16,
    depth: usize,
}

/// Numbers the leaves in the order that it meets them.
#[derive(Default)]
struct Builder {
    leaves: usize,
}

impl Builder {
    fn object<'a>(
        &mut self,
        fields: impl Iterator<Item = &'a Type>,
        levels: Levels,
    ) -> Outcome<Shape> {
        let labelled = fields
            .enumerate()
            .map(|(index, field)| Ok(Field::new(index, field.name(), self.field(field, levels)?)));
        labelled.collect::<Outcome<_>>().map(Shape::Object)
    }

    fn field(&mut self, field: &Type, levels: Levels) -> Outcome<Shape> {
        self.wrapped(field, levels, |this, levels| this.content(field, levels))
    }

    /// Returns what `content` builds, made optional or repeated as `field` is.
    fn wrapped(
        &mut self,
        field: &Type,
        mut levels: Levels,
        content: impl FnOnce(&mut Self, Levels) -> Outcome<Shape>,
    ) -> Outcome<Shape> {
        let repetition = field.get_basic_info().repetition();
        levels.definition += i16::from(repetition != Repetition::REQUIRED);
        levels.repetition += i16::from(repetition == Repetition::REPEATED);
        levels.depth += 1;
        if levels.depth > MAX_DEPTH {
            return Err(unsupported(&format!(
                "its columns nest over {MAX_DEPTH} deep"
            )));
        }
        let first = self.leaves;
        let shape = content(self, levels)?;
        let leaves = first..self.leaves;
        Ok(match repetition {
            _ if leaves.is_empty() => return Err(unsupported("a group has no columns")),
            Repetition::REQUIRED => shape,
            Repetition::OPTIONAL => Shape::Optional {
                inner: Box::new(shape),
                definition: levels.definition,
                leaves,
            },
            Repetition::REPEATED => Shape::Repeated {
                item: Box::new(shape),
                levels,
                leaves,
            },
        })
    }

    /// Returns the shape of one instance of `field` that is present.
    fn content(&mut self, field: &Type, levels: Levels) -> Outcome<Shape> {
        use ConvertedType::{LIST, MAP, MAP_KEY_VALUE};
        if field.is_primitive() {
            self.leaves += 1;
            return Ok(Shape::Leaf(self.leaves - 1, scalar::meaning(field)));
        }
        match (field.get_basic_info().converted_type(), field.get_fields()) {
            (LIST, [items]) if is_repeated(items) => self.wrapped(items, levels, |this, levels| {
                match list_element(field, items) {
                    Some(element) => this.field(element, levels),
                    None => this.content(items, levels),
                }
            }),
            (MAP | MAP_KEY_VALUE, [entries]) if is_repeated(entries) && entries.is_group() => self
                .wrapped(entries, levels, |this, levels| match entries.get_fields() {
                    [key, value] if scalar::can_be_key(key) && !is_repeated(key) => {
                        let entry = [this.field(key, levels)?, this.field(value, levels)?];
                        Ok(Shape::Entry(Box::new(entry)))
                    }
                    fields => this.object(fields.iter().map(|field| &**field), levels),
                }),
            (_, fields) => self.object(fields.iter().map(|field| &**field), levels),
        }
    }
}

fn is_repeated(field: &Type) -> bool {
    field.get_basic_info().repetition() == Repetition::REPEATED
}

/// Returns a standard list's element. In the older forms, the repeated field is itself the element.
fn list_element<'a>(list: &Type, items: &'a Type) -> Option<&'a Type> {
    let name = items.name();
    let is_old = name == "array" || name.strip_suffix("_tuple") == Some(list.name());
    match items.is_group().then(|| items.get_fields())? {
        [element] if !is_old && !is_repeated(element) => Some(element),
        _ => None,
    }
}
