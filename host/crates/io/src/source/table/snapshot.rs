//! Opens a table: reads its log, in the jail if there is one, and finds the files that it names.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mrhost_core::error::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{FORMAT, FileEntry, Table, TableField, TableFolder, shown};
use crate::source::inquiry::{Jail, Question, forged};
use crate::source::{Source, delta, iceberg};

/// Where the reading of a table's log begins.
#[derive(Serialize, Deserialize)]
pub(crate) enum Start {
    DeltaLog,
    IcebergFolder,
    /// If the folder `is_whole`, it stands for the table's location, which may have been another.
    IcebergMetadata {
        path: OsString,
        is_whole: bool,
    },
}

/// All that a log says of one snapshot.
#[derive(Serialize, Deserialize)]
pub(crate) struct Logged {
    /// There is a path for each of the table's entries.
    paths: Vec<OsString>,
    table: Table,
}

impl Start {
    pub(crate) fn read(&self, folder: &TableFolder<'_>) -> Result<Logged> {
        match self {
            Self::DeltaLog => delta::read(folder),
            Self::IcebergFolder => iceberg::read_current(folder),
            Self::IcebergMetadata { path, is_whole } => {
                iceberg::read(folder, path.as_ref(), *is_whole)
            }
        }
    }

    pub(crate) fn open(self, folder: TableFolder<'_>, jail: Option<Jail<'_>>) -> Result<Source> {
        if !folder.options.globs.is_empty() {
            let message =
                format!("--include and --exclude cannot choose among the files of {folder}");
            return Err(Error::usage(message).with_help("choose its rows with --where"));
        }
        let Logged { paths, table } = match jail {
            Some(jail) => self.read_in_jail(&folder, jail)?,
            None => self.read(&folder)?,
        };
        Ok(Source {
            files: folder.data_files(&paths)?,
            format: Some(&FORMAT),
            tables: vec![Arc::new(table)],
            companions: folder.into_companions(),
            ..Source::default()
        })
    }

    /// The jailed process can reach the files that a log may name, and no others.
    fn read_in_jail(self, folder: &TableFolder<'_>, jail: Jail<'_>) -> Result<Logged> {
        let spec = folder.spec(!matches!(self, Self::IcebergMetadata { .. }))?;
        let named = match &self {
            Self::IcebergMetadata { path, .. } => Some(PathBuf::from(path)),
            _ => None,
        };
        let evidence = |path: &Path| match named.as_deref() == Some(path) || folder.holds(path) {
            true => folder.companion(path),
            false => Err(forged()),
        };
        let question = Question::Snapshot(spec, self);
        let logged: Logged = question.ask(jail, folder.options, &evidence)?;
        let is_sound = logged.paths.len() == logged.table.entries.len()
            && (logged.paths.iter()).all(|path| folder.holds(path.as_ref()))
            && (logged.table.delete_files()).all(|(path, _)| folder.holds(path));
        is_sound.then_some(logged).ok_or_else(forged)
    }
}

impl Logged {
    pub(crate) fn new(
        folder: &TableFolder<'_>,
        version: String,
        fields: Vec<TableField>,
        mut files: Vec<(PathBuf, FileEntry)>,
    ) -> Result<Self> {
        files.sort_unstable_by(|a, b| a.0.as_os_str().cmp(b.0.as_os_str()));
        if let Some(pair) = files.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            let path = shown(&pair[0].0.to_string_lossy());
            return Err(folder.damaged(format!("{version} names {path} twice")));
        }
        let files = files.into_iter();
        let (paths, entries) = files.map(|(path, entry)| (path.into(), entry)).unzip();
        let table = Table {
            version,
            fields,
            entries,
        };
        Ok(Self { paths, table })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use mrhost_store::Stores;

    use super::*;
    use crate::input::InputOptions;
    use crate::source::inquiry::Evidence;

    /// Opens a table whose worker asks for the file `asked` and then names the file `named`.
    fn open(asked: &str, named: &str) -> Result<Source> {
        let root = tempfile::tempdir().unwrap();
        let (table, options) = (root.path().join("t"), InputOptions::default());
        fs::create_dir_all(table.join("_delta_log")).unwrap();
        for file in ["t/own", "secret"] {
            fs::write(root.path().join(file), "").unwrap();
        }
        let folder = || TableFolder::of_delta(Stores::default().locate(&table).unwrap(), &options);
        let jail = |_, evidence: Evidence<'_>| {
            evidence(&root.path().join(asked))?;
            let files = vec![(root.path().join(named), FileEntry::default())];
            let logged = Logged::new(&folder(), String::new(), Vec::new(), files)?;
            Ok(serde_json::to_vec(&logged).unwrap())
        };
        Start::DeltaLog.open(folder(), Some(&jail))
    }

    #[test]
    fn a_worker_reaches_nothing_outside_the_table() {
        assert_eq!(open("t/own", "t/own").unwrap().files.len(), 1);
        for outside in ["secret", "t/../secret", "t"] {
            for opened in [open(outside, "t/own"), open("t/own", outside)] {
                assert_eq!(opened.err().unwrap().message(), forged().message());
            }
        }
    }
}
