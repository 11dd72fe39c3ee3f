//! The output folder's place, and whether a job may put its output there.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use mrhost_core::error::{Error, OrCannot, Result};
use walkdir::WalkDir;

use crate::commit::{
    is_output_folder, is_output_name, output_exists, will_not_add, will_not_replace,
};
use crate::{SUCCESS, WriteMode};

pub(super) struct Destination {
    /// Messages show this path, which is as the user wrote it.
    pub shown: PathBuf,
    /// This path is absolute, has a parent, and is not a symbolic link to something that exists.
    pub path: PathBuf,
    pub mode: WriteMode,
}

impl Destination {
    pub(super) fn resolve(folder: &Path, mode: WriteMode) -> Result<Self> {
        let path = fs::canonicalize(folder).or_else(|_| std::path::absolute(folder));
        // Collecting drops a final slash, through which a link would be followed.
        let path: PathBuf = path.or_cannot("find", folder)?.components().collect();
        if path.file_name().is_none() {
            let message = format!("{} cannot be the --output folder", folder.display());
            return Err(Error::usage(message));
        }
        Ok(Self {
            shown: folder.to_owned(),
            path,
            mode,
        })
    }

    pub(super) fn parent(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Refuses a folder that exists, unless the job may replace it or add to it.
    pub(super) fn check(&self, inputs: &[PathBuf]) -> Result<()> {
        self.is_replacing(inputs).map(drop)
    }

    /// Does what [`Self::check`] does, and returns whether there is a folder.
    pub(super) fn is_replacing(&self, inputs: &[PathBuf]) -> Result<bool> {
        let metadata = match fs::symlink_metadata(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            found => found.or_cannot("use", &self.shown)?,
        };
        if self.mode == WriteMode::Create {
            return Err(output_exists(&self.shown));
        }
        match self
            .objection(&metadata, inputs)
            .or_cannot("read", &self.shown)?
        {
            None => Ok(true),
            Some(reason) if self.mode.keeps_files() => Err(will_not_add(&self.shown, &reason)),
            Some(reason) => Err(will_not_replace(&self.shown, &reason)),
        }
    }

    fn objection(&self, metadata: &fs::Metadata, inputs: &[PathBuf]) -> io::Result<Option<String>> {
        let holds = |path: &Path| fs::canonicalize(path).is_ok_and(|p| p.starts_with(&self.path));
        let inputs = if self.mode.keeps_files() { &[] } else { inputs };
        Ok(if !metadata.is_dir() {
            Some("it is not a folder".into())
        } else if let Some(input) = first_held(inputs, holds) {
            Some(format!("it holds the input {}", input.display()))
        } else if rustix::fs::access(&self.path, rustix::fs::Access::WRITE_OK).is_err() {
            Some("it is read-only".into())
        } else if self.mode == WriteMode::Share {
            None
        } else if holds(Path::new(".")) {
            Some("it holds the working folder".into())
        } else if metadata.dev() != fs::metadata(self.parent())?.dev() || is_bound(&self.path) {
            Some("it is a mount point, so name a folder inside it".into())
        } else if self.mode == WriteMode::Amend {
            None
        } else {
            foreign_content(&self.path)?.map(|why| format!("it is not a job's output ({why})"))
        })
    }
}

/// Finding a real path takes a call for each of its names, so neighbouring files share their folder's.
fn first_held(inputs: &[PathBuf], holds: impl Fn(&Path) -> bool) -> Option<&PathBuf> {
    let mut outside = None;
    inputs.iter().find(|input| {
        let is_file = fs::symlink_metadata(input).is_ok_and(|found| found.is_file());
        if is_file && outside == Some(input.parent()) {
            return false;
        }
        let is_held = holds(input);
        outside = (is_file && !is_held).then(|| input.parent());
        is_held
    })
}

/// Returns a reason if the folder is neither empty nor the output of a finished job.
fn foreign_content(folder: &Path) -> io::Result<Option<String>> {
    let mut entries = WalkDir::new(folder).min_depth(1).into_iter().peekable();
    let is_empty = entries.peek().is_none();
    for entry in entries {
        // walkdir's own conversion hides the error code that identifies a transient fault.
        let entry =
            entry.map_err(|error| error.into_io_error().unwrap_or(io::ErrorKind::Other.into()))?;
        let (name, kind) = (entry.file_name().to_string_lossy(), entry.file_type());
        if !((kind.is_dir() && is_output_folder(&name))
            || (kind.is_file() && is_output_name(&name)))
        {
            let path = entry.path().strip_prefix(folder).unwrap_or(entry.path());
            return Ok(Some(format!("it holds {}", path.display())));
        }
    }
    Ok((!is_empty && !fs::exists(folder.join(SUCCESS))?).then(|| format!("it has no {SUCCESS}")))
}

/// Returns whether `path` is the root of a mount. The device number does not reveal a bind mount.
#[cfg(target_os = "linux")]
fn is_bound(path: &Path) -> bool {
    use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags, statx};
    statx(CWD, path, AtFlags::empty(), StatxFlags::empty())
        .is_ok_and(|status| status.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}

#[cfg(not(target_os = "linux"))]
fn is_bound(_: &Path) -> bool {
    false
}
