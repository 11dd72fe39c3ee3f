//! A source and its splits, in the form that another process receives.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use mrhost_core::error::Result;
use mrhost_store::{StoredFile, Stores, Version};
use serde::{Deserialize, Serialize};

use super::Source;
use super::table::{Table, TableFile};
use crate::format::Descriptor;
use crate::input::{CombineFileSplit, FileSplit, InputSplit, Member};

/// Some of a source's files. All of them in one message would take several times their own memory.
#[derive(Serialize, Deserialize)]
pub struct FilePage(Vec<(OsString, Version)>);

impl FilePage {
    const FILES: usize = 512;

    /// Returns the page that starts with the file at the index `start`.
    pub fn of(source: &Source, start: usize) -> Self {
        let files = source.files.iter().skip(start).take(Self::FILES);
        Self(Vec::from_iter(
            files.map(|file| (file.path().into(), file.version.clone())),
        ))
    }
}

/// A source for the jail to scan.
#[derive(Serialize, Deserialize)]
pub struct SourceSpec {
    /// This many files follow in [pages](FilePage).
    files: usize,
    format: Option<&'static Descriptor>,
    tables: Vec<Table>,
    roots: Vec<(OsString, bool)>,
    aliases: Vec<(OsString, OsString)>,
    passed_over: Vec<OsString>,
    is_arriving: bool,
}

impl SourceSpec {
    pub fn of(source: &Source) -> Self {
        let (roots, aliases) = (source.roots.iter(), source.aliases.iter());
        Self {
            files: source.files.len(),
            format: source.format,
            tables: source.version().into_iter().cloned().collect(),
            roots: roots
                .map(|(path, is_file)| (path.into(), *is_file))
                .collect(),
            aliases: aliases
                .map(|(path, shown)| (path.into(), shown.into()))
                .collect(),
            passed_over: source.passed_over.iter().map(Into::into).collect(),
            is_arriving: source.arriving.is_some(),
        }
    }

    /// `page` fetches the files from an index on.
    pub fn open(self, stores: &Stores, page: impl Fn(usize) -> Result<FilePage>) -> Result<Source> {
        let mut files = Vec::with_capacity(self.files);
        for start in (0..self.files).step_by(FilePage::FILES) {
            for (path, version) in page(start)?.0 {
                files.push(StoredFile::new(stores.locate(path)?, version));
            }
        }
        let arriving = files.first().filter(|_| self.is_arriving);
        let (roots, aliases) = (self.roots.into_iter(), self.aliases.into_iter());
        Ok(Source {
            arriving: arriving
                .map(|file| file.open(u64::MAX))
                .transpose()?
                .map(Into::into),
            files,
            format: self.format,
            tables: self.tables.into_iter().map(Arc::new).collect(),
            passed_over: self.passed_over.into_iter().map(Into::into).collect(),
            roots: roots
                .map(|(path, is_file)| (path.into(), is_file))
                .collect(),
            aliases: aliases
                .map(|(path, shown)| (path.into(), shown.into()))
                .collect(),
            ..Source::default()
        })
    }
}

/// A split for another machine to read.
#[derive(Serialize, Deserialize)]
pub struct SplitSpec(Vec<Range>);

#[derive(Serialize, Deserialize)]
struct Range {
    /// This path does not depend on the working folder.
    path: OsString,
    shown: OsString,
    start: u64,
    length: u64,
    version: Version,
    /// If the range is in a member, `path` and `version` are those of its archive.
    member: Option<Member>,
    table: Option<Table>,
}

impl SplitSpec {
    pub fn of(source: &Source, split: &InputSplit) -> Result<Self> {
        let range = |file: &FileSplit| {
            let stored = file.file()?;
            let location = &stored.location;
            Ok(Range {
                path: location.store.absolute(&location.path)?.into(),
                shown: source.shown(&file.path).into(),
                start: file.start,
                length: file.length,
                version: stored.version.clone(),
                member: file.member().cloned(),
                table: file
                    .table_file()
                    .map(|file| file.alone(&*location.store))
                    .transpose()?,
            })
        };
        split
            .files()
            .iter()
            .map(range)
            .collect::<Result<_>>()
            .map(Self)
    }

    /// Returns every file that reading the split opens, with those that list its deleted rows.
    pub fn files(&self, stores: &Stores) -> Result<Vec<StoredFile>> {
        let mut files = Vec::new();
        for range in &self.0 {
            let own = (range.path.as_ref(), &range.version);
            let deletes = range.table.iter().flat_map(Table::delete_files);
            for (path, version) in deletes.chain([own]) {
                files.push(StoredFile::new(stores.locate(path)?, version.clone()));
            }
        }
        Ok(files)
    }

    /// Returns the split, with a source that knows only the names of its files.
    pub fn open(&self, stores: &Stores) -> Result<(Source, InputSplit)> {
        let (mut source, mut files) = (Source::default(), Vec::new());
        for range in &self.0 {
            let file = StoredFile::new(stores.locate(&range.path)?, range.version.clone());
            let whole = match (&range.member, &range.table) {
                (Some(member), _) => FileSplit::of_member(file, member.clone()),
                (_, Some(table)) => FileSplit::whole(file).in_table(TableFile::only(table.clone())),
                _ => FileSplit::whole(file),
            };
            (source.aliases).insert(whole.path.clone(), PathBuf::from(&range.shown));
            files.push(whole.range(range.start, range.length));
        }
        Ok((source, InputSplit::Combine(CombineFileSplit::new(files))))
    }
}
