//! Replays a Delta log, up to one version.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mrhost_batch::Field;
use mrhost_core::error::{Error, Result};

use super::action::{Action, Add, DeletionVector, Metadata, Protocol};
use super::segment::{self, LogFiles};
use crate::format::jsonl::JsonLines;
use crate::format::parquet::Parquet;
use crate::input::{FileFormat, FileSplit};
use crate::source::table::{TableFolder, for_each_batch, shown};

const MAX_READER_VERSION: u32 = 3;
/// A column of the type variant is refused only if the job reads it.
const READER_FEATURES: &[&str] = &[
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantShredding",
    "variantShredding-preview",
    "variantType",
    "variantType-preview",
];
/// The `remove` actions of a checkpoint are only there for VACUUM.
const CHECKPOINT_COLUMNS: &[&str] = &["add", "metaData", "protocol", "txn", "sidecar"];

/// A Delta table at one version.
pub struct Snapshot {
    pub version: u64,
    pub protocol: Protocol,
    pub metadata: Metadata,
    /// These files are live. They are sorted by their paths.
    pub files: Vec<Add>,
    /// This maps each application's ID to the last version that it has committed.
    pub transactions: BTreeMap<String, i64>,
}

pub fn commit_path(table: &TableFolder<'_>, version: u64) -> PathBuf {
    table.log().join(segment::commit_name(version))
}

impl Snapshot {
    /// Reads the version `wanted`, or else the latest. Returns `None` if the log has no version.
    pub fn read(table: &TableFolder<'_>, wanted: Option<u64>) -> Result<Option<Self>> {
        let names = table.list_log()?;
        let files = LogFiles::of(&names);
        let Some(latest) = files.latest() else {
            return Ok(None);
        };
        let (version, earliest) = (wanted.unwrap_or(latest), files.earliest().unwrap_or(0));
        if !(earliest..=latest).contains(&version) {
            return Err(Error::data(format!("{table} has no version {version}"))
                .with_help(format!("give --table-version from {earliest} to {latest}")));
        }
        let segment = (files.segment(version)).map_err(|missing| {
            table.damaged(format!("the commit of version {missing} is missing"))
        })?;

        let (mut replay, log) = (Replay::default(), table.log());
        let parts = Vec::from_iter(segment.checkpoint.iter().map(|name| log.join(name)));
        replay.read(table, &parts, false)?;
        let sidecars = std::mem::take(&mut replay.sidecars).into_iter();
        let sidecars =
            sidecars.map(|path| table.resolve(&decoded(&path), &log.join("_sidecars"), None));
        replay.read(table, &sidecars.collect::<Result<Vec<_>>>()?, false)?;
        let commits = Vec::from_iter(segment.commits.iter().map(|name| log.join(name)));
        replay.read(table, &commits, true)?;

        let protocol =
            (replay.protocol).ok_or_else(|| table.damaged("it has no protocol action"))?;
        check_protocol(table, &protocol)?;
        let metadata =
            (replay.metadata).ok_or_else(|| table.damaged("it has no metaData action"))?;
        if !metadata.format.provider.eq_ignore_ascii_case("parquet") {
            return Err(table.unsupported(format!("files of {}", shown(&metadata.format.provider))));
        }
        let mut files = Vec::from_iter(replay.files.into_values());
        files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(Some(Self {
            version,
            protocol,
            metadata,
            files,
            transactions: replay.transactions,
        }))
    }
}

fn check_protocol(table: &TableFolder<'_>, protocol: &Protocol) -> Result<()> {
    let mut features = protocol.reader_features.iter().flatten();
    match features.find(|feature| !READER_FEATURES.contains(&feature.as_str())) {
        Some(feature) => Err(table.unsupported(format!("the feature {}", shown(feature)))),
        None if protocol.min_reader_version > MAX_READER_VERSION => {
            Err(table.unsupported(format!("reader version {}", protocol.min_reader_version)))
        }
        None => Ok(()),
    }
}

/// Returns the path that a URI stands for.
pub(super) fn decoded(uri: &str) -> String {
    percent_encoding::percent_decode_str(uri)
        .decode_utf8_lossy()
        .into()
}

/// A file is known by its path, and by the place of its deletion vector.
type FileKey = (String, Option<(String, u64)>);

fn key(path: &str, vector: Option<&DeletionVector>) -> FileKey {
    let place =
        |vector: &DeletionVector| (vector.path_or_inline_dv.clone(), vector.offset.unwrap_or(0));
    (decoded(path), vector.map(place))
}

#[derive(Default)]
struct Replay {
    protocol: Option<Protocol>,
    metadata: Option<Metadata>,
    files: HashMap<FileKey, Add>,
    transactions: BTreeMap<String, i64>,
    sidecars: BTreeSet<String>,
}

impl Replay {
    fn read(
        &mut self,
        table: &TableFolder<'_>,
        paths: &[PathBuf],
        are_commits: bool,
    ) -> Result<()> {
        table.read_each(
            paths,
            |path| changes(table, path),
            |changes| {
                // A commit's actions have no order, and one that removes and adds a file keeps it.
                for removed in changes.removed.iter().filter(|_| are_commits) {
                    self.files.remove(removed);
                }
                let Self {
                    protocol,
                    metadata,
                    files,
                    transactions,
                    sidecars,
                } = changes.added;
                self.protocol = protocol.or(self.protocol.take());
                self.metadata = metadata.or(self.metadata.take());
                self.files.extend(files);
                self.transactions.extend(transactions);
                self.sidecars.extend(sidecars);
                table.check_count(self.files.len(), "files")
            },
        )
    }
}

/// What one file of the log does.
#[derive(Default)]
struct Changes {
    added: Replay,
    removed: Vec<FileKey>,
}

impl Changes {
    fn add(&mut self, action: Action) {
        let added = &mut self.added;
        if let Some(mut add) = action.add {
            let parsed = add.parsed_stats.take();
            add.stats = add
                .stats
                .take()
                .or_else(|| parsed.map(|stats| stats.to_string()));
            added
                .files
                .insert(key(&add.path, add.deletion_vector.as_ref()), add);
        }
        self.removed.extend(
            action
                .remove
                .map(|remove| key(&remove.path, remove.deletion_vector.as_ref())),
        );
        added.protocol = action.protocol.or(added.protocol.take());
        added.metadata = action.meta_data.or(added.metadata.take());
        added
            .transactions
            .extend(action.txn.map(|txn| (txn.app_id, txn.version)));
        added
            .sidecars
            .extend(action.sidecar.map(|sidecar| sidecar.path));
    }
}

fn changes(table: &TableFolder<'_>, path: &Path) -> Result<Changes> {
    let (file, reading) = (FileSplit::whole(table.companion(path)?), table.reading());
    let spec = Arc::default();
    let reader = if path.extension() == Some("json".as_ref()) {
        JsonLines { spec, reading }.open(&file)?
    } else {
        let own = Parquet::new(None, Arc::default(), reading).columns(&file)?;
        let names = own.into_iter().flatten().map(|column| column.name);
        let names =
            Vec::from_iter(names.filter(|name| CHECKPOINT_COLUMNS.contains(&name.as_str())));
        if names.is_empty() {
            return Err(table.damaged(format!("{} is no checkpoint", path.display())));
        }
        Parquet::new(Some(names), spec, reading).open(&file)?
    };
    let mut changes = Changes::default();
    for_each_batch(reader, &file, &reading, |batch| {
        for row in 0..batch.len {
            let Field::Text(json) = batch.values[0].get(row) else {
                unreachable!("a row with no schema is JSON text");
            };
            changes.add(serde_json::from_slice(json).map_err(|error| {
                let (path, error) = (path.display(), shown(&error.to_string()));
                table.damaged(format!("an action in {path} is malformed: {error}"))
            })?);
        }
        table.check_count(
            changes.added.files.len().max(changes.removed.len()),
            "files",
        )
    })?;
    Ok(changes)
}
