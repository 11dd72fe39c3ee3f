//! From files to the splits that become map tasks.

use std::{mem, thread};

use super::archive::{self, Member};
use super::filter::PathFilter;
use super::format::FileFormat;
use super::members;
use super::options::InputOptions;
use super::split::{self, CombineFileSplit, FileSplit, InputSplit, MAX_SPLITS};
use crate::store::StoredFile;
use crate::support::error::Result;
use crate::support::threads;

/// The splits of `files`, in input order. `user_filter` is for the members of archives.
pub(crate) fn plan(
    files: &[StoredFile],
    format: &dyn FileFormat,
    options: &InputOptions,
    user_filter: Option<&dyn PathFilter>,
) -> Result<Vec<InputSplit>> {
    let size = options.split_size();
    let cut_size = if options.no_split { u64::MAX } else { size };
    let is_archive = |file: &StoredFile| format.reads_members() && archive::is_archive(file.path());
    let cut = |file: &StoredFile| {
        let whole = FileSplit::whole(file.clone());
        match is_archive(file) {
            true => cut_members(
                members::list(&whole, options, user_filter)?,
                format,
                cut_size,
            ),
            false => cut_file(file, &whole, format, cut_size),
        }
    };
    // Cutting an object may take a request, and listing an archive may decompress it.
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let at_once = files.iter().map(|file| {
        let requests = file.location.store.parallel_requests();
        requests.max(if is_archive(file) { cores } else { 1 })
    });
    let mut splits = Vec::with_capacity(files.len());
    threads::for_each_in_order(files, at_once.max().unwrap_or(1), cut, |file, mut cuts| {
        splits.append(&mut cuts);
        match splits.len() > MAX_SPLITS.max(files.len()) {
            true => Err(split::too_many(file.path(), options.split_size_flag())),
            false => Ok(()),
        }
    })?;
    Ok(match options.combine_splits {
        true => combine(splits, size),
        false => splits,
    })
}

fn cut_file(
    file: &StoredFile,
    whole: &FileSplit,
    format: &dyn FileFormat,
    size: u64,
) -> Result<Vec<InputSplit>> {
    let mut splits = format.splits(whole, size)?;
    // A program's own format may have named other hosts.
    for split in splits.iter_mut().filter(|split| split.hosts == whole.hosts) {
        split.hosts = (file.location.store).block_hosts(file.path(), split.start..split.end())?;
    }
    Ok(splits.into_iter().map(InputSplit::File).collect())
}

/// A compressed tar is one split, and so is each member of a zip.
fn cut_members(
    members: Vec<FileSplit>,
    format: &dyn FileFormat,
    size: u64,
) -> Result<Vec<InputSplit>> {
    if members
        .iter()
        .filter_map(FileSplit::member)
        .any(Member::is_in_stream)
    {
        return Ok(vec![InputSplit::Combine(CombineFileSplit::new(members))]);
    }
    let mut splits = Vec::new();
    for whole in members {
        match whole.member().is_some_and(Member::is_seekable) {
            true => splits.append(&mut format.splits(&whole, size)?),
            false => splits.push(whole),
        }
        if splits.len() > MAX_SPLITS {
            break;
        }
    }
    Ok(splits.into_iter().map(InputSplit::File).collect())
}

/// Packs neighbours until they reach `size`, as Hadoop's `CombineFileInputFormat` does.
fn combine(splits: Vec<InputSplit>, size: u64) -> Vec<InputSplit> {
    let (mut combined, mut pack, mut length) = (Vec::new(), Vec::new(), 0);
    let mut splits = splits.into_iter().peekable();
    while let Some(split) = splits.next() {
        length += split.length();
        pack.extend_from_slice(split.files());
        if length >= size || splits.peek().is_none() {
            let files = mem::take(&mut pack);
            combined.push(InputSplit::Combine(CombineFileSplit::new(files)));
            length = 0;
        }
    }
    combined
}
