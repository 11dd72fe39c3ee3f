//! The splits that a jailed scan gives back, for a process that sends them to other machines.
//!
//! Those machines open a split's files with the job's credentials. So the scan only names a file,
//! and its version and its table's entry come from the job's own listing.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use mrhost_core::error::Result;
use serde::{Deserialize, Serialize};

use super::Source;
use crate::input::pack::Pack;
use crate::input::{CombineFileSplit, FileSplit, InputSplit, Member};

#[derive(Serialize, Deserialize)]
pub struct ScannedSplit(Vec<Range>);

#[derive(Serialize, Deserialize)]
struct Range {
    /// If the range is in a member, this is the path of its archive.
    path: OsString,
    member: Option<Member>,
    start: u64,
    length: u64,
    hosts: Vec<String>,
    racks: Vec<String>,
    pack: Option<Pack>,
}

impl ScannedSplit {
    pub fn of(split: &InputSplit) -> Result<Self> {
        let range = |file: &FileSplit| {
            Ok(Range {
                path: file.file()?.path().into(),
                member: file.member().cloned(),
                start: file.start,
                length: file.length,
                hosts: file.hosts.clone(),
                racks: file.racks.clone(),
                pack: file.pack.as_deref().cloned(),
            })
        };
        let ranges = split.files().iter().map(range);
        ranges.collect::<Result<_>>().map(Self)
    }
}

impl Source {
    /// Returns `None` if a split is empty, is too long to count, or names a file of no listing.
    pub fn adopt_splits(&self, scanned: Vec<ScannedSplit>) -> Option<Vec<InputSplit>> {
        let listed: HashMap<_, _> = self.files.iter().map(|file| (file.path(), file)).collect();
        let range = |range: Range| {
            let file = (*listed.get(Path::new(&range.path))?).clone();
            let whole = match range.member {
                Some(member) => FileSplit::of_member(file, member),
                None => FileSplit::whole(file),
            };
            Some(FileSplit {
                start: range.start,
                length: range.length,
                hosts: range.hosts,
                racks: range.racks,
                pack: range.pack.map(Arc::new),
                ..whole
            })
        };
        let split = |ScannedSplit(ranges)| {
            let mut ends = ranges.iter().flat_map(|range| [range.start, range.length]);
            ends.try_fold(0, u64::checked_add)?;
            let files: Vec<_> = ranges.into_iter().map(range).collect::<Option<_>>()?;
            (!files.is_empty()).then(|| InputSplit::Combine(CombineFileSplit::new(files)))
        };
        let mut splits: Vec<_> = scanned.into_iter().map(split).collect::<Option<_>>()?;
        self.attach_tables(&mut splits);
        Some(splits)
    }
}

#[cfg(test)]
mod tests {
    use mrhost_store::Stores;

    use super::*;

    #[test]
    fn only_ranges_of_listed_files_are_adopted() {
        let folder = tempfile::tempdir().unwrap();
        let [listed, other] = ["listed", "other"].map(|name| {
            let path = folder.path().join(name);
            std::fs::write(&path, "text").unwrap();
            Stores::default().locate(path).unwrap().current().unwrap()
        });
        let source = Source::of_typed_files("shown".as_ref(), vec![listed.clone()]);
        let adopt = |files: &[FileSplit]| {
            let split = InputSplit::Combine(CombineFileSplit::new(files.into()));
            source.adopt_splits(vec![ScannedSplit::of(&split).unwrap()])
        };
        let range = FileSplit::whole(listed).range(1, 2);
        let own = [range.clone()];
        assert_eq!(adopt(&own).unwrap()[0].files(), own);
        assert!(adopt(&[range.clone(), FileSplit::whole(other)]).is_none());
        assert!(adopt(&[range.range(1, u64::MAX)]).is_none());
        assert!(adopt(&[]).is_none());
    }
}
