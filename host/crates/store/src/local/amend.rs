//! Changes an existing folder with one rename, in the deepest folder that holds the whole change.
//!
//! A lone file or a new folder is moved in. Otherwise the staged folder gets a hard link to each
//! file that stays, and is exchanged with the old one.

use std::collections::HashSet;
use std::fs;
use std::io::{self, ErrorKind::NotFound};
use std::path::{Path, PathBuf};

use mrhost_core::error::{OrCannot, Result};
use mrhost_core::retry::retry;
use rustix::fs::{Access, CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use super::durable::Syncer;
use crate::access::{self, Inode};
use crate::{Amendment, SUCCESS};

pub(super) struct Folders<'a> {
    /// This folder holds the committed files and `_SUCCESS`.
    pub new: &'a Path,
    pub output: &'a Path,
    /// Messages call the output by this path.
    pub shown: &'a Path,
    pub syncer: &'a Syncer,
}

impl Folders<'_> {
    /// Returns false, with the output unchanged, if the file system or the user's rights allow no
    /// such rename.
    pub(super) fn amend(&self, change: &Amendment) -> Result<bool> {
        if let Some(folder) = common_folder(change)
            && !self.amend_in(folder, change)?
        {
            return Ok(false);
        }
        let (marker, shown) = (self.output.join(SUCCESS), self.shown.join(SUCCESS));
        // The marker's time tells when the output last changed.
        let touch = || match fs::rename(self.new.join(SUCCESS), &marker) {
            Err(error) if error.kind() == NotFound => Ok(()),
            renamed => renamed,
        };
        retry(|| touch().or_cannot("write", &shown)).map(|()| true)
    }

    fn amend_in(&self, folder: &Path, change: &Amendment) -> Result<bool> {
        let mut inner = PathBuf::new();
        for name in folder {
            inner.push(name);
            match fs::symlink_metadata(self.output.join(&inner)) {
                Err(error) if error.kind() == NotFound => return self.move_in(&inner),
                Ok(found) if found.is_dir() => {}
                _ => return Ok(false),
            }
        }
        let place = |root: &Path| PathBuf::from_iter(root.join(folder).components());
        let (old, new) = (place(self.output), place(self.new));
        if !is_writable(&old) || access::keep(&old, &new).is_err() {
            return Ok(false);
        }
        if let ([file], []) = (&change.added[..], &change.removed[..]) {
            return self.move_in(file.as_ref());
        }
        let removed = change.removed.iter().map(Path::new);
        let removed = removed.filter_map(|name| name.strip_prefix(folder).ok());
        let mut links = Links {
            skipped: removed.map(Path::to_owned).collect(),
            made: Vec::new(),
        };
        if links.fill(&old, &new, "".as_ref()).is_err() {
            return Ok(false);
        }
        retry(|| self.syncer.file_system(&new).or_cannot("write", self.shown))?;
        let exchange = || match renameat_with(CWD, &new, CWD, &old, RenameFlags::EXCHANGE) {
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP | Errno::XDEV | Errno::BUSY) => {
                Ok(false)
            }
            Err(Errno::ACCESS | Errno::PERM) => Ok(false),
            exchanged => exchanged.map(|()| true).or_cannot("commit", self.shown),
        };
        if !retry(exchange)? {
            return Ok(false);
        }
        self.sync_parent(&old)?;
        let caught_up = links.catch_up(&new, &old);
        if folder.as_os_str().is_empty() {
            // This is now the old marker, which must not take the new one's place.
            let _ = fs::remove_file(new.join(SUCCESS));
        }
        caught_up.or_cannot("commit", self.shown).map(|()| true)
    }

    fn move_in(&self, name: &Path) -> Result<bool> {
        let (from, to) = (self.new.join(name), self.output.join(name));
        retry(|| fs::rename(&from, &to).or_cannot("commit", &self.shown.join(name)))?;
        self.sync_parent(&to).map(|()| true)
    }

    fn sync_parent(&self, path: &Path) -> Result<()> {
        let parent = path.parent().unwrap_or(path);
        retry(|| self.syncer.folder(parent).or_cannot("commit", self.shown))
    }
}

fn is_writable(folder: &Path) -> bool {
    rustix::fs::access(folder, Access::WRITE_OK).is_ok()
}

/// Returns the deepest folder that holds every file of `change`, or `None` if it has no file.
fn common_folder(change: &Amendment) -> Option<&Path> {
    let names = change.added.iter().chain(&change.removed);
    let folders = names.filter_map(|name| Path::new(name).parent());
    folders.reduce(|common, folder| {
        let mut above = common.ancestors();
        (above.find(|above| folder.starts_with(above))).unwrap_or("".as_ref())
    })
}

/// The hard links that carry the files that stay into the new folder. Paths start at that folder.
struct Links {
    skipped: HashSet<PathBuf>,
    made: Vec<PathBuf>,
}

impl Links {
    /// Links each file below `from/inner` that `to` lacks.
    fn fill(&mut self, from: &Path, to: &Path, inner: &Path) -> io::Result<()> {
        // The old folder could not be emptied afterwards.
        if !is_writable(&from.join(inner)) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        for entry in fs::read_dir(from.join(inner))? {
            let entry = entry?;
            let name = inner.join(entry.file_name());
            let (old, new) = (entry.path(), to.join(&name));
            if entry.file_type()?.is_dir() {
                let is_made = !fs::exists(&new)?;
                if is_made {
                    fs::create_dir(&new)?;
                }
                self.fill(from, to, &name)?;
                if is_made {
                    new.take_access_of(&old).map_err(io::Error::other)?;
                }
            } else if !self.skipped.contains(&name) && name != Path::new(SUCCESS) {
                fs::hard_link(old, new)?;
                self.made.push(name);
            }
        }
        Ok(())
    }

    /// Repeats in `now` what other programs did to `earlier` between the links and the exchange.
    fn catch_up(mut self, earlier: &Path, now: &Path) -> io::Result<()> {
        for name in &self.made {
            if fs::symlink_metadata(earlier.join(name)).is_err_and(|error| error.kind() == NotFound)
            {
                // Whoever removed the first name may have removed this one too.
                let _ = fs::remove_file(now.join(name));
            }
        }
        self.skipped.extend(std::mem::take(&mut self.made));
        self.fill(earlier, now, "".as_ref())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_common_folder_is_made_of_whole_names() {
        let common = |added: &[&str], removed: &[&str]| {
            let [added, removed] =
                [added, removed].map(|names| names.iter().map(|name| name.to_string()).collect());
            common_folder(&Amendment { added, removed }).map(|folder| folder.display().to_string())
        };
        assert_eq!(common(&[], &[]), None);
        assert_eq!(common(&["a=1/b=1/x"], &["a=1/b=1/y"]).unwrap(), "a=1/b=1");
        assert_eq!(common(&["a=1/b=1/x", "a=1/b=10/x"], &[]).unwrap(), "a=1");
        assert_eq!(common(&["a=1/x"], &["a=01/x"]).unwrap(), "");
    }

    #[test]
    fn what_another_program_does_before_the_exchange_is_kept() {
        let root = tempfile::tempdir().unwrap();
        let [old, new] = ["old", "new"].map(|name| root.path().join(name));
        fs::create_dir_all(old.join("a=1")).unwrap();
        fs::create_dir(&new).unwrap();
        for name in ["a=1/stays", "a=1/replaced", "deleted"] {
            fs::write(old.join(name), name).unwrap();
        }
        let mut links = Links {
            skipped: ["a=1/replaced".into()].into(),
            made: Vec::new(),
        };
        links.fill(&old, &new, "".as_ref()).unwrap();
        fs::remove_file(old.join("deleted")).unwrap();
        fs::create_dir(old.join("a=2")).unwrap();
        fs::write(old.join("a=2/late"), "").unwrap();
        links.catch_up(&old, &new).unwrap();
        let names = ["a=1/stays", "a=1/replaced", "deleted", "a=2/late"];
        assert_eq!(
            names.map(|name| new.join(name).exists()),
            [true, false, false, true]
        );
    }
}
