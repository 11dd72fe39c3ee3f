//! From files to the splits that become map tasks.

use std::mem;

use rayon::prelude::*;

use super::format::FileFormat;
use super::options::InputOptions;
use super::split::{self, CombineFileSplit, FileSplit, InputSplit, MAX_SPLITS};
use crate::store::StoredFile;
use crate::support::error::Result;
use crate::support::threads;

/// The splits of `files`, in input order.
pub(crate) fn plan(
    files: &[StoredFile],
    format: &dyn FileFormat,
    options: &InputOptions,
) -> Result<Vec<InputSplit>> {
    let size = options.split_size();
    let cut_size = if options.no_split { u64::MAX } else { size };
    let cut = |file: &StoredFile| {
        let whole = FileSplit::whole(file.clone());
        let mut splits = format.splits(&whole, cut_size)?;
        // A program's own format may have named other hosts.
        for split in splits.iter_mut().filter(|split| split.hosts == whole.hosts) {
            split.hosts = file
                .location
                .store
                .block_hosts(file.path(), split.start..split.end())?;
        }
        Ok(splits)
    };
    // Cutting an object may take a request, and one after another they would take minutes.
    let at_once = files
        .iter()
        .map(|file| file.location.store.parallel_requests());
    let at_once = at_once.max().unwrap_or(1).min(files.len()).max(1);
    let pool = (at_once > 1).then(|| rayon::ThreadPoolBuilder::new().num_threads(at_once).build());
    let pool = pool.transpose().map_err(threads::refused)?;
    let cuts = files.chunks(at_once).flat_map(|some| -> Vec<Result<_>> {
        match &pool {
            Some(pool) => pool.install(|| some.par_iter().map(cut).collect()),
            None => some.iter().map(cut).collect(),
        }
    });
    let mut splits = Vec::with_capacity(files.len());
    for (file, cuts) in files.iter().zip(cuts) {
        splits.append(&mut cuts?);
        if splits.len() > MAX_SPLITS.max(files.len()) {
            return Err(split::too_many(file.path(), options.split_size_flag()));
        }
    }
    Ok(if options.combine_splits {
        combine(splits, size)
    } else {
        splits.into_iter().map(InputSplit::File).collect()
    })
}

/// Packs neighbours until they reach `size`, as Hadoop's `CombineFileInputFormat` does.
fn combine(splits: Vec<FileSplit>, size: u64) -> Vec<InputSplit> {
    let (mut combined, mut pack, mut length) = (Vec::new(), Vec::new(), 0);
    let mut splits = splits.into_iter().peekable();
    while let Some(split) = splits.next() {
        length += split.length;
        pack.push(split);
        if length >= size || splits.peek().is_none() {
            let files = mem::take(&mut pack);
            combined.push(InputSplit::Combine(CombineFileSplit::new(files)));
            length = 0;
        }
    }
    combined
}
