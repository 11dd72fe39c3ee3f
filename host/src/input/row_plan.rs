//! What must be learned from all the files of an input before any of its rows is read.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::formats::check_spellings;
use super::row::{self, Folders, InputSchema, RowSpec};
use super::{ArchiveCursor, FileFormat, FileSplit, GLOB_MARKS, InputOptions, InputSplit};
use crate::format::batch::{Kind, Member, language};
use crate::support::error::Result;
use crate::support::threads;

/// It is made once, where the files are listed, so that every task reads them alike.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RowPlan {
    /// What `--input-schema auto` found, in the schema language.
    schema: Option<String>,
    folders: Folders,
}

impl RowPlan {
    /// `inputs` are the paths and globs that the user gave, each with whether it names one file.
    pub(crate) fn new(
        inputs: &[(PathBuf, bool)],
        splits: &[InputSplit],
        format: &dyn FileFormat,
        options: &InputOptions,
        cursor: &Arc<ArchiveCursor>,
    ) -> Result<Self> {
        check_spellings(options)?;
        let files = splits.iter().flat_map(InputSplit::files);
        let files: Vec<_> = files.filter(|file| file.start == 0).collect();
        let paths: Vec<&Path> = files.iter().map(|file| &*file.path).collect();
        let folders = Folders::new(
            inputs.iter().map(|(path, is_file)| base(path, *is_file)),
            &paths,
        );
        let schema = match options.schema {
            Some(InputSchema::Auto) => find_schema(&files, format, &folders, cursor)?,
            _ => None,
        };
        Ok(Self { schema, folders })
    }

    pub(super) fn spec(&self, options: &InputOptions) -> RowSpec {
        let members = match &options.schema {
            Some(InputSchema::Given(members)) => Some(members.clone()),
            _ => (self.schema.as_ref()).and_then(|it| language::parse(it).ok()),
        };
        RowSpec::new(members, options.spellings.clone(), self.folders.clone())
    }
}

/// The folder below which partitions count, for an input that the user gave. Those that the path
/// itself ends in count too, as in `sales/land=de` or `sales/land=de/*.csv`.
fn base(input: &Path, is_file: bool) -> PathBuf {
    let text = input.to_string_lossy();
    let first_mark = text.find(GLOB_MARKS);
    let mut base = match first_mark {
        Some(at) if !is_file => Path::new(&text[..text[..at].rfind('/').map_or(0, |it| it + 1)]),
        _ if is_file => input.parent().unwrap_or(input),
        _ => input,
    };
    while let (Some(name), Some(parent)) = (base.file_name(), base.parent()) {
        if !row::is_partition(name) {
            break;
        }
        base = parent;
    }
    base.into()
}

/// The columns of all the files, in the order in which they are met, and then those of the folders.
fn find_schema(
    files: &[&FileSplit],
    format: &dyn FileFormat,
    folders: &Folders,
    cursor: &Arc<ArchiveCursor>,
) -> Result<Option<String>> {
    let mut all: Option<Vec<Member>> = None;
    // The members of an archive are read in order, in one pass over it.
    let read =
        |file: &&FileSplit| format.columns(&file.range(0, file.file_length).with_cursor(cursor));
    let at_once = match files.first() {
        Some(file) if files.iter().all(|it| it.member().is_none()) => {
            file.file()?.location.store.parallel_requests()
        }
        _ => 1,
    };
    threads::for_each_in_order(files, at_once, read, |file, own| {
        let refuse = |fault| row::no_schema(&file.path, fault);
        let members = match (all.take(), own) {
            (Some(all), Some(own)) if all == own => Some(all),
            (Some(all), Some(own)) => {
                let joined = row::join_members(&all, &own);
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
    // The language has no struct without fields.
    let unusable = |why| row::no_schema(&files[0].path, format!("it found {text}, and {why}"));
    language::parse(&text).map_err(unusable)?;
    Ok(Some(text))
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

#[cfg(test)]
mod tests {
    use super::*;

    fn columns(input: &str, file: &str) -> String {
        let folders = Folders::new(
            [base(input.as_ref(), input == file)].into_iter(),
            &[file.as_ref()],
        );
        let fields = folders.json_fields(Path::new(file), false).unwrap().0;
        let fields: Vec<_> = fields.into_iter().map(|(_, text)| text).collect();
        String::from_utf8(fields.join(&b',')).unwrap()
    }

    #[test]
    fn folders_count_from_the_table_down() {
        for root in ["", "./", "/job=7/", "s3://bucket/job=7/"] {
            let file = format!("{root}t/a=1/b=x%2Fy+z/c=0.csv");
            for input in ["t", "t/", "t/a=1", "t/*/*", "t/a=1/b=*/*.csv"] {
                let found = columns(&format!("{root}{input}"), &file);
                assert_eq!(found, r#""a":1,"b":"x/y+z""#, "{root}{input}");
            }
            assert_eq!(columns(&file, &file), r#""a":1,"b":"x/y+z""#);
        }
        assert_eq!(columns("t", "t/a=01/more/f"), r#""a":"01""#);
        assert_eq!(columns("a=1", "a=1/=2/a=/f"), r#""a":"""#);
        assert_eq!(columns("/a=1/t", "/a=1/t/f"), "");
    }
}
