//! From the paths that the user gave to the files that the job reads.

use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;

use super::filter::{self, Globs, PathFilter};
use super::options::InputOptions;
use super::{glob, list_objects};
use crate::store::s3;
use crate::support::error::{Error, OrCannot, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct InputFile {
    pub path: PathBuf,
    pub length: u64,
    pub modified: SystemTime,
}

/// The files of each path in turn, sorted by bytes. A file that two paths name is read twice.
pub(crate) fn list(
    paths: &[PathBuf],
    options: &InputOptions,
    user_filter: Option<&dyn PathFilter>,
) -> Result<Vec<InputFile>> {
    let lister = Lister {
        globs: &options.globs,
        user_filter,
    };
    let mut all = Vec::new();
    for path in paths {
        let mut files = Vec::new();
        match path.symlink_metadata() {
            _ if s3::is_address(path) => files = list_objects::list(path, &lister)?,
            Ok(_) => lister.add(path, &mut files)?,
            Err(error) => {
                for path in matches(path, &error)? {
                    if !options.globs.excludes(&path) {
                        lister.add(&path, &mut files)?;
                    }
                }
            }
        }
        files.sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        files.dedup_by(|a, b| a.path.as_os_str() == b.path.as_os_str());
        all.append(&mut files);
    }
    Ok(all)
}

/// Reads `path` as a glob, now that looking it up has failed with `error`.
fn matches(path: &Path, error: &io::Error) -> Result<Vec<PathBuf>> {
    let text = path.to_string_lossy();
    if let Some(scheme) = scheme(&text) {
        // The rest of the address may hold a password.
        let message = format!("inputs at {scheme}:// are not supported");
        return Err(Error::usage(message)
            .with_help("give the path of a file or folder, or s3://BUCKET/KEY"));
    }
    if glob::is_glob(&text) {
        let matches = glob::expand(&text)?;
        if matches.is_empty() {
            return Err(glob::matches_nothing(&text));
        }
        return Ok(matches);
    }
    if error.kind() != io::ErrorKind::NotFound {
        return Err(Error::io("read", path, error));
    }
    let missing = Error::data(format!("the input {text} does not exist"));
    Err(if text.contains(',') {
        missing.with_help("a path is not cut at commas: give --input once for each")
    } else {
        missing
    })
}

fn scheme(text: &str) -> Option<&str> {
    let (scheme, _) = text.split_once("://")?;
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
    let starts_well = scheme.starts_with(|c: char| c.is_ascii_alphabetic());
    (starts_well && scheme.chars().all(is_allowed)).then_some(scheme)
}

pub(super) struct Lister<'a> {
    globs: &'a Globs,
    user_filter: Option<&'a dyn PathFilter>,
}

impl Lister<'_> {
    /// Adds a file, or all below a folder. `root` itself may have a hidden name.
    fn add(&self, root: &Path, files: &mut Vec<InputFile>) -> Result<()> {
        let walk = WalkDir::new(root).follow_links(true).into_iter();
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || !self.prunes(entry.path())) {
            match entry {
                Ok(entry) if entry.file_type().is_dir() || !self.accepts(entry.path()) => {}
                Ok(entry) => {
                    let metadata = entry.metadata().map_err(|error| walk_error(root, &error))?;
                    files.push(input_file(entry.into_path(), &metadata)?);
                }
                Err(error) if self.is_unwanted(&error) => {}
                Err(error) => return Err(walk_error(root, &error)),
            }
        }
        Ok(())
    }

    pub(super) fn prunes(&self, path: &Path) -> bool {
        path.file_name().is_some_and(filter::is_hidden) || self.globs.excludes(path)
    }

    pub(super) fn accepts(&self, file: &Path) -> bool {
        self.globs.includes(file)
            && !self.globs.excludes(file)
            && self.user_filter.is_none_or(|filter| filter.accept(file))
    }

    /// A broken link is no fault if it would not have been read.
    fn is_unwanted(&self, error: &walkdir::Error) -> bool {
        error.path().is_some_and(|path| {
            error.depth() > 0 && (self.prunes(path) || !(path.is_dir() || self.accepts(path)))
        })
    }
}

fn input_file(path: PathBuf, metadata: &Metadata) -> Result<InputFile> {
    if !metadata.is_file() {
        let message = format!("{} is a pipe, socket or device", path.display());
        return Err(Error::data(message).with_help("leave it out with --exclude"));
    }
    Ok(InputFile {
        length: metadata.len(),
        modified: metadata.modified().or_cannot("read", &path)?,
        path,
    })
}

fn walk_error(root: &Path, error: &walkdir::Error) -> Error {
    let path = error.path().unwrap_or(root);
    let failure = match error.io_error() {
        Some(cause) => Error::io("read", path, cause),
        None => Error::data(format!("the link {} makes a loop", path.display())),
    };
    match error.depth() {
        0 => failure,
        _ => failure.with_help("leave it out with --exclude"),
    }
}
