//! Finds the numbers of a data file's deleted rows, however the table records them.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use mrhost_batch::{Batch, Column, Field, json};
use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_core::flag;
use mrhost_core::threads::lock;
use mrhost_store::{StoredFile, Version};
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::reader::reader_for;
use super::{FileEntry, Table, TableField, TableFile, TableType, for_each_batch};
use crate::input::row::RowSpec;
use crate::input::window::{Reading, Stored};
use crate::input::{FileFormat, FileSplit, RecordReader, record};

/// A deletion vector starts with these bytes, in Delta and in Iceberg.
const VECTOR_MAGIC: [u8; 4] = [0xd1, 0xd3, 0x39, 0x64];
/// The deletes of one data file may take this much memory.
const MAX_BYTES: usize = 1 << 30;
/// A deleted key takes about this much memory beside its own bytes.
const KEY_BYTES: usize = 48;
/// Iceberg reserves these IDs for the columns of a position delete file.
pub(crate) const FILE_PATH_ID: i32 = 2_147_483_546;
const POSITION_ID: i32 = 2_147_483_545;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct DeleteFile {
    pub path: PathBuf,
    version: Version,
}

impl From<StoredFile> for DeleteFile {
    fn from(file: StoredFile) -> Self {
        Self {
            path: file.path().into(),
            version: file.version.clone(),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Delete {
    /// The log holds this deletion vector itself.
    Inline { vector: Vec<u8>, rows: u64 },
    /// At `offset`, the file has a deletion vector's length, then the vector and its checksum.
    Vector {
        file: DeleteFile,
        offset: u64,
        rows: u64,
    },
    /// The file lists rows by their numbers, and calls the data file `logged_path`.
    Positions {
        file: DeleteFile,
        logged_path: String,
    },
    /// The file lists rows by their values in the columns `keys`.
    Equality {
        file: DeleteFile,
        keys: Vec<TableField>,
    },
}

impl Table {
    pub(crate) fn delete_files(&self) -> impl Iterator<Item = (&Path, &Version)> {
        let deletes = self.entries.iter().flat_map(|entry| &entry.deletes);
        deletes.filter_map(|delete| match delete {
            Delete::Inline { .. } => None,
            Delete::Vector { file, .. }
            | Delete::Positions { file, .. }
            | Delete::Equality { file, .. } => Some((&*file.path, &file.version)),
        })
    }
}

impl Delete {
    pub(super) fn file_mut(&mut self) -> Option<&mut DeleteFile> {
        match self {
            Self::Inline { .. } => None,
            Self::Vector { file, .. }
            | Self::Positions { file, .. }
            | Self::Equality { file, .. } => Some(file),
        }
    }
}

/// Decodes a deletion vector of which the log says that it has `rows` rows.
pub fn decode_vector(bytes: &[u8], rows: u64) -> Result<RoaringTreemap, &'static str> {
    let bitmap = bytes
        .strip_prefix(&VECTOR_MAGIC)
        .ok_or("it does not start as one does")?;
    let bitmap = RoaringTreemap::deserialize_from(bitmap).map_err(|_| "its bitmap is malformed")?;
    match bitmap.len() == rows {
        true => Ok(bitmap),
        false => Err("it has another number of rows than the log says"),
    }
}

fn damaged_vector(path: &Path, cause: &str) -> Error {
    Error::data(format!(
        "cannot read the deletion vector of {}",
        path.display()
    ))
    .with_detail("cause", cause)
    .with_help("the table is damaged; --table-version reads an earlier version")
}

fn read_vector(file: &FileSplit, offset: u64, data: &Path) -> Result<Vec<u8>> {
    let mut stored = Stored::open(&file.range(offset, 0), offset)?;
    let mut next = |length: usize| {
        let mut bytes = Vec::new();
        (stored.by_ref().take(length as u64).read_to_end(&mut bytes))
            .or_cannot("read", &file.path)?;
        match bytes.len() == length {
            true => Ok(bytes),
            false => Err(damaged_vector(data, "it runs past the end of its file")),
        }
    };
    let number = |bytes: Vec<u8>| u32::from_be_bytes(bytes.as_chunks().0[0]);
    let length = number(next(4)?) as usize;
    if length > MAX_BYTES {
        return Err(too_many_deletes(data));
    }
    let vector = next(length)?;
    match number(next(4)?) == crc32fast::hash(&vector) {
        true => Ok(vector),
        false => Err(damaged_vector(data, "its checksum is wrong")),
    }
}

fn too_many_deletes(data: &Path) -> Error {
    let (data, limit) = (data.display(), flag::show_size(MAX_BYTES as u64));
    Error::limit(format!("the deletes of {data} take over {limit}"))
        .with_help("compact the table, which applies them")
}

/// The content of a delete file.
#[derive(Default)]
struct Loaded {
    /// This maps the path of each data file to its deleted rows.
    positions: HashMap<Vec<u8>, RoaringTreemap>,
    keys: HashSet<Box<[u8]>>,
    bytes: usize,
}

/// Keeps delete files in memory, since one may apply to many splits.
pub(super) struct DeleteCache {
    loaded: Mutex<HashMap<PathBuf, Arc<Loaded>>>,
    reading: Reading,
}

impl DeleteCache {
    pub(super) fn new(reading: Reading) -> Self {
        Self {
            loaded: Mutex::default(),
            reading,
        }
    }

    /// Returns at least the deleted rows of `split`, by their numbers in its file.
    pub(super) fn rows_of(&self, split: &FileSplit, table: &TableFile) -> Result<RoaringTreemap> {
        let (mut deleted, mut bytes) = (RoaringTreemap::new(), 0);
        let mut by_keys: Vec<(&[TableField], Vec<Arc<Loaded>>)> = Vec::new();
        let whole = |file: &DeleteFile| {
            let location = split.file()?.location.with_path(file.path.clone());
            let version = file.version.clone();
            Ok::<_, Error>(FileSplit::whole(StoredFile::new(location, version)))
        };
        let decode = |vector: &[u8], rows: &u64| {
            decode_vector(vector, *rows).map_err(|cause| damaged_vector(&split.path, cause))
        };
        for delete in &table.entry().deletes {
            match delete {
                Delete::Inline { vector, rows } => deleted |= decode(vector, rows)?,
                Delete::Vector { file, offset, rows } => {
                    deleted |= decode(&read_vector(&whole(file)?, *offset, &split.path)?, rows)?;
                }
                Delete::Positions { file, logged_path } => {
                    let loaded = self.load(&whole(file)?, &position_fields(), add_positions)?;
                    if let Some(rows) = loaded.positions.get(logged_path.as_bytes()) {
                        deleted |= rows;
                    }
                }
                Delete::Equality { file, keys } => {
                    let loaded = self.load(&whole(file)?, keys, add_keys)?;
                    bytes += loaded.bytes;
                    if bytes > MAX_BYTES {
                        return Err(too_many_deletes(&split.path));
                    }
                    match by_keys.iter_mut().find(|(known, _)| known == keys) {
                        Some((_, files)) => files.push(loaded),
                        None => by_keys.push((keys, vec![loaded])),
                    }
                }
            }
        }
        for (keys, files) in by_keys {
            self.add_equal_rows(split, table.entry(), keys, &files, &mut deleted)?;
        }
        Ok(deleted)
    }

    /// Reads the split's columns `keys`, and adds the rows that one of the `files` lists.
    fn add_equal_rows(
        &self,
        split: &FileSplit,
        entry: &FileEntry,
        keys: &[TableField],
        files: &[Arc<Loaded>],
        deleted: &mut RoaringTreemap,
    ) -> Result<()> {
        let (mut batch, mut key) = (Batch::default(), Vec::new());
        let mut reader = self.open(split, keys, entry)?;
        while reader.read(&mut batch)? {
            for row in 0..batch.len {
                key.clear();
                encode_key(&batch.values[0], row, &mut key);
                if files.iter().any(|file| file.keys.contains(&key[..])) {
                    deleted.insert(record::key(&batch, row));
                }
            }
        }
        Ok(())
    }

    fn open(
        &self,
        split: &FileSplit,
        fields: &[TableField],
        entry: &FileEntry,
    ) -> Result<Box<dyn RecordReader>> {
        let members = fields
            .iter()
            .filter_map(|field| field.member().ok())
            .collect();
        let spec = RowSpec::new(Some(members), Default::default(), Default::default());
        let split = split.in_table(TableFile::only(Table {
            fields: fields.into(),
            entries: vec![FileEntry {
                constants: entry.constants.clone(),
                ..FileEntry::default()
            }],
            ..Table::default()
        }));
        reader_for(&split, &spec, self.reading)?.open(&split)
    }

    /// The lock is held throughout, so that tasks which start together read a file only once.
    fn load(
        &self,
        file: &FileSplit,
        fields: &[TableField],
        add: fn(&mut Loaded, &Batch),
    ) -> Result<Arc<Loaded>> {
        let cache = &mut *lock(&self.loaded);
        if let Some(known) = cache.get(&file.path) {
            return Ok(Arc::clone(known));
        }
        let (mut loaded, reader) = (
            Loaded::default(),
            self.open(file, fields, &FileEntry::default())?,
        );
        // A sorted path repeats in every row, so such a file expands far more than data does.
        let reading = Reading {
            max_expansion: self.reading.max_expansion.saturating_mul(64),
            ..self.reading
        };
        for_each_batch(reader, file, &reading, |batch| {
            add(&mut loaded, batch);
            match loaded.bytes {
                ..=MAX_BYTES => Ok(()),
                _ => Err(too_many_deletes(&file.path)),
            }
        })?;
        if cache.values().map(|known| known.bytes).sum::<usize>() + loaded.bytes > MAX_BYTES {
            cache.clear();
        }
        Ok(Arc::clone(
            cache.entry(file.path.clone()).or_insert(Arc::new(loaded)),
        ))
    }
}

fn position_fields() -> [TableField; 2] {
    let field = |name: &str, id, kind| TableField {
        name: name.into(),
        id: Some(id),
        stored_names: vec![name.into()],
        kind,
        is_nullable: false,
    };
    [
        field("file_path", FILE_PATH_ID, TableType::Text),
        field("pos", POSITION_ID, TableType::Integer),
    ]
}

fn add_positions(loaded: &mut Loaded, batch: &Batch) {
    let [Column::Tuple(row)] = &batch.values[..] else {
        unreachable!("a typed reader gives rows");
    };
    let [Column::Text(paths), Column::Integers(positions)] = &row.fields[..] else {
        unreachable!("the rows have these two columns");
    };
    for (row, position) in positions.iter().enumerate() {
        let path = paths.get(row);
        if !loaded.positions.contains_key(path) {
            loaded.positions.insert(path.into(), RoaringTreemap::new());
            loaded.bytes += path.len() + KEY_BYTES;
        }
        let rows = loaded.positions.get_mut(path).expect("it was just added");
        rows.insert(*position as u64);
        loaded.bytes += size_of::<u32>();
    }
}

fn add_keys(loaded: &mut Loaded, batch: &Batch) {
    for row in 0..batch.len {
        let mut key = Vec::new();
        encode_key(&batch.values[0], row, &mut key);
        loaded.bytes += key.len() + KEY_BYTES;
        loaded.keys.insert(key.into());
    }
}

/// Null equals null here. The fields of a null struct hold placeholders, which are null too.
fn encode_key(column: &Column, row: usize, key: &mut Vec<u8>) {
    if let Column::Struct(inner) | Column::Tuple(inner) = column.required() {
        return inner
            .fields
            .iter()
            .for_each(|field| encode_key(field, row, key));
    }
    match column.get(row) {
        Field::Integer(number) => {
            key.push(b'#');
            key.extend(number.to_le_bytes());
        }
        Field::Float(number) if !number.is_finite() => key.extend(number.to_string().bytes()),
        field => json::field(field, key),
    }
    key.push(b',');
}
