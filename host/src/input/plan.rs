//! From files to the splits that become map tasks.

use std::mem;

use super::format::InputFormat;
use super::list::InputFile;
use super::options::InputOptions;
use super::split::{self, CombineFileSplit, FileSplit, InputSplit, MAX_SPLITS};
use crate::error::Result;

/// The splits of `files`, in input order.
pub(crate) fn plan(
    files: &[InputFile],
    format: &dyn InputFormat,
    options: &InputOptions,
) -> Result<Vec<InputSplit>> {
    let size = (options.min_split_size).max(options.max_split_size.min(options.block_size));
    let cut_size = if options.no_split { u64::MAX } else { size };
    let mut splits = Vec::with_capacity(files.len());
    for file in files {
        splits.append(&mut format.splits(&file.path, file.length, cut_size)?);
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
