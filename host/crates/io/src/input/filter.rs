//! Filters that choose which of the listed files are read.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};
use mrhost_core::error::Error;
use mrhost_core::flag::Parsed;
use serde::{Deserialize, Serialize};

/// `hadoop fs -put` adds this to a file's name until the copy is whole.
const COPYING: &[u8] = b"._COPYING_";

/// Chooses input files, on top of the rule that leaves out names starting with `_` or `.`.
///
/// A closure that takes a `&Path` implements this trait.
pub trait PathFilter: Send + Sync {
    /// Returns whether to read the file. The filter is not asked about folders. It is asked about
    /// an archive, and then about each of its members.
    fn accept(&self, path: &Path) -> bool;
}

impl<F: Fn(&Path) -> bool + Send + Sync> PathFilter for F {
    fn accept(&self, path: &Path) -> bool {
        self(path)
    }
}

/// As in Spark, a folder `_day=1` is a partition, and not hidden.
pub fn is_hidden(name: &OsStr, is_folder: bool) -> bool {
    match name.as_bytes() {
        [b'_', rest @ ..] => !(is_folder && rest.contains(&b'=')),
        name => name.starts_with(b".") || name.ends_with(COPYING),
    }
}

/// Returns whether a hidden name is a mere mark, and so no sign of data that was meant to be read.
/// Dot files are marks, and so is `_SUCCESS`, which even an empty output has.
pub(crate) fn is_only_a_mark(name: &OsStr) -> bool {
    name.as_bytes().starts_with(b".") || name == mrhost_store::SUCCESS
}

/// Compiles a glob in which only `**` crosses a slash.
pub(crate) fn matcher(glob: &str) -> Parsed<GlobMatcher> {
    let mut builder = GlobBuilder::new(glob);
    let built = builder
        .literal_separator(true)
        .empty_alternates(true)
        .build();
    let glob = built.map_err(|error| error.kind().to_string())?;
    Ok(glob.compile_matcher())
}

const TAIL_HELP: &str = "its glob matches the end of a path, as '*.log' or '2024/*.gz' does";

/// The globs of `--include` and `--exclude`. Each matches the last components of a path.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(into = "Patterns", try_from = "Patterns")]
pub struct Globs {
    include: Vec<GlobMatcher>,
    exclude: Vec<GlobMatcher>,
}

/// [`Globs`] are serialized in this form.
#[derive(Serialize, Deserialize)]
struct Patterns([Vec<String>; 2]);

impl From<Globs> for Patterns {
    fn from(Globs { include, exclude }: Globs) -> Self {
        let pattern = |matcher: GlobMatcher| matcher.glob().glob().to_owned();
        Self([include, exclude].map(|all| all.into_iter().map(pattern).collect()))
    }
}

impl TryFrom<Patterns> for Globs {
    type Error = String;

    fn try_from(Patterns(both): Patterns) -> Parsed<Self> {
        let [include, exclude] = both.map(|all| {
            all.iter()
                .map(|pattern| matcher(pattern))
                .collect::<Parsed<_>>()
        });
        Ok(Self {
            include: include?,
            exclude: exclude?,
        })
    }
}

impl Globs {
    pub fn include(&mut self, glob: &str) -> Parsed {
        self.include.push(tail_matcher(glob)?);
        Ok(())
    }

    pub fn exclude(&mut self, glob: &str) -> Parsed {
        self.exclude.push(tail_matcher(glob)?);
        Ok(())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.include.is_empty() && self.exclude.is_empty()
    }

    /// Refuses an input that the filters have left without files, since its empty result would
    /// replace an output. `left_out` is one of the paths that a filter dropped.
    pub fn check_empty_input(&self, left_out: Option<&Path>) -> Result<(), Error> {
        let is_hidden_name =
            |path: &Path| path.file_name().is_some_and(|name| is_hidden(name, false));
        let (filter, help) = match left_out {
            Some(path) if self.excludes(path) => ("--exclude", TAIL_HELP),
            _ if !self.include.is_empty() => ("--include", TAIL_HELP),
            Some(path) if is_hidden_name(path) => (
                "the rule on hidden names",
                "a name that starts with _ or ., or ends in ._COPYING_, is read only if --input \
                 names it",
            ),
            Some(_) => (
                "the program's PathFilter",
                "give it an input that it accepts",
            ),
            None => return Ok(()),
        };
        let error = Error::data(format!("{filter} leaves no file of the input")).with_help(help);
        Err(match left_out {
            Some(path) => error.with_detail(
                "dropped",
                mrhost_store::as_submitted(path).to_string_lossy(),
            ),
            None => error,
        })
    }

    pub fn includes(&self, file: &Path) -> bool {
        let file = mrhost_store::as_submitted(file);
        self.include.is_empty() || self.include.iter().any(|glob| glob.is_match(file))
    }

    pub fn excludes(&self, path: &Path) -> bool {
        let path = mrhost_store::as_submitted(path);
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
