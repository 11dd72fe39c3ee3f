//! Which of the files found are read.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};

use crate::store;
use crate::support::flag::Parsed;

/// Chooses input files, on top of the rule that leaves out names starting with `_` or `.`.
///
/// A closure that takes a `&Path` is one.
pub trait PathFilter: Send + Sync {
    /// Whether to read the file. It is not asked about folders, but about an archive and then
    /// about each of its members.
    fn accept(&self, path: &Path) -> bool;
}

impl<F: Fn(&Path) -> bool + Send + Sync> PathFilter for F {
    fn accept(&self, path: &Path) -> bool {
        self(path)
    }
}

/// As in Spark, a folder `_day=1` is a partition, and not hidden.
pub(super) fn is_hidden(name: &OsStr, is_folder: bool) -> bool {
    match name.as_bytes() {
        [b'_', rest @ ..] => !(is_folder && rest.contains(&b'=')),
        name => name.starts_with(b"."),
    }
}

/// A glob in which only `**` crosses a slash.
pub(super) fn matcher(glob: &str) -> Parsed<GlobMatcher> {
    let mut builder = GlobBuilder::new(glob);
    let built = builder
        .literal_separator(true)
        .empty_alternates(true)
        .build();
    let glob = built.map_err(|error| error.kind().to_string())?;
    Ok(glob.compile_matcher())
}

/// The globs of `--include` and `--exclude`. Each matches the last components of a path.
#[derive(Clone, Debug, Default)]
pub(crate) struct Globs {
    include: Vec<GlobMatcher>,
    exclude: Vec<GlobMatcher>,
}

impl Globs {
    pub(super) fn include(&mut self, glob: &str) -> Parsed {
        self.include.push(tail_matcher(glob)?);
        Ok(())
    }

    pub(super) fn exclude(&mut self, glob: &str) -> Parsed {
        self.exclude.push(tail_matcher(glob)?);
        Ok(())
    }

    pub(super) fn includes(&self, file: &Path) -> bool {
        let file = store::as_submitted(file);
        self.include.is_empty() || self.include.iter().any(|glob| glob.is_match(file))
    }

    pub(super) fn excludes(&self, path: &Path) -> bool {
        let path = store::as_submitted(path);
        self.exclude.iter().any(|glob| glob.is_match(path))
    }
}

fn tail_matcher(glob: &str) -> Parsed<GlobMatcher> {
    match glob.trim_start_matches("./").trim_end_matches('/') {
        "" => Err("expected a glob, such as '*.log'".into()),
        glob if glob.starts_with('/') => matcher(glob),
        glob => matcher(&format!("**/{glob}")),
    }
}
