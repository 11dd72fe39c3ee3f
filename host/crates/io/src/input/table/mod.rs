//! Recognizes the folders of Delta, Iceberg, Hudi, Spark and Hive tables, and Hadoop's MapFiles.
//!
//! Only a table's log says which of its files and rows are current, so its files must not be
//! read as if they all were.

pub(crate) mod hive;
pub(crate) mod spark_log;

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use mrhost_core::error::{Error, Result};
use mrhost_core::threads;
use mrhost_store::{Entry, Store};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum TableFormat {
    Delta,
    Hudi,
    Iceberg,
    /// Structured Streaming wrote the table. Its log is simple enough to follow.
    SparkStream,
}

impl TableFormat {
    const ALL: [Self; 4] = [Self::Delta, Self::Hudi, Self::Iceberg, Self::SparkStream];

    /// Returns the name of the log's folder, which lies directly in the table's.
    fn log_name(self) -> &'static str {
        match self {
            Self::Delta => "_delta_log",
            Self::Hudi => ".hoodie",
            Self::Iceberg => "metadata",
            Self::SparkStream => "_spark_metadata",
        }
    }

    pub(crate) fn log(self, table: &Path) -> PathBuf {
        table.join(self.log_name())
    }

    /// Returns the kind of table whose log a folder of this name may be.
    pub(crate) fn of_log(folder: &Path) -> Option<Self> {
        let name = folder.file_name()?;
        Self::ALL.into_iter().find(|table| name == table.log_name())
    }

    /// Returns whether `entry`, in a folder with the log's name, shows that the folder is a log.
    pub(crate) fn is_shown_by(self, entry: &Path) -> bool {
        let name = entry.file_name().unwrap_or_default().to_string_lossy();
        // Iceberg's names look like `v3.metadata.json` and `00003-UUID.gz.metadata.json`.
        let is_numbered = name
            .trim_start_matches('v')
            .starts_with(|character: char| character.is_ascii_digit());
        self != Self::Iceberg
            || (is_numbered && name.trim_end_matches(".gz").ends_with(".metadata.json"))
    }

    pub(crate) fn refusal(self, folder: &Path) -> Error {
        let what = match self {
            Self::Delta => "a Delta table",
            Self::Hudi => "a Hudi table",
            Self::Iceberg => "an Iceberg table",
            Self::SparkStream => "a table that a Spark stream wrote",
        };
        let remedy = match self {
            Self::Delta | Self::Iceberg => {
                "give --input that folder itself, outside any archive, and choose rows with --where"
            }
            _ => "export the table to plain files with a tool that reads its log",
        };
        let folder = folder.display();
        Error::data(format!(
            "{folder} is {what}, whose files also hold deleted and replaced rows"
        ))
        .with_help(format!(
            "{remedy}; or read all its files as they are, with --raw-table-files"
        ))
    }
}

/// The places where a table's log would be, if a table held one of the inputs.
#[derive(Default)]
pub(crate) struct LogsAbove(BTreeSet<(PathBuf, TableFormat)>);

impl LogsAbove {
    /// `path` is absolute.
    pub(crate) fn add(&mut self, path: &Path) {
        // In `a/../b`, `a` is not above `b`.
        let mut steps_back = 0;
        for (inner, folder) in path.ancestors().zip(path.ancestors().skip(1)) {
            let Some(name) = inner.file_name() else {
                steps_back += 1;
                continue;
            };
            if steps_back > 0 {
                steps_back -= 1;
                continue;
            }
            // Reading the log itself is no mistake.
            if TableFormat::of_log(inner).is_some_and(|table| table != TableFormat::Iceberg) {
                return;
            }
            // Nothing is above a bucket.
            if folder.as_os_str().as_encoded_bytes().ends_with(b":") {
                return;
            }
            let may_be =
                |table: &TableFormat| *table != TableFormat::Iceberg || may_be_iceberg_data(name);
            let tables = TableFormat::ALL.into_iter().filter(may_be);
            self.0.extend(tables.map(|table| (folder.into(), table)));
        }
    }

    /// Returns the tables that are really there. A folder that cannot be listed counts as no log,
    /// since a job may lack the right to look there.
    pub(crate) fn tables(self, store: &dyn Store) -> Result<Vec<(PathBuf, TableFormat)>> {
        let (places, mut tables) = (Vec::from_iter(self.0), Vec::new());
        let is_there = |(folder, table): &(PathBuf, TableFormat)| {
            let log = store.list(&table.log(folder), "").unwrap_or_default();
            Ok(log
                .iter()
                .any(|entry: &Entry| table.is_shown_by(&entry.path)))
        };
        let at_once = store.parallel_requests();
        threads::for_each_in_order(&places, at_once, is_there, |place, is_there| {
            tables.extend(is_there.then(|| place.clone()));
            Ok(())
        })?;
        Ok(tables)
    }
}

/// `metadata` is a common name, and may be a large folder, so it is not listed without cause.
fn may_be_iceberg_data(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    name == "data"
        || name.contains('=')
        || [".parquet", ".orc", ".avro"]
            .iter()
            .any(|extension| name.ends_with(extension))
}

/// Leaves out the `index` and `bloom` that lie beside the `data` of a MapFile.
pub(crate) fn drop_map_file_indexes<T>(files: &mut Vec<T>, path: impl Fn(&T) -> &Path) {
    let data = files
        .iter()
        .map(&path)
        .filter(|folder| folder.ends_with("data"));
    let indexes: HashSet<_> = data
        .flat_map(|folder| ["index", "bloom"].map(|name| folder.with_file_name(name)))
        .collect();
    files.retain(|file| !indexes.contains(path(file)));
}
