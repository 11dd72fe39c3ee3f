//! Gathers the job's own files: the one that was named, and the modules beside it.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_core::flag::show_size;
use mrhost_sandbox::bundle::{Files, SCRIPT_MARK};
use mrhost_store::{EntryKind, Location};

use super::imports::{always_imported, imported, is_dynamic, reaches_sdk};
use super::recipes;
use super::requirements::Requirements;

/// This file holds the name of the job's file, as [`SCRIPT_MARK`] does for a script.
const JOB_MARK: &str = "job/.job";
const MAX_DEPTH: usize = 32;

/// Which of the files beside the job's file go into its module.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// The job takes only the modules that it imports, and follows no link, because it may be a
    /// stranger's, or lie in a home folder.
    Imports,
    /// A project that the user is building takes every module, through links too.
    Project,
}

pub(crate) struct Sources {
    /// The files have the paths that they will have in the bundle.
    pub files: Files,
    pub requirements: Requirements,
    /// The job names these links, but they were not followed.
    pub links: BTreeSet<PathBuf>,
}

impl Sources {
    /// Refuses more than `allowed` bytes.
    pub(crate) fn read(file: &Location, reach: Reach, allowed: u64) -> Result<Self> {
        Self::read_noting(file, reach, allowed, &mut Vec::new())
    }

    /// Works like [`Self::read`], and adds each file that it opens to `opened`, even on failure.
    pub(crate) fn read_noting(
        file: &Location,
        reach: Reach,
        allowed: u64,
        opened: &mut Vec<PathBuf>,
    ) -> Result<Self> {
        let path = &file.path;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // `parent` would take the slashes off `upload://job.py`.
        let mounted = path.to_str().filter(|_| mrhost_store::is_mounted(path));
        let parent = mounted.and_then(|path| Some(path.strip_suffix(&*name)?.as_ref()));
        let mut folder = Folder {
            root: file.with_path(parent.or(path.parent()).unwrap_or(path).into()),
            reach,
            allowed,
            left: allowed,
            files: Files::new(),
            opened,
            links: BTreeSet::new(),
        };
        folder.take(&name)?;
        folder.take_modules(&name)?;
        let script = folder.files[&*name].clone();
        let project =
            (reach == Reach::Project).then(|| std::path::absolute(&folder.root.path).ok());
        let requirements =
            Requirements::find(&script, &mut |name| folder.beside(name), project.flatten());
        let mut requirements = requirements.map_err(|error| error.within(path.display()))?;
        if requirements.wanted.is_empty() {
            let implied = implied_packages(&folder.files);
            requirements.wanted = implied.iter().flat_map(|name| [name, "\n"]).collect();
        }

        let is_job = reach == Reach::Project || reaches_sdk(&folder.files, &name);
        let files = folder.files.into_iter();
        let mut files: Files = files
            .map(|(path, text)| (format!("job/{path}"), text))
            .collect();
        files.insert(
            if is_job { JOB_MARK } else { SCRIPT_MARK }.into(),
            name.as_bytes().into(),
        );
        Ok(Self {
            files,
            requirements,
            links: folder.links,
        })
    }
}

/// A job that names no requirements gets the packages with recipes that it imports. No other
/// package is guessed from a module's name, which anyone may have taken in the index.
fn implied_packages(files: &Files) -> Vec<String> {
    let sources = files.iter().filter(|(path, _)| path.ends_with(".py"));
    let mut modules: BTreeSet<_> = (sources.clone())
        .flat_map(|(_, text)| always_imported(text))
        .collect();
    // A batch comes as NumPy's arrays, which a job can use without importing it.
    let mut texts = sources.map(|(_, text)| String::from_utf8_lossy(text));
    let maps_batches =
        texts.any(|text| text.contains("def map_batch(") && !text.contains("def map("));
    if maps_batches && !modules.contains("pandas") {
        modules.insert("numpy".into());
    }
    for path in files.keys() {
        modules.remove(path.split(['/', '.']).next().unwrap_or(path));
    }
    recipes::providing(&modules)
}

struct Folder<'a> {
    root: Location,
    reach: Reach,
    allowed: u64,
    left: u64,
    files: Files,
    opened: &'a mut Vec<PathBuf>,
    links: BTreeSet<PathBuf>,
}

struct Entry {
    name: String,
    is_folder: bool,
}

impl Folder<'_> {
    fn read(&mut self, name: &str) -> Result<Vec<u8>> {
        let location = self.root.join(name);
        self.opened.push(location.path.clone());
        let (path, (file, _)) = (&location.path, location.read("open the module")?);
        let mut content = Vec::new();
        let read = file
            .take(self.left.saturating_add(1))
            .read_to_end(&mut content);
        self.left = self
            .left
            .checked_sub(read.or_cannot("read", path)? as u64)
            .ok_or_else(|| {
                let (path, allowed) = (path.display(), show_size(self.allowed));
                Error::limit(format!(
                    "with {path}, the job's files are larger than {allowed}"
                ))
                .with_help("keep data out of its packages; --max-module-size sets this limit")
            })?;
        Ok(content)
    }

    /// Lists the entries that could belong to a module. `prefix` is empty or ends in a slash.
    fn list(&self, prefix: &str) -> Result<Vec<Entry>> {
        let folder = self.root.join(prefix.trim_end_matches('/'));
        let folder = if prefix.is_empty() {
            &self.root
        } else {
            &folder
        };
        let entries = folder
            .store
            .list(&folder.path, "")?
            .into_iter()
            .filter_map(|entry| {
                let is_refused = self.reach == Reach::Imports && entry.path.is_symlink();
                let is_usable = !is_refused && !matches!(entry.kind, EntryKind::Unreadable(_));
                let (name, is_folder) =
                    (entry.path.file_name()?.to_str()?.into(), entry.is_folder());
                is_usable.then_some(Entry { name, is_folder })
            });
        let is_wanted = |entry: &Entry| {
            !entry.name.starts_with('.') && !["__pycache__", "node_modules"].contains(&&*entry.name)
        };
        Ok(entries.filter(is_wanted).collect())
    }

    /// Whether there is such a file, or such a folder if `path` ends with a slash. It lists nothing
    /// else, since the job may lie at the top of a large bucket.
    fn has(&mut self, path: &str) -> Result<bool> {
        let mut steps = Path::new(path)
            .ancestors()
            .filter(|ancestor| ancestor.file_name().is_some());
        let link = steps.find_map(|ancestor| {
            Some(self.root.path.join(ancestor.components().as_path()))
                .filter(|path| path.is_symlink())
        });
        if let Some(link) = link.filter(|_| self.reach == Reach::Imports) {
            self.links.insert(link);
            return Ok(false);
        }
        if path.split('/').any(|name| name.starts_with('.')) || path.starts_with('/') {
            return Ok(false);
        }
        Ok(self
            .root
            .join(path)
            .find()?
            .is_some_and(|entry| match entry.kind {
                EntryKind::File(_) => !path.ends_with('/'),
                EntryKind::Folder { .. } => path.ends_with('/'),
                EntryKind::Unreadable(_) => false,
            }))
    }

    fn beside(&mut self, path: &str) -> Result<Option<Vec<u8>>> {
        self.has(path)?.then(|| self.read(path)).transpose()
    }

    fn take(&mut self, path: &str) -> Result<()> {
        let content = self.read(path)?;
        self.files.insert(path.into(), content);
        Ok(())
    }

    /// Takes a folder's modules, and all inside a package. The rest may be gigabytes of data.
    fn take_folder(&mut self, prefix: &str, mut is_package: bool) -> Result<()> {
        let entries = self.list(prefix)?;
        let has = |name| entries.iter().any(|entry| entry.name == name);
        if has("pyvenv.cfg") || prefix.matches('/').count() > MAX_DEPTH || self.is_loop(prefix) {
            return Ok(());
        }
        is_package |= has("__init__.py");
        for Entry { name, is_folder } in entries {
            if is_folder {
                self.take_folder(&format!("{prefix}{name}/"), is_package)?;
            } else if is_package || name.ends_with(".py") {
                self.take(&format!("{prefix}{name}"))?;
            }
        }
        Ok(())
    }

    /// Whether `prefix` is a link to a folder that contains it.
    fn is_loop(&self, prefix: &str) -> bool {
        let path = self.root.path.join(prefix);
        self.reach == Reach::Project
            && matches!((path.canonicalize(), path.parent().map(Path::canonicalize)),
                (Ok(target), Some(Ok(parent))) if parent.starts_with(&target))
    }

    /// Takes the modules that the files so far import, until no new one turns up.
    fn take_modules(&mut self, first: &str) -> Result<()> {
        // A project's mrhost/ is a copy of the SDK, for its tests.
        let mut tried = BTreeSet::from([first.to_owned(), "mrhost/".into()]);
        let mut has_listed = false;
        loop {
            let sources = || self.files.iter().filter(|(path, _)| path.ends_with(".py"));
            let named = sources().flat_map(|(_, source)| imported(source));
            let mut wanted: BTreeSet<_> = named
                .flat_map(|name| [format!("{name}.py"), format!("{name}/")])
                .collect();
            if !has_listed
                && (self.reach == Reach::Project || sources().any(|source| is_dynamic(source.1)))
            {
                has_listed = true;
                wanted.extend(self.all_modules()?);
            }
            wanted.retain(|path| tried.insert(path.clone()));
            if wanted.is_empty() {
                return Ok(());
            }
            for path in wanted {
                match self.has(&path)? {
                    true if path.ends_with('/') => self.take_folder(&path, false)?,
                    true => self.take(&path)?,
                    false => {}
                }
            }
        }
    }

    /// Lists the modules and packages beside the job. In a project, every folder may be a package.
    fn all_modules(&mut self) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        for Entry { name, is_folder } in self.list("")? {
            if !is_folder && name.ends_with(".py") {
                paths.push(name);
            } else if is_folder
                && (self.reach == Reach::Project || self.has(&format!("{name}/__init__.py"))?)
            {
                paths.push(format!("{name}/"));
            }
        }
        Ok(paths)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::super::tools::write_tree;
    use super::*;
    use mrhost_store::Stores;

    fn taken(job: &str, reach: Reach) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        let files = [
            ("job.py", job),
            ("base.py", "import os, \\\n  lib.x\nfrom mrhost import Job"),
            ("lib/x.py", ""),
            ("lib/table.csv", ""),
            ("other.py", ""),
            ("pkg/__init__.py", ""),
            ("pkg/data/t.json", ""),
            ("pkg/__pycache__/x.pyc", ""),
            (".env", ""),
            ("env/lib/six.py", ""),
            ("env/pyvenv.cfg", ""),
            ("mrhost/__init__.py", ""),
        ];
        write_tree(
            folder.path(),
            &files.map(|(path, text)| (path.into(), text.into())).into(),
        )
        .unwrap();
        for (target, link) in [
            (".env", "linked.py"),
            ("nowhere", "broken.py"),
            ("..", "pkg/loop"),
        ] {
            symlink(target, folder.path().join(link)).unwrap();
        }
        let sources = Sources::read(
            &Stores::default()
                .locate(folder.path().join("job.py"))
                .unwrap(),
            reach,
            1000,
        )
        .unwrap();
        sources
            .files
            .keys()
            .map(|path| path["job/".len()..].into())
            .collect()
    }

    #[test]
    fn a_file_takes_what_it_imports_and_no_link() {
        let script = taken(
            "import pkg, linked  # not mrhost, nor other",
            Reach::Imports,
        );
        assert_eq!(
            script,
            [".script", "job.py", "pkg/__init__.py", "pkg/data/t.json"]
        );
        let job = taken("from base import Base", Reach::Imports);
        assert_eq!(job, [".job", "base.py", "job.py", "lib/x.py"]);
        assert!(taken("import_module(name)", Reach::Imports).contains(&"other.py".into()));
    }

    #[test]
    fn a_project_takes_every_module_and_package() {
        let expected =
            ".job base.py job.py lib/x.py linked.py other.py pkg/__init__.py pkg/data/t.json";
        assert_eq!(taken("", Reach::Project).join(" "), expected);
    }
}
