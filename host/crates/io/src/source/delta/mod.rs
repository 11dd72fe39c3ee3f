//! Delta Lake: a log of the files that each version has added and removed.

pub mod action;
mod log;
pub mod schema;
mod segment;

pub use log::{Snapshot, commit_path};
use mrhost_core::error::{Error, Result};
use serde_json::Value as Json;

use self::action::{Add, DeletionVector};
use self::log::decoded;
use super::table::{
    self, Delete, FileEntry, Logged, TableField, TableFolder, TableType, Value, shown,
};
use crate::filter::Bounds;

/// A UUID takes this many characters of Z85.
const UUID_CHARACTERS: usize = 20;
/// Some writers pass a decimal's bounds through a float, which keeps this many digits.
const EXACT_DIGITS: u8 = 15;

pub(super) fn read(folder: &TableFolder<'_>) -> Result<Logged> {
    let wanted = folder.options.table_version.as_ref().map(|text| {
        let refusal = || format!("--table-version needs the number of a version of {folder}");
        text.parse().map_err(|_| Error::usage(refusal()))
    });
    let snapshot = Snapshot::read(folder, wanted.transpose()?)?;
    let snapshot = snapshot.ok_or_else(|| folder.damaged("its log has no commit"))?;
    let mut fields = schema::parse(&snapshot).map_err(|cause| folder.damaged(cause))?;
    let place_of = |name: &String| {
        let place = fields.iter().position(|field| field.name == *name);
        (place.or_else(|| {
            fields
                .iter()
                .position(|field| field.name.eq_ignore_ascii_case(name))
        }))
        .ok_or_else(|| {
            folder.damaged(format!(
                "its schema lacks the partition column {}",
                shown(name)
            ))
        })
    };
    let partitioning = snapshot.metadata.partition_columns.iter().map(place_of);
    let partitioning = partitioning.collect::<Result<std::collections::BTreeSet<_>>>()?;

    let (predicate, mut files) = (table::predicate(&fields, folder.options)?, Vec::new());
    for add in &snapshot.files {
        let constant = |place: &usize| partition_value(folder, add, &fields[*place]);
        let constants = partitioning
            .iter()
            .map(constant)
            .collect::<Result<Vec<_>>>()?;
        // Statistics only spare work, so malformed ones count as none.
        let stats = add
            .stats
            .as_deref()
            .and_then(|json| serde_json::from_str(json).ok());
        let stats: Json = stats.unwrap_or_default();
        let bounds_of = |path: &[String]| match constants
            .iter()
            .find(|(name, _)| path == std::slice::from_ref(name))
        {
            Some((_, value)) => Some(Bounds::only(value.field())),
            None => bounds(&stats, &table::field_at(&fields, path)?),
        };
        if predicate
            .as_ref()
            .is_some_and(|predicate| !predicate.may_match(&bounds_of))
        {
            continue;
        }
        let vector = add
            .deletion_vector
            .as_ref()
            .map(|vector| delete(folder, vector));
        let entry = FileEntry {
            constants,
            deletes: Vec::from_iter(vector.transpose()?),
            rows: stats["numRecords"].as_u64(),
        };
        files.push((
            folder.resolve(&decoded(&add.path), &folder.location.path, None)?,
            entry,
        ));
    }
    // A file may hold a partition column too, but the log's value is the one that counts.
    for place in partitioning {
        (fields[place].id, fields[place].stored_names) = (None, Vec::new());
    }
    Logged::new(
        folder,
        format!("version {}", snapshot.version),
        fields,
        files,
    )
}

fn partition_value(
    folder: &TableFolder<'_>,
    add: &Add,
    field: &TableField,
) -> Result<(String, Value)> {
    let (values, stored_name) = (&add.partition_values, &field.stored_names[0]);
    let alike = || {
        values
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(stored_name))
    };
    let text = values.get_key_value(stored_name).or_else(alike);
    let value = match text.and_then(|(_, text)| text.as_deref()) {
        None | Some("") => Value::Null,
        Some(text) => Value::parse(text, &field.kind).ok_or_else(|| {
            let (path, name, text) = (shown(&add.path), shown(&field.name), shown(text));
            folder.damaged(format!(
                "the partition value \"{text}\" of {path} does not fit the column {name}"
            ))
        })?,
    };
    Ok((field.name.clone(), value))
}

/// Returns what `stats` say of the last of `fields`, each of which holds the next.
fn bounds(stats: &Json, fields: &[&TableField]) -> Option<Bounds> {
    let kind = &fields.last()?.kind;
    let of = |name: &str| {
        (fields.iter()).fold(&stats[name], |json, field| &json[&field.stored_names[0]])
    };
    let ends = [of("minValues"), of("maxValues")];
    let bounds = match kind {
        TableType::Float | TableType::Double => {
            table::float_bounds(ends[0].as_f64(), ends[1].as_f64())
        }
        TableType::List(_) | TableType::Map(_) | TableType::Struct(_) => return None,
        TableType::Bytes
        | TableType::Decimal {
            precision: EXACT_DIGITS..,
            ..
        } => Bounds::between(None, None),
        _ => {
            let [least, greatest] = ends.map(|json| match json {
                Json::String(text) => Value::parse(text, kind),
                Json::Number(_) | Json::Bool(_) => Value::parse(&json.to_string(), kind),
                _ => None,
            });
            Bounds::between(
                least.as_ref().map(Value::field),
                greatest.as_ref().map(Value::field),
            )
            .truncated()
        }
    };
    Some(bounds.nulls(of("nullCount").as_u64(), stats["numRecords"].as_u64()))
}

fn delete(folder: &TableFolder<'_>, vector: &DeletionVector) -> Result<Delete> {
    let (text, rows) = (&vector.path_or_inline_dv, vector.cardinality);
    let malformed = || folder.damaged(format!("the deletion vector {} is malformed", shown(text)));
    let path = match vector.storage_type.as_str() {
        "i" => {
            let mut bytes = decode_z85(text).ok_or_else(malformed)?;
            bytes.truncate(vector.size_in_bytes as usize);
            return Ok(Delete::Inline {
                vector: bytes,
                rows,
            });
        }
        "u" => vector_path(text).ok_or_else(malformed)?,
        "p" => decoded(text),
        other => {
            return Err(folder.unsupported(format!(
                "deletion vectors of the storage type {}",
                shown(other)
            )));
        }
    };
    let path = folder.resolve(&path, &folder.location.path, None)?;
    Ok(Delete::Vector {
        file: folder.companion(&path)?.into(),
        offset: vector.offset.unwrap_or(0),
        rows,
    })
}

/// The library takes a last group that starts with `#` for an extension of its own.
fn decode_z85(text: &str) -> Option<Vec<u8>> {
    let is_standard = text.as_bytes().chunks(5).all(|group| group[0] != b'#');
    is_standard.then(|| z85::decode(text).ok())?
}

/// Returns the file that an optional folder and a UUID stand for.
fn vector_path(text: &str) -> Option<String> {
    let (folder, uuid) = text.split_at_checked(text.len().checked_sub(UUID_CHARACTERS)?)?;
    let digits = format!(
        "{:032x}",
        u128::from_be_bytes(decode_z85(uuid)?.try_into().ok()?)
    );
    let uuid = [0..8, 8..12, 12..16, 16..20, 20..32]
        .map(|range| &digits[range])
        .join("-");
    Some(format!("./{folder}/deletion_vector_{uuid}.bin"))
}
