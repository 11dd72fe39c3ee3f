//! Matches the columns of a schema to those of a file, by name.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use mrhost_batch::{Column, Struct, StructField, language};
use mrhost_core::error::{Error, Result};
use mrhost_core::escape;

use super::folders::Partition;
use super::{BadValue, Decoded, RowSpec, advice};

/// Where one column of the schema comes from, in one file.
pub enum Origin {
    /// It comes from the file's column with this index.
    File(usize),
    /// Every row gets this one item: a folder's value, or null.
    Constant(Column),
}

impl RowSpec {
    /// Returns the one item, if any, that a folder above `path` gives each column of the schema.
    pub fn folder_values(&self, path: &Path) -> Result<Vec<Option<Column>>> {
        let members = self.members().unwrap_or_default();
        let partitions = self.folders.partitions(path);
        (members
            .iter()
            .map(|member| self.folder_value(member, &partitions, path)))
        .collect()
    }

    /// Returns the names of the folders above `path` that give no column of the schema.
    pub fn unused_folders(&self, path: &Path) -> Vec<String> {
        let members = self.members().unwrap_or_default();
        let is_used = |name: &str| {
            members
                .iter()
                .any(|member| loosely(&member.name) == loosely(name))
        };
        let names = self
            .folders
            .partitions(path)
            .into_iter()
            .map(|folder| folder.name);
        names.filter(|name| !is_used(name)).collect()
    }

    fn folder_value(
        &self,
        member: &StructField,
        partitions: &[Partition],
        path: &Path,
    ) -> Result<Option<Column>> {
        let partition = (partitions
            .iter()
            .find(|partition| partition.name == member.name))
        .or_else(|| {
            partitions
                .iter()
                .find(|partition| loosely(&partition.name) == loosely(&member.name))
        });
        let column = partition.map(|partition| partition.column(&member.kind, &self.spellings));
        column
            .transpose()
            .map_err(|bad| bad.into_folder_error(path))
    }

    /// Finds the origin of each column of the schema, in the file `path` whose columns are `names`.
    /// A file's own column wins over a folder's. `help` is a likelier remedy for a missing column.
    pub fn origins(&self, names: &[&str], path: &Path, help: Option<&str>) -> Result<Vec<Origin>> {
        let members = self.members().unwrap_or_default();
        let wanted: Vec<_> = members.iter().map(|member| &*member.name).collect();
        let partitions = self.folders.partitions(path);
        let places = find_names(&wanted, names).map_err(|name| {
            let path = path.display();
            Error::data(format!("{path} has several columns that may be \"{name}\""))
                .with_detail("it has", listed(names))
                .with_help("spell the name as the file does, in case and spaces too")
        })?;
        let unused = LazyCell::new(|| {
            let folders = self.unused_folders(path);
            by_stem(unused_names(names, &places).chain(folders.iter().map(String::as_str)))
        });
        let origin = |(member, place): (&StructField, Option<usize>)| {
            if let Some((name, column)) = self.constants.get(&member.name)
                && place.is_none_or(|place| names[place] != name)
            {
                return Ok(Origin::Constant(column.clone()));
            } else if let Some(place) = place {
                return Ok(Origin::File(place));
            } else if let Some(column) = self.folder_value(member, &partitions, path)? {
                return Ok(Origin::Constant(column));
            } else if let Some(found) = unused.get(&stem_of(&member.name)) {
                let is_declared = (self.inference.as_ref()).is_some_and(|own| own.is_declared);
                return Err(near_miss(member, found, path, is_declared));
            }
            let mut nulls = Column::new(&member.kind);
            match nulls.push_null() {
                true => Ok(Origin::Constant(nulls)),
                false => Err(no_such_column(member, names, path, help)),
            }
        };
        members
            .iter()
            .zip(places.iter().copied())
            .map(origin)
            .collect()
    }
}

/// Finds the index of each of `wanted` among `names`. One that is missing takes a name that differs
/// only in case or outer spaces, unless that is wanted itself. The error is a name with two
/// matches.
fn find_names<'a>(wanted: &[&'a str], names: &[&str]) -> Result<Vec<Option<usize>>, &'a str> {
    let exact: HashMap<_, _> = (0..names.len())
        .rev()
        .map(|place| (names[place], place))
        .collect();
    let is_wanted: HashSet<_> = wanted.iter().collect();
    let mut alike = HashMap::<_, Vec<usize>>::new();
    for (place, name) in names.iter().enumerate() {
        if !is_wanted.contains(name) {
            alike.entry(loosely(name)).or_default().push(place);
        }
    }
    let find = |name: &&'a str| match exact.get(name) {
        Some(place) => Ok(Some(*place)),
        None => match alike.remove(&loosely(name)).as_deref() {
            Some([place]) => Ok(Some(*place)),
            Some(_) => Err(*name),
            None => Ok(None),
        },
    };
    wanted.iter().map(find).collect()
}

/// Returns the member called `name`, or else one whose name differs only in case or outer spaces.
pub(crate) fn find_member<'a>(members: &'a [StructField], name: &str) -> Option<&'a StructField> {
    let exact = members.iter().find(|member| member.name == name);
    let name = loosely(name);
    exact.or_else(|| members.iter().find(|member| loosely(&member.name) == name))
}

pub(crate) fn loosely(name: &str) -> String {
    name.trim().to_lowercase()
}

/// Sets `stem` to `name` in lower case, without what separates its words. `user_id`, `userId` and
/// `User ID` have one stem, and so one is a near miss of another.
pub fn name_stem(name: &[u8], stem: &mut Vec<u8>) {
    let is_separator = |c: &char| c.is_whitespace() || "_-.\u{feff}".contains(*c);
    stem.clear();
    if name.is_ascii() {
        let kept = name
            .iter()
            .filter(|byte| !matches!(byte, 0..=b' ' | b'_' | b'-' | b'.'));
        return stem.extend(kept.map(u8::to_ascii_lowercase));
    }
    let mut text = String::from_utf8_lossy(name).to_lowercase();
    text.retain(|c| !is_separator(&c));
    stem.extend_from_slice(text.as_bytes());
}

fn stem_of(name: &str) -> Vec<u8> {
    let mut stem = Vec::new();
    name_stem(name.as_bytes(), &mut stem);
    stem
}

fn by_stem<'a>(names: impl Iterator<Item = &'a str>) -> HashMap<Vec<u8>, String> {
    names.map(|name| (stem_of(name), name.into())).collect()
}

/// Returns those of `names` whose index is not in `places`.
fn unused_names<'a>(names: &[&'a str], places: &[Option<usize>]) -> impl Iterator<Item = &'a str> {
    let used: HashSet<_> = places.iter().flatten().copied().collect();
    let names = names.iter().enumerate();
    names.filter_map(move |(place, name)| (!used.contains(&place)).then_some(*name))
}

/// If the job's class of rows `is_declared`, the user has no schema to write the name in.
fn near_miss(member: &StructField, found: &str, path: &Path, is_declared: bool) -> Error {
    let (name, path) = (&member.name, path.display());
    let shown = escape::excerpt(found.as_bytes(), 200);
    Error::data(format!(
        "{path} has no column \"{name}\", but it has \"{shown}\""
    ))
    .with_help(match is_declared {
        true => format!("give the field that name, or take a Row and read row[\"{shown}\"]"),
        false => advice::for_name(found),
    })
}

fn listed(names: &[&str]) -> String {
    let names: Vec<_> = names.iter().map(|name| language::quote(name)).collect();
    escape::excerpt(names.join(",").as_bytes(), 1000)
}

fn no_such_column(
    member: &StructField,
    names: &[&str],
    path: &Path,
    more_help: Option<&str>,
) -> Error {
    let (name, kind, path) = (&member.name, &member.kind, path.display());
    let more_help = more_help.map_or(String::new(), |help| format!("{help}; "));
    let quoted = language::quote(name);
    Error::data(format!("{path} has no column \"{name}\""))
        .with_detail("it has", listed(names))
        .with_help(format!(
            "{more_help}if some files lack the column, {quoted}:{kind}? reads it as null"
        ))
}

/// Maps the file's fields to a struct's fields, for a column and those inside it. The mapping is
/// worked out when first needed, since a file's type may be a union, or contain itself.
#[derive(Default)]
pub struct Matching {
    /// `places` were worked out for this type of the file.
    source: Option<usize>,
    /// Each of the file's fields goes to the field with this index, if any.
    pub places: Vec<Option<usize>>,
    /// The file lacks these fields of the struct.
    lacking: Vec<usize>,
    /// This is the error for the first lacking field whose name is a near miss.
    misnamed: Option<BadValue>,
    /// These match a list's items, a map's values, or each field of a struct.
    pub inner: Vec<Matching>,
}

impl Matching {
    /// Makes the matching for a row whose file has `width` columns.
    pub fn of_row(origins: &[Origin], width: usize) -> Self {
        let mut this = Self::default();
        this.places.resize(width, None);
        this.inner.resize_with(origins.len(), Self::default);
        for (place, origin) in origins.iter().enumerate() {
            if let Origin::File(index) = origin {
                this.places[*index] = Some(place);
            }
        }
        this
    }

    pub fn of_items(&mut self) -> &mut Self {
        self.inner.resize_with(1, Self::default);
        &mut self.inner[0]
    }

    /// `source` identifies one of the file's types, and `names` are that type's fields.
    pub fn match_fields<'a>(
        &mut self,
        source: usize,
        names: impl Iterator<Item = &'a str>,
        wanted: &Struct,
    ) {
        if self.source.replace(source) == Some(source) {
            return;
        }
        let names: Vec<_> = names.collect();
        let own: Vec<_> = wanted.names.iter().map(|name| &**name).collect();
        // Where it is unclear which field is meant, only the same names match.
        let same = |_| {
            own.iter()
                .map(|wanted| names.iter().position(|name| name == wanted))
                .collect()
        };
        self.places = vec![None; names.len()];
        self.lacking.clear();
        let places = find_names(&own, &names).unwrap_or_else(same);
        for (index, place) in places.iter().enumerate() {
            match *place {
                Some(place) => self.places[place] = Some(index),
                None => self.lacking.push(index),
            }
        }
        let unused = LazyCell::new(|| by_stem(unused_names(&names, &places)));
        self.misnamed = self.lacking.iter().find_map(|&index| {
            let found = unused.get(&stem_of(own[index]))?;
            Some(BadValue::misnamed(found).in_field(own[index]))
        });
        self.inner.resize_with(wanted.fields.len(), Self::default);
    }

    /// Ends an item of `fields`, with null in those that the file lacks.
    pub fn end_struct(&self, fields: &mut Struct) -> Decoded {
        for &index in &self.lacking {
            if let Some(bad) = &self.misnamed {
                return Err(bad.clone());
            }
            let field = &mut fields.fields[index];
            if !field.push_null() {
                return Err(BadValue::no_value("missing", field).in_field(&fields.names[index]));
            }
        }
        fields.len += 1;
        Ok(())
    }
}
