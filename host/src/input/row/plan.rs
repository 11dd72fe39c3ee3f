//! What must be learned from all the files of an input before any of its rows is read.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::InputSchema;
use super::folders::Folders;
use crate::format::batch::{DecimalType, Kind, Member, Misfit, language};
use crate::input::{ArchiveCursor, FileFormat, FileSplit, InputOptions, InputSplit};
use crate::support::error::{Error, Result};
use crate::support::threads;

const GIVE_SCHEMA: &str = "name the columns that the job needs, as in --input-schema a:int,b:text";

/// It is made once, where the files are listed, so that every task reads them alike.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RowPlan {
    /// What `--input-schema auto` found, in the schema language.
    schema: Option<String>,
    pub(super) folders: Folders,
}

impl RowPlan {
    /// `inputs` are the paths and globs that the user gave, each with whether it names one file.
    pub(crate) fn new(
        inputs: &[(PathBuf, bool)],
        splits: &[InputSplit],
        format: &dyn FileFormat,
        options: &InputOptions,
        temp_dir: &Path,
    ) -> Result<Self> {
        let files = splits.iter().flat_map(InputSplit::files);
        let files: Vec<_> = files.filter(|file| file.start == 0).collect();
        let paths: Vec<&Path> = files.iter().map(|file| &*file.path).collect();
        let folders = Folders::new(inputs, &paths);
        let schema = match options.schema {
            Some(InputSchema::Auto) => find_schema(&files, format, &folders, temp_dir)?,
            _ => None,
        };
        Ok(Self { schema, folders })
    }

    pub(super) fn found_columns(&self) -> Option<Vec<Member>> {
        language::parse(self.schema.as_ref()?).ok()
    }
}

/// The columns of all the files, in the order in which they are met, and then those of the folders.
fn find_schema(
    files: &[&FileSplit],
    format: &dyn FileFormat,
    folders: &Folders,
    temp_dir: &Path,
) -> Result<Option<String>> {
    let mut all: Option<Vec<Member>> = None;
    // The members of an archive are read in order, in one pass over it.
    let cursor = ArchiveCursor::new(temp_dir.into());
    let read =
        |file: &&FileSplit| format.columns(&file.range(0, file.file_length).with_cursor(&cursor));
    let at_once = match files.first() {
        Some(file) if files.iter().all(|it| it.member().is_none()) => {
            file.file()?.location.store.parallel_requests()
        }
        _ => 1,
    };
    threads::for_each_in_order(files, at_once, read, |file, own| {
        let refuse = |fault: String| {
            let path = file.path.display();
            Error::data(format!("--input-schema auto fails at {path}: {fault}"))
                .with_help(GIVE_SCHEMA)
        };
        let members = match (all.take(), own) {
            (Some(all), Some(own)) if all == own => Some(all),
            (Some(all), Some(own)) => {
                let joined = join_members(&all, &own);
                Some(joined.map_err(|misfit| refuse(format!("column {misfit}")))?)
            }
            (all, own) => all.or(own),
        };
        (members.as_deref().map_or(Ok(()), language::check)).map_err(refuse)?;
        all = members;
        Ok(())
    })?;
    let Some(mut members) = all else {
        return Ok(None);
    };
    for member in folders.members(files.len()) {
        if members.iter().all(|it| it.name != member.name) {
            members.push(member);
        }
    }
    members.iter_mut().for_each(|it| settle(&mut it.kind));
    let text = language::show(&members);
    language::parse(&text).map_err(|why| {
        Error::data(format!("--input-schema auto found no usable schema: {why}"))
            .with_help(GIVE_SCHEMA)
    })?;
    Ok(Some(text))
}

/// The fields of `a`, then those that only `b` has. A field that one of them lacks is optional.
fn join_members(a: &[Member], b: &[Member]) -> Result<Vec<Member>, Misfit> {
    let mut unmatched: HashMap<_, _> = b.iter().map(|it| (&it.name, &it.kind)).collect();
    let mut members = Vec::new();
    for Member { name, kind } in a {
        let kind = match unmatched.remove(name) {
            Some(other) => join(kind, other).map_err(|it| it.in_field(name))?,
            None => kind.clone().optional(),
        };
        let name = name.clone();
        members.push(Member { name, kind });
    }
    let only_in_b = b.iter().filter(|it| unmatched.contains_key(&it.name));
    members.extend(only_in_b.map(|it| Member {
        name: it.name.clone(),
        kind: it.kind.clone().optional(),
    }));
    Ok(members)
}

/// A type that the readers can give the values of both `a` and `b`.
pub(in crate::input) fn join(a: &Kind, b: &Kind) -> Result<Kind, Misfit> {
    use Kind::{Date, Decimal, Float, Integer, List, Map, Struct, Timestamp, Unknown};
    let decimal = |a: &DecimalType, whole_digits: u8, scale: u8| {
        let scale = a.scale.max(scale);
        let digits = (a.precision - a.scale).max(whole_digits) + scale;
        let precision = digits.min(DecimalType::MAX_PRECISION);
        Decimal(DecimalType { precision, scale })
    };
    let kind = match (a.required(), b.required()) {
        (a, b) if a == b => a.clone(),
        (Unknown, known) | (known, Unknown) => known.clone().optional(),
        (Integer, Float) | (Float, Integer) => Float,
        (Date, Timestamp) | (Timestamp, Date) => Timestamp,
        (Decimal(a), Decimal(b)) => decimal(a, b.precision - b.scale, b.scale),
        (Decimal(a), Integer) | (Integer, Decimal(a)) => decimal(a, 19, 0),
        (List(a), List(b)) => List(join(a, b).map_err(|it| it.inside("[]"))?.into()),
        (Map(a_key, a), Map(b_key, b)) => Map(
            (join(a_key, b_key).map_err(|it| it.inside("[key]"))?).into(),
            (join(a, b).map_err(|it| it.inside("[]"))?).into(),
        ),
        (Struct(a), Struct(b)) => Struct(join_members(a, b)?),
        (a, b) => return Err(Misfit::new(format!("is both {a} and {b}"))),
    };
    let is_optional = a.is_optional() || b.is_optional();
    Ok(if is_optional { kind.optional() } else { kind })
}

/// Makes text of a column that holds only nulls.
fn settle(kind: &mut Kind) {
    match kind {
        _ if *kind.required() == Kind::Unknown => *kind = Kind::Text.optional(),
        Kind::Optional(inner) | Kind::List(inner) | Kind::Map(_, inner) => settle(inner),
        Kind::Struct(members) => members.iter_mut().for_each(|it| settle(&mut it.kind)),
        _ => {}
    }
}
