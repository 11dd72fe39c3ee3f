//! From files to the splits that become map tasks.

use std::mem;

use rayon::prelude::*;

use super::format::InputFormat;
use super::list::InputFile;
use super::options::InputOptions;
use super::split::{self, CombineFileSplit, FileSplit, InputSplit, MAX_SPLITS};
use crate::store::s3;
use crate::support::error::Result;
use crate::support::threads;

/// The splits of `files`, in input order.
pub(crate) fn plan(
    files: &[InputFile],
    format: &dyn InputFormat,
    options: &InputOptions,
) -> Result<Vec<InputSplit>> {
    let size = options.split_size();
    let cut_size = if options.no_split { u64::MAX } else { size };
    let cut = |file: &InputFile| format.splits(&file.path, file.length, cut_size);
    // Cutting an object may take a request, and one after another they would take minutes.
    let has_objects = files.iter().any(|file| s3::is_address(&file.path));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(s3::PARALLEL_REQUESTS.min(files.len()));
    let pool = has_objects
        .then(|| pool.build().map_err(threads::refused))
        .transpose()?;
    let cuts = files
        .chunks(s3::PARALLEL_REQUESTS)
        .flat_map(|some| -> Vec<_> {
            match &pool {
                Some(pool) => pool.install(|| some.par_iter().map(cut).collect()),
                None => some.iter().map(cut).collect(),
            }
        });
    let mut splits = Vec::with_capacity(files.len());
    for (file, cuts) in files.iter().zip(cuts) {
        splits.append(&mut cuts?);
        if splits.len() > MAX_SPLITS.max(files.len()) {
            return Err(split::too_many(&file.path, options.split_size_flag()));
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
