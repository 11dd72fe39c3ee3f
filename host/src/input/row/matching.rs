//! Matches the columns of a schema to those of a file, by name.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::{BadValue, Decoded, RowSpec};
use crate::format::batch::{Column, Member, Struct, language};
use crate::support::error::{Error, Result};
use crate::support::escape;

/// Where one column of the schema comes from, in one file.
pub(in crate::input) enum Origin {
    /// The file's column that has this index.
    File(usize),
    /// One item, which every row gets: a folder's value, or null.
    Constant(Column),
}

impl RowSpec {
    /// For each column of the schema, the one item that a folder above `path` gives it, if any.
    pub(in crate::input) fn folder_values(&self, path: &Path) -> Result<Vec<Option<Column>>> {
        let members = self.members().unwrap_or_default();
        (members.iter().map(|it| self.folder_value(it, path))).collect()
    }

    fn folder_value(&self, member: &Member, path: &Path) -> Result<Option<Column>> {
        let partitions = self.folders.partitions(path);
        let partition = partitions.iter().find(|it| it.name == member.name);
        let column = partition.map(|it| it.column(&member.kind, &self.spellings));
        column.transpose().map_err(|it| it.into_folder_error(path))
    }

    /// The origin of each column of the schema, in the file `path` whose columns are `names`.
    /// A file's own column goes before a folder's. `help` is a likelier remedy for a missing one.
    pub(in crate::input) fn origins(
        &self,
        names: &[&str],
        path: &Path,
        help: Option<&str>,
    ) -> Result<Vec<Origin>> {
        let members = self.members().unwrap_or_default();
        let places: HashMap<_, _> = names.iter().copied().enumerate().map(swap).rev().collect();
        let wanted: HashSet<_> = members.iter().map(|it| &*it.name).collect();
        let unused = names.iter().filter(|name| !wanted.contains(*name));
        let alike: HashMap<_, _> = unused.map(|name| (loosely(name), *name)).collect();
        let origin = |member: &Member| {
            if let Some(place) = places.get(&*member.name) {
                return Ok(Origin::File(*place));
            } else if let Some(column) = self.folder_value(member, path)? {
                return Ok(Origin::Constant(column));
            }
            // A column of nulls would hide a slip in the name.
            let mut nulls = Column::new(&member.kind);
            match alike.get(&loosely(&member.name)) {
                None if nulls.push_null() => Ok(Origin::Constant(nulls)),
                alike => {
                    let error = no_such_column(member, names, alike.copied(), path);
                    Err(match help.filter(|_| alike.is_none()) {
                        Some(help) => error.with_help(help),
                        None => error,
                    })
                }
            }
        };
        members.iter().map(origin).collect()
    }
}

fn swap<A, B>((a, b): (A, B)) -> (B, A) {
    (b, a)
}

fn loosely(name: &str) -> String {
    name.trim().to_lowercase()
}

fn no_such_column(member: &Member, names: &[&str], alike: Option<&str>, path: &Path) -> Error {
    let (name, path) = (&member.name, path.display());
    let names: Vec<_> = names.iter().map(|it| language::quote(it)).collect();
    let help = match alike {
        Some(alike) if alike.trim_start() == name => format!(
            "it has \"{alike}\": names must be the same, and in CSV --csv-skip-spaces drops the \
             spaces after a delimiter"
        ),
        Some(alike) => {
            format!("it has \"{alike}\": names must be the same, in case and spaces too")
        }
        None => format!(
            "if some files lack the column, {}:{}? reads it as null",
            language::quote(name),
            member.kind
        ),
    };
    Error::data(format!("{path} has no column \"{name}\""))
        .with_detail("it has", escape::excerpt(names.join(",").as_bytes(), 1000))
        .with_help(help)
}

/// For a column and those inside it: which field of a struct each field of the file goes to.
/// It is worked out when first needed, since a file's type may be a union, or contain itself.
#[derive(Default)]
pub(in crate::input) struct Matching {
    /// The file's type that `places` are for.
    source: Option<usize>,
    /// For each of the file's fields.
    pub places: Vec<Option<usize>>,
    /// The struct's fields that the file lacks.
    lacking: Vec<usize>,
    /// For a list's items, a map's values, or each field of a struct.
    pub inner: Vec<Matching>,
}

impl Matching {
    pub(in crate::input) fn of_items(&mut self) -> &mut Self {
        self.inner.resize_with(1, Self::default);
        &mut self.inner[0]
    }

    /// `source` tells the file's types apart, and `names` are that type's fields.
    pub(in crate::input) fn match_fields<'a>(
        &mut self,
        source: usize,
        names: impl Iterator<Item = &'a str>,
        wanted: &Struct,
    ) {
        if self.source.replace(source) == Some(source) {
            return;
        }
        let mut unmatched: HashMap<_, _> = wanted.names.iter().map(|it| &**it).zip(0..).collect();
        self.places = names.map(|name| unmatched.remove(name)).collect();
        self.lacking = unmatched.into_values().collect();
        self.lacking.sort_unstable();
        self.inner.resize_with(wanted.fields.len(), Self::default);
    }

    /// Ends an item of `fields`, with null in those that the file lacks.
    pub(in crate::input) fn end_struct(&self, fields: &mut Struct) -> Decoded {
        for &index in &self.lacking {
            let field = &mut fields.fields[index];
            if !field.push_null() {
                return Err(BadValue::no_value("missing", field).in_field(&fields.names[index]));
            }
        }
        fields.len += 1;
        Ok(())
    }
}
