//! Walks a snapshot's manifests, and gives its data files with their deletes.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use mrhost_core::error::{Error, Result};

use super::bounds;
use super::deletes::{DeleteEntry, DeleteIndex, DeleteKind, Partition, Scope};
use super::manifest::{Item, for_each_record};
use super::metadata::{Metadata, PartitionSpec, Snapshot};
use super::schema::Schemas;
use crate::filter::Predicate;
use crate::source::table::{
    self, FILE_PATH_ID, FileEntry, TableField, TableFolder, TableType, Value, shown,
};

/// An entry with this status only records that its file was removed.
const DELETED: i64 = 2;
// These are the kinds of a file's content.
const DATA: i64 = 0;
const POSITION_DELETES: i64 = 1;
const EQUALITY_DELETES: i64 = 2;

pub(super) struct SnapshotReader<'a> {
    pub folder: &'a TableFolder<'a>,
    pub metadata: &'a Metadata,
    /// The table's paths start with this, wherever its folder is now.
    pub old_place: Option<&'a str>,
    pub schemas: &'a Schemas<'a>,
    pub columns: &'a [TableField],
    pub defaults: Vec<(String, Value)>,
    pub predicate: Option<Predicate>,
}

struct Manifest<'a> {
    path: PathBuf,
    spec: &'a PartitionSpec,
    /// An entry that has no number of its own has this one.
    sequence_number: i64,
}

/// The live entries of a manifest.
#[derive(Default)]
struct Entries {
    data: Vec<DataEntry>,
    deletes: Vec<(Scope, DeleteEntry)>,
}

struct DataEntry {
    logged_path: String,
    partition: Partition,
    sequence_number: i64,
    entry: FileEntry,
}

impl<'a> SnapshotReader<'a> {
    pub(super) fn files(&self, snapshot: &Snapshot) -> Result<Vec<(PathBuf, FileEntry)>> {
        let (folder, manifests) = (self.folder, self.manifests(snapshot)?);
        let (mut data, mut index, mut count) = (Vec::new(), DeleteIndex::default(), 0);
        folder.read_each(
            &manifests,
            |manifest| self.entries(manifest),
            |mut entries| {
                count += entries.data.len() + entries.deletes.len();
                data.append(&mut entries.data);
                entries
                    .deletes
                    .into_iter()
                    .for_each(|(scope, entry)| index.add(scope, entry));
                folder.check_count(count, "files")
            },
        )?;
        let mut pairs = 0;
        let file = |DataEntry {
                        logged_path,
                        partition,
                        sequence_number,
                        mut entry,
                    }| {
            entry.deletes = index.of(folder, &logged_path, partition, sequence_number)?;
            pairs += entry.deletes.len();
            folder.check_count(pairs, "pairs of a data file and a delete file")?;
            Ok((self.resolve(&logged_path)?, entry))
        };
        data.into_iter().map(file).collect()
    }

    fn resolve(&self, logged: &str) -> Result<PathBuf> {
        self.folder
            .resolve(logged, &self.folder.location.path, self.old_place)
    }

    fn lacks(&self, path: &Path, what: &str) -> Error {
        self.folder.damaged(format!(
            "an entry in {} has no valid {what}",
            path.display()
        ))
    }

    fn check_is_plain(&self, record: Item<'_>) -> Result<()> {
        match record.get("key_metadata").bytes() {
            Some([_, ..]) => Err(self.folder.unsupported("encryption")),
            _ => Ok(()),
        }
    }

    fn manifests(&self, snapshot: &Snapshot) -> Result<Vec<Manifest<'a>>> {
        let (folder, specs) = (self.folder, &self.metadata.partition_specs);
        let mut manifests = Vec::new();
        match (&snapshot.manifest_list, &snapshot.manifests, &specs[..]) {
            _ if snapshot.key_id.is_some() => return Err(folder.unsupported("encryption")),
            (Some(list), ..) => {
                let list = self.resolve(list)?;
                for_each_record(folder, &list, |record| {
                    self.check_is_plain(record)?;
                    let (path, id) = (
                        record.get("manifest_path").text(),
                        record.get("partition_spec_id").integer(),
                    );
                    let spec = specs.iter().find(|spec| Some(spec.spec_id) == id);
                    manifests.push(Manifest {
                        path: self
                            .resolve(path.ok_or_else(|| self.lacks(&list, "manifest_path"))?)?,
                        spec: spec.ok_or_else(|| self.lacks(&list, "partition_spec_id"))?,
                        sequence_number: record.get("sequence_number").integer().unwrap_or(0),
                    });
                    folder.check_count(manifests.len(), "manifests")
                })?;
            }
            (None, Some(paths), [spec]) => {
                for path in paths {
                    let path = self.resolve(path)?;
                    manifests.push(Manifest {
                        path,
                        spec,
                        sequence_number: 0,
                    });
                }
            }
            (None, Some(_), _) => {
                return Err(folder.unsupported("several partitionings without a manifest list"));
            }
            (None, None, _) => return Err(folder.damaged("its snapshot has no manifest list")),
        }
        let mut seen = HashSet::new();
        if let Some(twice) = manifests
            .iter()
            .find(|manifest| !seen.insert(&manifest.path))
        {
            let path = shown(&twice.path.to_string_lossy());
            return Err(folder.damaged(format!("its snapshot names {path} twice")));
        }
        Ok(manifests)
    }

    fn entries(&self, manifest: &Manifest<'_>) -> Result<Entries> {
        let (mut entries, lacks) = (Entries::default(), |what| self.lacks(&manifest.path, what));
        for_each_record(self.folder, &manifest.path, |record| {
            if record
                .get("status")
                .integer()
                .ok_or_else(|| lacks("status"))?
                == DELETED
            {
                return Ok(());
            }
            let file = record.get("data_file");
            let logged_path = file
                .get("file_path")
                .text()
                .ok_or_else(|| lacks("file_path"))?;
            let values = file.get("partition").values();
            let values = values.filter(|values| values.len() == manifest.spec.fields.len());
            let values = values.ok_or_else(|| lacks("partition"))?;
            let content = file.get("content").integer().unwrap_or(DATA);
            if content == DATA && !self.may_match(manifest.spec, &values, file) {
                return Ok(());
            }
            self.check_is_plain(file)?;
            let format = file
                .get("file_format")
                .text()
                .ok_or_else(|| lacks("file_format"))?;
            let is_vector = content == POSITION_DELETES && format.eq_ignore_ascii_case("puffin");
            if !(is_vector || format.eq_ignore_ascii_case("parquet")) {
                return Err(self
                    .folder
                    .unsupported(format!("files of {}", shown(format))));
            }
            let sequence_number = record
                .get("sequence_number")
                .integer()
                .unwrap_or(manifest.sequence_number);
            if content == DATA {
                entries.data.push(DataEntry {
                    logged_path: logged_path.into(),
                    sequence_number,
                    entry: FileEntry {
                        constants: self.constants(manifest.spec, &values),
                        deletes: Vec::new(),
                        rows: file.get("record_count").count(),
                    },
                    partition: partition(manifest.spec, values),
                });
            } else {
                let (scope, kind) = self.delete(manifest, file, is_vector)?;
                let scope =
                    scope.unwrap_or_else(|| Scope::Partition(partition(manifest.spec, values)));
                let path = self.resolve(logged_path)?;
                entries.deletes.push((
                    scope,
                    DeleteEntry {
                        path,
                        sequence_number,
                        kind,
                    },
                ));
            }
            self.folder
                .check_count(entries.data.len() + entries.deletes.len(), "files")
        })?;
        Ok(entries)
    }

    /// Returns what a delete file does. Its scope is `None` if that is its own partition.
    fn delete(
        &self,
        manifest: &Manifest<'_>,
        file: Item<'_>,
        is_vector: bool,
    ) -> Result<(Option<Scope>, DeleteKind)> {
        let lacks = |what| self.lacks(&manifest.path, what);
        let referenced = file.get("referenced_data_file").text();
        let of_file = |path: &str| Scope::File(path.into());
        match file.get("content").integer() {
            _ if is_vector => {
                let count = |name| file.get(name).count().ok_or_else(|| lacks(name));
                let (offset, rows) = (count("content_offset")?, count("record_count")?);
                let referenced = referenced.ok_or_else(|| lacks("referenced_data_file"))?;
                Ok((
                    Some(of_file(referenced)),
                    DeleteKind::Vector { offset, rows },
                ))
            }
            Some(POSITION_DELETES) => {
                let [least, greatest] = ["lower_bounds", "upper_bounds"]
                    .map(|name| file.get(name).of_field(FILE_PATH_ID));
                let only = least
                    .text()
                    .filter(|least| Some(*least) == greatest.text() && least.ends_with(".parquet"));
                let [least, greatest] = [least, greatest].map(|bound| bound.bytes().map(Vec::from));
                Ok((
                    referenced.or(only).map(of_file),
                    DeleteKind::Positions { least, greatest },
                ))
            }
            Some(EQUALITY_DELETES) => {
                let ids = file
                    .get("equality_ids")
                    .items()
                    .map(|id| id.integer()?.try_into().ok());
                let keys = ids
                    .collect::<Option<Vec<i32>>>()
                    .and_then(|ids| self.schemas.keys(self.columns, &ids));
                let is_global = manifest
                    .spec
                    .fields
                    .iter()
                    .all(|field| field.transform == "void");
                let keys = keys.ok_or_else(|| lacks("equality_ids"))?;
                Ok((
                    is_global.then_some(Scope::Table),
                    DeleteKind::Equality(keys),
                ))
            }
            _ => Err(lacks("content")),
        }
    }

    fn may_match(&self, spec: &PartitionSpec, values: &[Value], file: Item<'_>) -> bool {
        let Some(predicate) = &self.predicate else {
            return true;
        };
        let field = |path: &[String]| table::field_at(self.columns, path)?.pop();
        let fits_partition = spec.fields.iter().zip(values).all(|(part, value)| {
            predicate.may_match(&|path| {
                field(path).filter(|field| field.id == part.source_id)?;
                bounds::of_partition(&part.transform, value)
            })
        });
        fits_partition && predicate.may_match(&|path| bounds::of_statistics(file, field(path)?))
    }

    /// A file that was moved in from Hive lacks the columns that its partition gives.
    fn constants(&self, spec: &PartitionSpec, values: &[Value]) -> Vec<(String, Value)> {
        let parts = spec
            .fields
            .iter()
            .zip(values)
            .filter(|(part, _)| part.transform == "identity");
        let constants = parts.filter_map(|(part, value)| {
            let column = self
                .columns
                .iter()
                .find(|column| column.id == part.source_id)?;
            let value = match (value, &column.kind) {
                // Avro has the same type for times with a zone and without.
                (&Value::TimestampTz(micros), TableType::Timestamp { is_utc: false, .. }) => {
                    Value::Timestamp(micros)
                }
                _ => value.clone(),
            };
            Some((column.name.clone(), value))
        });
        constants.chain(self.defaults.iter().cloned()).collect()
    }
}

/// Writers give a day as a date or as a plain number, so both are taken as numbers.
fn partition(spec: &PartitionSpec, values: Vec<Value>) -> Partition {
    let plain = |value| match value {
        Value::Date(days) => Value::Integer(days.into()),
        other => other,
    };
    (spec.spec_id, values.into_iter().map(plain).collect())
}
