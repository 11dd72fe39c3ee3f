//! A table's folder. Its log is hostile input, so every path in the log is checked here.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;

use mrhost_batch::Batch;
use mrhost_core::error::{Error, Result};
use mrhost_core::escape;
use mrhost_core::threads::{self, lock};
use mrhost_store::{Entry, EntryKind, Location, StoredFile, Stores, Version, is_mounted, is_url};
use serde::{Deserialize, Serialize};

use crate::input::decompress::{expands_too_much, max_expanded};
use crate::input::table::TableFormat;
use crate::input::window::Reading;
use crate::input::{FileSplit, InputOptions, RecordReader};

/// A snapshot may have this many files, since each takes memory in every process that plans.
const MAX_FILES: usize = 5_000_000;

const RAW_HELP: &str = "--raw-table-files reads its files as they are, with any deleted rows";

pub struct TableFolder<'a> {
    format: TableFormat,
    pub(crate) location: Location,
    pub(crate) options: &'a InputOptions,
    /// The log may name files in these folders. Each follows its absolute spelling.
    reach: Vec<(String, OsString)>,
    /// A jailed process cannot list the log's folder, and is told these names.
    log_names: Option<Vec<String>>,
    /// A listing has given these versions, which spares a request for each.
    listed: Mutex<HashMap<PathBuf, Version>>,
    /// The snapshot was read from these files, or takes its deleted rows from them.
    companions: Mutex<BTreeMap<PathBuf, StoredFile>>,
}

/// A table's folder, in the form that a jailed process receives.
#[derive(Serialize, Deserialize)]
pub(crate) struct FolderSpec {
    format: TableFormat,
    path: OsString,
    reach: Vec<(String, OsString)>,
    log_names: Option<Vec<String>>,
}

impl FolderSpec {
    pub(crate) fn open<'a>(
        self,
        stores: &Stores,
        options: &'a InputOptions,
    ) -> Result<TableFolder<'a>> {
        Ok(TableFolder {
            reach: self.reach,
            log_names: self.log_names,
            ..TableFolder::new(self.format, stores.locate(self.path)?, options)
        })
    }
}

impl fmt::Display for TableFolder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the {:?} table {}",
            self.format,
            self.location.path.display()
        )
    }
}

impl<'a> TableFolder<'a> {
    pub(crate) fn new(format: TableFormat, location: Location, options: &'a InputOptions) -> Self {
        let allowed = options.allowed_table_paths.iter();
        let allowed = allowed.filter(|folder| is_in_store_of(&location.path, folder));
        let with_absolute = |folder: &PathBuf| {
            let absolute = location.store.absolute(&folder.join(".")).ok()?;
            Some((
                absolute.to_str()?.trim_end_matches("/.").to_owned(),
                folder.into(),
            ))
        };
        let reach = [&location.path].into_iter().chain(allowed);
        Self {
            reach: reach.filter_map(with_absolute).collect(),
            log_names: None,
            format,
            location,
            options,
            listed: Mutex::default(),
            companions: Mutex::default(),
        }
    }

    pub fn of_delta(location: Location, options: &'a InputOptions) -> Self {
        Self::new(TableFormat::Delta, location, options)
    }

    pub(super) fn spec(&self, lists_log: bool) -> Result<FolderSpec> {
        Ok(FolderSpec {
            format: self.format,
            path: self.location.path.clone().into(),
            reach: self.reach.clone(),
            log_names: lists_log.then(|| self.list_log()).transpose()?,
        })
    }

    /// Returns whether [`resolve`](Self::resolve) could give `path`.
    pub(super) fn holds(&self, path: &Path) -> bool {
        let allowed = self.reach.iter().map(|(_, folder)| folder.as_ref());
        let folders = [&*self.location.path].into_iter().chain(allowed);
        let is_name = |part| matches!(part, Component::Normal(_));
        (folders.filter_map(|folder| path.strip_prefix(folder).ok()))
            .any(|rest| rest.file_name().is_some() && rest.components().all(is_name))
    }

    /// Notes the versions of the files below `root`, as far as it holds them.
    pub(crate) fn with_listing(self, root: &Entry) -> Self {
        self.note(root);
        self
    }

    fn note(&self, entry: &Entry) {
        match &entry.kind {
            EntryKind::File(Some(version)) => {
                lock(&self.listed).insert(entry.path.clone(), version.clone());
            }
            EntryKind::Folder {
                entries: Some(entries),
                ..
            } => entries.iter().for_each(|entry| self.note(entry)),
            _ => {}
        }
    }

    /// Returns the folder of the log.
    pub(crate) fn log(&self) -> PathBuf {
        self.format.log(&self.location.path)
    }

    /// Returns the names of the files in the log's folder, sorted.
    pub(crate) fn list_log(&self) -> Result<Vec<String>> {
        if let Some(names) = &self.log_names {
            return Ok(names.clone());
        }
        let mut names = Vec::new();
        for entry in self.location.store.list(&self.log(), "")? {
            self.note(&entry);
            let name = entry.path.file_name().and_then(|name| name.to_str());
            names.extend(name.filter(|_| !entry.is_folder()).map(String::from));
        }
        names.sort_unstable();
        Ok(names)
    }

    pub(crate) fn damaged(&self, cause: impl Into<String>) -> Error {
        Error::data(format!("cannot read {self}"))
            .with_detail("cause", cause.into())
            .with_help(format!("its log is damaged or incomplete; {RAW_HELP}"))
    }

    pub(crate) fn unsupported(&self, feature: impl fmt::Display) -> Error {
        Error::data(format!("{self} uses {feature}, which mrhost cannot read")).with_help(format!(
            "export it to Parquet with a tool that can; {RAW_HELP}"
        ))
    }

    pub(crate) fn check_count(&self, count: usize, what: &str) -> Result<()> {
        match count {
            ..=MAX_FILES => Ok(()),
            _ => Err(Error::limit(format!("{self} has over {MAX_FILES} {what}"))
                .with_help("compact the table, so that it has fewer")),
        }
    }

    /// Returns the file that the log names by `logged`. That is a URI, or a path from the folder
    /// `base` of the table. A table that has been moved gives its `old_place`.
    pub(crate) fn resolve(
        &self,
        logged: &str,
        base: &Path,
        old_place: Option<&str>,
    ) -> Result<PathBuf> {
        let path = normalized(logged);
        if !(path.starts_with('/') || is_url(&path)) {
            return join(base, &path).ok_or_else(|| self.outside(logged, None));
        }
        let own = &self.location.path;
        let within = |place: &str, folder: &Path| {
            let rest = path.strip_prefix(normalized(place).trim_end_matches('/'))?;
            join(folder, rest.strip_prefix('/')?)
        };
        (old_place.and_then(|place| within(place, own)))
            .or_else(|| {
                self.reach
                    .iter()
                    .find_map(|(absolute, folder)| within(absolute, folder.as_ref()))
            })
            .ok_or_else(|| {
                let folder = path.rsplit_once('/').map(|(folder, _)| folder);
                let is_allowable =
                    is_in_store_of(own, path.as_ref()) && join("".as_ref(), &path).is_some();
                self.outside(logged, folder.filter(|_| is_allowable))
            })
    }

    fn outside(&self, logged: &str, allowable: Option<&str>) -> Error {
        // A server's tenant may not learn the host's paths, nor allow any.
        let (logged, allowable) = match is_mounted(&self.location.path) {
            true => (logged.rsplit('/').next().unwrap_or(logged), None),
            false => (logged, allowable),
        };
        let help = match allowable.map(shown) {
            Some(folder) => {
                format!("if you trust the table, allow that with --allow-table-path {folder}")
            }
            None => "write the table again, with its files in its own folder".into(),
        };
        Error::data(format!("{self} names a file outside its folder"))
            .with_detail("file", shown(logged))
            .with_help(help)
    }

    fn current(&self, path: &Path) -> Result<StoredFile> {
        let (location, listed) = (
            self.location.with_path(path.into()),
            lock(&self.listed).get(path).cloned(),
        );
        match listed {
            Some(version) => Ok(StoredFile::new(location, version)),
            None => location.current().map_err(|error| {
                let help = "the log names this file; a cleanup such as VACUUM removes those of old versions";
                error.within(self).or_help(help)
            }),
        }
    }

    pub(super) fn data_files(&self, paths: &[OsString]) -> Result<Vec<StoredFile>> {
        let (mut files, at_once) = (
            Vec::with_capacity(paths.len()),
            self.location.store.parallel_requests(),
        );
        threads::for_each_in_order(
            paths,
            at_once,
            |path| self.current(path.as_ref()),
            |_, file| {
                files.push(file);
                Ok(())
            },
        )?;
        Ok(files)
    }

    /// Returns a file of the log, or one of deleted rows, at one version for the whole job.
    pub(crate) fn companion(&self, path: &Path) -> Result<StoredFile> {
        if let Some(known) = lock(&self.companions).get(path) {
            return Ok(known.clone());
        }
        let file = self.current(path)?;
        Ok(lock(&self.companions)
            .entry(path.into())
            .or_insert(file)
            .clone())
    }

    pub(super) fn into_companions(self) -> Vec<StoredFile> {
        std::mem::take(&mut *lock(&self.companions))
            .into_values()
            .collect()
    }

    /// Returns the settings for the log's files. The flags for records do not apply to those.
    pub(crate) fn reading(&self) -> Reading {
        Reading {
            max_expansion: self.options.max_expansion,
            ..Reading::default()
        }
    }

    /// Reads each of `items`, several at a time, and gives the results to `take` in order.
    pub(crate) fn read_each<T: Sync, U: Send>(
        &self,
        items: &[T],
        read: impl Fn(&T) -> Result<U> + Sync,
        mut take: impl FnMut(U) -> Result<()>,
    ) -> Result<()> {
        let at_once = self.location.store.parallel_requests();
        threads::for_each_in_order(items, at_once, read, |_, found| take(found))
    }
}

/// Gives `take` all the records of a split that is read into memory. None of them may be bad.
pub(crate) fn for_each_batch(
    mut reader: Box<dyn RecordReader>,
    split: &FileSplit,
    reading: &Reading,
    mut take: impl FnMut(&Batch) -> Result<()>,
) -> Result<()> {
    let (mut batch, mut bytes_left) = (Batch::default(), max_expanded(split.length, reading));
    let unskippable = |error: Error| match error.is_skippable() {
        true => Error::data(error.message()).with_help("this file of the table is damaged"),
        false => error,
    };
    while reader.read(&mut batch).map_err(unskippable)? {
        bytes_left = (bytes_left.checked_sub(batch.byte_len() as u64))
            .ok_or_else(|| expands_too_much(&split.path, reading))?;
        take(&batch)?;
    }
    Ok(())
}

/// Makes text from a log fit for a message.
pub(crate) fn shown(text: &str) -> String {
    escape::excerpt(text.as_bytes(), 300)
}

/// Spells a URI as a user would spell that path.
fn normalized(uri: &str) -> String {
    match uri.split_once(':') {
        Some(("file", rest)) if rest.starts_with('/') => {
            let path = rest.strip_prefix("//localhost/").unwrap_or(rest);
            format!("/{}", path.trim_start_matches('/'))
        }
        Some(("s3a" | "s3n", rest)) if rest.starts_with("//") => format!("s3:{rest}"),
        _ => uri.into(),
    }
}

/// Every file of a table is read through the table's own store.
fn is_in_store_of(table: &Path, path: &Path) -> bool {
    scheme(&path.to_string_lossy()) == scheme(&table.to_string_lossy())
}

fn scheme(path: &str) -> Option<String> {
    let path = normalized(path);
    let (scheme, _) = path.split_once("://").filter(|_| is_url(&path))?;
    Some(scheme.into())
}

/// Returns `None` unless `rest` leads to something below `folder`.
fn join(folder: &Path, rest: &str) -> Option<PathBuf> {
    let mut names = rest
        .split('/')
        .filter(|name| !matches!(*name, "" | "."))
        .peekable();
    names.peek()?;
    names.try_fold(folder.to_owned(), |path, name| {
        (name != ".." && !name.contains('\0')).then(|| path.join(name))
    })
}

#[cfg(test)]
mod tests {
    use mrhost_store::Stores;

    use super::*;

    fn resolved(table: &str, logged: &str) -> Option<String> {
        let options = InputOptions {
            allowed_table_paths: vec!["/shared".into(), "s3://shared/".into()],
            ..InputOptions::default()
        };
        let folder = TableFolder::of_delta(Stores::default().locate(table).unwrap(), &options);
        let path = folder.resolve(logged, table.as_ref(), Some("s3a://old/t/"));
        path.ok().map(|path| path.display().to_string())
    }

    #[test]
    fn a_logged_path_stays_in_the_table_or_an_allowed_folder() {
        for (table, logged, path) in [
            ("/t", "a=1/./b", "/t/a=1/b"),
            ("/t", "file:/t/b", "/t/b"),
            ("/t", "file:///shared/b", "/shared/b"),
            ("/t", "s3://old/t//data/b", "/t/data/b"),
            ("s3://new/t", "s3n://new/t/b", "s3://new/t/b"),
            ("s3://new/t", "s3a://shared/b", "s3://shared/b"),
        ] {
            assert_eq!(resolved(table, logged).as_deref(), Some(path));
        }
        for logged in [
            "../b",
            "a/../../b",
            "/t2/b",
            "/t/../b",
            "/shared/../b",
            "s3://old/t2/b",
            "",
            ".",
        ] {
            assert_eq!(resolved("/t", logged), None, "{logged}");
        }
        assert_eq!(resolved("/t", "s3://shared/b"), None);
        assert_eq!(resolved("s3://new/t", "file:/shared/b"), None);
    }
}
