//! Chooses the files of a Delta log that make up one version: a checkpoint and the later commits.

use std::collections::{BTreeMap, BTreeSet};

/// A version has this many digits in a file's name.
const VERSION_DIGITS: usize = 20;

pub(super) fn commit_name(version: u64) -> String {
    format!("{version:0VERSION_DIGITS$}.json")
}

#[derive(Default)]
pub(super) struct LogFiles<'a> {
    commits: BTreeSet<u64>,
    /// Each version here has the names of all the parts of one checkpoint.
    checkpoints: BTreeMap<u64, Vec<&'a str>>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Segment<'a> {
    pub checkpoint: &'a [&'a str],
    pub commits: Vec<String>,
}

impl<'a> LogFiles<'a> {
    /// A compacted log file only repeats its commits, so it is passed over.
    pub(super) fn of(names: &'a [String]) -> Self {
        let (mut this, mut parts) = (Self::default(), BTreeMap::<_, BTreeMap<u64, _>>::new());
        for name in names {
            let Some((version, rest)) = name.split_once('.') else {
                continue;
            };
            let Some(version) = number(version).filter(|_| version.len() == VERSION_DIGITS) else {
                continue;
            };
            match Vec::from_iter(rest.split('.'))[..] {
                ["json"] => _ = this.commits.insert(version),
                ["checkpoint", "parquet"] | ["checkpoint", _, "json" | "parquet"] => {
                    this.checkpoints.entry(version).or_insert(vec![name]);
                }
                ["checkpoint", part, count, "parquet"] => {
                    let numbers = number(part).zip(number(count));
                    if let Some((part, count)) =
                        numbers.filter(|(part, count)| (1..=*count).contains(part))
                    {
                        parts
                            .entry((version, count))
                            .or_default()
                            .insert(part, &**name);
                    }
                }
                _ => {}
            }
        }
        // A checkpoint that lacks a part is still being written, or was given up.
        for ((version, count), parts) in parts {
            if parts.len() as u64 == count {
                this.checkpoints
                    .entry(version)
                    .or_insert(parts.into_values().collect());
            }
        }
        this
    }

    pub(super) fn latest(&self) -> Option<u64> {
        self.commits
            .last()
            .max(self.checkpoints.keys().next_back())
            .copied()
    }

    /// Returns the first version that can still be read.
    pub(super) fn earliest(&self) -> Option<u64> {
        self.commits
            .get(&0)
            .or(self.checkpoints.keys().next())
            .copied()
    }

    /// The error is the number of a commit that is missing.
    pub(super) fn segment(&self, version: u64) -> Result<Segment<'_>, u64> {
        let checkpoint = self.checkpoints.range(..=version).next_back();
        let first = checkpoint.map_or(0, |(version, _)| version + 1);
        let commit = |number| {
            self.commits
                .contains(&number)
                .then(|| commit_name(number))
                .ok_or(number)
        };
        Ok(Segment {
            checkpoint: checkpoint.map_or(&[], |(_, names)| names),
            commits: (first..=version).map(commit).collect::<Result<_, _>>()?,
        })
    }
}

/// Reads digits whose number fits Delta's signed 64 bits.
fn number(digits: &str) -> Option<u64> {
    let is_plain = digits.bytes().all(|byte| byte.is_ascii_digit());
    digits
        .parse::<i64>()
        .ok()
        .filter(|_| is_plain)
        .map(i64::unsigned_abs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_starts_at_the_last_whole_checkpoint() {
        let part = |version: u64, part: u32| {
            format!("{version:020}.checkpoint.{part:010}.{:010}.parquet", 2)
        };
        let mut names = Vec::from_iter([1, 2, 3, 4, 5, 7].map(commit_name));
        names.extend([
            part(2, 1),
            part(2, 2),
            part(4, 2),
            "_last_checkpoint".into(),
        ]);
        names.push(format!("{:020}.{:020}.compacted.json", 3, 9));
        let files = LogFiles::of(&names);
        assert_eq!((files.earliest(), files.latest()), (Some(2), Some(7)));
        let segment = files.segment(5).unwrap();
        assert_eq!(segment.checkpoint, [part(2, 1), part(2, 2)]);
        assert_eq!(segment.commits, [3, 4, 5].map(commit_name));
        assert_eq!((files.segment(1), files.segment(7)), (Err(0), Err(6)));
    }
}
