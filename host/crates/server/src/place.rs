//! A file or a folder that a caller may read: a job's result, or a part of a dataset.
//!
//! It is reached through the same mount that a job gets, so no path or link leads out of it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use mrhost_core::cancel::Cancel;
use mrhost_core::error::{ErrorKind, OrCannot, Result};
use mrhost_core::event::Observer;
use mrhost_engine::submission::DATASET;
use mrhost_store::{Entry, EntryKind, Location, Mount, StoredFile, Stores};

use super::Shared;
use super::database::tokens::Token;
use super::error::{ApiError, ApiResult};
use super::folder::JobFolder;
use crate::protocol::State;

/// Finding and listing may take this long.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_FILES: usize = 100_000;

pub(crate) struct Place {
    pub mount: Mount,
    /// This is the path as a job would name it.
    pub path: String,
    /// This is set for a whole result that the server keeps.
    kept: Option<JobFolder>,
}

/// A file at or below a place.
pub(crate) struct ListedFile {
    /// The name starts from the place, and may hold slashes.
    pub name: String,
    pub path: PathBuf,
    pub bytes: u64,
}

impl Shared {
    pub(crate) fn shows_dataset(&self, token: &Token, name: &str) -> bool {
        let has_it = |datasets: &[String]| datasets.iter().any(|own| own == name);
        self.config.datasets.contains_key(name)
            && (token.is_operator || self.tenant_of(token).is_ok_and(|it| has_it(&it.1.datasets)))
    }

    pub(crate) fn in_dataset(&self, token: &Token, name: &str, path: &str) -> ApiResult<Place> {
        match self.shows_dataset(token, name) {
            true => Ok(Place::new(self.config.mount(name), path)),
            false => Err(ApiError::not_found(format!("you have no dataset {name}"))),
        }
    }

    /// Returns the job's result, if it has one. A result in a dataset is what that place holds now.
    pub(crate) fn result(&self, token: &Token, id: &str) -> ApiResult<Option<Place>> {
        let job = self.database.read(|db| token.job(db, id))?;
        if job.state != State::Succeeded {
            return Ok(None);
        }
        if let Some(address) = job.output.strip_prefix(DATASET) {
            let (name, path) = address.split_once('/').unwrap_or((address, ""));
            return self.in_dataset(token, name, path).map(Some);
        }
        let folder = self.folder.job(id);
        let mount = Mount {
            name: job.output,
            root: folder.files(),
        };
        Ok((!job.removed).then(|| Place {
            kept: Some(folder),
            ..Place::new(mount, "")
        }))
    }
}

impl Place {
    fn new(mount: Mount, path: &str) -> Self {
        Self {
            path: format!("{}/{}", mount.name, path.trim_matches('/')),
            mount,
            kept: None,
        }
    }

    /// Returns the place of a name that [`Self::files`] gives, or of a folder in such a name.
    pub(crate) fn below(self, name: &str) -> ApiResult<Self> {
        let is_own_name = || name == last_name(self.path.as_ref());
        if name.is_empty() || (is_own_name() && !self.entry()?.1.is_folder()) {
            return Ok(self);
        }
        let own = &self.path[self.mount.name.len()..];
        let path = format!("{own}/{name}");
        Ok(Self::new(self.mount, &path))
    }

    pub(crate) fn locate(&self, timeout: Option<Duration>) -> Result<Location> {
        let cancel = Cancel::default().for_run(timeout, Default::default());
        let observer: Observer = Arc::new(|_| {});
        let stores = Stores::new(&Default::default(), &cancel, &observer);
        (stores.with_mounts(vec![self.mount.clone()])).locate(&self.path)
    }

    /// Returns what is at the place, unless no job could read it.
    pub(crate) fn find(&self) -> ApiResult<Option<(Location, Entry)>> {
        if self.path.contains('\0') || self.path.split('/').any(|part| part.len() > 255) {
            return Ok(None);
        }
        let location = self.locate(Some(TIMEOUT))?;
        let entry = match location.find() {
            // The error's text may tell of the operator's store.
            Err(error) if error.kind() != ErrorKind::Data => {
                return Err(ApiError::internal(error, false));
            }
            Ok(Some(entry)) => Some(entry).filter(is_readable),
            // A dataset on S3 may have no object yet.
            Ok(None) if self.path.ends_with('/') => {
                Some(Entry::folder(location.path.clone(), None))
            }
            _ => None,
        };
        Ok(entry.map(|entry| (location, entry)))
    }

    pub(crate) fn entry(&self) -> ApiResult<(Location, Entry)> {
        let missing = || ApiError::not_found(format!("there is no {}", self.path));
        self.find()?.ok_or_else(missing)
    }

    /// Returns the file, for a download of any length.
    pub(crate) fn file(&self) -> ApiResult<StoredFile> {
        match self.entry()?.1.is_folder() {
            true => Err(ApiError::not_found(format!("{} is a folder", self.path))),
            false => Ok(self.locate(None)?.current()?),
        }
    }

    /// Lists all the files but dot files, sorted by name.
    pub(crate) fn files(&self) -> ApiResult<Vec<ListedFile>> {
        // The server's own folder is far quicker to walk than a mount, which checks every path.
        if let Some(folder) = &self.kept {
            let listed = |(name, bytes): (String, u64)| ListedFile {
                path: Path::new(&self.path).join(&name),
                name,
                bytes,
            };
            return Ok(folder.result()?.into_iter().map(listed).collect());
        }
        let (location, root) = self.entry()?;
        let mut files = walk(&location, root, is_listed, MAX_FILES + 1)?;
        if files.len() > MAX_FILES {
            let message = format!("{} has more than {MAX_FILES} files", self.path);
            return Err(ApiError::invalid(message).with_help("take one of its folders at a time"));
        }
        files.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(files)
    }
}

pub(crate) fn last_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into()
}

fn is_readable(entry: &Entry) -> bool {
    !matches!(entry.kind, EntryKind::Unreadable(_))
}

pub(crate) fn is_listed(entry: &Entry) -> bool {
    is_readable(entry) && !last_name(&entry.path).starts_with('.')
}

/// Returns the length of a file, or `None` for anything else.
pub(crate) fn length(place: &Location, entry: &Entry) -> Result<Option<u64>> {
    Ok(Some(match &entry.kind {
        EntryKind::File(Some(version)) => version.length,
        // A local file's version takes reading parts of it.
        EntryKind::File(None) => match place.store.local_path(&entry.path)? {
            Some(path) => path.metadata().or_cannot("read", &entry.path)?.len(),
            None => place.store.version(&entry.path)?.length,
        },
        _ => return Ok(None),
    }))
}

/// Lists the first `most` files at or below `root`. It enters only the entries that are wanted.
pub(crate) fn walk(
    place: &Location,
    root: Entry,
    is_wanted: fn(&Entry) -> bool,
    most: usize,
) -> Result<Vec<ListedFile>> {
    // Each entry comes with its name, and the targets of the links that led to it.
    let (mut pending, mut files) = (vec![(root, PathBuf::new(), Vec::new())], Vec::new());
    while files.len() < most
        && let Some((entry, name, mut links)) = pending.pop()
    {
        let EntryKind::Folder {
            entries,
            link_target,
        } = &entry.kind
        else {
            files.push(ListedFile {
                name: match name.as_os_str().is_empty() {
                    true => last_name(&entry.path),
                    false => name.to_string_lossy().into(),
                },
                bytes: length(place, &entry)?.unwrap_or(0),
                path: entry.path,
            });
            continue;
        };
        if link_target.as_ref().is_some_and(|it| links.contains(it)) {
            continue;
        }
        links.extend(link_target.clone());
        let mut below = match entries {
            Some(entries) => entries.to_vec(),
            None => place.store.list(&entry.path, "")?,
        };
        below.retain(is_wanted);
        below.sort_by(|a, b| b.path.cmp(&a.path));
        pending.extend(below.into_iter().map(|entry| {
            let name = name.join(last_name(&entry.path));
            (entry, name, links.clone())
        }));
    }
    Ok(files)
}
