//! What a table's protocol asks of its writers. A job honours each demand or is refused.

use std::path::Path;

use mrhost_core::error::{Error, Result};
use mrhost_core::escape;
use serde_json::Value;

use super::{schema, schema_of};
use crate::output::update::Mode;
use crate::source::delta::Snapshot;

const MAX_WRITER_VERSION: u32 = 7;

/// These ask nothing of a writer that only adds and removes whole files, unless a property or a
/// column below puts them to use. A change feed is derived from such commits by its readers.
const KNOWN_FEATURES: &[&str] = &[
    "allowColumnDefaults",
    "appendOnly",
    "changeDataFeed",
    "checkConstraints",
    "checkpointProtection",
    "columnMapping",
    "deletionVectors",
    "domainMetadata",
    "generatedColumns",
    "identityColumns",
    "inCommitTimestamp",
    "invariants",
    "timestampNtz",
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
];

/// A column with a key in its metadata that starts so uses the feature.
const COLUMN_FEATURES: &[(&str, &str)] = &[
    ("delta.invariants", "invariants"),
    ("delta.generationExpression", "generatedColumns"),
    ("delta.identity.", "identityColumns"),
    ("CURRENT_DEFAULT", "allowColumnDefaults"),
    ("__CHAR_VARCHAR_TYPE_STRING", "CHAR or VARCHAR"),
];

pub(super) fn check(snapshot: &Snapshot, mode: Mode, table: &Path) -> Result<()> {
    let table = table.display();
    if let Some(demand) = unmet_demand(snapshot) {
        let demand = escape::excerpt(demand.as_bytes(), 300);
        return Err(Error::data(format!(
            "the Delta table {table} uses {demand}, which mrhost does not write"
        ))
        .with_help("write to a new table, and merge that into this one with Spark or deltalake"));
    }
    if mode != Mode::Append && is_on(snapshot, "delta.appendOnly") {
        let message =
            format!("the Delta table {table} has delta.appendOnly, so no rows may be replaced");
        return Err(Error::usage(message).with_help("--append adds to it"));
    }
    Ok(())
}

fn is_on(snapshot: &Snapshot, property: &str) -> bool {
    let value = snapshot
        .metadata
        .configuration
        .get(property)
        .and_then(Option::as_deref);
    value.is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

fn unmet_demand(snapshot: &Snapshot) -> Option<String> {
    let Snapshot {
        protocol, metadata, ..
    } = snapshot;
    let version = protocol.min_writer_version;
    let mut features = protocol.writer_features.iter().flatten();
    let mut constraints =
        (metadata.configuration.keys()).filter_map(|key| key.strip_prefix("delta.constraints."));
    let mapping = metadata
        .configuration
        .get("delta.columnMapping.mode")
        .and_then(Option::as_deref);
    if version > MAX_WRITER_VERSION {
        Some(format!("version {version} of the protocol for writers"))
    } else if let Some(feature) = features.find(|name| !KNOWN_FEATURES.contains(&name.as_str())) {
        Some(format!("the feature {feature}"))
    } else if let Some(name) = constraints.next() {
        Some(format!(
            "the feature checkConstraints, for the constraint {name}"
        ))
    } else if mapping.is_some_and(|mode| !mode.eq_ignore_ascii_case("none")) {
        Some("the feature columnMapping".into())
    } else if is_on(snapshot, "delta.enableInCommitTimestamps") {
        Some("the feature inCommitTimestamp".into())
    } else {
        let json = schema_of(metadata);
        let mut fields = schema::types_in(&json).into_iter().flat_map(schema::fields);
        fields.find_map(column_demand)
    }
}

fn column_demand(field: &Value) -> Option<String> {
    let (name, metadata) = (field["name"].as_str()?, field["metadata"].as_object()?);
    let is_used = |(start, _): &&(&str, &str)| metadata.keys().any(|key| key.starts_with(start));
    let (_, feature) = COLUMN_FEATURES.iter().find(is_used)?;
    Some(format!("the feature {feature}, for the column {name}"))
}
