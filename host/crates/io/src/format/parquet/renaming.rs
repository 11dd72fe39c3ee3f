//! Gives the fields in a table's data file the names that the table has for them now.

use super::damage::{Outcome, unsupported};
use crate::source::table::{TableField, TableType};

/// A field that the table does not have gets this name, so that no column matches it.
const DROPPED: &str = "(dropped)";

/// One element of Parquet's schema, which lists a tree in the order of its depth.
pub(super) struct Element<'a> {
    pub name: &'a [u8],
    pub id: Option<i64>,
    pub children: i64,
    pub is_repeated: bool,
}

/// What the children of a group are.
#[derive(Clone, Copy)]
enum Children<'a> {
    Named(&'a [TableField]),
    /// The child is the repeated part of a list with these items.
    List(&'a TableField),
    /// The child is the repeated part of a map with this key and value.
    Map(&'a [TableField]),
    /// The children are these fields, in order.
    Placed(&'a [TableField]),
    Unknown,
}

impl<'a> Children<'a> {
    fn of(kind: &'a TableType) -> Self {
        match kind {
            TableType::Struct(fields) => Self::Named(fields),
            TableType::List(item) => Self::List(item),
            TableType::Map(entry) => Self::Map(&entry[..]),
            _ => Self::Unknown,
        }
    }
}

pub(super) struct Renaming<'a> {
    columns: &'a [TableField],
    /// Each open group has its children, and the number of them that are left.
    groups: Vec<(Children<'a>, i64)>,
}

impl<'a> Renaming<'a> {
    pub(super) fn new(columns: &'a [TableField]) -> Self {
        let groups = Vec::new();
        Self { columns, groups }
    }

    /// Takes each element in turn. Returns its new name, if it gets one, and its type in the table.
    pub(super) fn next(
        &mut self,
        element: &Element<'_>,
    ) -> Outcome<(Option<&'a str>, Option<&'a TableType>)> {
        while self.groups.len() > 1 && self.groups.pop_if(|(_, left)| *left <= 0).is_some() {}
        let is_column = self.groups.len() == 1;
        let Some((siblings, left)) = self.groups.last_mut() else {
            self.groups
                .push((Children::Named(self.columns), element.children));
            return Ok((None, None));
        };
        *left = left.saturating_sub(1);
        let (mut name, mut children) = (None, Children::Unknown);
        let field = match *siblings {
            Children::Named(fields) => {
                let needs_id =
                    |field: &TableField| field.id.is_some() && field.stored_names.is_empty();
                if is_column && element.id.is_none() && fields.iter().all(needs_id) {
                    return Err(unsupported(
                        "its columns have no field IDs, and the table has no name mapping",
                    ));
                }
                let field = find(fields, element);
                name = Some(field.map_or(DROPPED, |field| &field.name));
                match field.map(|field| &field.kind) {
                    // A repeated field with no annotation is a list of itself.
                    Some(TableType::List(item)) if element.is_repeated => Some(&**item),
                    _ => field,
                }
            }
            Children::List(item) if is_wrapper(element) => {
                children = Children::Placed(std::slice::from_ref(item));
                None
            }
            Children::List(item) => Some(item),
            Children::Map(entry) => {
                children = Children::Placed(entry);
                None
            }
            Children::Placed([field, rest @ ..]) => {
                *siblings = Children::Placed(rest);
                Some(field)
            }
            Children::Placed([]) | Children::Unknown => None,
        };
        let kind = field.map(|field| &field.kind);
        if element.children > 0 {
            self.groups
                .push((kind.map_or(children, Children::of), element.children));
        }
        Ok((name, kind))
    }
}

fn find<'a>(fields: &'a [TableField], element: &Element<'_>) -> Option<&'a TableField> {
    let by = |is_same: fn(&[u8], &[u8]) -> bool| {
        fields.iter().find(|field| match field.id.zip(element.id) {
            Some((own, stored)) => i64::from(own) == stored,
            None => (field.stored_names.iter()).any(|name| is_same(name.as_bytes(), element.name)),
        })
    };
    by(<[u8]>::eq).or_else(|| by(<[u8]>::eq_ignore_ascii_case))
}

/// In the older forms of a list, the repeated field is itself the item.
fn is_wrapper(element: &Element<'_>) -> bool {
    element.children == 1 && element.name != b"array" && !element.name.ends_with(b"_tuple")
}
