//! Where an input's records come from.
//!
//! The job's own process opens a [`Source`], which fixes its files and their version. A [`Scan`]
//! then gives its schema and its splits, and needs only those files, so it can run in the jail.
//! A new source is a folder with a function `open`, and a line in [`SOURCES`].

pub mod delta;
mod iceberg;
pub(crate) mod inquiry;
mod query;
mod scan;
mod scanned;
mod spec;
mod stream;
pub mod table;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use inquiry::{Evidence, Inquiry, Jail};
use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, Result};
use mrhost_store::{Entry, ReadAt, StoredFile, Stores};
pub use query::is_database;
pub use scan::{Scan, ScanPlan};
pub use scanned::ScannedSplit;
pub use spec::{FilePage, SourceSpec, SplitSpec};
use stream::Pipe;
pub use stream::{Spooler, is_stream, name_with_codec};

use crate::format::{Descriptor, typed};
use crate::input::{FileFormat, InputOptions, PathFilter, RowPlan, list};

/// Opens the source at a path, or returns `None` if the path is of another kind.
type Open = fn(&mut Request<'_>, &Path) -> Result<Option<Source>>;

/// A path that none of these takes names files, or the folder of a table.
const SOURCES: &[Open] = &[query::open, stream::open, iceberg::open];

/// All that a source may need in order to open.
pub struct Request<'a> {
    pub stores: &'a Stores,
    pub options: &'a InputOptions,
    pub cancel: &'a Cancel,
    /// A table's log is parsed here, if this is set.
    pub jail: Option<Jail<'a>>,
    /// A database gives the rows of this statement.
    pub query: Option<&'a str>,
    /// The step wants only this many of the first rows.
    pub limit: Option<u64>,
    /// Streams can be read only with a spooler.
    pub spooler: Option<&'a mut Spooler>,
    /// A program that embeds the library may bring this format and this filter.
    pub custom_format: Option<Arc<dyn FileFormat>>,
    pub path_filter: Option<Arc<dyn PathFilter>>,
}

/// One input of a step, at one version.
#[derive(Clone, Default)]
pub struct Source {
    /// These files hold the records, in input order.
    pub files: Vec<StoredFile>,
    /// If this is set, it takes the place of `--input-format`.
    pub format: Option<&'static Descriptor>,
    /// These files hold a table's log and its deleted rows.
    companions: Vec<StoredFile>,
    /// If there are tables, all the `files` are theirs.
    tables: Vec<Arc<table::Table>>,
    /// These are the paths that the user gave, each with whether it names one file.
    roots: Vec<(PathBuf, bool)>,
    /// This maps a stream's copy, or an earlier step's file, to the name that users know it by.
    aliases: BTreeMap<PathBuf, PathBuf>,
    /// Each stream comes with the index of its copy in `files`, which is empty so far.
    streams: Vec<(usize, Arc<Pipe>)>,
    /// This stream is mapped as it arrives. Its copy is the only file.
    pub arriving: Option<Arc<dyn ReadAt>>,
    /// This is one of the files or folders that a filter dropped.
    pub left_out: Option<Entry>,
    /// The listing has passed over these partition folders for `--where`.
    passed_over: Vec<PathBuf>,
    pub custom_format: Option<Arc<dyn FileFormat>>,
    path_filter: Option<Arc<dyn PathFilter>>,
}

impl Source {
    /// Opens the source that the user has named by `path`.
    pub fn open(request: &mut Request<'_>, path: &Path) -> Result<Self> {
        let mut opened = SOURCES.iter().map(|open| open(request, path).transpose());
        let opened = opened.find_map(|source| source);
        let mut source = opened.unwrap_or_else(|| Self::of_files(request, path))?;
        let is_file = matches!(&source.files[..], [file] if file.path() == path);
        // A database's URL may hold a password, so its rows go by the name of their copy.
        source.roots = match path.to_str().is_some_and(is_database) {
            true => Vec::from_iter(source.aliases.values().map(|shown| (shown.clone(), true))),
            false => vec![(path.into(), is_file)],
        };
        source.custom_format = request.custom_format.clone();
        source.path_filter = request.path_filter.clone();
        Ok(source)
    }

    /// Lists a file, a folder or a glob.
    fn of_files(request: &Request<'_>, path: &Path) -> Result<Self> {
        // A fault in the format's flags is left for `check_flags` to report.
        let built_in = || RowPlan::default().reader(request.options).ok();
        let format = request.custom_format.clone().or_else(built_in);
        let listing = list::list_input(
            &request.stores.locate(path)?,
            format.is_none_or(|format| format.reads_members()),
            request.options,
            request.path_filter.as_deref(),
            request.cancel,
        )?;
        if let Some((format, root)) = &listing.table {
            return table::open(request, *format, root);
        }
        Ok(Self {
            files: listing.files,
            left_out: listing.left_out,
            passed_over: listing.passed_over,
            ..Self::default()
        })
    }

    /// Makes a source of typed files, which messages show in the folder `shown`.
    pub fn of_typed_files(shown: &Path, files: Vec<StoredFile>) -> Self {
        let alias = |file: &StoredFile| {
            let name = file.path().file_name().unwrap_or_default();
            (file.path().to_owned(), shown.join(name))
        };
        Self {
            aliases: files.iter().map(alias).collect(),
            files,
            format: Some(&typed::FORMAT),
            ..Self::default()
        }
    }

    /// Adds the source of the input's next path.
    pub fn append(&mut self, mut next: Self) -> Result<()> {
        if self.roots.is_empty() {
            *self = next;
            return Ok(());
        } else if self.format != next.format {
            let (first, next) = (self.roots[0].0.display(), next.roots[0].0.display());
            let message = format!("{first} and {next} are sources of different kinds");
            return Err(Error::usage(message).with_help("give each an input of its own, by a name"));
        }
        let streams = next.streams.into_iter();
        (self.streams).extend(streams.map(|(place, pipe)| (self.files.len() + place, pipe)));
        self.files.append(&mut next.files);
        self.companions.append(&mut next.companions);
        self.tables.append(&mut next.tables);
        self.roots.append(&mut next.roots);
        self.passed_over.append(&mut next.passed_over);
        self.aliases.append(&mut next.aliases);
        self.left_out = self.left_out.take().or(next.left_out);
        Ok(())
    }

    /// Refuses a source of which the filters have left nothing.
    pub fn check_listing(&self, options: &InputOptions) -> Result<()> {
        let left_out = self.left_out.as_ref().map(|entry| entry.path.as_path());
        match self.files.is_empty() && self.format.is_none() {
            true => options.globs.check_empty_input(left_out),
            false => Ok(()),
        }
    }

    /// Refuses flags that do not suit the source. Call it once the drivers have set theirs.
    pub fn check_flags(&self, options: &InputOptions) -> Result<()> {
        if self.custom_format.is_some() {
            return Ok(());
        }
        let options = &options.settled(self.format);
        options.check(options.format)?;
        RowPlan::of_format(Some(options.format))
            .reader(options)
            .map(drop)
    }

    /// Returns every file that the source needs.
    pub fn all_files(&self) -> impl Iterator<Item = &StoredFile> {
        self.files.iter().chain(&self.companions)
    }

    /// Returns the name by which the user knows the file at `path`.
    pub fn shown<'a>(&'a self, path: &'a Path) -> &'a Path {
        mrhost_store::as_submitted(self.aliases.get(path).map_or(path, PathBuf::as_path))
    }
}
