//! Gives a batch's columns the shape of the type that a job declared. That is done once a batch,
//! so reading a record checks no type and looks up no name.

use std::mem::take;

use super::{Column, Slots, Type};
use crate::Result;
use crate::batch::{self, Kind};
use crate::buffer::top_level;

/// The top-level columns of a key or a value, as one column. `what` names them in an error.
pub(crate) fn conform<'a>(
    what: &str,
    declared: &Type,
    mut columns: Vec<Column<'a>>,
    length: usize,
) -> Result<Column<'a>> {
    if *declared == Type::ANY || (columns.is_empty() && declared.nullable) {
        return Ok(Column::nulls(length));
    }
    let is_wrapped = |row: &Column<'_>| {
        let is_row_of_one = row.kind == Kind::Tuple && row.children.len() == 1 && !row.nullable;
        is_row_of_one && declared.kind != Kind::Struct
    };
    let outcome = match &columns[..] {
        [] => Err(String::new()),
        [row] if is_wrapped(row) => check(declared, &row.children[0], true),
        [column] => check(declared, column, false),
        fields if declared.kind == Kind::Tuple => check_each(declared, fields, false),
        _ => Err(String::new()),
    };
    if let Err(path) = outcome {
        let declared = batch::describe(&top_level(&Slots::new(*declared), 0));
        let given = batch::describe(&columns);
        let place = if path.is_empty() {
            ""
        } else {
            ": see the field "
        };
        let message = format!("the job reads its {what} as {declared}, but was given {given}");
        return Err(format!("{message}{place}{path}").into());
    }
    let mut column = match &mut columns[..] {
        [row] if is_wrapped(row) => take(&mut row.children[0]),
        [column] => take(column),
        _ => Column {
            kind: Kind::Tuple,
            length,
            children: columns,
            ..Column::default()
        },
    };
    reshape(declared, &mut column);
    Ok(column)
}

/// The error is the path of the named fields that lead to what differs.
fn check(declared: &Type, column: &Column<'_>, is_nested: bool) -> Result<(), String> {
    let within = |name: &str, path: String| match (name, &*path) {
        ("", only) | (only, "") => only.to_owned(),
        _ => format!("{name}.{path}"),
    };
    let outcome = match (declared.kind, column.kind) {
        (_, Kind::Unknown) => Ok(()),
        (Kind::Unknown, _) if !declared.nullable => Ok(()),
        (Kind::Float | Kind::Decimal, Kind::Integer) if is_nested => Ok(()),
        (Kind::Struct, Kind::Struct | Kind::Tuple) if column.has_names() => {
            let mut fields = declared.names.iter().zip(declared.children);
            fields.try_for_each(|(name, field)| {
                match column.children.iter().find(|given| given.name == *name) {
                    Some(given) => check(field, given, true),
                    None if field.nullable => Ok(()),
                    None => Err((*name).into()),
                }
            })
        }
        (Kind::Map, Kind::Struct | Kind::Tuple)
            if column.has_names() && declared.children[0].kind == Kind::Text =>
        {
            (column.children.iter()).try_for_each(|it| check(&declared.children[1], it, true))
        }
        (Kind::Tuple, Kind::Struct) => check_each(declared, &column.children, true),
        (wanted, given) if wanted == given => check_each(declared, &column.children, true),
        _ => Err(String::new()),
    };
    outcome.map_err(|path| within(&column.name, path))
}

fn check_each(declared: &Type, columns: &[Column<'_>], is_nested: bool) -> Result<(), String> {
    if declared.children.len() != columns.len() {
        return Err(String::new());
    }
    let mut children = declared.children.iter().zip(columns);
    children.try_for_each(|(declared, column)| check(declared, column, is_nested))
}

/// `column` has passed `check`.
fn reshape(declared: &Type, column: &mut Column<'_>) {
    let integers = |column: &Column<'_>| {
        Vec::from_iter((0..column.length).map(|row| i64::from_le_bytes(column.fixed(row))))
    };
    match (declared.kind, column.kind) {
        (Kind::Unknown, _) | (_, Kind::Unknown) => {}
        (Kind::Float, Kind::Integer) => {
            let numbers = integers(column).into_iter();
            column.data = numbers.flat_map(|it| (it as f64).to_le_bytes()).collect();
        }
        (Kind::Decimal, Kind::Integer) => {
            let numbers = integers(column).into_iter().map(i128::from);
            column.data = numbers.flat_map(i128::to_le_bytes).collect();
        }
        (Kind::Map, Kind::Struct | Kind::Tuple) => {
            let mut names = Column::default();
            for field in &mut column.children {
                reshape(&declared.children[1], field);
                names.data.to_mut().extend(field.name.as_bytes());
                let end = names.data.len() as u32;
                names.ends.to_mut().extend(end.to_le_bytes());
            }
            column.children.insert(0, names);
        }
        _ => {
            if declared.kind == Kind::Struct {
                let mut given = take(&mut column.children);
                column.children.extend(declared.names.iter().map(|name| {
                    let index = given.iter().position(|field| field.name == *name);
                    index.map_or_else(|| Column::nulls(column.length), |it| given.swap_remove(it))
                }));
            }
            for (declared, child) in declared.children.iter().zip(&mut column.children) {
                reshape(declared, child);
            }
        }
    }
}
