//! A task's named outputs.
//!
//! Their records gather in one spool and become files one at a time when the task ends, so a task
//! has one open file and one compressor however many names it uses.

use std::collections::{BTreeMap, HashSet};
use std::io::{Seek, SeekFrom, Write};
use std::sync::Mutex;

use mrhost_batch::typed_file::{self, FrameHeader};
use mrhost_batch::{BATCH_BYTES, Batch, Schema};
use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_core::escape;

use super::chunked::Chunker;
use super::format::Format;
use super::lock;
use super::spool::Spool;

/// After `_`, each of these means something else to mrhost or to readers of tables.
const RESERVED: [&str; 8] = [
    "success",
    "skipped",
    "lock",
    "temporary",
    "metadata",
    "common_metadata",
    "spark_metadata",
    "delta_log",
];
const RESERVED_SUFFIX: &str = ".output";

/// Returns the part of a named output's file path that comes before `-m-00000`.
pub(crate) fn stem(name: &str, format: &Format) -> String {
    let is_reserved = RESERVED.iter().any(|word| word.eq_ignore_ascii_case(name));
    match (format.has_folder, is_reserved) {
        (false, _) => name.into(),
        (true, false) => format!("_{name}/part"),
        (true, true) => format!("_{name}{RESERVED_SUFFIX}/part"),
    }
}

/// Returns the name of the output that has this folder, or `None` for a partition folder.
pub(crate) fn of_folder(folder: &str) -> Option<&str> {
    let name = folder
        .strip_prefix('_')
        .filter(|name| !name.contains('='))?;
    Some(name.strip_suffix(RESERVED_SUFFIX).unwrap_or(name))
}

/// The names that a job's tasks have used.
pub(crate) struct Names {
    used: Mutex<HashSet<String>>,
    carried: Mutex<HashSet<String>>,
    limit: u64,
}

impl Names {
    pub(crate) fn new(limit: u64) -> Self {
        Self {
            used: Mutex::default(),
            carried: Mutex::default(),
            limit,
        }
    }

    /// Accepts a name that an earlier step checked and counted, before it got the step's prefix.
    pub(crate) fn carry(&self, name: &str) {
        lock(&self.carried).insert(name.into());
    }

    /// Checks a guest's name, which will start the name of a file.
    pub(crate) fn admit(&self, name: &str) -> Result<()> {
        if lock(&self.carried).contains(name) {
            return Ok(());
        }
        let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        let valid = name.len() <= 64
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(allowed)
            // Whoever reads `part-*` must get the main output only.
            && name.split('-').next() != Some("part");
        if !valid {
            let name = escape::excerpt(name.as_bytes(), 80);
            let message = format!("\"{name}\" cannot be the name of a named output");
            return Err(Error::guest(message).with_help(
                "use 1 to 64 of A-Z, a-z, 0-9, _ and -, starting with a letter or digit, \
                 and neither part nor part-…",
            ));
        }
        let mut used = lock(&self.used);
        if !used.contains(name) && used.len() as u64 >= self.limit {
            let message = format!("the job writes more than {} named outputs", self.limit);
            return Err(Error::limit(message).with_help("--max-named-outputs raises the limit"));
        }
        used.insert(name.to_owned());
        Ok(())
    }
}

pub(crate) struct NamedOutputs {
    outputs: BTreeMap<String, NamedOutput>,
    spool: Spool,
}

pub(crate) struct NamedOutput {
    /// The output's frames start at these offsets in the spool.
    frames: Vec<u64>,
    chunker: Chunker,
}

impl NamedOutput {
    /// Returns the types that hold all the output's records.
    pub(crate) fn types(&self) -> Option<Schema> {
        self.chunker.types()
    }
}

impl NamedOutputs {
    pub(crate) fn new(spool: Spool) -> Self {
        Self {
            outputs: BTreeMap::new(),
            spool,
        }
    }

    pub(crate) fn write(&mut self, name: &str, batch: &Batch) -> Result<()> {
        let output = self.outputs.entry(name.to_owned());
        let output = output.or_insert_with(|| NamedOutput {
            frames: Vec::new(),
            chunker: Chunker::new(BATCH_BYTES),
        });
        output.chunker.push(batch, &mut |chunk| {
            let mut frame = Vec::new();
            typed_file::encode_frame(chunk, &mut frame);
            output.frames.push(self.spool.len());
            let written = self.spool.write_all(&frame);
            written.or_cannot("write", self.spool.place())
        })
    }

    pub(crate) fn contains(&self, name: &str) -> bool {
        self.outputs.contains_key(name)
    }

    /// Takes out one of the outputs, to [replay](Self::replay).
    pub(crate) fn pop(&mut self) -> Option<(String, NamedOutput)> {
        self.outputs.pop_first()
    }

    /// Gives the records of `output` to `write`, in order.
    pub(crate) fn replay(
        &self,
        output: NamedOutput,
        mut write: impl FnMut(&Batch) -> Result<()>,
    ) -> Result<()> {
        let (mut reader, mut buffer) = (self.spool.reader()?, Vec::new());
        let Some(rest) = output.chunker.into_rest() else {
            return Ok(());
        };
        for offset in output.frames {
            let batch = reader
                .seek(SeekFrom::Start(offset))
                .and_then(|_| FrameHeader::read(&mut reader))
                .and_then(|header| header.read_batch(&mut reader, &mut buffer));
            write(&batch.or_cannot("read", self.spool.place())?)?;
        }
        write(&rest)
    }
}
