//! Finds the paths that a glob names, a component at a time, so that only folders that can
//! hold a match are opened.

use std::path::Path;

use mrhost_core::error::{Error, Result};
use mrhost_core::login::masked;
use mrhost_store::{Entry, EntryKind, Store};

use super::filter::{self, Globs};
use super::list::entries;

const MAX_ALTERNATIVES: usize = 100_000;

/// The backslash comes first, so that escaping the marks in turn does not escape an escape.
pub const MARKS: [char; 5] = ['\\', '*', '?', '[', '{'];

pub(crate) fn is_glob(text: &str) -> bool {
    text.contains(MARKS)
}

fn invalid(glob: &str, why: &str) -> Error {
    Error::usage(format!(
        "the input {glob} is neither a path nor a glob: {why}"
    ))
}

/// Returns the files and folders that match, in no order, except those in an excluded folder. It
/// also returns one of the entries that were excluded.
pub(crate) fn expand(
    store: &dyn Store,
    glob: &str,
    globs: &Globs,
) -> Result<(Vec<Entry>, Option<Entry>)> {
    let mut expander = Expander {
        store,
        glob,
        globs,
        excluded: None,
    };
    let mut matches = Vec::new();
    for alternative in alternatives(glob).map_err(|why| invalid(glob, &why))? {
        matches.append(&mut expander.expand(&alternative)?);
    }
    if matches.is_empty() && expander.excluded.is_none() {
        return Err(
            Error::data(format!("the input {} matches no files", masked(glob)))
                .with_help("a glob leaves out names that start with _ or ."),
        );
    }
    Ok((matches, expander.excluded))
}

/// Splits a glob into the folders before its first wildcard, with their final slash, and the rest.
fn split_at_wildcard(glob: &str) -> (&str, &str) {
    let plain = &glob[..glob.find(MARKS).unwrap_or(glob.trim_end_matches('/').len())];
    glob.split_at(plain.rfind('/').map_or(0, |slash| slash + 1))
}

struct Expander<'a> {
    store: &'a dyn Store,
    /// This is the glob as the user wrote it, with its braces.
    glob: &'a str,
    globs: &'a Globs,
    excluded: Option<Entry>,
}

impl Expander<'_> {
    fn expand(&mut self, alternative: &str) -> Result<Vec<Entry>> {
        let (root, rest) = split_at_wildcard(alternative);
        let names: Vec<_> = rest.split('/').filter(|name| !name.is_empty()).collect();
        let mut found = match names.first() {
            // `**` matches the root too, which must therefore exist.
            Some(&"**") => Vec::from_iter(self.store.find(root.as_ref())?),
            _ => vec![Entry::folder(root.into(), None)],
        };
        // Braces choose folders as a wildcard does, so `--exclude` applies to those folders too.
        let typed = split_at_wildcard(self.glob).0.len();
        let mut chosen = Path::new(root)
            .ancestors()
            .take_while(|ancestor| ancestor.as_os_str().len() > typed);
        let as_entry = |folder: &Path| Entry::folder(folder.components().as_path().into(), None);
        if chosen.any(|folder| self.is_excluded(&as_entry(folder))) {
            return Ok(Vec::new());
        }
        for (index, name) in names.iter().enumerate() {
            let is_last = index + 1 == names.len();
            let mut folders = std::mem::take(&mut found);
            folders.retain(Entry::is_folder);
            match *name {
                // A folder that matches is read whole anyway.
                "**" if is_last => found = folders,
                "**" => found = self.with_descendants(folders)?,
                _ if is_glob(name) => self.add_matches(&folders, name, &mut found)?,
                // A hidden folder may be named on the way, but no match is hidden.
                _ if is_last && filter::is_hidden(name.as_ref(), true) => {}
                _ => folders
                    .iter()
                    .try_for_each(|folder| self.add_named(folder, name, &mut found))?,
            }
        }
        found.retain(|entry| entry.is_folder() || !alternative.ends_with('/'));
        Ok(found)
    }

    fn is_excluded(&mut self, entry: &Entry) -> bool {
        let is_excluded = self.globs.excludes(&entry.path);
        if is_excluded {
            self.excluded.get_or_insert_with(|| entry.clone());
        }
        is_excluded
    }

    fn add_matches(
        &mut self,
        folders: &[Entry],
        pattern: &str,
        found: &mut Vec<Entry>,
    ) -> Result<()> {
        let matcher = filter::matcher(pattern).map_err(|why| invalid(self.glob, &why))?;
        let name_start = pattern.split(MARKS).next().unwrap_or_default();
        for folder in folders {
            for entry in &*entries(self.store, folder, name_start)? {
                let name = entry.path.file_name().unwrap_or_default();
                if !filter::is_hidden(name, entry.is_folder())
                    && matcher.is_match(name)
                    && !self.is_excluded(entry)
                {
                    found.push(entry.clone());
                }
            }
        }
        Ok(())
    }

    fn add_named(&mut self, folder: &Entry, name: &str, found: &mut Vec<Entry>) -> Result<()> {
        let path = folder.path.join(name);
        let entry = match &folder.kind {
            EntryKind::Folder {
                entries: Some(entries),
                ..
            } => entries.iter().find(|entry| entry.path == path).cloned(),
            _ => self.store.find(&path)?,
        };
        found.extend(entry.filter(|entry| !self.is_excluded(entry)));
        Ok(())
    }

    /// Returns `folders` and every folder below them. As in a shell, links are not followed.
    fn with_descendants(&mut self, mut folders: Vec<Entry>) -> Result<Vec<Entry>> {
        let mut found = std::collections::BTreeMap::new();
        while let Some(folder) = folders.pop() {
            if found.contains_key(&folder.path) {
                continue;
            }
            let below = entries(self.store, &folder, "")?;
            for entry in &*below {
                if matches!(
                    entry.kind,
                    EntryKind::Folder {
                        link_target: None,
                        ..
                    }
                ) && !entry
                    .path
                    .file_name()
                    .is_some_and(|name| filter::is_hidden(name, true))
                    && !self.is_excluded(entry)
                {
                    folders.push(entry.clone());
                }
            }
            found.insert(folder.path.clone(), Entry::folder(folder.path, Some(below)));
        }
        Ok(found.into_values().collect())
    }
}

/// Multiplies out the braces, whose choices may hold slashes, as in `{2023/12,2024/01}/*`.
fn alternatives(glob: &str) -> Result<Vec<String>, String> {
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

/// Returns the places of the first group's opening brace, commas and closing brace.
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
