//! `--spread`: where a file is cut into map tasks, so that every core has some.
//!
//! A file that can be read from any offset becomes smaller splits. Any other split becomes
//! [`Piece`]s, whose tasks take turns at one reader.

use mrhost_core::error::Result;
use serde::{Deserialize, Serialize};

use super::decompress;
use super::format::{FileFormat, Spreading};
use super::options::InputOptions;
use super::split::{self, FileSplit, InputSplit, MAX_SPLITS};
use crate::codec::Codec;

/// A task gets this much at the start of a file, and later a share of what came before it. So a
/// small file has enough tasks, a large one not too many, and appending moves no cut.
const FIRST_BYTES: u64 = 1 << 20;
const SHARE: u64 = 32;
/// A piece has a least size because it is no finer than a reader's batches, and a greatest because
/// it may wait in memory.
const LEAST_PIECE_BYTES: u64 = 256 << 10;
const MOST_PIECE_BYTES: u64 = 16 << 20;
/// Compressed data that is not sampled is taken to expand this many times.
const USUAL_EXPANSION: u64 = 4;
/// A compressed file below this is not worth a sample.
const LEAST_SAMPLED_BYTES: u64 = 8 << 10;

/// The sizes of tasks, in bytes of records.
#[derive(Clone, Copy, Debug)]
pub struct Spread {
    least: u64,
    most: u64,
}

/// A part of a split: the batches that its reader begins while its progress is in this range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Piece {
    pub start: u64,
    /// The last piece ends at `u64::MAX`.
    pub end: u64,
}

impl Spread {
    /// Returns `None` if the input is not to be spread.
    pub fn of(options: &InputOptions) -> Option<Self> {
        let most = options.split_size().max(1);
        (options.spread && !options.no_split).then_some(Self {
            least: FIRST_BYTES.max(options.min_split_size).min(most),
            most,
        })
    }

    pub fn least(self) -> u64 {
        self.least
    }

    fn size_at(self, offset: u64) -> u64 {
        (offset / SHARE).clamp(self.least, self.most)
    }

    fn for_pieces(self) -> Self {
        let least = self.least.max(LEAST_PIECE_BYTES);
        Self {
            least,
            most: self.most.min(MOST_PIECE_BYTES).max(least),
        }
    }

    /// Cuts the `splits` of one file finer, or else estimates their sizes for [`Self::pieces`].
    pub fn refine(
        self,
        whole: &FileSplit,
        mut splits: Vec<FileSplit>,
        format: &dyn FileFormat,
        options: &InputOptions,
    ) -> Result<Vec<FileSplit>> {
        let is_seekable = whole.member().is_none_or(|member| member.is_seekable());
        let is_compressed = Codec::for_path(&whole.path).is_some();
        match format.spreading() {
            Spreading::Never => return Ok(splits),
            Spreading::Ranges if is_seekable && !is_compressed => {
                if !split::needs_cut(whole.length, self.least) {
                    return Ok(splits);
                } else if format.is_splittable(whole)? {
                    return self.ranges(&splits);
                }
            }
            _ => {}
        }
        for split in &mut splits {
            split.record_bytes = Some(match (is_compressed, whole.member()) {
                (true, None) if split.length >= LEAST_SAMPLED_BYTES => {
                    decompress::estimate_length(split, &options.reading())
                }
                (true, _) => split.length.saturating_mul(USUAL_EXPANSION),
                (false, _) if is_seekable => format.record_bytes(split)?,
                (false, _) => split.length,
            });
        }
        Ok(splits)
    }

    fn ranges(self, splits: &[FileSplit]) -> Result<Vec<FileSplit>> {
        let mut ranges = Vec::new();
        for split in splits {
            let mut start = split.start;
            while split::needs_cut(split.end() - start, self.size_at(start)) {
                ranges.push(split.range(start, self.size_at(start)));
                start += self.size_at(start);
            }
            ranges.push(split.range(start, split.end() - start));
            if ranges.len() > MAX_SPLITS {
                return Err(split::too_many(&split.path, "--min-split-size"));
            }
        }
        Ok(ranges)
    }

    /// Cuts a split into pieces. It returns none if the split stays one task.
    pub fn pieces(self, split: &InputSplit) -> Result<Vec<Piece>> {
        let (files, sizes) = (split.files(), self.for_pieces());
        if files.iter().all(|file| file.record_bytes.is_none()) {
            return Ok(Vec::new());
        }
        let weights = files
            .iter()
            .map(|file| file.record_bytes.unwrap_or(file.length));
        let (weight, length) = (weights.fold(0, u64::saturating_add), split.length());
        let scale = |bytes: u64, by: u64, per: u64| {
            let scaled = u128::from(bytes) * u128::from(by) / u128::from(per.max(1));
            u64::try_from(scaled).unwrap_or(u64::MAX)
        };
        let before = scale(files[0].start, weight, length);
        let (mut pieces, mut done, mut start) = (Vec::new(), 0, 0);
        loop {
            let size = sizes.size_at(before.saturating_add(done));
            if !split::needs_cut(weight - done, size) {
                break;
            } else if pieces.len() == MAX_SPLITS {
                return Err(split::too_many(&files[0].path, "--min-split-size"));
            }
            done += size;
            let end = scale(done, length, weight);
            if end > start {
                pieces.push(Piece { start, end });
                start = end;
            }
        }
        let end = u64::MAX;
        pieces.extend((start > 0).then_some(Piece { start, end }));
        Ok(pieces)
    }

    /// Returns the piece that begins at `start` in a stream whose length is not known yet.
    pub fn piece_of_stream(self, stream: &FileSplit, start: u64) -> Piece {
        let expansion = Codec::for_path(&stream.path).map_or(1, |_| USUAL_EXPANSION);
        let size = self.for_pieces().size_at(start.saturating_mul(expansion)) / expansion;
        Piece {
            start,
            end: start.saturating_add(size),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(mrhost_testing::seeded(200))]

        #[test]
        fn ranges_cover_the_file_and_stay_when_it_grows(
            length in 0u64..1 << 30, more in 0u64..1 << 28, most in 1u64 << 19..1 << 27,
        ) {
            let spread = Spread { least: FIRST_BYTES.min(most), most };
            let cut = |length| {
                let ranges = spread.ranges(&[FileSplit::new("f", 0, length, length)]).unwrap();
                Vec::from_iter(ranges.iter().map(|range| (range.start, range.end())))
            };
            let (ranges, grown) = (cut(length), cut(length + more));
            let last = ranges.len() - 1;
            prop_assert_eq!((ranges[0].0, ranges[last].1), (0, length));
            prop_assert!(ranges.windows(2).all(|pair| pair[0].1 == pair[1].0));
            prop_assert!(ranges.iter().all(|(start, end)| end - start <= most + most / 10 + 1));
            prop_assert_eq!(&ranges[..last], &grown[..last]);
        }

        #[test]
        fn pieces_cover_the_split(length in 0u64..1 << 26, expansion in 1u64..300) {
            let mut split = FileSplit::new("f", 0, length, length);
            split.record_bytes = Some(length * expansion);
            let spread = Spread { least: FIRST_BYTES, most: 64 << 20 };
            let pieces = spread.pieces(&InputSplit::File(split)).unwrap();
            prop_assert_eq!(pieces.is_empty(), !split::needs_cut(length * expansion, FIRST_BYTES));
            let mut start = 0;
            for piece in &pieces {
                prop_assert!(piece.start == start && start < piece.end.min(length));
                start = piece.end;
            }
            prop_assert!(pieces.is_empty() || start == u64::MAX);
        }
    }
}
