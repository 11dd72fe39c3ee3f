//! Fits a job's rows to the columns of the table that they are added to.
//!
//! The job's own layout names the rows' fields first, as it would for a new output. Those are then
//! matched to the table's columns by name, and converted to its types.

use std::collections::BTreeSet;
use std::sync::Arc;

use mrhost_batch::{Batch, Cast, Column, DataType, Field, Struct, StructField, language, print};
use mrhost_core::error::{Error, Result};
use mrhost_core::escape;
use serde::{Deserialize, Serialize};

use super::layout::Layout;
use super::table::{LEAVE_KEY_OUT, NamedBatch, row_of};
use crate::format::parquet::narrow::NarrowTypes;

const FIX_ROWS: &str = "a table keeps its columns and types: change the rows, or write a new table";

/// The columns of a table that exists.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TableColumns {
    #[serde(with = "mrhost_batch::as_text")]
    members: Vec<StructField>,
    /// The table states no type for these columns, so they keep the job's.
    untyped: BTreeSet<String>,
    pub(super) narrow: NarrowTypes,
}

impl TableColumns {
    pub(super) fn push(&mut self, name: String, kind: Option<DataType>) {
        let kind = kind.filter(|kind| !has_unknown(kind)).unwrap_or_else(|| {
            self.untyped.insert(name.clone());
            self.narrow.remove(&name);
            DataType::Text.optional()
        });
        self.members.push(StructField { name, kind });
    }

    pub(super) fn members(&self) -> &[StructField] {
        &self.members
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.members.iter().any(|member| member.name == name)
    }

    /// Returns why the columns cannot be written, if they cannot.
    pub(super) fn objection(&self) -> Option<String> {
        language::parse(&language::show(&self.members)).err()
    }

    /// Refuses a declared schema whose rows could not go into the table.
    pub(super) fn check(&self, declared: &[StructField], partition_by: &[String]) -> Result<()> {
        if let Some(extra) = declared.iter().find(|own| !self.has(&own.name)) {
            return Err(self.no_such_column(&extra.name, false));
        }
        for StructField { name, kind } in &self.members {
            match declared.iter().find(|own| own.name == *name) {
                None if !kind.is_optional() || partition_by.contains(name) => {
                    return Err(self.lacking(name));
                }
                Some(own) if !self.untyped.contains(name) && !may_convert(&own.kind, kind) => {
                    let (kind, own) = (kind.required(), own.kind.required());
                    let message =
                        format!("the table's column {name} is {kind}, but the job declares {own}");
                    return Err(Error::data(message).with_help(FIX_ROWS));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn with_names(&self, message: String) -> Error {
        let names = Vec::from_iter(self.members.iter().map(|member| &*member.name)).join(", ");
        let names = escape::excerpt(names.as_bytes(), 400);
        Error::data(message).with_detail("note", format!("its columns are {names}"))
    }

    fn no_such_column(&self, name: &str, is_key: bool) -> Error {
        let name = escape::excerpt(name.as_bytes(), 200);
        let error = self.with_names(format!("the table has no column {name}"));
        error.with_help(match is_key {
            true => format!("--output-schema names the key's fields, and {LEAVE_KEY_OUT}"),
            false => FIX_ROWS.into(),
        })
    }

    fn lacking(&self, name: &str) -> Error {
        let error = self.with_names(format!(
            "the table needs the column {name}, which the job's rows lack"
        ));
        error.with_help(FIX_ROWS)
    }
}

pub(super) fn has_unknown(kind: &DataType) -> bool {
    *kind.required() == DataType::Unknown || kind.children().into_iter().any(has_unknown)
}

/// Whether the two are of one family. Only the values tell whether they really convert.
fn may_convert(from: &DataType, to: &DataType) -> bool {
    use DataType::{Decimal, Float, Integer};
    match (from.required(), to.required()) {
        (Integer | Float | Decimal(_), Integer | Float | Decimal(_)) => true,
        (from, to) => from == to || (from.is_nested() && to.is_nested()),
    }
}

#[derive(Debug)]
pub struct Fit {
    /// This is the job's own layout.
    pub(super) written: Layout,
    table: TableColumns,
    /// No row may lack these columns, even if they may be null.
    partition_by: Vec<String>,
}

impl Fit {
    /// Returns the layout in which a job with the layout `written` adds to `table`.
    pub(super) fn layout(written: Layout, table: &TableColumns, partition_by: &[String]) -> Layout {
        let fit = Self {
            written: written.clone(),
            table: table.clone(),
            partition_by: partition_by.into(),
        };
        Layout {
            declared: fit.declared_without(&[]),
            narrow: table.narrow.clone().into(),
            fit: Some(fit.into()),
            ..written
        }
    }

    /// Returns the table's columns other than `left_out`, or none if the type of one is open.
    pub(super) fn declared_without(&self, left_out: &[String]) -> Arc<[StructField]> {
        let TableColumns {
            members, untyped, ..
        } = &self.table;
        let is_typed = untyped.iter().all(|name| left_out.contains(name));
        let others = members
            .iter()
            .filter(|member| is_typed && !left_out.contains(&member.name));
        others.cloned().collect()
    }

    pub(super) fn conform(
        &self,
        batch: &Batch,
        take: &mut dyn FnMut(&Batch) -> Result<()>,
    ) -> Result<()> {
        let mut layout = self.written.clone();
        if self.is_by_position(batch) {
            (layout.declared, layout.is_of_table) = (self.declared_without(&[]), true);
        }
        layout.conform(batch, &mut |batch| {
            take(&self.arrange(&layout.table(batch)?, &layout)?)
        })
    }

    /// Fields without names go to the table's columns as they would go to a declared schema.
    fn is_by_position(&self, batch: &Batch) -> bool {
        let is_unnamed = |side: &[Column], stem: &str| {
            let is_known = self.table.has(stem) || self.table.has(&format!("{stem}_1"));
            !side.is_empty() && row_of(side).is_none() && !is_known
        };
        let (keys, values) = (
            if self.written.rows {
                &[]
            } else {
                &batch.keys[..]
            },
            &batch.values,
        );
        // A key beside a row that names the first column itself is one that should be left out.
        let first = self.table.members.first().map(|member| &member.name);
        let names_first = row_of(values)
            .zip(first)
            .is_some_and(|(row, first)| row.names.contains(first));
        !self.written.is_declared()
            && self.table.untyped.is_empty()
            && ((is_unnamed(keys, "key") && !names_first) || is_unnamed(values, "value"))
    }

    fn arrange(&self, rows: &NamedBatch<'_>, layout: &Layout) -> Result<Batch> {
        let (batch, table) = (&*rows.batch, &self.table);
        let refuse = |row: usize, error: Error| match row < batch.len {
            true => error
                .with_detail("record", print::excerpt(batch.columns(), row))
                .misfit(),
            false => error,
        };
        let own = || rows.names.iter().zip(batch.columns());
        for (place, (name, column)) in own().enumerate().filter(|(_, (name, _))| !table.has(name)) {
            if let Some(row) = (0..batch.len).find(|row| !column.is_null(*row)) {
                let is_key = place < batch.keys.len() && !layout.is_declared();
                return Err(refuse(row, table.no_such_column(name, is_key)));
            }
        }
        let nulls = Column::Unknown(batch.len);
        let fit = |StructField { name, kind }: &StructField| {
            let column = match own().find(|(own, _)| *own == name) {
                Some((_, column)) => column,
                None if batch.len == 0
                    || (kind.is_optional() && !self.partition_by.contains(name)) =>
                {
                    &nulls
                }
                None => return Err(refuse(0, table.lacking(name))),
            };
            match table.untyped.contains(name) {
                true => Ok(column.clone()),
                false => convert(column, name, kind).map_err(|(row, error)| refuse(row, error)),
            }
        };
        let (len, mut values) = (
            batch.len,
            table.members.iter().map(fit).collect::<Result<Vec<_>>>()?,
        );
        if !table.untyped.is_empty() {
            let names = table
                .members
                .iter()
                .map(|member| member.name.clone())
                .collect();
            values = vec![Column::Struct(Struct {
                len,
                names,
                fields: values,
            })];
        }
        Ok(Batch {
            len,
            values,
            ..Batch::default()
        })
    }
}

fn convert(column: &Column, name: &str, kind: &DataType) -> Result<Column, (usize, Error)> {
    let refuse = |message: String| Error::data(message).with_help(FIX_ROWS);
    // No one has declared that text such as a postcode is a number.
    if matches!(column.required(), Column::Text(_)) && may_convert(&DataType::Integer, kind) {
        let is_padded =
            |row: &usize| matches!(column.get(*row), Field::Text([b'0', b'0'..=b'9', ..]));
        if let Some(row) = (0..column.len()).find(is_padded) {
            let kind = kind.required();
            return Err((
                row,
                refuse(format!(
                    "the table's column {name} is {kind}, which would drop the zeros that its text starts with"
                )),
            ));
        }
    }
    Cast::column(column, kind).map_err(|(row, misfit)| {
        let misfit = misfit.in_field(name);
        let path = escape::excerpt(misfit.path().as_bytes(), 200);
        let message = match misfit.contrast.as_deref() {
            Some((wanted, found)) => format!("the table's column {path} is {wanted}, but {found}"),
            None => format!("a record does not fit the table: {path} {}", misfit.problem),
        };
        (row, refuse(message))
    })
}
