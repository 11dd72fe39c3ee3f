//! Finds the paths that a glob names, a component at a time, so that only folders that can
//! hold a match are opened.

use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Path, PathBuf};

use super::filter;
use crate::support::error::{Error, OrCannot, Result};

const MAX_ALTERNATIVES: usize = 100_000;

/// The backslash is first, so that escaping them in turn does not escape an escape.
pub(crate) const MARKS: [char; 5] = ['\\', '*', '?', '[', '{'];

pub(super) fn is_glob(text: &str) -> bool {
    text.contains(MARKS)
}

pub(super) fn invalid(glob: &str, why: &str) -> Error {
    Error::usage(format!(
        "the input {glob} is neither a path nor a glob: {why}"
    ))
}

pub(super) fn matches_nothing(glob: &str) -> Error {
    Error::data(format!("the input {glob} matches no files"))
        .with_help("a glob leaves out names that start with _ or .")
}

/// The files and folders that match, in no order. A hidden name never does.
pub(super) fn expand(glob: &str) -> Result<Vec<PathBuf>> {
    let invalid = |why: String| invalid(glob, &why);
    let mut matches = Vec::new();
    for alternative in alternatives(glob).map_err(invalid)? {
        let root = if alternative.starts_with('/') {
            "/"
        } else {
            ""
        };
        let mut paths = vec![PathBuf::from(root)];
        for component in alternative.split('/').filter(|name| !name.is_empty()) {
            if component == "**" {
                paths = with_descendants(paths)?;
            } else if is_glob(component) {
                let matcher = filter::matcher(component).map_err(invalid)?;
                let mut found = Vec::new();
                for folder in &paths {
                    found.extend(children(folder, |name, _| matcher.is_match(name))?);
                }
                paths = found;
            } else {
                paths.iter_mut().for_each(|path| path.push(component));
            }
        }
        paths.retain(|path| !path.file_name().is_some_and(filter::is_hidden));
        paths.retain(|path| !alternative.ends_with('/') || path.is_dir());
        for path in paths {
            match path.symlink_metadata() {
                // `**` alone also matches the working folder, whose path is empty here.
                Err(_) if path.as_os_str().is_empty() && alternative.starts_with("**") => {
                    matches.extend(children(&path, |_, _| true)?);
                }
                Err(error) if matches!(error.kind(), NotFound | NotADirectory) => {}
                _ => matches.push(path),
            }
        }
    }
    Ok(matches)
}

/// The entries of `folder` that are not hidden and that `keep` accepts by name and type.
fn children(folder: &Path, keep: impl Fn(&OsStr, fs::FileType) -> bool) -> Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(Path::new(".").join(folder)) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => return Ok(Vec::new()),
        entries => entries.or_cannot("list", folder)?,
    };
    let mut children = Vec::new();
    for entry in entries {
        let entry = entry.or_cannot("list", folder)?;
        let name = entry.file_name();
        if !filter::is_hidden(&name) && keep(&name, entry.file_type().or_cannot("list", folder)?) {
            children.push(folder.join(name));
        }
    }
    Ok(children)
}

/// `folders` and every folder below them. As in a shell, links are not followed.
fn with_descendants(mut folders: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    let mut found = std::collections::HashSet::new();
    while let Some(folder) = folders.pop() {
        if !found.contains(&folder) {
            folders.extend(children(&folder, |_, kind| kind.is_dir())?);
            found.insert(folder);
        }
    }
    Ok(found.into_iter().collect())
}

/// Multiplies out the braces, whose choices may hold slashes, as in `{2023/12,2024/01}/*`.
pub(super) fn alternatives(glob: &str) -> Result<Vec<String>, String> {
    let (mut pending, mut done) = (vec![glob.to_owned()], Vec::new());
    while let Some(glob) = pending.pop() {
        match first_group(&glob).as_deref() {
            Some(marks @ [open, .., close]) => pending.extend(marks.windows(2).map(|pair| {
                let choice = &glob[pair[0] + 1..pair[1]];
                [&glob[..*open], choice, &glob[close + 1..]].concat()
            })),
            _ => done.push(glob),
        }
        if pending.len() + done.len() > MAX_ALTERNATIVES {
            return Err(format!("its braces make over {MAX_ALTERNATIVES} choices"));
        }
    }
    Ok(done)
}

/// The places of the first group's opening brace, commas and closing brace.
fn first_group(glob: &str) -> Option<Vec<usize>> {
    let (mut marks, mut depth) = (Vec::new(), 0);
    let mut bytes = glob.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (byte, depth) {
            (b'\\', _) => _ = bytes.next(),
            (b'[', _) => _ = bytes.by_ref().skip(1).find(|(_, byte)| *byte == b']'),
            (b'{', 0) | (b',', 1) => {
                marks.push(at);
                depth = 1;
            }
            (b'}', 1) => {
                marks.push(at);
                return Some(marks);
            }
            (b'{', _) => depth += 1,
            (b'}', 2..) => depth -= 1,
            _ => {}
        }
    }
    None
}
