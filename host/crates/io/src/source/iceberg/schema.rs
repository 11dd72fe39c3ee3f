//! Iceberg's schemas, in which a field is known by its ID.

use std::collections::HashMap;

use mrhost_batch::MAX_DEPTH;
use serde_json::Value as Json;

use super::metadata::Metadata;
use crate::source::table::{TableField, TableType, Value};

pub(super) struct Schemas<'a> {
    metadata: &'a Metadata,
    /// This maps an ID to the names that its field has in files without IDs.
    stored_names: HashMap<i64, Vec<String>>,
}

impl<'a> Schemas<'a> {
    pub(super) fn new(metadata: &'a Metadata) -> Option<Self> {
        let mapping = metadata.properties.get("schema.name-mapping.default");
        let mapping: Vec<Json> =
            mapping.map_or(Some(Vec::new()), |json| serde_json::from_str(json).ok())?;
        let (mut pending, mut stored_names) = (Vec::from_iter(&mapping), HashMap::new());
        while let Some(field) = pending.pop() {
            let names = field["names"].as_array()?.iter().filter_map(Json::as_str);
            let names = names.map(String::from).collect();
            stored_names.extend(field["field-id"].as_i64().map(|id| (id, names)));
            pending.extend(field["fields"].as_array().into_iter().flatten());
        }
        Some(Self {
            metadata,
            stored_names,
        })
    }

    /// Returns `None` if the schema is malformed, or nests too deep.
    pub(super) fn columns(&self, schema: &Json) -> Option<Vec<TableField>> {
        self.fields(schema, 0).filter(|fields| !fields.is_empty())
    }

    fn fields(&self, json: &Json, depth: usize) -> Option<Vec<TableField>> {
        let field = |json: &Json| {
            let (id, mut kind) = (json["id"].as_i64()?, self.kind(&json["type"], depth + 1)?);
            if !json["initial-default"].is_null()
                && (depth > 0 || default_value(json, &kind).is_none())
            {
                kind = TableType::Unsupported("of a nested or unknown initial-default".into());
            }
            Some(TableField {
                name: json["name"].as_str()?.into(),
                id: Some(id.try_into().ok()?),
                stored_names: self.stored_names.get(&id).cloned().unwrap_or_default(),
                kind,
                is_nullable: json["required"] != true,
            })
        };
        json["fields"].as_array()?.iter().map(field).collect()
    }

    fn kind(&self, json: &Json, depth: usize) -> Option<TableType> {
        if let Some(name) = json.as_str() {
            return Some(primitive(name));
        }
        (depth < MAX_DEPTH).then_some(())?;
        let part = |name: &str| {
            let is_nullable = name != "key" && json[format!("{name}-required")] != true;
            Some(TableField::unnamed(
                self.kind(&json[name], depth + 1)?,
                is_nullable,
            ))
        };
        Some(match json["type"].as_str()? {
            "struct" => TableType::Struct(self.fields(json, depth)?),
            "list" => TableType::List(part("element")?.into()),
            "map" => TableType::Map([part("key")?, part("value")?].into()),
            other => TableType::Unsupported(other.into()),
        })
    }

    /// Returns the fields that an equality delete compares, within the structs that hold them. One
    /// that has been dropped since is still compared, so older schemas are searched too.
    pub(super) fn keys(&self, columns: &[TableField], ids: &[i32]) -> Option<Vec<TableField>> {
        let key = |id: &i32| {
            key_field(columns, *id).or_else(|| {
                let mut older = self.metadata.schemas.iter().rev();
                let mut field = older.find_map(|schema| key_field(&self.columns(schema)?, *id))?;
                // A new column may have taken the name.
                field.name = format!("{} (dropped)", field.name);
                Some(field)
            })
        };
        let mut keys = Vec::new();
        for id in ids {
            merge(&mut keys, key(id)?);
        }
        Some(keys).filter(|keys| !keys.is_empty() && keys.iter().all(|key| key.member().is_ok()))
    }
}

/// Returns the one of `fields` that is or holds the field `id`, with nothing else in it.
fn key_field(fields: &[TableField], id: i32) -> Option<TableField> {
    fields.iter().find_map(|field| {
        let kind = match field.id == Some(id) {
            true => field.kind.clone(),
            false => TableType::Struct(vec![key_field(field.kind.fields(), id)?]),
        };
        Some(TableField {
            kind,
            is_nullable: true,
            ..field.clone()
        })
    })
}

fn merge(fields: &mut Vec<TableField>, new: TableField) {
    match fields.iter_mut().find(|field| field.id == new.id) {
        None => fields.push(new),
        Some(known) => {
            if let (TableType::Struct(known), TableType::Struct(new)) = (&mut known.kind, new.kind)
            {
                new.into_iter().for_each(|field| merge(known, field));
            }
        }
    }
}

/// Returns the values that columns have in the files which were written before they were added.
pub(super) fn defaults(schema: &Json, columns: &[TableField]) -> Vec<(String, Value)> {
    let fields = schema["fields"]
        .as_array()
        .into_iter()
        .flatten()
        .zip(columns);
    fields
        .filter_map(|(json, column)| {
            Some((column.name.clone(), default_value(json, &column.kind)?))
        })
        .collect()
}

fn default_value(field: &Json, kind: &TableType) -> Option<Value> {
    match (&field["initial-default"], kind) {
        (Json::String(digits), TableType::Bytes) => {
            let byte = |at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
            (0..digits.len())
                .step_by(2)
                .map(byte)
                .collect::<Option<_>>()
                .map(Value::Bytes)
        }
        (Json::String(text), _) => Value::parse(text, kind),
        (json @ (Json::Number(_) | Json::Bool(_)), _) => Value::parse(&json.to_string(), kind),
        _ => None,
    }
}

fn primitive(name: &str) -> TableType {
    let timestamp = |is_utc, has_nanos| TableType::Timestamp { is_utc, has_nanos };
    match name {
        "unknown" => TableType::Null,
        "boolean" => TableType::Bool,
        "int" | "long" => TableType::Integer,
        "float" => TableType::Float,
        "double" => TableType::Double,
        "date" => TableType::Date,
        "timestamp" => timestamp(false, false),
        "timestamptz" => timestamp(true, false),
        "timestamp_ns" => timestamp(false, true),
        "timestamptz_ns" => timestamp(true, true),
        "string" => TableType::Text,
        "time" | "uuid" => TableType::Printed,
        "binary" => TableType::Bytes,
        _ if name.starts_with("fixed[") => TableType::Bytes,
        _ => TableType::decimal_or_unsupported(name),
    }
}
