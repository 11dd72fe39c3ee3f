//! From files to the splits that become map tasks.

use std::{mem, thread};

use super::archive::{self, Member};
use super::filter::PathFilter;
use super::format::FileFormat;
use super::members;
use super::options::InputOptions;
use super::split::{self, CombineFileSplit, FileSplit, InputSplit, MAX_SPLITS};
use super::spread::Spread;
use crate::format::codec::Codec;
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
    let spread = Spread::of(options);
    let cut_whole = |whole: &FileSplit| {
        let splits = match whole.member().is_none_or(Member::is_seekable) {
            true => format.splits(whole, cut_size)?,
            false => vec![whole.clone()],
        };
        match spread {
            Some(spread) => spread.refine(whole, splits, format, options),
            None => Ok(splits),
        }
    };
    let cut = |file: &StoredFile| {
        let whole = FileSplit::whole(file.clone());
        match is_archive(file) {
            true => cut_members(members::list(&whole, options, user_filter)?, cut_whole),
            false => with_hosts(file, &whole, cut_whole(&whole)?),
        }
    };
    // Cutting an object may take a request, and listing an archive may decompress it.
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let at_once = files.iter().map(|file| {
        let requests = file.location.store.parallel_requests();
        let is_sampled = spread.is_some() && Codec::for_path(file.path()).is_some();
        requests.max(if is_archive(file) || is_sampled {
            cores
        } else {
            1
        })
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
        true => combine(splits, spread.map_or(size, Spread::least)),
        false => splits,
    })
}

fn with_hosts(
    file: &StoredFile,
    whole: &FileSplit,
    mut splits: Vec<FileSplit>,
) -> Result<Vec<InputSplit>> {
    // A program's own format may have named other hosts.
    for split in splits.iter_mut().filter(|split| split.hosts == whole.hosts) {
        split.hosts = (file.location.store).block_hosts(file.path(), split.start..split.end())?;
    }
    Ok(splits.into_iter().map(InputSplit::File).collect())
}

/// A compressed tar is one split, and so is each member of a zip.
fn cut_members(
    members: Vec<FileSplit>,
    cut: impl Fn(&FileSplit) -> Result<Vec<FileSplit>>,
) -> Result<Vec<InputSplit>> {
    let is_stream = (members.iter().filter_map(FileSplit::member)).any(Member::is_in_stream);
    let mut splits = Vec::new();
    for whole in members {
        splits.append(&mut cut(&whole)?);
        if !is_stream && splits.len() > MAX_SPLITS {
            break;
        }
    }
    Ok(match is_stream {
        true => vec![InputSplit::Combine(CombineFileSplit::new(splits))],
        false => splits.into_iter().map(InputSplit::File).collect(),
    })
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
