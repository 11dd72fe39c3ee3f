//! The lines of one commit in a Delta table's log.

use std::collections::{BTreeMap, HashSet};
use std::time::SystemTime;

use mrhost_batch::{DataType, Field, calendar, print};
use mrhost_core::error::{Error, Result};
use mrhost_core::scratch::random_number;
use mrhost_core::threads;
use mrhost_store::Location;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{schema, stats};
use crate::format::parquet::narrow;
use crate::output::fit::has_unknown;
use crate::output::update::{Mode, Shape, Written, partition};
use crate::source::delta::Snapshot;
use crate::source::delta::action::{Add, FileFormat, Metadata, Protocol};

/// The log names a file by a relative URI, so the `%` of a folder's name is escaped once more.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'=')
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');
const NO_ZONE_FEATURE: &str = "timestampNtz";

pub(super) struct Commit<'a> {
    pub mode: Mode,
    /// The commit follows this version, or creates the table.
    pub snapshot: Option<&'a Snapshot>,
    /// The job's files suit this snapshot's metadata.
    pub own: &'a Snapshot,
    /// The commit states that metadata, because that is new.
    pub is_redefined: bool,
    pub added: &'a [Add],
    pub removed: &'a [&'a Add],
}

impl Commit<'_> {
    pub(super) fn to_json(&self) -> Vec<u8> {
        let (now, metadata) = (now_in_millis(), &self.own.metadata);
        let mode = match self.mode {
            Mode::Create => "ErrorIfExists",
            Mode::Append => "Append",
            Mode::Overwrite | Mode::OverwritePartitions => "Overwrite",
        };
        // The id makes the content unique, by which a job knows its own commit after a lost answer.
        let mut lines = vec![json!({"commitInfo": {
            "timestamp": now,
            "operation": "WRITE",
            "operationParameters": {"mode": mode, "partitionBy": json!(metadata.partition_columns).to_string()},
            "readVersion": self.snapshot.map(|snapshot| snapshot.version),
            "isBlindAppend": self.removed.is_empty() && self.mode == Mode::Append,
            "engineInfo": concat!("mrhost/", env!("CARGO_PKG_VERSION")),
            "txnId": uuid(),
        }})];
        if self.is_redefined {
            lines.extend(
                self.snapshot
                    .is_none()
                    .then(|| json!({"protocol": self.own.protocol})),
            );
            lines.push(json!({"metaData": metadata}));
        }
        lines.extend(self.removed.iter().map(|file| {
            json!({"remove": {
                "path": file.path,
                "deletionTimestamp": now,
                "dataChange": true,
                "extendedFileMetadata": true,
                "partitionValues": file.partition_values,
                "size": file.size,
                "deletionVector": file.deletion_vector,
            }})
        }));
        lines.extend(self.added.iter().map(|file| json!({"add": file})));
        let text = lines
            .into_iter()
            .map(|line| format!("{}\n", without_null_members(line)));
        String::from_iter(text).into()
    }
}

/// Leaves out the optional members of an action that have no value.
fn without_null_members(mut line: Value) -> Value {
    let actions = line
        .as_object_mut()
        .into_iter()
        .flat_map(|line| line.values_mut());
    for action in actions.filter_map(Value::as_object_mut) {
        action.retain(|_, value| !value.is_null());
    }
    line
}

fn has_no_zone(kind: &DataType) -> bool {
    *kind.required() == DataType::Timestamp || kind.children().into_iter().any(has_no_zone)
}

fn now_in_millis() -> u64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_millis() as u64
}

fn uuid() -> String {
    let hex = format!("{:016x}{:016x}", random_number(), random_number());
    format!(
        "{}-{}-4{}-8{}-{}",
        &hex[..8],
        &hex[8..12],
        &hex[13..16],
        &hex[17..20],
        &hex[20..]
    )
}

/// Returns what tells a file's rows from those of any other entry in the log.
pub(super) fn identity(file: &Add) -> String {
    json!([file.path, file.deletion_vector]).to_string()
}

/// Defines a table that has the job's own columns and no files, in place of `old` if any.
pub(super) fn definition(written: &Written<'_>, old: Option<&Snapshot>) -> Result<Snapshot> {
    let columns = written.columns()?;
    if let Some(column) = columns.iter().find(|column| has_unknown(&column.kind)) {
        let message = format!(
            "a Delta table needs the type of {}, which no value has shown",
            column.name
        );
        return Err(Error::data(message).with_help("declare the columns with --output-schema"));
    }
    let mut names = HashSet::new();
    if let Some(column) = columns
        .iter()
        .find(|column| !names.insert(column.name.to_lowercase()))
    {
        let message = format!(
            "a Delta table cannot have both {} and a name that differs only in case",
            column.name
        );
        return Err(Error::data(message).with_help("rename one of them"));
    }
    let without_zone = columns.iter().find(|column| has_no_zone(&column.kind));
    let (protocol, metadata) = match old {
        Some(old) => (old.protocol.clone(), old.metadata.clone()),
        None => (new_protocol(without_zone.is_some()), new_metadata()),
    };
    let mut features = protocol.writer_features.iter().flatten();
    if let Some(column) = without_zone.filter(|_| !features.any(|name| name == NO_ZONE_FEATURE)) {
        let message = format!(
            "the column {} needs the feature {NO_ZONE_FEATURE}, which the Delta table lacks",
            column.name
        );
        return Err(Error::data(message).with_help("make it a timestamptz, or write a new table"));
    }
    Ok(Snapshot {
        version: 0,
        protocol,
        metadata: Metadata {
            schema_string: schema::to_json(&columns).to_string(),
            partition_columns: written.options.partition_by.clone(),
            ..metadata
        },
        files: Vec::new(),
        transactions: BTreeMap::new(),
    })
}

/// Returns the oldest protocol that holds the columns, so that the most readers can read them.
fn new_protocol(has_no_zone: bool) -> Protocol {
    let features = has_no_zone.then(|| vec![NO_ZONE_FEATURE.into()]);
    let (min_reader_version, min_writer_version) = if has_no_zone { (3, 7) } else { (1, 2) };
    Protocol {
        min_reader_version,
        min_writer_version,
        reader_features: features.clone(),
        writer_features: features,
    }
}

fn new_metadata() -> Metadata {
    Metadata {
        id: uuid(),
        format: FileFormat {
            provider: "parquet".into(),
            options: BTreeMap::new(),
        },
        schema_string: String::new(),
        partition_columns: Vec::new(),
        configuration: BTreeMap::new(),
        rest: [("createdTime".into(), now_in_millis().into())]
            .into_iter()
            .collect(),
    }
}

/// Describes these files of `table`. Their footers give the statistics, whichever process wrote them.
pub(super) fn adds(table: &Location, names: Vec<String>, shape: &Shape) -> Result<Vec<Add>> {
    let describe = |name: &String| {
        let file = table.join(name).current()?;
        Ok(Add {
            path: utf8_percent_encode(name, ESCAPED).to_string(),
            partition_values: partition_values(name, shape)?,
            size: file.version.length as i64,
            modification_time: (file.version.modified / 1_000_000) as i64,
            data_change: true,
            stats: Some(stats::of_file(file, shape.members())?),
            ..Add::default()
        })
    };
    let mut adds = Vec::new();
    threads::for_each_in_order(
        &names,
        table.store.parallel_requests(),
        describe,
        |_, add| {
            adds.push(add);
            Ok(())
        },
    )?;
    Ok(adds)
}

fn partition_values(file: &str, shape: &Shape) -> Result<BTreeMap<String, Option<String>>> {
    let misplaced = || {
        Error::data(format!(
            "{file} is not in the folder of a partition of the table"
        ))
    };
    let folders = partition::of_file(file).filter(|all| {
        all.iter()
            .map(|folder| &folder.name)
            .eq(&shape.partition_by)
    });
    let mut values = BTreeMap::new();
    for folder in folders.ok_or_else(misplaced)? {
        let column = shape
            .members()
            .iter()
            .find(|column| column.name == folder.name);
        let (column, types) = column.zip(shape.columns.as_ref()).ok_or_else(misplaced)?;
        let spell = |value: Field<'_>| match value {
            Field::Null if column.kind.is_optional() => Ok(None),
            Field::Null => {
                let message = format!(
                    "the partition column {} is empty, which Delta stores as null",
                    column.name
                );
                Err(Error::data(message)
                    .with_help("give it a value, or let it be null in a new table"))
            }
            _ => narrow::check(column, value, &types.narrow).map(|()| Some(spelling(value))),
        };
        let value = partition::parse(folder.value.as_deref(), column.kind.required(), spell);
        values.insert(folder.name, value.ok_or_else(misplaced)??);
    }
    Ok(values)
}

fn spelling(value: Field<'_>) -> String {
    let mut text = Vec::new();
    match value {
        Field::Timestamp(micros) => calendar::print_timestamp(micros, b' ', &mut text),
        _ => print::field(value, &mut text),
    }
    String::from_utf8_lossy(&text).into()
}
