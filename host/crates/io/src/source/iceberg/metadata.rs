//! An Iceberg table's metadata file: which one is current, and what it says.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_core::flag;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::input::FileSplit;
use crate::input::window::Stored;
use crate::source::table::{TableFolder, shown};

const MAX_FORMAT_VERSION: u64 = 3;
const MAX_METADATA_BYTES: u64 = 256 << 20;
const VERSION_HINT: &str = "version-hint.text";
/// A message lists this many of the latest snapshots.
const SHOWN_SNAPSHOTS: usize = 5;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Metadata {
    pub location: String,
    /// Version 1 may have only this schema and the next field's one partitioning.
    schema: Option<Json>,
    partition_spec: Option<Vec<PartitionField>>,
    #[serde(default)]
    pub schemas: Vec<Json>,
    current_schema_id: Option<i64>,
    #[serde(default)]
    pub partition_specs: Vec<PartitionSpec>,
    #[serde(default)]
    pub properties: BTreeMap<String, String>,
    current_snapshot_id: Option<i64>,
    #[serde(default)]
    snapshots: Vec<Snapshot>,
    #[serde(default)]
    refs: BTreeMap<String, Reference>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct PartitionSpec {
    pub spec_id: i64,
    pub fields: Vec<PartitionField>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct PartitionField {
    /// A transform of several columns has none.
    pub source_id: Option<i32>,
    pub transform: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Snapshot {
    pub snapshot_id: i64,
    sequence_number: Option<i64>,
    schema_id: Option<i64>,
    pub manifest_list: Option<String>,
    /// Version 1 may list the manifests here instead.
    pub manifests: Option<Vec<String>>,
    /// This is set if the manifest list is encrypted.
    pub key_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Reference {
    snapshot_id: i64,
    r#type: String,
}

fn is_metadata_file(name: &str) -> bool {
    name.trim_end_matches(".gz").ends_with(".metadata.json")
}

/// Reads the 3 in `v3.metadata.json` or in `00003-UUID.metadata.json`.
fn number_of(name: &str) -> Option<u64> {
    let digits = name.trim_start_matches('v').split(['.', '-']).next()?;
    digits.parse().ok().filter(|_| is_metadata_file(name))
}

/// Finds the current metadata file. Only a catalog knows it, so any doubt is refused.
pub(super) fn current_file(folder: &TableFolder<'_>) -> Result<PathBuf> {
    let names = folder.list_log()?;
    if names.iter().any(|name| name == VERSION_HINT) {
        let hint = read(folder, &folder.log().join(VERSION_HINT))?;
        let hint = String::from_utf8_lossy(hint.trim_ascii());
        // A plain number may lag behind Hadoop's files, each of which is committed once it exists.
        let is_hinted = |name: &&String| {
            name.strip_suffix(".metadata.json").unwrap_or(name) == hint || **name == hint
        };
        if let Some(name) = names
            .iter()
            .filter(|name| is_metadata_file(name))
            .find(is_hinted)
        {
            return Ok(folder.log().join(name));
        }
    }
    let numbered =
        |number| Vec::from_iter(names.iter().filter(|name| number_of(name) == Some(number)));
    let last = names.iter().filter_map(|name| number_of(name)).max();
    let last = last.ok_or_else(|| folder.damaged("it has no metadata file"))?;
    // Two first files show that a table was dropped, and another made in its folder.
    match (&numbered(last)[..], &numbered(0)[..]) {
        ([name], [] | [_]) => Ok(folder.log().join(name)),
        ([one, other, ..], _) | (_, [one, other, ..]) => Err(Error::data(format!(
            "only its catalog knows the current state of {folder}"
        ))
        .with_detail(
            "cause",
            format!("it has both {} and {}", shown(one), shown(other)),
        )
        .with_help("give --input the metadata file that the catalog names")),
        ([], _) => unreachable!("a file has the last number"),
    }
}

fn read(folder: &TableFolder<'_>, path: &Path) -> Result<Vec<u8>> {
    let limited = |stream: &mut dyn Read| {
        let mut bytes = Vec::new();
        (stream.take(MAX_METADATA_BYTES + 1).read_to_end(&mut bytes)).or_cannot("read", path)?;
        if bytes.len() as u64 > MAX_METADATA_BYTES {
            let (path, limit) = (path.display(), flag::show_size(MAX_METADATA_BYTES));
            return Err(Error::limit(format!("{path} holds over {limit}"))
                .with_help("expire the table's old snapshots"));
        }
        Ok(bytes)
    };
    let stored = limited(&mut Stored::open(
        &FileSplit::whole(folder.companion(path)?),
        0,
    )?)?;
    let name = path.to_string_lossy();
    match name.ends_with(".gz") || name.ends_with(".gz.metadata.json") {
        true => limited(&mut MultiGzDecoder::new(&stored[..])),
        false => Ok(stored),
    }
}

impl Metadata {
    pub(super) fn read(folder: &TableFolder<'_>, path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "kebab-case")]
        struct Versioned {
            format_version: u64,
        }
        let bytes = read(folder, path)?;
        let malformed = |error: serde_json::Error| {
            folder.damaged(format!(
                "{} is malformed: {}",
                path.display(),
                shown(&error.to_string())
            ))
        };
        let Versioned { format_version } = serde_json::from_slice(&bytes).map_err(malformed)?;
        if format_version > MAX_FORMAT_VERSION {
            return Err(folder.unsupported(format!("format version {format_version}")));
        }
        let mut this: Self = serde_json::from_slice(&bytes).map_err(malformed)?;
        if this.schemas.is_empty() {
            this.schemas.extend(this.schema.take());
        }
        if let (true, Some(fields)) = (this.partition_specs.is_empty(), this.partition_spec.take())
        {
            this.partition_specs
                .push(PartitionSpec { spec_id: 0, fields });
        }
        Ok(this)
    }

    /// Returns the snapshot that `--table-version` names, or the current one, with its schema. A
    /// table that has never had rows has no snapshot.
    pub(super) fn choose(&self, folder: &TableFolder<'_>) -> Result<(Option<&Snapshot>, &Json)> {
        let with_id = |id| {
            self.snapshots
                .iter()
                .find(|snapshot| snapshot.snapshot_id == id)
        };
        let (snapshot, is_past) = match &folder.options.table_version {
            None => {
                let current = self.current_snapshot_id.filter(|id| *id != -1);
                let missing = || folder.damaged("its current snapshot is missing");
                (
                    current
                        .map(|id| with_id(id).ok_or_else(missing))
                        .transpose()?,
                    false,
                )
            }
            Some(wanted) => {
                let (reference, number) = (self.refs.get(wanted), wanted.parse().ok());
                let numbered =
                    |snapshot: &&Snapshot| number > Some(0) && snapshot.sequence_number == number;
                let found = (reference.map(|reference| reference.snapshot_id).or(number))
                    .and_then(with_id)
                    .or_else(|| self.snapshots.iter().find(numbered));
                // A branch is still being written, so it has the table's current columns.
                let is_branch = reference.is_some_and(|reference| reference.r#type == "branch");
                (
                    Some(found.ok_or_else(|| self.no_such_snapshot(folder, wanted))?),
                    !is_branch,
                )
            }
        };
        let own_schema = snapshot
            .filter(|_| is_past)
            .and_then(|snapshot| snapshot.schema_id);
        let schema = match own_schema.or(self.current_schema_id) {
            Some(id) => {
                (self.schemas.iter()).find(|schema| schema["schema-id"].as_i64().unwrap_or(0) == id)
            }
            None => self.schemas.last(),
        };
        Ok((
            snapshot,
            schema.ok_or_else(|| folder.damaged("its schema is missing"))?,
        ))
    }

    fn no_such_snapshot(&self, folder: &TableFolder<'_>, wanted: &str) -> Error {
        let latest = self.snapshots.iter().rev().take(SHOWN_SNAPSHOTS);
        let ids = latest.map(|snapshot| snapshot.snapshot_id.to_string());
        let known = Vec::from_iter(self.refs.keys().cloned().chain(ids)).join(", ");
        Error::data(format!("{folder} has no snapshot {}", shown(wanted)))
            .with_detail("it has", shown(&known))
            .with_help("give --table-version a snapshot's ID or sequence number, a tag or a branch")
    }
}
