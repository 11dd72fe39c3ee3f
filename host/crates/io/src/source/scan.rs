//! Turns a source into splits, and settles how their records are read.

use std::path::Path;

use mrhost_core::cancel::Cancel;
use mrhost_core::error::Result;

use super::Source;
use crate::input::{
    ArchiveCursor, FileFormat, FileSplit, InputOptions, InputSplit, Placement, RowPlan, plan,
};

/// What a step wants of a source.
pub struct Scan<'a> {
    /// These hold the columns and the filter, beside the flags for reading.
    pub options: &'a InputOptions,
    /// The step reads at most this many records. The source may give more.
    pub limit: Option<u64>,
    /// If this is set, it reads the files in place of a built-in format.
    pub reader: Option<&'a dyn FileFormat>,
    pub placement: Placement,
    /// The members of archives are unpacked in this folder.
    pub temp_dir: &'a Path,
    pub cancel: &'a Cancel,
}

pub struct ScanPlan {
    pub splits: Vec<InputSplit>,
    /// This gives the schema, and the reader of the splits.
    pub rows: RowPlan,
}

impl Source {
    /// Returns a plan without splits, for a process that leaves the scan to another.
    pub fn unscanned(&self) -> ScanPlan {
        ScanPlan {
            splits: Vec::new(),
            rows: RowPlan::of_format(self.format),
        }
    }

    /// Call it after [`Self::await_streams`].
    pub fn scan(&mut self, scan: &Scan<'_>) -> Result<ScanPlan> {
        let plan = self.plan(scan).map_err(|error| {
            (self.aliases.iter()).fold(error, |error, (stored, shown)| error.renamed(stored, shown))
        })?;
        for split in plan.splits.iter().flat_map(InputSplit::files) {
            if let Some(member) = split.member()
                && let Some(archive) = self.aliases.get(split.file()?.path())
            {
                (self.aliases).insert(split.path.clone(), archive.join(&member.name));
            }
        }
        Ok(plan)
    }

    fn plan(&self, scan: &Scan<'_>) -> Result<ScanPlan> {
        let mut rows = RowPlan::of_format(self.format);
        let options = &InputOptions {
            format: rows.format(scan.options),
            ..scan.options.clone()
        };
        let built_in;
        let format = match scan.reader {
            Some(reader) => reader,
            None => {
                built_in = rows.reader(options)?;
                &*built_in
            }
        };
        let splits = match &self.arriving {
            Some(pipe) => {
                let split = FileSplit::of_pipe(self.files[0].clone(), pipe.clone());
                vec![InputSplit::File(split)]
            }
            None => {
                let filter = self.path_filter.as_deref();
                plan::plan(&self.files, format, options, filter, scan.placement)?
            }
        };
        if scan.reader.is_none() && options.format.has_rows() {
            let cursor = ArchiveCursor::new(scan.temp_dir.into(), scan.cancel.meter());
            rows = RowPlan::new(&self.roots, &splits, format, options, &cursor)?;
        }
        Ok(ScanPlan { splits, rows })
    }
}
