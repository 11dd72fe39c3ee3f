//! One output file, which is written in the private folder `.NAME.mrhost-new` beside its place.
//!
//! The folder is locked while a job aims at NAME, and the next job removes a killed one's.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mrhost_core::error::{OrCannot, Result};
use mrhost_core::retry::retry;
use mrhost_core::scratch::LockedDir;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use super::durable::{DurableFile, Syncer, staged_path};
use crate::access::Inode;
use crate::commit::output_locked;
use crate::new_file::{file_exists, folder_and_name};
use crate::{FileWriter, NewFile, Workspace};

pub(super) struct HiddenFile {
    file: Box<DurableFile>,
    /// This field follows the file, so that the file is dropped first.
    staging: LockedDir,
    /// Messages show this path, which is as the user wrote it.
    shown: PathBuf,
    /// This path is absolute, and is no symbolic link.
    target: PathBuf,
    overwrite: bool,
    /// This job made this many of the folders above the file.
    made_parents: usize,
    syncer: Arc<Syncer>,
}

impl HiddenFile {
    pub(super) fn create(shown: &Path, overwrite: bool, syncer: &Arc<Syncer>) -> Result<Self> {
        let target = fs::canonicalize(shown).or_else(|_| std::path::absolute(shown));
        let target = target.or_cannot("find", shown)?;
        let (parent, name) = folder_and_name(&target);
        let made_parents = parent.ancestors().take_while(|above| !above.exists());
        let made_parents = made_parents.count();
        let root = parent.join(format!(".{name}.mrhost-new"));
        let claim = || fs::create_dir_all(parent).and_then(|()| LockedDir::claim(&root));
        let Some(staging) = retry(|| claim().or_cannot("create", shown))? else {
            return Err(output_locked(shown).with_help("wait for it, or choose another --output"));
        };
        staging.clear().or_cannot("clear", &root)?;
        let (folder, name) = folder_and_name(shown);
        Ok(Self {
            file: DurableFile::create(&Workspace::new(folder, &root), 0, &name, syncer)?.into(),
            staging,
            shown: shown.into(),
            target,
            overwrite,
            made_parents,
            syncer: Arc::clone(syncer),
        })
    }
}

impl Write for HiddenFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl NewFile for HiddenFile {
    fn publish(self: Box<Self>) -> Result<()> {
        let staged = staged_path(self.staging.path(), &self.file.close()?);
        let (target, shown) = (&self.target, &self.shown);
        if self.overwrite && target.is_file() {
            staged.take_access_of(target)?;
        }
        retry(|| match rename(&staged, target, self.overwrite) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Err(file_exists(shown)),
            renamed => renamed.or_cannot("commit", shown),
        })?;
        let mut parents = target.ancestors().skip(1).take(1 + self.made_parents);
        parents.try_for_each(|above| retry(|| self.syncer.folder(above).or_cannot("commit", shown)))
    }
}

fn rename(from: &Path, to: &Path, may_replace: bool) -> io::Result<()> {
    if may_replace {
        return fs::rename(from, to);
    }
    match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        // The file system lacks the flag, but the lock keeps other jobs away.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => match fs::exists(to)? {
            true => Err(io::ErrorKind::AlreadyExists.into()),
            false => fs::rename(from, to),
        },
        outcome => Ok(outcome?),
    }
}
