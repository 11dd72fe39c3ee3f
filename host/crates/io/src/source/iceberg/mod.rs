//! Apache Iceberg: a metadata file names snapshots, whose manifests name data and delete files.

mod bounds;
mod deletes;
mod manifest;
mod metadata;
mod schema;
mod snapshot;

use std::path::Path;

use mrhost_batch::MAX_DEPTH;
use mrhost_core::error::Result;

use self::metadata::Metadata;
use self::schema::Schemas;
use self::snapshot::SnapshotReader;
use super::table::{self, Logged, Start, TableFolder};
use super::{Request, Source};
use crate::input::GLOB_MARKS;
use crate::input::table::TableFormat;

/// Opens the table whose metadata file the user has named.
pub(super) fn open(request: &mut Request<'_>, path: &Path) -> Result<Option<Source>> {
    // Other programs also have files that end in .metadata.json, but do not number them.
    let is_metadata =
        TableFormat::Iceberg.is_shown_by(path) && !path.to_string_lossy().contains(GLOB_MARKS);
    if !(is_metadata && table::is_wanted(request.options) && request.custom_format.is_none()) {
        return Ok(None);
    }
    let file = request.stores.locate(path)?;
    let parent = path.parent().unwrap_or(path);
    let table = parent.parent().filter(|_| parent.ends_with("metadata"));
    let root = Some(table.unwrap_or(parent)).filter(|root| !root.as_os_str().is_empty());
    let root = file.with_path(root.unwrap_or(".".as_ref()).into());
    let folder = TableFolder::new(TableFormat::Iceberg, root, request.options);
    let start = Start::IcebergMetadata {
        path: path.into(),
        is_whole: table.is_some(),
    };
    start.open(folder, request.jail).map(Some)
}

pub(super) fn read_current(folder: &TableFolder<'_>) -> Result<Logged> {
    let path = metadata::current_file(folder)?;
    read(folder, &path, true)
}

pub(super) fn read(folder: &TableFolder<'_>, path: &Path, is_whole: bool) -> Result<Logged> {
    let metadata = Metadata::read(folder, path)?;
    let (snapshot, schema) = metadata.choose(folder)?;
    let schemas =
        Schemas::new(&metadata).ok_or_else(|| folder.damaged("its name mapping is malformed"))?;
    let columns = (schemas.columns(schema)).ok_or_else(|| {
        folder.damaged(format!(
            "its schema is malformed, or nests over {MAX_DEPTH} deep"
        ))
    })?;
    let reader = SnapshotReader {
        folder,
        metadata: &metadata,
        old_place: is_whole.then_some(&metadata.location),
        schemas: &schemas,
        columns: &columns,
        defaults: schema::defaults(schema, &columns),
        predicate: table::predicate(&columns, folder.options)?,
    };
    let files = snapshot.map_or(Ok(Vec::new()), |snapshot| reader.files(snapshot))?;
    let version = format!(
        "snapshot {}",
        snapshot.map_or(-1, |snapshot| snapshot.snapshot_id)
    );
    Logged::new(folder, version, columns, files)
}
