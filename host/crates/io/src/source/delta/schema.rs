//! Delta's schemas, which are Spark's, with column mapping.

use mrhost_batch::MAX_DEPTH;
use serde_json::Value as Json;

use super::Snapshot;
use crate::source::table::{TableField, TableType, shown};

/// How the table's columns are found in its files.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mapping {
    None,
    Name,
    Id,
}

/// Returns the table's columns. Each has one stored name, which its statistics use too.
pub fn parse(snapshot: &Snapshot) -> Result<Vec<TableField>, String> {
    let mode = snapshot
        .metadata
        .configuration
        .get("delta.columnMapping.mode");
    let features = snapshot
        .protocol
        .reader_features
        .as_deref()
        .unwrap_or_default();
    let is_mapped = snapshot.protocol.min_reader_version == 2
        || features.iter().any(|name| name == "columnMapping");
    let mode = mode.and_then(Option::as_deref).filter(|_| is_mapped);
    let mapping = match mode.map(str::to_ascii_lowercase).as_deref() {
        None | Some("none") => Mapping::None,
        Some("name") => Mapping::Name,
        Some("id") => Mapping::Id,
        Some(other) => {
            return Err(format!(
                "its column mapping has the unknown mode {}",
                shown(other)
            ));
        }
    };
    let json = serde_json::from_str(&snapshot.metadata.schema_string).ok();
    match json.and_then(|json| kind(&json, mapping, 0)) {
        Some(TableType::Struct(fields)) if !fields.is_empty() => Ok(fields),
        _ => Err(format!(
            "its schema is malformed, or nests over {MAX_DEPTH} deep"
        )),
    }
}

fn kind(json: &Json, mapping: Mapping, depth: usize) -> Option<TableType> {
    if let Some(name) = json.as_str() {
        return Some(primitive(name));
    }
    (depth < MAX_DEPTH).then_some(())?;
    let inner = |json| kind(json, mapping, depth + 1);
    let part =
        |name: &str, is_nullable| Some(TableField::unnamed(inner(&json[name])?, is_nullable));
    let allows = |json: &Json| json.as_bool().unwrap_or(true);
    let field = |json| {
        let json: &Json = json;
        let (name, metadata) = (json["name"].as_str()?, &json["metadata"]);
        let stored_name = match mapping {
            Mapping::None => name,
            _ => metadata["delta.columnMapping.physicalName"].as_str()?,
        };
        let id = match mapping {
            Mapping::Id => Some(
                metadata["delta.columnMapping.id"]
                    .as_i64()?
                    .try_into()
                    .ok()?,
            ),
            _ => None,
        };
        Some(TableField {
            name: name.into(),
            id,
            stored_names: vec![stored_name.into()],
            kind: inner(&json["type"])?,
            is_nullable: allows(&json["nullable"]),
        })
    };
    Some(match json["type"].as_str()? {
        "struct" => TableType::Struct(
            json["fields"]
                .as_array()?
                .iter()
                .map(field)
                .collect::<Option<_>>()?,
        ),
        "array" => TableType::List(part("elementType", allows(&json["containsNull"]))?.into()),
        "map" => {
            let value = part("valueType", allows(&json["valueContainsNull"]))?;
            TableType::Map([part("keyType", false)?, value].into())
        }
        // A user-defined type is stored as the type that it wraps.
        "udt" => inner(&json["sqlType"])?,
        other => TableType::Unsupported(other.into()),
    })
}

fn primitive(name: &str) -> TableType {
    let timestamp = |is_utc| TableType::Timestamp {
        is_utc,
        has_nanos: false,
    };
    match name {
        "void" => TableType::Null,
        "boolean" => TableType::Bool,
        "byte" | "short" | "integer" | "long" => TableType::Integer,
        "float" => TableType::Float,
        "double" => TableType::Double,
        "date" => TableType::Date,
        "timestamp" => timestamp(true),
        "timestamp_ntz" => timestamp(false),
        "string" => TableType::Text,
        "binary" => TableType::Bytes,
        _ => TableType::decimal_or_unsupported(name),
    }
}
