//! `--partition-output-by`: a folder for each value of some columns, as Hive lays a table out.
//!
//! A task's rows gather in one spool, in frames that each hold one folder's rows. They become files
//! one at a time when the task ends, so it has one open file however many folders it fills.

mod folder_name;

use std::collections::{HashMap, HashSet};
use std::io::{Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex};

use mrhost_batch::typed_file::{self, FrameHeader};
use mrhost_batch::{Batch, Column, Presence, Struct, print};
use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_core::escape;
use mrhost_core::flag::Parsed;

use super::chunked::Chunker;
use super::format::Format;
use super::layout::Layout;
use super::options::OutputOptions;
use super::spool::Spool;
use super::table::{NamedBatch, row_of};
use super::{lock, named};

const FLAG: &str = "partition-output-by";
const MAX_COLUMNS: usize = 16;
/// Rows are sorted into folders so many bytes at a time.
const BUFFER_BYTES: usize = 16 << 20;

pub(crate) fn parse_columns(text: &str) -> Parsed<Vec<String>> {
    let names: Vec<_> = text.split(',').map(|name| name.trim().to_owned()).collect();
    let distinct: HashSet<_> = names.iter().filter(|name| !name.is_empty()).collect();
    if distinct.len() < names.len() || names.len() > MAX_COLUMNS {
        return Err(format!(
            "expected up to {MAX_COLUMNS} different names, such as day,country"
        ));
    }
    Ok(names)
}

/// What all the tasks of a partitioned output share.
pub struct Partitioning {
    columns: Vec<String>,
    /// This layout describes whole rows, with the partition columns.
    layout: Layout,
    /// The files have this format, which lacks `columns`.
    pub format: Format,
    max_folders: u64,
    committed: Mutex<HashSet<String>>,
}

impl Partitioning {
    pub fn depth(&self) -> usize {
        self.columns.len()
    }

    /// Returns `None` if the output is not partitioned, or is discarded.
    pub fn of(options: &OutputOptions) -> Result<Option<Arc<Self>>> {
        let (columns, layout) = (&options.partition_by, &options.layout);
        if columns.is_empty() {
            return Ok(None);
        }
        let is_declared =
            |name: &&String| layout.declared.iter().any(|member| member.name == **name);
        if let Some(name) = columns
            .iter()
            .find(|name| layout.is_declared() && !is_declared(name))
        {
            let names: Vec<_> = layout
                .declared
                .iter()
                .map(|member| member.name.clone())
                .collect();
            return Err(Error::usage(no_such_column(name, &names)).about(FLAG));
        }
        let others = layout
            .declared
            .iter()
            .filter(|member| !columns.contains(&member.name));
        let mut for_files = options.clone();
        (for_files.layout.declared, for_files.layout.rows) = (others.cloned().collect(), true);
        if let Some(fit) = for_files.layout.fit.take() {
            for_files.layout.declared = fit.declared_without(columns);
        }
        if layout.is_declared() && !for_files.layout.is_declared() {
            return Err(Error::usage(NOTHING_LEFT).about(FLAG));
        }
        Ok(Format::of_parts(&for_files)?.map(|format| {
            Arc::new(Self {
                columns: columns.clone(),
                layout: layout.clone(),
                format,
                max_folders: options.max_partitions,
                committed: Mutex::default(),
            })
        }))
    }

    /// Counts the folder of a file that is being committed, against the limit for the whole job.
    pub fn admit(&self, file_name: &str) -> Result<()> {
        let mut committed = lock(&self.committed);
        let folder = file_name.rsplit_once('/').map(|(folder, _)| folder);
        committed.extend(
            folder
                .filter(|folder| named::of_folder(folder).is_none())
                .map(String::from),
        );
        self.check_count(committed.len())
    }

    fn check_count(&self, folders: usize) -> Result<()> {
        if folders as u64 <= self.max_folders {
            return Ok(());
        }
        Err(Error::limit(format!(
            "--{FLAG} makes more than {} folders",
            self.max_folders
        ))
        .with_help("partition by a column with fewer values, or raise --max-output-partitions"))
    }
}

const NOTHING_LEFT: &str =
    "--partition-output-by names every column, and leaves none for the files";

fn no_such_column(name: &str, names: &[String]) -> String {
    let names = escape::excerpt(names.join(", ").as_bytes(), 400);
    format!("--{FLAG} names {name}, but the output's columns are {names}")
}

/// The rows that one attempt has written.
pub(crate) struct PartitionedRows {
    partitioning: Arc<Partitioning>,
    /// This maps each folder's path, with a final slash, to its number.
    folders: HashMap<String, usize>,
    /// The key of each buffered row is its folder's number.
    buffer: Chunker,
    frames: Frames,
}

struct Frames {
    spool: Spool,
    /// Each folder's frames start at these offsets in the spool.
    offsets: Vec<Vec<u64>>,
}

impl PartitionedRows {
    pub(crate) fn new(partitioning: Arc<Partitioning>, spool: Spool) -> Self {
        Self {
            partitioning,
            folders: HashMap::new(),
            buffer: Chunker::new(BUFFER_BYTES),
            frames: Frames {
                spool,
                offsets: Vec::new(),
            },
        }
    }

    pub(crate) fn write(&mut self, batch: &Batch) -> Result<()> {
        let partitioning = Arc::clone(&self.partitioning);
        // Only a struct may gain fields from one batch to the next.
        let is_struct = |side: &[Column]| {
            row_of(side).is_some() && matches!(side[0].required(), Column::Struct(_))
        };
        let by_name = is_struct(&batch.keys) || is_struct(&batch.values);
        partitioning.layout.conform(batch, &mut |batch| {
            let table = partitioning.layout.table(batch)?;
            let keys = vec![Column::Integers(self.folder_numbers(&table)?)];
            let all = table
                .names
                .iter()
                .cloned()
                .zip(table.batch.columns().cloned());
            let (names, fields): (Vec<_>, _) = all
                .filter(|(name, _)| !partitioning.columns.contains(name))
                .unzip();
            if names.is_empty() {
                return Err(Error::data(NOTHING_LEFT));
            }
            let row = Struct {
                len: batch.len,
                names,
                fields,
            };
            let values = vec![if by_name {
                Column::Struct(row)
            } else {
                Column::Tuple(row)
            }];
            self.buffer.push(
                &Batch {
                    len: batch.len,
                    keys,
                    values,
                    ..Batch::default()
                },
                &mut |chunk| self.frames.write(chunk),
            )
        })
    }

    fn folder_numbers(&mut self, table: &NamedBatch<'_>) -> Result<Vec<i64>> {
        let Partitioning {
            columns, layout, ..
        } = &*self.partitioning;
        let find = |name: &String| {
            let found = table
                .names
                .iter()
                .zip(table.batch.columns())
                .find(|column| column.0 == name);
            found.ok_or_else(|| Error::data(no_such_column(name, &table.names)))
        };
        let columns = columns.iter().map(find).collect::<Result<Vec<_>>>()?;
        let is_declared = layout.is_declared() || layout.as_written().is_declared();
        let (mut numbers, mut path) = (Vec::with_capacity(table.batch.len), String::new());
        for row in 0..table.batch.len {
            path.clear();
            for (name, column) in &columns {
                let pushed = match column.presence(row) {
                    Presence::Absent if !is_declared => Err("is missing".into()),
                    _ => folder_name::push(&mut path, name, column.get(row), is_declared),
                };
                pushed.map_err(|why| {
                    Error::data(format!("--{FLAG}: the value of {name} {why}"))
                        .with_detail("record", print::excerpt(table.batch.columns(), row))
                })?;
            }
            let next = self.folders.len();
            let number = self.folders.get(&path).copied().unwrap_or(next);
            if number == next {
                self.partitioning.check_count(next + 1)?;
                self.folders.insert(path.clone(), next);
            }
            numbers.push(number as i64);
        }
        Ok(numbers)
    }

    /// Calls `write_file` for each folder in order, with its path, the format and its rows.
    pub(crate) fn finish(
        mut self,
        mut write_file: impl FnMut(&str, &Format, &mut dyn FnMut(Take<'_>) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let Some(rest) = self.buffer.into_rest() else {
            return Ok(());
        };
        self.frames.write(&rest)?;
        // These types hold all the rows, so every file starts with them.
        let types = Batch {
            keys: Vec::new(),
            ..rest.slice(0..0)
        };
        drop(rest);
        let mut folders = Vec::from_iter(self.folders);
        folders.sort_unstable();
        let Frames { spool, offsets } = &self.frames;
        let (mut reader, mut buffer) = (spool.reader()?, Vec::new());
        for (path, number) in folders {
            write_file(&path, &self.partitioning.format, &mut |take| {
                take(&types)?;
                offsets[number].iter().try_for_each(|offset| {
                    let batch = (reader.seek(SeekFrom::Start(*offset)))
                        .and_then(|_| FrameHeader::read(&mut reader))
                        .and_then(|header| header.read_batch(&mut reader, &mut buffer));
                    take(&batch.or_cannot("read", spool.place())?)
                })
            })?;
        }
        Ok(())
    }
}

type Take<'a> = &'a mut dyn FnMut(&Batch) -> Result<()>;

impl Frames {
    /// Writes a frame for each folder that has rows in `chunk`, keeping their order.
    fn write(&mut self, chunk: &Batch) -> Result<()> {
        let ([Column::Integers(numbers)], [rows]) = (&chunk.keys[..], &chunk.values[..]) else {
            unreachable!("the buffer holds folders' numbers and rows")
        };
        let mut order = Vec::from_iter(0..chunk.len);
        order.sort_by_key(|row| numbers[*row]);
        let (mut frame, kind) = (Vec::new(), rows.kind());
        for of_folder in order.chunk_by(|a, b| numbers[*a] == numbers[*b]) {
            let mut column = Column::new(&kind);
            for run in of_folder.chunk_by(|a, b| a + 1 == *b) {
                column.extend(rows, run[0]..run[0] + run.len());
            }
            let batch = Batch {
                len: of_folder.len(),
                keys: Vec::new(),
                values: vec![column],
                ..Batch::default()
            };
            typed_file::encode_frame(&batch, &mut frame);
            let number = numbers[of_folder[0]] as usize;
            self.offsets
                .resize(self.offsets.len().max(number + 1), Vec::new());
            self.offsets[number].push(self.spool.len());
            self.spool
                .write_all(&frame)
                .or_cannot("write", self.spool.place())?;
        }
        Ok(())
    }
}
