//! `--output-schema` and `--output-rows`: how records become the named columns of a table.
//!
//! A key or a value that is one struct or row gives a column for each of its fields, by name.
//! Any other gives its fields by position, the key's first.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use mrhost_batch::{
    Batch, Cast, CastError, Column, DataType, Schema, Struct, StructField, language, print,
};
use mrhost_core::error::{Error, Result};
use mrhost_core::escape;
use mrhost_core::flag::Parsed;

use super::fit::Fit;
use super::inference::Outdated;
use super::named_tuples;
use super::table::{LEAVE_KEY_OUT, NamedBatch, fields_of, row_of};
use crate::format::parquet::narrow::NarrowTypes;

/// A declared schema is applied to so many items at a time, since it may add many nulls to each.
const PIECE_ITEMS: usize = 1 << 20;

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Layout {
    /// These are the schema's columns. If there are none, the records keep their names and types.
    #[serde(with = "mrhost_batch::as_text")]
    pub declared: Arc<[StructField]>,
    /// The keys are left out.
    pub rows: bool,
    /// This layout belongs to a named output, whose schema comes from another flag.
    pub is_named: bool,
    /// No flag has declared the columns: they are those of a table that exists.
    #[serde(skip)]
    pub is_of_table: bool,
    #[serde(skip)]
    pub outdated: Outdated,
    /// This is set if the records join a table. `declared` then has its columns, if it types them all.
    #[serde(skip)]
    pub fit: Option<Arc<Fit>>,
    /// The table stores these columns in narrower types than ours.
    #[serde(skip)]
    pub(crate) narrow: Arc<NarrowTypes>,
}

pub(crate) fn parse_schema(text: &str) -> Parsed<Arc<[StructField]>> {
    let members = language::parse(text)?;
    // SQLite and most readers of Parquet do not tell names apart by case.
    let mut seen = HashSet::new();
    match members
        .iter()
        .find(|member| !seen.insert(member.name.to_lowercase()))
    {
        Some(member) => Err(format!("the name {} is used twice", member.name)),
        None => Ok(members.into()),
    }
}

impl Layout {
    pub fn is_declared(&self) -> bool {
        !self.declared.is_empty()
    }

    /// Returns the layout that the job's own flags describe.
    pub fn as_written(&self) -> &Self {
        self.fit.as_ref().map_or(self, |fit| &fit.written)
    }

    pub fn flag(&self) -> &'static str {
        match self.is_named {
            _ if self.is_of_table => "the table",
            true => "--named-output-schema",
            false => "--output-schema",
        }
    }

    pub fn without_keys_if_rows(&self, schema: &Schema) -> Schema {
        let mut schema = schema.clone();
        schema.keys.retain(|_| !self.rows);
        schema
    }

    /// Returns an empty batch with the types of an output that has no record to take them from.
    pub fn empty_batch(&self) -> Batch {
        let mut kinds: Vec<_> = self
            .declared
            .iter()
            .map(|member| member.kind.clone())
            .collect();
        if kinds.is_empty() {
            kinds = vec![DataType::Text; 2 - usize::from(self.rows)];
        }
        let (keys, values) = kinds.split_at(usize::from(!self.rows));
        let mut batch = Batch::default();
        batch.reset(keys, values);
        batch
    }

    /// Gives `batch` to `take` without the keys if they are left out, and in the declared columns
    /// if there are any.
    pub fn conform(&self, batch: &Batch, take: &mut dyn FnMut(&Batch) -> Result<()>) -> Result<()> {
        if let Some(fit) = &self.fit {
            return fit.conform(batch, take);
        }
        let as_rows = named_tuples::as_rows(self, batch)?;
        let batch = as_rows.as_ref().unwrap_or(batch);
        let drops_keys = self.rows && !batch.keys.is_empty();
        if !self.is_declared() && drops_keys {
            return take(&Batch {
                len: batch.len,
                keys: Vec::new(),
                values: batch.values.clone(),
                ..Batch::default()
            });
        }
        let is_alike = batch.columns().count() == self.declared.len()
            && (batch.columns().zip(&*self.declared))
                .all(|(column, member)| column.has_kind(&member.kind) && !member.kind.is_nested());
        if !self.is_declared() || (is_alike && !drops_keys) {
            return take(batch);
        }
        let width: usize = self
            .declared
            .iter()
            .map(|member| member.kind.column_count())
            .sum();
        batch.in_pieces(PIECE_ITEMS / width, &mut |piece| {
            take(&self.declare(piece)?)
        })
    }

    /// Names the columns of a batch that [conforms](Self::conform).
    pub fn table<'a>(&self, batch: &'a Batch) -> Result<NamedBatch<'a>> {
        if !self.is_declared() {
            return NamedBatch::of(batch);
        }
        Ok(NamedBatch {
            names: self
                .declared
                .iter()
                .map(|member| member.name.clone())
                .collect(),
            batch: Cow::Borrowed(batch),
        })
    }

    /// Casts the records to the declared columns.
    fn declare(&self, batch: &Batch) -> Result<Batch> {
        let keys = if self.rows { &[] } else { &batch.keys[..] };
        let values = &batch.values[..];
        let total = self.declared.len();
        let misfit = |(row, misfit)| self.misfit(batch, row, &misfit);
        let key_count = match (keys, values) {
            // A key of no field is null if the schema has a place for it.
            ([], [_, ..]) if !self.rows && !is_by_name(values, &self.declared) => {
                usize::from(total == values.len() + 1 && self.declared[0].kind.is_optional())
            }
            _ if !is_by_name(keys, &self.declared[..1]) => keys.len().min(total),
            _ => match row_of(values) {
                Some(_) => self.leading_names(&keys[0]),
                None => total.saturating_sub(values.len()),
            },
        };
        let (key_members, value_members) = self.declared.split_at(key_count);
        let side = |columns: &[Column], members: &[StructField]| {
            if is_by_name(columns, members) {
                return by_name(&columns[0], members).map_err(misfit);
            }
            let is_null = matches!(columns, [] | [Column::Unknown(_)])
                && members.iter().all(|member| member.kind.is_optional());
            if columns.len() != members.len() && !is_null {
                return Err(self.miscount(batch, keys.len() + values.len()));
            }
            let nulls = Column::Unknown(batch.len);
            let columns = columns.iter().chain(std::iter::repeat(&nulls));
            let fields = columns
                .zip(members)
                .map(|(column, member)| field(column, member));
            fields.collect::<Fitted<_>>().map_err(misfit)
        };
        Ok(Batch {
            len: batch.len,
            keys: side(keys, key_members)?,
            values: side(values, value_members)?,
            ..Batch::default()
        })
    }

    /// Counts the leading declared columns that are fields of `key`.
    fn leading_names(&self, key: &Column) -> usize {
        let names = row_of(std::slice::from_ref(key)).map_or(&[][..], |row| &row.names);
        (self
            .declared
            .iter()
            .take_while(|member| names.contains(&member.name)))
        .count()
    }

    fn miscount(&self, batch: &Batch, written: usize) -> Error {
        let declared = self.declared.len();
        let fields = if declared == 1 { "field" } else { "fields" };
        let flag = self.flag();
        let schema = escape::excerpt(Schema::of(batch).to_string().as_bytes(), 400);
        Error::data(format!("{flag} names {declared} {fields}, but records have {written}"))
            .with_detail("cause", format!("the job writes {schema}"))
            .with_help("list the key's fields and then the value's, each with its type; --output-rows leaves the key out")
    }

    fn misfit(&self, batch: &Batch, row: usize, misfit: &CastError) -> Error {
        let flag = self.flag();
        let path = escape::excerpt(misfit.path().as_bytes(), 200);
        let mut error = Error::data(match misfit.contrast.as_deref() {
            Some((wanted, found)) => format!("{flag} says that {path} is {wanted}, but {found}"),
            None => format!("a record does not fit {flag}: {path} {}", misfit.problem),
        });
        let written = print::excerpt(batch.columns(), row);
        error = error.with_detail("record", written).misfit();
        match self.declared[0].name == path && !self.rows && !batch.keys.is_empty() {
            true => error.with_help(format!(
                "the key's fields come first in the schema; {LEAVE_KEY_OUT}"
            )),
            false => error,
        }
    }
}

type Fitted<T> = Result<T, (usize, CastError)>;

/// Whether `columns` are one row or map whose entries are `members`, and not the one member itself.
fn is_by_name(columns: &[Column], members: &[StructField]) -> bool {
    let names = match (row_of(columns), columns) {
        (Some(row), _) => &row.names[..],
        (None, [column]) if matches!(column.required(), Column::Map(_)) => &[],
        _ => return false,
    };
    match members {
        [only]
            if matches!(
                only.kind.required(),
                DataType::Struct(_) | DataType::Map(..)
            ) =>
        {
            names.contains(&only.name)
        }
        _ => true,
    }
}

fn field(column: &Column, member: &StructField) -> Fitted<Column> {
    let cast = Cast::column(column, &member.kind);
    cast.map_err(|(row, misfit)| (row, misfit.in_field(&member.name)))
}

fn by_name(column: &Column, members: &[StructField]) -> Fitted<Vec<Column>> {
    let spread;
    let column = match (column, row_of(std::slice::from_ref(column))) {
        (Column::Optional(_), Some(row)) => {
            let fields = fields_of(column, row);
            let (len, names) = (row.len, row.names.clone());
            spread = Column::Struct(Struct { len, names, fields });
            &spread
        }
        _ => column,
    };
    match Cast::column(column, &DataType::Struct(members.to_vec()))? {
        Column::Struct(row) => Ok(row.fields),
        _ => unreachable!("it was cast to a struct"),
    }
}
