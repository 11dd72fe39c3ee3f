//! Turns a path that the user gave into the files that the job reads, in the same way in any store.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, Result};
use mrhost_core::login::masked;
use mrhost_core::threads;
use mrhost_store::{Entry, EntryKind, Location, Store, StoredFile, Version, is_journal};

use super::filter::{self, Globs, PathFilter};
use super::glob;
use super::options::InputOptions;
use super::pruning::Pruner;
use super::table::spark_log::{self, Committed};
use super::table::{self, LogsAbove, TableFormat, hive};
use crate::archive;

/// Lists the files that `input` names, sorted by the bytes of their paths.
pub fn list(
    input: &Location,
    options: &InputOptions,
    user_filter: Option<&dyn PathFilter>,
) -> Result<Vec<StoredFile>> {
    let mut lister = Lister::new(input, options, user_filter);
    for root in roots(input, &options.globs)? {
        lister.add(&root)?;
    }
    lister.finish()
}

/// Returns whether `root`, which is at `input`, is the folder of a table that a source can read.
pub fn is_table(input: &Location, root: &Entry) -> Result<bool> {
    let options = InputOptions::default();
    let table = Lister::new(input, &options, None).readable_table(&mut root.clone())?;
    Ok(table.is_some())
}

/// The files found for one path that the user gave.
#[derive(Default)]
pub(crate) struct Listing {
    /// If the path is the folder of a table that a source can read, nothing else is set.
    pub table: Option<(TableFormat, Entry)>,
    pub files: Vec<StoredFile>,
    /// This is one of the files or folders that a filter dropped.
    pub left_out: Option<Entry>,
    /// `--where` has ruled out these partition folders, or some files in them.
    pub passed_over: Vec<PathBuf>,
}

/// Lists the user's input, as [`list`] does. It also refuses a table whose log cannot be followed,
/// and leaves out a MapFile's index.
pub(crate) fn list_input(
    input: &Location,
    enters_archives: bool,
    options: &InputOptions,
    user_filter: Option<&dyn PathFilter>,
    cancel: &Cancel,
) -> Result<Listing> {
    let mut lister = Lister::new(input, options, user_filter);
    lister.cancel = cancel.clone();
    lister.enters_archives = enters_archives;
    lister.heeds_tables = !options.raw_table_files;
    lister.pruner = Pruner::new(input, options);
    let (mut roots, excluded) = match lister.pruner.as_ref().and_then(|pruner| pruner.find(input)) {
        Some(folder) => (vec![folder], None),
        None => roots_and_excluded(input, &options.globs)?,
    };
    if let [root] = &mut roots[..]
        && lister.heeds_tables
        && root.path == input.path
        && let Some(format) = lister.readable_table(root)?
    {
        return Ok(Listing {
            table: Some((format, root.clone())),
            ..Listing::default()
        });
    }
    // `places` holds each root's real paths, each with the range of that root's files.
    let (mut logs, mut places) = (LogsAbove::default(), Vec::new());
    for root in roots {
        let before = lister.files.len();
        lister.add(&root)?;
        // Whoever names one file of a table wants that file.
        let is_named = !root.is_folder() && root.path == input.path;
        if lister.heeds_tables && lister.files.len() > before && !is_named {
            // The glob `**` gives the working folder as an empty path.
            let path = Some(&*root.path).filter(|path| !path.as_os_str().is_empty());
            let absolute = input.store.absolute(path.unwrap_or(".".as_ref()))?;
            let target = match root.kind {
                EntryKind::Folder { link_target, .. } => link_target,
                _ => None,
            };
            for place in [absolute].into_iter().chain(target) {
                logs.add(&place);
                places.push((place, before..lister.files.len()));
            }
        }
    }
    for (folder, table) in logs.tables(&*input.store)? {
        let inside = places
            .iter()
            .filter(|(place, _)| place.starts_with(&folder));
        lister.heed(table, &folder, inside.flat_map(|(_, files)| files.clone()))?;
    }
    let uncommitted = &lister.uncommitted;
    lister.files.retain(|(path, _)| !uncommitted.contains(path));
    if lister.heeds_tables {
        hive::check(lister.files.iter().map(|(path, _)| path.as_path()))?;
    }
    if options.reads_map_files() {
        table::drop_map_file_indexes(&mut lister.files, |(path, _)| path);
    }
    let left_out = lister.left_out.take().or(excluded);
    let passed_over = lister.end_pruning()?;
    Ok(Listing {
        table: None,
        files: lister.finish()?,
        left_out,
        passed_over,
    })
}

/// Returns the file or folder at `input`, or else those that it matches as a glob.
pub fn roots(input: &Location, globs: &Globs) -> Result<Vec<Entry>> {
    roots_and_excluded(input, globs).map(|(roots, _)| roots)
}

fn roots_and_excluded(input: &Location, globs: &Globs) -> Result<(Vec<Entry>, Option<Entry>)> {
    let text = input.path.to_string_lossy();
    match input.find() {
        Ok(Some(entry)) => Ok((vec![entry], None)),
        // A glob may be too long for a local path.
        Err(_) if glob::is_glob(&text) && !mrhost_store::is_url(&input.path) => {
            glob::expand(&*input.store, &text, globs)
        }
        Ok(None) if glob::is_glob(&text) => glob::expand(&*input.store, &text, globs),
        Err(error) => Err(error),
        Ok(None) => {
            let missing = Error::data(format!("the input {} does not exist", masked(&text)));
            Err(if text.contains(',') {
                missing.with_help("a path is not cut at commas: give --input once for each")
            } else {
                missing
            })
        }
    }
}

/// Lists what is directly in `folder`. See [`Store::list`] for `name_start`.
pub(crate) fn entries(store: &dyn Store, folder: &Entry, name_start: &str) -> Result<Arc<[Entry]>> {
    match &folder.kind {
        EntryKind::Folder {
            entries: Some(entries),
            ..
        } => Ok(Arc::clone(entries)),
        EntryKind::Folder { .. } => store.list(&folder.path, name_start).map(Arc::from),
        _ => Ok([].into()),
    }
}

fn half_changed(table: &Path) -> Error {
    let table = table.display();
    Error::data(format!(
        "a job is adding files to {table}, or was killed as it did so"
    ))
    .with_help("wait for that job, or run it again; --raw-table-files reads the files as they are")
}

struct Lister<'a> {
    input: &'a Location,
    globs: &'a Globs,
    user_filter: Option<&'a dyn PathFilter>,
    cancel: Cancel,
    /// If this is set, `--include` chooses among the members of an archive that the input names.
    enters_archives: bool,
    /// The listing is now this many folders below the input.
    depth: usize,
    heeds_tables: bool,
    pruner: Option<Pruner<'a>>,
    /// A Spark stream has not committed these of `files`.
    uncommitted: HashSet<PathBuf>,
    left_out: Option<Entry>,
    /// These links, each with its target, were followed to reach the current folder.
    links: Vec<(PathBuf, PathBuf)>,
    /// A version is boxed because a local listing gives none, and should take no room for one.
    files: Vec<(PathBuf, Option<Box<Version>>)>,
}

impl<'a> Lister<'a> {
    fn new(
        input: &'a Location,
        options: &'a InputOptions,
        user_filter: Option<&'a dyn PathFilter>,
    ) -> Self {
        Self {
            input,
            globs: &options.globs,
            user_filter,
            cancel: Cancel::default(),
            enters_archives: true,
            depth: 0,
            heeds_tables: false,
            pruner: None,
            uncommitted: HashSet::new(),
            left_out: None,
            links: Vec::new(),
            files: Vec::new(),
        }
    }

    fn finish(self) -> Result<Vec<StoredFile>> {
        let (input, mut files) = (self.input, self.files);
        files.sort_unstable_by(|a, b| a.0.as_os_str().cmp(b.0.as_os_str()));
        files.dedup_by(|a, b| a.0.as_os_str() == b.0.as_os_str());
        let cancel = self.cancel;
        threads::try_map(files, |(path, listed)| {
            cancel.check()?;
            let location = input.with_path(path);
            match listed {
                Some(version) => Ok(StoredFile::new(location, *version)),
                None => location.current(),
            }
        })
    }

    /// Returns the folders that were passed over. If those were all, it lists the last, and keeps
    /// one file to give the input its columns.
    fn end_pruning(&mut self) -> Result<Vec<PathBuf>> {
        let mut entries = self
            .pruner
            .take()
            .map_or(Vec::new(), |pruner| pruner.passed_over);
        entries.sort_unstable_by(|a, b| b.path.cmp(&a.path));
        let folder = |entry: &Entry| match entry.is_folder() {
            true => Some(entry.path.clone()),
            false => entry.path.parent().map(Path::to_owned),
        };
        let mut folders: Vec<_> = entries.iter().filter_map(folder).collect();
        folders.dedup();
        for entry in &entries {
            if !self.files.is_empty() {
                break;
            }
            self.add(entry)?;
            let last = self.files.drain(..).max_by(|a, b| a.0.cmp(&b.0));
            self.files.extend(last);
        }
        Ok(folders)
    }

    /// Adds a file, or all below a folder. `entry` itself may have a hidden name.
    fn add(&mut self, entry: &Entry) -> Result<()> {
        self.cancel.check()?;
        if let Some(pruner) = &mut self.pruner {
            if !entry.is_folder() && self.depth > 0 {
                pruner.note_file(&entry.path);
            } else if pruner.passes_over(entry) {
                return Ok(());
            }
        }
        match &entry.kind {
            EntryKind::Folder { link_target, .. } => {
                let links = self.links.len();
                if let Some(target) = link_target {
                    if let Some((link, _)) = self.links.iter().find(|(_, known)| known == target) {
                        return Err(Error::data(format!(
                            "the link {} makes a loop",
                            link.display()
                        )));
                    }
                    self.links.push((entry.path.clone(), target.clone()));
                }
                self.depth += 1;
                self.add_below(entry)?;
                self.depth -= 1;
                self.links.truncate(links);
            }
            _ if !self.accepts(&entry.path) => self.leave_out(entry),
            EntryKind::File(version) => {
                (self.files).push((entry.path.clone(), version.clone().map(Box::new)));
            }
            EntryKind::Unreadable(error) => return Err(error.clone()),
        }
        Ok(())
    }

    fn add_below(&mut self, folder: &Entry) -> Result<()> {
        let below = match &self.pruner {
            Some(pruner) => pruner.entries(&*self.input.store, folder)?,
            None => entries(&*self.input.store, folder, "")?,
        };
        let table = below.iter().find_map(|entry| self.table_logged_in(entry));
        let (log, before) = (table.map(|table| table.log(&folder.path)), self.files.len());
        if self.heeds_tables && below.iter().any(|entry| is_journal(&entry.path)) {
            return Err(half_changed(&folder.path));
        }
        let is_whole_output = below
            .iter()
            .any(|entry| entry.path.ends_with(mrhost_store::SUCCESS));
        for entry in below
            .iter()
            .filter(|entry| log.as_ref() != Some(&entry.path))
        {
            let name = entry.path.file_name().unwrap_or_default();
            if filter::is_hidden(name, entry.is_folder()) {
                if !is_whole_output && !filter::is_only_a_mark(name) {
                    self.leave_out(entry);
                }
            } else if self.globs.excludes(&entry.path) {
                self.leave_out(entry);
            } else {
                self.add(entry)
                    .map_err(|error| error.or_help("leave it out with --exclude"))?;
            }
        }
        match table.filter(|_| self.heeds_tables && self.files.len() > before) {
            Some(table) => self.heed(table, &folder.path, before..self.files.len()),
            None => Ok(()),
        }
    }

    fn leave_out(&mut self, entry: &Entry) {
        self.left_out.get_or_insert_with(|| entry.clone());
    }

    /// Follows the log of the table in `folder`, or refuses it. `inside` indexes into `files`.
    fn heed(
        &mut self,
        table: TableFormat,
        folder: &Path,
        inside: impl Iterator<Item = usize>,
    ) -> Result<()> {
        if table != TableFormat::SparkStream {
            return Err(table.refusal(folder));
        }
        let committed = Committed::read(&*self.input.store, folder)?;
        let files = inside.map(|place| &self.files[place].0);
        let (kept, dropped): (Vec<_>, Vec<_>) = files.partition(|file| committed.has(file));
        if let ([], [file, ..]) = (&kept[..], &dropped[..]) {
            return Err(spark_log::none_committed(folder, file));
        }
        self.uncommitted.extend(dropped.into_iter().cloned());
        Ok(())
    }

    /// Returns the kind of `root`, if it is a table that a source can read. It keeps its listing.
    fn readable_table(&self, root: &mut Entry) -> Result<Option<TableFormat>> {
        let below = entries(&*self.input.store, root, "")?;
        if let EntryKind::Folder { entries, .. } = &mut root.kind {
            *entries = Some(Arc::clone(&below));
        }
        // A Delta table may also keep Iceberg's metadata, which can lag behind.
        let first = below
            .iter()
            .filter_map(|entry| self.table_logged_in(entry))
            .min();
        Ok(first.filter(|table| matches!(table, TableFormat::Delta | TableFormat::Iceberg)))
    }

    /// Returns the kind of table whose log `entry` is.
    fn table_logged_in(&self, entry: &Entry) -> Option<TableFormat> {
        let table = TableFormat::of_log(&entry.path)?;
        let log = entries(&*self.input.store, entry, "").ok()?;
        log.iter()
            .any(|entry| table.is_shown_by(&entry.path))
            .then_some(table)
    }

    fn accepts(&self, file: &Path) -> bool {
        let is_named = self.depth == 0;
        (self.globs.includes(file)
            || (self.enters_archives && is_named && archive::is_archive(file)))
            && !self.globs.excludes(file)
            && self.user_filter.is_none_or(|filter| filter.accept(file))
    }
}
