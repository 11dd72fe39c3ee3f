//! The log that Spark's Structured Streaming keeps beside its output.
//!
//! A batch that failed leaves its files behind, and its retry writes the same rows again. Only the
//! files that the log names were committed.

use std::collections::{BTreeMap, HashSet};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_store::Store;
use serde::Deserialize;

use super::TableFormat;

const MAX_LINE_BYTES: u64 = 64 << 10;

/// The names of the committed files. Each has a UUID, so names alone tell the files apart, even if
/// the table has been moved.
pub(crate) struct Committed(HashSet<Vec<u8>>);

#[derive(Deserialize)]
struct Line {
    /// The path is a URI.
    path: String,
    action: String,
}

fn unreadable(log: &Path, cause: &str) -> Error {
    Error::data(format!(
        "cannot read Spark's log {}: {cause}",
        log.display()
    ))
    .with_help("only the log says which files were committed; --raw-table-files reads them all")
}

impl Committed {
    /// The log has a file for each batch, named by its number. One that ends in `.compact` also
    /// holds all the batches before it.
    pub(crate) fn read(store: &dyn Store, table: &Path) -> Result<Self> {
        let log = TableFormat::SparkStream.log(table);
        let (mut batches, mut first) = (BTreeMap::new(), 0);
        for entry in store.list(&log, "")? {
            let name = entry.path.file_name().unwrap_or_default().to_string_lossy();
            let compact = name.strip_suffix(".compact");
            if let Ok(number) = compact.unwrap_or(&name).parse::<usize>() {
                first = first.max(compact.map_or(0, |_| number));
                batches.insert(number, entry.path.clone());
            }
        }
        let mut committed = Self(HashSet::new());
        for (place, (number, path)) in batches.range(first..).enumerate() {
            if number - first != place {
                let cause = format!("it lacks batch {}", first + place);
                return Err(unreadable(&log, &cause));
            }
            committed.add_batch(store.read(path, "read")?.0, path)?;
        }
        Ok(committed)
    }

    fn add_batch(&mut self, file: impl Read, path: &Path) -> Result<()> {
        let mut file = BufReader::new(file);
        let mut next_line = || -> Result<Vec<u8>> {
            let mut line = Vec::new();
            let read = (file.by_ref().take(MAX_LINE_BYTES)).read_until(b'\n', &mut line);
            read.or_cannot("read", path).map(|_| line)
        };
        if next_line()?.trim_ascii() != b"v1" {
            return Err(unreadable(path, "it does not start with v1"));
        }
        while let text @ [_, ..] = &next_line()?[..] {
            let line: Line = serde_json::from_slice(text)
                .map_err(|_| unreadable(path, "a line does not describe a file"))?;
            let name = line.path.rsplit('/').next().unwrap_or_default();
            let name: Vec<u8> = percent_encoding::percent_decode_str(name).collect();
            match &*line.action {
                "delete" => self.0.remove(&name),
                _ => self.0.insert(name),
            };
        }
        Ok(())
    }

    pub(crate) fn has(&self, file: &Path) -> bool {
        (self.0).contains(file.file_name().unwrap_or_default().as_bytes())
    }
}

/// Makes the error for a table in which none of the files to be read, such as `file`, is committed.
pub(crate) fn none_committed(table: &Path, file: &Path) -> Error {
    let (log, file) = (TableFormat::SparkStream.log(table), file.display());
    let log = log.display();
    Error::data(format!(
        "Spark's log {log} names none of the input's files there, such as {file}"
    ))
    .with_help("--raw-table-files also reads the files that Spark has not committed")
}
