//! What a writer needs of Delta's schemas, beyond the types that a reader gets.

use mrhost_batch::{DataType, StructField};
use serde_json::{Value, json};

use crate::format::parquet::narrow::Narrow;
use crate::output::inference::with_names;

/// Returns the schema of a table with these columns, none of which may have an unknown type.
pub(super) fn to_json(columns: &[StructField]) -> Value {
    let field = |StructField { name, kind }: &StructField| json!({"name": name, "type": kind_to_json(kind), "nullable": kind.is_optional(), "metadata": {}});
    json!({"type": "struct", "fields": Vec::from_iter(columns.iter().map(field))})
}

fn kind_to_json(kind: &DataType) -> Value {
    match kind.required() {
        DataType::Text => "string".into(),
        DataType::Bytes => "binary".into(),
        DataType::Integer => "long".into(),
        DataType::Float => "double".into(),
        DataType::Bool => "boolean".into(),
        DataType::Date => "date".into(),
        DataType::Timestamp => "timestamp_ntz".into(),
        DataType::TimestampTz => "timestamp".into(),
        decimal @ DataType::Decimal(_) => decimal.to_string().into(),
        DataType::List(item) => {
            json!({"type": "array", "elementType": kind_to_json(item), "containsNull": item.is_optional()})
        }
        DataType::Map(key, value) => json!({
            "type": "map",
            "keyType": kind_to_json(key),
            "valueType": kind_to_json(value),
            "valueContainsNull": value.is_optional(),
        }),
        DataType::Struct(members) | DataType::Tuple(members) => {
            to_json(&with_names(members.clone()))
        }
        DataType::Unknown | DataType::Optional(_) => "void".into(),
    }
}

/// Returns the fields of a struct. Any other type has none.
pub(super) fn fields(kind: &Value) -> &[Value] {
    kind["fields"].as_array().map_or(&[], Vec::as_slice)
}

/// Returns `kind` and all the types inside it, depth first.
pub(super) fn types_in(kind: &Value) -> Vec<&Value> {
    let parts = ["elementType", "keyType", "valueType", "sqlType"]
        .into_iter()
        .filter_map(|name| kind.get(name));
    let inner = parts.chain(fields(kind).iter().map(|field| &field["type"]));
    [kind].into_iter().chain(inner.flat_map(types_in)).collect()
}

/// Returns the narrower type of each scalar in `kind`, or names a type that cannot be written.
pub(super) fn narrow_types(kind: &Value) -> Result<Vec<Option<Narrow>>, &'static str> {
    let all = types_in(kind);
    if all.iter().any(|kind| kind["keyType"].is_object()) {
        return Err("a map with nested keys");
    }
    let narrow = |name| match name {
        "byte" => Ok(Some(Narrow::Int8)),
        "short" => Ok(Some(Narrow::Int16)),
        "integer" => Ok(Some(Narrow::Int32)),
        "float" => Ok(Some(Narrow::Float32)),
        "void" => Err("void"),
        _ => Ok(None),
    };
    all.into_iter()
        .filter_map(Value::as_str)
        .map(narrow)
        .collect()
}
