//! Checks the readers against naive models, at every split size and buffer size.

mod avro;
mod csv;
mod jsonl;
mod lines;
mod parquet;
mod typed_csv;
mod typed_parquet;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mrhost_batch::{Batch, Field, json, language};
use mrhost_core::error::{Position, Result};
use mrhost_store::Stores;
use proptest::prelude::*;
use tempfile::TempDir;

use super::row::RowSpec;
use super::window::Reading;
use super::{FileFormat, FileSplit};

/// A record's place, and its value unless the reader refused it and went on.
type Record = (u64, Option<Vec<u8>>);

struct Sample {
    path: PathBuf,
    length: u64,
    whole: FileSplit,
    _folder: TempDir,
}

impl Sample {
    fn new(name: &str, content: &[u8]) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join(name);
        fs::write(&path, content).unwrap();
        let listed = Stores::default().locate(&path).unwrap().current().unwrap();
        Self {
            whole: FileSplit::whole(listed),
            path,
            length: content.len() as u64,
            _folder: folder,
        }
    }

    fn splits(&self, format: &dyn FileFormat, split_size: u64) -> Result<Vec<FileSplit>> {
        format.splits(&self.whole, split_size)
    }

    fn records(&self, format: &dyn FileFormat, split_size: u64) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        for split in self.splits(format, split_size)? {
            records.extend(batches(format, &split)?.concat());
        }
        Ok(records)
    }

    /// Shows the records as `place:value`, with spaces between them.
    fn show(&self, format: &dyn FileFormat, split_size: u64) -> String {
        let shown = |(place, value): Record| {
            let value = value.unwrap_or_else(|| b"(refused)".into());
            format!("{place}:{}", mrhost_core::escape::line(&value))
        };
        let records = self.records(format, split_size).unwrap();
        records.into_iter().map(shown).collect::<Vec<_>>().join(" ")
    }
}

/// Reads a split, and checks what every reader promises. A refused record is a batch of its own.
fn batches(format: &dyn FileFormat, split: &FileSplit) -> Result<Vec<Vec<Record>>> {
    let number = Position::number;
    let mut reader = format.open(split)?;
    let (mut batch, mut batches, mut progress) = (Batch::default(), Vec::new(), 0);
    loop {
        match reader.read(&mut batch) {
            Ok(false) => break,
            Ok(true) => {
                assert!(batch.len > 0 && batch.columns().all(|column| column.len() == batch.len));
                let record = |index| match batch.values[0].get(index) {
                    Field::Text(value) | Field::Bytes(value) => {
                        (number(reader.position(&batch, index)), Some(value.to_vec()))
                    }
                    row => {
                        let mut text = Vec::new();
                        json::field(row, &mut text);
                        (number(reader.position(&batch, index)), Some(text))
                    }
                };
                batches.push((0..batch.len).map(record).collect());
            }
            Err(error) if error.is_skippable() => {
                let (path, position) = error.place().unwrap();
                assert_eq!(path as &Path, split.path);
                assert!(error.detail("record").is_some());
                batches.push(vec![(number(*position), None)]);
            }
            Err(error) => return Err(error),
        }
        assert!((progress..=split.length).contains(&reader.progress()));
        progress = reader.progress();
    }
    assert_eq!((batch.len, reader.progress()), (0, split.length));
    Ok(batches)
}

fn with_schema(schema: &str) -> Arc<RowSpec> {
    let members = Some(language::parse(schema).unwrap());
    Arc::new(RowSpec::new(
        members,
        Default::default(),
        Default::default(),
    ))
}

fn buffered(buffer_size: usize) -> Reading {
    Reading {
        buffer_size,
        ..Reading::default()
    }
}

fn any_buffers() -> impl Strategy<Value = Reading> {
    let size = || prop_oneof![1..8usize, 8..300usize];
    (size(), size()).prop_map(|(buffer_size, batch_size)| Reading {
        batch_size,
        ..buffered(buffer_size)
    })
}
