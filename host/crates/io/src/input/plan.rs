//! Turns files into the splits that become map tasks.

use std::thread;

use mrhost_core::cancel::Cancel;
use mrhost_core::error::Result;
use mrhost_core::threads;
use mrhost_store::StoredFile;
use serde::{Deserialize, Serialize};

use super::filter::PathFilter;
use super::format::FileFormat;
use super::options::InputOptions;
use super::split::{self, CombineFileSplit, FileSplit, InputSplit, MAX_SPLITS};
use super::spread::Spread;
use super::{members, pack};
use crate::archive::{self, Member};
use crate::codec::Codec;

/// How the plan uses the locations of a file's blocks.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Placement {
    /// Every task runs on this machine, so no store is asked and no host is kept.
    Ignored,
    /// Splits get their hosts.
    Hosts,
    /// Splits get their hosts, and `--combine-splits` packs by node and rack, not by neighbours.
    Packs,
}

/// Returns the splits of `files`, in input order. `user_filter` chooses the members of archives.
pub(crate) fn plan(
    files: &[StoredFile],
    format: &dyn FileFormat,
    options: &InputOptions,
    user_filter: Option<&dyn PathFilter>,
    placement: Placement,
    cancel: &Cancel,
) -> Result<Vec<InputSplit>> {
    let size_of = |file: &StoredFile| options.split_size_for(file.version.block_size);
    let is_archive = |file: &StoredFile| format.reads_members() && archive::is_archive(file.path());
    let spread = Spread::of(options);
    let cut_whole = |mut whole: FileSplit, size: u64| {
        cancel.check()?;
        if placement == Placement::Ignored {
            whole.hosts = Vec::new();
        }
        let cut_size = if options.no_split { u64::MAX } else { size };
        let splits = match whole.member().is_none_or(Member::is_seekable) {
            true => format.splits(&whole, cut_size)?,
            false => vec![whole.clone()],
        };
        match spread {
            Some(spread) => spread.refine(&whole, splits, format, options),
            None => Ok(splits),
        }
    };
    let cut = |file: &StoredFile| {
        let whole = FileSplit::whole(file.clone());
        let cut_whole = |whole| cut_whole(whole, size_of(file));
        let (mut splits, left_out) = if is_archive(file) {
            let (members, left_out) = members::list(&whole, options, user_filter, cancel)?;
            (cut_members(file, members, cut_whole)?, left_out)
        } else {
            let splits = cut_whole(whole.clone())?.into_iter().map(InputSplit::File);
            (splits.collect(), None)
        };
        if placement != Placement::Ignored {
            add_hosts(file, &whole, &mut splits)?;
        }
        Ok((splits, left_out))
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
    let at_once = at_once.max().unwrap_or(1);
    let (mut splits, mut left_out) = (Vec::with_capacity(files.len()), None);
    threads::for_each_in_order(files, at_once, cut, |file, (mut cuts, dropped)| {
        match splits.len() {
            // An archive may have millions of splits, which are not to be held twice.
            0 if cuts.len() >= files.len() => splits = cuts,
            _ => splits.append(&mut cuts),
        }
        left_out = left_out.take().or(dropped);
        match splits.len() > MAX_SPLITS.max(files.len()) {
            true => Err(split::too_many(file.path(), options.split_size_flag())),
            false => Ok(()),
        }
    })?;
    if splits.is_empty() && files.iter().any(is_archive) {
        options.globs.check_empty_input(left_out.as_deref())?;
    }
    if !options.combine_splits {
        return Ok(splits);
    }
    let size = files.iter().map(size_of).max().unwrap_or(1);
    let size = spread.map_or(size, |spread| spread.least().min(size));
    // The map tasks must not depend on whether the store could name hosts this time.
    let has_blocks = files.iter().any(|file| file.version.block_size.is_some());
    if placement == Placement::Packs && has_blocks {
        pack::assign_packs(&mut splits, size);
        return Ok(splits);
    }
    Ok(pack::join_neighbours(splits, size))
}

/// As in Hadoop's `FileInputFormat`, a range has the hosts of the block in which it starts.
fn add_hosts(file: &StoredFile, whole: &FileSplit, splits: &mut [InputSplit]) -> Result<()> {
    let store = &file.location.store;
    let mut blocks = store.blocks(file.path())?;
    (blocks.iter_mut().flatten()).for_each(|block| block.replicas.sort());
    for split in splits {
        // A program's own format may have named other hosts.
        for range in (split.files_mut().iter_mut()).filter(|piece| piece.hosts == whole.hosts) {
            let start =
                (range.member()).map_or(range.start, |member| member.stored_offset(range.start));
            let Some(blocks) = &blocks else {
                let bytes = start..start.saturating_add(range.length);
                range.hosts = store.block_hosts(file.path(), bytes)?;
                continue;
            };
            let begun = &blocks[..blocks.partition_point(|block| block.start <= start)];
            let replicas = begun.last().into_iter().flat_map(|block| &block.replicas);
            (range.hosts, range.racks) = replicas
                .map(|replica| (replica.host.clone(), replica.rack.clone()))
                .unzip();
        }
        if let InputSplit::Combine(combined) = split {
            *combined = CombineFileSplit::new(std::mem::take(&mut combined.files));
        }
    }
    Ok(())
}

/// A compressed tar is one split, and so is each member of a zip.
fn cut_members(
    archive: &StoredFile,
    members: Vec<Member>,
    cut: impl Fn(FileSplit) -> Result<Vec<FileSplit>>,
) -> Result<Vec<InputSplit>> {
    let is_stream = members.iter().any(Member::is_in_stream);
    let mut splits = Vec::new();
    for member in members {
        splits.append(&mut cut(FileSplit::of_member(archive.clone(), member))?);
        if !is_stream && splits.len() > MAX_SPLITS {
            break;
        }
    }
    Ok(match is_stream {
        true => vec![InputSplit::Combine(CombineFileSplit::new(splits))],
        false => splits.into_iter().map(InputSplit::File).collect(),
    })
}
