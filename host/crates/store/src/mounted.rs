//! The paths of a submitted job: `dataset://NAME/…`, `job://ID/…`, and `upload://` before the
//! name that the submitter gave a file.
//!
//! Each stands for a folder in another store. No path, link or message leads out of that folder.

use std::io::Read;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use mrhost_core::error::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{
    Amendment, Block, Entry, EntryKind, FileWriter, Location, OutputLock, OutputTarget, ReadAt,
    StagedFile, Store, Stores, TempFolder, Version, Workspace, is_url,
};

pub(crate) const SCHEMES: &[&str] = &["dataset", "job", "upload"];
pub const UPLOAD: &str = "upload://";
/// This variable holds the process's mounts as JSON. Spark's executors get it with the credentials.
pub const MOUNTS_VARIABLE: &str = "MRHOST_MOUNTS";
/// This variable holds the id of the server's job that this process runs. A lock with that id
/// belongs to this process.
pub const JOB_VARIABLE: &str = "MRHOST_SERVER_JOB";

#[derive(Clone, Serialize, Deserialize)]
pub struct Mount {
    /// The name is `dataset://NAME`, `job://ID` or [`UPLOAD`].
    pub name: String,
    /// A local root is absolute and has no link in it.
    pub root: PathBuf,
}

pub fn is_mounted(path: &Path) -> bool {
    let text = path.to_string_lossy();
    (text.split_once("://")).is_some_and(|(scheme, _)| SCHEMES.contains(&scheme))
}

/// Returns an upload's path as its submitter wrote it. Any other path stays as it is.
pub fn as_submitted(path: &Path) -> &Path {
    let rest = path.as_os_str().as_bytes().strip_prefix(UPLOAD.as_bytes());
    rest.map_or(path, |rest| std::ffi::OsStr::from_bytes(rest).as_ref())
}

/// Returns the place of the upload `name` below the root. Even `/a` and `../a` have a place there.
pub fn upload_place(name: &Path) -> PathBuf {
    let (mut ups, mut rest) = (0, PathBuf::new());
    for component in name.components() {
        match component {
            Component::Normal(part) => rest.push(part),
            Component::ParentDir => ups += usize::from(!rest.pop()),
            _ => {}
        }
    }
    let start = match name.is_absolute() {
        true => "absolute".into(),
        false => format!("up-{ups}"),
    };
    Path::new(&start).join(rest).components().collect()
}

pub(crate) struct Mounted {
    pub mounts: Vec<Mount>,
    pub stores: Stores,
}

/// A mounted path, and what it stands for.
struct Resolved<'a> {
    shown: &'a Path,
    real: Location,
    mount: &'a Mount,
}

fn leaves(path: &Path, mount: &Mount, how: &str) -> Error {
    Error::data(format!("{} {how} out of {}", path.display(), mount.name))
}

impl Mounted {
    pub(crate) fn from_environment(stores: Stores) -> Self {
        let mounts = std::env::var(MOUNTS_VARIABLE).unwrap_or_default();
        Self {
            mounts: serde_json::from_str(&mounts).unwrap_or_default(),
            stores,
        }
    }

    fn mount_of<'a>(&self, path: &'a Path) -> Option<(&Mount, &'a Path)> {
        self.mounts.iter().find_map(|mount| {
            let rest = (path.as_os_str().as_bytes()).strip_prefix(mount.name.as_bytes())?;
            let is_whole = mount.name == UPLOAD || matches!(rest, [] | [b'/', ..]);
            is_whole.then(|| (mount, std::ffi::OsStr::from_bytes(rest).as_ref()))
        })
    }

    fn resolve<'a>(&'a self, path: &'a Path) -> Result<Resolved<'a>> {
        let Some((mount, rest)) = self.mount_of(path) else {
            let message = format!("{} is a path on a job server", path.display());
            return Err(Error::usage(message).with_help("give it to mrhost submit"));
        };
        let mut real = mount.root.clone();
        if mount.name == UPLOAD {
            real.push(upload_place(rest));
        } else {
            for component in rest.components() {
                match component {
                    Component::Normal(part) => real.push(part),
                    Component::ParentDir => return Err(leaves(path, mount, "could lead")),
                    _ => {}
                }
            }
        }
        let resolved = Resolved {
            shown: path,
            real: self.stores.locate(real)?,
            mount,
        };
        resolved.check_links(&resolved.real.path, path)?;
        Ok(resolved)
    }

    fn on<T>(&self, path: &Path, call: impl FnOnce(&Resolved<'_>) -> Result<T>) -> Result<T> {
        let resolved = self.resolve(path)?;
        call(&resolved).map_err(|error| resolved.rename(error))
    }

    fn on_output<T>(
        &self,
        target: &OutputTarget<'_>,
        call: impl FnOnce(&dyn Store, &OutputTarget<'_>) -> Result<T>,
    ) -> Result<T> {
        let real = |input: &PathBuf| Some(self.resolve(input).ok()?.real.path);
        let inputs: Vec<_> = target.inputs.iter().filter_map(real).collect();
        self.on(target.path, |mounted| {
            let target = OutputTarget {
                path: &mounted.real.path,
                mode: target.mode,
                inputs: &inputs,
            };
            call(&*mounted.real.store, &target)
        })
    }
}

impl Resolved<'_> {
    /// Refuses a link that leads out of the mount. Uploads are the server's own links, so they
    /// pass.
    fn check_links(&self, real: &Path, shown: &Path) -> Result<()> {
        if self.mount.name == UPLOAD || is_url(real) {
            return Ok(());
        }
        match real
            .ancestors()
            .find_map(|ancestor| ancestor.canonicalize().ok())
        {
            Some(target) if !target.starts_with(&self.mount.root) => {
                Err(leaves(shown, self.mount, "has a link that leads"))
            }
            _ => Ok(()),
        }
    }

    fn rename(&self, error: Error) -> Error {
        let error = error.renamed(&self.real.path, self.shown);
        error.renamed(&self.mount.root, self.mount.name.as_ref())
    }

    fn entry(&self, found: &Entry, shown: PathBuf) -> Entry {
        let kind = match (self.check_links(&found.path, &shown), &found.kind) {
            (Err(error), _) => EntryKind::Unreadable(error),
            (_, EntryKind::Unreadable(error)) => EntryKind::Unreadable(self.rename(error.clone())),
            (_, EntryKind::File(version)) => EntryKind::File(version.clone()),
            (
                _,
                EntryKind::Folder {
                    entries,
                    link_target,
                },
            ) => EntryKind::Folder {
                entries: (entries.as_deref()).map(|entries| self.entries(entries, &shown).into()),
                link_target: link_target.as_deref().map(|target| self.mounted(target)),
            },
        };
        Entry { path: shown, kind }
    }

    fn entries(&self, found: &[Entry], folder: &Path) -> Vec<Entry> {
        let entry = |entry: &Entry| {
            self.entry(
                entry,
                folder.join(entry.path.file_name().unwrap_or_default()),
            )
        };
        found.iter().map(entry).collect()
    }

    fn mounted(&self, real: &Path) -> PathBuf {
        Path::new(&self.mount.name).join(real.strip_prefix(&self.mount.root).unwrap_or("".as_ref()))
    }

    fn workspace(&self, mounted: &Workspace) -> Workspace {
        Workspace::new(&self.real.path, mounted.folder())
    }
}

impl Store for Mounted {
    fn parallel_requests(&self) -> usize {
        let stores = (self.mounts.iter()).filter_map(|mount| self.stores.locate(&mount.root).ok());
        let each = stores.map(|location| location.store.parallel_requests());
        each.max().unwrap_or(1)
    }

    fn find(&self, path: &Path) -> Result<Option<Entry>> {
        // A listing also looks above its input, for a table's log.
        if !self.mounts.is_empty() && self.mount_of(path).is_none() {
            return Ok(None);
        }
        self.on(path, |mounted| {
            Ok(mounted
                .real
                .find()?
                .map(|found| mounted.entry(&found, path.into())))
        })
    }

    fn list(&self, folder: &Path, name_start: &str) -> Result<Vec<Entry>> {
        if !self.mounts.is_empty() && self.mount_of(folder).is_none() {
            return Ok(Vec::new());
        }
        self.on(folder, |mounted| {
            Ok(mounted.entries(
                &mounted.real.store.list(&mounted.real.path, name_start)?,
                folder,
            ))
        })
    }

    fn list_level(&self, folder: &Path) -> Result<Option<Vec<Entry>>> {
        if self.mount_of(folder).is_none() {
            return Ok(None);
        }
        self.on(folder, |mounted| {
            let level = mounted.real.store.list_level(&mounted.real.path)?;
            Ok(level.map(|entries| mounted.entries(&entries, folder)))
        })
    }

    fn version(&self, path: &Path) -> Result<Version> {
        self.on(path, |mounted| {
            mounted.real.store.version(&mounted.real.path)
        })
    }

    fn open(&self, path: &Path, version: &Version, horizon: u64) -> Result<Box<dyn ReadAt>> {
        self.on(path, |mounted| {
            mounted
                .real
                .store
                .open(&mounted.real.path, version, horizon)
        })
    }

    fn read(&self, path: &Path, action: &str) -> Result<(Box<dyn Read>, u64)> {
        self.on(path, |mounted| mounted.real.read(action))
    }

    fn local_path(&self, path: &Path) -> Result<Option<PathBuf>> {
        self.on(path, |mounted| {
            mounted.real.store.local_path(&mounted.real.path)
        })
    }

    fn block_hosts(&self, path: &Path, bytes: Range<u64>) -> Result<Vec<String>> {
        self.on(path, |mounted| {
            mounted.real.store.block_hosts(&mounted.real.path, bytes)
        })
    }

    fn blocks(&self, path: &Path) -> Result<Option<Vec<Block>>> {
        self.on(path, |mounted| {
            mounted.real.store.blocks(&mounted.real.path)
        })
    }

    fn check_output(&self, target: &OutputTarget<'_>) -> Result<()> {
        self.on_output(target, |store, target| store.check_output(target))
    }

    fn lock_output(&self, target: &OutputTarget<'_>) -> Result<Box<dyn OutputLock>> {
        let lock = self.on_output(target, |store, target| store.lock_output(target))?;
        Ok(Box::new(MountedLock(lock, target.path.into())))
    }

    fn stage(
        &self,
        workspace: &Workspace,
        attempt: u64,
        name: &str,
    ) -> Result<Box<dyn FileWriter>> {
        self.on(workspace.output(), |mounted| {
            mounted
                .real
                .store
                .stage(&mounted.workspace(workspace), attempt, name)
        })
    }

    fn discard(&self, workspace: &Workspace, file: &StagedFile) {
        if let Ok(it) = self.resolve(workspace.output()) {
            it.real.store.discard(&it.workspace(workspace), file);
        }
    }

    fn create(&self, path: &Path, content: &[u8]) -> Result<bool> {
        self.on(path, |mounted| {
            mounted.real.store.create(&mounted.real.path, content)
        })
    }

    fn create_file(&self, path: &Path, overwrite: bool) -> Result<Box<dyn crate::NewFile>> {
        self.on(path, |mounted| {
            mounted
                .real
                .store
                .create_file(&mounted.real.path, overwrite)
        })
    }

    fn remove(&self, paths: &[PathBuf]) -> Result<()> {
        let real = paths.iter().map(|path| Ok(self.resolve(path)?.real.path));
        let real = real.collect::<Result<Vec<_>>>()?;
        let remove = |first: &PathBuf| self.on(first, |mounted| mounted.real.store.remove(&real));
        paths.first().map_or(Ok(()), remove)
    }

    fn temp_folder(&self, output: &Path) -> Result<Box<dyn TempFolder>> {
        self.on(output, |mounted| {
            let folder = mounted.real.store.temp_folder(&mounted.real.path)?;
            let path = mounted.mounted(folder.path());
            Ok(Box::new(MountedFolder { folder, path }) as _)
        })
    }

    fn task_environment(&self) -> Result<Vec<(String, Option<String>)>> {
        let mounts = std::env::var(MOUNTS_VARIABLE).ok();
        Ok(Vec::from_iter(
            mounts.map(|mounts| (MOUNTS_VARIABLE.into(), Some(mounts))),
        ))
    }
}

/// A lock, and the mounted path of its output.
struct MountedLock(Box<dyn OutputLock>, Arc<Path>);

impl OutputLock for MountedLock {
    fn workspace(&self) -> Workspace {
        Workspace::new(&self.1, self.0.workspace().folder())
    }

    fn commit_file(&self, file: &StagedFile) -> Result<()> {
        self.0.commit_file(file)
    }

    fn seal(&self) -> Result<()> {
        self.0.seal()
    }

    fn publish(&self) -> Result<()> {
        self.0.publish()
    }

    fn reveal(&self, names: &[String]) -> Result<()> {
        self.0.reveal(names)
    }

    fn amend_at_once(&self, change: &Amendment) -> Result<bool> {
        self.0.amend_at_once(change)
    }
}

struct MountedFolder {
    folder: Box<dyn TempFolder>,
    path: PathBuf,
}

impl TempFolder for MountedFolder {
    fn remove(&self, path: &Path) {
        if let Ok(inside) = path.strip_prefix(&self.path) {
            self.folder.remove(&self.folder.path().join(inside));
        }
    }

    fn path(&self) -> &Path {
        &self.path
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_upload_has_a_place_outside_the_root() {
        for (name, place) in [
            ("data/./a.txt", "up-0/data/a.txt"),
            ("../../a", "up-2/a"),
            ("a/../../b", "up-1/b"),
            ("/../etc/passwd", "absolute/etc/passwd"),
            ("", "up-0"),
        ] {
            assert_eq!(upload_place(name.as_ref()).to_str(), Some(place));
        }
    }
}
