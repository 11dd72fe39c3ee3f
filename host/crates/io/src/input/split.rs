//! The parts that input is cut into, one for each map task.

use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::{fmt, slice};

use mrhost_core::error::{Error, Result};
use mrhost_store::{ReadAt, StoredFile, Stores};

use super::pack::Pack;
use crate::archive::{ArchiveCursor, Member};
use crate::source::table::TableFile;

/// More tasks than this come from a mistaken flag, and their plan alone would fill memory.
pub(crate) const MAX_SPLITS: usize = 5_000_000;

/// This stands for the length of a stream that has not ended.
pub(crate) const UNKNOWN_LENGTH: u64 = i64::MAX as u64;

/// A range of one file's bytes. The format decides which records belong to it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileSplit {
    /// This is the file's path. A member of an archive has the archive's path and then its own.
    pub path: PathBuf,
    /// The range starts at this offset in the file as stored.
    pub start: u64,
    /// The range holds this many bytes.
    pub length: u64,
    /// The file had this size when it was listed. Bytes added since then are not read.
    pub file_length: u64,
    /// These machines hold the bytes.
    pub hosts: Vec<String>,
    /// This holds the rack of each host, if the store has named them.
    pub racks: Vec<String>,
    pub pack: Option<Arc<Pack>>,
    pub listed: Listed,
    /// This estimates the size of the records, if `--spread` is to cut them into pieces.
    pub record_bytes: Option<u64>,
}

/// The version of the file that the job listed. It takes no part in comparing splits.
pub struct Listed(AssertUnwindSafe<Option<Origin>>);

#[derive(Clone)]
struct Origin {
    /// This is the split's own file, or the archive that holds it.
    file: StoredFile,
    /// A plain file has none, which keeps its splits small.
    within: Option<Arc<Within>>,
}

/// What a split's bytes are a part of, beside their file.
enum Within {
    /// The cursor is weak, so a decoder is freed when its task ends, whoever keeps the split.
    Archive(Member, Weak<ArchiveCursor>),
    /// The file is the pipe's copy, which is still growing.
    Stream(Arc<dyn ReadAt>),
    Table(TableFile),
}

impl Listed {
    fn new(file: StoredFile, within: Option<Within>) -> Self {
        let within = within.map(Arc::new);
        Self(AssertUnwindSafe(Some(Origin { file, within })))
    }

    fn file(&self) -> Option<&StoredFile> {
        Some(&self.0.0.as_ref()?.file)
    }

    fn within(&self) -> Option<&Within> {
        self.0.0.as_ref()?.within.as_deref()
    }
}

struct SharedPipe(Arc<dyn ReadAt>);

impl ReadAt for SharedPipe {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        self.0.read_at(buffer, offset)
    }
}

impl Clone for Listed {
    fn clone(&self) -> Self {
        Self(AssertUnwindSafe(self.0.0.clone()))
    }
}

impl PartialEq for Listed {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Listed {}

impl fmt::Debug for Listed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl FileSplit {
    /// Makes a range whose host is `localhost`, as Hadoop does for local files and for S3.
    pub fn new(path: impl Into<PathBuf>, start: u64, length: u64, file_length: u64) -> Self {
        Self {
            path: path.into(),
            start,
            length,
            file_length,
            hosts: vec!["localhost".into()],
            racks: Vec::new(),
            pack: None,
            listed: Listed(AssertUnwindSafe(None)),
            record_bytes: None,
        }
    }

    pub fn whole(file: StoredFile) -> Self {
        let mut split = Self::new(file.path(), 0, file.version.length, file.version.length);
        split.listed = Listed::new(file, None);
        split
    }

    /// Makes a split of one whole member of `archive`.
    pub fn of_member(archive: StoredFile, member: Member) -> Self {
        let mut path = archive.path().join(&member.name);
        path.shrink_to_fit();
        let mut split = Self::new(path, 0, member.length, member.length);
        split.listed = Listed::new(archive, Some(Within::Archive(member, Weak::new())));
        split
    }

    /// Makes a split of all that `pipe` will give.
    pub fn of_pipe(copy: StoredFile, pipe: Arc<dyn ReadAt>) -> Self {
        let mut split = Self::new(copy.path(), 0, UNKNOWN_LENGTH, UNKNOWN_LENGTH);
        split.listed = Listed::new(copy, Some(Within::Stream(pipe)));
        split
    }

    pub fn pipe(&self) -> Option<&Arc<dyn ReadAt>> {
        match self.listed.within()? {
            Within::Stream(pipe) => Some(pipe),
            _ => None,
        }
    }

    pub fn is_arriving(&self) -> bool {
        self.pipe().is_some()
    }

    pub fn member(&self) -> Option<&Member> {
        match self.listed.within()? {
            Within::Archive(member, _) => Some(member),
            _ => None,
        }
    }

    /// Returns the same split. If it is a member, it is read through `cursor` while that lives.
    pub fn with_cursor(&self, cursor: &Arc<ArchiveCursor>) -> Self {
        match self.member() {
            Some(member) => self.within(Within::Archive(member.clone(), Arc::downgrade(cursor))),
            None => self.clone(),
        }
    }

    pub(crate) fn table_file(&self) -> Option<&TableFile> {
        match self.listed.within()? {
            Within::Table(file) => Some(file),
            _ => None,
        }
    }

    /// Returns the same split of a listed file, to be read as a part of a table.
    pub(crate) fn in_table(&self, file: TableFile) -> Self {
        self.within(Within::Table(file))
    }

    fn within(&self, within: Within) -> Self {
        let mut split = self.clone();
        if let Some(file) = self.listed.file() {
            split.listed = Listed::new(file.clone(), Some(within));
        }
        split
    }

    /// Returns another range of the same version of the file.
    pub fn range(&self, start: u64, length: u64) -> Self {
        Self {
            start,
            length,
            ..self.clone()
        }
    }

    /// Cuts the whole file into a split for each of `starts`, which rise from 0.
    pub(crate) fn cut_at(&self, starts: &[u64]) -> Vec<Self> {
        let ends = starts.iter().skip(1).chain([&self.file_length]);
        let split = |(&start, &end): (&u64, &u64)| self.range(start, end - start);
        starts.iter().zip(ends).map(split).collect()
    }

    /// Returns the version that the job listed, which for a member is its archive's. A split that a
    /// program has made gets the current version.
    pub fn file(&self) -> Result<StoredFile> {
        match self.listed.file() {
            Some(file) if self.member().is_some() || file.path() == self.path => Ok(file.clone()),
            _ => Stores::default().locate(&self.path)?.current(),
        }
    }

    /// Opens the whole file or member.
    pub fn open(&self) -> Result<Box<dyn ReadAt>> {
        match self.listed.within() {
            Some(Within::Stream(pipe)) => Ok(Box::new(SharedPipe(Arc::clone(pipe)))),
            Some(Within::Archive(member, cursor)) => {
                member.open(&self.file()?, self.end(), cursor.upgrade())
            }
            _ => self.file()?.open(self.end()),
        }
    }

    pub fn end(&self) -> u64 {
        self.start.saturating_add(self.length)
    }
}

/// Several ranges that one task reads in turn.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CombineFileSplit {
    /// The ranges are in input order.
    pub files: Vec<FileSplit>,
    /// These machines hold at least one of the ranges.
    pub hosts: Vec<String>,
}

impl CombineFileSplit {
    /// Makes a split of these ranges.
    pub fn new(files: Vec<FileSplit>) -> Self {
        let mut hosts: Vec<_> = files.iter().flat_map(|file| &file.hosts).collect();
        hosts.sort();
        hosts.dedup();
        let hosts = hosts.into_iter().cloned().collect();
        Self { files, hosts }
    }
}

/// The input of one map task.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InputSplit {
    /// A range of one file.
    File(FileSplit),
    /// Ranges of several files.
    Combine(CombineFileSplit),
}

impl InputSplit {
    /// Returns the ranges, in the order they are read.
    pub fn files(&self) -> &[FileSplit] {
        match self {
            Self::File(file) => slice::from_ref(file),
            Self::Combine(combined) => &combined.files,
        }
    }

    pub fn files_mut(&mut self) -> &mut [FileSplit] {
        match self {
            Self::File(file) => slice::from_mut(file),
            Self::Combine(combined) => &mut combined.files,
        }
    }

    /// Returns each host of each range with its rack, if the store has named them.
    pub fn racks(&self) -> impl Iterator<Item = (&str, &str)> {
        let files = self.files().iter();
        let pairs = files.flat_map(|file| file.hosts.iter().zip(&file.racks));
        pairs.map(|(host, rack)| (host.as_str(), rack.as_str()))
    }

    pub fn pack(&self) -> Option<&Pack> {
        self.files().first()?.pack.as_deref()
    }

    /// Returns the total length of the ranges, in bytes.
    pub fn length(&self) -> u64 {
        self.files().iter().map(|file| file.length).sum()
    }

    /// Returns the machines that hold the bytes.
    pub fn hosts(&self) -> &[String] {
        match self {
            Self::File(file) => &file.hosts,
            Self::Combine(combined) => &combined.hosts,
        }
    }
}

/// Returns whether `length` bytes make more than one split. The last split may run 10% over.
pub(crate) fn needs_cut(length: u64, split_size: u64) -> bool {
    length as f64 / split_size as f64 > 1.1
}

/// Cuts a file as Hadoop's `FileInputFormat.getSplits` does.
pub fn cut(
    whole: &FileSplit,
    split_size: u64,
    is_splittable: impl FnOnce() -> Result<bool>,
) -> Result<Vec<FileSplit>> {
    let (path, file_length) = (&whole.path, whole.file_length);
    if !(needs_cut(file_length, split_size) && is_splittable()?) {
        return Ok(vec![whole.clone()]);
    }
    let split_size = split_size.max(1);
    if file_length / split_size > MAX_SPLITS as u64 {
        return Err(too_many(path, "--max-split-size or --block-size"));
    }
    let mut splits = Vec::new();
    let mut start = 0;
    while needs_cut(file_length - start, split_size) {
        splits.push(whole.range(start, split_size));
        start += split_size;
    }
    let rest = file_length - start;
    splits.push(whole.range(start, rest));
    Ok(splits)
}

pub(crate) fn too_many(path: &Path, flag: &str) -> Error {
    let path = path.display();
    Error::usage(format!("{path} takes the job past {MAX_SPLITS} splits"))
        .with_help(format!("raise {flag}"))
}
