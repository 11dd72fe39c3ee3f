//! From an `s3://` input to the objects that the job reads, by the rules for files.

use std::path::Path;

use super::list::{InputFile, Lister};
use super::{filter, glob};
use crate::store::s3::{Address, Entry};
use crate::support::error::{Error, Result};

/// The object, the objects below the prefix, or those that the glob matches.
pub(super) fn list(path: &Path, lister: &Lister<'_>) -> Result<Vec<InputFile>> {
    let text = path.to_string_lossy();
    let address = Address::parse(path)?;
    let object = (!text.ends_with('/')).then(|| address.find());
    let found = match object.transpose()?.flatten() {
        Some(object) if object.length > 0 => vec![object],
        // An empty object may only mark a folder.
        marker => match address.list("")? {
            below if below.is_empty() => marker.into_iter().collect(),
            below => below,
        },
    };
    let wanted = match &found[..] {
        [] if glob::is_glob(&text) => matches(&text, lister)?,
        [] => return Err(Error::data(format!("the input {text} does not exist"))),
        _ => below(&address.path(), found, lister),
    };
    let file = |entry: Entry| InputFile {
        path: entry.path,
        length: entry.length,
        modified: entry.modified,
    };
    Ok(wanted.into_iter().map(file).collect())
}

/// Those of `entries` that a walk from `root` would read.
fn below(root: &Path, mut entries: Vec<Entry>, lister: &Lister<'_>) -> Vec<Entry> {
    entries.retain(|entry| {
        !steps(root, &entry.path).any(|step| lister.prunes(step)) && lister.accepts(&entry.path)
    });
    entries
}

/// `path`, and the folders between `root` and it.
fn steps<'a>(root: &'a Path, path: &'a Path) -> impl Iterator<Item = &'a Path> {
    path.ancestors().take_while(move |step| *step != root)
}

fn matches(glob: &str, lister: &Lister<'_>) -> Result<Vec<Entry>> {
    let (mut wanted, mut has_matched) = (Vec::new(), false);
    for alternative in glob::alternatives(glob).map_err(|why| glob::invalid(glob, &why))? {
        let pattern = alternative.trim_end_matches('/');
        let matcher = filter::matcher(pattern).map_err(|why| glob::invalid(glob, &why))?;
        let plain = pattern.split(glob::MARKS).next().unwrap_or_default();
        let (folder, start) = plain.rsplit_once('/').unwrap_or_default();
        let address = Address::parse(Path::new(folder))?;
        let (root, mut entries) = (address.path(), address.list(start)?);
        let is_hidden = |step: &Path| step.file_name().is_some_and(filter::is_hidden);
        entries.retain(|entry| {
            let mut candidates = steps(&root, &entry.path).skip(alternative.ends_with('/').into());
            candidates.any(|step| matcher.is_match(step))
                && !steps(&root, &entry.path).any(is_hidden)
        });
        has_matched |= !entries.is_empty();
        wanted.append(&mut below(&root, entries, lister));
    }
    (has_matched.then_some(wanted)).ok_or_else(|| glob::matches_nothing(glob))
}
